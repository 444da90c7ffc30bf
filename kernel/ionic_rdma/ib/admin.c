// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <linux/module.h>
#include <linux/sched/clock.h>

#include "ib/queues.h"

/*
 * Most commands are answered sooner than an interrupt could wake the caller, so
 * it polls for this long, and arms the CQ only if it then has to sleep.
 */
#define IONIC_ADMIN_SPIN_NS	(200 * NSEC_PER_USEC)
/* Slots that only callers who cannot wait may use. */
#define IONIC_ADMIN_RESERVE	(IONIC_ADMIN_SLOTS * 3 / 4)
#define IONIC_PATH_LOG2		7

static unsigned int admin_timeout_ms = 5000;
module_param(admin_timeout_ms, uint, 0644);
MODULE_PARM_DESC(admin_timeout_ms, "Reset RDMA when a command takes this long (default 5000)");

static void ionic_admin_complete(struct ionic_rdma *dev, const struct ionic_cqe *cqe)
{
	struct ionic_admin *admin = &dev->admin;
	u32 control = be32_to_cpu(cqe->control);
	u32 value = be32_to_cpu(cqe->status_or_length);
	u32 slot = admin->aq.tail & admin->aq.mask;
	struct ionic_command *command = admin->pending[slot].command;

	/* An error without a cause may be a success, whose memory the caller must not free. */
	if (FIELD_GET(IONIC_CQE_TYPE, control) != IONIC_CQE_ADMIN ||
	    ((control & IONIC_CQE_ERROR) && value == IONIC_ADMIN_OK) ||
	    FIELD_GET(IONIC_CQE_QID, control) != admin->aq.id ||
	    be16_to_cpu(cqe->admin.index) != slot || !ionic_ring_used(&admin->aq)) {
		ibdev_warn_ratelimited(&dev->ibdev, "stray admin completion %#x\n", control);
		return;
	}

	if (command && (control & IONIC_CQE_ERROR))
		command->status = value;
	else if (command)
		command->reply_size = value;
	admin->aq.tail += admin->pending[slot].slots;
	admin->progress = jiffies;
}

static void ionic_admin_reap(struct ionic_rdma *dev)
{
	struct ionic_admin *admin = &dev->admin;
	struct ionic_cqe cqe;
	u32 count = 0;

	/* Once closed, the waiters are gone from their stacks. */
	while (!admin->closed && count < admin->cq.ring.mask && ionic_cqe_take(&admin->cq, &cqe)) {
		ionic_admin_complete(dev, &cqe);
		count++;
	}
	if (!count)
		return;

	ionic_cq_ring_report(&admin->cq, IONIC_ADMIN_SLOTS / 2);
	if (wq_has_sleeper(&admin->wait))
		wake_up_all(&admin->wait);
}

/* Returns whether the ticket's command has completed. If not, it can arm the CQ. */
static bool ionic_admin_poll(struct ionic_rdma *dev, u32 ticket, bool arm)
{
	struct ionic_admin *admin = &dev->admin;
	unsigned long flags;
	bool done;

	spin_lock_irqsave(&admin->lock, flags);
	ionic_admin_reap(dev);
	done = ticket - admin->aq.tail >= ionic_ring_used(&admin->aq);
	if (!done && arm && !admin->armed && !admin->closed) {
		admin->armed = true;
		ionic_cq_ring_arm(&admin->cq, IONIC_RING_ARM_ANY);
	}
	spin_unlock_irqrestore(&admin->lock, flags);
	return done;
}

bool ionic_admin_finished(struct ionic_rdma *dev, u32 ticket)
{
	return ionic_admin_poll(dev, ticket, false);
}

/* The admin CQ's event. Those who still wait arm it again. */
void ionic_admin_notify(struct ionic_rdma *dev)
{
	unsigned long flags;

	spin_lock_irqsave(&dev->admin.lock, flags);
	dev->admin.armed = false;
	spin_unlock_irqrestore(&dev->admin.lock, flags);
	wake_up_all(&dev->admin.wait);
}

/* Makes up for a lost doorbell or event, and halts a device that makes no progress. */
void ionic_admin_watch(struct ionic_rdma *dev)
{
	unsigned long timeout = msecs_to_jiffies(READ_ONCE(admin_timeout_ms));
	struct ionic_admin *admin = &dev->admin;
	/* First, since this read also brings in the completions that are under way. */
	bool alive = ionic_nic_alive(dev->nic);
	bool busy, stuck;

	spin_lock_irq(&admin->lock);
	ionic_admin_reap(dev);
	busy = !admin->closed && ionic_ring_used(&admin->aq);
	stuck = busy && time_after(jiffies, admin->progress + timeout);
	if (busy) {
		admin->armed = false;
		ionic_ring_publish(&admin->aq);
	}
	spin_unlock_irq(&admin->lock);

	if (stuck)
		dev_err(dev->nic->dev, "an RDMA admin command timed out\n");
	if (stuck || (busy && !alive))
		ionic_rdma_halt(dev);
}

int ionic_admin_await(struct ionic_rdma *dev, u32 ticket)
{
	u64 deadline = local_clock() + IONIC_ADMIN_SPIN_NS;
	struct ionic_admin *admin = &dev->admin;

	do {
		if (ionic_admin_finished(dev, ticket))
			return 0;
		cpu_relax();
	} while (!need_resched() && local_clock() < deadline);

	while (!wait_event_timeout(admin->wait,
				   ionic_admin_poll(dev, ticket, true) || READ_ONCE(admin->closed),
				   IONIC_COMMAND_SLICE))
		ionic_admin_watch(dev);
	if (ionic_admin_finished(dev, ticket))
		return 0;

	ionic_rdma_halt(dev);		/* someone has begun it; this waits for the end */
	return -EIO;
}

static void ionic_admin_write(struct ionic_admin *admin, struct ionic_command *command)
{
	struct ionic_admin_header header = {
		.opcode = command->opcode,
		.length = cpu_to_le16(command->size),
	};
	size_t slot_size = BIT(IONIC_ADMIN_STRIDE_LOG2);
	size_t first = min(command->size, (u16)(slot_size - sizeof(header)));
	struct ionic_ring *aq = &admin->aq;
	void *slot = ionic_ring_at(aq, aq->head);

	if (command->path) {
		void *copy = ionic_ring_at(&admin->paths, aq->head);
		__le64 address = cpu_to_le64(admin->paths.dma + (copy - admin->paths.base));

		memcpy(copy, command->path->bytes, command->path->size);
		memcpy(command->payload + command->path_offset, &address, sizeof(address));
	}

	/* No command takes more than two slots. */
	memcpy(slot, &header, sizeof(header));
	memcpy(slot + sizeof(header), command->payload, first);
	aq->head++;
	if (first < command->size)
		memcpy(ionic_ring_at(aq, aq->head++), command->payload + first,
		       command->size - first);
}

/* On -EAGAIN the ticket is that of the oldest command, whose end makes room. */
static int ionic_admin_submit(struct ionic_rdma *dev, struct ionic_command *command, bool waited,
			      u32 *ticket)
{
	struct ionic_admin *admin = &dev->admin;
	struct ionic_ring *aq = &admin->aq;
	unsigned long flags;
	int err = 0;

	spin_lock_irqsave(&admin->lock, flags);
	ionic_admin_reap(dev);
	if (admin->closed) {
		err = -EIO;
	} else if (ionic_ring_room(aq) < 2 + (waited ? IONIC_ADMIN_RESERVE : 0)) {
		*ticket = aq->tail;
		err = -EAGAIN;
	} else {
		if (!ionic_ring_used(aq))
			admin->progress = jiffies;
		*ticket = aq->head;
		ionic_admin_write(admin, command);
		admin->pending[*ticket & aq->mask].command = waited ? command : NULL;
		admin->pending[*ticket & aq->mask].slots = aq->head - *ticket;
		ionic_ring_publish(aq);
	}
	spin_unlock_irqrestore(&admin->lock, flags);
	return err;
}

int ionic_admin_post(struct ionic_rdma *dev, struct ionic_command *command, u32 *ticket)
{
	return ionic_admin_submit(dev, command, false, ticket);
}

/* Returns -EIO only if the device is halted, and -EINVAL or -ENOMEM if it refused. */
int ionic_admin_run(struct ionic_rdma *dev, struct ionic_command *command)
{
	u32 ticket;
	int err;

	command->status = IONIC_ADMIN_OK;
	while ((err = ionic_admin_submit(dev, command, true, &ticket)) == -EAGAIN)
		ionic_admin_await(dev, ticket);
	if (err)
		ionic_rdma_halt(dev);
	else
		err = ionic_admin_await(dev, ticket);
	if (err || !command->status)
		return err;

	ibdev_dbg(&dev->ibdev, "admin command %u failed with status %u\n", command->opcode,
		  command->status);
	return command->status == IONIC_ADMIN_TOO_BIG ? -ENOMEM : -EINVAL;
}

/* Cannot fail: a device that will not let go of an object's memory is halted. */
void ionic_admin_destroy(struct ionic_rdma *dev, enum ionic_admin_opcode opcode, u32 id)
{
	struct ionic_admin_destroy destroy = { .id = cpu_to_le32(id) };
	int err = ionic_admin_run(dev, &IONIC_COMMAND(opcode, destroy));

	if (err && err != -EIO) {
		ibdev_err(&dev->ibdev, "the firmware refuses command %u for id %#x\n", opcode, id);
		ionic_rdma_halt(dev);
	}
}

struct ionic_ring *ionic_reply_get(struct ionic_rdma *dev)
{
	mutex_lock(&dev->admin.reply_lock);
	memset(dev->admin.reply.base, 0, 2 * PAGE_SIZE);
	return &dev->admin.reply;
}

void ionic_reply_put(struct ionic_rdma *dev)
{
	mutex_unlock(&dev->admin.reply_lock);
}

/* The caller halts the device before ionic_admin_free(), after a failure too. */
int ionic_admin_start(struct ionic_rdma *dev)
{
	struct ionic_admin *admin = &dev->admin;
	struct ionic_ring *cq = &admin->cq.ring;
	struct ionic_nic *nic = dev->nic;
	int cqid = ionic_queue_id_get(&dev->cq_ids, 0);

	if (cqid < 0)
		return cqid;
	ionic_bind_doorbell(nic, cq, dev->identity->cq.qtype, cqid);
	ionic_bind_doorbell(nic, &admin->aq, dev->identity->aq.qtype,
			    le32_to_cpu(dev->identity->aq.base));

	return ionic_ring_alloc(nic->dev, &admin->aq, IONIC_ADMIN_SLOTS - 1,
				IONIC_ADMIN_STRIDE_LOG2) ?:
	       ionic_ring_alloc(nic->dev, &admin->paths, IONIC_ADMIN_SLOTS - 1, IONIC_PATH_LOG2) ?:
	       ionic_ring_alloc(nic->dev, cq, 2 * IONIC_ADMIN_SLOTS - 1, IONIC_CQE_LOG2) ?:
	       ionic_ring_alloc(nic->dev, &admin->reply, 1, PAGE_SHIFT) ?:
	       ionic_create_control_queue(dev, IONIC_CMD_RDMA_CREATE_CQ, cq,
					  ionic_eq_for(dev, 0, 0)) ?:
	       ionic_create_control_queue(dev, IONIC_CMD_RDMA_CREATE_ADMINQ, &admin->aq, cqid);
}

void ionic_admin_close(struct ionic_rdma *dev)
{
	spin_lock_irq(&dev->admin.lock);
	WRITE_ONCE(dev->admin.closed, true);
	spin_unlock_irq(&dev->admin.lock);
	wake_up_all(&dev->admin.wait);
}

void ionic_admin_free(struct ionic_rdma *dev)
{
	ionic_ring_free(dev->nic->dev, &dev->admin.reply);
	ionic_ring_free(dev->nic->dev, &dev->admin.cq.ring);
	ionic_ring_free(dev->nic->dev, &dev->admin.paths);
	ionic_ring_free(dev->nic->dev, &dev->admin.aq);
}
