/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What the fuzzers' base.h lacks: the log, modules, CPUs, hashes and random numbers. */

#include <fcntl.h>

#define s8			__s8
#define s16			__s16
#define U64_MAX			UINT64_MAX
#define SZ_4M			(1 << 22)
#define SZ_128M			(1 << 27)
#define PAGE_MASK		(~(PAGE_SIZE - 1))
#define IS_ENABLED(...)		false
#define cpu_to_be64		htobe64
#define __init
#define __exit
#define __unused		__attribute__((unused))
#define __cleanup(fn)		__attribute__((cleanup(fn)))
#define BUILD_BUG_ON(x)		static_assert(!(x))
#define ERR_CAST(p)		((void *)(p))
#define PASTE_(a, b)		a##b
#define PASTE(a, b)		PASTE_(a, b)

/* Ends the run. It takes the kernel's formats. */
_Noreturn void fail(const char *fmt, ...);
void klog(const char *fmt, ...);

#undef WARN_ON
#undef pr_warn_ratelimited
#undef pr_info_ratelimited
#define WARN_ON(x)		({ if (x) fail("WARN_ON(%s) in %s()", #x, __func__); false; })
#define pr_err			klog
#define pr_warn			klog
#define pr_info			klog
#define pr_err_ratelimited	klog
#define pr_warn_ratelimited	klog
#define pr_info_ratelimited	klog

struct kernel_param {
	const struct kernel_param_ops *ops;
	void *arg;
};

struct kernel_param_ops {
	int (*set)(const char *text, const struct kernel_param *param);
	int (*get)(char *text, const struct kernel_param *param);
};

int param_set_uint_minmax(const char *text, const struct kernel_param *param, u32 low, u32 high);
int param_set_bool(const char *text, const struct kernel_param *param);

#define param_get_uint			NULL
#define param_set_uint(text, param)	param_set_uint_minmax(text, param, 0, U32_MAX)

/* The loader finds these by name. */
#define module_init(fn)		int (*const module_entry)(void) = (fn)
#define module_exit(fn)		void (*const module_leave)(void) = (fn)
#define module_param_cb(name, ops, arg, ...) \
	const struct kernel_param param_##name = { ops, arg }
#define module_param_named(name, variable, type, ...) \
	module_param_cb(name, &(const struct kernel_param_ops) { param_set_##type }, &(variable))
#define module_param_array_named(...)
#define MODULE_PARM_DESC(...)
#define MODULE_DESCRIPTION(...)
#define MODULE_INFO(...)
#define MODULE_LICENSE(...)
#define MODULE_ALIAS_RDMA_LINK(...)
#define KBUILD_MODNAME		"efa_rc"
#define THIS_MODULE		NULL

/* A host's CPUs decide its lanes. They share one copy of per-CPU data. */
unsigned int num_online_cpus(void);
unsigned int num_online_nodes(void);

#define NUMA_NO_NODE			(-1)
#define raw_smp_processor_id()		(get_random_u32() % num_online_cpus())
#define cpu_to_node(cpu)		((void)(cpu), 0)
#define cpumask_local_spread(n, ...)	(n)
#define DEFINE_PER_CPU(type, name)	struct efa_rc_stats name	/* its one use */
#define DECLARE_PER_CPU(type, name)	extern struct efa_rc_stats name
#define alloc_percpu(type)		kzalloc(sizeof(type), GFP_KERNEL)
#define free_percpu			kfree
#define for_each_possible_cpu(cpu)	for (cpu = 0; !(cpu); (cpu)++)
#define per_cpu(x, ...)			(x)
#define per_cpu_ptr(p, ...)		(p)
#define this_cpu_add(x, n)		((x) += (n))

#define get_random_u8()			((u8)get_random_u32())

u32 get_random_u32(void);
u64 get_random_u64(void);
void get_random_bytes(void *to, size_t len);

/* These mix well, which is all that is asked of them here. They are not the kernel's. */
struct siphash_key {
	u64 key[2];
};

u64 siphash_1u64(u64 value, const struct siphash_key *key);
u32 jhash(const void *mem, u32 len, u32 seed);
u32 csum_partial(const void *mem, int len, u32 sum);

#define siphash_key_t				struct siphash_key
#define siphash_3u64(a, b, c, key) \
	siphash_1u64((a) + siphash_1u64((b) + siphash_1u64(c, key), key), key)
#define jhash2(words, count, seed)		jhash(words, (count) * sizeof(u32), seed)
#define crc_t10dif_update(crc, mem, len)	csum_partial(mem, len, crc)
#define csum_block_add(sum, more, ...)		((sum) + (more))
#define csum_fold(sum)				((u16)(sum))
