/* SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause */
/*
 * All that a connection asks of what lies below it. carrier.c does it on paths
 * of the fabric, and the unit tests on a model.
 *
 * Everything is called under the connection's lock and returns without calling
 * back. Results come later, in any order, through the function named beside each.
 */
#ifndef EFA_RC_CARRIER_H
#define EFA_RC_CARRIER_H

#include "../fabric/path.h"
#include "map.h"

/* In milliseconds. It never goes back. */
u64 efa_rc_carrier_now(struct efa_rc_conn *conn);

/*
 * A turn with room may use one of efa_rc_carrier_send() and efa_rc_carrier_start(),
 * once, for its own path. efa_rc_carrier_packet() only looks at the packet that a
 * send would use, and efa_rc_carrier_time() has that request timed, and reported at once.
 */
struct efa_rc_packet *efa_rc_carrier_packet(struct efa_rc_conn *conn, u8 path);
void efa_rc_carrier_time(struct efa_rc_conn *conn, u8 path);
/* -> efa_rc_conn_sent() */
void efa_rc_carrier_send(struct efa_rc_conn *conn, u8 path, u32 len);
/* -> efa_rc_transfer_done(). A WRITE carries @imm. */
void efa_rc_carrier_start(struct efa_rc_map *map, u32 peer_key, u64 peer_addr, u32 imm);

/* -> efa_rc_conn_turn() for that path */
void efa_rc_carrier_kick(struct efa_rc_conn *conn, u8 path);
/* The nanoseconds for each KiB of its timed requests, or 0. */
u32 efa_rc_carrier_cost(struct efa_rc_conn *conn, u8 path);
/* Only its maps are reported on after this, and its number may be used again. */
void efa_rc_carrier_drop(struct efa_rc_conn *conn, u8 path);

/* NULL if the pool of that path's rail is empty. */
struct efa_rc_map *efa_rc_carrier_get_map(struct efa_rc_conn *conn, u8 path);
/* -> efa_rc_map_registered(), unless it fails at once. */
int efa_rc_carrier_register(struct efa_rc_map *map);
/* -> efa_rc_map_invalidated() */
void efa_rc_carrier_invalidate(struct efa_rc_map *map);
/* -> efa_rc_map_finish(), once the hardware MR is deregistered. */
void efa_rc_carrier_destroy(struct efa_rc_map *map);
/* Give up the pages' DMA addresses, if it has any. */
void efa_rc_carrier_unmap(struct efa_rc_map *map);
/* Back to the pool, by way of an invalidation if it is still valid. */
void efa_rc_carrier_put_map(struct efa_rc_map *map);

#endif /* EFA_RC_CARRIER_H */
