// SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
/* Protection domains. */
#include "efa_objects.h"

int efa_alloc_pd(struct ib_pd *ibpd, struct ib_udata *udata)
{
	struct efa_pd *pd = to_efa_pd(ibpd);

	mutex_init(&pd->peers_lock);
	INIT_LIST_HEAD(&pd->peers);
	mutex_init(&pd->qps_lock);
	INIT_LIST_HEAD(&pd->qps);

	return efa_alloc_number(to_efa_dev(ibpd->device), ibpd->uobject, EFA_CMD_ALLOC_PD,
				&pd->pdn);
}

int efa_dealloc_pd(struct ib_pd *ibpd, struct ib_udata *udata)
{
	efa_destroy_number(to_efa_dev(ibpd->device), ibpd->uobject, EFA_CMD_FREE_PD,
			   to_efa_pd(ibpd)->pdn);
	return 0;
}
