// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// PCI configuration space: three 64-bit BARs, MSI-X, PCI Express with function-level reset, and the model's own
// capability.
#pragma once

#include <linux/pci_regs.h>

#include "base/bytes.hpp"
#include "ionic-regs.h"

namespace ionic::model {

inline constexpr size_t msix_table_offset = 0x6000, msix_pending_offset = 0x7000;

class ConfigSpace {
public:
    static constexpr size_t size = PCI_CFG_SPACE_EXP_SIZE;

    // A size of 0 leaves that BAR out.
    ConfigSpace(const std::array<uint64_t, IONIC_BAR_COUNT>& bar_sizes, unsigned vectors);

    void read(size_t offset, WritableBytes into) const;
    // Returns whether the write asks for a function-level reset.
    [[nodiscard]] bool write(size_t offset, Bytes from);
    [[nodiscard]] bool bus_master() const { return bytes_[PCI_COMMAND] & PCI_COMMAND_MASTER; }
    [[nodiscard]] bool decodes_memory() const { return bytes_[PCI_COMMAND] & PCI_COMMAND_MEMORY; }
    void reset() { bytes_ = defaults_; }
    void stop_mastering() { bytes_[PCI_COMMAND] &= ~PCI_COMMAND_MASTER; }

private:
    template <class T>
    void define(size_t offset, T value, T writable = 0);

    std::array<uint8_t, size> bytes_{}, defaults_{}, writable_{};
};

}  // namespace ionic::model
