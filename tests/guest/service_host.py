"""What tests of the package do in a guest with systemd."""

import re
import shutil
import subprocess
import time
from pathlib import Path

from harness import GUEST, PATIENCE, Result, wait_until, workload

assert GUEST, "these tests change the machine: run them with make test-service or test-upgrade"

CPROF = "/usr/bin/cprof"
HISTORY = Path("/var/lib/cprof")
SETTINGS = Path("/etc/cprof.conf")
SPLIT = "/usr/local/bin/split-workload"


def run(*command, status=0):
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True,
                          timeout=PATIENCE, cwd="/")
    assert status in (None, done.returncode), done.stdout + done.stderr
    return Result(done.returncode, done.stdout, done.stderr)


def show(name, unit="cprof"):
    return run("systemctl", "show", "--value", "-p", name, unit).out.strip()


def journal(unit="cprof"):
    return run("journalctl", "--no-pager", "-o", "cat", "-u", unit).out


def eventually(test, what):
    """Each try starts a program, which would starve the service if it were done without a pause."""
    return wait_until(lambda: test() or time.sleep(1), what)


def await_restart(old_pid):
    eventually(lambda: show("MainPID") not in ("0", old_pid) and show("SubState") == "running",
               "the service to come back")


def await_calm():
    """Under emulation, the work after a start uses up the service's CPUQuota for seconds."""
    def throttled():
        statistics = Path("/sys/fs/cgroup/system.slice/cprof.service/cpu.stat").read_text()
        return re.search(r"nr_throttled (\d+)", statistics)[1]

    def is_calm():
        before = throttled()
        time.sleep(1)
        return throttled() == before

    wait_until(is_calm, "a second in which the service is not throttled")


def run_workload(unit):
    """Under another user, from a file that exists only in the unit's private /tmp."""
    await_calm()
    run("systemd-run", "--wait", "--unit", unit, "--uid=daemon", "-p", "PrivateTmp=yes",
        "sh", "-c", f"cp {SPLIT} /tmp/split && exec /tmp/split 4")


def stored(unit):
    return run(CPROF, "report", "--unit", unit, status=None).profile.of("split")


def assert_whole_and_named(profile):
    """Under emulation, exec, the loader and exit can have a large share of the samples."""
    work = profile.under("burn")
    assert work.total > profile.total / 4
    assert work.share(lambda entry: "main" in entry.names and entry.names[-1] == "_start") >= 0.95


def assert_workload_is_stored(unit):
    run_workload(unit)
    eventually(lambda: stored(unit).total >= 20, f"the samples of {unit}")  # of 4 s at 19 Hz
    assert_whole_and_named(stored(unit))


def prepare_host():
    shutil.copy(workload("split"), SPLIT)
    # Without the other packages' lists of files and triggers, dpkg is many times faster.
    database = Path("/var/lib/dpkg")
    packages = (database / "status").read_bytes()
    run("mount", "-t", "tmpfs", "tmpfs", database)
    for name in "info", "updates":
        (database / name).mkdir()
    (database / "info/format").write_text("1\n")
    (database / "status").write_bytes(packages)
