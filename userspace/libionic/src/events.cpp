// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// What the library learns from the events that an application reads.
#include "cq.hpp"
#include "qp.hpp"
#include "trouble.hpp"

using namespace ionic;

void ionic_cq_event(ibv_cq* verbs) {
    Cq& cq = Cq::of(verbs);
    ++cq.events;
    cq.state.armed.store(false, std::memory_order_relaxed);
}

void ionic_async_event(ibv_context* context, ibv_async_event* event) {
    switch (event->event_type) {
    case IBV_EVENT_DEVICE_FATAL:
        return fail_every_qp(context);
    case IBV_EVENT_QP_FATAL:
    case IBV_EVENT_QP_REQ_ERR:
    case IBV_EVENT_QP_ACCESS_ERR:
    case IBV_EVENT_QP_LAST_WQE_REACHED:
        ++Qp::of(event->element.qp).events;
        // A device that writes no flush markers has only these to tell of a failure that no CQE carries.
        // The QP may have been reset since.
        if (device_state(event->element.qp) == IBV_QPS_ERR) detail::fail(Qp::of(event->element.qp).state);
        break;
    case IBV_EVENT_COMM_EST:
    case IBV_EVENT_SQ_DRAINED:
        ++Qp::of(event->element.qp).events;
        break;
    case IBV_EVENT_CQ_ERR:
        ++Cq::of(event->element.cq).events;
        break;
    case IBV_EVENT_SRQ_ERR:
    case IBV_EVENT_SRQ_LIMIT_REACHED:
        ++Srq::of(event->element.srq).events;
        break;
    default:
        break;
    }
}
