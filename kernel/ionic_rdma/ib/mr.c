// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* Memory regions and windows, which share their keys and commands. */
#include <linux/module.h>
#include <linux/random.h>

#include "ib/memory.h"
#include "ionic-model.h"

/* Takes over the key in *key, or picks one if that is zero. */
static int ionic_key_create(struct ib_pd *ibpd, struct ionic_admin_create_mr *create, u32 *key)
{
	struct ionic_rdma *dev = to_ionic(ibpd->device);
	int index = FIELD_GET(IONIC_KEY_INDEX, *key) ?: ionic_id_get(&dev->mr_ids);
	int err;

	if (index < 0)
		return index;
	*key = *key ?: FIELD_PREP(IONIC_KEY_INDEX, index) | get_random_u8();
	create->pd = ionic_pd_id(ibpd);
	create->key = cpu_to_le32(*key);
	err = ionic_admin_run(dev, &IONIC_COMMAND(IONIC_ADMIN_CREATE_MR, *create));
	if (err)
		ionic_id_put(&dev->mr_ids, index);
	return err;
}

/*
 * Makes the device forget the region's key, which stays ours. A user can cause a
 * refusal, by binding a window, so that must not halt the device. But ib_core
 * destroys a dead process's windows, and then needs its regions to go.
 */
static int ionic_key_revoke(struct ionic_mr *mr)
{
	struct ionic_admin_destroy destroy = { .id = cpu_to_le32(mr->key) };
	struct ionic_command command = IONIC_COMMAND(IONIC_ADMIN_DESTROY_MR, destroy);
	struct ionic_rdma *dev = to_ionic(mr->ibmr.device);
	struct ionic_pd *pd = to_ionic_pd(mr->ibmr.pd);
	int err = 0;

	if (!ionic_admin_run(dev, &command) || !command.status)
		return 0;

	mutex_lock(&pd->lock);
	if (pd->windows)
		err = -EBUSY;
	else
		ionic_admin_destroy(dev, IONIC_ADMIN_DESTROY_MR, mr->key);
	mutex_unlock(&pd->lock);
	return err;
}

static void ionic_key_put(struct ionic_rdma *dev, u32 key)
{
	ionic_id_put(&dev->mr_ids, FIELD_GET(IONIC_KEY_INDEX, key));
}

/* Leaves the old region without a key, like one that the device has never heard of. */
static int ionic_key_inherit(struct ionic_mr *mr, struct ionic_mr *old)
{
	int err;

	if (!old || old->key == IONIC_DMA_KEY)
		return 0;
	err = ionic_key_revoke(old);
	if (!err)
		swap(mr->key, old->key);
	return err;
}

int ionic_mr_create(struct ib_pd *ibpd, struct ionic_mr *mr, u16 flags)
{
	struct ionic_admin_create_mr create = {
		.iova = cpu_to_le64(mr->ibmr.iova),
		.length = cpu_to_le64(mr->ibmr.length),
		.map = mr->buffer.map,
		.flags = cpu_to_le16(flags),
		.page_log2 = mr->buffer.page_log2,
	};
	int err = ionic_key_create(ibpd, &create, &mr->key);

	mr->ibmr.lkey = mr->key;
	mr->ibmr.rkey = mr->key;
	return err;
}

void ionic_mr_free(struct ionic_rdma *dev, struct ionic_mr *mr)
{
	ionic_buffer_release(dev, &mr->buffer);
	kfree(mr);
}

static int ionic_check_region(struct ionic_rdma *dev, u64 length, u64 iova, int access)
{
	if (access & IB_ACCESS_ON_DEMAND)
		return -EOPNOTSUPP;
	if (!length || length > dev->limits.max_mr_size || iova + length <= iova)
		return -EINVAL;
	return ionic_check_sharing(dev);
}

/* Takes over the umem, or passes on its error. The old region, if any, hands down its key. */
static struct ib_mr *ionic_register(struct ib_pd *ibpd, struct ib_umem *umem, u64 iova, int access,
				    struct ionic_mr *old)
{
	struct ionic_rdma *dev = to_ionic(ibpd->device);
	u16 flags = ionic_mr_access(access);
	struct ionic_mr *mr;
	int err;

	if (IS_ERR(umem))
		return ERR_CAST(umem);
	mr = kzalloc_obj(*mr, GFP_KERNEL);
	if (!mr) {
		ib_umem_release(umem);
		return ERR_PTR(-ENOMEM);
	}
	/* No public firmware has a flag for this. Keeping the order is always allowed. */
	if (access & IB_ACCESS_RELAXED_ORDERING && dev->nic->relaxes_order)
		flags |= IONIC_MODEL_MR_RELAXED;
	mr->access = access;
	mr->ibmr.iova = iova;
	mr->ibmr.length = umem->length;

	err = ionic_buffer_adopt(dev, &mr->buffer, umem, dev->limits.page_size_cap, iova) ?:
	      ionic_key_inherit(mr, old) ?:
	      ionic_mr_create(ibpd, mr, flags);
	if (err) {
		ionic_mr_free(dev, mr);
		return ERR_PTR(err);
	}
	ionic_buffer_copied(dev, &mr->buffer);
	mr->ibmr.page_size = BIT(mr->buffer.page_log2);
	return &mr->ibmr;
}

static struct ib_mr *ionic_register_range(struct ib_pd *ibpd, u64 start, u64 length, u64 iova,
					  int access, struct ionic_mr *old)
{
	int err = ionic_check_region(to_ionic(ibpd->device), length, iova, access);

	if (err)
		return ERR_PTR(err);
	return ionic_register(ibpd, ib_umem_get_va(ibpd->device, start, length, access), iova,
			      access, old);
}

static struct ib_mr *ionic_reg_user_mr(struct ib_pd *ibpd, u64 start, u64 length, u64 iova,
				       int access, IONIC_AFTER_DMAH(struct ib_udata *udata))
{
	int err = ionic_no_driver_data(udata);

	return err ? ERR_PTR(err) : ionic_register_range(ibpd, start, length, iova, access, NULL);
}

static struct ib_mr *ionic_reg_dmabuf(struct ib_pd *ibpd, u64 offset, u64 length, u64 iova, int fd,
				      int access, IONIC_AFTER_DMAH(struct ionic_dmabuf_call *call))
{
	int err = ionic_check_region(to_ionic(ibpd->device), length, iova, access);
	struct ib_umem_dmabuf *dmabuf;

	if (err)
		return ERR_PTR(err);
	dmabuf = ib_umem_dmabuf_get_pinned(ibpd->device, offset, length, fd, access);
	if (IS_ERR(dmabuf))
		return ERR_CAST(dmabuf);
	return ionic_register(ibpd, &dmabuf->umem, iova, access, NULL);
}

/* The device cannot change a region, so we make a new one. Peers expect the key to stay. */
static struct ib_mr *ionic_rereg_user_mr(struct ib_mr *ibmr, int flags, u64 start, u64 length,
					 u64 iova, int access, struct ib_pd *ibpd,
					 struct ib_udata *udata)
{
	struct ionic_mr *old = to_ionic_mr(ibmr);
	struct ib_umem *umem = old->buffer.umem;
	int err = ionic_no_driver_data(udata);

	if (err)
		return ERR_PTR(err);
	if (flags & ~IB_MR_REREG_SUPPORTED)
		return ERR_PTR(-EOPNOTSUPP);
	if (!(flags & IB_MR_REREG_ACCESS))
		access = old->access;
	if (flags & IB_MR_REREG_TRANS)
		return ionic_register_range(ibpd, start, length, iova, access, old);

	if (umem->is_dmabuf || umem->owning_mm != current->mm)
		return ERR_PTR(-EOPNOTSUPP);
	return ionic_register_range(ibpd, umem->address, umem->length, ibmr->iova, access, old);
}

static int ionic_dereg_mr(struct ib_mr *ibmr, struct ib_udata *udata)
{
	struct ionic_rdma *dev = to_ionic(ibmr->device);
	struct ionic_mr *mr = to_ionic_mr(ibmr);
	int err;

	if (mr->key != IONIC_DMA_KEY) {
		err = ionic_key_revoke(mr);
		if (err)
			return err;
		ionic_key_put(dev, mr->key);
	}
	ionic_mr_free(dev, mr);
	return 0;
}

/* Kernel QPs may use bus addresses without a region, so the device hears nothing of this one. */
static struct ib_mr *ionic_get_dma_mr(struct ib_pd *ibpd, int access)
{
	struct ionic_mr *mr = kzalloc_obj(*mr, GFP_KERNEL);

	static_assert(IONIC_DMA_KEY == 0);
	return mr ? &mr->ibmr : ERR_PTR(-ENOMEM);
}

struct ionic_mw {
	struct ib_mw ibmw;
};

static void ionic_count_windows(struct ib_pd *ibpd, int change)
{
	struct ionic_pd *pd = to_ionic_pd(ibpd);

	mutex_lock(&pd->lock);
	pd->windows += change;
	mutex_unlock(&pd->lock);
}

static int ionic_alloc_mw(struct ib_mw *ibmw, struct ib_udata *udata)
{
	u16 flags = IONIC_MR_WINDOW | IONIC_MR_OWN_KEY;
	struct ionic_admin_create_mr create = {
		.map.table_index = cpu_to_le32(IONIC_ANY_INDEX),
	};
	int err;

	if (ibmw->type == IB_MW_TYPE_2)
		flags |= IONIC_MR_INVALIDATABLE;
	create.flags = cpu_to_le16(flags);

	/* Counted first, since a user who guesses the key can bind it at once. */
	ionic_count_windows(ibmw->pd, 1);
	err = ionic_no_driver_data(udata) ?: ionic_key_create(ibmw->pd, &create, &ibmw->rkey);
	if (err)
		ionic_count_windows(ibmw->pd, -1);
	return err;
}

static int ionic_dealloc_mw(struct ib_mw *ibmw)
{
	struct ionic_rdma *dev = to_ionic(ibmw->device);

	ionic_admin_destroy(dev, IONIC_ADMIN_DESTROY_MR, ibmw->rkey);
	ionic_key_put(dev, ibmw->rkey);
	ionic_count_windows(ibmw->pd, -1);
	return 0;
}

const struct ib_device_ops ionic_mr_ops = {
	.reg_user_mr = ionic_reg_user_mr,
	.reg_user_mr_dmabuf = ionic_reg_dmabuf,
	.rereg_user_mr = ionic_rereg_user_mr,
	.dereg_mr = ionic_dereg_mr,
	.get_dma_mr = ionic_get_dma_mr,
	.alloc_mw = ionic_alloc_mw,
	.dealloc_mw = ionic_dealloc_mw,
	INIT_RDMA_OBJ_SIZE(ib_mw, ionic_mw, ibmw),
};
