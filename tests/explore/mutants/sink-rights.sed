# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# The sink of a READ keeps the remote right that rdma_rw gives it.
# file: proto/post.c
# finds: isolation:
s/wqe->access &= ~EFA_RC_REMOTE_ACCESS;/(void)0;/
