// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
/*
 * Page tables. The device knows only flat ones, so a large region of small pages
 * needs more contiguous memory than one allocation gives. An IOMMU or CMA can
 * provide that; otherwise we look for neighbours among the largest free blocks.
 */
#include <linux/dma-mapping.h>

#include "ib/memory.h"

#define IONIC_BLOCK_PAGES	((unsigned long)MAX_ORDER_NR_PAGES)
#define IONIC_BLOCK_SIZE	(IONIC_BLOCK_PAGES * PAGE_SIZE)
#define IONIC_BLOCK_ORDER	ilog2(MAX_ORDER_NR_PAGES)
/* The search holds at most this many blocks for each one that it needs. */
#define IONIC_SEARCH_FACTOR	16

/* Returns the first block of the run that block lies in, if that is long enough. */
static bool ionic_find_run(struct xarray *blocks, unsigned long block, u32 wanted,
			   unsigned long *first)
{
	u32 length = 1;

	for (*first = block; length < wanted && xa_load(blocks, *first - 1); --*first)
		length++;
	while (length < wanted && xa_load(blocks, *first + length))
		length++;
	return length == wanted;
}

static void *ionic_alloc_blocks(u32 wanted)
{
	gfp_t gfp = GFP_KERNEL | __GFP_NOWARN | __GFP_RETRY_MAYFAIL;
	unsigned long block, first = 0;
	bool found = false;
	struct xarray blocks;
	struct page *page;
	u32 tries;

	xa_init(&blocks);
	for (tries = 0; tries < wanted * IONIC_SEARCH_FACTOR && !found; tries++) {
		page = alloc_pages(gfp, IONIC_BLOCK_ORDER);
		if (!page)
			break;
		block = page_to_pfn(page) / IONIC_BLOCK_PAGES;
		if (xa_insert(&blocks, block, page, GFP_KERNEL)) {
			__free_pages(page, IONIC_BLOCK_ORDER);
			break;
		}
		found = ionic_find_run(&blocks, block, wanted, &first);
	}

	xa_for_each(&blocks, block, page)
		if (!found || block - first >= wanted)
			__free_pages(page, IONIC_BLOCK_ORDER);
	xa_destroy(&blocks);
	return found ? page_address(pfn_to_page(first * IONIC_BLOCK_PAGES)) : NULL;
}

static void ionic_free_blocks(struct ionic_table *table)
{
	size_t offset;

	for (offset = 0; offset < table->size; offset += IONIC_BLOCK_SIZE)
		free_pages((unsigned long)table->entries + offset, IONIC_BLOCK_ORDER);
}

int ionic_table_alloc(struct device *dev, struct ionic_table *table, size_t entries)
{
	table->size = entries * sizeof(*table->entries);
	table->entries = dma_alloc_coherent(dev, table->size, &table->dma,
					    GFP_KERNEL | __GFP_NOWARN);
	table->joined = !table->entries && table->size > IONIC_BLOCK_SIZE;
	if (table->joined)
		table->entries = ionic_alloc_blocks(DIV_ROUND_UP(table->size, IONIC_BLOCK_SIZE));
	if (!table->entries)
		return -ENOMEM;
	if (!table->joined)
		return 0;

	table->dma = dma_map_single(dev, table->entries, table->size, DMA_TO_DEVICE);
	if (dma_mapping_error(dev, table->dma)) {
		ionic_free_blocks(table);
		table->entries = NULL;
		return -ENOMEM;
	}
	dma_sync_single_for_cpu(dev, table->dma, table->size, DMA_TO_DEVICE);
	return 0;
}

/* Hands the entries to the device. */
void ionic_table_flush(struct device *dev, const struct ionic_table *table)
{
	if (table->joined)
		dma_sync_single_for_device(dev, table->dma, table->size, DMA_TO_DEVICE);
}

void ionic_table_free(struct device *dev, struct ionic_table *table)
{
	if (!table->entries)
		return;
	if (table->joined) {
		dma_unmap_single(dev, table->dma, table->size, DMA_TO_DEVICE);
		ionic_free_blocks(table);
	} else {
		dma_free_coherent(dev, table->size, table->entries, table->dma);
	}
	table->entries = NULL;
}
