# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Storage and applications on the other kernels, and storage on arm64."""

import pytest

from applications import CM_LISTENING, CheckedLoad, open_links, run_pair
from storage import MIXED_LABS, PARAMETERS, Volume, link_counter
from user_programs import GROUPS

pytestmark = [pytest.mark.long, pytest.mark.ports]

JOBS = {"mixed": "rw=randwrite bsrange=512-1m iodepth=8 size=8m"}
# "limits" needs the tight profile. Debian's 6.1 has no udmabuf, and its core
# knows fewer access flags and pins pages that the process cannot read.
UNFIT_GROUPS = {"6.1": ["limits", "external_cq", "mr"],
                "backports": ["limits"]}


@pytest.mark.parametrize("lab", [
    {"kernel": kernel, "arch": arch} for kernel, arch in MIXED_LABS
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


@pytest.mark.parametrize("lab, host, group", [
    ({"kernel": kernel, "arch": arch}, "a", group)
    for kernel, arch in MIXED_LABS[:2]
    for group in GROUPS if group not in UNFIT_GROUPS[kernel]
], indirect=["lab", "host"])
def test_applications(host, group):
    with host.leaving_no_trace():
        host.run(f"cases {group}", timeout=600)


@pytest.mark.parametrize("lab", [{"kernel": "6.1"}, {"kernel": "backports"}],
                         indirect=True)
def test_rc_programs(lab, programs):
    rping = "rping -V -C 5 -S 60000"
    with open_links(lab.guests):
        run_pair(lab, f"{rping} -s", f"{rping} -c -a {{peer}}", CM_LISTENING)
        CheckedLoad(lab, programs).finish()
