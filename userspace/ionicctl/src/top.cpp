// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "top.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>

#include "failure.hpp"

namespace ionicctl {
namespace {

using Clock = std::chrono::steady_clock;

// The firmware names its own counters, so they are told apart by the words in their names.
enum class Kind { tx_bytes, rx_bytes, tx_packets, rx_packets, retransmissions, errors, other };

Kind kind_of(const std::string& name) {
    const auto has = [&](std::initializer_list<const char*> words) {
        return std::ranges::any_of(words, [&](const char* word) { return contains(name, word); });
    };
    const bool bytes = has({"bytes"}), sent = name.starts_with("tx_");
    if (has({"retrans", "retx"})) return bytes ? Kind::other : Kind::retransmissions;
    if (has({"err", "drop", "discard", "timeout", "nak", "out_of", "outof", "duplicate", "downed"}))
        return bytes ? Kind::other : Kind::errors;
    if ((!sent && !name.starts_with("rx_")) || has({"cnp", "ecn"})) return Kind::other;
    if (bytes) return sent ? Kind::tx_bytes : Kind::rx_bytes;
    if (has({"packets", "pkts"})) return sent ? Kind::tx_packets : Kind::rx_packets;
    return Kind::other;
}

Counters read_counters(const Port& port) {
    Counters counters;
    for (const std::string folder : {"ports/1/counters/", "ports/1/hw_counters/"})
        for (const std::string& name : list_folder(port.rdma_file(folder)))
            // Those of QPs count some of the same events again.
            if (const auto value = name.starts_with("qp_") ? std::nullopt : read_number(port.rdma_file(folder + name)))
                counters[name] = *value;
    return counters;
}

// A counter that fell has started again, after a reset of the device.
Counters rises(const Counters& before, const Counters& after) {
    Counters rise;
    for (const auto& [name, value] : after)
        if (const auto old = before.find(name); old != before.end())
            rise[name] = value >= old->second ? value - old->second : value;
    return rise;
}

Activity summarise(const Port& port, const Counters& rise) {
    Activity activity{port};
    // The firmware's counters come first, because it refreshes the standard ones only now and then.
    const auto sum = [&](Kind kind, const char* standard = "", uint64_t unit = 1) {
        std::optional<uint64_t> total;
        for (const auto& [name, count] : rise)
            if (kind_of(name) == kind) total = total.value_or(0) + count;
        return total || !rise.contains(standard) ? total : rise.at(standard) * unit;
    };
    activity.tx_bytes = sum(Kind::tx_bytes, "port_xmit_data", 4);
    activity.rx_bytes = sum(Kind::rx_bytes, "port_rcv_data", 4);
    activity.tx_packets = sum(Kind::tx_packets, "port_xmit_packets");
    activity.rx_packets = sum(Kind::rx_packets, "port_rcv_packets");
    activity.retransmissions = sum(Kind::retransmissions);
    activity.errors = sum(Kind::errors);
    for (const auto& [name, count] : rise)
        if (count && kind_of(name) == Kind::errors) activity.error_counters[name] = count;
    return activity;
}

}  // namespace

void top(const std::vector<Port>& ports, double seconds, unsigned count,
         const std::function<void(const Interval&)>& report) {
    if (std::ranges::all_of(ports, &std::string::empty, &Port::rdma))
        throw Failure("there is no RDMA device to watch; `ionicctl doctor` says why");
    std::map<std::string, Counters> before;
    Clock::time_point start;
    for (uint64_t sample = 0;; ++sample) {
        const Clock::time_point now = Clock::now();
        Interval interval{std::chrono::duration<double>(now - start).count(), {}};
        start = now;
        for (const Port& known : ports) {
            // Its RDMA device goes and comes back when the driver recovers.
            const Port port(known.address);
            Counters counters = read_counters(port);
            interval.ports.push_back(summarise(port, rises(before[port.address], counters)));
            before[port.address] = std::move(counters);
        }
        if (sample > 0) report(interval);
        if (count && sample == count) return;
        const double left = seconds - std::chrono::duration<double>(Clock::now() - start).count();
        usleep(useconds_t(std::max(left, 0.0) * 1e6));
    }
}

void print(const Interval& interval) {
    constexpr const char* columns = "{:<16}{:>11}{:>11}{:>11}{:>11}{:>11}{:>11}\n";
    const auto rate = [&](const std::optional<uint64_t>& count, double scale, int decimals) {
        return count ? fmt::format("{:.{}f}", double(*count) * scale / interval.seconds, decimals) : "-";
    };
    constexpr const char* clear_screen = "\033[H\033[J";
    if (isatty(STDOUT_FILENO)) fmt::print(clear_screen);
    fmt::print(columns, "DEVICE", "TX Mb/s", "RX Mb/s", "TX pkt/s", "RX pkt/s", "RETRANS/s", "ERRORS/s");
    for (const Activity& port : interval.ports) {
        fmt::print(columns, port.port.name(), rate(port.tx_bytes, 8e-6, 1), rate(port.rx_bytes, 8e-6, 1),
                   rate(port.tx_packets, 1, 0), rate(port.rx_packets, 1, 0), rate(port.retransmissions, 1, 1),
                   rate(port.errors, 1, 1));
        for (const auto& [name, count] : port.error_counters) fmt::print("  {} +{}\n", name, count);
    }
}

}  // namespace ionicctl
