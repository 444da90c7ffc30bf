// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Regions: their keys, and that the device finds the right bytes through large page tables.
#include <atomic>
#include <cstring>
#include <set>
#include <thread>

#include "fixture.hpp"
#include "ionic-fields.hpp"
#include "ionic-queues.h"
#include "ionic-regs.h"

namespace {

using raw::page;
constexpr size_t mib = 1 << 20, gib = 1 << 30;
constexpr std::string_view greeting = "far away";

class Regions : public DriverTest {
protected:
    // Has the device write the greeting through a key, and returns whether it succeeded.
    bool greet(uint32_t key, uint64_t address) {
        const auto completions = context->cq_request();
        auto request = context->qp_request(context->create(completions));
        request.driver.udma_mask = 1;
        const auto qp = context->create(request);
        EXPECT_EQ(context->connect(context->loopback(qp)), 0);

        auto& wqe = *reinterpret_cast<ionic_wqe*>(request.driver.sq.addr);
        wqe.header.opcode = context->info.version == 1 ? uint8_t(IONIC_V1_WRITE) : uint8_t(IONIC_V2_WRITE);
        wqe.header.flags = htobe16(IONIC_WQE_INLINE | IONIC_WQE_SIGNALED | IONIC_WQE_COLOR);
        wqe.rdma = {htobe64(address), htobe32(key), htobe32(greeting.size())};
        std::ranges::copy(greeting, wqe.rdma.payload.data);
        const raw::Mapping doorbells(page, PROT_WRITE, context->fd, context->info.dbell_offset);
        std::atomic_ref(reinterpret_cast<uint64_t*>(doorbells.data)[context->info.sq_qtype]) =
            htole64(ionic::field_prep(IONIC_DOORBELL_QID, qp.core.qpn) | 1);

        const std::atomic_ref control(reinterpret_cast<ionic_cqe*>(completions.driver.cq[0].addr)->control);
        for (int patience = 10'000; patience && !control; --patience)
            std::this_thread::sleep_for(std::chrono::milliseconds(1));
        return (be32toh(control) & (IONIC_CQE_COLOR | IONIC_CQE_ERROR)) == IONIC_CQE_COLOR;
    }

    static bool greeted(const uint8_t* place) {
        return std::ranges::equal(greeting, std::span(place, greeting.size()));
    }

    // The guest is small, so one piece of memory fills the region over and over, but for its end.
    void expect_vast_region_works(size_t size, size_t piece, unsigned file_flags, size_t page_size) {
        const int file = memfd_create("piece", file_flags);
        ASSERT_EQ(ftruncate(file, off_t(2 * piece)), 0);
        const raw::Mapping space(size + page_size, PROT_NONE);
        const size_t start = -space.address() % page_size;
        for (size_t offset = 0; offset < size; offset += piece)
            ASSERT_NE(mmap(space.data + start + offset, piece, PROT_READ | PROT_WRITE,
                           MAP_SHARED | MAP_FIXED | MAP_POPULATE, file, off_t(offset + piece == size ? piece : 0)),
                      MAP_FAILED);
        close(file);

        const uint64_t before = number("ptes_used");
        const auto region = context->reg(space, start, size);
        ASSERT_EQ(region.error, 0);
        EXPECT_EQ(number("ptes_used") - before, size / page_size);
        const size_t last = start + size - greeting.size();
        EXPECT_TRUE(greet(region.core.rkey, space.address() + last));
        EXPECT_TRUE(greeted(space.data + last));
        EXPECT_FALSE(greeted(space.data + last - piece));
    }
};

using VastRegions = Regions;

TEST_F(Regions, KeysCannotBeGuessed) {
    const raw::Mapping memory(3 * page);
    std::set<uint32_t> indices;
    std::set<uint8_t> steps;
    for (uint32_t i = 0, last = 0; i < 40; ++i) {
        const auto region = context->reg(memory, 100);
        ASSERT_EQ(context->destroy(region), 0);
        indices.insert(region.core.rkey >> 8);
        steps.insert(region.core.rkey - std::exchange(last, region.core.rkey));
    }
    EXPECT_EQ(indices.size(), 40);
    EXPECT_GT(steps.size(), 20);
}

TEST_F(Regions, AFailedReregistrationLeavesTheRegionAsItWas) {
    const raw::Mapping old_memory(page), new_memory(2 * page), forbidden(page, PROT_NONE);
    const auto region = context->reg(old_memory, 24);
    const auto move_to = [&](const raw::Mapping& memory) {
        return context->call<raw::Reply<ib_uverbs_rereg_mr_resp>>(
            IB_USER_VERBS_CMD_REREG_MR, ib_uverbs_rereg_mr{0, region.core.mr_handle, IBV_REREG_MR_CHANGE_TRANSLATION,
                                                           memory.address(), memory.size, memory.address()});
    };
    EXPECT_EQ(move_to(forbidden).error, EFAULT);
    EXPECT_TRUE(greet(region.core.rkey, old_memory.address() + 24) && greeted(old_memory.data + 24));

    const auto moved = move_to(new_memory);
    EXPECT_TRUE(greet(moved.core.rkey, new_memory.address() + page - 4) && greeted(new_memory.data + page - 4));
    EXPECT_FALSE(greet(region.core.rkey, old_memory.address() + 24));
}

TEST_F(VastRegions, OfSmallPagesNeedMoreThanTheLargestAllocation) {
    expect_vast_region_works(2 * gib + 64 * mib, 16 * mib, 0, page);
}

TEST_F(VastRegions, OfHugePages) {
    shell("echo 2 >/proc/sys/vm/nr_hugepages");
    expect_vast_region_works(8 * gib, 2 * mib, MFD_HUGETLB, 2 * mib);
}

}  // namespace
