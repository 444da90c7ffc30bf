/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Between glue.c, the only file that sees libibverbs' private C headers, and the rest of the provider. */
#ifndef IONIC_GLUE_H
#define IONIC_GLUE_H

#include <infiniband/verbs.h>
#include <stdbool.h>

#include "ionic-abi.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Room for libibverbs' struct verbs_qp. */
struct glue_qp {
    struct ibv_qp_ex ex;
    uint64_t hidden[2];
};

/* Commands to the kernel, defined in glue.c. Those that return int give 0 or an errno. */
bool glue_owns(const struct ibv_context* context);
int glue_query_device(struct ibv_context* context, const struct ibv_query_device_ex_input* input,
                      struct ibv_device_attr_ex* attr, size_t size);
int glue_query_port(struct ibv_context* context, uint8_t port, struct ibv_port_attr* attr);
int glue_alloc_pd(struct ibv_context* context, struct ibv_pd* pd);
int glue_create_ah(struct ibv_pd* pd, struct ibv_ah* ah, struct ibv_ah_attr* attr, struct ionic_ah_resp* out);
int glue_create_cq(struct ibv_context* context, const struct ibv_cq_init_attr_ex* attr, struct ibv_cq* cq,
                   const struct ionic_cq_req* in, struct ionic_cq_resp* out);
int glue_create_qp(struct ibv_context* context, struct ibv_qp_init_attr_ex* attr, struct glue_qp* qp,
                   const struct ionic_qp_req* in, struct ionic_qp_resp* out);
int glue_modify_qp(struct ibv_qp* qp, struct ibv_qp_attr* attr, int mask);
int glue_query_qp(struct ibv_qp* qp, struct ibv_qp_attr* attr, int mask, struct ibv_qp_init_attr* init);
int glue_create_srq(struct ibv_pd* pd, struct ibv_srq_init_attr* attr, struct ibv_srq* srq,
                    const struct ionic_srq_req* in, struct ionic_srq_resp* out);
int glue_modify_srq(struct ibv_srq* srq, struct ibv_srq_attr* attr, int mask);
int glue_query_srq(struct ibv_srq* srq, struct ibv_srq_attr* attr);

/* Private to libibverbs, but the same in every release. glue.c sees both declarations. */
int ibv_cmd_dealloc_pd(struct ibv_pd* pd);
int ibv_cmd_destroy_ah(struct ibv_ah* ah);
int ibv_cmd_destroy_cq(struct ibv_cq* cq);
int ibv_cmd_destroy_qp(struct ibv_qp* qp);
int ibv_cmd_destroy_srq(struct ibv_srq* srq);
int ibv_cmd_req_notify_cq(struct ibv_cq* cq, int solicited_only);
int ibv_dontfork_range(void* base, size_t size);
int ibv_dofork_range(void* base, size_t size);
int ibv_read_sysfs_file(const char* dir, const char* file, char* buf, size_t size);

/* The provider's state follows the ibv_context, in zeroed memory of this size. */
extern const size_t ionic_context_size;
int ionic_open_context(struct ibv_context* context, const struct ionic_ctx_resp* device);
void ionic_close_context(struct ibv_context* context);

/* Gives the error of a destroy command, or 0 if the object went with its device. */
int ionic_unless_lost(struct ibv_context* context, int error);

/* The verbs, defined in C++. */
int ionic_query_device(struct ibv_context* context, const struct ibv_query_device_ex_input* input,
                       struct ibv_device_attr_ex* attr, size_t size);
void ionic_async_event(struct ibv_context* context, struct ibv_async_event* event);
struct ibv_td* ionic_alloc_td(struct ibv_context* context, struct ibv_td_init_attr* attr);
int ionic_dealloc_td(struct ibv_td* td);
struct ibv_pd* ionic_alloc_pd(struct ibv_context* context);
struct ibv_pd* ionic_alloc_parent_domain(struct ibv_context* context, struct ibv_parent_domain_init_attr* attr);
int ionic_dealloc_pd(struct ibv_pd* pd);
struct ibv_pd* ionic_import_pd(struct ibv_context* context, uint32_t handle);
void ionic_unimport_pd(struct ibv_pd* pd);
struct ibv_ah* ionic_create_ah(struct ibv_pd* pd, struct ibv_ah_attr* attr);
int ionic_destroy_ah(struct ibv_ah* ah);
struct ibv_cq* ionic_create_cq(struct ibv_context* context, int entries, struct ibv_comp_channel* channel, int vector);
struct ibv_cq_ex* ionic_create_cq_ex(struct ibv_context* context, struct ibv_cq_init_attr_ex* attr);
int ionic_destroy_cq(struct ibv_cq* cq);
int ionic_poll_cq(struct ibv_cq* cq, int count, struct ibv_wc* wc);
int ionic_req_notify_cq(struct ibv_cq* cq, int solicited_only);
void ionic_cq_event(struct ibv_cq* cq);
struct ibv_qp* ionic_create_qp(struct ibv_pd* pd, struct ibv_qp_init_attr* attr);
struct ibv_qp* ionic_create_qp_ex(struct ibv_context* context, struct ibv_qp_init_attr_ex* attr);
int ionic_modify_qp(struct ibv_qp* qp, struct ibv_qp_attr* attr, int mask);
int ionic_modify_qp_rate_limit(struct ibv_qp* qp, struct ibv_qp_rate_limit_attr* attr);
int ionic_query_qp(struct ibv_qp* qp, struct ibv_qp_attr* attr, int mask, struct ibv_qp_init_attr* init);
int ionic_destroy_qp(struct ibv_qp* qp);
int ionic_post_send(struct ibv_qp* qp, struct ibv_send_wr* wr, struct ibv_send_wr** bad);
int ionic_post_recv(struct ibv_qp* qp, struct ibv_recv_wr* wr, struct ibv_recv_wr** bad);
int ionic_bind_mw(struct ibv_qp* qp, struct ibv_mw* window, struct ibv_mw_bind* bind);
struct ibv_srq* ionic_create_srq(struct ibv_pd* pd, struct ibv_srq_init_attr* attr);
int ionic_modify_srq(struct ibv_srq* srq, struct ibv_srq_attr* attr, int mask);
int ionic_query_srq(struct ibv_srq* srq, struct ibv_srq_attr* attr);
int ionic_destroy_srq(struct ibv_srq* srq);
int ionic_post_srq_recv(struct ibv_srq* srq, struct ibv_recv_wr* wr, struct ibv_recv_wr** bad);

#ifdef __cplusplus
}
#endif

#endif
