# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Random faults, under verified I/O on NVMe-oF, iSER and NFS at once."""

import contextlib
import random
import time
from collections import Counter
from functools import partial

import pytest

from faults import COMPLETER_ABORT, MALFORMED_TLP, Adapter
from protocol_loads import EndlessLoad, read_backing
from protocols import Iser, Nfs42, Nvme
from storage import DISK_MIB, on_each

LIES = ["request_id", "receive_id", "length", "qp_number", "cq_number",
        "duplicate_completion", "missing_completion", "admin_id", "source_ah",
        "missing_event"]
RESUME_SECONDS = 300


class Beside:
    """It uses the link and the disks of the first protocol."""

    def __enter__(self):
        self.serve()
        self.connect()
        return self

    def __exit__(self, kind, error, traceback):
        if not error:
            self.disconnect()
            self.stop()


class SoakNvme(Nvme):
    create_backing = (f"modprobe brd rd_nr=2 rd_size={DISK_MIB * 1024} && "
                      + Nfs42.create_backing)
    remove_backing = f"rmmod brd && {Nfs42.remove_backing}"


class SoakIser(Beside, Iser):
    backing = "/dev/ram1"


class SoakNfs(Beside, Nfs42):
    pass


@contextlib.contextmanager
def stacks_on_failure(lab):
    """The consoles, which a failure keeps, then show who waits for what."""
    try:
        yield
    except AssertionError:
        on_each(lab.guests, "echo w > /proc/sysrq-trigger")
        raise


def outage(begin, end, seconds):
    begin()
    time.sleep(seconds)
    end()


def faults_of(adapter, seconds):
    lab, guest = adapter.lab, adapter.guest
    other = "b0" if adapter.name == "a0" else "a0"

    def sim(line):
        return partial(lab.sim, line)

    def lasting(begin, end):
        return partial(outage, begin, end, seconds)

    return {
        **{kind: partial(adapter.fault, kind) for kind in
           ("fatal", "silent_fatal", "hang", "interrupts", "interrupt", "qp")},
        **{f"lie {kind}": partial(adapter.lie, kind) for kind in LIES},
        "aer": partial(adapter.inject_pci_error, COMPLETER_ABORT),
        "fatal aer": partial(adapter.inject_pci_error, MALFORMED_TLP),
        "function reset": adapter.reset_function,
        "reload": adapter.reload,
        "cut": lasting(sim("partition"), sim("heal")),
        "cut one way": lasting(sim(f"partition {adapter.name} {other}"),
                               sim("heal")),
        "hold": lasting(sim(f"hold {adapter.name}"), sim("release")),
        "freeze": lasting(guest.freeze, guest.thaw),
    }


@pytest.mark.soak
def test_soak(lab, request):
    count = request.config.getoption("faults")
    seed = request.config.getoption("soak_seed") or random.randrange(1, 10**9)
    print(f"\nTo run this again: make soak SEED={seed} FAULTS={count} "
          f"KERNEL={lab.config.kernel}")
    random.seed(seed)
    adapters = [Adapter(lab, guest) for guest in lab.guests]
    done = Counter()

    with contextlib.ExitStack() as stack:
        stack.enter_context(stacks_on_failure(lab))
        stack.enter_context(lab.settings(lab.guests, watchdog_hint_ms=8000))
        on_each(lab.guests, "rmmod efa && modprobe efa")
        services = [stack.enter_context(protocol(lab))
                    for protocol in (SoakNvme, SoakIser, SoakNfs)]
        loads = [EndlessLoad(service) for service in services]

        while done.total() < count:
            # The later faults of a burst meet the recovery from the first.
            for _ in range(random.randint(1, 5)):
                adapter = random.choice(adapters)
                faults = faults_of(adapter, random.choice([0.1, 1, 3, 12]))
                name = random.choice(list(faults))
                done[name] += 1
                print(f"{done.total()}: {name} at {adapter.name}", flush=True)
                faults[name]()
                time.sleep(random.random())
            for service, load in zip(services, loads):
                lab.a.sh(f"dd if={service.path} of=/dev/null bs=64k count=1 "
                         "iflag=direct", timeout=RESUME_SECONDS)
                assert load.job.running(), load.wait()

        for service, load in zip(services, loads):
            load.finish()
            seen = lab.a.sh(f"dd if={service.path} bs=1M iflag=direct",
                            text=False, timeout=RESUME_SECONDS).stdout
            assert (seen == read_backing(service, DISK_MIB << 20)) is True
    print(f"{done.total()} faults: {dict(done)}")
    lab.retire()
