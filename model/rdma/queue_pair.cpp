// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "rdma/queue_pair.hpp"

#include <utility>

#include "roce/packet.hpp"

namespace ionic::model {

QueuePair::QueuePair(Chip& chip, Counters& device_counters, Parts parts)
    : parts(std::move(parts)), chip_(chip), device_counters_(device_counters) {}

void QueuePair::move_to(ionic_qp_state state) {
    if (state == IONIC_QP_ERR) return enter_error(std::nullopt, IONIC_STATUS_OK);
    if (state == IONIC_QP_RESET) {
        parts.sq.restart();
        if (parts.rq) parts.rq->restart();
        receive_.reset();
        finished_ = reported_ = 0;
        report_due_ = established_ = false;
    }
    // Software has flushed what was posted in SQE.
    if (state_ == IONIC_QP_SQE) parts.sq.skip_waiting();
    if (state != state_) draining_ = state == IONIC_QP_SQD;
    state_ = state;
}

void QueuePair::drained() {
    if (std::exchange(draining_, false) && parts.identity.qp_flags & IONIC_QP_NOTIFY_DRAINED)
        raise(IONIC_EVENT_SQ_DRAINED);
}

void QueuePair::packet_arrived() {
    if (!std::exchange(established_, true) && state_ == IONIC_QP_RTR) raise(IONIC_EVENT_ESTABLISHED);
}

// Drivers that know nothing of timestamps read the whole word as the index.
uint64_t QueuePair::stamp(uint16_t index) const {
    const bool timed = chip_.features & IONIC_FEATURE_RDMA_TIMESTAMP;
    return htole64(index | field_prep(IONIC_CQE_TICKS, timed ? chip_.ticks() : 0));
}

ionic_cqe QueuePair::message_cqe(uint32_t msn, uint32_t status) const {
    ionic_cqe entry = make_cqe(IONIC_CQE_MSN, parts.id, status);
    entry.send.msn = htobe32(msn & mask24);
    entry.send.index_time = stamp(0);
    return entry;
}

ionic_cqe QueuePair::slot_cqe(ionic_cqe_type type, uint16_t index, uint32_t status) const {
    ionic_cqe entry = make_cqe(type, parts.id, status);
    (type == IONIC_CQE_RECV ? entry.recv.index_time : entry.send.index_time) = stamp(index);
    return entry;
}

void QueuePair::deliver(CompletionQueue& cq, const ionic_cqe& entry, bool solicited) {
    if (state_ != IONIC_QP_ERR && !cq.push({&entry, 1}, solicited)) fail(IONIC_EVENT_QP_FATAL);
}

void QueuePair::finish_remote(const WorkRequest& request) {
    ++finished_;
    report_due_ |= request.flags & IONIC_WQE_SIGNALED || chip_.options.completions == Completions::every;
    if (chip_.options.completions != Completions::merged) report_progress();
}

void QueuePair::report_progress() {
    if (!std::exchange(report_due_, false)) return;
    reported_ = finished_;
    deliver(*parts.send_cq, message_cqe(finished_, IONIC_STATUS_OK));
}

void QueuePair::finish_local(const WorkRequest& request) {
    // Software releases requests in order, so unsignalled ones before this need their number too.
    report_due_ = finished_ != reported_;
    report_progress();
    deliver(*parts.send_cq, slot_cqe(IONIC_CQE_NPG, request.index, IONIC_STATUS_OK));
}

const WorkRequest* QueuePair::current_receive() {
    if (!receive_ && parts.srq && parts.srq->queue.waiting()) receive_ = parts.srq->fetch();
    if (!receive_ && parts.rq && parts.rq->waiting()) receive_ = parts.rq->fetch_receive();
    if (!receive_) count(Counter::rx_out_of_buffer);
    return receive_ ? &*receive_ : nullptr;
}

KeyUser QueuePair::receive_identity() const {
    return {parts.srq ? parts.srq->pd : parts.identity.pd, parts.identity.qp_flags, parts.identity.serial};
}

void QueuePair::finish_receive(ionic_cqe_recv details, uint32_t length, bool solicited) {
    ionic_cqe entry = make_cqe(IONIC_CQE_RECV, parts.id, IONIC_STATUS_OK, length);
    entry.recv = details;
    entry.recv.index_time = stamp(receive_->index);
    receive_.reset();
    deliver(*parts.recv_cq, entry, solicited);
}

void QueuePair::fail_send(const WorkRequest& request, ionic_cqe_status status, bool found_locally) {
    const bool numbered = parts.type == IONIC_QP_RC && !request.changes_keys() && !request.malformed;
    const ErrorCqe style = chip_.options.error_cqe;
    const ionic_cqe failure = numbered && (style == ErrorCqe::mixed ? !found_locally : style == ErrorCqe::msn)
                                  ? message_cqe(finished_ + 1, status)
                                  : slot_cqe(IONIC_CQE_NPG, request.index, status);
    count(Counter::error_completions);
    if (parts.type == IONIC_QP_RC) {
        if (chip_.options.error_events) raise(IONIC_EVENT_QP_FATAL);
        return enter_error(failure, IONIC_STATUS_OK);
    }
    flush_sends(failure);
    state_ = IONIC_QP_SQE;
}

void QueuePair::fail_receive(ionic_cqe_status status) {
    count(Counter::error_completions);
    if (chip_.options.error_events) raise(IONIC_EVENT_QP_FATAL);
    enter_error(std::nullopt, status);
}

void QueuePair::fail(ionic_qp_event event) {
    if (state_ == IONIC_QP_ERR) return;
    raise(event);
    enter_error(std::nullopt, IONIC_STATUS_OK);
}

void QueuePair::flush_sends(const std::optional<ionic_cqe>& failure) {
    std::vector<ionic_cqe> entries;
    if (std::exchange(reported_, finished_) != finished_) entries.push_back(message_cqe(finished_, IONIC_STATUS_OK));
    report_due_ = false;
    if (failure) entries.push_back(*failure);
    if (chip_.options.flush_markers) entries.push_back(slot_cqe(IONIC_CQE_NPG, 0, IONIC_STATUS_FLUSHED));
    std::ignore = parts.send_cq->push(entries);  // an overflow has its own event, and the QP has failed already
}

void QueuePair::enter_error(const std::optional<ionic_cqe>& send_failure, ionic_cqe_status receive_status) {
    if (std::exchange(state_, IONIC_QP_ERR) == IONIC_QP_ERR) return;
    draining_ = false;
    flush_sends(send_failure);

    // Software cannot flush a shared queue, so it gets no marker, but must get back the WQE that was taken.
    std::vector<ionic_cqe> entries;
    if (receive_ && (receive_status || parts.srq))
        entries.push_back(
            slot_cqe(IONIC_CQE_RECV, receive_->index, receive_status ? receive_status : IONIC_STATUS_FLUSHED));
    if (!parts.srq && chip_.options.flush_markers) entries.push_back(slot_cqe(IONIC_CQE_RECV, 0, IONIC_STATUS_FLUSHED));
    receive_.reset();
    std::ignore = parts.recv_cq->push(entries);
    if (parts.srq) raise(IONIC_EVENT_LAST_WQE);
}

}  // namespace ionic::model
