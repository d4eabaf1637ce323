# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What each command prints. Each returns its exit status."""

import json
import shlex
import sys
from argparse import Namespace
from collections import Counter
from dataclasses import asdict
from typing import Any

from . import check, exports, hardware, nvmet, rdma, target


def say(arguments: Namespace, text: str) -> None:
    if not arguments.json:
        print(text, flush=True)


def give(arguments: Namespace, result: object) -> None:
    if arguments.json:
        print(json.dumps(result, indent=2))


def check_hardware(arguments: Namespace, result: dict[str, Any]) -> None:
    result["hardware"] = []
    for section in hardware.sections(arguments.peer):
        result["hardware"].append(section._asdict())
        result["passed"] &= section.passed
        say(arguments, f"\n{section.title}:\n{section.text}")
    say(arguments, "\nPassed." if result["passed"] else "\nFAILED. Keep data "
        "off this adapter, and attach this report to a bug.")


def run_check(arguments: Namespace) -> int:
    result: dict[str, Any] = {"passed": True, "steps": []}
    try:
        for step in check.steps(arguments.peer):
            result["steps"].append(step._asdict())
            say(arguments, f"ok      {step.name:9} {step.finding}")
        if arguments.hardware:
            check_hardware(arguments, result)
    except check.Fault as fault:
        result |= {"passed": False,
                   "fault": {**fault.step._asdict(), "remedy": fault.remedy}}
        say(arguments, f"FAILED  {fault.step.name:9} {fault.step.finding}\n\n"
            f"To mend it: {fault.remedy}.")
    give(arguments, result)
    return 0 if result["passed"] else 1


def run_export(arguments: Namespace) -> int:
    addresses = [address for link in rdma.links()
                 for address in rdma.addresses_of(link)]
    export = target.export(arguments.device, arguments.nqn, arguments.hosts,
                           arguments.port)
    command = shlex.join([
        "nvme", "connect", "-t", "rdma", "-a", (addresses or ["ADDRESS"])[0],
        "-s", str(export.port), "-n", export.nqn, "--ctrl-loss-tmo=-1"])
    client_device = f"/dev/disk/by-id/nvme-uuid.{export.uuid}"

    say(arguments, f"{export.device} is exported. On the client, run\n\n"
        f"  {command}\n\nIt appears there as {client_device}.")
    if not addresses:
        print("efa-rc: no client can reach it until a link has an address; "
              "see 'efa-rc check'", file=sys.stderr)
    give(arguments, {**asdict(export), "client_command": command,
                     "client_device": client_device})
    return 0


def run_unexport(arguments: Namespace) -> int:
    target.unexport(arguments.nqn)
    give(arguments, {"nqn": arguments.nqn})
    return 0


def run_restore(arguments: Namespace) -> int:
    obstacles = target.restore(arguments.wait)
    for nqn, obstacle in obstacles.items():
        if obstacle:
            print(f"efa-rc: {nqn}: {obstacle}", file=sys.stderr)
    give(arguments, [{"nqn": nqn, "obstacle": obstacle or None}
                     for nqn, obstacle in obstacles.items()])
    return int(any(obstacles.values()))


def run_status(arguments: Namespace) -> int:
    adapters = [{"function": function.name,
                 "device": rdma.device_of(function) or None}
                for function in rdma.functions()]
    links = [{"name": link, "interface": rdma.interface_of(link),
              "active": rdma.is_active(link)} for link in rdma.links()]
    peers = Counter(peer for link in rdma.links()
                    for peer in rdma.peers_of(link))
    volumes = [{**asdict(export), "served": nvmet.is_served(export)}
               for export in exports.load()]

    for adapter in adapters:
        say(arguments, f"adapter  {adapter['function']} "
            f"{adapter['device'] or 'not started'}")
    for link in links:
        say(arguments, f"link     {link['name']} on {link['interface']}, "
            f"{'active' if link['active'] else 'down'}")
    for peer, count in sorted(peers.items()):
        say(arguments, f"peer     {peer}, connections: {count}")
    for volume in volumes:
        say(arguments, f"export   {volume['nqn']} {volume['device']}, "
            f"{'at' if volume['served'] else 'NOT SERVED at'} port "
            f"{volume['port']}")
        for host in volume["hosts"]:
            say(arguments, f"  for    {host}")
    give(arguments, {
        "adapters": adapters, "links": links, "exports": volumes,
        "peers": [{"address": peer, "connections": count}
                  for peer, count in sorted(peers.items())]})
    return 0
