// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// One interrupt block: credits, a mask and a coalescing timer in front of an MSI-X vector.
#pragma once

#include "base/options.hpp"
#include "base/scheduler.hpp"

namespace ionic::model {

class Interrupt {
public:
    static constexpr unsigned microseconds_per_unit = 4;

    Interrupt(Scheduler& scheduler, const Credits& rule, std::function<void()> send_message);

    // Call these once the entry that they announce is in memory.
    void raise();
    void raise_for_rdma();
    [[nodiscard]] uint32_t read(size_t offset) const;
    void write(size_t offset, uint32_t value);
    void reset();

private:
    void return_credits(uint32_t count);
    void reload_timer();
    void update();

    const Credits& rule_;
    std::function<void()> send_message_;
    Task timer_;
    uint32_t reload_ = 0;
    int16_t credits_ = 0;
    bool pending_ = false, pending_without_credit_ = false, unearned_ = false, masked_ = true, mask_on_assert_ = false;
};

}  // namespace ionic::model
