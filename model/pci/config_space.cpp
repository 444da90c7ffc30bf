// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "pci/config_space.hpp"

#include "ionic-model.h"

namespace ionic::model {
namespace {

constexpr uint8_t express_capability = 0x40, msix_capability = 0x80;
constexpr uint32_t ethernet_class = 0x020000;

}  // namespace

template <class T>
void ConfigSpace::define(size_t offset, T value, T writable) {
    store(bytes_, offset, value);
    store(writable_, offset, writable);
}

ConfigSpace::ConfigSpace(const std::array<uint64_t, IONIC_BAR_COUNT>& bar_sizes, unsigned vectors) {
    define<uint16_t>(PCI_VENDOR_ID, IONIC_PCI_VENDOR);
    define<uint16_t>(PCI_DEVICE_ID, IONIC_PCI_DEVICE_PF);
    define<uint16_t>(PCI_COMMAND, 0, PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER | PCI_COMMAND_INTX_DISABLE);
    define<uint16_t>(PCI_STATUS, PCI_STATUS_CAP_LIST);
    define<uint32_t>(PCI_CLASS_REVISION, ethernet_class << 8);
    define<uint16_t>(PCI_SUBSYSTEM_VENDOR_ID, IONIC_PCI_VENDOR);
    define<uint8_t>(PCI_CAPABILITY_LIST, express_capability);
    for (size_t bar = 0; bar < bar_sizes.size(); ++bar) {
        const uint64_t prefetch = bar == IONIC_BAR_CMB ? PCI_BASE_ADDRESS_MEM_PREFETCH : 0;
        if (bar_sizes[bar])
            define<uint64_t>(PCI_BASE_ADDRESS_0 + 8 * bar, PCI_BASE_ADDRESS_MEM_TYPE_64 | prefetch, -bar_sizes[bar]);
    }

    define<uint16_t>(express_capability, PCI_CAP_ID_EXP | msix_capability << 8);
    define<uint16_t>(express_capability + PCI_EXP_FLAGS, 2 | PCI_EXP_TYPE_ENDPOINT << 4);
    define<uint32_t>(express_capability + PCI_EXP_DEVCAP, PCI_EXP_DEVCAP_FLR | PCI_EXP_DEVCAP_RBER);
    define<uint16_t>(express_capability + PCI_EXP_DEVCTL, PCI_EXP_DEVCTL_RELAX_EN, PCI_EXP_DEVCTL_BCR_FLR - 1);
    define<uint32_t>(express_capability + PCI_EXP_LNKCAP, PCI_EXP_LNKCAP_SLS_32_0GB | PCI_EXP_LNKSTA_NLW_X8 << 1);
    define<uint16_t>(express_capability + PCI_EXP_LNKSTA, PCI_EXP_LNKSTA_CLS_32_0GB | PCI_EXP_LNKSTA_NLW_X8 << 1);

    define<uint16_t>(msix_capability, PCI_CAP_ID_MSIX);
    define<uint16_t>(msix_capability + PCI_MSIX_FLAGS, vectors - 1, PCI_MSIX_FLAGS_ENABLE | PCI_MSIX_FLAGS_MASKALL);
    define<uint32_t>(msix_capability + PCI_MSIX_TABLE, msix_table_offset);
    define<uint32_t>(msix_capability + PCI_MSIX_PBA, msix_pending_offset);

    constexpr size_t own = PCI_CFG_SPACE_SIZE;
    define<uint32_t>(own, PCI_EXT_CAP_ID_VNDR | 1 << 16);
    define<uint32_t>(own + PCI_VNDR_HEADER, IONIC_MODEL_VSEC_ID | (IONIC_MODEL_SIGNATURE_OFFSET + 4) << 20);
    define<uint32_t>(own + IONIC_MODEL_SIGNATURE_OFFSET, IONIC_MODEL_SIGNATURE);
    defaults_ = bytes_;
}

void ConfigSpace::read(size_t offset, WritableBytes into) const {
    std::ranges::copy(Bytes(bytes_).subspan(offset, into.size()), into.begin());
}

bool ConfigSpace::write(size_t offset, Bytes from) {
    constexpr size_t reset_byte = express_capability + PCI_EXP_DEVCTL + 1;
    for (size_t i = 0; i < from.size(); ++i)
        bytes_[offset + i] ^= (bytes_[offset + i] ^ from[i]) & writable_[offset + i];
    return reset_byte - offset < from.size() && from[reset_byte - offset] & PCI_EXP_DEVCTL_BCR_FLR >> 8;
}

}  // namespace ionic::model
