// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// A QP as software sees it: state, attributes, rings and completions. Its packets are the transport's job.
#pragma once

#include "rdma/completion_queue.hpp"
#include "rdma/counters.hpp"
#include "rdma/keys.hpp"
#include "rdma/shared_queue.hpp"
#include "roce/path.hpp"

namespace ionic::model {

struct QpAttributes {
    uint32_t rq_psn = 0, sq_psn = 0, qkey_or_dest_qpn = 0, rate_limit = 0;
    uint8_t mtu_log2 = 8, retry = 0, rnr_timer = 0, ack_timeout = 0, responder_depth = 0, initiator_depth = 0;
    uint32_t address_handle = 0;
    std::optional<Path> path;

    [[nodiscard]] uint32_t mtu() const { return 1U << mtu_log2; }
    // How many packets carry a message.
    [[nodiscard]] uint32_t packets_for(uint64_t length) const { return length ? (length + mtu() - 1) >> mtu_log2 : 1; }
};

class QueuePair {
public:
    struct Parts {
        uint32_t id;
        ionic_qp_type type;
        KeyUser identity;
        WorkQueue sq;
        std::optional<WorkQueue> rq;  // or else:
        std::shared_ptr<SharedQueue> srq;
        std::shared_ptr<CompletionQueue> send_cq, recv_cq;
        EventQueue& events;
    };

    QueuePair(Chip& chip, Counters& device_counters, Parts parts);

    [[nodiscard]] ionic_qp_state state() const { return state_; }
    [[nodiscard]] bool receives() const { return state_ >= IONIC_QP_RTR && state_ != IONIC_QP_ERR; }
    [[nodiscard]] bool sends() const { return state_ == IONIC_QP_RTS || state_ == IONIC_QP_SQD; }
    void move_to(ionic_qp_state state);
    // In SQD, the transport says when nothing is in flight any more.
    void drained();
    [[nodiscard]] bool draining() const { return draining_; }
    void packet_arrived();

    // Remote requests finish in order, and are reported when `report_progress` finds a CQE due.
    void finish_remote(const WorkRequest& request);
    void report_progress();
    void finish_local(const WorkRequest& request);

    // The receive that the current message fills, taken on first use; null if none is posted.
    const WorkRequest* current_receive();
    // A shared queue's buffers belong to its own PD.
    [[nodiscard]] KeyUser receive_identity() const;
    void finish_receive(ionic_cqe_recv details, uint32_t length, bool solicited);

    // These end in ERR, or in SQE for a UD send. The request is the oldest unfinished one.
    void fail_send(const WorkRequest& request, ionic_cqe_status status, bool found_locally);
    void fail_receive(ionic_cqe_status status);
    void fail(ionic_qp_event event);

    void count(Counter counter, uint64_t amount = 1) {
        counters[counter] += amount;
        device_counters_[counter] += amount;
    }

    Parts parts;
    QpAttributes attributes;
    Counters counters;

private:
    [[nodiscard]] uint64_t stamp(uint16_t index) const;
    [[nodiscard]] ionic_cqe message_cqe(uint32_t msn, uint32_t status) const;
    [[nodiscard]] ionic_cqe slot_cqe(ionic_cqe_type type, uint16_t index, uint32_t status) const;
    void deliver(CompletionQueue& cq, const ionic_cqe& entry, bool solicited = false);
    void flush_sends(const std::optional<ionic_cqe>& failure);
    void enter_error(const std::optional<ionic_cqe>& send_failure, ionic_cqe_status receive_status);
    void raise(ionic_qp_event event) { parts.events.raise(IONIC_EQE_QP, event, parts.id); }

    Chip& chip_;
    Counters& device_counters_;
    ionic_qp_state state_ = IONIC_QP_RESET;
    uint32_t finished_ = 0, reported_ = 0;
    bool report_due_ = false, established_ = false, draining_ = false;
    std::optional<WorkRequest> receive_;
};

}  // namespace ionic::model
