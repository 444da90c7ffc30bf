// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// The vfio-user messages that a server needs beyond <linux/vfio.h>, in host byte order.
#pragma once

#include <linux/vfio.h>

#include <cstdint>

namespace ionic::model::vfio {

enum class Command : uint16_t {
    version = 1,
    dma_map = 2,
    dma_unmap = 3,
    device_info = 4,
    region_info = 5,
    irq_info = 7,
    set_irqs = 8,
    region_read = 9,
    region_write = 10,
    device_reset = 13,
};

inline constexpr uint32_t type_mask = 0x0f, type_reply = 0x01, no_reply = 0x10, failed = 0x20;
inline constexpr uint32_t max_transfer = 4096;

struct Header {
    uint16_t id;
    Command command;
    uint32_t size;  // with this header
    uint32_t flags;
    uint32_t error;
};

// JSON follows.
struct Version {
    uint16_t major, minor;
};

struct DmaMap {
    uint32_t argsz, flags;
    uint64_t offset, address, size;
};

struct DmaUnmap {
    uint32_t argsz, flags;
    uint64_t address, size;
};

struct DeviceInfo {
    uint32_t argsz, flags, regions, irqs;
};

// The data follows.
struct RegionAccess {
    uint64_t offset;
    uint32_t region, count;
};

struct SetIrqs {
    uint32_t argsz, flags, index, start, count;
};

}  // namespace ionic::model::vfio
