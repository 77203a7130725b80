"""The speed of queries on a generated week, and how much of a 64-core host's week fits in 1G.

The week is kept in build/bench/week between runs.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "integration"))
from harness import BUILD, CPROF, cprof  # noqa: E402

MIDNIGHT, WEEK_HOURS, GIB = 1796083200, 168, 1 << 30
LARGE_HOURS, LARGE_SAMPLES_AN_HOUR = 4, 64 * 19 * 3600
READ_ONLY = ["unshare", "-m", "sh", "-ec", 'mount --bind -o ro "$0" "$0"; exec "$@"']


def run(store, *args, prefix=()):
    started = time.monotonic()
    query = subprocess.Popen([*prefix, CPROF, *map(str, args), "--store", store],
                             stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(query.pid, 0)
    assert status == 0
    return time.monotonic() - started, usage.ru_maxrss / 1024


def measure(name, store, *args, runs=3, **options):
    wall, memory = min(run(store, *args, **options) for _ in range(runs))
    print(f"{name}: {wall:.2f} s, {memory:.0f} MiB", flush=True)
    return wall


def hours(first, count):
    return "--since", f"@{MIDNIGHT + round(first * 3600)}", "--until", (
        f"@{MIDNIGHT + round((first + count) * 3600)}")


def size_of(store, pattern):
    return sum(path.stat().st_size for path in store.glob(pattern))


def make_week():
    store = BUILD / "bench/week"
    if not store.exists():
        partial = Path(tempfile.mkdtemp(dir=store.parent))
        subprocess.run([BUILD / "bench/make_history", partial, str(WEEK_HOURS), "35000000"],
                       check=True)
        partial.rename(store)
    return store


def measure_week(store):
    for path in [*store.glob("*.summary"), *store.glob("*.day")]:
        path.unlink()
    table = "report", "-f", "top"
    plain = measure("the week's table with no summaries", store, *table, runs=1,
                    prefix=[*READ_ONLY, store])
    measure("the same, making them", store, *table, runs=1)
    quick = measure("the same, with them (goal: 3 s, 200 MB)", store, *table)
    print(f"summaries are {plain / quick:.0f} times as fast (goal: 15), and add "
          f"{100 * (size_of(store, 'cpu*') / size_of(store, '*.gz') - 1):.0f}% to "
          f"{size_of(store, '*.gz') / 1e6:.0f} MB")
    measure("the week's timeline (goal: 0.5 s)", store, "timeline")
    measure("explain on a day (goal: 2 s)", store, "explain", *hours(48, 24))
    measure("explain on the week", store, "explain", *hours(0, WEEK_HOURS), runs=1)
    measure("ten minutes as a table", store, *table, *hours(3 + 5 / 6, 1 / 6))
    measure("a day with offsets, from the segments", store, "report", *hours(48, 24), runs=1)


def measure_large_host(store, size):
    bound = size * LARGE_HOURS // WEEK_HOURS
    subprocess.run([BUILD / "bench/make_history", store, str(LARGE_HOURS),
                    str(LARGE_HOURS * LARGE_SAMPLES_AN_HOUR), str(bound)], check=True)
    first = json.loads(cprof("report", "--store", store, "-f", "json", *hours(0, 1)).out)
    coarse = sum(row["total_percent"] for row in first["rows"] if row["function"] == "[coarse]")
    print(f"{LARGE_HOURS} hours of 64 cores take {size_of(store, 'cpu*')} of {bound} bytes. The "
          f"first has {first['total']} of {LARGE_SAMPLES_AN_HOUR} samples, {coarse:.0f}% with "
          "[coarse]")
    seconds, sizes = defaultdict(float), defaultdict(int)
    files = sorted(path for path in store.glob("cpu*") if path.suffix not in (".summary", ".day"))
    starts = [time.mktime(time.strptime(path.name[4:19], "%Y%m%dT%H%M%S")) for path in files]
    for path, start, end in zip(files, starts, starts[1:]):
        seconds[path.suffix] += end - start
        sizes[path.suffix] += path.stat().st_size
    for kind in sorted(sizes):
        rate = sizes[kind] / seconds[kind]
        print(f"{kind}: {seconds[kind] / 60:.0f} minutes at {rate / 64 / 19:.2f} bytes a sample, "
              f"which for a week would be {rate * WEEK_HOURS * 3600 / GIB:.2f} GiB")


def main():
    measure_week(make_week())
    for size in GIB, GIB // 8:
        with tempfile.TemporaryDirectory() as name:
            measure_large_host(Path(name), size)


if __name__ == "__main__":
    main()
