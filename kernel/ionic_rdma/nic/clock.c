// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Maps the device's free-running ticks to time. The mapping lives in the page that
 * user space reads. It starts from the system's time, and is steered as a PTP clock.
 */
#include <linux/ktime.h>

#include "nic/nic.h"

/* A step of this many ticks cannot overflow when multiplied. */
#define IONIC_CLOCK_STEP	BIT_ULL(31)
#define IONIC_CLOCK_MAX_SHIFT	32
/* Fine enough to steer by 60 ppb, yet user space can convert a timestamp that is minutes old. */
#define IONIC_CLOCK_FINE_MULT	BIT(24)
#define IONIC_CLOCK_MAX_PPB	100000000

bool ionic_clock_offered(const struct ionic_nic *nic)
{
	return (le64_to_cpu(nic->lif.config.features) & IONIC_FEATURE_RDMA_TIMESTAMP) &&
	       (s32)le32_to_cpu(nic->identity.tick_mult) > 0 && nic->identity.tick_mask &&
	       le32_to_cpu(nic->identity.tick_shift) <= IONIC_CLOCK_MAX_SHIFT;
}

static u64 ionic_clock_ticks(struct ionic_nic *nic, struct ptp_system_timestamp *bracket)
{
	struct ionic_info_regs __iomem *info = ionic_info(nic);
	u32 before, low, high;

	/* Right whether or not reading the low half latches the high one. */
	readl(&info->ticks_low);
	before = readl(&info->ticks_high);
	ptp_read_system_prets(bracket);
	low = readl(&info->ticks_low);
	ptp_read_system_postts(bracket);
	high = readl(&info->ticks_high);
	if (high != before) {
		low = readl(&info->ticks_low);
		ptp_read_system_postts(bracket);
	}
	return (u64)high << 32 | low;
}

/* Takes the lock, and returns the mapping as of now. */
static struct ionic_clock_page ionic_clock_begin(struct ionic_nic *nic,
						 struct ptp_system_timestamp *bracket)
{
	struct ionic_clock_page now;
	u64 ticks, elapsed;

	mutex_lock(&nic->clock.lock);
	now = *nic->clock.page;
	ticks = ionic_clock_ticks(nic, bracket);
	for (elapsed = (ticks - now.ticks) & now.mask; elapsed;) {
		u64 step = min(elapsed, IONIC_CLOCK_STEP);
		u64 scaled = step * now.mult + now.fraction;

		now.nanoseconds += scaled >> now.shift;
		now.fraction = scaled & (BIT_ULL(now.shift) - 1);
		elapsed -= step;
	}
	now.ticks = ticks;
	return now;
}

/* Tells user space and the device, and drops the lock. */
static int ionic_clock_commit(struct ionic_nic *nic, struct ionic_clock_page *next)
{
	struct ionic_clock_page *page = nic->clock.page;
	union ionic_cmd cmd = {};
	int err;

	next->sequence = page->sequence + 1;
	preempt_disable();		/* readers give up after a few tries */
	WRITE_ONCE(page->sequence, next->sequence);
	smp_wmb();			/* they see the odd sequence before any change */
	*page = *next;
	smp_wmb();			/* and every change before the even one */
	WRITE_ONCE(page->sequence, next->sequence + 1);
	preempt_enable();

	cmd.opcode = IONIC_CMD_LIF_SETPHC;
	cmd.set_clock.ticks = cpu_to_le64(next->ticks);
	cmd.set_clock.nanoseconds = cpu_to_le64(next->nanoseconds);
	cmd.set_clock.fraction = cpu_to_le64(next->fraction);
	cmd.set_clock.mult = cpu_to_le32(next->mult);
	cmd.set_clock.shift = cpu_to_le32(next->shift);
	err = ionic_lifq_cmd(nic, &cmd, NULL);
	mutex_unlock(&nic->clock.lock);
	return err;
}

void ionic_clock_update(struct ionic_nic *nic)
{
	struct ionic_clock_page now = ionic_clock_begin(nic, NULL);

	ionic_clock_commit(nic, &now);
}

static struct ionic_nic *ionic_clock_owner(struct ptp_clock_info *info)
{
	return container_of(info, struct ionic_nic, clock.info);
}

static int ionic_clock_get(struct ptp_clock_info *info, struct timespec64 *time,
			   struct ptp_system_timestamp *bracket)
{
	struct ionic_nic *nic = ionic_clock_owner(info);

	*time = ns_to_timespec64(ionic_clock_begin(nic, bracket).nanoseconds);
	mutex_unlock(&nic->clock.lock);
	return ionic_nic_alive(nic) ? 0 : -EIO;	/* or the ticks were not ours */
}

static int ionic_clock_set(struct ptp_clock_info *info, const struct timespec64 *time)
{
	struct ionic_clock_page now = ionic_clock_begin(ionic_clock_owner(info), NULL);

	now.nanoseconds = timespec64_to_ns(time);
	return ionic_clock_commit(ionic_clock_owner(info), &now);
}

static int ionic_clock_shift(struct ptp_clock_info *info, s64 nanoseconds)
{
	struct ionic_clock_page now = ionic_clock_begin(ionic_clock_owner(info), NULL);

	now.nanoseconds += nanoseconds;
	return ionic_clock_commit(ionic_clock_owner(info), &now);
}

static int ionic_clock_steer(struct ptp_clock_info *info, long scaled_ppm)
{
	struct ionic_nic *nic = ionic_clock_owner(info);
	struct ionic_clock_page now = ionic_clock_begin(nic, NULL);
	s64 nominal = nic->clock.nominal_mult;

	now.mult = nominal + div_s64(nominal * scaled_ppm_to_ppb(scaled_ppm), NSEC_PER_SEC);
	return ionic_clock_commit(nic, &now);
}

/* Completions get their timestamps even if the PTP clock cannot be had. */
void ionic_clock_start(struct ionic_nic *nic)
{
	struct ionic_clock *clock = &nic->clock;
	struct ionic_clock_page first = {
		.mult = le32_to_cpu(nic->identity.tick_mult),
		.shift = le32_to_cpu(nic->identity.tick_shift),
		/* Completions carry no more bits than these. */
		.mask = le64_to_cpu(nic->identity.tick_mask) & FIELD_MAX(IONIC_CQE_TICKS),
		.period = NSEC_PER_SEC,
	};

	for (; first.mult < IONIC_CLOCK_FINE_MULT && first.shift < IONIC_CLOCK_MAX_SHIFT;
	     first.shift++)
		first.mult *= 2;
	clock->nominal_mult = first.mult;

	mutex_lock(&clock->lock);
	first.ticks = ionic_clock_ticks(nic, NULL);
	first.nanoseconds = ktime_get_real_ns();
	ionic_clock_commit(nic, &first);

	clock->info = (struct ptp_clock_info){
		.owner = THIS_MODULE,
		.name = "ionic",
		.max_adj = IONIC_CLOCK_MAX_PPB,
		.gettimex64 = ionic_clock_get,
		.settime64 = ionic_clock_set,
		.adjtime = ionic_clock_shift,
		.adjfine = ionic_clock_steer,
	};
	clock->ptp = ptp_clock_register(&clock->info, nic->dev);
	if (IS_ERR(clock->ptp))
		dev_warn(nic->dev, "no PTP clock: %pe\n", clock->ptp);
}

void ionic_clock_stop(struct ionic_nic *nic)
{
	if (!IS_ERR_OR_NULL(nic->clock.ptp))
		ptp_clock_unregister(nic->clock.ptp);
	nic->clock.ptp = NULL;
}
