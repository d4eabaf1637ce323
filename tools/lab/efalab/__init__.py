# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Two QEMU guests joined by simulated EFA adapters."""
