// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "ethernet/queue.hpp"

#include "pci/identity.hpp"

namespace ionic::model {

EthernetQueue::EthernetQueue(Chip& chip, const ionic_cmd_queue_init& command)
    : chip_(chip),
      notifies_(command.qtype == IONIC_QTYPE_NOTIFY),
      ring_(le64toh(command.ring_addr)),
      completions_(le64toh(command.comp_addr)),
      page_(le16toh(command.dbid)) {
    const uint16_t flags = le16toh(command.flags), interrupt = le16toh(command.interrupt);
    require(command.depth_log2 >= 2 && command.depth_log2 <= 16, IONIC_RC_BAD_ARGUMENT, "ring size");
    require(ring_ % page_size == 0 && completions_ % page_size == 0, IONIC_RC_BAD_ADDRESS, "ring alignment");
    require(!(flags & IONIC_QINIT_CMB), IONIC_RC_UNSUPPORTED, "Ethernet rings in the CMB are not offered");
    require(page_ < chip.options.doorbell_pages, IONIC_RC_BAD_ARGUMENT, "no such doorbell page");
    mask_ = (1U << command.depth_log2) - 1;
    if (flags & IONIC_QINIT_INTERRUPT) {
        require(interrupt < chip.options.interrupts, IONIC_RC_BAD_ARGUMENT, "no such interrupt");
        interrupt_ = &chip.interrupts[interrupt];
    }
    if (flags & IONIC_QINIT_SG) {
        scatter_ = le64toh(command.sg_addr);
        scatter_slots_ =
            le16toh(queue_identity(chip.options, {.qtype = command.qtype, .version = command.version}).sg_slots);
    }
    enable(flags & IONIC_QINIT_ENABLE);
}

void EthernetQueue::enable(bool enabled) {
    enabled_ = enabled;
    claims_.clear();
    if (enabled && notifies_) chip_.claim(events(), (mask_ + 1) * sizeof(ionic_notify_event), claims_);
    if (enabled && !notifies_) chip_.claim(completions_, uint64_t{mask_ + 1} * IONIC_COMP_SIZE, claims_);
}

void EthernetQueue::ring(const Doorbell& doorbell) {
    if (chip_.accepts(doorbell, page_, mask_, done_, producer_)) producer_ = doorbell.index;
}

std::vector<ionic_sg_element> EthernetQueue::scatter_list() {
    std::vector<ionic_sg_element> list(scatter_slots_);
    const WritableBytes bytes(reinterpret_cast<uint8_t*>(list.data()), list.size() * sizeof(ionic_sg_element));
    chip_.host.read(scatter_ + slot() * bytes.size(), bytes);
    return list;
}

uint64_t EthernetQueue::events() const {
    const uint64_t descriptors = uint64_t{mask_ + 1} * IONIC_NOTIFY_DESC_SIZE;
    return ring_ + (descriptors + page_size - 1) / page_size * page_size;
}

void EthernetQueue::notify(const ionic_notify_event& event) { publish(events(), bytes_of(event), 0); }

void EthernetQueue::publish(uint64_t ring, Bytes entry, size_t last_word) {
    chip_.host.publish(ring + (written_++ & mask_) * entry.size(), entry, last_word);
    if (interrupt_) interrupt_->raise();
}

}  // namespace ionic::model
