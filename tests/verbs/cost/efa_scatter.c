// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * While this is loaded, no two single pages that the kernel gives out are neighbours, as on
 * a host that has been up for long. The allocator prefers the holes that it leaves.
 */
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/sizes.h>

#define PAGES_OF_EACH_KIND	(SZ_256M / PAGE_SIZE)

static LIST_HEAD(kept);

static void free_list(struct list_head *list)
{
	struct page *page, *next;

	list_for_each_entry_safe(page, next, list, lru)
		__free_page(page);
}

static int perforate(gfp_t gfp)
{
	struct page *page = NULL;
	LIST_HEAD(holes);
	int i;

	for (i = 0; i < PAGES_OF_EACH_KIND && (page = alloc_page(gfp)); i++)
		list_add(&page->lru, page_to_pfn(page) % 2 ? &kept : &holes);
	free_list(&holes);
	return page ? 0 : -ENOMEM;
}

static int __init efa_scatter_init(void)
{
	int err = perforate(GFP_KERNEL) ?: perforate(GFP_HIGHUSER_MOVABLE);

	if (err)
		free_list(&kept);
	return err;
}
module_init(efa_scatter_init);

static void __exit efa_scatter_exit(void)
{
	free_list(&kept);
}
module_exit(efa_scatter_exit);

MODULE_DESCRIPTION("Scattered pages, for the benchmark");
MODULE_LICENSE("Dual BSD/GPL");
