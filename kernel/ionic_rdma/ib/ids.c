// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <linux/bitmap.h>
#include <linux/random.h>
#include <linux/slab.h>

#include "ib/rdma.h"

/* Stands for the shift of a device with one pipeline: no id has this bit. */
#define IONIC_NO_UDMA_SHIFT	24

int ionic_ids_init(struct ionic_ids *ids, u32 first, u32 end)
{
	spin_lock_init(&ids->lock);
	ids->first = min(first, end);
	ids->next = ids->first;
	ids->end = end;
	ids->taken = kvcalloc(BITS_TO_LONGS(end), sizeof(long), GFP_KERNEL);
	return ids->taken ? 0 : -ENOMEM;
}

/* For ids that go on the wire, where peers may remember those of the device's last life. */
void ionic_ids_start_anywhere(struct ionic_ids *ids)
{
	if (ionic_ids_total(ids))
		ids->next = ids->first + get_random_u32() % ionic_ids_total(ids);
}

void ionic_ids_destroy(struct ionic_ids *ids)
{
	kvfree(ids->taken);
}

int ionic_id_get(struct ionic_ids *ids)
{
	unsigned long flags;
	int id = -ENOMEM;

	spin_lock_irqsave(&ids->lock, flags);
	if (ids->used < ionic_ids_total(ids)) {
		id = find_next_zero_bit(ids->taken, ids->end, ids->next);
		if (id == ids->end)
			id = find_next_zero_bit(ids->taken, ids->end, ids->first);
		__set_bit(id, ids->taken);
		ids->next = id + 1;
		ids->used++;
	}
	spin_unlock_irqrestore(&ids->lock, flags);
	return id;
}

void ionic_id_put(struct ionic_ids *ids, u32 id)
{
	unsigned long flags;

	spin_lock_irqsave(&ids->lock, flags);
	__clear_bit(id, ids->taken);
	ids->used--;
	spin_unlock_irqrestore(&ids->lock, flags);
}

/* How many of the ids below end lie on a pipeline. */
static u32 ionic_ids_below(u32 end, u8 shift, u32 udma)
{
	u32 run = BIT(shift);
	u32 rest = end % (2 * run);

	return end / (2 * run) * run + (udma ? rest - min(rest, run) : min(rest, run));
}

/* The first ids of the range, as many as are reserved, are never handed out. */
int ionic_queue_ids_init(struct ionic_queue_ids *ids, const struct ionic_queue_range *range,
			 u32 reserved, u8 udma_shift, u32 udmas)
{
	/* The highest id of all marks completions that are to be skipped. */
	u32 count = min_t(u32, le32_to_cpu(range->count), FIELD_MAX(IONIC_CQE_QID));
	int udma, err = 0;

	ids->base = le32_to_cpu(range->base);
	ids->shift = udma_shift ?: IONIC_NO_UDMA_SHIFT;
	for (udma = 0; udma < udmas && !err; udma++)
		err = ionic_ids_init(&ids->pools[udma], ionic_ids_below(reserved, ids->shift, udma),
				     ionic_ids_below(count, ids->shift, udma));
	return err;
}

void ionic_queue_ids_destroy(struct ionic_queue_ids *ids)
{
	int udma;

	for (udma = 0; udma < IONIC_MAX_UDMAS; udma++)
		ionic_ids_destroy(&ids->pools[udma]);
}

int ionic_queue_id_get(struct ionic_queue_ids *ids, u32 udma)
{
	int index = ionic_id_get(&ids->pools[udma]);
	u32 low = BIT(ids->shift) - 1;

	if (index < 0)
		return index;
	return ids->base + ((index & ~low) << 1 | udma << ids->shift | (index & low));
}

void ionic_queue_id_put(struct ionic_queue_ids *ids, u32 id)
{
	u32 low = BIT(ids->shift) - 1;

	id -= ids->base;
	ionic_id_put(&ids->pools[(id >> ids->shift) & 1], ((id >> 1) & ~low) | (id & low));
}
