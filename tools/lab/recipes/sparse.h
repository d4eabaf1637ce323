/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * sparse does not run cleanup functions, so it takes every guard for a lock that is
 * never dropped. A guard cannot be unbalanced, so sparse is not shown it. Locks
 * that are taken and dropped by hand are still followed.
 */
#include <linux/kconfig.h>
#include <linux/compiler_types.h>
#include <linux/cleanup.h>

#undef guard
#undef scoped_guard
#define sparse_no_guard(...)
#define guard(...)	sparse_no_guard
#define scoped_guard(...)
