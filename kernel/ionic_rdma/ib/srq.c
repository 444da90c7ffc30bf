// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Shared receive queues, for user space only. The firmware picks their id and pipeline. */
#include "ib/queues.h"

static int ionic_srq_install(struct ionic_rdma *dev, struct ionic_srq *srq,
			     const struct ionic_context *ctx, u8 udma_mask)
{
	struct ionic_ring *reply = ionic_reply_get(dev);
	const struct ionic_id_response *picked = reply->base;
	struct ionic_admin_create_srq create = {
		.map_addr = srq->wq.buffer.map.addr,
		.map_count = srq->wq.buffer.map.count,
		.pd = ionic_pd_id(srq->ibsrq.pd),
		.dbid = ionic_dbid(ctx),
		.flags = cpu_to_le16(srq->wq.cmb ? IONIC_SRQ_CMB : 0),
		.depth_log2 = srq->wq.ring.depth_log2,
		.stride_log2 = srq->wq.ring.stride_log2,
		.page_log2 = srq->wq.buffer.page_log2,
		.udma_mask = udma_mask,
		.response_size = cpu_to_le32(sizeof(*picked)),
		.response_addr = cpu_to_le64(reply->dma),
	};
	struct ionic_command command = IONIC_COMMAND(IONIC_ADMIN_CREATE_SRQ, create);
	int err = ionic_admin_run(dev, &command);

	srq->id = le32_to_cpu(picked->id);
	srq->udma = picked->udma;
	ionic_reply_put(dev);
	if (err)
		return err;

	if (command.reply_size >= sizeof(*picked) && srq->id <= FIELD_MAX(IONIC_EQE_QID) &&
	    srq->udma < IONIC_MAX_UDMAS && (udma_mask & BIT(srq->udma)))
		err = xa_insert(&dev->srqs, srq->id, srq, GFP_KERNEL);
	else
		err = -EBUSY;

	if (err == -EBUSY) {
		/* The device holds the ring, and we have no name by which to take it back. */
		ibdev_err(&dev->ibdev, "the firmware gave an SRQ an impossible id\n");
		ionic_rdma_halt(dev);
		return -EIO;
	}
	if (err)
		ionic_admin_destroy(dev, IONIC_ADMIN_DESTROY_SRQ, srq->id);
	return err;
}

static int ionic_srq_respond(const struct ionic_srq *srq, struct ib_udata *udata)
{
	struct ionic_srq_resp response = {
		.qpid = srq->id,
		.rq_cmb = srq->wq.cmb_flags,
		.udma_idx = srq->udma,
		.rq_cmb_offset = ionic_mapping_offset(srq->wq.cmb),
	};

	return ionic_write_response(udata, &response, sizeof(response));
}

static void ionic_srq_free(struct ionic_rdma *dev, struct ionic_srq *srq)
{
	ionic_wq_destroy(dev, &srq->wq);
	atomic_dec(&dev->srq_count);
}

static int ionic_destroy_srq(struct ib_srq *ibsrq, struct ib_udata *udata)
{
	struct ionic_rdma *dev = to_ionic(ibsrq->device);
	struct ionic_srq *srq = to_ionic_srq(ibsrq);

	/* First, because the firmware may hand the id out again at once. */
	ionic_unpublish(dev, &dev->srqs, srq->id);
	ionic_admin_destroy(dev, IONIC_ADMIN_DESTROY_SRQ, srq->id);
	ionic_srq_free(dev, srq);
	return 0;
}

static int ionic_create_srq(struct ib_srq *ibsrq, struct ib_srq_init_attr *init,
			    struct ib_udata *udata)
{
	struct ionic_rdma *dev = to_ionic(ibsrq->device);
	struct ionic_context *ctx = ionic_caller(udata);
	struct ionic_srq *srq = to_ionic_srq(ibsrq);
	struct ionic_srq_req request;
	struct ionic_wq_spec spec = {
		.entries = init->attr.max_wr,
		.sges = init->attr.max_sge,
		.desc = &request.rq,
	};
	int err;

	if (!udata || init->srq_type != IB_SRQT_BASIC)
		return -EOPNOTSUPP;
	err = ionic_read_request(udata, &request, sizeof(request), sizeof(request),
				 sizeof(struct ionic_srq_resp));
	if (err)
		return err;
	if (memchr_inv(request.rsvd, 0, sizeof(request.rsvd)))
		return -EOPNOTSUPP;
	if (!spec.entries || spec.sges > IONIC_SRQ_MAX_SGES ||
	    (request.udma_mask & ~ionic_udma_mask(dev)))
		return -EINVAL;

	spec.spec_sges = request.rq_spec;
	spec.cmb_flags = request.rq_cmb;
	err = ionic_wq_check(dev, &spec) ?: ionic_count_up(&dev->srq_count, dev->limits.max_srq);
	if (err)
		return err;

	err = ionic_wq_create(dev, ctx, &srq->wq, &spec) ?:
	      ionic_srq_install(dev, srq, ctx, request.udma_mask ?: ionic_udma_mask(dev));
	if (err) {
		ionic_srq_free(dev, srq);
		return err;
	}

	ionic_buffer_copied(dev, &srq->wq.buffer);
	init->attr.max_wr = srq->wq.ring.mask;
	srq->max_sge = init->attr.max_sge;
	err = ionic_srq_respond(srq, udata);
	if (err)
		ionic_destroy_srq(ibsrq, udata);
	return err;
}

static int ionic_modify_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr,
			    enum ib_srq_attr_mask mask, struct ib_udata *udata)
{
	struct ionic_srq *srq = to_ionic_srq(ibsrq);
	struct ionic_admin_modify_srq modify = {
		.id = cpu_to_le32(srq->id),
		.limit = cpu_to_le16(attr->srq_limit),
	};
	int err = ionic_no_driver_data(udata);
	u32 before;

	if (err)
		return err;
	if (mask & ~IB_SRQ_LIMIT)
		return -EOPNOTSUPP;
	if (!mask)
		return 0;
	if (attr->srq_limit > srq->wq.ring.mask)
		return -EINVAL;

	/* Before the command, since the event that clears it may come at once. */
	before = xchg(&srq->limit, attr->srq_limit);
	err = ionic_admin_run(to_ionic(ibsrq->device),
			      &IONIC_COMMAND(IONIC_ADMIN_MODIFY_SRQ, modify));
	if (err)
		WRITE_ONCE(srq->limit, before);
	return err;
}

/* The firmware's own query has no public layout. */
static int ionic_query_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr)
{
	struct ionic_srq *srq = to_ionic_srq(ibsrq);

	attr->max_wr = srq->wq.ring.mask;
	attr->max_sge = srq->max_sge;
	attr->srq_limit = READ_ONCE(srq->limit);
	return 0;
}

const struct ib_device_ops ionic_srq_ops = {
	.create_srq = ionic_create_srq,
	.modify_srq = ionic_modify_srq,
	.query_srq = ionic_query_srq,
	.destroy_srq = ionic_destroy_srq,
	INIT_RDMA_OBJ_SIZE(ib_srq, ionic_srq, ibsrq),
};
