// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "pci/chip.hpp"

#include "base/pages.hpp"

namespace ionic::model {

// The counters are kept in the form that the host reads.
static_assert(std::endian::native == std::endian::little);

Chip::Chip(unsigned number, Options& options, Scheduler& scheduler, Violations& violations)
    : options(options),
      scheduler(scheduler),
      faults(options, number),
      host([this](uint64_t address, AddressSpace::Access access) { dma_fault(address, access); }),
      cmb([this](uint64_t offset, AddressSpace::Access) { violation("cmb-range", std::hex, offset); }),
      number_(number),
      violations_(violations),
      stats_writer_(scheduler, [this] {
          if (lif_info) host.write(lif_info + offsetof(ionic_lif_info, stats), bytes_of(stats));
      }) {
    if (!cmb.map(0, cmb_size, zeroed_pages(cmb_size), true)) throw std::bad_alloc();
    for (unsigned vector = 0; vector < interrupt_count; ++vector)
        interrupts.emplace_back(scheduler, options.credits, [this, vector] {
            // A message is a write to memory like any other.
            if (send_interrupt && host.enabled()) send_interrupt(vector);
        });
}

void Chip::report(Excuse enough, const char* name, const std::string& detail) {
    if (fenced_ || faults.excused >= enough)
        ++excused_violations;
    else
        violations_.report(name, text("NIC ", number_, ": ", detail));
}

void Chip::dma_fault(uint64_t address, AddressSpace::Access access) {
    if (fenced_)
        ++blocked_dma;
    else
        report(Excuse::everything, "dma-fault",
               text(access == AddressSpace::Access::read ? "cannot read " : "cannot write ", std::hex, address,
                    ": unmapped, misaligned, or bus mastering is off"));
}

void Chip::set_bus_master(bool enabled) {
    if (enabled != host.enabled()) fenced_ = !enabled;
    host.enable(enabled);
}

bool Chip::unmap(uint64_t address, uint64_t size) {
    const AddressSpace::Unmapped result = host.unmap(address, size);
    if (result == AddressSpace::Unmapped::was_claimed && host.enabled())
        report(Excuse::everything, "unmapped-in-use", text(size, " bytes at ", std::hex, address));
    return result != AddressSpace::Unmapped::refused;
}

void Chip::start_afresh() {
    fenced_ = false;
    faults.excused = Excuse::none;
}

bool Chip::accepts(const Doorbell& doorbell, uint32_t owner, uint32_t mask) {
    if (doorbell.page != owner)
        reject(doorbell, "doorbell-owner", "the queue belongs to another page");
    else if (doorbell.index > mask)
        reject(doorbell, "doorbell-index", "the index is outside the ring");
    else
        return true;
    return false;
}

bool Chip::accepts(const Doorbell& doorbell, uint32_t owner, uint32_t mask, uint32_t taken, uint32_t announced) {
    if (!accepts(doorbell, owner, mask)) return false;
    if (((doorbell.index - taken) & mask) >= ((announced - taken) & mask)) return true;
    reject(doorbell, "queue-overrun", "the index passes entries that were not fetched yet");
    return false;
}

void Chip::reject(const Doorbell& doorbell, const char* name, const char* why) {
    violation(name, "type ", uint8_t(doorbell.type), ", queue ", doorbell.queue, ", ring ", doorbell.ring, ", index ",
              doorbell.index, ", page ", doorbell.page, ": ", why);
}

void Chip::stats_changed() {
    if (stats_writer_.idle()) stats_writer_.wake_after(std::chrono::milliseconds(10));
}

void Chip::count(ionic_traffic& traffic, size_t bytes) {
    traffic.bytes += bytes;
    ++traffic.packets;
    stats_changed();
}

}  // namespace ionic::model
