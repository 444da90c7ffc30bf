// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* User contexts, what they may map, their driver data, and protection domains. */
#include <linux/uaccess.h>

#include "ib/rdma.h"

#define UVERBS_MODULE_NAME ionic
#include <rdma/uverbs_named_ioctl.h>

/*
 * Requests may be shorter or longer than ours, as long as what we do not know is
 * zero. Room for the response is checked here too, before anything is created.
 */
int ionic_read_request(struct ib_udata *udata, void *request, size_t size, size_t least_in,
		       size_t least_out)
{
	int err;

	if (udata->inlen < least_in || udata->outlen < least_out)
		return -EINVAL;
	err = copy_struct_from_user(request, size, udata->inbuf, udata->inlen);
	return err == -E2BIG ? -EOPNOTSUPP : err;
}

/* Cut to the caller's length, or padded with zeros. */
int ionic_write_response(struct ib_udata *udata, const void *response, size_t size)
{
	size = min(size, udata->outlen);
	if (copy_to_user(udata->outbuf, response, size) ||
	    clear_user(udata->outbuf + size, udata->outlen - size))
		return -EFAULT;
	return 0;
}

/* For verbs with neither a request nor a response of ours, so that they can gain one later. */
int ionic_no_driver_data(struct ib_udata *udata)
{
	u8 nothing = 0;

	if (!udata)
		return 0;
	return ionic_read_request(udata, &nothing, 0, 0, 0) ?:
	       ionic_write_response(udata, &nothing, 0);
}

static void ionic_mapping_release(struct ionic_rdma *dev, const struct ionic_mapping *mapping)
{
	if (mapping->kind == IONIC_MAP_DOORBELLS)
		ionic_id_put(&dev->doorbell_ids, mapping->index);
	else if (mapping->kind == IONIC_MAP_CMB)
		ionic_cmb_free(dev, mapping);
}

/* Takes over the pages that what names, after a failure too. */
struct ionic_mapping *ionic_mapping_add(struct ionic_context *ctx,
					const struct ionic_mapping *what, size_t length)
{
	struct ionic_mapping *mapping = kmemdup(what, sizeof(*what), GFP_KERNEL);

	if (mapping && !rdma_user_mmap_entry_insert(&ctx->ibctx, &mapping->entry, length))
		return mapping;
	kfree(mapping);
	ionic_mapping_release(to_ionic(ctx->ibctx.device), what);
	return ERR_PTR(-ENOMEM);
}

void ionic_mapping_remove(struct ionic_mapping *mapping)
{
	if (!IS_ERR_OR_NULL(mapping))
		rdma_user_mmap_entry_remove(&mapping->entry);
}

u64 ionic_mapping_offset(const struct ionic_mapping *mapping)
{
	return mapping ? rdma_user_mmap_get_offset(&mapping->entry) : 0;
}

static void ionic_mmap_free(struct rdma_user_mmap_entry *entry)
{
	struct ionic_mapping *mapping = container_of(entry, struct ionic_mapping, entry);

	ionic_mapping_release(to_ionic(entry->ucontext->device), mapping);
	kfree(mapping);
}

static int ionic_mmap_clock(struct ionic_rdma *dev, struct vm_area_struct *vma)
{
	if (vma->vm_flags & (VM_WRITE | VM_EXEC))
		return -EPERM;
	vm_flags_clear(vma, VM_MAYWRITE | VM_MAYEXEC);
	return vm_insert_page(vma, vma->vm_start, virt_to_page(dev->nic->clock.page));
}

static int ionic_mmap(struct ib_ucontext *ibctx, struct vm_area_struct *vma)
{
	struct rdma_user_mmap_entry *entry = rdma_user_mmap_entry_get(ibctx, vma);
	struct ionic_mapping *mapping = container_of(entry, struct ionic_mapping, entry);
	int err;

	if (!entry)
		return -EINVAL;
	if (mapping->kind == IONIC_MAP_CLOCK)
		err = ionic_mmap_clock(to_ionic(ibctx->device), vma);
	else
		err = rdma_user_mmap_io(ibctx, vma, PHYS_PFN(mapping->address),
					PFN_PHYS(entry->npages),
					mapping->write_combining ?
						pgprot_writecombine(vma->vm_page_prot) :
						pgprot_noncached(vma->vm_page_prot),
					entry);
	rdma_user_mmap_entry_put(entry);
	return err;
}

/* A context gets a whole host page, and uses the first of the doorbell pages in it. */
static int ionic_add_doorbells(struct ionic_rdma *dev, struct ionic_context *ctx)
{
	struct ionic_mapping what = { .kind = IONIC_MAP_DOORBELLS };
	int index = ionic_id_get(&dev->doorbell_ids);

	if (index < 0)
		return index;
	what.index = index;
	what.address = ALIGN_DOWN(dev->nic->doorbell_base, PAGE_SIZE) + PFN_PHYS(index);
	ctx->dbid = (what.address - dev->nic->doorbell_base) / IONIC_DOORBELL_PAGE_SIZE;
	ctx->doorbells = ionic_mapping_add(ctx, &what, PAGE_SIZE);
	return PTR_ERR_OR_ZERO(ctx->doorbells);
}

/* Comes after the doorbells, since an offset of 0 would say that there is no clock. */
static int ionic_add_clock(struct ionic_rdma *dev, struct ionic_context *ctx)
{
	static const struct ionic_mapping what = { .kind = IONIC_MAP_CLOCK };

	if (ionic_has_clock(dev->nic))
		ctx->clock = ionic_mapping_add(ctx, &what, PAGE_SIZE);
	return PTR_ERR_OR_ZERO(ctx->clock);
}

static void ionic_describe_context(struct ib_ucontext *ibctx, struct ionic_ctx_resp *response)
{
	struct ionic_context *ctx = container_of(ibctx, struct ionic_context, ibctx);
	struct ionic_rdma *dev = to_ionic(ibctx->device);
	const struct ionic_rdma_identity *identity = dev->identity;

	*response = (struct ionic_ctx_resp) {
		.rsvd = IONIC_CTX_RAISES_EVENTS,
		.page_shift = PAGE_SHIFT,
		.dbell_offset = ionic_mapping_offset(ctx->doorbells),
		.version = identity->version,
		.qp_opcodes = identity->qp_opcodes,
		.admin_opcodes = identity->admin_opcodes,
		.sq_qtype = identity->sq.qtype,
		.rq_qtype = identity->rq.qtype,
		.cq_qtype = identity->cq.qtype,
		.admin_qtype = identity->aq.qtype,
		.max_stride = identity->max_stride,
		.max_spec = IONIC_MAX_SGES,
		.udma_count = dev->nic->udmas,
		.expdb_mask = dev->cmb.express_sizes,
		.expdb_qtypes = dev->cmb.express_queues,
		.phc_offset = ionic_mapping_offset(ctx->clock),
	};
}

static int ionic_query_ucontext(struct ib_ucontext *ibctx, struct uverbs_attr_bundle *attrs)
{
	struct ionic_ctx_resp response;

	ionic_describe_context(ibctx, &response);
	return uverbs_copy_to_struct_or_zero(attrs, IONIC_ATTR_QUERY_CONTEXT_RESP, &response,
					     sizeof(response));
}

ADD_UVERBS_ATTRIBUTES_SIMPLE(ionic_query_context, UVERBS_OBJECT_DEVICE, UVERBS_METHOD_QUERY_CONTEXT,
			     UVERBS_ATTR_PTR_OUT(IONIC_ATTR_QUERY_CONTEXT_RESP,
						 UVERBS_ATTR_TYPE(struct ionic_ctx_resp),
						 UA_MANDATORY));

const struct uapi_definition ionic_uapi[] = {
	UAPI_DEF_CHAIN_OBJ_TREE(UVERBS_OBJECT_DEVICE, &ionic_query_context),
	{}
};

static void ionic_dealloc_ucontext(struct ib_ucontext *ibctx)
{
	struct ionic_context *ctx = container_of(ibctx, struct ionic_context, ibctx);

	ionic_mapping_remove(ctx->clock);
	ionic_mapping_remove(ctx->doorbells);
}

static int ionic_alloc_ucontext(struct ib_ucontext *ibctx, struct ib_udata *udata)
{
	struct ionic_context *ctx = container_of(ibctx, struct ionic_context, ibctx);
	struct ionic_rdma *dev = to_ionic(ibctx->device);
	struct ionic_ctx_resp response;
	struct ionic_ctx_req request;
	int err;

	err = ionic_read_request(udata, &request, sizeof(request), 0,
				 offsetof(struct ionic_ctx_resp, phc_offset));
	if (err)
		return err;
	if (memchr_inv(&request, 0, sizeof(request)))
		return -EOPNOTSUPP;

	/* Programs with one QP each are then spread over the pipelines too. */
	atomic_set(&ctx->udma_turn, atomic_inc_return(&dev->udma_turn));
	err = ionic_add_doorbells(dev, ctx) ?: ionic_add_clock(dev, ctx);
	if (!err) {
		ionic_describe_context(ibctx, &response);
		err = ionic_write_response(udata, &response, sizeof(response));
	}
	if (err)
		ionic_dealloc_ucontext(ibctx);
	return err;
}

/* Having this verb lets the device go while contexts are open. ib_core revokes the mappings. */
static void ionic_disassociate_ucontext(struct ib_ucontext *ibctx)
{
}

/* To the device, a domain is only a number in other commands. */
static int ionic_alloc_pd(struct ib_pd *ibpd, struct ib_udata *udata)
{
	int id = ionic_no_driver_data(udata) ?: ionic_id_get(&to_ionic(ibpd->device)->pd_ids);
	struct ionic_pd *pd = to_ionic_pd(ibpd);

	if (id < 0)
		return id;
	pd->id = id;
	mutex_init(&pd->lock);
	return 0;
}

static int ionic_dealloc_pd(struct ib_pd *ibpd, struct ib_udata *udata)
{
	ionic_id_put(&to_ionic(ibpd->device)->pd_ids, to_ionic_pd(ibpd)->id);
	return 0;
}

const struct ib_device_ops ionic_context_ops = {
	.alloc_ucontext = ionic_alloc_ucontext,
	.query_ucontext = ionic_query_ucontext,
	.dealloc_ucontext = ionic_dealloc_ucontext,
	.disassociate_ucontext = ionic_disassociate_ucontext,
	.mmap = ionic_mmap,
	.mmap_free = ionic_mmap_free,
	.alloc_pd = ionic_alloc_pd,
	.dealloc_pd = ionic_dealloc_pd,
	INIT_RDMA_OBJ_SIZE(ib_ucontext, ionic_context, ibctx),
	INIT_RDMA_OBJ_SIZE(ib_pd, ionic_pd, ibpd),
};
