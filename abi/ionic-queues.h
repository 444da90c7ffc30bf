/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * Entries of the RDMA rings. A ring keeps one slot free. In the rings that the
 * device writes, the colour is 1 on the first pass and becomes visible last.
 */
#ifndef IONIC_QUEUES_H
#define IONIC_QUEUES_H

#include "ionic-layout.h"

#define IONIC_MAX_UDMAS		2
#define IONIC_MAX_DEPTH_LOG2	16
#define IONIC_MAX_WRS		0xffff
#define IONIC_MAX_MESSAGE	0x80000000U
#define IONIC_WQE_MIN_LOG2	6
#define IONIC_CQE_LOG2		5
#define IONIC_EQE_LOG2		2
/* A CQ ring has this many slots beyond those asked for. */
#define IONIC_CQ_SPARE		100
#define IONIC_MAX_CQES		(0xffff - IONIC_CQ_SPARE)

#define IONIC_KEY_BYTE		0x000000ffU
#define IONIC_KEY_INDEX		0xffffff00U
/* On a privileged QP, the address is then a bus address. */
#define IONIC_DMA_KEY		0

#define IONIC_MR_LOCAL_WRITE	0x0001U
#define IONIC_MR_REMOTE_WRITE	0x0002U
#define IONIC_MR_REMOTE_READ	0x0004U
#define IONIC_MR_REMOTE_ATOMIC	0x0008U
#define IONIC_MR_BIND		0x0010U
#define IONIC_MR_ZERO_BASED	0x0020U
#define IONIC_MR_OWN_KEY	0x2000U	/* software chooses the key byte */
#define IONIC_MR_WINDOW		0x4000U
#define IONIC_MR_INVALIDATABLE	0x8000U

enum ionic_v1_opcode {
	IONIC_V1_SEND,
	IONIC_V1_SEND_INV,
	IONIC_V1_SEND_IMM,
	IONIC_V1_READ,
	IONIC_V1_WRITE,
	IONIC_V1_WRITE_IMM,
	IONIC_V1_COMPARE_SWAP,
	IONIC_V1_FETCH_ADD,
	IONIC_V1_FAST_REG,
	IONIC_V1_LOCAL_INV,
	IONIC_V1_BIND,
	IONIC_V1_OPCODES,
};

enum ionic_v2_opcode {
	IONIC_V2_SEND = 0x20,
	IONIC_V2_SEND_INV = 0xa0,
	IONIC_V2_SEND_IMM = 0x60,
	IONIC_V2_READ = 0x02,
	IONIC_V2_WRITE = 0x21,
	IONIC_V2_WRITE_IMM = 0x61,
	IONIC_V2_COMPARE_SWAP = 0x04,
	IONIC_V2_FETCH_ADD = 0x05,
	IONIC_V2_FAST_REG = 0x06,
	IONIC_V2_LOCAL_INV = 0x07,
	IONIC_V2_BIND = 0x08,
};

/* Initialises an array of version 2 opcodes that version 1 opcodes index. */
#define IONIC_V2_OPCODE_TABLE {							\
	IONIC_V2_SEND, IONIC_V2_SEND_INV, IONIC_V2_SEND_IMM, IONIC_V2_READ,	\
	IONIC_V2_WRITE, IONIC_V2_WRITE_IMM, IONIC_V2_COMPARE_SWAP,		\
	IONIC_V2_FETCH_ADD, IONIC_V2_FAST_REG, IONIC_V2_LOCAL_INV,		\
	IONIC_V2_BIND }

#define IONIC_WQE_FENCE		0x0001U
#define IONIC_WQE_SOLICITED	0x0002U
#define IONIC_WQE_INLINE	0x0004U
#define IONIC_WQE_SIGNALED	0x0008U
#define IONIC_WQE_COLOR		0x0010U
#define IONIC_WQE_FORMAT	0xf000U

/* Speculative lists put the lengths first, and the SGEs in the next 64 bytes. */
enum ionic_sgl_format {
	IONIC_SGL_PLAIN,
	IONIC_SGL_SPEC32,		/* 3 to 8 SGEs */
	IONIC_SGL_SPEC16,		/* 9 to 16 SGEs of under 64 KiB */
};

#define IONIC_WQE_PAYLOAD	32	/* offset of inline data or a plain list */
#define IONIC_WQE_SPEC_SGES	64

struct ionic_sge {
	__be64 addr;
	__be32 length;
	__be32 lkey;
};

struct ionic_wqe_header {
	__le64 index;			/* the slot number */
	__u8 opcode;
	__u8 count;			/* of SGEs; fast-reg and bind: the new key byte */
	__be16 flags;
	__be32 operand;			/* immediate data or key; receive: total length */
};

union ionic_wqe_payload {
	__u8 data[32];
	struct ionic_sge sges[2];
	__be32 lengths32[8];
	__be16 lengths16[16];
};

/* Also an RC send and a receive, which leave the first three fields zero. */
struct ionic_wqe_send {
	__be32 ah;
	__be32 dest_qpn;
	__be32 qkey;
	__be32 length;
	union ionic_wqe_payload payload;
};

struct ionic_wqe_rdma {
	__be64 remote_addr;
	__be32 rkey;
	__be32 length;
	union ionic_wqe_payload payload;
};

struct ionic_wqe_atomic {
	__be64 remote_addr;
	__be32 rkey;
	__be64 swap_or_add;
	__be64 compare;
	__be32 lkey;			/* version 2 */
	struct ionic_sge sge;		/* version 2: only the address */
} __packed;

struct ionic_wqe_fast_reg {
	__be64 iova;
	__be64 length;
	__be64 offset;			/* into the first page; 0 for a count of 1 */
	__be64 map_addr;
	__be32 map_count;
	__be16 flags;
	__u8 rsvd;
	__u8 page_log2;
};

struct ionic_wqe_bind {
	__be64 addr;
	__be64 length;
	__be32 lkey;
	__be16 flags;
};

/* The first 64 bytes of a slot; a longer payload runs on. */
struct ionic_wqe {
	struct ionic_wqe_header header;
	union {
		struct ionic_wqe_send send;
		struct ionic_wqe_rdma rdma;
		struct ionic_wqe_atomic atomic;
		struct ionic_wqe_fast_reg fast_reg;
		struct ionic_wqe_bind bind;
	};
};

IONIC_ASSERT_SIZE(ionic_wqe, 64);
IONIC_ASSERT_OFFSET(ionic_wqe, atomic.sge, 48);

#define IONIC_CQE_COLOR		0x00000001U
#define IONIC_CQE_ERROR		0x00000002U
#define IONIC_CQE_TYPE		0x000000e0U
#define IONIC_CQE_QID		0xffffff00U

enum ionic_cqe_type {
	IONIC_CQE_ADMIN,
	IONIC_CQE_RECV,
	IONIC_CQE_MSN,			/* finishes remote requests up to a number */
	IONIC_CQE_NPG,			/* finishes one local request, by slot */
};

enum ionic_cqe_status {
	IONIC_STATUS_OK,
	IONIC_STATUS_LOCAL_LENGTH,
	IONIC_STATUS_LOCAL_OPERATION,
	IONIC_STATUS_LOCAL_PROTECTION,
	IONIC_STATUS_FLUSHED,		/* a marker: software flushes the queue */
	IONIC_STATUS_MEMORY_MANAGEMENT,
	IONIC_STATUS_BAD_RESPONSE,
	IONIC_STATUS_LOCAL_ACCESS,
	IONIC_STATUS_REMOTE_INVALID,
	IONIC_STATUS_REMOTE_ACCESS,
	IONIC_STATUS_REMOTE_OPERATION,
	IONIC_STATUS_RETRIES_EXCEEDED,
	IONIC_STATUS_RNR_RETRIES_EXCEEDED,
	IONIC_STATUS_XRC_VIOLATION,
	IONIC_STATUS_BAD_SGL,
};

/* index_time */
#define IONIC_CQE_INDEX		0x000000000000ffffULL
#define IONIC_CQE_TICKS		0xffffffffffff0000ULL

/* ionic_cqe_recv.source */
#define IONIC_RECV_QPN		0x00ffffffU
#define IONIC_RECV_OPERATION	0x1f000000U
#define IONIC_RECV_VLAN		0x40000000U
#define IONIC_RECV_IPV4		0x80000000U

enum ionic_recv_operation {
	IONIC_RECV_SEND,
	IONIC_RECV_SEND_INV,
	IONIC_RECV_SEND_IMM,
	IONIC_RECV_WRITE_IMM,
};

struct ionic_cqe_admin {
	__be16 index;			/* of the command's first slot */
	__u8 opcode;
};

struct ionic_cqe_recv {
	__le64 index_time;
	__be32 source;
	__u8 source_mac[6];
	__be16 vlan;
	__be32 operand;			/* immediate data or the invalidated key */
};

struct ionic_cqe_send {
	__u8 rsvd[4];
	__be32 msn;
	__u8 rsvd2[8];
	__le64 index_time;
};

struct ionic_cqe {
	union {
		struct ionic_cqe_admin admin;
		struct ionic_cqe_recv recv;
		struct ionic_cqe_send send;
	};
	__be32 status_or_length;
	__be32 control;
};

IONIC_ASSERT_SIZE(ionic_cqe, 1 << IONIC_CQE_LOG2);

/* An event queue entry is one __be32. */
#define IONIC_EQE_COLOR		0x00000001U
#define IONIC_EQE_TYPE		0x0000000eU
#define IONIC_EQE_CODE		0x000000f0U
#define IONIC_EQE_QID		0xffffff00U

enum ionic_eqe_type {
	IONIC_EQE_CQ,
	IONIC_EQE_QP,
	IONIC_EQE_SRQ,
};

enum ionic_cq_event {
	IONIC_EVENT_CQ_NOTIFY = 0,
	IONIC_EVENT_CQ_ERROR = 8,
};

enum ionic_qp_event {
	IONIC_EVENT_SQ_DRAINED = 1,
	IONIC_EVENT_ESTABLISHED = 2,
	IONIC_EVENT_LAST_WQE = 3,
	IONIC_EVENT_QP_FATAL = 8,
	IONIC_EVENT_QP_BAD_REQUEST = 9,
	IONIC_EVENT_QP_ACCESS = 10,
};

enum ionic_srq_event {
	IONIC_EVENT_SRQ_LIMIT = 0,
	IONIC_EVENT_SRQ_ERROR = 1,
};

#endif
