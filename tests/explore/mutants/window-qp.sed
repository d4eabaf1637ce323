# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# A window of type 2 works through every queue pair of its PD.
# file: proto/keys.h
# scenario: bound-window
# finds: isolation:
s/key->bound_to == domain/true/
