# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The commands of tools/lab/lab."""

import argparse
import dataclasses
import json
import os
import signal
from collections.abc import Callable

from . import (builds, hotplug, kernels, lifecycle, power, shell, simulator,
               state)
from .config import ARCHES, DRIVERS, GUESTS, NATIVE, Config
from .errors import LabError
from .root import guest_root, in_root
from .steps import say


def up(args: argparse.Namespace) -> int:
    """build what is stale and boot the guests"""
    # With one thread for several CPUs, QEMU names the wrong one to a plugin.
    if args.count and args.icount != (args.cpus == 1):
        raise LabError("--count needs --icount with one CPU, and cannot have "
                       "it with several")
    if args.iommu and set(args.arch.split(",")) != {NATIVE}:
        raise LabError(f"--iommu needs {NATIVE}")
    if args.systemd and (args.kernel, args.arch) != ("stock", NATIVE):
        raise LabError(f"--systemd needs the stock kernel, on {NATIVE}")
    if args.secure_boot and GUESTS[0] not in args.systemd.split(","):
        raise LabError("--secure-boot needs --systemd")
    lifecycle.up(Config(**{field.name: getattr(args, field.name)
                           for field in dataclasses.fields(Config)}))
    return 0


def sh(args: argparse.Namespace) -> int:
    """run a shell command in a guest, or open a root shell"""
    try:
        return shell.attach(args.guest, " ".join(args.command))
    except BrokenPipeError:
        # Our reader has left, as "head" does. Skip the flush at exit.
        os._exit(128 + signal.SIGPIPE)


def sim(args: argparse.Namespace) -> int:
    """send a command to the simulator and print its answer"""
    answer = simulator.ask(" ".join([args.command, *args.arguments]))
    print(json.dumps(answer, indent=2))
    return int(isinstance(answer, dict) and "error" in answer)


def driver(args: argparse.Namespace) -> int:
    """change the guests' driver without a new boot"""
    lifecycle.change_driver(args.driver)
    return 0


def unplug(args: argparse.Namespace) -> int:
    """take an adapter out of its running guest"""
    hotplug.unplug(args.adapter, args.surprise)
    return 0


def plug(args: argparse.Namespace) -> int:
    """put an adapter back"""
    hotplug.plug(args.adapter)
    return 0


def freeze(args: argparse.Namespace) -> int:
    """stop a guest's CPUs, and leave its adapters running"""
    power.freeze(args.guest)
    return 0


def thaw(args: argparse.Namespace) -> int:
    """let a frozen guest go on"""
    power.thaw(args.guest)
    return 0


def power_off(args: argparse.Namespace) -> int:
    """end a guest at once, with no shutdown"""
    power.power_off(args.guest)
    return 0


def power_on(args: argparse.Namespace) -> int:
    """boot a guest anew, and load its drivers"""
    power.power_on(args.guest)
    return 0


def down(args: argparse.Namespace) -> int:
    """stop the lab; fail on a kernel warning, a leak or a violation"""
    problems = lifecycle.down()
    for problem in problems:
        say(problem)
    return int(bool(problems))


def build(args: argparse.Namespace) -> int:
    """build the modules and the simulator, and boot nothing"""
    for arch in args.arch.split(","):
        guest_root(arch)
        builds.modules(kernels.find(args.kernel, arch))
    builds.simulator()
    return 0


def run(args: argparse.Namespace) -> int:
    """run a tool inside the root, in the checkout"""
    line = in_root(args.command, *args.arguments)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execvp(line[0], line)


def between(low: int, high: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not low <= int(text) <= high:
            raise argparse.ArgumentTypeError(f"must be {low} to {high}")
        return int(text)

    return number


def per_guest(text: str) -> str:
    if not all(text.split(",")):
        raise argparse.ArgumentTypeError("must be NAME or NAME,NAME...")
    return text


def each_of(choices: tuple[str, ...]) -> Callable[[str], str]:
    def names(text: str) -> str:
        if not set(per_guest(text).split(",")) <= set(choices):
            raise argparse.ArgumentTypeError(f"must be {' or '.join(choices)}")
        return text

    return names


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        prog="lab", description="Guests joined by simulated EFA adapters.")
    commands = top.add_subparsers(required=True, metavar="COMMAND")
    options = {}
    for command in (up, sh, sim, driver, unplug, plug, freeze, thaw, power_off,
                    power_on, down, build, run):
        name = command.__name__.replace("_", "-")
        options[name] = commands.add_parser(name, help=command.__doc__,
                                            description=command.__doc__)
        options[name].set_defaults(action=command)

    for name in "up", "build":
        options[name].set_defaults(**dataclasses.asdict(Config()))
        options[name].add_argument("--kernel", choices=kernels.KERNELS)
        options[name].add_argument(
            "--arch", type=each_of(ARCHES), metavar="NAME[,...]",
            help=f"{', '.join(ARCHES)}, or one for each guest")
    add = options["up"].add_argument
    add("--hosts", type=between(2, len(GUESTS)), metavar="N",
        help="how many guests: a, b, c and so on (default: %(default)s)")
    add("--driver", type=each_of(DRIVERS), metavar="NAME[,...]",
        help=f"{' or '.join(DRIVERS)}, or one for each guest")
    add("--profile", type=per_guest, metavar="NAME[,...]",
        help="the adapters' generation, or one for each guest")
    add("--adapters", type=between(0, 8), metavar="N",
        help="in each guest (default: %(default)s)")
    add("--cpus", type=between(1, 16), metavar="N",
        help="in each guest (default: %(default)s)")
    add("--iommu", action="store_true", help="put the adapters behind one")
    add("--icount", action="store_true",
        help="make each instruction a nanosecond of a guest's clock")
    add("--gcov", action="store_true",
        help="count the lines that our modules run")
    add("--count", action="store_true",
        help="count the code that a guest runs, with --icount and one CPU; "
        "or the writes of each of several")
    add("--systemd", nargs="?", const=GUESTS[0], metavar="GUEST[,...]",
        help="give these, or guest a, systemd, disks that last, and no module "
        "of ours")
    add("--secure-boot", action="store_true",
        help="boot guest a through OVMF, with Secure Boot; needs --systemd")
    add("--taps", action="store_true",
        help="give Ethernet its offloads, on taps in the lab's own network "
        "namespace")
    add("--seed", type=between(0, 2**32 - 1), metavar="N",
        help="of the simulator's reordering (default: %(default)s)")

    options["driver"].add_argument("driver", type=each_of(DRIVERS),
                                   metavar="NAME[,...]")
    for name in "unplug", "plug":
        options[name].add_argument("adapter", help="a0, b0 and so on")
    options["unplug"].add_argument(
        "--surprise", action="store_true",
        help="make it vanish before its driver is told")
    for name in "sh", "freeze", "thaw", "power-off", "power-on":
        options[name].add_argument("guest", choices=GUESTS)
    options["sh"].add_argument("command", nargs=argparse.REMAINDER)
    for name in "sim", "run":
        options[name].add_argument("command")
        options[name].add_argument("arguments", nargs=argparse.REMAINDER)
    return top


def main() -> int:
    args = parser().parse_args()
    if "guest" in args:
        guests = state.load_config().guests
        if args.guest not in guests:
            raise LabError(f"the lab has no guest {args.guest}, only "
                           f"{', '.join(guests)}; 'up --hosts N' boots more")
    action: Callable[[argparse.Namespace], int] = args.action
    return action(args)
