"""Java's methods in profiles of waits, for each JVM that is tested."""

import re
from pathlib import Path

import pytest

from harness import AHEAD, cprof, lock_rows, wait_until
from javas import SECONDS, chain, each_java

pytestmark = each_java

THREADS = "enter", "acquire", "await", "take", "read"


def start_waiting(java, spawn, scene):
    def switches():
        return [(task / "status").read_text()
                for task in Path(f"/proc/{process.pid}/task").iterdir()
                if (task / "comm").read_text().strip() in THREADS]

    def have_settled():
        seen.append(switches())
        return len(seen[-1]) == 9 and seen[-5:] == [seen[-1]] * 5 and all(
            "State:\tS" in status for status in seen[-1])

    process, seen = java.start(spawn, "Waits", scene), []
    if scene == "blocked":
        wait_until(have_settled, "all to wait")
    return process


def waits(process, mode, *args):
    return cprof("--mode", mode, "-p", process.pid, "-d", SECONDS, *args, prefix=AHEAD)


def test_threads_that_were_blocked_before_the_start_show_their_calls(java, spawn):
    """One of a monitor's three waiters wakes each second, perhaps before its stack is read."""
    profile = waits(start_waiting(java, spawn, "blocked"), "offcpu").profile
    for name in THREADS:
        known = rf"java.lang.Thread.run;.*Waits\$\$Lambda.run;Waits.{name}(;.*)?"
        whole = profile.of(name).where(lambda entry: entry.complete)
        assert whole.total >= profile.of(name).total * (0.66 if name == "enter" else 1) > 0
        assert all(re.fullmatch(known, chain(entry)) for entry in whole)
    assert profile.share(lambda entry: entry.complete) >= 0.95


@pytest.mark.parametrize("scene", [pytest.param("blocked", marks=pytest.mark.host_only), "fight"])
def test_a_monitor_and_a_reentrant_lock_are_contention_at_the_method_that_waits(scene, java, spawn):
    rows = lock_rows(waits(start_waiting(java, spawn, scene), "lock", "-f", "top").out)
    contention = {site: (re.sub("0x.*", "", name), kind) for section, name, kind, site in rows[:2]
                  if not section}
    assert contention == {"shop.Waits.enter()": ("monitor ", "monitor"),
                          "shop.Waits.acquire()": ("ReentrantLock", "mutex")}
    assert {(section, kind) for section, _, kind, site in rows
            if site in ("shop.Waits.await()", "shop.Waits.take()")} == {(2, "condvar")}
