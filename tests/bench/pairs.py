"""Compares what cprof costs on two programs, in pairs of runs. RUNS sets their number."""

import contextlib
import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from typing import Callable, Iterator

import cost
from harness import CPROF, parse_intervals

SECONDS, RATE = 5, 99
RUNS = int(os.environ.get("RUNS", 7))


@contextlib.contextmanager
def running(program: list, warm_up: float = 0.3) -> Iterator[int]:
    with cost.running("taskset", "-c", max(os.sched_getaffinity(0)), *program) as process:
        time.sleep(warm_up)
        yield process.pid


def cprof(program: list, folder: Path, *args: str, warm_up: float = 0.3) -> tuple[cost.Cost, int]:
    with running(program, warm_up) as pid:
        out = folder / str(pid)
        spent = cost.run([CPROF, "-F", RATE, "-d", SECONDS, "--cache-dir", folder / "cache",
                          "--pid", pid, *args], out)
    return spent, parse_intervals(out.read_text())[0].total


def per_sample(program: list, folder: Path, warm_up: float = 0.3) -> float:
    """BPF time, in microseconds."""
    spent, samples = cprof(program, folder, warm_up=warm_up)
    return spent.bpf * 1e6 / samples


def compare(title: str, unit: str, measure_both: Callable[[], tuple[float, ...]]) -> None:
    pairs = [measure_both() for _ in range(RUNS)]
    ratios = sorted(first / second for first, second in pairs)
    print(f"{title}: {median(first for first, _ in pairs):.1f} against "
          f"{median(second for _, second in pairs):.1f} {unit}; ratio {median(ratios):.2f} "
          f"({ratios[0]:.2f} to {ratios[-1]:.2f})", flush=True)


def compare_samples(title: str, programs: list[list], folder: Path, warm_up: float = 0.3) -> None:
    """In a virtual machine, a sample's time can double from one run to the next. So the two
    programs take turns on one CPU, where they meet the same neighbours."""
    with ThreadPoolExecutor(2) as pool:
        compare(f"BPF time of a sample with {title}", "us",
                lambda: tuple(pool.map(lambda one: per_sample(one, folder, warm_up), programs)))
