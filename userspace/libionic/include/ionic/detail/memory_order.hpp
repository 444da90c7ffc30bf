// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Ordering between this CPU and the device, and between threads.
#pragma once

#include <atomic>

#define IONIC_INLINE [[gnu::always_inline]] inline

namespace ionic::detail {

IONIC_INLINE void compiler_barrier() { std::atomic_signal_fence(std::memory_order_seq_cst); }

// before_doorbell: earlier stores to memory reach the device before a later store to a register.
// after_color:     later loads of a CQE see what the device wrote before its colour.
// before_reuse:    earlier accesses are over before a doorbell lets the device overwrite their memory.
// flush_combining: earlier stores, write-combining ones too, leave the CPU before any later store.
#if defined(__x86_64__)
IONIC_INLINE void before_doorbell() { compiler_barrier(); }
IONIC_INLINE void after_color() { compiler_barrier(); }
IONIC_INLINE void before_reuse() { compiler_barrier(); }
IONIC_INLINE void flush_combining() { asm volatile("sfence" ::: "memory"); }
IONIC_INLINE void relax() { asm volatile("pause"); }
#elif defined(__aarch64__)
IONIC_INLINE void before_doorbell() { asm volatile("dmb oshst" ::: "memory"); }
IONIC_INLINE void after_color() { asm volatile("dmb oshld" ::: "memory"); }
IONIC_INLINE void before_reuse() { asm volatile("dmb osh" ::: "memory"); }
IONIC_INLINE void flush_combining() { asm volatile("dsb st" ::: "memory"); }
IONIC_INLINE void relax() { asm volatile("yield"); }
#else
#error "libionic has barriers for x86-64 and aarch64 only"
#endif

// A value that one thread at a time writes while others read it.
template <class T>
class Shared {
public:
    [[nodiscard]] IONIC_INLINE T load() const { return value_.load(std::memory_order_acquire); }
    // For the writer, and for readers that need nothing but the value.
    [[nodiscard]] IONIC_INLINE T peek() const { return value_.load(std::memory_order_relaxed); }
    IONIC_INLINE void store(T value) { value_.store(value, std::memory_order_release); }

private:
    std::atomic<T> value_{};
};

}  // namespace ionic::detail
