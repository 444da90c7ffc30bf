/* SPDX-License-Identifier: (GPL-2.0 WITH Linux-syscall-note) OR Linux-OpenIB */
/*
 * Driver data in uverbs commands, in host byte order. Names, offsets and sizes
 * are those of Linux's ABI 1, so either side works with upstream's other half.
 */
#ifndef IONIC_ABI_H
#define IONIC_ABI_H

#include <linux/types.h>

#define IONIC_ABI_VERSION		1
/* AMD's out-of-tree driver: the same structures under another number. */
#define IONIC_VENDOR_ABI_VERSION	4
/* RDMA_DRIVER_IONIC, which headers before Linux 6.18 lack. */
#define IONIC_DRIVER_ID			21

/* ionic_ctx_resp.expdb_mask: WQE sizes that have an express doorbell window. */
#define IONIC_EXPDB_64		0x01
#define IONIC_EXPDB_128		0x02
#define IONIC_EXPDB_256		0x04
#define IONIC_EXPDB_512		0x08

/* ionic_ctx_resp.expdb_qtypes */
#define IONIC_EXPDB_SQ		0x01
#define IONIC_EXPDB_RQ		0x02

/* Queue placement: asked for in a request, granted in its response. */
#define IONIC_CMB_ENABLE	0x01	/* in controller memory */
#define IONIC_CMB_REQUIRE	0x02	/* fail rather than grant less */
#define IONIC_CMB_EXPDB		0x04	/* through an express doorbell window */
#define IONIC_CMB_WC		0x08	/* mapped write-combining */
#define IONIC_CMB_UC		0x10	/* mapped uncached */

/*
 * ionic_ctx_resp.rsvd, which other drivers leave zero: the kernel's
 * req_notify_cq raises a completion event at once, for flushes that software makes.
 */
#define IONIC_CTX_RAISES_EVENTS	0x01

/*
 * A driver attribute of UVERBS_METHOD_QUERY_CONTEXT, which other drivers lack:
 * the ionic_ctx_resp again, for a process that imports the context.
 */
#define IONIC_ATTR_QUERY_CONTEXT_RESP	0x1000

struct ionic_ctx_req {
	__u32 rsvd[2];
};

struct ionic_ctx_resp {
	__u32 rsvd;
	__u32 page_shift;
	__aligned_u64 dbell_offset;	/* for mmap, plus the offset in that page */
	__u16 version;			/* of the firmware's RDMA interface */
	__u8 qp_opcodes;
	__u8 admin_opcodes;
	__u8 sq_qtype;
	__u8 rq_qtype;
	__u8 cq_qtype;
	__u8 admin_qtype;
	__u8 max_stride;		/* log2 of the largest WQE */
	__u8 max_spec;			/* most SGEs in a speculative list */
	__u8 udma_count;
	__u8 expdb_mask;
	__u8 expdb_qtypes;
	__u8 rsvd2[3];
	/* For mmap; 0 if there is no clock. Linux 6.18's response ends before it. */
	__aligned_u64 phc_offset;
};

/* A ring in the caller's memory. */
struct ionic_qdesc {
	__aligned_u64 addr;		/* page-aligned */
	__u32 size;
	__u16 mask;			/* slots - 1 */
	__u8 depth_log2;
	__u8 stride_log2;
};

struct ionic_ah_resp {
	__u32 ahid;
	__u32 pad;
};

/* A CQ has one ring and one id for each pipeline in its mask. */
struct ionic_cq_req {
	struct ionic_qdesc cq[2];
	__u8 udma_mask;
	__u8 rsvd[7];
};

struct ionic_cq_resp {
	__u32 cqid[2];
	__u8 udma_mask;
	__u8 rsvd[7];
};

struct ionic_qp_req {
	struct ionic_qdesc sq;
	struct ionic_qdesc rq;
	__u8 sq_spec;
	__u8 rq_spec;
	__u8 sq_cmb;
	__u8 rq_cmb;
	__u8 udma_mask;			/* 0 allows any pipeline */
	__u8 rsvd[3];			/* rdma-core leaves these uninitialised */
	/* Linux 7.3's request ends here. AMD's driver always reads this tail. */
	__u32 ionic_flags;
	__u32 rsvd_pad;
};

struct ionic_qp_resp {
	__u32 qpid;
	__u8 sq_cmb;
	__u8 rq_cmb;
	__u8 udma_idx;
	__u8 rsvd[1];
	__aligned_u64 sq_cmb_offset;	/* for mmap */
	__aligned_u64 rq_cmb_offset;
};

struct ionic_srq_req {
	struct ionic_qdesc rq;
	__u8 rq_spec;
	__u8 rq_cmb;
	__u8 udma_mask;
	__u8 rsvd[5];
};

struct ionic_srq_resp {
	__u32 qpid;			/* the SRQ's id */
	__u8 rq_cmb;
	__u8 udma_idx;
	__u8 rsvd[2];
	__aligned_u64 rq_cmb_offset;
};

#endif
