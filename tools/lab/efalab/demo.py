# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""NVMe over Fabrics between two guests, with each command shown."""

from . import lifecycle, shell, simulator
from .config import ADDRESSES, Config
from .errors import LabError

INITIATOR, TARGET = Config().guests
NQN = "nqn.2014-08.org.example:demo"
SCRIPTS = "/src/tools/lab/nvme"
LINK = "rdma link add efarc0 type efa_rc netdev eth0"
# Block size, queue depth and total size.
LOADS = [("4k", 1, "4M"), ("128k", 8, "64M")]
COLUMNS = {
    "sends": "sends",
    "send_bytes": "bytes sent",
    "rdma_reads": "RDMA reads",
    "rdma_writes": "RDMA writes",
    "rdma_bytes": "RDMA bytes",
    "fast_regs": "fast regs",
}


def heading(text: str) -> None:
    print(f"\n== {text}", flush=True)


def show(guest: str, command: str) -> None:
    print(f"{guest}# {command}", flush=True)
    print(shell.output(guest, command), end="", flush=True)


def connect() -> str:
    """Return the initiator's block device."""
    heading("Add an RC link on each host")
    for guest in INITIATOR, TARGET:
        show(guest, LINK)
    show(INITIATOR, "rdma link show")

    heading(f"Export a RAM disk from {TARGET}")
    show(TARGET, "modprobe brd rd_nr=1 rd_size=262144")
    print(shell.output(TARGET, f"{SCRIPTS}/export -v {NQN} "
                       f"{ADDRESSES[TARGET]} /dev/ram0"), end="")

    heading(f"Connect from {INITIATOR}")
    show(INITIATOR, "modprobe nvme-rdma")
    show(INITIATOR, f"nvme connect -t rdma -a {ADDRESSES[TARGET]} -n {NQN}")
    device = shell.output(INITIATOR, f"{SCRIPTS}/namespace {NQN}").strip()
    show(INITIATOR, f"lsblk {device}")
    return device


def verified_io(device: str, block: str, depth: int, size: str) -> list[int]:
    """Return the growth of the simulator's counters."""
    before = simulator.ask("counters")
    show(INITIATOR, f"fio --name={block} --filename={device} --direct=1 "
         f"--ioengine=libaio \\\n\t--rw=randwrite --bs={block} "
         f"--iodepth={depth} --size={size} --verify=crc32c --output=fio.log")
    after = simulator.ask("counters")
    show(INITIATOR, "grep -E 'err=|issued' fio.log")
    return [after[name] - before[name] for name in COLUMNS]


def print_row(label: str, cells: list[str]) -> None:
    print(f"{label:8}" + "".join(f"{cell:>12}" for cell in cells))


def demonstrate() -> None:
    device = connect()
    heading("Write, read back and verify")
    rows = {load[0]: verified_io(device, *load) for load in LOADS}
    heading("Disconnect")
    show(INITIATOR, f"nvme disconnect -n {NQN}")

    heading("What the simulated adapters did, both together")
    print_row("I/O size", list(COLUMNS.values()))
    for block, counts in rows.items():
        print_row(block, [f"{count:,}" for count in counts])


def main() -> int:
    lifecycle.up(Config())
    try:
        demonstrate()
    finally:
        if problems := lifecycle.down():
            raise LabError("\n".join(problems))
    print("\nAll data verified, with no kernel warning and no violation.")
    return 0
