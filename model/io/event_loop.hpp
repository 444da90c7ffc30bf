// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Feeds the scheduler with the real time and with input, and sleeps when there is neither work nor input.
#pragma once

#include <functional>
#include <map>

#include "base/scheduler.hpp"
#include "io/fd.hpp"

namespace ionic::model {

class EventLoop {
public:
    explicit EventLoop(Scheduler& scheduler);

    // `ready` runs when the descriptor can be read, or written if that was asked for.
    void watch(const Fd& fd, std::function<void()> ready);
    void watch_output(const Fd& fd, bool wanted);
    void forget(const Fd& fd);

    void run_once();
    [[nodiscard]] Scheduler& scheduler() const { return scheduler_; }

private:
    void control(int operation, const Fd& fd, uint32_t events);

    Scheduler& scheduler_;
    Fd epoll_;
    std::map<int, std::function<void()>> handlers_;
};

}  // namespace ionic::model
