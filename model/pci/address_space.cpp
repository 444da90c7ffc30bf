// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "pci/address_space.hpp"

#include <atomic>

namespace ionic::model {
namespace {

uint64_t last_of(uint64_t address, uint64_t size) { return address + std::min(size - 1, ~address); }

}  // namespace

auto AddressSpace::overlapping(uint64_t first, uint64_t last) -> std::ranges::subrange<Mappings::iterator> {
    auto from = mappings_.upper_bound(first);
    if (from != mappings_.begin() && first - std::prev(from)->first < std::prev(from)->second.size) --from;
    return {from, mappings_.upper_bound(last)};
}

bool AddressSpace::map(uint64_t address, uint64_t size, std::shared_ptr<uint8_t> memory, bool writable, bool readable) {
    if (size == 0 || size - 1 > ~address || !overlapping(address, last_of(address, size)).empty()) return false;
    mappings_[address] = {size, std::move(memory), writable, readable};
    return true;
}

AddressSpace::Unmapped AddressSpace::unmap(uint64_t address, uint64_t size) {
    if (size == 0) return Unmapped::refused;
    const uint64_t last = last_of(address, size);
    const auto range = overlapping(address, last);
    bool claimed = false;
    for (const auto& [start, mapping] : range) {
        if (start < address || last_of(start, mapping.size) > last) return Unmapped::refused;
        claimed |= !mapping.claim.expired();
    }
    mappings_.erase(range.begin(), range.end());
    return claimed ? Unmapped::was_claimed : Unmapped::done;
}

void AddressSpace::claim(uint64_t address, uint64_t size, Claims& claims) {
    if (size == 0) return;
    for (auto& [start, mapping] : overlapping(address, last_of(address, size))) {
        std::shared_ptr<void> claim = mapping.claim.lock();
        if (!claim) mapping.claim = claim = std::make_shared<char>();
        if (claims.empty() || claims.back() != claim) claims.push_back(std::move(claim));
    }
}

void AddressSpace::unmap_all() { mappings_.clear(); }

WritableBytes AddressSpace::view(uint64_t address, size_t size, Access access) {
    if (const auto after = mappings_.upper_bound(address); enabled_ && after != mappings_.begin()) {
        const auto& [start, mapping] = *std::prev(after);
        const uint64_t offset = address - start;
        if (offset < mapping.size && (access == Access::read ? mapping.readable : mapping.writable))
            return {mapping.memory.get() + offset, std::min(size, mapping.size - offset)};
    }
    fault_(address, access);
    return {};
}

bool AddressSpace::read(uint64_t address, WritableBytes into) {
    while (!into.empty()) {
        const Bytes part = view(address, into.size(), Access::read);
        if (part.empty()) return false;
        std::memcpy(into.data(), part.data(), part.size());
        address += part.size();
        into = into.subspan(part.size());
    }
    return true;
}

bool AddressSpace::write(uint64_t address, Bytes from) {
    while (!from.empty()) {
        const WritableBytes part = view(address, from.size(), Access::write);
        if (part.empty()) return false;
        // Programs poll a message's last byte, and memcpy may store in any order.
        const size_t last = part.size() - 1;
        std::memcpy(part.data(), from.data(), last);
        std::atomic_ref(part[last]).store(from[last], std::memory_order_release);
        address += part.size();
        from = from.subspan(part.size());
    }
    return true;
}

template <class Word>
Word* AddressSpace::aligned(uint64_t address) {
    const WritableBytes part = view(address, sizeof(Word), Access::write);
    if (part.empty()) return nullptr;
    if (part.size() == sizeof(Word) && reinterpret_cast<uintptr_t>(part.data()) % sizeof(Word) == 0)
        return reinterpret_cast<Word*>(part.data());
    fault_(address, Access::write);
    return nullptr;
}

uint64_t* AddressSpace::word(uint64_t address) {
    return view(address, sizeof(uint64_t), Access::read).empty() ? nullptr : aligned<uint64_t>(address);
}

bool AddressSpace::publish(uint64_t address, Bytes entry, size_t last_word) {
    const size_t after = last_word + sizeof(uint32_t);
    auto* last = aligned<uint32_t>(address + last_word);
    if (!last || !write(address, entry.first(last_word)) || !write(address + after, entry.subspan(after))) return false;
    std::atomic_ref(*last).store(load<uint32_t>(entry, last_word), std::memory_order_release);
    return true;
}

}  // namespace ionic::model
