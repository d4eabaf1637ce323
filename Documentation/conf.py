# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Sphinx settings, and a check for damage that is still valid markup."""

import re

from docutils import nodes  # type: ignore[import-untyped]
from sphinx.application import Sphinx
from sphinx.util import logging

project = "efa-rc"
highlight_language = "none"
html_show_copyright = False

# What is left of a table, a heading, a directive or a merge that has broken.
DEBRIS = re.compile(r"([-=~^<>])\1{3,}|``|^\.\. |::$", re.MULTILINE)


def prose(element: nodes.Element) -> str:
    return "".join("code" if isinstance(text.parent, nodes.literal) else text
                   for text in element.findall(nodes.Text))


def check_page(app: Sphinx, page: nodes.document) -> None:
    def warn(problem: str, node: nodes.Element) -> None:
        logging.getLogger(__name__).warning(problem, location=node)

    for paragraph in page.findall(nodes.paragraph):
        text = prose(paragraph)
        following = paragraph.next_node(descend=False, siblings=True)
        if debris := DEBRIS.search(text):
            warn(f"markup has become text: {debris[0]}", paragraph)
        if text.endswith(":") and (following is None or isinstance(
                following, (nodes.paragraph, nodes.section))):
            warn("no table, list or example follows the colon", paragraph)
    for section in page.findall(nodes.section):
        if len(section) == 1:
            warn("the section is empty", section)


def setup(app: Sphinx) -> None:
    app.connect("doctree-read", check_page)
