// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "work_queue.hpp"

#include <algorithm>
#include <bit>

#include "cmb.hpp"
#include "ionic-fields.hpp"
#include "ionic-regs.h"

namespace ionic {
namespace {

constexpr uint32_t express_bytes = sizeof(uint64_t);
constexpr uint8_t short_list = 2;  // this many SGEs fit the first 64 bytes, and need no speculation

uint32_t list_offset(uint8_t spec) { return spec > short_list ? IONIC_WQE_SPEC_SGES : IONIC_WQE_PAYLOAD; }

unsigned stride_log2_for(const QueueNeeds& needs, uint8_t spec, bool express) {
    const uint64_t used = std::max({list_offset(spec) + uint64_t{needs.sges} * sizeof(ionic_sge),
                                    IONIC_WQE_PAYLOAD + uint64_t{needs.inline_bytes},
                                    uint64_t{needs.fills_64_bytes ? sizeof(ionic_wqe) : 0}});
    return std::max<unsigned>(std::bit_width(used + (express ? express_bytes : 0) - 1), IONIC_WQE_MIN_LOG2);
}

}  // namespace

int WorkQueue::allocate(Domain& domain, RingKind kind, const QueueNeeds& needs) {
    const ionic_ctx_resp& device = Context::of(domain.verbs.context).device;
    if (needs.requests > IONIC_MAX_WRS || needs.sges > UINT8_MAX) return EINVAL;
    sges_ = needs.sges;
    spec_ = sges_ > device.max_spec ? 0 : sges_ <= short_list ? short_list : device.max_spec;
    cmb_ = needs.cmb;

    if (cmb_ & IONIC_CMB_EXPDB) {
        const unsigned wider = stride_log2_for(needs, spec_, true);
        if (!needs.express_offered || wider > device.max_stride ||
            !((device.expdb_mask & domain.placement.express_sizes) >> (wider - IONIC_WQE_MIN_LOG2) & 1)) {
            if (cmb_ & IONIC_CMB_REQUIRE) return EINVAL;
            cmb_ &= ~IONIC_CMB_EXPDB;
        }
    }
    const unsigned stride_log2 = stride_log2_for(needs, spec_, cmb_ & IONIC_CMB_EXPDB);
    if (stride_log2 > device.max_stride) return EINVAL;
    return memory_.allocate(&domain, kind, needs.requests, stride_log2) ? 0 : ENOMEM;
}

int WorkQueue::start(Domain& domain, const Grant& grant, detail::WorkRing& ring) {
    constexpr uint8_t places = IONIC_CMB_ENABLE | IONIC_CMB_EXPDB;
    const uint8_t asked = cmb_ & places;
    const uint8_t granted = grant.cmb & IONIC_CMB_ENABLE ? grant.cmb : 0;
    // Not every driver enforces the requirement.
    if (cmb_ & IONIC_CMB_REQUIRE && asked & ~granted) return ENOMEM;
    // The slots have no room for a doorbell that was not asked for.
    if (granted & IONIC_CMB_EXPDB & ~asked) return EPROTO;
    cmb_ = granted;

    ibv_context* context = domain.verbs.context;
    ring.mask = descriptor().mask;
    ring.depth_log2 = descriptor().depth_log2;
    ring.stride = 1U << descriptor().stride_log2;
    ring.slots = memory_.start();
    ring.speculative = spec_ != 0;
    ring.max_sges = sges_;
    ring.doorbell = doorbell_ = Context::of(context).doorbell(grant.qtype);
    ring.doorbell_word = grant.doorbell_word;
    if (domain.threads) ring.lock.promise_one_user_at_a_time();
    if (!granted) return 0;

    cmb_pages_ = map(descriptor().size, PROT_WRITE, MAP_SHARED, context->cmd_fd, grant.cmb_offset);
    if (!cmb_pages_) return errno;
    ring.cmb = cmb_pages_.get();
    ring.push = cmb_pusher(granted, widest_stores());
    if (granted & IONIC_CMB_EXPDB)
        ring.doorbell_word |=
            field_prep(IONIC_EXPRESS_ACTION, IONIC_EXPRESS_SCHEDULE) | field_prep(IONIC_EXPRESS_QTYPE, grant.qtype);
    return 0;
}

// Posting stores its doorbell elsewhere, and so needs no test of its own.
void WorkQueue::mute(detail::WorkRing& ring, bool muted) {
    const detail::Lock::Visit visit(ring.lock);
    ring.doorbell = muted ? &unheard_ : doorbell_;
}

uint32_t WorkQueue::max_inline() const {
    return (1U << descriptor().stride_log2) - IONIC_WQE_PAYLOAD - (express() ? express_bytes : 0);
}

}  // namespace ionic
