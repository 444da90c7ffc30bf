// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "loss.hpp"

#include "qp.hpp"
#include "trouble.hpp"

using namespace ionic;
using detail::Lock;

void ionic::remember(Qp& qp) {
    Context& context = Context::of(qp.state.verbs->context);
    const Lock::Visit visit(context.qps_lock);
    LIST_INSERT_HEAD(&context.qps, &qp, siblings);
}

void ionic::forget(Qp& qp) {
    const Lock::Visit visit(Context::of(qp.state.verbs->context).qps_lock);
    LIST_REMOVE(&qp, siblings);
}

void ionic::fail_every_qp(ibv_context* verbs) {
    Context& context = Context::of(verbs);
    const Lock::Visit visit(context.qps_lock);
    Qp* qp;
    LIST_FOREACH(qp, &context.qps, siblings) detail::fail(qp->state);
}

// A driver may answer other commands with EIO and keep their objects, but needs no device for this one.
bool ionic::is_disowned(ibv_context* context) {
    ibv_port_attr port;
    return glue_query_port(context, 1, &port) == EIO;
}

// Commands fail from the start of the removal, and the device's folder in sysfs goes at its end.
bool ionic::is_lost(ibv_context* verbs, int error) {
    if (error != EIO || !is_disowned(verbs)) return false;
    Context& context = Context::of(verbs);
    for (; context.registration && registration_of(verbs) == context.registration; --context.patience_ms) {
        if (context.patience_ms <= 0) return false;
        usleep(1000);
    }
    return true;
}

int ionic_unless_lost(ibv_context* context, int error) { return is_lost(context, error) ? 0 : error; }
