/* SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB */
/*
 * The one thing that the model has and no card is known to have: relaxed
 * ordering for single regions. Software may use it only on a function with
 * this vendor-specific extended capability and signature.
 */
#ifndef IONIC_MODEL_H
#define IONIC_MODEL_H

#define IONIC_MODEL_VSEC_ID		0x4d44
#define IONIC_MODEL_SIGNATURE_OFFSET	8
#define IONIC_MODEL_SIGNATURE		0x4c444f4dU	/* "MODL" */

/* In CREATE_MR's flags: remote writes may land in any order. */
#define IONIC_MODEL_MR_RELAXED		0x1000U

#endif
