// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// One pipeline's ring of a CQ: space, arming and overflow.
#pragma once

#include "rdma/event_queue.hpp"

namespace ionic::model {

// A CQE that lacks only its colour.
ionic_cqe make_cqe(ionic_cqe_type type, uint32_t queue, uint32_t status, uint32_t length = 0);

class CompletionQueue {
public:
    CompletionQueue(Chip& chip, uint32_t id, Ring ring, uint32_t page, EventQueue& notices, EventQueue& errors);

    // The entries become visible together. Returns false if the ring has overflowed, now or before.
    [[nodiscard]] bool push(std::span<const ionic_cqe> entries, bool solicited = false);
    void ring(const Doorbell& doorbell);

    [[nodiscard]] uint32_t id() const { return id_; }

private:
    enum class Armed { no, solicited, any };
    void arm(Armed wanted, uint32_t count);
    void notify_if_due();

    Chip& chip_;
    uint32_t id_;
    Ring ring_;
    uint32_t page_;
    EventQueue &notices_, &errors_;
    uint64_t produced_ = 0, consumed_ = 0, solicited_end_ = 0;
    Armed armed_ = Armed::no;
    std::array<uint32_t, 2> arm_counts_{};
    bool overflowed_ = false;
};

}  // namespace ionic::model
