// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "fixture.hpp"

#include <fstream>
#include <nlohmann/json.hpp>

Ledger ledger() {
    auto counts = nlohmann::json::parse(shell("modelctl status"))["nics"][0]["objects"].get<Ledger>();
    for (const char* name : {"cmb_used", "ptes_used", "pipeline0_qps", "pipeline1_qps"}) counts[name] = number(name);
    std::ifstream status("/proc/self/status");
    for (std::string word; status >> word;)
        if (word == "VmPin:") status >> counts["pinned_kib"];
    return counts;
}

void DriverTest::SetUp() {
    idle_ = ledger();
    context.emplace();
    cq = context->create(context->cq_request());
    ASSERT_EQ(cq.error, 0);
}

void DriverTest::TearDown() {
    context.reset();
    EXPECT_EQ(ledger(), idle_);
}
