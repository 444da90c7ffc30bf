// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Some NICs on one wire. Nothing in it needs a socket or a guest.
#pragma once

#include "pci/nic.hpp"

namespace ionic::model {

struct Simulation {
    Simulation(const Options& chosen, unsigned first_number, unsigned count, std::FILE* log = nullptr)
        : options(chosen), violations(log), wire(scheduler, options) {
        for (unsigned i = 0; i < count; ++i) nics.emplace_back(first_number + i, options, scheduler, violations, wire);
    }

    Options options;
    Scheduler scheduler;
    Violations violations;
    Wire wire;
    std::deque<Nic> nics;
};

}  // namespace ionic::model
