// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Failures get the right status, queues flush in order, and every QP state behaves as the verbs manual says.
#include "support.hpp"

namespace tests {
namespace {

void expect_flushed(const Side& side, uint64_t first, uint64_t count) {
    for (uint64_t id = first; id < first + count; ++id) {
        const ibv_wc done = side.completion();
        EXPECT_EQ(std::tuple(done.wr_id, done.status), std::tuple(id, IBV_WC_WR_FLUSH_ERR));
    }
}

TEST(Failure, AnUnsignalledRequestFlushesAllLaterOnesInOrder) {
    for (const auto& [remote, status] : {std::pair{true, IBV_WC_REM_ACCESS_ERR}, {false, IBV_WC_LOC_PROT_ERR}}) {
        const Pair pair;
        for (uint64_t id = 0; id < 6; ++id) {
            Request write = pair.request(IBV_WR_RDMA_WRITE, 0, 8, id);
            write.send_flags = id == 1 ? IBV_SEND_SIGNALED : 0;
            if (id == 3) (remote ? write.wr.rdma.rkey : write.sge.lkey) ^= 1;
            write.post();
        }
        EXPECT_EQ(pair.near.success().wr_id, 1U);
        const ibv_wc failed = pair.near.completion();
        EXPECT_EQ(std::tuple(failed.wr_id, failed.status), std::tuple(3, status));
        expect_flushed(pair.near, 4, 2);
        EXPECT_EQ(pair.near.state(), IBV_QPS_ERR);
        pair.near.receive(0, 8, 9);
        expect_flushed(pair.near, 9, 1);
    }
}

TEST(Failure, AShortReceiveFailsBothSides) {
    const Pair pair;
    pair.far.receive(0, 5000, 1);
    pair.far.receive(0, 9000, 2);
    EXPECT_EQ(pair.run(pair.request(IBV_WR_SEND, 0, 5001)), IBV_WC_REM_INV_REQ_ERR);
    EXPECT_EQ(pair.far.completion().status, IBV_WC_LOC_LEN_ERR);
    expect_flushed(pair.far, 2, 1);
}

TEST(Failure, AnOperationThatTheQpDoesNotAllow) {
    const Pair pair({}, {.access = IBV_ACCESS_REMOTE_WRITE});
    EXPECT_EQ(pair.run(pair.request(IBV_WR_RDMA_READ, 0, 8)), IBV_WC_REM_INV_REQ_ERR);
    EXPECT_EQ(pair.far.event(), IBV_EVENT_QP_REQ_ERR);
}

TEST(Failure, RetriesRunOut) {
    const Pair unready({}, {.rnr_retries = 2});
    EXPECT_EQ(unready.run(unready.request(IBV_WR_SEND, 0, 8)), IBV_WC_RNR_RETRY_EXC_ERR);
    const Pair silent({}, {.timeout = 8, .retries = 2});
    silent.far.move_to(IBV_QPS_RESET);
    EXPECT_EQ(silent.run(silent.request(IBV_WR_RDMA_WRITE, 0, 8)), IBV_WC_RETRY_EXC_ERR);
}

TEST(Failure, AnOverrunCqRaisesItsEvent) {
    Pair pair;
    const auto tiny = own(ibv_create_cq(pair.near.context.get(), 1, nullptr, nullptr, 0), "ibv_create_cq");
    ibv_qp_init_attr_ex attributes = pair.near.qp_attributes();
    attributes.recv_cq = tiny.get();
    attributes.cap.max_recv_wr = 300;
    pair.near.qp = pair.near.make_qp(attributes);
    pair.far.move_to(IBV_QPS_RESET);
    pair.connect({.timeout = 10});
    for (int i = 0; i < 300; ++i) pair.near.receive(0, 8);
    do Request(IBV_WR_SEND, pair.far, pair.near, 0, 8).post();
    while (pair.far.completion().status == IBV_WC_SUCCESS);
    EXPECT_EQ(pair.near.event(), IBV_EVENT_CQ_ERR);
    EXPECT_EQ(pair.near.event(), IBV_EVENT_QP_FATAL);
    pair.near.qp.reset();
}

TEST(State, ErrorKeepsWhatSucceededAndFlushesTheRest) {
    const Pair pair;
    for (uint64_t id = 0; id < 4; ++id) pair.far.receive(0, 8, id);
    ASSERT_EQ(pair.run(pair.request(IBV_WR_SEND, 0, 8)), IBV_WC_SUCCESS);
    pair.far.move_to(IBV_QPS_ERR);
    EXPECT_EQ(pair.far.success().wr_id, 0U);
    expect_flushed(pair.far, 1, 3);
    EXPECT_TRUE(pair.far.stays_quiet());
}

TEST(State, AQpIsAsGoodAsNewAfterReset) {
    const Pair pair({.cap = {8, 8, 1, 1, 0}});
    for (const int messages : {1, 70, 64, 3}) {
        for (int i = 0; i < messages; ++i) pair.expect_traffic();
        // Leave completions unpolled and a request stuck.
        pair.far.receive(0, 8);
        for (int i = 0; i < 2; ++i) pair.request(IBV_WR_SEND, 0, 8).post();
        for (const Side* side : {&pair.near, &pair.far}) {
            if (messages % 2) side->move_to(IBV_QPS_ERR);
            side->move_to(IBV_QPS_RESET);
        }
        EXPECT_FALSE(verbs::poll(pair.near.cq.get(), 0ms) || verbs::poll(pair.far.cq.get(), 0ms));
        pair.connect();
    }
    pair.expect_traffic();
}

TEST(State, DrainingFinishesWhatStartedAndHoldsTheRest) {
    const Pair pair;
    const uint64_t naks = model::counter(0, "rnr_naks_received");
    pair.request(IBV_WR_SEND, 0, 8, 1).post();
    while (model::counter(0, "rnr_naks_received") == naks) continue;
    ibv_qp_attr attributes{.qp_state = IBV_QPS_SQD, .en_sqd_async_notify = 1};
    ASSERT_EQ(ibv_modify_qp(pair.near.qp.get(), &attributes, IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY), 0);
    pair.request(IBV_WR_RDMA_WRITE, 0, 8, 2).post();
    EXPECT_EQ(pair.near.event(quiet_time), std::nullopt);

    pair.far.receive(0, 8);
    EXPECT_EQ(pair.near.success().wr_id, 1U);
    EXPECT_EQ(pair.near.event(), IBV_EVENT_SQ_DRAINED);
    EXPECT_TRUE(pair.near.stays_quiet());
    pair.near.move_to(IBV_QPS_RTS);
    EXPECT_EQ(pair.near.success().wr_id, 2U);
}

TEST(State, TheFirstPacketInRtrIsAnnounced) {
    const Pair pair;
    pair.far.move_to(IBV_QPS_RESET);
    verbs::connect(pair.far.qp.get(), verbs::address_of(pair.near.qp.get()), {.state = IBV_QPS_RTR});
    pair.expect_traffic();
    EXPECT_EQ(pair.far.event(), IBV_EVENT_COMM_EST);
}

TEST(State, AQueryReturnsWhatWasSet) {
    const Pair pair({}, {.mtu = IBV_MTU_512, .psn = 77, .timeout = 17, .retries = 3, .rnr_retries = 5});
    pair.expect_traffic(1025);
    ibv_qp_attr found{};
    ibv_qp_init_attr initial{};
    ASSERT_EQ(ibv_query_qp(pair.far.qp.get(), &found, (IBV_QP_DEST_QPN << 1) - 1, &initial), 0);
    EXPECT_EQ(std::tuple(found.qp_state, found.path_mtu, found.sq_psn, found.rq_psn, found.dest_qp_num),
              std::tuple(IBV_QPS_RTS, IBV_MTU_512, 77, 80, pair.near.qp->qp_num));
    EXPECT_EQ(std::tuple(found.timeout, found.retry_cnt, found.rnr_retry, found.port_num, found.max_dest_rd_atomic),
              std::tuple(17, 3, 5, 1, 16));
    EXPECT_TRUE(std::ranges::equal(found.ah_attr.grh.dgid.raw, verbs::address_of(pair.near.qp.get()).gid.raw));
}

TEST(State, ARateLimitReachesTheDevice) {
    const Pair pair;
    ibv_qp_attr attributes{.rate_limit = 8000};
    ASSERT_EQ(ibv_modify_qp(pair.near.qp.get(), &attributes, IBV_QP_RATE_LIMIT), 0);
    EXPECT_EQ(model::qp(pair.near.qp.get()).rate_limit, 8000U);
    pair.expect_traffic(20000);
}

TEST(Notification, ArmingTakesEffectAtOnceAndOnlyOnce) {
    const Pair pair;
    for (int i = 0; i < 2; ++i) pair.far.receive(0, 8);
    ASSERT_EQ(ibv_req_notify_cq(pair.far.cq.get(), 0), 0);
    EXPECT_FALSE(pair.far.notified(quiet_time));
    ASSERT_EQ(pair.run(pair.request(IBV_WR_SEND, 0, 8)), IBV_WC_SUCCESS);
    EXPECT_TRUE(pair.far.notified());
    ASSERT_EQ(pair.run(pair.request(IBV_WR_SEND, 0, 8)), IBV_WC_SUCCESS);
    EXPECT_FALSE(pair.far.notified(quiet_time));
}

TEST(Notification, ASolicitedArmIgnoresOtherMessages) {
    const Pair pair;
    ASSERT_EQ(ibv_req_notify_cq(pair.far.cq.get(), 1), 0);
    pair.expect_traffic();
    EXPECT_FALSE(pair.far.notified(quiet_time));
    pair.far.receive(0, 8);
    Request send = pair.request(IBV_WR_SEND, 0, 8);
    send.send_flags |= IBV_SEND_SOLICITED;
    send.post();
    EXPECT_TRUE(pair.far.notified());
}

TEST(Notification, FlushesWakeASleeper) {
    const Pair pair;
    pair.near.receive(0, 8, 1);
    ASSERT_EQ(ibv_req_notify_cq(pair.near.cq.get(), 0), 0);
    pair.near.move_to(IBV_QPS_ERR);
    EXPECT_TRUE(pair.near.notified());
    expect_flushed(pair.near, 1, 1);
    EXPECT_TRUE(pair.near.stays_quiet());
    while (pair.near.notified(quiet_time)) continue;

    // The device has no part in this one.
    ASSERT_EQ(ibv_req_notify_cq(pair.near.cq.get(), 0), 0);
    EXPECT_FALSE(pair.near.notified(quiet_time));
    pair.request(IBV_WR_SEND, 0, 8, 2).post();
    EXPECT_EQ(pair.near.notified(on_our_driver() ? 10s : quiet_time), on_our_driver());
    expect_flushed(pair.near, 2, 1);
}

TEST(Notification, ThePortFollowsTheLink) {
    const Side side;
    model::command("link 0 down");
    EXPECT_EQ(side.event(), IBV_EVENT_PORT_ERR);
    model::command("link 0 up");
    std::optional<ibv_event_type> event;
    do event = side.event();
    while (event == IBV_EVENT_GID_CHANGE);
    EXPECT_EQ(event, IBV_EVENT_PORT_ACTIVE);
    shell("ping -c 1 -w 20 -I eth0 192.0.2.2");
}

TEST(OurDriver, ReportsThePortsSpeed) {
    uint64_t hundreds_of_megabits = 0;
    ASSERT_EQ(ibv_query_port_speed(Side().context.get(), 1, &hundreds_of_megabits), 0);
    EXPECT_EQ(hundreds_of_megabits, 4000U);
}

TEST(Timestamps, FollowTheOrderOfEventsAndTheWallClock) {
    const Pair pair({.wc_flags = IBV_WC_EX_WITH_COMPLETION_TIMESTAMP | IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK});
    uint64_t last_ticks = 0;
    for (int round = 0; round < 3; ++round) {
        pair.far.receive(0, 8);
        pair.request(IBV_WR_SEND, 0, 8).post();
        for (ibv_cq_ex* cq : {pair.far.cq_ex, pair.near.cq_ex}) {
            ibv_poll_cq_attr attributes{};
            while (ibv_start_poll(cq, &attributes) == ENOENT) continue;
            const uint64_t ticks = ibv_wc_read_completion_ts(cq);
            const std::chrono::nanoseconds wall(ibv_wc_read_completion_wallclock_ns(cq));
            ibv_end_poll(cq);
            EXPECT_GE(ticks, last_ticks + (cq == pair.far.cq_ex));
            EXPECT_LT(std::chrono::abs(std::chrono::system_clock::now().time_since_epoch() - wall), 30s);
            last_ticks = ticks;
        }
    }
}

// The driver is unloaded under a connection whose CQ ring is empty, partly written, just full, or on its second lap.
TEST(DeviceLoss, RequestsAreFlushedAndEverythingCanBeDestroyed) {
    {
        const Shape small{.cap = {4, 4, 1, 1, 0}};  // its CQ's rings have 256 slots
        std::array<Pair, 4> pairs{Pair(small), Pair(small), Pair(small), Pair(small)};
        const std::array<unsigned, 4> messages{0, 5, 256, 259};
        for (size_t i = 0; i < pairs.size(); ++i) {
            for (unsigned sent = 0; sent < messages[i]; ++sent) pairs[i].expect_traffic(1);
            pairs[i].far.receive(0, 1, 77);
        }
        const bool ours = on_our_driver();
        shell(ours ? "rmmod ionic_rdma_pci" : "rmmod ionic_rdma ionic");
        for (Pair& pair : pairs) {
            Side& side = pair.far;
            // Only our driver tells a program that does nothing but poll.
            if (!ours)
                while (side.event().value() != IBV_EVENT_DEVICE_FATAL) continue;
            const ibv_wc done = side.completion();
            EXPECT_EQ(std::pair(done.wr_id, done.status), std::pair(77UL, IBV_WC_WR_FLUSH_ERR));
            EXPECT_EQ(ibv_destroy_qp(side.qp.release()), 0);
            EXPECT_EQ(ibv_destroy_cq(side.cq.release()), 0);
            EXPECT_EQ(ibv_destroy_comp_channel(side.channel.release()), 0);
            EXPECT_EQ(ibv_dereg_mr(side.memory.mr.release()), 0);
        }
    }
    EXPECT_EQ(shell("cat /proc/$PPID/maps; ls -l /proc/$PPID/fd").find("infiniband"), std::string::npos);
    shell("load-driver");
}

}  // namespace
}  // namespace tests
