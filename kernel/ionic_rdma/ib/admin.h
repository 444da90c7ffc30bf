/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * The RDMA admin queue. There is one, so commands run in the order of submission.
 *
 * No command is ever abandoned. It either completes, or the device is halted
 * before the call returns -EIO, so the caller may always free what it passed.
 */
#ifndef IONIC_ADMIN_QUEUE_H
#define IONIC_ADMIN_QUEUE_H

#include <linux/mutex.h>
#include <linux/wait.h>

#include "ionic-admin.h"
#include "ring.h"

#define IONIC_ADMIN_SLOTS	512

struct ionic_rdma;

/* A packet's headers from Ethernet to UDP, as a template for the device. */
struct ionic_path {
	u8 bytes[IONIC_HEADER_MAX_SIZE];
	u8 size;
	u8 profile;
};

struct ionic_command {
	enum ionic_admin_opcode opcode;
	void *payload;
	u16 size;
	/* If there is a path, its bus address is stored at this offset of the payload. */
	const struct ionic_path *path;
	u16 path_offset;
	/* The device's answer. */
	enum ionic_admin_status status;
	u32 reply_size;
};

#define IONIC_COMMAND(op, data) \
	((struct ionic_command){ .opcode = (op), .payload = &(data), .size = sizeof(typeof(data)) })

/* A ring that the device fills with CQEs. Its head is the position last reported. */
struct ionic_cq_ring {
	struct ionic_ring ring;
	u32 arms[2];			/* of either kind, so far */
};

struct ionic_admin {
	spinlock_t lock;		/* all up to reply_lock */
	struct ionic_ring aq;
	struct ionic_cq_ring cq;
	struct {
		struct ionic_command *command;	/* NULL if nobody waits */
		u8 slots;
	} pending[IONIC_ADMIN_SLOTS];
	struct ionic_ring paths;	/* one buffer for each slot */
	unsigned long progress;		/* when the oldest command became so */
	bool armed;
	bool closed;
	wait_queue_head_t wait;

	struct mutex reply_lock;	/* held from ionic_reply_get() to ionic_reply_put() */
	struct ionic_ring reply;	/* two pages */
};

int ionic_admin_start(struct ionic_rdma *dev);
void ionic_admin_close(struct ionic_rdma *dev);
void ionic_admin_free(struct ionic_rdma *dev);
void ionic_admin_notify(struct ionic_rdma *dev);
void ionic_admin_watch(struct ionic_rdma *dev);

int ionic_admin_run(struct ionic_rdma *dev, struct ionic_command *command);
void ionic_admin_destroy(struct ionic_rdma *dev, enum ionic_admin_opcode opcode, u32 id);

/* For callers that cannot sleep. A ticket names the command, whose result is lost. */
int ionic_admin_post(struct ionic_rdma *dev, struct ionic_command *command, u32 *ticket);
bool ionic_admin_finished(struct ionic_rdma *dev, u32 ticket);
int ionic_admin_await(struct ionic_rdma *dev, u32 ticket);

/* Zeroed pages for the device to answer into, at positions 0 and 1 of the ring. */
struct ionic_ring *ionic_reply_get(struct ionic_rdma *dev);
void ionic_reply_put(struct ionic_rdma *dev);

#endif
