// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// The device's copy of where a ring or a region lies.
#pragma once

#include <vector>

#include "ionic-admin.h"
#include "pci/chip.hpp"

namespace ionic::model {

class PageMap {
public:
    PageMap() = default;
    PageMap(AddressSpace& space, uint64_t start) : space_(&space), start_(start) {}
    // Copies a table from the host. `iova` only gives the position in the first page.
    // Throws a Refusal unless the pages cover `length` bytes.
    PageMap(Chip& chip, uint32_t count, uint64_t address, unsigned page_log2, uint64_t iova, uint64_t length);

    void claim(Chip& chip, uint64_t length);

    // The caller keeps these within that length.
    bool read(uint64_t offset, WritableBytes into) const;
    bool write(uint64_t offset, Bytes from) const;
    // These two stay within one page.
    bool publish(uint64_t offset, Bytes entry) const;
    [[nodiscard]] uint64_t* word(uint64_t offset) const { return space_->word(address_of(offset)); }

private:
    [[nodiscard]] uint64_t address_of(uint64_t offset) const;
    template <class Visit>
    bool page_by_page(uint64_t offset, uint64_t length, Visit visit) const;

    AddressSpace* space_ = nullptr;
    uint64_t start_ = 0;  // an address; with a table, the position in its first page
    std::vector<uint64_t> pages_;
    unsigned page_log2_ = 0;
    AddressSpace::Claims claims_;
};

// The firmware's store of page-table entries.
class EntryPool {
    struct Release {
        uint32_t count;
        void operator()(EntryPool* pool) const { pool->free_ += count; }
    };

public:
    using Reservation = std::unique_ptr<EntryPool, Release>;

    explicit EntryPool(uint32_t size) : free_(size) {}

    // A contiguous object, with its count of 1, needs no table.
    Reservation reserve(uint32_t count) {
        if (count < 2) return {};
        require(count <= free_, IONIC_ADMIN_TOO_BIG);
        free_ -= count;
        return {this, Release{count}};
    }
    [[nodiscard]] uint32_t available() const { return free_; }

private:
    uint32_t free_;
};

// The shape and place of a ring.
struct Ring {
    struct Layout {
        unsigned depth_log2, stride_log2, page_log2;
        uint32_t count;
        uint64_t address;
        bool in_cmb = false;
    };

    // Throws a Refusal if the layout does not add up.
    Ring(Chip& chip, EntryPool& pool, const Layout& layout, unsigned min_stride_log2, unsigned max_stride_log2);

    [[nodiscard]] uint64_t offset_of(uint32_t position) const { return uint64_t{position & mask} << stride_log2; }
    [[nodiscard]] uint64_t size() const { return uint64_t{mask + 1} << stride_log2; }
    [[nodiscard]] bool color_at(uint32_t position) const { return !(position & (mask + 1)); }

    uint32_t mask = 0;
    unsigned stride_log2;
    std::optional<uint64_t> cmb_offset;
    EntryPool::Reservation entries;
    PageMap memory;
};

}  // namespace ionic::model
