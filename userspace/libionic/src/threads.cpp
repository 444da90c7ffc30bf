// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "threads.hpp"

#include <linux/membarrier.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <ionic/detail/lock.hpp>

namespace ionic {
namespace {

bool registered = false;

// Spinning helps only while the holder runs. Yielding helps only if it may take this CPU.
template <class Condition>
void wait_until(Condition holds) {
    constexpr unsigned spins = 64, yields = 64, nap_microseconds = 50;
    for (unsigned tries = 0; !holds(); ++tries) {
        if (tries < spins)
            detail::relax();
        else if (tries < spins + yields)
            sched_yield();
        else
            usleep(nap_microseconds);
    }
}

}  // namespace

void prepare_thread_barrier() {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, [] { registered = !syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0); });
}

bool have_thread_barrier() { return registered; }

void thread_barrier() {
    std::atomic_thread_fence(std::memory_order_seq_cst);
    if (!registered) return;
    wait_until([] {
        if (!syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0)) return true;
        if (errno == ENOMEM) return false;
        // Going on could let two threads write one queue.
        std::perror("libionic: membarrier was forbidden after a device had been opened");
        std::abort();
    });
}

namespace detail {

void Lock::close_gate() {
    auto& closed = inside_[gate];
    if (!closed.exchange(true, std::memory_order_acquire)) return;
    wait_until(
        [&] { return !closed.load(std::memory_order_relaxed) && !closed.exchange(true, std::memory_order_acquire); });
}

// With the gate closed. The barrier makes sure that the owner either is seen inside, or sees that it is none.
uintptr_t Lock::unseat_owner() {
    const uintptr_t owner = owner_.peek();
    if (needs_no_unseating(owner)) return owner;
    owner_.store(0);
    thread_barrier();
    wait_until([this] { return !inside_[tenure_].load(std::memory_order_acquire); });
    return owner;
}

void Lock::lock_as_stranger() {
    close_gate();
    if (tenure_ == gate) return;
    const uintptr_t owner = owner_.peek();
    if (!registered) {
        tenure_ = gate;
    } else if (owner && owner != (this_thread() | tenure_) && !serialized_) {
        unseat_owner();
        ++tenure_;
    }
    if (tenure_ == gate) return;
    inside_[tenure_].store(true, std::memory_order_relaxed);
    owner_.store(this_thread() | tenure_);
    inside_[gate].store(false, std::memory_order_release);
}

bool Lock::try_pass_through() {
    if (inside_[gate].exchange(true, std::memory_order_acquire)) return false;
    const uintptr_t owner = owner_.peek();
    inside_[gate].store(false, std::memory_order_release);
    return needs_no_unseating(owner);
}

Lock::Visit::Visit(Lock& lock) : lock_(lock) {
    lock.close_gate();
    owner_ = lock.unseat_owner();
}

Lock::Visit::~Visit() {
    lock_.owner_.store(owner_);
    lock_.inside_[gate].store(false, std::memory_order_release);
}

}  // namespace detail
}  // namespace ionic
