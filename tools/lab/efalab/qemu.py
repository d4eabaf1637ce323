# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""A guest's QEMU command line, to be run in the state directory."""

import json
from pathlib import Path

from . import builds, state, taps
from .config import ADDRESSES, GUESTS, NATIVE, Config
from .kernels import Kernel
from .paths import CHECKOUT, inside
from .root import guest_root

# q35 puts the last GiB of this above 4 GiB, so DMA addresses need 64 bits.
MEMORY = "3G"
FIRMWARE = Path("/usr/share/OVMF")
DEBIAN_CA = Path("/usr/share/shim/debian-uefi-ca.der")
KEY_OWNER = "00000000-0000-4000-8000-000000000000"


def kernel_arguments(config: Config, guest: str, modules: Path) -> str:
    arch = config.arch_of(guest)
    arguments = [
        f"console={'ttyS0' if arch == NATIVE else 'ttyAMA0'}",
        "loglevel=8", "printk.devkmsg=on",
        "panic=-1", "oops=panic", "nokaslr", "mitigations=off",
        # Emulated clocks drift apart when the host is busy.
        "tsc=reliable", "no_timer_check",
        f"lab_host={guest}", f"lab_address={ADDRESSES[guest]}",
        "lab_hosts=" + ",".join(f"{ADDRESSES[name]}:{name}"
                                for name in config.guests),
        f"lab_modules={modules}", f"lab_root={guest_root(arch)}",
    ]
    if config.iommu:
        arguments += ["intel_iommu=on", "iommu.strict=1"]
    if config.boots_systemd(guest):
        arguments += ["lab_systemd=y", "net.ifnames=0"]
    return " ".join(arguments)


def machine(arch: str) -> list[str]:
    if arch == NATIVE:
        return ["qemu-system-x86_64", "-cpu", "qemu64",
                "-machine", "q35,sata=off,smbus=off,i8042=off"]
    # The core of Graviton2.
    return ["qemu-system-aarch64", "-cpu", "neoverse-n1",
            "-machine", "virt,gic-version=3"]


def emulator(config: Config) -> list[str]:
    if not config.icount:
        return ["-accel", "tcg,thread=multi"]
    # The simulator runs in real time, so an idle guest must too. Without
    # sleep it would skip to the timeout of whatever it waits for.
    return ["-accel", "tcg,thread=single", "-icount", "shift=0,sleep=on"]


def share(tag: str, path: Path) -> list[str]:
    return ["-fsdev", f"local,id={tag},path={path},readonly=on,"
            "security_model=none,multidevs=remap"]


def host_services(guest: str) -> list[str]:
    """Only behind a PCIe port can they be left running by a suspend."""
    line = [
        "-chardev", f"socket,id=agent,path={state.agent_socket(guest)}",
        *share("root", Path("/")), *share("src", inside(CHECKOUT)),
        "-device", "pcie-root-port,id=services,hotplug=off",
    ]
    for function, device in enumerate([
            "virtio-serial-pci,max_ports=2,multifunction=on",
            "virtio-9p-pci,fsdev=root,mount_tag=root",
            "virtio-9p-pci,fsdev=src,mount_tag=src"]):
        line += ["-device", f"{device},bus=services,addr=0.{function},"
                 "x-pcie-pm-no-soft-reset=on"]
    return line + ["-device", "virtserialport,chardev=agent,name=agent"]


def ethernet(config: Config, guest: str) -> list[str]:
    index = GUESTS.index(guest)
    role = ("server=off,reconnect-ms=100" if index or config.has_switch
            else "server=on")
    cable = f"stream,{role},addr.type=unix,addr.path={state.ETHERNET_SOCKET}"
    device = ("virtio-net-pci,netdev=ethernet,romfile=,host_mtu=9000,"
              f"rx_queue_size=1024,mac=52:54:00:00:00:{index + 1:02x}")
    if config.taps:
        cable = f"tap,ifname={taps.tap_of(guest)},script=no,downscript=no"
    if config.taps and config.iommu:
        # Or it would bypass the IOMMU, as no real interface does.
        device += ",disable-legacy=on,iommu_platform=on"
    return ["-netdev", f"{cable},id=ethernet", "-device", device]


def disk(name: str, file: Path) -> list[str]:
    return ["-drive",
            f"id={name},file={file.name},format=raw,if=none,cache=unsafe",
            "-device", f"virtio-blk-pci,drive={name},serial={name}"]


def secure_boot(guest: str) -> list[str]:
    """The firmware checks the kernel itself, as shim cannot open QEMU's."""
    flash = "if=pflash,format=raw"
    return [
        "-machine", "smm=on",
        "-global", "driver=cfi.pflash01,property=secure,value=on",
        "-drive", f"{flash},readonly=on,file={FIRMWARE}/OVMF_CODE_4M.ms.fd",
        "-drive", f"{flash},file={state.firmware_variables(guest).name}",
    ]


def port_of(adapter: str) -> str:
    return f"{adapter}-port"


def adapter(name: str, index: int) -> list[str]:
    device = {
        "driver": "vfio-user-pci", "id": name, "bus": port_of(name),
        "socket": {"type": "unix", "path": state.adapter_socket(name)},
    }
    # After a reset of a faster link, Linux waits for a bit that QEMU omits.
    return ["-device",
            f"pcie-root-port,id={port_of(name)},chassis={index + 1},x-speed=5",
            "-device", json.dumps(device)]


def command_line(config: Config, guest: str, kernel: Kernel,
                 initramfs: Path, modules: Path) -> list[str]:
    line = [
        *machine(kernel.arch), "-nodefaults", "-display", "none", "-no-reboot",
        "-machine", "memory-backend=memory", "-m", MEMORY,
        "-object", f"memory-backend-memfd,id=memory,size={MEMORY},share=on",
        *emulator(config), "-smp", str(config.cpus),
        "-kernel", str(kernel.image), "-initrd", str(initramfs),
        "-append", kernel_arguments(config, guest, modules),
        # A guest's later boots must not erase its earlier warnings.
        "-chardev",
        f"file,id=console,path={state.console(guest).name},append=on",
        "-serial", "chardev:console",
        "-qmp", f"unix:{state.monitor_socket(guest)},server=on,wait=off",
    ]
    if config.count:
        line += ["-plugin", f"{inside(builds.block_counter())},"
                 f"counts={state.block_counts(guest).name}"
                 + ",writes=on" * (config.cpus > 1)]
    if config.iommu:
        # QEMU wants the IOMMU ahead of every PCI device.
        line += ["-device", "intel-iommu,caching-mode=on"]
    line += ethernet(config, guest)
    if config.boots_systemd(guest):
        line += disk("system", state.disk(guest))
        line += disk("volume", state.volume(guest))
    if config.boots_securely(guest):
        line += secure_boot(guest)
    for index, name in enumerate(config.adapters_of(guest)):
        line += adapter(name, index)
    # Last, so that the adapters' buses are numbered from 1.
    return line + host_services(guest)
