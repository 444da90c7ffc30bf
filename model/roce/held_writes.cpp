// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "roce/held_writes.hpp"

#include <utility>

namespace ionic::model {
namespace {

// A cache line lands whole, as it would across PCIe.
constexpr uint64_t line = 64;
constexpr size_t max_pieces = 256;

}  // namespace

Bytes HeldWrites::hold_some(uint64_t psn, const KeyUser& user, uint32_t access, uint32_t key, uint64_t address,
                            Bytes payload) {
    Chip& chip = services_.chip;
    if (!payload.empty() && pieces_.size() < max_pieces && chip.faults.random.chance(chip.options.reorder)) {
        const uint64_t last = address + chip.faults.random() % payload.size();
        const Bytes held = payload.first(std::min((last | (line - 1)) + 1 - address, payload.size()));
        if (pieces_.empty()) first_psn_ = psn;
        pieces_.push_back({user, access, key, address, {held.begin(), held.end()}});
        payload = payload.subspan(held.size());
    }
    if (!payload.empty() && !pieces_.empty()) qp_.count(Counter::reordered_writes);
    return payload;
}

std::optional<Bytes> HeldWrites::hold_some(uint64_t psn, const WorkRequest& buffer, uint64_t offset, Bytes payload) {
    const KeyUser user = qp_.receive_identity();
    for (const auto& [address, length, key] : buffer.list) {
        if (fits(offset, payload.size(), length)) {
            const auto target = services_.keys.resolve(user, key, address, length, IONIC_MR_LOCAL_WRITE);
            if (target && target->relaxed)
                return hold_some(psn, user, IONIC_MR_LOCAL_WRITE, key, address + offset, payload);
        }
        if (offset < length) break;
        offset -= length;
    }
    return std::nullopt;
}

std::optional<uint64_t> HeldWrites::release() {
    std::ranges::shuffle(pieces_, services_.chip.faults.random);
    for (const auto& [user, access, key, address, bytes] : std::exchange(pieces_, {})) {
        const auto target = services_.keys.resolve(user, key, address, bytes.size(), access);
        if (!target || !target->memory->write(target->offset, bytes)) return first_psn_;
    }
    return std::nullopt;
}

}  // namespace ionic::model
