# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Sphinx settings."""

project = "efa-rc"
highlight_language = "none"
html_show_copyright = False
