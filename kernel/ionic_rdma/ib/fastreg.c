// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Regions that a kernel consumer registers with a work request. They keep their table. */
#include "ib/memory.h"

static struct ib_mr *ionic_alloc_mr(struct ib_pd *ibpd, enum ib_mr_type type, u32 pages)
{
	struct ionic_rdma *dev = to_ionic(ibpd->device);
	struct ionic_mr *mr;
	int err;

	if (type != IB_MR_TYPE_MEM_REG)
		return ERR_PTR(-EOPNOTSUPP);
	if (!pages || pages > dev->limits.max_fast_reg_page_list_len)
		return ERR_PTR(-EINVAL);
	mr = kzalloc_obj(*mr, GFP_KERNEL);
	if (!mr)
		return ERR_PTR(-ENOMEM);

	/* A count with no address has the firmware set that many entries aside. */
	ionic_buffer_describe(&mr->buffer, pages, 0);
	err = ionic_buffer_reserve(dev, &mr->buffer, pages) ?:
	      ionic_mr_create(ibpd, mr, IONIC_MR_OWN_KEY | IONIC_MR_INVALIDATABLE);
	if (err) {
		ionic_mr_free(dev, mr);
		return ERR_PTR(err);
	}
	return &mr->ibmr;
}

static int ionic_add_page(struct ib_mr *ibmr, u64 address)
{
	struct ionic_mr *mr = to_ionic_mr(ibmr);

	if (mr->mapped == mr->buffer.ptes)
		return -ENOMEM;
	mr->buffer.table.entries[mr->mapped++] = cpu_to_le64(address);
	return 0;
}

static int ionic_map_mr_sg(struct ib_mr *ibmr, struct scatterlist *sg, int count,
			   unsigned int *offset)
{
	struct ionic_rdma *dev = to_ionic(ibmr->device);
	struct ionic_mr *mr = to_ionic_mr(ibmr);
	int mapped;

	if (!is_power_of_2(ibmr->page_size) || !(ibmr->page_size & dev->limits.page_size_cap))
		return -EINVAL;
	mr->mapped = 0;
	mapped = ib_sg_to_pages(ibmr, sg, count, offset, ionic_add_page);
	ionic_table_flush(dev->nic->dev, &mr->buffer.table);
	return mapped;
}

const struct ib_device_ops ionic_fastreg_ops = {
	.alloc_mr = ionic_alloc_mr,
	.map_mr_sg = ionic_map_mr_sg,
};
