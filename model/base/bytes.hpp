// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Views of raw bytes, and copies between them and device structures.
#pragma once

#include <endian.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <span>

namespace ionic::model {

using Bytes = std::span<const uint8_t>;
using WritableBytes = std::span<uint8_t>;

template <class T>
Bytes bytes_of(const T& object) {
    return {reinterpret_cast<const uint8_t*>(&object), sizeof object};
}

template <class T>
WritableBytes writable_bytes_of(T& object) {
    return {reinterpret_cast<uint8_t*>(&object), sizeof object};
}

// Bytes that `from` lacks read as zero.
template <class T>
T load(Bytes from, size_t offset = 0) {
    T object{};
    if (offset + sizeof object <= from.size())
        std::memcpy(&object, &from[offset], sizeof object);
    else if (offset < from.size())
        std::memcpy(&object, &from[offset], from.size() - offset);
    return object;
}

template <class T>
void store(WritableBytes to, size_t offset, const T& object) {
    std::ranges::copy(bytes_of(object), to.subspan(offset, sizeof object).begin());
}

// Whether [start, start + length) lies within [0, size), without overflow.
constexpr bool fits(uint64_t start, uint64_t length, uint64_t size) { return start <= size && length <= size - start; }

}  // namespace ionic::model
