"""Python's own functions in profiles of waits, for each version that is tested."""

from pathlib import Path

import pytest

from harness import AHEAD, GUEST, cprof, lock_rows, wait_until
from pythons import SCRIPTS, chain, each_python, start

pytestmark = each_python

SECONDS = 4 if GUEST else 0.6


def start_waiting(spawn, python, scene):
    process = start(spawn, python.path, "waits.py", scene)
    if scene in ("blocked", "simple"):
        wait_until(lambda: all("State:\tS" in path.read_text() for path in
                               Path(f"/proc/{process.pid}/task").glob("*/status")), "all to wait")
    return process


def waits(process, mode, *args):
    return cprof("--mode", mode, "-p", process.pid, "-d", SECONDS, *args, prefix=AHEAD)


def leaf_of(entry):
    return chain(entry, "waits.py").split(";")[-1]


def test_threads_that_were_blocked_before_the_start_show_their_calls(python, spawn):
    profile = waits(start_waiting(spawn, python, "blocked"), "offcpu").profile
    leaves = "read_input", "nap", "take_lock", f"{python.spell('Condition.wait')} (threading.py)"
    shares = {leaf: profile.share(lambda entry: leaf_of(entry) == leaf) for leaf in leaves}
    assert shares == pytest.approx(dict.fromkeys(shares, 0.25), abs=0.01)
    assert all(entry.complete for entry in profile)
    assert {chain(entry, "waits.py") for entry in profile.under("read_input (waits.py)")} == {
        "<module>;read_input"}


def test_waits_that_come_and_go_show_their_calls(python, spawn):
    profile = waits(start_waiting(spawn, python, "dozing"), "offcpu").profile
    assert profile.share(lambda entry: leaf_of(entry) == "doze") >= 0.4
    assert profile.share(lambda entry: leaf_of(entry) in ("doze", "read_input")) >= 0.95


@pytest.mark.host_only
def test_each_of_3000_threads_is_found_in_the_end(python, spawn, record):
    def are_found(interval):
        return interval.total and all(
            interval.under(f"{name} (waits.py)").total >= 0.49 * interval.total
            for name in ("nap", "doze"))

    recording = record("--mode", "offcpu", "-p", start_waiting(spawn, python, "crowd").pid,
                       "-i", "500ms")
    wait_until(lambda: any(map(are_found, recording.so_far())), "an interval with them all")


@pytest.mark.host_only
def test_the_very_first_wait_of_a_command_shows_its_call(python):
    profile = cprof("--mode", "offcpu", "--", python.path, "-Sc",
                    "import time\ndef nap(): time.sleep(0.7)\nnap()", cwd=SCRIPTS).profile
    assert profile.where(lambda entry: chain(entry, "<string>") == "<module>;nap").total >= 690000


@pytest.mark.host_only
def test_a_lock_and_a_queue_have_the_function_that_waits_as_their_site(python, spawn):
    rows = lock_rows(waits(start_waiting(spawn, python, "blocked"), "lock", "-f", "top").out)
    assert {site: (section, kind) for section, _, kind, site in rows} == {
        "take_lock (waits.py)": (1, "semaphore"), "take_job (waits.py)": (2, "condvar")}
    rows = lock_rows(waits(start_waiting(spawn, python, "simple"), "lock", "-f", "top").out)
    assert "take_job (waits.py)" in [site for *_, site in rows]


def test_waiting_for_the_gil_is_contention(python, spawn):
    if not python.has_gil:
        pytest.skip("it has none")
    process = start_waiting(spawn, python, "fight")
    assert lock_rows(waits(process, "lock", "-f", "top").out)[0] == (
        0, "GIL", "gil", "spin (waits.py)")
    assert waits(process, "lock").profile.share(lambda entry: entry.leaf == "[lock GIL]") >= 0.95
