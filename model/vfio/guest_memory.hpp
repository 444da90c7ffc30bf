// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// The files that hold a client's memory. Behind an IOMMU each page arrives by itself, and a process may have only some
// 65,000 mappings, so each file is mapped whole and once.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <memory>

#include "io/fd.hpp"

namespace ionic::model::vfio {

class GuestMemory {
public:
    // The file stays mapped for as long as any result lives. Throws a Refusal with an errno.
    std::shared_ptr<uint8_t> open(const Fd& file, uint64_t offset, uint64_t size, bool writable);

private:
    // A file that has grown, or is wanted for writing, is mapped anew.
    std::map<std::tuple<dev_t, ino_t, off_t, bool>, std::weak_ptr<uint8_t>> files_;
};

}  // namespace ionic::model::vfio
