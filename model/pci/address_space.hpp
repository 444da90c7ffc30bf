// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Memory that the device reaches by address: the guest's through DMA, or its own CMB.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "base/bytes.hpp"

namespace ionic::model {

class AddressSpace {
public:
    enum class Access { read, write };
    using FaultHandler = std::function<void(uint64_t address, Access)>;

    explicit AddressSpace(FaultHandler fault) : fault_(std::move(fault)) {}

    enum class Unmapped { done, was_claimed, refused };
    // Whoever keeps these still uses the mappings.
    using Claims = std::vector<std::shared_ptr<void>>;

    // Fails if the range wraps or overlaps another.
    [[nodiscard]] bool map(uint64_t address, uint64_t size, std::shared_ptr<uint8_t> memory, bool writable,
                           bool readable = true);
    // Removes the mappings in the range, which may reach past the last address. Refuses a range that cuts one.
    Unmapped unmap(uint64_t address, uint64_t size);
    void unmap_all();
    [[nodiscard]] size_t mappings() const { return mappings_.size(); }
    void claim(uint64_t address, uint64_t size, Claims& claims);
    void enable(bool enabled) { enabled_ = enabled; }
    [[nodiscard]] bool enabled() const { return enabled_; }

    bool read(uint64_t address, WritableBytes into);
    bool write(uint64_t address, Bytes from);
    // Writes a ring entry so that the aligned word at `last_word` becomes visible after the rest, and whole.
    bool publish(uint64_t address, Bytes entry, size_t last_word);
    // An aligned word, for an atomic operation; null after a fault.
    uint64_t* word(uint64_t address);

private:
    struct Mapping {
        uint64_t size;
        std::shared_ptr<uint8_t> memory;
        bool writable, readable;
        std::weak_ptr<void> claim;
    };
    using Mappings = std::map<uint64_t, Mapping>;

    [[nodiscard]] std::ranges::subrange<Mappings::iterator> overlapping(uint64_t first, uint64_t last);

    // As much of the range as one mapping holds; empty after a fault.
    WritableBytes view(uint64_t address, size_t size, Access access);
    template <class Word>
    Word* aligned(uint64_t address);

    Mappings mappings_;
    bool enabled_ = true;
    FaultHandler fault_;
};

}  // namespace ionic::model
