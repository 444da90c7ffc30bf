// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Memory regions and windows, and the checks that stand between a key and host memory.
#pragma once

#include <unordered_map>

#include "rdma/page_map.hpp"
#include "rdma/wqe.hpp"

namespace ionic::model {

// The QP on whose behalf a key is used.
struct KeyUser {
    uint32_t pd;
    uint32_t qp_flags;
    uint64_t serial;  // unlike a QP's number, never reused
};

// Checked memory. Good until the next change to any key.
struct Extent {
    const PageMap* memory;
    uint64_t offset;
    bool relaxed = false;
};

class Keys {
public:
    Keys(Chip& chip, EntryPool& pool) : chip_(chip), pool_(pool), bus_(chip.host, 0) {}

    // These throw a Refusal.
    void create(const ionic_admin_create_mr& command);
    void destroy(uint32_t key);

    // `access` is a set of IONIC_MR_* bits; 0 is a local read.
    [[nodiscard]] std::optional<Extent> resolve(const KeyUser& user, uint32_t key, uint64_t address, uint64_t length,
                                                uint32_t access) const;

    // The same for a scatter list, which is read or written from byte `offset` on.
    [[nodiscard]] bool check(const KeyUser& user, const ScatterList& list, uint32_t access) const;
    [[nodiscard]] bool gather(const KeyUser& user, const ScatterList& list, uint64_t offset, WritableBytes into) const;
    [[nodiscard]] bool scatter(const KeyUser& user, const ScatterList& list, uint64_t offset, Bytes from) const;

    [[nodiscard]] bool fast_register(const KeyUser& user, const ionic_wqe& wqe);
    [[nodiscard]] bool bind(const KeyUser& user, const ionic_wqe& wqe);
    [[nodiscard]] bool invalidate(const KeyUser& user, uint32_t key, bool remotely);

    void clear() { entries_.clear(); }
    [[nodiscard]] size_t size() const { return entries_.size(); }

private:
    struct Entry {
        uint32_t key, pd, flags;
        bool valid = false;
        uint64_t start = 0, length = 0;
        // A region:
        uint32_t capacity = 0, windows = 0;
        EntryPool::Reservation reservation;
        PageMap memory;
        // A window:
        Entry* region = nullptr;
        uint64_t offset_in_region = 0, owner = 0;
    };

    Entry* find(const KeyUser& user, uint32_t key);
    static void open(Entry& entry, uint8_t key_byte, uint32_t access, uint64_t start, uint64_t length);
    static void close(Entry& entry);
    template <class Span, class Copy>
    bool transfer(const KeyUser& user, const ScatterList& list, uint64_t offset, Span bytes, uint32_t access,
                  Copy copy) const;

    Chip& chip_;
    EntryPool& pool_;
    PageMap bus_;
    std::unordered_map<uint32_t, Entry> entries_;  // by index
};

}  // namespace ionic::model
