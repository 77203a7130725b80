"""What Python's frames cost: beside py-spy, beside a native stack, and where there is no Python.

RUNS in the environment sets the number of runs. py-spy is used when it is on PATH.
"""

import contextlib
import os
import shutil
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from typing import Callable, Iterator, Optional

import cost
from harness import CPROF, parse_intervals, workload
from pythons import SCRIPTS

SECONDS, RATE = 5, 99
RUNS = int(os.environ.get("RUNS", 7))
PYTHON, WORST = (["/usr/bin/python3", SCRIPTS / name] for name in ("tower.py", "worst.py"))
NATIVE = [workload("deep")]


@contextlib.contextmanager
def running(program: list) -> Iterator[int]:
    with cost.running("taskset", "-c", max(os.sched_getaffinity(0)), *program) as process:
        time.sleep(0.3)
        yield process.pid


def cprof(program: list, folder: Path, *args: str) -> tuple[cost.Cost, int]:
    with running(program) as pid:
        out = folder / str(pid)
        spent = cost.run([CPROF, "-F", RATE, "-d", SECONDS, "--cache-dir", folder / "cache",
                          "--pid", pid, *args], out)
    return spent, parse_intervals(out.read_text())[0].total


def py_spy(program: list, folder: Path) -> cost.Cost:
    with running(program) as pid:
        return cost.run(["py-spy", "record", "--nonblocking", "-r", RATE, "-d", SECONDS, "-f",
                         "raw", "-o", folder / "spy", "-p", pid], folder / "out")


def compare(title: str, unit: str, measure_both: Callable[[], tuple[float, ...]]) -> None:
    pairs = [measure_both() for _ in range(RUNS)]
    ratios = sorted(first / second for first, second in pairs)
    print(f"{title}: {median(first for first, _ in pairs):.1f} against "
          f"{median(second for _, second in pairs):.1f} {unit}; ratio {median(ratios):.2f} "
          f"({ratios[0]:.2f} to {ratios[-1]:.2f})")


def main(folder: Path, spy: Optional[str]) -> None:
    def per_sample(program: list) -> float:
        spent, samples = cprof(program, folder)
        return spent.bpf * 1e6 / samples

    def milliseconds(program: list, *args: str) -> float:
        return 1e3 * cprof(program, folder, *args)[0].cpu

    cost.time_bpf_programs()
    print(f"RSS plus maps, empty cache: {cprof(PYTHON, folder)[0].memory / cost.MB:.1f} MB")
    cprof(NATIVE, folder)
    if spy:
        compare("CPU of cprof and of py-spy --nonblocking", "ms",
                lambda: (milliseconds(PYTHON), 1e3 * py_spy(PYTHON, folder).cpu))
    # In a virtual machine, a sample's time can double from one run to the next. So the two programs
    # take turns on one CPU, where they meet the same neighbours.
    with ThreadPoolExecutor(2) as pool:
        compare("BPF time of a sample with 30 Python frames and with 30 native ones", "us",
                lambda: tuple(pool.map(per_sample, [PYTHON, NATIVE])))
    print(f"BPF time of a sample with the most and longest names: {per_sample(WORST):.0f} us")
    compare("CPU on a native program, by default and with --runtimes none", "ms",
            lambda: (milliseconds(NATIVE), milliseconds(NATIVE, "--runtimes", "none")))


with tempfile.TemporaryDirectory() as name:
    main(Path(name), shutil.which("py-spy"))
