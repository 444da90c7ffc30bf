// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <gtest/gtest.h>

#include <map>

#include "../shell.hpp"
#include "raw_verbs.hpp"

// What is in use, as the model, the driver and the kernel count it.
using Ledger = std::map<std::string, uint64_t>;
Ledger ledger();
// The same without the model's part, which takes longer and needs root.
Ledger driver_ledger();

// The names of the model's violations so far, which it then forgets.
std::vector<std::string> forgive_violations();

inline uint64_t number(const std::string& attribute) { return std::stoull(raw::attribute(attribute)); }

// A context with a CQ. Closing it must give back everything that the test took.
class DriverTest : public testing::Test {
protected:
    void SetUp() override;
    void TearDown() override;

    // Has the device write the greeting through a key, and returns whether it succeeded.
    bool greet(uint32_t key, uint64_t address);
    static bool greeted(const uint8_t* place) {
        return std::ranges::equal(greeting, std::span(place, greeting.size()));
    }

    static constexpr std::string_view greeting = "far away";
    std::optional<raw::Context> context;
    raw::Cq cq;

private:
    Ledger idle_;
};
