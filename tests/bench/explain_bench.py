"""How often cprof explain finds a planted event, and how often it reports one on a calm host.

explain_bench.py [COUNT [FIRST_SEED [DIR]]] tries COUNT histories of each, and keeps them in DIR.
"""

import sys
import tempfile
from collections import Counter
from multiprocessing import Pool
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "integration"))
from hosts import KINDS, Host  # noqa: E402


def judge(folder, seed, kind):
    host, store = Host(seed, kind), folder / f"{kind or 'calm'}-{seed}"
    rows = (host if store.exists() else host.write(store)).explain(store)
    is_right = host.is_solved(rows) if kind else not rows
    if not is_right:
        print(f"{store.name}: {host.event or 'nothing'} was planted, and it found",
              [{key: row[key] for key in ("start", "end", "change", "root", "path")}
               for row in rows[:1]], flush=True)
    return kind, is_right, len(rows) > 1


def main(count="100", first="1000", keep=None):
    seeds = range(int(first), int(first) + int(count))
    with tempfile.TemporaryDirectory() as name, Pool() as pool:
        folder = Path(keep or name)
        results = pool.starmap(judge, [(folder, seed, kind) for seed in seeds
                                       for kind in (KINDS[seed % len(KINDS)], None)])
    tried = Counter(kind for kind, _, _ in results)
    right = Counter(kind for kind, is_right, _ in results if is_right)
    for kind in KINDS:
        print(f"{kind}: first in {right[kind]} of {tried[kind]}")
    print(f"all events: first in {sum(right[kind] for kind in KINDS)} of {count} (goal: 95%), with "
          f"a further finding in {sum(more for kind, _, more in results if kind)}")
    print(f"calm hosts: a finding in {tried[None] - right[None]} of {count} (goal: at most 5%)")


if __name__ == "__main__":
    main(*sys.argv[1:])
