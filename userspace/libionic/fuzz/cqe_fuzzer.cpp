// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Whatever CQEs a device writes, each request completes once, on its own QP, sends in order, and with success only if
// some CQE said so. A QP that no false CQE names is not disturbed.
#include <fuzzer/FuzzedDataProvider.h>

#include <deque>
#include <set>

#include "../tests/rig.hpp"
#include "ionic-fields.hpp"

namespace rig {
namespace {

// What a QP has been given, and what its device has claimed.
struct Ledger {
    struct Send {
        uint64_t id;
        uint32_t slot, msn;  // a local request has no MSN
        bool signaled;
    };

    QpOptions options;
    std::optional<Qp> qp;
    std::deque<Send> sends;
    std::map<uint64_t, uint32_t> receives;  // the index in the WQE, by id
    uint32_t sends_posted = 0, receives_posted = 0, messages = 0;
    std::set<uint32_t> claimed_msns, claimed_slots;
    std::multiset<uint32_t> claimed_receives;
};

class Session {
public:
    explicit Session(FuzzedDataProvider& input) : input_(input) {
        const uint64_t stamps = input.ConsumeBool() ? IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK : 0;
        cqs_[0] = rig_.make_cq({.cqe = 1, .channel = rig_.channel, .wc_flags = stamps});
        cqs_[1] = rig_.make_cq({.cqe = 1, .channel = rig_.channel});
        ibv_cq *first = ibv_cq_ex_to_cq(cqs_[0]), *second = ibv_cq_ex_to_cq(cqs_[1]);
        ledgers_[0].options = {.send_cq = first};
        ledgers_[1].options = {.type = IBV_QPT_UD, .send_cq = first, .recv_cq = second};
        ledgers_[2].options = {.send_cq = first, .srq = rig_.make_srq(4)};
        for (Ledger& ledger : ledgers_) ledger.qp.emplace(rig_.make_qp(ledger.options));
        bystander_.emplace(rig_.make_qp({.send_cq = first}));
    }

    void step() {
        Ledger& ledger = ledgers_[below(ledgers_.size())];
        const uint32_t action = below(16);
        if (action == 0) return poll();
        if (action == 1) return change_state(ledger);
        // Runs, so that short inputs fill and wrap the rings.
        for (uint32_t count = input_.PickValueInArray({1, 1, 2, 5, 70}), choice = below(256); count > 0; --count) {
            if (action < 5)
                post_send(ledger, choice);
            else if (action < 7)
                post_receive(ledger);
            else if (action < 8)
                serve_bystander();
            else if (has_room(ledger))
                write_some_cqe(ledger, choice);
        }
    }

    void finish() {
        for (Ledger& ledger : ledgers_) ledger.qp->move_to(IBV_QPS_ERR);
        for (ibv_cq_ex* cq : cqs_)
            for (const ibv_wc& wc : rig_.poll_whole(16, ibv_cq_ex_to_cq(cq))) account(wc);
        for (const Ledger& ledger : ledgers_) {
            EXPECT_TRUE(std::ranges::none_of(ledger.sends, &Ledger::Send::signaled));
            EXPECT_TRUE(ledger.receives.empty() || ledger.options.srq);
        }
        EXPECT_EQ(bystander_polled_, bystander_posted_);
    }

private:
    uint32_t below(uint32_t limit) { return input_.ConsumeIntegralInRange<uint32_t>(0, limit - 1); }

    // A device does not overwrite CQEs that have not been read.
    bool has_room(const Ring& cq) { return cq.count - read_[&cq] < cq.mask; }
    bool has_room(const Ledger& ledger) {
        return has_room(*ledger.qp->device.send_cq) && has_room(*ledger.qp->device.recv_cq);
    }

    void post_send(Ledger& ledger, uint32_t choice) {
        const bool datagram = ledger.options.type == IBV_QPT_UD, local = datagram || choice % 4 == 1;
        ibv_send_wr wr{.wr_id = ++last_id_, .send_flags = choice & 4 ? 0 : signaled};
        wr.opcode = local && !datagram ? IBV_WR_LOCAL_INV : IBV_WR_SEND;
        wr.wr.ud.ah = ah_;
        if (ledger.qp->post(wr)) return;
        ledger.sends.push_back({wr.wr_id, ledger.sends_posted++ & ledger.qp->device.sq.mask,
                                local ? 0 : ++ledger.messages, wr.send_flags != 0});
    }

    void post_receive(Ledger& ledger) {
        if (ledger.qp->try_receive(++last_id_)) return;
        const Ring& ring = ledger.options.srq ? rig_.kernel.srqs.begin()->second : ledger.qp->device.rq;
        ledger.receives[last_id_] = le64toh(ring.at(ledger.receives_posted++).header.index);
    }

    void serve_bystander() {
        if (!has_room(*bystander_->device.send_cq) || bystander_->try_send(bystander_posted_ + 1)) return;
        complete_messages(bystander_->device, ++bystander_posted_);
    }

    // It starts as one that could be true, and then any bytes but its colour may change.
    void write_some_cqe(Ledger& ledger, uint32_t choice) {
        const QueuePair& device = ledger.qp->device;
        const uint32_t skip = choice >> 2 & 3, status = choice >> 4 == 15 ? below(17) : 0;
        uint32_t type = IONIC_CQE_RECV + choice % 4 % 3, qp_num = device.sq.id;
        ionic_cqe cqe{.recv = {}, .status_or_length = htobe32(status)};
        if (type == IONIC_CQE_RECV && skip < ledger.receives.size()) {
            cqe.recv.index_time = htole64(std::next(ledger.receives.begin(), skip)->second);
        } else if (type == IONIC_CQE_MSN) {
            const auto beyond = ledger.claimed_msns.upper_bound(ledger.messages);
            cqe.send.msn = htobe32((beyond == ledger.claimed_msns.begin() ? 0 : *std::prev(beyond)) + 1 + skip);
        } else if (skip < ledger.sends.size()) {
            cqe.send.index_time = htole64(ledger.sends[skip].slot);
        }
        bool error = status;
        while (choice >> 4 == 14 && input_.ConsumeBool()) {
            const uint32_t at = below(offsetof(ionic_cqe, control) + 3), value = below(256);
            if (at < offsetof(ionic_cqe, control)) reinterpret_cast<uint8_t*>(&cqe)[at] = value;
            if (at == offsetof(ionic_cqe, control)) type = value % 8;
            if (at == offsetof(ionic_cqe, control) + 1) error = value % 2;
            if (at == offsetof(ionic_cqe, control) + 2) qp_num = 0xffffff - value;
        }
        if (type == IONIC_CQE_MSN) ledger.claimed_msns.insert(be32toh(cqe.send.msn) & 0xffffff);
        if (type == IONIC_CQE_NPG && !error) ledger.claimed_slots.insert(uint16_t(le64toh(cqe.send.index_time)));
        if (type == IONIC_CQE_RECV && !error) ledger.claimed_receives.insert(uint16_t(le64toh(cqe.recv.index_time)));
        const bool on_receive_cq = (type == IONIC_CQE_RECV) != (choice >> 4 == 13);
        write_cqe(on_receive_cq ? *device.recv_cq : *device.send_cq, cqe, qp_num, type, error);
    }

    void change_state(Ledger& ledger) {
        const uint32_t choice = below(6);
        QueuePair& device = ledger.qp->device;
        if (choice == 0) return ledger.qp->move_to(IBV_QPS_ERR);
        if (choice == 1 && device.state != IBV_QPS_ERR) return ledger.qp->move_to(IBV_QPS_RTS);
        if (choice == 2) device.state = IBV_QPS_ERR;
        if (choice == 3) EXPECT_EQ(ibv_req_notify_cq(ledger.options.send_cq, 0), 0);
        if (choice < 4) return;

        if (choice == 4) {
            ledger.qp->move_to(IBV_QPS_RESET);
            ledger.qp->connect();
        } else {
            rig_.destroy(ledger.qp->verbs);
            ledger.qp.emplace(rig_.make_qp(ledger.options));
        }
        ledger.sends.clear(), ledger.claimed_msns.clear(), ledger.claimed_slots.clear();
        ledger.claimed_receives.clear();
        ledger.sends_posted = ledger.messages = 0;
        if (!ledger.options.srq) ledger.receives.clear(), ledger.receives_posted = 0;
    }

    void poll() {
        const uint32_t which = below(cqs_.size());
        ibv_cq_ex* cq = cqs_[which];
        std::vector<ibv_wc> room(input_.PickValueInArray({300, 1, 3}));
        size_t count = 0;
        ibv_poll_cq_attr attr{};
        if (input_.ConsumeBool()) {
            count = ibv_poll_cq(ibv_cq_ex_to_cq(cq), room.size(), room.data());
        } else if (!ibv_start_poll(cq, &attr)) {
            do {
                room[count++] = {cq->wr_id, cq->status, ibv_wc_read_opcode(cq), 0, 0, {}, ibv_wc_read_qp_num(cq)};
                if (cq->read_completion_wallclock_ns) ibv_wc_read_completion_wallclock_ns(cq);
            } while (count < room.size() && !ibv_next_poll(cq));
            ibv_end_poll(cq);
        }
        for (size_t i = 0; i < count; ++i) account(room.at(i));
        if (count == room.size()) return;
        for (const auto& [pipeline, ring] : rig_.kernel.cqs.at(cq->handle)) read_[&ring] = ring.count;
    }

    void account(const ibv_wc& wc) {
        const bool success = wc.status == IBV_WC_SUCCESS;
        if (wc.qp_num == bystander_->verbs->qp_num) {
            EXPECT_EQ((Done{wc.wr_id, wc.status}), Done{++bystander_polled_});
            return;
        }
        const auto ledger = std::ranges::find(ledgers_, wc.qp_num, [](auto& each) { return each.qp->verbs->qp_num; });
        ASSERT_NE(ledger, ledgers_.end());
        if (const auto receive = ledger->receives.extract(wc.wr_id)) {
            EXPECT_TRUE(wc.opcode & IBV_WC_RECV);
            EXPECT_TRUE(!success || ledger->claimed_receives.extract(receive.mapped()));
            return;
        }
        auto& sends = ledger->sends;
        while (!sends.empty() && sends.front().id != wc.wr_id && !sends.front().signaled) sends.pop_front();
        ASSERT_TRUE(!sends.empty() && sends.front().id == wc.wr_id);
        const Ledger::Send send = sends.front();
        sends.pop_front();
        const auto msn = ledger->claimed_msns.lower_bound(send.msn);
        const bool claimed = send.msn ? msn != ledger->claimed_msns.end() && *msn <= ledger->messages
                                      : ledger->claimed_slots.contains(send.slot);
        EXPECT_TRUE(!success || (claimed && send.signaled));
    }

    FuzzedDataProvider& input_;
    Rig rig_;
    ibv_ah* ah_ = rig_.make_ah();
    std::array<ibv_cq_ex*, 2> cqs_{};
    std::map<const Ring*, uint32_t> read_;
    std::array<Ledger, 3> ledgers_;
    std::optional<Qp> bystander_;
    uint32_t bystander_posted_ = 0, bystander_polled_ = 0;
    uint64_t last_id_ = 0;
};

}  // namespace
}  // namespace rig

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    GTEST_FLAG_SET(throw_on_failure, true);
    FuzzedDataProvider input(data, size);
    rig::Session session(input);
    while (input.remaining_bytes()) session.step();
    session.finish();
    return 0;
}
