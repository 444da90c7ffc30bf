// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// `top`: what the counters did in each interval.
#pragma once

#include <functional>
#include <map>

#include "port.hpp"

namespace ionicctl {

using Counters = std::map<std::string, uint64_t>;

// Each figure is a count for the interval, and is empty if the port has no counter for it.
struct Activity {
    Port port;
    std::optional<uint64_t> tx_bytes, rx_bytes, tx_packets, rx_packets, retransmissions, errors;
    Counters error_counters;  // those that rose
};

struct Interval {
    double seconds;
    std::vector<Activity> ports;
};

// A count of 0 never ends.
void top(const std::vector<Port>& ports, double seconds, unsigned count,
         const std::function<void(const Interval&)>& report);
void print(const Interval& interval);

}  // namespace ionicctl
