// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Shared receive queues.
#include <algorithm>

#include "ionic-regs.h"
#include "qp.hpp"

using namespace ionic;
using namespace ionic::detail;

ibv_srq* ionic_create_srq(ibv_pd* pd, ibv_srq_init_attr* wanted) {
    if (wanted->attr.max_wr > IONIC_MAX_WRS) return fail_with(EINVAL);
    ibv_srq_init_attr init = *wanted;
    init.attr.max_sge = std::max(init.attr.max_sge, 1U);

    auto srq = make_owned<Srq>();
    if (!srq) return nullptr;
    srq->domain = use(&Domain::of(pd));
    const Placement& placement = srq->domain->placement;
    // Receives finish out of order. With half the ring spare, a slot's index is nearly always free when it is needed.
    srq->max_wr = std::max(init.attr.max_wr, 1U);
    const uint32_t requests = std::min<uint32_t>(2 * srq->max_wr - 1, IONIC_MAX_WRS);
    WorkQueue& queue = srq->queue;
    if (const int error = queue.allocate(*srq->domain, RingKind::rq,
                                         {.requests = requests, .sges = init.attr.max_sge, .cmb = placement.rq_cmb}))
        return fail_with(error, srq);
    srq->records = make_zeroed<ReceiveRecord>(queue.descriptor().mask + 1);
    if (!srq->records) return fail_with(ENOMEM, srq);

    const ionic_srq_req request{queue.descriptor(), queue.spec(), queue.cmb_request(), placement.pipelines};
    ionic_srq_resp granted;
    if (const int error = glue_create_srq(pd, &init, &srq->verbs, &request, &granted)) return fail_with(error, srq);
    const uint64_t doorbell =
        field_prep(IONIC_DOORBELL_QID, granted.qpid) | field_prep(IONIC_DOORBELL_RING, IONIC_RING_SRQ);
    const uint8_t qtype = Context::of(pd->context).device.cq_qtype;
    ReceiveQueue& state = srq->state;
    if (const int error =
            queue.start(*srq->domain, {granted.rq_cmb, granted.rq_cmb_offset, qtype, doorbell}, state.ring)) {
        ibv_cmd_destroy_srq(&srq->verbs);
        return fail_with(error, srq);
    }
    state.records = srq->records.get();
    state.shared = true;
    state.ring.open.store(true);
    wanted->attr.max_wr = srq->max_wr;
    wanted->attr.max_sge = state.ring.max_sges;
    return &srq.release()->verbs;
}

// The kernel knows only the ring, which is larger than the queue.
int ionic_modify_srq(ibv_srq* srq, ibv_srq_attr* attr, int mask) {
    if (mask & IBV_SRQ_LIMIT && attr->srq_limit > Srq::of(srq).max_wr) return EINVAL;
    return glue_modify_srq(srq, attr, mask);
}

int ionic_query_srq(ibv_srq* verbs, ibv_srq_attr* attr) {
    if (const int error = glue_query_srq(verbs, attr)) return error;
    const Srq& srq = Srq::of(verbs);
    attr->max_wr = srq.max_wr;
    attr->max_sge = srq.state.ring.max_sges;
    return 0;
}

int ionic_destroy_srq(ibv_srq* verbs) {
    Srq& srq = Srq::of(verbs);
    if (srq.users) return EBUSY;
    if (const int error = destroy_in_kernel(verbs, ibv_cmd_destroy_srq, srq.events)) return error;
    Destroy()(&srq);
    return 0;
}
