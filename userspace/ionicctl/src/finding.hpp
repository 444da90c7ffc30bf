// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <string>

namespace ionicctl {

// With an error RDMA cannot work. With a warning it works badly, or not for every program.
enum class Severity { error, warning };

[[nodiscard]] inline const char* name_of(Severity severity) {
    return severity == Severity::error ? "error" : "warning";
}

struct Finding {
    std::string id;  // listed in ionicctl(8)
    Severity severity;
    std::string problem, fix;
    std::string port{};  // its PCI address; empty for the whole machine
};

}  // namespace ionicctl
