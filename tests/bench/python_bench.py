"""What Python's frames cost: beside py-spy, beside a native stack, and where there is no Python.

RUNS in the environment sets the number of runs. py-spy is used when it is on PATH.
"""

import os
import shutil
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import Callable, Optional

import cost
import programs
from harness import CPROF, parse_intervals

SECONDS, RATE = 5, 99
RUNS = int(os.environ.get("RUNS", 7))
SCRIPT = Path(__file__).resolve().parents[1] / "workloads/python/tower.py"


def cprof(pid: int, folder: Path, *args: str) -> tuple[cost.Cost, int]:
    spent = cost.run([CPROF, "-F", RATE, "-d", SECONDS, "--cache-dir", folder / "cache", "--pid",
                      pid, *args], folder / "out")
    return spent, parse_intervals((folder / "out").read_text())[0].total


def py_spy(pid: int, folder: Path) -> cost.Cost:
    return cost.run(["py-spy", "record", "--nonblocking", "-r", RATE, "-d", SECONDS, "-f", "raw",
                     "-o", folder / "spy", "-p", pid], folder / "out")


def compare(title: str, unit: str, ours: Callable[[], float], theirs: Callable[[], float]) -> None:
    pairs = [(ours(), theirs()) for _ in range(RUNS)]
    ratios = sorted(first / second for first, second in pairs)
    print(f"{title}: {median(first for first, _ in pairs):.1f} against "
          f"{median(second for _, second in pairs):.1f} {unit}; ratio {median(ratios):.2f} "
          f"({ratios[0]:.2f} to {ratios[-1]:.2f})")


def per_sample(pid: int, folder: Path) -> float:
    spent, samples = cprof(pid, folder)
    return spent.bpf * 1e6 / samples


def main(folder: Path, spy: Optional[str]) -> None:
    def on_python(measure: Callable[[int], float]) -> float:
        with cost.running("/usr/bin/python3", SCRIPT) as process:
            time.sleep(0.3)
            return measure(process.pid)

    def on_native(measure: Callable[[int], float]) -> float:
        with programs.deep(folder) as (pid, _):
            return measure(pid)

    cost.time_bpf_programs()
    print(f"RSS plus maps, empty cache: "
          f"{on_python(lambda pid: cprof(pid, folder)[0].memory) / cost.MB:.1f} MB")
    on_native(lambda pid: cprof(pid, folder)[0].cpu)
    if spy:
        compare("CPU of cprof and of py-spy --nonblocking", "ms",
                lambda: on_python(lambda pid: 1e3 * cprof(pid, folder)[0].cpu),
                lambda: on_python(lambda pid: 1e3 * py_spy(pid, folder).cpu))
    compare("BPF time of a sample with 30 Python frames and with 30 native ones", "us",
            lambda: on_python(lambda pid: per_sample(pid, folder)),
            lambda: on_native(lambda pid: per_sample(pid, folder)))
    compare("CPU on a native program, by default and with --runtimes none", "ms",
            lambda: on_native(lambda pid: 1e3 * cprof(pid, folder)[0].cpu),
            lambda: on_native(lambda pid: 1e3 * cprof(pid, folder, "--runtimes", "none")[0].cpu))


with tempfile.TemporaryDirectory() as name:
    main(Path(name), shutil.which("py-spy"))
