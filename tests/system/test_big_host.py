# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""A host with many adapters and CPUs, most of which are for other work."""

import json
import re

import pytest

from faults import Log
from storage import ADD_LINK, Volume, adapter_objects

pytestmark = [pytest.mark.long,
              pytest.mark.lab(kernel="stock", adapters=8, cpus=16)]

MIB = 1 << 20
DELETE_LINK = "rdma link delete efarc0"
# Pages on the CPUs' own lists are free too.
FREE_PAGES = """sync; echo 3 > /proc/sys/vm/drop_caches
    awk '/pages free/ { n += $3 } /count:/ { n += $2 } END { print n }' \\
        /proc/zoneinfo"""
LEFT_MIB = 48


def queue_pairs(lab):
    return {adapter: count for (adapter, kind), count
            in adapter_objects(lab).items()
            if kind == "qp" and adapter.startswith("a")}


def test_an_idle_link_takes_little(lab):
    lab.a.sh(f"{ADD_LINK} && {DELETE_LINK}")
    before, after = map(int, lab.a.sh(
        f"{FREE_PAGES}\n{ADD_LINK}\n{FREE_PAGES}").stdout.split())
    taken = queue_pairs(lab)
    each = (before - after) * 4096 / len(taken)
    print(f"{taken} queue pairs, and {each / MIB:.1f} MiB for each adapter")
    assert len(taken) == 4 and max(taken.values()) <= 2
    assert 4 * MIB < each <= 16 * MIB
    lab.a.sh(DELETE_LINK)


@pytest.mark.parametrize("option, used", [
    ("max_adapters=6", "012345"), ("adapters=0000:08:00.0,EFA_2,eth0", "27")])
def test_a_parameter_chooses_the_adapters(lab, option, used):
    lab.a.sh(f"rmmod efa_rc && modprobe efa_rc {option} && {ADD_LINK}")
    assert sorted(queue_pairs(lab)) == [f"a{index}" for index in used]
    assert ("names 'eth0', which is no" in lab.a.dmesg()) == ("eth0" in option)
    status = json.loads(lab.a.sh("/src/tools/efa-rc/efa-rc --json status"
                                 ).stdout)
    assert [each["device"] for each in status["adapters"]
            if each["in_use"]] == [f"efa_{index}" for index in used]
    lab.a.sh(f"{DELETE_LINK} && rmmod efa_rc && modprobe efa_rc")


def test_a_failover_works_with_no_memory_for_lanes(lab):
    with Volume(lab.a, lab.b) as volume:
        volume.connect("--reconnect-delay=1 --queue-size=16", timeout=300)
        assert sum(queue_pairs(lab).values()) >= 16
        # The CPUs' own lists give pages back as others run out.
        lab.a.sh(f"""
            set -e
            echo 3 > /proc/sys/vm/drop_caches
            mount -t ramfs ballast /mnt
            while read -r _ free _ < <(grep MemAvailable /proc/meminfo) &&
                ((excess = free / 1024 - {LEFT_MIB}, excess > 1)); do
                head -c $((excess / 2))M /dev/zero >> /mnt/ballast
            done
        """)
        log = Log(lab.a)
        lab.unplug("a0", surprise=True)
        log.wait_for("cannot start lane", 300)
        assert "a4" in queue_pairs(lab)
        lab.a.sh(f"dd if=/dev/urandom of={volume.device} bs=1M count=4 "
                 "oflag=direct && umount /mnt")
        volume.compare_with_target()
    assert not re.search("oom-kill|allocation failure|error recovery",
                         lab.a.dmesg())
    lab.plug("a0")
