/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Memory as the device sees it: page tables, pinned buffers and regions. */
#ifndef IONIC_MEMORY_H
#define IONIC_MEMORY_H

#include "ib/rdma.h"

/* Page addresses, in one array that is contiguous on the bus. */
struct ionic_table {
	__le64 *entries;
	dma_addr_t dma;
	size_t size;
	bool joined;			/* from several allocations, and mapped for streaming */
};

/* Where an object's memory is, and what it costs the device. */
struct ionic_buffer {
	struct ib_umem *umem;
	struct ionic_table table;	/* only until the device has copied it */
	struct ionic_page_map map;
	u8 page_log2;
	u32 ptes;
};

struct ionic_mr {
	struct ib_mr ibmr;
	u32 key;			/* as created */
	int access;
	struct ionic_buffer buffer;
	u32 mapped;			/* fast registration: entries of the table in use */
};

static inline struct ionic_mr *to_ionic_mr(struct ib_mr *ibmr)
{
	return container_of(ibmr, struct ionic_mr, ibmr);
}

static inline u16 ionic_mr_access(int access)
{
	return (access & IB_ACCESS_LOCAL_WRITE ? IONIC_MR_LOCAL_WRITE : 0) |
	       (access & IB_ACCESS_REMOTE_WRITE ? IONIC_MR_REMOTE_WRITE : 0) |
	       (access & IB_ACCESS_REMOTE_READ ? IONIC_MR_REMOTE_READ : 0) |
	       (access & IB_ACCESS_REMOTE_ATOMIC ? IONIC_MR_REMOTE_ATOMIC : 0) |
	       (access & IB_ACCESS_MW_BIND ? IONIC_MR_BIND : 0) |
	       (access & IB_ZERO_BASED ? IONIC_MR_ZERO_BASED : 0);
}

/* table.c */
int ionic_table_alloc(struct device *dev, struct ionic_table *table, size_t entries);
void ionic_table_flush(struct device *dev, const struct ionic_table *table);
void ionic_table_free(struct device *dev, struct ionic_table *table);

/* buffer.c */
int ionic_check_sharing(struct ionic_rdma *dev);
void ionic_buffer_describe(struct ionic_buffer *buffer, u32 count, u64 address);
int ionic_buffer_reserve(struct ionic_rdma *dev, struct ionic_buffer *buffer, size_t ptes);
int ionic_buffer_whole(struct ionic_rdma *dev, struct ionic_buffer *buffer, dma_addr_t address);
int ionic_buffer_adopt(struct ionic_rdma *dev, struct ionic_buffer *buffer, struct ib_umem *umem,
		       unsigned long page_sizes, u64 iova);
int ionic_qdesc_check(const struct ionic_qdesc *desc, u32 entries, u8 least_stride_log2,
		      u8 most_stride_log2);
int ionic_buffer_pin_ring(struct ionic_rdma *dev, struct ionic_buffer *buffer,
			  const struct ionic_qdesc *desc, int access);
void ionic_buffer_copied(struct ionic_rdma *dev, struct ionic_buffer *buffer);
void ionic_buffer_release(struct ionic_rdma *dev, struct ionic_buffer *buffer);

/* mr.c */
int ionic_mr_create(struct ib_pd *ibpd, struct ionic_mr *mr, u16 flags);
void ionic_mr_free(struct ionic_rdma *dev, struct ionic_mr *mr);

#endif
