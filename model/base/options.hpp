// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// What the modelled firmware offers, how it behaves where the real one's behaviour is unknown, and what goes wrong.
// docs/model.md explains each.
#pragma once

#include <cstdint>
#include <optional>

namespace ionic::model {

// When finished remote requests get a CQE.
enum class Completions { merged, signalled, every };
// Which CQE type carries a send queue's error. `mixed` uses MSN for the peer's faults and NPG for local ones.
enum class ErrorCqe { mixed, msn, npg };
// What makes an interrupt block fire, beside a new event. With `ethernet`, RDMA events earn no credits.
enum class Credits { leftover, level, edge, ethernet };
// Whether a receive CQE repeats its WQE's index field, or names its slot.
enum class ReceiveIndex { echo, slot };
enum class Asic { salina, elba };

struct Options {
    unsigned firmware_version = 2;
    unsigned pipelines = 2;
    unsigned udma_shift = 3;
    unsigned max_stride = 9;
    uint32_t qps = 16384;
    uint32_t cqs = 32768;
    uint32_t first_cq = 0;
    uint32_t srqs = 1024;
    uint32_t regions = 65536;
    uint32_t address_handles = 32768;
    uint32_t page_table_entries = 1 << 23;
    uint32_t fast_reg_pages = 512;
    uint32_t event_queues = 32;
    uint32_t interrupts = 64;
    uint32_t doorbell_pages = 1024;
    uint32_t filters = 64;
    bool cmb = true;
    bool express = true;
    bool clock = true;
    bool huge_pages = true;
    bool statistics = true;
    bool notify_queue = true;

    // The rest may change while the model runs.
    uint32_t seed = 1;

    Completions completions = Completions::merged;
    ErrorCqe error_cqe = ErrorCqe::mixed;
    bool check_color = false;
    bool prefetch = false;
    bool flush_markers = true;
    bool error_events = false;
    ReceiveIndex receive_index = ReceiveIndex::echo;
    bool strict_arming = false;
    Credits credits = Credits::leftover;
    bool merge_tx = false;
    bool filter_rdma = false;
    Asic asic = Asic::salina;
    double lost_doorbells = 0;
    double try_again = 0;
    uint32_t command_delay = 0;  // microseconds

    bool stall_admin = false;
    // These four count down to their command.
    uint32_t fail_command = 0, stall_command = 0, fail_admin = 0, stall_admin_command = 0;
    double nonsense_identity = 0, nonsense_cqe = 0, nonsense_event = 0;
    std::optional<unsigned> faulty_nic;
    bool check_unmap = false;

    double loss = 0, duplicate = 0, swap = 0, corrupt = 0;
    uint32_t delay = 0;  // microseconds
    uint32_t flap = 0;   // milliseconds
    double reorder = 0;

    // A version 1 atomic WQE has no room for the express doorbell word.
    [[nodiscard]] bool offers_express() const { return cmb && express && firmware_version == 2; }
};

}  // namespace ionic::model
