// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Polling and arming for kernel consumers. A receive CQE becomes a completion at
 * once. A send CQE only marks requests as finished, and they leave in ring order.
 * A CQE that makes no sense is consumed and dropped, so it blocks no other queue.
 */
#include <linux/if_vlan.h>

#include "ib/queues.h"

/* The device may report as few bits of a message number as a ring's index has. */
#define IONIC_MSN_MASK	(BIT(IONIC_MAX_DEPTH_LOG2) - 1)

/* The caller's array, as it fills. */
struct ionic_harvest {
	struct ib_wc *next;
	struct ib_wc *end;
};

static enum ib_wc_status ionic_error_status(u32 status)
{
	static const u8 statuses[] = {
		[IONIC_STATUS_OK] = IB_WC_GENERAL_ERR,	/* the error bit was set */
		[IONIC_STATUS_LOCAL_LENGTH] = IB_WC_LOC_LEN_ERR,
		[IONIC_STATUS_LOCAL_OPERATION] = IB_WC_LOC_QP_OP_ERR,
		[IONIC_STATUS_LOCAL_PROTECTION] = IB_WC_LOC_PROT_ERR,
		[IONIC_STATUS_FLUSHED] = IB_WC_WR_FLUSH_ERR,
		[IONIC_STATUS_MEMORY_MANAGEMENT] = IB_WC_MW_BIND_ERR,
		[IONIC_STATUS_BAD_RESPONSE] = IB_WC_BAD_RESP_ERR,
		[IONIC_STATUS_LOCAL_ACCESS] = IB_WC_LOC_ACCESS_ERR,
		[IONIC_STATUS_REMOTE_INVALID] = IB_WC_REM_INV_REQ_ERR,
		[IONIC_STATUS_REMOTE_ACCESS] = IB_WC_REM_ACCESS_ERR,
		[IONIC_STATUS_REMOTE_OPERATION] = IB_WC_REM_OP_ERR,
		[IONIC_STATUS_RETRIES_EXCEEDED] = IB_WC_RETRY_EXC_ERR,
		[IONIC_STATUS_RNR_RETRIES_EXCEEDED] = IB_WC_RNR_RETRY_EXC_ERR,
		[IONIC_STATUS_XRC_VIOLATION] = IB_WC_GENERAL_ERR,
		[IONIC_STATUS_BAD_SGL] = IB_WC_LOC_QP_OP_ERR,
	};

	return status < ARRAY_SIZE(statuses) ? statuses[status] : IB_WC_GENERAL_ERR;
}

static bool ionic_cqe_failed(const struct ionic_cqe *cqe)
{
	return cqe->control & cpu_to_be32(IONIC_CQE_ERROR);
}

static void ionic_finish(struct ionic_request *request, const struct ionic_cqe *cqe)
{
	request->state = IONIC_FINISHED;
	if (ionic_cqe_failed(cqe)) {
		request->vendor_err = be32_to_cpu(cqe->status_or_length);
		request->status = ionic_error_status(request->vendor_err);
	}
}

static struct ib_wc *ionic_report(struct ionic_wq *wq, const struct ionic_request *request,
				  struct ionic_harvest *harvest)
{
	*harvest->next = (struct ib_wc){
		.wr_id = request->wr_id,
		.status = request->status,
		.opcode = request->opcode,
		.vendor_err = request->vendor_err,
		.byte_len = request->length,
		.qp = &wq->qp->ibqp,
		.port_num = 1,
	};
	return harvest->next++;
}

/* Settles a request's status, or returns false if it must be waited for. */
static bool ionic_settle(struct ionic_wq *wq, struct ionic_request *request)
{
	bool finished = request->state == IONIC_FINISHED ||
			(request->remote && (s32)(wq->msn_finished - request->msn) >= 0);

	if (!finished && !wq->flushing)
		return false;
	/* An error that the device did report keeps its status, even amid flushes. */
	if (!request->status && (!finished || wq->failed))
		request->status = IB_WC_WR_FLUSH_ERR;
	if (request->status) {
		wq->failed = true;
		ionic_wq_begin_flush(wq);
	}
	return true;
}

/* With both locks held. Stays on the ready list only for want of room. */
static void ionic_release_requests(struct ionic_wq *wq, struct ionic_harvest *harvest)
{
	for (; ionic_ring_used(&wq->ring); wq->ring.tail++) {
		struct ionic_request *request = ionic_request_at(wq, wq->ring.tail);

		if (request->state == IONIC_REPORTED)
			continue;
		if (request->state != IONIC_SETTLED && !ionic_settle(wq, request))
			break;
		if (!request->status && !request->signaled)
			continue;
		if (harvest->next == harvest->end) {
			request->state = IONIC_SETTLED;
			ionic_wq_ready(wq);
			return;
		}
		ionic_report(wq, request, harvest);
	}
	list_del_init(&wq->ready);
}

static bool ionic_take_msn(struct ionic_wq *sq, const struct ionic_cqe *cqe)
{
	u32 advance = (be32_to_cpu(cqe->send.msn) - sq->msn_finished) & IONIC_MSN_MASK;
	u32 position;

	if (!advance || advance > sq->msn_posted - sq->msn_finished)
		return false;
	sq->msn_finished += advance;
	if (!ionic_cqe_failed(cqe))
		return true;

	for (position = sq->ring.tail; position != sq->ring.head; position++) {
		struct ionic_request *request = ionic_request_at(sq, position);

		if (request->remote && request->msn == sq->msn_finished)
			ionic_finish(request, cqe);
	}
	return true;
}

/* The outstanding request that a CQE names by its slot, if there is one. */
static struct ionic_request *ionic_named_request(struct ionic_wq *wq, __le64 index_time)
{
	u32 slot = FIELD_GET(IONIC_CQE_INDEX, le64_to_cpu(index_time));

	if (!ionic_ring_holds(&wq->ring, slot) || wq->requests[slot].state != IONIC_POSTED)
		return NULL;
	return &wq->requests[slot];
}

static bool ionic_take_local(struct ionic_wq *sq, const struct ionic_cqe *cqe)
{
	struct ionic_request *request = ionic_named_request(sq, cqe->send.index_time);

	/* Only a message number tells that a remote request has succeeded. */
	if (request && (!request->remote || ionic_cqe_failed(cqe)))
		ionic_finish(request, cqe);
	return request;
}

static void ionic_describe_sender(struct ib_wc *wc, const struct ionic_cqe_recv *recv)
{
	u32 source = be32_to_cpu(recv->source);
	u16 tag = be16_to_cpu(recv->vlan);

	wc->wc_flags |= IB_WC_GRH | IB_WC_WITH_SMAC | IB_WC_WITH_NETWORK_HDR_TYPE;
	wc->network_hdr_type = source & IONIC_RECV_IPV4 ? RDMA_NETWORK_IPV4 : RDMA_NETWORK_IPV6;
	wc->src_qp = FIELD_GET(IONIC_RECV_QPN, source);
	wc->sl = tag >> VLAN_PRIO_SHIFT;
	memcpy(wc->smac, recv->source_mac, ETH_ALEN);
	if (source & IONIC_RECV_VLAN) {
		wc->wc_flags |= IB_WC_WITH_VLAN;
		wc->vlan_id = tag & VLAN_VID_MASK;
	}
}

static bool ionic_take_receive(struct ionic_wq *rq, const struct ionic_cqe *cqe,
			       struct ionic_harvest *harvest)
{
	struct ionic_request *request = ionic_named_request(rq, cqe->recv.index_time);
	u32 operation = FIELD_GET(IONIC_RECV_OPERATION, be32_to_cpu(cqe->recv.source));
	u32 length = be32_to_cpu(cqe->status_or_length);
	bool connected = rq->qp->ibqp.qp_type == IB_QPT_RC;
	bool written = connected && operation == IONIC_RECV_WRITE_IMM;
	struct ib_wc *wc;

	if (!request)
		return false;
	ionic_finish(request, cqe);
	if (!request->status && !written && operation > IONIC_RECV_SEND_IMM)
		request->status = IB_WC_GENERAL_ERR;
	if (!request->status && !written && length > request->length)
		request->status = IB_WC_LOC_LEN_ERR;

	request->state = IONIC_REPORTED;
	wc = ionic_report(rq, request, harvest);
	if (request->status) {
		ionic_wq_begin_flush(rq);
		return request->vendor_err && request->vendor_err <= IONIC_STATUS_BAD_SGL;
	}

	wc->byte_len = length;
	if (operation == IONIC_RECV_SEND_INV) {
		wc->wc_flags = IB_WC_WITH_INVALIDATE;
		wc->ex.invalidate_rkey = be32_to_cpu(cqe->recv.operand);
	} else if (operation != IONIC_RECV_SEND) {
		wc->wc_flags = IB_WC_WITH_IMM;
		wc->ex.imm_data = cqe->recv.operand;
	}
	if (written)
		wc->opcode = IB_WC_RECV_RDMA_WITH_IMM;
	if (!connected)
		ionic_describe_sender(wc, &cqe->recv);
	return true;
}

/* With both locks held, and room for a completion. Returns whether the CQE made sense. */
static bool ionic_take(struct ionic_wq *wq, const struct ionic_cqe *cqe, enum ionic_cqe_type type,
		       struct ionic_harvest *harvest)
{
	if (type == IONIC_CQE_MSN)
		return ionic_take_msn(wq, cqe);
	if (type != IONIC_CQE_NPG && type != IONIC_CQE_RECV)
		return false;
	if (ionic_cqe_failed(cqe) && be32_to_cpu(cqe->status_or_length) == IONIC_STATUS_FLUSHED) {
		ionic_wq_begin_flush(wq);
		return true;
	}
	return type == IONIC_CQE_NPG ? ionic_take_local(wq, cqe) :
				       ionic_take_receive(wq, cqe, harvest);
}

static bool ionic_serves_gsi(struct ionic_cq *cq)
{
	return xa_load(&cq->qps, IONIC_GSI_QP);
}

/*
 * Nonsense may have taken a completion's place. Other consumers time out and connect
 * again, but they need the GSI QP for that, and ib_core cannot repair it.
 */
static void ionic_note_nonsense(struct ionic_cq *cq)
{
	struct ionic_rdma *dev = to_ionic(cq->ibcq.device);

	atomic64_inc(&dev->bad_cqes);
	if (ionic_serves_gsi(cq)) {
		WRITE_ONCE(dev->gsi_lost, true);
		ionic_nic_look(dev->nic);
	}
}

/* Returns whether the CQE made sense. */
static bool ionic_dispatch(struct ionic_cq *cq, const struct ionic_cqe *cqe,
			   struct ionic_harvest *harvest)
{
	u32 control = be32_to_cpu(cqe->control);
	enum ionic_cqe_type type = FIELD_GET(IONIC_CQE_TYPE, control);
	u32 id = FIELD_GET(IONIC_CQE_QID, control);
	struct ionic_qp *qp = xa_load(&cq->qps, id);
	struct ionic_wq *wq;
	bool sensible;

	/* Its queue was reset, or its QP is being destroyed. The GSI QP shares its CQ with none. */
	if (!qp)
		return !ionic_serves_gsi(cq) ||
		       (id == FIELD_MAX(IONIC_CQE_QID) && type <= IONIC_CQE_NPG);
	wq = type == IONIC_CQE_RECV ? &qp->rq : &qp->sq;
	if (wq->cq != cq || !ionic_in_kernel(wq))
		return false;

	spin_lock(&wq->lock);
	sensible = wq->flushing || ionic_take(wq, cqe, type, harvest);
	ionic_release_requests(wq, harvest);
	spin_unlock(&wq->lock);
	return sensible;
}

static bool ionic_next_cqe(struct ionic_cq *cq, struct ionic_cqe *cqe)
{
	int i;

	for (i = 0; i < IONIC_MAX_UDMAS; i++) {
		cq->turn = (cq->turn + 1) % IONIC_MAX_UDMAS;
		if ((cq->udma_mask & BIT(cq->turn)) && ionic_cqe_take(&cq->rings[cq->turn], cqe)) {
			cq->taken++;
			return true;
		}
	}
	return false;
}

/* Flushes the stopped queues whose CQEs have all been read, and reports what is ready. */
static void ionic_release_queues(struct ionic_cq *cq, bool empty, struct ionic_harvest *harvest)
{
	struct ionic_wq *wq, *next;

	list_for_each_entry_safe(wq, next, &cq->stopping, stopping) {
		if (!empty && (s32)(cq->taken - wq->flush_by) < 0)
			break;
		spin_lock(&wq->lock);
		ionic_wq_begin_flush(wq);
		spin_unlock(&wq->lock);
	}

	list_for_each_entry_safe(wq, next, &cq->ready, ready) {
		if (harvest->next == harvest->end)
			break;
		spin_lock(&wq->lock);
		ionic_release_requests(wq, harvest);
		spin_unlock(&wq->lock);
	}
}

static int ionic_poll_cq(struct ib_cq *ibcq, int count, struct ib_wc *wc)
{
	struct ionic_harvest harvest = { wc, wc + max(count, 0) };
	struct ionic_cq *cq = to_ionic_cq(ibcq);
	/* All that the rings can hold. A device that writes on regardless must not keep us here. */
	u32 budget = IONIC_MAX_UDMAS * (cq->rings[0].ring.mask + 1);
	struct ionic_cqe cqe;
	unsigned long flags;
	int udma;

	spin_lock_irqsave(&cq->lock, flags);
	ionic_release_queues(cq, false, &harvest);
	while (harvest.next != harvest.end && budget-- && ionic_next_cqe(cq, &cqe))
		if (!ionic_dispatch(cq, &cqe, &harvest))
			ionic_note_nonsense(cq);
	if (harvest.next != harvest.end)
		ionic_release_queues(cq, true, &harvest);

	/* Unreported slots may fill half of the spare ones. The rest are for flush markers. */
	for (udma = 0; udma < IONIC_MAX_UDMAS; udma++)
		if (cq->udma_mask & BIT(udma))
			ionic_cq_ring_report(&cq->rings[udma],
					     (cq->rings[udma].ring.mask - ibcq->cqe) / 2);
	spin_unlock_irqrestore(&cq->lock, flags);
	return harvest.next - wc;
}

static int ionic_req_notify_cq(struct ib_cq *ibcq, enum ib_cq_notify_flags notify)
{
	bool solicited = (notify & IB_CQ_SOLICITED_MASK) == IB_CQ_SOLICITED;
	struct ionic_cq *cq = to_ionic_cq(ibcq);
	bool unread = false, ready;
	unsigned long flags;
	int udma;

	/* User space arms by itself. It calls this for a flush that it made, to get the event. */
	if (ibcq->uobject) {
		ionic_cq_notify(cq);
		return 0;
	}

	spin_lock_irqsave(&cq->lock, flags);
	WRITE_ONCE(cq->armed, true);
	for (udma = 0; udma < IONIC_MAX_UDMAS; udma++) {
		struct ionic_cq_ring *ring = &cq->rings[udma];

		if (!(cq->udma_mask & BIT(udma)))
			continue;
		ionic_cq_ring_arm(ring, solicited ? IONIC_RING_ARM_SOLICITED : IONIC_RING_ARM_ANY);
		unread |= !!ionic_cqe_at(ring, ring->ring.tail);
	}
	ready = !list_empty(&cq->ready) || !list_empty(&cq->stopping);
	if (ready && !(notify & IB_CQ_REPORT_MISSED_EVENTS))
		ionic_cq_wake(cq);
	spin_unlock_irqrestore(&cq->lock, flags);
	return (notify & IB_CQ_REPORT_MISSED_EVENTS) && (unread || ready);
}

const struct ib_device_ops ionic_poll_ops = {
	.poll_cq = ionic_poll_cq,
	.req_notify_cq = ionic_req_notify_cq,
};
