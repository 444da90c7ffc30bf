// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#pragma once

#include <gtest/gtest.h>

#include <map>

#include "../shell.hpp"
#include "raw_verbs.hpp"

// What is in use, as the model, the driver and the kernel count it.
using Ledger = std::map<std::string, uint64_t>;
Ledger ledger();

inline uint64_t number(const std::string& attribute) { return std::stoull(raw::attribute(attribute)); }

// A context with a CQ. Closing it must give back everything that the test took.
class DriverTest : public testing::Test {
protected:
    void SetUp() override;
    void TearDown() override;

    std::optional<raw::Context> context;
    raw::Cq cq;

private:
    Ledger idle_;
};
