// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// A QP's life: creation, states and destruction.
#include "qp.hpp"

#include <algorithm>

#include "cq.hpp"
#include "ionic-regs.h"
#include "membership.hpp"
#include "threads.hpp"
#include "trouble.hpp"

using namespace ionic;
using namespace ionic::detail;

namespace {

// By firmware version - 1, then by whether the QP is UD.
constexpr Operations operations[2][2] = {{make_operations(1, IBV_QPT_RC), make_operations(1, IBV_QPT_UD)},
                                         {make_operations(2, IBV_QPT_RC), make_operations(2, IBV_QPT_UD)}};

int check(const ibv_context* context, const ibv_qp_init_attr_ex& attr) {
    if (attr.comp_mask & ~(IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS | IBV_QP_INIT_ATTR_CREATE_FLAGS) ||
        (attr.comp_mask & IBV_QP_INIT_ATTR_CREATE_FLAGS && attr.create_flags) ||
        (attr.qp_type != IBV_QPT_RC && attr.qp_type != IBV_QPT_UD) ||
        (attr.comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS && attr.send_ops_flags & ~batch_operations(attr.qp_type)))
        return EOPNOTSUPP;
    const auto belongs = [context](const auto* object) { return object && object->context == context; };
    const bool complete = attr.comp_mask & IBV_QP_INIT_ATTR_PD && belongs(attr.pd) && belongs(attr.send_cq) &&
                          belongs(attr.recv_cq) && (!attr.srq || belongs(attr.srq));
    return complete ? 0 : EINVAL;
}

int allocate_queues(Qp& qp, const ibv_qp_init_attr_ex& attr) {
    const ionic_ctx_resp& device = Context::of(attr.pd->context).device;
    const Placement& placement = qp.domain->placement;
    const ibv_qp_cap& cap = attr.cap;
    if (const int error = qp.sq.allocate(*qp.domain, RingKind::sq,
                                         {.requests = cap.max_send_wr,
                                          .sges = cap.max_send_sge,
                                          .inline_bytes = cap.max_inline_data,
                                          .cmb = placement.sq_cmb,
                                          .express_offered = (device.expdb_qtypes & IONIC_EXPDB_SQ) != 0,
                                          .fills_64_bytes = device.version == 1 && attr.qp_type == IBV_QPT_RC}))
        return error;
    if (attr.srq) return 0;
    return qp.rq.allocate(*qp.domain, RingKind::rq,
                          {.requests = cap.max_recv_wr,
                           .sges = cap.max_recv_sge,
                           .cmb = placement.rq_cmb,
                           .express_offered = (device.expdb_qtypes & IONIC_EXPDB_RQ) != 0});
}

bool allocate_records(Qp& qp, const ibv_qp_init_attr_ex& attr) {
    const size_t sends = qp.sq.descriptor().mask + 1, receives = attr.srq ? 0 : qp.rq.descriptor().mask + 1;
    const size_t times_end = Cq::of(attr.send_cq).timestamps ? sends * sizeof(__le64) : 0;
    const size_t sends_end = times_end + sends * sizeof(SendRecord);
    qp.records = make_zeroed<std::byte>(sends_end + receives * sizeof(ReceiveRecord));
    if (!qp.records) return false;
    if (times_end) qp.state.sends.index_times = reinterpret_cast<__le64*>(qp.records.get());
    qp.state.sq.records = reinterpret_cast<SendRecord*>(&qp.records[times_end]);
    if (receives) qp.state.rq.records = reinterpret_cast<ReceiveRecord*>(&qp.records[sends_end]);
    return true;
}

void start_sends(Qp& qp, const ibv_qp_init_attr_ex& attr) {
    SendQueue& sq = qp.state.sq;
    sq.operations = operations[Context::of(attr.pd->context).device.version - 1][attr.qp_type == IBV_QPT_UD].data();
    sq.forced_flags = attr.sq_sig_all ? IBV_SEND_SIGNALED : 0;
    sq.color_factor = head_flags(IONIC_WQE_COLOR) >> sq.ring.depth_log2;
    sq.last_local.store(UINT32_MAX);
    sq.max_inline = qp.sq.max_inline();
    sq.ring.watched.store(!have_thread_barrier());

    SendProgress& sends = qp.state.sends;
    sends.source.qp_num = qp.state.verbs->qp_num;
    sends.records = sq.records;
    sends.mask = sq.ring.mask;
}

void start_receives(Qp& qp, const ibv_qp_init_attr_ex& attr) {
    qp.state.rq.ring.watched.store(!have_thread_barrier());

    const ReceiveQueue& rq = attr.srq ? Srq::of(attr.srq).state : qp.state.rq;
    ReceiveProgress& receives = qp.state.receives;
    receives.source.qp_num = qp.state.verbs->qp_num;
    receives.source.receives = true;
    receives.records = rq.records;
    receives.index_limit = rq.ring.mask + 1;
    receives.datagrams = attr.qp_type == IBV_QPT_UD;
}

int start(Qp& qp, const ibv_qp_init_attr_ex& attr, const ionic_qp_resp& granted) {
    const ionic_ctx_resp& device = Context::of(attr.pd->context).device;
    Cq &send_cq = Cq::of(attr.send_cq), &recv_cq = Cq::of(attr.recv_cq);
    if (granted.udma_idx >= IONIC_MAX_UDMAS || !((send_cq.pipelines & recv_cq.pipelines) >> granted.udma_idx & 1))
        return EPROTO;

    QueuePairState& state = qp.state;
    const uint64_t doorbell = field_prep(IONIC_DOORBELL_QID, granted.qpid);
    int error =
        qp.sq.start(*qp.domain, {granted.sq_cmb, granted.sq_cmb_offset, device.sq_qtype, doorbell}, state.sq.ring);
    if (!error && !attr.srq)
        error =
            qp.rq.start(*qp.domain, {granted.rq_cmb, granted.rq_cmb_offset, device.rq_qtype, doorbell}, state.rq.ring);
    if (error) return error;

    state.verbs = &qp.core.ex.qp_base;
    state.pipeline = granted.udma_idx;
    state.send_cq = &send_cq.state;
    state.recv_cq = &recv_cq.state;
    start_sends(qp, attr);
    start_receives(qp, attr);
    if (attr.comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) set_batch_calls(qp.core.ex);
    if (join_cqs(state)) return 0;
    leave_cqs(state);
    return ENOMEM;
}

ibv_qp_cap capabilities(const QueuePairState& qp) {
    return {qp.sq.ring.mask, qp.rq.ring.mask, qp.sq.ring.max_sges, qp.rq.ring.max_sges, qp.sq.max_inline};
}

// Old WQEs would have the colour of the first lap.
void restart(WorkRing& ring) {
    if (ring.slots)
        for (uint32_t slot = 0; slot <= ring.mask; ++slot) put_head(wqe_at(ring, slot), 0);
    ring.open.store(false);
    ring.posted.store(0);
}

// One lock at a time: an application may hold any of them while it takes another.
void reset(QueuePairState& qp) {
    restart_in_cqs(qp);
    {
        const Lock::Visit visit(qp.sq.ring.lock);
        restart(qp.sq.ring);
        qp.sq.limit = 0;
        qp.sq.last_local.store(UINT32_MAX);
    }
    const Lock::Visit visit(qp.rq.ring.lock);
    restart(qp.rq.ring);
    if (qp.rq.records) std::fill_n(qp.rq.records, qp.rq.ring.mask + 1, ReceiveRecord{});
}

void enter(QueuePairState& qp, ibv_qp_state state) {
    if (state == IBV_QPS_RESET) return reset(qp);
    if (state == IBV_QPS_ERR) {
        fail(qp);
        drop_crowding_markers(qp);
    }
    if (state == IBV_QPS_RTS && qp.verbs->qp_type == IBV_QPT_UD && qp.sq.ring.open.peek()) resume_sends(qp);
    qp.rq.ring.open.store(!qp.verbs->srq);
    if (state >= IBV_QPS_RTS) qp.sq.ring.open.store(true);
}

int fail_if_lost(ibv_qp* qp, int error) {
    if (is_lost(qp->context, error)) fail(Qp::of(qp).state);
    return error;
}

}  // namespace

ibv_qp_state ionic::device_state(ibv_qp* qp) {
    ibv_qp_attr attr;
    ibv_qp_init_attr init;
    return glue_query_qp(qp, &attr, IBV_QP_STATE, &init) ? IBV_QPS_UNKNOWN : attr.qp_state;
}

ibv_qp* ionic_create_qp_ex(ibv_context* context, ibv_qp_init_attr_ex* wanted) {
    if (const int error = check(context, *wanted)) return fail_with(error);
    // The caller's struct may be shorter than ours. Some drivers refuse a queue without SGEs.
    ibv_qp_init_attr_ex attr{
        wanted->qp_context, wanted->send_cq, wanted->recv_cq,    wanted->srq,
        wanted->cap,        wanted->qp_type, wanted->sq_sig_all, wanted->comp_mask & ~IBV_QP_INIT_ATTR_CREATE_FLAGS,
        wanted->pd};
    attr.cap.max_send_sge = std::max(attr.cap.max_send_sge, 1U);
    attr.cap.max_recv_sge = std::max(attr.cap.max_recv_sge, 1U);
    if (attr.srq) attr.cap.max_recv_wr = attr.cap.max_recv_sge = 0;

    auto qp = make_owned<Qp>();
    if (!qp) return nullptr;
    qp->domain = use(&Domain::of(attr.pd));
    if (attr.srq) qp->srq = use(&Srq::of(attr.srq));
    if (const int error = allocate_queues(*qp, attr)) return fail_with(error, qp);
    if (!allocate_records(*qp, attr)) return fail_with(ENOMEM, qp);
    const ionic_qp_req request{qp->sq.descriptor(),
                               qp->rq.descriptor(),
                               qp->sq.spec(),
                               qp->rq.spec(),
                               qp->sq.cmb_request(),
                               qp->rq.cmb_request(),
                               qp->domain->placement.pipelines};
    ionic_qp_resp granted;
    if (const int error = glue_create_qp(context, &attr, &qp->core, &request, &granted)) return fail_with(error, qp);
    if (const int error = start(*qp, attr, granted)) {
        ibv_cmd_destroy_qp(&qp->core.ex.qp_base);
        return fail_with(error, qp);
    }
    remember(*qp);
    wanted->cap = capabilities(qp->state);
    return qp.release()->state.verbs;
}

ibv_qp* ionic_create_qp(ibv_pd* pd, ibv_qp_init_attr* attr) {
    ibv_qp_init_attr_ex extended{attr->qp_context, attr->send_cq,    attr->recv_cq,       attr->srq, attr->cap,
                                 attr->qp_type,    attr->sq_sig_all, IBV_QP_INIT_ATTR_PD, pd};
    ibv_qp* qp = ionic_create_qp_ex(pd->context, &extended);
    attr->cap = extended.cap;
    return qp;
}

int ionic_modify_qp(ibv_qp* qp, ibv_qp_attr* attr, int mask) {
    if (const int error = glue_modify_qp(qp, attr, mask)) return fail_if_lost(qp, error);
    if (mask & IBV_QP_STATE) enter(Qp::of(qp).state, attr->qp_state);
    return 0;
}

int ionic_modify_qp_rate_limit(ibv_qp* qp, ibv_qp_rate_limit_attr* limit) {
    if (limit->comp_mask) return EINVAL;
    if (limit->max_burst_sz || limit->typical_pkt_sz) return EOPNOTSUPP;
    ibv_qp_attr attr{.rate_limit = limit->rate_limit};
    return glue_modify_qp(qp, &attr, IBV_QP_RATE_LIMIT);
}

int ionic_query_qp(ibv_qp* qp, ibv_qp_attr* attr, int mask, ibv_qp_init_attr* init) {
    // Only an RC QP has an address. Asking upstream's driver for that of another crashes the kernel.
    if (qp->qp_type != IBV_QPT_RC) mask &= ~IBV_QP_AV;
    if (const int error = glue_query_qp(qp, attr, mask, init)) return fail_if_lost(qp, error);
    QueuePairState& state = Qp::of(qp).state;
    attr->cap = init->cap = capabilities(state);
    init->sq_sig_all = (state.sq.forced_flags & IBV_SEND_SIGNALED) != 0;
    if (mask & IBV_QP_STATE && attr->qp_state == IBV_QPS_ERR) fail(state);
    return 0;
}

int ionic_destroy_qp(ibv_qp* verbs) {
    Qp& qp = Qp::of(verbs);
    if (const int error = destroy_in_kernel(verbs, ibv_cmd_destroy_qp, qp.events)) return error;
    forget(qp);
    leave_cqs(qp.state);
    Destroy()(&qp);
    return 0;
}
