// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* An integrity MR's set-up. tuple.c has what happens as its bytes move. */

#include <linux/slab.h>

#include "integrity.h"

#define EFA_RC_MIN_INTERVAL	SZ_512
#define EFA_RC_MAX_INTERVAL	SZ_4K

struct efa_rc_mr *efa_rc_pi_mr_create(const struct efa_rc_domain *domain, u32 max_pages,
				      u32 max_pieces)
{
	size_t blocks = (size_t)max_pages * (PAGE_SIZE / EFA_RC_MIN_INTERVAL);
	struct efa_rc_mr *mr;
	struct efa_rc_pi *pi;

	if (max(max_pages, max_pieces) > EFA_RC_MAX_PI_PAGES)
		return ERR_PTR(-EINVAL);

	pi = kvzalloc(struct_size(pi, pieces, 2 * max_pieces) + blocks * sizeof(*pi->blocks),
		      GFP_KERNEL);
	if (!pi)
		return ERR_PTR(-ENOMEM);

	pi->max_pieces = max_pieces;
	pi->live.pieces = pi->pieces;
	pi->staged.pieces = pi->pieces + max_pieces;
	pi->blocks = (void *)(pi->pieces + 2 * max_pieces);

	mr = efa_rc_mr_create(domain, max_pages);
	if (IS_ERR(mr))
		kvfree(pi);
	else
		mr->key.region->pi = pi;
	return mr;
}

static u32 efa_rc_pi_meta_length(const struct efa_rc_pi_layout *layout)
{
	return layout->count ? layout->pieces[layout->count - 1].end : 0;
}

/* Return: 0, or -EINVAL if either list does not fit whole. */
int efa_rc_pi_stage(struct efa_rc_mr *mr, struct scatterlist *sg, int nents,
		    unsigned int *sg_offset, struct scatterlist *meta, int meta_nents,
		    unsigned int *meta_offset)
{
	struct efa_rc_region *region = mr->key.region;
	struct efa_rc_pi_layout *layout = &region->pi->staged;
	u32 skip = meta_offset ? *meta_offset : 0;
	struct scatterlist *piece;
	u32 length = 0;
	int i;

	if (meta_nents > region->pi->max_pieces || (meta_nents && skip > sg_dma_len(meta)) ||
	    efa_rc_mr_stage(mr, sg, nents, sg_offset) != nents)
		return -EINVAL;

	guard(spinlock_irqsave)(&region->staging_lock);

	for_each_sg(meta, piece, meta_nents, i) {
		length += sg_dma_len(piece) - skip;
		layout->pieces[i].mem = ib_virt_dma_to_ptr(sg_dma_address(piece) + skip);
		layout->pieces[i].end = length;
		skip = 0;
	}
	layout->count = meta_nents;

	mr->ibmr.iova = 0;
	mr->ibmr.length += length;
	mr->ibmr.sig_attrs->meta_length = length;
	return 0;
}

static bool efa_rc_pi_domain_valid(const struct ib_sig_domain *domain, u32 interval)
{
	const struct ib_t10_dif_domain *dif = &domain->sig.dif;

	return domain->sig_type == IB_SIG_TYPE_NONE ||
	       (domain->sig_type == IB_SIG_TYPE_T10_DIF && dif->pi_interval == interval &&
		(dif->bg_type == IB_T10DIF_CRC || dif->bg_type == IB_T10DIF_CSUM));
}

static bool efa_rc_pi_attrs_valid(const struct ib_sig_attrs *attrs, u32 data_length,
				  u32 meta_length)
{
	u32 interval = efa_rc_pi_interval(attrs);

	if ((!attrs->mem.sig_type && !attrs->wire.sig_type) || !is_power_of_2(interval) ||
	    interval < EFA_RC_MIN_INTERVAL || interval > EFA_RC_MAX_INTERVAL ||
	    !efa_rc_pi_domain_valid(&attrs->mem, interval) ||
	    !efa_rc_pi_domain_valid(&attrs->wire, interval) || data_length % interval)
		return false;

	return !attrs->mem.sig_type ||
	       meta_length >= data_length / interval * sizeof(struct t10_pi_tuple);
}

/* At the post, as NVMe fills the attributes in after it has mapped the lists. */
int efa_rc_pi_stage_attrs(struct efa_rc_mr *mr)
{
	const struct ib_sig_attrs *attrs = mr->ibmr.sig_attrs;
	struct efa_rc_region *region = mr->key.region;
	struct efa_rc_pi *pi = region->pi;

	guard(spinlock_irqsave)(&region->staging_lock);

	/* The lists may be those of the last registration. */
	if (!efa_rc_pi_attrs_valid(attrs, (region->restaged ? region->staged : region->live).length,
				   efa_rc_pi_meta_length(region->restaged ? &pi->staged :
									    &pi->live)))
		return -EINVAL;

	pi->staged.attrs = *attrs;
	return 0;
}

u32 efa_rc_pi_wire_length(const struct ib_sig_attrs *attrs, u32 data_length)
{
	return data_length / efa_rc_pi_interval(attrs) * efa_rc_pi_stride(attrs);
}

/* For the registration of @key. Under staging_lock too. */
void efa_rc_pi_take_staged(struct efa_rc_region *region, u32 key)
{
	struct efa_rc_pi *pi = region->pi;

	if (region->restaged) {
		swap(pi->live.pieces, pi->staged.pieces);
		pi->live.count = pi->staged.count;
		pi->staged.count = 0;
	}
	pi->live.attrs = pi->staged.attrs;
	pi->key = key;
	pi->failed = false;
}

/* Return: the bytes that the new registration has on the wire. */
u32 efa_rc_pi_begin(struct efa_rc_region *region)
{
	struct efa_rc_pi *pi = region->pi;
	const struct ib_sig_attrs *attrs = &pi->live.attrs;
	u32 length = region->live.length;

	/* The consumer has mapped other lists since its post. */
	if (!efa_rc_pi_attrs_valid(attrs, length, efa_rc_pi_meta_length(&pi->live)))
		return 0;

	memset(pi->blocks, 0, length / efa_rc_pi_interval(attrs) * sizeof(*pi->blocks));
	return efa_rc_pi_wire_length(attrs, length);
}

void efa_rc_pi_take_status(struct efa_rc_mr *mr, struct ib_mr_status *status)
{
	struct efa_rc_pi *pi = mr->key.region->pi;

	guard(spinlock_irqsave)(&mr->key.region->staging_lock);

	if (pi->failed) {
		status->fail_status |= IB_MR_CHECK_SIG_STATUS;
		status->sig_err = pi->error;
	}
	pi->failed = false;
}
