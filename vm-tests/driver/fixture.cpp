// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "fixture.hpp"

#include <atomic>
#include <fstream>
#include <nlohmann/json.hpp>
#include <thread>

#include "ionic-fields.hpp"
#include "ionic-queues.h"
#include "ionic-regs.h"

Ledger ledger() {
    auto counts = nlohmann::json::parse(shell("modelctl status"))["nics"][0]["objects"].get<Ledger>();
    counts.merge(driver_ledger());
    return counts;
}

Ledger driver_ledger() {
    Ledger counts;
    for (const char* name : {"cmb_used", "ptes_used", "pipeline0_qps", "pipeline1_qps"}) counts[name] = number(name);
    std::ifstream status("/proc/self/status");
    for (std::string word; status >> word;)
        if (word == "VmPin:") status >> counts["pinned_kib"];
    return counts;
}

std::vector<std::string> forgive_violations() {
    const auto status = nlohmann::json::parse(shell("modelctl status && modelctl forgive >/dev/null"));
    std::vector<std::string> names;
    for (const auto& violation : status["violations"]) names.push_back(violation["name"]);
    return names;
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

bool DriverTest::greet(uint32_t key, uint64_t address) {
    const auto completions = context->cq_request();
    auto request = context->qp_request(context->create(completions));
    request.driver.udma_mask = 1;
    const auto qp = context->create(request);
    EXPECT_EQ(context->connect(context->loopback(qp)), 0);

    auto& wqe = *reinterpret_cast<ionic_wqe*>(request.driver.sq.addr);
    wqe.header.opcode = context->info.version == 1 ? uint8_t(IONIC_V1_WRITE) : uint8_t(IONIC_V2_WRITE);
    wqe.header.flags = htobe16(IONIC_WQE_INLINE | IONIC_WQE_SIGNALED | IONIC_WQE_COLOR);
    wqe.rdma = {htobe64(address), htobe32(key), htobe32(greeting.size())};
    std::ranges::copy(greeting, wqe.rdma.payload.data);
    const raw::Mapping doorbells(raw::page, PROT_WRITE, context->fd, context->info.dbell_offset);
    std::atomic_ref(reinterpret_cast<uint64_t*>(doorbells.data)[context->info.sq_qtype]) =
        htole64(ionic::field_prep(IONIC_DOORBELL_QID, qp.core.qpn) | 1);

    const std::atomic_ref control(reinterpret_cast<ionic_cqe*>(completions.driver.cq[0].addr)->control);
    for (int patience = 10'000; patience && !control; --patience)
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    return (be32toh(control) & (IONIC_CQE_COLOR | IONIC_CQE_ERROR)) == IONIC_CQE_COLOR;
}
