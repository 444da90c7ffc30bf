// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/* What a kernel consumer does when all goes well. The first page holds a pattern. */
#include <linux/scatterlist.h>

#include "tests/rig.h"

#define TARGET		PAGE_SIZE
#define GRH		sizeof(struct ib_grh)
#define IOVA		0x7000000000ULL
/* More than firmware sets aside for a region unasked. */
#define MANY_PAGES	1024

static void exchange(struct rig *rig, u64 id, u32 length)
{
	memset(rig->bytes + TARGET, 0, length);
	EXPECT(rig, !rig_receive(rig, &rig->b, id, TARGET, length));
	EXPECT(rig, !rig_send(rig, &rig->a, id, rig_sge(rig, 0, length), IB_SEND_SIGNALED));
	EXPECT_WC(rig, &rig->a, id, IB_WC_SUCCESS);
	EXPECT_WC(rig, &rig->b, id, IB_WC_SUCCESS);
	EXPECT(rig, rig->wc.opcode == IB_WC_RECV && rig->wc.byte_len == length);
	EXPECT(rig, !memcmp(rig->bytes + TARGET, rig->bytes, length));
}

/* Several times round every ring, the CQs' too. */
static void wraps(struct rig *rig)
{
	int i;

	for (i = 0; i < 600 && !rig->failures; i++)
		exchange(rig, i, 1 + i * 5);
}

static void inline_and_immediate(struct rig *rig)
{
	struct ib_sge list[] = { { (uintptr_t)"in", 2 }, { (uintptr_t)"line", 5 } };
	struct ib_send_wr wr = {
		.sg_list = list,
		.num_sge = ARRAY_SIZE(list),
		.opcode = IB_WR_SEND_WITH_IMM,
		.send_flags = IB_SEND_INLINE,
		.ex.imm_data = cpu_to_be32(0x01020304),
	};

	EXPECT(rig, !rig_receive(rig, &rig->b, 1, TARGET, 64) && !rig_post(&rig->a, &wr));
	EXPECT_WC(rig, &rig->b, 1, IB_WC_SUCCESS);
	EXPECT(rig, rig->wc.wc_flags == IB_WC_WITH_IMM && rig->wc.ex.imm_data == wr.ex.imm_data);
	EXPECT(rig, rig->wc.byte_len == 7 && !memcmp(rig->bytes + TARGET, "inline", 7));
	EXPECT(rig, rig_is_empty(rig, &rig->a));
}

static void empty_sges_carry_nothing(struct rig *rig)
{
	struct ib_sge list[] = {
		rig_sge(rig, 0, 10), rig_sge(rig, 500, 0), rig_sge(rig, 10, 20),
		rig_sge(rig, 30, 5),
	};
	struct ib_send_wr wr = { .sg_list = list, .num_sge = 4, .opcode = IB_WR_SEND };

	EXPECT(rig, !rig_receive(rig, &rig->b, 1, TARGET, 64) && !rig_post(&rig->a, &wr));
	EXPECT_WC(rig, &rig->b, 1, IB_WC_SUCCESS);
	EXPECT(rig, rig->wc.byte_len == 35 && !memcmp(rig->bytes + TARGET, rig->bytes, 35));
}

/* Registers, at end b, a region whose page n is page 1 + n % 13 of the buffer. */
static bool register_pages(struct rig *rig, u32 pages, u32 offset)
{
	struct ib_reg_wr wr = {
		.wr = { .wr_id = 77, .opcode = IB_WR_REG_MR, .send_flags = IB_SEND_SIGNALED },
		.access = RIG_ACCESS,
	};
	struct scatterlist *sg;
	struct sg_table table;
	int i;

	rig->mr = ib_alloc_mr(rig->pd, IB_MR_TYPE_MEM_REG, pages);
	if (!EXPECT(rig, !IS_ERR(rig->mr) && !sg_alloc_table(&table, pages, GFP_KERNEL)))
		return false;
	for_each_sg(table.sgl, sg, pages, i) {
		sg_dma_address(sg) = rig->dma + (1 + i % 13) * PAGE_SIZE;
		sg_dma_len(sg) = PAGE_SIZE;
	}
	i = ib_map_mr_sg(rig->mr, table.sgl, pages, &(unsigned int){ offset }, PAGE_SIZE);
	sg_free_table(&table);

	rig->mr->iova = IOVA + offset;
	ib_update_fast_reg_key(rig->mr, ib_inc_rkey(rig->mr->rkey));
	wr.mr = rig->mr;
	wr.key = rig->mr->rkey;
	EXPECT(rig, i == pages && !rig_post(&rig->b, &wr.wr));
	return EXPECT_WC(rig, &rig->b, 77, IB_WC_SUCCESS) &&
	       EXPECT(rig, rig->wc.opcode == IB_WC_REG_MR);
}

static void transfer(struct rig *rig, enum ib_wr_opcode opcode, struct ib_sge sge, u64 remote,
		     enum ib_wc_status status)
{
	struct ib_rdma_wr wr = {
		.wr = { .wr_id = opcode, .sg_list = &sge, .num_sge = 1, .opcode = opcode,
			.send_flags = IB_SEND_SIGNALED },
		.remote_addr = IOVA + remote,
		.rkey = rig->mr->rkey,
	};

	EXPECT(rig, !rig_post(&rig->a, &wr.wr));
	EXPECT_WC(rig, &rig->a, opcode, status);
}

static void long_fast_registration(struct rig *rig)
{
	u32 page = MANY_PAGES - 2, copy = 15 * PAGE_SIZE;

	if (!register_pages(rig, MANY_PAGES, 24))
		return;
	transfer(rig, IB_WR_RDMA_WRITE, rig_sge(rig, 0, 3000), page * PAGE_SIZE + 100,
		 IB_WC_SUCCESS);
	EXPECT(rig, !memcmp(rig->bytes + (1 + page % 13) * PAGE_SIZE + 100, rig->bytes, 3000));
	transfer(rig, IB_WR_RDMA_READ, rig_sge(rig, copy, 3000), page * PAGE_SIZE + 100,
		 IB_WC_SUCCESS);
	EXPECT(rig, rig->wc.opcode == IB_WC_RDMA_READ && rig->wc.byte_len == 3000);
	EXPECT(rig, !memcmp(rig->bytes + copy, rig->bytes, 3000));
}

static void local_invalidation(struct rig *rig)
{
	struct ib_send_wr wr = { .opcode = IB_WR_LOCAL_INV, .send_flags = IB_SEND_SIGNALED };

	if (!register_pages(rig, 1, 24))
		return;
	transfer(rig, IB_WR_RDMA_WRITE, rig_sge(rig, 0, 8), 24, IB_WC_SUCCESS);
	EXPECT(rig, !memcmp(rig->bytes + TARGET + 24, rig->bytes, 8));
	wr.ex.invalidate_rkey = rig->mr->rkey;
	EXPECT(rig, !rig_post(&rig->b, &wr));
	EXPECT_WC(rig, &rig->b, 0, IB_WC_SUCCESS);
	transfer(rig, IB_WR_RDMA_WRITE, rig_sge(rig, 0, 8), 24, IB_WC_REM_ACCESS_ERR);
}

static void remote_invalidation(struct rig *rig)
{
	struct ib_send_wr wr = { .opcode = IB_WR_SEND_WITH_INV };

	if (!register_pages(rig, 2, 0))
		return;
	wr.ex.invalidate_rkey = rig->mr->rkey;
	EXPECT(rig, !rig_receive(rig, &rig->b, 1, TARGET, 8) && !rig_post(&rig->a, &wr));
	EXPECT_WC(rig, &rig->b, 1, IB_WC_SUCCESS);
	EXPECT(rig, rig->wc.wc_flags == IB_WC_WITH_INVALIDATE);
	EXPECT(rig, rig->wc.ex.invalidate_rkey == rig->mr->rkey);
	transfer(rig, IB_WR_RDMA_READ, rig_sge(rig, 0, 8), 0, IB_WC_REM_ACCESS_ERR);
}

/* Returns the value from before. */
static u64 atomically(struct rig *rig, enum ib_wr_opcode opcode, u64 compare_add, u64 swap)
{
	struct ib_sge result = rig_sge(rig, 0, sizeof(u64));
	struct ib_atomic_wr wr = {
		.wr = { .sg_list = &result, .num_sge = 1, .opcode = opcode,
			.send_flags = IB_SEND_SIGNALED },
		.remote_addr = IOVA,
		.compare_add = compare_add,
		.swap = swap,
		.rkey = rig->mr->rkey,
	};

	EXPECT(rig, !rig_post(&rig->a, &wr.wr));
	EXPECT_WC(rig, &rig->a, 0, IB_WC_SUCCESS);
	EXPECT(rig, rig->wc.byte_len == sizeof(u64));
	return *(u64 *)rig->bytes;
}

static void atomics(struct rig *rig)
{
	const u64 first = 0x0102030405060708, step = 0x1000000000000001, last = 0xa1a2a3a4a5a6a7a8;
	u64 *word = (u64 *)(rig->bytes + TARGET);

	*word = first;
	if (!register_pages(rig, 1, 0))
		return;
	EXPECT(rig, atomically(rig, IB_WR_ATOMIC_FETCH_AND_ADD, step, 0) == first);
	EXPECT(rig, atomically(rig, IB_WR_ATOMIC_CMP_AND_SWP, first, 0) == first + step);
	EXPECT(rig, atomically(rig, IB_WR_ATOMIC_CMP_AND_SWP, first + step, last) == first + step);
	EXPECT(rig, *word == last);
}

/* The second doorbell carries the same index as the first. */
static void reuse_after_reset(struct rig *rig)
{
	exchange(rig, 1, 100);
	EXPECT(rig, !rig_receive(rig, &rig->a, 2, TARGET, 8));
	EXPECT(rig, !rig_send(rig, &rig->b, 2, rig_sge(rig, 0, 8), 0) && rig_await_cqe(&rig->a, 0));

	EXPECT(rig, !rig_move(&rig->a, IB_QPS_RESET) && !rig_move(&rig->b, IB_QPS_RESET));
	EXPECT(rig, !rig_connect(rig, &rig->a, &rig->b) && !rig_connect(rig, &rig->b, &rig->a));
	EXPECT(rig, !rig_receive(rig, &rig->a, 3, TARGET, 8) && rig_is_empty(rig, &rig->a));
	exchange(rig, 4, 200);
}

static void datagrams(struct rig *rig)
{
	EXPECT(rig, !rig_receive(rig, &rig->b, 1, TARGET, GRH + 100));
	EXPECT(rig, !rig_send(rig, &rig->a, 2, rig_sge(rig, 0, 100), IB_SEND_SIGNALED));
	EXPECT_WC(rig, &rig->a, 2, IB_WC_SUCCESS);
	EXPECT_WC(rig, &rig->b, 1, IB_WC_SUCCESS);
	EXPECT(rig, rig->wc.byte_len == GRH + 100 && rig->wc.src_qp == rig->a.qp->qp_num);
	EXPECT(rig, rig->wc.wc_flags & IB_WC_GRH);
	EXPECT(rig, rig->wc.network_hdr_type == RDMA_NETWORK_IPV4);
	EXPECT(rig, !memcmp(rig->wc.smac, rig->address.roce.dmac, ETH_ALEN));
	EXPECT(rig, !memcmp(rig->bytes + TARGET + GRH, rig->bytes, 100));
}

/* The test stalls the admin queue for a while, so the handle cannot exist before the post. */
static void handle_from_atomic_context(struct rig *rig)
{
	struct ionic_admin *admin = &to_ionic(rig->device)->admin;
	struct ib_ah *sleepable = rig->ah;
	struct ib_ah *ah;

	EXPECT(rig, !rig_receive(rig, &rig->b, 1, TARGET, GRH + 8));
	local_irq_disable();
	ah = rdma_create_ah(rig->pd, &rig->address, 0);
	if (!IS_ERR(ah)) {
		rig->ah = ah;
		EXPECT(rig, !rig_send(rig, &rig->a, 2, rig_sge(rig, 0, 8), IB_SEND_SIGNALED));
		EXPECT(rig, ionic_ring_used(&admin->aq));
		rig->ah = sleepable;
	}
	local_irq_enable();
	if (!EXPECT(rig, !IS_ERR(ah)))
		return;

	EXPECT_WC(rig, &rig->a, 2, IB_WC_SUCCESS);
	EXPECT_WC(rig, &rig->b, 1, IB_WC_SUCCESS);
	local_irq_disable();
	rdma_destroy_ah(ah, 0);
	local_irq_enable();
}

struct armer {
	struct work_struct work;
	struct ib_cq *cq;
	bool stop;
};

static void arm_until_stopped(struct work_struct *work)
{
	struct armer *armer = container_of(work, struct armer, work);

	while (!READ_ONCE(armer->stop)) {
		ib_req_notify_cq(armer->cq, IB_CQ_NEXT_COMP);
		usleep_range(10, 20);
	}
}

/* A consumer index that ran backwards or ahead would be a violation, or lose completions. */
static void arming_beside_polling(struct rig *rig)
{
	struct armer armer = { .cq = rig->a.cq };

	INIT_WORK_ONSTACK(&armer.work, arm_until_stopped);
	queue_work(system_long_wq, &armer.work);
	wraps(rig);
	WRITE_ONCE(armer.stop, true);
	flush_work(&armer.work);
	destroy_work_on_stack(&armer.work);
	EXPECT(rig, rig_await_event(&rig->a));
}

const struct rig_case rig_cases[] = {
	{ "wraps", IB_QPT_RC, wraps },
	{ "inline_and_immediate", IB_QPT_RC, inline_and_immediate },
	{ "empty_sges_carry_nothing", IB_QPT_RC, empty_sges_carry_nothing },
	{ "long_fast_registration", IB_QPT_RC, long_fast_registration },
	{ "local_invalidation", IB_QPT_RC, local_invalidation },
	{ "remote_invalidation", IB_QPT_RC, remote_invalidation },
	{ "atomics", IB_QPT_RC, atomics },
	{ "reuse_after_reset", IB_QPT_RC, reuse_after_reset },
	{ "datagrams", IB_QPT_UD, datagrams },
	{ "handle_from_atomic_context", IB_QPT_UD, handle_from_atomic_context },
	{ "arming_beside_polling", IB_QPT_RC, arming_beside_polling },
	{}
};
