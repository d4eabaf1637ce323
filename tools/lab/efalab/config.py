# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What a lab is made of."""

from dataclasses import dataclass

from .errors import LabError

# A lab has the first two of these, or more.
GUESTS = tuple("abcdef")
ADDRESSES = {guest: f"192.0.2.{number}"
             for number, guest in enumerate(GUESTS, 1)}
DRIVERS = ("ours", "in-tree")
NATIVE = "x86_64"
ARCHES = (NATIVE, "arm64", "arm64-16k")


def share_of(guest: str, option: str) -> str:
    """Return a guest's value of an option that is NAME or a list."""
    names = option.split(",")
    return names[GUESTS.index(guest) % len(names)]


@dataclass(frozen=True, order=True)
class Config:
    """One field for each option of "lab up"."""

    kernel: str = "stock"
    driver: str = "ours"
    profile: str = "default"
    adapters: int = 1
    cpus: int = 2
    iommu: bool = False
    icount: bool = False
    gcov: bool = False
    seed: int = 1
    count: bool = False
    arch: str = NATIVE
    systemd: str = ""
    hosts: int = 2
    secure_boot: bool = False
    taps: bool = False

    def __post_init__(self) -> None:
        for option in "driver", "profile", "arch":
            names = getattr(self, option).split(",")
            if len(names) not in (1, self.hosts):
                raise LabError(f"--{option} has {len(names)} names; give one, "
                               f"or one for each of the {self.hosts} guests")
        if not {*self.systemd.split(",")} <= {"", *self.guests}:
            raise LabError("--systemd names a guest that is not one of the "
                           f"{self.hosts}")

    @property
    def guests(self) -> tuple[str, ...]:
        return GUESTS[:self.hosts]

    @property
    def has_switch(self) -> bool:
        """Two guests share a cable, and taps have the kernel's bridge."""
        return self.hosts > 2 and not self.taps

    def driver_of(self, guest: str) -> str:
        return share_of(guest, self.driver)

    def arch_of(self, guest: str) -> str:
        return share_of(guest, self.arch)

    def boots_systemd(self, guest: str) -> bool:
        return guest in self.systemd.split(",")

    def boots_securely(self, guest: str) -> bool:
        return self.secure_boot and guest == GUESTS[0]

    def profile_of(self, guest: str) -> str:
        return share_of(guest, self.profile)

    def adapters_of(self, guest: str) -> list[str]:
        return [f"{guest}{index}" for index in range(self.adapters)]
