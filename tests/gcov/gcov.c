// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* The kernel's gcov, as a module, for a kernel that was built without it. */

#include <linux/module.h>

/* A module has one entry point, which calls the others. */
#undef device_initcall
#define device_initcall(...)

#undef pr_fmt
#include <base.c>
#undef pr_fmt
#include <fs.c>
#include <gcc_4_7.c>
#include <gcc_base.c>

/* Such a kernel runs no constructors, so find gcc's by their names. */
static int run_constructors(struct notifier_block *block, unsigned long state, void *data)
{
	const struct mod_kallsyms *symbols = rcu_access_pointer(((struct module *)data)->kallsyms);

	if (state != MODULE_STATE_COMING)
		return NOTIFY_DONE;

	for (unsigned int i = 0; i < symbols->num_symtab; i++) {
		const Elf_Sym *symbol = &symbols->symtab[i];

		if (str_has_prefix(symbols->strtab + symbol->st_name, "_sub_I_"))
			((ctor_fn_t)symbol->st_value)();
	}
	return NOTIFY_OK;
}

static struct notifier_block loading = { .notifier_call = run_constructors };

static int __init start(void)
{
	return gcov_init() ?: gcov_fs_init() ?: register_module_notifier(&loading);
}
module_init(start);

MODULE_DESCRIPTION("Coverage counts of modules");
MODULE_LICENSE("Dual BSD/GPL");
