# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Lustre's use of efa.ko: tests/verbs/lustre between the two guests."""

from collections import Counter

import pytest

from storage import STRICT_LAB, adapter_objects, in_parallel, on_each

PARAMETERS = "/sys/module/efa_lnd_test/parameters"
# As in the module.
STREAMS = 4
QPS = 3
LUSTRE_MRS = 2048 + 2 * 4096


def counters(lab):
    return {name: Counter(values | {"errors": sum(values["errors"].values())})
            for name, values in lab.counters()["adapters"].items()}


def connect(lab, options):
    on_each(lab.guests, f"modprobe efa_lnd_test {options}")
    a, b = (guest.sh(f"cat {PARAMETERS}/address").stdout.strip()
            for guest in lab.guests)
    in_parallel((lab.a, f"echo {b} > {PARAMETERS}/peer"),
                (lab.b, f"echo {a} > {PARAMETERS}/peer"))


@pytest.mark.parametrize("lab, options, mrs, rounds", [
    pytest.param({"kernel": "stock"}, "mrs=8 receives=16", 8, 40, id="small"),
    pytest.param({"kernel": "stock"}, "", LUSTRE_MRS, 400, id="full-size",
                 marks=pytest.mark.long),
    pytest.param(STRICT_LAB, "mrs=8 receives=16", 8, 40, id="strict",
                 marks=pytest.mark.long),
], indirect=["lab"])
def test_kefalnd_sequence(lab, options, mrs, rounds):
    objects, before = adapter_objects(lab), counters(lab)

    connect(lab, options)
    made = Counter(adapter_objects(lab)) - Counter(objects)
    on_each(lab.guests, f"echo {rounds} > {PARAMETERS}/rounds")
    on_each(lab.guests, "rmmod efa_lnd_test")

    for name, after in counters(lab).items():
        # The PD has an MR of its own, and the three AHs share one.
        assert [made[name, kind] for kind in ("qp", "cq", "mr", "ah")] == \
            [QPS, QPS, mrs + 1, 1]
        # Each stream also reads once with a key that is no longer valid.
        gained = after - before[name]
        reads = STREAMS * (rounds + 1)
        assert gained["rdma_reads"] == reads
        assert gained["fast_regs"] == gained["fast_invs"] == \
            reads + STREAMS * rounds
        assert gained["sends"] == 2 * reads + 1
        assert not gained["resets"]
    assert adapter_objects(lab) == objects


@pytest.mark.lab(kernel="stock")
def test_header_is_installed_where_lustre_looks(lab):
    lab.a.sh("""
        set -ex
        header=/lib/modules/$(uname -r)/source/include/rdma/efa_verbs.h
        make -C /src install-header
        cmp /src/include/rdma/efa_verbs.h $header
        make -C /src uninstall-header
        test ! -e $header

        echo the kernel has one > $header
        make -C /src install-header uninstall-header
        grep 'the kernel has one' $header
        rm $header
    """)
    result = lab.a.sh("make -C /src install-header KDIR=/tmp", check=False)
    assert result.returncode
    assert "/tmp has no kernel headers" in result.stderr


@pytest.mark.lab(kernel="stock")
def test_version_starts_with_amazons(lab):
    assert lab.a.sh("modinfo -F version efa").stdout.startswith("3.1.0g")
