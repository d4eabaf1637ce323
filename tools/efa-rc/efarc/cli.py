# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The command line."""

import argparse
import os
import sys
from collections.abc import Callable

from . import check, commands
from .exports import checked_nqn, checked_port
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
    checker.add_argument("peer", metavar="PEER", nargs="?", type=check.resolve)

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

    command("unexport", commands.run_unexport, "end one export, for good"
            ).add_argument("nqn", metavar="NQN", type=checked_nqn)
    command("restore", commands.run_restore, "serve the exports again"
            ).add_argument("--wait", metavar="SECONDS", type=int, default=0,
                           help="for their devices to appear")
    command("status", commands.run_status,
            "show adapters, links, peers and exports")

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
