/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Commands on the RDMA admin queues. Their completions are in ionic-queues.h. */
#ifndef IONIC_ADMIN_H
#define IONIC_ADMIN_H

#include "ionic-layout.h"

#define IONIC_ADMIN_STRIDE_LOG2	6

/* The payload follows, running on into further slots if need be. */
struct ionic_admin_header {
	__u8 opcode;
	__u8 rsvd;
	__le16 length;
};

enum ionic_admin_opcode {
	IONIC_ADMIN_NOOP = 0,
	IONIC_ADMIN_CREATE_CQ = 1,
	IONIC_ADMIN_CREATE_QP = 2,
	IONIC_ADMIN_CREATE_MR = 3,
	IONIC_ADMIN_STATS_HEADERS = 4,
	IONIC_ADMIN_STATS_VALUES = 5,
	IONIC_ADMIN_DESTROY_MR = 6,
	IONIC_ADMIN_DESTROY_CQ = 8,
	IONIC_ADMIN_MODIFY_QP = 9,
	IONIC_ADMIN_QUERY_QP = 10,
	IONIC_ADMIN_DESTROY_QP = 11,
	IONIC_ADMIN_CREATE_AH = 13,
	IONIC_ADMIN_DESTROY_AH = 16,
	IONIC_ADMIN_QP_STATS_HEADERS = 17,
	IONIC_ADMIN_QP_STATS_VALUES = 18,
	IONIC_ADMIN_CREATE_SRQ = 26,
	IONIC_ADMIN_MODIFY_SRQ = 27,
	IONIC_ADMIN_QUERY_SRQ = 28,
	IONIC_ADMIN_DESTROY_SRQ = 29,
};

enum ionic_admin_status {
	IONIC_ADMIN_OK,
	IONIC_ADMIN_BAD_COMMAND,
	IONIC_ADMIN_BAD_INDEX,
	IONIC_ADMIN_BAD_STATE,
	IONIC_ADMIN_BAD_TYPE,
	IONIC_ADMIN_BAD_ATTRIBUTE,
	IONIC_ADMIN_TOO_BIG,
};

#define IONIC_MAX_PDS		1024
#define IONIC_GSI_QP		1
/* Leaves the choice of a table position to the firmware. */
#define IONIC_ANY_INDEX		0xffffffffU

/* Every DESTROY command. A key is matched by its index alone. */
struct ionic_admin_destroy {
	__le32 id;
};

/* Where an object's memory is. */
struct ionic_page_map {
	__le32 table_index;		/* IONIC_ANY_INDEX */
	__le32 count;
	/* Count 1: the first byte. More: an array of __le64 page addresses. */
	__le64 addr;
} __packed;

struct ionic_admin_create_cq {
	__le32 eq;
	__u8 depth_log2;
	__u8 stride_log2;
	__u8 rsvd;
	__u8 page_log2;
	__le32 flags;
	__le32 id;
	struct ionic_page_map map;
	__le16 dbid;
} __packed;

IONIC_ASSERT_SIZE(ionic_admin_create_cq, 34);

#define IONIC_QP_REMOTE_WRITE	0x0001U
#define IONIC_QP_REMOTE_READ	0x0002U
#define IONIC_QP_REMOTE_ATOMIC	0x0004U
#define IONIC_QP_SQ_SPEC	0x0100U
#define IONIC_QP_RQ_SPEC	0x0200U
#define IONIC_QP_GLOBAL_RKEY	0x0400U
#define IONIC_QP_DRAINING	0x0800U
#define IONIC_QP_NOTIFY_DRAINED	0x1000U
#define IONIC_QP_SQ_CMB		0x2000U
#define IONIC_QP_RQ_CMB		0x4000U
#define IONIC_QP_PRIVILEGED	0x8000U

enum ionic_qp_type {
	IONIC_QP_RC = 0,
	IONIC_QP_UC = 1,
	IONIC_QP_UD = 3,
};

enum ionic_qp_state {
	IONIC_QP_RESET,
	IONIC_QP_INIT,
	IONIC_QP_RTR,
	IONIC_QP_RTS,
	IONIC_QP_SQD,
	IONIC_QP_SQE,
	IONIC_QP_ERR,
};

/* In the CMB, map.addr is an offset. With an SRQ, map.table_index is its id. */
struct ionic_admin_work_queue {
	__le32 cq;
	__u8 depth_log2;
	__u8 stride_log2;
	__u8 rsvd;
	__u8 page_log2;
	struct ionic_page_map map;
} __packed;

struct ionic_admin_create_qp {
	__le32 pd;
	__be32 flags;
	struct ionic_admin_work_queue sq;
	struct ionic_admin_work_queue rq;
	__le32 id;
	__le16 dbid;
	__u8 type;
	__u8 rsvd;
} __packed;

IONIC_ASSERT_SIZE(ionic_admin_create_qp, 64);

/* Bit 0 is a VLAN tag, bit 1 IPv6. */
enum ionic_header_profile {
	IONIC_HEADER_IPV4,
	IONIC_HEADER_VLAN_IPV4,
	IONIC_HEADER_IPV6,
	IONIC_HEADER_VLAN_IPV6,
};

#define IONIC_HEADER_MAX_SIZE	66
#define IONIC_AH_UDP_PORT	28272

#define IONIC_RETRY_COUNT	0x0fU
#define IONIC_RETRY_RNR		0xf0U
#define IONIC_STATE_NEW		0x0fU
#define IONIC_STATE_ASSUMED	0xf0U
#define IONIC_PATH_AH		0x00ffffffU
#define IONIC_PATH_HEADER_SIZE	0xff000000U

/* Fields outside the mask hold anything. A depth d allows 2^d - 1 operations. */
struct ionic_admin_modify_qp {
	__be32 mask;			/* as verbs' QP attribute mask */
	__u8 dcqcn_profile;
	__u8 header_profile;
	__be16 flags;
	__le32 rq_psn;
	__le32 sq_psn;
	__le32 qkey_or_dest_qpn;
	__le32 rate_limit;		/* kbit/s */
	__u8 mtu_log2;
	__u8 retry;
	__u8 rnr_timer;
	__u8 ack_timeout;
	__u8 responder_depth;
	__u8 initiator_depth;
	__le16 pkey;
	__le32 path;
	__u8 priority;
	__u8 dscp;
	__u8 rsvd;
	__u8 state;
	__le32 initiator_index;		/* IONIC_ANY_INDEX if that depth is not 0 */
	__le32 responder_index;
	__le64 header_addr;
	__le32 id;
} __packed;

IONIC_ASSERT_SIZE(ionic_admin_modify_qp, 60);

struct ionic_admin_query_qp {
	__le64 header_addr;
	__le64 sq_addr;			/* for struct ionic_qp_report_sq */
	__le64 rq_addr;			/* for struct ionic_qp_report_rq */
	__le32 ah;
	__le32 id;
	__le16 rsvd;
} __packed;

IONIC_ASSERT_SIZE(ionic_admin_query_qp, 34);

/* Each report really carries the other queue's PSN. */
struct ionic_qp_report_sq {
	__u8 rnr_timer;
	__u8 ack_timeout;
	__be16 flags;
	__u8 rsvd[2];
	__be16 pkey;
	__be32 qkey_or_dest_qpn;
	__be32 rate_limit;
	__be32 rq_psn;
};

#define IONIC_REPORT_MTU_LOG2	0x0fU
#define IONIC_REPORT_STATE	0xf0U

struct ionic_qp_report_rq {
	__u8 state_mtu;
	__u8 retry;
	__u8 initiator_depth;
	__u8 responder_depth;
	__be32 sq_psn;
	__be16 flags;
	__u8 rsvd[2];
};

/* Shared receive queues follow patches that AMD has posted. */
#define IONIC_SRQ_MAX_SGES	2
#define IONIC_SRQ_CMB		0x0001U

struct ionic_admin_create_srq {
	__le64 map_addr;
	__le32 map_count;
	__le32 pd;
	__le32 id;			/* 0: the firmware picks it */
	__le16 dbid;
	__le16 limit;
	__le16 flags;
	__u8 depth_log2;
	__u8 stride_log2;
	__u8 page_log2;
	__u8 udma_mask;
	__le32 response_size;
	__le64 response_addr;		/* for struct ionic_id_response */
} __packed;

IONIC_ASSERT_SIZE(ionic_admin_create_srq, 42);

struct ionic_id_response {
	__le32 id;
	__u8 udma;
} __packed;

struct ionic_admin_modify_srq {
	__le32 id;
	__le16 limit;
} __packed;

/* The header is a packet's bytes from Ethernet to UDP. */
struct ionic_admin_create_ah {
	__le64 header_addr;
	__le32 header_size;
	__le32 pd;
	__le32 id;
	__le16 dbid;
	__u8 header_profile;
	__u8 crypto;
} __packed;

IONIC_ASSERT_SIZE(ionic_admin_create_ah, 24);

/* The MR flags are in ionic-queues.h, since WQEs carry them too. */
struct ionic_admin_create_mr {
	__le64 iova;
	__le64 length;
	__le32 pd;
	__le32 key;
	struct ionic_page_map map;
	__le16 flags;
	__u8 rsvd[2];
	__u8 page_log2;
} __packed;

IONIC_ASSERT_SIZE(ionic_admin_create_mr, 45);

struct ionic_admin_stats {
	__le64 addr;
	__le32 length;
	__le32 qp;
	__u8 rsvd;
} __packed;

IONIC_ASSERT_SIZE(ionic_admin_stats, 17);

#define IONIC_STAT_OFFSET	0x0fffffffU
#define IONIC_STAT_TYPE		0xf0000000U

enum ionic_stat_type {
	IONIC_STAT_END,
	IONIC_STAT_U8,
	IONIC_STAT_LE16,
	IONIC_STAT_LE32,
	IONIC_STAT_LE64,
	IONIC_STAT_BE16,
	IONIC_STAT_BE32,
	IONIC_STAT_BE64,
};

struct ionic_stat_header {
	__be32 type_offset;
	char name[28];
};

#endif
