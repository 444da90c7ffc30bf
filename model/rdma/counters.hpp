// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// The counters that the statistics commands report, for the device and for each QP.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace ionic::model {

enum class Counter {
    tx_packets,
    tx_bytes,
    rx_packets,
    rx_bytes,
    rx_dropped,
    rx_icrc_errors,
    rx_duplicates,
    rx_out_of_sequence,
    rx_out_of_buffer,
    retransmissions,
    ack_timeouts,
    rnr_naks_received,
    reordered_writes,
    error_completions,
};

inline constexpr auto counter_names =
    std::to_array<std::string_view>({"tx_packets", "tx_bytes", "rx_packets", "rx_bytes", "rx_dropped", "rx_icrc_errors",
                                     "rx_duplicates", "rx_out_of_sequence", "rx_out_of_buffer", "retransmissions",
                                     "ack_timeouts", "rnr_naks_received", "reordered_writes", "error_completions"});
static_assert(counter_names.size() == size_t(Counter::error_completions) + 1);

struct Counters {
    uint64_t& operator[](Counter counter) { return values[size_t(counter)]; }
    uint64_t operator[](Counter counter) const { return values[size_t(counter)]; }

    std::array<uint64_t, counter_names.size()> values{};
};

}  // namespace ionic::model
