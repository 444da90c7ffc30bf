// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Asks the firmware what it offers, and refuses what we could not work with. */
#include <linux/if_vlan.h>
#include <linux/utsname.h>

#include "nic/nic.h"

/* A ring of the largest WQEs then still fits a descriptor's 32-bit size. */
#define IONIC_MAX_STRIDE_LOG2	12
#define IONIC_MAX_QUEUE_ID	FIELD_MAX(IONIC_CQE_QID)

static int ionic_identify_device(struct ionic_nic *nic)
{
	struct ionic_driver_identity driver = { .os = cpu_to_le32(IONIC_OS_LINUX) };
	union ionic_cmd cmd = {};

	cmd.opcode = IONIC_CMD_IDENTIFY;
	cmd.identify.version = IONIC_IDENTIFY_VERSION;
	strscpy(driver.driver_version, init_utsname()->release, sizeof(driver.driver_version));
	return ionic_devcmd_data(nic, &cmd, &driver, sizeof(driver), &nic->identity,
				 sizeof(nic->identity));
}

static int ionic_identify_lif(struct ionic_nic *nic)
{
	union ionic_cmd cmd = {};

	cmd.opcode = IONIC_CMD_LIF_IDENTIFY;
	cmd.lif_identify.version = IONIC_LIF_IDENTIFY_VERSION;
	return ionic_devcmd_data(nic, &cmd, NULL, 0, &nic->lif, sizeof(nic->lif));
}

/* Without the command, the whole BAR is plain memory. If it fails, we do without a CMB. */
static int ionic_identify_cmb(struct ionic_nic *nic)
{
	struct resource *bar = nic->bars[IONIC_BAR_CMB];
	union ionic_cmd cmd = {};

	memset(&nic->cmb, 0, sizeof(nic->cmb));
	if (!bar)
		return 0;

	if (le64_to_cpu(nic->identity.capabilities) & IONIC_DEVICE_CAP_DISCOVER_CMB) {
		cmd.opcode = IONIC_CMD_DISCOVER_CMB;
		return ionic_devcmd_optional(nic, &cmd, &nic->cmb, sizeof(nic->cmb));
	}
	nic->cmb.count = cpu_to_le32(1);
	nic->cmb.regions[0].length = cpu_to_le32(resource_size(bar) / IONIC_CMB_UNIT);
	return 0;
}

static bool ionic_range_fits(const struct ionic_queue_range *range, u32 least)
{
	u64 count = le32_to_cpu(range->count);

	return count >= least && count + le32_to_cpu(range->base) <= IONIC_MAX_QUEUE_ID + 1ULL;
}

/* Returns what is wrong with the identity, if anything. */
static const char *ionic_identity_fault(const struct ionic_nic *nic)
{
	const struct ionic_rdma_identity *rdma = &nic->lif.rdma;

	if (!(le64_to_cpu(nic->lif.capabilities) & IONIC_LIF_CAP_RDMA))
		return "this function has no RDMA";
	if (rdma->version < 1 || rdma->version > 2)
		return "unknown RDMA interface version";
	if (rdma->admin_opcodes <= IONIC_ADMIN_DESTROY_AH ||
	    (rdma->version == 1 && rdma->qp_opcodes < IONIC_V1_OPCODES))
		return "too few opcodes";
	if (rdma->max_stride < IONIC_WQE_MIN_LOG2 || rdma->max_stride > IONIC_MAX_STRIDE_LOG2)
		return "impossible WQE size";
	if (!ionic_range_fits(&rdma->aq, 1) || !ionic_range_fits(&rdma->eq, 1) ||
	    !ionic_range_fits(&rdma->sq, 3) || !ionic_range_fits(&rdma->cq, 3) ||
	    le32_to_cpu(rdma->mrs) < 2 || !rdma->ahs)
		return "impossible object counts";
	if (rdma->udma_shift >= fls(IONIC_MAX_QUEUE_ID) || rdma->sq.base || rdma->eq.base ||
	    (rdma->udma_shift && !IS_ALIGNED(le32_to_cpu(rdma->cq.base), 2U << rdma->udma_shift)))
		return "unknown layout of queue ids";
	if (le32_to_cpu(nic->lif.max_frame) < ETH_MIN_MTU + VLAN_ETH_HLEN)
		return "impossible frame size";
	return NULL;
}

int ionic_identify(struct ionic_nic *nic)
{
	const struct ionic_rdma_identity *rdma = &nic->lif.rdma;
	const char *fault;
	u32 ids;
	int err;

	err = ionic_identify_device(nic) ?: ionic_identify_lif(nic);
	if (err)
		return err;

	fault = ionic_identity_fault(nic);
	if (fault) {
		dev_err(nic->dev, "unusable firmware identity: %s\n", fault);
		return -ENODEV;
	}

	/* The second pipeline is of use only if some ids lie on it. */
	ids = min(le32_to_cpu(rdma->sq.count), le32_to_cpu(rdma->cq.count));
	nic->udmas = rdma->udma_shift && ids > BIT(rdma->udma_shift) ? 2 : 1;

	return ionic_identify_cmb(nic);
}

/* A queue type that cannot be identified has version 0 and no extras. */
int ionic_identify_queues(struct ionic_nic *nic)
{
	static const u8 versions[IONIC_QTYPE_COUNT] = {
		[IONIC_QTYPE_RX] = 2,
		[IONIC_QTYPE_TX] = 3,
	};
	union ionic_cmd cmd = {};
	int type, err = 0;

	memset(nic->queues, 0, sizeof(nic->queues));
	cmd.opcode = IONIC_CMD_Q_IDENTIFY;
	for (type = 0; type < IONIC_QTYPE_COUNT && !err; type++) {
		cmd.queue_identify.qtype = type;
		cmd.queue_identify.version = versions[type];
		err = ionic_devcmd_optional(nic, &cmd, &nic->queues[type], sizeof(nic->queues[0]));
	}
	return err;
}

void ionic_fw_version(const struct ionic_nic *nic, char *text, size_t size)
{
	char version[sizeof(ionic_info(nic)->fw_version) + 1] = {};

	memcpy_fromio(version, ionic_info(nic)->fw_version, sizeof(version) - 1);
	strscpy(text, version, size);
}
