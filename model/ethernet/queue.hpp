// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// An Ethernet-side queue: descriptors from the driver, and their completions.
#pragma once

#include <optional>
#include <vector>

#include "pci/chip.hpp"

namespace ionic::model {

class EthernetQueue {
public:
    EthernetQueue(Chip& chip, const ionic_cmd_queue_init& command);

    void ring(const Doorbell& doorbell);
    [[nodiscard]] bool has_work() const { return enabled_ && (done_ & mask_) != producer_; }
    [[nodiscard]] bool has_more() const { return ((done_ + 1) & mask_) != producer_; }
    [[nodiscard]] uint16_t slot() const { return done_ & mask_; }

    // These read the descriptor at `slot`. A fault gives zeros.
    template <class Descriptor>
    Descriptor descriptor() {
        Descriptor next{};
        chip_.host.read(ring_ + slot() * sizeof next, writable_bytes_of(next));
        return next;
    }
    std::vector<ionic_sg_element> scatter_list();

    // Finishes that descriptor.
    template <class Completion>
    void complete(Completion completion) {
        completion.index = htole16(slot());
        chip_.may_garble_completion(writable_bytes_of(completion));
        completion.color = (completion.color & ~IONIC_COMP_COLOR) | (written_ & (mask_ + 1) ? 0 : IONIC_COMP_COLOR);
        ++done_;
        publish(completions_, bytes_of(completion), sizeof completion - sizeof(uint32_t));
    }
    // Leaves it to the next completion to cover that descriptor.
    void skip() { ++done_; }
    // For the notify queue, which has no descriptors.
    void notify(const ionic_notify_event& event);

    [[nodiscard]] bool enabled() const { return enabled_; }
    void enable(bool enabled);

private:
    [[nodiscard]] uint64_t events() const;
    void publish(uint64_t ring, Bytes entry, size_t last_word);

    Chip& chip_;
    bool notifies_, enabled_ = false;
    AddressSpace::Claims claims_;
    uint64_t ring_, completions_, scatter_ = 0;
    uint32_t scatter_slots_ = 0, page_, mask_ = 0, producer_ = 0, done_ = 0, written_ = 0;
    Interrupt* interrupt_ = nullptr;
};

}  // namespace ionic::model
