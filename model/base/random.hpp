// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Seeded chance.
#pragma once

#include <random>

#include "base/scheduler.hpp"

namespace ionic::model {

class Random : public std::mt19937 {
public:
    // Each user of a seed has its own stream.
    Random(uint32_t seed, uint32_t stream) : std::mt19937(seed ^ stream * 0x9e3779b9) {}

    bool chance(double share) { return share > 0 && std::bernoulli_distribution(share)(*this); }
    Time up_to(Time longest) { return Time(std::uniform_int_distribution<Time::rep>(1, longest.count())(*this)); }
};

}  // namespace ionic::model
