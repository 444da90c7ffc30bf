/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* What the identify commands carry in the devcmd window. */
#ifndef IONIC_IDENTITY_H
#define IONIC_IDENTITY_H

#include "ionic-layout.h"

#define IONIC_IDENTIFY_VERSION		2
#define IONIC_LIF_IDENTIFY_VERSION	1
#define IONIC_OS_LINUX			1

struct ionic_driver_identity {
	__le32 os;
	__le32 distribution;
	char distribution_name[128];
	__le32 kernel;
	char kernel_name[32];
	char driver_version[32];
} __packed;

#define IONIC_DEVICE_CAP_DISCOVER_CMB	0x02ULL

struct ionic_device_identity {
	__u8 version;
	__u8 type;
	__u8 rsvd[2];
	__u8 ports;
	__u8 rsvd2[3];
	__le32 lifs;
	__le32 interrupts;
	__le32 doorbell_pages;		/* per LIF */
	__le32 coalesce_mult;
	__le32 coalesce_div;
	__le32 ethernet_eqs;
	__le64 tick_mask;
	__le32 tick_mult;		/* ns = ticks * mult >> shift */
	__le32 tick_shift;
	__le64 capabilities;
} __packed;

IONIC_ASSERT_OFFSET(ionic_device_identity, capabilities, 48);

struct ionic_lif_config {
	__u8 state;
	__u8 rsvd[3];
	char name[16];
	__le32 mtu;
	__u8 mac[6];
	__le16 vlan;
	__le64 features;
	__le32 queue_count[16];		/* by logical type */
	__u8 rsvd2[152];
} __packed;

IONIC_ASSERT_SIZE(ionic_lif_config, 256);

struct ionic_queue_range {
	__u8 qtype;			/* hardware type */
	__u8 rsvd[3];
	__le32 count;
	__le32 base;
} __packed;

#define IONIC_STATS_GLOBAL		0x01
#define IONIC_STATS_PER_QP		0x02
#define IONIC_FW_PICKS_CQ_IDS		0x01
#define IONIC_FW_PICKS_SRQ_IDS		0x02
/* 4 KiB, 2 MiB and 1 GiB: assumed before interface version 2.1. */
#define IONIC_DEFAULT_PAGE_SIZES	0x40201000ULL

struct ionic_rdma_identity {
	__u8 version;
	__u8 qp_opcodes;
	__u8 admin_opcodes;
	__u8 minor_version;
	__le32 ptes;
	__le32 mrs;
	__le32 ahs;
	__u8 max_stride;
	__u8 other_strides[4];
	__u8 dcqcn_profiles;
	__u8 udma_shift;		/* the id bit that names the pipeline; 0: only one */
	__u8 rsvd;
	__le64 page_sizes;
	struct ionic_queue_range aq;
	struct ionic_queue_range sq;
	struct ionic_queue_range rq;
	struct ionic_queue_range cq;
	struct ionic_queue_range eq;
	__le16 stats;
	__u8 rsvd2;
	__u8 rcq_sign_bit;
	/* The rest follows patches that AMD has posted; older firmware leaves it zero. */
	struct ionic_queue_range srq;
	__u8 rsvd3[5];
	__u8 fw_picks_ids;
	__le64 capabilities;
} __packed;

IONIC_ASSERT_OFFSET(ionic_rdma_identity, stats, 92);
IONIC_ASSERT_OFFSET(ionic_rdma_identity, capabilities, 114);

#define IONIC_LIF_CAP_ETHERNET	0x01ULL
#define IONIC_LIF_CAP_RDMA	0x02ULL

struct ionic_lif_identity {
	__le64 capabilities;
	__u8 version;
	__u8 rsvd[3];
	__le32 unicast_filters;		/* in effect, for unicast plus multicast */
	__le32 multicast_filters;
	__le16 rss_entries;
	__le32 min_frame;
	__le32 max_frame;
	__u8 rsvd2[2];
	__le64 tx_timestamp_modes;
	__le64 rx_timestamp_classes;
	__u8 rsvd3[88];
	struct ionic_lif_config config;
	struct ionic_rdma_identity rdma;
} __packed;

IONIC_ASSERT_OFFSET(ionic_lif_identity, rdma, 392);

#define IONIC_QUEUE_HAS_COMP		0x001ULL
#define IONIC_QUEUE_HAS_SG		0x002ULL
#define IONIC_QUEUE_HAS_CMB		0x008ULL
/* On the TX and RX queue, this also speaks for RDMA's SQ and RQ. */
#define IONIC_QUEUE_HAS_EXPRESS		0x400ULL

struct ionic_queue_identity {
	__u8 version;
	__u8 supported_versions;
	__u8 rsvd[6];
	__le64 features;
	__le16 desc_size;
	__le16 comp_size;
	__le16 sg_size;
	__le16 sg_elements;
	__le16 sg_slots;
} __packed;

struct ionic_port_config {
	__le32 speed;			/* Mbit/s */
	__le32 mtu;
	__u8 state;
	__u8 autoneg;
	__u8 fec;
	__u8 pause;
	__u8 loopback;
	__u8 rsvd[243];
} __packed;

IONIC_ASSERT_SIZE(ionic_port_config, 256);

struct ionic_port_identity {
	__u8 version;
	__u8 type;
	__u8 lanes;
	__u8 autoneg;
	__le32 min_frame;
	__le32 max_frame;
	__u8 fec_modes[4];
	__u8 pause_modes[2];
	__u8 loopback_modes[2];
	__le32 speeds[16];
	__u8 rsvd[44];
	struct ionic_port_config config;
} __packed;

IONIC_ASSERT_OFFSET(ionic_port_identity, config, 128);

#define IONIC_CMB_UNIT		0x10000
#define IONIC_CMB_MAX_REGIONS	16

/* Every region is a view of the same memory. */
enum ionic_cmb_kind {
	IONIC_CMB_PLAIN,
	IONIC_CMB_EXPRESS_64,
	IONIC_CMB_EXPRESS_128,
	IONIC_CMB_EXPRESS_256,
	IONIC_CMB_EXPRESS_512,
	IONIC_CMB_KINDS,
};

struct ionic_cmb_region {
	__u8 bar;
	__u8 kind;
	__u8 rsvd[6];
	__le32 start;			/* in IONIC_CMB_UNIT */
	__le32 length;
} __packed;

#define IONIC_CMB_HAS_EXPRESS	0x01

struct ionic_cmb_identity {
	__le32 count;
	__le32 flags;
	struct ionic_cmb_region regions[IONIC_CMB_MAX_REGIONS];
} __packed;

#endif
