// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* A verbs CQ is made of one device CQ, of full size, for each pipeline that it serves. */
#include "ib/queues.h"

/* Calls the consumer's handler, for the device's event or for one of our own. */
void ionic_cq_notify(struct ionic_cq *cq)
{
	unsigned long flags;

	spin_lock_irqsave(&cq->notify_lock, flags);
	WRITE_ONCE(cq->armed, false);
	if (cq->ibcq.comp_handler)
		cq->ibcq.comp_handler(&cq->ibcq, cq->ibcq.cq_context);
	spin_unlock_irqrestore(&cq->notify_lock, flags);
}

static void ionic_cq_raise(struct work_struct *work)
{
	/* Handlers expect an interrupt, after which the softirqs that they raise run. */
	local_bh_disable();
	ionic_cq_notify(container_of(work, struct ionic_cq, raise));
	local_bh_enable();
}

static int ionic_cq_read_request(struct ionic_rdma *dev, struct ib_udata *udata, u32 entries,
				 struct ionic_cq_req *request)
{
	int udma, err;

	err = ionic_read_request(udata, request, sizeof(*request), sizeof(*request),
				 offsetofend(struct ionic_cq_resp, udma_mask));
	if (err)
		return err;
	if (memchr_inv(request->rsvd, 0, sizeof(request->rsvd)))
		return -EOPNOTSUPP;
	if (!request->udma_mask || (request->udma_mask & ~ionic_udma_mask(dev)))
		return -EINVAL;

	for (udma = 0; udma < IONIC_MAX_UDMAS && !err; udma++)
		if (request->udma_mask & BIT(udma))
			err = ionic_qdesc_check(&request->cq[udma], entries, IONIC_CQE_LOG2,
						IONIC_CQE_LOG2);
	return err;
}

/* desc is NULL for a kernel consumer. */
static int ionic_cq_ring_map(struct ionic_rdma *dev, struct ionic_cq *cq, u32 udma,
			     const struct ionic_qdesc *desc)
{
	struct ionic_ring *ring = &cq->rings[udma].ring;
	int err;

	if (desc) {
		ring->depth_log2 = desc->depth_log2;
		return ionic_buffer_pin_ring(dev, &cq->buffers[udma], desc, IB_ACCESS_LOCAL_WRITE);
	}
	err = ionic_ring_alloc(dev->nic->dev, ring, cq->ibcq.cqe + IONIC_CQ_SPARE, IONIC_CQE_LOG2);
	return err ?: ionic_buffer_whole(dev, &cq->buffers[udma], ring->dma);
}

static void ionic_cq_ring_free(struct ionic_rdma *dev, struct ionic_cq *cq, u32 udma)
{
	ionic_unpublish(dev, &dev->cqs, cq->rings[udma].ring.id);
	ionic_buffer_release(dev, &cq->buffers[udma]);
	ionic_ring_free(dev->nic->dev, &cq->rings[udma].ring);
	ionic_queue_id_put(&dev->cq_ids, cq->rings[udma].ring.id);
}

static int ionic_cq_ring_install(struct ionic_rdma *dev, struct ionic_cq *cq, u32 udma, u32 vector,
				 const struct ionic_context *ctx)
{
	struct ionic_admin_create_cq create = {
		.eq = cpu_to_le32(ionic_eq_for(dev, vector, udma)),
		.depth_log2 = cq->rings[udma].ring.depth_log2,
		.stride_log2 = IONIC_CQE_LOG2,
		.page_log2 = cq->buffers[udma].page_log2,
		.id = cpu_to_le32(cq->rings[udma].ring.id),
		.map = cq->buffers[udma].map,
		.dbid = ionic_dbid(ctx),
	};

	return ionic_admin_run(dev, &IONIC_COMMAND(IONIC_ADMIN_CREATE_CQ, create));
}

static int ionic_cq_ring_create(struct ionic_rdma *dev, struct ionic_cq *cq, u32 udma, u32 vector,
				const struct ionic_context *ctx, const struct ionic_qdesc *desc)
{
	int id = ionic_queue_id_get(&dev->cq_ids, udma);
	int err;

	if (id < 0)
		return id;
	ionic_bind_doorbell(dev->nic, &cq->rings[udma].ring, dev->identity->cq.qtype, id);

	err = ionic_cq_ring_map(dev, cq, udma, desc) ?:
	      xa_reserve(&dev->cqs, id, GFP_KERNEL) ?:
	      ionic_cq_ring_install(dev, cq, udma, vector, ctx);
	if (err) {
		ionic_cq_ring_free(dev, cq, udma);
		return err;
	}
	ionic_buffer_copied(dev, &cq->buffers[udma]);
	cq->udma_mask |= BIT(udma);
	return 0;
}

static size_t ionic_cq_control_offset(u32 slot)
{
	return slot * sizeof(struct ionic_cqe) + offsetof(struct ionic_cqe, control);
}

static bool ionic_cq_user_color(struct ib_umem *umem, u32 slot)
{
	__be32 control = 0;

	ib_umem_copy_from(&control, umem, ionic_cq_control_offset(slot), sizeof(control));
	return be32_to_cpu(control) & IONIC_CQE_COLOR;
}

/*
 * When a device goes, its users' CQs are destroyed under them, and a program that only polls
 * would never know. So a user's ring ends in an admin CQE for no queue, which other libraries
 * skip. The device has stopped writing, at the first slot whose colour differs from slot 0's.
 */
static void ionic_cq_end_user_ring(struct ib_umem *umem, u32 slots)
{
	struct sg_table *pages = &umem->sgt_append.sgt;
	bool color = ionic_cq_user_color(umem, 0);
	u32 written = 0, step;
	__be32 control;

	for (step = slots / 2; step; step /= 2)
		if (ionic_cq_user_color(umem, written + step) == color)
			written += step;
	if (++written == slots)
		color = !color;

	control = cpu_to_be32(IONIC_CQE_QID | FIELD_PREP(IONIC_CQE_TYPE, IONIC_CQE_ADMIN) |
			      IONIC_CQE_ERROR | color);
	sg_pcopy_from_buffer(pages->sgl, pages->orig_nents, &control, sizeof(control),
			     ionic_cq_control_offset(written % slots));
}

static int ionic_destroy_cq(struct ib_cq *ibcq, struct ib_udata *udata)
{
	struct ionic_rdma *dev = to_ionic(ibcq->device);
	struct ionic_cq *cq = to_ionic_cq(ibcq);
	int udma;

	cancel_work_sync(&cq->raise);
	for (udma = 0; udma < IONIC_MAX_UDMAS; udma++) {
		if (!(cq->udma_mask & BIT(udma)))
			continue;
		ionic_admin_destroy(dev, IONIC_ADMIN_DESTROY_CQ, cq->rings[udma].ring.id);
		if (cq->buffers[udma].umem)
			ionic_cq_end_user_ring(cq->buffers[udma].umem,
					       BIT(cq->rings[udma].ring.depth_log2));
		ionic_cq_ring_free(dev, cq, udma);
	}
	xa_destroy(&cq->qps);
	return 0;
}

static int ionic_create_cq(struct ib_cq *ibcq, const struct ib_cq_init_attr *attr,
			   struct ionic_cq_call *call)
{
	struct ionic_rdma *dev = to_ionic(ibcq->device);
	struct ionic_cq_req request = { .udma_mask = ionic_udma_mask(dev) };
	u32 flags = ionic_has_clock(dev->nic) ? IB_UVERBS_CQ_FLAGS_TIMESTAMP_COMPLETION : 0;
	struct ib_udata *udata = ionic_cq_udata(call);
	struct ionic_cq *cq = to_ionic_cq(ibcq);
	struct ionic_cq_resp response = {};
	int udma, err;

	if (attr->flags & ~flags)
		return -EOPNOTSUPP;
	if (attr->cqe < 1 || attr->cqe > IONIC_MAX_CQES)
		return -EINVAL;
	err = udata ? ionic_cq_read_request(dev, udata, attr->cqe, &request) : 0;
	if (err)
		return err;

	ibcq->cqe = attr->cqe;
	spin_lock_init(&cq->notify_lock);
	spin_lock_init(&cq->lock);
	xa_init(&cq->qps);
	INIT_LIST_HEAD(&cq->ready);
	INIT_LIST_HEAD(&cq->stopping);
	INIT_WORK(&cq->raise, ionic_cq_raise);

	for (udma = 0; udma < IONIC_MAX_UDMAS && !err; udma++) {
		if (request.udma_mask & BIT(udma))
			err = ionic_cq_ring_create(dev, cq, udma, attr->comp_vector,
						   ionic_caller(udata),
						   udata ? &request.cq[udma] : NULL);
		response.cqid[udma] = cq->rings[udma].ring.id;
	}
	response.udma_mask = cq->udma_mask;
	if (!err && udata)
		err = ionic_write_response(udata, &response, sizeof(response));
	if (err) {
		ionic_destroy_cq(ibcq, udata);
		return err;
	}

	/* Only now, since ib_core takes back no event after a failure. */
	for (udma = 0; udma < IONIC_MAX_UDMAS; udma++)
		if (cq->udma_mask & BIT(udma))
			xa_store(&dev->cqs, cq->rings[udma].ring.id, cq, GFP_KERNEL);
	return 0;
}

const struct ib_device_ops ionic_cq_ops = {
	.create_cq = ionic_create_cq,
	.destroy_cq = ionic_destroy_cq,
	INIT_RDMA_OBJ_SIZE(ib_cq, ionic_cq, ibcq),
};
