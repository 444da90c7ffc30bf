// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// What the tests of processes, isolation and hosts share. They use both the raw ABI and the library.
#pragma once

// First, since the raw ABI must come before verbs.h.
#include "fixture.hpp"
// Then the rest.
#include <infiniband/ionic_dv.h>

#include <thread>

#include "../verbs/support.hpp"
#include "child.hpp"

namespace tests {

inline bool eventually(const std::function<bool()>& condition) {
    for (int patience = 6000; patience && !condition(); --patience) std::this_thread::sleep_for(10ms);
    return condition();
}

// Process 0 is the caller. The number wraps around the CPUs that there are.
inline void pin(pid_t process, unsigned cpu) {
    cpu_set_t cpus{};
    CPU_SET(cpu % sysconf(_SC_NPROCESSORS_ONLN), &cpus);
    EXPECT_EQ(sched_setaffinity(process, sizeof cpus, &cpus), 0);
}

// Skips other events.
inline bool gets_event(const Side& side, ibv_event_type wanted) {
    while (const auto event = side.event(30s))
        if (event == wanted) return true;
    return false;
}

}  // namespace tests
