# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# A void OFFER is taken for the first one, come again.
# file: proto/pull.c
# scenario: recalled-answer
# finds: \(disturbed\|expected\):
s/if (rec->loan.epoch && efa_rc_offer_is_repeated/if (efa_rc_offer_is_repeated/
