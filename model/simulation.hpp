// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Some NICs on one wire. Nothing in it needs a socket or a guest.
#pragma once

#include "pci/nic.hpp"

namespace ionic::model {

struct Simulation {
    Simulation(const Options& chosen, unsigned first_number, unsigned count, std::FILE* log = nullptr)
        : first_options(chosen), options(chosen), violations(log), wire(scheduler, options) {
        for (unsigned i = 0; i < count; ++i) nics.emplace_back(first_number + i, options, scheduler, violations, wire);
        follow_options(false);
    }

    // Call it after a change to `options`.
    void follow_options(bool reseed) {
        if (reseed) wire.reseed();
        for (unsigned i = 0; i < nics.size(); ++i) {
            Faults& faults = nics[i].chip().faults;
            if (reseed) faults.reseed();
            faults.apply = options.faulty_nic.value_or(i) == i;
            nics[i].lif().link().restart_flapping();
        }
    }

    const Options first_options;
    Options options;
    Scheduler scheduler;
    Violations violations;
    Wire wire;
    std::deque<Nic> nics;
};

}  // namespace ionic::model
