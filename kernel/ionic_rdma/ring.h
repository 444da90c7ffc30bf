/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* A ring that is shared with the device. Its owner does the locking. */
#ifndef IONIC_RING_H
#define IONIC_RING_H

#include <linux/bitfield.h>
#include <linux/device.h>
#include <linux/io.h>

#include "ionic-regs.h"

/* head and tail run freely; the device sees them masked. One slot always stays empty. */
struct ionic_ring {
	void *base;
	dma_addr_t dma;
	u32 head;			/* the next slot to fill */
	u32 tail;			/* the next slot to consume */
	u32 mask;
	u8 depth_log2;
	u8 stride_log2;
	u64 __iomem *doorbell;
	u32 id;
};

int ionic_ring_alloc(struct device *dev, struct ionic_ring *ring, u32 entries, u8 stride_log2);
void ionic_ring_free(struct device *dev, struct ionic_ring *ring);

static inline size_t ionic_ring_bytes(const struct ionic_ring *ring)
{
	return BIT(ring->depth_log2 + ring->stride_log2);
}

static inline void *ionic_ring_at(const struct ionic_ring *ring, u32 position)
{
	return ring->base + ((size_t)(position & ring->mask) << ring->stride_log2);
}

/* The colour of the pass that position lies in: set on the first. */
static inline bool ionic_ring_color(const struct ionic_ring *ring, u32 position)
{
	return !(position & (ring->mask + 1));
}

static inline u32 ionic_ring_used(const struct ionic_ring *ring)
{
	return ring->head - ring->tail;
}

static inline u32 ionic_ring_room(const struct ionic_ring *ring)
{
	return ring->mask - ionic_ring_used(ring);
}

/* Whether a slot number from the device names a filled slot. */
static inline bool ionic_ring_holds(const struct ionic_ring *ring, u32 slot)
{
	return slot <= ring->mask && ((slot - ring->tail) & ring->mask) < ionic_ring_used(ring);
}

/* writeq() orders the doorbell after earlier writes to the ring. */
static inline void ionic_ring_doorbell(const struct ionic_ring *ring,
				       enum ionic_doorbell_ring kind, u32 position)
{
	writeq(FIELD_PREP(IONIC_DOORBELL_QID, (u64)ring->id) |
	       FIELD_PREP(IONIC_DOORBELL_RING, (u64)kind) | (position & ring->mask),
	       ring->doorbell);
}

static inline void ionic_ring_publish(const struct ionic_ring *ring)
{
	ionic_ring_doorbell(ring, IONIC_RING_INDEX, ring->head);
}

#endif
