// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Protection, parent and thread domains, and the ring memory that comes from them.
#pragma once

#include <infiniband/ionic_dv.h>

#include "context.hpp"

namespace ionic {

// Keeps a domain or an SRQ from being freed. Each has a counter called `users`.
struct Leave {
    template <class Domain>
    void operator()(Domain* domain) const {
        --domain->users;
    }
};

template <class Domain>
using Use = std::unique_ptr<Domain, Leave>;

template <class Domain>
[[nodiscard]] Use<Domain> use(Domain* domain) {
    if (domain) ++domain->users;
    return Use<Domain>(domain);
}

struct ThreadDomain {
    ibv_td verbs;
    std::atomic<unsigned> users;
};

// Where new queues go.
struct Placement {
    uint8_t pipelines;
    uint8_t sq_cmb, rq_cmb;             // IONIC_CMB_*
    uint8_t express_sizes = UINT8_MAX;  // IONIC_EXPDB_*
};

struct Domain {
    ibv_pd verbs;
    std::atomic<unsigned> users;
    Placement placement;
    // For a parent domain:
    Use<Domain> wrapped;
    Use<ThreadDomain> threads;
    decltype(ibv_parent_domain_init_attr::alloc) allocate;
    decltype(ibv_parent_domain_init_attr::free) release;
    void* allocator_context;

    [[nodiscard]] static Domain& of(ibv_pd* pd) { return detail::enclosing<Domain>(*pd); }
};

// The resource type that a parent domain's allocator is told.
enum class RingKind : uint64_t { cq = IONIC_PD_TAG_CQ, sq = IONIC_PD_TAG_SQ, rq = IONIC_PD_TAG_RQ };

// A zeroed ring that the kernel can pin.
class RingMemory {
public:
    RingMemory() = default;
    RingMemory(const RingMemory&) = delete;
    RingMemory& operator=(const RingMemory&) = delete;
    ~RingMemory();

    // Has more slots than `entries`, and fills whole pages. The domain, if any, must outlive it.
    [[nodiscard]] bool allocate(Domain* domain, RingKind kind, uint32_t entries, unsigned stride_log2);

    [[nodiscard]] const ionic_qdesc& descriptor() const { return descriptor_; }
    [[nodiscard]] std::byte* start() const { return reinterpret_cast<std::byte*>(descriptor_.addr); }

private:
    ionic_qdesc descriptor_{};
    Domain* lender_ = nullptr;  // null if the pages are our own
    RingKind kind_{};
};

}  // namespace ionic
