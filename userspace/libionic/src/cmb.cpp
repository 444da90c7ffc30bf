// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "cmb.hpp"

#include <ionic/detail/work_ring.hpp>

#include "ionic-abi.h"

namespace ionic {
namespace {

using namespace detail;

constexpr size_t unit = 64;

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

template <bool express, bool combining>
struct Pushers {
    static void bytes16(WorkRing& ring, uint32_t from, uint32_t to) {
        push<VectorStores<16>, express, combining>(ring, from, to);
    }

#ifdef __x86_64__
    struct DirectStores {
        static constexpr bool always_combine = true;

        IONIC_INLINE static void copy_unit(std::byte* to, const std::byte* from) {
            asm volatile("movdir64b (%1), %0" : : "r"(to), "r"(from) : "memory");
        }
    };

    [[gnu::target("avx")]] static void bytes32(WorkRing& ring, uint32_t from, uint32_t to) {
        push<VectorStores<32>, express, combining>(ring, from, to);
    }

    [[gnu::target("avx512f")]] static void bytes64(WorkRing& ring, uint32_t from, uint32_t to) {
        push<VectorStores<64>, express, combining>(ring, from, to);
    }

    static void direct(WorkRing& ring, uint32_t from, uint32_t to) {
        push<DirectStores, express, combining>(ring, from, to);
    }

    static constexpr WorkRing::Pusher* by_stores[] = {bytes16, bytes32, bytes64, direct};
#else
    static constexpr WorkRing::Pusher* by_stores[] = {bytes16};
#endif
};

}  // namespace

Stores widest_stores() {
#ifdef __x86_64__
    if (__builtin_cpu_supports("movdir64b")) return Stores::direct;
    if (__builtin_cpu_supports("avx512f")) return Stores::bytes64;
    if (__builtin_cpu_supports("avx")) return Stores::bytes32;
#endif
    return Stores::bytes16;
}

WorkRing::Pusher* cmb_pusher(uint8_t granted, Stores stores) {
    const auto kind = static_cast<size_t>(stores);
    const bool combining = !(granted & IONIC_CMB_UC);
    if (granted & IONIC_CMB_EXPDB)
        return combining ? Pushers<true, true>::by_stores[kind] : Pushers<true, false>::by_stores[kind];
    return combining ? Pushers<false, true>::by_stores[kind] : Pushers<false, false>::by_stores[kind];
}

}  // namespace ionic
