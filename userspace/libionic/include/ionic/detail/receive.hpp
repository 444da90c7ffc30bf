// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Building receive WQEs, for a QP's own queue or an SRQ. The caller holds the queue's lock.
#pragma once

#include <cerrno>

#include "work_ring.hpp"

namespace ionic::detail {

[[nodiscard]] IONIC_INLINE uint8_t lap_of(ReceiveRecord& record) {
    return std::atomic_ref(record.lap).load(std::memory_order_acquire);
}

IONIC_INLINE void set_lap(ReceiveRecord& record, uint8_t lap) {
    std::atomic_ref(record.lap).store(lap, std::memory_order_release);
}

[[nodiscard]] IONIC_INLINE uint8_t lap_at(const WorkRing& ring, uint32_t position) {
    return position >> ring.depth_log2 | 0x80;
}

inline constexpr uint32_t no_index = UINT32_MAX;

// An SRQ's receives finish in any order, and one can stay unfinished for any number of laps. Its slot is
// free long before, but its index is not, so the next WQE in that slot borrows another. Any two free
// indices prove that the ring has room.
[[nodiscard]] IONIC_INLINE uint32_t borrow_index(ReceiveQueue& rq, uint32_t slot) {
    const uint32_t mask = rq.ring.mask;
    uint32_t found = no_index;
    // Half a ring ahead is the index that will be missed last.
    for (uint32_t step = 0; step <= mask; ++step) {
        const uint32_t index = (slot + mask / 2 - step) & mask;
        if (lap_of(rq.records[index])) continue;
        if (found != no_index) return lap_of(rq.records[slot]) ? found : slot;
        found = index;
    }
    return no_index;
}

// Whether the ring has room at `position`, and the WQE may have its slot's own index.
[[nodiscard]] IONIC_INLINE bool slot_is_free(ReceiveQueue& rq, uint32_t position) {
    ReceiveRecord* records = rq.records;
    const uint32_t mask = rq.ring.mask;
    return !(lap_of(records[position & mask]) | lap_of(records[(position + 1) & mask]));
}

// Gives false for a bad request.
[[nodiscard]] IONIC_INLINE bool fill_receive(ReceiveQueue& rq, uint32_t position, uint32_t index,
                                             const ibv_recv_wr& wr) {
    ReceiveRecord& record = rq.records[index];
    const uint8_t lap = lap_at(rq.ring, position);
    ionic_wqe& wqe = wqe_at(rq.ring, position & rq.ring.mask);
    start_wqe(wqe, index);
    const Payload payload = put_sges(rq.ring, wqe, wr.sg_list, static_cast<unsigned>(wr.num_sge));
    if (!payload.valid()) [[unlikely]]
        return false;
    wqe.header.operand = htobe32(payload.length);
    put_head(wqe, payload.head);
    record.wr_id = wr.wr_id;
    set_lap(record, lap);
    return true;
}

// Gives 0 or an errno.
[[nodiscard]] IONIC_INLINE int build_receive(ReceiveQueue& rq, uint32_t position, const ibv_recv_wr& wr) {
    uint32_t index = position & rq.ring.mask;
    if (!slot_is_free(rq, position)) [[unlikely]] {
        index = rq.shared ? borrow_index(rq, index) : no_index;
        if (index == no_index) return ENOMEM;
    }
    return fill_receive(rq, position, index, wr) ? 0 : EINVAL;
}

[[nodiscard]] IONIC_INLINE int post_receives(ReceiveQueue& rq, Source* source, ibv_recv_wr* wr, ibv_recv_wr** bad) {
    if (!rq.ring.open.peek()) [[unlikely]] {
        *bad = wr;
        return EINVAL;
    }
    uint32_t position = rq.ring.posted.peek();
    int error = 0;
    for (; wr; wr = wr->next, ++position) {
        error = build_receive(rq, position, *wr);
        if (error) [[unlikely]] {
            *bad = wr;
            break;
        }
    }
    submit(rq.ring, position, source);
    return error;
}

}  // namespace ionic::detail
