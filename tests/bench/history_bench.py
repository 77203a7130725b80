"""The size of a history of real programs, and what its summaries cost.

history_bench.py [SECONDS [DIR]] records for SECONDS, and keeps that history in DIR.
"""

import gzip
import os
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "integration"))
from harness import BUILD, CPROF, read_metrics  # noqa: E402
from pprof_files import decode, members_of, unpack  # noqa: E402

FREQUENCY, INTERVALS_A_MINUTE = 19, 6  # as in the service

MIX = r"""
again() { while :; do "$@" >/dev/null 2>&1; done & }
redis-server --port 0 --unixsocket socket --save '' >/dev/null &
again redis-benchmark -s socket -n 1000000 -P 16 -t set,get,lpush,lpop
again xz -c "$(command -v sqlite3)" /usr/bin/python3
again sqlite3 :memory: 'create table t(a, b); create index i on t(b);
    with recursive n(i) as (select 1 union all select i + 1 from n where i < 500000)
    insert into t select i, hex(randomblob(8)) from n;
    select count(*) from t group by substr(b, 1, 3)'
again /usr/bin/python3 -c 'import ast, json, argparse
for _ in range(50): json.loads(json.dumps(ast.dump(ast.parse(open(argparse.__file__).read()))))'
sleep "$0"
"""

# The worst case for the label of the thread: many threads of one name share a few stacks.
POOL = r"""
/usr/bin/python3 -c 'import hashlib, itertools, time, zlib
from concurrent.futures import ThreadPoolExecutor
data = open("/usr/bin/python3", "rb").read(200000)
def job(_): time.sleep(0.1), hashlib.sha256(zlib.compress(data)).digest()
with ThreadPoolExecutor(200) as pool:
    while True: list(pool.map(job, range(2000)))' &
sleep "$0"
"""


def intervals_of(store):
    """The bytes and samples of each interval."""
    for path in sorted(store.glob("*.pb.gz")):
        for member in members_of(path):
            samples = decode(gzip.decompress(member))[2]
            yield len(member), sum(unpack(decode(sample)[2])[0] for sample in samples)


def record(store, folder, script, seconds):
    subprocess.run([CPROF, "-q", "-F", str(FREQUENCY), "--store", store, "--cache-dir",
                    folder / "cache", "--metrics", folder / "metrics", "--", "unshare", "-pf",
                    "--kill-child", "sh", "-c", script, str(seconds)], cwd=folder, check=True)
    print(f"{store.name}: " + subprocess.check_output([BUILD / "bench/label_bytes", store],
                                                      text=True), end="")


def measure_size(store, folder, seconds):
    record(store, folder, MIX, seconds)
    intervals = list(intervals_of(store))
    parts = [(f"first {minutes} min", intervals[:minutes * INTERVALS_A_MINUTE])
             for minutes in (1, 2, 5) if minutes * 60 < seconds]
    parts += [("second half", intervals[len(intervals) // 2:]), ("all", intervals)]
    for name, part in parts:
        size, samples = map(sum, zip(*part))
        print(f"history, {name}: {samples} samples, {size / samples:.1f} bytes a sample (goal: 24)")
    print(f"history: {samples / seconds / FREQUENCY:.1f} cores busy, "
          f"{size / seconds * 86400 / 1e6:.0f} MB a day")
    return samples


def cpu_of_timeline(store):
    query = subprocess.Popen([CPROF, "timeline", "--store", store], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(query.pid, 0)
    assert status == 0
    return usage.ru_utime + usage.ru_stime


def measure_summaries(store, folder, samples):
    """A query makes them with the writer's own code. Its start stands in for that of the child."""
    recording = read_metrics(folder / "metrics")["cprof_cpu_seconds_total"]
    for path in store.glob("*.summary"):
        path.unlink()
    making = cpu_of_timeline(store)
    size = sum(path.stat().st_size for path in store.glob("*.summary"))
    print(f"summaries: {size / samples:.1f} bytes a sample, and {making * 1000:.0f} ms of CPU, or "
          f"{100 * making / recording:.1f}% of what the main process took to record (goal: 10%)")


def main(seconds="600", keep=None):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        store = Path(keep).resolve() if keep else folder / "history"
        samples = measure_size(store, folder, int(seconds))
        measure_summaries(store, folder, samples)
        record(folder / "a pool of 200 threads", folder, POOL, int(seconds) // 10)


if __name__ == "__main__":
    main(*sys.argv[1:])
