// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "io/event_loop.hpp"

#include <sys/epoll.h>

#include <array>
#include <span>

namespace ionic::model {
namespace {

Time current_time() { return std::chrono::steady_clock::now().time_since_epoch(); }

}  // namespace

EventLoop::EventLoop(Scheduler& scheduler)
    : scheduler_(scheduler), epoll_(checked(epoll_create1(EPOLL_CLOEXEC), "epoll")) {
    scheduler_.set_time(current_time());
}

void EventLoop::control(int operation, const Fd& fd, uint32_t events) {
    epoll_event event{.events = events, .data = {.fd = fd.get()}};
    checked(epoll_ctl(epoll_.get(), operation, fd.get(), &event), "epoll");
}

void EventLoop::watch(const Fd& fd, std::function<void()> ready) {
    control(EPOLL_CTL_ADD, fd, EPOLLIN);
    handlers_[fd.get()] = std::move(ready);
}

void EventLoop::watch_output(const Fd& fd, bool wanted) {
    control(EPOLL_CTL_MOD, fd, wanted ? EPOLLIN | EPOLLOUT : EPOLLIN);
}

void EventLoop::forget(const Fd& fd) {
    epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, fd.get(), nullptr);
    handlers_.erase(fd.get());
}

void EventLoop::run_once() {
    const auto next = scheduler_.next();
    const auto wait = next ? std::max(*next - current_time(), Time{}).count() : 0;
    const timespec timeout{wait / std::nano::den, wait % std::nano::den};
    std::array<epoll_event, 16> events;
    const int count = epoll_pwait2(epoll_.get(), events.data(), events.size(), next ? &timeout : nullptr, nullptr);
    if (count < 0 && errno == EINTR) return;
    checked(count, "epoll");

    scheduler_.set_time(current_time());
    for (const epoll_event& event : std::span(events).first(count)) {
        const auto found = handlers_.find(event.data.fd);
        if (found == handlers_.end()) continue;
        const auto ready = found->second;  // a copy, as it may forget itself
        ready();
    }
    scheduler_.run(scheduler_.now());
}

}  // namespace ionic::model
