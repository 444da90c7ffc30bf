// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "vfio/guest_memory.hpp"

#include <sys/mman.h>
#include <sys/stat.h>

#include "base/bytes.hpp"
#include "base/violations.hpp"

namespace ionic::model::vfio {
namespace {

constexpr size_t max_files = 1024;

}  // namespace

std::shared_ptr<uint8_t> GuestMemory::open(const Fd& file, uint64_t offset, uint64_t size, bool writable) {
    // Touching a page past the end of the file would kill the model.
    struct stat facts{};
    require(fstat(file.get(), &facts) == 0 && fits(offset, size, facts.st_size), EINVAL);
    const std::tuple key(facts.st_dev, facts.st_ino, facts.st_size, writable);
    const auto known = files_.find(key);
    std::shared_ptr<uint8_t> whole = known == files_.end() ? nullptr : known->second.lock();
    if (!whole) {
        std::erase_if(files_, [](const auto& entry) { return entry.second.expired(); });
        require(files_.size() < max_files, ENOSPC);
        void* start = mmap(nullptr, facts.st_size, PROT_READ | (writable ? PROT_WRITE : 0), MAP_SHARED, file.get(), 0);
        if (start == MAP_FAILED) throw Refusal{uint8_t(errno)};
        whole.reset(static_cast<uint8_t*>(start), [length = facts.st_size](uint8_t* bytes) { munmap(bytes, length); });
        files_[key] = whole;
    }
    return {whole, whole.get() + offset};
}

}  // namespace ionic::model::vfio
