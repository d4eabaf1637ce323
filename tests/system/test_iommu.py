# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Behind a strict IOMMU, DMA to a page that is not mapped is a violation."""

import pytest

from faults import CONTROLLER, Adapter
from protocol_loads import EndlessLoad
from protocols import Nvme
from stock import STOCK_LAB
from storage import counting
from waiting import wait_for_a_held_write


@pytest.mark.parametrize("lab", [
    STOCK_LAB, pytest.param({"iommu": True}, marks=pytest.mark.long),
], indirect=True)
def test_held_writes_miss_a_controller_that_was_reset(lab):
    for guest in lab.guests:
        # "DMA-FQ" would unmap late, and "identity" never.
        group = f"{Adapter(lab, guest).sysfs}/iommu_group"
        assert guest.sh(f"cat {group}/type").stdout == "DMA\n"

    with Nvme(lab) as service, counting(lab) as growth:
        load = EndlessLoad(service)
        lab.sim("hold b0")
        wait_for_a_held_write(lab, "b0")
        lab.a.sh(f"echo 1 > {CONTROLLER}/reset_controller")
        lab.sim("release b0")
        load.wait_for_progress()
        load.finish()
    assert growth["read_bytes"] and growth["write_bytes"]
