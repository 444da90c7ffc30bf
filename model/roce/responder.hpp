// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// The receiving half of a reliable connection: it runs each request once and in order, and answers in order.
#pragma once

#include "roce/held_writes.hpp"

namespace ionic::model {

class Responder {
public:
    Responder(Services& services, QueuePair& qp);

    void start(uint32_t psn) { expected_ = psn; }
    [[nodiscard]] uint32_t psn() const { return expected_ & mask24; }
    void receive(const Packet& packet);

private:
    // Ends the connection. If a receive is to blame it gets the status; otherwise there is an event.
    struct Fault {
        Syndrome nak;
        ionic_cqe_status receive_status = IONIC_STATUS_OK;
    };
    // Thrown, like a Fault, to leave a request unexecuted.
    struct NotReady {};
    struct Halted {};

    // A read keeps its request's fields, and counts the packets sent.
    struct Reply {
        Packet packet;
        uint64_t psn;
        uint32_t sent = 0;
        std::optional<Fault> fault;
        bool repeated = false;
    };
    struct AtomicResult {
        uint64_t psn, original;
    };

    void execute(const Packet& packet);
    void check_sequence(const Packet& packet) const;
    void place_send(const Packet& packet);
    void place_write(const Packet& packet);
    uint64_t run_atomic(const Packet& packet);
    [[nodiscard]] Extent open(uint32_t key, uint64_t address, uint64_t length, uint32_t access) const;
    const WorkRequest& receive_buffer();
    void land_held_writes();
    void refuse_late(uint64_t psn);
    void repeat(const Packet& packet, uint64_t psn);

    void queue(uint64_t psn, Packet packet, std::optional<Fault> fault = {});
    void queue_acknowledge(uint64_t psn, uint8_t syndrome, std::optional<Fault> fault = {});
    void queue_read(const Packet& request, uint64_t psn);
    void take_turn();
    void send_reply(Reply& reply);
    void send_read_data(Reply& reply);

    Services& services_;
    QueuePair& qp_;
    uint64_t expected_ = 0;  // never wraps
    uint32_t msn_ = 0;
    bool nak_sent_ = false, halted_ = false;
    // The first packet of the send or write that is under way, and how much has been placed.
    std::optional<Packet> message_;
    uint64_t placed_ = 0;
    std::deque<Reply> replies_;
    std::vector<AtomicResult> atomics_;  // the latest, for duplicates
    HeldWrites held_;
    Task sender_, landing_;
};

}  // namespace ionic::model
