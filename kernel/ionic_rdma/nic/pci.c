// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* The PCI driver: what a function keeps for as long as it is bound. */
#include <linux/dma-mapping.h>
#include <linux/module.h>
#include <linux/sizes.h>

#include "ionic-model.h"
#include "nic/nic.h"

static int ionic_map_bars(struct ionic_nic *nic)
{
	struct resource *regs;
	int bar, rank = 0;

	for (bar = 0; bar < PCI_STD_NUM_BARS && rank < IONIC_BAR_COUNT; bar++) {
		if (!(pci_resource_flags(nic->pdev, bar) & IORESOURCE_MEM))
			continue;
		nic->bars[rank++] = &nic->pdev->resource[bar];
		if (!devm_request_mem_region(nic->dev, pci_resource_start(nic->pdev, bar),
					     pci_resource_len(nic->pdev, bar), KBUILD_MODNAME))
			return dev_err_probe(nic->dev, -EBUSY, "BAR %d is in use\n", bar);
	}

	regs = nic->bars[IONIC_BAR_REGS];
	if (!nic->bars[IONIC_BAR_DOORBELLS] || resource_size(regs) < IONIC_REGS_MIN_SIZE)
		return dev_err_probe(nic->dev, -ENODEV, "a BAR is missing or too small\n");

	nic->regs = devm_ioremap(nic->dev, regs->start, IONIC_REGS_MIN_SIZE);
	if (!nic->regs)
		return -ENOMEM;

	if (readl(&ionic_info(nic)->signature) != IONIC_SIGNATURE)
		return dev_err_probe(nic->dev, -ENODEV, "the registers have no signature\n");

	/* An earlier kernel may have left it on, and the saved configuration must not have it. */
	ionic_pci_end_dma(nic);
	return 0;
}

static int ionic_set_dma_limits(struct device *dev)
{
	int err = dma_set_mask_and_coherent(dev, DMA_BIT_MASK(IONIC_DMA_BITS));

	/* The device has no limit of its own, but bounce buffers do. */
	dma_set_max_seg_size(dev, min_t(size_t, dma_max_mapping_size(dev), SZ_2G));
	return err;
}

static int ionic_alloc_pages(struct ionic_nic *nic)
{
	nic->port_info = dmam_alloc_coherent(nic->dev, IONIC_INFO_PAGE_SIZE, &nic->port_info_dma,
					     GFP_KERNEL);
	nic->lif_info = dmam_alloc_coherent(nic->dev, IONIC_INFO_PAGE_SIZE, &nic->lif_info_dma,
					    GFP_KERNEL);
	/* A mapping holds its own reference, and so may outlive the driver. */
	nic->clock.page = (void *)devm_get_free_pages(nic->dev, GFP_KERNEL | __GFP_ZERO, 0);
	return nic->port_info && nic->lif_info && nic->clock.page ? 0 : -ENOMEM;
}

static void ionic_free_config(void *config)
{
	kfree(config);
}

/* A copy of our own, since the core's may be taken while the function is away. */
static int ionic_save_config(struct ionic_nic *nic)
{
	int err = pci_save_state(nic->pdev);

	if (err)
		return err;
	nic->config = pci_store_saved_state(nic->pdev);
	return nic->config ? devm_add_action_or_reset(nic->dev, ionic_free_config, nic->config) :
			     -ENOMEM;
}

static bool ionic_pci_answers(struct ionic_nic *nic, u16 *command)
{
	return !pci_read_config_word(nic->pdev, PCI_COMMAND, command) &&
	       !PCI_POSSIBLE_ERROR(*command);
}

/* A function that does not answer is off the bus, and comes back with bus mastering off. */
void ionic_pci_end_dma(struct ionic_nic *nic)
{
	u16 command;

	if (!ionic_pci_answers(nic, &command))
		return;
	pci_clear_master(nic->pdev);
	pci_wait_for_pending_transaction(nic->pdev);
}

/* Whether a stopped function is there. After a reset or a lost link, it gets its BARs back. */
bool ionic_pci_revive(struct ionic_nic *nic)
{
	u16 command;

	if (pci_channel_offline(nic->pdev) || !ionic_pci_answers(nic, &command))
		return false;
	if (!(command & PCI_COMMAND_MEMORY) || ionic_fw_status(nic) == IONIC_FW_GONE) {
		pci_load_saved_state(nic->pdev, nic->config);
		pci_restore_state(nic->pdev);
	}
	return true;
}

static bool ionic_is_model(struct pci_dev *pdev)
{
	u16 capability = pci_find_vsec_capability(pdev, IONIC_PCI_VENDOR, IONIC_MODEL_VSEC_ID);
	u32 signature = 0;

	if (capability)
		pci_read_config_dword(pdev, capability + IONIC_MODEL_SIGNATURE_OFFSET, &signature);
	return signature == IONIC_MODEL_SIGNATURE;
}

static void ionic_remove(struct pci_dev *pdev)
{
	struct ionic_nic *nic = pci_get_drvdata(pdev);

	ionic_nic_down(nic, false);
	ionic_eth_destroy(nic);
}

static int ionic_probe(struct pci_dev *pdev, const struct pci_device_id *id)
{
	struct ionic_nic *nic = devm_kzalloc(&pdev->dev, sizeof(*nic), GFP_KERNEL);
	int err;

	if (!nic)
		return -ENOMEM;
	nic->pdev = pdev;
	nic->dev = &pdev->dev;
	nic->relaxes_order = ionic_is_model(pdev);
	ionic_nic_init(nic);
	pci_set_drvdata(pdev, nic);

	err = pcim_enable_device(pdev) ?:
	      ionic_set_dma_limits(nic->dev) ?:
	      ionic_map_bars(nic) ?:
	      ionic_save_config(nic) ?:
	      ionic_alloc_pages(nic) ?:
	      ionic_eth_create(nic);
	if (err)
		return err;

	err = ionic_nic_up(nic);
	if (err)
		ionic_remove(pdev);
	return err;
}

/* Also for shutdown: the device would write its status pages into the next kernel. */
static void ionic_quiesce(struct pci_dev *pdev)
{
	ionic_nic_down(pci_get_drvdata(pdev), true);
}

static void ionic_restart(struct pci_dev *pdev)
{
	ionic_nic_resume(pci_get_drvdata(pdev));
}

/* A process can cause an error that leaves the link working, so that one resets nothing. */
static pci_ers_result_t ionic_error_detected(struct pci_dev *pdev, pci_channel_state_t state)
{
	if (state == pci_channel_io_normal)
		return PCI_ERS_RESULT_CAN_RECOVER;
	ionic_quiesce(pdev);
	return state == pci_channel_io_frozen ? PCI_ERS_RESULT_NEED_RESET :
						PCI_ERS_RESULT_DISCONNECT;
}

static const struct pci_error_handlers ionic_error_handlers = {
	.error_detected = ionic_error_detected,
	.resume = ionic_restart,
	.reset_prepare = ionic_quiesce,
	.reset_done = ionic_restart,
};

static int ionic_suspend(struct device *dev)
{
	ionic_quiesce(to_pci_dev(dev));
	return 0;
}

static int ionic_wake(struct device *dev)
{
	ionic_restart(to_pci_dev(dev));
	return 0;
}

static DEFINE_SIMPLE_DEV_PM_OPS(ionic_sleep_ops, ionic_suspend, ionic_wake);

/* With no MODULE_DEVICE_TABLE, we never race the in-tree driver for a port at boot. */
static const struct pci_device_id ionic_ids[] = {
	{ PCI_DEVICE(IONIC_PCI_VENDOR, IONIC_PCI_DEVICE_PF) },
	{ PCI_DEVICE(IONIC_PCI_VENDOR, IONIC_PCI_DEVICE_VF) },
	{}
};

static struct pci_driver ionic_driver = {
	.name = KBUILD_MODNAME,
	.id_table = ionic_ids,
	.probe = ionic_probe,
	.remove = ionic_remove,
	.shutdown = ionic_quiesce,
	.err_handler = &ionic_error_handlers,
	.driver.pm = pm_sleep_ptr(&ionic_sleep_ops),
};

static bool take_unbound = true;
module_param(take_unbound, bool, 0444);
MODULE_PARM_DESC(take_unbound, "Take every function that has no driver (default: yes)");

static int __init ionic_init(void)
{
	/* Then only a function whose driver_override names us will match. */
	if (!take_unbound)
		ionic_driver.id_table = NULL;
	return pci_register_driver(&ionic_driver);
}
module_init(ionic_init);

static void __exit ionic_exit(void)
{
	pci_unregister_driver(&ionic_driver);
}
module_exit(ionic_exit);

MODULE_DESCRIPTION("RDMA driver for AMD Pensando ionic NICs");
MODULE_LICENSE("Dual BSD/GPL");
