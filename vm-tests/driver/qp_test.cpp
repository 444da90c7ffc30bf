// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// QPs: their numbers and pipelines, and what modify and query accept and report.
#include <cstring>
#include <set>

#include "fixture.hpp"

namespace {

using Qps = DriverTest;
using Pipelines = DriverTest;

TEST_F(Qps, QueryReturnsWhatWasSet) {
    const auto qp = context->create(context->qp_request(cq));
    auto wanted = context->loopback(qp);
    wanted.rq_psn = 0x123456;
    wanted.sq_psn = 0xfedcba;
    ASSERT_EQ(context->connect(wanted), 0);

    const auto got = context->query(qp).core;
    EXPECT_EQ(got.qp_state, IBV_QPS_RTS);
    EXPECT_EQ(got.port_num, 1);
    EXPECT_EQ(
        std::tie(got.rq_psn, got.sq_psn, got.dest_qp_num, got.path_mtu, got.timeout, got.retry_cnt),
        std::tie(wanted.rq_psn, wanted.sq_psn, wanted.dest_qp_num, wanted.path_mtu, wanted.timeout, wanted.retry_cnt));
    EXPECT_EQ(std::tie(got.rnr_retry, got.min_rnr_timer), std::tie(wanted.rnr_retry, wanted.min_rnr_timer));
    EXPECT_EQ(got.qp_access_flags, IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ);
    EXPECT_EQ(std::memcmp(got.dest.dgid, wanted.dest.dgid, sizeof got.dest.dgid), 0);
}

TEST_F(Qps, QueryingTheAddressOfADatagramQpIsHarmless) {
    const auto got = context->query(context->create(context->qp_request(cq, IBV_QPT_UD)));
    EXPECT_EQ(got.error, 0);
    EXPECT_EQ(got.core.dest.is_global, 0);
}

TEST_F(Qps, AnUnusedQueueNeedsNoSges) {
    auto request = context->qp_request(cq);
    request.core.max_recv_wr = request.core.max_recv_sge = request.core.max_send_sge = 0;
    EXPECT_EQ(context->create(request).error, 0);
}

TEST_F(Qps, ReadDepthsAreCheckedAndReportedAsSet) {
    const uint8_t most = context->limits().max_qp_rd_atom;
    const auto qp = context->create(context->qp_request(cq));
    for (const auto depth : {&ib_uverbs_modify_qp::max_rd_atomic, &ib_uverbs_modify_qp::max_dest_rd_atomic}) {
        for (const uint8_t value : {uint8_t(2), most, uint8_t(most + 1), uint8_t(255)}) {
            auto wanted = context->loopback(qp);
            wanted.*depth = value;
            ASSERT_EQ(context->modify(wanted, IBV_QPS_RESET), 0);
            ASSERT_EQ(context->connect(wanted), value <= most ? 0 : EINVAL);
            const auto got = context->query(qp).core;
            if (value > most) continue;
            EXPECT_EQ(std::tie(got.max_rd_atomic, got.max_dest_rd_atomic),
                      std::tie(wanted.max_rd_atomic, wanted.max_dest_rd_atomic));
        }
    }
}

TEST_F(Qps, BadAttributesChangeNothing) {
    const auto qp = context->create(context->qp_request(cq));
    const auto good = context->loopback(qp);
    EXPECT_EQ(context->modify(good, IBV_QPS_RTS), EINVAL);
    EXPECT_EQ(context->modify(good, IBV_QPS_INIT), EINVAL);
    EXPECT_EQ(context->query(qp).core.qp_state, IBV_QPS_RESET);

    using Attributes = ib_uverbs_modify_qp;
    for (const auto field : {&Attributes::path_mtu, &Attributes::timeout, &Attributes::min_rnr_timer,
                             &Attributes::retry_cnt, &Attributes::rnr_retry}) {
        auto bad = good;
        bad.*field = 32;
        ASSERT_EQ(context->modify(good, IBV_QPS_RESET), 0);
        EXPECT_EQ(context->connect(bad), EINVAL);
        EXPECT_LT(context->query(qp).core.qp_state, IBV_QPS_RTS);
    }
}

TEST_F(Qps, ARateLimitReachesTheDevice) {
    const auto qp = context->create(context->qp_request(cq));
    const auto attributes = context->loopback(qp);
    EXPECT_EQ(context->modify(attributes, IBV_QPS_RESET, IBV_QP_RATE_LIMIT, 1), EINVAL);
    ASSERT_EQ(context->connect(attributes), 0);
    EXPECT_EQ(context->modify(attributes, IBV_QPS_RTS, IBV_QP_RATE_LIMIT, 54321), 0);
    EXPECT_EQ(shell("modelctl qp 0 " + std::to_string(qp.core.qpn) + " | jq .rate_limit"), "54321\n");
}

TEST_F(Qps, NumbersAreNotReusedSoon) {
    const auto request = context->qp_request(cq);
    std::set<uint32_t> numbers;
    for (int i = 0; i < 40; ++i) {
        const auto qp = context->create(request);
        EXPECT_TRUE(numbers.insert(qp.core.qpn).second) << qp.core.qpn;
        ASSERT_EQ(context->destroy(qp), 0);
    }
}

TEST_F(Pipelines, QpsAreSpreadOverThoseAllowed) {
    auto request = context->qp_request(cq);
    for (int i = 0; i < 6; ++i) context->create(request);
    EXPECT_EQ(number("pipeline0_qps"), 3);
    EXPECT_EQ(number("pipeline1_qps"), 3);

    request.driver.udma_mask = 2;
    for (int i = 0; i < 3; ++i) EXPECT_EQ(context->create(request).driver.udma_idx, 1);
    EXPECT_EQ(shell("modelctl qps 0 | jq 'map(select(.pipeline == 1)) | length'"), "6\n");
}

TEST_F(Pipelines, AQpNeedsOneInCommonWithItsCqsAndSrq) {
    std::array<raw::Cq, 2> only;
    for (unsigned i = 0; i < only.size(); ++i) {
        auto request = context->cq_request();
        request.driver.udma_mask = 1 << i;
        request.driver.cq[1 - i] = {};
        only[i] = context->create(request);
        EXPECT_EQ(context->create(context->qp_request(only[i])).driver.udma_idx, i);
    }
    auto request = context->qp_request(only[0]);
    request.driver.udma_mask = 2;
    EXPECT_EQ(context->create(request).error, EINVAL);
    request.driver.udma_mask = 0;
    request.core.recv_cq_handle = only[1].core.cq_handle;
    EXPECT_EQ(context->create(request).error, EINVAL);

    auto shared = context->srq_request();
    shared.driver.udma_mask = 2;
    const uint32_t srq = context->create(shared).core.srq_handle;
    for (const auto& [completions, error] : {std::pair{only[0], EINVAL}, {cq, 0}, {cq, 0}}) {
        request = context->qp_request(completions);
        request.core.is_srq = 1;
        request.core.srq_handle = srq;
        request.driver.rq = {};
        const auto qp = context->create(request);
        EXPECT_EQ(qp.error, error);
        EXPECT_EQ(qp.driver.udma_idx, error ? 0 : 1);
    }
}

}  // namespace
