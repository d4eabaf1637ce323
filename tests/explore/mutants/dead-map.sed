# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The maps of a path that has been dropped are not deregistered.
# file: proto/map.c
# scenario: late-direct-write
# finds: order:
/^void efa_rc_maps_drop_path/,/^}/{
	/fences +=/d
	s/efa_rc_map_end(map, true);/if (map->role != EFA_RC_MAP_GRANT || !map->announced) &/
}
s/^	return map->path == EFA_RC_NO_PATH && .*/	return false;/
