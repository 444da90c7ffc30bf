// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// The kernel's FIELD_PREP and FIELD_GET, for C++.
#pragma once

#include <bit>
#include <concepts>
#include <type_traits>

namespace ionic {

template <std::unsigned_integral Word>
[[nodiscard]] constexpr Word field_prep(Word mask, std::type_identity_t<Word> value) {
    return value << std::countr_zero(mask) & mask;
}

template <std::unsigned_integral Word>
[[nodiscard]] constexpr Word field_get(Word mask, std::type_identity_t<Word> word) {
    return (word & mask) >> std::countr_zero(mask);
}

}  // namespace ionic
