"""Runs cprof and other profilers, and reads their stacks into one form.

Each is a context manager that gives a Run, whose samples are filled in at its end.
"""

import contextlib
import gzip
import json
import re
import signal
import subprocess
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Iterator, NamedTuple, Optional

import cost
from harness import CPROF, wait_until
from pprof_files import decode, unpack

RATE = 19
OTEL = "otelcol-ebpf-profiler"


class Frame(NamedTuple):
    name: str  # empty if the tool has none
    file: str = ""  # of native code, without its folder


class Sample(NamedTuple):
    pid: int
    thread: int
    frames: tuple[Frame, ...]  # in user space, the outermost first


@dataclass
class Run:
    pid: Optional[int]  # None for a tool that runs inside its target
    samples: Counter[Sample] = field(default_factory=Counter)
    bytes_inside: int = 0  # what such a tool takes, by its own account


@contextlib.contextmanager
def until_interrupted(*command: object, folder: Path, first_output: str = "") -> Iterator[Run]:
    def has_started() -> bool:
        path = folder / first_output
        return not first_output or path.exists() and path.stat().st_size > 0

    with open(folder / f"{Path(str(command[0])).name}.log", "w") as log, \
            cost.running(*command, cwd=folder, stderr=log) as process:
        wait_until(lambda: has_started() or process.poll() is not None, f"{command[0]} to start")
        if process.poll() is None:
            yield Run(process.pid)
            process.send_signal(signal.SIGINT)
        if process.wait(60):
            raise RuntimeError(f"{command[0]} failed: {Path(log.name).read_text()[-800:]}")


def read_pprof(data: bytes) -> Iterator[tuple[Sample, int]]:
    fields = decode(gzip.decompress(data))
    strings = [text.decode() for text in fields[6]]
    files = {one[1][0]: Path(strings[sum(one[5])]).name for one in map(decode, fields[3])}
    names = {one[1][0]: re.sub(r".*@0x.*|^0x.*|^\[.*\]$", "", strings[sum(one[2])])
             for one in map(decode, fields[5])}
    frames = {one[1][0]: [Frame(names[decode(line)[1][0]], files.get(sum(one[2]), ""))
                          for line in one[4]] for one in map(decode, fields[4])}
    for sample in map(decode, fields[2]):
        labels = {strings[one[1][0]]: sum(one[3]) for one in map(decode, sample[3])}
        stack = [frame for one in unpack(sample[1]) for frame in frames[one]
                 if not frame.file.startswith("[kernel")]
        yield (Sample(labels.get("pid", 0), labels.get("thread", 0), tuple(stack[::-1])),
               unpack(sample[2])[0])


@contextlib.contextmanager
def cprof(folder: Path) -> Iterator[Run]:
    """With the service's settings."""
    with until_interrupted(CPROF, "-q", "-F", RATE, "--store", "history", "--metrics", "metrics",
                           "--cache-dir", folder / "cache", folder=folder,
                           first_output="metrics") as run:
        yield run
    for segment in (folder / "history").glob("cpu-*.pb.gz"):
        for sample, count in read_pprof(segment.read_bytes()):
            run.samples[sample] += count


def read_otlp(data: bytes) -> Iterator[tuple[Sample, int]]:
    request = decode(data)
    tables = decode(request[2][0])
    strings = [text.decode() for text in tables[5]]
    attributes = [(strings[sum(one[1])], decode(b"".join(one[2])))
                  for one in map(decode, tables[6])]
    files = [strings[sum(one[4])] for one in map(decode, tables[1])]
    names = [strings[sum(one[1])] for one in map(decode, tables[3])]

    def frames_of(location: dict) -> list[Frame]:
        if dict(attributes[i] for i in unpack(location[4]))["profile.frame.type"][1] == [b"kernel"]:
            return []
        return [Frame(name, Path(files[sum(location[1])]).name)
                for name in [names[sum(decode(line)[1])] for line in location[3]] or [""]]

    for resource in map(decode, request[1]):
        labels = {b"".join(one[1]).decode() or strings[sum(one[3])]: decode(one[2][0])
                  for one in map(decode, decode(resource[1][0])[1])}
        for sample in (decode(sample) for scope in resource[2] for profile in decode(scope)[2]
                       for sample in decode(profile)[2]):
            stack = [frame for index in unpack(decode(tables[7][sum(sample[1])])[1])
                     for frame in frames_of(decode(tables[2][index]))]
            thread = dict(attributes[i] for i in unpack(sample[2]))["thread.id"][3]
            # Each event has a timestamp of 8 bytes.
            yield (Sample(sum(labels["process.pid"][3]), sum(thread), tuple(stack[::-1])),
                   sum(len(times) // 8 if isinstance(times, bytes) else 1 for times in sample[5]))


@contextlib.contextmanager
def opentelemetry(folder: Path) -> Iterator[Run]:
    """With its defaults but for the rate. It sees only its PID namespace, and opens no port."""
    out = folder / "otlp"
    (folder / "otel.yaml").write_text(json.dumps({
        "receivers": {"profiling": {"samples_per_second": RATE, "pid_namespace_translation": True}},
        "exporters": {"file": {"path": str(out), "format": "proto"}},
        "service": {"telemetry": {"metrics": {"level": "none"}},
                    "pipelines": {"profiles": {"receivers": ["profiling"],
                                               "exporters": ["file"]}}}}))
    with until_interrupted(OTEL, "--config", "otel.yaml", "--feature-gates",
                           "service.profilesSupport", folder=folder, first_output=out.name) as run:
        yield run
    data, at = out.read_bytes(), 0
    while at < len(data):
        size = int.from_bytes(data[at:at + 4], "big")
        for sample, count in read_otlp(data[at + 4:at + 4 + size]):
            run.samples[sample] += count
        at += 4 + size


def read_folded(path: Path) -> Iterator[tuple[list[str], int]]:
    for line in path.read_text().splitlines():
        stack, _, count = line.rpartition(" ")
        yield stack.split(";"), int(count)


@contextlib.contextmanager
def py_spy(folder: Path, pid: int) -> Iterator[Run]:
    with until_interrupted("py-spy", "record", "--nonblocking", "-r", RATE, "-f", "raw", "-o",
                           "spy", "-p", pid, folder=folder) as run:
        yield run
    for names, count in read_folded(folder / "spy"):
        run.samples[Sample(pid, pid, tuple(map(Frame, names)))] += count


@contextlib.contextmanager
def async_profiler(folder: Path, pid: int) -> Iterator[Run]:
    def tell(*words: object) -> str:
        return subprocess.run(["asprof", *map(str, words), str(pid)], check=True, text=True,
                              capture_output=True).stdout

    tell("start", "-e", "cpu", "-i", f"{10**6 // RATE}us", "--threads")
    yield (run := Run(None))
    run.bytes_inside = 1024 * sum(map(int, re.findall(r"^mem_\w+_kb (\d+)", tell("metrics"), re.M)))
    tell("stop", "--threads", "-o", "collapsed", "-f", folder / "asprof")
    for (thread, *names), count in read_folded(folder / "asprof"):
        frames = tuple(Frame(re.sub(r"^/.*|^\[?unknown.*", "", name)) for name in names
                       if not name.endswith("_[k]"))
        run.samples[Sample(pid, int(re.findall(r"\d+", thread)[-1]), frames)] += count
