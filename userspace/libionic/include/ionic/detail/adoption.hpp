// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// The way from a verbs object to the state that inline code works on, and what such code may take for granted.
#pragma once

#include "state.hpp"

namespace ionic {

// `none` is for queues whose users never overlap, and needs them to have been created with that promise.
enum class Locking : uint32_t { shared, none };
// Of a send queue. `granted` takes whatever the kernel gave.
enum class Place : uint32_t { granted, host, cmb, express };

namespace detail {

template <Locking locking>
class Guard {
public:
    IONIC_INLINE explicit Guard(Lock& lock) : lock_(lock) {
        if constexpr (locking == Locking::shared) lock_.lock();
    }
    IONIC_INLINE ~Guard() {
        if constexpr (locking == Locking::shared) lock_.unlock();
    }
    Guard(const Guard&) = delete;
    Guard& operator=(const Guard&) = delete;

private:
    Lock& lock_;
};

}  // namespace detail
}  // namespace ionic

// These give null, or say why the queue cannot be used that way.
extern "C" const char* ionic_adopt_qp(ibv_qp* qp, uint32_t layout, ionic::Locking locking, ionic::Place place,
                                      ionic::detail::QueuePairState** state);
extern "C" const char* ionic_adopt_cq(ibv_cq* cq, uint32_t layout, ionic::Locking locking,
                                      ionic::detail::CompletionQueue** state);
