# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""SMB Direct loses its connection while the client sends."""

import pytest

from protocol_loads import check_mixed, check_sizes
from protocols import Smb

# Debian's kernel lacks SMB Direct.
pytestmark = [pytest.mark.long, pytest.mark.lab(kernel="debug")]


def test_a_mount_outlives_a_send_that_fails(lab):
    with Smb(lab) as service:
        read = f"dd if={service.path} of=/dev/null count=1 iflag=direct"
        check_sizes(service)
        with lab.settings(lab.guests, timeout_ms=20000), lab.cut_off(lab.a):
            sender = lab.a.start(read)
            lab.a.wait_until("grep -qs ' smbd_send+' /proc/*/stack")
            for guest in lab.guests:
                guest.wait_until(
                    "! rdma resource show qp | grep 'type RC state RTS'")
        # SMB may fail a call that was under way, but must end it.
        sender.wait(check=False)
        lab.a.wait_until(read, timeout=120)
        check_sizes(service)
        check_mixed(service)
