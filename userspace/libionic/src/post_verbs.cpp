// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// ibv_post_*(), as fronts on the data path.
#include <ionic/detail/receive.hpp>
#include <mutex>

#include "qp.hpp"

using namespace ionic;
using namespace ionic::detail;

namespace {

Source* source_of(SendQueue& sq) { return &pair_of(sq).sends.source; }
Source* source_of(ReceiveQueue& rq) { return rq.shared ? nullptr : &pair_of(rq).receives.source; }

[[gnu::noinline]] int post_list(SendQueue& sq, ibv_send_wr* wr, ibv_send_wr** bad) {
    const std::lock_guard guard(sq.ring.lock, std::adopt_lock);
    return post_sends(sq, wr, bad);
}

[[gnu::noinline]] int post_list(ReceiveQueue& rq, ibv_recv_wr* wr, ibv_recv_wr** bad) {
    const std::lock_guard guard(rq.ring.lock, std::adopt_lock);
    return post_receives(rq, source_of(rq), wr, bad);
}

template <class Queue, class Wr>
[[gnu::noinline]] int lock_and_post_list(Queue& queue, Wr* wr, Wr** bad) {
    queue.ring.lock.lock();
    return post_list(queue, wr, bad);
}

template <class Queue>
[[gnu::noinline, gnu::cold]] int end_watched_post(Queue& queue) {
    const std::lock_guard guard(queue.ring.lock, std::adopt_lock);
    if (Source* source = source_of(queue)) after_watched_post(*source);
    return 0;
}

IONIC_INLINE bool build_lone(SendQueue& sq, uint32_t position, const ibv_send_wr& wr) {
    return position != sq.limit && build_usual(sq, position, wr);
}

IONIC_INLINE bool build_lone(ReceiveQueue& rq, uint32_t position, const ibv_recv_wr& wr) {
    if (wr.num_sge != 1 || !rq.ring.open.peek() || !slot_is_free(rq, position)) return false;
    ibv_sge sge = *wr.sg_list;
    return sge.length <= IONIC_MAX_MESSAGE &&
           fill_receive(rq, position, position & rq.ring.mask, {wr.wr_id, nullptr, &sge, 1});
}

// Most calls post one usual request to host memory. All else is a tail call, so that these save few registers.
template <class Queue, class Wr>
IONIC_INLINE int post(Queue& queue, Wr* wr, Wr** bad) {
    WorkRing& ring = queue.ring;
    if (!ring.lock.try_lock_as_owner()) [[unlikely]]
        return lock_and_post_list(queue, wr, bad);
    const uint32_t position = ring.posted.peek();
    if (!wr || wr->next || ring.push || !build_lone(queue, position, *wr)) [[unlikely]]
        return post_list(queue, wr, bad);
    if (publish<announce_in_host>(ring, position, position + 1)) [[unlikely]]
        return end_watched_post(queue);
    ring.lock.unlock();
    return 0;
}

}  // namespace

int ionic_post_send(ibv_qp* qp, ibv_send_wr* wr, ibv_send_wr** bad) { return post(Qp::of(qp).state.sq, wr, bad); }
int ionic_post_recv(ibv_qp* qp, ibv_recv_wr* wr, ibv_recv_wr** bad) { return post(Qp::of(qp).state.rq, wr, bad); }
int ionic_post_srq_recv(ibv_srq* srq, ibv_recv_wr* wr, ibv_recv_wr** bad) { return post(Srq::of(srq).state, wr, bad); }
