// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Inline posting.
#pragma once

#include "completion_queue.hpp"
#include "detail/push.hpp"
#include "detail/send.hpp"
#include "endpoint.hpp"

namespace ionic {
namespace detail {

#if defined(__AVX512F__)
using CompiledStores = VectorStores<64>;
#elif defined(__AVX__)
using CompiledStores = VectorStores<32>;
#else
using CompiledStores = VectorStores<16>;
#endif

// With no indirect call. The fences for write-combining memory are right for uncached memory too.
template <Place place>
IONIC_INLINE void announce(WorkRing& ring, uint32_t start, uint32_t end) {
    if (place == Place::host || (place == Place::granted && !ring.cmb))
        ring_doorbell(ring, end);
    else if (place == Place::express || (place == Place::granted && ring.doorbell_word & IONIC_EXPRESS_ACTION))
        push<CompiledStores, true, true>(ring, start, end);
    else
        push<CompiledStores, false, true>(ring, start, end);
}

// These describe one request each. They give false for data that does not fit.
[[nodiscard]] IONIC_INLINE bool carry(Request& request, Local<> data) {
    const ibv_sge sge{data.address, uint32_t(data.count), data.key};
    return request.finish_sge(sge) && data.count <= IONIC_MAX_MESSAGE;
}

[[nodiscard]] IONIC_INLINE bool carry_inline(Request& request, const SendQueue& sq, std::span<const std::byte> data) {
    const ibv_data_buf buffer{const_cast<std::byte*>(data.data()), data.size()};
    return request.finish_inline(sq, &buffer, 1);
}

[[nodiscard]] IONIC_INLINE bool aim(Request& request, Remote<> target, uint64_t bytes) {
    request.set_remote(target.address, target.key);
    return bytes <= target.count;
}

[[nodiscard]] IONIC_INLINE bool make_atomic(Request& request, Body body, Local<uint64_t> result, Remote<uint64_t> word,
                                            uint64_t operand, uint64_t compare) {
    const ibv_sge sge{result.address, sizeof operand, result.key};
    request.set_operands(operand, compare);
    return result.count && aim(request, word.bytes(), sizeof operand) && request.finish_atomic(body, &sge, 1);
}

}  // namespace detail

inline namespace v1 {

struct PostOptions {
    uint64_t id = 0;  // comes back as the completion's wr_id
    bool signaled = true;
    bool fence = false;  // waits for earlier reads and atomics
};

template <Locking locking = Locking::shared, Place place = Place::granted>
class QueuePair : public Endpoint {
public:
    template <Locking cq_locking>
    QueuePair(const Domain& domain, const CompletionQueue<cq_locking>& cq, const EndpointOptions& options = {})
        : Endpoint(domain, cq.verbs(), options, locking, place) {}
    // Adopts a QP, which stays the caller's. Verbs calls on it may be mixed with these.
    explicit QueuePair(ibv_qp* qp) : Endpoint(qp, locking, place) {}

    template <class T>
    IONIC_INLINE Status write(Local<T> source, Remote<T> target, PostOptions options = {}) const {
        return post("write", options, Step{IBV_WR_RDMA_WRITE, transfer(source.bytes(), target.bytes())});
    }

    // The value travels in the WQE, and needs no region.
    template <class T>
    IONIC_INLINE Status write(const std::type_identity_t<T>& value, Remote<T> target, PostOptions options = {}) const {
        return post("inline write", options, Step{IBV_WR_RDMA_WRITE, [&](detail::Request& request, detail::Body) {
                                                      return aim(request, target.bytes(), sizeof value) &&
                                                             carry_inline(request, state().sq,
                                                                          std::as_bytes(std::span(&value, 1)));
                                                  }});
    }

    // Uses up one of the peer's receives. The value is in host byte order, and arrives big-endian in imm_data.
    template <class T>
    IONIC_INLINE Status write_with_immediate(Local<T> source, Remote<T> target, uint32_t value,
                                             PostOptions options = {}) const {
        return post("write with immediate", options,
                    Step{IBV_WR_RDMA_WRITE_WITH_IMM, [&](detail::Request& request, detail::Body body) {
                             request.set_immediate(htobe32(value));
                             return transfer(source.bytes(), target.bytes())(request, body);
                         }});
    }

    template <class T>
    IONIC_INLINE Status read(Local<T> target, Remote<T> source, PostOptions options = {}) const {
        return post("read", options, Step{IBV_WR_RDMA_READ, transfer(target.bytes(), source.bytes())});
    }

    template <class T>
    IONIC_INLINE Status send(Local<T> message, PostOptions options = {}) const {
        return post("send", options, Step{IBV_WR_SEND, [&](detail::Request& request, detail::Body) {
                                              return carry(request, message.bytes());
                                          }});
    }

    IONIC_INLINE Status fetch_add(Local<uint64_t> result, Remote<uint64_t> word, uint64_t addend,
                                  PostOptions options = {}) const {
        return post("fetch and add", options, Step{IBV_WR_ATOMIC_FETCH_AND_ADD, atomic(result, word, addend, 0)});
    }

    IONIC_INLINE Status compare_swap(Local<uint64_t> result, Remote<uint64_t> word, uint64_t expected, uint64_t desired,
                                     PostOptions options = {}) const {
        return post("compare and swap", options,
                    Step{IBV_WR_ATOMIC_CMP_AND_SWP, atomic(result, word, desired, expected)});
    }

    // Writes, then adds 1 to the counter. An atomic never overtakes a write, so this is safe in a relaxed domain.
    template <class T>
    IONIC_INLINE Status put_with_signal(Local<T> source, Remote<T> target, Local<uint64_t> old_count,
                                        Remote<uint64_t> counter, PostOptions options = {}) const {
        return post("put with signal", options, Step{IBV_WR_RDMA_WRITE, transfer(source.bytes(), target.bytes())},
                    Step{IBV_WR_ATOMIC_FETCH_AND_ADD, atomic(old_count, counter, 1, 0)});
    }

    template <class T>
    IONIC_INLINE Status receive(Local<T> buffer, uint64_t id = 0) const {
        detail::QueuePairState& qp = state();
        ibv_sge sge{buffer.address, uint32_t(std::min<uint64_t>(buffer.size_bytes(), IONIC_MAX_MESSAGE)), buffer.key};
        ibv_recv_wr request{id, nullptr, &sge, 1}, *bad = nullptr;
        const detail::Guard<locking> guard(qp.rq.ring.lock);
        return {post_receives(qp.rq, &qp.receives.source, &request, &bad), "receive", qp.sends.source.qp_num, id};
    }

private:
    template <class Describe>
    struct Step {
        Step(ibv_wr_opcode opcode, Describe describe) : opcode(opcode), describe(describe) {}
        ibv_wr_opcode opcode;
        Describe describe;
    };

    IONIC_INLINE static auto transfer(Local<> near, Remote<> far) {
        return [=](detail::Request& request, detail::Body) {
            // With no branch in between, the compiler drops the stores that clear these fields first.
            const bool fits = aim(request, far, near.count);
            return carry(request, near) && fits;
        };
    }

    IONIC_INLINE static auto atomic(Local<uint64_t> result, Remote<uint64_t> word, uint64_t operand, uint64_t compare) {
        return [=](detail::Request& request, detail::Body body) {
            return make_atomic(request, body, result, word, operand, compare);
        };
    }

    // Posts all the steps or none. Only the last is signalled.
    template <class... Steps>
    [[gnu::flatten]] IONIC_INLINE Status post(const char* name, PostOptions options, const Steps&... steps) const {
        detail::QueuePairState& qp = state();
        detail::SendQueue& sq = qp.sq;
        const detail::Guard<locking> guard(sq.ring.lock);
        uint32_t position = sq.ring.posted.peek();
        const uint32_t end = position + sizeof...(steps);
        int error = 0;
        const auto add = [&](const auto& step) {
            if (!has_room(sq, position)) [[unlikely]] {
                error = why_no_room(sq.ring);
                return false;
            }
            const unsigned flags =
                (options.fence ? IBV_SEND_FENCE : 0) |
                (position + 1 != end ? 0 : sq.forced_flags | (options.signaled ? IBV_SEND_SIGNALED : 0));
            const detail::Operation& operation = sq.operations[detail::operation_index(step.opcode, flags)];
            detail::Request request(sq, position++, operation, options.id);
            if (!step.describe(request, operation.body)) [[unlikely]]
                error = EINVAL;
            return !error;
        };
        if (!(add(steps) && ...)) [[unlikely]]
            return {error, name, qp.sends.source.qp_num, options.id};
        detail::submit<detail::announce<place>>(sq.ring, end, &qp.sends.source);
        return {};
    }
};

// Runs command lists whose targets are local. It moves data as sends to itself, so it needs no region with
// remote access, and its QP allows none.
class Loopback {
public:
    explicit Loopback(const Domain& domain)
        : cq_(domain, 2 * depth), qp_(domain, cq_, {.sends = depth, .receives = depth}) {
        qp_.connect(qp_.address(), 0);
    }

    [[nodiscard]] const CompletionQueue<>& cq() const { return cq_; }
    [[nodiscard]] const Endpoint& endpoint() const { return qp_; }

private:
    static constexpr uint32_t depth = 255;

    CompletionQueue<> cq_;
    QueuePair<Locking::shared, Place::host> qp_;
};

}  // namespace v1
}  // namespace ionic
