/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Every difference between the kernels that we build for, as probes.c found them. */
#ifndef IONIC_COMPAT_H
#define IONIC_COMPAT_H

#include <linux/mm.h>
#include <linux/slab.h>
#include <rdma/ib_umem.h>
#include <rdma/ib_verbs.h>
#include <rdma/uverbs_ioctl.h>

#include "probes.h"

#ifndef IONIC_HAVE_ITER_IN_VERBS
#include <rdma/iter.h>
#endif

#ifndef kzalloc_obj
#define kzalloc_obj(object, gfp) kzalloc(sizeof(object), gfp)
#endif

/* The last parameter of create_cq, and the driver data in it. */
#ifdef IONIC_HAVE_CQ_ATTRS
#define ionic_cq_call uverbs_attr_bundle
#else
#define ionic_cq_call ib_udata
#endif

static inline struct ib_udata *ionic_cq_udata(struct ionic_cq_call *call)
{
#ifdef IONIC_HAVE_CQ_ATTRS
	return call ? &call->driver_udata : NULL;
#else
	return call;
#endif
}

/* The last parameter of reg_user_mr_dmabuf. */
#ifdef IONIC_HAVE_DMABUF_UDATA
#define ionic_dmabuf_call ib_udata
#else
#define ionic_dmabuf_call uverbs_attr_bundle
#endif

/* We offer no DMA handles, so this parameter is always NULL. */
#ifdef IONIC_HAVE_DMA_HANDLES
#define IONIC_AFTER_DMAH(parameter) struct ib_dmah *dmah, parameter
#else
#define IONIC_AFTER_DMAH(parameter) parameter
#endif

#ifdef IONIC_HAVE_COUNTER_PORT
#define IONIC_BEFORE_PORT(parameter) parameter, u32 port
#else
#define IONIC_BEFORE_PORT(parameter) parameter
#endif

static inline void ionic_counter_init(struct rdma_counter *counter)
{
}

/* Where the driver sizes and initialises a counter, it must do so even with nothing to add. */
static inline void ionic_set_counter_object(struct ib_device *ibdev)
{
#ifdef IONIC_HAVE_COUNTER_INIT
	ibdev->ops.counter_init = ionic_counter_init;
	ibdev->ops.size_rdma_counter = sizeof(struct rdma_counter);
#endif
}

/* Whether ib_core turns the netdev's link changes into port events by itself. */
#ifdef IONIC_HAVE_CORE_PORT_EVENTS
#define IONIC_CORE_SENDS_PORT_EVENTS true
#else
#define IONIC_CORE_SENDS_PORT_EVENTS false
#endif

/* Initialises an ib_device_ops member that older kernels lack. */
#ifdef IONIC_HAVE_PORT_SPEED
#define IONIC_PORT_SPEED_OP(verb) .query_port_speed = (verb),
#else
#define IONIC_PORT_SPEED_OP(verb)
#endif

#ifndef IONIC_HAVE_UMEM_GET_VA
#define ib_umem_get_va ib_umem_get
#endif

#ifndef IONIC_HAVE_VM_FLAGS_CLEAR
static inline void vm_flags_clear(struct vm_area_struct *vma, vm_flags_t flags)
{
	vma->vm_flags &= ~flags;
}
#endif

#endif
