/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Commands for the devcmd registers and for the Ethernet admin queue. */
#ifndef IONIC_COMMANDS_H
#define IONIC_COMMANDS_H

#include "ionic-regs.h"

enum ionic_cmd_opcode {
	IONIC_CMD_NOP = 0,
	IONIC_CMD_IDENTIFY = 1,
	IONIC_CMD_INIT = 2,
	IONIC_CMD_RESET = 3,
	IONIC_CMD_PORT_IDENTIFY = 10,
	IONIC_CMD_PORT_INIT = 11,
	IONIC_CMD_PORT_RESET = 12,
	IONIC_CMD_PORT_GETATTR = 13,
	IONIC_CMD_PORT_SETATTR = 14,
	IONIC_CMD_LIF_IDENTIFY = 20,
	IONIC_CMD_LIF_INIT = 21,
	IONIC_CMD_LIF_RESET = 22,
	IONIC_CMD_LIF_GETATTR = 23,
	IONIC_CMD_LIF_SETATTR = 24,
	IONIC_CMD_LIF_SETPHC = 25,
	IONIC_CMD_RX_MODE_SET = 30,
	IONIC_CMD_RX_FILTER_ADD = 31,
	IONIC_CMD_RX_FILTER_DEL = 32,
	IONIC_CMD_Q_IDENTIFY = 39,
	IONIC_CMD_Q_INIT = 40,
	IONIC_CMD_Q_CONTROL = 41,
	IONIC_CMD_RDMA_RESET_LIF = 50,
	IONIC_CMD_RDMA_CREATE_EQ = 51,
	IONIC_CMD_RDMA_CREATE_CQ = 52,
	IONIC_CMD_RDMA_CREATE_ADMINQ = 53,
	IONIC_CMD_DISCOVER_CMB = 80,
};

enum ionic_cmd_status {
	IONIC_RC_SUCCESS = 0,
	IONIC_RC_BAD_VERSION = 1,
	IONIC_RC_BAD_OPCODE = 2,
	IONIC_RC_IO = 3,
	IONIC_RC_DENIED = 4,
	IONIC_RC_BAD_QID = 5,
	IONIC_RC_BAD_QTYPE = 6,
	IONIC_RC_NOT_FOUND = 7,
	IONIC_RC_INTERRUPTED = 8,
	IONIC_RC_TRY_AGAIN = 9,
	IONIC_RC_NO_MEMORY = 10,
	IONIC_RC_BAD_ADDRESS = 11,
	IONIC_RC_BUSY = 12,
	IONIC_RC_EXISTS = 13,
	IONIC_RC_BAD_ARGUMENT = 14,
	IONIC_RC_NO_SPACE = 15,
	IONIC_RC_RANGE = 16,
	IONIC_RC_BAD_POINTER = 17,
	IONIC_RC_DEVCMD_ONLY = 18,
	IONIC_RC_UNSUPPORTED = 19,
	IONIC_RC_ERROR = 29,
	IONIC_RC_RDMA_ERROR = 30,
};

/* Logical queue types. Doorbells use the hardware type that Q_INIT returns. */
enum ionic_queue_type {
	IONIC_QTYPE_ADMIN,
	IONIC_QTYPE_NOTIFY,
	IONIC_QTYPE_RX,
	IONIC_QTYPE_TX,
	IONIC_QTYPE_COUNT,
};

struct ionic_cmd_identify {
	__u8 opcode;
	__u8 version;
} __packed;

enum ionic_port_attr {
	IONIC_PORT_ATTR_STATE,
	IONIC_PORT_ATTR_SPEED,
	IONIC_PORT_ATTR_MTU,
	IONIC_PORT_ATTR_AUTONEG,
	IONIC_PORT_ATTR_FEC,
	IONIC_PORT_ATTR_PAUSE,
	IONIC_PORT_ATTR_LOOPBACK,
	IONIC_PORT_ATTR_CLEAR_STATS,
};

#define IONIC_PORT_ADMIN_DOWN	1
#define IONIC_PORT_ADMIN_UP	2

/* Every PORT_* command. */
struct ionic_cmd_port {
	__u8 opcode;
	__u8 port;
	__u8 attr;			/* PORT_IDENTIFY: the version */
	__u8 rsvd;
	__le32 value;
	__le64 info_addr;		/* PORT_INIT */
} __packed;

struct ionic_cmd_lif_identify {
	__u8 opcode;
	__u8 lif_type;
	__u8 version;
} __packed;

/* LIF_INIT, LIF_RESET and RDMA_RESET_LIF. */
struct ionic_cmd_lif {
	__u8 opcode;
	__u8 lif_type;
	__le16 lif;
	__u8 rsvd[4];
	__le64 info_addr;		/* LIF_INIT */
} __packed;

enum ionic_lif_attr {
	IONIC_LIF_ATTR_STATE,
	IONIC_LIF_ATTR_NAME,
	IONIC_LIF_ATTR_MTU,
	IONIC_LIF_ATTR_MAC,
	IONIC_LIF_ATTR_FEATURES,
	IONIC_LIF_ATTR_RSS,
	IONIC_LIF_ATTR_STATS,
	IONIC_LIF_ATTR_TX_TIMESTAMPS,
};

#define IONIC_LIF_QUIESCE		0

#define IONIC_FEATURE_VLAN_INSERT	0x000001ULL
#define IONIC_FEATURE_VLAN_STRIP	0x000002ULL
#define IONIC_FEATURE_VLAN_FILTER	0x000004ULL
#define IONIC_FEATURE_TX_SG		0x000020ULL
#define IONIC_FEATURE_TIMESTAMP		0x100000ULL
#define IONIC_FEATURE_RDMA_TIMESTAMP	0x200000ULL

struct ionic_cmd_lif_attr {
	__u8 opcode;
	__u8 attr;
	__le16 lif;
	union {
		__u8 state;
		char name[16];
		__le32 mtu;
		__u8 mac[6];
		__le64 features;
	} __packed;
} __packed;

struct ionic_cmd_set_clock {
	__u8 opcode;
	__u8 rsvd;
	__le16 lif;
	__u8 rsvd2[4];
	__le64 ticks;
	__le64 nanoseconds;
	__le64 fraction;
	__le32 mult;
	__le32 shift;
} __packed;

#define IONIC_RX_MODE_UNICAST		0x01
#define IONIC_RX_MODE_MULTICAST		0x02
#define IONIC_RX_MODE_BROADCAST		0x04
#define IONIC_RX_MODE_PROMISCUOUS	0x08
#define IONIC_RX_MODE_ALL_MULTICAST	0x10

struct ionic_cmd_rx_mode {
	__u8 opcode;
	__u8 rsvd;
	__le16 lif;
	__le16 mode;
} __packed;

enum ionic_filter_kind {
	IONIC_FILTER_VLAN,
	IONIC_FILTER_MAC,
};

/* RX_FILTER_ADD and RX_FILTER_DEL. */
struct ionic_cmd_filter {
	__u8 opcode;
	__u8 qtype;
	__le16 lif;
	__le32 id;			/* DEL; for ADD, a queue to steer to */
	__le16 kind;
	union {
		__le16 vlan;
		__u8 mac[6];
	} __packed;
} __packed;

struct ionic_cmd_queue_identify {
	__u8 opcode;
	__u8 rsvd;
	__le16 lif_type;
	__u8 qtype;
	__u8 version;
} __packed;

#define IONIC_QINIT_INTERRUPT	0x01
#define IONIC_QINIT_ENABLE	0x02
#define IONIC_QINIT_SG		0x04
#define IONIC_QINIT_CMB		0x10

struct ionic_cmd_queue_init {
	__u8 opcode;
	__u8 rsvd;
	__le16 lif;
	__u8 qtype;
	__u8 version;
	__u8 rsvd2[2];
	__le32 index;
	__le16 dbid;
	__le16 interrupt;
	__le16 flags;
	__u8 cos;
	__u8 depth_log2;
	__le64 ring_addr;
	__le64 comp_addr;
	__le64 sg_addr;
	__u8 rsvd3[12];
	__le64 features;
} __packed;

IONIC_ASSERT_SIZE(ionic_cmd_queue_init, IONIC_CMD_SIZE);

struct ionic_cmd_queue_control {
	__u8 opcode;
	__u8 qtype;
	__le16 lif;
	__le32 index;
	__u8 enable;
} __packed;

/* RDMA_CREATE_EQ, RDMA_CREATE_CQ and RDMA_CREATE_ADMINQ. */
struct ionic_cmd_rdma_queue {
	__u8 opcode;
	__u8 rsvd;
	__le16 lif;
	__le32 id;			/* bits 31:24 are a version, always 0 */
	__le32 bound_to;		/* an interrupt block, EQ or CQ, in turn */
	__le16 dbid;
	__u8 depth_log2;
	__u8 stride_log2;
	__le64 ring_addr;
} __packed;

union ionic_cmd {
	__u8 bytes[IONIC_CMD_SIZE];
	__u8 opcode;
	struct ionic_cmd_identify identify;
	struct ionic_cmd_port port;
	struct ionic_cmd_lif_identify lif_identify;
	struct ionic_cmd_lif lif;
	struct ionic_cmd_lif_attr lif_attr;
	struct ionic_cmd_set_clock set_clock;
	struct ionic_cmd_rx_mode rx_mode;
	struct ionic_cmd_filter filter;
	struct ionic_cmd_queue_identify queue_identify;
	struct ionic_cmd_queue_init queue_init;
	struct ionic_cmd_queue_control queue_control;
	struct ionic_cmd_rdma_queue rdma_queue;
};

/* In the last byte of every Ethernet completion: set on the first pass. */
#define IONIC_COMP_COLOR	0x80

struct ionic_comp_queue {
	__le32 id;
	__u8 qtype;
} __packed;

struct ionic_comp {
	__u8 status;
	__u8 version;			/* IDENTIFY, LIF_IDENTIFY, PORT_IDENTIFY */
	__le16 index;			/* admin queue slot; LIF_INIT: hardware LIF */
	union {
		__u8 result[11];
		__u8 queue_version;
		__u8 mac[6];
		__le32 value;
		__le32 filter_id;
		__le64 features;
		struct ionic_comp_queue queue;
	} __packed;
	__u8 color;
} __packed;

IONIC_ASSERT_SIZE(ionic_comp, IONIC_COMP_SIZE);

#endif
