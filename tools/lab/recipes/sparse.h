/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * sparse does not run cleanup functions, so it takes every guard for a lock that is
 * never dropped. A guard cannot be unbalanced, so here it only has its argument
 * checked. Locks that are taken and dropped by hand are still followed.
 */
#include <linux/kconfig.h>
#include <linux/compiler_types.h>
#include <linux/cleanup.h>

#undef guard
#undef scoped_guard
#define guard(name)		(void)sizeof class_##name##_constructor
#define scoped_guard(name, ...)	switch (sizeof(class_##name##_constructor(__VA_ARGS__))) default:
