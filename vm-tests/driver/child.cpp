// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "child.hpp"

#include <gtest/gtest.h>
#include <sys/wait.h>

#include <csignal>
#include <system_error>

Child::Child(const std::function<void()>& body) : pid(std::fflush(nullptr) ? -1 : fork()) {
    if (pid < 0) throw std::system_error(errno, std::generic_category(), "fork");
    if (pid) return;
    try {
        body();
    } catch (const std::exception& error) {
        ADD_FAILURE() << error.what();
    }
    std::exit(testing::Test::HasFailure());  // with the libraries' exit handlers, as programs do
}

bool Child::stops() {
    if (!ended_) ended_ = waitpid(pid, &status_, WUNTRACED) != pid || !WIFSTOPPED(status_);
    return !ended_;
}

bool Child::succeeds() { return !stops() && status_ == 0; }

void Child::kill() {
    if (!ended_) ::kill(pid, SIGKILL);
    while (stops()) continue;
}

void without_privileges(const std::function<void()>& body) {
    constexpr uid_t nobody = 65534;
    Child child([&] {
        ASSERT_EQ(setgid(nobody), 0);
        ASSERT_EQ(setuid(nobody), 0);
        body();
    });
    EXPECT_TRUE(child.succeeds());
}
