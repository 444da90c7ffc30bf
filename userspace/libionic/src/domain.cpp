// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "domain.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

using namespace ionic;

bool RingMemory::allocate(Domain* domain, RingKind kind, uint32_t entries, unsigned stride_log2) {
    const size_t slots = std::max(std::bit_ceil(size_t{std::max(entries, 1U)} + 1), page_size() >> stride_log2);
    const size_t size = slots << stride_log2;
    void* start = IBV_ALLOCATOR_USE_DEFAULT;
    if (domain && domain->allocate)
        start = domain->allocate(&domain->verbs, domain->allocator_context, size, page_size(), uint64_t(kind));
    if (!start) return false;

    if (start == IBV_ALLOCATOR_USE_DEFAULT) {
        Mapping pages = map(size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
        if (!pages || ibv_dontfork_range(pages.get(), size)) return false;
        start = pages.release();
    } else {
        std::memset(start, 0, size);
        lender_ = domain;
        kind_ = kind;
    }
    descriptor_ = {reinterpret_cast<uintptr_t>(start), uint32_t(size), uint16_t(slots - 1),
                   uint8_t(std::countr_zero(slots)), uint8_t(stride_log2)};
    return true;
}

RingMemory::~RingMemory() {
    if (lender_) {
        lender_->release(&lender_->verbs, lender_->allocator_context, start(), uint64_t(kind_));
    } else if (start()) {
        ibv_dofork_range(start(), descriptor_.size);
        munmap(start(), descriptor_.size);
    }
}

ibv_td* ionic_alloc_td(ibv_context* context, ibv_td_init_attr* attr) {
    if (attr->comp_mask) return fail_with(EINVAL);
    auto td = make_owned<ThreadDomain>();
    if (!td) return nullptr;
    td->verbs.context = context;
    return &td.release()->verbs;
}

int ionic_dealloc_td(ibv_td* verbs) {
    auto& td = detail::enclosing<ThreadDomain>(*verbs);
    if (td.users) return EBUSY;
    Destroy()(&td);
    return 0;
}

ibv_pd* ionic_import_pd(ibv_context* context, uint32_t handle) {
    auto domain = make_owned<Domain>();
    if (!domain) return nullptr;
    domain->verbs = {context, handle};
    // No public driver puts a receive queue in the CMB by default, so that is the less trodden path on a card.
    domain->placement = {.pipelines = Context::of(context).pipelines(), .sq_cmb = IONIC_CMB_ENABLE | IONIC_CMB_EXPDB};
    return &domain.release()->verbs;
}

void ionic_unimport_pd(ibv_pd* pd) { Destroy()(&Domain::of(pd)); }

ibv_pd* ionic_alloc_pd(ibv_context* context) {
    ibv_pd* pd = ionic_import_pd(context, 0);
    const int error = pd ? glue_alloc_pd(context, pd) : 0;
    if (!error) return pd;
    ionic_unimport_pd(pd);
    return fail_with(error);
}

ibv_pd* ionic_alloc_parent_domain(ibv_context* context, ibv_parent_domain_init_attr* attr) {
    const bool allocates = attr->comp_mask & IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS;
    // A permission for confidential guests, which we do not use. Older headers have no name for it.
    constexpr uint32_t allow_unprotected = 1 << 2;
    constexpr uint32_t known =
        IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS | IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT | allow_unprotected;
    if (attr->comp_mask & ~known) return fail_with(EOPNOTSUPP);
    if (!attr->pd || attr->pd->context != context || (attr->td && attr->td->context != context) ||
        (allocates && attr->alloc && !attr->free))
        return fail_with(EINVAL);

    auto domain = make_owned<Domain>();
    if (!domain) return nullptr;
    domain->verbs = *attr->pd;
    domain->wrapped = use(&Domain::of(attr->pd));
    domain->placement = domain->wrapped->placement;
    if (attr->td) domain->threads = use(&detail::enclosing<ThreadDomain>(*attr->td));
    if (allocates) {
        domain->allocate = attr->alloc;
        domain->release = attr->free;
    }
    if (attr->comp_mask & IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT) domain->allocator_context = attr->pd_context;
    return &domain.release()->verbs;
}

int ionic_dealloc_pd(ibv_pd* pd) {
    Domain& domain = Domain::of(pd);
    if (domain.users) return EBUSY;
    if (const int error = domain.wrapped ? 0 : ionic_unless_lost(pd->context, ibv_cmd_dealloc_pd(pd))) return error;
    Destroy()(&domain);
    return 0;
}

ibv_ah* ionic_create_ah(ibv_pd* pd, ibv_ah_attr* attr) {
    auto ah = make_owned<detail::AddressHandle>();
    if (!ah) return nullptr;
    ionic_ah_resp response;
    if (const int error = glue_create_ah(pd, &ah->verbs, attr, &response)) return fail_with(error, ah);
    ah->id = htobe32(response.ahid);
    return &ah.release()->verbs;
}

int ionic_destroy_ah(ibv_ah* ah) {
    if (const int error = ionic_unless_lost(ah->context, ibv_cmd_destroy_ah(ah))) return error;
    Destroy()(&detail::enclosing<detail::AddressHandle>(*ah));
    return 0;
}
