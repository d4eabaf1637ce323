# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What a lab is made of."""

from dataclasses import dataclass

ADDRESSES = {"a": "192.0.2.1", "b": "192.0.2.2"}
GUESTS = tuple(ADDRESSES)
DRIVERS = ("ours", "in-tree")
NATIVE = "x86_64"
ARCHES = (NATIVE, "arm64", "arm64-16k")


def share_of(guest: str, option: str) -> str:
    """Return a guest's value of an option that is NAME or NAME,NAME."""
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
    systemd: bool = False

    def driver_of(self, guest: str) -> str:
        return share_of(guest, self.driver)

    def arch_of(self, guest: str) -> str:
        return share_of(guest, self.arch)

    def boots_systemd(self, guest: str) -> bool:
        return self.systemd and guest == GUESTS[0]

    def profile_of(self, guest: str) -> str:
        return share_of(guest, self.profile)

    def adapters_of(self, guest: str) -> list[str]:
        return [f"{guest}{index}" for index in range(self.adapters)]
