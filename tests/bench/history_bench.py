"""The size of a history of real programs, what cprof-push sends of it, and the speed of queries.

history_bench.py [SECONDS [DIR]] records for SECONDS, and keeps that history in DIR.
"""

import os
import subprocess
import sys
import tempfile
import time
import zlib
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "integration"))
from harness import BUILD, CPROF  # noqa: E402
from pprof_files import decode, unpack  # noqa: E402
from pyroscope import Pyroscope  # noqa: E402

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
        data = path.read_bytes()
        while data:
            member = zlib.decompressobj(31)
            samples = decode(member.decompress(data))[2]
            yield (len(data) - len(member.unused_data),
                   sum(unpack(decode(sample)[2])[0] for sample in samples))
            data = member.unused_data


def record(store, folder, script, seconds):
    subprocess.run([CPROF, "-q", "-F", str(FREQUENCY), "--store", store, "--cache-dir",
                    folder / "cache", "--", "unshare", "-pf", "--kill-child", "sh", "-c", script,
                    str(seconds)], cwd=folder, check=True)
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


def measure_push(store, folder, seconds, samples):
    server = Pyroscope().start()
    try:
        subprocess.run([BUILD / "cprof-push", "--url", server.url, "--store", store, "--state",
                        folder / "state", "--once", "-q"], check=True, env={})
    finally:
        server.close()
    sent = sum(int(push.headers["Content-Length"]) for push in server.taken)
    unpacked = sum(push.profile.size for push in server.taken)
    for name, size in (("request bodies", sent), ("unpacked profiles", unpacked)):
        print(f"push, {name}: {size / samples:.1f} bytes a sample, "
              f"{size / seconds * 86400 / 1e6:.0f} MB a day")
    print(f"push: {len(server.taken) / seconds:.2f} requests a second")


def run_query(store, args):
    started = time.monotonic()
    report = subprocess.Popen([CPROF, "report", "--store", store, *args], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(report.pid, 0)
    assert status == 0
    return time.monotonic() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss // 1024


def measure_query(name, store, *args):
    wall, cpu, memory = min(run_query(store, args) for _ in range(3))
    print(f"{name}: {wall:.2f} s, {cpu:.2f} s of CPU, {memory} MiB (best of 3)")


def measure_queries(store):
    subprocess.run([BUILD / "bench" / "make_day", store], check=True)
    size = sum(path.stat().st_size for path in store.iterdir())
    print(f"a generated day of 5 million samples: {size / 5e6:.1f} bytes a sample")
    # The end of an hour is the worst case: a segment is read from its start.
    measure_query("ten minutes (goal: 0.5 s)", store, "--since", "2026-12-01T03:50:00Z",
                  "--until", "2026-12-01T04:00:00Z")
    measure_query("the whole day (goal: 10 s)", store)
    measure_query("the whole day as a page", store, "-f", "html")
    measure_query("the whole day of its busiest unit", store, "--unit", "unit0")


def main(seconds="600", keep=None):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        store = Path(keep).resolve() if keep else folder / "history"
        measure_push(store, folder, int(seconds), measure_size(store, folder, int(seconds)))
        record(folder / "a pool of 200 threads", folder, POOL, int(seconds) // 10)
        measure_queries(folder / "day")


if __name__ == "__main__":
    main(*sys.argv[1:])
