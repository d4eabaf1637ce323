# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The file of exports, and the names that go into it."""

import json

import pytest

from efarc import exports
from efarc.system import Refusal

# As its first release wrote it. Every later one must read it.
STORED = """\
{"hosts": [{"nqn": "nqn.2014-08.org.example:client"}],
 "ports": [
  {"portid": 20804, "referrals": [],
   "addr": {"trtype": "rdma", "adrfam": "ipv4", "traddr": "0.0.0.0",
            "trsvcid": "4420"},
   "subsystems": ["nqn.2014-08.org.example:data"]},
  {"portid": 53572, "referrals": [],
   "addr": {"trtype": "rdma", "adrfam": "ipv6", "traddr": "::",
            "trsvcid": "4420"},
   "subsystems": ["nqn.2014-08.org.example:data"]}],
 "subsystems": [
  {"nqn": "nqn.2014-08.org.example:data",
   "attr": {"allow_any_host": "0", "serial": "00112233445566778899"},
   "allowed_hosts": ["nqn.2014-08.org.example:client"],
   "namespaces": [{"nsid": 1, "enable": 1, "device": {
     "path": "/dev/disk/by-id/wwn-1",
     "uuid": "12345678-1234-4234-8234-123456789abc"}}]}]}
"""
EXPORT = exports.Export(
    "nqn.2014-08.org.example:data", "/dev/disk/by-id/wwn-1",
    ["nqn.2014-08.org.example:client"], 4420,
    "12345678-1234-4234-8234-123456789abc", "00112233445566778899")


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setattr(exports, "FILE", tmp_path / "exports.json")
    return exports.FILE


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n\r\n"])
def test_it_is_read_however_it_was_saved(file, encoding, newline):
    file.write_bytes(STORED.replace("\n", newline).encode(encoding))
    assert exports.load() == [EXPORT]


def test_it_is_written_whole_and_for_root_alone(file):
    exports.save([EXPORT])
    assert json.loads(file.read_text()) == json.loads(STORED)
    assert list(file.parent.iterdir()) == [file]
    assert file.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("text", [
    "", "[]", "{}", STORED[:200], "[" * 100000,
    STORED.replace('host": "0"', 'host": "1"'),
    STORED.replace('"nsid": 1', '"nsid": 1, "ana_grpid": 2'),
    STORED.replace("example:data", "example/../data"),
    STORED.replace('"/dev/disk/by-id/wwn-1"', "7"),
    STORED.replace("12345678-", ""),
], ids=range(10))
def test_damage_is_named(file, text):
    file.write_text(text)
    with pytest.raises(Refusal, match=r"exports.json is damaged: [^\n]+$"):
        exports.load()


def test_an_nqn_may_come_with_its_line_end():
    assert exports.checked_nqn(f" {EXPORT.nqn}\r\n") == EXPORT.nqn


@pytest.mark.parametrize("text", [
    "", "data", f"{EXPORT.nqn}/..", f"{EXPORT.nqn},x=y", f"{EXPORT.nqn}\nx",
    f"{EXPORT.nqn}\x1b", EXPORT.nqn + "é" * 100, exports.DISCOVERY])
def test_a_bad_nqn_is_refused(text):
    with pytest.raises(Refusal):
        exports.checked_nqn(text)
