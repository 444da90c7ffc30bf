/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * What the device headers need in order to serve C and C++ alike.
 *
 * Bit fields are masks over the value after byte swapping. The kernel applies
 * them with FIELD_PREP() and FIELD_GET(), C++ with ionic-fields.hpp.
 */
#ifndef IONIC_LAYOUT_H
#define IONIC_LAYOUT_H

#include <linux/types.h>

#ifdef __KERNEL__
#include <linux/build_bug.h>
#include <linux/stddef.h>
#else
#include <assert.h>
#include <stddef.h>
#ifndef __packed
#define __packed __attribute__((__packed__))
#endif
#endif

#define IONIC_ASSERT_SIZE(type, bytes) \
	static_assert(sizeof(struct type) == (bytes), #type)
#define IONIC_ASSERT_OFFSET(type, member, bytes) \
	static_assert(offsetof(struct type, member) == (bytes), #member)

#endif
