// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Event queues, and the delivery of their events to the objects that they name. */
#include "ib/queues.h"

/* The device cannot tell when an EQ is full, so it gets a slot for each queue, within reason. */
#define IONIC_EQ_LEAST	1023U
#define IONIC_EQ_MOST	32767U

static void ionic_cq_event(struct ionic_rdma *dev, u32 id, u32 code)
{
	struct ionic_cq *cq = xa_load(&dev->cqs, id);
	struct ib_event event = { .device = &dev->ibdev, .event = IB_EVENT_CQ_ERR };

	if (!cq) {
		if (id == READ_ONCE(dev->admin.cq.ring.id))
			ionic_admin_notify(dev);
	} else if (code == IONIC_EVENT_CQ_NOTIFY) {
		/* A kernel consumer's handler is ready only once it has asked. */
		if (cq->ibcq.uobject || READ_ONCE(cq->armed))
			ionic_cq_notify(cq);
	} else if (code == IONIC_EVENT_CQ_ERROR && cq->ibcq.event_handler) {
		event.element.cq = &cq->ibcq;
		cq->ibcq.event_handler(&event, cq->ibcq.cq_context);
	}
}

static void ionic_qp_event(struct ionic_rdma *dev, u32 id, u32 code)
{
	/* 0 is the number of a CQ event, and so stands for none. */
	static const u8 types[] = {
		[IONIC_EVENT_SQ_DRAINED] = IB_EVENT_SQ_DRAINED,
		[IONIC_EVENT_ESTABLISHED] = IB_EVENT_COMM_EST,
		[IONIC_EVENT_LAST_WQE] = IB_EVENT_QP_LAST_WQE_REACHED,
		[IONIC_EVENT_QP_FATAL] = IB_EVENT_QP_FATAL,
		[IONIC_EVENT_QP_BAD_REQUEST] = IB_EVENT_QP_REQ_ERR,
		[IONIC_EVENT_QP_ACCESS] = IB_EVENT_QP_ACCESS_ERR,
	};
	struct ib_event event = { .device = &dev->ibdev };
	struct ionic_qp *qp = xa_load(&dev->qps, id);

	if (!qp || code >= ARRAY_SIZE(types) || !types[code])
		return;
	if (code >= IONIC_EVENT_QP_FATAL)
		ionic_qp_suspect(qp);
	if (!qp->ibqp.event_handler)
		return;
	event.event = types[code];
	event.element.qp = &qp->ibqp;
	qp->ibqp.event_handler(&event, qp->ibqp.qp_context);
}

static void ionic_srq_event(struct ionic_rdma *dev, u32 id, u32 code)
{
	struct ib_event event = { .device = &dev->ibdev, .event = IB_EVENT_SRQ_ERR };
	struct ionic_srq *srq = xa_load(&dev->srqs, id);

	if (!srq || code > IONIC_EVENT_SRQ_ERROR)
		return;
	if (code == IONIC_EVENT_SRQ_LIMIT) {
		event.event = IB_EVENT_SRQ_LIMIT_REACHED;
		WRITE_ONCE(srq->limit, 0);
	}
	event.element.srq = &srq->ibsrq;
	if (srq->ibsrq.event_handler)
		srq->ibsrq.event_handler(&event, srq->ibsrq.srq_context);
}

static bool ionic_eq_deliver(struct ionic_eq *eq)
{
	u32 eqe = be32_to_cpu(READ_ONCE(*(__be32 *)ionic_ring_at(&eq->ring, eq->ring.tail)));
	u32 code = FIELD_GET(IONIC_EQE_CODE, eqe);
	u32 id = FIELD_GET(IONIC_EQE_QID, eqe);

	if (!!(eqe & IONIC_EQE_COLOR) != ionic_ring_color(&eq->ring, eq->ring.tail))
		return false;
	dma_rmb();			/* the event vouches for the CQEs that it announces */
	eq->ring.tail++;

	switch (FIELD_GET(IONIC_EQE_TYPE, eqe)) {
	case IONIC_EQE_CQ:
		ionic_cq_event(eq->dev, id, code);
		break;
	case IONIC_EQE_QP:
		ionic_qp_event(eq->dev, id, code);
		break;
	case IONIC_EQE_SRQ:
		ionic_srq_event(eq->dev, id, code);
		break;
	}
	return true;
}

static irqreturn_t ionic_eq_interrupt(int irq, void *data)
{
	struct ionic_eq *eq = data;
	u32 count = 0;

	/* Anything beyond one lap arrived while we were masked, and so fires again. */
	spin_lock(&eq->lock);
	while (count < eq->ring.mask && ionic_eq_deliver(eq))
		count++;
	spin_unlock(&eq->lock);
	ionic_irq_return(eq->dev->nic, IONIC_VECTOR_FIRST_EQ + eq->ring.id, count, true);
	return IRQ_HANDLED;
}

/* After this, no event handler runs for the object, and it may be freed. */
void ionic_unpublish(struct ionic_rdma *dev, struct xarray *table, u32 id)
{
	u32 i;

	xa_erase(table, id);
	for (i = 0; i < dev->eq_count; i++) {
		spin_lock_irq(&dev->eqs[i].lock);
		spin_unlock_irq(&dev->eqs[i].lock);
	}
}

/* The first group of EQs is kept for errors, unless it is the only one. */
u32 ionic_comp_vectors(const struct ionic_rdma *dev)
{
	return max(dev->nic->eqs / dev->nic->udmas - 1, 1U);
}

u32 ionic_eq_for(const struct ionic_rdma *dev, u32 vector, u32 udma)
{
	u32 group = dev->nic->eqs > dev->nic->udmas ? 1 + vector % ionic_comp_vectors(dev) : 0;

	return group * dev->nic->udmas + udma;
}

/* The caller halts the device before ionic_eqs_free(), after a failure too. */
int ionic_eqs_start(struct ionic_rdma *dev)
{
	const struct ionic_rdma_identity *identity = dev->identity;
	u32 queues = max(le32_to_cpu(identity->cq.count), le32_to_cpu(identity->sq.count));
	struct ionic_nic *nic = dev->nic;
	int err = 0;

	while (!err && dev->eq_count < nic->eqs) {
		struct ionic_eq *eq = &dev->eqs[dev->eq_count];
		u32 vector = IONIC_VECTOR_FIRST_EQ + dev->eq_count;

		spin_lock_init(&eq->lock);
		eq->dev = dev;
		eq->ring.id = dev->eq_count;
		err = ionic_ring_alloc(nic->dev, &eq->ring,
				       clamp(queues - 1, IONIC_EQ_LEAST, IONIC_EQ_MOST),
				       IONIC_EQE_LOG2) ?:
		      ionic_irq_request(nic, vector, ionic_eq_interrupt, eq);
		if (err) {
			ionic_ring_free(nic->dev, &eq->ring);
			break;
		}
		dev->eq_count++;
		err = ionic_create_control_queue(dev, IONIC_CMD_RDMA_CREATE_EQ, &eq->ring, vector);
	}
	return err;
}

void ionic_eqs_free(struct ionic_rdma *dev)
{
	while (dev->eq_count) {
		struct ionic_eq *eq = &dev->eqs[--dev->eq_count];

		ionic_irq_free(dev->nic, IONIC_VECTOR_FIRST_EQ + eq->ring.id, eq);
		ionic_ring_free(dev->nic->dev, &eq->ring);
	}
}
