// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// When a device fails or is unbound, the kernel destroys each context's objects by itself and from then on answers
// every command with EIO. What is left for the library is to flush the requests, and to let go of its memory.
#pragma once

#include <pthread.h>

#include "context.hpp"

namespace ionic {

// The context's list of QPs.
void remember(Qp& qp);
void forget(Qp& qp);
void fail_every_qp(ibv_context* context);

// Whether the kernel has begun to take the context's objects away.
[[nodiscard]] bool is_disowned(ibv_context* context);

// Whether that is why a command gave `error`, and is over: the device touches none of the context's memory any more.
[[nodiscard]] bool is_lost(ibv_context* context, int error);

// The events that an application has read for one object.
using EventCount = std::atomic<uint32_t>;

[[nodiscard]] inline uint32_t acknowledged(const ibv_cq& cq) {
    return cq.comp_events_completed + cq.async_events_completed;
}
[[nodiscard]] uint32_t acknowledged(const auto& object) { return object.events_completed; }

// Gives 0 if the object is no more. Like libibverbs, it then waits until each event has been acknowledged.
template <class Verbs>
[[nodiscard]] int destroy_in_kernel(Verbs* object, int (*command)(Verbs*), const EventCount& events) {
    const int error = command(object);
    if (!is_lost(object->context, error)) return error;
    pthread_mutex_lock(&object->mutex);
    while (static_cast<int32_t>(events - acknowledged(*object)) > 0) pthread_cond_wait(&object->cond, &object->mutex);
    pthread_mutex_unlock(&object->mutex);
    return 0;
}

}  // namespace ionic
