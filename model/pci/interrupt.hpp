// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// One interrupt block: credits, a mask and a coalescing timer in front of an MSI-X vector.
#pragma once

#include "base/scheduler.hpp"

namespace ionic::model {

class Interrupt {
public:
    static constexpr unsigned microseconds_per_unit = 4;

    Interrupt(Scheduler& scheduler, std::function<void()> send_message);

    // Call it once the entry that it announces is in memory.
    void raise();
    [[nodiscard]] uint32_t read(size_t offset) const;
    void write(size_t offset, uint32_t value);
    void reset();

private:
    void reload_timer();
    void update();

    std::function<void()> send_message_;
    Task timer_;
    uint32_t reload_ = 0;
    int16_t credits_ = 0;
    bool pending_ = false, masked_ = true, mask_on_assert_ = false;
};

}  // namespace ionic::model
