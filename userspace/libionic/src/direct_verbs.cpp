// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// The calls of ionicdv(7).
#include <infiniband/ionic_dv.h>

#include "cq.hpp"
#include "ionic-regs.h"
#include "qp.hpp"

using namespace ionic;

namespace {

int set_cmb(ibv_pd* pd, uint8_t Placement::* queue, uint8_t express_bit, bool enable, bool express, bool require) {
    if (!glue_owns(pd->context)) return EPERM;
    if (enable && express && require && !(Context::of(pd->context).device.expdb_qtypes & express_bit)) return EINVAL;
    Domain::of(pd).placement.*queue =
        enable ? IONIC_CMB_ENABLE | (express ? IONIC_CMB_EXPDB : 0) | (require ? IONIC_CMB_REQUIRE : 0) : 0;
    return 0;
}

ionic_dv_queue describe(const ionic_qdesc& ring, std::byte* start, uint64_t doorbell_word) {
    return {start, ring.size, doorbell_word, ring.mask, ring.depth_log2, ring.stride_log2};
}

// Without the bits that only the end of an express WQE may have.
uint64_t register_word(const detail::WorkRing& ring) { return ring.doorbell_word & IONIC_DOORBELL_QID; }

// The start is where the device reads WQEs.
ionic_dv_queue describe(const WorkQueue& queue, const detail::WorkRing& ring) {
    return describe(queue.descriptor(), ring.cmb ? ring.cmb : ring.slots, register_word(ring));
}

int latest_doorbell(const detail::WorkRing& ring, uint64_t* word) {
    *word = register_word(ring) | (ring.posted.load() & ring.mask);
    return 0;
}

}  // namespace

uint8_t ionic_dv_ctx_get_udma_count(ibv_context* context) {
    return glue_owns(context) ? Context::of(context).device.udma_count : 0;
}

uint8_t ionic_dv_ctx_get_udma_mask(ibv_context* context) {
    return glue_owns(context) ? Context::of(context).pipelines() : 0;
}

uint8_t ionic_dv_pd_get_udma_mask(ibv_pd* pd) {
    return glue_owns(pd->context) ? Domain::of(pd).placement.pipelines : 0;
}

int ionic_dv_pd_set_udma_mask(ibv_pd* pd, uint8_t udma_mask) {
    if (!glue_owns(pd->context)) return EPERM;
    if (udma_mask & ~Context::of(pd->context).pipelines()) return EINVAL;
    Domain::of(pd).placement.pipelines = udma_mask;
    return 0;
}

int ionic_dv_pd_set_sqcmb(ibv_pd* pd, bool enable, bool expdb, bool require) {
    return set_cmb(pd, &Placement::sq_cmb, IONIC_EXPDB_SQ, enable, expdb, require);
}

int ionic_dv_pd_set_rqcmb(ibv_pd* pd, bool enable, bool expdb, bool require) {
    return set_cmb(pd, &Placement::rq_cmb, IONIC_EXPDB_RQ, enable, expdb, require);
}

// Programs in use ask for the calls below under either version.
#define IN_BOTH_VERSIONS(name) \
    __asm__(".symver " #name ", " #name "@IONIC_1.0\n.symver " #name ", " #name "@@IONIC_1.1, remove")

IN_BOTH_VERSIONS(ionic_dv_pd_set_expdb_mask);
int ionic_dv_pd_set_expdb_mask(ibv_pd* pd, uint8_t mask) {
    if (!glue_owns(pd->context)) return EPERM;
    Domain::of(pd).placement.express_sizes = mask;
    return 0;
}

IN_BOTH_VERSIONS(ionic_dv_is_ionic_ctx);
bool ionic_dv_is_ionic_ctx(ibv_context* context) { return glue_owns(context); }

IN_BOTH_VERSIONS(ionic_dv_is_ionic_pd);
bool ionic_dv_is_ionic_pd(ibv_pd* pd) { return glue_owns(pd->context); }

IN_BOTH_VERSIONS(ionic_dv_is_ionic_cq);
bool ionic_dv_is_ionic_cq(ibv_cq* cq) { return glue_owns(cq->context); }

IN_BOTH_VERSIONS(ionic_dv_is_ionic_qp);
bool ionic_dv_is_ionic_qp(ibv_qp* qp) { return glue_owns(qp->context); }

IN_BOTH_VERSIONS(ionic_dv_cq_get_udma_mask);
uint8_t ionic_dv_cq_get_udma_mask(ibv_cq* cq) { return glue_owns(cq->context) ? Cq::of(cq).pipelines : 0; }

IN_BOTH_VERSIONS(ionic_dv_qp_get_udma_idx);
uint8_t ionic_dv_qp_get_udma_idx(ibv_qp* qp) { return glue_owns(qp->context) ? Qp::of(qp).state.pipeline : 0; }

IN_BOTH_VERSIONS(ionic_dv_get_ctx);
int ionic_dv_get_ctx(ionic_dv_ctx* out, ibv_context* verbs) {
    if (!glue_owns(verbs)) return EPERM;
    const Context& context = Context::of(verbs);
    *out = {context.doorbell_page.get(), const_cast<uint64_t*>(context.doorbell(0)), context.device.sq_qtype,
            context.device.rq_qtype, context.device.cq_qtype};
    return 0;
}

IN_BOTH_VERSIONS(ionic_dv_get_cq);
int ionic_dv_get_cq(ionic_dv_cq* out, ibv_cq* verbs, uint8_t udma_idx) {
    if (!glue_owns(verbs->context)) return EPERM;
    const Cq& cq = Cq::of(verbs);
    if (udma_idx >= IONIC_MAX_UDMAS || !(cq.pipelines >> udma_idx & 1)) return EINVAL;
    const RingMemory& memory = cq.memory[udma_idx];
    out->q = describe(memory.descriptor(), memory.start(), cq.state.rings[udma_idx].doorbell_word);
    return 0;
}

IN_BOTH_VERSIONS(ionic_dv_get_qp);
int ionic_dv_get_qp(ionic_dv_qp* out, ibv_qp* verbs) {
    if (!glue_owns(verbs->context)) return EPERM;
    const Qp& qp = Qp::of(verbs);
    *out = {describe(qp.rq, qp.state.rq.ring), describe(qp.sq, qp.state.sq.ring)};
    return 0;
}

IN_BOTH_VERSIONS(ionic_dv_qp_set_gda);
int ionic_dv_qp_set_gda(ibv_qp* verbs, bool enable_send, bool enable_recv) {
    if (!glue_owns(verbs->context)) return EPERM;
    Qp& qp = Qp::of(verbs);
    if ((enable_send && qp.sq.express()) || (enable_recv && (qp.rq.express() || verbs->srq))) return EINVAL;
    qp.sq.mute(qp.state.sq.ring, enable_send);
    qp.rq.mute(qp.state.rq.ring, enable_recv);
    return 0;
}

IN_BOTH_VERSIONS(ionic_dv_qp_get_send_dbell_data);
int ionic_dv_qp_get_send_dbell_data(ibv_qp* qp, uint64_t* word) {
    return glue_owns(qp->context) ? latest_doorbell(Qp::of(qp).state.sq.ring, word) : EPERM;
}

IN_BOTH_VERSIONS(ionic_dv_qp_get_recv_dbell_data);
int ionic_dv_qp_get_recv_dbell_data(ibv_qp* qp, uint64_t* word) {
    if (!glue_owns(qp->context)) return EPERM;
    return qp->srq ? EINVAL : latest_doorbell(Qp::of(qp).state.rq.ring, word);
}
