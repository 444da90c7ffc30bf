// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "roce/requester.hpp"

#include <utility>

namespace ionic::model {
namespace {

// Packets in flight. It bounds what one loss wastes and what a slow peer must buffer.
constexpr uint64_t window = 128;
constexpr unsigned endless_rnr_retries = 7;

// 10 us, 20 us, then alternately times 1.5 and 4/3. Code 0 is the longest, as if it were 32.
Time rnr_delay(unsigned code) {
    if (code == 0) code = 32;
    return std::chrono::microseconds(code == 1 ? 10 : (code % 2 ? 15 : 10) << code / 2);
}

Packet first_packet_of(const WorkRequest& request) {
    const ionic_wqe_rdma& rdma = request.wqe.rdma;
    return {.address = be64toh(rdma.remote_addr),
            .rkey = be32toh(rdma.rkey),
            .length = request.length,
            .swap_or_add = be64toh(request.wqe.atomic.swap_or_add),
            .compare = be64toh(request.wqe.atomic.compare),
            .operand = be32toh(request.wqe.header.operand)};
}

// By opcode.
constexpr std::array<uint32_t, IONIC_V1_FAST_REG> request_traits{Packet::send,
                                                                 Packet::send | Packet::invalidate,
                                                                 Packet::send | Packet::immediate,
                                                                 Packet::read,
                                                                 Packet::write,
                                                                 Packet::write | Packet::immediate,
                                                                 Packet::compare_swap,
                                                                 Packet::fetch_add};

}  // namespace

Requester::Requester(Services& services, QueuePair& qp)
    : services_(services),
      qp_(qp),
      sender_(services.chip.scheduler, [this] { take_turn(); }),
      timer_(services.chip.scheduler, [this] { on_timer(); }) {}

void Requester::start(uint32_t psn) {
    unacknowledged_ = next_ = sent_ = assigned_ = psn;
    refill_retries();
}

void Requester::wake() {
    if (!messages_.empty() || qp_.parts.sq.waiting() || qp_.draining()) sender_.wake();
}

void Requester::take_turn() {
    for (unsigned turn = 0; turn < packets_per_turn; ++turn) {
        const Time early = paced_until_ - services_.chip.scheduler.now();
        if (early > Time{}) return sender_.wake_after(early);
        if (!qp_.sends() || waiting_for_receiver_ || !step()) return;
    }
    sender_.wake();
}

// Returns false if there is nothing to do until something happens.
bool Requester::step() {
    if (cursor_ == messages_.size()) {
        if (!fetch()) {
            if (messages_.empty()) qp_.drained();
            return false;
        }
        if (services_.chip.options.prefetch) prefetch();
    }
    Message& message = messages_[cursor_];
    if (!message.request.status && !message.request.changes_keys()) return may_send(message) && send_packet(message);

    // Earlier requests finish first: they may still succeed, and resending them may need the keys as they are.
    if (cursor_ > 0) return false;
    if (message.request.status)
        fail_oldest(message.request.status, true);
    else
        run_local(message.request);
    return true;
}

bool Requester::fetch() {
    if (qp_.state() != IONIC_QP_RTS || !qp_.parts.sq.waiting()) return false;
    WorkRequest request = qp_.parts.sq.fetch_send();
    if (!request.status && request.fetches() && qp_.attributes.initiator_depth == 0)
        request.status = IONIC_STATUS_LOCAL_OPERATION;
    if (!request.status &&
        !services_.keys.check(qp_.parts.identity, request.list, request.fetches() ? IONIC_MR_LOCAL_WRITE : 0))
        request.status = IONIC_STATUS_LOCAL_PROTECTION;
    const uint64_t first = assigned_;
    if (!request.status && !request.changes_keys()) assigned_ += qp_.attributes.packets_for(request.length);
    messages_.push_back({std::move(request), first, assigned_});
    return true;
}

// Only a fence or a change to the keys forbids reading a source early. Long ones would not fit a device's buffers.
void Requester::prefetch() {
    constexpr uint32_t longest = 1 << 16;
    constexpr size_t most = 256;
    do {
        WorkRequest& request = messages_.back().request;
        if (request.status || request.changes_keys() || request.flags & IONIC_WQE_FENCE) return;
        if (request.fetches() || request.flags & IONIC_WQE_INLINE || request.length > longest) continue;
        request.inline_data.resize(request.length);
        if (services_.keys.gather(qp_.parts.identity, request.list, 0, request.inline_data))
            request.flags |= IONIC_WQE_INLINE;
    } while (messages_.size() < most && fetch());
}

void Requester::run_local(const WorkRequest& request) {
    Keys& keys = services_.keys;
    const KeyUser& user = qp_.parts.identity;
    const bool done = request.opcode == IONIC_V1_FAST_REG ? keys.fast_register(user, request.wqe)
                      : request.opcode == IONIC_V1_BIND
                          ? keys.bind(user, request.wqe)
                          : keys.invalidate(user, be32toh(request.wqe.header.operand), false);
    if (!done) return fail_oldest(IONIC_STATUS_MEMORY_MANAGEMENT, true);
    qp_.finish_local(request);
    messages_.pop_front();
}

bool Requester::may_send(const Message& message) const {
    if (next_ - unacknowledged_ >= window) return false;
    if (message.request.flags & IONIC_WQE_FENCE && fetches_ > 0) return false;
    return !message.request.fetches() || fetches_ + 1 < 1U << qp_.attributes.initiator_depth;
}

bool Requester::send_packet(Message& message) {
    const QpAttributes& attributes = qp_.attributes;
    WorkRequest& request = message.request;
    const uint32_t index = next_ - message.first_psn;
    const uint64_t offset = uint64_t{index} << attributes.mtu_log2;
    const size_t size = request.fetches() ? 0 : std::min<uint64_t>(attributes.mtu(), request.length - offset);

    // One packet asks for the whole of a read, or for the rest of it.
    Packet packet = first_packet_of(request);
    packet.traits = request_traits[request.opcode] |
                    (request.fetches() ? Packet::only : Packet::place(index, message.end_psn - message.first_psn));
    const bool last = packet.has(Packet::last);
    if (!last) packet.traits &= ~(Packet::immediate | Packet::invalidate);
    packet.address += offset;
    packet.length -= offset;
    packet.dest_qp = attributes.qkey_or_dest_qpn;
    packet.psn = next_;
    packet.solicited = last && request.flags & IONIC_WQE_SOLICITED && packet.has(Packet::send | Packet::immediate);
    packet.ack_request = last || (next_ + 1) % packets_per_turn == 0 || attributes.rate_limit;
    if (!services_.send(qp_, *attributes.path, packet, request, offset, size)) {
        request.status = IONIC_STATUS_LOCAL_PROTECTION;  // the region went away meanwhile
        return true;
    }

    if (next_ < sent_) qp_.count(Counter::retransmissions);
    next_ = last ? message.end_psn : next_ + 1;
    sent_ = std::max(sent_, next_);
    cursor_ += last;
    fetches_ += request.fetches();
    if (timer_.idle()) restart_timer();
    if (attributes.rate_limit) {
        // A short burst may make up for a late wake-up.
        const Time earliest = services_.chip.scheduler.now() - std::chrono::milliseconds(1);
        paced_until_ = std::max(paced_until_, earliest) + Time(size * 8'000'000 / attributes.rate_limit);
    }
    return true;
}

void Requester::receive(const Packet& packet) {
    const uint64_t psn = unacknowledged_ + ((packet.psn - unacknowledged_) & mask24);
    if (!qp_.sends() || psn >= sent_) return qp_.count(Counter::rx_duplicates);

    // Every response acknowledges the packets before its own.
    const bool plain = packet.has(Packet::acknowledge), positive = !(packet.syndrome & syndrome_kind);
    if (!acknowledge_before(plain && positive ? psn + 1 : psn))
        retry_once();
    else if (!plain)
        take_data(packet);
    else if (!positive)
        take_nak(packet.syndrome);
    qp_.report_progress();
    wake();
}

// Returns false if it meets a read or an atomic: that one's response was lost.
bool Requester::acknowledge_before(uint64_t end) {
    while (unacknowledged_ < end) {
        if (messages_.front().request.fetches()) return false;
        advance_to(std::min(end, messages_.front().end_psn));
    }
    return true;
}

// The PSN lies in the oldest message, or ends it.
void Requester::advance_to(uint64_t psn) {
    unacknowledged_ = psn;
    next_ = std::max(next_, psn);
    if (const Message& oldest = messages_.front(); psn == oldest.end_psn) {
        qp_.finish_remote(oldest.request);
        if (cursor_ > 0) {
            --cursor_;
            fetches_ -= oldest.request.fetches();
        }
        messages_.pop_front();
    }
    recovering_ = waiting_for_receiver_ = false;
    refill_retries();
    restart_timer();
}

void Requester::take_data(const Packet& packet) {
    const auto& [request, first_psn, end_psn] = messages_.front();
    const uint64_t offset = (unacknowledged_ - first_psn) << qp_.attributes.mtu_log2;
    const bool atomic = packet.has(Packet::atomic_response);
    const Bytes data = atomic ? bytes_of(packet.original) : packet.payload;
    if (!request.fetches() || request.is_atomic() != atomic ||
        data.size() != std::min<uint64_t>(qp_.attributes.mtu(), request.length - offset))
        return fail_oldest(IONIC_STATUS_BAD_RESPONSE, false);
    if (!services_.keys.scatter(qp_.parts.identity, request.list, offset, data))
        return fail_oldest(IONIC_STATUS_LOCAL_PROTECTION, true);
    advance_to(unacknowledged_ + 1);
}

void Requester::take_nak(uint8_t syndrome) {
    if ((syndrome & syndrome_kind) == rnr_nak) {
        qp_.count(Counter::rnr_naks_received);
        if (waiting_for_receiver_) return;
        if (rnr_retries_ == 0) return fail_oldest(IONIC_STATUS_RNR_RETRIES_EXCEEDED, false);
        const unsigned left = rnr_retries_ - (rnr_retries_ != endless_rnr_retries);
        refill_retries();  // the peer is alive
        rnr_retries_ = left;
        go_back();
        waiting_for_receiver_ = true;
        return timer_.wake_after(rnr_delay(syndrome & ~syndrome_kind));
    }
    switch (syndrome) {
    case nak_sequence:
        return retry_once();
    case nak_invalid_request:
        return fail_oldest(IONIC_STATUS_REMOTE_INVALID, false);
    case nak_access:
        return fail_oldest(IONIC_STATUS_REMOTE_ACCESS, false);
    case nak_operation:
        return fail_oldest(IONIC_STATUS_REMOTE_OPERATION, false);
    default:
        return fail_oldest(IONIC_STATUS_BAD_RESPONSE, false);
    }
}

// One loss shows in every packet that follows it, and must cost only one retry.
void Requester::retry_once() {
    if (!recovering_) retry();
}

void Requester::retry() {
    if (retries_ == 0) return fail_oldest(IONIC_STATUS_RETRIES_EXCEEDED, false);
    --retries_;
    go_back();
}

void Requester::go_back() {
    next_ = unacknowledged_;
    cursor_ = fetches_ = 0;
    recovering_ = true;
    timer_.cancel();
}

void Requester::on_timer() {
    if (!qp_.sends()) return;
    if (!std::exchange(waiting_for_receiver_, false)) {
        qp_.count(Counter::ack_timeouts);
        retry();
    }
    wake();
}

void Requester::restart_timer() {
    if (unacknowledged_ == next_ || qp_.attributes.ack_timeout == 0) return timer_.cancel();
    timer_.wake_after(Time(int64_t{4096} << qp_.attributes.ack_timeout));
}

void Requester::refill_retries() {
    retries_ = field_get(IONIC_RETRY_COUNT, qp_.attributes.retry);
    rnr_retries_ = field_get(IONIC_RETRY_RNR, qp_.attributes.retry);
}

void Requester::fail_oldest(ionic_cqe_status status, bool found_locally) {
    timer_.cancel();
    qp_.fail_send(messages_.front().request, status, found_locally);
}

}  // namespace ionic::model
