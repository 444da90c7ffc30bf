// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Inline polling.
#pragma once

#include "detail/adoption.hpp"
#include "detail/poll.hpp"
#include "domain.hpp"

namespace ionic {
inline namespace v1 {

template <Locking locking = Locking::shared>
class CompletionQueue {
public:
    CompletionQueue(const Domain& domain, uint32_t entries) : CompletionQueue(create(domain, entries)) {}
    // Adopts a CQ, which stays the caller's, and may also serve QPs that were not adopted.
    explicit CompletionQueue(ibv_cq* cq) : CompletionQueue(detail::borrow(cq)) {}

    [[nodiscard]] ibv_cq* verbs() const { return cq_.get(); }

    // Returns the part of `room` that it filled.
    [[nodiscard]] IONIC_INLINE std::span<ibv_wc> poll(std::span<ibv_wc> room) const {
        detail::CompletionQueue& cq = *state_;
        if (room.empty() || detail::idle(cq)) return {};
        const detail::Guard<locking> guard(cq.lock);
        return {room.data(), detail::poll(cq, {room.data(), room.data() + room.size(), nullptr})};
    }

    // Spins for one completion, and throws if it is a failure.
    ibv_wc wait() const {
        ibv_wc completion;
        while (poll({&completion, 1}).empty()) detail::relax();
        check(completion);
        return completion;
    }

private:
    explicit CompletionQueue(detail::Owner<ibv_cq> cq) : cq_(std::move(cq)) {
        const char* objection = ionic_adopt_cq(cq_.get(), detail::layout_version, locking, &state_);
        detail::insist(!objection, "adopting a CQ", objection);
    }

    static detail::Owner<ibv_cq> create(const Domain& domain, uint32_t entries) {
        ibv_cq_init_attr_ex attributes{};
        attributes.cqe = entries;
        attributes.comp_mask = IBV_CQ_INIT_ATTR_MASK_FLAGS;
        if (locking == Locking::none) attributes.flags = IBV_CREATE_CQ_ATTR_SINGLE_THREADED;
        return detail::own(ibv_cq_ex_to_cq(ibv_create_cq_ex(domain.pd()->context, &attributes)), ibv_destroy_cq,
                           "creating a CQ of " + std::to_string(entries) + " entries");
    }

    detail::Owner<ibv_cq> cq_;
    detail::CompletionQueue* state_ = nullptr;
};

}  // namespace v1
}  // namespace ionic
