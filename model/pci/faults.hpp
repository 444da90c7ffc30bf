// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Decides where one NIC misbehaves, counts it, and knows what its driver can no longer be blamed for.
#pragma once

#include <string_view>

#include "base/bytes.hpp"
#include "base/options.hpp"
#include "base/random.hpp"

namespace ionic::model {

enum class Fault {
    failed_commands,
    stalled_commands,
    delayed_commands,
    try_agains,
    lost_doorbells,
    nonsense_identity,
    nonsense_cqes,
    nonsense_events,
    stops,
    restarts,
    vanishings,
    flaps,
};

inline constexpr auto fault_names = std::to_array<std::string_view>(
    {"failed_commands", "stalled_commands", "delayed_commands", "try_agains", "lost_doorbells", "nonsense_identity",
     "nonsense_cqes", "nonsense_events", "stops", "restarts", "vanishings", "flaps"});
static_assert(fault_names.size() == size_t(Fault::flaps) + 1);

// Device commands come through the registers or the Ethernet admin queue, the others through an RDMA admin queue.
enum class CommandKind { device, admin };
enum class Verdict { run, fail, wait };

// What a driver cannot get right once the device has lied to it or forgotten its objects.
// A false completion makes it release buffers too, and so excuses even a DMA fault.
enum class Excuse { none, interface, everything };

class Faults {
public:
    struct Hit {
        CommandKind kind;
        uint8_t opcode;
    };

    Faults(Options& options, unsigned nic) : random(options.seed, nic + 1), options_(options), nic_(nic) {}

    void reseed() { random = Random(options_.seed, nic_ + 1); }
    void count(Fault fault) { ++counts[size_t(fault)]; }
    // Counts the fault if it happens.
    bool strike(Fault fault, double share) { return share > 0 && roll(fault, share); }
    Verdict judge(CommandKind kind, uint8_t opcode);

    void garble_identity(WritableBytes identity);
    // Spoils one word of a ring entry, or all of them.
    void garble(WritableBytes entry);
    void excuse(Excuse what) { excused = std::max(excused, what); }

    bool apply = true;  // to this NIC
    Random random;
    std::array<uint64_t, fault_names.size()> counts{};
    std::array<uint64_t, 2> commands{};  // by kind
    std::optional<Hit> last_hit;
    Excuse excused = Excuse::none;

private:
    bool roll(Fault fault, double share);
    void garble_word(WritableBytes bytes, size_t offset);

    Options& options_;
    unsigned nic_;
};

}  // namespace ionic::model
