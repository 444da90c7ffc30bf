// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Timing, on one thread or on two.
#pragma once

#include <pthread.h>
#include <sched.h>

#include <chrono>
#include <thread>

#include "workload.hpp"

namespace bench {

inline double nanoseconds(const std::function<void()>& work) {
    const auto start = std::chrono::steady_clock::now();
    work();
    return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now() - start).count();
}

// A second thread. Even when it has nothing to do, it stops glibc's locks from taking their one-thread shortcut.
class Partner {
public:
    ~Partner() { signal(quit); }

    // Left alone, the scheduler may run the two in turn on one CPU.
    void take_separate_cpus() {
        cpu_set_t allowed;
        require(!sched_getaffinity(0, sizeof allowed, &allowed) && CPU_COUNT(&allowed) > 1,
                "two threads need two CPUs");
        int cpu = 0;
        for (const pthread_t thread : {pthread_self(), thread_.native_handle()}) {
            while (!CPU_ISSET(cpu, &allowed)) ++cpu;
            cpu_set_t one{};
            CPU_SET(cpu, &one);
            require(!pthread_setaffinity_np(thread, sizeof one, &one), "pinning a thread");
            ++cpu;
        }
    }

    // Starts both at the same moment, and gives the sum of their times.
    double together(const std::function<void()>& mine, const std::function<void()>& theirs) {
        work_ = &theirs;
        signal(asked);
        spin_until(awake);
        state_ = running;
        const double spent = nanoseconds(mine);
        spin_until(resting);
        return spent + spent_;
    }

private:
    enum State { resting, asked, awake, running, quit };

    void signal(State state) {
        state_ = state;
        state_.notify_one();
    }

    void spin_until(State state) const {
        while (state_ != state) {
        }
    }

    void serve() {
        while (state_.wait(resting), state_ != quit) {
            state_ = awake;
            spin_until(running);
            spent_ = nanoseconds(*work_);
            state_ = resting;
        }
    }

    std::atomic<State> state_ = resting;
    const std::function<void()>* work_ = nullptr;
    double spent_ = 0;
    std::jthread thread_{[this] { serve(); }};
};

}  // namespace bench
