// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Keys open exactly the memory that they name: regions, windows, huge pages and dma-bufs.
#include "support.hpp"

namespace tests {
namespace {

constexpr size_t mib = 1 << 20;

ibv_wc_status write_to(const Pair& pair, uint32_t rkey, uint64_t address, size_t length) {
    Request write = pair.request(IBV_WR_RDMA_WRITE, 0, length);
    write.wr.rdma = {address, rkey};
    return pair.run(write);
}

// A refused request ends the connection.
void expect_refused(const Pair& pair, uint32_t rkey, uint64_t address, size_t length) {
    EXPECT_EQ(write_to(pair, rkey, address, length), IBV_WC_REM_ACCESS_ERR);
    EXPECT_EQ(pair.far.event(), IBV_EVENT_QP_ACCESS_ERR);
    pair.near.move_to(IBV_QPS_RESET);
    pair.far.move_to(IBV_QPS_RESET);
    pair.connect();
}

void expect_lands(const Pair& pair, uint32_t rkey, uint64_t address, std::span<uint8_t> target) {
    scribble(pair.near.memory.first(target.size()), address ^ rkey);
    ASSERT_EQ(write_to(pair, rkey, address, target.size()), IBV_WC_SUCCESS);
    EXPECT_TRUE(std::ranges::equal(pair.near.memory.first(target.size()), target));
}

TEST(Memory, ARegionEndsAtItsBytesItsRightsAndItsDomain) {
    const Pair pair;
    const auto& memory = pair.far.memory;
    const auto other_pd = own(ibv_alloc_pd(pair.far.context.get()), "ibv_alloc_pd");
    const auto make = [&](ibv_pd* pd, unsigned access) {
        return own(ibv_reg_mr_iova2(pd, &memory[100], 9000, 0x7000064, access), "ibv_reg_mr");
    };
    auto region = make(pair.far.pd, verbs::full_access);
    const uint32_t key = region->rkey;
    scribble(pair.near.memory, 0);
    expect_refused(pair, key, 0x7000063, 10);
    expect_refused(pair, key, 0x7000064, 9001);
    expect_refused(pair, key ^ 1, 0x7000064, 10);
    const auto read_only = make(pair.far.pd, IBV_ACCESS_REMOTE_READ),
               foreign = make(other_pd.get(), verbs::full_access);
    expect_refused(pair, read_only->rkey, 0x7000064, 10);
    expect_refused(pair, foreign->rkey, 0x7000064, 10);
    EXPECT_TRUE(all_zero(memory));
    expect_lands(pair, key, 0x7000064, memory.subspan(100, 9000));
    region.reset();
    expect_refused(pair, key, 0x7000064, 10);
}

TEST(Memory, ReregistrationChangesTheRangeTheRightsAndTheDomain) {
    const Pair pair;
    const auto& memory = pair.far.memory;
    const auto other_pd = own(ibv_alloc_pd(pair.far.context.get()), "ibv_alloc_pd");
    const auto mr = own(ibv_reg_mr(other_pd.get(), memory.data(), 100, verbs::full_access), "ibv_reg_mr");
    const uint32_t key = mr->rkey;
    ASSERT_EQ(ibv_rereg_mr(mr.get(), IBV_REREG_MR_CHANGE_PD, pair.far.pd, nullptr, 0, 0), 0);
    expect_lands(pair, mr->rkey, memory.address(), memory.first(100));
    ASSERT_EQ(ibv_rereg_mr(mr.get(), IBV_REREG_MR_CHANGE_TRANSLATION, nullptr, &memory[5000], 20000, 0), 0);
    expect_lands(pair, mr->rkey, memory.address(5000), memory.subspan(5000, 20000));
    expect_refused(pair, mr->rkey, memory.address(), 100);
    ASSERT_EQ(ibv_rereg_mr(mr.get(), IBV_REREG_MR_CHANGE_ACCESS, nullptr, nullptr, 0, IBV_ACCESS_REMOTE_READ), 0);
    expect_refused(pair, mr->rkey, memory.address(5000), 100);
    EXPECT_EQ(mr->rkey, key);
}

ibv_mw_bind_info window_onto(const Side& side, size_t offset, size_t length) {
    return {side.memory.mr.get(), side.memory.address(offset), length, IBV_ACCESS_REMOTE_WRITE};
}

TEST(Memory, AType1WindowMovesAndUnbinds) {
    const Pair pair;
    const auto& memory = pair.far.memory;
    const auto window = own(ibv_alloc_mw(pair.far.pd, IBV_MW_TYPE_1), "ibv_alloc_mw");
    const auto bind = [&](const ibv_mw_bind_info& range) {
        ibv_mw_bind request{.send_flags = IBV_SEND_SIGNALED, .bind_info = range};
        EXPECT_EQ(ibv_bind_mw(pair.far.qp.get(), window.get(), &request), 0);
        EXPECT_EQ(pair.far.success().opcode, IBV_WC_BIND_MW);
        return window->rkey;
    };
    const uint32_t first = bind(window_onto(pair.far, 4000, 200));
    // The window holds its region as it is.
    EXPECT_EQ(ibv_rereg_mr(memory.mr.get(), IBV_REREG_MR_CHANGE_ACCESS, nullptr, nullptr, 0, 0), IBV_REREG_MR_ERR_CMD);
    EXPECT_EQ(ibv_dereg_mr(memory.mr.get()), EBUSY);
    expect_lands(pair, first, memory.address(4000), memory.subspan(4000, 200));
    expect_refused(pair, first, memory.address(4000), 201);
    const uint32_t second = bind(window_onto(pair.far, 4000, 300));
    expect_refused(pair, first, memory.address(4000), 200);
    expect_lands(pair, second, memory.address(4000), memory.subspan(4000, 300));
    bind({});
    expect_refused(pair, second, memory.address(4000), 200);
}

TEST(Memory, AType2WindowIsInvalidatedFromEitherSide) {
    const Pair pair;
    const auto& memory = pair.far.memory;
    const auto window = own(ibv_alloc_mw(pair.far.pd, IBV_MW_TYPE_2), "ibv_alloc_mw");
    uint32_t key = window->rkey;
    for (const bool remotely : {false, true}) {
        key = ibv_inc_rkey(key);
        verbs::post_send(pair.far.qp.get(), {.opcode = IBV_WR_BIND_MW,
                                             .send_flags = IBV_SEND_SIGNALED,
                                             .bind_mw = {window.get(), key, window_onto(pair.far, 4000, 200)}});
        pair.far.success();
        expect_lands(pair, key, memory.address(4000), memory.subspan(4000, 200));
        if (remotely) {
            pair.far.receive(0, 8);
            Request send = pair.request(IBV_WR_SEND_WITH_INV, 0, 8);
            send.invalidate_rkey = key;
            ASSERT_EQ(pair.run(send), IBV_WC_SUCCESS);
            const ibv_wc arrival = pair.far.success();
            EXPECT_TRUE(arrival.wc_flags & IBV_WC_WITH_INV);
            EXPECT_EQ(arrival.invalidated_rkey, key);
        } else {
            verbs::post_send(pair.far.qp.get(),
                             {.opcode = IBV_WR_LOCAL_INV, .send_flags = IBV_SEND_SIGNALED, .invalidate_rkey = key});
            EXPECT_EQ(pair.far.success().opcode, IBV_WC_LOCAL_INV);
        }
        expect_refused(pair, key, memory.address(4000), 200);
    }
}

TEST(Memory, AnImportedContextUsesTheOwnersDomainAndRegion) {
    const Side owner, far({.nic = 1});
    const auto context = own(ibv_import_device(dup(owner.context->cmd_fd)), "ibv_import_device");
    const std::unique_ptr<ibv_pd, void (*)(ibv_pd*)> pd(ibv_import_pd(context.get(), owner.pd->handle),
                                                        ibv_unimport_pd);
    const std::unique_ptr<ibv_mr, void (*)(ibv_mr*)> mr(ibv_import_mr(pd.get(), owner.memory.mr->handle),
                                                        ibv_unimport_mr);
    ASSERT_TRUE(mr);
    EXPECT_EQ(mr->lkey, owner.memory.mr->lkey);

    const auto cq = own(ibv_create_cq(context.get(), 8, nullptr, nullptr, 0), "ibv_create_cq");
    ibv_qp_init_attr attributes{.send_cq = cq.get(), .recv_cq = cq.get(), .cap = {4, 4, 1, 1}, .qp_type = IBV_QPT_RC};
    const auto qp = own(ibv_create_qp(pd.get(), &attributes), "ibv_create_qp");
    verbs::connect(qp.get(), verbs::address_of(far.qp.get()));
    verbs::connect(far.qp.get(), verbs::address_of(qp.get()));
    scribble(owner.memory.first(100), 1);
    verbs::post_send(qp.get(), Request(IBV_WR_RDMA_WRITE, owner, far, 0, 100));
    verbs::next_success(cq.get());
    EXPECT_TRUE(std::ranges::equal(owner.memory, far.memory));
}

// The model's count of entries shows that the driver used the large page size.
void expect_huge_region(size_t size) {
    shell("echo " + std::to_string(size / (2 * mib)) + " >/proc/sys/vm/nr_hugepages");
    {
        const Pair pair;
        const uint64_t before = model::page_table_entries(1);
        const verbs::Region huge(pair.far.pd, size, verbs::full_access, MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB);
        EXPECT_LE(model::page_table_entries(1) - before, size / (2 * mib));
        for (const size_t offset : {size_t{0}, size / 2 - 5000, size - 10000})
            expect_lands(pair, huge.mr->rkey, huge.address(offset), huge.subspan(offset, 10000));
    }
    shell("echo 0 >/proc/sys/vm/nr_hugepages");
}

TEST(Memory, HugePagesTakeFewEntries) { expect_huge_region(16 * mib); }
TEST(LargeMemory, EightGibOnHugePages) { expect_huge_region(8192 * mib); }

TEST(DmaBufs, AtAnyOffset) {
    constexpr size_t size = 1 << 18;
    const DmaBuf view(size);
    const int buffer = view.fd;
    const Pair pair;
    for (const size_t offset : {0, 1, 4095, 4096, 70001}) {
        for (const size_t length : {1, 5000, 60000}) {
            std::ranges::fill(view, 0);
            const uint64_t iova = 0x5000'0000 + offset % 4096;
            const auto mr =
                own(ibv_reg_dmabuf_mr(pair.far.pd, offset, length, iova, buffer, verbs::full_access), "dma-buf");
            expect_lands(pair, mr->rkey, iova, view.subspan(offset, length));
            EXPECT_TRUE(all_zero(view.first(offset)) && all_zero(view.subspan(offset + length)));
        }
    }
    EXPECT_EQ(error_of(ibv_reg_dmabuf_mr(pair.far.pd, 4096, size, 0, buffer, verbs::full_access)), EINVAL);
}

}  // namespace
}  // namespace tests
