// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Proves, for seeded random histories of posts, device progress, failures, resets and polls on QPs that share a CQ,
// that each queue yields exactly the completions that a plain model of verbs predicts, in order.
#include <rapidcheck.h>

#include <bit>
#include <deque>
#include <utility>

#include "rig.hpp"

namespace rig {
namespace {

// A QP, with what the device knows of it and what the application has yet to see.
class Modelled {
public:
    explicit Modelled(const Qp& qp) : qp_(qp) {}

    // Gives false if the provider refused what the model has room for.
    bool act(uint8_t action, uint8_t dice) {
        switch (action % 16) {
        case 0:
        case 1:
        case 2:
        case 3:
        case 4:
            return post_sends(dice);
        case 5:
        case 6:
            return post_receives(dice);
        case 7:
        case 8:
        case 9:
            return acknowledge(dice % 24, dice & 0x80), true;
        case 10:
        case 11:
            return finish_local(dice), true;
        case 12:
        case 13:
            return finish_receives(dice), true;
        case 14:
            return dice % 4 ? void() : fail(dice / 4), true;
        default:
            return dice % 4 || !failed_ ? void() : reset(), true;
        }
    }

    // Gives false if the model did not expect it next.
    bool see(const ibv_wc& wc) {
        auto& expected = wc.opcode & IBV_WC_RECV ? due_receives_ : due_sends_;
        if (expected.empty() || expected.front() != Done{wc.wr_id, wc.status}) return false;
        expected.pop_front();
        return true;
    }

    [[nodiscard]] bool all_seen() const { return due_sends_.empty() && due_receives_.empty(); }
    [[nodiscard]] uint32_t number() const { return qp_.verbs->qp_num; }

    // After the CQ has been emptied.
    void note_room() { send_room_ = qp_.cap.max_send_wr - sends_.size(), receive_room_ = free_receive_slots(); }

private:
    struct Send {
        uint32_t position, msn;  // an msn of 0 marks a local request
        bool signals, done = false;
    };

    bool post_sends(uint8_t dice) {
        for (unsigned i = 0; i <= dice % 8U && send_room_; ++i, --send_room_) {
            const bool local = dice / 8 % 8 == i && dice & 0x40, signals = (dice * 37 >> i) & 1;
            if (qp_.try_send(sent_, signals ? signaled : 0, local ? IBV_WR_LOCAL_INV : IBV_WR_SEND)) return false;
            sends_.push_back({sent_++, local ? 0 : ++messages_, signals});
        }
        return settle(), true;
    }

    bool post_receives(uint8_t dice) {
        for (unsigned i = 0; i <= dice % 16U && receive_room_; ++i, --receive_room_) {
            if (qp_.try_receive(received_)) return false;
            receives_.push_back(received_++);
        }
        return settle(), true;
    }

    [[nodiscard]] uint32_t free_receive_slots() const {
        return qp_.cap.max_recv_wr - (receives_.empty() ? 0 : received_ - receives_.front());
    }

    void acknowledge(unsigned count, bool merged) {
        uint32_t last = 0;
        for (Send& send : sends_) {
            if (!send.msn || send.done || !count) continue;
            send.done = true, last = send.msn, --count;
            if (!merged) complete_messages(qp_.device, last);
        }
        if (merged && last) complete_messages(qp_.device, last);
        settle();
    }

    void finish_local(uint8_t skipped) {
        for (Send& send : sends_) {
            const bool skip = (skipped = std::rotr(skipped, 1)) % 4 == 0;
            if (send.msn || send.done || skip) continue;
            send.done = true;
            complete_slot(qp_.device, send.position & qp_.device.sq.mask);
        }
        settle();
    }

    void finish_receives(uint8_t dice, uint32_t status = 0) {
        for (unsigned i = 0; i <= dice % 16U && !receives_.empty(); ++i) {
            const auto chosen = receives_.begin() + (dice & 0x80 ? dice * (i + 1) % receives_.size() : 0);
            complete_receive(qp_.device, *chosen & qp_.device.rq.mask, status);
            due_receives_.push_back({*chosen, status ? IBV_WC_LOC_LEN_ERR : IBV_WC_SUCCESS});
            receives_.erase(chosen);
        }
    }

    void fail(uint8_t dice) {
        if (std::exchange(failed_, true)) return;
        qp_.device.state = IBV_QPS_ERR;
        const bool markers = dice & 1;
        const unsigned cause = dice / 2 % 4;
        const auto victim = sends_.begin() + (cause == 0 || sends_.empty() ? 0 : dice / 8 % sends_.size());
        uint32_t failed_position = UINT32_MAX;
        if (cause < 2 && !sends_.empty() && !victim->done) {
            failed_position = victim->position;
            if (cause == 0 && victim->msn)
                complete_messages(qp_.device, victim->msn, IONIC_STATUS_LOCAL_LENGTH);
            else
                complete_slot(qp_.device, victim->position & qp_.device.sq.mask, IONIC_STATUS_LOCAL_LENGTH);
        } else if (cause == 2 && !receives_.empty()) {
            finish_receives(0, IONIC_STATUS_LOCAL_LENGTH);
        } else if (!markers || dice & 8) {
            qp_.move_to(IBV_QPS_ERR);
        }
        if (markers) complete_slot(qp_.device, dice, IONIC_STATUS_FLUSHED);
        if (markers) complete_receive(qp_.device, dice, IONIC_STATUS_FLUSHED);
        settle(failed_position);
    }

    void reset() {
        qp_.move_to(IBV_QPS_RESET);
        qp_.connect();
        due_sends_ = due_receives_ = {};
        sent_ = messages_ = received_ = 0;
        failed_ = false;
        note_room();
    }

    void settle(uint32_t failed_position = UINT32_MAX) {
        for (; !sends_.empty() && (failed_ || sends_.front().done); sends_.pop_front()) {
            const Send& send = sends_.front();
            if (failed_)
                due_sends_.push_back(
                    {send.position, send.position == failed_position ? IBV_WC_LOC_LEN_ERR : IBV_WC_WR_FLUSH_ERR});
            else if (send.signals)
                due_sends_.push_back({send.position});
        }
        for (; failed_ && !receives_.empty(); receives_.pop_front())
            due_receives_.push_back(flushed(receives_.front()));
    }

    Qp qp_;
    std::deque<Send> sends_;
    std::deque<uint32_t> receives_;
    std::deque<Done> due_sends_, due_receives_;
    uint32_t sent_ = 0, messages_ = 0, received_ = 0, send_room_ = 0, receive_room_ = 0;
    bool failed_ = false;
};

void completions_match() {
    const auto history = *rc::gen::scale(15, rc::gen::container<std::vector<uint32_t>>(
                                                 rc::gen::resize(rc::kNominalSize, rc::gen::arbitrary<uint32_t>())));
    Rig rig;
    ibv_cq* cq = ibv_cq_ex_to_cq(rig.make_cq({.cqe = 400}));
    std::vector<Modelled> qps;
    qps.reserve(3);
    for (int i = 0; i < 3; ++i) qps.emplace_back(rig.make_qp({.send_cq = cq})).note_room();

    const auto poll = [&](int count) {
        ibv_wc wcs[8];
        const int got = ibv_poll_cq(cq, count, wcs);
        for (const ibv_wc& wc : std::span(wcs, got))
            RC_ASSERT(std::ranges::find(qps, wc.qp_num, &Modelled::number)->see(wc));
        if (got == count) return true;
        for (Modelled& qp : qps) {
            RC_ASSERT(qp.all_seen());
            qp.note_room();
        }
        return false;
    };
    for (const uint32_t step : history) {
        const uint8_t actor = step % 5, dice = step >> 16;
        if (actor < qps.size())
            RC_ASSERT(qps[actor].act(step >> 8, dice));
        else
            while (poll(dice % 8 + 1) && dice & 0x80 && actor == 4) {
            }
    }
    while (poll(1)) {
    }
}

TEST(Model, CompletionsMatch) { EXPECT_TRUE(rc::check(completions_match)); }

}  // namespace
}  // namespace rig
