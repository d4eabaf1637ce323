# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Taking an adapter out of a running guest, and putting it back.

QEMU 11.1 aborts when it deletes a vfio-user device that has MSI-X. So the
device stays, and its slot's power is switched: without power it is reset,
decodes no address and reads as all ones.
"""

from . import monitor, qemu, shell, simulator, state
from .errors import LabError

SLOT_CONTROL = "CAP_EXP+18.w"
POWER_OFF = 0x400
INDICATOR = 0x300
# QEMU deletes the device if the power and its indicator are both off.
INDICATOR_ON = 0x100


class Slot:
    def __init__(self, adapter: str) -> None:
        config = state.load_config()
        owners = [guest for guest in config.guests
                  if adapter in config.adapters_of(guest)]
        if not owners:
            raise LabError(f"the lab has no adapter '{adapter}'")
        self.guest = owners[0]
        if state.frozen_mark(self.guest).exists():
            raise LabError(f"guest {self.guest} is frozen")
        devices = monitor.execute(self.guest, "query-pci")[0]["devices"]
        port = next(device for device in devices
                    if device["qdev_id"] == qemu.port_of(adapter))
        self._port = f"0000:00:{port['slot']:02x}.{port['function']}"

    def has_power(self) -> bool:
        control = shell.output(self.guest,
                               f"setpci -s {self._port} {SLOT_CONTROL}")
        return not int(control, 16) & POWER_OFF

    def set_power(self, on: bool) -> None:
        value = INDICATOR_ON | (0 if on else POWER_OFF)
        shell.output(self.guest, f"setpci -s {self._port} "
                     f"{SLOT_CONTROL}={value:x}:{POWER_OFF | INDICATOR:x}")

    def remove_function(self) -> None:
        """Return when the driver has let go of it. It may be gone already."""
        shell.output(self.guest, f"""
            shopt -s nullglob
            for function in /sys/bus/pci/devices/{self._port}/0000:??:??.?; do
                echo 1 > $function/remove
            done
        """)

    def find_function(self) -> None:
        """Return when a driver that is loaded has probed it."""
        shell.output(self.guest,
                     f"echo 1 > /sys/bus/pci/devices/{self._port}/rescan")


def unplug(adapter: str, surprise: bool) -> None:
    slot = Slot(adapter)
    if not slot.has_power():
        raise LabError(f"{adapter} is already unplugged")
    if not surprise:
        slot.remove_function()
    # First, or DMA would run into the loss of bus mastering.
    simulator.ask(f"fault unplugged {adapter}")
    slot.set_power(False)
    if surprise:
        slot.remove_function()


def plug(adapter: str) -> None:
    slot = Slot(adapter)
    if slot.has_power():
        raise LabError(f"{adapter} is already plugged in")
    simulator.ask(f"revive {adapter}")
    slot.set_power(True)
    slot.find_function()
