// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Controller memory, for the queues of user space that ask for it. Pages belong
 * to a mapping, not to a queue, so nobody gets them while another can see them.
 */
#include <linux/bitmap.h>
#include <linux/sizes.h>

#include "ib/rdma.h"

/* A larger queue gets controller memory only if it insists. */
#define IONIC_CMB_FAIR_SHARE	SZ_64K

/* Returns the region's length in pages, or 0 if it is empty or not all within the BAR. */
static u32 ionic_cmb_window(struct ionic_rdma *dev, const struct ionic_cmb_region *region)
{
	const struct resource *bar = dev->nic->bars[IONIC_BAR_CMB];
	u64 start = (u64)le32_to_cpu(region->start) * IONIC_CMB_UNIT;
	u64 length = (u64)le32_to_cpu(region->length) * IONIC_CMB_UNIT;

	if (region->kind >= IONIC_CMB_KINDS || !length || start + length > resource_size(bar))
		return 0;
	dev->cmb.windows[region->kind] = bar->start + start;
	return min_t(u64, length, SZ_4G) >> PAGE_SHIFT;
}

static bool ionic_offers_express(const struct ionic_nic *nic, enum ionic_queue_type type)
{
	return le64_to_cpu(nic->queues[type].features) & IONIC_QUEUE_HAS_EXPRESS;
}

int ionic_cmb_init(struct ionic_rdma *dev)
{
	const struct ionic_cmb_identity *identity = &dev->nic->cmb;
	u32 count = min_t(u32, le32_to_cpu(identity->count), IONIC_CMB_MAX_REGIONS);
	u32 pages[IONIC_CMB_KINDS] = {};
	struct ionic_cmb *cmb = &dev->cmb;
	u32 i, length;

	for (i = 0; i < count; i++) {
		length = ionic_cmb_window(dev, &identity->regions[i]);
		if (length)
			pages[identity->regions[i].kind] = length;
	}
	cmb->pages = pages[IONIC_CMB_PLAIN];

	/* A version 1 atomic WQE has no room for the doorbell. */
	for (i = IONIC_CMB_EXPRESS_64; i < IONIC_CMB_KINDS; i++)
		if (cmb->pages && pages[i] >= cmb->pages && dev->identity->version >= 2)
			cmb->express_sizes |= BIT(i - IONIC_CMB_EXPRESS_64);
	if (cmb->express_sizes && ionic_offers_express(dev->nic, IONIC_QTYPE_TX))
		cmb->express_queues |= IONIC_EXPDB_SQ;
	if (cmb->express_sizes && ionic_offers_express(dev->nic, IONIC_QTYPE_RX))
		cmb->express_queues |= IONIC_EXPDB_RQ;

	mutex_init(&cmb->lock);
	cmb->taken = bitmap_zalloc(cmb->pages, GFP_KERNEL);
	return cmb->taken ? 0 : -ENOMEM;
}

void ionic_cmb_destroy(struct ionic_rdma *dev)
{
	bitmap_free(dev->cmb.taken);
}

void ionic_cmb_free(struct ionic_rdma *dev, const struct ionic_mapping *mapping)
{
	mutex_lock(&dev->cmb.lock);
	bitmap_release_region(dev->cmb.taken, mapping->index, mapping->order);
	dev->cmb.used -= BIT(mapping->order);
	mutex_unlock(&dev->cmb.lock);
}

/* A lasting kernel mapping would force its memory type on those of user space. */
static int ionic_cmb_zero(struct ionic_cmb *cmb, u32 first, u32 pages)
{
	void __iomem *memory = ioremap_wc(cmb->windows[IONIC_CMB_PLAIN] + PFN_PHYS(first),
					  PFN_PHYS(pages));
	u32 i;

	if (!memory)
		return -ENOMEM;
	for (i = 0; i < pages; i++) {
		__iowrite64_copy(memory + PFN_PHYS(i), page_address(ZERO_PAGE(0)),
				 PAGE_SIZE / sizeof(u64));
		cond_resched();
	}
	wmb();				/* out of the write-combining buffers */
	iounmap(memory);
	return 0;
}

static struct ionic_mapping *ionic_cmb_alloc(struct ionic_context *ctx, size_t size,
					     enum ionic_cmb_kind window, bool write_combining)
{
	struct ionic_rdma *dev = to_ionic(ctx->ibctx.device);
	struct ionic_cmb *cmb = &dev->cmb;
	struct ionic_mapping what = {
		.kind = IONIC_MAP_CMB,
		.write_combining = write_combining,
		.order = get_order(size),
	};
	int first;

	mutex_lock(&cmb->lock);
	first = bitmap_find_free_region(cmb->taken, cmb->pages, what.order);
	if (first >= 0)
		cmb->used += BIT(what.order);
	mutex_unlock(&cmb->lock);
	if (first < 0)
		return ERR_PTR(-ENOMEM);

	what.index = first;
	what.address = cmb->windows[window] + PFN_PHYS(first);
	if (ionic_cmb_zero(cmb, first, PFN_UP(size))) {
		ionic_cmb_free(dev, &what);
		return ERR_PTR(-ENOMEM);
	}
	return ionic_mapping_add(ctx, &what, size);
}

/*
 * Places a queue as far as *flags ask and the device allows, and changes them to
 * what was granted. Returns NULL if the queue is to stay in host memory.
 */
struct ionic_mapping *ionic_cmb_place(struct ionic_context *ctx, const struct ionic_qdesc *desc,
				      u8 queue, u8 *flags)
{
	const struct ionic_cmb *cmb = &to_ionic(ctx->ibctx.device)->cmb;
	u32 size_index = desc->stride_log2 - IONIC_WQE_MIN_LOG2;
	u8 asked = *flags, caching = asked & (IONIC_CMB_WC | IONIC_CMB_UC);
	bool required = asked & IONIC_CMB_REQUIRE;
	bool express = (asked & IONIC_CMB_EXPDB) && (cmb->express_queues & queue) &&
		       (cmb->express_sizes & BIT(size_index));
	struct ionic_mapping *mapping;

	*flags = 0;
	if (!(asked & IONIC_CMB_ENABLE))
		return NULL;
	if (required && (!cmb->pages || ((asked & IONIC_CMB_EXPDB) && !express)))
		return ERR_PTR(-EOPNOTSUPP);
	if (!required && desc->size > IONIC_CMB_FAIR_SHARE)
		return NULL;

	if (caching != IONIC_CMB_WC && caching != IONIC_CMB_UC)
		caching = express && queue == IONIC_EXPDB_RQ ? IONIC_CMB_UC : IONIC_CMB_WC;
	mapping = ionic_cmb_alloc(ctx, desc->size,
				  express ? IONIC_CMB_EXPRESS_64 + size_index : IONIC_CMB_PLAIN,
				  caching == IONIC_CMB_WC);
	if (IS_ERR(mapping))
		return required ? mapping : NULL;

	*flags = IONIC_CMB_ENABLE | (express ? IONIC_CMB_EXPDB : 0) | caching;
	return mapping;
}
