# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Protection information catches a bit that the fabric flips."""

import random

import pytest

from protocol_loads import read_backing
from protocols import IserPi, Nvme, NvmePi

pytestmark = [pytest.mark.lab(kernel="stock"), pytest.mark.long]

# Past every header and command, and inside the first block of a packet's data.
FLIPPED_BYTE = 400
# The protocols log this for what ib_check_mr_status() calls IB_SIG_BAD_GUARD.
GUARD_ERROR = "PI error found type 0"


def write(service, data):
    return service.client.sh(
        f"dd of={service.path} bs={len(data)} iflag=fullblock oflag=direct",
        input=data, text=False, check=False)


def read(service, size):
    return service.client.sh(
        f"dd if={service.path} bs={size} count=1 iflag=direct",
        text=False, check=False)


@pytest.mark.parametrize("protocol", [NvmePi, IserPi])
def test_a_flipped_bit_is_a_guard_error(lab, protocol):
    with protocol(lab) as service:
        for size in 512, 4096:
            data = random.randbytes(size)
            assert write(service, data).returncode == 0
            for sender, receiver, transfer in [
                (lab.a, lab.b, lambda: write(service, bytes(size))),
                (lab.b, lab.a, lambda: read(service, size)),
            ]:
                before = receiver.dmesg().count(GUARD_ERROR)
                with lab.settings([sender], corrupt_byte=FLIPPED_BYTE):
                    assert transfer().returncode
                assert receiver.dmesg().count(GUARD_ERROR) > before
            assert read_backing(service, size) == data
            assert read(service, size).stdout == data


def test_a_flipped_bit_goes_unseen_without_protection(lab):
    with Nvme(lab) as service:
        with lab.settings([lab.a], corrupt_byte=FLIPPED_BYTE):
            assert write(service, bytes(512)).returncode == 0
        assert sum(read_backing(service, 512)) == 1
