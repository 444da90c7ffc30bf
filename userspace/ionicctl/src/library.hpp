// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// What a verbs program meets when it opens a port. A child finds out, since a wrong library may crash.
#pragma once

#include <map>

#include "finding.hpp"
#include "port.hpp"

namespace ionicctl {

struct Probe {
    explicit Probe(const Port& port);
    // One of the facts that helpers/probe.cpp prints; empty if it did not get that far.
    [[nodiscard]] std::string operator[](const std::string& name) const;

    Outcome outcome;
    std::map<std::string, std::string> facts;
};

[[nodiscard]] std::optional<Finding> check_device_node(const Port& port);
[[nodiscard]] std::optional<Finding> check_library(const Port& port, const Probe& probe);

}  // namespace ionicctl
