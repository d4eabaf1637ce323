// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/*
 * The peer of a queue pair that has named itself.
 *
 * Its socket is connected to itself, so it reads what it has sent, and takes that for the
 * answer. Each path then leads from a lane to the same lane, and has the same handle at both
 * ends. A JOIN and a PATHS are their own answers as they stand.
 */

#include "endpoint.h"

/* Turn the message that has been read into what a listening end would answer. */
void efa_rc_mirror(struct efa_rc_endpoint *ep)
{
	struct efa_rc_msg *msg = &ep->in;

	if (msg->hdr.type == EFA_RC_MSG_HELLO) {
		efa_rc_msg_init(msg, EFA_RC_MSG_OFFER, ep->version);
		msg->offer = ep->local.adapter;
	} else if (msg->hdr.type == EFA_RC_MSG_READY) {
		efa_rc_msg_init(msg, EFA_RC_MSG_ACCEPT, ep->version);
		msg->accept.direct = ep->probe.direct;
		msg->accept.features = cpu_to_le16(ep->local.features);
		msg->accept.terms = ep->local.terms;
	}
}
