// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <sstream>
#include <string>

namespace ionic::model {

// Joins words and numbers. The unary plus keeps 8-bit fields from printing as characters.
template <class... Parts>
std::string text(const Parts&... parts) {
    std::ostringstream out;
    out << std::showbase;
    const auto put = [&out](const auto& part) {
        if constexpr (requires { +part; })
            out << +part;
        else
            out << part;
    };
    (put(parts), ...);
    return out.str();
}

}  // namespace ionic::model
