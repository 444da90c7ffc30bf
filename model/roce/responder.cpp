// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "roce/responder.hpp"

#include <atomic>
#include <utility>

namespace ionic::model {
namespace {

// Of the 2^24 PSNs, the half behind the expected one are duplicates.
constexpr uint32_t duplicate_range = 1 << 23;
// A peer that repeats requests faster than they are answered gets no more answers.
constexpr size_t max_replies = 1024;
// Long enough for an emulated guest to notice, and well below the usual ACK timeouts.
constexpr std::chrono::microseconds hold_time(500);

}  // namespace

Responder::Responder(Services& services, QueuePair& qp)
    : services_(services),
      qp_(qp),
      held_(services, qp),
      sender_(services.chip.scheduler, [this] { take_turn(); }),
      landing_(services.chip.scheduler, [this] {
          if (const auto failed = qp_.receives() ? held_.release() : std::nullopt) refuse_late(*failed);
          sender_.wake_urgently();
      }) {}

void Responder::receive(const Packet& packet) {
    if (halted_ || replies_.size() >= max_replies) return qp_.count(Counter::rx_dropped);
    const uint32_t behind = (expected_ - packet.psn) & mask24;
    if (behind > duplicate_range) {
        qp_.count(Counter::rx_out_of_sequence);
        if (!std::exchange(nak_sent_, true)) queue_acknowledge(expected_, nak_sequence);
        return;
    }
    const uint64_t psn = expected_ - behind;
    try {
        if (behind) return repeat(packet, psn);
        nak_sent_ = false;
        execute(packet);
    } catch (const NotReady&) {
        nak_sent_ = true;
        queue_acknowledge(psn, rnr_nak | qp_.attributes.rnr_timer);
    } catch (const Halted&) {
        qp_.count(Counter::rx_dropped);
    } catch (const Fault& fault) {
        // A stale copy of a read may outlive its region, and must not end the connection.
        if (behind) return qp_.count(Counter::rx_dropped);
        halted_ = true;
        queue_acknowledge(psn, fault.nak, fault);
    }
}

void Responder::execute(const Packet& packet) {
    check_sequence(packet);
    if (!packet.has(Packet::write | Packet::send)) land_held_writes();
    if (packet.has(Packet::read | Packet::atomic)) {
        // The answer to a duplicate takes nobody's place: the requester may have the original by now.
        const auto unanswered = std::ranges::count_if(replies_, [](const Reply& reply) {
            return !reply.repeated && reply.packet.has(Packet::read_response | Packet::atomic_response);
        });
        if (unanswered + 1 >= 1 << qp_.attributes.responder_depth) throw Fault{nak_invalid_request};
        ++msn_;
        if (packet.has(Packet::read)) {
            queue_read(packet, expected_);
            expected_ += qp_.attributes.packets_for(packet.length);
        } else {
            const uint64_t original = run_atomic(packet);
            queue(expected_++,
                  {.traits = Packet::atomic_response | Packet::only, .original = original, .syndrome = ack});
        }
        return;
    }

    if (packet.has(Packet::first)) placed_ = 0;
    if (packet.has(Packet::send))
        place_send(packet);
    else
        place_write(packet);
    if (!held_.empty() && landing_.idle()) landing_.wake_after(hold_time);
    placed_ += packet.payload.size();
    if (packet.has(Packet::first)) message_ = packet;
    if (packet.has(Packet::last)) {
        message_.reset();
        ++msn_;
        if (packet.has(Packet::send | Packet::immediate))
            qp_.finish_receive(describe_arrival(packet, qp_.attributes.qkey_or_dest_qpn), placed_, packet.solicited);
    }
    if (packet.ack_request) queue_acknowledge(expected_, ack);
    ++expected_;
}

void Responder::check_sequence(const Packet& packet) const {
    const bool follows = packet.has(Packet::first)
                             ? !message_
                             : message_ && message_->has(packet.traits & (Packet::send | Packet::write));
    const size_t size = packet.payload.size(), mtu = qp_.attributes.mtu();
    const bool sized = packet.has(Packet::read | Packet::atomic) ? size == 0
                       : packet.has(Packet::last) ? size <= mtu && (size > 0 || packet.has(Packet::first))
                                                  : size == mtu;
    if (!follows || !sized || packet.length > IONIC_MAX_MESSAGE) throw Fault{nak_invalid_request};
}

const WorkRequest& Responder::receive_buffer() {
    const WorkRequest* buffer = qp_.current_receive();
    if (!buffer) throw NotReady{};
    if (buffer->status) throw Fault{nak_operation, buffer->status};
    return *buffer;
}

// An empty range needs no key.
Extent Responder::open(uint32_t key, uint64_t address, uint64_t length, uint32_t access) const {
    static const PageMap nothing;
    // The QP's three access flags are those of a region, one bit lower.
    if (!(qp_.parts.identity.qp_flags & access >> 1)) throw Fault{nak_invalid_request};
    if (length == 0) return {&nothing, 0};
    const auto extent = services_.keys.resolve(qp_.parts.identity, key, address, length, access);
    if (!extent) throw Fault{nak_access};
    return *extent;
}

void Responder::place_send(const Packet& packet) {
    const WorkRequest& buffer = receive_buffer();
    if (!fits(placed_, packet.payload.size(), buffer.length))
        throw Fault{nak_invalid_request, IONIC_STATUS_LOCAL_LENGTH};

    // A buffer in a relaxed region fills in any order, up to its completion.
    const auto rest = held_.hold_some(expected_, buffer, placed_, packet.payload);
    if (!rest) land_held_writes();
    const Bytes now = rest.value_or(packet.payload);
    if (!services_.keys.scatter(qp_.receive_identity(), buffer.list, placed_ + packet.payload.size() - now.size(), now))
        throw Fault{nak_operation, IONIC_STATUS_LOCAL_PROTECTION};
    if (packet.has(Packet::last)) land_held_writes();
    if (packet.has(Packet::invalidate) && !services_.keys.invalidate(qp_.parts.identity, packet.operand, true))
        throw Fault{nak_access, IONIC_STATUS_MEMORY_MANAGEMENT};
}

void Responder::place_write(const Packet& packet) {
    const Packet& first = message_ ? *message_ : packet;
    const uint64_t end = placed_ + packet.payload.size();
    if (packet.has(Packet::last) ? end != first.length : end >= first.length) throw Fault{nak_invalid_request};
    const Extent target = open(first.rkey, first.address, first.length, IONIC_MR_REMOTE_WRITE);
    if (packet.has(Packet::immediate)) receive_buffer();

    // Nothing overtakes held data but another plain write to a relaxed region.
    Bytes now = packet.payload;
    if (target.relaxed && !packet.has(Packet::immediate))
        now = held_.hold_some(expected_, qp_.parts.identity, IONIC_MR_REMOTE_WRITE, first.rkey, first.address + placed_,
                              now);
    else
        land_held_writes();
    if (!target.memory->write(target.offset + end - now.size(), now)) throw Fault{nak_operation};
}

void Responder::land_held_writes() {
    if (held_.empty()) return;
    landing_.wake_urgently();  // for the answers that were waiting
    if (const auto failed = held_.release()) {
        refuse_late(*failed);
        throw Halted{};
    }
}

// The region of a request that had been accepted has gone since.
void Responder::refuse_late(uint64_t psn) {
    halted_ = true;
    replies_.clear();
    queue_acknowledge(psn, nak_access, Fault{nak_access});
}

uint64_t Responder::run_atomic(const Packet& packet) {
    if (packet.address % sizeof(uint64_t)) throw Fault{nak_invalid_request};
    const Extent target = open(packet.rkey, packet.address, sizeof(uint64_t), IONIC_MR_REMOTE_ATOMIC);
    uint64_t* word = target.memory->word(target.offset);
    if (!word) throw Fault{nak_operation};

    uint64_t original = packet.compare;
    if (packet.has(Packet::fetch_add))
        original = std::atomic_ref(*word).fetch_add(packet.swap_or_add);
    else
        std::atomic_ref(*word).compare_exchange_strong(original, packet.swap_or_add);
    if (atomics_.size() >= 1U << qp_.attributes.responder_depth) atomics_.erase(atomics_.begin());
    atomics_.push_back({expected_, original});
    return original;
}

// A duplicate changes nothing: a read is served again, and an atomic gets its saved result.
void Responder::repeat(const Packet& packet, uint64_t psn) {
    qp_.count(Counter::rx_duplicates);
    if (!packet.has(Packet::read | Packet::atomic)) {
        // Not the latest PSN: if that is a read's or an atomic's, Soft-RoCE completes it without its data.
        if (packet.ack_request) queue_acknowledge(psn, ack);
        return;
    }
    // The requester has gone back, and will ask again for all that follows.
    std::erase_if(replies_, [&](const Reply& reply) {
        return reply.psn + qp_.attributes.packets_for(reply.packet.length) > psn;
    });
    if (packet.has(Packet::read)) {
        if (qp_.attributes.packets_for(packet.length) > expected_ - psn) return;
        queue_read(packet, psn);
    } else if (const auto saved = std::ranges::find(atomics_, psn, &AtomicResult::psn); saved != atomics_.end()) {
        queue(psn, {.traits = Packet::atomic_response | Packet::only, .original = saved->original, .syndrome = ack});
    } else {
        return;
    }
    replies_.back().repeated = true;
}

void Responder::queue(uint64_t psn, Packet packet, std::optional<Fault> fault) {
    packet.dest_qp = qp_.attributes.qkey_or_dest_qpn;
    packet.psn = psn;
    packet.msn = msn_ & mask24;
    replies_.push_back({packet, psn, 0, fault});
    // A program that has seen its data may destroy the QP, so an ACK must leave before the next command runs.
    if (packet.has(Packet::read_response))
        sender_.wake();
    else
        sender_.wake_urgently();
}

void Responder::queue_acknowledge(uint64_t psn, uint8_t syndrome, std::optional<Fault> fault) {
    // Any answer covers the ACK before it.
    if (!replies_.empty() && replies_.back().packet.has(Packet::acknowledge) &&
        replies_.back().packet.syndrome == ack && replies_.back().psn <= psn)
        replies_.pop_back();
    queue(psn, {.traits = Packet::acknowledge | Packet::only, .syndrome = syndrome}, fault);
}

void Responder::queue_read(const Packet& request, uint64_t psn) {
    std::ignore = open(request.rkey, request.address, request.length, IONIC_MR_REMOTE_READ);
    queue(psn, {.traits = Packet::read_response,
                .address = request.address,
                .rkey = request.rkey,
                .length = request.length,
                .syndrome = ack});
}

void Responder::take_turn() {
    for (unsigned turn = 0; turn < packets_per_turn; ++turn) {
        // An answer says that the data has landed.
        if (replies_.empty() || !qp_.receives() || !held_.empty()) return;
        // No acknowledgement holds read data back, so the link must.
        if (services_.lif.port().congested_towards(destination_of(qp_.attributes.path->bytes())))
            return sender_.wake_after(std::chrono::microseconds(200));
        Reply& reply = replies_.front();
        if (reply.packet.has(Packet::read_response))
            send_read_data(reply);
        else
            send_reply(reply);
    }
    sender_.wake();
}

void Responder::send_reply(Reply& reply) {
    services_.send(qp_, *qp_.attributes.path, reply.packet, 0, [](WritableBytes) { return true; });
    if (reply.fault && reply.fault->receive_status)
        qp_.fail_receive(reply.fault->receive_status);
    else if (reply.fault)
        qp_.fail(reply.fault->nak == nak_access            ? IONIC_EVENT_QP_ACCESS
                 : reply.fault->nak == nak_invalid_request ? IONIC_EVENT_QP_BAD_REQUEST
                                                           : IONIC_EVENT_QP_FATAL);
    replies_.pop_front();
}

void Responder::send_read_data(Reply& reply) {
    const QpAttributes& attributes = qp_.attributes;
    const uint64_t offset = uint64_t{reply.sent} << attributes.mtu_log2, psn = reply.psn + reply.sent;
    Packet packet = reply.packet;
    packet.traits |= Packet::place(reply.sent++, attributes.packets_for(packet.length));
    packet.psn = psn;
    const bool sent = services_.send(
        qp_, *attributes.path, packet, std::min<uint64_t>(attributes.mtu(), packet.length - offset),
        [&](WritableBytes payload) {
            const auto source = services_.keys.resolve(qp_.parts.identity, packet.rkey, packet.address + offset,
                                                       payload.size(), IONIC_MR_REMOTE_READ);
            return source && source->memory->read(source->offset, payload);
        });
    if (!sent)
        refuse_late(psn);
    else if (packet.has(Packet::last))
        replies_.pop_front();
}

}  // namespace ionic::model
