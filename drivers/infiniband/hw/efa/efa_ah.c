// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * Address handles.
 *
 * The device allows one for each PD and GID, while the verbs allow any number.
 * So the device's is a counted peer, which the verbs' handles share.
 */
#include <linux/slab.h>

#include "efa_objects.h"

struct efa_peer {
	struct list_head node;
	union ib_gid gid;
	unsigned int users;
	u16 ahn;
};

static struct efa_peer *efa_peer_find(struct efa_pd *pd, const union ib_gid *gid)
{
	struct efa_peer *peer;

	lockdep_assert_held(&pd->peers_lock);

	list_for_each_entry(peer, &pd->peers, node)
		if (!memcmp(&peer->gid, gid, sizeof(*gid)))
			return peer;
	return NULL;
}

static bool efa_ahn_is_free(struct efa_pd *pd, u16 ahn)
{
	struct efa_peer *peer;

	list_for_each_entry(peer, &pd->peers, node)
		if (peer->ahn == ahn)
			return false;
	return ahn != EFA_AHN_UNKNOWN;
}

static int efa_peer_create(struct efa_pd *pd, struct efa_peer *peer)
{
	struct efa_dev *dev = to_efa_dev(pd->ibpd.device);
	struct efa_cmd cmd = { .opcode = EFA_CMD_CREATE_AH };
	struct efa_resp resp;
	int err;

	lockdep_assert_held(&pd->peers_lock);

	if (!efa_reuse_ah(dev, pd->ibpd.uobject, pd->pdn, &peer->gid, &peer->ahn)) {
		memcpy(cmd.create_ah.gid, peer->gid.raw, EFA_GID_SIZE);
		cmd.create_ah.pdn = cpu_to_le16(pd->pdn);
		err = efa_create_object(dev, pd->ibpd.uobject, &cmd, &resp);
		if (err)
			return err;
		peer->ahn = le16_to_cpu(resp.number);
	}
	if (!efa_ahn_is_free(pd, peer->ahn))
		return efa_reject_id(dev, "AH", peer->ahn);

	list_add(&peer->node, &pd->peers);
	return 0;
}

static void efa_peer_destroy(struct efa_pd *pd, struct efa_peer *peer)
{
	struct efa_destroy_req req = {
		.cmd.opcode = EFA_CMD_DESTROY_AH,
		.user = pd->ibpd.uobject,
		.needs = { efa_object_id(EFA_CMD_FREE_PD, pd->pdn) },
		.gid = peer->gid,
	};

	lockdep_assert_held(&pd->peers_lock);

	req.cmd.destroy_ah.ahn = cpu_to_le16(peer->ahn);
	req.cmd.destroy_ah.pdn = cpu_to_le16(pd->pdn);
	efa_destroy_object(to_efa_dev(pd->ibpd.device), &req);

	list_del(&peer->node);
	kfree(peer);
}

int efa_create_ah(struct ib_ah *ibah, struct rdma_ah_init_attr *attr, struct ib_udata *udata)
{
	struct efa_pd *pd = to_efa_pd(ibah->pd);
	struct efa_ah *ah = to_efa_ah(ibah);
	struct efa_peer *spare __free(kfree) = NULL;
	int err;

	if (!(attr->flags & RDMA_CREATE_AH_SLEEPABLE))
		return -EOPNOTSUPP;

	/* Before the lock, which a consumer may need in order to free memory. */
	spare = kzalloc(sizeof(*spare), GFP_KERNEL);
	if (!spare)
		return -ENOMEM;
	spare->gid = rdma_ah_read_grh(attr->ah_attr)->dgid;

	guard(mutex)(&pd->peers_lock);

	ah->peer = efa_peer_find(pd, &spare->gid);
	if (!ah->peer) {
		err = efa_peer_create(pd, spare);
		if (err)
			return err;
		ah->peer = no_free_ptr(spare);
	}
	ah->peer->users++;
	ah->ahn = ah->peer->ahn;
	return 0;
}

/* With the last handle for a peer, the device flushes the requests to it. */
int efa_destroy_ah(struct ib_ah *ibah, u32 flags)
{
	struct efa_peer *peer = to_efa_ah(ibah)->peer;
	struct efa_pd *pd = to_efa_pd(ibah->pd);

	if (!(flags & RDMA_DESTROY_AH_SLEEPABLE))
		return -EOPNOTSUPP;

	guard(mutex)(&pd->peers_lock);

	if (!--peer->users)
		efa_peer_destroy(pd, peer);
	return 0;
}
