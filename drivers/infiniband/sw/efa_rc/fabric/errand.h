/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/* What a rail does in its own work, for those who must not wait for an adapter that hangs. */
#ifndef EFA_RC_ERRAND_H
#define EFA_RC_ERRAND_H

#include "path.h"
#include "peer.h"

struct efa_rc_peer *efa_rc_rail_prepare(struct efa_rc_rail *rail, const u8 *gid, u32 vector,
					enum efa_rc_lane_use use, bool urgent);
void efa_rc_rail_work(struct work_struct *work);
void efa_rc_rail_schedule(struct efa_rc_rail *rail);

#endif /* EFA_RC_ERRAND_H */
