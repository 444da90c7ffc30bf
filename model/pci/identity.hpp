// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// What the firmware says about itself.
#pragma once

#include "pci/chip.hpp"

namespace ionic::model {

inline constexpr unsigned admin_queue_count = 4, first_admin_queue = 8;
inline constexpr unsigned max_stride_log2 = 9;

uint64_t offered_features(const Options& options);
uint64_t offered_page_sizes(const Options& options);
unsigned admin_opcodes(const Options& options);

ionic_device_identity device_identity(const Options& options);
ionic_lif_identity lif_identity(const Options& options);
ionic_port_identity port_identity();
ionic_queue_identity queue_identity(const Options& options, const ionic_cmd_queue_identify& request);
ionic_cmb_identity cmb_identity(const Options& options);

}  // namespace ionic::model
