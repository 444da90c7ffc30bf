// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Modifying and querying QPs. */
#include <net/inet_ecn.h>

#include "ib/queues.h"

#define IONIC_MTU_LOG2_BIAS	7
#define IONIC_24_BITS		GENMASK(23, 0)
#define IONIC_MAX_TIMER		31
#define IONIC_MAX_RETRIES	7

/* So a state needs no translation. */
static_assert((int)IB_QPS_RTS == IONIC_QP_RTS);
static_assert((int)IB_QPS_SQE == IONIC_QP_SQE);
static_assert((int)IB_QPS_ERR == IONIC_QP_ERR);

/* Follows the device into a state. User space looks after its own queues. */
void ionic_qp_enter(struct ionic_qp *qp, enum ib_qp_state state)
{
	struct ionic_wq *queues[] = { &qp->sq, &qp->rq };
	int i;

	WRITE_ONCE(qp->state, state);
	for (i = 0; i < ARRAY_SIZE(queues); i++) {
		if (!ionic_in_kernel(queues[i]))
			continue;
		if (state == IB_QPS_RESET)
			ionic_wq_reset(queues[i]);
		else if (state == IB_QPS_ERR)
			ionic_wq_stop(queues[i]);
	}
}

/* The caller may know of a change that the device made by itself, but of no other. */
static bool ionic_may_be_in(const struct ionic_qp *qp, enum ib_qp_state state)
{
	return state == qp->state ||
	       (state == IB_QPS_SQE && (qp->state == IB_QPS_RTS || qp->state == IB_QPS_SQD));
}

/* Older kernels allow a rate limit only on raw QPs, so we judge that bit ourselves. */
static int ionic_check_transition(struct ionic_qp *qp, enum ib_qp_state from, enum ib_qp_state to,
				  int mask)
{
	if (mask & ~(IB_QP_ATTR_STANDARD_BITS | IB_QP_RATE_LIMIT) ||
	    mask & (IB_QP_ALT_PATH | IB_QP_CAP))
		return -EOPNOTSUPP;
	if (!ionic_may_be_in(qp, from) || (u32)to > IB_QPS_ERR ||
	    !ib_modify_qp_is_ok(from, to, qp->ibqp.qp_type, mask & ~IB_QP_RATE_LIMIT))
		return -EINVAL;
	if ((mask & IB_QP_RATE_LIMIT) &&
	    (qp->ibqp.qp_type != IB_QPT_RC || (to != IB_QPS_RTR && to != IB_QPS_RTS)))
		return -EINVAL;
	return 0;
}

static int ionic_check_values(const struct ib_qp_attr *attr, int mask)
{
	const struct {
		int bit;
		u32 value, least, most;
	} ranges[] = {
		{ IB_QP_PORT, attr->port_num, 1, 1 },
		{ IB_QP_PKEY_INDEX, attr->pkey_index, 0, 0 },
		{ IB_QP_PATH_MTU, attr->path_mtu, IB_MTU_256, IB_MTU_4096 },
		{ IB_QP_PATH_MIG_STATE, attr->path_mig_state, IB_MIG_MIGRATED, IB_MIG_ARMED },
		{ IB_QP_DEST_QPN, attr->dest_qp_num, 0, IONIC_24_BITS },
		{ IB_QP_TIMEOUT, attr->timeout, 0, IONIC_MAX_TIMER },
		{ IB_QP_MIN_RNR_TIMER, attr->min_rnr_timer, 0, IONIC_MAX_TIMER },
		{ IB_QP_RETRY_CNT, attr->retry_cnt, 0, IONIC_MAX_RETRIES },
		{ IB_QP_RNR_RETRY, attr->rnr_retry, 0, IONIC_MAX_RETRIES },
		{ IB_QP_MAX_QP_RD_ATOMIC, attr->max_rd_atomic, 0, IONIC_MAX_READS },
		{ IB_QP_MAX_DEST_RD_ATOMIC, attr->max_dest_rd_atomic, 0, IONIC_MAX_READS },
	};
	int i;

	for (i = 0; i < ARRAY_SIZE(ranges); i++)
		if ((mask & ranges[i].bit) &&
		    (ranges[i].value < ranges[i].least || ranges[i].value > ranges[i].most))
			return -EINVAL;
	return 0;
}

static u16 ionic_modify_flags(const struct ionic_qp *qp, const struct ib_qp_attr *attr, int mask)
{
	int access = mask & IB_QP_ACCESS_FLAGS ? attr->qp_access_flags : 0;
	bool notify = (mask & IB_QP_EN_SQD_ASYNC_NOTIFY) && attr->en_sqd_async_notify;

	return qp->flags | (notify ? IONIC_QP_NOTIFY_DRAINED : 0) |
	       (access & IB_ACCESS_REMOTE_WRITE ? IONIC_QP_REMOTE_WRITE : 0) |
	       (access & IB_ACCESS_REMOTE_READ ? IONIC_QP_REMOTE_READ : 0) |
	       (access & IB_ACCESS_REMOTE_ATOMIC ? IONIC_QP_REMOTE_ATOMIC : 0);
}

/*
 * The device has only depths of 2^d - 1. As responder it gets at least what was
 * promised to the peer, and as initiator at most what the peer has promised.
 */
static void ionic_encode_depths(struct ionic_admin_modify_qp *modify, const struct ib_qp_attr *attr,
				int mask)
{
	if ((mask & IB_QP_MAX_DEST_RD_ATOMIC) && attr->max_dest_rd_atomic) {
		modify->responder_depth = fls(attr->max_dest_rd_atomic);
		modify->responder_index = cpu_to_le32(IONIC_ANY_INDEX);
	}
	if ((mask & IB_QP_MAX_QP_RD_ATOMIC) && attr->max_rd_atomic) {
		modify->initiator_depth = fls(attr->max_rd_atomic + 1) - 1;
		modify->initiator_index = cpu_to_le32(IONIC_ANY_INDEX);
	}
}

static int ionic_qp_change(struct ionic_qp *qp, const struct ib_qp_attr *attr, int mask,
			   enum ib_qp_state from, enum ib_qp_state to)
{
	struct ionic_admin_modify_qp modify = {
		.mask = cpu_to_be32(mask),
		.flags = cpu_to_be16(ionic_modify_flags(qp, attr, mask)),
		.rq_psn = cpu_to_le32(attr->rq_psn & IONIC_24_BITS),
		.sq_psn = cpu_to_le32(attr->sq_psn & IONIC_24_BITS),
		.qkey_or_dest_qpn = cpu_to_le32(mask & IB_QP_QKEY ? attr->qkey : attr->dest_qp_num),
		.rate_limit = cpu_to_le32(attr->rate_limit),
		.mtu_log2 = attr->path_mtu + IONIC_MTU_LOG2_BIAS,
		.retry = FIELD_PREP(IONIC_RETRY_COUNT, attr->retry_cnt) |
			 FIELD_PREP(IONIC_RETRY_RNR, attr->rnr_retry),
		.rnr_timer = attr->min_rnr_timer,
		.ack_timeout = attr->timeout,
		.state = FIELD_PREP(IONIC_STATE_NEW, to) | FIELD_PREP(IONIC_STATE_ASSUMED, from),
		.id = cpu_to_le32(qp->id),
	};
	struct ionic_command command = IONIC_COMMAND(IONIC_ADMIN_MODIFY_QP, modify);
	const struct rdma_ah_attr *av = &attr->ah_attr;
	struct ionic_path path;
	int err;

	ionic_encode_depths(&modify, attr, mask);
	if (mask & IB_QP_AV) {
		u32 peer = mask & IB_QP_DEST_QPN ? attr->dest_qp_num : qp->dest_qpn;
		u16 port = rdma_get_udp_sport(av->grh.flow_label, qp->id, peer);

		err = ionic_path_build(&path, av, port, INET_ECN_ECT_0);
		if (err)
			return err;
		modify.header_profile = path.profile;
		modify.path = cpu_to_le32(FIELD_PREP(IONIC_PATH_AH, qp->ah) |
					  FIELD_PREP(IONIC_PATH_HEADER_SIZE, path.size));
		modify.priority = av->sl;
		modify.dscp = av->grh.traffic_class >> 2;
		command.path = &path;
		command.path_offset = offsetof(struct ionic_admin_modify_qp, header_addr);
	}

	/* A halted device has stopped every QP, and consumers must be able to drain them. */
	err = ionic_admin_run(qp->dev, &command);
	return err == -EIO && (to == IB_QPS_ERR || to == IB_QPS_RESET) ? 0 : err;
}

/* Keeps what the device cannot tell us later, or tells us only rounded. */
static void ionic_qp_remember(struct ionic_qp *qp, const struct ib_qp_attr *attr, int mask)
{
	if (mask & IB_QP_AV) {
		qp->path = attr->ah_attr;
		qp->path.grh.sgid_attr = NULL;
	}
	if (mask & IB_QP_DEST_QPN)
		qp->dest_qpn = attr->dest_qp_num;
	if (mask & IB_QP_MAX_QP_RD_ATOMIC)
		qp->max_rd_atomic = attr->max_rd_atomic;
	if (mask & IB_QP_MAX_DEST_RD_ATOMIC)
		qp->max_dest_rd_atomic = attr->max_dest_rd_atomic;
}

static int ionic_modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
			   struct ib_udata *udata)
{
	struct ionic_qp *qp = to_ionic_qp(ibqp);
	enum ib_qp_state from, to;
	int err = ionic_no_driver_data(udata);

	if (err)
		return err;
	/* A doorbell that is held back belongs to the state that the QP leaves. */
	if (ionic_in_kernel(&qp->sq))
		flush_work(&qp->release);

	mutex_lock(&qp->lock);
	from = mask & IB_QP_CUR_STATE ? attr->cur_qp_state : qp->state;
	to = mask & IB_QP_STATE ? attr->qp_state : from;
	err = ionic_check_transition(qp, from, to, mask) ?: ionic_check_values(attr, mask) ?:
	      ionic_qp_change(qp, attr, mask, from, to);
	if (!err) {
		ionic_qp_remember(qp, attr, mask);
		/* Only a datagram QP can lose its send queue alone, and get it back. */
		if ((mask & IB_QP_STATE) && to == IB_QPS_RTS && ibqp->qp_type != IB_QPT_RC &&
		    ionic_in_kernel(&qp->sq) && (from == IB_QPS_SQE || READ_ONCE(qp->sq.flushing)))
			ionic_wq_resume(&qp->sq);
		if (mask & IB_QP_STATE)
			ionic_qp_enter(qp, to);
	}
	mutex_unlock(&qp->lock);
	return err;
}

static int ionic_decode_reports(const struct ionic_qp *qp, const struct ionic_qp_report_sq *sq,
				const struct ionic_qp_report_rq *rq, struct ib_qp_attr *attr)
{
	u16 flags = be16_to_cpu(sq->flags | rq->flags);
	int mtu = FIELD_GET(IONIC_REPORT_MTU_LOG2, rq->state_mtu) - IONIC_MTU_LOG2_BIAS;

	attr->qp_state = FIELD_GET(IONIC_REPORT_STATE, rq->state_mtu);
	attr->path_mtu = clamp_t(int, mtu, IB_MTU_256, IB_MTU_4096);
	attr->qp_access_flags = (flags & IONIC_QP_REMOTE_WRITE ? IB_ACCESS_REMOTE_WRITE : 0) |
				(flags & IONIC_QP_REMOTE_READ ? IB_ACCESS_REMOTE_READ : 0) |
				(flags & IONIC_QP_REMOTE_ATOMIC ? IB_ACCESS_REMOTE_ATOMIC : 0);
	attr->en_sqd_async_notify = !!(flags & IONIC_QP_NOTIFY_DRAINED);
	attr->sq_draining = !!(flags & IONIC_QP_DRAINING);
	attr->rq_psn = be32_to_cpu(sq->rq_psn) & IONIC_24_BITS;
	attr->sq_psn = be32_to_cpu(rq->sq_psn) & IONIC_24_BITS;
	attr->rate_limit = be32_to_cpu(sq->rate_limit);
	attr->min_rnr_timer = sq->rnr_timer;
	attr->timeout = sq->ack_timeout;
	attr->retry_cnt = FIELD_GET(IONIC_RETRY_COUNT, rq->retry);
	attr->rnr_retry = FIELD_GET(IONIC_RETRY_RNR, rq->retry);
	if (qp->ibqp.qp_type == IB_QPT_RC)
		attr->dest_qp_num = be32_to_cpu(sq->qkey_or_dest_qpn) & IONIC_24_BITS;
	else
		attr->qkey = be32_to_cpu(sq->qkey_or_dest_qpn);
	return attr->qp_state <= IB_QPS_ERR ? 0 : -EPROTO;
}

static int ionic_qp_ask(struct ionic_qp *qp, struct ib_qp_attr *attr)
{
	struct ionic_ring *reply = ionic_reply_get(qp->dev);
	struct ionic_admin_query_qp query = {
		.sq_addr = cpu_to_le64(reply->dma),
		.rq_addr = cpu_to_le64(reply->dma + PAGE_SIZE),
		.ah = cpu_to_le32(qp->ah),
		.id = cpu_to_le32(qp->id),
	};
	int err;

	err = ionic_admin_run(qp->dev, &IONIC_COMMAND(IONIC_ADMIN_QUERY_QP, query)) ?:
	      ionic_decode_reports(qp, ionic_ring_at(reply, 0), ionic_ring_at(reply, 1), attr);
	ionic_reply_put(qp->dev);
	if (err != -EIO)
		return err;

	attr->qp_state = IB_QPS_ERR;
	return 0;
}

static bool ionic_qp_may_fail(const struct ionic_qp *qp)
{
	enum ib_qp_state state = READ_ONCE(qp->state);

	return state != IB_QPS_RESET && state != IB_QPS_ERR;
}

/* Not all firmware may write flush markers, so one failed queue or an event must be hint enough. */
void ionic_qp_suspect(struct ionic_qp *qp)
{
	if (ionic_in_kernel(&qp->sq) && ionic_qp_may_fail(qp))
		queue_work(qp->dev->wq, &qp->examine);
}

/* It asks first, since the QP may have been reset and connected again by now. */
void ionic_qp_examine(struct work_struct *work)
{
	struct ionic_qp *qp = container_of(work, struct ionic_qp, examine);
	struct ib_qp_attr attr;

	mutex_lock(&qp->lock);
	if (ionic_qp_may_fail(qp) && !ionic_qp_ask(qp, &attr) && attr.qp_state == IB_QPS_ERR)
		ionic_qp_enter(qp, IB_QPS_ERR);
	mutex_unlock(&qp->lock);
}

static int ionic_query_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
			  struct ib_qp_init_attr *init)
{
	struct ionic_qp *qp = to_ionic_qp(ibqp);
	int err;

	*init = (struct ib_qp_init_attr){
		.qp_context = ibqp->qp_context,
		.send_cq = ibqp->send_cq,
		.recv_cq = ibqp->recv_cq,
		.srq = ibqp->srq,
		.cap = qp->cap,
		.sq_sig_type = qp->signal_all ? IB_SIGNAL_ALL_WR : IB_SIGNAL_REQ_WR,
		.qp_type = ibqp->qp_type,
		.port_num = 1,
	};

	mutex_lock(&qp->lock);
	*attr = (struct ib_qp_attr){
		.path_mig_state = IB_MIG_MIGRATED,
		.cap = qp->cap,
		.ah_attr = qp->path,
		.max_rd_atomic = qp->max_rd_atomic,
		.max_dest_rd_atomic = qp->max_dest_rd_atomic,
		.port_num = 1,
	};
	err = ionic_qp_ask(qp, attr);
	attr->cur_qp_state = attr->qp_state;
	/* These are the states that the device enters by itself. */
	if (!err && attr->qp_state >= IB_QPS_SQE && attr->qp_state != qp->state)
		ionic_qp_enter(qp, attr->qp_state);
	mutex_unlock(&qp->lock);
	return err;
}

const struct ib_device_ops ionic_qp_state_ops = {
	.modify_qp = ionic_modify_qp,
	.query_qp = ionic_query_qp,
};
