// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Posting for kernel consumers. Their WQEs use plain scatter lists and bus addresses. */
#include "ib/queues.h"

/* What a work request's opcode stands for. A zeroed entry is one that we lack. */
struct ionic_operation {
	u8 v1;
	u8 completion;
	bool known : 1;
	bool remote : 1;
	bool outgoing : 1;		/* may be inline */
	bool consumes : 1;		/* a receive at the peer, and so may be solicited */
};

static const struct ionic_operation ionic_operations[] = {
	[IB_WR_SEND] = { IONIC_V1_SEND, IB_WC_SEND, 1, 1, 1, 1 },
	[IB_WR_SEND_WITH_IMM] = { IONIC_V1_SEND_IMM, IB_WC_SEND, 1, 1, 1, 1 },
	[IB_WR_SEND_WITH_INV] = { IONIC_V1_SEND_INV, IB_WC_SEND, 1, 1, 1, 1 },
	[IB_WR_RDMA_WRITE_WITH_IMM] = { IONIC_V1_WRITE_IMM, IB_WC_RDMA_WRITE, 1, 1, 1, 1 },
	[IB_WR_RDMA_WRITE] = { IONIC_V1_WRITE, IB_WC_RDMA_WRITE, 1, 1, 1 },
	[IB_WR_RDMA_READ] = { IONIC_V1_READ, IB_WC_RDMA_READ, 1, 1 },
	[IB_WR_ATOMIC_CMP_AND_SWP] = { IONIC_V1_COMPARE_SWAP, IB_WC_COMP_SWAP, 1, 1 },
	[IB_WR_ATOMIC_FETCH_AND_ADD] = { IONIC_V1_FETCH_ADD, IB_WC_FETCH_ADD, 1, 1 },
	[IB_WR_REG_MR] = { IONIC_V1_FAST_REG, IB_WC_REG_MR, 1 },
	[IB_WR_LOCAL_INV] = { IONIC_V1_LOCAL_INV, IB_WC_LOCAL_INV, 1 },
};

static const u8 ionic_v2_opcodes[] = IONIC_V2_OPCODE_TABLE;

/* Clears the next slot and its request. They count only once the head has moved. */
static struct ionic_wqe *ionic_begin(struct ionic_wq *wq, u64 wr_id, enum ib_wc_opcode opcode)
{
	struct ionic_wqe *wqe = ionic_ring_at(&wq->ring, wq->ring.head);

	*ionic_request_at(wq, wq->ring.head) = (struct ionic_request){
		.wr_id = wr_id,
		.opcode = opcode,
	};
	memset(wqe, 0, BIT(wq->ring.stride_log2));
	wqe->header.index = cpu_to_le64(wq->ring.head & wq->ring.mask);
	return wqe;
}

static void ionic_put_sge(struct ionic_sge *to, const struct ib_sge *from)
{
	to->addr = cpu_to_be64(from->addr);
	to->length = cpu_to_be32(from->length);
	to->lkey = cpu_to_be32(from->lkey);
}

/* Returns the total length or an errno, as do the other builders. Empty SGEs are left out. */
static s64 ionic_put_list(const struct ionic_wq *wq, struct ionic_wqe *wqe,
			  const struct ib_sge *list, u32 count)
{
	struct ionic_sge *sges = (void *)wqe + IONIC_WQE_PAYLOAD;
	u64 total = 0;

	if (count > wq->max_sges)
		return -EINVAL;
	for (; count; count--, list++) {
		if (list->length)
			ionic_put_sge(&sges[wqe->header.count++], list);
		total += list->length;
	}
	return total <= IONIC_MAX_MESSAGE ? total : -EINVAL;
}

static s64 ionic_put_payload(const struct ionic_qp *qp, struct ionic_wqe *wqe,
			     const struct ib_send_wr *wr)
{
	void *data = (void *)wqe + IONIC_WQE_PAYLOAD;
	s64 total = 0;
	int i;

	if (wr->send_flags & IB_SEND_INLINE) {
		for (i = 0; i < wr->num_sge; total += wr->sg_list[i++].length) {
			if (wr->sg_list[i].length > qp->cap.max_inline_data - total)
				return -EINVAL;
			memcpy(data + total, (void *)(uintptr_t)wr->sg_list[i].addr,
			       wr->sg_list[i].length);
		}
	} else {
		total = ionic_put_list(&qp->sq, wqe, wr->sg_list, wr->num_sge);
	}
	static_assert(offsetof(struct ionic_wqe, send.length) ==
		      offsetof(struct ionic_wqe, rdma.length));
	wqe->send.length = cpu_to_be32(total);
	return total;
}

static s64 ionic_put_datagram(struct ionic_qp *qp, struct ionic_wqe *wqe, const struct ib_ud_wr *wr)
{
	struct ionic_ah *ah = container_of(wr->ah, struct ionic_ah, ibah);

	if (!wr->ah)
		return -EINVAL;
	wqe->send.ah = cpu_to_be32(ah->id);
	wqe->send.dest_qpn = cpu_to_be32(wr->remote_qpn);
	wqe->send.qkey = cpu_to_be32(wr->remote_qkey);

	/* Commands complete in order, so the latest ticket stands for all. */
	if (ah->posted && !ionic_admin_finished(qp->dev, ah->ticket) &&
	    (!qp->held || (s32)(ah->ticket - qp->held_by) > 0)) {
		qp->held = true;
		qp->held_by = ah->ticket;
	}
	return ionic_put_payload(qp, wqe, &wr->wr);
}

static s64 ionic_put_atomic(const struct ionic_qp *qp, struct ionic_wqe *wqe,
			    const struct ib_atomic_wr *wr)
{
	bool swap = wr->wr.opcode == IB_WR_ATOMIC_CMP_AND_SWP;
	const struct ib_sge *sge = wr->wr.sg_list;
	struct ionic_sge result = {};

	if (wr->wr.num_sge != 1 || sge->length != sizeof(u64))
		return -EINVAL;
	wqe->header.count = 1;
	wqe->atomic.remote_addr = cpu_to_be64(wr->remote_addr);
	wqe->atomic.rkey = cpu_to_be32(wr->rkey);
	wqe->atomic.swap_or_add = cpu_to_be64(swap ? wr->swap : wr->compare_add);
	wqe->atomic.compare = cpu_to_be64(swap ? wr->compare_add : 0);
	if (qp->dev->identity->version == 1) {
		ionic_put_sge(&result, sge);
	} else {
		wqe->atomic.lkey = cpu_to_be32(sge->lkey);
		result.addr = cpu_to_be64(sge->addr);
	}
	wqe->atomic.sge = result;
	return sizeof(u64);
}

static s64 ionic_put_registration(struct ionic_wqe *wqe, const struct ib_reg_wr *wr)
{
	const struct ionic_mr *mr = to_ionic_mr(wr->mr);
	const struct ionic_table *table = &mr->buffer.table;
	u64 offset = wr->mr->iova & (wr->mr->page_size - 1);

	if (!mr->mapped || (wr->key ^ mr->key) & IONIC_KEY_INDEX)
		return -EINVAL;
	wqe->header.count = FIELD_GET(IONIC_KEY_BYTE, wr->key);
	wqe->header.operand = cpu_to_be32(wr->key);
	wqe->fast_reg.iova = cpu_to_be64(wr->mr->iova);
	wqe->fast_reg.length = cpu_to_be64(wr->mr->length);
	wqe->fast_reg.map_count = cpu_to_be32(mr->mapped);
	wqe->fast_reg.flags = cpu_to_be16(ionic_mr_access(wr->access));
	wqe->fast_reg.page_log2 = ilog2(wr->mr->page_size);
	if (mr->mapped == 1) {
		wqe->fast_reg.map_addr = cpu_to_be64(le64_to_cpu(table->entries[0]) + offset);
	} else {
		wqe->fast_reg.map_addr = cpu_to_be64(table->dma);
		wqe->fast_reg.offset = cpu_to_be64(offset);
	}
	return 0;
}

static s64 ionic_put_body(struct ionic_qp *qp, struct ionic_wqe *wqe, const struct ib_send_wr *wr)
{
	if (wr->opcode == IB_WR_SEND_WITH_IMM || wr->opcode == IB_WR_RDMA_WRITE_WITH_IMM)
		wqe->header.operand = wr->ex.imm_data;
	else if (wr->opcode == IB_WR_SEND_WITH_INV || wr->opcode == IB_WR_LOCAL_INV)
		wqe->header.operand = cpu_to_be32(wr->ex.invalidate_rkey);

	if (qp->ibqp.qp_type != IB_QPT_RC)
		return wr->opcode == IB_WR_SEND || wr->opcode == IB_WR_SEND_WITH_IMM ?
			       ionic_put_datagram(qp, wqe, ud_wr(wr)) : -EINVAL;

	switch (wr->opcode) {
	case IB_WR_RDMA_WRITE:
	case IB_WR_RDMA_WRITE_WITH_IMM:
	case IB_WR_RDMA_READ:
		wqe->rdma.remote_addr = cpu_to_be64(rdma_wr(wr)->remote_addr);
		wqe->rdma.rkey = cpu_to_be32(rdma_wr(wr)->rkey);
		return ionic_put_payload(qp, wqe, wr);
	case IB_WR_ATOMIC_CMP_AND_SWP:
	case IB_WR_ATOMIC_FETCH_AND_ADD:
		return ionic_put_atomic(qp, wqe, atomic_wr(wr));
	case IB_WR_REG_MR:
		return ionic_put_registration(wqe, reg_wr(wr));
	case IB_WR_LOCAL_INV:
		return 0;
	default:
		return ionic_put_payload(qp, wqe, wr);
	}
}

static u16 ionic_send_flags(const struct ionic_ring *ring, int flags)
{
	return (flags & IB_SEND_FENCE ? IONIC_WQE_FENCE : 0) |
	       (flags & IB_SEND_SOLICITED ? IONIC_WQE_SOLICITED : 0) |
	       (flags & IB_SEND_INLINE ? IONIC_WQE_INLINE : 0) |
	       (flags & IB_SEND_SIGNALED ? IONIC_WQE_SIGNALED : 0) |
	       (ionic_ring_color(ring, ring->head) ? IONIC_WQE_COLOR : 0);
}

static int ionic_add_send(struct ionic_qp *qp, const struct ib_send_wr *wr, enum ib_qp_state state)
{
	int flags = wr->send_flags | (qp->signal_all ? IB_SEND_SIGNALED : 0);
	const struct ionic_operation *operation;
	struct ionic_wq *sq = &qp->sq;
	struct ionic_request *request = ionic_request_at(sq, sq->ring.head);
	struct ionic_wqe *wqe;
	s64 length;

	if (state < IB_QPS_RTS || (u32)wr->opcode >= ARRAY_SIZE(ionic_operations))
		return -EINVAL;
	operation = &ionic_operations[wr->opcode];
	if (!operation->known || ((flags & IB_SEND_INLINE) && !operation->outgoing))
		return -EINVAL;
	if (!ionic_ring_room(&sq->ring))
		return -ENOMEM;
	if (!operation->consumes)
		flags &= ~IB_SEND_SOLICITED;

	/* In ERR it will only be flushed, and ib_drain_sq() posts a write even on a UD QP. */
	wqe = ionic_begin(sq, wr->wr_id, operation->completion);
	length = state == IB_QPS_ERR ? 0 : ionic_put_body(qp, wqe, wr);
	if (length < 0)
		return length;

	request->length = length;
	request->signaled = !!(flags & IB_SEND_SIGNALED);
	request->remote = operation->remote && qp->ibqp.qp_type == IB_QPT_RC;
	if (request->remote)
		request->msn = ++sq->msn_posted;

	wqe->header.opcode = qp->dev->identity->version == 1 ? operation->v1 :
							       ionic_v2_opcodes[operation->v1];
	wqe->header.flags = cpu_to_be16(ionic_send_flags(&sq->ring, flags));
	sq->ring.head++;
	return 0;
}

/* Rings the doorbell that was held back until an AH exists. */
void ionic_sq_release(struct work_struct *work)
{
	struct ionic_qp *qp = container_of(work, struct ionic_qp, release);
	u32 ticket = READ_ONCE(qp->held_by);

	if (ionic_admin_await(qp->dev, ticket))
		return;

	/* A post that has raised the ticket since has also queued us again. */
	spin_lock_irq(&qp->sq.lock);
	if (qp->held && qp->held_by == ticket) {
		qp->held = false;
		if (READ_ONCE(qp->state) >= IB_QPS_RTS && READ_ONCE(qp->state) != IB_QPS_ERR)
			ionic_ring_publish(&qp->sq.ring);
	}
	spin_unlock_irq(&qp->sq.lock);
}

/* Ends a post that found the head at start: drops the lock, and gets the new requests going. */
static void ionic_post_end(struct ionic_wq *wq, u32 start, enum ib_qp_state state,
			   unsigned long flags)
	__releases(&wq->lock)
{
	struct ionic_qp *qp = wq->qp;
	bool flushing = wq->flushing;

	if (wq == &qp->sq && qp->held)
		queue_work(qp->dev->wq, &qp->release);
	else if (wq->ring.head != start && state != IB_QPS_ERR)
		ionic_ring_publish(&wq->ring);
	spin_unlock_irqrestore(&wq->lock, flags);

	if (flushing)
		ionic_wq_kick(wq);
}

static int ionic_post_send(struct ib_qp *ibqp, const struct ib_send_wr *wr,
			   const struct ib_send_wr **bad)
{
	struct ionic_qp *qp = to_ionic_qp(ibqp);
	enum ib_qp_state state;
	unsigned long flags;
	int err = 0;
	u32 start;

	spin_lock_irqsave(&qp->sq.lock, flags);
	state = READ_ONCE(qp->state);
	start = qp->sq.ring.head;
	while (wr && !(err = ionic_add_send(qp, wr, state)))
		wr = wr->next;
	ionic_post_end(&qp->sq, start, state, flags);
	if (err)
		*bad = wr;
	return err;
}

static int ionic_add_receive(struct ionic_wq *rq, const struct ib_recv_wr *wr,
			     enum ib_qp_state state)
{
	struct ionic_wqe *wqe;
	s64 length;

	if (state == IB_QPS_RESET)
		return -EINVAL;
	if (!ionic_ring_room(&rq->ring))
		return -ENOMEM;
	wqe = ionic_begin(rq, wr->wr_id, IB_WC_RECV);
	length = ionic_put_list(rq, wqe, wr->sg_list, wr->num_sge);
	if (length < 0)
		return length;

	wqe->header.operand = cpu_to_be32(length);
	ionic_request_at(rq, rq->ring.head++)->length = length;
	return 0;
}

static int ionic_post_recv(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
			   const struct ib_recv_wr **bad)
{
	struct ionic_qp *qp = to_ionic_qp(ibqp);
	enum ib_qp_state state;
	unsigned long flags;
	int err = 0;
	u32 start;

	spin_lock_irqsave(&qp->rq.lock, flags);
	state = READ_ONCE(qp->state);
	start = qp->rq.ring.head;
	while (wr && !(err = ionic_add_receive(&qp->rq, wr, state)))
		wr = wr->next;
	ionic_post_end(&qp->rq, start, state, flags);
	if (err)
		*bad = wr;
	return err;
}

const struct ib_device_ops ionic_post_ops = {
	.post_send = ionic_post_send,
	.post_recv = ionic_post_recv,
};
