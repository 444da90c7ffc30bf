/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/* The page at ionic_ctx_resp.phc_offset, laid out as Linux's ib_uverbs_clock_info. */
#ifndef IONIC_CLOCK_H
#define IONIC_CLOCK_H

#include "ionic-layout.h"

/* At tick t, the time is nanoseconds + (((t - ticks) & mask) * mult + fraction >> shift). */
struct ionic_clock_page {
	__u32 sequence;			/* odd during an update */
	__u32 rsvd;
	__aligned_u64 nanoseconds;
	__aligned_u64 ticks;
	__aligned_u64 fraction;
	__u32 mult;
	__u32 shift;
	__aligned_u64 mask;
	__aligned_u64 period;		/* between updates, in nanoseconds */
};

IONIC_ASSERT_SIZE(ionic_clock_page, 56);

#endif
