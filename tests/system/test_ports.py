# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Verified I/O on the other kernels and on arm64, in both directions."""

import pytest

from storage import PARAMETERS, Volume, link_counter

pytestmark = [pytest.mark.long, pytest.mark.ports]

JOBS = {"mixed": "rw=randwrite bsrange=512-1m iodepth=8 size=8m"}


@pytest.mark.parametrize("lab", [
    {"kernel": kernel, "arch": arch} for kernel, arch in [
        ("6.1", "x86_64,arm64"), ("backports", "x86_64,arm64"),
        ("stock", "x86_64,arm64-16k"), ("stock", "arm64-16k,arm64")]
], indirect=True)
@pytest.mark.parametrize("relayed", "NY")
def test_verified_io(lab, relayed):
    for initiator, target in lab.guests, lab.guests[::-1]:
        with Volume(initiator, target) as volume:
            initiator.sh(f"echo {relayed} > {PARAMETERS}/force_relayed")
            volume.connect()
            volume.fio(JOBS)
            volume.compare_with_target()
            assert bool(link_counter(target, "direct_bytes")) == \
                (relayed == "N")
