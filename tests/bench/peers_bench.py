"""cprof, bpftrace and perf in turn, on the same programs: 5 s at 99 Hz, medians of several runs.

Arguments choose programs by name. RUNS in the environment sets the number of runs, and BEFORE may
name another build of cprof to compare with.
"""

import os
import re
import shutil
import sys
import tempfile
import threading
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

import cost
import programs
from harness import CPROF

SECONDS, RATE = 5, 99
RUNS = int(os.environ.get("RUNS", 3))
PROGRAMS = ["sqlite3", "redis", "node", "clang"]
ROOT = re.compile(r"_*(start|clone3?|GI___clone3?|thread_start)(\+.*)?$")
UNNAMED = re.compile(r"0x[0-9a-f]+$|\[unknown\]|.*@0x[0-9a-f]+(\+\d+)?$")


def read_bpftrace(text):
    """Stacks, leaf first, and their counts."""
    return [([line.strip() for line in body.splitlines() if line.startswith("    ")], int(count))
            for body, count in re.findall(r"^@\[(.*?)\]: (\d+)$", text, re.M | re.S)]


def cprof(pid, folder, cache, program=CPROF):
    spent = cost.run([program, "-F", RATE, "-d", SECONDS, "--cache-dir", cache, "--pid", pid],
                     folder / "out")
    stacks = read_bpftrace((folder / "out").read_text())
    # It tells by itself where a walk stopped short, also in a program whose root has no name.
    return spent, [([frame for frame in frames if frame != "[truncated]"], count,
                    not {"[truncated]", "[lost]"} & set(frames)) for frames, count in stacks]


def with_roots(stacks):
    return [(frames, count, any(ROOT.match(frame) for frame in frames[-1:]) or
             any("__libc_start_main" in frame for frame in frames[-2:]))
            for frames, count in stacks]


def bpftrace(pid, folder):
    script = (f"profile:hz:{RATE} /pid == {pid}/ {{ @[kstack, ustack, comm] = count(); }}"
              f"interval:s:{SECONDS} {{ exit(); }}")
    spent = cost.run(["bpftrace", "-e", script], folder / "out",
                     env={**os.environ, "BPFTRACE_CACHE_USER_SYMBOLS": "1"})
    return spent, with_roots(read_bpftrace((folder / "out").read_text()))


def perf(pid, folder, *how):
    data, options = folder / "perf.data", {"env": {**os.environ, "HOME": str(folder)}}
    spent = cost.run(["perf", "record", "-e", "cpu-clock", "-F", RATE, *how, "-o", data, "-p", pid,
                      "--", "sleep", SECONDS], folder / "out", **options)
    spent += cost.run(["perf", "script", "--no-inline", "-F", "ip,sym", "-i", data], folder / "out",
                      **options)
    stacks = [[line.split(None, 1)[-1] for line in sample.splitlines() if line.strip()]
              for sample in (folder / "out").read_text().split("\n\n")]
    return spent, with_roots((frames, 1) for frames in stacks if frames)


def nothing(pid, folder):
    time.sleep(SECONDS)
    return cost.Cost(), []


TOOLS = {
    "none": nothing,
    "cprof, empty cache": lambda pid, folder: cprof(pid, folder, folder / "cache"),
    "cprof": lambda pid, folder: cprof(pid, folder, folder / "cache"),
    **{name: lambda pid, folder: cprof(pid, folder, folder / "old cache", os.environ["BEFORE"])
       for name in ("cprof before, empty", "cprof before") if "BEFORE" in os.environ},
    "bpftrace": bpftrace,
    "perf -g": lambda pid, folder: perf(pid, folder, "-g"),
    "perf dwarf": lambda pid, folder: perf(pid, folder, "--call-graph", "dwarf,65528"),
}


def measure(program, tool, folder):
    """One run, on a fresh process. Its speed is taken over the middle of the profile."""
    marks = []
    with program(folder) as (pid, progress):
        timers = [threading.Timer(at, lambda: marks.append((progress(), time.monotonic())))
                  for at in (1, SECONDS - 0.5) if progress]
        for timer in timers:
            timer.start()
        try:
            spent, stacks = tool(pid, folder)
        finally:
            for timer in timers:
                timer.join()
    samples = sum(count for _, count, _ in stacks) or 1
    frames = [(frame, count) for stack, count, _ in stacks for frame in stack]
    return {
        "cpu": spent.cpu * 1e3,
        "bpf": spent.bpf * 1e6 / samples,
        "memory": spent.memory / cost.MB,
        "complete": 100 * sum(count for _, count, whole in stacks if whole) / samples,
        "named": 100 * sum(count for frame, count in frames if not UNNAMED.match(frame)) / (
            sum(count for _, count in frames) or 1),
        "speed": (marks[1][0] - marks[0][0]) / (marks[1][1] - marks[0][1]) if marks else 1,
    }


def compare(program):
    runs = defaultdict(list)
    for _ in range(RUNS):
        with tempfile.TemporaryDirectory() as folder:
            for name, tool in TOOLS.items():
                if name.startswith(("none", "cprof")) or shutil.which(name.split()[0]):
                    runs[name].append(measure(program, tool, Path(folder)))
    medians = {name: {key: median(run[key] for run in results) for key in results[0]}
               for name, results in runs.items()}
    alone = medians.pop("none")["speed"]
    print(f"\n{program.__name__:24} CPU ms  BPF us/sample  RSS+maps MB  complete  named  slowdown")
    for name, row in medians.items():
        print(f"  {name:20} {row['cpu']:8.0f} {row['bpf']:14.1f} {row['memory']:12.1f} "
              f"{row['complete']:8.0f}% {row['named']:5.0f}% {alone / row['speed']:9.3f}")
    for ours, theirs in [("cprof", "cprof before"), ("cprof", "bpftrace"), ("cprof", "perf dwarf"),
                         ("cprof, empty cache", "perf dwarf")]:
        if theirs in medians:
            ratio = medians[ours]["cpu"] / medians[theirs]["cpu"]
            print(f"  CPU of {ours} / {theirs}: {ratio:.2f}")


def compare_bpf_time():
    """In many pairs, as it follows the state of the caches, which a shared machine disturbs."""
    with tempfile.TemporaryDirectory() as name:
        pairs = [(measure(programs.deep, TOOLS["cprof"], Path(name))["bpf"],
                  measure(programs.deep_with_frame_pointers, bpftrace, Path(name))["bpf"])
                 for _ in range(3 * RUNS)]
    ratios = sorted(ours / theirs for ours, theirs in pairs)
    print(f"\nBPF us/sample under 30 frames: cprof without frame pointers "
          f"{median(ours for ours, _ in pairs):.1f}, bpftrace with them "
          f"{median(theirs for _, theirs in pairs):.1f}; ratio {median(ratios):.2f} "
          f"({ratios[0]:.2f} to {ratios[-1]:.2f})")


def main():
    cost.time_bpf_programs()
    for name in sys.argv[1:] or [*PROGRAMS, "deep"]:
        if name != "deep":
            compare(getattr(programs, name))
        elif shutil.which("bpftrace"):
            compare_bpf_time()


main()
