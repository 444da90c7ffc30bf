// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Compile probes for compat.h; not part of the module. Each #line gives a probe
 * its name, and Kbuild defines in probes.h the names that drew no error.
 */
#include <linux/mm.h>
#include <rdma/ib_umem.h>
#include <rdma/ib_verbs.h>

static const struct ib_device_ops ops;

#define IS(thing, type) static_assert(__same_type(thing, type))
#define EXISTS(thing) static_assert(!__same_type(thing, void))

#line 1 "IONIC_HAVE_CQ_ATTRS"
IS(ops.create_cq, int (*)(struct ib_cq *, const struct ib_cq_init_attr *,
			  struct uverbs_attr_bundle *));

#line 1 "IONIC_HAVE_DMABUF_UDATA"
IS(ops.reg_user_mr_dmabuf, struct ib_mr *(*)(struct ib_pd *, u64, u64, u64, int, int,
					     struct ib_udata *));

#line 1 "IONIC_HAVE_DMA_HANDLES"
EXISTS(ops.alloc_dmah);

#line 1 "IONIC_HAVE_COUNTER_PORT"
IS(ops.counter_unbind_qp, int (*)(struct ib_qp *, u32));

#line 1 "IONIC_HAVE_COUNTER_INIT"
EXISTS(ops.counter_init);

#line 1 "IONIC_HAVE_CORE_PORT_EVENTS"
EXISTS(ops.report_port_event);

#line 1 "IONIC_HAVE_PORT_SPEED"
EXISTS(ops.query_port_speed);

#line 1 "IONIC_HAVE_ITER_IN_VERBS"
EXISTS(__rdma_block_iter_next);

#line 1 "IONIC_HAVE_UMEM_GET_VA"
EXISTS(ib_umem_get_va);

#line 1 "IONIC_HAVE_VM_FLAGS_CLEAR"
EXISTS(vm_flags_clear);

#line 1 "IONIC_HAVE_SANITY"
EXISTS(ops.create_cq);

#line 1 "IONIC_HAVE_NONSENSE"
EXISTS(ops.nonsense);
