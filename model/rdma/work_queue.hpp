// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// A ring that software fills: a send queue, a receive queue, or a shared one.
#pragma once

#include "rdma/page_map.hpp"
#include "rdma/wqe.hpp"

namespace ionic::model {

class WorkQueue {
public:
    WorkQueue(Chip& chip, EntryPool& pool, const Ring::Layout& layout, uint32_t page, bool speculative);

    void ring(const Doorbell& doorbell);
    // The doorbell in the WQE at `offset` of the CMB, stored through the window for `stride`.
    void ring_express(const Doorbell& doorbell, uint64_t offset, uint64_t stride);

    [[nodiscard]] uint32_t waiting() const { return produced_ - fetched_; }
    WorkRequest fetch_send();
    WorkRequest fetch_receive();
    void skip_waiting() { fetched_ = produced_; }
    void restart() { produced_ = fetched_ = 0; }

    [[nodiscard]] const Ring& place() const { return ring_; }
    // How many WQEs were announced by each kind of doorbell.
    [[nodiscard]] uint64_t plain_wqes() const { return plain_wqes_; }
    [[nodiscard]] uint64_t express_wqes() const { return express_wqes_; }

private:
    template <class Decode>
    WorkRequest fetch(Decode decode);
    uint32_t advance(const Doorbell& doorbell);

    Chip& chip_;
    Ring ring_;
    uint32_t page_;
    bool speculative_;
    uint32_t produced_ = 0, fetched_ = 0;
    uint64_t plain_wqes_ = 0, express_wqes_ = 0;
};

}  // namespace ionic::model
