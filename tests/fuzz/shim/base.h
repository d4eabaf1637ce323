/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* Types, arithmetic and annotations. */

#include <assert.h>
#include <endian.h>
#include <errno.h>
#include <limits.h>
#include <linux/types.h>
#include <netinet/in.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define u8			__u8
#define u16			__u16
#define u32			__u32
#define u64			__u64
#define s32			__s32
#define s64			__s64
#define U8_MAX			UINT8_MAX
#define U16_MAX			UINT16_MAX
#define U32_MAX			UINT32_MAX
#define S16_MAX			INT16_MAX
#define S32_MAX			INT32_MAX
#define S64_MAX			INT64_MAX

#define __acquires(...)
#define __releases(...)
#define __cold
#define __force
#define gfp_t			int
#define barrier_data(p)		((void)(p))
#define OPTIMIZER_HIDE_VAR(x)	((void)(x))
#define __iomem
#define __percpu
#define __printf(...)
#define ____cacheline_aligned
#define L1_CACHE_ALIGN(n)	ALIGN(n, 64)
#define PTR_ALIGN(p, to)	((typeof(p))ALIGN((uintptr_t)(p), to))
#define noinline
#define __packed		__attribute__((packed))
#define fallthrough		__attribute__((fallthrough))
#define likely(x)		(x)
#define unlikely(x)		(x)
#define WARN_ON(x)		({ assert(!(x)); false; })
#define WARN_ON_ONCE		WARN_ON
#undef static_assert
#define static_assert(x, ...)	_Static_assert(x, #x)

#define cpu_to_le16		htole16
#define cpu_to_le32		htole32
#define cpu_to_le64		htole64
#define cpu_to_be16		htobe16
#define cpu_to_be32		htobe32
#define le16_to_cpu		le16toh
#define le32_to_cpu		le32toh
#define le64_to_cpu		le64toh
#define be16_to_cpu		be16toh
#define be32_to_cpu		be32toh
#define le64_to_cpup(p)		le64toh(*(const u64 *)(p))

#define memset_startat(object, byte, member) \
	memset((char *)(object) + offsetof(typeof(*(object)), member), byte, \
	       sizeof(*(object)) - offsetof(typeof(*(object)), member))
#define check_sub_overflow	__builtin_sub_overflow

#define IB_DEVICE_NAME_MAX	64

#define MSEC_PER_SEC		1000L
#define SZ_512			(1 << 9)
#define SZ_1K			(1 << 10)
#define SZ_4K			(1 << 12)
#define SZ_8K			(1 << 13)
#define SZ_16K			(1 << 14)
#define SZ_512K			(1 << 19)
#define SZ_32K			(1 << 15)
#define SZ_64K			(1 << 16)
#define SZ_256K			(1 << 18)
#define SZ_1M			(1 << 20)
#define SZ_4M			(1 << 22)
#define SZ_32M			(1 << 25)
#define SZ_128M			(1 << 27)
#define SZ_1G			(1 << 30)
#define PAGE_SHIFT		12
#define PAGE_SIZE		4096UL
#define offset_in_page(p)	((uintptr_t)(p) % PAGE_SIZE)
#define PAGE_ALIGN(n)		ALIGN(n, PAGE_SIZE)
#define PAGE_ALIGNED(p)		(offset_in_page(p) == 0)

#define BITS_PER_BYTE		CHAR_BIT
#define BIT(n)			(1UL << (n))
#define BIT_ULL			BIT
#define GENMASK(high, low)	((2UL << (high)) - BIT(low))
#define GENMASK_ULL		GENMASK
#define __ffs			__builtin_ctzl
#define hweight_long		__builtin_popcountl
#define FIELD_GET(mask, word)	(((word) & (mask)) >> __ffs(mask))
#define FIELD_PREP(mask, n)	((mask) & (u64)(n) << __ffs(mask))
#define FIELD_MAX(mask)		FIELD_GET(mask, ~0UL)
#define FIELD_FIT(mask, n)	((n) <= FIELD_MAX(mask))
#define le16_get_bits(w, mask)	FIELD_GET(mask, le16toh(w))
#define le32_get_bits(w, mask)	FIELD_GET(mask, le32toh(w))
#define lower_32_bits(n)	((u32)(n))
#define upper_32_bits(n)	((u32)((n) / BIT(32)))

/* For 0 these are undefined, here as in the kernel, and UBSan says so. */
#define ilog2(n)		(63 - __builtin_clzl(n))
#define rounddown_pow_of_two(n)	BIT(ilog2(n))
#define roundup_pow_of_two(n)	BIT(ilog2(2UL * (n) - !!(n)))
#define is_power_of_2(n)	(__builtin_popcountl(n) == 1)
#define DIV_ROUND_UP(n, unit)	(((n) + ((unit) - 1)) / (unit))
#define div_u64(n, by)		((n) / (by))
#define div64_u64		div_u64
#define ALIGN(n, unit)		(DIV_ROUND_UP(n, unit) * (unit))
#define ALIGN_DOWN(n, unit)	((n) / (unit) * (unit))
#define IS_ALIGNED(n, unit)	((n) % (unit) == 0)

#define min(a, b)		({ __auto_type a_ = (a); __auto_type b_ = (b); a_ < b_ ? a_ : b_; })
#define max(a, b)		({ __auto_type a_ = (a); __auto_type b_ = (b); a_ > b_ ? a_ : b_; })
#define min3(a, b, c)		min(a, min(b, c))
#define clamp(x, low, high)	min(max(x, low), high)
#define max3(a, b, c)		max(a, max(b, c))
#define min_t(type, a, b)	min((type)(a), (type)(b))
#define max_t(type, a, b)	max((type)(a), (type)(b))
#define clamp_t(type, x, ...)	clamp((type)(x), __VA_ARGS__)
#define min_not_zero(a, b)	min((a) ?: (b), (b) ?: (a))
#define swap(a, b)		({ __auto_type was_ = (a); (a) = (b); (b) = was_; })

#define ARRAY_SIZE(array)	(sizeof(array) / sizeof(*(array)))
#define container_of(p, type, member)	((type *)((char *)(p) - offsetof(type, member)))
#define struct_size_t(type, tail, n)	offsetof(type, tail[n])
#define struct_size(p, tail, n)		struct_size_t(typeof(*(p)), tail, n)
#define strscpy(to, from, size)	snprintf(to, size, "%s", from)

#define ERR_PTR(err)		((void *)(intptr_t)(err))
#define IOMEM_ERR_PTR		ERR_PTR
#define PTR_ERR(p)		((intptr_t)(p))
#define IS_ERR(p)		(PTR_ERR(p) < 0)
#define IS_ERR_OR_NULL(p)	(PTR_ERR(p) <= 0)
#define PTR_ERR_OR_ZERO(p)	min(PTR_ERR(p), 0)

/* A message is not printed, but what it would show is still read. */
#define discard(...)		shim_discard(0, __VA_ARGS__)
#define dev_dbg			discard
#define dev_err			discard
#define dev_warn_ratelimited	discard
#define pr_warn_ratelimited	discard
#define pr_info_ratelimited	discard
#define dev_err_probe(dev, err, ...)	(discard(dev, __VA_ARGS__), (err))

struct va_format {
	const char *fmt;
	va_list *va;
};

void shim_discard(int first, ...);
