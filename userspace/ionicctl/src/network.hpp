// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// What the network stack knows about a port: its link, its GIDs, and who relies on it.
#pragma once

#include "port.hpp"

namespace ionicctl {

struct Link {
    bool enabled = false, carrier = false;
    std::optional<uint64_t> megabits, mtu;

    // The largest RDMA payload that fits the MTU.
    [[nodiscard]] uint64_t path_mtu() const;
    [[nodiscard]] const char* state() const { return !enabled ? "down" : carrier ? "up" : "no carrier"; }
};

inline constexpr uint64_t largest_path_mtu = 4096;

// The best for reaching a peer comes first.
enum class Reach { ipv4, ipv6, link_local };

struct Gid {
    unsigned index = 0;
    std::string address, netdev;
    Reach reach = Reach::link_local;
    bool best = false;
};

[[nodiscard]] Link link_of(const Port& port);
[[nodiscard]] std::string firmware_of(const Port& port);
// The RoCEv2 GIDs whose address the machine can send from.
[[nodiscard]] std::vector<Gid> usable_gids(const Port& port);
// What would be lost with the netdev, each as a phrase. What the kernel sets up by itself does not count.
[[nodiscard]] Words network_uses(const Port& port);

}  // namespace ionicctl
