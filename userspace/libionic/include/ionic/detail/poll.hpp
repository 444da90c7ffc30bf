// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Reading CQEs. This file handles successes that come in the usual order; anything else goes to poll_troubled().
// Except for idle(), the caller holds the CQ's lock.
#pragma once

#include "receive.hpp"

namespace ionic::detail {

// Where completions go.
struct Output {
    ibv_wc* next;
    ibv_wc* end;
    uint64_t* ticks;  // null, or where the timestamp of the last one goes

    [[nodiscard]] IONIC_INLINE bool full() const { return next == end; }
};

// Does all that polling can need. Gives the end of what it wrote.
[[nodiscard]] ibv_wc* poll_troubled(CompletionQueue& cq, ibv_wc* next, ibv_wc* end, uint64_t* ticks);

// Reports the consumer index if that is due, and gives the other ring a turn.
void pass_checkpoint(CompletionQueue& cq, CompletionRing& ring);

inline constexpr uint32_t msn_mask = 0xffffff;

[[nodiscard]] IONIC_INLINE ionic_cqe& cqe_at(const CompletionRing& ring, uint32_t position) {
    return ring.entries[position & ring.mask];
}

[[nodiscard]] IONIC_INLINE uint32_t control_of(ionic_cqe& cqe) {
    return be32toh(std::atomic_ref(cqe.control).load(std::memory_order_relaxed));
}

// Whether `control` was written on the lap of `position`.
[[nodiscard]] IONIC_INLINE bool fresh(const CompletionRing& ring, uint32_t position, uint32_t control) {
    return (position >> ring.depth_log2 ^ control) & IONIC_CQE_COLOR;
}

[[nodiscard]] IONIC_INLINE bool written(const CompletionRing& ring, uint32_t position) {
    return fresh(ring, position, control_of(cqe_at(ring, position)));
}

[[nodiscard]] IONIC_INLINE bool has_unread(const CompletionRing& ring) { return written(ring, ring.consumed.load()); }

[[nodiscard]] IONIC_INLINE bool needs_care(const CompletionQueue& cq) {
    return cq.mailbox.load(std::memory_order_acquire) || cq.troubled.load();
}

// Needs no lock: work only moves from a ring or the mailbox to where `troubled` covers it, which is read last.
[[nodiscard]] IONIC_INLINE bool idle(const CompletionQueue& cq) {
    const CompletionRing& ring = *cq.current.peek();
    return !has_unread(ring) && !has_unread(*ring.other) && !needs_care(cq);
}

// The bucket that has `qp_num`, or else the one for it. Fibonacci hashing spreads both runs and strides of numbers.
[[nodiscard]] IONIC_INLINE uint32_t bucket_for(const SourceTable& table, uint32_t qp_num) {
    uint32_t bucket = uint64_t{qp_num * 0x9e3779b9U} * table.size >> 32;
    while (table.buckets[bucket] && table.buckets[bucket]->qp_num != qp_num) [[unlikely]]
        bucket = (bucket + 1) & (table.size - 1);
    return bucket;
}

// Progress is Source, or the struct that each source in this table is the start of.
template <class Progress>
[[nodiscard]] IONIC_INLINE Progress* find(const SourceTable& table, uint32_t qp_num) {
    return reinterpret_cast<Progress*>(table.buckets[bucket_for(table, qp_num)]);
}

// Writes a success in place: copying a struct just built would stall on its narrow stores.
IONIC_INLINE ibv_wc& emit(Output& out, uint64_t wr_id, ibv_wc_opcode opcode, uint32_t length, uint32_t qp_num,
                          const __le64& index_time) {
    if (out.ticks) *out.ticks = field_get(IONIC_CQE_TICKS, le64toh(index_time));
    ibv_wc& wc = *out.next++;
    std::memset(&wc, 0, sizeof wc);
    wc.wr_id = wr_id;
    wc.opcode = opcode;
    wc.byte_len = length;
    wc.qp_num = qp_num;
    return wc;
}

IONIC_INLINE ibv_wc& emit(Output& out, const SendRecord& record, uint32_t qp_num, const __le64& index_time) {
    const auto opcode = static_cast<ibv_wc_opcode>(record.flags & SendRecord::opcode);
    return emit(out, record.wr_id, opcode, record.length_or_status, qp_num, index_time);
}

// What became of a CQE.
enum class Outcome { used, partly_used, unusual };

[[nodiscard]] IONIC_INLINE bool orderly(const SendProgress& sends) { return !(sends.marked | sends.source.flushing); }

// How many outstanding requests are known to wait for an MSN and nothing else.
[[nodiscard]] IONIC_INLINE uint32_t count_plain(SendProgress& sends) {
    const SendQueue& sq = pair_of(sends).sq;
    const uint32_t released = sends.released.peek();
    const uint32_t outstanding = sq.ring.posted.load() - released;
    const bool any_local = sq.last_local.peek() - released <= sends.mask;
    return orderly(sends) && !any_local ? outstanding : 0;
}

// An MSN that covers more than fits stays in the ring, and covers the rest at the next poll.
[[nodiscard]] IONIC_INLINE Outcome take_msn(SendProgress& sends, const ionic_cqe& cqe, uint32_t qp_num, Output& out) {
    uint32_t position = sends.released.peek();
    const uint32_t covered = (be32toh(cqe.send.msn) + sends.unnumbered - position) & msn_mask;
    uint32_t plain = sends.plain;
    if (covered - 1 >= plain) [[unlikely]] {
        plain = count_plain(sends);
        if (covered - 1 >= plain) [[unlikely]]
            return Outcome::unusual;
    }
    const uint32_t last = position + covered;
    const uint32_t plain_end = position + plain;
    do {
        const SendRecord& record = sends.records[position++ & sends.mask];
        if (!(record.flags & SendRecord::signaled)) continue;
        emit(out, record, qp_num, cqe.send.index_time);
        if (out.full()) break;
    } while (position != last);
    sends.plain = plain_end - position;
    sends.released.store(position);
    return position == last ? Outcome::used : Outcome::partly_used;
}

[[nodiscard]] IONIC_INLINE uint32_t index_in(__le64 index_time) { return le64toh(index_time) & IONIC_CQE_INDEX; }

[[nodiscard]] IONIC_INLINE Outcome take_npg(SendProgress& sends, const ionic_cqe& cqe, uint32_t qp_num, Output& out) {
    const uint32_t position = sends.released.peek();
    const uint32_t slot = position & sends.mask;
    const SendRecord& record = sends.records[slot];
    if (index_in(cqe.send.index_time) != slot || !orderly(sends) || position == pair_of(sends).sq.ring.posted.load() ||
        !(record.flags & SendRecord::local)) [[unlikely]]
        return Outcome::unusual;
    if (record.flags & SendRecord::signaled) emit(out, record, qp_num, cqe.send.index_time);
    ++sends.unnumbered;
    sends.released.store(position + 1);
    return Outcome::used;
}

// The outstanding receive that a CQE names, if any.
[[nodiscard]] IONIC_INLINE ReceiveRecord* named_receive(const ReceiveProgress& receives, const ionic_cqe& cqe) {
    const uint32_t index = index_in(cqe.recv.index_time);
    return index < receives.index_limit && lap_of(receives.records[index]) ? &receives.records[index] : nullptr;
}

[[nodiscard]] IONIC_INLINE Outcome take_receive(ReceiveProgress& receives, const ionic_cqe& cqe, uint32_t qp_num,
                                                Output& out) {
    constexpr unsigned priority_shift = 13;  // in a VLAN tag
    ReceiveRecord* record = named_receive(receives, cqe);
    if (!record) [[unlikely]]
        return Outcome::unusual;
    const uint32_t source = be32toh(cqe.recv.source);
    const uint32_t operation = field_get(IONIC_RECV_OPERATION, source);
    if (operation > IONIC_RECV_WRITE_IMM) [[unlikely]]
        return Outcome::unusual;
    ibv_wc& wc = emit(out, record->wr_id, IBV_WC_RECV, be32toh(cqe.status_or_length), qp_num, cqe.recv.index_time);
    if (receives.datagrams) {
        wc.src_qp = field_get(IONIC_RECV_QPN, source);
        wc.wc_flags = IBV_WC_GRH;
        wc.sl = be16toh(cqe.recv.vlan) >> priority_shift;
    }
    if (operation != IONIC_RECV_SEND) {
        const bool invalidated = operation == IONIC_RECV_SEND_INV;
        wc.wc_flags |= invalidated ? IBV_WC_WITH_INV : IBV_WC_WITH_IMM;
        wc.imm_data = invalidated ? be32toh(cqe.recv.operand) : cqe.recv.operand;
        if (operation == IONIC_RECV_WRITE_IMM) wc.opcode = IBV_WC_RECV_RDMA_WITH_IMM;
    }
    set_lap(*record, 0);
    return Outcome::used;
}

// Takes the CQE at `position`, and those right behind it that are of the same kind.
template <class Progress, auto take_one>
[[nodiscard]] IONIC_INLINE Outcome take_run(const SourceTable& table, const CompletionRing& ring, uint32_t& position,
                                            uint32_t control, Output& out) {
    for (ionic_cqe* cqe = &cqe_at(ring, position);;) {
        const uint32_t qp_num = field_get(IONIC_CQE_QID, control), previous = control;
        Progress* progress = find<Progress>(table, qp_num);
        if (!progress) [[unlikely]]
            return Outcome::unusual;
        do {
            after_color();
            if (const Outcome outcome = take_one(*progress, *cqe, qp_num, out); outcome != Outcome::used) [[unlikely]]
                return outcome;
            if (!(++position & ring.mask) || out.full()) return Outcome::used;
            control = control_of(*++cqe);
        } while (control == previous);
        if ((control ^ previous) & ~IONIC_CQE_QID) return Outcome::used;
    }
}

[[nodiscard]] IONIC_INLINE Outcome take(const CompletionQueue& cq, const CompletionRing& ring, uint32_t& position,
                                        uint32_t control, Output& out) {
    const auto is_good = [control](ionic_cqe_type type) {
        return (control & (IONIC_CQE_TYPE | IONIC_CQE_ERROR)) == field_prep(IONIC_CQE_TYPE, type);
    };
    if (is_good(IONIC_CQE_MSN)) return take_run<SendProgress, take_msn>(cq.senders, ring, position, control, out);
    if (is_good(IONIC_CQE_RECV))
        return take_run<ReceiveProgress, take_receive>(cq.receivers, ring, position, control, out);
    if (is_good(IONIC_CQE_NPG)) return take_run<SendProgress, take_npg>(cq.senders, ring, position, control, out);
    return Outcome::unusual;
}

IONIC_INLINE void consume_to(CompletionQueue& cq, CompletionRing& ring, uint32_t position) {
    ring.consumed.store(position);
    if (static_cast<int32_t>(position - ring.checkpoint) >= 0) [[unlikely]]
        pass_checkpoint(cq, ring);
}

// Reads until the ring is empty or the output, which has room, is full. Gives false at an unusual CQE.
[[nodiscard]] IONIC_INLINE bool drain(CompletionQueue& cq, CompletionRing& ring, Output& out) {
    uint32_t position = ring.consumed.peek();
    Outcome outcome = Outcome::used;
    do {
        const uint32_t control = control_of(cqe_at(ring, position));
        if (!fresh(ring, position, control)) break;
        outcome = take(cq, ring, position, control, out);
    } while (outcome == Outcome::used && !out.full());
    consume_to(cq, ring, position);
    return outcome != Outcome::unusual;
}

// Gives the end of what it wrote.
[[nodiscard]] IONIC_INLINE ibv_wc* poll(CompletionQueue& cq, Output out) {
    if (!needs_care(cq)) [[likely]] {
        for (CompletionRing* ring = cq.current.peek(); drain(cq, *ring, out);) {
            ring = ring->other;
            if (out.full() || !has_unread(*ring)) return out.next;
            cq.current.store(ring);
        }
    }
    return poll_troubled(cq, out.next, out.end, out.ticks);
}

}  // namespace ionic::detail
