# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Random faults, under verified I/O on NVMe-oF, iSER and NFS at once.

Two clients share one target, and each host has two adapters.
"""

import contextlib
import random
import re
import time
from collections import Counter, defaultdict
from functools import partial

import pytest

from faults import (COMPLETER_ABORT, LIST_QPS, MALFORMED_TLP, OUTAGE_SECONDS,
                    PAUSE_SECONDS, RELOAD, Adapter, Log, queue_pairs_in)
from protocol_loads import EndlessLoad, read_backing
from protocols import Iser, Nfs42, Nvme
from storage import DISK_MIB, on_each

LIES = ["request_id", "receive_id", "length", "qp_number", "cq_number",
        "duplicate_completion", "missing_completion", "admin_id", "source_ah",
        "missing_event"]
RESUME_SECONDS = 300
# The long one is past the limit of an outage.
SHORT_SECONDS, LONG_SECONDS = [0.1, 0.1, 1, 1, 3], 20
LONG_ODDS = 40
# Under this load, a debug guest takes minutes to give back a full pool.
OPTIONS = {"debug": "pool_mrs=64"}
# And it takes seconds to start a lane, which is a part of the outage.
RETURN_SECONDS = {"debug": 5}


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

    def connect(self):
        """By default its ping gives up before the limit of an outage."""
        self.client.sh("sed -i '/noop_out_timeout =/s/5/55/' "
                       "/etc/iscsi/iscsid.conf")
        super().connect()
        self.client.sh("grep -x 55 /sys/class/iscsi_connection/*/ping_tmo")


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


def reload(guest):
    """Return the seconds from the loss of its last path to the end."""
    log = Log(guest)
    guest.sh(f"{RELOAD} && echo reloaded > /dev/kmsg")
    guest.dmesg()
    stamps = re.findall(r"\[ *([\d.]+)\] (?:reloaded|.* have no path)",
                        log.text())
    return float(stamps[-1]) - float(stamps[0])


def faults_of(adapter, seconds):
    lab, guest = adapter.lab, adapter.guest
    other = random.choice([name for each in lab.guests if each is not guest
                           for name in lab.config.adapters_of(each.name)])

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
        "reload": partial(reload, guest),
        "unplug": partial(adapter.replug, surprise=True),
        "cut off": lasting(adapter.cut_off, adapter.heal),
        "cut": lasting(sim("partition"), sim("heal")),
        "cut one way": lasting(sim(f"partition {adapter.name} {other}"),
                               sim("heal")),
        "hold": lasting(sim(f"hold {adapter.name}"), sim("release")),
        "freeze": lasting(guest.freeze, guest.thaw),
        "ethernet": lasting(partial(guest.sh, "ip link set eth0 down"),
                            partial(guest.sh, "ip link set eth0 up")),
    }


def burst(adapters, done):
    """Return the seconds for which it left some two hosts with no path.

    The later faults meet the recovery from the first.
    """
    apart = 0
    for _ in range(random.randint(1, 5)):
        adapter = random.choice(adapters)
        seconds = random.choice(SHORT_SECONDS) if random.randrange(LONG_ODDS) \
            else LONG_SECONDS
        faults = faults_of(adapter, seconds)
        name = random.choice(list(faults))
        done[name] += 1
        print(f"{time.strftime('%T')} {done.total()}: {name} at "
              f"{adapter.name}, {seconds} s", flush=True)
        gap = faults[name]()
        apart += seconds if name in ("cut", "freeze") else \
            gap if name == "reload" else 0
        time.sleep(random.random())
    return apart


def connections_once_answering(services):
    """Each service has answered a read when its client lists them."""
    scripts = defaultdict(str)
    for service in services:
        scripts[service.client] += (f"dd if={service.path} of=/dev/null "
                                    "bs=64k count=1 iflag=direct && ")
    jobs = {client.name: client.start(script + LIST_QPS)
            for client, script in scripts.items()}
    return {(name, number) for name, job in jobs.items() for number
            in queue_pairs_in(job.wait(timeout=RESUME_SECONDS).stdout)}


@pytest.mark.soak
@pytest.mark.lab(hosts=3, adapters=2)
def test_soak(lab, request):
    count = request.config.getoption("faults")
    seed = request.config.getoption("soak_seed") or random.randrange(1, 10**9)
    print(f"\nTo run this again: make soak SEED={seed} FAULTS={count} "
          f"KERNEL={lab.config.kernel}")
    random.seed(seed)
    adapters = [Adapter(lab, guest, index)
                for guest in lab.guests for index in range(2)]
    done, reconnects = Counter(), Counter()

    with contextlib.ExitStack() as stack:
        stack.enter_context(stacks_on_failure(lab))
        stack.enter_context(lab.settings(lab.guests, watchdog_hint_ms=4000,
                                         admin_timeout_hint_ms=4000))
        on_each(lab.guests, "rmmod efa_rc efa && modprobe efa && "
                f"modprobe efa_rc {OPTIONS.get(lab.config.kernel, '')}")
        services = [stack.enter_context(protocol(lab, client=client))
                    for protocol, client in [(SoakNvme, lab.a),
                                             (SoakIser, lab.c),
                                             (SoakNfs, lab.a)]]
        # So that the commands of the faults do not wait for the load.
        loads = [EndlessLoad(service, "nice=19") for service in services]
        # Nor for the target's workers, which have this priority.
        on_each(lab.guests, "renice --priority -20 --pid $PPID")

        connections = connections_once_answering(services)
        while done.total() < count:
            apart = burst(adapters, done)
            before = connections
            connections = connections_once_answering(services)
            for load in loads:
                assert load.job.running(), load.wait()
            if lost := before - connections:
                print(f"reconnects after {apart:.1f} s with no path: "
                      f"{sorted(lost)}", flush=True)
                too_long = OUTAGE_SECONDS - apart <= RETURN_SECONDS.get(
                    lab.config.kernel, PAUSE_SECONDS)
                reconnects["excused" if too_long else "needless"] += len(lost)

        for service, load in zip(services, loads):
            load.finish()
            seen = service.client.sh(
                f"dd if={service.path} bs=1M iflag=direct", text=False,
                timeout=RESUME_SECONDS).stdout
            assert (seen == read_backing(service, DISK_MIB << 20)) is True
    print(f"{done.total()} faults: {dict(done)}")
    print(f"reconnects: {dict(reconnects)}")
    assert not reconnects["needless"]
    lab.retire()
