// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Building send WQEs. The caller holds the queue's lock.
#pragma once

#include <cerrno>

#include "operation.hpp"

namespace ionic::detail {

// How many requests fit from `position` on. A closed queue's limit stays at its producer, so it never has room.
[[nodiscard]] IONIC_INLINE uint32_t count_room(SendQueue& sq, uint32_t position) {
    if (sq.ring.open.peek()) sq.limit = pair_of(sq).sends.released.load() + sq.ring.mask;
    return sq.limit - position;
}

[[nodiscard]] IONIC_INLINE bool has_room(SendQueue& sq, uint32_t position) {
    if (position != sq.limit) [[likely]]
        return true;
    return count_room(sq, position);
}

// What turns a head of the ring's first lap into one for `position`.
[[nodiscard]] IONIC_INLINE uint32_t color_flip(const SendQueue& sq, uint32_t position) {
    return position * sq.color_factor & head_flags(IONIC_WQE_COLOR);
}

[[nodiscard]] IONIC_INLINE int why_no_room(const WorkRing& ring) { return ring.open.peek() ? ENOMEM : EINVAL; }

// memcpy() for short lengths, without the call and the registers that it would cost every request.
IONIC_INLINE void copy_short(std::byte* to, const std::byte* from, size_t length) {
    const auto both_ends = [&](size_t width) {
        std::memcpy(to, from, width);
        std::memcpy(to + length - width, from + length - width, width);
    };
    if (length > 32) {
        for (size_t done = 0; done < length - 32; done += 32) {
            std::memcpy(to + done, from + done, 32);
            compiler_barrier();  // or the loop is turned back into a call
        }
        std::memcpy(to + length - 32, from + length - 32, 32);
    } else if (length >= 16) {
        both_ends(16);
    } else if (length >= 8) {
        both_ends(8);
    } else if (length >= 4) {
        both_ends(4);
    } else if (length) {
        both_ends(1);
        to[length / 2] = from[length / 2];
    }
}

// One request: its WQE, and the record from which its completion is made.
class Request {
public:
    Request() = default;

    // The WQE starts as zeros, unless the caller will set its operand, its remote address and one buffer.
    IONIC_INLINE Request(SendQueue& sq, uint32_t position, const Operation& operation, uint64_t wr_id,
                         bool clear = true) {
        const uint32_t slot = position & sq.ring.mask;
        head_ = operation.head ^ color_flip(sq, position);
        wqe_ = &wqe_at(sq.ring, slot);
        record_ = &sq.records[slot];
        record_->flags = operation.record_flags;
        record_->wr_id = wr_id;
        start_wqe(*wqe_, slot, clear);
    }

    IONIC_INLINE void set_immediate(__be32 immediate) { wqe_->header.operand = immediate; }
    IONIC_INLINE void set_key(uint32_t key) { wqe_->header.operand = htobe32(key); }

    IONIC_INLINE void set_remote(uint64_t address, uint32_t rkey) {
        wqe_->rdma.remote_addr = htobe64(address);
        wqe_->rdma.rkey = htobe32(rkey);
    }

    [[nodiscard]] IONIC_INLINE bool set_destination(ibv_ah* ah, uint32_t qp_num, uint32_t qkey) {
        if (!ah) [[unlikely]]
            return false;
        wqe_->send.ah = enclosing<AddressHandle>(*ah).id;
        wqe_->send.dest_qpn = htobe32(qp_num);
        wqe_->send.qkey = htobe32(qkey);
        return true;
    }

    IONIC_INLINE void set_operands(uint64_t swap_or_add, uint64_t compare) {
        wqe_->atomic.swap_or_add = htobe64(swap_or_add);
        wqe_->atomic.compare = htobe64(compare);
    }

    // Each request ends with one of the finish calls, which give false for a bad argument.

    IONIC_INLINE void finish_empty() { seal({0, 0}); }

    [[nodiscard]] IONIC_INLINE bool finish_sges(const SendQueue& sq, const ibv_sge* sges, size_t count) {
        return finish(put_sges(sq.ring, *wqe_, sges, count));
    }

    [[nodiscard]] IONIC_INLINE bool finish_sge(ibv_sge sge) { return finish(put_single_sge(*wqe_, sge)); }

    // Buffer is ibv_sge or ibv_data_buf.
    template <class Buffer>
    [[nodiscard]] IONIC_INLINE bool finish_inline(const SendQueue& sq, const Buffer* buffers, size_t count) {
        size_t length = 0;
        for (size_t i = 0; i < count; ++i) {
            const Buffer buffer = buffers[i];
            if (buffer.length > sq.max_inline - length) [[unlikely]]
                return false;
            copy_short(at_offset<std::byte>(*wqe_, IONIC_WQE_PAYLOAD + length),
                       reinterpret_cast<const std::byte*>(buffer.addr), buffer.length);
            length += buffer.length;
        }
        return finish({length, head_flags(IONIC_WQE_INLINE)});
    }

    [[nodiscard]] IONIC_INLINE bool finish_atomic(Body body, const ibv_sge* sges, size_t count) {
        if (count != 1 || sges->length != sizeof(uint64_t)) [[unlikely]]
            return false;
        if (body == Body::atomic_v1) {
            wqe_->atomic.sge = {htobe64(sges->addr), htobe32(sizeof(uint64_t)), htobe32(sges->lkey)};
        } else {
            wqe_->atomic.lkey = htobe32(sges->lkey);
            wqe_->atomic.sge.addr = htobe64(sges->addr);
        }
        seal({sizeof(uint64_t), head_count(1)});
        return true;
    }

    // `type` is the kind of window that the caller's verb is for. Only type 1 unbinds by a length of 0.
    [[nodiscard]] IONIC_INLINE bool finish_bind(ibv_mw_type type, const ibv_mw* window, uint32_t new_key,
                                                const ibv_mw_bind_info& range) {
        constexpr uint32_t rights = IONIC_MR_LOCAL_WRITE | IONIC_MR_REMOTE_WRITE | IONIC_MR_REMOTE_READ |
                                    IONIC_MR_REMOTE_ATOMIC | IONIC_MR_BIND | IONIC_MR_ZERO_BASED;
        static_assert(IONIC_MR_REMOTE_ATOMIC == IBV_ACCESS_REMOTE_ATOMIC &&
                      IONIC_MR_ZERO_BASED == IBV_ACCESS_ZERO_BASED);
        if (!window || window->type != type || (range.length ? !range.mr : type == IBV_MW_TYPE_2)) return false;
        set_key(window->rkey);
        wqe_->bind.addr = htobe64(range.addr);
        wqe_->bind.length = htobe64(range.length);
        wqe_->bind.lkey = htobe32(range.mr ? range.mr->lkey : 0);
        wqe_->bind.flags = htobe16((range.mw_access_flags & rights) | IONIC_MR_WINDOW |
                                   (type == IBV_MW_TYPE_2 ? IONIC_MR_INVALIDATABLE : 0));
        seal({0, head_count(new_key & IONIC_KEY_BYTE)});
        return true;
    }

private:
    [[nodiscard]] IONIC_INLINE bool finish(Payload payload) {
        if (!payload.valid()) [[unlikely]]
            return false;
        wqe_->send.length = htobe32(payload.length);
        seal(payload);
        return true;
    }

    IONIC_INLINE void seal(Payload payload) {
        record_->length_or_status = payload.length;
        put_head(*wqe_, head_ | payload.head);
    }

    ionic_wqe* wqe_ = nullptr;
    SendRecord* record_ = nullptr;
    uint32_t head_ = 0;
};

[[nodiscard]] IONIC_INLINE const Operation& operation_of(const SendQueue& sq, const ibv_send_wr& wr) {
    return sq.operations[operation_index(wr.opcode, wr.send_flags | sq.forced_flags)];
}

// A write, read or send with one buffer, with no branch among the stores. Any other request is left alone.
[[nodiscard]] IONIC_INLINE bool build_usual(SendQueue& sq, uint32_t position, const ibv_send_wr& wr) {
    if (wr.num_sge != 1 || unsigned{wr.opcode} >= opcode_count) [[unlikely]]
        return false;
    const Operation& operation = operation_of(sq, wr);
    if (!operation.usual) [[unlikely]]
        return false;
    const uint32_t length = wr.sg_list->length;
    if (length > IONIC_MAX_MESSAGE) [[unlikely]]
        return false;
    Request request(sq, position, operation, wr.wr_id, false);
    request.set_immediate(wr.imm_data & operation.immediate_mask);
    const int64_t remote_mask = operation.usual >> 1;
    request.set_remote(wr.wr.rdma.remote_addr & remote_mask, wr.wr.rdma.rkey & remote_mask);
    return request.finish_sge(ibv_sge{wr.sg_list->addr, length, wr.sg_list->lkey});
}

[[nodiscard]] IONIC_INLINE bool build_send(SendQueue& sq, uint32_t position, const ibv_send_wr& wr) {
    if (unsigned{wr.opcode} >= opcode_count) [[unlikely]]
        return false;
    const Operation& operation = operation_of(sq, wr);
    const __be32 immediate = wr.imm_data & operation.immediate_mask;
    Request request(sq, position, operation, wr.wr_id);
    request.set_immediate(immediate);

    const Body body = operation.body;
    if (body == Body::rdma) [[likely]] {
        request.set_remote(wr.wr.rdma.remote_addr, wr.wr.rdma.rkey);
    } else if (body == Body::datagram) {
        sq.last_local.store(position);
        if (!request.set_destination(wr.wr.ud.ah, wr.wr.ud.remote_qpn, wr.wr.ud.remote_qkey)) return false;
    } else if (body == Body::atomic_v1 || body == Body::atomic_v2) {
        const auto& atomic = wr.wr.atomic;
        const bool adds = wr.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
        request.set_remote(atomic.remote_addr, atomic.rkey);
        request.set_operands(adds ? atomic.compare_add : atomic.swap, adds ? 0 : atomic.compare_add);
        return request.finish_atomic(body, wr.sg_list, wr.num_sge);
    } else if (body == Body::send_invalidate) {
        request.set_key(wr.invalidate_rkey);
    } else if (body != Body::send) {
        if (body == Body::refused) return false;
        sq.last_local.store(position);
        if (body == Body::bind)
            return request.finish_bind(IBV_MW_TYPE_2, wr.bind_mw.mw, wr.bind_mw.rkey, wr.bind_mw.bind_info);
        request.set_key(wr.invalidate_rkey);
        request.finish_empty();
        return true;
    }
    if (wr.send_flags & IBV_SEND_INLINE) [[unlikely]]
        return wr.num_sge >= 0 && request.finish_inline(sq, wr.sg_list, wr.num_sge);
    return request.finish_sges(sq, wr.sg_list, wr.num_sge);
}

[[nodiscard]] IONIC_INLINE int post_sends(SendQueue& sq, ibv_send_wr* wr, ibv_send_wr** bad) {
    uint32_t position = sq.ring.posted.peek();
    for (; wr; wr = wr->next, ++position) {
        const bool fits = has_room(sq, position);
        if (fits && (build_usual(sq, position, *wr) || build_send(sq, position, *wr))) [[likely]]
            continue;
        *bad = wr;
        submit(sq.ring, position, &pair_of(sq).sends.source);
        return fits ? EINVAL : why_no_room(sq.ring);
    }
    submit(sq.ring, position, &pair_of(sq).sends.source);
    return 0;
}

}  // namespace ionic::detail
