// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// What the modelled firmware offers, and how it behaves where the real one's behaviour is unknown.
#pragma once

#include <cstdint>

namespace ionic::model {

// When finished remote requests get a CQE.
enum class Completions { merged, signalled, every };
// Which CQE type carries a send queue's error. `mixed` uses MSN for the peer's faults and NPG for local ones.
enum class ErrorCqe { mixed, msn, npg };

struct Options {
    unsigned firmware_version = 2;
    unsigned pipelines = 2;
    uint32_t qps = 16384;
    uint32_t cqs = 32768;
    uint32_t srqs = 1024;
    uint32_t regions = 65536;
    uint32_t address_handles = 32768;
    uint32_t page_table_entries = 1 << 23;
    bool cmb = true;
    bool express = true;
    bool clock = true;
    uint32_t seed = 1;

    // The rest may change while the model runs.
    Completions completions = Completions::merged;
    ErrorCqe error_cqe = ErrorCqe::mixed;
    bool check_color = false;
    bool prefetch = false;
    bool stall_admin = false;
    double loss = 0;
    double reorder = 0;

    // A version 1 atomic WQE has no room for the express doorbell word.
    [[nodiscard]] bool offers_express() const { return cmb && express && firmware_version == 2; }
};

}  // namespace ionic::model
