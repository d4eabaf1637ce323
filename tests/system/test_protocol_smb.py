# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""SMB Direct loses its connection while the client sends."""

import pytest

from protocol_loads import check_mixed, check_sizes
from protocols import Smb

# Debian's kernel lacks SMB Direct.
pytestmark = [pytest.mark.long, pytest.mark.lab(kernel="debug")]

SENDERS = "grep -ls ' smbd_send+' /proc/*/stack | grep ."


def wake_senders(guest):
    """Linux 6.12's cifs wakes smbd_send() only when a SEND succeeds."""
    guest.sh(f"""
        set -e
        modprobe efa_wake_task
        for pid in $({SENDERS} | cut -d/ -f3); do
            cat /proc/$pid/stack > /dev/kmsg
            echo $pid > /sys/module/efa_wake_task/parameters/pid
        done
        rmmod efa_wake_task
    """)


def test_a_failed_send_leaves_cifs_lacking_only_its_own_wake_up(lab):
    with Smb(lab) as service:
        read = f"dd if={service.path} of=/dev/null count=1 iflag=direct"
        check_sizes(service)
        with lab.settings(lab.guests, timeout_ms=20000), lab.cut_off(lab.a):
            sender = lab.a.start(read)
            lab.a.wait_until(SENDERS)
            for guest in lab.guests:
                guest.wait_until(
                    "! rdma resource show qp | grep 'type RC state RTS'")
        wake_senders(lab.a)
        # SMB may fail a call that was under way, but must end it.
        sender.wait(check=False)
        lab.a.wait_until(read, timeout=120)
        check_sizes(service)
        check_mixed(service)
