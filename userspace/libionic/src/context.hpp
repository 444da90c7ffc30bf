// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// An open device.
#pragma once

#include <ionic/detail/state.hpp>

#include "glue.h"
#include "ionic-clock.h"
#include "owners.hpp"

namespace ionic {

struct Context {
    ionic_ctx_resp device;
    Mapping doorbell_page;
    Mapping clock_page;  // empty if the device has no clock

    [[nodiscard]] static Context& of(ibv_context* context) { return *reinterpret_cast<Context*>(context + 1); }

    [[nodiscard]] uint8_t pipelines() const { return (1U << device.udma_count) - 1; }

    [[nodiscard]] volatile uint64_t* doorbell(uint8_t qtype) const {
        return reinterpret_cast<uint64_t*>(doorbell_page.get() + device.dbell_offset % page_size()) + qtype;
    }

    [[nodiscard]] const ionic_clock_page* clock() const {
        return reinterpret_cast<const ionic_clock_page*>(clock_page.get());
    }
};

}  // namespace ionic
