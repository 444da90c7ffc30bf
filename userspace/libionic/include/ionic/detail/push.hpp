// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Copying WQEs into controller memory, and announcing them.
#pragma once

#include "ionic-regs.h"
#include "work_ring.hpp"

namespace ionic::detail {

inline constexpr size_t unit = 64;

template <size_t width>
struct VectorStores {
    static constexpr bool always_combine = false;

    // Volatile keeps the stores whole and ascending.
    IONIC_INLINE static void copy_unit(std::byte* to, const std::byte* from) {
        using Vector [[gnu::vector_size(width), gnu::may_alias]] = uint64_t;
        for (size_t offset = 0; offset < unit; offset += width)
            *reinterpret_cast<volatile Vector*>(to + offset) = *reinterpret_cast<const Vector*>(from + offset);
    }
};

template <class Store, bool express, bool combining>
IONIC_INLINE void push(WorkRing& ring, uint32_t position, uint32_t end) {
    constexpr bool weakly_ordered = combining || Store::always_combine;
    const size_t stride = ring.stride;
    do {
        const size_t start = (position++ & ring.mask) * stride;
        std::byte* from = ring.slots + start;
        std::byte* to = ring.cmb + start;
        if constexpr (express) {
            const uint64_t doorbell = htole64(ring.doorbell_word | (position & ring.mask));
            std::memcpy(from + stride - sizeof doorbell, &doorbell, sizeof doorbell);
        }
        for (size_t offset = 0; offset < stride - unit; offset += unit) Store::copy_unit(to + offset, from + offset);
        // An express WQE's last unit is its doorbell, and must not overtake the rest, the data or the WQE before.
        if constexpr (express) weakly_ordered ? flush_combining() : before_doorbell();
        Store::copy_unit(to + stride - unit, from + stride - unit);
    } while (position != end);

    // An express queue's last unit leaves by itself, but must do so before another CPU's next one.
    if (weakly_ordered && (!express || ring.lock.ownerless())) flush_combining();
    if constexpr (!express) ring_doorbell(ring, end);
}

}  // namespace ionic::detail
