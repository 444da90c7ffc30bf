// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "rdma/keys.hpp"

#include "ionic-model.h"

namespace ionic::model {
namespace {

constexpr uint32_t remote_access = IONIC_MR_REMOTE_WRITE | IONIC_MR_REMOTE_READ | IONIC_MR_REMOTE_ATOMIC;
constexpr uint32_t access_bits = IONIC_MR_LOCAL_WRITE | remote_access | IONIC_MR_BIND | IONIC_MR_ZERO_BASED;
constexpr uint32_t kind_bits = IONIC_MR_OWN_KEY | IONIC_MR_WINDOW | IONIC_MR_INVALIDATABLE | IONIC_MODEL_MR_RELAXED;

uint32_t index_of(uint32_t key) { return field_get(IONIC_KEY_INDEX, key); }

}  // namespace

void Keys::open(Entry& entry, uint8_t key_byte, uint32_t access, uint64_t start, uint64_t length) {
    entry.key = (entry.key & IONIC_KEY_INDEX) | key_byte;
    entry.flags = (entry.flags & kind_bits) | (access & access_bits);
    entry.start = access & IONIC_MR_ZERO_BASED ? 0 : start;
    entry.length = length;
    entry.valid = true;
}

void Keys::close(Entry& entry) {
    entry.valid = false;
    if (entry.region) --entry.region->windows;
    entry.region = nullptr;
}

void Keys::create(const ionic_admin_create_mr& command) {
    const uint32_t key = le32toh(command.key), index = index_of(key), flags = le16toh(command.flags);
    const uint32_t count = le32toh(command.map.count);
    require(index > 0 && index < chip_.options.regions, IONIC_ADMIN_BAD_INDEX, "key index out of range");
    require(!entries_.contains(index), IONIC_ADMIN_BAD_INDEX, "key index in use");
    require(!(flags & ~(access_bits | kind_bits)), IONIC_ADMIN_BAD_ATTRIBUTE, "unknown flags");
    require(le32toh(command.pd) < IONIC_MAX_PDS, IONIC_ADMIN_BAD_INDEX, "no such PD");

    Entry entry{.key = key, .pd = le32toh(command.pd), .flags = flags};
    if (!(flags & IONIC_MR_WINDOW)) {
        const bool fast = flags & IONIC_MR_OWN_KEY;
        entry.capacity = fast && count == 0 ? chip_.options.fast_reg_pages : count;
        entry.reservation = pool_.reserve(entry.capacity);
        if (!fast) {
            const uint64_t iova = le64toh(command.iova), length = le64toh(command.length);
            entry.memory = PageMap(chip_, count, le64toh(command.map.addr), command.page_log2, iova, length);
            // Not for fast registration: after an error, its users unmap the pages without invalidating it.
            entry.memory.claim(chip_, length);
            open(entry, key, flags, iova, length);
        }
    }
    entries_.emplace(index, std::move(entry));
}

void Keys::destroy(uint32_t key) {
    const auto found = entries_.find(index_of(key));
    require(found != entries_.end(), IONIC_ADMIN_BAD_INDEX, "no such key");
    require(found->second.windows == 0, IONIC_ADMIN_BAD_STATE);
    close(found->second);
    entries_.erase(found);
}

std::optional<Extent> Keys::resolve(const KeyUser& user, uint32_t key, uint64_t address, uint64_t length,
                                    uint32_t access) const {
    const bool remote = access & remote_access;
    if (key == IONIC_DMA_KEY) {
        if (!(user.qp_flags & (remote ? IONIC_QP_GLOBAL_RKEY : IONIC_QP_PRIVILEGED))) return std::nullopt;
        return Extent{&bus_, address};
    }
    const auto found = entries_.find(index_of(key));
    if (found == entries_.end()) return std::nullopt;
    const Entry& entry = found->second;
    const uint64_t offset = address - entry.start;
    if (!entry.valid || entry.key != key || entry.pd != user.pd || (entry.flags & access) != access ||
        !fits(offset, length, entry.length))
        return std::nullopt;
    if (!entry.region) return Extent{&entry.memory, offset, bool(entry.flags & IONIC_MODEL_MR_RELAXED)};
    if (!remote || (entry.flags & IONIC_MR_INVALIDATABLE && entry.owner != user.serial)) return std::nullopt;
    return Extent{&entry.region->memory, entry.offset_in_region + offset};
}

bool Keys::check(const KeyUser& user, const ScatterList& list, uint32_t access) const {
    return std::ranges::all_of(list, [&](const Segment& segment) {
        return segment.length == 0 || resolve(user, segment.key, segment.address, segment.length, access);
    });
}

template <class Span, class Copy>
bool Keys::transfer(const KeyUser& user, const ScatterList& list, uint64_t offset, Span bytes, uint32_t access,
                    Copy copy) const {
    for (const Segment& segment : list) {
        if (bytes.empty()) break;
        if (offset >= segment.length) {
            offset -= segment.length;
            continue;
        }
        const size_t size = std::min(bytes.size(), segment.length - offset);
        const auto extent = resolve(user, segment.key, segment.address, segment.length, access);
        if (!extent || !(extent->memory->*copy)(extent->offset + offset, bytes.first(size))) return false;
        bytes = bytes.subspan(size);
        offset = 0;
    }
    return bytes.empty();
}

bool Keys::gather(const KeyUser& user, const ScatterList& list, uint64_t offset, WritableBytes into) const {
    return transfer(user, list, offset, into, 0, &PageMap::read);
}

bool Keys::scatter(const KeyUser& user, const ScatterList& list, uint64_t offset, Bytes from) const {
    return transfer(user, list, offset, from, IONIC_MR_LOCAL_WRITE, &PageMap::write);
}

Keys::Entry* Keys::find(const KeyUser& user, uint32_t key) {
    const auto found = entries_.find(index_of(key));
    return found != entries_.end() && found->second.pd == user.pd ? &found->second : nullptr;
}

bool Keys::fast_register(const KeyUser& user, const ionic_wqe& wqe) {
    const ionic_wqe_fast_reg& body = wqe.fast_reg;
    const uint32_t count = be32toh(body.map_count);
    Entry* entry = find(user, be32toh(wqe.header.operand));
    if (!(user.qp_flags & IONIC_QP_PRIVILEGED) || !entry || entry->valid || count > entry->capacity ||
        (entry->flags & (IONIC_MR_OWN_KEY | IONIC_MR_WINDOW)) != IONIC_MR_OWN_KEY)
        return false;
    try {
        entry->memory =
            PageMap(chip_, count, be64toh(body.map_addr), body.page_log2, be64toh(body.offset), be64toh(body.length));
    } catch (const Refusal& refusal) {
        if (refusal.reason) chip_.violation("bad-wqe", "fast registration: ", refusal.reason);
        return false;
    }
    open(*entry, wqe.header.count, be16toh(body.flags), be64toh(body.iova), be64toh(body.length));
    return true;
}

bool Keys::bind(const KeyUser& user, const ionic_wqe& wqe) {
    const uint32_t flags = be16toh(wqe.bind.flags), lkey = be32toh(wqe.bind.lkey);
    const uint64_t address = be64toh(wqe.bind.addr), length = be64toh(wqe.bind.length);
    const bool type2 = flags & IONIC_MR_INVALIDATABLE;
    Entry* window = find(user, be32toh(wqe.header.operand));
    if (!window || !(window->flags & IONIC_MR_WINDOW) || (window->flags ^ flags) & IONIC_MR_INVALIDATABLE) return false;
    if (type2 ? window->valid || length == 0 : flags & IONIC_MR_ZERO_BASED) return false;
    if (length == 0) {
        close(*window);
        return true;
    }

    const bool writes = flags & (IONIC_MR_REMOTE_WRITE | IONIC_MR_REMOTE_ATOMIC);
    const auto extent = resolve(user, lkey, address, length, IONIC_MR_BIND | (writes ? IONIC_MR_LOCAL_WRITE : 0));
    Entry* region = find(user, lkey);
    if (!extent || !region) return false;
    close(*window);
    open(*window, wqe.header.count, flags & (remote_access | IONIC_MR_ZERO_BASED), address, length);
    window->region = region;
    window->offset_in_region = extent->offset;
    window->owner = user.serial;
    ++region->windows;
    return true;
}

bool Keys::invalidate(const KeyUser& user, uint32_t key, bool remotely) {
    Entry* entry = find(user, key);
    if (!entry || !(entry->flags & IONIC_MR_INVALIDATABLE) || entry->windows) return false;
    if (!entry->valid) return true;
    if (entry->key != key || (remotely && entry->region && entry->owner != user.serial)) return false;
    close(*entry);
    return true;
}

}  // namespace ionic::model
