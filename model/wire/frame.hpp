// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Ethernet frames, without their check sequence.
#pragma once

#include <linux/if_ether.h>

#include <optional>

#include "base/bytes.hpp"

namespace ionic::model {

using Mac = std::array<uint8_t, ETH_ALEN>;

inline constexpr size_t vlan_tag_size = 4, vlan_tag_offset = 2 * sizeof(Mac), max_frame_size = 9216;
inline constexpr uint16_t vlan_id_mask = 0xfff;
inline constexpr Mac broadcast_mac{0xff, 0xff, 0xff, 0xff, 0xff, 0xff};

inline Mac destination_of(Bytes frame) { return load<Mac>(frame); }
inline Mac source_of(Bytes frame) { return load<Mac>(frame, sizeof(Mac)); }
inline bool is_group(const Mac& mac) { return mac[0] & 1; }

inline std::optional<uint16_t> vlan_tag_of(Bytes frame) {
    if (be16toh(load<uint16_t>(frame, vlan_tag_offset)) != ETH_P_8021Q) return std::nullopt;
    return be16toh(load<uint16_t>(frame, vlan_tag_offset + 2));
}

inline size_t header_size_of(Bytes frame) { return ETH_HLEN + (vlan_tag_of(frame) ? vlan_tag_size : 0); }
inline uint16_t type_of_payload(Bytes frame) {
    return be16toh(load<uint16_t>(frame, header_size_of(frame) - sizeof(uint16_t)));
}

}  // namespace ionic::model
