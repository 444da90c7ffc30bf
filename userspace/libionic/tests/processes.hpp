// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Threads, processes and sandboxes for tests.
#pragma once

#include <gtest/gtest.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>

#include <latch>
#include <thread>

namespace rig {

inline void in_threads(unsigned count, const std::function<void(unsigned)>& work) {
    std::latch start(count);
    std::vector<std::jthread> threads;
    threads.reserve(count);
    for (unsigned i = 0; i < count; ++i) threads.emplace_back([&, i] { start.arrive_and_wait(), work(i); });
}

// Makes the calling thread, and those it starts, get `action` for one system call or for all the others.
inline void filter_system_calls(uint32_t number, uint32_t action, uint32_t otherwise) {
    sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                           BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1), BPF_STMT(BPF_RET | BPF_K, action),
                           BPF_STMT(BPF_RET | BPF_K, otherwise)};
    const sock_fprog program{std::size(rules), rules};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program)) std::abort();
}

inline void in_new_process(const std::function<void()>& work) {
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    EXPECT_EXIT((work(), _exit(testing::Test::HasFailure())), testing::ExitedWithCode(0), "");
}

}  // namespace rig
