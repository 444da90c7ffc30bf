// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "base/scheduler.hpp"

#include <algorithm>

namespace ionic::model {

void Scheduler::run(Time now) {
    now_ = now;
    run_urgent();
    for (size_t turns = ready_.size(); turns > 0 && !ready_.empty(); --turns) {
        ready_.front()->run();
        run_urgent();
    }
    while (!timers_.empty() && timers_.begin()->first <= now) {
        timers_.begin()->second->run();
        run_urgent();
    }
}

void Scheduler::run_urgent() {
    while (!urgent_.empty()) urgent_.front()->run();
}

std::optional<Time> Scheduler::next() const {
    if (!urgent_.empty() || !ready_.empty()) return now_;
    if (!timers_.empty()) return timers_.begin()->first;
    return std::nullopt;
}

void Task::join(std::deque<Task*>& line) {
    if (line_) return;
    cancel();
    line.push_back(this);
    line_ = &line;
}

void Task::wake_after(Time delay) {
    const Time due = scheduler_.now_ + std::max(delay, Time{1});
    if (due_ == due) return;
    cancel();
    due_ = due;
    scheduler_.timers_.emplace(due, this);
}

void Task::cancel() {
    if (line_) line_->erase(std::ranges::find(*line_, this));
    if (due_) scheduler_.timers_.erase({*due_, this});
    line_ = nullptr;
    due_.reset();
}

void Task::run() {
    cancel();
    work_();
}

}  // namespace ionic::model
