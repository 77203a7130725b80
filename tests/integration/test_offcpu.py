"""Off-CPU time agrees with the clock, and with what the program measures itself."""

import json
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from harness import GUEST, cprof, printed, say, wait_until, workload

pytestmark = pytest.mark.alone

# Under emulation, entering and leaving the kernel is a visible part of a short wait.
TOLERANCE = 0.15 if GUEST else 0.05
ALL_CPUS = ["taskset", "-c", f"0-{os.cpu_count() - 1}"]


def wait(how, seconds, *options):
    """The profile, and the microseconds that the program measured in its two functions."""
    result = cprof("--mode", "offcpu", *options, "--", workload("waiter"), how, seconds,
                   prefix=ALL_CPUS if how in ["wander", "ping-apart"] else [])
    measured = re.search(r"measured (\S+) (\S+)", result.err).groups()
    return result, [float(value) * 1e6 for value in measured]


@pytest.mark.parametrize("how", ["nap", "wander"])
def test_sleeps_are_timed_whichever_cpu_they_end_on(how):
    result, measured = wait(how, 1.5)
    long, short = (result.profile.under(name) for name in ["long_nap", "short_nap"])
    assert long.total + short.total == pytest.approx(sum(measured), rel=TOLERANCE)
    assert long.total / (long.total + short.total) == pytest.approx(
        measured[0] / sum(measured), abs=0.03)
    asleep = long.under("do_nanosleep").where(lambda entry: entry.leaf != "[runnable]")
    assert asleep.total > 0.7 * long.total
    assert {entry.leaf for entry in asleep} <= {"__schedule", "schedule"}
    assert long.share(lambda entry: entry.complete and "main" in entry.names) == 1


@pytest.mark.host_only
def test_waiting_for_a_cpu_is_told_apart_from_sleep():
    result, measured = wait("compete", 1)
    competing = result.profile.under("compete")
    assert competing.at("[runnable]").total > 0.9 * competing.total
    assert competing.total > 0.8 * measured[0]


def test_a_wait_is_shared_among_its_intervals_and_counted_though_it_never_ends(record):
    recording = record("--mode", "offcpu", "-i", "300ms", "--", workload("waiter"), "hang")
    wait_until(lambda: sum(bool(part.under("hang")) for part in recording.so_far()) >= 5)
    parts = [part.under("hang").total for part in recording.stop(None).intervals]
    whole = sorted(part for part in parts if part)[1:-1]
    assert whole[len(whole) // 2] == pytest.approx(300000, rel=0.5)


@pytest.mark.host_only
def test_the_summary_gives_frames_with_no_name_as_a_share(tmp_path):
    subprocess.run(["strip", "-o", tmp_path / "waiter", workload("waiter")], check=True)
    result = cprof("--mode", "offcpu", "--", tmp_path / "waiter", "nap", 0.1)
    assert re.search(r"frames with no name: [\d.]+% in stripped files", result.err)


def is_asleep(pid):
    return ") S " in Path(f"/proc/{pid}/stat").read_text()


def test_a_thread_that_was_blocked_before_the_start_has_its_whole_stack(spawn, record):
    target = spawn(workload("waiter"), "hang")
    assert target.stdout.readline() == "hanging\n"
    wait_until(lambda: is_asleep(target.pid))
    before = time.monotonic()
    (entry,) = cprof("--mode", "offcpu", "-d", 1, "--pid", target.pid).profile
    assert 0.5e6 < entry.count < (time.monotonic() - before) * 1e6
    assert entry.complete and entry.names.index("vfs_read") < entry.names.index("hang")
    assert entry.names[-1] == "_start"


@pytest.mark.host_only
def test_sampled_waits_keep_their_total_and_their_callers_shares(tmp_path):
    result, measured = wait("doze", 2)
    long, short = (result.profile.under(name).total for name in ["long_nap", "short_nap"])
    assert result.profile.total == pytest.approx(sum(measured), rel=0.15)
    assert long / (long + short) == pytest.approx(measured[0] / sum(measured), abs=0.15)


def stolen_from_first_cpu():
    """In microseconds."""
    cpu = min(os.sched_getaffinity(0))
    line = re.search(rf"^cpu{cpu} .*", Path("/proc/stat").read_text(), re.M)
    return int(line[0].split()[8]) * 1e6 / os.sysconf("SC_CLK_TCK")


@pytest.mark.host_only
@pytest.mark.parametrize("exact", [[], ["--exact-waits"]], ids=["sampled", "exact"])
@pytest.mark.parametrize("how", ["ping-together", "ping-apart"])
def test_a_ping_pong_has_an_unbiased_total(how, exact):
    before = stolen_from_first_cpu()
    result, measured = wait(how, 1.5, *exact)
    # Short turns are measured by CPU time, to which a hypervisor's share looks like waiting.
    stolen = stolen_from_first_cpu() - before if how == "ping-together" else 0
    assert printed(result.err, "rounds") > (1000 if how == "ping-together" else 100)
    # The waits of both threads, as those that were not unwound do not tell whose they are.
    error = (0.3 if GUEST else 0.05) * sum(measured)
    assert -error - stolen <= result.profile.total - sum(measured) <= error


@pytest.mark.host_only
def test_exact_waits_are_all_whole_once_the_rows_are_in_the_kernel(spawn, record):
    target = spawn(workload("waiter"), "ping", 600)
    recording = record("--mode", "offcpu", "--exact-waits", "-i", "200ms", "--pid", target.pid)
    # Until then, not every wait at this rate gets a snapshot.
    wait_until(lambda: any(part and all(entry.complete for entry in part)
                           for part in recording.so_far()), "an interval that is whole")
    first = recording.catch_up()
    wait_until(lambda: len(recording.so_far()) >= first + 5)
    parts = recording.so_far()[first:]
    recording.stop()
    assert all(part.under("ping") and part.under("pong") for part in parts)
    assert [entry for part in parts for entry in part if not entry.complete] == []


@pytest.mark.host_only
def test_exact_waits_are_whole_from_a_programs_start():
    wait("ping", 0.1, "--exact-waits")  # so that its files are in the cache
    result, _ = wait("ping", 2, "--exact-waits")
    assert result.profile.share(lambda entry: entry.complete) > (0.5 if GUEST else 0.95)
    assert "not read in time" not in result.err


def test_a_thread_that_hangs_after_switching_fast_shows_where(record):
    recording = record("--mode", "offcpu", "-i", "200ms", "--",
                       workload("waiter"), "ping-hang", 0.5)
    wait_until(lambda: sum(bool(part.under("hang")) for part in recording.so_far()) >= 3)
    last = recording.so_far()[-1]
    # The other thread has stopped at the very place where it had waited so often.
    assert last.under("pong").total == pytest.approx(last.under("hang").total, rel=0.2)
    assert all(entry.complete for entry in last)


@pytest.mark.parametrize("mode", ["offcpu", "lock"])
@pytest.mark.parametrize("obstacle", ["full ring", "no room for a snapshot"])
def test_a_thread_that_hung_at_a_bad_moment_gets_its_stack_later(obstacle, mode, spawn, record):
    target = spawn(workload("swamp"), 200 if obstacle == "full ring" else 0)
    assert target.stdout.readline() == "ready\n"
    # A snapshot needs more than this ring, which new stacks soon fill while cprof is stopped.
    recording = record("--mode", mode, "-i", "200ms", "--buffer-size", "4K", "--pid", target.pid)
    recording.process.send_signal(signal.SIGSTOP)
    say(target)
    wait_until(lambda: Path(f"/proc/{target.pid}/comm").read_text() == "stuck\n"
               and is_asleep(target.pid))
    recording.process.send_signal(signal.SIGCONT)
    recording.catch_up()
    result = recording.stop()
    (entry,) = result.intervals[-2]
    assert entry.complete and {"wait_for_good", "main"} <= set(entry.names)
    assert bool(result.profile.under("[lost]")) == (obstacle == "full ring")


EXEC_FROM_A_THREAD = """
import os, threading, time
def leave():
    time.sleep(0.01)
    os.execv("/bin/true", ["true"])
threading.Thread(target=leave).start()
time.sleep(60)
"""


@pytest.mark.host_only
def test_a_thread_that_execs_gives_its_place_back(spawn, record):
    target = spawn("sh", "-c", 'read line; "$0" -c "$1"; echo done; read line', sys.executable,
                   EXEC_FROM_A_THREAD)
    recording = record("--mode", "offcpu", "--children", "--pid", target.pid)
    say(target)
    assert target.stdout.readline() == "done\n"

    def bpftool(verb, map_id):
        return json.loads(subprocess.check_output(["bpftool", "-j", "map", verb, "id", map_id]))

    maps = set(re.findall(r"map_id:\s+(\d+)", recording.descriptor_facts()))
    threads, = [map_id for map_id in maps if bpftool("show", map_id).get("name") == "threads"]
    wait_until(lambda: len(bpftool("dump", threads)) == 1, "only the shell to be followed")
