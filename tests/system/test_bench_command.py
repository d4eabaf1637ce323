# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""efa-rc bench measures both transports, and leaves nothing behind."""

import json

import pytest

from conformance import links
from storage import Volume, link_counter

pytestmark = pytest.mark.lab(kernel="stock")

BENCH = "/src/tools/efa-rc/efa-rc bench"
TRACES = ("shopt -s nullglob; echo /sys/kernel/config/nvmet/*/*/ "
          "/sys/class/nvme/* /sys/block/dm-*")


def traces(lab):
    return [guest.sh(TRACES).stdout for guest in lab.guests]


def start(lab, options):
    return [guest.start(f"echo $$ > /tmp/bench; exec {BENCH} {options} {peer}")
            for guest, peer in [(lab.a, "b"), (lab.b, "a")]]


@pytest.mark.long
def test_it_measures_beside_a_volume(lab):
    with Volume(lab.b, lab.a) as volume:
        volume.connect()
        before = traces(lab)
        ours, theirs = (json.loads(job.wait(timeout=300).stdout)
                        for job in start(lab, "--json --seconds 1"))
        assert traces(lab) == before
        assert ours == theirs
        assert [each["transport"] for each in ours] == \
            ["rdma"] * 6 + ["tcp"] * 6
        for each in ours:
            assert 0 < each["median_us"] <= each["p99_us"]
            assert each["client_cpu_us"] > 0 and each["target_cpu_us"] > 0
        written = sum(each["iops"] * each["kib"] * 1024 for each in ours[:6]
                      if each["operation"] == "write")
        assert 0.8 < link_counter(lab.a, "rx_bytes") / written < 1.5
        volume.compare_with_target()


@pytest.mark.long
@pytest.mark.parametrize("end", [0, 1], ids=["target", "client"])
def test_either_end_may_be_stopped(lab, end):
    def interrupt(signal):
        jobs = start(lab, "--seconds 2")
        lab.b.wait_until("pgrep fio", timeout=90)
        # It stores nothing, and has none of the target's memory to give.
        assert lab.a.sh("dmsetup table efa-rc-bench").stdout.split()[2] == \
            "zero"
        # The name of a disk that has gone could come to be a real one's.
        assert "--filename=/proc/" in lab.b.sh("pgrep -a fio").stdout
        assert "another 'efa-rc bench'" in lab.guests[end].sh(
            f"{BENCH} {'ba'[end]}", check=False).stderr
        lab.guests[end].sh(f"kill -{signal} $(< /tmp/bench)")
        for job in jobs:
            assert job.wait(check=False, timeout=90).returncode

    before = traces(lab)
    with links(lab.guests, "efa_rc"):
        interrupt("KILL")
        interrupt("TERM")
    assert traces(lab) == before


@pytest.mark.parametrize("arguments, message", [
    ("b", "has no efa_rc link"), ("--seconds 0 b", "from 1 to 300")])
def test_what_it_refuses(lab, arguments, message):
    result = lab.a.sh(f"{BENCH} {arguments}", check=False)
    assert result.returncode and message in result.stderr
