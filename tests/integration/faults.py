"""Stages faults: helpers that are killed or stopped, and file systems that hang or go away."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from harness import PATIENCE, wait_until

NODE = os.path.realpath(shutil.which("node") or "node")  # large enough to be caught being indexed
BUSY_NODE = ["-e", "for (;;) JSON.stringify(process.versions)"]


def descendants(pid):
    with contextlib.suppress(OSError):
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            yield int(child)
            yield from descendants(child)


def signal_indexer(cprof_pid, number, comm="cprof-sandbox"):
    """Signals a sandbox that is well into a large file, or its worker. Returns the pid, or None."""
    for pid in descendants(cprof_pid):
        with contextlib.suppress(OSError):
            name, _, fields = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")
            fields = fields.split()
            if name.endswith("(cprof-sandbox") and fields[0] == "R" and int(fields[11]) >= 3:
                victim = pid if comm == "cprof-sandbox" else int(fields[1])
                os.kill(victim, number)
                return victim
    return None


def stop_indexer(recording):
    """A sandbox that is already exiting ignores the signal. Then it takes the next one."""
    def state(pid):
        with contextlib.suppress(OSError):
            return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]
        return "gone"

    while True:
        pid = wait_until(lambda: signal_indexer(recording.process.pid, signal.SIGSTOP), "a sandbox")
        wait_until(lambda: state(pid) in ("T", "Z", "gone"), "it to stop or exit")
        if state(pid) == "T":
            return pid


def serve_by_fuse(spawn, folder, path, *owner):
    """Returns the server, and the words that run a command where FOLDER/program is that file."""
    server = spawn("unshare", "-m", sys.executable, Path(__file__).with_name("one_file_fuse.py"),
                   folder, path, *owner)
    assert server.stdout.readline() == "mounted\n"
    return server, ["nsenter", "-m", "-t", str(server.pid)]


class Mounts:
    """A mount namespace of the test's own."""

    def __init__(self, spawn):
        holder = spawn("unshare", "-m", "sh", "-c", "echo; exec cat")
        holder.stdout.readline()
        self.enter = ["nsenter", "-m", "-t", str(holder.pid)]

    def run(self, *command, check=True):
        return subprocess.run([*self.enter, *map(str, command)], check=check, timeout=PATIENCE,
                              capture_output=True, text=True)


def latest(recording, comm=None):
    """The last interval that has samples, of one comm or of any."""
    intervals = [one.of(comm) if comm else one for one in recording.so_far()]
    return next((one for one in reversed(intervals) if one.total), None)


def await_interval(recording, test, comm=None):
    def find():
        interval = latest(recording, comm)
        return interval if interval and test(interval) else None

    return wait_until(find, "an interval")


def is_whole_under(name):
    return lambda interval: interval.share(lambda one: one.complete and name in one.names) == 1


def is_truncated(interval):
    return interval.share(lambda one: one.complete) == 0
