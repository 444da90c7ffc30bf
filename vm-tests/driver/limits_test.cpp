// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Every maximum that the device reports can be created, and one more is refused. For a model with small counts.
#include <functional>

#include "fixture.hpp"

namespace {

class Limits : public DriverTest {
protected:
    void SetUp() override {
        DriverTest::SetUp();
        limits = context->limits();
    }

    template <class Create>
    static void expect_exactly(uint32_t count, Create create) {
        for (uint32_t i = 0; i < count; ++i) ASSERT_EQ(create().error, 0) << i << " of " << count;
        EXPECT_EQ(create().error, ENOMEM);
    }

    template <class Request>
    void expect_exactly_of(uint32_t count, const Request& request) {
        expect_exactly(count, [&] { return context->create(request); });
    }

    // The ring is as large as can be, so the count alone decides.
    template <class Request>
    void expect_at_most(uint32_t most, Request& request, uint32_t& field) {
        field = most + 1;
        EXPECT_EQ(context->create(request).error, EINVAL) << most;
        field = most;
        EXPECT_EQ(context->create(request).error, 0) << most;
    }

    ib_uverbs_query_device_resp limits{};
};

// The fixture has one PD and one CQ already.
TEST_F(Limits, DomainsAndCqs) {
    expect_exactly(limits.max_pd - 1, [&] { return context->alloc_pd(); });
    expect_exactly_of(limits.max_cq - 1, context->cq_request());
}

TEST_F(Limits, ConnectedQps) { expect_exactly_of(limits.max_qp, context->qp_request(cq)); }

TEST_F(Limits, DatagramQpsHandlesSrqsAndWindows) {
    expect_exactly_of(limits.max_qp, context->qp_request(cq, IBV_QPT_UD));
    expect_exactly(limits.max_ah, [&] { return context->create_ah(); });
    expect_exactly_of(limits.max_srq, context->srq_request());
    expect_exactly(limits.max_mw, [&] { return context->alloc_mw(); });
}

TEST_F(Limits, Regions) {
    const raw::Mapping memory(raw::page);
    expect_exactly(limits.max_mr, [&] { return context->reg(memory); });
    EXPECT_EQ(context->reg(memory, 0, limits.max_mr_size + 1).error, EINVAL);
}

TEST_F(Limits, AllIsThereAgainOnceAHogHasGone) {
    const raw::Mapping memory(raw::page);
    const auto hog = [&] {
        raw::Context greedy;
        const auto completions = greedy.cq_request();
        const auto datagrams = greedy.qp_request(greedy.create(completions), IBV_QPT_UD);
        const auto shared = greedy.srq_request();
        const std::function<int()> kinds[] = {
            [&] { return greedy.create(completions).error; }, [&] { return greedy.create(datagrams).error; },
            [&] { return greedy.create(shared).error; },      [&] { return greedy.create_ah().error; },
            [&] { return greedy.reg(memory).error; },         [&] { return greedy.alloc_pd().error; }};
        std::vector<uint32_t> counts;
        for (const auto& create : kinds)
            for (counts.push_back(0); create() == 0;) ++counts.back();
        EXPECT_EQ(context->reg(memory).error, ENOMEM);
        EXPECT_EQ(context->create(context->qp_request(cq)).error, ENOMEM);
        return counts;
    };
    const std::vector all{limits.max_cq - 2, limits.max_qp, limits.max_srq,
                          limits.max_ah,     limits.max_mr, limits.max_pd - 2};
    EXPECT_EQ(hog(), all);
    EXPECT_EQ(hog(), all);
    EXPECT_TRUE(greet(context->reg(memory).core.rkey, memory.address()) && greeted(memory.data));
}

TEST_F(Limits, Sizes) {
    auto completions = context->cq_request(16);
    expect_at_most(limits.max_cqe, completions, completions.core.cqe);
    auto shared = context->srq_request(16);
    expect_at_most(limits.max_srq_wr, shared, shared.core.max_wr);
    auto deep = context->qp_request(cq, IBV_QPT_RC, 16);
    expect_at_most(limits.max_qp_wr, deep, deep.core.max_send_wr);
    expect_at_most(limits.max_qp_wr, deep, deep.core.max_recv_wr);

    const ionic_qdesc widest = context->ring(5, context->info.max_stride);
    auto wide = context->qp_request(cq);
    wide.driver.sq = wide.driver.rq = shared.driver.rq = widest;
    shared.core.max_wr = 1;
    expect_at_most(limits.max_sge, wide, wide.core.max_send_sge);
    expect_at_most(limits.max_sge, wide, wide.core.max_recv_sge);
    expect_at_most(limits.max_srq_sge, shared, shared.core.max_sge);
}

TEST_F(Limits, RunningOutOfPageTableEntriesHasItsOwnErrno) {
    const uint64_t left = number("ptes_total") - number("ptes_used");
    const raw::Mapping memory((left + 1) * raw::page);
    ASSERT_EQ(madvise(memory.data, memory.size, MADV_NOHUGEPAGE), 0);
    EXPECT_EQ(context->reg(memory).error, ENOSPC);
    EXPECT_NE(shell("dmesg").find("out of page-table entries"), std::string::npos);

    const auto rest = context->reg(memory, raw::page);
    EXPECT_EQ(rest.error, 0);
    EXPECT_EQ(number("ptes_used"), number("ptes_total"));
    EXPECT_EQ(context->reg(memory, 0, 1).error, ENOSPC);
    EXPECT_EQ(context->destroy(rest), 0);
    EXPECT_EQ(context->reg(memory, 0, 1).error, 0);
}

}  // namespace
