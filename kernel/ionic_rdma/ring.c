// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <linux/dma-mapping.h>
#include <linux/sizes.h>

#include "ring.h"

/* The ring holds at least the entries asked for, and fills at least a device page. */
int ionic_ring_alloc(struct device *dev, struct ionic_ring *ring, u32 entries, u8 stride_log2)
{
	ring->stride_log2 = stride_log2;
	ring->depth_log2 = max3(fls(entries), ilog2(SZ_4K) - stride_log2, 1);
	ring->mask = BIT(ring->depth_log2) - 1;
	ring->head = 0;
	ring->tail = 0;
	ring->base = dma_alloc_coherent(dev, ionic_ring_bytes(ring), &ring->dma,
					GFP_KERNEL | __GFP_NOWARN);
	return ring->base ? 0 : -ENOMEM;
}

/* Harmless on a ring without memory. */
void ionic_ring_free(struct device *dev, struct ionic_ring *ring)
{
	if (ring->base)
		dma_free_coherent(dev, ionic_ring_bytes(ring), ring->base, ring->dma);
	ring->base = NULL;
}
