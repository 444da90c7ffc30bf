// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// `doctor`: what keeps RDMA from working well, and how to fix it.
#pragma once

#include "finding.hpp"
#include "port.hpp"

namespace ionicctl {

// Of the named ports, or with no names of all.
[[nodiscard]] std::vector<Finding> doctor(const Words& names);
[[nodiscard]] std::optional<Finding> check_link(const Port& port);
void print(const std::vector<Finding>& findings);

}  // namespace ionicctl
