/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Completion queues, work queues, and the QPs and SRQs made of them. Only those
 * of kernel consumers have ring memory here and use the data path's fields.
 *
 * Lock order: a QP's mutex, a CQ's lock, a work queue's lock, the admin lock.
 */
#ifndef IONIC_QUEUE_OBJECTS_H
#define IONIC_QUEUE_OBJECTS_H

#include "ib/memory.h"

struct ionic_cq {
	struct ib_cq ibcq;
	u8 udma_mask;			/* one ring, and one device CQ, for each bit */
	struct ionic_cq_ring rings[IONIC_MAX_UDMAS];
	struct ionic_buffer buffers[IONIC_MAX_UDMAS];
	spinlock_t notify_lock;		/* keeps the rings' events from overlapping */

	spinlock_t lock;		/* the rings and all that follows */
	struct xarray qps;
	struct list_head ready;		/* work queues with something to report */
	struct list_head stopping;	/* those that flush once the rings are read */
	u32 taken;			/* CQEs so far */
	u8 turn;
	bool armed;
	struct work_struct raise;
};

enum ionic_request_state {
	IONIC_POSTED,
	IONIC_FINISHED,			/* by a CQE of its own */
	IONIC_SETTLED,			/* its status is final, and affects no other */
	IONIC_REPORTED,			/* a receive that overtook earlier ones */
};

/* What a completion needs and the CQE does not carry. */
struct ionic_request {
	u64 wr_id;
	u32 length;
	u32 msn;			/* if remote */
	u32 vendor_err;
	u8 opcode;
	u8 status;
	u8 state;
	bool signaled : 1;
	bool remote : 1;		/* finished by message number, not by slot */
};

struct ionic_wq {
	struct ionic_ring ring;
	struct ionic_buffer buffer;
	struct ionic_mapping *cmb;
	u8 cmb_flags;			/* as granted */

	struct ionic_qp *qp;
	struct ionic_cq *cq;
	struct list_head ready;		/* these three are under the CQ's lock */
	struct list_head stopping;
	u32 flush_by;

	spinlock_t lock;		/* the ring and all that follows */
	struct ionic_request *requests;
	u32 max_sges;
	u32 msn_posted;
	u32 msn_finished;
	bool flushing;			/* CQEs no longer count; needs both locks to change */
	bool failed;			/* an error is reported, so no success may follow */
};

struct ionic_qp {
	struct ib_qp ibqp;
	struct ionic_rdma *dev;
	u32 id;
	u8 udma;
	u32 ah;				/* RC: the id of its header template */
	u16 flags;			/* as created */
	bool signal_all;
	struct ib_qp_cap cap;
	struct ionic_wq sq;
	struct ionic_wq rq;

	struct mutex lock;		/* modifying and querying */
	enum ib_qp_state state;
	struct rdma_ah_attr path;
	u32 dest_qpn;
	u8 max_rd_atomic;
	u8 max_dest_rd_atomic;
	struct work_struct examine;	/* asks the device whether a kernel QP has failed */

	/* Under the SQ's lock: its doorbell waits for the command that creates an AH. */
	bool held;
	u32 held_by;
	struct work_struct release;

	struct list_head counted;
	u64 *last_counts;
};

struct ionic_srq {
	struct ib_srq ibsrq;
	struct ionic_wq wq;
	u32 id;
	u8 udma;
	u32 max_sge;
	u32 limit;
};

static inline struct ionic_cq *to_ionic_cq(struct ib_cq *ibcq)
{
	return container_of(ibcq, struct ionic_cq, ibcq);
}

static inline struct ionic_qp *to_ionic_qp(struct ib_qp *ibqp)
{
	return container_of(ibqp, struct ionic_qp, ibqp);
}

static inline struct ionic_srq *to_ionic_srq(struct ib_srq *ibsrq)
{
	return container_of(ibsrq, struct ionic_srq, ibsrq);
}

static inline bool ionic_in_kernel(const struct ionic_wq *wq)
{
	return wq->requests;
}

static inline struct ionic_request *ionic_request_at(const struct ionic_wq *wq, u32 position)
{
	return &wq->requests[position & wq->ring.mask];
}

/* The CQE at a position, if the device has written it. */
static inline struct ionic_cqe *ionic_cqe_at(const struct ionic_cq_ring *cq, u32 position)
{
	struct ionic_cqe *cqe = ionic_ring_at(&cq->ring, position);
	bool color = READ_ONCE(cqe->control) & cpu_to_be32(IONIC_CQE_COLOR);

	if (color != ionic_ring_color(&cq->ring, position))
		return NULL;
	dma_rmb();			/* the colour vouches for the rest */
	return cqe;
}

/* Works on a copy, which the device cannot change between a check and a use. */
static inline bool ionic_cqe_take(struct ionic_cq_ring *cq, struct ionic_cqe *copy)
{
	const struct ionic_cqe *cqe = ionic_cqe_at(cq, cq->ring.tail);

	if (!cqe)
		return false;
	*copy = *cqe;
	barrier();
	cq->ring.tail++;
	return true;
}

/* Gives the device its slots back, if more than a few have been read. */
static inline void ionic_cq_ring_report(struct ionic_cq_ring *cq, u32 few)
{
	if (cq->ring.tail - cq->ring.head <= few)
		return;
	cq->ring.head = cq->ring.tail;
	mb();				/* our reads are done before the slots are reused */
	ionic_ring_publish(&cq->ring);
}

/* The device raises the event at once if the ring holds CQEs that we have not read. */
static inline void ionic_cq_ring_arm(struct ionic_cq_ring *cq, enum ionic_doorbell_ring kind)
{
	ionic_cq_ring_report(cq, 0);
	ionic_ring_doorbell(&cq->ring, kind, ++cq->arms[kind - IONIC_RING_ARM_ANY]);
}

/* cq.c */
void ionic_cq_notify(struct ionic_cq *cq);

/* wq.c */
struct ionic_wq_spec {
	u32 entries;
	u32 sges;
	u32 inline_bytes;
	const struct ionic_qdesc *desc;	/* this and the rest: only from user space */
	u8 spec_sges;
	u8 cmb_flags;
	u8 express_queue;		/* IONIC_EXPDB_SQ, IONIC_EXPDB_RQ, or 0 for none */
};

int ionic_wq_check(struct ionic_rdma *dev, const struct ionic_wq_spec *spec);
int ionic_wq_create(struct ionic_rdma *dev, struct ionic_context *ctx, struct ionic_wq *wq,
		    const struct ionic_wq_spec *spec);
void ionic_wq_destroy(struct ionic_rdma *dev, struct ionic_wq *wq);

/* flush.c */
void ionic_cq_wake(struct ionic_cq *cq);
void ionic_wq_ready(struct ionic_wq *wq);
void ionic_wq_kick(struct ionic_wq *wq);
void ionic_wq_begin_flush(struct ionic_wq *wq);
void ionic_wq_stop(struct ionic_wq *wq);
void ionic_wq_resume(struct ionic_wq *wq);
void ionic_wq_reset(struct ionic_wq *wq);

/* post.c */
void ionic_sq_release(struct work_struct *work);

/* qp_state.c */
void ionic_qp_enter(struct ionic_qp *qp, enum ib_qp_state state);
void ionic_qp_suspect(struct ionic_qp *qp);
void ionic_qp_examine(struct work_struct *work);

#endif
