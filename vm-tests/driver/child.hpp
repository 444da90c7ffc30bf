// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <sys/types.h>

#include <functional>

// A forked process. It fails if its body throws, crashes or misses an expectation, and never outlives this object.
class Child {
public:
    explicit Child(const std::function<void()>& body);
    Child(const Child&) = delete;
    Child& operator=(const Child&) = delete;
    ~Child() { kill(); }

    // Waits until it has stopped, and returns true; or until it has ended.
    [[nodiscard]] bool stops();
    [[nodiscard]] bool succeeds();
    // With SIGKILL, and waits for the end.
    void kill();

    pid_t pid;

private:
    bool ended_ = false;
    int status_ = 0;
};

// Runs the body in a process of the user nobody, and expects it to succeed.
void without_privileges(const std::function<void()>& body);
