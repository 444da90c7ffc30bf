// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// A shared receive queue.
#pragma once

#include "rdma/event_queue.hpp"
#include "rdma/work_queue.hpp"

namespace ionic::model {

struct SharedQueue {
    uint32_t id, pd;
    WorkQueue queue;
    EventQueue& events;
    uint32_t limit;  // 0 once it has been reached

    WorkRequest fetch() {
        WorkRequest request = queue.fetch_receive();
        if (queue.waiting() < limit) {
            limit = 0;
            events.raise(IONIC_EQE_SRQ, IONIC_EVENT_SRQ_LIMIT, id);
        }
        return request;
    }
};

}  // namespace ionic::model
