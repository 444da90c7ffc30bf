// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include <linux/iopoll.h>
#include <rdma/ib_cache.h>

#include "tests/rig.h"

#define RIG_GID_INDEX	1
#define RIG_SLEEP_US	50
#define RIG_PATIENCE_US	(10 * USEC_PER_SEC)

bool rig_expect(struct rig *rig, bool held, const char *file, int line)
{
	if (!held && !rig->failures++)
		pr_info("ionic_rdma_test: %s:%d: expectation failed\n", file, line);
	return held;
}

/* Polls one entry at a time. After a failure it no longer waits. */
bool rig_next(struct rig *rig, struct rig_end *end, u64 wr_id, enum ib_wc_status status,
	      const char *file, int line)
{
	int count;

	read_poll_timeout(ib_poll_cq, count, count || rig->failures, RIG_SLEEP_US, RIG_PATIENCE_US,
			  false, end->cq, 1, &rig->wc);
	if (count == 1 && rig->wc.wr_id == wr_id && rig->wc.status == status &&
	    rig->wc.qp == end->qp)
		return true;
	if (!rig->failures)
		pr_info("ionic_rdma_test: polled %d: request %llu, %s\n", count, rig->wc.wr_id,
			ib_wc_status_msg(rig->wc.status));
	return rig_expect(rig, false, file, line);
}

bool rig_is_empty(struct rig *rig, struct rig_end *end)
{
	return ib_poll_cq(end->cq, 1, &rig->wc) == 0;
}

/* Consumes the events so far. */
bool rig_await_event(struct rig_end *end)
{
	int count;

	return !read_poll_timeout(atomic_xchg, count, count, RIG_SLEEP_US, RIG_PATIENCE_US, false,
				  &end->events, 0);
}

/* An unread CQE in the ring itself, which a case may change before the driver sees it. */
struct ionic_cqe *rig_await_cqe(struct rig_end *end, u32 skip)
{
	struct ionic_cq_ring *ring = &to_ionic_cq(end->cq)->rings[to_ionic_qp(end->qp)->udma];
	struct ionic_cqe *cqe;

	read_poll_timeout(ionic_cqe_at, cqe, cqe, RIG_SLEEP_US, RIG_PATIENCE_US, false, ring,
			  ring->ring.tail + skip);
	return cqe;
}

struct ib_sge rig_sge(const struct rig *rig, u32 offset, u32 length)
{
	return (struct ib_sge){ rig->dma + offset, length, rig->pd->local_dma_lkey };
}

int rig_post(struct rig_end *end, const struct ib_send_wr *wr)
{
	return ib_post_send(end->qp, wr, NULL);
}

/* On a UD rig, everything goes to end b. */
int rig_send(struct rig *rig, struct rig_end *end, u64 wr_id, struct ib_sge sge, int flags)
{
	struct ib_ud_wr send = {
		.wr = { .wr_id = wr_id, .sg_list = &sge, .num_sge = 1, .opcode = IB_WR_SEND,
			.send_flags = flags },
		.ah = rig->ah,
		.remote_qpn = rig->b.qp->qp_num,
		.remote_qkey = RIG_QKEY,
	};

	return rig_post(end, &send.wr);
}

int rig_receive(struct rig *rig, struct rig_end *end, u64 wr_id, u32 offset, u32 length)
{
	struct ib_sge sge = rig_sge(rig, offset, length);
	struct ib_recv_wr wr = { .wr_id = wr_id, .sg_list = &sge, .num_sge = 1 };

	return ib_post_recv(end->qp, &wr, NULL);
}

int rig_move(struct rig_end *end, enum ib_qp_state state)
{
	struct ib_qp_attr attr = { .qp_state = state };

	return ib_modify_qp(end->qp, &attr, IB_QP_STATE);
}

int rig_connect(struct rig *rig, struct rig_end *end, const struct rig_end *peer)
{
	static const int rc_masks[] = {
		IB_QP_PKEY_INDEX | IB_QP_PORT | IB_QP_ACCESS_FLAGS,
		IB_QP_AV | IB_QP_PATH_MTU | IB_QP_DEST_QPN | IB_QP_RQ_PSN |
			IB_QP_MAX_DEST_RD_ATOMIC | IB_QP_MIN_RNR_TIMER,
		IB_QP_TIMEOUT | IB_QP_RETRY_CNT | IB_QP_RNR_RETRY | IB_QP_SQ_PSN |
			IB_QP_MAX_QP_RD_ATOMIC,
	};
	static const int ud_masks[] = {
		IB_QP_PKEY_INDEX | IB_QP_PORT | IB_QP_QKEY, 0, IB_QP_SQ_PSN,
	};
	const int *masks = end->qp->qp_type == IB_QPT_RC ? rc_masks : ud_masks;
	struct ib_qp_attr attr = {
		.port_num = 1,
		.qp_access_flags = RIG_ACCESS,
		.qkey = RIG_QKEY,
		.ah_attr = rig->address,
		.path_mtu = IB_MTU_1024,
		.dest_qp_num = peer->qp->qp_num,
		.max_dest_rd_atomic = 3,
		.max_rd_atomic = 3,
		.min_rnr_timer = 18,
		.timeout = 18,
		.retry_cnt = 7,
		.rnr_retry = 7,
	};
	int err = 0;

	for (attr.qp_state = IB_QPS_INIT; attr.qp_state <= IB_QPS_RTS && !err; attr.qp_state++)
		err = ib_modify_qp(end->qp, &attr, IB_QP_STATE | *masks++);
	return err;
}

static int rig_find_address(struct rig *rig)
{
	const struct ib_gid_attr *gid = rdma_get_gid_attr(rig->device, 1, RIG_GID_INDEX);
	int err;

	if (IS_ERR(gid))
		return PTR_ERR(gid);
	rig->address.type = RDMA_AH_ATTR_TYPE_ROCE;
	rig->address.port_num = 1;
	rdma_ah_set_grh(&rig->address, (union ib_gid *)&gid->gid, 0, RIG_GID_INDEX, 64, 0);
	err = rdma_read_gid_l2_fields(gid, NULL, rig->address.roce.dmac);
	rdma_put_gid_attr(gid);
	return err;
}

static void rig_count_event(struct ib_cq *cq, void *events)
{
	atomic_inc(events);
}

static int rig_open_end(struct rig *rig, struct rig_end *end, enum ib_qp_type type)
{
	struct ib_cq_init_attr size = { .cqe = 4 * RIG_DEPTH };
	struct ib_qp_init_attr attr = {
		.cap = { RIG_DEPTH, RIG_DEPTH, 4, 4, 64 },
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.qp_type = type,
	};

	end->cq = ib_create_cq(rig->device, rig_count_event, NULL, &end->events, &size);
	if (IS_ERR(end->cq))
		return PTR_ERR(end->cq);
	attr.send_cq = end->cq;
	attr.recv_cq = end->cq;
	end->qp = ib_create_qp(rig->pd, &attr);
	return PTR_ERR_OR_ZERO(end->qp);
}

/* After a failure too, the caller ends with rig_close(). */
int rig_open(struct rig *rig, struct ib_device *device, enum ib_qp_type type)
{
	int i, err;

	*rig = (struct rig){ .device = device };
	rig->bytes = dma_alloc_coherent(device->dma_device, RIG_BYTES, &rig->dma, GFP_KERNEL);
	if (!rig->bytes)
		return -ENOMEM;
	for (i = 0; i < PAGE_SIZE; i++)
		rig->bytes[i] = 1 + i % 251;

	rig->pd = ib_alloc_pd(device, 0);
	err = PTR_ERR_OR_ZERO(rig->pd) ?: rig_find_address(rig);
	if (err)
		return err;
	rig->ah = rdma_create_ah(rig->pd, &rig->address, RDMA_CREATE_AH_SLEEPABLE);
	return PTR_ERR_OR_ZERO(rig->ah) ?:
	       rig_open_end(rig, &rig->a, type) ?: rig_open_end(rig, &rig->b, type) ?:
	       rig_connect(rig, &rig->a, &rig->b) ?: rig_connect(rig, &rig->b, &rig->a);
}

static void rig_close_end(struct rig_end *end)
{
	if (!IS_ERR_OR_NULL(end->qp))
		ib_destroy_qp(end->qp);
	if (!IS_ERR_OR_NULL(end->cq))
		ib_destroy_cq(end->cq);
}

/* Harmless on a rig that is closed. */
void rig_close(struct rig *rig)
{
	rig_close_end(&rig->a);
	rig_close_end(&rig->b);
	if (!IS_ERR_OR_NULL(rig->mr))
		ib_dereg_mr(rig->mr);
	if (!IS_ERR_OR_NULL(rig->ah))
		rdma_destroy_ah(rig->ah, RDMA_DESTROY_AH_SLEEPABLE);
	if (!IS_ERR_OR_NULL(rig->pd))
		ib_dealloc_pd(rig->pd);
	if (rig->bytes)
		dma_free_coherent(rig->device->dma_device, RIG_BYTES, rig->bytes, rig->dma);
	*rig = (struct rig){};
}
