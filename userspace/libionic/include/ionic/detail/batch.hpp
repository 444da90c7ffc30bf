// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Send requests that are built piece by piece and then posted all together or not at all, as ibv_wr_post(3) has it.
// The caller holds the queue's lock from start() to commit() or discard().
#pragma once

#include "send.hpp"

namespace ionic::detail {

class Batch {
public:
    IONIC_INLINE void start(const SendQueue& sq) {
        position_ = sq.ring.posted.peek();
        error_ = 0;
        owed_ = 0;
        expects_ = 0;
    }

    // Adds a request with no data. `describe` gives it what the opcode needs, and may refuse it.
    template <ibv_wr_opcode opcode, ibv_qp_type type, class Describe>
    IONIC_INLINE void add(SendQueue& sq, uint32_t flags, uint64_t wr_id, Describe describe) {
        constexpr Operation kind = make_operations(2, type)[operation_index(opcode, 0)];
        constexpr Operation inlined = make_operations(2, type)[operation_index(opcode, IBV_SEND_INLINE)];
        constexpr uint8_t expects = setters_for(kind.body) | (inlined.body == Body::refused ? 0 : bytes);
        // The choice of setter makes a request inline, not the flag.
        const Operation& operation =
            sq.operations[operation_index(opcode, (flags & ~IBV_SEND_INLINE) | sq.forced_flags)];
        const uint32_t position = position_;
        if (operation.body == Body::refused) [[unlikely]]
            return fail(EINVAL);
        if (!has_room(sq, position)) [[unlikely]]
            return fail(why_no_room(sq.ring));
        if constexpr (kind.record_flags & SendRecord::local) sq.last_local.store(position);

        Request request(sq, position, operation, wr_id);
        request.finish_empty();
        position_ = position + 1;
        expects_ = expects;
        if constexpr (expects & (result | destination)) ++owed_;
        if constexpr (expects != 0) request_ = request;
        check(describe(request));
    }

    IONIC_INLINE void set_sges(const SendQueue& sq, const ibv_sge* list, size_t count) {
        if (take(sges, sges | bytes)) [[likely]]
            return check(request_.finish_sges(sq, list, count));
        if (!take(result, result)) return fail(EINVAL);
        --owed_;
        check(request_.finish_atomic(sq.operations[operation_index(IBV_WR_ATOMIC_FETCH_AND_ADD, 0)].body, list, count));
    }

    IONIC_INLINE void set_inline(const SendQueue& sq, const ibv_data_buf* buffers, size_t count) {
        check(take(bytes, sges | bytes) && request_.finish_inline(sq, buffers, count));
    }

    IONIC_INLINE void set_destination(ibv_ah* ah, uint32_t qp_num, uint32_t qkey) {
        check(take(destination, destination) && request_.set_destination(ah, qp_num, qkey));
        --owed_;
    }

    [[nodiscard]] IONIC_INLINE int commit(SendQueue& sq) {
        if (error_ | owed_) [[unlikely]] {
            discard(sq);
            return error_ ? error_ : EINVAL;
        }
        submit(sq.ring, position_, &pair_of(sq).sends.source);
        return 0;
    }

    // The WQEs lose their colour, so that a device that looks ahead cannot take them for posted ones.
    IONIC_INLINE void discard(SendQueue& sq) const {
        for (uint32_t position = sq.ring.posted.peek(); position != position_; ++position)
            wqe_at(sq.ring, position & sq.ring.mask).header.flags ^= htobe16(IONIC_WQE_COLOR);
    }

private:
    static constexpr uint8_t sges = 1, bytes = 2, result = 4, destination = 8;

    static constexpr uint8_t setters_for(Body body) {
        if (body == Body::invalidate || body == Body::bind) return 0;
        if (body == Body::atomic_v2) return result;
        return body == Body::datagram ? sges | destination : sges;
    }

    // Whether the latest request still expects `setter`. If so, it expects none of `used` afterwards.
    [[nodiscard]] IONIC_INLINE bool take(uint8_t setter, uint8_t used) {
        if (!(expects_ & setter)) [[unlikely]]
            return false;
        expects_ &= ~used;
        return true;
    }

    IONIC_INLINE void check(bool valid) {
        if (!valid) [[unlikely]]
            fail(EINVAL);
    }

    IONIC_INLINE void fail(int error) {
        if (!error_) error_ = error;
        expects_ = 0;
    }

    Request request_;
    uint32_t position_ = 0;
    int error_ = 0;  // the first one
    int owed_ = 0;   // setters that must still be called
    uint8_t expects_ = 0;
};

}  // namespace ionic::detail
