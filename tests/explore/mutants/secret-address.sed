# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
# Hardware addresses follow each other.
# file: fabric/address.c
# finds: isolation:
s/if (secret)/if (false \&\& secret)/
