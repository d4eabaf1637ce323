/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* The driver's part of an application's command, and of the response. */
#ifndef EFA_UDATA_H
#define EFA_UDATA_H

#include <linux/uaccess.h>
#include <rdma/uverbs_ioctl.h>

/*
 * Whether an application has asked for the destruction of @uobject, and so can be
 * told that it failed. When the core cleans up after a process, a removal or a
 * failed creation, there is no such command, and it would leak the object. The core
 * does not pass its reason on to the driver, so this looks for the command's input.
 */
static inline bool efa_destroy_may_fail(const struct ib_uobject *uobject, struct ib_udata *udata)
{
	struct uverbs_attr_bundle *attrs;

	if (!udata || !uobject || list_empty(&uobject->list))
		return false;

	attrs = container_of(udata, struct uverbs_attr_bundle, driver_udata);
	return attrs->ucore.inlen || !bitmap_empty(attrs->attr_present, UVERBS_API_ATTR_BKEY_LEN);
}

/* Read a command of at least @least bytes. Any beyond @size must be zero. */
static inline int efa_udata_read(struct ib_udata *udata, void *cmd, size_t size, size_t least)
{
	int err;

	if (udata->inlen < least)
		return -EINVAL;
	err = copy_struct_from_user(cmd, size, udata->inbuf, udata->inlen);
	return err == -E2BIG ? -EINVAL : err;
}

/* For a verb that has no command of ours. The kernel's calls have no @udata. */
static inline int efa_udata_read_none(struct ib_udata *udata)
{
	if (udata && udata->inlen && !ib_is_udata_cleared(udata, 0, udata->inlen))
		return -EINVAL;
	return 0;
}

/* Fill the caller's buffer, if there is one, with @resp and then zeros. */
static inline int efa_udata_write(struct ib_udata *udata, const void *resp, size_t size)
{
	if (!udata || !udata->outlen)
		return 0;
	if (udata->outlen > size && clear_user(udata->outbuf + size, udata->outlen - size))
		return -EFAULT;
	return ib_copy_to_udata(udata, (void *)resp, min(size, udata->outlen));
}

#endif /* EFA_UDATA_H */
