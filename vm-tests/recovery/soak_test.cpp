// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Fault after fault under checked traffic, and load after load, bring no wrong byte, hang or leak.
// Each fault is seen in a count of the model's or in its effect, and traffic flows before the next.
#include <fcntl.h>
#include <sys/syscall.h>

#include <format>
#include <thread>

#include "traffic.hpp"

namespace tests {
namespace {

class Soak : public FaultTest {
protected:
    struct Fault {
        std::string name;
        unsigned weight;
        std::function<void()> strike;
    };

    void TearDown() override {
        traffic.reset();
        FaultTest::TearDown();
    }

    // The costly ones are the rarer.
    std::vector<Fault> faults() {
        return {
            {"loss", 5, [this] { on_the_wire("loss=0.05", "lost"); }},
            {"duplicate", 5, [this] { on_the_wire("duplicate=0.3", "duplicated"); }},
            {"swap", 5, [this] { on_the_wire("swap=0.3", "swapped"); }},
            {"corrupt", 5, [this] { on_the_wire("corrupt=0.05", "corrupted"); }},
            {"delay", 3, [this] { on_the_wire(std::format("delay={}", pick(50, 2000)), "delayed"); }},
            {"flap", 3, [this] { on_the_link([this] { until_counted("flap=10", "flaps"); }); }},
            {"link", 2, [this] { on_the_link([this] { pull_the_cable(); }); }},
            {"kill", 5, [this] { kill_and_count(); }},
            {"fail-admin", 3, [this] { until_counted(std::format("fail-admin={}", pick(1, 6)), "failed_commands"); }},
            {"stall-admin", 1, [this] { fatally([this] { stall_an_admin_command(); }); }},
            {"fail-command", 2, [this] { hit_a_device_command("fail-command", "failed_commands"); }},
            {"stall-command", 1, [this] { hit_a_device_command("stall-command", "stalled_commands"); }},
            {"nonsense-event", 3, [this] { until_counted("nonsense-event=0.5", "nonsense_events"); }},
            {"nonsense-cqe", 1, [this] { garble_completions(); }},
            {"nonsense-identity", 1, [this] { fatally([this] { garble_the_identity(); }); }},
            {"restart", 2, [this] { fatally([this] { victim->tell("firmware # restart"); }); }},
            {"stop", 1, [this] { go_away("firmware # stop", "firmware # start"); }},
            {"vanish", 1, [this] { go_away("vanish #", "appear #"); }},
            {"reset", 1, [this] { fatally([this] { victim->reset_function(); }); }},
        };
    }

    // Every kind comes once before any comes again.
    std::vector<Fault> schedule(size_t count) {
        std::vector<Fault> all = faults(), deck;
        for (const Fault& fault : all) deck.insert(deck.end(), fault.weight, fault);
        std::ranges::shuffle(all, random);
        while (all.size() < count) {
            std::ranges::shuffle(deck, random);
            all.insert(all.end(), deck.begin(), deck.end());
        }
        all.resize(count);
        return all;
    }

    void pause(unsigned most_ms) { std::this_thread::sleep_for(std::chrono::microseconds(pick(0, 1000 * most_ms))); }

    // The connection must survive these.
    void on_the_wire(const std::string& option, const std::string& counter) {
        const uint64_t failures = traffic->tally().failures;
        const int64_t before = model_count("/wire/" + counter);
        model::command("set " + option);
        await(option, [&] {
            traffic->await_flow();
            return model_count("/wire/" + counter) > before;
        });
        calm();
        traffic->await_flow();
        EXPECT_EQ(traffic->tally().failures, failures) << traffic->tally().last_failure.data();
    }

    // These may end the connection, but only for want of an answer.
    void on_the_link(const std::function<void()>& strike) {
        const uint64_t faulty = traffic->tally().faulty_requests;
        strike();
        calm();
        traffic->await_flow();
        EXPECT_EQ(traffic->tally().faulty_requests, faulty) << traffic->tally().last_failure.data();
    }

    // Sets an option for the victim, and keeps provoking it until the model has counted the fault.
    void provoke(const std::string& option, const std::string& counter, const std::function<void()>& stimulus) {
        const int64_t before = victim->count("faults/" + counter);
        victim->tell("set faulty-nic=# " + option);
        await(option, [&] {
            stimulus();
            return victim->count("faults/" + counter) > before;
        });
    }

    void until_counted(const std::string& option, const std::string& counter) {
        provoke(option, counter, [] {});
        pause(10);
    }

    // Ends the faults, without starting the model's random numbers over.
    static void calm() {
        model::command(
            "set loss=0 duplicate=0 swap=0 corrupt=0 delay=0 flap=0 nonsense-event=0 nonsense-cqe=0 "
            "nonsense-identity=0");
    }

    void pull_the_cable() {
        victim->tell("link # down");
        await("the port to go down", [&] { return victim->attribute("ports/1/state") == "1: DOWN"; });
        pause(200);
        victim->tell("link # up");
    }

    void kill_and_count() {
        pause(10);
        traffic->kill();
        await_ledger(idle);
        traffic->start();
        if (pick(0, 1)) return;
        pause(40);  // this time, while it connects
        traffic->kill();
        traffic->start();
    }

    // A context that is open when the fault strikes gets a fatal event.
    void fatally(const std::function<void()>& strike) {
        const auto witness = verbs::open_device(victim->device());
        strike();
        await_fatal_event(witness.get());
        ++recoveries;
    }

    void stall_an_admin_command() {
        until_counted(std::format("stall-admin-command={}", pick(1, 6)), "stalled_commands");
    }

    // One of those that restart the Ethernet queues, or one of a whole recovery.
    void hit_a_device_command(const std::string& option, const std::string& counter) {
        bool restart = pick(0, 1);
        provoke(std::format("{}={}", option, pick(1, restart ? 30 : 9)), counter, [&] {
            if (std::exchange(restart, false)) return victim->tell("firmware # restart");
            std::ignore = victim->set_mtu(usual_mtu + 1);
            std::ignore = victim->set_mtu(usual_mtu);
        });
        restore_the_mtu();
    }

    void restore_the_mtu() const {
        await("the MTU", [&] { return victim->set_mtu(usual_mtu) == 0; });
    }

    // A lie that looks like the truth can leave anything broken, so the firmware then restarts and tells the truth.
    void garble_completions() {
        traffic->tally().wary = true;
        traffic->await_flow();
        until_counted("nonsense-cqe=0.2", "nonsense_cqes");
        pause(50);
        calm();
        traffic->kill();
        victim->tell("firmware # restart");
        ++recoveries;
        traffic->tally().wary = false;
        traffic->start();
    }

    void garble_the_identity() {
        traffic->tally().wary = true;
        traffic->await_flow();
        bool restart = true;
        provoke("nonsense-identity=0.05", "nonsense_identity", [&] {
            if (std::exchange(restart, false)) victim->tell("firmware # restart");
        });
        pause(300);
        calm();
        traffic->kill();
        victim->tell("firmware # restart");
        await_health();
        restore_the_mtu();
        traffic->tally().wary = false;
        traffic->start();
    }

    // Sometimes it is back before the driver has looked.
    void go_away(const std::string& leave, const std::string& come_back) {
        const bool briefly = pick(0, 1);
        fatally([&] {
            victim->tell(leave);
            if (briefly) victim->tell(come_back);
        });
        if (briefly) return;
        pause(100);
        victim->tell(come_back);
    }

    void reload(const std::string& module) {
        verbs::check(syscall(SYS_delete_module, "ionic_rdma_pci", O_NONBLOCK) ? errno : 0, "delete_module");
        forgive_late_doorbells();
        for (const auto& [name, count] : ledger()) EXPECT_EQ(count, name == "pinned pages" ? idle.at(name) : 0) << name;
        for (const Nic& each : nics) EXPECT_FALSE(each.masters_the_bus());
        verbs::check(syscall(SYS_init_module, module.data(), module.size(), "") ? errno : 0, "init_module");
        hurry();
        for (const Nic& each : nics) EXPECT_TRUE(each.configure());
    }

    std::optional<Traffic> traffic;
    const Nic* victim = nullptr;
    unsigned recoveries = 0;
};

TEST_F(Soak, Faults) {
    std::map<std::string, std::pair<unsigned, std::chrono::duration<double>>> kinds;
    traffic.emplace(seed);
    traffic->await_flow();
    const KernelMemory memory;
    const int64_t frames = model_count("/wire/frames");

    unsigned done = 0;
    for (const Fault& fault : schedule(setting("FAULT_COUNT", faults().size()))) {
        const auto start = std::chrono::steady_clock::now();
        victim = &nics[pick(0, 1)];
        try {
            fault.strike();
            calm();
            await_health();
            traffic->await_flow();
        } catch (const std::exception& error) {
            ADD_FAILURE() << error.what();
        }
        ASSERT_FALSE(HasFailure()) << "fault " << done + 1 << ": " << fault.name << " on " << victim->device();
        ++done;
        ++kinds[fault.name].first;
        kinds[fault.name].second += std::chrono::steady_clock::now() - start;
    }

    // If it was forked while a witness was open, it keeps a removed device's memory.
    traffic->kill();
    traffic->start();
    traffic->await_flow();
    const int64_t growth = memory.expect_no_leak();
    traffic->kill();
    const Traffic::Tally& tally = traffic->tally();
    for (const auto& [name, kind] : kinds)
        std::cout << std::format("{:>18}: {:4} in {:5.1f} s\n", name, kind.first, kind.second.count());
    std::cout << std::format(
        "{} faults, {} fatal; {} connections, {} rounds, {} frames, {} MiB checked; kernel {:+} KiB\n", done,
        recoveries, tally.connections.load(), tally.rounds.load(), model_count("/wire/frames") - frames,
        tally.bytes >> 20, growth);
}

// Each unload takes the device from under running traffic.
TEST_F(Soak, Loads) {
    const unsigned cycles = setting("FAULT_LOADS", 2);
    // Reading its debugging information would take most of a cycle.
    const std::string module =
        shell("strip -g -o /run/vm/small.ko build/kernel/$VM_KERNEL/ionic_rdma_pci.ko && cat /run/vm/small.ko");
    std::optional<KernelMemory> memory;
    traffic.emplace(seed);
    for (unsigned cycle = 1; cycle <= cycles; ++cycle) {
        traffic->await_flow();
        pause(10);
        reload(module);
        await_health();
        traffic->await_flow();
        ASSERT_FALSE(HasFailure()) << "cycle " << cycle;
        if (!memory) memory.emplace();  // the first one fills caches
    }
    const int64_t growth = memory ? memory->expect_no_leak() : 0;
    traffic->kill();
    std::cout << std::format("{} loads; {} connections, {} rounds; kernel {:+} KiB\n", cycles,
                             traffic->tally().connections.load(), traffic->tally().rounds.load(), growth);
}

}  // namespace
}  // namespace tests
