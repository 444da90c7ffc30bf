// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// A verbs CQ: one device ring for each of its pipelines.
#pragma once

#include <ionic/detail/poll.hpp>
#include <optional>

#include "domain.hpp"
#include "loss.hpp"

namespace ionic {

struct Cq {
    ibv_cq_ex verbs;
    detail::CompletionQueue state;
    // Between ibv_start_poll() and ibv_end_poll():
    ibv_wc completion;
    uint64_t ticks;
    detail::Shared<uintptr_t> polling_thread;

    uint8_t pipelines;
    bool timestamps;
    EventCount events;
    Use<Domain> domain;
    RingMemory memory[IONIC_MAX_UDMAS];
    Owned<detail::Source*[]> sender_buckets, receiver_buckets;

    // ibv_cq is the start of ibv_cq_ex.
    template <class Verbs>
    [[nodiscard]] static Cq& of(Verbs* cq) {
        return detail::enclosing<Cq>(*cq);
    }
};

// Keeps pollers out for a control operation, unless the caller is itself in the middle of a poll.
class PollingPause {
public:
    explicit PollingPause(Cq& cq) {
        if (cq.polling_thread.peek() != detail::this_thread()) visit_.emplace(cq.state.lock);
    }

private:
    std::optional<detail::Lock::Visit> visit_;
};

// Makes an armed CQ's event for completions that software made. Only some drivers can.
void raise_event_if_armed(detail::CompletionQueue& cq);

// Call it whenever the CQ's sources change, with pollers kept out.
void plan_reports(Cq& cq);

void set_polling_calls(ibv_cq_ex& cq, bool timestamps);

}  // namespace ionic
