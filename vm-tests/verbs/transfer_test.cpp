// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// RC requests move exactly the right bytes, through each interface.
#include <thread>

#include "support.hpp"

namespace tests {
namespace {

constexpr size_t mib = 1 << 20;

class Sizes : public testing::TestWithParam<ibv_wr_opcode> {};

TEST_P(Sizes, FromNothingTo8MibWithGuardBytes) {
    constexpr size_t start = 4093, guard = 64;
    const Pair pair({.memory = start + 8 * mib + guard}, {.psn = 0xfffff0});
    const bool reads = GetParam() == IBV_WR_RDMA_READ;
    const auto &source = reads ? pair.far.memory : pair.near.memory,
               &target = reads ? pair.near.memory : pair.far.memory;
    for (const size_t size :
         std::initializer_list<size_t>{0, 1, 2, 3, 4, 255, 4095, 4096, 4097, 12288, 65537, 8 * mib}) {
        scribble(source.first(start + size + guard), size);
        if (GetParam() == IBV_WR_SEND) pair.far.receive(start, size + guard);
        ASSERT_EQ(pair.run(pair.request(GetParam(), start, size)), IBV_WC_SUCCESS) << size;
        if (GetParam() == IBV_WR_SEND) {
            EXPECT_EQ(pair.far.success().byte_len, size);
        }
        EXPECT_TRUE(std::ranges::equal(source.subspan(start, size), target.subspan(start, size))) << size;
        EXPECT_TRUE(all_zero(target.first(start)) && all_zero(target.subspan(start + size, guard))) << size;
    }
}

INSTANTIATE_TEST_SUITE_P(Transfer, Sizes, testing::Values(IBV_WR_SEND, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ));

TEST(Transfer, EveryPathMtu) {
    for (const ibv_mtu mtu : {IBV_MTU_256, IBV_MTU_512, IBV_MTU_1024, IBV_MTU_2048, IBV_MTU_4096}) {
        const Pair pair({}, {.mtu = mtu});
        const uint64_t before = model::counter(0, "tx_packets") - model::counter(0, "retransmissions");
        pair.expect_traffic(16384);
        EXPECT_EQ(model::counter(0, "tx_packets") - model::counter(0, "retransmissions") - before, 16384U >> (7 + mtu));
    }
}

TEST(Transfer, ScatterListsOfEachLength) {
    const Pair pair({.cap = {8, 8, 8, 8, 0}});
    for (int count = 1; count <= 8; ++count) {
        scribble(pair.near.memory, count);
        std::vector<ibv_sge> from, to;
        std::vector<uint8_t> sent, arrived;
        for (int i = 0; i < count; ++i) {
            from.push_back(pair.near.memory.sge(8000 * (7 - i) + 1, 1 + 999 * i));
            to.push_back(pair.far.memory.sge(8000 * i + 3, 1 + 999 * (count - 1 - i)));
        }
        ibv_recv_wr buffer{.sg_list = to.data(), .num_sge = count}, *bad = nullptr;
        ASSERT_EQ(ibv_post_recv(pair.far.qp.get(), &buffer, &bad), 0);
        Request send = pair.request(IBV_WR_SEND, 0, 0);
        send.sg_list = from.data();
        send.num_sge = count;
        ASSERT_EQ(pair.run(send), IBV_WC_SUCCESS);
        pair.far.success();
        for (const auto& [list, bytes] : {std::pair{&from, &sent}, {&to, &arrived}})
            for (const ibv_sge& sge : *list)
                std::copy_n(reinterpret_cast<uint8_t*>(sge.addr), sge.length, std::back_inserter(*bytes));
        EXPECT_EQ(sent, arrived);
    }
}

TEST(Transfer, InlineDataIsCopiedWhenPosted) {
    const Pair pair({.cap = {8, 8, 1, 1, 200}});
    for (const size_t size : {1, 31, 32, 33, 200}) {
        std::vector<uint8_t> data(size), expected;
        scribble(data, size);
        expected = data;
        Request send = pair.request(IBV_WR_SEND, 0, size);
        send.sge = {reinterpret_cast<uintptr_t>(data.data()), uint32_t(size), 0};
        send.send_flags |= IBV_SEND_INLINE;
        send.post();
        std::ranges::fill(data, 0);
        pair.far.receive(0, size);
        pair.near.success();
        pair.far.success();
        EXPECT_TRUE(std::ranges::equal(expected, pair.far.memory.first(size)));
    }
}

TEST(Transfer, ImmediateData) {
    const Pair pair;
    for (const auto& [opcode, reported] :
         {std::pair{IBV_WR_SEND_WITH_IMM, IBV_WC_RECV}, {IBV_WR_RDMA_WRITE_WITH_IMM, IBV_WC_RECV_RDMA_WITH_IMM}}) {
        for (const size_t size : {0, 9000}) {
            pair.far.receive(0, size + 1);
            Request request = pair.request(opcode, 0, size);
            request.imm_data = htobe32(0x01020304);
            ASSERT_EQ(pair.run(request), IBV_WC_SUCCESS);
            const ibv_wc arrival = pair.far.success();
            EXPECT_EQ(std::tuple(arrival.opcode, be32toh(arrival.imm_data), arrival.byte_len),
                      std::tuple(reported, 0x01020304, size));
            EXPECT_TRUE(arrival.wc_flags & IBV_WC_WITH_IMM);
        }
    }
}

TEST(Transfer, Atomics) {
    const Pair pair;
    auto &result = *reinterpret_cast<uint64_t*>(pair.near.memory.data()),
         &word = *reinterpret_cast<uint64_t*>(pair.far.memory.data());
    const auto run = [&](ibv_wr_opcode opcode, uint64_t compare_or_add, uint64_t swap) {
        Request request = pair.request(opcode, 0, 8);
        request.wr.atomic.compare_add = compare_or_add;
        request.wr.atomic.swap = swap;
        EXPECT_EQ(pair.run(request), IBV_WC_SUCCESS);
        return std::pair{result, word};
    };
    using Values = std::pair<uint64_t, uint64_t>;
    word = 0xffffffff;
    EXPECT_EQ(run(IBV_WR_ATOMIC_FETCH_AND_ADD, 2, 0), Values(0xffffffff, 0x100000001));
    EXPECT_EQ(run(IBV_WR_ATOMIC_CMP_AND_SWP, 1, 7), Values(0x100000001, 0x100000001));
    EXPECT_EQ(run(IBV_WR_ATOMIC_CMP_AND_SWP, 0x100000001, 7), Values(0x100000001, 7));
}

TEST(Transfer, AFenceWaitsForTheReadBeforeIt) {
    const Pair pair({.memory = 2 * mib});
    scribble(pair.far.memory.first(mib), 1);
    Request read = pair.request(IBV_WR_RDMA_READ, 0, 300000), write = pair.request(IBV_WR_RDMA_WRITE, 299000, 1000, 1);
    read.send_flags = 0;
    read.next = &write;
    write.send_flags |= IBV_SEND_FENCE;
    write.wr.rdma.remote_addr = pair.far.memory.address(mib);
    read.post();
    EXPECT_EQ(pair.near.success().wr_id, 1U);
    EXPECT_TRUE(std::ranges::equal(pair.far.memory.subspan(299000, 1000), pair.far.memory.subspan(mib, 1000)));
}

class Batches : public testing::TestWithParam<bool> {};

TEST_P(Batches, ThroughTheExtendedInterfaces) {
    const Pair pair(
        {.send_ops = IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_SEND_WITH_IMM, .thread_domain = GetParam()});
    ibv_qp_ex* qp = ibv_qp_to_qp_ex(pair.near.qp.get());
    for (uint32_t round = 0; round < 40; ++round) {
        scribble(pair.near.memory.first(1000), round);
        pair.far.receive(900, 100);
        ibv_wr_start(qp);
        qp->wr_flags = 0;
        for (size_t offset = 0; offset < 900; offset += 100) {
            ibv_wr_rdma_write(qp, pair.far.memory.mr->rkey, pair.far.memory.address(offset));
            ibv_wr_set_sge(qp, pair.near.memory.mr->lkey, pair.near.memory.address(offset), 100);
        }
        qp->wr_id = round;
        qp->wr_flags = IBV_SEND_SIGNALED;
        ibv_wr_send_imm(qp, round);
        ibv_wr_set_sge(qp, pair.near.memory.mr->lkey, pair.near.memory.address(900), 100);
        ASSERT_EQ(ibv_wr_complete(qp), 0);
        ASSERT_EQ(pair.near.success().wr_id, round);

        ibv_cq_ex* cq = pair.far.cq_ex;
        ibv_poll_cq_attr attributes{};
        ASSERT_EQ(ibv_start_poll(cq, &attributes), 0) << "a receive completes before its ACK leaves";
        EXPECT_EQ(std::tuple(cq->status, ibv_wc_read_imm_data(cq), ibv_wc_read_byte_len(cq), ibv_wc_read_qp_num(cq)),
                  std::tuple(IBV_WC_SUCCESS, round, 100, pair.far.qp->qp_num));
        EXPECT_EQ(ibv_next_poll(cq), ENOENT);
        ibv_end_poll(cq);
        ASSERT_TRUE(std::ranges::equal(pair.near.memory, pair.far.memory));
    }
}

INSTANTIATE_TEST_SUITE_P(Transfer, Batches, testing::Bool());

TEST(Transfer, OneThreadPostsWhileAnotherPolls) {
    constexpr uint64_t count = 5000;
    const Pair pair;
    const std::jthread poster([&](const std::stop_token& stop) {
        for (uint64_t id = 0; id < count && !stop.stop_requested();) {
            Request add = pair.request(IBV_WR_ATOMIC_FETCH_AND_ADD, 0, 8, id);
            add.wr.atomic.compare_add = 1;
            ibv_send_wr* bad = nullptr;
            if (ibv_post_send(add.qp, &add, &bad) == 0)
                ++id;
            else
                std::this_thread::yield();
        }
    });
    for (uint64_t id = 0; id < count; ++id) ASSERT_EQ(pair.near.success().wr_id, id);
    EXPECT_EQ(*reinterpret_cast<uint64_t*>(pair.far.memory.data()), count);
}

TEST(Transfer, ASendWaitsForALateReceive) {
    const Pair pair;
    pair.request(IBV_WR_SEND, 0, 10).post();
    EXPECT_TRUE(pair.near.stays_quiet());
    pair.far.receive(0, 10);
    pair.near.success();
    EXPECT_EQ(pair.far.success().byte_len, 10U);
}

}  // namespace
}  // namespace tests
