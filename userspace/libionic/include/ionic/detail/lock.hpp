// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// The lock of a queue. An atomic instruction costs about as much as a whole post, and most queues are
// used by one thread. So the first user becomes the lock's owner, and enters with plain loads and stores.
// Another thread pays for both: it unseats the owner with membarrier(2). After a few such handovers
// the lock becomes an ordinary one, whose waiters spin briefly and then leave the CPU to the holder.
#pragma once

#include <cstdint>

#include "memory_order.hpp"

namespace ionic::detail {

// Aligned, so that its low bits are free.
IONIC_INLINE uintptr_t this_thread() { return reinterpret_cast<uintptr_t>(__builtin_thread_pointer()); }

class Lock {
public:
    // For a queue in a thread domain: its users never overlap, so ownership may follow them for free.
    void promise_one_user_at_a_time() { serialized_ = true; }
    [[nodiscard]] bool has_one_user_at_a_time() const { return serialized_; }

    [[nodiscard]] IONIC_INLINE bool try_lock_as_owner() {
        const uintptr_t owner = owner_.peek();
        const uintptr_t tenure = owner ^ this_thread();
        if (tenure >= tenures) [[unlikely]]
            return false;
        inside_[tenure].store(true, std::memory_order_relaxed);
        compiler_barrier();
        if (owner_.load() == owner) [[likely]]
            return true;
        inside_[tenure].store(false, std::memory_order_release);
        return false;
    }

    IONIC_INLINE void lock() {
        if (!try_lock_as_owner()) [[unlikely]]
            lock_as_stranger();
    }

    IONIC_INLINE void unlock() { inside_[tenure_].store(false, std::memory_order_release); }

    // For the holder: whether the next one may enter with no barrier on this CPU.
    [[nodiscard]] bool ownerless() const { return tenure_ == gate; }

    // Never waits. True means that no other thread is inside, and that whoever enters next sees our earlier stores.
    [[nodiscard]] bool try_pass_through();

    // Excludes everyone without changing the owner, for control operations from any thread.
    class Visit {
    public:
        explicit Visit(Lock& lock);
        ~Visit();
        Visit(const Visit&) = delete;
        Visit& operator=(const Visit&) = delete;

    private:
        Lock& lock_;
        uintptr_t owner_;
    };

private:
    // Each owner has a flag of its own, because a descheduled one may set it long after it was unseated.
    static constexpr unsigned tenures = 3;
    // The last flag is a spin lock, for all who are not the owner.
    static constexpr unsigned gate = tenures;

    static bool needs_no_unseating(uintptr_t owner) { return !owner || (owner ^ this_thread()) < tenures; }

    void lock_as_stranger();
    void close_gate();
    uintptr_t unseat_owner();

    Shared<uintptr_t> owner_;  // thread | tenure, or 0
    std::atomic<bool> inside_[tenures + 1]{};
    uint8_t tenure_ = 0;
    bool serialized_ = false;
};

}  // namespace ionic::detail
