// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * The firmware's counters, whose names and layout it tells us itself.
 *
 * ib_core adds the values of bound QPs to the port's, index by index. So both have
 * the same list, in which a QP's counters follow the device's with "qp_" in front:
 * nothing is counted twice, and no index is out of range.
 */
#include <linux/ctype.h>

#include "ib/queues.h"

#define IONIC_MAX_COUNTERS	(PAGE_SIZE / sizeof(struct ionic_stat_header))
#define IONIC_QP_PREFIX		"qp_"

struct ionic_counter {
	char name[sizeof(IONIC_QP_PREFIX) + sizeof_field(struct ionic_stat_header, name)];
	enum ionic_stat_type type;
	u32 offset;
};

static u32 ionic_stat_size(enum ionic_stat_type type)
{
	static const u8 sizes[] = {
		[IONIC_STAT_U8] = 1, [IONIC_STAT_LE16] = 2, [IONIC_STAT_BE16] = 2,
		[IONIC_STAT_LE32] = 4, [IONIC_STAT_BE32] = 4,
		[IONIC_STAT_LE64] = 8, [IONIC_STAT_BE64] = 8,
	};

	return type < ARRAY_SIZE(sizes) ? sizes[type] : 0;
}

static u64 ionic_counter_value(const struct ionic_counter *counter, const u8 *page)
{
	bool big_endian = counter->type >= IONIC_STAT_BE16;
	u32 i, size = ionic_stat_size(counter->type);
	u64 value = 0;

	for (i = 0; i < size; i++)
		value = value << 8 | page[counter->offset + (big_endian ? i : size - 1 - i)];
	return value;
}

/* With the reply held. */
static int ionic_fetch(struct ionic_rdma *dev, const struct ionic_ring *reply,
		       enum ionic_admin_opcode opcode, u32 qp)
{
	struct ionic_admin_stats stats = {
		.addr = cpu_to_le64(reply->dma),
		.length = cpu_to_le32(PAGE_SIZE),
		.qp = cpu_to_le32(qp),
	};

	return ionic_admin_run(dev, &IONIC_COMMAND(opcode, stats));
}

/* A name becomes a file, so it must be harmless and unique. */
static bool ionic_counter_usable(const struct ionic_counters *counters,
				 const struct ionic_counter *counter)
{
	u32 size = ionic_stat_size(counter->type);
	const struct ionic_counter *other;
	const char *letter;

	if (!size || counter->offset + size > PAGE_SIZE || !isalnum(counter->name[0]) ||
	    !strcmp(counter->name, "lifespan"))
		return false;
	for (letter = counter->name; *letter; letter++)
		if (!isgraph(*letter) || *letter == '/')
			return false;
	for (other = counters->list; other != counter; other++)
		if (!strcmp(other->name, counter->name))
			return false;
	return true;
}

/* Appends to the list, and returns how many. A second refusal only leaves those counters out. */
static u32 ionic_learn_counters(struct ionic_rdma *dev, enum ionic_admin_opcode opcode,
				const char *prefix, u32 first)
{
	struct ionic_counters *counters = &dev->counters;
	struct ionic_ring *reply = ionic_reply_get(dev);
	const struct ionic_stat_header *headers = reply->base;
	int err = ionic_fetch(dev, reply, opcode, 0);
	u32 i, end = first;

	if (err)
		err = ionic_fetch(dev, reply, opcode, 0);
	for (i = 0; i < IONIC_MAX_COUNTERS && !err; i++) {
		u32 type_offset = be32_to_cpu(headers[i].type_offset);
		struct ionic_counter *counter = &counters->list[end];

		counter->type = FIELD_GET(IONIC_STAT_TYPE, type_offset);
		counter->offset = FIELD_GET(IONIC_STAT_OFFSET, type_offset);
		if (counter->type == IONIC_STAT_END)
			break;
		snprintf(counter->name, sizeof(counter->name), "%s%.*s", prefix,
			 (int)sizeof(headers[i].name), headers[i].name);
		if (ionic_counter_usable(counters, counter))
			counters->descs[end++].name = counter->name;
	}
	ionic_reply_put(dev);
	return end - first;
}

static struct rdma_hw_stats *ionic_alloc_port_stats(struct ib_device *ibdev, u32 port)
{
	const struct ionic_counters *counters = &to_ionic(ibdev)->counters;

	return rdma_alloc_hw_stats_struct(counters->descs, counters->of_device + counters->of_qp,
					  RDMA_HW_STATS_DEFAULT_LIFESPAN);
}

static int ionic_get_hw_stats(struct ib_device *ibdev, struct rdma_hw_stats *stats, u32 port,
			      int index)
{
	struct ionic_rdma *dev = to_ionic(ibdev);
	struct ionic_ring *reply = ionic_reply_get(dev);
	int i, err = 0;

	if (dev->counters.of_device)
		err = ionic_fetch(dev, reply, IONIC_ADMIN_STATS_VALUES, 0);
	for (i = 0; i < dev->counters.of_device && !err; i++)
		stats->value[i] = ionic_counter_value(&dev->counters.list[i], reply->base);
	ionic_reply_put(dev);
	return err ?: stats->num_counters;
}

/* With the counters' lock held. Adds what the QP has counted since last time, if stats is given. */
static int ionic_qp_collect(struct ionic_qp *qp, struct rdma_hw_stats *stats)
{
	const struct ionic_counters *counters = &qp->dev->counters;
	struct ionic_ring *reply = ionic_reply_get(qp->dev);
	int i, err = ionic_fetch(qp->dev, reply, IONIC_ADMIN_QP_STATS_VALUES, qp->id);

	for (i = 0; i < counters->of_qp && !err; i++) {
		const struct ionic_counter *counter = &counters->list[counters->of_device + i];
		u64 now = ionic_counter_value(counter, reply->base);

		/* A value that fell has wrapped, or was cleared by a reset of the QP. */
		if (stats)
			stats->value[counters->of_device + i] +=
				now >= qp->last_counts[i] ? now - qp->last_counts[i] : now;
		qp->last_counts[i] = now;
	}
	ionic_reply_put(qp->dev);
	return err;
}

static int ionic_counter_bind_qp(struct rdma_counter *counter,
				 IONIC_BEFORE_PORT(struct ib_qp *ibqp))
{
	struct ionic_qp *qp = to_ionic_qp(ibqp);
	struct ionic_counters *counters = &qp->dev->counters;
	int err;

	qp->last_counts = kcalloc(counters->of_qp, sizeof(*qp->last_counts), GFP_KERNEL);
	if (!qp->last_counts)
		return -ENOMEM;

	mutex_lock(&counters->lock);
	err = ionic_qp_collect(qp, NULL);
	if (err) {
		kfree(qp->last_counts);
	} else {
		ibqp->counter = counter;
		list_add(&qp->counted, &counters->qps);
	}
	mutex_unlock(&counters->lock);
	return err;
}

static int ionic_counter_unbind_qp(IONIC_BEFORE_PORT(struct ib_qp *ibqp))
{
	struct ionic_qp *qp = to_ionic_qp(ibqp);

	mutex_lock(&qp->dev->counters.lock);
	ionic_qp_collect(qp, ibqp->counter->stats);
	list_del(&qp->counted);
	ibqp->counter = NULL;
	mutex_unlock(&qp->dev->counters.lock);
	kfree(qp->last_counts);
	return 0;
}

static int ionic_counter_update_stats(struct rdma_counter *counter)
{
	struct ionic_counters *counters = &to_ionic(counter->device)->counters;
	struct ionic_qp *qp;
	int err = 0;

	mutex_lock(&counters->lock);
	list_for_each_entry(qp, &counters->qps, counted)
		if (qp->ibqp.counter == counter)
			err = err ?: ionic_qp_collect(qp, counter->stats);
	mutex_unlock(&counters->lock);
	return err;
}

static struct rdma_hw_stats *ionic_counter_alloc_stats(struct rdma_counter *counter)
{
	struct rdma_hw_stats *stats = ionic_alloc_port_stats(counter->device, counter->port);

	if (stats)
		bitmap_set(stats->is_disabled, 0, to_ionic(counter->device)->counters.of_device);
	return stats;
}

/* ib_core offers counters only with this verb, but the device keeps nothing for one. */
static int ionic_counter_dealloc(struct rdma_counter *counter)
{
	return 0;
}

static const struct ib_device_ops ionic_port_counter_ops = {
	.alloc_hw_port_stats = ionic_alloc_port_stats,
	.get_hw_stats = ionic_get_hw_stats,
};

static const struct ib_device_ops ionic_qp_counter_ops = {
	.counter_alloc_stats = ionic_counter_alloc_stats,
	.counter_dealloc = ionic_counter_dealloc,
	.counter_bind_qp = ionic_counter_bind_qp,
	.counter_unbind_qp = ionic_counter_unbind_qp,
	.counter_update_stats = ionic_counter_update_stats,
};

int ionic_counters_init(struct ionic_rdma *dev)
{
	struct ionic_counters *counters = &dev->counters;
	u16 offered = le16_to_cpu(dev->identity->stats);

	mutex_init(&counters->lock);
	INIT_LIST_HEAD(&counters->qps);
	counters->list = kvcalloc(2 * IONIC_MAX_COUNTERS, sizeof(*counters->list), GFP_KERNEL);
	counters->descs = kvcalloc(2 * IONIC_MAX_COUNTERS, sizeof(*counters->descs), GFP_KERNEL);
	if (!counters->list || !counters->descs)
		return -ENOMEM;

	if (offered & IONIC_STATS_GLOBAL)
		counters->of_device = ionic_learn_counters(dev, IONIC_ADMIN_STATS_HEADERS, "", 0);
	if ((offered & IONIC_STATS_PER_QP) &&
	    dev->identity->admin_opcodes > IONIC_ADMIN_QP_STATS_VALUES)
		counters->of_qp = ionic_learn_counters(dev, IONIC_ADMIN_QP_STATS_HEADERS,
						       IONIC_QP_PREFIX, counters->of_device);

	if (counters->of_device || counters->of_qp)
		ib_set_device_ops(&dev->ibdev, &ionic_port_counter_ops);
	if (counters->of_qp) {
		ib_set_device_ops(&dev->ibdev, &ionic_qp_counter_ops);
		ionic_set_counter_object(&dev->ibdev);
	}
	return 0;
}

void ionic_counters_destroy(struct ionic_rdma *dev)
{
	kvfree(dev->counters.descs);
	kvfree(dev->counters.list);
}
