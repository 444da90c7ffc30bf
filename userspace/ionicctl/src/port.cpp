// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "port.hpp"

#include <fmt/core.h>
#include <net/if.h>

#include <algorithm>
#include <cstring>

#include "failure.hpp"
#include "ionic-regs.h"

namespace ionicctl {
namespace {

std::string first_in(const std::string& folder) {
    const Words names = list_folder(folder);
    return names.empty() ? "" : names.front();
}

// Of [DOMAIN:]BUS:SLOT.FUNCTION, last first. Empty for any other text.
std::vector<unsigned long> pci_numbers(const std::string& text) {
    std::vector<unsigned long> numbers;
    std::string separators;
    for (const char* next = text.c_str(); isxdigit(static_cast<unsigned char>(*next));) {
        char* end = nullptr;
        numbers.insert(numbers.begin(), strtoul(next, &end, 16));
        if (!*end && (separators == ":." || separators == "::.")) return numbers;
        if (!*end) break;
        separators += *end;
        next = end + 1;
    }
    return {};
}

bool is_called(const Port& port, const std::string& name) {
    const auto given = pci_numbers(name), own = pci_numbers(port.address);
    if (!given.empty()) return given.size() <= own.size() && std::equal(given.begin(), given.end(), own.begin());
    // The index also finds a netdev by its alternative names.
    const unsigned index = if_nametoindex(name.c_str());
    return name == port.rdma || (index && index == if_nametoindex(port.netdev.c_str()));
}

// A name that is some other netdev's is never taken for a misspelling.
bool is_called_in_another_case(const Port& port, const std::string& name) {
    return !if_nametoindex(name.c_str()) &&
           (!strcasecmp(name.c_str(), port.netdev.c_str()) || !strcasecmp(name.c_str(), port.rdma.c_str()));
}

std::string describe(const std::vector<Port>& ports) {
    Words descriptions;
    for (const Port& port : ports) {
        const std::string names = trimmed(port.netdev + " " + port.rdma);
        descriptions.push_back(names.empty() ? port.address : fmt::format("{} ({})", port.address, names));
    }
    return joined(descriptions, ", ");
}

Port find_port(const std::vector<Port>& ports, const std::string& name) {
    for (const auto matches : {is_called, is_called_in_another_case}) {
        std::vector<Port> found;
        for (const Port& port : ports)
            if (!name.empty() && matches(port, name)) found.push_back(port);
        if (found.size() == 1) return found.front();
        if (!found.empty())
            throw Failure(fmt::format("'{}' could be any of {}; give the whole PCI address", name, describe(found)),
                          Exit::no_port);
    }
    throw Failure(fmt::format("'{}' is no ionic port; this machine has {}", name, describe(ports)), Exit::no_port);
}

}  // namespace

Port::Port(const std::string& pci_address)
    : address(pci_address),
      driver(link_target_name(pci_file("driver"))),
      netdev(first_in(pci_file("net"))),
      rdma(first_in(pci_file("infiniband"))),
      verbs(first_in(pci_file("infiniband_verbs"))) {}

std::vector<Port> all_ports() {
    std::vector<Port> ports;
    const std::string bus = "/sys/bus/pci/devices/";
    for (const std::string& address : list_folder(bus)) {
        if (read_number(bus + address + "/vendor") != IONIC_PCI_VENDOR) continue;
        const auto device = read_number(bus + address + "/device");
        if (device == IONIC_PCI_DEVICE_PF || device == IONIC_PCI_DEVICE_VF) ports.emplace_back(address);
    }
    return ports;
}

std::vector<Port> find_ports(const Words& names) {
    std::vector<Port> ports = all_ports(), named;
    if (ports.empty()) throw Failure("this machine has no ionic port", Exit::no_port);
    for (const std::string& name : names) {
        const Port port = find_port(ports, trimmed(name));
        if (std::ranges::count(named, port.address, &Port::address) == 0) named.push_back(port);
    }
    return names.empty() ? ports : named;
}

}  // namespace ionicctl
