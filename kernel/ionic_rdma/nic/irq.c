// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * MSI-X vectors and their interrupt blocks. A block masks itself when it fires,
 * and its handler returns one credit for each entry that it consumed.
 */
#include "nic/nic.h"

#define IONIC_MAX_CREDITS	0x7fffU

static struct ionic_interrupt_regs __iomem *ionic_irq_regs(struct ionic_nic *nic, u32 vector)
{
	return nic->regs + IONIC_REGS_INTERRUPTS + vector * sizeof(struct ionic_interrupt_regs);
}

/* EQs come in groups of one per pipeline: a group for errors, and one for each CPU. */
int ionic_vectors_alloc(struct ionic_nic *nic)
{
	u32 least = IONIC_VECTOR_FIRST_EQ + nic->udmas;
	u32 most = IONIC_VECTOR_FIRST_EQ + min3(nic->udmas * (num_online_cpus() + 1),
						le32_to_cpu(nic->lif.rdma.eq.count),
						(u32)IONIC_MAX_EQS);
	int count = -ENOSPC;

	most = min(most, le32_to_cpu(nic->identity.interrupts));
	if (most >= least)
		count = pci_alloc_irq_vectors(nic->pdev, least, most, PCI_IRQ_MSIX);
	if (count < 0) {
		dev_err(nic->dev, "cannot get %u MSI-X vectors and %u event queues\n", least,
			nic->udmas);
		return count;
	}

	nic->eqs = rounddown(count - IONIC_VECTOR_FIRST_EQ, nic->udmas);
	return 0;
}

u32 ionic_irq_credits(struct ionic_nic *nic, u32 vector)
{
	return FIELD_GET(IONIC_CREDIT_COUNT, readl(&ionic_irq_regs(nic, vector)->credits));
}

void ionic_irq_return(struct ionic_nic *nic, u32 vector, u32 credits, bool unmask)
{
	writel(min(credits, IONIC_MAX_CREDITS) | IONIC_CREDIT_RELOAD |
	       (unmask ? IONIC_CREDIT_UNMASK : 0), &ionic_irq_regs(nic, vector)->credits);
}

/* Leaves the vector unmasked, with no credits from an earlier user. */
int ionic_irq_request(struct ionic_nic *nic, u32 vector, irq_handler_t handler, void *data)
{
	static const char *const kinds[] = { "admin", "txrx", "eq" };
	struct ionic_interrupt_regs __iomem *regs = ionic_irq_regs(nic, vector);
	int err;

	writel(1, &regs->mask);
	writel(1, &regs->mask_on_assert);
	writel(0, &regs->coalesce_reload);
	writel(ionic_irq_credits(nic, vector) | IONIC_CREDIT_RELOAD, &regs->credits);

	err = pci_request_irq(nic->pdev, vector, handler, NULL, data, "ionic-%s-%u@%s",
			      kinds[min_t(u32, vector, IONIC_VECTOR_FIRST_EQ)], vector,
			      pci_name(nic->pdev));
	if (!err)
		writel(0, &regs->mask);
	return err;
}

void ionic_irq_free(struct ionic_nic *nic, u32 vector, void *data)
{
	/* In this order, or a running handler would unmask it again. */
	pci_free_irq(nic->pdev, vector, data);
	writel(1, &ionic_irq_regs(nic, vector)->mask);
}
