// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// An open device.
#pragma once

#include <sys/queue.h>
#include <sys/stat.h>

#include <ionic/detail/state.hpp>

#include "glue.h"
#include "ionic-clock.h"
#include "owners.hpp"

namespace ionic {

struct Qp;

// Tells the device from a later one of the same name. It is 0 while sysfs has none.
[[nodiscard]] inline ino_t registration_of(const ibv_context* context) {
    struct stat folder;
    return stat(context->device->ibdev_path, &folder) ? 0 : folder.st_ino;
}

struct Context {
    ionic_ctx_resp device;
    Mapping doorbell_page;
    Mapping clock_page;  // empty if the device has no clock
    // For when the device is lost:
    ino_t registration;
    std::atomic<int> patience_ms = 30'000;  // for all waits together, in case a kernel consumer holds the removal up
    detail::Lock qps_lock;
    LIST_HEAD(, Qp) qps;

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
