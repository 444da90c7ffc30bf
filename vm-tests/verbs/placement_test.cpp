// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Queues are where the direct verbs asked for them, by the model's account. What cannot be had is refused.
#include <infiniband/ionic_dv.h>

#include "support.hpp"

namespace tests {
namespace {

// Enough to go round both rings more than once.
void exercise(const Pair& pair) {
    for (int round = 0; round < 150; ++round) pair.expect_traffic();
}

class Placement : public testing::TestWithParam<std::tuple<Place, Place>> {};

TEST_P(Placement, FollowsTheDirectVerbsOnEachPipeline) {
    const auto [sq, rq] = GetParam();
    for (unsigned pipeline = 0; pipeline < 2; ++pipeline) {
        Pair pair({.sq = sq, .rq = rq, .cap = {8, 8, 1, 1, 0}});
        for (Side* side : {&pair.near, &pair.far}) {
            ASSERT_EQ(ionic_dv_pd_set_udma_mask(side->pd, 1 << pipeline), 0);
            side->qp = side->make_qp(side->qp_attributes());
        }
        pair.connect();
        exercise(pair);
        pair.near.receive(0, 8);
        Request(IBV_WR_SEND, pair.far, pair.near, 0, 8).post();
        pair.near.success();
        for (const Side* side : {&pair.near, &pair.far}) {
            const model::Qp found = model::qp(side->qp.get());
            EXPECT_EQ(std::tuple(found.pipeline, found.sq, found.rq), std::tuple(pipeline, sq, rq));
        }
    }
}

const auto any_place = testing::Values(Place::host, Place::cmb, Place::express);
// Upstream's driver keeps every receive queue in host memory.
INSTANTIATE_TEST_SUITE_P(AnyDriver, Placement, testing::Combine(any_place, testing::Values(Place::host)));
INSTANTIATE_TEST_SUITE_P(OurDriver, Placement,
                         testing::Combine(any_place, testing::Values(Place::cmb, Place::express)));

TEST(AnyDriver, ExpressWorksWithEveryWqeSize) {
    for (const uint32_t inline_bytes : {24, 88, 216, 472}) {
        const Pair pair({.sq = Place::express, .cap = {8, 8, 1, 1, inline_bytes}});
        for (unsigned round = 0; round < 70; ++round) {
            scribble(pair.near.memory.first(inline_bytes), round);
            Request write = pair.request(IBV_WR_RDMA_WRITE, 0, inline_bytes);
            write.send_flags |= IBV_SEND_INLINE;
            ASSERT_EQ(pair.run(write), IBV_WC_SUCCESS);
            ASSERT_TRUE(std::ranges::equal(pair.near.memory, pair.far.memory));
        }
        EXPECT_EQ(model::qp(pair.near.qp.get()).sq, Place::express);
    }
}

TEST(AnyDriver, QpsSpreadOverThePipelines) {
    const Side side;
    EXPECT_EQ(ionic_dv_ctx_get_udma_count(side.context.get()), 2);
    EXPECT_EQ(ionic_dv_ctx_get_udma_mask(side.context.get()), 3);
    EXPECT_EQ(ionic_dv_pd_get_udma_mask(side.pd), 3);
    std::vector<Owner<ibv_qp>> qps;
    unsigned on_second = 0;
    for (int i = 0; i < 20; ++i)
        on_second += model::qp(qps.emplace_back(side.make_qp(side.qp_attributes())).get()).pipeline;
    EXPECT_EQ(on_second, 10U);
}

TEST(AnyDriver, AMaskWithAMissingPipelineIsRefused) {
    const Side side;
    EXPECT_EQ(ionic_dv_pd_set_udma_mask(side.pd, 5), EINVAL);
    EXPECT_EQ(ionic_dv_pd_get_udma_mask(side.pd), 3);
}

// A CQ takes its pipelines from its parent domain.
TEST(AnyDriver, AQpFollowsItsCqOrIsRefused) {
    const Side side({.thread_domain = true});
    ibv_cq_init_attr_ex wanted{.cqe = 8, .comp_mask = IBV_CQ_INIT_ATTR_MASK_PD, .parent_domain = side.pd};
    const auto make_cq = [&](uint8_t mask) {
        EXPECT_EQ(ionic_dv_pd_set_udma_mask(side.pd, mask), 0);
        return ibv_cq_ex_to_cq(ibv_create_cq_ex(side.context.get(), &wanted));
    };
    EXPECT_EQ(error_of(make_cq(0)), EINVAL);
    const auto second_only = own(make_cq(2), "ibv_create_cq_ex");
    ibv_qp_init_attr_ex attributes = side.qp_attributes();
    attributes.recv_cq = second_only.get();

    ASSERT_EQ(ionic_dv_pd_set_udma_mask(side.pd, 1), 0);
    EXPECT_EQ(error_of(ibv_create_qp_ex(side.context.get(), &attributes)), EINVAL);
    for (const uint8_t mask : {0, 2, 3, 3}) {
        ASSERT_EQ(ionic_dv_pd_set_udma_mask(side.pd, mask), 0);
        EXPECT_EQ(model::qp(side.make_qp(attributes).get()).pipeline, 1U);
    }
}

void expect_refusal_or_fallback(Pair& pair, int error) {
    ibv_qp_init_attr_ex attributes = pair.near.qp_attributes();
    pair.near.place(Place::cmb, Place::host, true);
    EXPECT_EQ(error_of(ibv_create_qp_ex(pair.near.context.get(), &attributes)), error);

    pair.near.place(Place::express, Place::express, false);
    pair.near.qp = pair.near.make_qp(attributes);
    pair.far.move_to(IBV_QPS_RESET);
    pair.connect();
    pair.expect_traffic();
}

TEST(OurDriver, AFullCmbRefusesARequiredQueueAndMovesAPreferredOne) {
    Pair pair({.cap = {1023, 8, 1, 1, 0}});
    pair.near.place(Place::cmb, Place::host, true);
    std::vector<Owner<ibv_qp>> hogs;
    ibv_qp_init_attr_ex attributes = pair.near.qp_attributes();
    while (ibv_qp* qp = ibv_create_qp_ex(pair.near.context.get(), &attributes)) hogs.emplace_back(qp);
    EXPECT_EQ(hogs.size(), 128U) << "8 MiB in rings of 64 KiB";

    expect_refusal_or_fallback(pair, ENOMEM);
    EXPECT_EQ(model::qp(pair.near.qp.get()).sq, Place::host);
    hogs.pop_back();
    pair.near.place(Place::cmb, Place::host, true);
    EXPECT_EQ(error_of(ibv_create_qp_ex(pair.near.context.get(), &attributes)), 0);
}

TEST(WithoutCmb, ARequiredQueueIsRefusedAndAPreferredOneMoves) {
    Pair pair;
    expect_refusal_or_fallback(pair, EOPNOTSUPP);
    EXPECT_EQ(model::qp(pair.near.qp.get()).sq, Place::host);
}

TEST(OnePipeline, TheSecondIsRefused) {
    const Side side;
    EXPECT_EQ(ionic_dv_ctx_get_udma_count(side.context.get()), 1);
    EXPECT_EQ(ionic_dv_pd_set_udma_mask(side.pd, 2), EINVAL);
}

}  // namespace
}  // namespace tests
