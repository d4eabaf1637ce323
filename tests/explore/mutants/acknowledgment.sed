# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# A message succeeds once it is applied, though the peer may never deliver it.
# file: proto/internal.h
# finds: once:
s/!efa_rc_wqe_is_message(wqe) && //
