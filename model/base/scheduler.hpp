// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Runs the model's work in turns, on one thread. The caller supplies the time, so tests can skip waits.
#pragma once

#include <chrono>
#include <deque>
#include <functional>
#include <optional>
#include <set>

namespace ionic::model {

using Time = std::chrono::nanoseconds;

class Task;

class Scheduler {
public:
    // Gives each ready task one turn, then runs the timers that are due.
    // In that order, an answer that is on its way beats the timeout for it.
    void run(Time now);

    [[nodiscard]] Time now() const { return now_; }
    void set_time(Time now) { now_ = now; }
    // When `run` next has something to do.
    [[nodiscard]] std::optional<Time> next() const;

private:
    friend class Task;
    void run_urgent();

    Time now_{};
    std::deque<Task*> urgent_, ready_;
    std::set<std::pair<Time, Task*>> timers_;
};

// A piece of work that is either idle, ready or waiting for a time.
class Task {
public:
    Task(Scheduler& scheduler, std::function<void()> work) : scheduler_(scheduler), work_(std::move(work)) {}
    Task(const Task&) = delete;
    Task& operator=(const Task&) = delete;
    ~Task() { cancel(); }

    void wake() { join(scheduler_.ready_); }
    // Runs before any other task gets its turn.
    void wake_urgently() { join(scheduler_.urgent_); }
    void wake_after(Time delay);
    void cancel();
    [[nodiscard]] bool idle() const { return !line_ && !due_; }

private:
    friend class Scheduler;
    void join(std::deque<Task*>& line);
    void run();

    Scheduler& scheduler_;
    std::function<void()> work_;
    std::deque<Task*>* line_ = nullptr;
    std::optional<Time> due_;
};

}  // namespace ionic::model
