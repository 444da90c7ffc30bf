/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * The ib_core device. It lives for one life of the firmware's RDMA state: once
 * halted it can only be taken apart, and the watch then registers a new one.
 */
#ifndef IONIC_RDMA_H
#define IONIC_RDMA_H

#include <linux/xarray.h>

#include "ionic-abi.h"
#include "nic/nic.h"
#include "ib/admin.h"
#include "ib/ids.h"

#define IONIC_MAX_SGES		8
#define IONIC_MAX_READS		16

struct ionic_eq {
	spinlock_t lock;		/* held while events are delivered */
	struct ionic_rdma *dev;
	struct ionic_ring ring;
};

struct ionic_cmb {
	struct mutex lock;		/* taken and used */
	unsigned long *taken;
	u32 pages;
	u32 used;
	phys_addr_t windows[IONIC_CMB_KINDS];
	u8 express_sizes;		/* IONIC_EXPDB_64 and so on */
	u8 express_queues;		/* IONIC_EXPDB_SQ, IONIC_EXPDB_RQ */
};

/* The device's counters come first, then those of a QP. */
struct ionic_counters {
	struct ionic_counter *list;
	struct rdma_stat_desc *descs;
	u32 of_device;
	u32 of_qp;
	struct mutex lock;		/* qps, and each one's last values */
	struct list_head qps;
};

struct ionic_rdma {
	struct ib_device ibdev;
	struct ionic_nic *nic;
	const struct ionic_rdma_identity *identity;
	struct ib_device_attr limits;
	struct workqueue_struct *wq;
	struct notifier_block netdev_notifier;
	enum ib_port_state port_state;

	struct mutex halt_lock;		/* the three flags */
	bool registered;
	bool halted;
	bool flushed_consumers;		/* the halt hit kernel QPs other than the GSI QP */
	bool gsi_lost;			/* set from any context; asks for a halt */

	struct ionic_admin admin;
	struct ionic_eq eqs[IONIC_MAX_EQS];
	u32 eq_count;
	struct ionic_cmb cmb;
	struct ionic_counters counters;

	struct ionic_ids doorbell_ids;
	struct ionic_ids pd_ids;
	struct ionic_ids mr_ids;
	struct ionic_ids ah_ids;
	struct ionic_queue_ids cq_ids;
	struct ionic_queue_ids qp_ids;
	unsigned long *retired_ahs;
	struct work_struct retire_ahs;
	atomic_t qp_count;
	atomic_t srq_count;
	atomic64_t ptes;
	atomic64_t bad_cqes;
	atomic_t udma_turn;

	/* By id, for events. See ionic_unpublish(). */
	struct xarray cqs;
	struct xarray qps;
	struct xarray srqs;
};

/* What a context may map. It is freed, with what it maps, when the last mapping goes. */
struct ionic_mapping {
	struct rdma_user_mmap_entry entry;
	enum { IONIC_MAP_DOORBELLS, IONIC_MAP_CLOCK, IONIC_MAP_CMB } kind;
	phys_addr_t address;
	bool write_combining;
	u32 index;			/* of the doorbell page, or of the first CMB page */
	u8 order;
};

struct ionic_context {
	struct ib_ucontext ibctx;
	struct ionic_mapping *doorbells;
	struct ionic_mapping *clock;
	u16 dbid;
	atomic_t udma_turn;
};

struct ionic_pd {
	struct ib_pd ibpd;
	u32 id;
	struct mutex lock;		/* windows */
	u32 windows;
};

struct ionic_ah {
	struct ib_ah ibah;
	u32 id;
	bool posted;			/* created without waiting, by this ticket: */
	u32 ticket;
	struct rdma_ah_attr attr;
};

static inline struct ionic_rdma *to_ionic(struct ib_device *ibdev)
{
	return container_of(ibdev, struct ionic_rdma, ibdev);
}

/* NULL for a kernel consumer. */
static inline struct ionic_context *ionic_caller(struct ib_udata *udata)
{
	return rdma_udata_to_drv_context(udata, struct ionic_context, ibctx);
}

static inline __le16 ionic_dbid(const struct ionic_context *ctx)
{
	return cpu_to_le16(ctx ? ctx->dbid : 0);
}

static inline struct ionic_pd *to_ionic_pd(struct ib_pd *ibpd)
{
	return container_of(ibpd, struct ionic_pd, ibpd);
}

static inline __le32 ionic_pd_id(struct ib_pd *ibpd)
{
	return cpu_to_le32(to_ionic_pd(ibpd)->id);
}

static inline u8 ionic_udma_mask(const struct ionic_rdma *dev)
{
	return BIT(dev->nic->udmas) - 1;
}

/* Counts an object against a limit. */
static inline int ionic_count_up(atomic_t *count, int limit)
{
	return atomic_add_unless(count, 1, limit) ? 0 : -ENOMEM;
}

/* device.c */
int ionic_create_control_queue(struct ionic_rdma *dev, enum ionic_cmd_opcode opcode,
			       const struct ionic_ring *ring, u32 bound_to);

/* naming.c */
void ionic_remember_name(struct ionic_rdma *dev);
int ionic_register_by_name(struct ionic_rdma *dev);

/* eq.c */
int ionic_eqs_start(struct ionic_rdma *dev);
void ionic_eqs_free(struct ionic_rdma *dev);
u32 ionic_comp_vectors(const struct ionic_rdma *dev);
u32 ionic_eq_for(const struct ionic_rdma *dev, u32 vector, u32 udma);
void ionic_unpublish(struct ionic_rdma *dev, struct xarray *table, u32 id);

/* cmb.c */
int ionic_cmb_init(struct ionic_rdma *dev);
void ionic_cmb_destroy(struct ionic_rdma *dev);
struct ionic_mapping *ionic_cmb_place(struct ionic_context *ctx, const struct ionic_qdesc *desc,
				      u8 queue, u8 *flags);
void ionic_cmb_free(struct ionic_rdma *dev, const struct ionic_mapping *mapping);

/* context.c */
extern const struct uapi_definition ionic_uapi[];
int ionic_read_request(struct ib_udata *udata, void *request, size_t size, size_t least_in,
		       size_t least_out);
int ionic_write_response(struct ib_udata *udata, const void *response, size_t size);
int ionic_no_driver_data(struct ib_udata *udata);
struct ionic_mapping *ionic_mapping_add(struct ionic_context *ctx,
					const struct ionic_mapping *what, size_t length);
void ionic_mapping_remove(struct ionic_mapping *mapping);
u64 ionic_mapping_offset(const struct ionic_mapping *mapping);

/* ah.c */
int ionic_path_build(struct ionic_path *path, const struct rdma_ah_attr *attr, u16 udp_port,
		     u8 ecn);
void ionic_retire_ahs(struct work_struct *work);

/* port.c */
int ionic_port_events_start(struct ionic_rdma *dev);
void ionic_port_events_stop(struct ionic_rdma *dev);

/* counters.c */
int ionic_counters_init(struct ionic_rdma *dev);
void ionic_counters_destroy(struct ionic_rdma *dev);

/* Each file fills in the verbs of its own object. */
extern const struct ib_device_ops ionic_ah_ops, ionic_context_ops, ionic_cq_ops, ionic_fastreg_ops,
	ionic_mr_ops, ionic_poll_ops, ionic_port_ops, ionic_post_ops, ionic_qp_ops,
	ionic_qp_state_ops, ionic_srq_ops, ionic_sysfs_ops;

#endif
