// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Maps the device's ticks to wall-clock time. The mapping lives in the page that
 * user space reads, and only the life cycle writes it.
 */
#include <linux/ktime.h>

#include "nic/nic.h"

/* A step of this many ticks cannot overflow when multiplied. */
#define IONIC_CLOCK_STEP	BIT_ULL(31)

bool ionic_clock_offered(const struct ionic_nic *nic)
{
	return (le64_to_cpu(nic->lif.config.features) & IONIC_FEATURE_RDMA_TIMESTAMP) &&
	       nic->identity.tick_mult && nic->identity.tick_mask &&
	       le32_to_cpu(nic->identity.tick_shift) <= 32;
}

static u64 ionic_clock_read(struct ionic_nic *nic)
{
	struct ionic_info_regs __iomem *info = ionic_info(nic);
	u32 before, low, high;

	/* Right whether or not reading the low half latches the high one. */
	readl(&info->ticks_low);
	before = readl(&info->ticks_high);
	low = readl(&info->ticks_low);
	high = readl(&info->ticks_high);
	if (high != before)
		low = readl(&info->ticks_low);
	return (u64)high << 32 | low;
}

static void ionic_clock_publish(struct ionic_nic *nic, struct ionic_clock_page *next)
{
	struct ionic_clock_page *page = nic->clock;
	union ionic_cmd cmd = {};

	next->sequence = page->sequence + 1;
	WRITE_ONCE(page->sequence, next->sequence);
	smp_wmb();			/* readers see the odd sequence before any change */
	*page = *next;
	smp_wmb();			/* and every change before the even one */
	WRITE_ONCE(page->sequence, next->sequence + 1);

	cmd.opcode = IONIC_CMD_LIF_SETPHC;
	cmd.set_clock.ticks = cpu_to_le64(next->ticks);
	cmd.set_clock.nanoseconds = cpu_to_le64(next->nanoseconds);
	cmd.set_clock.fraction = cpu_to_le64(next->fraction);
	cmd.set_clock.mult = cpu_to_le32(next->mult);
	cmd.set_clock.shift = cpu_to_le32(next->shift);
	ionic_lifq_cmd(nic, &cmd, NULL);
}

void ionic_clock_start(struct ionic_nic *nic)
{
	struct ionic_clock_page next = {
		.mult = le32_to_cpu(nic->identity.tick_mult),
		.shift = le32_to_cpu(nic->identity.tick_shift),
		/* Completions carry no more bits than these. */
		.mask = le64_to_cpu(nic->identity.tick_mask) & FIELD_MAX(IONIC_CQE_TICKS),
		.period = NSEC_PER_SEC,
	};

	next.ticks = ionic_clock_read(nic);
	next.nanoseconds = ktime_get_real_ns();
	ionic_clock_publish(nic, &next);
}

void ionic_clock_update(struct ionic_nic *nic)
{
	struct ionic_clock_page next = *nic->clock;
	u64 now = ionic_clock_read(nic);
	u64 elapsed = (now - next.ticks) & next.mask;

	while (elapsed) {
		u64 step = min(elapsed, IONIC_CLOCK_STEP);
		u64 scaled = step * next.mult + next.fraction;

		next.nanoseconds += scaled >> next.shift;
		next.fraction = scaled & (BIT_ULL(next.shift) - 1);
		elapsed -= step;
	}
	next.ticks = now;
	ionic_clock_publish(nic, &next);
}
