// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Completions out of the usual order, errors and flushing.
//
// The device writes no CQE for a flushed request, and may not even write a marker. Software flushes a queue once it
// meets that queue's failed request or marker. If it learns of the failure in any other way, the queue is first
// doomed: the CQEs already in the ring still count.
#pragma once

#include <ionic/detail/poll.hpp>

namespace ionic::detail {

[[nodiscard]] inline QueuePairState& pair_of(Source& source) {
    return source.receives ? pair_of(enclosing<ReceiveProgress>(source)) : pair_of(enclosing<SendProgress>(source));
}

[[nodiscard]] inline CompletionQueue& cq_of(Source& source) {
    return *(source.receives ? pair_of(source).recv_cq : pair_of(source).send_cq);
}

// For any thread, with or without locks: the QP is in the error state.
void fail(QueuePairState& qp);

// The rest need the CQ's lock.

[[nodiscard]] bool is_marker(const QueuePairState& qp, const ionic_cqe& cqe, uint32_t control);

// Notes what a send CQE says. Its completions wait in the backlog.
void absorb(SendProgress& sends, const ionic_cqe& cqe, uint32_t control);

// After SQE: all outstanding requests are flushed, and later ones run.
void resume(SendProgress& sends);

// Drops the source's failure and the completions that were waiting for a poll.
void withdraw(Source& source);

}  // namespace ionic::detail
