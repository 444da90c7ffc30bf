/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* Two kernel QPs on one NIC, each with its own CQ, and a buffer that they share. */
#ifndef IONIC_TEST_RIG_H
#define IONIC_TEST_RIG_H

#include <linux/sizes.h>

#include "ib/queues.h"

#define RIG_PAGES	16
#define RIG_BYTES	(RIG_PAGES * PAGE_SIZE)
#define RIG_DEPTH	32
#define RIG_QKEY	0x1234
#define RIG_ACCESS	(IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE | \
			 IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_ATOMIC)

struct rig_end {
	struct ib_cq *cq;
	struct ib_qp *qp;
	atomic_t events;
};

struct rig {
	struct ib_device *device;
	struct ib_pd *pd;
	struct rdma_ah_attr address;
	struct ib_ah *ah;
	struct ib_mr *mr;
	struct rig_end a;
	struct rig_end b;
	u8 *bytes;
	dma_addr_t dma;
	struct ib_wc wc;		/* the last one polled */
	int failures;
};

struct rig_case {
	const char *name;
	enum ib_qp_type type;
	void (*run)(struct rig *rig);
};

extern const struct rig_case rig_cases[], rig_fault_cases[];

/* A failure is logged and counted, and the case goes on. */
#define EXPECT(rig, condition) rig_expect(rig, condition, __FILE__, __LINE__)
#define EXPECT_WC(rig, end, wr_id, status) rig_next(rig, end, wr_id, status, __FILE__, __LINE__)

bool rig_expect(struct rig *rig, bool held, const char *file, int line);
bool rig_next(struct rig *rig, struct rig_end *end, u64 wr_id, enum ib_wc_status status,
	      const char *file, int line);

int rig_open(struct rig *rig, struct ib_device *device, enum ib_qp_type type);
void rig_close(struct rig *rig);
int rig_connect(struct rig *rig, struct rig_end *end, const struct rig_end *peer);
int rig_move(struct rig_end *end, enum ib_qp_state state);
bool rig_is_empty(struct rig *rig, struct rig_end *end);
bool rig_await_event(struct rig_end *end);
struct ionic_cqe *rig_await_cqe(struct rig_end *end, u32 skip);

struct ib_sge rig_sge(const struct rig *rig, u32 offset, u32 length);
int rig_post(struct rig_end *end, const struct ib_send_wr *wr);
int rig_send(struct rig *rig, struct rig_end *end, u64 wr_id, struct ib_sge sge, int flags);
int rig_receive(struct rig *rig, struct rig_end *end, u64 wr_id, u32 offset, u32 length);

#endif
