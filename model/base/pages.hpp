// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <sys/mman.h>

#include <cstdint>
#include <memory>

namespace ionic::model {

// Zeroed memory that costs nothing until it is touched. An access just outside it faults.
inline std::shared_ptr<uint8_t> zeroed_pages(size_t size) {
    constexpr size_t guard = 1 << 16;
    const size_t whole = size + 2 * guard;
    auto* start = static_cast<uint8_t*>(mmap(nullptr, whole, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    if (start == MAP_FAILED || mprotect(start + guard, size, PROT_READ | PROT_WRITE)) throw std::bad_alloc();
    return {start + guard, [start, whole](uint8_t*) { munmap(start, whole); }};
}

}  // namespace ionic::model
