// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Starts and stops the function. Probe, removal, a function reset and recovery
 * all take these two paths; the watch decides when recovery is due.
 */
#include "nic/nic.h"

#define IONIC_WATCH_PERIOD	HZ
/* While the function is down, the watch looks more often. */
#define IONIC_RECOVERY_PERIOD	(HZ / 20)
#define IONIC_MIN_RETRY_MS	125U
#define IONIC_MAX_RETRY_MS	64000U

bool ionic_nic_alive(const struct ionic_nic *nic)
{
	u8 generation;

	return !READ_ONCE(nic->broken) && ionic_fw_running(nic, &generation) &&
	       generation == nic->generation;
}

/* Runs the watch now. Callable from any context. */
void ionic_nic_look(struct ionic_nic *nic)
{
	mod_delayed_work(system_long_wq, &nic->watch, 0);
}

/* Ends all DMA without the firmware's help, and asks for a restart. */
void ionic_nic_cut_off(struct ionic_nic *nic, const char *why)
{
	if (!READ_ONCE(nic->broken))
		dev_err(nic->dev, "%s\n", why);
	WRITE_ONCE(nic->broken, true);
	ionic_pci_end_dma(nic);
	wake_up(&nic->lifq.wait);
	ionic_nic_look(nic);
}

static int ionic_plain_devcmd(struct ionic_nic *nic, enum ionic_cmd_opcode opcode)
{
	union ionic_cmd cmd = {};

	cmd.opcode = opcode;
	return ionic_devcmd(nic, &cmd, NULL);
}

static int ionic_port_start(struct ionic_nic *nic)
{
	struct ionic_port_identity port;
	union ionic_cmd cmd = {};
	int err;

	cmd.opcode = IONIC_CMD_PORT_IDENTIFY;
	err = ionic_devcmd_data(nic, &cmd, NULL, 0, &port, sizeof(port));
	if (err)
		return err;

	cmd.opcode = IONIC_CMD_PORT_INIT;
	cmd.port.info_addr = cpu_to_le64(nic->port_info_dma);
	err = ionic_devcmd_data(nic, &cmd, &port.config, sizeof(port.config), NULL, 0);
	if (err)
		return err;

	/* A function that does not own the port may be refused, and can still work. */
	memset(&cmd, 0, sizeof(cmd));
	cmd.opcode = IONIC_CMD_PORT_SETATTR;
	cmd.port.attr = IONIC_PORT_ATTR_STATE;
	cmd.port.value = cpu_to_le32(IONIC_PORT_ADMIN_UP);
	return ionic_devcmd_optional(nic, &cmd, NULL, 0);
}

static int ionic_lif_start(struct ionic_nic *nic)
{
	struct resource *bar = nic->bars[IONIC_BAR_DOORBELLS];
	u64 in_bar = resource_size(bar) / IONIC_DOORBELL_PAGE_SIZE;
	u64 pages = le32_to_cpu(nic->identity.doorbell_pages);
	union ionic_cmd cmd = {};
	struct ionic_comp comp;
	u64 first;
	int err;

	memset(nic->lif_info, 0, IONIC_INFO_PAGE_SIZE);
	cmd.opcode = IONIC_CMD_LIF_INIT;
	cmd.lif.info_addr = cpu_to_le64(nic->lif_info_dma);
	err = ionic_devcmd(nic, &cmd, &comp);
	if (err)
		return err;

	first = le16_to_cpu(comp.index) * pages;
	if (!pages || first >= in_bar) {
		dev_err(nic->dev, "the LIF has no doorbell pages in its BAR\n");
		return -ENODEV;
	}
	nic->doorbell_pages = min3(pages, in_bar - first, U16_MAX + 1ULL);
	nic->doorbell_base = bar->start + first * IONIC_DOORBELL_PAGE_SIZE;
	nic->doorbells = ioremap(nic->doorbell_base, IONIC_DOORBELL_PAGE_SIZE);
	return nic->doorbells ? 0 : -ENOMEM;
}

static int ionic_request_features(struct ionic_nic *nic)
{
	u64 wanted = IONIC_FEATURE_VLAN_INSERT | IONIC_FEATURE_VLAN_STRIP |
		     IONIC_FEATURE_VLAN_FILTER;
	union ionic_cmd cmd = {};
	struct ionic_comp comp;
	int err;

	if (ionic_clock_offered(nic))
		wanted |= IONIC_FEATURE_RDMA_TIMESTAMP;
	cmd.opcode = IONIC_CMD_LIF_SETATTR;
	cmd.lif_attr.attr = IONIC_LIF_ATTR_FEATURES;
	cmd.lif_attr.features = cpu_to_le64(wanted);
	err = ionic_lifq_cmd(nic, &cmd, &comp);
	if (err)
		return err;

	nic->features = wanted & le64_to_cpu(comp.features);
	if (ionic_has_clock(nic))
		ionic_clock_start(nic);
	return 0;
}

/* Undoes as much of ionic_nic_start() as was done. */
static void ionic_nic_stop(struct ionic_nic *nic)
{
	static const u8 resets[] = { IONIC_CMD_LIF_RESET, IONIC_CMD_PORT_RESET, IONIC_CMD_RESET };
	int i;

	ionic_rdma_remove(nic);
	ionic_eth_detach(nic);
	ionic_clock_stop(nic);

	for (i = nic->doorbells ? 0 : 1; i < ARRAY_SIZE(resets); i++)
		if (ionic_plain_devcmd(nic, resets[i]) == -ETIMEDOUT)
			break;
	ionic_pci_end_dma(nic);

	ionic_lifq_stop(nic);
	if (nic->doorbells)
		iounmap(nic->doorbells);
	nic->doorbells = NULL;
	pci_free_irq_vectors(nic->pdev);
	nic->running = false;
}

static int ionic_nic_start(struct ionic_nic *nic)
{
	int err;

	if (!ionic_fw_running(nic, &nic->generation))
		return -ENXIO;
	WRITE_ONCE(nic->broken, false);

	/* The device may still hold addresses from before, so DMA waits for the reset. */
	ionic_pci_end_dma(nic);
	err = ionic_plain_devcmd(nic, IONIC_CMD_RESET);
	if (err)
		return err;
	pci_set_master(nic->pdev);

	err = ionic_identify(nic) ?:
	      ionic_plain_devcmd(nic, IONIC_CMD_INIT) ?:
	      ionic_port_start(nic) ?:
	      ionic_vectors_alloc(nic) ?:
	      ionic_identify_queues(nic) ?:
	      ionic_lif_start(nic) ?:
	      ionic_lifq_start(nic) ?:
	      ionic_request_features(nic) ?:
	      ionic_eth_attach(nic);
	if (err)
		ionic_nic_stop(nic);
	nic->running = !err;
	return err;
}

/* Whether to try a recovery now. Firmware that has been away since a failure gets a new chance. */
static bool ionic_recovery_due(struct ionic_nic *nic)
{
	u8 generation;
	bool ready = (nic->running || ionic_pci_revive(nic)) && ionic_fw_running(nic, &generation);

	if (!ready || generation != nic->generation)
		nic->retry_ms = 0;
	return ready && (!nic->retry_ms || time_after_eq(jiffies, nic->retry_at));
}

/* Brings up whatever is down. Failures are retried less and less often. */
static void ionic_nic_recover(struct ionic_nic *nic)
{
	int err;

	/* RDMA did not come back by itself. It may need a full reset, or the identity was wrong. */
	if (nic->running && nic->retry_ms)
		ionic_nic_stop(nic);

	err = (nic->running ? 0 : ionic_nic_start(nic)) ?: ionic_rdma_add(nic);
	if (!err) {
		nic->retry_ms = 0;
		dev_info(nic->dev, "recovered\n");
		return;
	}
	nic->retry_ms = clamp(2 * nic->retry_ms, IONIC_MIN_RETRY_MS, IONIC_MAX_RETRY_MS);
	nic->retry_at = jiffies + msecs_to_jiffies(nic->retry_ms);
	dev_err(nic->dev, "recovery failed (%pe); next try in %u ms\n", ERR_PTR(err),
		nic->retry_ms);
}

static void ionic_nic_check(struct ionic_nic *nic)
{
	if (nic->rdma && !ionic_rdma_watch(nic->rdma))
		ionic_rdma_remove(nic);
	if (nic->running && !ionic_nic_alive(nic)) {
		ionic_nic_cut_off(nic, "the firmware has stopped or restarted");
		if (nic->rdma)
			ionic_rdma_halt(nic->rdma);
		ionic_nic_stop(nic);
	}
	if (!nic->rdma && ionic_recovery_due(nic))
		ionic_nic_recover(nic);

	if (nic->running) {
		ionic_eth_watch(nic);
		if (ionic_has_clock(nic))
			ionic_clock_update(nic);
	}
}

static unsigned long ionic_watch_delay(const struct ionic_nic *nic)
{
	if (!nic->running)
		return IONIC_RECOVERY_PERIOD;
	if (nic->rdma)
		return IONIC_WATCH_PERIOD;
	return min_t(unsigned long, msecs_to_jiffies(nic->retry_ms), IONIC_WATCH_PERIOD);
}

static void ionic_nic_watch(struct work_struct *work)
{
	struct ionic_nic *nic = container_of(work, struct ionic_nic, watch.work);

	mutex_lock(&nic->lifecycle);
	if (nic->wanted) {
		ionic_nic_check(nic);
		queue_delayed_work(system_long_wq, &nic->watch, ionic_watch_delay(nic));
	}
	mutex_unlock(&nic->lifecycle);
}

void ionic_nic_init(struct ionic_nic *nic)
{
	mutex_init(&nic->devcmd_lock);
	mutex_init(&nic->lifq.lock);
	init_waitqueue_head(&nic->lifq.wait);
	mutex_init(&nic->clock.lock);
	mutex_init(&nic->lifecycle);
	INIT_DELAYED_WORK(&nic->watch, ionic_nic_watch);
}

/* Leaves it to the watch to bring the function up, and to keep it so. */
void ionic_nic_resume(struct ionic_nic *nic)
{
	mutex_lock(&nic->lifecycle);
	nic->wanted = true;
	nic->retry_ms = 0;
	mutex_unlock(&nic->lifecycle);
	ionic_nic_look(nic);
}

/* After a failure too, the caller ends with ionic_nic_down(). */
int ionic_nic_up(struct ionic_nic *nic)
{
	int err;

	mutex_lock(&nic->lifecycle);
	err = ionic_nic_start(nic) ?: ionic_rdma_add(nic);
	mutex_unlock(&nic->lifecycle);
	if (!err)
		ionic_nic_resume(nic);
	return err;
}

/* Abruptly, RDMA consumers get a fatal event, and no chance to take leave of their peers. */
void ionic_nic_down(struct ionic_nic *nic, bool abruptly)
{
	mutex_lock(&nic->lifecycle);
	nic->wanted = false;
	if (nic->rdma && (abruptly || !ionic_nic_alive(nic)))
		ionic_rdma_halt(nic->rdma);
	if (nic->running)
		ionic_nic_stop(nic);
	mutex_unlock(&nic->lifecycle);
	cancel_delayed_work_sync(&nic->watch);
}
