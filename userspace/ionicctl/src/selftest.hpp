// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// `selftest`: runs helpers/selftest.cpp, once for each pipeline and placement, so that a crash spoils only one of them.
#pragma once

#include <functional>

#include "port.hpp"

namespace ionicctl {

struct Check {
    std::string name, result, detail;  // the result is "pass" or "fail"
};

struct Trial {
    Port port;
    unsigned pipeline;
    std::string placement;
    std::vector<Check> checks;  // none if the device does not offer the placement

    [[nodiscard]] bool failed() const;
};

// Throws, before any trial, if a port cannot be tested.
void selftest(const Words& names, unsigned rounds, const std::function<void(const Trial&)>& report);
void print(const Trial& trial);

}  // namespace ionicctl
