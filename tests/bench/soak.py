"""Profiles churn.sh into a history, and fails if anything grows, goes missing or is misnamed.

The first third of the run is for filling caches, and cprof is stopped for a while in it.
Each measure must then be about as high in the last third as in the second.
"""

import argparse
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import cost
from harness import BUILD, CPROF, ROOT, cprof, read_metrics, wait_until

HASH_MAP = 1
CACHE_FILES = 2048  # the folder's own bound, which a short run does not reach
LOOKS = 45

# What the last third may have on top of 1.2 times the second: a measure swings with the load.
SLACK = {"resident MB": 4, "descriptors": 24, "BPF map entries": 1500}


def map_entries(pid):
    bpftool = subprocess.check_output([ROOT / ".ci/find-bpftool"], text=True).strip()
    maps = [cost.field(facts, "map_id") for facts in map(cost.read, cost.entries(
        f"/proc/{pid}/fdinfo")) if cost.field(facts, "map_type") == HASH_MAP]
    dumps = [subprocess.check_output([bpftool, "-j", "map", "dump", "id", str(n)]) for n in maps]
    return sum(len(json.loads(dump)) for dump in dumps)


def look(pid, folder):
    return {"resident MB": cost.field(cost.read(f"/proc/{pid}/status"), "VmRSS") * 1024 / cost.MB,
            "descriptors": len(cost.entries(f"/proc/{pid}/fd")),
            "BPF map entries": map_entries(pid),
            "cached indexes": len(list((folder / "cache").glob("*.index")))}


def watch(pid, folder, seconds):
    """Each third's highest values, but its median of descriptors: a backlog holds many."""
    looks, start = [], time.monotonic()
    for number in range(1, LOOKS + 1):
        time.sleep(max(0, start + seconds * number / LOOKS - time.monotonic()))
        looks.append(look(pid, folder))
        if number == LOOKS // 9:
            os.kill(pid, signal.SIGSTOP)
            time.sleep(seconds / 30)
            os.kill(pid, signal.SIGCONT)
    thirds = [looks[i:i + LOOKS // 3] for i in range(0, LOOKS, LOOKS // 3)]
    return {name: [(median if name == "descriptors" else max)(one[name] for one in third)
                   for third in thirds] for name in looks[0]}


def has_levelled_off(name, thirds):
    if name == "cached indexes":
        return max(thirds) <= CACHE_FILES + 16  # each worker may be adding one
    return thirds[2] <= 1.2 * thirds[1] + SLACK[name]


def is_misnamed(entry):
    names = set(entry.names)
    if "burn" in names and not entry.comm.startswith("copy"):
        return True
    if any(name.startswith("filler_") for name in names):
        return True
    return {"with_first", "second_work"} <= names or {"with_second", "first_work"} <= names


def judge(levels, folder):
    profile = cprof("report", "--store", folder / "history", "--no-offsets").profile
    metrics = read_metrics(folder / "metrics")
    checks = {f"{name}, by thirds: {', '.join(f'{value:.0f}' for value in thirds)}":
              has_levelled_off(name, thirds) for name, thirds in levels.items()}
    taken, copies = metrics["cprof_samples_taken_total"], profile.at("burn")
    checks |= {
        f"{taken:.0f} samples taken, {profile.total} stored, of which "
        f"{profile.under('[lost]').total} lost and {profile.under('[truncated]').total} truncated":
            taken == profile.total,
        f"{profile.where(is_misnamed).total} samples misnamed": not profile.where(is_misnamed),
        f"{len({entry.comm for entry in copies})} new binaries named": copies.total > 0,
        "both libraries named": bool(profile.at("first_work") and profile.at("second_work")),
        "JIT code named": any(re.match(r"round_\d", entry.leaf or "") for entry in profile),
    }
    for text, passed in checks.items():
        print(f"{'ok' if passed else 'FAILED':7}{text}")
    return all(checks.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=900, help="default 900")
    seconds = parser.parse_args().seconds
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        folder = Path(name)
        command = [CPROF, "-F", 199, "-i", f"{min(10, seconds / 45):.3f}", "--store", "history",
                   "--cache-dir", folder / "cache", "--metrics", "metrics"]
        script = f"{ROOT}/tests/bench/churn.sh {BUILD}/workloads"
        with cost.host_of_its_own(script, command, cwd=folder) as pid:
            levels = watch(pid, folder, seconds)
            os.kill(pid, signal.SIGTERM)
            wait_until(lambda: not Path(f"/proc/{pid}").exists(), "cprof to end")
        return judge(levels, folder)


sys.exit(not main())
