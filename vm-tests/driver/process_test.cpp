// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// A process is killed, forks, loses its device or may pin little memory. Nothing leaks, and no byte is wrong.
#include <sys/ptrace.h>
#include <sys/resource.h>

#include <atomic>
#include <csignal>
#include <deque>
#include <future>
#include <random>

#include "host_support.hpp"

namespace tests {
namespace {

using raw::page;
constexpr size_t burst = 8;

auto in_use() { return std::pair{model::objects(), driver_ledger()}; }

// A connection in each place that the device offers.
struct Connections : std::deque<Pair> {
    Connections() {
        emplace_back();
        if (number("cmb_total") == 0) return;
        for (const Place place : {Place::cmb, Place::express})
            emplace_back(Shape{.sq = place, .rq = place, .cap = {2 * burst, burst, 1, 1, 0}});
    }
};

// Writes of fresh bytes, which are in flight until finish_burst().
void start_burst(const Pair& pair, unsigned seed) {
    scribble(pair.near.memory.first(burst * page), seed);
    for (size_t i = 0; i < burst; ++i) pair.request(IBV_WR_RDMA_WRITE, i * page, page, i).post();
}

void expect_burst_arrived(const Pair& pair) {
    EXPECT_TRUE(std::ranges::equal(pair.near.memory.first(burst * page), pair.far.memory.first(burst * page)));
}

void finish_burst(const Pair& pair) {
    for (size_t i = 0; i < burst; ++i) EXPECT_EQ(pair.near.success().wr_id, i);
    expect_burst_arrived(pair);
}

// Makes every kind of object, uses them, and tidies up.
void live() {
    const Connections connections;
    const Side& side = connections.front().near;
    // The window is older than its region, so ib_core tries to destroy the region first.
    auto window = own(ibv_alloc_mw(side.pd, IBV_MW_TYPE_1), "ibv_alloc_mw");
    const verbs::Region region(side.pd, 3 * page, verbs::full_access | IBV_ACCESS_MW_BIND);
    ibv_mw_bind bind{.send_flags = IBV_SEND_SIGNALED,
                     .bind_info = {region.mr.get(), region.address(), page, IBV_ACCESS_REMOTE_WRITE}};
    verbs::check(ibv_bind_mw(side.qp.get(), window.get(), &bind), "ibv_bind_mw");
    side.success();

    ibv_srq_init_attr sizes{.attr = {.max_wr = 8, .max_sge = 1}};
    const auto srq = own(ibv_create_srq(side.pd, &sizes), "ibv_create_srq");
    ibv_ah_attr route = verbs::route_to(verbs::address_of(side.qp.get()));
    const auto handle = own(ibv_create_ah(side.pd, &route), "ibv_create_ah");

    for (unsigned round = 0; round < 12 / connections.size(); ++round) {
        for (const Pair& pair : connections) {
            start_burst(pair, round);
            sched_yield();  // a system call, and so a moment to be killed at
            finish_burst(pair);
        }
    }
    window.reset();
}

// A moment is the entry to a system call or the return from it. The signal comes a seeded time later.
class Kill : public testing::Test {
protected:
    // Stepping is much faster if both processes share a CPU.
    void SetUp() override {
        ASSERT_EQ(sched_getaffinity(0, sizeof cpus_, &cpus_), 0);
        pin(0, 0);
    }

    void TearDown() override { EXPECT_EQ(sched_setaffinity(0, sizeof cpus_, &cpus_), 0); }

    // Returns how many moments the process lived through, which is fewer if it ended by itself.
    unsigned kill_at(unsigned moment) {
        SCOPED_TRACE("moment " + std::to_string(moment));
        const auto before = in_use();
        Child victim([] {
            ASSERT_EQ(ptrace(PTRACE_TRACEME, 0, nullptr, nullptr) | raise(SIGSTOP), 0);
            live();
        });
        unsigned passed = 0;
        while (victim.stops() && passed < moment) passed += ptrace(PTRACE_SYSCALL, victim.pid, nullptr, nullptr) == 0;

        start_burst(bystander_, moment);
        if (passed < moment) {
            EXPECT_TRUE(victim.succeeds());
        } else if (std::mt19937 random(moment); random() % 4) {
            pin(victim.pid, 1);
            ptrace(PTRACE_CONT, victim.pid, nullptr, nullptr);
            std::this_thread::sleep_for(std::chrono::microseconds(random() % 1000));
        }
        victim.kill();
        EXPECT_EQ(in_use(), before);
        finish_burst(bystander_);
        return passed;
    }

    unsigned lifetime() { return kill_at(~0U); }

private:
    Pair bystander_;
    cpu_set_t cpus_{};
};

TEST_F(Kill, AtSeededMoments) {
    constexpr unsigned kills = 10;
    const unsigned share = lifetime() / kills;
    ASSERT_GT(share, 10);
    std::mt19937 random(1);
    for (unsigned i = 0; i < kills && !HasFailure(); ++i) kill_at(i * share + random() % share);
}

TEST_F(Kill, AtEveryMoment) {
    for (unsigned moment = lifetime(); moment-- && !HasFailure();) kill_at(moment);
}

TEST_F(Kill, WhileTheDeviceOwesAnAnswer) {
    const auto before = in_use();
    Child victim([] {
        const Side side;
        ASSERT_EQ(raise(SIGSTOP), 0);
        const verbs::Region region(side.pd, 3 * page);
    });
    ASSERT_TRUE(victim.stops());
    const uint64_t entries = number("ptes_used");
    model::command("set stall-admin=1");
    ::kill(victim.pid, SIGCONT);
    EXPECT_TRUE(eventually([&] { return number("ptes_used") > entries; }));

    // The device may yet read the table and take the pages, so they must stay.
    ::kill(victim.pid, SIGKILL);
    std::this_thread::sleep_for(quiet_time);
    EXPECT_GT(number("ptes_used"), entries);
    model::command("set stall-admin=0");
    victim.kill();
    EXPECT_EQ(in_use(), before);
}

// Copy-on-write must leave the parent with the pages that the device knows.
void fork_under_traffic() {
    const Connections connections;
    const Pair& first = connections.front();
    const verbs::Region read_only(first.near.pd, page, 0);
    const auto before = in_use();
    const std::function<void()> children[] = {
        [] {},
        [] { Pair().expect_traffic(); },
        [&] {
            if (ibv_is_fork_initialized() == IBV_FORK_ENABLED) return;  // it has no such pages
            for (const Pair& pair : connections) std::ranges::fill(pair.near.memory, 0xcc);
        },
    };
    unsigned round = 0;
    for (const auto& body : children) {
        for (const Pair& pair : connections) start_burst(pair, ++round);
        Child child([&] {
            body();
            ASSERT_EQ(raise(SIGSTOP), 0);
        });
        ASSERT_TRUE(child.stops());
        for (const Pair& pair : connections) finish_burst(pair);
        for (const Pair& pair : connections) pair.expect_traffic(2 * page);

        scribble(read_only, round);
        Request request = first.request(IBV_WR_RDMA_WRITE, 0, page);
        request.sge = read_only.sge(0, page);
        EXPECT_EQ(first.run(request), IBV_WC_SUCCESS);
        EXPECT_TRUE(std::ranges::equal(read_only, first.far.memory.first(page)));

        ::kill(child.pid, SIGCONT);
        EXPECT_TRUE(child.succeeds());
        for (const Pair& pair : connections) pair.expect_traffic(2 * page);
    }
    EXPECT_EQ(in_use(), before);
}

TEST(Fork, WithoutForkInit) { fork_under_traffic(); }

TEST(Fork, WithForkInit) {
    EXPECT_TRUE(Child([] {
                    ASSERT_EQ(ibv_fork_init(), 0);
                    fork_under_traffic();
                }).succeeds());
}

TEST(Fork, AChildKeepsTheCmbPagesThatItInherited) {
    Side side({.sq = Place::express});
    const uint64_t used = number("cmb_used");
    Child child([] { pause(); });
    side.qp.reset();
    EXPECT_EQ(number("cmb_used"), used);
    child.kill();
    EXPECT_LT(number("cmb_used"), used);
}

// Until a request fails. Each must complete, one way or the other.
void keep_writing(const Connections& connections, std::atomic<unsigned>& rounds) {
    for (;; ++rounds) {
        for (const Pair& pair : connections) {
            start_burst(pair, rounds);
            size_t failed = 0;
            for (size_t i = 0; i < burst; ++i) failed += pair.near.completion().status != IBV_WC_SUCCESS;
            if (failed) return;
            expect_burst_arrived(pair);
        }
    }
}

void expect_survival(const std::string& removal, const std::string& remedy) {
    const Connections connections;
    const Child sleeper([] { pause(); });  // it has the mappings too, and never reacts
    std::atomic<unsigned> rounds = 0;
    auto traffic = std::async(std::launch::async, [&] { keep_writing(connections, rounds); });
    EXPECT_TRUE(eventually([&] { return rounds > 1; }));

    shell(removal);
    for (const Pair& pair : connections) {
        EXPECT_TRUE(gets_event(pair.near, IBV_EVENT_DEVICE_FATAL));
        EXPECT_EQ(error_of(ibv_alloc_pd(pair.near.context.get())), EIO);
    }
    traffic.get();
    // ib_core destroys a context's queues before it takes the doorbells away.
    for (const std::string& name : forgive_violations())
        EXPECT_TRUE(name == "doorbell-queue" || name == "express-doorbell") << name;
    shell(remedy);
    EXPECT_EQ(number("cmb_used"), 0);
    for (const Pair& pair : connections)
        EXPECT_EQ(pair.run(pair.request(IBV_WR_RDMA_WRITE, 0, page)), IBV_WC_WR_FLUSH_ERR);
    Connections().back().expect_traffic();
}

TEST(Removal, ByUnbinding) {
    const std::string driver = "/sys/bus/pci/drivers/ionic_rdma_pci/";
    const std::string function = shell("printf %s $(basename $(realpath /sys/class/infiniband/ionic_0/device))");
    expect_survival("echo " + function + " >" + driver + "unbind",
                    "echo " + function + " >" + driver + "bind; load-driver");
}

TEST(Removal, ByUnloading) { expect_survival("rmmod ionic_rdma_pci", "load-driver"); }

// Each page more takes the set-up one step further.
TEST(Memlock, EachLimitGivesAnErrnoOrAWorkingConnection) {
    without_privileges([] {
        const Ledger before = driver_ledger();
        for (rlim_t pages = 0; pages < 100; ++pages) {
            const rlimit limit{pages * page, RLIM_INFINITY};
            ASSERT_EQ(setrlimit(RLIMIT_MEMLOCK, &limit), 0);
            try {
                const Pair pair({.cap = {8, 8, 1, 1, 0}, .memory = page});
                EXPECT_EQ(driver_ledger()["pinned_kib"] * 1024, limit.rlim_cur);
                return pair.expect_traffic();
            } catch (const std::system_error& error) {
                EXPECT_EQ(error.code().value(), pages ? ENOMEM : EPERM) << pages << " pages: " << error.what();
            }
            EXPECT_EQ(driver_ledger(), before) << pages << " pages";
        }
        ADD_FAILURE() << "no limit was enough";
    });
}

}  // namespace
}  // namespace tests
