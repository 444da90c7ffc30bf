// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Several QPs receive from one SRQ, which outlives their failures and reports its limit.
#include "support.hpp"

namespace tests {
namespace {

// Three senders on one NIC, each with its own QP on the SRQ's side.
class SharedQueue : public testing::Test {
protected:
    SharedQueue() {
        ibv_srq_init_attr wanted{.attr = {.max_wr = 16, .max_sge = 2}};
        srq = own(ibv_create_srq(far.pd, &wanted), "ibv_create_srq");
        ibv_qp_init_attr_ex attributes = far.qp_attributes();
        attributes.srq = srq.get();
        for (const Side& sender : senders) {
            ibv_qp* qp = receivers.emplace_back(far.make_qp(attributes)).get();
            verbs::connect(qp, verbs::address_of(sender.qp.get()));
            verbs::connect(sender.qp.get(), verbs::address_of(qp));
        }
    }

    int offer(uint64_t id) {
        ibv_sge sge = far.memory.sge(id % 16 * 100, 100);
        ibv_recv_wr request{.wr_id = id, .sg_list = &sge, .num_sge = 1}, *bad = nullptr;
        return ibv_post_srq_recv(srq.get(), &request, &bad);
    }

    void expect_delivery(size_t sender, uint64_t id) {
        scribble(senders[sender].memory.first(100), id);
        Request(IBV_WR_SEND, senders[sender], far, 0, 100).post();
        senders[sender].success();
        const ibv_wc arrival = far.success();
        EXPECT_EQ(std::tuple(arrival.wr_id, arrival.qp_num), std::tuple(id, receivers[sender]->qp_num));
        EXPECT_TRUE(std::ranges::equal(senders[sender].memory.first(100), far.memory.subspan(id % 16 * 100, 100)));
    }

    std::array<Side, 3> senders;
    Side far{{.nic = 1}};
    Owner<ibv_srq> srq;
    std::vector<Owner<ibv_qp>> receivers;
};

TEST_F(SharedQueue, ServesItsQpsOverManyPasses) {
    for (uint64_t id = 0; id < 10; ++id) ASSERT_EQ(offer(id), 0);
    for (uint64_t id = 0; id < 300; ++id) {
        expect_delivery(id % 3, id);
        ASSERT_EQ(offer(id + 10), 0);
    }
}

TEST_F(SharedQueue, TakesWhatItReportsAndLosesNothingWhenFull) {
    ibv_srq_attr attributes{};
    ASSERT_EQ(ibv_query_srq(srq.get(), &attributes), 0);
    ASSERT_GE(attributes.max_wr, 16U);
    uint64_t taken = 0;
    while (taken < 1000 && offer(taken) == 0) ++taken;
    EXPECT_GE(taken, attributes.max_wr);
    ASSERT_EQ(offer(taken), ENOMEM);
    for (uint64_t id = 0; id < taken; ++id) expect_delivery(0, id);
    EXPECT_EQ(ibv_destroy_srq(srq.get()), EBUSY);
}

TEST_F(SharedQueue, ReportsItsLimitOnce) {
    for (uint64_t id = 0; id < 4; ++id) ASSERT_EQ(offer(id), 0);
    ibv_srq_attr attributes{.srq_limit = 3};
    ASSERT_EQ(ibv_modify_srq(srq.get(), &attributes, IBV_SRQ_LIMIT), 0);
    for (uint64_t id = 0; id < 3; ++id) {
        expect_delivery(0, id);
        EXPECT_EQ(far.event(id == 1 ? 10s : quiet_time),
                  id == 1 ? std::optional(IBV_EVENT_SRQ_LIMIT_REACHED) : std::nullopt);
    }
    ASSERT_EQ(ibv_query_srq(srq.get(), &attributes), 0);
    EXPECT_EQ(attributes.srq_limit, 0U);
}

TEST_F(SharedQueue, AFailedQpTakesOnlyItsOwnReceive) {
    for (uint64_t id = 0; id < 2; ++id) ASSERT_EQ(offer(id), 0);
    Request(IBV_WR_SEND, senders[0], far, 0, 101).post();
    const ibv_wc failed = far.completion();
    EXPECT_EQ(std::tuple(failed.wr_id, failed.status), std::tuple(0, IBV_WC_LOC_LEN_ERR));
    // Firmware may announce the failure as well.
    const auto event = far.event();
    EXPECT_EQ(event == IBV_EVENT_QP_FATAL ? far.event() : event, IBV_EVENT_QP_LAST_WQE_REACHED);
    EXPECT_TRUE(far.stays_quiet());
    expect_delivery(1, 1);
}

TEST(WithoutSrqs, NoneIsOffered) {
    const Side side;
    ibv_device_attr device{};
    ASSERT_EQ(ibv_query_device(side.context.get(), &device), 0);
    EXPECT_EQ(device.max_srq, 0);
    ibv_srq_init_attr wanted{.attr = {.max_wr = 16, .max_sge = 1}};
    EXPECT_EQ(error_of(ibv_create_srq(side.pd, &wanted)), EOPNOTSUPP);
}

}  // namespace
}  // namespace tests
