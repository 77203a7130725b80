"""Measures all that a profiler costs: its processes, its BPF programs and its maps."""

import contextlib
import ctypes
import os
import platform
import re
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "integration"))

SYS_BPF = {"x86_64": 321, "aarch64": 280}[platform.machine()]
BPF_ENABLE_STATS = 32
MB = 1e6


def time_bpf_programs():
    """Has the kernel time all BPF programs for as long as this process lives."""
    if ctypes.CDLL(None).syscall(SYS_BPF, BPF_ENABLE_STATS, ctypes.byref(ctypes.c_uint(0)), 4) < 0:
        sys.exit("can't turn on BPF's statistics: run as root")


def read(path):
    try:
        return Path(path).read_text()
    except OSError:
        return ""


def field(text, name):
    found = re.search(rf"^{name}:\s+(\d+)", text, re.M)
    return int(found[1]) if found else 0


def entries(folder):
    try:
        return list(Path(folder).iterdir())
    except OSError:
        return []


def family(pid):
    children = [int(child) for task in entries(f"/proc/{pid}/task")
                for child in read(task / "children").split()]
    return [pid] + [member for child in children for member in family(child)]


def helper_bytes(pid):
    """What its descendants do not share with it: all but files."""
    return 1024 * sum(field(status, "RssAnon") + field(status, "RssShmem")
                      for status in (read(f"/proc/{member}/status") for member in family(pid)[1:]))


def resident_bytes(pid):
    return 1024 * field(read(f"/proc/{pid}/status"), "VmRSS") + helper_bytes(pid)


def cpu_seconds(pid):
    """Of a live process and its descendants, with those that they have reaped."""
    seconds = 0
    for member in family(pid):
        seconds += sum(int((read(task / "schedstat") or "0").split()[0]) / 1e9
                       for task in entries(f"/proc/{member}/task"))
        reaped = read(f"/proc/{member}/stat").rpartition(")")[2].split()[13:15]
        seconds += sum(map(int, reaped)) / os.sysconf("SC_CLK_TCK")
    return seconds


class BpfMeter:
    """The run time of a process's programs and the memory of its maps, as last seen."""

    def __init__(self, pid):
        self.pid, self.times, self.sizes = pid, {}, {}

    def look(self):
        for facts in map(read, entries(f"/proc/{self.pid}/fdinfo")):
            if "prog_type" in facts:
                self.times[field(facts, "prog_id")] = field(facts, "run_time_ns")
            elif "map_type" in facts:
                self.sizes[field(facts, "map_id")] = field(facts, "memlock")
        return self

    @property
    def seconds(self):
        return sum(self.times.values()) / 1e9

    @property
    def bytes(self):
        return sum(self.sizes.values())


@dataclass
class Cost:
    cpu: float = 0  # seconds, of processes and of BPF
    bpf: float = 0
    memory: float = 0  # bytes: the peak of resident memory, and the maps

    def __add__(self, later):
        return Cost(self.cpu + later.cpu, self.bpf + later.bpf, max(self.memory, later.memory))


def run(command, output, **options):
    """Runs a command to its end, with its standard output in a file, and returns its cost."""
    with open(output, "w") as out, open(f"{output}.err", "w") as err:
        process = subprocess.Popen(list(map(str, command)), stdout=out, stderr=err, **options)
    meter, peak = BpfMeter(process.pid), 0
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        meter.look()
        # The high-water mark here, as the one of wait4() starts at this script's own size.
        marks = [field(read(f"/proc/{pid}/status"), "VmHWM") for pid in family(process.pid)]
        peak = max(peak, resident_bytes(process.pid), 1024 * max(marks))
        time.sleep(0.02)
    process.returncode = ended[1]
    if ended[1]:
        raise RuntimeError(f"{command[0]} failed: {read(f'{output}.err')[-400:]}")
    return Cost(ended[2].ru_utime + ended[2].ru_stime + meter.seconds, meter.seconds,
                peak + meter.bytes)


@contextlib.contextmanager
def running(*command, **options):
    """A process in a group of its own, which is ended afterwards."""
    options = {"stdout": subprocess.DEVNULL, "stdin": subprocess.DEVNULL, **options}
    process = subprocess.Popen(list(map(str, command)), start_new_session=True, **options)
    try:
        yield process
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


@contextlib.contextmanager
def host_of_its_own(script, cprof, **options):
    """Runs a script beside cprof in a new PID namespace, and gives cprof's pid."""
    with running("unshare", "-pf", "--mount-proc", "--kill-child", "bash", "-c",
                 f'({script}) & "$@" & wait $!', "bash", *cprof, **options) as namespace:
        while not (pids := [pid for pid in family(namespace.pid)[:4096]
                            if read(f"/proc/{pid}/comm") == "cprof\n"]):
            if namespace.poll() is not None:
                raise RuntimeError("cprof did not start")
            time.sleep(0.05)
        yield pids[0]
