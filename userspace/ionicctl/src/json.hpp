// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// The output of --json: one line for each call. ionicctl(8) describes it.
#pragma once

#include "binding.hpp"
#include "failure.hpp"
#include "finding.hpp"
#include "selftest.hpp"
#include "status.hpp"
#include "top.hpp"

namespace ionicctl {

void print_json(const std::vector<Status>& statuses);
void print_json(const std::vector<Finding>& findings);
void print_json(const std::vector<Move>& moves);
void print_json(const std::vector<Trial>& trials);
void print_json(const Interval& interval);
void print_json(const Failure& failure);

}  // namespace ionicctl
