# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The efa-rc command. It needs Python 3.9, as Amazon Linux and RHEL 9 have."""
