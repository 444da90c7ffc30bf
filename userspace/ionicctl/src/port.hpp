// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// The ionic PCI functions of this machine, and the ways of naming one.
#pragma once

#include "system.hpp"

namespace ionicctl {

inline constexpr const char* our_driver = "ionic_rdma_pci";
inline constexpr const char* in_tree_driver = "ionic";

// A name is empty if the port has no such thing.
struct Port {
    // Looks the rest up.
    explicit Port(const std::string& pci_address);

    [[nodiscard]] std::string pci_file(const std::string& name) const {
        return "/sys/bus/pci/devices/" + address + "/" + name;
    }
    [[nodiscard]] std::string netdev_file(const std::string& name) const {
        return pci_file("net/" + netdev + "/" + name);
    }
    [[nodiscard]] std::string rdma_file(const std::string& name) const {
        return pci_file("infiniband/" + rdma + "/" + name);
    }
    // What users know it by.
    [[nodiscard]] const std::string& name() const { return rdma.empty() ? address : rdma; }

    std::string address, driver, netdev, rdma;
    std::string verbs;  // its file in /dev/infiniband
};

[[nodiscard]] std::vector<Port> all_ports();
// Each named port once, or with no names all ports. Throws unless there is at least one.
[[nodiscard]] std::vector<Port> find_ports(const Words& names);

}  // namespace ionicctl
