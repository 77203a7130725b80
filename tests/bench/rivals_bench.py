"""cprof beside OpenTelemetry's eBPF profiler, py-spy and async-profiler, each if it is on PATH.

All profile one mix of programs at the same time, at 19 Hz, in a PID namespace of their own.
"""

import contextlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from statistics import median

import cost
import programs
import rivals
from bpf_maps import map_sizes
from rivals import Frame, Run

WARM_UP, SECONDS, NEWCOMERS = 30, 120, 5
STEP_MS = 20

# For 2 s, each goes one call deeper every 20 ms. So a stack tells when it was taken.
DEEPER = {
    "deeper.c": """#include <time.h>
        volatile long sink;
        static long now(void) { struct timespec t; clock_gettime(CLOCK_MONOTONIC, &t);
            return t.tv_sec * 1000 + t.tv_nsec / 1000000; }
        __attribute__((noinline, noclone)) void deeper(long more) {
            if (more) deeper(more - 1); else for (int i = 0; i < 100000; i++) sink++;
            sink++; }
        int main(void) { for (long t = now(); now() - t < 2000;) deeper((now() - t) / 20); }""",
    "deeper.py": """import time
def deeper(more):
    return deeper(more - 1) if more else sum(i for i in range(9999))
start = time.monotonic()
while time.monotonic() - start < 2:
    deeper(int((time.monotonic() - start) / 0.02))""",
    "Deeper.java": """class Deeper { static volatile long sink;
        static void deeper(long more) {
            if (more > 0) deeper(more - 1); else for (int i = 0; i < 20000; i++) sink++; }
        public static void main(String[] words) {
            for (long t = System.nanoTime(); System.nanoTime() - t < 2e9;)
                deeper((System.nanoTime() - t) / 20000000); } }""",
    "deeper.js": """let sink = 0;
        function deeper(more) {
            if (more) deeper(more - 1); else for (let i = 0; i < 100000; i++) sink ^= i; }
        for (const t = Date.now(); Date.now() - t < 2000;) deeper((Date.now() - t) / 20 | 0);""",
}


def is_whole(language: str, frames: tuple[Frame, ...]) -> bool:
    """Whether a stack of the busy thread gets to where the program began."""
    if language == "C":
        files = [frame.file for frame in frames[:3]]
        return files[1:] == ["libc.so.6"] * 2 and files[0] in ("sqlite3", "deeper")
    root = {"Python": "<module>", "Java": ".main", "JavaScript": "Module._load"}[language]
    return any(root in frame.name for frame in frames)


def measure_costs(runs: dict[str, Run]) -> None:
    meters = {name: cost.BpfMeter(run.pid).look() for name, run in runs.items() if run.pid}
    before = {name: (cost.cpu_seconds(meter.pid), meter.seconds) for name, meter in meters.items()}
    peaks: Counter[str] = Counter()
    for _ in range(SECONDS):
        time.sleep(1)
        peaks |= {name: cost.resident_bytes(meter.pid) for name, meter in meters.items()}
    machine = SECONDS * len(os.sched_getaffinity(0)) / 100
    print(f"{'':16} share of the machine  BPF's part  RSS+maps MB  maps' part")
    for name, meter in meters.items():
        bpf = meter.look().seconds - before[name][1]
        cpu = cost.cpu_seconds(meter.pid) - before[name][0] + bpf
        maps = map_sizes(meter.pid).total()
        print(f"{name:16} {cpu / machine:19.3f}% {bpf / machine:10.3f}% "
              f"{(peaks[name] + maps) / cost.MB:12.1f} {maps / cost.MB:11.1f}", flush=True)


def run_newcomers(folder: Path) -> dict[str, list[int]]:
    for name, text in DEEPER.items():
        (folder / name).write_text(text)
    subprocess.run("cc -O2 deeper.c -o deeper && javac Deeper.java", shell=True, cwd=folder,
                   check=True)
    pids: dict[str, list[int]] = {}
    for language, command in NEWCOMERS * [("C", ["./deeper"]), ("Java", ["java", "Deeper"]),
                                          ("Python", ["/usr/bin/python3", "deeper.py"]),
                                          ("JavaScript", ["node", "deeper.js"])]:
        with subprocess.Popen(command, cwd=folder) as process:
            pids.setdefault(language, []).append(process.pid)
    time.sleep(7)  # OpenTelemetry's profiler reports every 5 s, and not at its end
    return pids


def first_right_stack(run: Run, language: str, pid: int) -> float:
    """In ms from the program's first line. In C, the calls are counted without their names."""
    depths = [sum(frame.file == "deeper" for frame in frames) - 2 if language == "C" else
              sum(bool(re.search(r"(^|\.)deeper\b(?!\.)", frame.name)) for frame in frames)
              for own, _, frames in run.samples if own == pid and is_whole(language, frames)]
    return STEP_MS * min((depth for depth in depths if depth > 0), default=float("inf"))


def show_stacks(name: str, run: Run, language: str, pid: int, newcomers: list[int]) -> None:
    threads: Counter[int] = Counter()
    for sample, count in run.samples.items():
        threads[sample.thread] += count * (sample.pid == pid)
    if not threads.total():
        return
    (busiest, total), = threads.most_common(1)
    stacks = [(one.frames, count) for one, count in run.samples.items() if one.thread == busiest]
    whole = sum(count for frames, count in stacks if is_whole(language, frames))
    named, all_frames = (sum(count for frames, count in stacks for frame in frames if counts(frame))
                         for counts in (lambda frame: frame.name, lambda _: True))
    delays = sorted(first_right_stack(run, language, new) for new in newcomers)
    print(f"{language:11}{name:16} {total:7} {100 * whole / total:6.1f}% "
          f"{100 * named / all_frames:5.1f}%"
          + (f" {median(delays):6.0f} ({delays[0]:.0f} to {delays[-1]:.0f})" if delays else ""))


def compare(folder: Path) -> None:
    with contextlib.ExitStack() as mix, contextlib.ExitStack() as host_wide:
        pids = {language: mix.enter_context(cost.running("bash", "-c", command, cwd=folder)).pid
                for language, command in programs.mix(folder).items()}
        time.sleep(10)  # until the runtimes have got to their programs
        runs = {"cprof": host_wide.enter_context(rivals.cprof(folder))}
        if shutil.which(rivals.OTEL):
            runs["OpenTelemetry"] = host_wide.enter_context(rivals.opentelemetry(folder))
        follows_newcomers = set(runs)
        time.sleep(WARM_UP / 2)
        if shutil.which("py-spy"):
            runs["py-spy"] = mix.enter_context(rivals.py_spy(folder, pids["Python"]))
        if shutil.which("asprof"):
            runs["async-profiler"] = mix.enter_context(rivals.async_profiler(folder, pids["Java"]))
        time.sleep(WARM_UP / 2)
        measure_costs(runs)
        mix.close()
        newcomers = run_newcomers(folder)
    for name, run in runs.items():
        if not run.pid:
            print(f"{name:16} {'inside its target':>32} {run.bytes_inside / cost.MB:12.1f}")
    print(f"\n{'':27} samples   whole  named  first right stack of a new process, ms")
    for language, pid in pids.items():
        for name, run in runs.items():
            show_stacks(name, run, language, pid, newcomers[language] * (name in follows_newcomers))


if os.getpid() != 1:
    os.execvp("unshare", ["unshare", "-pf", "--mount-proc", "--kill-child", sys.executable,
                          __file__])
subprocess.run(["mount", "-t", "tracefs", "none", "/sys/kernel/tracing"], stderr=subprocess.DEVNULL)
cost.time_bpf_programs()
with tempfile.TemporaryDirectory() as place:
    compare(Path(place))
