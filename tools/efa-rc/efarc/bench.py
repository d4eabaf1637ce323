# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""NVMe-oF over the link, and over TCP, between two hosts that both run this.

The one whose address sorts first is the target. Over a socket, the client asks
for its CPU time with an empty line, and gives it each result as a line of
JSON.
"""

import contextlib
import json
import os
import shutil
import signal
import socket
import sys
import time
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import NamedTuple, Optional, TextIO

from . import check, files, null_volume
from .hardware import PEER_SECONDS, own_address
from .system import Refusal, read, run, search_path

CONTROL_PORT = null_volume.PORT + 1
DEFAULT_SECONDS, MAX_SECONDS = 5, 300
MAX_JOBS = 8
LINE_BYTES = 1024
END = "end\n"
STOPS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP


class Load(NamedTuple):
    operation: str
    kib: int
    depth: int
    jobs: int


class Result(NamedTuple):
    """The CPU time is for each I/O, and has all else that the host did."""

    operation: str
    kib: int
    depth: int
    jobs: int
    transport: str
    median_us: float
    p99_us: float
    iops: float
    client_cpu_us: float
    target_cpu_us: float


def checked_seconds(text: str) -> int:
    if not text.strip().isdecimal() or not 0 < int(text) <= MAX_SECONDS:
        raise Refusal(f"{text!r} is not a number of seconds from 1 to "
                      f"{MAX_SECONDS}")
    return int(text)


def loads() -> list[Load]:
    jobs = min(len(os.sched_getaffinity(0)), MAX_JOBS)
    return [Load(operation, *shape)
            for shape in [(4, 1, 1), (4, 32, jobs), (128, 8, jobs)]
            for operation in ("read", "write")]


def busy_seconds() -> float:
    """Only idle time is exact: the rest is sampled, and misses interrupts."""
    cpus = [line.split() for line in read(Path("/proc/stat")).splitlines()[1:]
            if line.startswith("cpu")]
    unused = sum(int(cpu[column]) for cpu in cpus for column in (4, 5, 8))
    return time.monotonic() * len(cpus) - unused / os.sysconf("SC_CLK_TCK")


def hear(peer: TextIO) -> str:
    line = peer.readline(LINE_BYTES)
    if not line.endswith("\n"):
        raise Refusal("the peer has stopped; see what it has printed")
    return line


def both_busy_seconds(target: TextIO) -> tuple[float, float]:
    print(file=target, flush=True)
    theirs = float(hear(target))
    return busy_seconds(), theirs


def measure(target: TextIO, disk: str, transport: str, load: Load,
            seconds: int) -> Result:
    before = both_busy_seconds(target)
    output = run("fio", "--name=bench", f"--filename={disk}", "--direct=1",
                 "--ioengine=libaio", "--thread", "--norandommap",
                 "--allow_file_create=0", "--time_based", "--group_reporting",
                 "--lat_percentiles=1", "--output-format=json",
                 f"--rw=rand{load.operation}", f"--bs={load.kib}k",
                 f"--iodepth={load.depth}", f"--numjobs={load.jobs}",
                 f"--runtime={seconds}")
    after = both_busy_seconds(target)

    job = json.loads(output[output.index("{"):])["jobs"][0][load.operation]
    median, p99 = (job["lat_ns"]["percentile"][f"{rank:f}"] / 1000
                   for rank in (50, 99))
    ours, theirs = (max(last - first, 0) * 1e6 / job["total_ios"]
                    for first, last in zip(before, after))
    return Result(*load, transport, median, p99, job["iops"], ours, theirs)


def as_client(target: TextIO, address: str, seconds: int) -> Iterator[Result]:
    for transport in null_volume.TRANSPORTS:
        with null_volume.connected(address, transport) as disk:
            for load in loads():
                result = measure(target, disk, transport, load, seconds)
                print(json.dumps(result), file=target, flush=True)
                yield result
    print(END, end="", file=target, flush=True)


def as_target(client: TextIO) -> Iterator[Result]:
    while (line := hear(client)) != END:
        if line.strip():
            yield Result(*json.loads(line))
        else:
            print(busy_seconds(), file=client, flush=True)


def host_of(address: str) -> str:
    return address.partition("%")[0]


def listen(own: str) -> socket.socket:
    family, *_, place = socket.getaddrinfo(own, CONTROL_PORT)[0]
    try:
        return socket.create_server(place, family=family)
    except OSError as error:
        raise Refusal(f"cannot listen at TCP port {CONTROL_PORT}: "
                      f"{os.strerror(error.errno or 0)}") from error


def meet(listener: Optional[socket.socket], peer: str) -> socket.socket:
    deadline = time.monotonic() + PEER_SECONDS
    while time.monotonic() < deadline:
        with contextlib.suppress(OSError):
            if not listener:
                time.sleep(1)
                return socket.create_connection((peer, CONTROL_PORT), 1)
            listener.settimeout(1)
            connection, caller = listener.accept()
            if host_of(caller[0]) == host_of(peer):
                return connection
            connection.close()
    raise Refusal(f"{peer} has not come, or TCP port {CONTROL_PORT} is closed")


def stop(*_: object) -> None:
    """Only once, so that no second signal cuts the clearing up short."""
    for number in STOPS:
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


def results(peer: str, seconds: int) -> Generator[Result, None, None]:
    for program in "fio", "dmsetup":
        if not shutil.which(program, path=search_path()):
            raise Refusal(f"the benchmark needs {program}; install it on both "
                          "hosts")
    try:
        check.route(peer)
    except check.Fault as fault:
        raise Refusal(f"{fault}; {fault.remedy}") from fault
    own = own_address(peer)
    if host_of(own) == host_of(peer):
        raise Refusal(f"{peer} is this host, and the benchmark needs two")

    for number in STOPS:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, stop)
    with contextlib.ExitStack() as undo:
        try:
            undo.enter_context(files.locked(Path("bench"), wait=False))
        except BlockingIOError as error:
            raise Refusal("another 'efa-rc bench' is running") from error
        listener = None
        if host_of(own) < host_of(peer):
            # The client connects to the volume as soon as it has got through.
            undo.enter_context(null_volume.served(own))
            listener = undo.enter_context(listen(own))
        print(f"Run 'efa-rc bench {host_of(own)}' on {peer}, if it is not "
              "running yet.", file=sys.stderr, flush=True)
        connection = undo.enter_context(meet(listener, peer))
        connection.settimeout(MAX_SECONDS + PEER_SECONDS)
        stream = undo.enter_context(connection.makefile("rw"))
        yield from (as_target(stream) if listener else
                    as_client(stream, peer, seconds))
