// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Choosing how WQEs are copied into controller memory.
#pragma once

#include <ionic/detail/state.hpp>

namespace ionic {

// How 64 bytes are stored, narrowest first. Each CPU that has one kind has those before it, except for `direct`.
enum class Stores { bytes16, bytes32, bytes64, direct };

[[nodiscard]] Stores widest_stores();

// `granted` holds IONIC_CMB_* flags. An express ring's doorbell word must have the express fields.
[[nodiscard]] detail::WorkRing::Pusher* cmb_pusher(uint8_t granted, Stores stores);

}  // namespace ionic
