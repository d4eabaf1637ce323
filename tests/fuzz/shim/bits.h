/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Lock-less lists and bitmaps, for the fuzzers and the rig. */

/* A stack. Its head is a node that is in no entry. */
struct llist_node {
	struct llist_node *next;
};

#define llist_head		llist_node
#define init_llist_head(head)	((head)->next = NULL)
#define llist_add(node, head)	((node)->next = (head)->next, (head)->next = (node))
#define __llist_add		llist_add
struct llist_node *llist_del_first(struct llist_head *head);

/* Macros on the arrays themselves, so that UBSan knows their bounds. */
#define DECLARE_BITMAP(name, bits)	unsigned long name[DIV_ROUND_UP(bits, 64)]
#define test_bit(n, map)		((map)[(n) / 64] >> (n) % 64 & 1)
#define __set_bit(n, map)		((map)[(n) / 64] |= BIT((n) % 64))
#define __clear_bit(n, map)		((map)[(n) / 64] &= ~BIT((n) % 64))
#define __test_and_clear_bit(n, map)	(test_bit(n, map) && (__clear_bit(n, map), true))
