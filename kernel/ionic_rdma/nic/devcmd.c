// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Commands through the registers, for when there is no admin queue. */
#include <linux/delay.h>
#include <linux/module.h>

#include "nic/nic.h"

#define IONIC_RETRY_MS	250

static unsigned int command_timeout_ms = 5000;
module_param(command_timeout_ms, uint, 0644);
MODULE_PARM_DESC(command_timeout_ms,
		 "Restart the function when any other command takes this long (default 5000)");

unsigned long ionic_command_deadline(void)
{
	return jiffies + msecs_to_jiffies(READ_ONCE(command_timeout_ms));
}

u8 ionic_fw_status(const struct ionic_nic *nic)
{
	return pci_channel_offline(nic->pdev) ? IONIC_FW_GONE : readb(&ionic_info(nic)->fw_status);
}

bool ionic_fw_running(const struct ionic_nic *nic, u8 *generation)
{
	u8 status = ionic_fw_status(nic);

	if (generation)
		*generation = FIELD_GET(IONIC_FW_GENERATION, status);
	return status != IONIC_FW_GONE && (status & IONIC_FW_RUNNING);
}

int ionic_status_errno(u8 status)
{
	switch (status) {
	case IONIC_RC_SUCCESS:
		return 0;
	case IONIC_RC_BAD_VERSION:
	case IONIC_RC_BAD_QID:
	case IONIC_RC_BAD_QTYPE:
	case IONIC_RC_BAD_ARGUMENT:
	case IONIC_RC_RANGE:
		return -EINVAL;
	case IONIC_RC_DENIED:
		return -EPERM;
	case IONIC_RC_NOT_FOUND:
		return -ENOENT;
	case IONIC_RC_TRY_AGAIN:
		return -EAGAIN;
	case IONIC_RC_NO_MEMORY:
	case IONIC_RC_NO_SPACE:
		return -ENOMEM;
	case IONIC_RC_BUSY:
		return -EBUSY;
	case IONIC_RC_EXISTS:
		return -EEXIST;
	case IONIC_RC_UNSUPPORTED:
		return -EOPNOTSUPP;
	default:
		return -EIO;
	}
}

static struct ionic_devcmd_regs __iomem *ionic_devcmd_regs(struct ionic_nic *nic)
{
	return nic->regs + IONIC_REGS_DEVCMD;
}

/* Restarted firmware knows nothing of a command, and a device that has gone reads as all ones. */
static bool ionic_fw_unchanged(const struct ionic_nic *nic, u8 generation)
{
	u8 now;

	return ionic_fw_running(nic, &now) && now == generation;
}

/* Runs the command that is in the registers, and returns its status or an errno. */
static int ionic_devcmd_attempt(struct ionic_nic *nic, u8 generation, unsigned long deadline)
{
	struct ionic_devcmd_regs __iomem *regs = ionic_devcmd_regs(nic);

	writel(0, &regs->done);
	writel(1, &regs->doorbell);
	while (ionic_fw_unchanged(nic, generation)) {
		bool late = time_after(jiffies, deadline);

		if (readl(&regs->done) & 1)
			return readb(&regs->comp[offsetof(struct ionic_comp, status)]);
		if (late)
			return -ETIMEDOUT;
		usleep_range(100, 200);
	}
	return -ENXIO;
}

/* The results are the out_size bytes at from, in the completion or the window. */
static int ionic_devcmd_run(struct ionic_nic *nic, const union ionic_cmd *cmd, void *out,
			    const void __iomem *from, size_t out_size)
{
	struct ionic_devcmd_regs __iomem *regs = ionic_devcmd_regs(nic);
	unsigned long deadline = ionic_command_deadline();
	u8 generation;
	int status;

	if (!ionic_fw_running(nic, &generation))
		return -ENXIO;

	memcpy_toio(regs->cmd, cmd, sizeof(*cmd));
	for (;;) {
		status = ionic_devcmd_attempt(nic, generation, deadline);
		if (status != IONIC_RC_TRY_AGAIN ||
		    time_after(jiffies + msecs_to_jiffies(IONIC_RETRY_MS), deadline))
			break;
		msleep(IONIC_RETRY_MS);
	}

	/* Firmware that wakes up late must find nothing but a NOP. */
	writel(0, &regs->doorbell);
	writeb(IONIC_CMD_NOP, regs->cmd);

	if (!status && out_size)
		memcpy_fromio(out, from, out_size);
	if (!ionic_fw_unchanged(nic, generation))
		status = -ENXIO;
	if (status < 0) {
		ionic_nic_cut_off(nic, "a device command got no answer");
		return status;
	}
	if (status)
		dev_err(nic->dev, "device command %u failed with status %d\n", cmd->opcode, status);
	return ionic_status_errno(status);
}

int ionic_devcmd(struct ionic_nic *nic, const union ionic_cmd *cmd, struct ionic_comp *comp)
{
	int err;

	mutex_lock(&nic->devcmd_lock);
	err = ionic_devcmd_run(nic, cmd, comp, ionic_devcmd_regs(nic)->comp,
			       comp ? sizeof(*comp) : 0);
	mutex_unlock(&nic->devcmd_lock);
	return err;
}

/* For commands that take or give data in the window. Either size may be 0. */
int ionic_devcmd_data(struct ionic_nic *nic, const union ionic_cmd *cmd, const void *in,
		      size_t in_size, void *out, size_t out_size)
{
	void __iomem *window = ionic_devcmd_regs(nic)->window;
	int err;

	mutex_lock(&nic->devcmd_lock);
	/* Older firmware writes less than we read, and the rest must count as zero. */
	memset_io(window, 0, out_size);
	memcpy_toio(window, in, in_size);
	err = ionic_devcmd_run(nic, cmd, out, window, out_size);
	mutex_unlock(&nic->devcmd_lock);
	return err;
}

/*
 * For a command that we can do without. It gets a second try, since a refusal costs a
 * feature until the next start. Fails only if the firmware no longer answers.
 */
int ionic_devcmd_optional(struct ionic_nic *nic, const union ionic_cmd *cmd, void *out,
			  size_t out_size)
{
	if (ionic_devcmd_data(nic, cmd, NULL, 0, out, out_size) && ionic_nic_alive(nic))
		ionic_devcmd_data(nic, cmd, NULL, 0, out, out_size);
	return ionic_nic_alive(nic) ? 0 : -EIO;
}
