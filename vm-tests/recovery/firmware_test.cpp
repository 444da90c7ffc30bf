// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// When the firmware or the function fails, applications hear of it and can close, their memory is safe, and the
// driver comes back by itself. Nonsense from the device does no harm that a truthful restart does not mend.
#include <linux/pci_regs.h>

#include <format>

#include "traffic.hpp"

namespace tests {
namespace {

// A request to NIC 0, and its refusal, have crossed both GSI QPs.
bool connection_manager_answers(unsigned seconds = 30) {
    const std::string output =
        shell(std::format("timeout {} rping -c -C 1 -I 192.0.2.2 -a 192.0.2.1 2>&1 || true", seconds));
    return output.find("REJECTED") != std::string::npos;
}

// How often the kernel's log says so.
unsigned logged(const std::string& text) { return std::stoul(shell("dmesg | grep -c '" + text + "' || true")); }

class Firmware : public FaultTest {
protected:
    // The near side is on the NIC that fails. Returns whether any byte arrives, whatever the far side is told.
    static bool far_side_writes(const Pair& pair) {
        std::ranges::fill(pair.near.memory.first(100), 0);
        scribble(pair.far.memory.first(100), 1);
        Request(IBV_WR_RDMA_WRITE, pair.far, pair.near, 0, 100).post();
        std::ignore = pair.far.completion();
        return !all_zero(pair.near.memory.first(100));
    }

    static void expect_clean_close(Side& side) {
        EXPECT_EQ(ibv_destroy_qp(side.qp.release()), 0);
        EXPECT_EQ(ibv_destroy_cq(side.cq.release()), 0);
        EXPECT_EQ(ibv_destroy_comp_channel(side.channel.release()), 0);
        EXPECT_EQ(ibv_dereg_mr(side.memory.mr.release()), 0);
        EXPECT_EQ(ibv_dealloc_pd(side.base_pd.release()), 0);
        EXPECT_EQ(ibv_close_device(side.context.release()), 0);
    }

    // The application closes while the device is still away, and a new one works once it is back.
    static void survive(const std::function<void()>& fault, const std::function<void()>& repair = [] {}) {
        Pair pair({.sq = Place::express}, {.timeout = 10});
        ASSERT_TRUE(far_side_writes(pair));
        fault();
        await_fatal_event(pair.near.context.get());
        EXPECT_FALSE(far_side_writes(pair));
        expect_clean_close(pair.near);
        repair();
        await_health();
        Pair({.sq = Place::express}).expect_traffic();
    }
};

class Host : public Firmware {
protected:
    // As the root port reports it.
    void inject_pci_error(uint32_t status) const {
        struct {
            uint8_t bus, slot, function;
            uint32_t uncorrectable, correctable, header[4], domain;
        } error{};
        const std::string port = nic.function.parent_path().filename();
        error.slot = std::stoul(port.substr(8, 2), nullptr, 16);
        error.function = port.back() - '0';
        error.uncorrectable = status;
        shell("modprobe aer_inject");
        verbs::check(write_line("/dev/aer_inject", {reinterpret_cast<const char*>(&error), sizeof error}),
                     "aer_inject");
    }
};

TEST_F(Firmware, Restarts) {
    survive([&] { nic.tell("firmware # restart"); });
    EXPECT_TRUE(connection_manager_answers());
}

// Its queues stay live, so only the driver's own doing keeps the far side out.
TEST_F(Firmware, StopsAndStarts) {
    const int64_t blocked = nic.count("blocked_dma");
    survive([&] { nic.tell("firmware # stop"); }, [&] { nic.tell("firmware # start"); });
    EXPECT_GT(nic.count("blocked_dma"), blocked);
}

TEST_F(Firmware, VanishesAndAppears) {
    survive([&] { nic.tell("vanish #"); }, [&] { nic.tell("appear #"); });
}

// As after a real loss of the link, which also clears the BARs.
TEST_F(Firmware, AppearsWithoutItsConfiguration) {
    survive(
        [&] {
            nic.tell("firmware # stop");
            shell(std::format("setpci -s {} COMMAND=0 10.l=0 18.l=0 20.l=0", nic.function.filename().string()));
        },
        [&] { nic.tell("firmware # start"); });
}

// The other function goes and comes too, so that the kernel lists them in their old order.
TEST_F(Firmware, IsRemovedWhileItIsGone) {
    survive(
        [&] {
            nic.tell("vanish #");
            verbs::check(write_line(nic.function / "remove", "1"), "remove");
        },
        [&] {
            nic.tell("appear #");
            verbs::check(write_line(nics[1].function / "remove", "1"), "remove");
            for (const Nic& each : nics) {
                verbs::check(write_line(each.function.parent_path() / "rescan", "1"), "rescan");
                EXPECT_TRUE(each.configure());
            }
        });
}

TEST_F(Firmware, LosesItsFunctionToAReset) {
    survive([&] { nic.reset_function(); });
}

TEST_F(Host, ReportsAFatalPciError) {
    survive([&] { inject_pci_error(PCI_ERR_UNC_MALF_TLP); });
}

TEST_F(Host, ReportsAHarmlessPciError) {
    const auto recoveries = [] { return logged("device recovery successful"); };
    const Pair pair;
    const unsigned before = recoveries();
    inject_pci_error(PCI_ERR_UNC_COMP_ABORT);
    await("the PCI core", [&] { return recoveries() != before; });
    pair.expect_traffic();
}

// The guest's file system refuses to sleep, which wakes the devices that have already gone to sleep.
TEST_F(Host, SleepsAndWakes) {
    const Side side;
    EXPECT_EQ(write_line("/sys/power/state", "freeze"), EOPNOTSUPP);
    await_fatal_event(side.context.get());
    await_health();
    Pair().expect_traffic();
}

// Whatever it takes, a region is out of the device's reach once it is deregistered.
TEST_F(Firmware, KeepsNoRegionThatItWasToldToForget) {
    for (const std::string faults : {"fail-admin=1", "stall-admin-command=1", "stall-admin-command=1 fail-command=1",
                                     "stall-admin-command=1 stall-command=1"}) {
        SCOPED_TRACE(faults);
        Pair pair({}, {.timeout = 10});
        ASSERT_TRUE(far_side_writes(pair));
        const Request write(IBV_WR_RDMA_WRITE, pair.far, pair.near, 0, 100);
        nic.tell("set faulty-nic=# " + faults);
        ASSERT_EQ(ibv_dereg_mr(pair.near.memory.mr.release()), 0);
        std::ranges::fill(pair.near.memory.first(100), 0);
        write.post();
        EXPECT_NE(pair.far.completion().status, IBV_WC_SUCCESS);
        EXPECT_TRUE(all_zero(pair.near.memory));
        await_health();
    }
}

TEST_F(Firmware, GarblesEvents) {
    const Traffic traffic(seed);
    traffic.await_flow();
    nic.tell("set faulty-nic=# nonsense-event=1");
    const int64_t goal = nic.count("faults/nonsense_events") + 100 * setting("FAULT_ROUNDS", 1);
    EXPECT_TRUE(connection_manager_answers());
    await("nonsense", [&] {
        traffic.await_flow();
        return nic.count("faults/nonsense_events") >= goal;
    });
    EXPECT_EQ(traffic.tally().failures, 0U) << traffic.tally().last_failure.data();
}

// The admin queue and Ethernet get their share too. Only a new device can replace a GSI QP that has lost a completion.
TEST_F(Firmware, GarblesCompletionsOfTheConnectionManager) {
    const auto noticed = [] { return logged("the GSI QP got a completion that makes no sense"); };
    const unsigned goal = noticed() + setting("FAULT_ROUNDS", 1);
    for (unsigned tries = 0; noticed() < goal; ++tries) {
        ASSERT_LT(tries, 20 * goal);
        const auto witness = verbs::open_device(nic.device());
        const unsigned before = noticed();
        nic.tell("set faulty-nic=# nonsense-cqe=0.7");
        connection_manager_answers(2);
        if (noticed() > before) await_fatal_event(witness.get());
        model::command("set nonsense-cqe=0");
        nic.tell("firmware # restart");
        await_health();
        await("the connection manager", [] { return connection_manager_answers(); });
    }
}

// The driver refuses such a device, or takes it at its word. Using it then harms nobody else.
TEST_F(Firmware, GarblesItsIdentity) {
    unsigned accepted = 0;
    const unsigned rounds = 2 * setting("FAULT_ROUNDS", 1);
    const int64_t before = nic.count("faults/nonsense_identity");
    nic.unbind();
    for (unsigned round = 0; round < rounds; ++round) {
        nic.tell(std::format("set faulty-nic=# nonsense-identity={}", 0.01 * pick(1, 20)));
        if (nic.bind()) continue;
        ++accepted;
        try {
            const Side side({.sq = Place(pick(0, 2))});
        } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): any refusal will do
        }
        nic.unbind();
    }
    model::command("set nonsense-identity=0");
    ASSERT_EQ(nic.bind(), 0);
    EXPECT_TRUE(nic.configure());
    EXPECT_GT(nic.count("faults/nonsense_identity"), before);
    std::cout << std::format("{} identities, {} accepted\n", rounds, accepted);
}

}  // namespace
}  // namespace tests
