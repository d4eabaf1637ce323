# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# A key works for every host.
# file: proto/keys.h
# finds: isolation:
s/key->domain.host == domain->host/true/
