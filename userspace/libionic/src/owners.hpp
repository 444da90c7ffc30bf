// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Owners of heap memory and mappings. They use libc alone, and are empty when that fails.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <new>

namespace ionic {

struct Destroy {
    template <class T>
    void operator()(T* object) const {
        std::destroy_at(object);
        std::free(static_cast<void*>(object));
    }
};

template <class T>
using Owned = std::unique_ptr<T, Destroy>;

template <class T>
[[nodiscard]] Owned<T> make_owned() {
    void* memory = std::aligned_alloc(alignof(T), sizeof(T));
    return Owned<T>(memory ? new (memory) T() : nullptr);
}

// calloc() would leave page faults to the data path.
template <class T>
[[nodiscard]] Owned<T[]> make_zeroed(size_t count) {
    void* memory = std::malloc(count * sizeof(T));
    if (memory) explicit_bzero(memory, count * sizeof(T));
    return Owned<T[]>(static_cast<T*>(memory));
}

// How a verb that returns a pointer fails. Undoing its work may change errno, so that comes first.
template <class... Owners>
std::nullptr_t fail_with(int error, Owners&... owners) {
    (owners.reset(), ...);
    errno = error;
    return nullptr;
}

[[nodiscard]] inline size_t page_size() { return sysconf(_SC_PAGESIZE); }

struct Unmap {
    size_t size;
    void operator()(std::byte* start) const { munmap(start, size); }
};

using Mapping = std::unique_ptr<std::byte, Unmap>;

[[nodiscard]] inline Mapping map(size_t size, int protection, int flags, int fd, uint64_t offset) {
    void* start = mmap(nullptr, size, protection, flags, fd, static_cast<off_t>(offset));
    return {start == MAP_FAILED ? nullptr : static_cast<std::byte*>(start), Unmap{size}};
}

}  // namespace ionic
