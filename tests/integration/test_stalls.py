"""Why a program is slow with idle CPUs: --stalls, --wakers, and waits beside CPU in a history."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from faults import serve_by_fuse
from harness import (CANCELLABLE, GUEST, RATE, VERIFIER_LIMIT, cprof, read_metrics, table_rows,
                     wait_until, workload)
from javas import SYSTEM as JAVAS
from javas import Java
from pythons import SCRIPTS, SYSTEM

INCIDENT = workload("incident")
SECONDS = 3 if GUEST else 1

# A waker can be any process. In a PID namespace, cprof reads only those that the test has started.
ALONE = ["unshare", "-pf", "--mount-proc", "--kill-child"]


def start(spawn, *command, **options):
    process = spawn(*command, **options)
    assert process.stdout.readline() == "ready\n"
    return process


@pytest.fixture
def stage(spawn):
    """Starts a program, and returns a function that profiles it."""
    def start_alone(*command, prefix=()):
        outer = start(spawn, *prefix, *ALONE, *command, cwd=SCRIPTS).pid
        inner = Path(f"/proc/{outer}/task/{outer}/children").read_text().split()[0]
        return lambda *args: cprof("-p", 1, "-d", SECONDS, *args,
                                   prefix=["nsenter", "-p", "-m", "-t", inner]).out

    return start_alone


@pytest.fixture
def slow_disk(spawn, tmp_path):
    """A file whose fsync takes 50 ms, and the words that run a command where that is."""
    if GUEST:
        subprocess.run(["modprobe", "fuse"], check=True)
    (tmp_path / "disk").mkdir()
    return tmp_path / "disk/program", serve_by_fuse(spawn, tmp_path / "disk", __file__)[1]


def first_row(table, *headings):
    return tuple(table_rows(table)[0][heading] for heading in headings)


def is_idler(entry):
    return any(name.startswith("await_") for name in entry.names) and entry.leaf != "[runnable]"


def test_a_slow_fsync_comes_first_in_a_history_of_both_modes(spawn, slow_disk, tmp_path):
    process = start(spawn, *slow_disk[1], INCIDENT, "fsync", slow_disk[0])
    cprof("--mode", "cpu,offcpu", "-p", process.pid, "-d", SECONDS, "--store", tmp_path / "history")
    report = "report", "--store", tmp_path / "history"
    table = cprof(*report, "--stalls", "-f", "top").out
    assert first_row(table, "CALL", "KIND", "IN", "PROGRAM") == (
        "save_order", "disk", "fsync", "incident")
    assert re.fullmatch(r"\d{3} ms|\d\.\d\d s", table_rows(table)[0]["TIME"])
    assert cprof(*report, "--mode", "offcpu").profile.share(is_idler) > 0.6
    idle = cprof(*report, "--stalls").profile.where(is_idler)
    # A guest's threads wait for their files too.
    assert not idle.where(lambda entry: re.search("futex|poll|sleep|accept", " ".join(entry.names)))


@pytest.mark.parametrize("scene, call, kind", [
    ("holder", "look_up", "mutex"), ("flock", "lock_file", "file lock"),
    ("pipe", "take_message", "pipe"), ("socket", "take_message", "socket")])
def test_a_stall_comes_first_with_its_kind_and_its_waker(scene, call, kind, stage, tmp_path):
    # In a guest, to open a file of the project is a wait for the host, which can be the longer one.
    (tmp_path / "lock").touch()
    table = stage(INCIDENT, scene, tmp_path / "lock")("--stalls", "--wakers", "-f", "top")
    waker = {"holder": "rebuild_cache in incident", "flock": "lock_file in incident"}
    assert first_row(table, "CALL", "KIND", "WOKEN BY") == (
        call, kind, waker.get(scene, "feed in feeder"))


@pytest.mark.host_only
@pytest.mark.parametrize("scene, call, kind", [
    ("http", "fetch_rate", "socket"), ("socket", "ask_bank", "socket"),
    ("timeout", "ask_bank", "socket"), ("holder", "look_up", "semaphore")])
def test_a_python_call_comes_first_and_its_idle_threads_are_left_out(scene, call, kind, stage):
    table = stage(SYSTEM, "billing.py", scene)("--stalls", "-f", "top")
    assert first_row(table, "CALL", "KIND", "PROGRAM") == (
        f"{call} (billing.py)", kind, "python3 billing.py")
    assert not [row for row in table_rows(table) if row["CALL"].startswith("_worker") or
                re.search("sleep|accept|select", row["IN"]) and row["KIND"] != "page fault"]


@pytest.mark.host_only
def test_waits_for_the_gil_stay_although_they_are_for_a_condition_variable(stage):
    rows = table_rows(stage(SYSTEM, "billing.py", "gil")("--stalls", "-f", "top"))
    assert ("add_up (billing.py)", "gil") in [(row["CALL"], row["KIND"]) for row in rows[:3]]


@pytest.mark.host_only
def test_a_java_monitor_comes_first_with_its_holder(stage):
    profile = stage(*Java(JAVAS[0]).command("Waits", "holder"))
    table = profile("--stalls", "--wakers", "-f", "top")
    assert first_row(table, "CALL", "KIND", "WOKEN BY") == (
        "shop.Waits.lookUp()", "monitor", "shop.Waits.rebuild() in rebuild")
    assert "Semaphore" not in table
    assert first_row(profile("--mode", "lock", "--wakers", "-f", "top"), "SITE", "HOLDER") == (
        "shop.Waits.lookUp()", "shop.Waits.rebuild()")


def test_a_starved_program_has_one_row_for_the_run_queue():
    table = cprof("--stalls", "-f", "top", "-o", "-", "--", workload("waiter"), "compete", 1).out
    assert first_row(table, "KIND") == ("run queue",)
    assert table.count("run queue") == 1


def test_the_lock_table_has_the_holder_first_although_waiters_wake_each_other(stage):
    table = stage(INCIDENT, "queue")("--mode", "lock", "--wakers", "--no-offsets", "-f", "top")
    assert list(table_rows(table)[0].items())[:4] == [
        ("OBJECT", "cache_lock"), ("KIND", "mutex"), ("SITE", "look_up"),
        ("HOLDER", "rebuild_cache")]


@pytest.mark.host_only
def test_the_holder_of_a_python_lock_is_a_python_function(stage):
    rows = table_rows(stage(SYSTEM, "billing.py", "holder")("--mode", "lock", "--wakers",
                                                            "-f", "top"))
    rows = [row for row in rows if row["OBJECT"] != "GIL"]  # which the same site can wait for
    assert next(row["HOLDER"] for row in rows if row["SITE"] == "look_up (billing.py)") == (
        "rebuild_cache (billing.py)")


@pytest.mark.host_only
def test_the_end_of_a_process_releases_no_lock():
    table = cprof("--mode", "lock", "--wakers", "-f", "top", "--", "sh", "-c",
                  f"sleep 0.5 | {INCIDENT} queue", prefix=ALONE).out
    assert {row["HOLDER"] for row in table_rows(table) if row["KIND"] == "condvar"} == {
        "[timeout or signal]"}


@pytest.mark.host_only
def test_excluding_a_function_keeps_the_waits_that_it_ends(stage):
    table = stage(INCIDENT, "holder")("--stalls", "--wakers", "--exclude", "rebuild", "-f", "top")
    assert first_row(table, "CALL", "WOKEN BY") == ("look_up", "rebuild_cache in incident")


@pytest.mark.host_only
def test_readers_with_nothing_to_read_come_after_a_true_stall(stage):
    stalls, rest = stage(SYSTEM, "billing.py", "pools")("--stalls", "-f", "top").split("or hung:")
    assert first_row(stalls, "CALL") == ("look_up (billing.py)",)
    assert "keep_alive" in rest and not re.search(r"multiprocessing.*(pipe|semaphore)", rest)


def folded(text):
    return [(line.rsplit(" ", 1)[0], int(line.rsplit(" ", 1)[1])) for line in text.splitlines()]


def share(stacks, of, pattern):
    stacks = [(stack, value) for stack, value in stacks if re.search(of, stack)]
    return sum(value for stack, value in stacks if re.search(pattern, stack)) / sum(
        value for _, value in stacks)


@pytest.mark.parametrize("half", [[], ["-U"]], ids=["whole", "user"])
def test_the_stack_of_another_process_follows_the_wait_that_it_ended(half, stage):
    text = stage(INCIDENT, "pipe")(*half, "--wakers", "-f", "folded")
    kernel = CANCELLABLE if half else ";.*pipe_write;.*try_to_wake_up"
    assert share(folded(text), "take_message",
                 rf";\[woken by feeder\];_start;.*;main;.*feed;\w*write{kernel}$") > 0.85
    assert cprof("report", "--mode", "offcpu", "-f", "folded", "-", input=text).out == text


@pytest.mark.alone
def test_a_timer_is_an_interrupt_and_not_the_task_that_it_hit(stage):
    """dd is in a system call for most of its time, and keeps that CPU from idling."""
    profile = stage("taskset", "-c", 0, "sh", "-c",
                    f"dd if=/dev/zero of=/dev/null bs=1M & exec {INCIDENT}")
    stacks = folded(profile("--wakers", "-f", "folded"))
    assert share(stacks, "await_timer", r"\[woken by an interrupt\];.*;hrtimer_wakeup;") > 0.85
    assert not [stack for stack, _ in stacks if re.search("interrupt].*read_zero", stack)
                or re.search(r"woken by dd\].*hrtimer_wakeup", stack)]


@pytest.mark.host_only
def test_a_page_fault_is_a_stall_that_the_disk_ends(stage, tmp_path):
    (tmp_path / "page").write_text("text")
    subprocess.run(["sync", tmp_path / "page"], check=True)
    if "tmpfs" in subprocess.check_output(["stat", "-f", "-c%T", tmp_path], text=True):
        pytest.skip("the folder has no disk")
    profile = stage(INCIDENT, "fault", tmp_path / "page")
    stacks = folded(profile("--stalls", "--wakers", "-f", "folded"))
    assert share(stacks, "load_page.*fault", r"\[woken by .*(endio|end_io|end_read)") > 0.5
    assert ("load_page", "page fault") in [
        (row["CALL"], row["KIND"]) for row in table_rows(profile("--stalls", "-f", "top"))]


def test_cprofs_own_idle_workers_are_no_stall(tmp_path):
    def workers(*args):
        return cprof("report", "--store", tmp_path, "--mode", "offcpu", *args).profile.where(
            lambda entry: entry.comm == "cprof-worker")

    cprof("--mode", "offcpu", "-d", 2 * SECONDS, "--store", tmp_path, prefix=ALONE)
    assert workers("--stalls").total < workers().total / 2


def test_the_hook_for_wakers_is_there_only_when_asked_for(spawn, record):
    for args, hooks in ([], 1), (["--wakers"], 2):
        recording = record("--mode", "offcpu", *args, "-p", spawn("sh", "-c", "read _").pid)
        assert len(re.findall(r"link_type:\s+(raw_trace|tracing)",
                              recording.descriptor_facts())) == hooks
        assert max(recording.verified_instructions()) < VERIFIER_LIMIT / 2


@pytest.mark.skipif(not shutil.which("node"), reason="this guest has no node")
def test_all_modes_and_wakers_load_with_the_walks_of_all_runtimes(tmp_path):
    result = cprof("--mode", "cpu,offcpu,lock", "--wakers", "--lines", "--store", tmp_path, "--",
                   "true", "java", "node")
    assert "warning" not in result.err and result.err.count(" us of waiting") == 2


def test_several_modes_in_one_run_each_have_their_own_total(tmp_path):
    result = cprof("-F", RATE, "--mode", "cpu,offcpu,lock", "--store", tmp_path, "-i", "300ms",
                   "--metrics", tmp_path / "metrics", "--", workload("locker"), "mutex", 1)
    cpu, waits, locks = (cprof("report", "--store", tmp_path, "--mode", mode, status=None).profile
                         for mode in ("cpu", "offcpu", "lock"))
    assert [cpu.total, waits.total, locks.total] == [
        int(total) for total in re.findall(r"(\d+) (?:samples|us of waiting) in", result.err)]
    measured = sum(map(float, result.out.split()[1:3])) * 1e6
    assert locks.at("[lock busy_mutex]").total == pytest.approx(measured, rel=0.1)
    assert waits.under("usleep") and not locks.under("usleep")
    assert not waits.under("[lock busy_mutex]") and cpu.total < 3 * RATE * SECONDS
    metrics = read_metrics(tmp_path / "metrics")
    assert metrics["cprof_samples_total"] == cpu.total
    assert metrics["cprof_wait_seconds_total"] == pytest.approx(waits.total / 1e6)
    assert metrics["cprof_wait_history_bytes"] == sum(
        path.stat().st_size for path in tmp_path.glob("offcpu-*"))


@pytest.mark.host_only
@pytest.mark.parametrize("args, words", [
    (["--mode", "cpu,offcpu", "--", "true"], "give --store DIR"),
    (["--mode", "cpu,offcpu", "--store", "h", "-o", "a", "--", "true"], "and no -o"),
    (["--mode", "cpu,", "--", "true"], "give one of cpu, offcpu, lock"),
    (["--stalls", "--store", "h", "--", "true"], "a history gets all samples"),
    (["--mode", "cpu", "--stalls", "--", "true"], "--stalls is for waits"),
    (["--mode", "cpu", "--wakers", "--", "true"], "--wakers is for waits"),
    (["report", "--mode", "cpu,offcpu"], "a query reads one"),
    (["report", "--exclude", "("], "--exclude '('"), (["report", "--limit", 0], "at least 1")])
def test_what_can_not_go_together_is_refused(args, words, tmp_path):
    cprof(*args, status=2, cwd=tmp_path).assert_error(2, words)


@pytest.mark.host_only
@pytest.mark.alone
def test_short_waits_that_are_kept_coarsely_have_their_true_total(tmp_path):
    """The judge is the program's own clocks. Its time less its CPU time is a lower bound, since the
    kernel charges it for waking an idle CPU. In a virtual machine, that is up to a tenth."""
    result = cprof("--mode", "offcpu", "--store", tmp_path, "--", workload("waiter"), "doze", 3)
    profile = cprof("report", "--store", tmp_path, "--mode", "offcpu").profile
    measured = sum(map(float, result.out.split()[1:3])) * 1e6
    total = profile.under("usleep").total + profile.under("[truncated]").total
    assert 0.9 * measured < total < 1.03 * 3e6


@pytest.mark.host_only
@pytest.mark.alone
def test_slow_calls_among_many_fast_ones_keep_their_stacks_in_a_history(spawn, tmp_path):
    process = start(spawn, INCIDENT, "mixed")
    cprof("--mode", "offcpu", "-p", process.pid, "-d", 2, "--store", tmp_path)
    profile = cprof("report", "--store", tmp_path, "--mode", "offcpu").profile
    assert profile.under("[truncated]").total < profile.under("call_often").total / 10


@pytest.mark.host_only
@pytest.mark.alone
def test_a_crowd_of_idle_threads_is_stored_as_one_with_all_its_time(spawn, tmp_path):
    def sizes(store):
        return sum(path.stat().st_size for path in store.glob("*.pb.gz"))

    process = start(spawn, INCIDENT, "idle", 500)
    wait_until(lambda: all("State:\tS" in path.read_text() for path in
                           Path(f"/proc/{process.pid}/task").glob("*/status")), "all to wait")
    pools = []
    for name, args in ("merged", []), ("exact", ["--exact-waits"]):
        cprof("--mode", "offcpu", *args, "-p", process.pid, "-d", 3, "-i", "300ms",
              "--store", tmp_path / name)
        profile = cprof("report", "--store", tmp_path / name, "--mode", "offcpu", "--by",
                        "thread").profile
        pools.append(profile.under("await_job"))
        assert pools[-1].total == pytest.approx(501 * profile.under("await_events").total, rel=0.02)
    assert {entry.comm for entry in pools[0]} == {"pool-*"}
    assert len({entry.comm for entry in pools[1]}) == 501
    cprof("report", "--store", tmp_path / "merged", "--mode", "offcpu", "--comm", "pool-7",
          status=1).assert_error(1, "'pool-*'")
    assert sizes(tmp_path / "merged") < sizes(tmp_path / "exact") / 4
