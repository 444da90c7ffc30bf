// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "pci/chip.hpp"

#include "base/pages.hpp"

namespace ionic::model {

// The counters are kept in the form that the host reads.
static_assert(std::endian::native == std::endian::little);

Chip::Chip(unsigned number, const Options& options, Scheduler& scheduler, Violations& violations)
    : options(options),
      scheduler(scheduler),
      random(options.seed + number),
      host([this](uint64_t address, AddressSpace::Access access) {
          violation("dma-fault", access == AddressSpace::Access::read ? "cannot read " : "cannot write ", std::hex,
                    address, ": unmapped, misaligned, or bus mastering is off");
      }),
      cmb([this](uint64_t offset, AddressSpace::Access) { violation("cmb-range", std::hex, offset); }),
      number_(number),
      violations_(violations),
      stats_writer_(scheduler, [this] {
          if (lif_info) host.write(lif_info + offsetof(ionic_lif_info, stats), bytes_of(stats));
      }) {
    if (!cmb.map(0, cmb_size, zeroed_pages(cmb_size), true)) throw std::bad_alloc();
    for (unsigned vector = 0; vector < interrupt_count; ++vector)
        interrupts.emplace_back(scheduler, [this, vector] {
            if (send_interrupt) send_interrupt(vector);
        });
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
