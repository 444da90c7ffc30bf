// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// The device stalls, is reset or loses its driver, under a context that has queues mapped.
#include <fstream>
#include <future>

#include "fixture.hpp"

namespace {

using namespace std::chrono_literals;
using raw::page;

constexpr const char* timeout = "/sys/module/ionic_rdma_pci/parameters/admin_timeout_ms";

// Makes the admin queue deaf, for a driver that waits so many milliseconds for an answer.
void stall(int patience) {
    shell("echo " + std::to_string(patience) + " >" + timeout + "; modelctl set stall-admin=1");
}

void end_stall() { shell("modelctl set stall-admin=0"); }

class Recovery : public DriverTest {
protected:
    void SetUp() override {
        DriverTest::SetUp();
        request = context->qp_request(cq);
        request.driver.sq_cmb = IONIC_CMB_ENABLE | IONIC_CMB_REQUIRE;
        qp = context->create(request);
        ASSERT_EQ(qp.error, 0);
        ASSERT_EQ(context->reg(memory).error, 0);
        doorbells.emplace(page, PROT_WRITE, context->fd, context->info.dbell_offset);
        queue.emplace(page, PROT_WRITE, context->fd, qp.driver.sq_cmb_offset);
    }

    void TearDown() override {
        doorbells.reset();
        queue.reset();
        DriverTest::TearDown();
        std::ofstream(timeout) << 5000;
    }

    void expect_fatal_event() {
        std::optional<uint32_t> event;
        while ((event = context->next_event()) && event != IBV_EVENT_DEVICE_FATAL) continue;
        EXPECT_EQ(event, IBV_EVENT_DEVICE_FATAL);
    }

    // The old context is dead but harmless, and a new one works under the old name.
    void expect_new_device() {
        for (int patience = 300; patience && !is_new_and_up(); --patience) std::this_thread::sleep_for(100ms);
        ASSERT_TRUE(is_new_and_up());
        EXPECT_EQ(context->create(request).error, EIO);
        doorbells->data[0] = queue->data[0] = 1;  // a violation, if it still reached the device

        raw::Context fresh;
        const auto other = fresh.create(fresh.qp_request(fresh.create(fresh.cq_request())));
        EXPECT_EQ(fresh.connect(fresh.loopback(other)), 0);
        shell("ping -c 1 -w 20 -I 192.0.2.1 192.0.2.2");
    }

    static bool is_new_and_up() {
        return raw::attribute("cmb_used") == "0" && raw::attribute("ports/1/state") == "4: ACTIVE" &&
               raw::attribute("ports/1/gids/1").ends_with("c000:0201") && is_usable();
    }

    static bool is_usable() try {
        const raw::Context probe;
        return true;
    } catch (const std::system_error&) {
        return false;
    }

    raw::QpRequest request;
    raw::Qp qp;
    raw::Mapping memory{4 * page};
    std::optional<raw::Mapping> doorbells, queue;
};

TEST_F(Recovery, AfterAnAdminTimeout) {
    stall(300);
    EXPECT_EQ(context->reg(memory).error, EIO);
    end_stall();
    expect_fatal_event();
    expect_new_device();
}

TEST_F(Recovery, AfterAFunctionReset) {
    shell("echo 1 >$(realpath /sys/class/infiniband/ionic_0/device)/reset");
    expect_fatal_event();
    expect_new_device();
}

TEST_F(Recovery, AfterReloadingTheModule) {
    shell("rmmod ionic_rdma_pci");
    expect_fatal_event();
    shell("load-driver");
    expect_new_device();
}

// A driver that gave up on the command would have released the buffer that the device then writes.
TEST_F(Recovery, IsNotNeededForASlowStatisticsReply) {
    stall(100'000);
    auto counter = std::async(std::launch::async, raw::attribute, "ports/1/hw_counters/rx_icrc_errors");
    EXPECT_EQ(counter.wait_for(1200ms), std::future_status::timeout);
    end_stall();
    EXPECT_EQ(counter.get(), "0");
    EXPECT_EQ(context->destroy(qp), 0);
}

// More callers than the admin queue has room for, all asleep when the answers come.
TEST_F(Recovery, IsNotNeededForACrowd) {
    stall(100'000);
    std::vector<std::future<int>> callers(200);
    for (auto& caller : callers) caller = std::async(std::launch::async, [&] { return context->reg(memory).error; });
    EXPECT_EQ(callers.back().wait_for(200ms), std::future_status::timeout);
    end_stall();
    for (auto& caller : callers) EXPECT_EQ(caller.get(), 0);
}

}  // namespace
