// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "rdma/page_map.hpp"

#include "ionic-queues.h"
#include "pci/identity.hpp"

namespace ionic::model {

PageMap::PageMap(Chip& chip, uint32_t count, uint64_t address, unsigned page_log2, uint64_t iova, uint64_t length)
    : space_(&chip.host), start_(address), page_log2_(page_log2) {
    require(count > 0 || length == 0, IONIC_ADMIN_BAD_ATTRIBUTE, "no pages");
    if (count < 2) return;

    require(page_log2 < 64 && offered_page_sizes(chip.options) >> page_log2 & 1, IONIC_ADMIN_BAD_ATTRIBUTE,
            "page size");
    const uint64_t in_page = (uint64_t{1} << page_log2) - 1;
    start_ = iova & in_page;
    require(fits(start_, length, uint64_t{count} << page_log2), IONIC_ADMIN_BAD_ATTRIBUTE, "too few pages");
    pages_.resize(count);
    require(chip.host.read(address, {reinterpret_cast<uint8_t*>(pages_.data()), count * sizeof(uint64_t)}),
            IONIC_ADMIN_BAD_ATTRIBUTE);
    for (uint64_t& page : pages_) {
        page = le64toh(page);
        require(!(page & in_page), IONIC_ADMIN_BAD_ATTRIBUTE, "a page address is not aligned");
    }
}

void PageMap::claim(Chip& chip, uint64_t length) {
    if (!chip.options.check_unmap) return;
    page_by_page(0, length, [&](uint64_t address, uint64_t, uint64_t size) {
        chip.claim(address, size, claims_);
        return true;
    });
}

uint64_t PageMap::address_of(uint64_t offset) const {
    const uint64_t position = start_ + offset;
    return pages_.empty() ? position : pages_[position >> page_log2_] + position % (uint64_t{1} << page_log2_);
}

template <class Visit>
bool PageMap::page_by_page(uint64_t offset, uint64_t length, Visit visit) const {
    const uint64_t page = uint64_t{1} << (pages_.empty() ? 63 : page_log2_);
    for (uint64_t done = 0; done < length;) {
        const uint64_t address = address_of(offset + done), size = std::min(length - done, page - address % page);
        if (!visit(address, done, size)) return false;
        done += size;
    }
    return true;
}

bool PageMap::read(uint64_t offset, WritableBytes into) const {
    return page_by_page(offset, into.size(), [&](uint64_t address, size_t done, size_t size) {
        return space_->read(address, into.subspan(done, size));
    });
}

bool PageMap::write(uint64_t offset, Bytes from) const {
    return page_by_page(offset, from.size(), [&](uint64_t address, size_t done, size_t size) {
        return space_->write(address, from.subspan(done, size));
    });
}

bool PageMap::publish(uint64_t offset, Bytes entry) const {
    return space_->publish(address_of(offset), entry, entry.size() - sizeof(uint32_t));
}

Ring::Ring(Chip& chip, EntryPool& pool, const Layout& layout, unsigned min_stride_log2, unsigned max_stride_log2)
    : stride_log2(layout.stride_log2) {
    require(layout.depth_log2 >= 1 && layout.depth_log2 <= IONIC_MAX_DEPTH_LOG2, IONIC_ADMIN_BAD_ATTRIBUTE,
            "ring depth");
    require(stride_log2 >= min_stride_log2 && stride_log2 <= max_stride_log2, IONIC_ADMIN_BAD_ATTRIBUTE, "ring stride");
    mask = (1U << layout.depth_log2) - 1;
    require(layout.count != 1 || layout.address % page_size == 0, IONIC_ADMIN_BAD_ATTRIBUTE, "ring alignment");
    if (layout.in_cmb) {
        require(chip.options.cmb && layout.count == 1 && fits(layout.address, size(), cmb_size),
                IONIC_ADMIN_BAD_ATTRIBUTE, "the ring is outside the CMB");
        cmb_offset = layout.address;
        memory = PageMap(chip.cmb, layout.address);
    } else {
        entries = pool.reserve(layout.count);
        memory = PageMap(chip, layout.count, layout.address, layout.page_log2, 0, size());
        memory.claim(chip, size());
    }
}

}  // namespace ionic::model
