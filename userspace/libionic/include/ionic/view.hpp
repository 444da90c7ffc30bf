// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Typed ranges of registered memory. They own nothing, and a remote one can be sent to a peer as plain bytes.
#pragma once

#include <cstddef>
#include <type_traits>

#include "error.hpp"

namespace ionic {
inline namespace v1 {

enum class Side { local, remote };

template <class T, Side side>
struct View {
    static_assert(std::is_trivially_copyable_v<T>);
    static constexpr Side where = side;

    uint64_t address = 0;
    uint64_t count = 0;
    uint32_t key = 0;
    uint32_t access = 0;  // its region's IBV_ACCESS_* flags

    [[nodiscard]] uint64_t size_bytes() const { return count * sizeof(T); }
    [[nodiscard]] bool relaxed() const { return access & IBV_ACCESS_RELAXED_ORDERING; }
    [[nodiscard]] View<std::byte, side> bytes() const { return {address, size_bytes(), key, access}; }

    [[nodiscard]] View slice(uint64_t first, uint64_t length) const {
        detail::insist(first <= count && length <= count - first, "slice", "the range is outside the view");
        return {address + first * sizeof(T), length, key, access};
    }
    [[nodiscard]] View at(uint64_t index) const { return slice(index, 1); }
};

template <class T = std::byte>
using Local = View<T, Side::local>;
template <class T = std::byte>
using Remote = View<T, Side::remote>;

}  // namespace v1
}  // namespace ionic
