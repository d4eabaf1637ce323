# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Debian's EFA programs between two guests, and the traffic that they make."""

import dataclasses
import random
import zlib
from collections import Counter

from storage import counting

GUEST_SCRIPTS = "/src/tests/system/guest"
# The one boot that CI gives to stock programs, whatever the driver.
STOCK_LAB = {"kernel": "stock", "profile": "default,new", "iommu": True}

PERFTEST_PORT = 18515
PINGPONG_PORT = 47592
LAUNCH_PORT = 2222
MPI_SECONDS = 300
ITERATIONS = 500
MIB = 1 << 20
FLUSHED = "1"
NO_RECEIVE_POSTED = "10"


def sparing_in_tree(lab):
    """That driver passes duplicate AHs on, and takes "busy" for an error."""
    return lab.settings(lab.guests_with("in-tree"), duplicate_ah="new",
                        busy_dereg=0)


def run_rdma_core(device):
    """Return a script that prints the outcome of each of rdma-core's tests."""
    # Debian compresses the longer files.
    return f"""
        set -e
        cd "$(mktemp -d)"
        cp -r /usr/share/doc/rdma-core/tests .
        gunzip tests/*.gz
        python3 {GUEST_SCRIPTS}/run_rdma_core.py --dev {device} >&2
        cat outcomes.json
    """


def listening(port):
    return f"ss -Hltn sport = {port} | grep -q ."


def serve(guest, command, port):
    """Return the job of a server, once it listens."""
    job = guest.start(command)
    guest.wait_until(listening(port))
    return job


@dataclasses.dataclass(kw_only=True)
class Program:
    """The dicts say how the simulator's counters grow while it runs."""

    exactly: dict = dataclasses.field(default_factory=dict)
    at_least: dict = dataclasses.field(default_factory=dict)
    settings: dict = dataclasses.field(default_factory=dict)
    errors: frozenset = frozenset({FLUSHED})

    def check(self, lab, client, server, alone=True):
        """Run it, and return the growth of the counters.

        Unless it is alone on the adapters, exact counts are minimums.
        """
        errors = Counter(lab.counters()["errors"])
        with (lab.settings(lab.guests, **self.settings),
              sparing_in_tree(lab), counting(lab) as growth):
            self.run(client, server)
        errors = Counter(lab.counters()["errors"]) - errors
        growth["cq_interrupts"] = \
            growth["interrupts"] - growth["admin_interrupts"]
        growth["payload_bytes"] = growth["send_bytes"] + growth["rdma_bytes"]
        assert errors.keys() <= self.errors
        for name, count in (self.at_least | self.exactly).items():
            assert growth[name] >= count, name
        if alone:
            assert {name: growth[name] for name in self.exactly} == \
                self.exactly
        return growth


@dataclasses.dataclass
class Pair(Program):
    """A client and its server, which meet over TCP."""

    command: str
    port: int

    def run(self, client, server):
        job = serve(server, self.command, self.port)
        client.sh(f"{self.command} {server.address}")
        job.wait()


class MpiJob(Program):
    """guest/mpi_job.py, with one rank in each guest."""

    SIZES = [8, 4000, 100_000, 2 * MIB]

    def run(self, client, server):
        agent = serve(server, f"socat TCP-LISTEN:{LAUNCH_PORT},reuseaddr,"
                      f"bind={server.address} EXEC:bash", LAUNCH_PORT)
        output = client.sh(f"""
            LAUNCH_PORT={LAUNCH_PORT} mpirun --allow-run-as-root \
                --host {client.name},{server.name} --bind-to none \
                --prtemca plm_ssh_agent {GUEST_SCRIPTS}/launch \
                --mca pml cm --mca mtl ofi --mca btl self \
                --mca mtl_ofi_provider_include efa \
                python3 {GUEST_SCRIPTS}/mpi_job.py \
                {" ".join(map(str, self.SIZES))}
        """, timeout=MPI_SECONDS).stdout
        agent.wait()
        assert output.splitlines() == [
            f"{client.name} {server.name}",
            *(self.answer(size) for size in self.SIZES)]

    @staticmethod
    def answer(size):
        first, second = (int.from_bytes(random.Random(rank).randbytes(size))
                         for rank in (0, 1))
        checksum = zlib.crc32((first ^ second).to_bytes(size))
        return f"{size} {checksum} {checksum}"


def perftest(command, transport="SRD", iterations=ITERATIONS, **traffic):
    return Pair(f"{command} -c {transport} -x 0 -F -n {iterations}",
                PERFTEST_PORT, **traffic)


def perftest_with_events(command, transport="SRD", **traffic):
    # perftest takes each event for a completion, and would overfill its SQ.
    return perftest(f"{command} -e", transport, at_least={"cq_interrupts": 1},
                    settings={"spurious_events": "off"}, **traffic)


def moved(operation, count, size):
    if operation == "send":
        return {"sends": count, "receives": count, "send_bytes": count * size}
    return {f"rdma_{operation}s": count, f"{operation}_bytes": count * size}


# libfabric limits RNR retries, and sends again by itself.
LIBFABRIC_ERRORS = frozenset({FLUSHED, NO_RECEIVE_POSTED})


def pingpong(options, **at_least):
    return Pair(f"fi_pingpong -p efa -c {options}", PINGPONG_PORT,
                at_least=at_least, errors=LIBFABRIC_ERRORS)


PROGRAMS = {
    "send": perftest(
        "ib_send_bw -s 4096 -l 4",
        exactly=moved("send", ITERATIONS, 4096),
        at_least={"reordered": 1, "reordered_completions": 1}),
    "read": perftest(
        "ib_read_bw -s 65536", exactly=moved("read", ITERATIONS, 65536)),
    "write": perftest(
        "ib_write_bw -s 65536", exactly=moved("write", ITERATIONS, 65536)),
    "ud": perftest(
        "ib_send_lat -s 1024", "UD",
        exactly=moved("send", 2 * ITERATIONS, 1024)),
    # perftest has no events for writes.
    "send-events": perftest_with_events(
        "ib_send_lat -s 64", exactly=moved("send", 2 * ITERATIONS, 64)),
    "read-events": perftest_with_events(
        "ib_read_lat -s 64", exactly=moved("read", ITERATIONS, 64)),
    "ud-events": perftest_with_events(
        "ib_send_lat -s 1024", "UD",
        exactly=moved("send", 2 * ITERATIONS, 1024)),
    "rdm": pingpong(
        "-e rdm -S 4000 -I 100", receives=200, receive_bytes=200 * 4000),
    "dgram": pingpong(
        "-e dgram -S 4000 -I 100", receives=200, receive_bytes=200 * 4000),
    # Until the ends have shaken hands, a message may go as sends.
    "rdm-long": pingpong(
        f"-f efa -e rdm -S {2 * MIB} -I 4", rdma_bytes=6 * 2 * MIB),
    "mpi": MpiJob(at_least={"payload_bytes": 2 * sum(MpiJob.SIZES)},
                  errors=LIBFABRIC_ERRORS),
}
