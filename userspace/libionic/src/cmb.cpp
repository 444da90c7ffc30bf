// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "cmb.hpp"

#include <ionic/detail/push.hpp>

#include "ionic-abi.h"

namespace ionic {
namespace {

using namespace detail;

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
