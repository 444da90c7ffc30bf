// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The memory of a send, receive or shared receive queue: ours, pinned, or in the CMB. */
#include "ib/queues.h"

#define IONIC_CMB_FLAGS \
	(IONIC_CMB_ENABLE | IONIC_CMB_REQUIRE | IONIC_CMB_EXPDB | IONIC_CMB_WC | IONIC_CMB_UC)

/* log2 of the smallest WQE that holds what spec asks for. */
static u8 ionic_least_stride(const struct ionic_wq_spec *spec)
{
	u64 payload = max_t(u64, (u64)spec->sges * sizeof(struct ionic_sge), spec->inline_bytes);

	return max(fls64(IONIC_WQE_PAYLOAD + payload - 1), IONIC_WQE_MIN_LOG2);
}

int ionic_wq_check(struct ionic_rdma *dev, const struct ionic_wq_spec *spec)
{
	if (spec->entries > IONIC_MAX_WRS || spec->sges > dev->limits.max_send_sge ||
	    ionic_least_stride(spec) > dev->identity->max_stride)
		return -EINVAL;
	if (spec->spec_sges > IONIC_MAX_SGES || (spec->cmb_flags & ~IONIC_CMB_FLAGS))
		return -EINVAL;
	if (!spec->desc)
		return 0;
	return ionic_qdesc_check(spec->desc, spec->entries, ionic_least_stride(spec),
				 dev->identity->max_stride);
}

static int ionic_wq_create_kernel(struct ionic_rdma *dev, struct ionic_wq *wq,
				  const struct ionic_wq_spec *spec)
{
	int err = ionic_ring_alloc(dev->nic->dev, &wq->ring, spec->entries,
				   ionic_least_stride(spec));

	if (err)
		return err;
	wq->max_sges = min_t(u32, dev->limits.max_send_sge,
			     (BIT(wq->ring.stride_log2) - IONIC_WQE_PAYLOAD) /
				     sizeof(struct ionic_sge));
	wq->requests = kvcalloc(wq->ring.mask + 1, sizeof(*wq->requests), GFP_KERNEL);
	return wq->requests ? ionic_buffer_whole(dev, &wq->buffer, wq->ring.dma) : -ENOMEM;
}

/* After a failure too, the caller ends with ionic_wq_destroy(). */
int ionic_wq_create(struct ionic_rdma *dev, struct ionic_context *ctx, struct ionic_wq *wq,
		    const struct ionic_wq_spec *spec)
{
	spin_lock_init(&wq->lock);
	INIT_LIST_HEAD(&wq->ready);
	INIT_LIST_HEAD(&wq->stopping);
	if (!spec->desc)
		return ionic_wq_create_kernel(dev, wq, spec);

	wq->ring.mask = spec->desc->mask;
	wq->ring.depth_log2 = spec->desc->depth_log2;
	wq->ring.stride_log2 = spec->desc->stride_log2;
	wq->cmb_flags = spec->cmb_flags;
	wq->cmb = ionic_cmb_place(ctx, spec->desc, spec->express_queue, &wq->cmb_flags);
	if (IS_ERR(wq->cmb))
		return PTR_ERR(wq->cmb);
	if (!wq->cmb)
		return ionic_buffer_pin_ring(dev, &wq->buffer, spec->desc, 0);

	ionic_buffer_describe(&wq->buffer, 1, PFN_PHYS(wq->cmb->index));
	return 0;
}

/* Harmless on a zeroed queue. */
void ionic_wq_destroy(struct ionic_rdma *dev, struct ionic_wq *wq)
{
	ionic_mapping_remove(wq->cmb);
	ionic_buffer_release(dev, &wq->buffer);
	ionic_ring_free(dev->nic->dev, &wq->ring);
	kvfree(wq->requests);
}
