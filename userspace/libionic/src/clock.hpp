// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// The device's clock, as the kernel last published it.
#pragma once

#include <ionic/detail/memory_order.hpp>

#include "ionic-clock.h"
#include "ionic-fields.hpp"
#include "ionic-queues.h"

namespace ionic {

class Clock {
public:
    Clock() = default;

    // The kernel's updates are short, so this waits one out.
    explicit Clock(const ionic_clock_page& shared) {
        const volatile ionic_clock_page& page = shared;
        for (;; detail::relax()) {
            const uint32_t sequence = page.sequence;
            std::atomic_thread_fence(std::memory_order_acquire);
            now_ = {sequence, 0, page.nanoseconds, page.ticks, page.fraction, page.mult, page.shift, page.mask};
            std::atomic_thread_fence(std::memory_order_acquire);
            if (sequence % 2 == 0 && sequence == page.sequence) break;
        }
    }

    // The clock may be wider than the timestamp in a CQE.
    [[nodiscard]] uint64_t mask() const { return now_.mask & field_get(IONIC_CQE_TICKS, IONIC_CQE_TICKS); }

    [[nodiscard]] uint64_t kilohertz() const {
        return now_.mult ? ((uint64_t{1'000'000} << now_.shift) + now_.mult / 2) / now_.mult : 0;
    }

    // Right for any tick within half the mask's range of the last update.
    [[nodiscard]] uint64_t nanoseconds_at(uint64_t ticks) const {
        __extension__ using Wide = __int128;
        const uint64_t ahead = (ticks - now_.ticks) & mask();
        const Wide distance = ahead > mask() / 2 ? Wide{ahead} - mask() - 1 : Wide{ahead};
        return now_.nanoseconds + static_cast<uint64_t>((distance * now_.mult + now_.fraction) >> now_.shift);
    }

private:
    ionic_clock_page now_{};
};

}  // namespace ionic
