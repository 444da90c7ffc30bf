// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Proves that threads may share queues in every way that verbs allows, with and without membarrier(2).
#include <sys/syscall.h>

#include <mutex>
#include <thread>

#include "processes.hpp"
#include "rig.hpp"

namespace rig {
namespace {

// Posters share one QP and pollers its CQ, while a device follows the doorbell and another thread makes QPs.
// Every request must complete exactly once.
void share_everything(uint32_t each) {
    constexpr uint32_t posters = 3, pollers = 2;
    const uint32_t total = posters * each;
    Rig rig;
    const Qp qp = rig.make_qp({.cap = {255, 1, 1, 1, 0}});
    std::vector<std::atomic<uint8_t>> seen(total);
    std::atomic<uint32_t> completed = 0;

    const auto post = [&](uint32_t first) {
        for (uint32_t id = first; id < first + each; ++id)
            while (id % 2 ? qp.try_send(id) : (ibv_wr_start(qp.ex), qp.add_write(id), ibv_wr_complete(qp.ex)))
                std::this_thread::yield();
    };
    const auto poll = [&] {
        for (ibv_wc wcs[7]; completed < total;) {
            const int count = ibv_poll_cq(rig.cq, 7, wcs);
            for (int i = 0; i < count; ++i) seen[wcs[i].wr_id] += wcs[i].status == IBV_WC_SUCCESS, ++completed;
            if (!count) std::this_thread::yield();
        }
    };
    const auto play_device = [&] {
        for (uint32_t msn = 0; msn < total; std::this_thread::yield())
            while ((msn ^ rig.kernel.doorbells[sq_qtype]) & qp.device.sq.mask) complete_messages(qp.device, ++msn);
    };
    in_threads(posters + pollers + 2, [&](unsigned role) {
        if (role < posters) return post(role * each);
        if (role < posters + pollers) return poll();
        if (role == posters + pollers) return play_device();
        for (int i = 0; i < 5; ++i) rig.destroy(rig.make_qp().verbs);
    });
    EXPECT_EQ(std::count(seen.begin(), seen.end(), 1), total);
}

// A post that races with the start of a flush must not be left outstanding.
void race_posts_with_failure() {
    Rig rig;
    for (int round = 0; round < 100; ++round) {
        const Qp qp = rig.make_qp({.cap = {1000, 1000, 1, 1, 0}});
        size_t flushes = 0;
        in_threads(2, [&](unsigned role) {
            for (int i = 0; role && i < 1000; ++i) qp.send(i), qp.receive(i);
            if (!role) complete_slot(qp.device, 0, IONIC_STATUS_FLUSHED), flushes = rig.poll().size();
        });
        EXPECT_EQ(flushes + rig.poll().size(), 2000U);
        rig.destroy(qp.verbs);
    }
}

TEST(Threads, ShareAQpAndItsCqWhileLocksChangeHands) {
    for (int round = 0; round < 20; ++round) share_everything(300);
    share_everything(20000);
}

// `intrude` must wait for `leave`, which comes from the thread that called `enter`.
void expect_exclusion(const std::function<void()>& enter, const std::function<void()>& leave,
                      const std::function<void()>& intrude) {
    std::atomic<bool> intruded = false;
    enter();
    const std::jthread intruder([&] { intrude(), intruded = true; });
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    EXPECT_FALSE(intruded);
    leave();
}

TEST(Threads, AHolderKeepsOthersOutWhoeverOwnsTheLock) {
    Rig rig;
    ibv_cq_ex* cq = rig.make_cq({.cqe = 64});
    ibv_cq* plain = ibv_cq_ex_to_cq(cq);
    const Qp qp = rig.make_qp({.send_cq = plain});
    for (uint32_t turn = 1; turn <= 4; ++turn) {
        expect_exclusion([&] { ibv_wr_start(qp.ex), qp.add_write(1); }, [&] { ibv_wr_complete(qp.ex); },
                         [&] { qp.send(2); });
        complete_messages(qp.device, 2 * turn);
        ibv_poll_cq_attr attr{};
        const auto start_poll = [&] { EXPECT_EQ(ibv_start_poll(cq, &attr), 0); };
        expect_exclusion(
            start_poll, [&] { ibv_end_poll(cq); },
            [&] {
                if (turn % 2) rig.make_qp({.send_cq = plain});
                EXPECT_EQ(rig.poll(1, plain), Dones{{2}});
            });
    }
}

TEST(Threads, PostsThatRaceWithAFailureAreFlushed) { race_posts_with_failure(); }

TEST(Threads, WorkWhereMembarrierIsForbidden) {
    in_new_process([] {
        filter_system_calls(SYS_membarrier, SECCOMP_RET_ERRNO | EPERM, SECCOMP_RET_ALLOW);
        share_everything(5000);
        race_posts_with_failure();
    });
}

TEST(Threads, AnOpenBatchOrPollBlocksNothingElse) {
    Rig rig;
    ibv_cq_ex* cq = rig.make_cq({.cqe = 64, .channel = rig.channel});
    ibv_cq* plain = ibv_cq_ex_to_cq(cq);
    const Qp qp = rig.make_qp({.send_cq = plain}), neighbour = rig.make_qp({.send_cq = plain});
    // Enough threads in turn that the locks end up with no owner, and so would block their own holder.
    in_threads(6, [&](unsigned) { qp.send(0, 0); });
    std::mutex turn;
    uint32_t msn = 0;
    in_threads(6, [&](unsigned) {
        const std::lock_guard guard(turn);
        complete_messages(qp.device, ++msn), rig.poll(1, plain);
    });

    ibv_wr_start(qp.ex);
    qp.add_write(1);
    in_threads(1, [&](unsigned) { neighbour.send(2), complete_messages(neighbour.device, 1); });
    EXPECT_EQ(rig.poll(1, plain), Dones{{2}});
    EXPECT_EQ(ibv_wr_complete(qp.ex), 0);

    complete_messages(qp.device, 7, IONIC_STATUS_RETRIES_EXCEEDED);
    ibv_poll_cq_attr attr{};
    ASSERT_EQ(ibv_start_poll(cq, &attr), 0);
    qp.send(3);
    EXPECT_EQ(ibv_req_notify_cq(plain, 0), 0);
    rig.destroy(neighbour.verbs);
    EXPECT_EQ(ibv_next_poll(cq), 0);
    EXPECT_EQ((Done{cq->wr_id, cq->status}), flushed(3));
    ibv_end_poll(cq);
}

}  // namespace
}  // namespace rig
