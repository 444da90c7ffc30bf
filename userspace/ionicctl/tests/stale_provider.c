// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// A provider from another time. It accepts only the kernel ABI in STALE_ABI, and opens a device with the
// private call of rdma-core 56, whose arguments have changed since. With STALE_CRASH, it crashes there instead.
#include <infiniband/driver.h>
#include <signal.h>
#include <stdlib.h>

#include "ionic-abi.h"

typedef int old_get_context(struct verbs_context*, struct ibv_get_context*, size_t, struct ib_uverbs_get_context_resp*,
                            size_t);

static struct verbs_context* alloc_context(struct ibv_device* device, int fd, void* private_data) {
    (void)private_data;
    if (getenv("STALE_CRASH")) raise(SIGSEGV);
    struct verbs_context* context = _verbs_init_and_alloc_context(device, fd, sizeof(*context), NULL, IONIC_DRIVER_ID);
    struct ibv_get_context command = {};
    struct ib_uverbs_get_context_resp response = {};
    void* volatile call = ibv_cmd_get_context;
    return ((old_get_context*)call)(context, &command, sizeof(command), &response, sizeof(response)) ? NULL : context;
}

static struct verbs_device* alloc_device(struct verbs_sysfs_dev* device) {
    (void)device;
    return calloc(1, sizeof(struct verbs_device));
}

__attribute__((constructor)) static void register_provider(void) {
    static const struct verbs_match_ent matches[] = {VERBS_DRIVER_ID(IONIC_DRIVER_ID), {}};
    static struct verbs_device_ops ops = {
        .name = "ionic", .match_table = matches, .alloc_context = alloc_context, .alloc_device = alloc_device};
    const char* abi = getenv("STALE_ABI");
    ops.match_min_abi_version = ops.match_max_abi_version = abi ? strtol(abi, NULL, 0) : IONIC_ABI_VERSION;
    verbs_register_driver(&ops);
}
