// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Creating and destroying QPs. */
#include "ib/queues.h"

/* The arguments of one create call, checked. */
struct ionic_qp_plan {
	struct ionic_context *ctx;
	struct ionic_qp_req request;
	struct ionic_wq_spec sq;
	struct ionic_wq_spec rq;
	u8 udma_mask;
};

static int ionic_qp_read_request(struct ionic_rdma *dev, struct ionic_qp_plan *plan,
				 struct ib_udata *udata)
{
	struct ionic_qp_req *request = &plan->request;
	int err;

	err = ionic_read_request(udata, request, sizeof(*request),
				 offsetof(struct ionic_qp_req, ionic_flags),
				 sizeof(struct ionic_qp_resp));
	if (err)
		return err;
	if (request->ionic_flags || request->rsvd_pad)
		return -EOPNOTSUPP;
	if (request->udma_mask & ~ionic_udma_mask(dev))
		return -EINVAL;
	if (request->udma_mask)
		plan->udma_mask &= request->udma_mask;

	plan->sq.desc = &request->sq;
	plan->sq.spec_sges = request->sq_spec;
	plan->sq.cmb_flags = request->sq_cmb;
	plan->sq.express_queue = IONIC_EXPDB_SQ;
	plan->rq.desc = &request->rq;
	plan->rq.spec_sges = request->rq_spec;
	plan->rq.cmb_flags = request->rq_cmb;
	plan->rq.express_queue = IONIC_EXPDB_RQ;
	return 0;
}

static int ionic_qp_plan(struct ionic_rdma *dev, struct ionic_qp_plan *plan,
			 const struct ib_qp_init_attr *attr, struct ib_udata *udata)
{
	int err;

	if ((attr->qp_type != IB_QPT_RC && attr->qp_type != IB_QPT_UD &&
	     attr->qp_type != IB_QPT_GSI) || attr->create_flags || attr->rwq_ind_tbl)
		return -EOPNOTSUPP;
	if (!attr->send_cq || !attr->recv_cq || (udata && attr->qp_type == IB_QPT_GSI))
		return -EINVAL;

	plan->ctx = ionic_caller(udata);
	plan->sq.entries = attr->cap.max_send_wr;
	plan->sq.sges = attr->cap.max_send_sge;
	plan->sq.inline_bytes = attr->cap.max_inline_data;
	plan->rq.entries = attr->cap.max_recv_wr;
	plan->rq.sges = attr->cap.max_recv_sge;
	plan->udma_mask = to_ionic_cq(attr->send_cq)->udma_mask &
			  to_ionic_cq(attr->recv_cq)->udma_mask;
	if (attr->srq)
		plan->udma_mask &= BIT(to_ionic_srq(attr->srq)->udma);

	err = udata ? ionic_qp_read_request(dev, plan, udata) : 0;
	if (err)
		return err;
	if (!plan->udma_mask || (attr->srq && memchr_inv(&plan->request.rq, 0,
							 sizeof(plan->request.rq))))
		return -EINVAL;
	/* With an SRQ there is no ring, and verbs says to ignore its sizes. */
	if (attr->srq)
		plan->rq = (struct ionic_wq_spec){ .spec_sges = plan->rq.spec_sges,
						   .cmb_flags = plan->rq.cmb_flags };
	return ionic_wq_check(dev, &plan->sq) ?: ionic_wq_check(dev, &plan->rq);
}

/* Where there is a choice, a context's QPs take the pipelines in turn. */
static int ionic_qp_pick_id(struct ionic_rdma *dev, struct ionic_qp *qp,
			    const struct ionic_qp_plan *plan)
{
	atomic_t *turn = plan->ctx ? &plan->ctx->udma_turn : &dev->udma_turn;
	bool choice = hweight8(plan->udma_mask) > 1;
	int id;

	qp->udma = choice ? atomic_inc_return(turn) & 1 : __ffs(plan->udma_mask);
	id = ionic_queue_id_get(&dev->qp_ids, qp->udma);
	if (id < 0 && choice) {
		qp->udma ^= 1;
		id = ionic_queue_id_get(&dev->qp_ids, qp->udma);
	}
	return id;
}

static int ionic_qp_get_ids(struct ionic_rdma *dev, struct ionic_qp *qp,
			    const struct ionic_qp_plan *plan)
{
	int err;

	if (qp->ibqp.qp_type == IB_QPT_GSI) {
		qp->id = IONIC_GSI_QP;
		return xa_insert(&dev->qps, qp->id, NULL, GFP_KERNEL);
	}

	err = ionic_count_up(&dev->qp_count, dev->limits.max_qp);
	if (err)
		return err;
	err = ionic_qp_pick_id(dev, qp, plan);
	if (err < 0)
		goto uncount;
	qp->id = err;

	err = qp->ibqp.qp_type == IB_QPT_RC ? ionic_id_get(&dev->ah_ids) : 0;
	if (err < 0)
		goto put_id;
	qp->ah = err;
	return 0;

put_id:
	ionic_queue_id_put(&dev->qp_ids, qp->id);
uncount:
	atomic_dec(&dev->qp_count);
	return err;
}

static void ionic_qp_put_ids(struct ionic_rdma *dev, struct ionic_qp *qp)
{
	if (qp->ibqp.qp_type == IB_QPT_GSI)
		return;
	if (qp->ibqp.qp_type == IB_QPT_RC)
		ionic_id_put(&dev->ah_ids, qp->ah);
	ionic_queue_id_put(&dev->qp_ids, qp->id);
	atomic_dec(&dev->qp_count);
}

static int ionic_qp_add_queue(struct ionic_qp *qp, struct ionic_wq *wq, u8 qtype,
			      struct ionic_context *ctx, const struct ionic_wq_spec *spec)
{
	int err = ionic_wq_create(qp->dev, ctx, wq, spec);

	if (err || !ionic_in_kernel(wq))
		return err;
	ionic_bind_doorbell(qp->dev->nic, &wq->ring, qtype, qp->id);
	return xa_err(xa_store(&wq->cq->qps, qp->id, qp, GFP_KERNEL));
}

/* Once the device has let go of the QP, or if it never had it. */
static void ionic_qp_free(struct ionic_rdma *dev, struct ionic_qp *qp)
{
	struct ionic_wq *queues[] = { &qp->sq, &qp->rq };
	int i;

	ionic_unpublish(dev, &dev->qps, qp->id);
	for (i = 0; i < ARRAY_SIZE(queues); i++)
		if (ionic_in_kernel(queues[i]))
			xa_erase(&queues[i]->cq->qps, qp->id);
	/* This takes the CQs' locks, and so waits for any poll that still sees the QP. */
	ionic_qp_enter(qp, IB_QPS_RESET);
	cancel_work_sync(&qp->examine);
	for (i = 0; i < ARRAY_SIZE(queues); i++) {
		/* An event that came later could restart a poller that ib_free_cq() stopped. */
		if (ionic_in_kernel(queues[i]))
			flush_work(&queues[i]->cq->raise);
		ionic_wq_destroy(dev, queues[i]);
	}
	ionic_qp_put_ids(dev, qp);
}

static u16 ionic_qp_flags(const struct ionic_qp *qp, const struct ionic_qp_plan *plan)
{
	if (!plan->ctx)
		return IONIC_QP_PRIVILEGED |
		       (qp->ibqp.pd->flags & IB_PD_UNSAFE_GLOBAL_RKEY ? IONIC_QP_GLOBAL_RKEY : 0);
	return (plan->sq.spec_sges ? IONIC_QP_SQ_SPEC : 0) |
	       (plan->rq.spec_sges && !qp->ibqp.srq ? IONIC_QP_RQ_SPEC : 0) |
	       (qp->sq.cmb ? IONIC_QP_SQ_CMB : 0) | (qp->rq.cmb ? IONIC_QP_RQ_CMB : 0);
}

static struct ionic_admin_work_queue ionic_describe_queue(const struct ionic_wq *wq)
{
	return (struct ionic_admin_work_queue){
		.cq = cpu_to_le32(wq->cq->rings[wq->qp->udma].ring.id),
		.depth_log2 = wq->ring.depth_log2,
		.stride_log2 = wq->ring.stride_log2,
		.page_log2 = wq->buffer.page_log2,
		.map = wq->buffer.map,
	};
}

static int ionic_qp_install(struct ionic_qp *qp, const struct ionic_qp_plan *plan)
{
	struct ionic_admin_create_qp create = {
		.pd = ionic_pd_id(qp->ibqp.pd),
		.sq = ionic_describe_queue(&qp->sq),
		.rq = ionic_describe_queue(&qp->rq),
		.id = cpu_to_le32(qp->id),
		.dbid = ionic_dbid(plan->ctx),
		.type = qp->ibqp.qp_type == IB_QPT_RC ? IONIC_QP_RC : IONIC_QP_UD,
	};

	qp->flags = ionic_qp_flags(qp, plan);
	create.flags = cpu_to_be32(qp->flags);
	if (qp->ibqp.srq)
		create.rq.map.table_index = cpu_to_le32(to_ionic_srq(qp->ibqp.srq)->id);
	return ionic_admin_run(qp->dev, &IONIC_COMMAND(IONIC_ADMIN_CREATE_QP, create));
}

static int ionic_qp_respond(const struct ionic_qp *qp, struct ib_udata *udata)
{
	struct ionic_qp_resp response = {
		.qpid = qp->id,
		.sq_cmb = qp->sq.cmb_flags,
		.rq_cmb = qp->rq.cmb_flags,
		.udma_idx = qp->udma,
		.sq_cmb_offset = ionic_mapping_offset(qp->sq.cmb),
		.rq_cmb_offset = ionic_mapping_offset(qp->rq.cmb),
	};

	return ionic_write_response(udata, &response, sizeof(response));
}

/* User space knows best what its own WQEs hold, so it keeps the sizes that it asked for. */
static void ionic_qp_grant(struct ionic_qp *qp, struct ib_qp_cap *cap)
{
	cap->max_send_wr = qp->sq.ring.mask;
	cap->max_recv_wr = qp->rq.ring.mask;
	if (qp->ibqp.srq)
		cap->max_recv_sge = 0;
	if (ionic_in_kernel(&qp->sq)) {
		cap->max_send_sge = qp->sq.max_sges;
		cap->max_recv_sge = qp->rq.max_sges;
		cap->max_inline_data = BIT(qp->sq.ring.stride_log2) - IONIC_WQE_PAYLOAD;
	}
	qp->cap = *cap;
}

static int ionic_destroy_qp(struct ib_qp *ibqp, struct ib_udata *udata)
{
	struct ionic_qp *qp = to_ionic_qp(ibqp);

	cancel_work_sync(&qp->release);
	/* Nobody may ask the device about it any more. */
	mutex_lock(&qp->lock);
	WRITE_ONCE(qp->state, IB_QPS_RESET);
	mutex_unlock(&qp->lock);
	ionic_admin_destroy(qp->dev, IONIC_ADMIN_DESTROY_QP, qp->id);
	ionic_qp_free(qp->dev, qp);
	return 0;
}

static int ionic_create_qp(struct ib_qp *ibqp, struct ib_qp_init_attr *attr, struct ib_udata *udata)
{
	struct ionic_rdma *dev = to_ionic(ibqp->device);
	const struct ionic_rdma_identity *identity = dev->identity;
	struct ionic_qp *qp = to_ionic_qp(ibqp);
	struct ionic_qp_plan plan = {};
	int err;

	err = ionic_qp_plan(dev, &plan, attr, udata) ?: ionic_qp_get_ids(dev, qp, &plan);
	if (err)
		return err;

	ibqp->qp_num = qp->id;
	qp->dev = dev;
	qp->signal_all = attr->sq_sig_type == IB_SIGNAL_ALL_WR;
	qp->sq.qp = qp;
	qp->rq.qp = qp;
	qp->sq.cq = to_ionic_cq(attr->send_cq);
	qp->rq.cq = to_ionic_cq(attr->recv_cq);
	mutex_init(&qp->lock);
	INIT_WORK(&qp->release, ionic_sq_release);
	INIT_WORK(&qp->examine, ionic_qp_examine);

	err = ionic_qp_add_queue(qp, &qp->sq, identity->sq.qtype, plan.ctx, &plan.sq);
	if (!err && !attr->srq)
		err = ionic_qp_add_queue(qp, &qp->rq, identity->rq.qtype, plan.ctx, &plan.rq);
	err = err ?: xa_reserve(&dev->qps, qp->id, GFP_KERNEL) ?: ionic_qp_install(qp, &plan);
	if (err) {
		ionic_qp_free(dev, qp);
		return err;
	}

	ionic_buffer_copied(dev, &qp->sq.buffer);
	ionic_buffer_copied(dev, &qp->rq.buffer);
	ionic_qp_grant(qp, &attr->cap);
	err = udata ? ionic_qp_respond(qp, udata) : 0;
	if (err)
		ionic_destroy_qp(ibqp, udata);
	else	/* only now, since ib_core takes back no event after a failure */
		xa_store(&dev->qps, qp->id, qp, GFP_KERNEL);
	return err;
}

const struct ib_device_ops ionic_qp_ops = {
	.create_qp = ionic_create_qp,
	.destroy_qp = ionic_destroy_qp,
	INIT_RDMA_OBJ_SIZE(ib_qp, ionic_qp, ibqp),
};
