# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The command line."""

import argparse
import os
import sys
from collections.abc import Callable
from pathlib import Path

from . import bench, commands, hardware
from .names import checked_nqn, checked_port, resolve
from .system import Refusal
from .target import DEFAULT_PORT

FAILURE, MISTAKE, INTERRUPTED = 1, 2, 130


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="efa-rc", description="Storage over the Elastic Fabric Adapter.")
    parser.add_argument("--json", action="store_true", help="print JSON")
    choices = parser.add_subparsers(metavar="COMMAND", required=True)

    def command(name: str, run: Callable[[argparse.Namespace], int],
                summary: str) -> argparse.ArgumentParser:
        choice = choices.add_parser(name, help=summary, description=summary)
        choice.add_argument("--json", action="store_true", help="print JSON",
                            default=argparse.SUPPRESS)
        choice.set_defaults(run=run)
        return choice

    checker = command("check", commands.run_check,
                      "find the first thing that is wrong")
    checker.add_argument("--hardware", action="store_true",
                         help="also test the adapters, with PEER")
    checker.add_argument("--report", metavar="FILE", type=Path,
                         default=hardware.REPORT,
                         help="of that, instead of %(default)s")
    checker.add_argument("peer", metavar="PEER", nargs="?", type=resolve)

    race = command("bench", commands.run_bench,
                   "measure NVMe-oF over the link and over TCP, with PEER")
    race.add_argument("peer", metavar="PEER", type=resolve)
    race.add_argument("--seconds", type=bench.checked_seconds,
                      default=bench.DEFAULT_SECONDS,
                      help="for each load, instead of %(default)s")

    export = command("export", commands.run_export,
                     "offer a device by NVMe-oF, now and after each boot")
    export.add_argument("device", metavar="DEVICE", type=str.strip)
    export.add_argument("--nqn", required=True, type=checked_nqn,
                        help="the volume's name")
    export.add_argument("--host", dest="hosts", metavar="HOST_NQN", nargs="+",
                        action="extend", required=True, type=checked_nqn,
                        help="a client's /etc/nvme/hostnqn")
    export.add_argument("--port", default=0, type=checked_port,
                        help=f"instead of {DEFAULT_PORT}")
    export.add_argument("--dhchap", action="store_true",
                        help="make each host a secret, and ask for it")

    command("unexport", commands.run_unexport, "end one export, for good"
            ).add_argument("nqn", metavar="NQN", type=checked_nqn)
    command("restore", commands.run_restore, "serve the exports again"
            ).add_argument("--wait", metavar="SECONDS", type=int, default=0,
                           help="for their devices to appear")

    connect = command("connect", commands.run_connect,
                      "connect to a volume, now and after each boot")
    connect.add_argument("address", metavar="ADDRESS", type=resolve)
    connect.add_argument("--nqn", required=True, type=checked_nqn,
                         help="the volume's name")
    connect.add_argument("--port", default=DEFAULT_PORT, type=checked_port,
                         help="instead of %(default)s")
    connect.add_argument("--secret", metavar="FILE",
                         help="has this host's; - is the standard input")
    command("disconnect", commands.run_disconnect, "leave a volume, for good"
            ).add_argument("nqn", metavar="NQN", type=checked_nqn)
    command("reconnect", commands.run_reconnect,
            "connect to the volumes again")

    command("status", commands.run_status,
            "show adapters, links, peers, exports and volumes")
    command("metrics", commands.run_metrics, "print Prometheus's text"
            ).add_argument("--output", metavar="FILE", type=Path,
                           help="replace this file with it instead")

    arguments = parser.parse_args()
    if arguments.run is commands.run_check and arguments.hardware and \
            not arguments.peer:
        checker.error("--hardware needs a PEER")
    return arguments


def main() -> int:
    status = MISTAKE
    try:
        arguments = parse()
        if os.geteuid():
            raise Refusal("run this as root")
        status = FAILURE
        return int(arguments.run(arguments))
    except (Refusal, OSError) as error:
        print(f"efa-rc: {error}", file=sys.stderr)
        return status
    except KeyboardInterrupt:
        return INTERRUPTED
