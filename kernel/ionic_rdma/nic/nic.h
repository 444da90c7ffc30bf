/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * The PCI function, which the netdev and the RDMA device both stand on.
 *
 * Memory that the device may write is freed only after a command has confirmed
 * that it no longer will, or after ionic_nic_cut_off(). A command that fails to
 * answer makes that call itself, so its caller may free whatever the outcome.
 */
#ifndef IONIC_NIC_H
#define IONIC_NIC_H

#include <linux/interrupt.h>
#include <linux/pci.h>
#include <linux/ptp_clock_kernel.h>
#include <linux/workqueue.h>

#include "compat.h"
#include "ionic-admin.h"
#include "ionic-clock.h"
#include "ionic-commands.h"
#include "ionic-ethernet.h"
#include "ionic-queues.h"
#include "ring.h"

/* How often a sleeping waiter looks whether the firmware is still there. */
#define IONIC_COMMAND_SLICE	(HZ / 10)
#define IONIC_MAX_EQS		32

enum ionic_vector {
	IONIC_VECTOR_LIFQ,
	IONIC_VECTOR_TXRX,
	IONIC_VECTOR_FIRST_EQ,
};

/* The Ethernet admin queue and the notify queue. */
struct ionic_lifq {
	struct mutex lock;		/* one command at a time */
	struct ionic_ring commands;
	struct ionic_ring comps;
	wait_queue_head_t wait;
	struct ionic_ring events;
	u64 last_event;
};

struct ionic_clock {
	struct mutex lock;		/* writing the page, and telling the device */
	struct ionic_clock_page *page;
	u32 nominal_mult;
	struct ptp_clock_info info;
	struct ptp_clock *ptp;
};

struct ionic_nic {
	struct pci_dev *pdev;
	struct device *dev;
	struct resource *bars[IONIC_BAR_COUNT];
	struct pci_saved_state *config;	/* as probe found it */
	void __iomem *regs;
	struct mutex devcmd_lock;	/* the devcmd registers and their window */

	struct ionic_port_info *port_info;
	dma_addr_t port_info_dma;
	struct ionic_lif_info *lif_info;
	dma_addr_t lif_info_dma;
	struct ionic_clock clock;
	struct net_device *netdev;

	/* Read anew at each start, since new firmware may differ. */
	u8 generation;
	struct ionic_device_identity identity;
	struct ionic_lif_identity lif;
	struct ionic_queue_identity queues[IONIC_QTYPE_COUNT];
	struct ionic_cmb_identity cmb;
	u64 features;			/* as granted */
	bool relaxes_order;		/* of single regions; only the model does */
	u32 udmas;
	u32 eqs;
	phys_addr_t doorbell_base;
	u32 doorbell_pages;
	u64 __iomem *doorbells;		/* the kernel's page */
	struct ionic_lifq lifq;

	struct mutex lifecycle;		/* starting, stopping, and the fields below */
	struct delayed_work watch;
	bool wanted;
	bool running;
	u32 retry_ms;			/* the wait after the last failed recovery, or 0 */
	unsigned long retry_at;
	struct ionic_rdma *rdma;
	char rdma_name[IB_DEVICE_NAME_MAX];
	u64 rdma_net_cookie;

	bool broken;			/* set from any context; asks for a restart */
};

static inline struct ionic_info_regs __iomem *ionic_info(const struct ionic_nic *nic)
{
	return nic->regs + IONIC_REGS_INFO;
}

/* For queues of the RDMA side too. The page has a register for any 8-bit type. */
static inline void ionic_bind_doorbell(const struct ionic_nic *nic, struct ionic_ring *ring,
				       u8 qtype, u32 id)
{
	ring->doorbell = nic->doorbells + qtype;
	ring->id = id;
}

/* Whether the device has written the tail of an Ethernet completion ring. */
static inline bool ionic_comp_ready(const struct ionic_ring *ring)
{
	const struct ionic_comp *comp = ionic_ring_at(ring, ring->tail);

	if (!!(READ_ONCE(comp->color) & IONIC_COMP_COLOR) != ionic_ring_color(ring, ring->tail))
		return false;
	dma_rmb();			/* the colour vouches for the rest */
	return true;
}

/* pci.c */
void ionic_pci_end_dma(struct ionic_nic *nic);
bool ionic_pci_revive(struct ionic_nic *nic);

/* devcmd.c */
unsigned long ionic_command_deadline(void);
u8 ionic_fw_status(const struct ionic_nic *nic);
bool ionic_fw_running(const struct ionic_nic *nic, u8 *generation);
int ionic_status_errno(u8 status);
int ionic_devcmd(struct ionic_nic *nic, const union ionic_cmd *cmd, struct ionic_comp *comp);
int ionic_devcmd_data(struct ionic_nic *nic, const union ionic_cmd *cmd, const void *in,
		      size_t in_size, void *out, size_t out_size);
int ionic_devcmd_optional(struct ionic_nic *nic, const union ionic_cmd *cmd, void *out,
			  size_t out_size);

/* identity.c */
int ionic_identify(struct ionic_nic *nic);
int ionic_identify_queues(struct ionic_nic *nic);
void ionic_fw_version(const struct ionic_nic *nic, char *text, size_t size);

/* irq.c */
int ionic_vectors_alloc(struct ionic_nic *nic);
int ionic_irq_request(struct ionic_nic *nic, u32 vector, irq_handler_t handler, void *data);
void ionic_irq_free(struct ionic_nic *nic, u32 vector, void *data);
u32 ionic_irq_credits(struct ionic_nic *nic, u32 vector);
void ionic_irq_return(struct ionic_nic *nic, u32 vector, u32 credits, bool unmask);

/* lifq.c */
int ionic_lifq_start(struct ionic_nic *nic);
void ionic_lifq_stop(struct ionic_nic *nic);
int ionic_lifq_cmd(struct ionic_nic *nic, const union ionic_cmd *cmd, struct ionic_comp *comp);
int ionic_queue_init(struct ionic_nic *nic, enum ionic_queue_type type, u16 flags,
		     struct ionic_ring *ring, dma_addr_t comps, dma_addr_t sgs);

/* clock.c */
bool ionic_clock_offered(const struct ionic_nic *nic);
void ionic_clock_start(struct ionic_nic *nic);
void ionic_clock_stop(struct ionic_nic *nic);
void ionic_clock_update(struct ionic_nic *nic);

static inline bool ionic_has_clock(const struct ionic_nic *nic)
{
	return nic->features & IONIC_FEATURE_RDMA_TIMESTAMP;
}

/* lifecycle.c */
void ionic_nic_init(struct ionic_nic *nic);
int ionic_nic_up(struct ionic_nic *nic);
void ionic_nic_resume(struct ionic_nic *nic);
void ionic_nic_down(struct ionic_nic *nic, bool abruptly);
bool ionic_nic_alive(const struct ionic_nic *nic);
void ionic_nic_cut_off(struct ionic_nic *nic, const char *why);
void ionic_nic_look(struct ionic_nic *nic);

/* What the life cycle calls in eth/ and ib/. */
int ionic_eth_create(struct ionic_nic *nic);
void ionic_eth_destroy(struct ionic_nic *nic);
int ionic_eth_attach(struct ionic_nic *nic);
void ionic_eth_detach(struct ionic_nic *nic);
void ionic_eth_watch(struct ionic_nic *nic);
int ionic_rdma_add(struct ionic_nic *nic);
void ionic_rdma_remove(struct ionic_nic *nic);
void ionic_rdma_halt(struct ionic_rdma *dev);
bool ionic_rdma_watch(struct ionic_rdma *dev);

#endif
