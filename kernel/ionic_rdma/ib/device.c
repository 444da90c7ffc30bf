// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Adding, halting and removing the RDMA device, and the limits that it reports. */
#include <linux/delay.h>
#include <linux/module.h>
#include <linux/sizes.h>
#include <net/addrconf.h>

#include "ib/queues.h"

#define IONIC_MAX_FAST_REG	SZ_64K
#define IONIC_FATAL_GRACE_MS	250
/* ib_core takes a PD and a CQ for the GSI QP as soon as we register. */
#define IONIC_GSI_SHARE		1

/* EQs, and the admin queue with its CQ. Only a reset of the LIF destroys them. */
int ionic_create_control_queue(struct ionic_rdma *dev, enum ionic_cmd_opcode opcode,
			       const struct ionic_ring *ring, u32 bound_to)
{
	union ionic_cmd cmd = {};

	atomic64_inc(&dev->ptes);
	cmd.opcode = opcode;
	cmd.rdma_queue.id = cpu_to_le32(ring->id);
	cmd.rdma_queue.bound_to = cpu_to_le32(bound_to);
	cmd.rdma_queue.depth_log2 = ring->depth_log2;
	cmd.rdma_queue.stride_log2 = ring->stride_log2;
	cmd.rdma_queue.ring_addr = cpu_to_le64(ring->dma);
	return ionic_lifq_cmd(dev->nic, &cmd, NULL);
}

/* Drops every RDMA object on the device. Whatever it returns, their DMA has ended. */
static int ionic_rdma_reset(struct ionic_nic *nic)
{
	union ionic_cmd cmd = {};
	int err;

	cmd.opcode = IONIC_CMD_RDMA_RESET_LIF;
	err = ionic_lifq_cmd(nic, &cmd, NULL);
	if (err && ionic_nic_alive(nic))
		err = ionic_devcmd(nic, &cmd, NULL);
	if (err)
		ionic_nic_cut_off(nic, "the firmware does not reset RDMA");
	return err;
}

/*
 * Stops the device for good. Once this returns, in any caller, its objects' memory
 * may be freed. Consumers get a fatal event, and kernel QPs flush.
 */
void ionic_rdma_halt(struct ionic_rdma *dev)
{
	struct ib_event fatal = { .device = &dev->ibdev, .event = IB_EVENT_DEVICE_FATAL };
	struct ionic_qp *qp;
	unsigned long id;

	mutex_lock(&dev->halt_lock);
	if (!dev->halted) {
		ionic_admin_close(dev);
		ionic_rdma_reset(dev->nic);
		WRITE_ONCE(dev->halted, true);

		xa_lock(&dev->qps);
		xa_for_each(&dev->qps, id, qp) {
			ionic_qp_enter(qp, IB_QPS_ERR);
			dev->flushed_consumers |= id != IONIC_GSI_QP && ionic_in_kernel(&qp->sq);
		}
		xa_unlock(&dev->qps);

		if (dev->registered)
			ib_dispatch_event(&fatal);
		ionic_nic_look(dev->nic);
	}
	mutex_unlock(&dev->halt_lock);
}

/* Returns whether the device still works. */
bool ionic_rdma_watch(struct ionic_rdma *dev)
{
	ionic_admin_watch(dev);
	if (READ_ONCE(dev->gsi_lost) && !READ_ONCE(dev->halted)) {
		dev_err(dev->nic->dev, "the GSI QP got a completion that makes no sense\n");
		ionic_rdma_halt(dev);
	}
	return !READ_ONCE(dev->halted);
}

static u64 ionic_page_sizes(const struct ionic_rdma_identity *identity)
{
	u64 sizes = le64_to_cpu(identity->page_sizes) & GENMASK_ULL(31, ilog2(SZ_4K));

	/* A list without a size for the host's own pages cannot be meant: rings need one. */
	return identity->version >= 2 && identity->minor_version >= 1 &&
	       (sizes & (2 * PAGE_SIZE - 1)) ? sizes : IONIC_DEFAULT_PAGE_SIZES;
}

static bool ionic_offers_srqs(const struct ionic_rdma_identity *identity)
{
	return identity->srq.count && (identity->fw_picks_ids & IONIC_FW_PICKS_SRQ_IDS) &&
	       identity->admin_opcodes > IONIC_ADMIN_DESTROY_SRQ;
}

/* Each count is what a user can create on an idle device, after our own share. */
static void ionic_set_counts(struct ionic_rdma *dev, struct ib_device_attr *limits)
{
	u32 udma, qps = 0, cqs = U32_MAX;

	for (udma = 0; udma < dev->nic->udmas; udma++) {
		const struct ionic_ids *pool = &dev->cq_ids.pools[udma];

		qps += ionic_ids_total(&dev->qp_ids.pools[udma]);
		cqs = min(cqs, ionic_ids_total(pool) - pool->used);
	}
	limits->max_ah = ionic_ids_total(&dev->ah_ids);
	limits->max_qp = min_t(u32, qps, limits->max_ah);	/* an RC QP takes an AH id */
	limits->max_cq = cqs - IONIC_GSI_SHARE;
	limits->max_pd = ionic_ids_total(&dev->pd_ids) - IONIC_GSI_SHARE;
	limits->max_mr = ionic_ids_total(&dev->mr_ids);
	limits->max_mw = limits->max_mr;
	limits->max_res_rd_atom = limits->max_qp * IONIC_MAX_READS;

	if (ionic_offers_srqs(dev->identity)) {
		limits->max_srq = min_t(u32, le32_to_cpu(dev->identity->srq.count), INT_MAX);
		limits->max_srq_wr = IONIC_MAX_WRS;
		limits->max_srq_sge = IONIC_SRQ_MAX_SGES;
	}
}

static void ionic_set_limits(struct ionic_rdma *dev)
{
	const struct ionic_rdma_identity *identity = dev->identity;
	/* More than two SGEs may come as a speculative list, which begins later in the WQE. */
	u32 sges = (BIT(identity->max_stride) - IONIC_WQE_SPEC_SGES) / sizeof(struct ionic_sge);
	u32 ptes = le32_to_cpu(identity->ptes);
	struct ib_device_attr *limits = &dev->limits;
	struct ionic_nic *nic = dev->nic;

	ionic_set_counts(dev, limits);
	limits->sys_image_guid = dev->ibdev.node_guid;
	limits->vendor_id = nic->pdev->vendor;
	limits->vendor_part_id = nic->pdev->device;
	limits->hw_ver = readb(&ionic_info(nic)->asic_revision);
	limits->device_cap_flags = IB_DEVICE_MEM_WINDOW | IB_DEVICE_MEM_WINDOW_TYPE_2B |
				   IB_DEVICE_MEM_MGT_EXTENSIONS | IB_DEVICE_RC_RNR_NAK_GEN |
				   IB_DEVICE_PORT_ACTIVE_EVENT | IB_DEVICE_SYS_IMAGE_GUID;
	limits->kernel_cap_flags = IBK_LOCAL_DMA_LKEY;
	limits->page_size_cap = ionic_page_sizes(identity);
	limits->max_mr_size = (u64)max(ptes, 1U) << __fls(limits->page_size_cap);
	limits->max_fast_reg_page_list_len = min_t(u32, ptes / 2, IONIC_MAX_FAST_REG);
	limits->max_qp_wr = IONIC_MAX_WRS;
	limits->max_cqe = IONIC_MAX_CQES;
	limits->max_send_sge = clamp_t(u32, sges, 2, IONIC_MAX_SGES);
	limits->max_recv_sge = limits->max_send_sge;
	limits->max_sge_rd = limits->max_send_sge;
	limits->max_qp_rd_atom = IONIC_MAX_READS;
	limits->max_qp_init_rd_atom = IONIC_MAX_READS;
	limits->atomic_cap = IB_ATOMIC_GLOB;
	limits->max_pkeys = 1;

	if (ionic_has_clock(nic)) {
		const struct ionic_clock *clock = &nic->clock;
		u64 millisecond = (u64)NSEC_PER_MSEC << clock->page->shift;

		limits->timestamp_mask = clock->page->mask;
		limits->hca_core_clock = DIV_ROUND_CLOSEST_ULL(millisecond, clock->nominal_mult);
	}
}

static int ionic_query_device(struct ib_device *ibdev, struct ib_device_attr *attr,
			      struct ib_udata *udata)
{
	*attr = to_ionic(ibdev)->limits;
	return ionic_no_driver_data(udata);
}

static void ionic_get_fw_str(struct ib_device *ibdev, char *text)
{
	ionic_fw_version(to_ionic(ibdev)->nic, text, IB_FW_VERSION_NAME_MAX);
}

static const struct ib_device_ops ionic_device_ops = {
	.owner = THIS_MODULE,
	.driver_id = IONIC_DRIVER_ID,
	.uverbs_abi_ver = IONIC_ABI_VERSION,
	.query_device = ionic_query_device,
	.get_dev_fw_str = ionic_get_fw_str,
};

static int ionic_pools_init(struct ionic_rdma *dev)
{
	const struct ionic_rdma_identity *identity = dev->identity;
	struct ionic_nic *nic = dev->nic;
	u32 ahs = min_t(u32, le32_to_cpu(identity->ahs), FIELD_MAX(IONIC_PATH_AH) + 1);
	u32 mrs = min_t(u32, le32_to_cpu(identity->mrs), FIELD_MAX(IONIC_KEY_INDEX) + 1);
	u32 doorbell_pages = PFN_DOWN(offset_in_page(nic->doorbell_base) +
				      nic->doorbell_pages * IONIC_DOORBELL_PAGE_SIZE);
	int udma, err;

	dev->retired_ahs = kvcalloc(BITS_TO_LONGS(ahs), sizeof(long), GFP_KERNEL);
	if (!dev->retired_ahs)
		return -ENOMEM;

	/* The first doorbell page is ours, and the first key index stands for bus addresses. */
	err = ionic_ids_init(&dev->doorbell_ids, 1, doorbell_pages) ?:
	      ionic_ids_init(&dev->pd_ids, 0, IONIC_MAX_PDS) ?:
	      ionic_ids_init(&dev->mr_ids, 1, mrs) ?:
	      ionic_ids_init(&dev->ah_ids, 0, ahs) ?:
	      ionic_queue_ids_init(&dev->cq_ids, &identity->cq, 0, identity->udma_shift,
				   nic->udmas) ?:
	      ionic_queue_ids_init(&dev->qp_ids, &identity->sq, IONIC_GSI_QP + 1,
				   identity->udma_shift, nic->udmas);
	if (err)
		return err;

	ionic_ids_start_anywhere(&dev->mr_ids);
	for (udma = 0; udma < nic->udmas; udma++)
		ionic_ids_start_anywhere(&dev->qp_ids.pools[udma]);
	return ionic_cmb_init(dev);
}

static void ionic_pools_destroy(struct ionic_rdma *dev)
{
	ionic_cmb_destroy(dev);
	ionic_queue_ids_destroy(&dev->qp_ids);
	ionic_queue_ids_destroy(&dev->cq_ids);
	ionic_ids_destroy(&dev->ah_ids);
	ionic_ids_destroy(&dev->mr_ids);
	ionic_ids_destroy(&dev->pd_ids);
	ionic_ids_destroy(&dev->doorbell_ids);
	kvfree(dev->retired_ahs);
}

static void ionic_set_registered(struct ionic_rdma *dev, bool registered)
{
	mutex_lock(&dev->halt_lock);
	dev->registered = registered;
	mutex_unlock(&dev->halt_lock);
}

static int ionic_register(struct ionic_rdma *dev)
{
	static const struct ib_device_ops *const parts[] = {
		&ionic_device_ops, &ionic_port_ops, &ionic_sysfs_ops, &ionic_context_ops,
		&ionic_mr_ops, &ionic_fastreg_ops, &ionic_ah_ops, &ionic_cq_ops, &ionic_qp_ops,
		&ionic_qp_state_ops, &ionic_post_ops, &ionic_poll_ops,
	};
	struct ib_device *ibdev = &dev->ibdev;
	struct ionic_nic *nic = dev->nic;
	int i, err;

	ibdev->node_type = RDMA_NODE_IB_CA;
	ibdev->phys_port_cnt = 1;
	ibdev->num_comp_vectors = ionic_comp_vectors(dev);
	ibdev->local_dma_lkey = IONIC_DMA_KEY;
	ibdev->dev.parent = nic->dev;
	ibdev->driver_def = ionic_uapi;
	ibdev->uverbs_cmd_mask |= BIT_ULL(IB_USER_VERBS_CMD_REQ_NOTIFY_CQ);
	strscpy(ibdev->node_desc, "AMD Pensando ionic RoCE", sizeof(ibdev->node_desc));
	addrconf_addr_eui48((u8 *)&ibdev->node_guid, nic->netdev->dev_addr);
	ionic_set_limits(dev);

	for (i = 0; i < ARRAY_SIZE(parts); i++)
		ib_set_device_ops(ibdev, parts[i]);
	if (dev->limits.max_srq)
		ib_set_device_ops(ibdev, &ionic_srq_ops);

	err = ib_device_set_netdev(ibdev, nic->netdev, 1) ?: ionic_register_by_name(dev);
	if (err)
		return err;

	/* Most kernels miss the addresses that a netdev gets while its device registers. */
	rdma_roce_rescan_device(ibdev);

	err = ionic_port_events_start(dev);
	if (err)
		ib_unregister_device(ibdev);
	ionic_set_registered(dev, !err);
	return err;
}

/* Undoes as much of ionic_rdma_add() as was done, short of registering. */
static void ionic_rdma_free(struct ionic_rdma *dev)
{
	if (dev->wq)
		destroy_workqueue(dev->wq);
	ionic_rdma_halt(dev);
	ionic_eqs_free(dev);
	ionic_admin_free(dev);
	ionic_counters_destroy(dev);
	ionic_pools_destroy(dev);
	xa_destroy(&dev->srqs);
	xa_destroy(&dev->qps);
	xa_destroy(&dev->cqs);
	ib_dealloc_device(&dev->ibdev);
}

int ionic_rdma_add(struct ionic_nic *nic)
{
	struct ionic_rdma *dev = ib_alloc_device(ionic_rdma, ibdev);
	int err;

	if (!dev)
		return -ENOMEM;
	dev->nic = nic;
	dev->identity = &nic->lif.rdma;
	mutex_init(&dev->halt_lock);
	spin_lock_init(&dev->admin.lock);
	mutex_init(&dev->admin.reply_lock);
	init_waitqueue_head(&dev->admin.wait);
	INIT_WORK(&dev->retire_ahs, ionic_retire_ahs);
	xa_init(&dev->cqs);
	xa_init(&dev->qps);
	xa_init(&dev->srqs);
	/* Storage drivers wait for our flushes while memory is short. */
	dev->wq = alloc_workqueue("ionic-%s", WQ_UNBOUND | WQ_MEM_RECLAIM | WQ_HIGHPRI, 0,
				  pci_name(nic->pdev));

	err = (dev->wq ? 0 : -ENOMEM) ?:
	      ionic_pools_init(dev) ?:
	      ionic_rdma_reset(nic) ?:
	      ionic_eqs_start(dev) ?:
	      ionic_admin_start(dev) ?:
	      ionic_counters_init(dev) ?:
	      (READ_ONCE(dev->halted) ? -EIO : 0) ?:
	      ionic_register(dev);
	if (err) {
		ionic_rdma_free(dev);
		return err;
	}
	nic->rdma = dev;

	/* ib_core carries on if it cannot set up the GSI QP, but then nobody could connect. */
	if (xa_load(&dev->qps, IONIC_GSI_QP) && !READ_ONCE(dev->halted))
		return 0;
	dev_err(nic->dev, "cannot set up the GSI QP\n");
	ionic_rdma_remove(nic);
	return -EIO;
}

static bool ionic_flushed_consumers(struct ionic_rdma *dev)
{
	bool flushed;

	mutex_lock(&dev->halt_lock);
	flushed = dev->flushed_consumers;
	mutex_unlock(&dev->halt_lock);
	return flushed;
}

/* Consumers are told first, and destroy their objects while the device still works. */
void ionic_rdma_remove(struct ionic_nic *nic)
{
	struct ionic_rdma *dev = nic->rdma;

	if (!dev)
		return;
	/* Removed before it has seen the flushes, NVMe waits a minute for a goodbye. */
	if (ionic_flushed_consumers(dev))
		msleep(IONIC_FATAL_GRACE_MS);

	ionic_remember_name(dev);
	ionic_set_registered(dev, false);
	ionic_port_events_stop(dev);
	ib_unregister_device(&dev->ibdev);
	ionic_rdma_free(dev);
	nic->rdma = NULL;
}
