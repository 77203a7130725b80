"""Runs cprof and reads what it prints, with no code in common with it."""

import contextlib
import os
import pty
import re
import socket
import subprocess
import tempfile
import termios
import time
from collections import Counter, namedtuple
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("CPROF_BUILD", ROOT / "build")).resolve()
CPROF = str(BUILD / "cprof")
SYSCTLS = Path("/proc/sys/kernel")
GUEST = bool(os.environ.get("CPROF_GUEST"))
PATIENCE = 240 if GUEST else 120  # seconds until something is taken for hung
RATE = 199 if GUEST else 499  # an emulated CPU spends much longer on each sample
# A prefix for cprof beside many busy threads, which in a guest share its CPU while it starts.
AHEAD = ["nice", "-n", "-20"] if GUEST else []
VERIFIER_LIMIT = 1000000
CANCELLABLE = r"(;__\w*syscall_cancel\w*)*"  # what glibc's read and write call since 2.41

# Each test run shares one cache, unless a test passes --cache-dir.
SHARED_CACHE = tempfile.TemporaryDirectory(prefix="cprof-cache-")


def workload(name):
    return str(BUILD / "workloads" / name)


class Entry(namedtuple("Entry", "comm frames count")):
    """One stack. `frames` are as printed, leaf first."""

    @property
    def names(self):
        return [re.sub(r"\+\d+(@.*:\d+)?$", "", frame) for frame in self.frames]

    @property
    def leaf(self):
        return self.names[0] if self.frames else None

    @property
    def complete(self):
        return not {"[truncated]", "[lost]"} & set(self.frames)


class Profile(list):
    """A list of entries."""

    @property
    def total(self):
        return sum(entry.count for entry in self)

    def where(self, test):
        return Profile(entry for entry in self if test(entry))

    def under(self, name):
        return self.where(lambda entry: name in entry.names)

    def at(self, leaf):
        return self.where(lambda entry: entry.leaf == leaf)

    def of(self, comm):
        return self.where(lambda entry: entry.comm == comm)

    def share(self, test):
        return self.where(test).total / self.total

    def stacks(self):
        """Counts by tuple of names, leaf first."""
        counts = Counter()
        for entry in self:
            counts[tuple(entry.names)] += entry.count
        return counts


def parse_intervals(text):
    """Reads bpftrace text strictly: any line outside its grammar fails the test."""
    intervals, current, frames = [], Profile(), None
    for line in text.split("\n")[:-1]:
        if frames is not None and line.startswith("    "):
            frames.append(line[4:])
        elif frames is None and line == "@[":
            frames = []
        elif frames is None and line == "":
            intervals.append(current)
            current = Profile()
        else:
            end = re.fullmatch((r"@\[" if frames is None else "") + r", (.*)\]: (\d+)", line)
            assert end, f"not bpftrace text: {line!r}"
            current.append(Entry(end[1], frames or [], int(end[2])))
            frames = None
    assert frames is None and not current, "the last interval has no end"
    return intervals


class Result(namedtuple("Result", "status out err")):
    @property
    def intervals(self):
        return parse_intervals(self.out)

    @property
    def profile(self):
        return Profile(entry for interval in self.intervals for entry in interval)

    @property
    def samples(self):
        """Their number in the summary."""
        return int(re.search(r"(\d+) samples in ", self.err)[1])

    def assert_error(self, status, *words):
        """cprof failed with one line that holds each of the words."""
        assert self.status == status, self.err
        assert len(self.err.splitlines()) == 1, self.err
        for word in words:
            assert word in self.err


def cprof_command(args):
    args = [str(arg) for arg in args]
    if args and args[0].startswith("-") and "--cache-dir" not in args:
        args = ["--cache-dir", SHARED_CACHE.name, *args]
    return [CPROF, *args]


def cprof(*args, status=0, prefix=(), **options):
    """Runs cprof to its end. `status` None takes any; `prefix` is a command to run it under."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    done = subprocess.run([*prefix, *cprof_command(args)], capture_output=True, encoding="utf-8",
                          timeout=PATIENCE, **options)
    assert status in (None, done.returncode), done.stderr
    return Result(done.returncode, done.stdout, done.stderr)


def on_terminal(*args, rows=24, **options):
    """All that cprof writes to a terminal of 80 columns."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (rows, 80))
    with open(ours, "rb", buffering=0) as terminal:
        process = subprocess.Popen(cprof_command(args), stdout=theirs, stderr=theirs, **options)
        os.close(theirs)
        text = b""
        with contextlib.suppress(OSError):  # the end of a terminal's output is an error
            while part := terminal.read(4096):
                text += part
    assert process.wait(PATIENCE) == 0, text
    return text.decode().replace("\r\n", "\n")


def wait_until(test, what="a condition"):
    deadline = time.monotonic() + PATIENCE
    while not (value := test()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return value


@contextlib.contextmanager
def own_cgroups():
    """Makes cgroups below one of the test's own, and removes them."""
    mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    mount = next(Path(fields[1]) for fields in mounts if fields[2] == "cgroup2")
    top = mount / f"cprof-test-{os.getpid()}"

    def make(path):
        (top / path).mkdir(parents=True)
        return top / path

    try:
        yield make
    finally:
        (top / "cgroup.kill").write_text("1")
        wait_until(lambda: "populated 0" in (top / "cgroup.events").read_text())
        for folder, _, _ in os.walk(top, topdown=False):
            os.rmdir(folder)


def gather(measure, is_enough):
    """Repeats a profile until the sum holds a place that few samples, or in some runs none, hit."""
    profile = Profile()
    wait_until(lambda: profile.extend(measure()) or is_enough(profile), "enough samples")
    return profile


class Recording:
    """cprof in the background. The constructor returns once it is sampling."""

    def __init__(self, spawn, args, prefix=(), stdout=None):
        self.out, self.err = tempfile.TemporaryFile(), tempfile.TemporaryFile()
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notify:
            notify.bind("")
            notify.settimeout(0.05)
            name = "@" + notify.getsockname()[1:].decode()
            self.process = spawn(*prefix, *cprof_command(args), stdout=stdout or self.out,
                                 stderr=self.err, env={**os.environ, "NOTIFY_SOCKET": name})
            wait_until(lambda: self._is_ready(notify), "cprof to start")

    def _is_ready(self, notify):
        gone = self.process.poll() is not None
        try:
            return b"READY=1" in notify.recv(4096)
        except TimeoutError:
            assert not gone, self._read(self.err)
            return False

    @staticmethod
    def _read(file):
        return os.pread(file.fileno(), 1 << 30, 0).decode()

    def so_far(self):
        """The intervals that have been written whole."""
        text = self._read(self.out)
        return parse_intervals(text[:("\n" + text).rfind("\n\n") + 1])

    def catch_up(self):
        """Waits until every sample so far has been written, and counts the intervals."""
        written = len(self.so_far())
        wait_until(lambda: len(self.so_far()) > written + 1, "two more intervals")
        return len(self.so_far())

    def warnings(self):
        return self._read(self.err)

    def descriptor_facts(self):
        """What /proc says of its descriptors, less those that it closes meanwhile."""
        facts = ""
        for path in Path(f"/proc/{self.process.pid}/fdinfo").iterdir():
            with contextlib.suppress(FileNotFoundError):
                facts += path.read_text()
        return facts

    def verified_instructions(self):
        """For each of its BPF programs, how many the verifier went through."""
        return [int(count) for count in
                re.findall(r"verified_insns:\s+(\d+)", self.descriptor_facts())]

    def wait(self, status=0):
        self.process.wait(PATIENCE)
        result = Result(self.process.returncode, self._read(self.out), self._read(self.err))
        assert status in (None, result.status), result.err
        return result

    def stop(self, status=0):
        self.process.terminate()
        return self.wait(status)


def signal_until_gone(process, number):
    """For a process that may take the first signal for something else."""
    def is_gone():
        process.send_signal(number)
        return process.poll() is not None

    wait_until(is_gone, "its end")


@contextlib.contextmanager
def sysctl(name, value):
    assert GUEST, "only a guest's settings may be changed"
    old = (SYSCTLS / name).read_text()
    (SYSCTLS / name).write_text(str(value))
    try:
        yield
    finally:
        (SYSCTLS / name).write_text(old)


def printed(text, word):
    """The number that a workload printed after a word."""
    return float(re.search(rf"\b{word} ([\d.]+)", text)[1])


def lock_rows(table):
    """Section, object, kind and site of each row of a table of locks."""
    sections = table.split("OBJECT")[1].split(":\n")
    return [(number, *re.split(r"  +", line)[:3]) for number, section in enumerate(sections)
            for line in section.splitlines()[0 if number else 1:] if "  " in line]


def table_rows(table):
    """Each row of a table as a dict by the headings, through all of its sections."""
    rows = [re.split(r"  +", line.strip()) for line in table.splitlines() if "  " in line.strip()
            and not line.startswith("After:")]
    return [dict(zip(rows[0], row)) for row in rows[1:]]


def read_metrics(path):
    """Prometheus text, as values by the name and labels as they are written."""
    lines = [line.rsplit(" ", 1) for line in Path(path).read_text().splitlines() if line[0] != "#"]
    return {name: float(value) for name, value in lines}


def say(process, expected=None):
    """Lets a workload go on from its rendezvous, after reading the line that it printed there."""
    if expected:
        assert process.stdout.readline() == expected + "\n"
    process.stdin.write("\n")
