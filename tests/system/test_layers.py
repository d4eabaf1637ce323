# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The lint of includes finds what it is there for."""

import shutil

import pytest

from efalab.layers import LAYERS, faults
from efalab.paths import CHECKOUT

RC, EFA = "drivers/infiniband/sw/efa_rc", "drivers/infiniband/hw/efa"


@pytest.mark.parametrize("module, file, header, words", [
    (RC, "fabric/lane.c", '"../proto/conn.h"', "from a layer above"),
    (RC, "proto/conn.c", "<cm/handshake.h>", "from a layer above"),
    (RC, "trace.h", '"fabric/wire.h"', "from a layer above"),
    (RC, "fabric/slot.h", '"rail.h"', "close a circle"),
    (EFA, "efa_admin.c", '"efa_stop.h"', "from a layer above"),
    (EFA, "efa_ring.h", '"efa.h"', "close a circle"),
    (RC, "other.c", '"efa_rc.h"', "in no layer"),
])
def test_a_wrong_include_is_named(tmp_path, module, file, header, words):
    copy = shutil.copytree(CHECKOUT / module, tmp_path / "module")
    assert not [*faults(copy, LAYERS[module])]
    with (copy / file).open("a") as source:
        source.write(f"#include {header}\n")
    assert any(words in fault and file in fault
               for fault in faults(copy, LAYERS[module]))
