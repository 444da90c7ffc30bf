// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// A stand-in for the kernel and the device, so that an ionic provider runs natively under the real libibverbs.
// It takes the place of the few libc calls through which libibverbs reaches the kernel. Doorbells and the CMB are
// plain memory, and nothing happens by itself: the caller reads WQEs and writes CQEs.
#pragma once

#include <infiniband/verbs.h>

#include <atomic>
#include <cstddef>
#include <functional>
#include <map>
#include <vector>

#include "ionic-abi.h"
#include "ionic-clock.h"
#include "ionic-queues.h"

namespace null_kernel {

inline constexpr uint8_t sq_qtype = 5, rq_qtype = 6, cq_qtype = 7;

struct Host {
    uint32_t driver_id = IONIC_DRIVER_ID;
    uint64_t abi = IONIC_ABI_VERSION;
    size_t response_size = sizeof(ionic_ctx_resp);
    ionic_ctx_resp device{.rsvd = IONIC_CTX_RAISES_EVENTS,
                          .page_shift = 12,
                          .version = 2,
                          .qp_opcodes = IONIC_V1_OPCODES,
                          .admin_opcodes = 30,
                          .sq_qtype = sq_qtype,
                          .rq_qtype = rq_qtype,
                          .cq_qtype = cq_qtype,
                          .max_stride = 9,
                          .max_spec = 8,
                          .udma_count = 2,
                          .expdb_mask = IONIC_EXPDB_64 | IONIC_EXPDB_128 | IONIC_EXPDB_256 | IONIC_EXPDB_512,
                          .expdb_qtypes = IONIC_EXPDB_SQ | IONIC_EXPDB_RQ};
    bool has_clock = true;
    uint8_t cmb_grants = IONIC_CMB_ENABLE | IONIC_CMB_EXPDB;  // whatever is required
    uint8_t cmb_mapping = IONIC_CMB_WC;
};

// A queue as the device sees it: in host memory, or in the CMB once the provider maps that.
struct Ring {
    std::byte* base = nullptr;
    uint32_t mask = 0;
    uint32_t stride = 0;
    uint32_t id = 0;
    uint8_t cmb = 0;
    uint32_t count = 0;  // entries that the device has read or written

    template <class Entry = ionic_wqe>
    [[nodiscard]] Entry& at(uint32_t position) const {
        return *reinterpret_cast<Entry*>(base + size_t{position & mask} * stride);
    }
    [[nodiscard]] bool color(uint32_t position) const { return !(position & (mask + 1)); }
};

struct QueuePair {
    Ring sq, rq;
    Ring *send_cq = nullptr, *recv_cq = nullptr;
    ibv_qp_state state = IBV_QPS_RESET;
    uint32_t rate_limit = 0;
    ionic_qp_req request{};  // bytes that were not sent are 0xff
};

struct Kernel {
    Host host;
    std::map<uint32_t, QueuePair> queue_pairs;
    std::map<uint32_t, std::map<unsigned, Ring>> cqs;  // by handle, then by pipeline
    std::map<uint32_t, Ring> srqs;
    volatile uint64_t* doorbells = nullptr;
    ionic_clock_page* clock = nullptr;
    int event_pipe = -1;  // writes to the context's async_fd
    int objects = 0;      // created and not destroyed
    int mappings = 0;     // of the device, not yet unmapped
    std::atomic<unsigned> commands = 0;
    std::atomic<unsigned> events_raised = 0;
    std::atomic<bool> registered = true;          // the device has its folder in sysfs
    std::function<int(uint32_t command)> refuse;  // may give an errno
};

// Replaces the one device that libibverbs will find.
Kernel& boot(const Host& host = {});

// These write a CQE. A status other than 0 sets the error bit.
void write_cqe(Ring& cq, ionic_cqe cqe, uint32_t qp_num, uint32_t type, bool error);
void complete_messages(const QueuePair& qp, uint32_t msn, uint32_t status = 0, uint64_t ticks = 0);
void complete_slot(const QueuePair& qp, uint32_t slot, uint32_t status = 0, uint64_t ticks = 0);
void complete_receive(const QueuePair& qp, uint32_t index, uint32_t status = 0, uint32_t length = 8,
                      ionic_cqe_recv details = {});

#ifdef __x86_64__
struct Trace {
    size_t instructions = 0;
    size_t fences = 0;                // sfence and mfence
    size_t atomics = 0;               // locked instructions
    std::vector<uint64_t> doorbells;  // in order, with the queue type in the top byte
};

// Runs `work` one instruction at a time.
Trace trace(const std::function<void()>& work);
#endif

}  // namespace null_kernel
