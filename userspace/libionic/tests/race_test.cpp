// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Proves that ThreadSanitizer would notice a missing lock: it passes these turns with a queue's lock, and not without.
#include "processes.hpp"
#include "rig.hpp"

namespace rig {
namespace {

// Relaxed atomics order nothing, so only the library's lock does.
void take_turns(const std::function<void()>& work) {
    std::atomic<unsigned> turn = 0;
    in_threads(2, [&](unsigned mine) {
        while (turn.load(std::memory_order_relaxed) != mine) std::this_thread::yield();
        work();
        turn.store(mine + 1, std::memory_order_relaxed);
    });
}

// A thread domain, or a single-threaded CQ, is the library's way to leave a lock out.
void post_in_turn(bool locked) {
    Rig rig;
    ibv_td_init_attr plain{};
    ibv_parent_domain_init_attr attr{rig.pd, rig.own(ibv_alloc_td(rig.context, &plain), ibv_dealloc_td)};
    ibv_pd* unlocked = rig.own(ibv_alloc_parent_domain(rig.context, &attr), ibv_dealloc_pd);
    const Qp qp = rig.make_qp({.pd = locked ? rig.pd : unlocked});
    take_turns([&] { qp.send(1); });
}

void poll_in_turn(bool locked) {
    Rig rig;
    ibv_cq_ex* cq = rig.make_cq({.cqe = 8,
                                 .comp_mask = IBV_CQ_INIT_ATTR_MASK_FLAGS,
                                 .flags = locked ? 0 : uint32_t{IBV_CREATE_CQ_ATTR_SINGLE_THREADED}});
    const Qp qp = rig.make_qp({.send_cq = ibv_cq_ex_to_cq(cq)});
    qp.send(1), qp.send(2), complete_messages(qp.device, 2);
    take_turns([&] {
        ibv_poll_cq_attr attr{};
        ASSERT_EQ(ibv_start_poll(cq, &attr), 0);
        ibv_end_poll(cq);
    });
}

TEST(Races, AreFoundWhereALockIsLeftOut) {
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    EXPECT_DEATH(post_in_turn(false), "data race.*ionic_post_send");
    EXPECT_DEATH(poll_in_turn(false), "data race.*start_busy_poll");
}

TEST(Races, AreNotFoundWhereItIsTaken) { post_in_turn(true), poll_in_turn(true); }

}  // namespace
}  // namespace rig

// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" const char* __tsan_default_options() { return "halt_on_error=1"; }
