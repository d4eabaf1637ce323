# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Includes go only down, and close no circle."""

import graphlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

# For each module, from the top down: a pattern for the files of each layer.
LAYERS = {
    "drivers/infiniband/sw/efa_rc": [
        r"(main|trace)\.c", r"verbs/.*", r"cm/.*", r"proto/.*", r"fabric/.*",
        r"(efa_rc|stats|trace)\.h"],
    "drivers/infiniband/hw/efa": [
        r"efa_(function|run|recovery|pci)\..",
        r"efa_(setup|dispatch|stats|ibdev|irq|watchdog|dev)\..",
        r"efa_(user.*|udata|page_list)\..",
        r"efa_(objects|pd|ah|cq|qp|qp_state|mr|post)\..",
        r"efa_destroy\..", r"efa_stop\..",
        r"efa_(queues|notify|event|poll|wq)\..",
        r"efa_(control|regs|bar|fault|admin|features|share)\..",
        r"efa_trace\..", r"efa\.h|efa_(.*_defs|ring)\.h"],
}


def includes(module: Path) -> dict[str, list[str]]:
    """Return, for each file, the module's own files that it names."""
    graph = {}
    for file in sorted(module.rglob("*.[ch]")):
        named = re.findall(r'(?m)^\s*#\s*include\s*["<]([^">]+)',
                           file.read_text())
        # The compiler looks beside the file, and then at the module's top.
        found = [[path for path in (file.parent / name, module / name)
                  if path.is_file()] for name in named]
        graph[str(file.relative_to(module))] = [
            os.path.relpath(paths[0], module) for paths in found if paths]
    return graph


def faults(module: Path, layers: list[str]) -> Iterator[str]:
    graph = includes(module)
    depth = {name: next((index for index, layer in enumerate(layers)
                         if re.fullmatch(layer, name)), None)
             for name in graph}
    for name, headers in graph.items():
        if (own := depth[name]) is None:
            yield f"{module / name} is in no layer"
            continue
        for header in headers:
            if (other := depth.get(header)) is not None and other < own:
                yield f"{module / name} includes {header}, from a layer above"

    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        yield (f"{module}: includes close a circle: "
               + " -> ".join(reversed(error.args[1])))
