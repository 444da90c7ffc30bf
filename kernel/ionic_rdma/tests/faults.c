// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What a kernel consumer sees when a request, a QP or the device fails. */
#include "tests/rig.h"

#define TARGET	PAGE_SIZE
#define BAD_KEY	0x00ffff00

static int send_badly(struct rig *rig, u64 wr_id)
{
	return rig_send(rig, &rig->a, wr_id, (struct ib_sge){ rig->dma, 8, BAD_KEY }, 0);
}

static int send_well(struct rig *rig, u64 wr_id)
{
	return rig_send(rig, &rig->a, wr_id, rig_sge(rig, 0, 8), IB_SEND_SIGNALED);
}

/* Changes one field of a CQE's control word. */
static void forge(struct ionic_cqe *cqe, u32 field, u32 value)
{
	u32 control = be32_to_cpu(cqe->control);

	cqe->control = cpu_to_be32((control & ~field) | (value << __ffs(field)));
}

static void bad_requests_are_refused(struct rig *rig)
{
	struct ib_sge list[IONIC_MAX_SGES + 1] = {};
	struct ib_send_wr good = { .wr_id = 1, .opcode = IB_WR_SEND };
	struct ib_send_wr wr = good;
	const struct ib_send_wr *bad = NULL;
	int posted = 0;

	wr.sg_list = list;
	wr.num_sge = ARRAY_SIZE(list);
	EXPECT(rig, rig_post(&rig->a, &wr) == -EINVAL);
	EXPECT(rig, rig_send(rig, &rig->a, 0, (struct ib_sge){ (uintptr_t)rig->bytes, 1000 },
			     IB_SEND_INLINE) == -EINVAL);
	EXPECT(rig, rig_send(rig, &rig->a, 0, rig_sge(rig, 0, SZ_2G + 1), 0) == -EINVAL);

	/* What comes before a bad request is still sent. */
	wr = (struct ib_send_wr){ .opcode = IB_WR_LSO };
	good.next = &wr;
	EXPECT(rig, !rig_receive(rig, &rig->b, 1, TARGET, 8));
	EXPECT(rig, ib_post_send(rig->a.qp, &good, &bad) == -EINVAL && bad == &wr);
	EXPECT_WC(rig, &rig->b, 1, IB_WC_SUCCESS);

	while (posted < SZ_1K && !rig_receive(rig, &rig->a, posted, TARGET, 8))
		posted++;
	EXPECT(rig, posted == to_ionic_qp(rig->a.qp)->cap.max_recv_wr);
	EXPECT(rig, rig_receive(rig, &rig->a, 0, TARGET, 8) == -ENOMEM);
	EXPECT(rig, !rig_move(&rig->a, IB_QPS_RESET) && send_well(rig, 0) == -EINVAL);
	EXPECT(rig, rig_receive(rig, &rig->a, 0, TARGET, 8) == -EINVAL);
}

/* Without the markers, the error is the last CQE in the ring. */
static void flushes_follow_an_error_one_by_one(struct rig *rig)
{
	struct ionic_cqe *marker;
	int i;

	EXPECT(rig, !send_badly(rig, 0));
	for (i = 1; i < 5; i++)
		EXPECT(rig, !send_well(rig, i));
	for (i = 1; i <= 2; i++) {
		marker = rig_await_cqe(&rig->a, i);
		if (EXPECT(rig, marker))
			forge(marker, IONIC_CQE_QID, 0);
	}

	EXPECT_WC(rig, &rig->a, 0, IB_WC_LOC_PROT_ERR);
	for (i = 1; i < 5; i++) {
		EXPECT(rig, ib_poll_cq(rig->a.cq, 1, &rig->wc) == 1);
		EXPECT(rig, rig->wc.wr_id == i && rig->wc.status == IB_WC_WR_FLUSH_ERR);
	}
	EXPECT(rig, rig_is_empty(rig, &rig->a));
}

/* The responder gets only an event, and the requester only a send CQE. */
static void a_refused_write_flushes_both_ends(struct rig *rig)
{
	struct ib_sge sge = rig_sge(rig, 0, 8);
	struct ib_rdma_wr write = {
		.wr = { .wr_id = 3, .opcode = IB_WR_RDMA_WRITE, .sg_list = &sge, .num_sge = 1 },
		.rkey = BAD_KEY,
	};

	EXPECT(rig, !rig_receive(rig, &rig->a, 1, TARGET, 8));
	EXPECT(rig, !rig_receive(rig, &rig->b, 2, TARGET, 8));
	ib_req_notify_cq(rig->b.cq, IB_CQ_NEXT_COMP);
	EXPECT(rig, !rig_post(&rig->a, &write.wr));
	EXPECT_WC(rig, &rig->a, 3, IB_WC_REM_ACCESS_ERR);
	EXPECT_WC(rig, &rig->a, 1, IB_WC_WR_FLUSH_ERR);
	EXPECT(rig, rig_await_event(&rig->b));
	EXPECT_WC(rig, &rig->b, 2, IB_WC_WR_FLUSH_ERR);
}

static void successes_survive_the_error_state(struct rig *rig)
{
	EXPECT(rig, !rig_receive(rig, &rig->b, 1, TARGET, 8));
	EXPECT(rig, !rig_receive(rig, &rig->b, 2, TARGET, 8));
	EXPECT(rig, !send_well(rig, 3) && rig_await_cqe(&rig->a, 0) && rig_await_cqe(&rig->b, 0));
	EXPECT(rig, !rig_move(&rig->a, IB_QPS_ERR) && !rig_move(&rig->b, IB_QPS_ERR));

	EXPECT_WC(rig, &rig->a, 3, IB_WC_SUCCESS);
	EXPECT_WC(rig, &rig->b, 1, IB_WC_SUCCESS);
	EXPECT_WC(rig, &rig->b, 2, IB_WC_WR_FLUSH_ERR);
}

/* Each kind of nonsense completes nothing, and the next good CQE completes both sends. */
static void malformed_cqes_block_nothing(struct rig *rig)
{
	atomic64_t *counted = &to_ionic(rig->device)->bad_cqes;
	s64 before = atomic64_read(counted);
	struct ionic_cqe *cqe;
	int kind;

	for (kind = 0; kind < 4; kind++) {
		EXPECT(rig, !rig_receive(rig, &rig->b, 0, TARGET, 8) && !send_well(rig, 1));
		cqe = rig_await_cqe(&rig->a, 0);
		if (!EXPECT(rig, cqe))
			return;
		if (kind == 0)
			be32_add_cpu(&cqe->send.msn, -1);
		else if (kind == 1)
			be32_add_cpu(&cqe->send.msn, 1);
		else
			forge(cqe, IONIC_CQE_TYPE, kind == 2 ? IONIC_CQE_RECV : 7);
		EXPECT(rig, rig_is_empty(rig, &rig->a));

		EXPECT(rig, !rig_receive(rig, &rig->b, 0, TARGET, 8) && !send_well(rig, 2));
		EXPECT_WC(rig, &rig->a, 1, IB_WC_SUCCESS);
		EXPECT_WC(rig, &rig->a, 2, IB_WC_SUCCESS);
	}
	EXPECT(rig, atomic64_read(counted) == before + 4);
}

/* The peer has no receives, so no send finishes. The two markers become an error and a marker. */
static void a_late_error_keeps_its_status(struct rig *rig)
{
	struct ionic_cqe *first, *second;

	EXPECT(rig, !send_well(rig, 0) && !send_well(rig, 1) && !send_well(rig, 2));
	EXPECT(rig, !rig_move(&rig->a, IB_QPS_ERR));
	first = rig_await_cqe(&rig->a, 0);
	second = rig_await_cqe(&rig->a, 1);
	if (!EXPECT(rig, first && second))
		return;
	forge(first, IONIC_CQE_TYPE, IONIC_CQE_NPG);
	forge(second, IONIC_CQE_TYPE, IONIC_CQE_NPG);
	first->send.index_time = cpu_to_le64(1);
	first->status_or_length = cpu_to_be32(IONIC_STATUS_LOCAL_PROTECTION);

	EXPECT_WC(rig, &rig->a, 0, IB_WC_WR_FLUSH_ERR);
	EXPECT_WC(rig, &rig->a, 1, IB_WC_LOC_PROT_ERR);
	EXPECT_WC(rig, &rig->a, 2, IB_WC_WR_FLUSH_ERR);
}

/* As ib_drain_qp() does it, with a write even on a datagram QP. */
static void a_flush_raises_an_event(struct rig *rig)
{
	struct ib_rdma_wr write = { .wr = { .wr_id = 1, .opcode = IB_WR_RDMA_WRITE } };

	EXPECT(rig, !rig_move(&rig->a, IB_QPS_ERR) && rig_is_empty(rig, &rig->a));
	EXPECT(rig, !ib_req_notify_cq(rig->a.cq, IB_CQ_NEXT_COMP | IB_CQ_REPORT_MISSED_EVENTS));
	EXPECT(rig, !rig_post(&rig->a, &write.wr) && rig_await_event(&rig->a));
	EXPECT_WC(rig, &rig->a, 1, IB_WC_WR_FLUSH_ERR);

	EXPECT(rig, !rig_receive(rig, &rig->a, 2, TARGET, 8));
	EXPECT(rig, ib_req_notify_cq(rig->a.cq, IB_CQ_NEXT_COMP | IB_CQ_REPORT_MISSED_EVENTS) > 0);
	EXPECT_WC(rig, &rig->a, 2, IB_WC_WR_FLUSH_ERR);
}

/* As ib_mad does after an error on the GSI QP. */
static void a_datagram_qp_resumes_sending(struct rig *rig)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_RTS, .cur_qp_state = IB_QPS_SQE };

	EXPECT(rig, !rig_receive(rig, &rig->b, 9, TARGET, 64));
	EXPECT(rig, !send_badly(rig, 0) && !send_well(rig, 1));
	EXPECT_WC(rig, &rig->a, 0, IB_WC_LOC_PROT_ERR);
	EXPECT(rig, !ib_modify_qp(rig->a.qp, &attr, IB_QP_STATE | IB_QP_CUR_STATE));

	EXPECT(rig, !send_well(rig, 2));
	EXPECT_WC(rig, &rig->a, 1, IB_WC_WR_FLUSH_ERR);
	EXPECT_WC(rig, &rig->a, 2, IB_WC_SUCCESS);
	EXPECT_WC(rig, &rig->b, 9, IB_WC_SUCCESS);
}

/* The test stalls the admin queue for good, so the command times out. */
static void a_halt_flushes_every_qp(struct rig *rig)
{
	EXPECT(rig, !rig_receive(rig, &rig->a, 1, TARGET, 8));
	ib_req_notify_cq(rig->a.cq, IB_CQ_NEXT_COMP);
	EXPECT(rig, rig_move(&rig->b, IB_QPS_SQD) == -EIO && rig_await_event(&rig->a));
	EXPECT_WC(rig, &rig->a, 1, IB_WC_WR_FLUSH_ERR);
	EXPECT(rig, !rig_move(&rig->a, IB_QPS_ERR) && !send_well(rig, 2));
	EXPECT_WC(rig, &rig->a, 2, IB_WC_WR_FLUSH_ERR);
}

/* Only for a guest with a strict IOMMU, and a test that expects the model's complaint. */
static void the_iommu_stops_a_write_to_an_unmapped_page(struct rig *rig)
{
	struct page *page = alloc_page(GFP_KERNEL | __GFP_ZERO);
	struct ib_sge sge = { .length = 8, .lkey = rig->pd->local_dma_lkey };
	struct ib_recv_wr wr = { .wr_id = 1, .sg_list = &sge, .num_sge = 1 };

	if (!EXPECT(rig, page))
		return;
	sge.addr = ib_dma_map_page(rig->device, page, 0, PAGE_SIZE, DMA_FROM_DEVICE);
	if (EXPECT(rig, !ib_dma_mapping_error(rig->device, sge.addr))) {
		EXPECT(rig, sge.addr != page_to_phys(page));
		memset(rig->bytes, 'x', sge.length);
		EXPECT(rig, !ib_post_recv(rig->b.qp, &wr, NULL) && !send_well(rig, 1));
		EXPECT_WC(rig, &rig->b, 1, IB_WC_SUCCESS);
		ib_dma_unmap_page(rig->device, sge.addr, PAGE_SIZE, DMA_FROM_DEVICE);

		memset(rig->bytes, 'y', sge.length);
		EXPECT(rig, !ib_post_recv(rig->b.qp, &wr, NULL) && !send_well(rig, 2));
		EXPECT_WC(rig, &rig->b, 1, IB_WC_LOC_PROT_ERR);
		EXPECT(rig, !memchr_inv(page_address(page), 'x', sge.length));
	}
	__free_page(page);
}

const struct rig_case rig_fault_cases[] = {
	{ "bad_requests_are_refused", IB_QPT_RC, bad_requests_are_refused },
	{ "flushes_follow_an_error_one_by_one", IB_QPT_RC, flushes_follow_an_error_one_by_one },
	{ "a_refused_write_flushes_both_ends", IB_QPT_RC, a_refused_write_flushes_both_ends },
	{ "successes_survive_the_error_state", IB_QPT_RC, successes_survive_the_error_state },
	{ "malformed_cqes_block_nothing", IB_QPT_RC, malformed_cqes_block_nothing },
	{ "a_late_error_keeps_its_status", IB_QPT_RC, a_late_error_keeps_its_status },
	{ "a_flush_raises_an_event", IB_QPT_UD, a_flush_raises_an_event },
	{ "a_datagram_qp_resumes_sending", IB_QPT_UD, a_datagram_qp_resumes_sending },
	{ "a_halt_flushes_every_qp", IB_QPT_RC, a_halt_flushes_every_qp },
	{ "the_iommu_stops_a_write_to_an_unmapped_page", IB_QPT_RC,
	  the_iommu_stops_a_write_to_an_unmapped_page },
	{}
};
