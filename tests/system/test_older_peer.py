# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""NVMe-oF against efa_rc.ko as it was at each version of the wire."""

import pytest

from efalab.kernels import JOBS, stock
from efalab.paths import BUILD, inside
from efalab.root import in_root
from efalab.steps import run_step
from storage import Volume, connections, link_counter

# A released commit of each. They need a clone with its history.
COMMITS = {1: "ea42773", 2: "6e10e4d"}

pytestmark = [pytest.mark.lab(kernel="stock"), pytest.mark.long]


@pytest.fixture(scope="session", params=COMMITS, ids="version-{}".format)
def older_module(request):
    commit = COMMITS[request.param]
    tree = BUILD / "older" / commit
    tree.mkdir(parents=True, exist_ok=True)
    run_step(f"building {commit}", in_root("bash", "-ec", f"""
        set -o pipefail
        git archive {commit} Kbuild drivers include | tar -xC {inside(tree)}
        make {JOBS} -C {stock().headers} M={inside(tree)} modules
    """), tree / "build.log")
    return inside(tree / "drivers/infiniband/sw/efa_rc/efa_rc.ko")


@pytest.mark.parametrize("older", ["initiator", "target"])
def test_storage_works_with_an_older_peer(lab, older_module, older):
    volume = Volume(lab.a, lab.b)
    guest = getattr(volume, older)
    guest.sh(f"rmmod efa_rc && insmod {older_module}")

    with volume:
        newer, = set(lab.guests) - {guest}
        assert "refused the test" in newer.sh(
            f"/src/tools/efa-rc/efa-rc check {guest.name}", check=False).stdout
        for end in lab.guests:
            end.dmesg()
            end.skip_log()

        volume.connect("--queue-size=16")
        volume.fio({"both-paths": "rw=randwrite size=8m bsrange=4k-1m "
                                  "iodepth=8"})
        volume.compare_with_target()
        assert link_counter(volume.target, "direct_bytes")
        assert link_counter(volume.target, "relayed_bytes")

        volume.disconnect()
        volume.target.wait_until("! rdma resource show qp | grep 'type RC'")
        assert not connections(volume.initiator)
        for end in lab.guests:
            assert "efa_rc: connection" not in end.dmesg()

    guest.sh("rmmod efa_rc && modprobe efa_rc")
