// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Regions: their keys, and that the device finds the right bytes through large page tables.
#include <cstring>
#include <set>

#include "fixture.hpp"

namespace {

using raw::page;
constexpr size_t mib = 1 << 20, gib = 1 << 30;

class Regions : public DriverTest {
protected:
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
using ScatteredRegions = Regions;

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

// If a region stayed busy when its process ends, ib_core would warn and leak it.
TEST_F(Regions, OnlyAWindowMakesThemBusy) {
    const raw::Mapping memory(page);
    const auto refused = [&](const raw::Region& region) {
        shell("modelctl set fail-admin=1");
        return context->destroy(region);
    };
    EXPECT_EQ(refused(context->reg(memory)), 0);
    ASSERT_EQ(context->alloc_mw().error, 0);
    EXPECT_EQ(refused(context->reg(memory)), EBUSY);
}

TEST(Bounced, MemoryIsRefusedWithItsCause) {
    raw::Context context;
    const Ledger before = ledger();
    EXPECT_EQ(context.reg(raw::Mapping(page)).error, EOPNOTSUPP);
    EXPECT_EQ(context.reg(raw::Mapping(128 * mib)).error, EOPNOTSUPP);  // more than all the bounce buffers
    EXPECT_EQ(context.create(context.cq_request()).error, EOPNOTSUPP);
    EXPECT_EQ(context.create(context.srq_request()).error, EOPNOTSUPP);
    EXPECT_EQ(ledger(), before);
    EXPECT_NE(shell("dmesg").find("DMA is bounced"), std::string::npos);
}

TEST_F(VastRegions, OfSmallPagesNeedMoreThanTheLargestAllocation) {
    expect_vast_region_works(2 * gib + 64 * mib, 16 * mib, 0, page);
}

// Behind an IOMMU, the model gets each page as a mapping of its own: more than a process may have.
TEST_F(ScatteredRegions, WorkFromEndToEnd) {
    const raw::Mapping memory(384 * mib);
    ASSERT_EQ(madvise(memory.data, memory.size, MADV_NOHUGEPAGE), 0);
    for (size_t i = 0, pages = memory.size / page; i < pages; ++i) memory.data[i * 7 % pages * page] = 1;
    const auto region = context->reg(memory);
    ASSERT_EQ(region.error, 0);
    for (const size_t offset : {size_t{0}, memory.size / 2 - 4, memory.size - page})
        EXPECT_TRUE(greet(region.core.rkey, memory.address() + offset) && greeted(memory.data + offset)) << offset;
}

TEST_F(VastRegions, OfHugePages) {
    shell("echo 2 >/proc/sys/vm/nr_hugepages");
    expect_vast_region_works(8 * gib, 2 * mib, MFD_HUGETLB, 2 * mib);
}

}  // namespace
