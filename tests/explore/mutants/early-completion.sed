# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# A WRITE completes before the peer has said that it is applied.
# file: proto/queue.h
# finds: once:
s/return wqe->opcode == IB_WC_SEND || wqe->opcode == IB_WC_RDMA_WRITE;/return efa_rc_wqe_is_message(wqe);/
