/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Direct verbs for ionic devices: see ionicdv(7). */
#ifndef IONIC_DV_H
#define IONIC_DV_H

#include <infiniband/verbs.h>
#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

#define IONIC_UDMA_MASK_LOW 1
#define IONIC_UDMA_MASK_HIGH 2

/* The resource_type that a parent domain's allocator is given. */
#define IONIC_PD_TAG (UINT64_C(21) << 32)
#define IONIC_PD_TAG_CQ (IONIC_PD_TAG | 1)
#define IONIC_PD_TAG_SQ (IONIC_PD_TAG | 2)
#define IONIC_PD_TAG_RQ (IONIC_PD_TAG | 3)

/* These three give 0 for an object of another provider. */
uint8_t ionic_dv_ctx_get_udma_count(struct ibv_context* context);
uint8_t ionic_dv_ctx_get_udma_mask(struct ibv_context* context);
uint8_t ionic_dv_pd_get_udma_mask(struct ibv_pd* pd);

/* These four place the queues that are created afterwards. They give 0 or a positive errno. */
int ionic_dv_pd_set_udma_mask(struct ibv_pd* pd, uint8_t udma_mask);
int ionic_dv_pd_set_sqcmb(struct ibv_pd* pd, bool enable, bool expdb, bool require);
int ionic_dv_pd_set_rqcmb(struct ibv_pd* pd, bool enable, bool expdb, bool require);
int ionic_dv_pd_set_expdb_mask(struct ibv_pd* pd, uint8_t mask);

/* Whether an object belongs to this provider. */
bool ionic_dv_is_ionic_ctx(struct ibv_context* context);
bool ionic_dv_is_ionic_pd(struct ibv_pd* pd);
bool ionic_dv_is_ionic_cq(struct ibv_cq* cq);
bool ionic_dv_is_ionic_qp(struct ibv_qp* qp);

/* Where a queue went. They give 0 for an object of another provider. */
uint8_t ionic_dv_cq_get_udma_mask(struct ibv_cq* cq);
uint8_t ionic_dv_qp_get_udma_idx(struct ibv_qp* qp);

/* For programs that drive the queues themselves. They keep copies of these structures, which can never change. */
struct ionic_dv_ctx {
    void* db_page;
    uint64_t* db_ptr; /* the registers, by queue type */
    uint8_t sq_qtype;
    uint8_t rq_qtype;
    uint8_t cq_qtype;
};

struct ionic_dv_queue {
    void* ptr;
    size_t size;
    uint64_t db_val; /* a doorbell, without its index */
    uint16_t mask;
    uint8_t depth_log2;
    uint8_t stride_log2;
};

struct ionic_dv_cq {
    struct ionic_dv_queue q;
};

struct ionic_dv_qp {
    struct ionic_dv_queue rq;
    struct ionic_dv_queue sq;
};

int ionic_dv_get_ctx(struct ionic_dv_ctx* out, struct ibv_context* context);
int ionic_dv_get_cq(struct ionic_dv_cq* out, struct ibv_cq* cq, uint8_t udma_idx);
int ionic_dv_get_qp(struct ionic_dv_qp* out, struct ibv_qp* qp);

/* For programs that post with verbs, but ring the doorbell themselves. */
int ionic_dv_qp_set_gda(struct ibv_qp* qp, bool enable_send, bool enable_recv);
int ionic_dv_qp_get_send_dbell_data(struct ibv_qp* qp, uint64_t* word);
int ionic_dv_qp_get_recv_dbell_data(struct ibv_qp* qp, uint64_t* word);

#ifdef __cplusplus
}
#endif

#endif
