"""Profiles churn.sh into a history, and fails if anything grows, goes missing or is misnamed.

The first third of the run is for filling caches, and cprof is stopped for a while in it.
levels.py says what each measure may do after that.
"""

import argparse
import os
import re
import signal
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import cost
from bpf_maps import hash_map_keys
from harness import BUILD, CPROF, ROOT, cprof, read_metrics, wait_until
from levels import has_levelled_off

LOOKS = 45

# A backlog raises these for a moment, so a third has their median. Of the others it has the peak.
SWINGING = "descriptors", "other BPF map entries"


def look(pid, folder):
    maps = hash_map_keys(pid)
    chunks = maps.pop("chunks")
    return {"resident MB": cost.field(cost.read(f"/proc/{pid}/status"), "VmRSS") * 1024 / cost.MB,
            "descriptors": len(cost.entries(f"/proc/{pid}/fd")),
            "chunks of unwind rows": len(chunks),
            "files with unwind rows": len({key >> 32 for key in chunks}),
            "other BPF map entries": sum(map(len, maps.values())),
            "cached indexes": len(list((folder / "cache").glob("*.index")))}


def watch(pid, folder, seconds):
    """Each measure's value in each third of the run."""
    looks, start = [], time.monotonic()
    for number in range(1, LOOKS + 1):
        time.sleep(max(0, start + seconds * number / LOOKS - time.monotonic()))
        looks.append(look(pid, folder))
        if number == LOOKS // 9:
            os.kill(pid, signal.SIGSTOP)
            time.sleep(seconds / 30)
            os.kill(pid, signal.SIGCONT)
    thirds = [looks[i:i + LOOKS // 3] for i in range(0, LOOKS, LOOKS // 3)]
    return {name: [(median if name in SWINGING else max)(one[name] for one in third)
                   for third in thirds] for name in looks[0]}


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
    for entry in profile.where(is_misnamed):
        print(f"misnamed: {entry}")
    return all(checks.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=900, help="default 900")
    seconds = parser.parse_args().seconds
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name:
        folder = Path(name)
        # Nothing expires, but a segment ends in each third. Its dictionary grows until it does.
        command = [CPROF, "-F", 199, "-i", f"{min(10, seconds / 45):.3f}", "--store", "history",
                   "--retain", f"{1.2 * seconds + 60:.0f}s", "--cache-dir", folder / "cache",
                   "--metrics", "metrics"]
        script = f"{ROOT}/tests/bench/churn.sh {BUILD}/workloads"
        with cost.host_of_its_own(script, command, cwd=folder) as pid:
            levels = watch(pid, folder, seconds)
            os.kill(pid, signal.SIGTERM)
            wait_until(lambda: not Path(f"/proc/{pid}").exists(), "cprof to end")
        return judge(levels, folder)


sys.exit(not main())
