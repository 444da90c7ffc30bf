/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * A pool of ids. It rotates, so that a late packet or event for a destroyed
 * object does not meet a new one. Taking and returning work in any context.
 */
#ifndef IONIC_IDS_H
#define IONIC_IDS_H

#include <linux/spinlock.h>

struct ionic_ids {
	spinlock_t lock;		/* all that follows */
	unsigned long *taken;
	u32 first;
	u32 end;
	u32 next;
	u32 used;
};

int ionic_ids_init(struct ionic_ids *ids, u32 first, u32 end);
void ionic_ids_start_anywhere(struct ionic_ids *ids);
void ionic_ids_destroy(struct ionic_ids *ids);
int ionic_id_get(struct ionic_ids *ids);
void ionic_id_put(struct ionic_ids *ids, u32 id);

static inline u32 ionic_ids_total(const struct ionic_ids *ids)
{
	return ids->end - ids->first;
}

/* QP and CQ ids, in which one bit names the pipeline. Each pipeline has its own pool. */
struct ionic_queue_ids {
	struct ionic_ids pools[IONIC_MAX_UDMAS];
	u32 base;
	u8 shift;
};

int ionic_queue_ids_init(struct ionic_queue_ids *ids, const struct ionic_queue_range *range,
			 u32 reserved, u8 udma_shift, u32 udmas);
void ionic_queue_ids_destroy(struct ionic_queue_ids *ids);
int ionic_queue_id_get(struct ionic_queue_ids *ids, u32 udma);
void ionic_queue_id_put(struct ionic_queue_ids *ids, u32 id);

#endif
