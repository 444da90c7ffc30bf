// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// What sends and receives share: slots, scatter lists and the doorbell.
#pragma once

#include <endian.h>

#include <bit>
#include <cstring>
#include <span>

#include "ionic-fields.hpp"
#include "state.hpp"

namespace ionic::detail {

// Has what was just posted flushed, if the QP has failed.
[[gnu::cold]] void after_watched_post(Source& source);

// A WQE's head is its opcode, count and flags, as the little-endian word that they form.
[[nodiscard]] constexpr uint32_t head_count(uint32_t count) { return count << 8; }
[[nodiscard]] constexpr uint32_t head_flags(uint32_t flags) { return __builtin_bswap32(flags); }

IONIC_INLINE void put_head(ionic_wqe& wqe, uint32_t head) {
    head = htole32(head);
    std::memcpy(reinterpret_cast<std::byte*>(&wqe) + offsetof(ionic_wqe_header, opcode), &head, sizeof head);
}

[[nodiscard]] IONIC_INLINE ionic_wqe& wqe_at(const WorkRing& ring, uint32_t slot) {
    return *reinterpret_cast<ionic_wqe*>(ring.slots + uint32_t{slot * ring.stride});
}

// Writes the index and clears the rest of the first 64 bytes, or only what follows the first SGE.
IONIC_INLINE void start_wqe(ionic_wqe& wqe, uint32_t index, bool whole = true) {
    wqe.header.index = htole64(index);
    std::memset(&wqe.rdma.payload.sges[1], 0, sizeof(ionic_sge));
    if (!whole) return;
    wqe.header.operand = 0;
    wqe.rdma.remote_addr = 0;
    wqe.rdma.rkey = wqe.rdma.length = 0;
    std::memset(&wqe.rdma.payload.sges[0], 0, sizeof(ionic_sge));
}

// A payload may run on past the end of struct ionic_wqe.
template <class T>
[[nodiscard]] IONIC_INLINE T* at_offset(ionic_wqe& wqe, size_t offset) {
    return reinterpret_cast<T*>(reinterpret_cast<uintptr_t>(&wqe) + offset);
}

IONIC_INLINE void put_sge(ionic_sge& to, const ibv_sge& from) {
    to = {htobe64(from.addr), htobe32(from.length), htobe32(from.lkey)};
}

// What writing a payload adds to the rest of the WQE.
struct Payload {
    uint64_t length;
    uint32_t head;

    [[nodiscard]] static constexpr Payload refused() { return {UINT64_MAX, 0}; }
    [[nodiscard]] constexpr bool valid() const { return length <= IONIC_MAX_MESSAGE; }
};

[[nodiscard]] IONIC_INLINE Payload put_single_sge(ionic_wqe& wqe, ibv_sge sge) {
    put_sge(wqe.send.payload.sges[0], sge);
    return {sge.length, head_count(1)};
}

template <ionic_sgl_format format>
[[nodiscard]] IONIC_INLINE Payload put_sges_as(ionic_wqe& wqe, std::span<const ibv_sge> sges) {
    auto* to = at_offset<ionic_sge>(wqe, format == IONIC_SGL_PLAIN ? IONIC_WQE_PAYLOAD : IONIC_WQE_SPEC_SGES);
    uint64_t length = 0;
    for (size_t i = 0; i < sges.size(); ++i) {
        const ibv_sge sge = sges[i];
        put_sge(to[i], sge);
        if constexpr (format == IONIC_SGL_SPEC32) wqe.send.payload.lengths32[i] = htobe32(sge.length);
        if constexpr (format == IONIC_SGL_SPEC16) wqe.send.payload.lengths16[i] = htobe16(sge.length);
        length += sge.length;
    }
    return {length, head_count(sges.size()) | head_flags(field_prep(IONIC_WQE_FORMAT, format))};
}

[[nodiscard]] IONIC_INLINE Payload put_sges(const WorkRing& ring, ionic_wqe& wqe, const ibv_sge* list, size_t count) {
    if (count == 1) [[likely]]
        return put_single_sge(wqe, *list);
    if (count > ring.max_sges) [[unlikely]]
        return Payload::refused();
    const std::span sges(list, count);
    if (count > std::size(wqe.send.payload.sges) && ring.speculative) {
        if (count <= std::size(wqe.send.payload.lengths32)) return put_sges_as<IONIC_SGL_SPEC32>(wqe, sges);
        const Payload payload = put_sges_as<IONIC_SGL_SPEC16>(wqe, sges);
        // The plain format is always allowed, and is right whenever one of the lengths may be too wide.
        if (payload.length <= UINT16_MAX) return payload;
    }
    return put_sges_as<IONIC_SGL_PLAIN>(wqe, sges);
}

IONIC_INLINE void ring_doorbell(const WorkRing& ring, uint32_t end) {
    before_doorbell();
    *ring.doorbell = htole64(ring.doorbell_word | (end & ring.mask));
}

IONIC_INLINE void announce_in_host(WorkRing& ring, uint32_t /*start*/, uint32_t end) { ring_doorbell(ring, end); }

// Through the function that was chosen for the queue and the CPU.
IONIC_INLINE void announce_as_chosen(WorkRing& ring, uint32_t start, uint32_t end) {
    if (ring.push)
        ring.push(ring, start, end);
    else
        ring_doorbell(ring, end);
}

// Hands the WQEs from `start` to `end` to the device. Gives whether the ring is watched.
template <WorkRing::Pusher announce>
[[nodiscard]] IONIC_INLINE bool publish(WorkRing& ring, uint32_t start, uint32_t end) {
    ring.posted.store(end);
    announce(ring, start, end);
    // With many QPs the next slot has left the cache, and a store that misses holds up all those after it.
    ionic_wqe& next = wqe_at(ring, end & ring.mask);
    __builtin_prefetch(&next);
    for (uint32_t offset = cache_line; offset < ring.stride; offset += cache_line) [[unlikely]]
        __builtin_prefetch(at_offset<std::byte>(next, offset));
    // Whoever sets `watched` supplies the other half of this barrier, with membarrier(2).
    compiler_barrier();
    return ring.watched.peek();
}

// Posts the WQEs up to position `end`, if there are any. An SRQ has no source.
template <WorkRing::Pusher announce = announce_as_chosen>
IONIC_INLINE void submit(WorkRing& ring, uint32_t end, Source* source) {
    const uint32_t start = ring.posted.peek();
    if (start == end) [[unlikely]]
        return;
    if (publish<announce>(ring, start, end) && source) [[unlikely]]
        after_watched_post(*source);
}

}  // namespace ionic::detail
