// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The LIF's own queues, which share a vector: commands go out, notifications come in. */
#include <linux/sizes.h>

#include "nic/nic.h"

#define IONIC_LIFQ_DEPTH	64
#define IONIC_NOTIFY_LOG2	6
/* The events lie one page after the notify queue's descriptors. */
#define IONIC_NOTIFY_FIRST	(SZ_4K / sizeof(struct ionic_notify_event))

static void ionic_lifq_read_events(struct ionic_nic *nic)
{
	struct ionic_lifq *lifq = &nic->lifq;
	int budget;

	for (budget = IONIC_LIFQ_DEPTH; budget; budget--) {
		u32 slot = IONIC_NOTIFY_FIRST + lifq->events.tail % IONIC_LIFQ_DEPTH;
		const struct ionic_notify_event *event = ionic_ring_at(&lifq->events, slot);
		u64 id = le64_to_cpu(READ_ONCE(event->id));

		if (id <= lifq->last_event)
			break;
		dma_rmb();		/* the id vouches for the rest */
		lifq->last_event = id;
		lifq->events.tail++;
		if (le16_to_cpu(event->code) == IONIC_NOTIFY_RESET) {
			dev_warn(nic->dev, "the firmware announces a reset\n");
			WRITE_ONCE(nic->broken, true);
		}
		ionic_nic_look(nic);
	}
}

static irqreturn_t ionic_lifq_interrupt(int irq, void *data)
{
	struct ionic_nic *nic = data;

	/* Credits first: whatever arrives after this point fires again. */
	ionic_irq_return(nic, IONIC_VECTOR_LIFQ, ionic_irq_credits(nic, IONIC_VECTOR_LIFQ), true);
	ionic_lifq_read_events(nic);
	wake_up(&nic->lifq.wait);
	return IRQ_HANDLED;
}

static int ionic_lifq_wait(struct ionic_nic *nic)
{
	unsigned long deadline = ionic_command_deadline();
	struct ionic_lifq *lifq = &nic->lifq;

	do {
		/* Some ASICs miss doorbells, and a repeated one is harmless. */
		ionic_ring_publish(&lifq->commands);
		if (wait_event_timeout(lifq->wait,
				       ionic_comp_ready(&lifq->comps) || READ_ONCE(nic->broken),
				       IONIC_COMMAND_SLICE))
			break;
	} while (ionic_nic_alive(nic) && time_before(jiffies, deadline));
	return ionic_comp_ready(&lifq->comps) ? 0 : -ETIMEDOUT;
}

static int ionic_lifq_run(struct ionic_nic *nic, const union ionic_cmd *cmd,
			  struct ionic_comp *comp)
{
	struct ionic_lifq *lifq = &nic->lifq;
	u32 slot = lifq->commands.head & lifq->commands.mask;

	if (!ionic_nic_alive(nic))
		return -ENXIO;

	memcpy(ionic_ring_at(&lifq->commands, lifq->commands.head++), cmd, sizeof(*cmd));
	if (ionic_lifq_wait(nic))
		return -ETIMEDOUT;

	memcpy(comp, ionic_ring_at(&lifq->comps, lifq->comps.tail++), sizeof(*comp));
	return le16_to_cpu(comp->index) == slot ? 0 : -EIO;
}

int ionic_lifq_cmd(struct ionic_nic *nic, const union ionic_cmd *cmd, struct ionic_comp *comp)
{
	struct ionic_comp unwanted;
	int err;

	comp = comp ?: &unwanted;
	mutex_lock(&nic->lifq.lock);
	err = ionic_lifq_run(nic, cmd, comp);
	if (err)
		ionic_nic_cut_off(nic, "the admin queue does not answer");
	mutex_unlock(&nic->lifq.lock);
	return err ?: ionic_status_errno(comp->status);
}

/* Starts a queue at index 0, and binds its doorbell. We use one queue of each type. */
int ionic_queue_init(struct ionic_nic *nic, enum ionic_queue_type type, u16 flags,
		     struct ionic_ring *ring, dma_addr_t comps, dma_addr_t sgs)
{
	bool traffic = type == IONIC_QTYPE_RX || type == IONIC_QTYPE_TX;
	struct ionic_comp comp;
	union ionic_cmd cmd = {};
	int err;

	cmd.opcode = IONIC_CMD_Q_INIT;
	cmd.queue_init.qtype = type;
	cmd.queue_init.version = nic->queues[type].version;
	cmd.queue_init.interrupt = cpu_to_le16(traffic ? IONIC_VECTOR_TXRX : IONIC_VECTOR_LIFQ);
	cmd.queue_init.flags = cpu_to_le16(flags | IONIC_QINIT_INTERRUPT);
	cmd.queue_init.depth_log2 = type == IONIC_QTYPE_NOTIFY ? ilog2(IONIC_LIFQ_DEPTH) :
								 ring->depth_log2;
	cmd.queue_init.ring_addr = cpu_to_le64(ring->dma);
	cmd.queue_init.comp_addr = cpu_to_le64(comps);
	cmd.queue_init.sg_addr = cpu_to_le64(sgs);

	err = type == IONIC_QTYPE_ADMIN ? ionic_devcmd(nic, &cmd, &comp) :
					  ionic_lifq_cmd(nic, &cmd, &comp);
	if (!err)
		ionic_bind_doorbell(nic, ring, comp.queue.qtype, le32_to_cpu(comp.queue.id));
	return err;
}

/* After a failure too, the caller resets the LIF and then calls ionic_lifq_stop(). */
int ionic_lifq_start(struct ionic_nic *nic)
{
	struct ionic_lifq *lifq = &nic->lifq;
	int err;

	lifq->last_event = 0;
	/* The two command rings must be equally deep, and a page holds 256 completions. */
	err = ionic_ring_alloc(nic->dev, &lifq->comps, 1, ilog2(IONIC_COMP_SIZE)) ?:
	      ionic_ring_alloc(nic->dev, &lifq->commands, lifq->comps.mask,
			       ilog2(IONIC_CMD_SIZE)) ?:
	      ionic_ring_alloc(nic->dev, &lifq->events, IONIC_NOTIFY_FIRST + IONIC_LIFQ_DEPTH - 1,
			       IONIC_NOTIFY_LOG2);
	if (err)
		return err;

	err = ionic_irq_request(nic, IONIC_VECTOR_LIFQ, ionic_lifq_interrupt, nic);
	if (err) {
		ionic_ring_free(nic->dev, &lifq->events);
		return err;
	}

	err = ionic_queue_init(nic, IONIC_QTYPE_ADMIN, IONIC_QINIT_ENABLE, &lifq->commands,
			       lifq->comps.dma, 0);
	if (err || !nic->lif.config.queue_count[IONIC_QTYPE_NOTIFY])
		return err;
	return ionic_queue_init(nic, IONIC_QTYPE_NOTIFY, IONIC_QINIT_ENABLE, &lifq->events, 0, 0);
}

void ionic_lifq_stop(struct ionic_nic *nic)
{
	struct ionic_lifq *lifq = &nic->lifq;

	/* The event ring exists exactly as long as the handler that reads it. */
	if (lifq->events.base)
		ionic_irq_free(nic, IONIC_VECTOR_LIFQ, nic);
	ionic_ring_free(nic->dev, &lifq->events);
	ionic_ring_free(nic->dev, &lifq->commands);
	ionic_ring_free(nic->dev, &lifq->comps);
}
