"""Helpers for tests that make, move and damage the files of the workload `named`."""

import json
import re
import shutil
import subprocess
from collections import Counter

from harness import PATIENCE, RATE, cprof, workload

ROUND_SAMPLES = RATE * 0.2  # of one round of work


def shell(script, folder):
    return subprocess.run(["sh", "-ec", script], cwd=folder, check=True, stdout=subprocess.PIPE,
                          text=True, timeout=PATIENCE).stdout


def copy(name, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(workload(name), path)
    return path


def split_debug(program, debug):
    """Strips a program, and links it to its debug file."""
    debug.parent.mkdir(parents=True, exist_ok=True)
    shell(f"objcopy --only-keep-debug '{program}' '{debug}'; chmod 644 '{debug}';"
          f"objcopy -S --add-gnu-debuglink='{debug}' '{program}'", "/")


def build_id(program):
    return re.search(r"Build ID: (\w+)", shell(f"readelf -n '{program}'", "/"))[1]


def places_of(program, addresses):
    """By address, llvm-symbolizer's (is inlined, function, source, line), the innermost first."""
    text = subprocess.run(["llvm-symbolizer", "--output-style=JSON", "-e", program], check=True,
                          input="".join(f"{address}\n" for address in addresses), text=True,
                          stdout=subprocess.PIPE, timeout=PATIENCE).stdout
    return {int(answer["Address"], 16): [
        (place is not answer["Symbol"][-1], place["FunctionName"], place["FileName"],
         str(place["Line"])) for place in answer["Symbol"]]
        for answer in map(json.loads, text.splitlines())}


def ready(process):
    assert process.stdout.readline() == "ready\n"
    return process


def work(process):
    process.stdin.write("\n")
    assert process.stdout.readline() == "done\n"


def run(*command, options=(), **more):
    """Profiles the user half of a command, from its start."""
    return cprof("-U", "-F", RATE, *options, "--", *command, **more)


def attach(record, process, *options):
    """Profiles one round of a `named` that is running."""
    recording = record("-U", "-F", RATE, "--pid", process.pid, *options)
    work(process)
    return recording.stop()


def hottest(profile):
    """The leaf with the most samples, but for the loader's, which is slow under emulation."""
    leaves = Counter()
    for entry in profile:
        if not any(name.startswith("_dl_") for name in entry.names):
            leaves[entry.leaf] += entry.count
    return leaves.most_common(1)[0][0]
