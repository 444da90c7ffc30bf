/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Direct verbs for ionic devices: see ionicdv(7). */
#ifndef IONIC_DV_H
#define IONIC_DV_H

#include <infiniband/verbs.h>
#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

/* These three give 0 for an object of another provider. */
uint8_t ionic_dv_ctx_get_udma_count(struct ibv_context* context);
uint8_t ionic_dv_ctx_get_udma_mask(struct ibv_context* context);
uint8_t ionic_dv_pd_get_udma_mask(struct ibv_pd* pd);

/* These three place the queues that are created afterwards. They give 0 or a positive errno. */
int ionic_dv_pd_set_udma_mask(struct ibv_pd* pd, uint8_t udma_mask);
int ionic_dv_pd_set_sqcmb(struct ibv_pd* pd, bool enable, bool expdb, bool require);
int ionic_dv_pd_set_rqcmb(struct ibv_pd* pd, bool enable, bool expdb, bool require);

#ifdef __cplusplus
}
#endif

#endif
