"""Profiles churn.sh into a history, and fails if anything grows, goes missing or is misnamed.

The first third of the run is for filling caches, and cprof is stopped for a while in it.
levels.py says what each measure may do after that. A run that fails keeps its folder, with each
measure at every look in looks.tsv, and the metrics of each look in looks/.
"""

import argparse
import os
import shutil
import signal
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import cost
import soak_totals
from bpf_maps import hash_map_keys, map_sizes
from harness import BUILD, CPROF, ROOT, read_metrics, wait_until
from levels import SHORT_RUN, has_levelled_off, is_swinging
from soak_totals import Check

LOOKS = 45

Look = dict[str, float]


def take_peak_bytes(pid: int) -> int:
    """Of resident memory, since the call before."""
    peak = cost.field(cost.read(f"/proc/{pid}/status"), "VmHWM")
    Path(f"/proc/{pid}/clear_refs").write_text("5")
    return 1024 * peak


def look(pid: int, folder: Path) -> Look:
    family = cost.family(pid)
    measures = {
        "resident MB": take_peak_bytes(pid) / cost.MB,
        "resident MB of helpers": cost.helper_bytes(pid) / cost.MB,
        "processes": len(family),
        "descriptors": sum(len(cost.entries(f"/proc/{member}/fd")) for member in family),
        "indexes in memory": read_metrics(folder / "metrics")["cprof_files"],
        "cached indexes": len(list((folder / "cache").glob("*.index")))}
    # A map that changes while it is read can give a key twice.
    keys = {name: set(found) for name, found in hash_map_keys(pid).items()}
    measures["files with unwind rows"] = len({key >> 32 for key in keys["chunks"]})
    measures |= {f"entries of {name}": len(found) for name, found in keys.items()}
    return measures | {f"kB of {name}": size / 1000 for name, size in map_sizes(pid).items()
                       if name not in keys}


def is_under_way(folder: Path) -> bool:
    metrics = folder / "metrics"
    return metrics.exists() and read_metrics(metrics)["cprof_files_indexed_total"] >= 50


def watch(pid: int, folder: Path, seconds: float) -> list[Look]:
    (folder / "looks").mkdir()
    wait_until(lambda: is_under_way(folder), "cprof to index the programs")
    looks, start = [], time.monotonic()
    for number in range(1, LOOKS + 1):
        time.sleep(max(0, start + seconds * number / LOOKS - time.monotonic()))
        if not Path(f"/proc/{pid}").exists():
            sys.exit(f"cprof has ended:\n{cost.read(folder / 'cprof.log')}")
        looks.append({"second": time.monotonic() - start, **look(pid, folder)})
        shutil.copy(folder / "metrics", folder / f"looks/{number:02}.prom")
        (folder / "looks.tsv").write_text(as_table(looks))
        if number == LOOKS // 9:
            os.kill(pid, signal.SIGSTOP)
            time.sleep(seconds / 30)
            os.kill(pid, signal.SIGCONT)
    return looks


def by_measure(looks: list[Look]) -> dict[str, list[float]]:
    return {name: [one.get(name, 0) for one in looks] for name in looks[-1]}


def as_table(looks: list[Look]) -> str:
    return "".join("\t".join([name, *(f"{value:.0f}" for value in values)]) + "\n"
                   for name, values in by_measure(looks).items())


def judge_levels(looks: list[Look], seconds: float) -> Iterator[Check]:
    measures, fixed = by_measure(looks), []
    del measures["second"]
    for name, values in measures.items():
        if name.startswith("kB of") and len(set(values[LOOKS // 3:])) == 1:
            fixed.append(name.removeprefix("kB of "))
            continue
        thirds = [(median if is_swinging(name) else max)(values[i:i + LOOKS // 3])
                  for i in range(0, LOOKS, LOOKS // 3)]
        passed = has_levelled_off(name, thirds, is_short=seconds < SHORT_RUN)
        yield passed, f"{name}, by thirds: " + ", ".join(f"{value:.0f}" for value in thirds) + (
            "" if passed else "; at each look: " + " ".join(f"{value:.0f}" for value in values))
    # Only the builds for JIT code have `sites`.
    yield "sites" in fixed, f"maps that keep their size: {', '.join(fixed)}"


def soak(folder: Path, seconds: float, interval: float) -> Iterator[Check]:
    # Nothing expires or becomes coarser, but segments end. Their dictionaries grow until then.
    command = [CPROF, "-F", 199, "--mode", ",".join(soak_totals.MODES), "-i", f"{interval:.3f}",
               "--store", "history", "--retain", f"{1.2 * seconds + 60:.0f}s", "--retain-size",
               "100G", "--cache-dir", folder / "cache", "--metrics", "metrics"]
    script = f"setsid {ROOT}/tests/bench/churn.sh {BUILD}/workloads 2>churn.log"
    with open(folder / "cprof.log", "w") as log, \
            cost.host_of_its_own(script, command, cwd=folder, stderr=log) as pid:
        looks, end = watch(pid, folder, seconds), time.time()
        yield from judge_levels(looks, seconds)
        ended = cost.read(folder / "ended").split()
        yield not ended, f"all loads have run to the end {ended or ''}"
        unloaded = int(["0", *cost.read(folder / "unloaded").split()][-1])
        yield unloaded > 0, f"the lasting JVM has unloaded {unloaded} classes"
        # Summaries are made at the lowest priority, so the loads can hold up the latest.
        (folder / "enough").touch()
        wait_until(lambda: soak_totals.has_summaries(folder / "history"), "the summaries")
        os.kill(pid, signal.SIGTERM)
        wait_until(lambda: not Path(f"/proc/{pid}").exists(), "cprof to end")
    yield from soak_totals.judge(folder, end - looks[-1]["second"], end)


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=900, help="default 900")
    parser.add_argument("--interval", type=float, help="default: a 45th of the run, up to 10 s")
    parser.add_argument("--keep", action="store_true", help="keep the folder in any case")
    args = parser.parse_args()
    if args.seconds < 30:
        parser.error("a run of under 30 s finishes no segment")
    folder, failures = Path(tempfile.mkdtemp(prefix="cprof-soak-", dir="/var/tmp")), 0
    print(f"The run is in {folder}, which stays if it fails.", flush=True)
    for passed, text in soak(folder, args.seconds, args.interval or min(10, args.seconds / LOOKS)):
        print(f"{'ok' if passed else 'FAILED':7}{text}", flush=True)
        failures += not passed
    if failures:
        print(cost.read(folder / "cprof.log"), cost.read(folder / "churn.log"), sep="")
    elif not args.keep:
        shutil.rmtree(folder)
    return not failures


sys.exit(not main())
