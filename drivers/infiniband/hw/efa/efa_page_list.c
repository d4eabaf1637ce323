// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The page list of a REG_MR command.
 *
 * A short one fits in the command. Others are cut into leaves, so that no size
 * of region needs contiguous memory. The command names a lone leaf directly, or
 * else the first of a chain of chunks. A chunk has the addresses of its leaves
 * and then a descriptor of the next chunk, which is zero in the last.
 */
#include <linux/dma-mapping.h>
#include <linux/sizes.h>
#include <linux/slab.h>

#include "efa_user.h"

#define EFA_LIST_PART_SIZE	SZ_4K

static_assert(EFA_LEAF_PAGES * sizeof(__le64) == EFA_LIST_PART_SIZE);

/* A leaf or a chunk. kmalloc() aligns this size to itself. */
struct efa_list_part {
	__le64 *addrs;
	dma_addr_t dma;
};

/*
 * This does the job of rdma_umem_for_each_dma_block(), which makes a function call for
 * each page. With that, registering 1 GiB of small pages takes 15% more instructions.
 */
struct efa_page_walk {
	struct scatterlist *sg;
	dma_addr_t next;
	dma_addr_t end;			/* of @sg */
	unsigned long page_size;
};

static struct efa_page_walk efa_page_walk_start(struct ib_umem *umem, unsigned long page_size)
{
	struct scatterlist *sg = umem->sgt_append.sgt.sgl;

	return (struct efa_page_walk) {
		.sg = sg,
		.next = ALIGN_DOWN(sg_dma_address(sg), page_size),
		.end = sg_dma_address(sg) + sg_dma_len(sg),
		.page_size = page_size,
	};
}

static void efa_page_walk_take(struct efa_page_walk *walk, __le64 *addrs, size_t count)
{
	struct efa_page_walk at = *walk;

	while (count--) {
		/* An entry starts within a page only if it carries on from the last. */
		while (at.next >= at.end) {
			at.sg = sg_next(at.sg);
			at.next = ALIGN(sg_dma_address(at.sg), at.page_size);
			at.end = sg_dma_address(at.sg) + sg_dma_len(at.sg);
		}
		*addrs++ = cpu_to_le64(at.next);
		at.next += at.page_size;
	}
	*walk = at;
}

void efa_page_list_free(struct efa_dev *dev, struct efa_page_list *list)
{
	size_t i;

	for (i = 0; i < list->num_parts; i++) {
		if (i < list->num_mapped)
			dma_unmap_single(&dev->pdev->dev, list->parts[i].dma, EFA_LIST_PART_SIZE,
					 DMA_TO_DEVICE);
		kfree(list->parts[i].addrs);
	}
	kvfree(list->parts);
}

static int efa_list_alloc(struct efa_page_list *list, size_t count)
{
	list->parts = kvmalloc_array(count, sizeof(*list->parts), GFP_KERNEL | __GFP_NOWARN);
	if (!list->parts)
		return -ENOMEM;

	for (; list->num_parts < count; list->num_parts++) {
		__le64 *addrs = kmalloc(EFA_LIST_PART_SIZE, GFP_KERNEL | __GFP_NOWARN);

		if (!addrs)
			return -ENOMEM;
		list->parts[list->num_parts].addrs = addrs;
	}
	return 0;
}

/* Hand the next part to the device, once its first @length bytes are filled. */
static int efa_list_map_next(struct efa_dev *dev, struct efa_page_list *list, size_t length,
			     struct efa_buffer_desc *desc)
{
	struct efa_list_part *part = &list->parts[list->num_mapped];
	struct device *dma_dev = &dev->pdev->dev;

	memset((void *)part->addrs + length, 0, EFA_LIST_PART_SIZE - length);
	part->dma = dma_map_single_attrs(dma_dev, part->addrs, EFA_LIST_PART_SIZE, DMA_TO_DEVICE,
					 DMA_ATTR_NO_WARN);
	if (dma_mapping_error(dma_dev, part->dma))
		return -ENOMEM;
	list->num_mapped++;

	desc->length = cpu_to_le32(length);
	desc->addr = cpu_to_le64(part->dma);
	return 0;
}

/* On return @desc describes the last leaf. */
static int efa_list_fill_leaves(struct efa_dev *dev, struct efa_page_list *list,
				struct efa_page_walk *walk, size_t pages,
				struct efa_buffer_desc *desc)
{
	int err = 0;

	while (pages && !err) {
		size_t count = min(pages, EFA_LEAF_PAGES);

		efa_page_walk_take(walk, list->parts[list->num_mapped].addrs, count);
		err = efa_list_map_next(dev, list, count * sizeof(__le64), desc);
		pages -= count;
		cond_resched();
	}
	return err;
}

/* Backwards, as each chunk names the next. On return @desc describes the first. */
static int efa_list_fill_chunks(struct efa_dev *dev, struct efa_page_list *list,
				struct efa_buffer_desc *desc)
{
	size_t end = list->num_mapped;
	int err = 0;

	*desc = (struct efa_buffer_desc) {};
	while (end && !err) {
		size_t i, first = rounddown(end - 1, EFA_CHUNK_LEAVES), count = end - first;
		__le64 *chunk = list->parts[list->num_mapped].addrs;

		for (i = 0; i < count; i++)
			chunk[i] = cpu_to_le64(list->parts[first + i].dma);
		memcpy(chunk + count, desc, sizeof(*desc));

		err = efa_list_map_next(dev, list, count * sizeof(*chunk) + sizeof(*desc), desc);
		end = first;
	}
	return err;
}

/**
 * efa_page_list_build() - put a region's pages into a REG_MR command
 * @dev: the adapter
 * @list: zeroed; to be freed after the command, or after a failure here
 * @umem: the region
 * @page_size: as ib_umem_find_best_pgsz() chose it
 * @cmd: the command
 *
 * Return: 0 or -ENOMEM.
 */
int efa_page_list_build(struct efa_dev *dev, struct efa_page_list *list, struct ib_umem *umem,
			unsigned long page_size, struct efa_cmd *cmd)
{
	size_t pages = ib_umem_num_dma_blocks(umem, page_size);
	size_t leaves = DIV_ROUND_UP(pages, EFA_LEAF_PAGES);
	size_t chunks = leaves > 1 ? DIV_ROUND_UP(leaves, EFA_CHUNK_LEAVES) : 0;
	struct efa_cmd_reg_mr *reg = &cmd->reg_mr;
	struct efa_page_walk walk = efa_page_walk_start(umem, page_size);
	int err;

	if (pages <= EFA_INLINE_PAGES) {
		__le64 addrs[EFA_INLINE_PAGES] = {};

		efa_page_walk_take(&walk, addrs, pages);
		memcpy(reg->pages, addrs, sizeof(addrs));
		return 0;
	}

	cmd->flags |= EFA_CMD_BUFFER | (chunks ? EFA_CMD_BUFFER_INDIRECT : 0);
	err = efa_list_alloc(list, leaves + chunks) ?:
	      efa_list_fill_leaves(dev, list, &walk, pages, &reg->list);
	if (err || !chunks)
		return err;
	return efa_list_fill_chunks(dev, list, &reg->list);
}
