// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// The calls of ionicdv(7).
#include <infiniband/ionic_dv.h>

#include "domain.hpp"

using namespace ionic;

namespace {

int set_cmb(ibv_pd* pd, uint8_t Placement::* queue, uint8_t express_bit, bool enable, bool express, bool require) {
    if (!glue_owns(pd->context)) return EPERM;
    if (enable && express && require && !(Context::of(pd->context).device.expdb_qtypes & express_bit)) return EINVAL;
    Domain::of(pd).placement.*queue =
        enable ? IONIC_CMB_ENABLE | (express ? IONIC_CMB_EXPDB : 0) | (require ? IONIC_CMB_REQUIRE : 0) : 0;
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
