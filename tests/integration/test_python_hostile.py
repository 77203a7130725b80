"""A program that only pretends to be Python costs its own Python frames, and nothing else."""

import pytest

from harness import RATE, cprof, gather, read_metrics, wait_until, workload
from pythons import LOOP, chain, start

pytestmark = pytest.mark.host_only

SECONDS = 0.4
NATIVE = ["work", LOOP, "main"]


def pretend(spawn, trick, doing="spin", variant="pretender-exported"):
    return start(spawn, workload(variant), trick, doing)


def keeps_native_frames(entry):
    return entry.complete and [name for name in entry.names if name in NATIVE] == NATIVE


@pytest.mark.parametrize("variant", ["pretender-exported", "pretender-exportedlld"])
def test_the_pretender_passes_for_python_when_nothing_is_wrong(variant, spawn):
    result = cprof("-F", RATE, "-p", pretend(spawn, "none", variant=variant).pid, "-d", SECONDS)
    assert {chain(entry, "fake.py") for entry in result.profile} == {"outer;inner"}
    assert "interpreter" not in result.err


@pytest.mark.parametrize("trick, cause, frames", [
    ("cycle", "damaged", "[python]"),
    ("wild_frame", "unreadable", "[python]"),
    ("absent_page", "unreadable", "[python]"),
    ("huge_name", "long_name", "outer;[python]"),
    ("thread_cycle", "many_threads", "[python]"),
    ("garbage", "no_thread", "[python]"),
    ("garbage_after_cookie", "damaged", "[python]"),
    ("future", "unknown_version", "[python]"),
    ("unexported", "not_exported", "[python]"),
])
def test_a_trick_is_counted_by_its_cause_and_costs_no_native_frame(trick, cause, frames, spawn,
                                                                   tmp_path):
    process = pretend(spawn, trick, variant="pretender" + "-exported" * (trick != "unexported"))
    result = cprof("-F", RATE, "-p", process.pid, "-d", SECONDS, "--metrics", tmp_path / "metrics")
    metrics, profile = read_metrics(tmp_path / "metrics"), result.profile
    assert profile.total == metrics["cprof_samples_taken_total"] > 0
    assert profile.share(keeps_native_frames) >= 0.98
    assert {chain(entry, "fake.py") for entry in profile.under(LOOP)} == {frames}
    assert metrics[f'cprof_samples_runtime_missing_total{{cause="{cause}"}}'] == (
        profile.under(LOOP).total)
    assert "of stacks lack Python's frames because" in result.err
    assert f"(pid {process.pid})" in result.err


def test_a_page_that_never_arrives_holds_up_neither_a_blocked_threads_stack_nor_the_end(spawn):
    process = pretend(spawn, "absent_page", "wait")
    result = cprof("--mode", "offcpu", "-p", process.pid, "-d", SECONDS)
    assert [(keeps_native_frames(entry), chain(entry)) for entry in result.profile] == [
        (True, "[python]")]
    assert "memory was not read in time" in result.err


def test_a_name_stays_text(spawn):
    result = cprof("-F", RATE, "-p", pretend(spawn, "odd_name").pid, "-d", SECONDS, "-f", "folded")
    assert ";outer (fake.py);a:?[2J?</script> 1 (fake.py);work" in result.out


def test_one_pretender_does_not_spoil_another_of_the_same_file(spawn):
    bad, good = pretend(spawn, "garbage"), pretend(spawn, "none")
    profile = gather(lambda: cprof("-F", RATE, "-p", f"{bad.pid},{good.pid}", "-d", SECONDS,
                                   "--by", "pid").profile, lambda so_far: so_far.total >= 100)
    assert {(entry.comm.split("-")[-1], chain(entry, "fake.py")) for entry in profile} == {
        (str(bad.pid), "[python]"), (str(good.pid), "outer;inner")}


@pytest.mark.parametrize("trick, words", [("future", "Python 3.99, whose functions are missing"),
                                          ("garbage_after_cookie", "memory made no sense")])
def test_doctor_says_why_the_frames_are_missing(trick, words, spawn):
    assert words in cprof("doctor", "--pid", pretend(spawn, trick).pid).out


def test_a_history_says_why_too_while_it_is_written_and_when_it_is_read(spawn, record, tmp_path):
    process = pretend(spawn, "future")
    recording = record("-F", RATE, "-p", process.pid, "-i", "200ms", "--store", tmp_path, "-o", "-")
    wait_until(lambda: "does not know its version" in recording.warnings(), "the news")
    recording.catch_up()
    assert recording.warnings().count("does not know its version") == 1
    recording.stop()
    warning = cprof("report", "--store", tmp_path).err
    assert "does not know its version" in warning and f"(pid {process.pid})" in warning
