// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Registers the provider, frames its kernel commands, and implements the verbs that need nothing but a command.
#include "glue.h"

#include <errno.h>
#include <infiniband/driver.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <stdlib.h>

static_assert(sizeof(struct glue_qp) >= sizeof(struct verbs_qp), "room for libibverbs' part of a QP");
static_assert(offsetof(struct verbs_context, context) + sizeof(struct ibv_context) == sizeof(struct verbs_context),
              "the provider's state can follow the ibv_context");

// Driver data follows libibverbs' part of a command or response.
#define FRAMED(core_type, driver_type) \
    struct {                           \
        struct core_type core;         \
        struct driver_type driver;     \
    }

static void* keep_unless(int error, void* object) {
    if (!error) return object;
    free(object);
    errno = error;
    return NULL;
}

static int free_unless(int error, struct ibv_context* context, void* object) {
    error = ionic_unless_lost(context, error);
    if (!error) free(object);
    return error;
}

int glue_query_device(struct ibv_context* context, const struct ibv_query_device_ex_input* input,
                      struct ibv_device_attr_ex* attr, size_t size) {
    struct ib_uverbs_ex_query_device_resp response = {};
    size_t response_size = sizeof(response);
    return ibv_cmd_query_device_any(context, input, attr, size, &response, &response_size);
}

int glue_query_port(struct ibv_context* context, uint8_t port, struct ibv_port_attr* attr) {
    struct ibv_query_port command = {};
    return ibv_cmd_query_port(context, port, attr, &command, sizeof(command));
}

int glue_alloc_pd(struct ibv_context* context, struct ibv_pd* pd) {
    struct ibv_alloc_pd command = {};
    struct ib_uverbs_alloc_pd_resp response = {};
    return ibv_cmd_alloc_pd(context, pd, &command, sizeof(command), &response, sizeof(response));
}

static struct ibv_mr* reg_mr(struct ibv_pd* pd, void* address, size_t length, uint64_t iova, int access) {
    struct ibv_reg_mr command = {};
    struct ib_uverbs_reg_mr_resp response = {};
    struct verbs_mr* mr = calloc(1, sizeof(*mr));
    if (!mr) return NULL;
    return keep_unless(
        ibv_cmd_reg_mr(pd, address, length, iova, access, mr, &command, sizeof(command), &response, sizeof(response)),
        mr);
}

static struct ibv_mr* reg_dmabuf_mr(struct ibv_pd* pd, uint64_t offset, size_t length, uint64_t iova, int fd,
                                    int access) {
    struct verbs_mr* mr = calloc(1, sizeof(*mr));
    if (!mr) return NULL;
#ifdef DMABUF_TAKES_DRIVER_DATA
    return keep_unless(ibv_cmd_reg_dmabuf_mr(pd, offset, length, iova, fd, access, mr, NULL), mr);
#else
    return keep_unless(ibv_cmd_reg_dmabuf_mr(pd, offset, length, iova, fd, access, mr), mr);
#endif
}

static int rereg_mr(struct verbs_mr* mr, int flags, struct ibv_pd* pd, void* address, size_t length, int access) {
    struct ibv_rereg_mr command = {};
    struct ib_uverbs_rereg_mr_resp response = {};
    return ibv_cmd_rereg_mr(mr, flags, address, length, (uintptr_t)address, access, pd, &command, sizeof(command),
                            &response, sizeof(response));
}

static struct ibv_mr* import_mr(struct ibv_pd* pd, uint32_t handle) {
    struct verbs_mr* mr = calloc(1, sizeof(*mr));
    return mr ? keep_unless(ibv_cmd_query_mr(pd, mr, handle), mr) : NULL;
}

static void unimport_mr(struct ibv_mr* mr) { free(mr); }

static int dereg_mr(struct verbs_mr* mr) { return free_unless(ibv_cmd_dereg_mr(mr), mr->ibv_mr.context, mr); }

static struct ibv_mw* alloc_mw(struct ibv_pd* pd, enum ibv_mw_type type) {
    struct ibv_alloc_mw command = {};
    struct ib_uverbs_alloc_mw_resp response = {};
    struct ibv_mw* window = calloc(1, sizeof(*window));
    if (!window) return NULL;
    return keep_unless(ibv_cmd_alloc_mw(pd, type, window, &command, sizeof(command), &response, sizeof(response)),
                       window);
}

static int dealloc_mw(struct ibv_mw* window) {
    return free_unless(ibv_cmd_dealloc_mw(window), window->context, window);
}

int glue_create_ah(struct ibv_pd* pd, struct ibv_ah* ah, struct ibv_ah_attr* attr, struct ionic_ah_resp* out) {
    FRAMED(ib_uverbs_create_ah_resp, ionic_ah_resp) response = {};
    const int error = ibv_cmd_create_ah(pd, ah, attr, &response.core, sizeof(response));
    *out = response.driver;
    return error;
}

int glue_create_cq(struct ibv_context* context, const struct ibv_cq_init_attr_ex* attr, struct ibv_cq* cq,
                   const struct ionic_cq_req* in, struct ionic_cq_resp* out) {
    FRAMED(ibv_create_cq, ionic_cq_req) command = {.driver = *in};
    FRAMED(ib_uverbs_create_cq_resp, ionic_cq_resp) response = {};
    const int error = ibv_cmd_create_cq(context, attr->cqe, attr->channel, attr->comp_vector, cq, &command.core,
                                        sizeof(command), &response.core, sizeof(response));
    *out = response.driver;
    return error;
}

int glue_create_qp(struct ibv_context* context, struct ibv_qp_init_attr_ex* attr, struct glue_qp* qp,
                   const struct ionic_qp_req* in, struct ionic_qp_resp* out) {
    FRAMED(ibv_create_qp, ionic_qp_req) command = {.driver = *in};
    FRAMED(ib_uverbs_create_qp_resp, ionic_qp_resp) response = {};
    struct verbs_qp* core = (struct verbs_qp*)qp;
    const int error =
        ibv_cmd_create_qp_ex(context, core, attr, &command.core, sizeof(command), &response.core, sizeof(response));
    if (attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) core->comp_mask |= VERBS_QP_EX;
    *out = response.driver;
    return error;
}

int glue_modify_qp(struct ibv_qp* qp, struct ibv_qp_attr* attr, int mask) {
    struct ibv_modify_qp_ex command = {};
    struct ib_uverbs_ex_modify_qp_resp response = {};
    return ibv_cmd_modify_qp_ex(qp, attr, mask, &command, sizeof(command), &response, sizeof(response));
}

int glue_query_qp(struct ibv_qp* qp, struct ibv_qp_attr* attr, int mask, struct ibv_qp_init_attr* init) {
    struct ibv_query_qp command = {};
    return ibv_cmd_query_qp(qp, attr, mask, init, &command, sizeof(command));
}

int glue_create_srq(struct ibv_pd* pd, struct ibv_srq_init_attr* attr, struct ibv_srq* srq,
                    const struct ionic_srq_req* in, struct ionic_srq_resp* out) {
    FRAMED(ibv_create_srq, ionic_srq_req) command = {.driver = *in};
    FRAMED(ib_uverbs_create_srq_resp, ionic_srq_resp) response = {};
    const int error =
        ibv_cmd_create_srq(pd, srq, attr, &command.core, sizeof(command), &response.core, sizeof(response));
    *out = response.driver;
    return error;
}

int glue_modify_srq(struct ibv_srq* srq, struct ibv_srq_attr* attr, int mask) {
    struct ibv_modify_srq command = {};
    return ibv_cmd_modify_srq(srq, attr, mask, &command, sizeof(command));
}

int glue_query_srq(struct ibv_srq* srq, struct ibv_srq_attr* attr) {
    struct ibv_query_srq command = {};
    return ibv_cmd_query_srq(srq, attr, &command, sizeof(command));
}

static void release_context(struct verbs_context* context) {
    verbs_uninit_context(context);
    free(context);
}

static void free_context(struct ibv_context* context) {
    ionic_close_context(context);
    release_context(verbs_get_ctx(context));
}

static const struct verbs_context_ops context_ops = {
    .alloc_mw = alloc_mw,
    .alloc_parent_domain = ionic_alloc_parent_domain,
    .alloc_pd = ionic_alloc_pd,
    .alloc_td = ionic_alloc_td,
    .async_event = ionic_async_event,
    .bind_mw = ionic_bind_mw,
    .cq_event = ionic_cq_event,
    .create_ah = ionic_create_ah,
    .create_cq = ionic_create_cq,
    .create_cq_ex = ionic_create_cq_ex,
    .create_qp = ionic_create_qp,
    .create_qp_ex = ionic_create_qp_ex,
    .create_srq = ionic_create_srq,
    .dealloc_mw = dealloc_mw,
    .dealloc_pd = ionic_dealloc_pd,
    .dealloc_td = ionic_dealloc_td,
    .dereg_mr = dereg_mr,
    .destroy_ah = ionic_destroy_ah,
    .destroy_cq = ionic_destroy_cq,
    .destroy_qp = ionic_destroy_qp,
    .destroy_srq = ionic_destroy_srq,
    .free_context = free_context,
    .import_mr = import_mr,
    .import_pd = ionic_import_pd,
    .modify_qp = ionic_modify_qp,
    .modify_qp_rate_limit = ionic_modify_qp_rate_limit,
    .modify_srq = ionic_modify_srq,
    .poll_cq = ionic_poll_cq,
    .post_recv = ionic_post_recv,
    .post_send = ionic_post_send,
    .post_srq_recv = ionic_post_srq_recv,
    .query_device_ex = ionic_query_device,
    .query_port = glue_query_port,
#ifdef HAS_PORT_SPEED
    .query_port_speed = ibv_cmd_query_port_speed,
#endif
    .query_qp = ionic_query_qp,
    .query_srq = ionic_query_srq,
    .reg_dmabuf_mr = reg_dmabuf_mr,
    .reg_mr = reg_mr,
    .req_notify_cq = ionic_req_notify_cq,
    .rereg_mr = rereg_mr,
    .unimport_mr = unimport_mr,
    .unimport_pd = ionic_unimport_pd,
};

// A kernel with a shorter response leaves the rest zero.
static int get_context(struct verbs_context* context, struct ionic_ctx_resp* out) {
    FRAMED(ibv_get_context, ionic_ctx_req) command = {};
    FRAMED(ib_uverbs_get_context_resp, ionic_ctx_resp) response = {};
#ifdef CONTEXT_TAKES_FILES
    int error = ibv_cmd_get_context(context, &command.core, sizeof(command), NULL, &response.core, sizeof(response));
#else
    int error = ibv_cmd_get_context(context, &command.core, sizeof(command), &response.core, sizeof(response));
#endif
    *out = response.driver;
    return error;
}

static int query_context(struct verbs_context* context, struct ionic_ctx_resp* out) {
    DECLARE_COMMAND_BUFFER_LINK(command, UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_CONTEXT, 1, NULL);
    fill_attr_out_ptr(command, IONIC_ATTR_QUERY_CONTEXT_RESP, out);
    return ibv_cmd_query_context(&context->context, command);
}

static struct verbs_context* make_context(struct ibv_device* device, int fd,
                                          int (*describe)(struct verbs_context*, struct ionic_ctx_resp*)) {
    struct verbs_context* context =
        _verbs_init_and_alloc_context(device, fd, sizeof(*context) + ionic_context_size, NULL, IONIC_DRIVER_ID);
    if (!context) return NULL;

    struct ionic_ctx_resp description = {};
    int error = describe(context, &description);
    if (!error) error = ionic_open_context(&context->context, &description);
    if (error) {
        release_context(context);
        errno = error;
        return NULL;
    }
    verbs_set_ops(context, &context_ops);
    return context;
}

static struct verbs_context* alloc_context(struct ibv_device* device, int fd, void* private_data) {
    (void)private_data;
    return make_context(device, fd, get_context);
}

static struct verbs_context* import_context(struct ibv_device* device, int fd) {
    return make_context(device, fd, query_context);
}

// Nothing is known of the numbers in between.
static bool match_device(struct verbs_sysfs_dev* device) {
    const bool between = device->abi_ver > IONIC_ABI_VERSION && device->abi_ver < IONIC_VENDOR_ABI_VERSION;
    return device->match && !between;
}

static struct verbs_device* alloc_device(struct verbs_sysfs_dev* device) {
    (void)device;
    return calloc(1, sizeof(struct verbs_device));
}

static void free_device(struct verbs_device* device) { free(device); }

static const struct verbs_match_ent matches[] = {VERBS_DRIVER_ID(IONIC_DRIVER_ID), {}};

static const struct verbs_device_ops device_ops = {
    .name = "ionic",
    .match_min_abi_version = IONIC_ABI_VERSION,
    .match_max_abi_version = IONIC_VENDOR_ABI_VERSION,
    .match_table = matches,
    .match_device = match_device,
    .alloc_context = alloc_context,
    .import_context = import_context,
    .alloc_device = alloc_device,
    .uninit_device = free_device,
};

bool glue_owns(const struct ibv_context* context) { return verbs_get_device(context->device)->ops == &device_ops; }

__attribute__((constructor)) static void register_provider(void) { verbs_register_driver(&device_ops); }
