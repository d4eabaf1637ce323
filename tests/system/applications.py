# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""Links that are open to applications, and programs of an ordinary user."""

import contextlib
import shlex
import time

from conformance import links
from storage import PARAMETERS, on_each
from user_programs import Application

OPT_IN = "RDMAV_DRIVERS=efa_rc"
AS_USER = (f"env -C /tmp HOME=/tmp {OPT_IN} prlimit --memlock={256 << 20} "
           "setpriv --reuid=nobody --regid=nogroup --clear-groups")
CM_LISTENING = "rdma resource show cm_id | grep -q LISTEN"
RUN_SECONDS = 300


def as_user(command):
    return f"{AS_USER} bash -c {shlex.quote(command)}"


def load_user_modules(guests):
    """udev would give the nodes this mode, and no guest runs it."""
    on_each(guests, "modprobe -a ib_uverbs rdma_ucm; chmod 666 "
                    "/dev/infiniband/*")


@contextlib.contextmanager
def open_links(guests):
    with links(guests, "efa_rc", user_verbs=1):
        load_user_modules(guests)
        yield


@contextlib.contextmanager
def opening_new_links(guests):
    """For a test whose storage protocol adds the links."""
    on_each(guests, f"echo Y > {PARAMETERS}/user_verbs")
    yield
    on_each(guests, f"echo N > {PARAMETERS}/user_verbs")


def run_pair(lab, server, client, ready):
    """Return what the client has printed. "{peer}" is the server's address."""
    __tracebackhide__ = True
    job = lab.b.start(as_user(server.format(peer=lab.b.address)))
    lab.b.wait_until(ready, timeout=90)
    result = lab.a.sh(as_user(client.format(peer=lab.b.address)),
                      timeout=RUN_SECONDS)
    job.wait()
    return result.stdout


class Rounds(Application):
    """One of ours that counts its rounds."""

    def __init__(self, guest, command):
        super().__init__(guest, f"{AS_USER} {command}")

    def wait_for_progress(self, rounds=2):
        __tracebackhide__ = True
        goal = len(self._lines()) + rounds
        deadline = time.monotonic() + 90
        while len(self._lines()) < goal:
            assert self._job.running() and time.monotonic() < deadline, \
                self._lines()[-5:]
            time.sleep(0.05)

    def meet(self, role, other):
        name = other.wait_for("named")[0]
        self.wait_for("named")
        self._guest.sh(f"printf '{name}' > /tmp/{role}; kill -USR1 {self.pid}")

    def wait(self):
        __tracebackhide__ = True
        self._job.wait()


class CheckedLoad:
    """rc_check, from guest a to guest b."""

    def __init__(self, lab, programs):
        self.client = Rounds(lab.a, f"{programs}/rc_check client")
        self.server = Rounds(lab.b, f"{programs}/rc_check server")
        self.client.meet("client", self.server)
        self.server.meet("server", self.client)
        self.wait_for_progress = self.client.wait_for_progress
        self.wait_for_progress()

    def finish(self):
        __tracebackhide__ = True
        self.client.finish()
        self.server.wait()
