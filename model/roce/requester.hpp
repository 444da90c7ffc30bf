// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// The sending half of a reliable connection: it cuts requests into packets, and goes back to the first
// unacknowledged one on a NAK or a timeout.
#pragma once

#include "roce/transport.hpp"

namespace ionic::model {

class Requester {
public:
    Requester(Services& services, QueuePair& qp);

    void start(uint32_t psn);
    [[nodiscard]] uint32_t psn() const { return assigned_ & mask24; }
    void wake();
    void receive(const Packet& packet);

private:
    // PSNs are kept in 64 bits here, so that they never wrap.
    struct Message {
        WorkRequest request;
        uint64_t first_psn, end_psn;
    };

    void take_turn();
    bool step();
    bool fetch();
    void prefetch();
    [[nodiscard]] bool may_send(const Message& message) const;
    bool send_packet(Message& message);
    void run_local(const WorkRequest& request);

    bool acknowledge_before(uint64_t end);
    void advance_to(uint64_t psn);
    void take_data(const Packet& packet);
    void take_nak(uint8_t syndrome);
    void retry_once();
    void retry();
    void go_back();
    void on_timer();
    void restart_timer();
    void refill_retries();
    void fail_oldest(ionic_cqe_status status, bool found_locally);

    Services& services_;
    QueuePair& qp_;
    std::deque<Message> messages_;  // fetched and unfinished
    size_t cursor_ = 0;             // the one that `next_` lies in
    // unacknowledged_ <= next_ <= sent_ <= assigned_; `next_` is behind `sent_` while resending.
    uint64_t unacknowledged_ = 0, next_ = 0, sent_ = 0, assigned_ = 0;
    unsigned fetches_ = 0;  // reads and atomics before the cursor
    unsigned retries_ = 0, rnr_retries_ = 0;
    bool recovering_ = false, waiting_for_receiver_ = false;
    Time paced_until_{};
    Task sender_, timer_;
};

}  // namespace ionic::model
