"""What JavaScript's frames cost, beside the perf map that they replace. RUNS sets the number of
runs, and BEFORE may name another build of cprof to profile the node that has the map."""

import os
import tempfile
from pathlib import Path

import cost
import programs
from harness import CPROF, workload
from pairs import RATE, SECONDS, compare, compare_samples, per_sample, running

BEFORE = [os.environ["BEFORE"]] if "BEFORE" in os.environ else [CPROF, "--runtimes", "none"]
WITH_MAP = ["--perf-basic-prof", "--no-logfile-per-isolate", "--logfile=/dev/null"]
WARM_UP = 2


def tower(depth: int) -> str:
    """A program that works below so many different functions."""
    return "".join(f"function level{n}() {{ return level{n + 1}() + 1; }}\n"
                   for n in range(depth - 1)) + f"""
        function level{depth - 1}() {{ let x = 1; for (let i = 0; i < 1000; i++) x = x * 3 | 1; }}
        for (;;) level0();"""


def milliseconds(tool: list, program: list, folder: Path) -> float:
    with running(["node", *program], WARM_UP) as pid:
        spent = cost.run([*tool, "-F", RATE, "-d", SECONDS, "--pid", pid, "--cache-dir",
                          folder / Path(tool[0]).resolve().parent.name], folder / "out")
    Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)
    return 1e3 * spent.cpu


def main(folder: Path) -> None:
    cost.time_bpf_programs()
    for title, script in (("JSON and sorting", programs.JAVASCRIPT), ("50 functions", tower(50))):
        def measure_both() -> tuple[float, float]:
            return (milliseconds([CPROF], ["-e", script], folder),
                    milliseconds(BEFORE, [*WITH_MAP, "-e", script], folder))

        measure_both()
        compare(f"CPU of a run on {title}, with no flag and with a perf map", "ms", measure_both)
    for title, flags in (("optimized", []), ("interpreted", ["--jitless"])):
        compare_samples(f"50 JavaScript frames ({title}) and with 50 native ones",
                        [["node", *flags, "-e", tower(50)], [workload("deep-other")]], folder,
                        WARM_UP)
    worst = per_sample(["node", "--jitless", "-e", tower(1100)], folder, WARM_UP)
    print(f"BPF time of a sample with 1,024 interpreted functions: {worst:.0f} us")


with tempfile.TemporaryDirectory() as name:
    main(Path(name))
