"""What Python's frames cost: beside py-spy, beside a native stack, and where there is no Python.

RUNS in the environment sets the number of runs. py-spy is used when it is on PATH.
"""

import shutil
import tempfile
from pathlib import Path
from typing import Optional

import cost
from harness import workload
from pairs import RATE, SECONDS, compare, compare_samples, cprof, per_sample, running
from pythons import SCRIPTS

PYTHON, WORST = (["/usr/bin/python3", SCRIPTS / name] for name in ("tower.py", "worst.py"))
NATIVE = [workload("deep")]


def py_spy(program: list, folder: Path) -> cost.Cost:
    with running(program) as pid:
        return cost.run(["py-spy", "record", "--nonblocking", "-r", RATE, "-d", SECONDS, "-f",
                         "raw", "-o", folder / "spy", "-p", pid], folder / "out")


def main(folder: Path, spy: Optional[str]) -> None:
    def milliseconds(program: list, *args: str) -> float:
        return 1e3 * cprof(program, folder, *args)[0].cpu

    cost.time_bpf_programs()
    print(f"RSS plus maps, empty cache: {cprof(PYTHON, folder)[0].memory / cost.MB:.1f} MB")
    print(f"RSS plus maps: {cprof(PYTHON, folder)[0].memory / cost.MB:.1f} MB")
    cprof(NATIVE, folder)
    if spy:
        print(f"RSS of py-spy: {py_spy(PYTHON, folder).memory / cost.MB:.1f} MB")
        compare("CPU of cprof and of py-spy --nonblocking", "ms",
                lambda: (milliseconds(PYTHON), 1e3 * py_spy(PYTHON, folder).cpu))
    compare_samples("30 Python frames and with 30 native ones", [PYTHON, NATIVE], folder)
    worst = per_sample(WORST, folder)
    print(f"BPF time of a sample with the most and longest names: {worst:.0f} us")
    compare("CPU on a native program, by default and with --runtimes none", "ms",
            lambda: (milliseconds(NATIVE), milliseconds(NATIVE, "--runtimes", "none")))


with tempfile.TemporaryDirectory() as name:
    main(Path(name), shutil.which("py-spy"))
