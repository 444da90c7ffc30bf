// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * What a change of state does to a kernel work queue. The device writes no CQE
 * for a flushed request, so polling makes those completions, and we make the event.
 */
#include "ib/queues.h"

/* With the CQ's lock held: the next poll looks at the queue. */
void ionic_wq_ready(struct ionic_wq *wq)
{
	if (list_empty(&wq->ready))
		list_add_tail(&wq->ready, &wq->cq->ready);
}

/* With both locks held. */
void ionic_wq_begin_flush(struct ionic_wq *wq)
{
	if (!wq->flushing)
		ionic_qp_suspect(wq->qp);
	WRITE_ONCE(wq->flushing, true);
	list_del_init(&wq->stopping);
	ionic_wq_ready(wq);
}

/* Through a work item, because the caller may hold locks that the handler takes. */
void ionic_cq_wake(struct ionic_cq *cq)
{
	if (READ_ONCE(cq->armed))
		queue_work(to_ionic(cq->ibcq.device)->wq, &cq->raise);
}

/* A request was posted that no CQE will ever finish. */
void ionic_wq_kick(struct ionic_wq *wq)
{
	unsigned long flags;

	spin_lock_irqsave(&wq->cq->lock, flags);
	if (wq->flushing)
		ionic_wq_ready(wq);
	ionic_cq_wake(wq->cq);
	spin_unlock_irqrestore(&wq->cq->lock, flags);
}

/* The device has stopped. What it finished before is still in the CQ, and counts. */
void ionic_wq_stop(struct ionic_wq *wq)
{
	struct ionic_cq *cq = wq->cq;
	unsigned long flags;

	spin_lock_irqsave(&cq->lock, flags);
	if (!wq->flushing && list_empty(&wq->stopping)) {
		/* The rings take turns, so a CQ that never runs empty has got this far by then. */
		wq->flush_by = cq->taken + IONIC_MAX_UDMAS * (cq->rings[0].ring.mask + 1);
		list_add_tail(&wq->stopping, &cq->stopping);
		ionic_cq_wake(cq);
	}
	spin_unlock_irqrestore(&cq->lock, flags);
}

/* With both locks held: leaves flushing, and gives the queue's unread CQEs an id of no QP. */
static void ionic_wq_restart(struct ionic_wq *wq)
{
	struct ionic_cq_ring *cq = &wq->cq->rings[wq->qp->udma];
	bool receives = wq == &wq->qp->rq;
	u32 position;

	for (position = cq->ring.tail; position - cq->ring.tail < cq->ring.mask; position++) {
		struct ionic_cqe *cqe = ionic_cqe_at(cq, position);
		u32 control;

		if (!cqe)
			break;
		control = be32_to_cpu(cqe->control);
		if (FIELD_GET(IONIC_CQE_QID, control) == wq->qp->id &&
		    (FIELD_GET(IONIC_CQE_TYPE, control) == IONIC_CQE_RECV) == receives)
			cqe->control = cpu_to_be32(control | IONIC_CQE_QID);
	}
	WRITE_ONCE(wq->flushing, false);
	wq->failed = false;
	list_del_init(&wq->stopping);
}

/* From SQE back to RTS: what was posted until now is flushed, and what follows is sent. */
void ionic_wq_resume(struct ionic_wq *wq)
{
	u32 position;

	spin_lock_irq(&wq->cq->lock);
	spin_lock(&wq->lock);
	for (position = wq->ring.tail; position != wq->ring.head; position++) {
		struct ionic_request *request = ionic_request_at(wq, position);

		if (request->state == IONIC_POSTED)
			request->status = IB_WC_WR_FLUSH_ERR;
		request->state = IONIC_SETTLED;
	}
	ionic_wq_restart(wq);
	ionic_wq_ready(wq);
	spin_unlock(&wq->lock);
	ionic_cq_wake(wq->cq);
	spin_unlock_irq(&wq->cq->lock);
}

void ionic_wq_reset(struct ionic_wq *wq)
{
	spin_lock_irq(&wq->cq->lock);
	spin_lock(&wq->lock);
	ionic_wq_restart(wq);
	list_del_init(&wq->ready);
	wq->ring.head = 0;
	wq->ring.tail = 0;
	wq->msn_posted = 0;
	wq->msn_finished = 0;
	spin_unlock(&wq->lock);
	spin_unlock_irq(&wq->cq->lock);

	/* No old WQE may show the first pass's colour. Nobody posts in RESET. */
	memset(wq->ring.base, 0, ionic_ring_bytes(&wq->ring));
}
