// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// All that the inline data path reads and writes.
//
// Each work queue has a posting half, guarded by its own lock, and a polling half, guarded by its CQ's lock.
// Neither side ever takes the other's lock, and they keep to their own cache lines.
// Positions run freely, and are masked to give a slot.
#pragma once

#include <infiniband/verbs.h>

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "ionic-queues.h"
#include "lock.hpp"

namespace ionic::detail {

// Raise it with any change to the layout or the meaning of what this file defines.
inline constexpr uint32_t layout_version = 1;

inline constexpr size_t cache_line = 64;

struct CompletionQueue;
struct Operation;
struct QueuePairState;

struct [[gnu::packed]] SendRecord {
    static constexpr uint8_t opcode = 0x07;  // an ibv_wc_opcode
    static constexpr uint8_t signaled = 0x08;
    static constexpr uint8_t local = 0x10;  // finished by an NPG CQE, not by an MSN
    static constexpr uint8_t done = 0x20;
    static constexpr uint8_t failed = 0x40;

    uint64_t wr_id;
    uint32_t length_or_status;  // the device's status, once failed
    uint8_t flags;
};

struct [[gnu::packed]] ReceiveRecord {
    uint64_t wr_id;
    uint8_t lap;  // 0 when free. It passes the record between poster and poller, so it is used atomically.
};

// What the posting halves of send, receive and shared receive queues have in common.
struct WorkRing {
    using Pusher = void(WorkRing& ring, uint32_t from, uint32_t to);

    Lock lock;
    Shared<uint32_t> posted;
    uint32_t mask = 0;
    std::byte* slots = nullptr;  // in host memory; for a queue in the CMB, where WQEs are put together
    uint32_t stride = 0;
    uint8_t depth_log2 = 0;
    uint8_t max_sges = 0;
    Shared<bool> open;     // the QP's state allows posting
    Shared<bool> watched;  // the QP may have failed, so a post must call after_watched_post()
    volatile uint64_t* doorbell = nullptr;
    uint64_t doorbell_word = 0;  // without the index
    Pusher* push = nullptr;      // for a queue in the CMB: copies WQEs there and announces them
    std::byte* cmb = nullptr;
    bool speculative = false;
};

struct alignas(cache_line) SendQueue {
    WorkRing ring;
    SendRecord* records = nullptr;
    const Operation* operations = nullptr;  // by operation_index()
    uint32_t limit = 0;                     // the position at which the queue was full, when last looked at
    uint32_t forced_flags = 0;              // added to each request's ibv_send_flags
    uint32_t color_factor = 0;              // moves a position's lap bit to the WQE's colour
    Shared<uint32_t> last_local;            // position of the latest local request
    uint16_t max_inline = 0;
};

struct alignas(cache_line) ReceiveQueue {
    WorkRing ring;
    ReceiveRecord* records = nullptr;  // by the index in the WQE
    bool shared = false;
};

// What a CQ knows of each queue that completes on it.
struct Source {
    uint32_t qp_num = 0;
    bool receives = false;
    bool flushing = false;
    // Any thread may learn that the QP has failed. It then sends the source to its CQ's mailbox.
    std::atomic<bool> failed = false;
    std::atomic<bool> mailed = false;
};

// A source's place in a list.
struct Link {
    Source* previous = nullptr;
    Source* next = nullptr;
};

// The part of a source that the usual completions never touch.
struct SourceLinks {
    Link backlog, doomed;
    Source* next_mail = nullptr;
    uint32_t deadline = 0;  // when doomed: the position in the CQ ring at which flushing starts anyway
};

struct alignas(cache_line) SendProgress {
    Source source;
    SendRecord* records = nullptr;
    Shared<uint32_t> released;  // the position of the oldest outstanding request
    uint32_t plain = 0;         // this many from there on are known to wait for an MSN and nothing else
    uint32_t unnumbered = 0;    // requests released or scanned that had no message number
    uint32_t mask = 0;
    // These count records from `released` on, and are 0 while completions come in the usual order.
    uint32_t marked = 0;            // done, but not released
    uint32_t ready = 0;             // done, with all before them
    uint32_t scanned = 0;           // passed by an MSN
    __le64* index_times = nullptr;  // by slot, of the CQE that finished it; null if the CQ has no timestamps
};

struct alignas(cache_line) ReceiveProgress {
    Source source;
    ReceiveRecord* records = nullptr;  // the QP's own, or its SRQ's
    uint32_t index_limit = 0;          // of a CQE that may succeed; 0 while flushing
    uint32_t flushed = 0;              // the position that flushing has reached
    bool datagrams = false;
};

struct QueuePairState {
    SendQueue sq;
    SendProgress sends;
    ReceiveQueue rq;  // closed if the QP has an SRQ
    ReceiveProgress receives;
    uint32_t version = layout_version;
    uint8_t pipeline = 0;
    ibv_qp* verbs = nullptr;
    CompletionQueue* send_cq = nullptr;
    CompletionQueue* recv_cq = nullptr;
    SourceLinks links[2];  // by Source::receives
};

struct AddressHandle {
    ibv_ah verbs;
    __be32 id;
};

// The sources of one CQ and direction by QP number: open addressing, at most a quarter full.
struct SourceTable {
    Source** buckets = nullptr;
    uint32_t size = 0;  // a power of two
    uint32_t count = 0;
};

// A first-in, first-out list through one of a source's links.
struct SourceList {
    Source* first = nullptr;
    Source* last = nullptr;
};

// One pipeline's device CQ.
struct CompletionRing {
    ionic_cqe* entries = nullptr;
    uint32_t mask = 0;
    Shared<uint32_t> consumed;
    uint32_t depth_log2 = 0;
    uint32_t checkpoint = 0;  // the position at which to call pass_checkpoint()
    uint32_t max_lag = 0;     // how far `reported` may trail `consumed`
    CompletionRing* other = nullptr;
    // Guarded by the CQ's doorbell lock.
    Shared<uint32_t> reported;
    uint16_t arms[2] = {};       // any, solicited
    uint64_t doorbell_word = 0;  // without the ring and the index
};

struct alignas(cache_line) CompletionQueue {
    Lock lock;
    Shared<CompletionRing*> current;  // the ring to look at first
    std::atomic<Source*> mailbox = nullptr;
    Shared<bool> troubled;  // there may be a backlog or doomed sources
    SourceTable senders, receivers;
    CompletionRing rings[IONIC_MAX_UDMAS];  // one that the CQ lacks is always empty

    SourceList backlog;  // sources with completions that no unread CQE stands for
    SourceList doomed;   // failed sources that flush once their CQEs have been read
    bool backlog_first = false;
    std::atomic<bool> armed = false;
    Lock doorbell_lock;  // apart, so that arming is allowed between ibv_start_poll() and ibv_end_poll()
    volatile uint64_t* doorbell = nullptr;
    ibv_cq* verbs = nullptr;
    uint32_t version = layout_version;
};

static_assert(std::is_standard_layout_v<QueuePairState> && std::is_standard_layout_v<CompletionQueue>);

// The struct that has `part` at `offset`.
template <class Whole, class Part>
[[nodiscard]] IONIC_INLINE Whole& enclosing(Part& part, size_t offset = 0) {
    return *reinterpret_cast<Whole*>(reinterpret_cast<uintptr_t>(&part) - offset);
}

[[nodiscard]] IONIC_INLINE QueuePairState& pair_of(SendQueue& sq) { return enclosing<QueuePairState>(sq); }
[[nodiscard]] IONIC_INLINE QueuePairState& pair_of(ReceiveQueue& rq) {
    return enclosing<QueuePairState>(rq, offsetof(QueuePairState, rq));
}
[[nodiscard]] IONIC_INLINE QueuePairState& pair_of(SendProgress& sends) {
    return enclosing<QueuePairState>(sends, offsetof(QueuePairState, sends));
}
[[nodiscard]] IONIC_INLINE QueuePairState& pair_of(ReceiveProgress& receives) {
    return enclosing<QueuePairState>(receives, offsetof(QueuePairState, receives));
}

}  // namespace ionic::detail
