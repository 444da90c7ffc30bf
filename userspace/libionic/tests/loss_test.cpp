// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Proves that once the kernel has taken a context's device away, requests are flushed and everything can be destroyed,
// but neither before the device has let go of their memory.
#include <rdma/ib_user_verbs.h>

#include <future>

#include "rig.hpp"

namespace rig {
namespace {

using namespace std::chrono_literals;

class Loss : public testing::Test, protected Rig {
protected:
    Loss() : qp(make_qp()) {
        qp.send(1), qp.send(2), qp.receive(3);
        complete_messages(qp.device, 1);
    }

    void start_removal() {
        kernel.refuse = [](uint32_t) { return EIO; };
    }

    // The kernel has destroyed the objects by then.
    void end_removal() { kernel.registered = false; }

    ibv_async_event read_event(ibv_event_type type, void* object) {
        const ib_uverbs_async_event_desc sent{reinterpret_cast<uintptr_t>(object), type};
        ibv_async_event event{};
        EXPECT_EQ(write(kernel.event_pipe, &sent, sizeof sent), ssize_t{sizeof sent});
        EXPECT_EQ(ibv_get_async_event(context, &event), 0);
        return event;
    }

    // The two queues have no order between them.
    Dones poll_sorted() {
        Dones dones = poll();
        std::ranges::sort(dones, {}, &Done::id);
        return dones;
    }

    void expect_flushes() {
        EXPECT_EQ(poll_sorted(), (Dones{{1}, flushed(2), flushed(3)}));
        qp.send(4);
        EXPECT_EQ(poll(), Dones{flushed(4)});
    }

    void expect_wait(const std::function<void()>& call, const std::function<void()>& release) {
        auto caller = std::async(std::launch::async, call);
        EXPECT_EQ(caller.wait_for(20ms), std::future_status::timeout);
        release();
    }

    const Qp qp;
};

TEST_F(Loss, AFatalEventFlushesEveryQp) {
    destroy(make_qp().verbs);
    ibv_cq* other_cq = ibv_cq_ex_to_cq(make_cq({.cqe = 8}));
    make_qp({.send_cq = other_cq}).send(9);
    read_event(IBV_EVENT_DEVICE_FATAL, nullptr);
    expect_flushes();
    EXPECT_EQ(poll(1, other_cq), Dones{flushed(9)});
}

TEST_F(Loss, TheDriversLastCqeFlushesForAProgramThatOnlyPolls) {
    start_removal();
    write_cqe(*qp.device.send_cq, {}, 0xffffff, IONIC_CQE_ADMIN, true);
    expect_flushes();
}

TEST_F(Loss, ThatCqeMeansNothingFromALiveDevice) {
    write_cqe(*qp.device.send_cq, {}, 0xffffff, IONIC_CQE_ADMIN, true);
    EXPECT_EQ(poll(), Dones{{1}});
}

TEST_F(Loss, DrainingAQpEndsThoughTheMoveToErrorFails) {
    start_removal();
    ibv_qp_attr attr{.qp_state = IBV_QPS_ERR};
    expect_wait([&] { EXPECT_EQ(ibv_modify_qp(qp.verbs, &attr, IBV_QP_STATE), EIO); },
                [&] {
                    EXPECT_EQ(poll(), Dones{{1}});
                    end_removal();
                });
    EXPECT_EQ(poll_sorted(), (Dones{flushed(2), flushed(3)}));
}

TEST_F(Loss, AQueryFlushesToo) {
    start_removal(), end_removal();
    ibv_qp_attr attr;
    ibv_qp_init_attr init;
    EXPECT_EQ(ibv_query_qp(qp.verbs, &attr, IBV_QP_STATE, &init), EIO);
    expect_flushes();
}

TEST_F(Loss, EverythingCanBeDestroyedInTheUsualOrder) {
    ionic_dv_pd_set_sqcmb(pd, true, true, true);
    ibv_srq* srq = make_srq(4);
    make_qp({.srq = srq}), make_ah();
    char byte = 0;
    ASSERT_TRUE(own(ibv_reg_mr(pd, &byte, 1, 0), ibv_dereg_mr) && own(ibv_alloc_mw(pd, IBV_MW_TYPE_1), ibv_dealloc_mw));
    start_removal(), end_removal();
    EXPECT_EQ(ibv_destroy_cq(cq), EBUSY);
    EXPECT_EQ(ibv_destroy_srq(srq), EBUSY);
    EXPECT_EQ(ibv_dealloc_pd(pd), EBUSY);
    destroy_all();
    kernel.objects = 0;
}

TEST_F(Loss, DestroyingWaitsForTheEndOfTheRemoval) {
    start_removal();
    expect_wait([&] { destroy(qp.verbs); }, [&] { end_removal(); });
    --kernel.objects;
}

TEST_F(Loss, DestroyingStillWaitsForAcknowledgements) {
    ibv_srq* srq = make_srq(4);
    const std::pair<void*, ibv_async_event> unacknowledged[] = {{qp.verbs, read_event(IBV_EVENT_COMM_EST, qp.verbs)},
                                                                {srq, read_event(IBV_EVENT_SRQ_LIMIT_REACHED, srq)},
                                                                {cq, read_event(IBV_EVENT_CQ_ERR, cq)}};
    start_removal(), end_removal();
    for (auto [object, event] : unacknowledged) {
        expect_wait([&] { destroy(object); }, [&] { ibv_ack_async_event(&event); });
        --kernel.objects;
    }
}

TEST_F(Loss, ADriversOwnErrorLeavesTheObject) {
    kernel.refuse = [](uint32_t command) { return command == IB_USER_VERBS_CMD_DESTROY_QP ? EIO : 0; };
    EXPECT_EQ(ibv_destroy_qp(qp.verbs), EIO);
    EXPECT_EQ(poll(), Dones{{1}});
}

}  // namespace
}  // namespace rig
