# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""What people type: NQNs, ports, addresses and secrets."""

import base64
import binascii
import ipaddress
import os
import re
import secrets
import socket
from typing import Any

from .system import Refusal

NQN_BYTES = 223
DISCOVERY = "nqn.2014-08.org.nvmexpress.discovery"
SECRET_BYTES = 32


def checked_nqn(text: str) -> str:
    nqn = text.strip()
    if len(os.fsencode(nqn)) > NQN_BYTES:
        raise Refusal(f"an NQN can have at most {NQN_BYTES} bytes")
    # It becomes a directory's name, and one of a list of options.
    if not re.fullmatch(r"nqn\.\d{4}-\d\d\.[^\s/,]+", nqn) or \
            not nqn.isprintable():
        raise Refusal(f"{nqn!r} is not an NQN, such as "
                      "nqn.2014-08.org.example:name: it starts with 'nqn.' in "
                      "lower case and a date, and has no space, '/' or ','")
    if nqn == DISCOVERY:
        raise Refusal(f"{nqn} is kept for discovery")
    return nqn


def checked_port(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,5}", text.strip()) or \
            not 0 < int(text) < 1 << 16:
        raise Refusal(f"{text!r} is not a port from 1 to 65535")
    return int(text)


def resolve(peer: str) -> str:
    """Return its address. A link-local one keeps its interface."""
    try:
        found: Any = socket.getaddrinfo(peer.strip().strip("[]"), None)[0][4]
        address = socket.getnameinfo(found, socket.NI_NUMERICHOST)[0]
    except (OSError, UnicodeError) as error:
        raise Refusal(f"{peer!r} is neither an address nor a known "
                      "host") from error

    if ":" in address and "%" not in address and \
            ipaddress.ip_address(address).is_link_local:
        raise Refusal(f"{address} needs its interface, as in {address}%eth0")
    return address


def spell_secret(key: bytes, transform: str = "00") -> str:
    """As NVMe spells one for DH-HMAC-CHAP."""
    checked = key + binascii.crc32(key).to_bytes(4, "little")
    return f"DHHC-1:{transform}:{base64.b64encode(checked).decode()}:"


def new_secret() -> str:
    return spell_secret(secrets.token_bytes(SECRET_BYTES))


def checked_secret(text: str) -> str:
    """No message may repeat it."""
    secret = text.strip()
    parts = re.fullmatch(r"DHHC-1:(0[0-3]):([A-Za-z0-9+/]{48}|"
                         r"[A-Za-z0-9+/]{70}==|[A-Za-z0-9+/]{91}=):", secret)
    if not parts or \
            spell_secret(base64.b64decode(parts[2])[:-4], parts[1]) != secret:
        raise Refusal("the secret is mistyped or cut short; it starts with "
                      "'DHHC-1:' and ends with ':'")
    return secret
