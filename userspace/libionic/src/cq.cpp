// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Creating CQs, and all that rings their doorbells.
#include "cq.hpp"

#include <algorithm>
#include <mutex>

#include "ionic-regs.h"

using namespace ionic;
using namespace ionic::detail;

namespace {

// What a missing ring and an empty table point to. Never written.
ionic_cqe no_entry;
Source* no_source;

// A ring gives way to the other after this many CQEs.
constexpr uint32_t turn_length = 64;

void ring_doorbell(const CompletionQueue& cq, const CompletionRing& ring, ionic_doorbell_ring kind, uint32_t index) {
    *cq.doorbell = htole64(ring.doorbell_word | field_prep(IONIC_DOORBELL_RING, kind) | (index & ring.mask));
}

// With the doorbell lock.
void report_consumed(const CompletionQueue& cq, CompletionRing& ring) {
    const uint32_t consumed = ring.consumed.load();
    if (consumed == ring.reported.peek()) return;
    before_reuse();
    ring_doorbell(cq, ring, IONIC_RING_INDEX, consumed);
    ring.reported.store(consumed);
}

int check(const ibv_context* context, const ibv_cq_init_attr_ex& attr, bool timestamps_possible) {
    constexpr uint64_t stamps = IBV_WC_EX_WITH_COMPLETION_TIMESTAMP | IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK;
    if (attr.comp_mask & ~(IBV_CQ_INIT_ATTR_MASK_FLAGS | IBV_CQ_INIT_ATTR_MASK_PD) ||
        (attr.comp_mask & IBV_CQ_INIT_ATTR_MASK_FLAGS && attr.flags & ~IBV_CREATE_CQ_ATTR_SINGLE_THREADED) ||
        attr.wc_flags & ~(IBV_WC_STANDARD_FLAGS | (timestamps_possible ? stamps : 0)))
        return EOPNOTSUPP;
    if (attr.comp_mask & IBV_CQ_INIT_ATTR_MASK_PD && (!attr.parent_domain || attr.parent_domain->context != context))
        return EINVAL;
    return attr.cqe < 1 || attr.cqe > IONIC_MAX_CQES ? EINVAL : 0;
}

void start(Cq& cq, const Context& context, const ionic_cq_resp& granted) {
    CompletionQueue& state = cq.state;
    state.verbs = ibv_cq_ex_to_cq(&cq.verbs);
    state.doorbell = context.doorbell(context.device.cq_qtype);
    state.senders = state.receivers = {&no_source, 1};
    for (unsigned pipeline = 0; pipeline < IONIC_MAX_UDMAS; ++pipeline) {
        CompletionRing& ring = state.rings[pipeline];
        const RingMemory& memory = cq.memory[pipeline];
        ring.entries = memory.start() ? reinterpret_cast<ionic_cqe*>(memory.start()) : &no_entry;
        ring.mask = memory.descriptor().mask;
        ring.depth_log2 = memory.descriptor().depth_log2;
        ring.other = &state.rings[1 - pipeline];
        ring.doorbell_word = field_prep(IONIC_DOORBELL_QID, granted.cqid[pipeline]);
    }
    state.current.store(&state.rings[std::countr_zero(cq.pipelines)]);
    plan_reports(cq);
}

}  // namespace

void detail::pass_checkpoint(CompletionQueue& cq, CompletionRing& ring) {
    const uint32_t consumed = ring.consumed.peek();
    if (consumed - ring.reported.peek() >= ring.max_lag) {
        const std::lock_guard guard(cq.doorbell_lock);
        report_consumed(cq, ring);
    }
    ring.checkpoint = consumed + std::min(turn_length, ring.reported.peek() + ring.max_lag - consumed);
    if (has_unread(*ring.other)) cq.current.store(ring.other);
}

// To the device, a CQE takes room until it is reported as read. Reports are rare, but always leave room for the
// completions that the CQ was made for plus a flush marker for each queue, and for at least half the ring:
// unsignalled requests may have CQEs too.
void ionic::plan_reports(Cq& cq) {
    const uint32_t completions = cq.verbs.cqe;
    const uint32_t markers = std::min(cq.state.senders.count + cq.state.receivers.count, completions);
    for (CompletionRing& ring : cq.state.rings) {
        ring.max_lag = ring.mask + 1 - std::clamp(completions + markers, ring.mask / 2, ring.mask);
        pass_checkpoint(cq.state, ring);
    }
}

void ionic::raise_event_if_armed(CompletionQueue& cq) {
    const bool possible = Context::of(cq.verbs->context).device.rsvd & IONIC_CTX_RAISES_EVENTS;
    if (possible && cq.armed && cq.armed.exchange(false)) ibv_cmd_req_notify_cq(cq.verbs, 0);
}

ibv_cq_ex* ionic_create_cq_ex(ibv_context* verbs_context, ibv_cq_init_attr_ex* attr) {
    const Context& context = Context::of(verbs_context);
    if (const int error = check(verbs_context, *attr, context.clock())) return fail_with(error);
    auto cq = make_owned<Cq>();
    if (!cq) return nullptr;
    if (attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_PD) cq->domain = use(&Domain::of(attr->parent_domain));
    cq->pipelines = cq->domain ? cq->domain->placement.pipelines : context.pipelines();
    if (!cq->pipelines) return fail_with(EINVAL, cq);

    // Half of each ring is for CQEs that were read but not yet reported.
    const uint32_t entries = std::min<uint32_t>(2 * (attr->cqe + IONIC_CQ_SPARE), IONIC_MAX_WRS);
    ionic_cq_req request{.udma_mask = cq->pipelines};
    for (unsigned pipeline = 0; pipeline < IONIC_MAX_UDMAS; ++pipeline) {
        if (!(cq->pipelines >> pipeline & 1)) continue;
        RingMemory& memory = cq->memory[pipeline];
        if (!memory.allocate(cq->domain.get(), RingKind::cq, entries, IONIC_CQE_LOG2)) return fail_with(ENOMEM, cq);
        request.cq[pipeline] = memory.descriptor();
    }
    ionic_cq_resp granted;
    ibv_cq* verbs = ibv_cq_ex_to_cq(&cq->verbs);
    if (const int error = glue_create_cq(verbs_context, attr, verbs, &request, &granted)) return fail_with(error, cq);
    if (granted.udma_mask != cq->pipelines) {
        ibv_cmd_destroy_cq(verbs);
        return fail_with(EINVAL, cq);
    }

    verbs->cqe = static_cast<int>(attr->cqe);
    start(*cq, context, granted);
    if ((cq->domain && cq->domain->threads) ||
        (attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_FLAGS && attr->flags & IBV_CREATE_CQ_ATTR_SINGLE_THREADED))
        cq->state.lock.promise_one_user_at_a_time();
    cq->timestamps = attr->wc_flags & ~uint64_t{IBV_WC_STANDARD_FLAGS};
    set_polling_calls(cq->verbs, cq->timestamps);
    return &cq.release()->verbs;
}

ibv_cq* ionic_create_cq(ibv_context* context, int entries, ibv_comp_channel* channel, int vector) {
    ibv_cq_init_attr_ex attr{.cqe = uint32_t(entries), .channel = channel, .comp_vector = uint32_t(vector)};
    return ibv_cq_ex_to_cq(ionic_create_cq_ex(context, &attr));
}

int ionic_destroy_cq(ibv_cq* verbs) {
    Cq& cq = Cq::of(verbs);
    if (cq.state.senders.count || cq.state.receivers.count) return EBUSY;
    if (const int error = destroy_in_kernel(verbs, ibv_cmd_destroy_cq, cq.events)) return error;
    Destroy()(&cq);
    return 0;
}

int ionic_req_notify_cq(ibv_cq* verbs, int solicited_only) {
    if (!verbs->channel) return EINVAL;
    CompletionQueue& cq = Cq::of(verbs).state;
    cq.armed = true;
    {
        const std::lock_guard guard(cq.doorbell_lock);
        for (CompletionRing& ring : cq.rings) {
            if (!ring.mask) continue;
            report_consumed(cq, ring);
            ring_doorbell(cq, ring, solicited_only ? IONIC_RING_ARM_SOLICITED : IONIC_RING_ARM_ANY,
                          ++ring.arms[solicited_only != 0]);
        }
    }
    // The device does the same when it finds unread CQEs.
    if (cq.mailbox || cq.troubled.load()) raise_event_if_armed(cq);
    return 0;
}
