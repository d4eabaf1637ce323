# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""The files of efa-rc, the names that go into them, and its completion."""

import dataclasses
import json
import os

import pytest

from efarc import exports, files, metrics, names, volumes
from efarc.system import Refusal
from packages import run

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


def test_a_setting_that_would_be_lost_is_named(file):
    file.write_text(STORED.replace('host": "0"', 'host": "1"'))
    with pytest.raises(Refusal, match="allow_any_host' = '1'"):
        exports.load()


def test_an_nqn_may_come_with_its_line_end():
    assert names.checked_nqn(f" {EXPORT.nqn}\r\n") == EXPORT.nqn


@pytest.mark.parametrize("text", [
    "", "data", f"{EXPORT.nqn}/..", f"{EXPORT.nqn},x=y", f"{EXPORT.nqn}\nx",
    f"{EXPORT.nqn}\x1b", EXPORT.nqn + "é" * 100, names.DISCOVERY])
def test_a_bad_nqn_is_refused(text):
    with pytest.raises(Refusal):
        names.checked_nqn(text)


def test_a_secret_is_kept_with_its_host(file):
    secret = names.new_secret()
    export = dataclasses.replace(EXPORT, secrets={EXPORT.hosts[0]: secret})
    exports.save([export])
    assert exports.load() == [export]

    file.write_text(file.read_text().replace(secret, secret.swapcase()))
    with pytest.raises(Refusal, match="mistyped") as refusal:
        exports.load()
    assert secret[10:-1].swapcase() not in str(refusal.value)


@pytest.mark.parametrize("options", ["", "-l 48 -m 2 -n nqn.a", "-l 64"])
def test_the_secrets_of_nvme_cli_are_taken(options):
    secret = run(f"nvme gen-dhchap-key {options}")
    assert names.checked_secret(secret) == secret.strip()


def test_the_rest_of_nvme_clis_file_is_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(volumes, "FILE", tmp_path / "config.json")
    volume = volumes.Volume(EXPORT.nqn, "192.0.2.2", 4420, EXPORT.hosts[0],
                            EXPORT.uuid, names.new_secret())
    theirs = [{"hostnqn": volume.host_nqn, "hostid": volume.host_id,
               "subsystems": [{"nqn": EXPORT.nqn, "ports": [{"tls": True}]}]},
              {"hostnqn": "nqn.2014-08.org.example:other"}]
    volumes.FILE.touch()
    assert not volumes.load()
    volumes.FILE.write_text(json.dumps(theirs))
    assert not volumes.load()

    volumes.save([volume])
    assert volumes.load() == [volume]
    assert volumes.FILE.stat().st_mode & 0o777 == 0o600
    volumes.save([])
    assert json.loads(volumes.FILE.read_text()) == theirs


def test_a_name_stays_text_in_the_metrics(tmp_path):
    page = tmp_path / "page"
    page.write_text(metrics.as_text([metrics.Family(
        "efa_rc_export_served", "gauge", "Help", [({"nqn": 'é"}\\'}, 1)])])
        + "\n")
    assert 'nqn="é\\"}\\\\"' in page.read_text()
    run(f"promtool check metrics < {page}")


@pytest.mark.parametrize("typed, words", [
    ("re", ["reconnect", "restore"]), ("--json di", ["disconnect"]),
    ("connect b --s", ["--secret"]), ("export /dev/nul", ["/dev/null"])])
def test_bash_completes_a_command(typed, words):
    assert words == run(f"""bash -c '
        . /usr/share/bash-completion/bash_completion
        . tools/efa-rc/efa-rc.bash
        COMP_LINE="efa-rc {typed}" COMP_POINT=${{#COMP_LINE}}
        COMP_WORDS=($COMP_LINE) COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
        _efa_rc tools/efa-rc/efa-rc 2> /dev/null
        echo "${{COMPREPLY[@]}}"'""").split()


def test_only_a_regular_file_is_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(Refusal, match="not a regular file"):
        files.replace(tmp_path / "pipe", "", 0o644)
