// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// A preload that hides the peer's disconnection from a program that polls for rdma_cm events.
#include <dlfcn.h>
#include <rdma/rdma_cma.h>

int rdma_get_cm_event(rdma_event_channel* channel, rdma_cm_event** event) {
    static const auto real = reinterpret_cast<decltype(&rdma_get_cm_event)>(dlsym(RTLD_NEXT, "rdma_get_cm_event"));
    for (;;) {
        const int result = real(channel, event);
        if (result != 0 || (*event)->event != RDMA_CM_EVENT_DISCONNECTED) return result;
        rdma_ack_cm_event(*event);
    }
}
