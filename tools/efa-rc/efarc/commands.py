# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What each command prints. Each returns its exit status."""

import contextlib
import getpass
import json
import shlex
import sys
from argparse import Namespace
from collections import Counter
from dataclasses import asdict
from typing import Any

from . import (bench, check, client, exports, fabrics, files, hardware, links,
               metrics, nvmet, rdma, target, volumes)
from .names import checked_secret
from .system import Refusal

# Far more than a secret has.
SECRET_FILE_BYTES = 4096


def say(arguments: Namespace, text: str) -> None:
    if not arguments.json:
        print(text, flush=True)


def give(arguments: Namespace, result: object) -> None:
    if arguments.json:
        print(json.dumps(result, indent=2))


def complain(obstacles: list[tuple[str, str]], arguments: Namespace) -> int:
    for nqn, obstacle in obstacles:
        if obstacle:
            print(f"efa-rc: {nqn}: {obstacle}", file=sys.stderr)
    give(arguments, [{"nqn": nqn, "obstacle": obstacle or None}
                     for nqn, obstacle in obstacles])
    return int(any(obstacle for _, obstacle in obstacles))


def run_check(arguments: Namespace) -> int:
    result: dict[str, Any] = {"passed": True, "steps": []}
    said = []

    def tell(text: str) -> None:
        said.append(text)
        say(arguments, text)

    # A report that cannot be written must not show after ten minutes.
    if arguments.hardware:
        files.replace(arguments.report, "The check has not finished.", 0o644)
    try:
        for step in check.steps(arguments.peer):
            result["steps"].append(step._asdict())
            tell(f"ok      {step.name:9} {step.finding}")
        if arguments.hardware:
            result["hardware"] = []
            for section in hardware.sections(arguments.peer):
                result["hardware"].append(section._asdict())
                result["passed"] &= section.passed
                tell(f"\n{section.title}:\n{section.text}")
            tell("\nPassed." if result["passed"] else "\nFAILED. Keep data "
                 "off this adapter, and attach the report to a bug.")
    except check.Fault as fault:
        result |= {"passed": False,
                   "fault": {**fault.step._asdict(), "remedy": fault.remedy}}
        tell(f"FAILED  {fault.step.name:9} {fault.step.finding}\n\n"
             f"To mend it: {fault.remedy}.")

    if arguments.hardware:
        files.replace(arguments.report,
                      "\n".join([*said, "", hardware.background()]), 0o644)
        result["report"] = str(arguments.report)
        say(arguments, f"The report is in {arguments.report}.")
    give(arguments, result)
    return 0 if result["passed"] else 1


def run_bench(arguments: Namespace) -> int:
    found: list[dict[str, Any]] = []
    with contextlib.closing(bench.results(arguments.peer,
                                          arguments.seconds)) as results:
        for each in results:
            if not found:
                say(arguments, f"{'':36}{'latency, us':>20}{'':19}"
                    f"{'CPU us for each':>18}\n{'':36}{'median':>10}"
                    f"{'99%':>10}{'IOPS':>10}{'MiB/s':>9}{'client':>9}"
                    f"{'target':>9}")
            found.append(each._asdict())
            load = (f"{each.operation} {each.kib} KiB, depth {each.jobs} x "
                    f"{each.depth}")
            say(arguments, f"{each.transport:5}{load:31}"
                f"{each.median_us:10.1f}{each.p99_us:10.1f}{each.iops:10.0f}"
                f"{each.iops * each.kib / 1024:9.0f}"
                f"{each.client_cpu_us:9.1f}{each.target_cpu_us:9.1f}")
    give(arguments, found)
    return 0


def run_export(arguments: Namespace) -> int:
    export = target.export(arguments.device, arguments.nqn, arguments.hosts,
                           arguments.port, arguments.dhchap)
    # Only now: a client that came before its export would drop the volume.
    try:
        links.provide(rdma.interface_of(rdma.links()[0]) if rdma.links()
                      else links.main_interface())
    except Refusal as error:
        print(f"efa-rc: no client can reach it yet: {error}", file=sys.stderr)

    addresses = [address for link in rdma.links()
                 for address in rdma.addresses_of(link)]
    command = shlex.join([
        "efa-rc", "connect", (addresses or ["ADDRESS"])[0], "--nqn",
        export.nqn, *["--port", str(export.port)] * (
            export.port != target.DEFAULT_PORT),
        *["--secret", "-"] * bool(export.secrets)])
    client_device = f"/dev/disk/by-id/nvme-uuid.{export.uuid}"

    say(arguments, f"{export.device} is exported. On the client, run\n\n"
        f"  {command}\n")
    for host, secret in export.secrets.items():
        say(arguments, f"and give it, on {host},\n\n  {secret}\n")
    say(arguments, f"It appears there as {client_device}.")
    give(arguments, {**asdict(export), "client_command": command,
                     "client_device": client_device})
    return 0


def run_unexport(arguments: Namespace) -> int:
    target.unexport(arguments.nqn)
    give(arguments, {"nqn": arguments.nqn})
    return 0


def run_restore(arguments: Namespace) -> int:
    return complain(target.restore(arguments.wait), arguments)


def read_secret(name: str) -> str:
    if name == "-" and sys.stdin.isatty():
        return checked_secret(getpass.getpass("Secret: "))
    with open(0 if name == "-" else name, encoding="utf-8-sig",
              errors="replace") as file:
        return checked_secret(file.read(SECRET_FILE_BYTES))


def run_connect(arguments: Namespace) -> int:
    secret = read_secret(arguments.secret) if arguments.secret else ""
    devices = client.connect(arguments.address, arguments.port, arguments.nqn,
                             secret)
    for device in devices:
        say(arguments, device)
    if not devices:
        print("efa-rc: connected, but the target offers no disk",
              file=sys.stderr)
    give(arguments, {"nqn": arguments.nqn, "devices": devices})
    return int(not devices)


def run_disconnect(arguments: Namespace) -> int:
    client.disconnect(arguments.nqn)
    give(arguments, {"nqn": arguments.nqn})
    return 0


def run_reconnect(arguments: Namespace) -> int:
    return complain(client.reconnect(), arguments)


def describe(connection: rdma.Connection) -> str:
    waits = not any(path.up for path in connection.paths)
    return "\n".join([
        f"  qp     {connection.qp}, failovers: {connection.failovers}"
        + ", WAITING FOR A PATH" * waits,
        *(f"    path {path.adapter} to {path.peer_adapter}, "
          f"{'up' if path.up else 'silent'}, {path.bytes} bytes, "
          f"round trip {path.round_trip_us} us" for path in connection.paths)])


def run_status(arguments: Namespace) -> int:
    adapters = [{"function": function.name, "device": device or None,
                 "in_use": bool(device) and rdma.is_in_use(device)}
                for function in rdma.functions()
                for device in [rdma.device_of(function)]]
    ports = [{"name": link, "interface": rdma.interface_of(link),
              "active": rdma.is_active(link)} for link in rdma.links()]
    connections = rdma.connections()
    peers = sorted(Counter(each.peer for each in connections).items())
    offered: list[dict[str, Any]] = [
        {**asdict(export), "secrets": sorted(export.secrets),
         "served": nvmet.is_served(export)} for export in exports.load()]
    connected: list[dict[str, Any]] = [
        {"nqn": volume.nqn, "address": volume.address, "port": volume.port,
         "state": fabrics.state(volume), "devices": fabrics.paths(volume.nqn)}
        for volume in volumes.load()]

    for adapter in adapters:
        say(arguments, f"adapter  {adapter['function']} "
            f"{adapter['device'] or 'not started'}"
            + ", in use" * bool(adapter["in_use"]))
    for link in ports:
        say(arguments, f"link     {link['name']} on {link['interface']}, "
            f"{'active' if link['active'] else 'down'}")
    for peer, count in peers:
        say(arguments, f"peer     {peer}, connections: {count}")
        for each in connections:
            if each.peer == peer:
                say(arguments, describe(each))
    for export in offered:
        say(arguments, f"export   {export['nqn']} {export['device']}, "
            f"{'at' if export['served'] else 'NOT SERVED at'} port "
            f"{export['port']}")
        for host in export["hosts"]:
            say(arguments, f"  for    {host}"
                + ", with a secret" * (host in export["secrets"]))
    for volume in connected:
        say(arguments, f"volume   {volume['nqn']} at {volume['address']} port "
            f"{volume['port']}, {volume['state']}")
        for device in volume["devices"]:
            say(arguments, f"  as     {device}")
    give(arguments, {
        "adapters": adapters, "links": ports, "exports": offered,
        "volumes": connected,
        "connections": [asdict(each) for each in connections],
        "peers": [{"address": peer, "connections": count}
                  for peer, count in peers]})
    return 0


def run_metrics(arguments: Namespace) -> int:
    found = metrics.families()
    text = (json.dumps([each._asdict() for each in found], indent=2)
            if arguments.json else metrics.as_text(found))
    if arguments.output:
        files.replace(arguments.output, text, 0o644)
    else:
        print(text)
    return 0
