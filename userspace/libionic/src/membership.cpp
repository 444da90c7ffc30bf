// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "membership.hpp"

#include <algorithm>
#include <functional>
#include <span>
#include <utility>

#include "cq.hpp"
#include "qp.hpp"
#include "trouble.hpp"

using namespace ionic::detail;

namespace ionic {
namespace {

// Both at once, because a poller of either may write to the other's mailbox.
class BothPaused {
public:
    explicit BothPaused(const QueuePairState& qp)
        : first_(Cq::of(std::min(qp.send_cq, qp.recv_cq, std::less())->verbs)) {
        if (qp.send_cq != qp.recv_cq) second_.emplace(Cq::of(std::max(qp.send_cq, qp.recv_cq, std::less())->verbs));
    }

private:
    PollingPause first_;
    std::optional<PollingPause> second_;
};

// Shows the source's unread CQEs to `drop`, oldest first, and takes out of the ring those that it wants dropped.
template <class Drop>
void sweep(Source& source, Drop drop) {
    CompletionQueue& cq = cq_of(source);
    CompletionRing& ring = cq.rings[pair_of(source).pipeline];
    const auto set_control = [](ionic_cqe& cqe, uint32_t control) {
        std::atomic_ref(cqe.control).store(htobe32(control), std::memory_order_relaxed);
    };
    constexpr uint32_t dropped = ~IONIC_CQE_COLOR;

    const uint32_t first = ring.consumed.peek();
    uint32_t end = first;
    for (; end - first <= ring.mask && written(ring, end); ++end) {
        after_color();
        ionic_cqe& cqe = cqe_at(ring, end);
        const uint32_t control = control_of(cqe);
        if (field_get(IONIC_CQE_QID, control) == source.qp_num &&
            (field_get(IONIC_CQE_TYPE, control) == IONIC_CQE_RECV) == source.receives && drop(cqe, control))
            set_control(cqe, control | dropped);
    }
    // The others move up to close the gaps. Each slot keeps its colour.
    uint32_t kept = end;
    for (uint32_t position = end; position-- != first;) {
        ionic_cqe& from = cqe_at(ring, position);
        const uint32_t control = control_of(from);
        if ((control & dropped) == dropped || --kept == position) continue;
        ionic_cqe& to = cqe_at(ring, kept);
        std::memcpy(&to, &from, offsetof(ionic_cqe, control));
        set_control(to, (control & ~IONIC_CQE_COLOR) | (control_of(to) & IONIC_CQE_COLOR));
    }
    consume_to(cq, ring, kept);
}

// An SRQ gets back the room of the receives that these CQEs complete.
void drop_all_cqes(Source& source) {
    QueuePairState& qp = pair_of(source);
    sweep(source, [&](const ionic_cqe& cqe, uint32_t) {
        if (ReceiveRecord* record = source.receives && qp.verbs->srq ? named_receive(qp.receives, cqe) : nullptr)
            set_lap(*record, 0);
        return true;
    });
}

SourceTable& table_of(Source& source) { return source.receives ? cq_of(source).receivers : cq_of(source).senders; }

void place(SourceTable& table, Source& source) { table.buckets[bucket_for(table, source.qp_num)] = &source; }

bool make_room(SourceTable& table, Owned<Source*[]>& storage) {
    if (4 * (table.count + 1) <= table.size) return true;
    const uint32_t size = std::max(2 * table.size, 8U);
    auto buckets = make_zeroed<Source*>(size);
    if (!buckets) return false;
    const std::span old(table.buckets, table.size);
    table.buckets = buckets.get();
    table.size = size;
    for (Source* source : old)
        if (source) place(table, *source);
    storage = std::move(buckets);
    return true;
}

void unlist(Source& source) {
    SourceTable& table = table_of(source);
    uint32_t bucket = bucket_for(table, source.qp_num);
    if (table.buckets[bucket] != &source) return;
    drop_all_cqes(source);
    table.buckets[bucket] = nullptr;
    --table.count;
    // Those that had to pass this bucket must not be cut off from their homes.
    while (Source* later = std::exchange(table.buckets[++bucket & (table.size - 1)], nullptr)) place(table, *later);
    plan_reports(Cq::of(cq_of(source).verbs));
}

bool enlist(Source& source) {
    Cq& cq = Cq::of(cq_of(source).verbs);
    SourceTable& table = table_of(source);
    // The kernel may reuse a number before the thread that destroyed its last holder gets to leave_cqs().
    if (Source* previous = find<Source>(table, source.qp_num)) unlist(*previous);
    if (!make_room(table, source.receives ? cq.receiver_buckets : cq.sender_buckets)) return false;
    place(table, source);
    ++table.count;
    plan_reports(cq);
    return true;
}

}  // namespace

bool join_cqs(QueuePairState& qp) {
    const BothPaused paused(qp);
    return enlist(qp.sends.source) && enlist(qp.receives.source);
}

void leave_cqs(QueuePairState& qp) {
    const BothPaused paused(qp);
    for (Source* source : {&qp.sends.source, &qp.receives.source}) {
        unlist(*source);
        withdraw(*source);
    }
}

void restart_in_cqs(QueuePairState& qp) {
    const BothPaused paused(qp);
    for (Source* source : {&qp.sends.source, &qp.receives.source}) {
        drop_all_cqes(*source);
        withdraw(*source);
    }
    SendProgress& sends = qp.sends;
    sends.released.store(0);
    sends.plain = sends.unnumbered = sends.marked = sends.ready = sends.scanned = 0;
    if (!qp.verbs->srq) qp.receives.index_limit = qp.rq.ring.mask + 1;
}

void drop_crowding_markers(QueuePairState& qp) {
    for (Source* source : {&qp.sends.source, &qp.receives.source}) {
        CompletionQueue& cq = cq_of(*source);
        const CompletionRing& ring = cq.rings[qp.pipeline];
        // Otherwise they stay: only an unread CQE makes every driver raise an event when the CQ is armed.
        if (!written(ring, ring.consumed.load() + cq.verbs->cqe)) continue;
        const PollingPause paused(Cq::of(cq.verbs));
        sweep(*source, [&](const ionic_cqe& cqe, uint32_t control) { return is_marker(qp, cqe, control); });
    }
}

void resume_sends(QueuePairState& qp) {
    const PollingPause paused(Cq::of(qp.send_cq->verbs));
    sweep(qp.sends.source, [&](const ionic_cqe& cqe, uint32_t control) {
        absorb(qp.sends, cqe, control);
        return true;
    });
    // The failure may also be newer than the move.
    if (qp.sends.source.failed && device_state(qp.verbs) == IBV_QPS_RTS) resume(qp.sends);
}

}  // namespace ionic
