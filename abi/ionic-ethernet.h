/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The Ethernet side in host memory: status pages, events and descriptors. */
#ifndef IONIC_ETHERNET_H
#define IONIC_ETHERNET_H

#include "ionic-identity.h"

/* Firmware releases differ in how much of a status page they write. */
#define IONIC_INFO_PAGE_SIZE	4096

#define IONIC_LINK_UP		1
#define IONIC_LINK_DOWN		2
#define IONIC_MODULE_READ	3
#define IONIC_MEDIUM_COPPER	1
#define IONIC_MODULE_400G_CR4	9

struct ionic_port_info {
	struct ionic_port_config config;
	__le32 id;
	__le32 speed;
	__u8 link;
	__le16 link_down_count;
	__u8 fec;
	__u8 rsvd[48];
	__u8 module_state;
	__u8 medium;
	__le16 module_kind;
} __packed;

IONIC_ASSERT_OFFSET(ionic_port_info, module_state, 316);

enum ionic_cast {
	IONIC_UNICAST,
	IONIC_MULTICAST,
	IONIC_BROADCAST,
	IONIC_CASTS,
};

struct ionic_traffic {
	__le64 bytes;
	__le64 packets;
};

struct ionic_frame_counters {
	struct ionic_traffic cast[IONIC_CASTS];
	__le64 dma_errors;		/* only among the dropped */
	__le64 rsvd;
};

struct ionic_rdma_counters {
	struct ionic_traffic unicast;
	struct ionic_traffic multicast;
	__le64 cnps;
	__le64 ecn_marked;		/* only on receive */
	__le64 rsvd[2];
};

struct ionic_lif_stats {
	struct ionic_frame_counters rx;
	struct ionic_frame_counters rx_dropped;
	struct ionic_frame_counters tx;
	struct ionic_frame_counters tx_dropped;
	__le64 rx_queue_disabled;
	__le64 rx_queue_empty;
	__le64 rx_queue_error;
	__le64 rx_desc_fetch_error;
	__le64 rx_desc_data_error;
	__le64 rsvd[3];
	__le64 tx_queue_disabled;
	__le64 tx_queue_error;
	__le64 tx_desc_fetch_error;
	__le64 tx_desc_data_error;
	__le64 tx_queue_empty;
	__le64 rsvd2[3];
	struct ionic_rdma_counters rdma_tx;
	struct ionic_rdma_counters rdma_rx;
};

struct ionic_lif_info {
	struct ionic_lif_config config;
	__le64 last_event;
	__u8 port;
	__u8 rsvd;
	__le16 link;			/* the only source of carrier */
	__le32 speed;
	__le16 link_down_count;
	__u8 rsvd2[46];
	struct ionic_lif_stats stats;
};

IONIC_ASSERT_OFFSET(ionic_lif_info, stats.rdma_tx, 704);

/* Events follow the notify queue's unused descriptors, on the next page. */
#define IONIC_NOTIFY_DESC_SIZE	4
#define IONIC_NOTIFY_LINK	1
#define IONIC_NOTIFY_RESET	2

struct ionic_notify_event {
	__le64 id;			/* grows from 1; written last */
	__le16 code;
	__le16 link;
	__le32 speed;
	__u8 rsvd[48];
};

IONIC_ASSERT_SIZE(ionic_notify_event, 64);

#define IONIC_TX_FLAGS		0x000000000000000fULL
#define IONIC_TX_OPERATION	0x00000000000000f0ULL
#define IONIC_TX_SG_COUNT	0x0000000000000f00ULL
#define IONIC_TX_ADDRESS	0xfffffffffffff000ULL
#define IONIC_TX_FLAG_VLAN	0x1
#define IONIC_TX_AS_IS		0

struct ionic_tx_desc {
	__le64 command;
	__le16 length;			/* of the first buffer */
	__le16 vlan;
	__le16 csum_start;
	__le16 csum_offset;
};

struct ionic_tx_comp {
	__u8 status;
	__u8 rsvd;
	__le16 index;			/* the last descriptor finished */
	__u8 rsvd2[11];
	__u8 color;
};

#define IONIC_RX_SIMPLE		0
#define IONIC_RX_SCATTER	1

struct ionic_rx_desc {
	__u8 operation;
	__u8 rsvd[5];
	__le16 length;
	__le64 addr;
};

#define IONIC_RX_TOO_LONG	2
#define IONIC_RX_VLAN_STRIPPED	0x40

struct ionic_rx_comp {
	__u8 status;
	__u8 sg_count;
	__le16 index;
	__le32 hash;
	__le16 csum;
	__le16 vlan;
	__le16 length;
	__u8 flags;
	__u8 color;			/* bits 6:0 give the packet type */
};

struct ionic_sg_element {
	__le64 addr;
	__le16 length;
	__u8 rsvd[6];
};

#endif
