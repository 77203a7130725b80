"""Lock mode names the object, the kind and the site, and agrees with the program's own timing."""

import re
import signal
import subprocess
from collections import namedtuple
from pathlib import Path

import pytest

from harness import GUEST, cprof, printed, wait_until, workload

Row = namedtuple("Row", "object kind site")


def table(text):
    """The rows of `-f top`, with no offsets in their sites."""
    rows = [re.split(r"\s{2,}", line) for line in text.splitlines() if line.endswith("ms")]
    return [Row(row[0], row[1], re.sub(r"\+\d+", "", row[2])) for row in rows]


def record_locks(tmp_path, *command):
    path = tmp_path / "locks.pb.gz"
    return path, cprof("--mode", "lock", "-o", path, "--", *command).out


def assert_total(path, name, output):
    measured = sum(map(float, re.search(r"measured (\S+) (\S+)", output).groups()))
    waits = cprof("report", path).profile.at(f"[lock {name}]")
    assert waits.total == pytest.approx(measured * 1e6, rel=0.2 if GUEST else 0.1)


@pytest.mark.parametrize("how, name, kind", [
    ("mutex", "busy_mutex", "mutex"),
    ("recursive", "recursive_mutex", "mutex"),
    ("condition", "lone_condition", "condvar"),
    pytest.param("rwlock", "busy_rwlock", "rwlock", marks=pytest.mark.host_only),
    pytest.param("semaphore", "busy_semaphore", "semaphore", marks=pytest.mark.host_only),
])
def test_one_object_at_two_sites_gives_two_rows(how, name, kind, tmp_path):
    path, output = record_locks(tmp_path, workload("locker"), how, 1)
    # main() only signals, which can make it wait on the condition variable too.
    rows = [row for row in table(cprof("report", "-f", "top", path).out)
            if name in row.object and row.site != "main"]
    assert sorted(rows) == [Row(name, kind, "first_site"), Row(name, kind, "second_site")]
    merged = cprof("report", "-f", "top", "--by", "object", path).out
    assert merged.count(name) == 1 and "quiet_mutex" not in merged
    assert_total(path, name, output)


def test_an_uncontended_mutex_gives_no_row():
    result = cprof("--mode", "lock", "--", workload("locker"), "alone", 0.3)
    assert printed(result.err, "rounds") > 0 and not result.profile


@pytest.mark.parametrize("how", ["member", "heap"])
def test_a_condition_variable_is_one_object_wherever_it_lies(how, tmp_path):
    path, output = record_locks(tmp_path, workload("locker"), how, 0.5)
    name = (f"queue+{printed(output, 'offset'):.0f}" if how == "member" else
            re.search(r"condition (\S+)", output)[1])
    rows = table(cprof("report", "-f", "top", path).out)
    assert {row.object for row in rows if row.kind == "condvar" and "site" in row.site} == {name}


def test_a_condition_variable_is_one_object_also_for_those_who_signal_it():
    rows = table(cprof("--mode", "lock", "-f", "top", "--", workload("locker"), "broadcast",
                       0.5).out)
    assert {row.object for row in rows if row.kind == "condvar"} == {"lone_condition"}


@pytest.mark.host_only
def test_lines_give_the_site_its_file_and_line():
    text = cprof("--mode", "lock", "--lines", "-f", "top", "--", workload("locker"), "mutex",
                 0.3).out
    assert re.search(r"busy_mutex +mutex +\S*acquire\S*locker\.c:\d+ ", text)


def await_state(process, threads, state):
    def states():
        return [path.read_text().split()[2]
                for path in Path(f"/proc/{process.pid}/task").glob("*/stat")]
    wait_until(lambda: states() == [state] * (threads + 2), f"all threads in state {state}")


def start_stuck(spawn, threads, *library):
    process = spawn(workload("stuck"), threads, *library)
    await_state(process, threads, "S")
    return process


def rows_of(process, *options):
    return table(cprof("--mode", "lock", "-f", "top", "--pid", process.pid, "-d", 0.1,
                       *options).out)


def test_a_timed_wait_is_seen_again_after_a_stop(spawn):
    target = start_stuck(spawn, 1)
    target.send_signal(signal.SIGSTOP)
    await_state(target, 1, "T")
    assert rows_of(target) == []
    target.send_signal(signal.SIGCONT)
    await_state(target, 1, "S")
    assert rows_of(target) == [Row("held_mutex", "mutex", "wait_for_mutex")]


NO_DEBUG_FILES = ["unshare", "-m", "sh", "-ec",
                  '[ ! -d /usr/lib/debug ] || mount -t tmpfs none /usr/lib/debug; exec "$@"', "-"]


@pytest.mark.parametrize("prefix", [NO_DEBUG_FILES, pytest.param([], marks=pytest.mark.host_only)],
                         ids=["stripped", "as-installed"])
def test_a_wait_has_its_kind_also_where_the_c_library_leaves_no_frame(prefix, spawn, tmp_path):
    target, path = spawn(*prefix, workload("kinds")), tmp_path / "locks.pb.gz"
    await_state(target, 4, "S")
    cprof("--mode", "lock", "--pid", target.pid, "-d", 0.1, "--cache-dir", "none", "-o", path,
          prefix=prefix)
    assert {row.site: row.kind for row in table(cprof("report", "-f", "top", path).out)} == {
        "lock_timed": "mutex", "lock_robust": "mutex", "lock_inheriting": "mutex",
        "wait_plain": "semaphore", "wait_timed": "semaphore", "join_last": "join"}


@pytest.mark.host_only
@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_a_mutex_in_a_small_library_that_is_not_on_the_stack(linker, spawn, tmp_path):
    (tmp_path / "small.c").write_text("#include <pthread.h>\npthread_mutex_t library_mutex;\n")
    subprocess.run(["cc", "-shared", "-fPIC", f"-fuse-ld={linker}", "small.c", "-o", "small.so"],
                   cwd=tmp_path, check=True)
    target = start_stuck(spawn, 1, tmp_path / "small.so")
    assert rows_of(target) == [Row("library_mutex", "mutex", "wait_for_mutex")]


@pytest.mark.host_only
def test_blocked_stacks_that_exceed_the_room_for_snapshots_are_whole(spawn):
    target = start_stuck(spawn, 400)
    assert rows_of(target, "--cache-dir", "none") == [Row("held_mutex", "mutex", "wait_for_mutex")]


@pytest.mark.host_only
def test_a_stack_that_may_not_be_read_names_the_capability(spawn):
    result = cprof("--mode", "lock", "--pid", start_stuck(spawn, 2).pid, "-d", 0.1,
                   prefix=["setpriv", "--bounding-set", "-sys_ptrace"])
    assert result.err.count("may not read the memory of thread") == 1
    assert result.profile and not any(entry.complete for entry in result.profile)


CXX = """
#include <chrono>
#include <mutex>
#include <thread>
namespace bank { std::mutex ledger; }
__attribute__((noipa)) void deposit() {
    std::lock_guard<std::mutex> guard(bank::ledger);
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
}
int main() {
    auto work = [] { for (int i = 0; i < 30; i++) deposit(); };
    std::thread first(work), second(work);
    first.join();
    second.join();
}
"""

RUST = """
use std::{sync::Mutex, thread, time::Duration};
static LEDGER: Mutex<u64> = Mutex::new(0);
#[inline(never)]
fn deposit() {
    let mut sum = LEDGER.lock().unwrap();
    thread::sleep(Duration::from_millis(2));
    *sum += 1;
}
fn main() {
    let work = || for _ in 0..30 { deposit() };
    for thread in [thread::spawn(work), thread::spawn(work)] { thread.join().unwrap() }
}
"""


@pytest.mark.host_only
@pytest.mark.parametrize("compiler, file, source, row", [
    (["g++", "-O0", "-pthread"], "bank.cc", CXX, Row("bank::ledger", "mutex", "deposit()")),
    (["g++", "-O2", "-pthread"], "bank.cc", CXX, Row("bank::ledger", "mutex", "deposit()")),
    (["rustc", "-O", "--edition=2021"], "bank.rs", RUST,
     Row("bank::LEDGER", "mutex", "bank::deposit")),
], ids=["c++-O0", "c++-O2", "rust"])
def test_the_mutexes_of_other_languages(compiler, file, source, row, tmp_path):
    (tmp_path / file).write_text(source)
    subprocess.run([*compiler, file, "-o", "bank"], cwd=tmp_path, check=True)
    assert table(cprof("--mode", "lock", "-f", "top", "--", tmp_path / "bank").out)[0] == row
