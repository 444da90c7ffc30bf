/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The PCI function: its identity, BAR 0, interrupt blocks and doorbells. */
#ifndef IONIC_REGS_H
#define IONIC_REGS_H

#include "ionic-layout.h"

#define IONIC_PCI_VENDOR	0x1dd8
#define IONIC_PCI_DEVICE_PF	0x1002
#define IONIC_PCI_DEVICE_VF	0x1003
#define IONIC_DMA_BITS		52

/* A BAR is known by its rank among the memory BARs, not by its number. */
enum ionic_bar {
	IONIC_BAR_REGS,
	IONIC_BAR_DOORBELLS,
	IONIC_BAR_CMB,
	IONIC_BAR_COUNT,
};

#define IONIC_REGS_MIN_SIZE	0x8000
#define IONIC_REGS_INFO		0x0000
#define IONIC_REGS_DEVCMD	0x0800
#define IONIC_REGS_INTERRUPTS	0x2000

#define IONIC_SIGNATURE		0x44455649

enum ionic_asic {
	IONIC_ASIC_NONE,		/* may miss a doorbell */
	IONIC_ASIC_CAPRI,
	IONIC_ASIC_ELBA,		/* may miss a doorbell */
	IONIC_ASIC_GIGLIO,
	IONIC_ASIC_SALINA,
};

#define IONIC_FW_RUNNING	0x01U
#define IONIC_FW_GENERATION	0xf0U
#define IONIC_FW_GONE		0xffU

/* Read-only. */
struct ionic_info_regs {
	__le32 signature;
	__u8 version;
	__u8 asic;
	__u8 asic_revision;
	__u8 fw_status;
	__le32 heartbeat;
	char fw_version[32];		/* not always terminated */
	char serial[32];
	__u8 rsvd[948];
	__le32 ticks_low;		/* reading it latches ticks_high */
	__le32 ticks_high;
};

IONIC_ASSERT_OFFSET(ionic_info_regs, ticks_low, 0x400);

#define IONIC_CMD_SIZE		64
#define IONIC_COMP_SIZE		16
#define IONIC_WINDOW_SIZE	1912

struct ionic_devcmd_regs {
	__le32 doorbell;		/* 1 starts the command */
	__le32 done;			/* the device sets bit 0, last */
	__u8 cmd[IONIC_CMD_SIZE];
	__u8 comp[IONIC_COMP_SIZE];
	__u8 rsvd[48];
	__u8 window[IONIC_WINDOW_SIZE];
};

IONIC_ASSERT_SIZE(ionic_devcmd_regs, 0x800);

#define IONIC_CREDIT_COUNT	0x0000ffffU
#define IONIC_CREDIT_UNMASK	0x00010000U
#define IONIC_CREDIT_RELOAD	0x00020000U
#define IONIC_COALESCE_MAX	63

/* Block n belongs to MSI-X entry n. */
struct ionic_interrupt_regs {
	__le32 coalesce_reload;
	__le32 mask;
	__le32 credits;			/* a write subtracts its count */
	__le32 mask_on_assert;
	__le32 coalesce_timer;
	__u8 rsvd[12];
};

IONIC_ASSERT_SIZE(ionic_interrupt_regs, 32);

/*
 * A doorbell page is an array of little-endian 64-bit registers, indexed by
 * hardware queue type. Page 0 of a LIF is the kernel's.
 */
#define IONIC_DOORBELL_PAGE_SIZE	4096
#define IONIC_DOORBELL_INDEX		0x000000000000ffffULL
#define IONIC_DOORBELL_RING		0x0000000000070000ULL
#define IONIC_DOORBELL_QID		0x0000ffffff000000ULL

enum ionic_doorbell_ring {
	IONIC_RING_INDEX,		/* producer index; for a CQ, consumer index */
	IONIC_RING_ARM_ANY,
	IONIC_RING_ARM_SOLICITED,
	IONIC_RING_SRQ,			/* an SRQ's producer index, on the CQ's register */
};

/* The last 8 bytes of an express WQE are a doorbell with these fields added. */
#define IONIC_EXPRESS_ACTION		0x0000000000f80000ULL
#define IONIC_EXPRESS_QTYPE		0x00ff000000000000ULL
#define IONIC_EXPRESS_SCHEDULE		0x0b

#endif
