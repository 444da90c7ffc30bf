// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "ethernet/filters.hpp"

#include "base/violations.hpp"

namespace ionic::model {

uint32_t Filters::add(const ionic_cmd_filter& command, uint32_t limit) {
    const uint16_t kind = le16toh(command.kind);
    require(kind == IONIC_FILTER_VLAN || kind == IONIC_FILTER_MAC, IONIC_RC_UNSUPPORTED);
    std::variant<Mac, uint16_t> match = load<Mac>(command.mac);
    if (kind == IONIC_FILTER_VLAN) match = uint16_t(le16toh(command.vlan) & vlan_id_mask);

    require(!ids_.contains(match), IONIC_RC_EXISTS);
    const auto alike = std::ranges::count(ids_, match.index(), [](const auto& entry) { return entry.first.index(); });
    require(alike < limit, IONIC_RC_NO_SPACE);
    return ids_[match] = ++last_id_;
}

void Filters::remove(uint32_t id) {
    require(std::erase_if(ids_, [id](const auto& entry) { return entry.second == id; }), IONIC_RC_NOT_FOUND);
}

bool Filters::passes(const Mac& destination) const {
    if (mode_ & IONIC_RX_MODE_PROMISCUOUS) return true;
    if (destination == broadcast_mac) return mode_ & IONIC_RX_MODE_BROADCAST;
    if (!is_group(destination)) return mode_ & IONIC_RX_MODE_UNICAST && lists(destination);
    return mode_ & IONIC_RX_MODE_ALL_MULTICAST || (mode_ & IONIC_RX_MODE_MULTICAST && lists(destination));
}

bool Filters::passes_vlan(uint16_t id) const {
    return id == 0 || mode_ & IONIC_RX_MODE_PROMISCUOUS || ids_.contains(id);
}

}  // namespace ionic::model
