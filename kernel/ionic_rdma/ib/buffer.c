// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Describes memory to the device, and counts the page-table entries that this
 * takes from its pool. After any failure, ionic_buffer_release() cleans up.
 */
#include <linux/dma-map-ops.h>
#include <linux/iommu.h>

#include "ib/memory.h"

/*
 * A process and the device use pinned memory at the same time, and nobody
 * syncs it. Through a bounce buffer or a stale cache, each would see other bytes.
 * Only bouncing limits a mapping's size, and an IOMMU bounces no whole page.
 */
int ionic_check_sharing(struct ionic_rdma *dev)
{
	struct device *dma = dev->nic->dev;
	struct iommu_domain *domain = iommu_get_domain_for_dev(dma);

	if (dev_is_dma_coherent(dma) &&
	    (dma_max_mapping_size(dma) == SIZE_MAX || (domain && iommu_is_dma_domain(domain))))
		return 0;
	ibdev_warn_ratelimited(&dev->ibdev,
			       "cannot use a process's memory: DMA is bounced (swiotlb) or not coherent\n");
	return -EOPNOTSUPP;
}

void ionic_buffer_describe(struct ionic_buffer *buffer, u32 count, u64 address)
{
	buffer->map.table_index = cpu_to_le32(IONIC_ANY_INDEX);
	buffer->map.count = cpu_to_le32(count);
	buffer->map.addr = cpu_to_le64(address);
}

/* Nothing else fails with -ENOSPC. */
static int ionic_buffer_charge(struct ionic_rdma *dev, struct ionic_buffer *buffer, size_t ptes)
{
	u32 total = le32_to_cpu(dev->identity->ptes);
	s64 used = atomic64_read(&dev->ptes);

	do {
		if (used + ptes > total) {
			ibdev_warn_ratelimited(&dev->ibdev,
					       "out of page-table entries: %zu wanted, %lld of %u in use; huge pages need fewer\n",
					       ptes, used, total);
			return -ENOSPC;
		}
	} while (!atomic64_try_cmpxchg(&dev->ptes, &used, used + ptes));

	buffer->ptes = ptes;
	return 0;
}

/* Takes entries from the pool, and a table for them. */
int ionic_buffer_reserve(struct ionic_rdma *dev, struct ionic_buffer *buffer, size_t ptes)
{
	return ionic_buffer_charge(dev, buffer, ptes) ?:
	       ionic_table_alloc(dev->nic->dev, &buffer->table, ptes);
}

/* Memory in one piece needs no table, but the device still keeps its address. */
int ionic_buffer_whole(struct ionic_rdma *dev, struct ionic_buffer *buffer, dma_addr_t address)
{
	ionic_buffer_describe(buffer, 1, address);
	return ionic_buffer_charge(dev, buffer, 1);
}

/* Takes over the umem, or passes on its error. */
int ionic_buffer_adopt(struct ionic_rdma *dev, struct ionic_buffer *buffer, struct ib_umem *umem,
		       unsigned long page_sizes, u64 iova)
{
	struct ib_block_iter block;
	unsigned long page_size;
	size_t count, i = 0;
	int err;

	if (IS_ERR(umem))
		return PTR_ERR(umem);
	buffer->umem = umem;

	page_size = ib_umem_find_best_pgsz(umem, page_sizes, iova);
	if (!page_size)
		return -EINVAL;
	buffer->page_log2 = ilog2(page_size);
	count = ib_umem_num_dma_blocks(umem, page_size);

	if (count == 1)
		return ionic_buffer_whole(dev, buffer, sg_dma_address(umem->sgt_append.sgt.sgl) +
						       ib_umem_offset(umem));

	err = ionic_buffer_reserve(dev, buffer, count);
	if (err)
		return err;
	rdma_umem_for_each_dma_block(umem, &block, page_size) {
		buffer->table.entries[i] = cpu_to_le64(rdma_block_iter_dma_address(&block));
		if (++i == count)
			break;
	}
	ionic_table_flush(dev->nic->dev, &buffer->table);
	ionic_buffer_describe(buffer, count, buffer->table.dma);
	return i == count ? 0 : -EINVAL;
}

/* Whether a ring from user space adds up, and holds the entries asked for. */
int ionic_qdesc_check(const struct ionic_qdesc *desc, u32 entries, u8 least_stride_log2,
		      u8 most_stride_log2)
{
	if (desc->depth_log2 < 1 || desc->depth_log2 > IONIC_MAX_DEPTH_LOG2 ||
	    desc->stride_log2 < least_stride_log2 || desc->stride_log2 > most_stride_log2)
		return -EINVAL;
	if (desc->mask != BIT(desc->depth_log2) - 1 || desc->mask < entries ||
	    desc->size < BIT(desc->depth_log2 + desc->stride_log2))
		return -EINVAL;
	return desc->addr && PAGE_ALIGNED(desc->addr) ? 0 : -EINVAL;
}

int ionic_buffer_pin_ring(struct ionic_rdma *dev, struct ionic_buffer *buffer,
			  const struct ionic_qdesc *desc, int access)
{
	size_t size = BIT(desc->depth_log2 + desc->stride_log2);

	return ionic_check_sharing(dev) ?:
	       ionic_buffer_adopt(dev, buffer,
				  ib_umem_get_va(&dev->ibdev, desc->addr, size, access), PAGE_SIZE,
				  desc->addr);
}

/* A create command has completed, so the device has its own copy of the table. */
void ionic_buffer_copied(struct ionic_rdma *dev, struct ionic_buffer *buffer)
{
	ionic_table_free(dev->nic->dev, &buffer->table);
}

void ionic_buffer_release(struct ionic_rdma *dev, struct ionic_buffer *buffer)
{
	ionic_table_free(dev->nic->dev, &buffer->table);
	atomic64_sub(buffer->ptes, &dev->ptes);
	ib_umem_release(buffer->umem);
}
