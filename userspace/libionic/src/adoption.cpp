// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Checks what inline code in an application takes for granted about a queue.
#include <ionic/detail/adoption.hpp>

#include "cq.hpp"
#include "qp.hpp"

using namespace ionic;

namespace {

const char* objection_to(const ibv_context* context, uint32_t layout) {
    if (!glue_owns(context)) return "it belongs to another provider";
    if (layout != detail::layout_version)
        return "the program was built with the headers of another libionic; rebuild it";
    return nullptr;
}

}  // namespace

const char* ionic_adopt_qp(ibv_qp* verbs, uint32_t layout, Locking locking, Place place,
                           detail::QueuePairState** state) {
    if (const char* objection = objection_to(verbs->context, layout)) return objection;
    Qp& qp = Qp::of(verbs);
    const detail::WorkRing& ring = qp.state.sq.ring;
    if (verbs->qp_type != IBV_QPT_RC) return "it is not an RC QP";
    if (locking == Locking::none && !ring.lock.has_one_user_at_a_time()) return "Locking::none needs a thread domain";
    if (place != Place::granted && place != (qp.sq.express() ? Place::express : ring.cmb ? Place::cmb : Place::host))
        return "its send queue is not in the place that was named";
    *state = &qp.state;
    return nullptr;
}

const char* ionic_adopt_cq(ibv_cq* verbs, uint32_t layout, Locking locking, detail::CompletionQueue** state) {
    if (const char* objection = objection_to(verbs->context, layout)) return objection;
    detail::CompletionQueue& cq = Cq::of(verbs).state;
    if (locking == Locking::none && !cq.lock.has_one_user_at_a_time())
        return "Locking::none needs a thread domain, or IBV_CREATE_CQ_ATTR_SINGLE_THREADED";
    *state = &cq;
    return nullptr;
}
