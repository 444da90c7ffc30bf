// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// What the Ethernet and RDMA halves of one NIC share, and the numbers that its firmware has chosen.
#pragma once

#include <deque>

#include "base/options.hpp"
#include "base/violations.hpp"
#include "ionic-commands.h"
#include "ionic-ethernet.h"
#include "ionic-fields.hpp"
#include "pci/address_space.hpp"
#include "pci/faults.hpp"
#include "pci/interrupt.hpp"

namespace ionic::model {

// The most that the hardware has; the firmware may offer fewer.
inline constexpr unsigned interrupt_count = 64;
inline constexpr unsigned doorbell_pages = 1024;

inline constexpr uint64_t page_size = 4096;
inline constexpr uint64_t cmb_size = uint64_t{8} << 20;
// Not 0, so that a driver that forgets it rings the wrong pages.
inline constexpr unsigned hardware_lif = 1;
inline constexpr uint32_t link_speed = 400'000;
inline constexpr uint64_t tick_mask = (uint64_t{1} << 48) - 1;

// Hardware queue types. The Ethernet ones differ from the logical types on purpose.
enum class QueueType : uint8_t { rx, tx, admin, notify, rdma_admin, sq, rq, cq, eq };

enum class FirmwareState { running, stopped, gone };

struct Doorbell {
    Doorbell(QueueType type, uint32_t page, uint64_t word)
        : type(type),
          page(page),
          queue(field_get(IONIC_DOORBELL_QID, word)),
          ring(field_get(IONIC_DOORBELL_RING, word)),
          index(field_get(IONIC_DOORBELL_INDEX, word)) {}

    QueueType type;
    uint32_t page, queue, ring, index;
};

class Chip {
public:
    Chip(unsigned number, Options& options, Scheduler& scheduler, Violations& violations);

    template <class... Parts>
    void violation(const char* name, const Parts&... detail) {
        report(Excuse::interface, name, text(detail...));
    }
    void set_bus_master(bool enabled);
    // Says that the device may use this memory for as long as the claims are kept.
    void claim(uint64_t address, uint64_t size, AddressSpace::Claims& claims) {
        if (options.check_unmap) host.claim(address, size, claims);
    }
    // Returns false if the range cuts a mapping.
    [[nodiscard]] bool unmap(uint64_t address, uint64_t size);
    // The driver has reset the device, and answers for all that follows.
    void start_afresh();

    // Whether the doorbell came through its queue's own page and names one of its slots. If not, it is a violation.
    bool accepts(const Doorbell& doorbell, uint32_t owner, uint32_t mask);
    // The same, and whether the index stays behind the entries that the device has yet to take.
    bool accepts(const Doorbell& doorbell, uint32_t owner, uint32_t mask, uint32_t taken, uint32_t announced);
    void reject(const Doorbell& doorbell, const char* name, const char* why);

    // Whether a doorbell for an Ethernet or admin queue goes unnoticed.
    bool misses_doorbell() { return faults.strike(Fault::lost_doorbells, options.lost_doorbells); }
    // Call it on a completion that has no colour yet. Returns whether it made nonsense of it.
    bool may_garble_completion(WritableBytes entry) {
        if (!faults.strike(Fault::nonsense_cqes, options.nonsense_cqe)) return false;
        faults.garble(entry);
        faults.excuse(Excuse::everything);
        return true;
    }

    // The clock counts nanoseconds.
    [[nodiscard]] uint64_t ticks() const { return scheduler.now().count() & tick_mask; }
    // Says that `stats` has changed, so that the host's copy follows soon.
    void stats_changed();
    void count(ionic_traffic& traffic, size_t bytes);

    const Options& options;
    Scheduler& scheduler;
    Faults faults;
    AddressSpace host, cmb;
    std::deque<Interrupt> interrupts;
    std::function<void(unsigned vector)> send_interrupt;

    FirmwareState firmware = FirmwareState::running;
    uint64_t blocked_dma = 0, excused_violations = 0;
    uint64_t features = 0;
    uint64_t lif_info = 0;  // the host's page, or 0 before LIF_INIT
    ionic_lif_stats stats{};

private:
    void report(Excuse enough, const char* name, const std::string& detail);
    void dma_fault(uint64_t address, AddressSpace::Access access);

    unsigned number_;
    bool fenced_ = false;  // the driver has turned bus mastering off on a device that it has not reset since
    Violations& violations_;
    Task stats_writer_;
};

}  // namespace ionic::model
