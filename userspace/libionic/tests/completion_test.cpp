// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Proves that CQEs become the right completions however the device orders, merges or omits them, that failed QPs
// flush in order and can be used again, that nonsense from the device does no harm, and that a CQ never looks full.
#include <rdma/ib_user_verbs.h>

#include "ionic-fields.hpp"
#include "rig.hpp"

namespace rig {
namespace {

constexpr uint32_t marker = IONIC_STATUS_FLUSHED;

void send_datagram(Rig& rig, const Qp& qp, uint64_t id, unsigned flags = signaled) {
    ibv_send_wr wr{.wr_id = id, .opcode = IBV_WR_SEND, .send_flags = flags};
    wr.wr.ud.ah = rig.make_ah();
    EXPECT_EQ(qp.post(wr), 0);
}

TEST(Completion, SendsReportTheirOwnOpcodeAndLength) {
    Rig rig;
    const Qp qp = rig.make_qp();
    ibv_sge sge{local_address, 999, lkey};
    for (uint32_t i = 0; i <= qp.device.sq.mask; ++i) {
        EXPECT_EQ(qp.post({0, nullptr, &sge, 1, IBV_WR_RDMA_READ, signaled}), 0);
        complete_messages(qp.device, i + 1);
        const ibv_wc wc = rig.poll_whole().at(0);
        EXPECT_EQ(std::tie(wc.opcode, wc.byte_len, wc.qp_num), std::tuple(IBV_WC_RDMA_READ, 999U, qp.verbs->qp_num));
    }
    qp.send(1, signaled, IBV_WR_ATOMIC_FETCH_AND_ADD);
    qp.send(2, signaled, IBV_WR_LOCAL_INV);
    complete_slot(qp.device, 1);
    EXPECT_EQ(rig.poll(), Dones{}) << "in order";
    complete_messages(qp.device, qp.device.sq.mask + 2);
    const auto wcs = rig.poll_whole();
    EXPECT_EQ(std::tie(wcs.at(0).opcode, wcs.at(0).byte_len), std::tuple(IBV_WC_FETCH_ADD, 8U));
    EXPECT_EQ(std::tie(wcs.at(1).opcode, wcs.at(1).byte_len), std::tuple(IBV_WC_LOCAL_INV, 0U));
}

TEST(Completion, MessageNumbersWrap) {
    Rig rig;
    const Qp qp = rig.make_qp({.cap = {60000, 1, 1, 1, 0}});
    std::vector<ibv_send_wr> list(60000);
    for (size_t i = 1; i < list.size(); ++i) list[i - 1].next = &list[i];
    list.back().send_flags = signaled;
    for (uint32_t sent = 0; sent < 17'000'000;) {
        list.back().wr_id = sent += list.size();
        ASSERT_EQ(qp.post(list[0]), 0);
        complete_messages(qp.device, sent);
        ASSERT_EQ(rig.poll(), Dones{{sent}});
    }
}

TEST(Completion, ReceivesCarryTheirDetailsInAnyOrder) {
    Rig rig;
    const Qp qp = rig.make_qp(), datagrams = rig.make_qp({.type = IBV_QPT_UD});
    for (uint32_t operation = 0; operation < 4; ++operation) qp.receive(10 + operation);
    const auto complete = [&](const Qp& on, uint32_t index, uint32_t source) {
        complete_receive(on.device, index, 0, 77,
                         {.source = htobe32(source), .vlan = htobe16(0xa005), .operand = htobe32(0xa1b2c3d4)});
        const ibv_wc wc = rig.poll_whole().at(0);
        return std::tuple(wc.wr_id, wc.opcode, wc.byte_len, wc.wc_flags, wc.imm_data, wc.src_qp, wc.sl);
    };
    const __be32 immediate = htobe32(0xa1b2c3d4);
    using Fields = decltype(complete(qp, 0, 0));
    EXPECT_EQ(complete(qp, 2, 2 << 24), Fields(12, IBV_WC_RECV, 77, IBV_WC_WITH_IMM, immediate, 0, 0));
    EXPECT_EQ(complete(qp, 0, 0), Fields(10, IBV_WC_RECV, 77, 0, 0, 0, 0));
    EXPECT_EQ(complete(qp, 3, 3 << 24), Fields(13, IBV_WC_RECV_RDMA_WITH_IMM, 77, IBV_WC_WITH_IMM, immediate, 0, 0));
    EXPECT_EQ(complete(qp, 1, 1 << 24), Fields(11, IBV_WC_RECV, 77, IBV_WC_WITH_INV, 0xa1b2c3d4, 0, 0));
    datagrams.receive(20);
    EXPECT_EQ(complete(datagrams, 0, IONIC_RECV_IPV4 | 0x123456),
              Fields(20, IBV_WC_RECV, 77, IBV_WC_GRH, 0, 0x123456, 5));
}

TEST(Completion, ExtendedPollingGivesEachRequestItsOwnTime) {
    Rig rig;
    ibv_cq_ex* cq = rig.make_cq({.cqe = 16, .wc_flags = IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK});
    *rig.kernel.clock = {.nanoseconds = 5000, .ticks = (1ULL << 48) + 200, .mult = 512, .shift = 8, .mask = UINT64_MAX};
    const Qp qp = rig.make_qp({.send_cq = ibv_cq_ex_to_cq(cq)});
    qp.send(1, signaled, IBV_WR_LOCAL_INV), qp.send(2), qp.send(3), qp.receive(4), qp.receive(5);
    complete_messages(qp.device, 1, 0, 200);
    complete_slot(qp.device, 0, 0, 100);
    complete_messages(qp.device, 2, 0, 300);
    complete_receive(qp.device, 0, 0, 8, {.index_time = htole64(400 << 16)});
    complete_receive(qp.device, 1);

    std::map<uint64_t, std::pair<uint64_t, uint64_t>> times;
    ibv_poll_cq_attr attr{};
    for (int error = ibv_start_poll(cq, &attr); !error; error = ibv_next_poll(cq))
        times[cq->wr_id] = {ibv_wc_read_completion_ts(cq), ibv_wc_read_completion_wallclock_ns(cq)};
    ibv_end_poll(cq);
    const decltype(times) expected{{1, {100, 4800}}, {2, {200, 5000}}, {3, {300, 5200}}, {4, {400, 5400}}, {5, {0, 0}}};
    EXPECT_EQ(times, expected) << "a CQE without ticks has no time";

    write_cqe(*qp.device.send_cq, {}, qp.verbs->qp_num, 7, false);
    EXPECT_EQ(ibv_start_poll(cq, &attr), ENOENT);
    attr.comp_mask = 1;
    EXPECT_EQ(ibv_start_poll(cq, &attr), EINVAL);
}

TEST(Completion, ABusyPipelineDoesNotStarveTheOther) {
    Rig rig;
    const Qp busy = rig.make_qp(), quiet = rig.make_qp();
    ASSERT_NE(busy.device.send_cq, quiet.device.send_cq);
    quiet.send(1);
    complete_messages(quiet.device, 1);
    ibv_wc wc{};
    for (uint32_t msn = 1; msn <= 100 && !wc.wr_id; ++msn) {
        busy.send(0);
        complete_messages(busy.device, msn);
        EXPECT_EQ(ibv_poll_cq(rig.cq, 1, &wc), 1);
    }
    EXPECT_EQ(wc.wr_id, 1U);
}

TEST(Flush, UnsignalledFailurePolledOneAtATimeWithNoMarker) {
    Rig rig;
    ibv_cq* recv_cq = ibv_cq_ex_to_cq(rig.make_cq({.cqe = 16}));
    const Qp qp = rig.make_qp({.recv_cq = recv_cq});
    qp.send(1), qp.send(2, 0), qp.send(3, 0), qp.send(4), qp.receive(5), qp.receive(6);
    complete_receive(qp.device, 0);
    complete_messages(qp.device, 2, IONIC_STATUS_REMOTE_ACCESS);
    EXPECT_EQ(rig.poll(1), (Dones{{1}, {2, IBV_WC_REM_ACCESS_ERR}, flushed(3), flushed(4)}));
    EXPECT_EQ(rig.poll(1, recv_cq), (Dones{{5}, flushed(6)}));
    qp.send(7, 0), qp.receive(8);
    EXPECT_EQ(rig.poll(1), Dones{flushed(7)});
    EXPECT_EQ(rig.poll(1, recv_cq), Dones{flushed(8)});
}

TEST(Flush, MovingToErrorKeepsEarlierSuccesses) {
    Rig rig;
    const Qp qp = rig.make_qp();
    for (const int id : {1, 2, 3, 4}) qp.receive(id);
    complete_receive(qp.device, 2);
    complete_receive(qp.device, 0);
    qp.move_to(IBV_QPS_ERR);
    EXPECT_EQ(rig.poll(1), (Dones{{3}, {1}, flushed(2), flushed(4)}));
}

TEST(Flush, LocalErrorBehindAnUnfinishedRequest) {
    enum Sequel { acknowledged, marked, silent };
    for (const Sequel sequel : {acknowledged, marked, silent}) {
        Rig rig;
        const Qp qp = rig.make_qp();
        qp.send(1), qp.send(2), qp.send(3);
        if (sequel == silent) qp.device.state = IBV_QPS_ERR;
        complete_slot(qp.device, 1, IONIC_STATUS_LOCAL_PROTECTION);
        EXPECT_TRUE(sequel == silent || rig.poll().empty());
        if (sequel == acknowledged) complete_messages(qp.device, 1);
        if (sequel == marked) complete_slot(qp.device, 0, marker);
        EXPECT_EQ(rig.poll(),
                  (Dones{sequel == acknowledged ? Done{1} : flushed(1), {2, IBV_WC_LOC_PROT_ERR}, flushed(3)}));
    }
}

TEST(Flush, StartsFromAnAsynchronousEventOrAQuery) {
    Rig rig;
    const Qp told = rig.make_qp(), asked = rig.make_qp();
    told.receive(1), asked.receive(2);
    told.device.state = asked.device.state = IBV_QPS_ERR;
    const ib_uverbs_async_event_desc sent{uintptr_t(told.verbs), IBV_EVENT_QP_ACCESS_ERR};
    ibv_async_event event;
    EXPECT_EQ(write(rig.kernel.event_pipe, &sent, sizeof sent), ssize_t{sizeof sent});
    EXPECT_EQ(ibv_get_async_event(rig.context, &event), 0);
    EXPECT_EQ(rig.poll(), Dones{flushed(1)});
    ibv_qp_attr attr;
    ibv_qp_init_attr init;
    EXPECT_EQ(ibv_query_qp(asked.verbs, &attr, IBV_QP_STATE, &init), 0);
    EXPECT_EQ(rig.poll(), Dones{flushed(2)});
}

TEST(Flush, DatagramSendsResumeAfterSqe) {
    for (const bool polled_first : {false, true}) {
        Rig rig;
        const Qp qp = rig.make_qp({.type = IBV_QPT_UD});
        qp.receive(9);
        for (const int id : {1, 2, 3}) send_datagram(rig, qp, id, 0);
        complete_slot(qp.device, 0);
        complete_slot(qp.device, 1, IONIC_STATUS_LOCAL_LENGTH);
        complete_slot(qp.device, 0, marker);
        if (!polled_first) qp.move_to(IBV_QPS_RTS), send_datagram(rig, qp, 4);
        EXPECT_EQ(rig.poll(), (Dones{{2, IBV_WC_LOC_LEN_ERR}, flushed(3)}));
        if (polled_first) qp.move_to(IBV_QPS_RTS), send_datagram(rig, qp, 4);
        complete_slot(qp.device, 3);
        complete_receive(qp.device, 0);
        EXPECT_EQ(rig.poll(), (Dones{{4}, {9}}));
    }
}

TEST(Flush, RaisesAnEventWhereTheDriverCan) {
    for (const unsigned can : {0, 1}) {
        Host host;
        host.device.rsvd = can ? IONIC_CTX_RAISES_EVENTS : 0;
        Rig rig(host);
        const Qp qp = rig.make_qp();
        qp.move_to(IBV_QPS_ERR);
        qp.send(1);
        EXPECT_EQ(rig.poll(), Dones{flushed(1)});
        EXPECT_EQ(ibv_req_notify_cq(rig.cq, 1), 0);
        EXPECT_EQ(rig.kernel.events_raised, 0U);
        qp.send(2), qp.send(3);
        EXPECT_EQ(rig.kernel.events_raised, can);
    }
}

TEST(Flush, ResetAndDestroyDropOnlyTheirOwnCompletions) {
    Host host;
    host.device.udma_count = 1;
    Rig rig(host);
    const Qp reset = rig.make_qp(), kept = rig.make_qp(), destroyed = rig.make_qp();
    for (uint32_t i = 0; i < 3; ++i)
        for (const Qp* qp : {&reset, &kept, &destroyed}) qp->send(i), complete_messages(qp->device, i + 1);
    reset.move_to(IBV_QPS_ERR), destroyed.move_to(IBV_QPS_ERR);
    reset.move_to(IBV_QPS_RESET), reset.connect(), reset.send(7);
    rig.destroy(destroyed.verbs);
    EXPECT_EQ(rig.poll(), (Dones{{0}, {1}, {2}}));
    complete_messages(reset.device, 1);
    EXPECT_EQ(rig.poll(), Dones{{7}});
}

TEST(Malformed, NeverSucceedsOrBlocksAnotherQp) {
    Host host;
    host.device.udma_count = 1;
    Rig rig(host);
    const Qp qp = rig.make_qp(), other = rig.make_qp();
    qp.send(0);
    complete_messages(qp.device, 1);
    EXPECT_EQ(rig.poll(), Dones{{0}});
    qp.send(1), qp.send(2, signaled, IBV_WR_LOCAL_INV), qp.receive(3), other.send(4);

    for (const uint32_t msn : {1U, 0U, 3U, qp.device.sq.mask + 3, 0xffffffU}) complete_messages(qp.device, msn);
    for (const uint32_t slot : {0U, 1U, 3U, qp.device.sq.mask + 3}) complete_slot(qp.device, slot);
    for (const uint32_t index : {1U, qp.device.rq.mask + 1, 0xffffU}) complete_receive(qp.device, index);
    for (const uint32_t type : {0, 4, 5, 6, 7}) write_cqe(*qp.device.send_cq, {}, qp.verbs->qp_num, type, type % 2);
    for (const uint32_t type : {1, 2, 3}) write_cqe(*qp.device.send_cq, {}, 0xabcdef, type, false);
    complete_messages(other.device, 1);
    EXPECT_EQ(rig.poll(), Dones{{4}});

    complete_receive(qp.device, 0, 0, 8, {.source = htobe32(ionic::field_prep(IONIC_RECV_OPERATION, 9))});
    complete_receive(qp.device, 0);
    EXPECT_EQ(rig.poll(), (Dones{{3, IBV_WC_GENERAL_ERR}}));
    write_cqe(*qp.device.send_cq, {.send = {.msn = htobe32(2)}}, qp.verbs->qp_num, IONIC_CQE_MSN, true);
    EXPECT_EQ(rig.poll(), (Dones{{1, IBV_WC_GENERAL_ERR}, flushed(2)})) << "an error with the status of a success";
}

TEST(Malformed, AnErrorThatNamesNoRequestStopsTheQpBeforeItsBuffersGoBack) {
    for (const auto lie : {+[](const QueuePair& qp) { complete_messages(qp, 77, IONIC_STATUS_REMOTE_ACCESS); },
                           +[](const QueuePair& qp) { complete_slot(qp, 7, IONIC_STATUS_LOCAL_LENGTH); },
                           +[](const QueuePair& qp) { complete_receive(qp, 7, IONIC_STATUS_LOCAL_LENGTH); }}) {
        Rig rig;
        const Qp qp = rig.make_qp();
        qp.send(1), qp.receive(1);
        lie(qp.device);
        EXPECT_EQ(rig.poll(), (Dones{flushed(1), flushed(1)}));
        EXPECT_EQ(qp.device.state, IBV_QPS_ERR);
    }
}

TEST(Srq, AnUnfinishedReceiveBlocksNoOther) {
    Rig rig;
    ibv_srq* srq = rig.make_srq(32);
    const Qp slow = rig.make_qp({.srq = srq}), fast = rig.make_qp({.srq = srq});
    const Ring& ring = rig.kernel.srqs.at(srq->handle);
    const auto index_at = [&](uint32_t position) { return le64toh(ring.at(position).header.index); };
    EXPECT_EQ(hex(&slow.device.request.rq, sizeof(ionic_qdesc)), "0000000000000000 0000000000000000");
    for (uint32_t id = 0; id < 32; ++id) fast.receive(id);
    EXPECT_EQ(rig.kernel.doorbells[cq_qtype], uint64_t{ring.id} << 24 | 3 << 16 | 32);
    for (uint32_t id = 1; id < 500; ++id) {
        EXPECT_EQ(index_at(id) == (id & ring.mask), (id & ring.mask) != 0) << "the slot number, whenever that is free";
        complete_receive(fast.device, index_at(id));
        EXPECT_EQ(rig.poll(), Dones{{id}});
        fast.receive(id + 31);
    }
    slow.send(1000);
    complete_receive(slow.device, 0, marker);
    EXPECT_EQ(rig.poll(), (Dones{flushed(0), flushed(1000)})) << "and none of the SRQ's other receives";
}

TEST(Srq, GetsBackTheRoomOfDroppedCompletions) {
    Rig rig;
    ibv_srq* srq = rig.make_srq(8);
    const Qp qp = rig.make_qp({.srq = srq}), other = rig.make_qp({.srq = srq});
    ibv_recv_wr wr{}, *bad;
    EXPECT_EQ(ibv_post_recv(qp.verbs, &wr, &bad), EINVAL);
    for (uint32_t id = 0; id < rig.kernel.srqs.at(srq->handle).mask; ++id) qp.receive(id);
    complete_receive(qp.device, 5);
    EXPECT_EQ(other.try_receive(0), ENOMEM);
    rig.destroy(qp.verbs);
    EXPECT_EQ(other.try_receive(0), 0);
    EXPECT_EQ(other.try_receive(0), ENOMEM);
}

// Entries that the device takes to be in use, when only one ring is.
uint32_t occupied(const Rig& rig, const Ring& cq) { return (cq.count - rig.kernel.doorbells[cq_qtype]) & cq.mask; }

TEST(CqSpace, IsReportedRarelyButLeavesRoomForAllCompletionsAndMarkers) {
    for (const uint32_t entries : {1, 27, 400, 923, 40000}) {
        Host host;
        host.device.udma_count = 1;
        Rig rig(host);
        ibv_cq* cq = ibv_cq_ex_to_cq(rig.make_cq({.cqe = entries}));
        const uint32_t qps = std::clamp(entries / 2, 1U, 460U);
        for (uint32_t i = 1; i < qps; ++i) rig.make_qp({.send_cq = cq});
        const Qp qp = rig.make_qp({.send_cq = cq});
        const Ring& ring = *qp.device.send_cq;
        uint32_t most = 0, reports = 0;
        for (uint32_t msn = 1; msn <= 2 * ring.mask; ++msn) {
            qp.send(0, 0);
            complete_messages(qp.device, msn);
            rig.poll(1, cq);
            most = std::max(most, occupied(rig, ring));
            reports += !occupied(rig, ring);
        }
        EXPECT_LE(most + entries + 2 * qps, ring.mask);
        EXPECT_LE(reports, 20U);
    }
}

TEST(CqSpace, MarkersOfQpsMovedToErrorNeverFillAnUnpolledCq) {
    Host host;
    host.device.udma_count = 1;
    Rig rig(host);
    ibv_cq* cq = ibv_cq_ex_to_cq(rig.make_cq({.cqe = 4}));
    Dones expected;
    for (uint32_t id = 0; id < 300; ++id) {
        const Qp qp = rig.make_qp({.send_cq = cq});
        if (id % 100 == 0) qp.receive(id), expected.push_back(flushed(id));
        ASSERT_LE(occupied(rig, *qp.device.send_cq) + 2, qp.device.send_cq->mask);
        complete_slot(qp.device, 0, marker), complete_receive(qp.device, 0, marker);
        qp.move_to(IBV_QPS_ERR);
    }
    Dones dones = rig.poll(16, cq);
    std::ranges::sort(dones, {}, &Done::id);
    EXPECT_EQ(dones, expected);
}

#ifdef __x86_64__
TEST(Arming, ReportsAndArmsEachRingAtOnce) {
    Rig rig;
    const Qp qp = rig.make_qp();
    qp.send(1);
    complete_messages(qp.device, 1);
    rig.poll();
    const auto word = [&](unsigned pipeline, uint64_t ring, uint64_t index) {
        return uint64_t{cq_qtype} << 56 | uint64_t{rig.kernel.cqs[rig.cq->handle][pipeline].id} << 24 | ring << 16 |
               index;
    };
    const Trace traced = trace([&] {
        for (const int solicited : {0, 1, 0}) ibv_req_notify_cq(rig.cq, solicited);
    });
    EXPECT_EQ(traced.doorbells, (std::vector{word(0, 0, 1), word(0, 1, 1), word(1, 1, 1), word(0, 2, 1), word(1, 2, 1),
                                             word(0, 1, 2), word(1, 1, 2)}));
}
#endif

TEST(Arming, NeedsAChannel) {
    Rig rig;
    EXPECT_EQ(ibv_req_notify_cq(ibv_cq_ex_to_cq(rig.make_cq({.cqe = 1})), 0), EINVAL);
}

}  // namespace
}  // namespace rig
