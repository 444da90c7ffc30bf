// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Kernel modules: loading them, and what keeps ours from loading.
#pragma once

#include "finding.hpp"
#include "system.hpp"

namespace ionicctl {

[[nodiscard]] bool driver_is_loaded(const std::string& name);
[[nodiscard]] bool module_is_installed(const std::string& name);
Outcome modprobe(Words arguments);
[[nodiscard]] std::optional<Finding> obstacle_to_our_module();

}  // namespace ionicctl
