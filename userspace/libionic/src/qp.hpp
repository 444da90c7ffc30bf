// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Queue pairs and shared receive queues.
#pragma once

#include <ionic/detail/batch.hpp>

#include "loss.hpp"
#include "work_queue.hpp"

namespace ionic {

struct Srq {
    ibv_srq verbs;
    detail::ReceiveQueue state;
    Use<Domain> domain;
    WorkQueue queue;
    Owned<detail::ReceiveRecord[]> records;
    uint32_t max_wr;
    std::atomic<unsigned> users;
    EventCount events;

    [[nodiscard]] static Srq& of(ibv_srq* srq) { return detail::enclosing<Srq>(*srq); }
};

struct Qp {
    glue_qp core;
    detail::Batch batch;  // guarded by the send queue's lock
    Use<Domain> domain;
    Use<Srq> srq;
    LIST_ENTRY(Qp) siblings;
    EventCount events;
    WorkQueue sq, rq;
    Owned<std::byte[]> records;  // the sends' timestamps if any, then the sends' records, then the receives'
    detail::QueuePairState state;

    // ibv_qp is the start of ibv_qp_ex.
    template <class Verbs>
    [[nodiscard]] static Qp& of(Verbs* qp) {
        return detail::enclosing<Qp>(*qp);
    }
};

// Asks the kernel. Gives IBV_QPS_UNKNOWN if that fails.
[[nodiscard]] ibv_qp_state device_state(ibv_qp* qp);

// The ibv_qp_create_send_ops_flags that a type of QP has.
[[nodiscard]] uint64_t batch_operations(ibv_qp_type type);

void set_batch_calls(ibv_qp_ex& qp);

}  // namespace ionic
