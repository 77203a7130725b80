"""Samples land where the time went, and every one is accounted for."""

import os
import platform
import pty
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import (CANCELLABLE, GUEST, RATE, VERIFIER_LIMIT, cprof, cprof_command, printed,
                     read_metrics, workload)


@pytest.mark.host_only
@pytest.mark.parametrize("intervals", [[], ["-i", "1"]])
@pytest.mark.alone
def test_shares_and_total_match_the_cpu_time(intervals):
    result = cprof("-F", 2999, *intervals, "--", workload("split"), 3.2)
    profile = result.profile
    for caller, share in [("half", 0.5), ("three_tenths", 0.3), ("fifth", 0.2)]:
        assert profile.under(caller).total / profile.total == pytest.approx(share, abs=0.04)
    assert profile.total == pytest.approx(2999 * printed(result.err, "cpu"), rel=0.05)
    assert len(result.intervals) >= 4 if intervals else len(result.intervals) == 1
    assert result.samples == profile.total


@pytest.mark.host_only
@pytest.mark.alone
def test_a_stack_that_takes_longer_to_walk_than_a_period_keeps_its_share(tmp_path):
    result = cprof("-F", 19999, "--metrics", tmp_path / "metrics", "--", workload("lopsided"), 1)
    profile, metrics = result.profile, read_metrics(tmp_path / "metrics")
    assert profile.under("far_down").total / profile.total == pytest.approx(
        printed(result.err, "deep") / printed(result.err, "cpu"), abs=0.05)
    assert profile.total == result.samples == metrics["cprof_samples_taken_total"]
    assert profile.total == pytest.approx(19999 * printed(result.err, "cpu"), rel=0.1)
    assert re.search(r"warning: \d+ of \d+ ticks were missed because stacks", result.err)


def test_short_intervals_miss_nothing_and_count_nothing_twice(tmp_path):
    result = cprof("-F", RATE, "-i", "100ms", "--metrics", tmp_path / "metrics", "--",
                   workload("split"), 1.5)
    metrics = read_metrics(tmp_path / "metrics")
    assert len(result.intervals) > 5
    assert result.profile.total == metrics["cprof_samples_taken_total"] > RATE / 5
    assert result.profile.under("half").total > result.profile.under("fifth").total


@pytest.mark.parametrize("variant", ["split", "split-nopie", "split-static", "split-staticpie"])
def test_each_kind_of_program_has_its_names_after_it_has_exited(variant):
    profile = cprof("-F", RATE, "-U", "--", workload(variant), 0.5).profile.at("burn")
    assert {stack[:3] for stack in profile.stacks()} == {
        ("burn", caller, "main") for caller in ["half", "three_tenths", "fifth"]}


@pytest.mark.skipif(platform.machine() != "aarch64", reason="only arm64 signs them")
def test_signed_return_addresses_are_followed():
    profile = cprof("-F", RATE, "-U", "--", workload("signer"), 1).profile.at("inner")
    assert {stack[:3] for stack in profile.stacks()} == {("inner", "signing", "main")}


@pytest.mark.host_only
@pytest.mark.alone
def test_a_quarter_of_a_million_paths_lose_no_sample():
    result = cprof("-F", 4999, "--", workload("paths"), 6)
    assert result.profile.under("[lost]").total == 0
    assert len(result.profile.stacks()) > 20000
    assert result.profile.total == pytest.approx(4999 * printed(result.err, "cpu"), rel=0.05)


def test_with_maps_too_small_lost_holds_the_difference(tmp_path):
    stop_cprof_meanwhile = f"kill -STOP $PPID; {workload('paths-fp')} 1; kill -CONT $PPID"
    result = cprof("-q", "-F", RATE, "--buffer-size", "8K", "--max-stacks", 4, "--unwind", "fp",
                   "--metrics", tmp_path / "metrics", "--", "sh", "-c", stop_cprof_meanwhile)
    metrics, lost = read_metrics(tmp_path / "metrics"), result.profile.under("[lost]")
    assert result.profile.total == metrics["cprof_samples_taken_total"]
    assert lost.total == metrics['cprof_samples_lost_total{cause="buffer_full"}']
    assert lost.of("paths-fp").total > lost.total / 2 > 0
    assert set(lost.stacks()) == {("[lost]",)}
    assert "[lost]: raise --buffer-size" in result.err


def test_a_full_count_map_alone_loses_nothing(tmp_path):
    result = cprof("-F", RATE, "--max-stacks", 1, "--metrics", tmp_path / "metrics", "--",
                   workload("paths"), 0.5)
    assert result.profile.under("[lost]").total == 0
    assert result.profile.total == read_metrics(tmp_path / "metrics")["cprof_samples_taken_total"]


def copy_zeroes(*options):
    return cprof("-F", RATE, *options, "--", "dd", "if=/dev/zero", "of=/dev/null", "bs=1M",
                 f"count={1000 if GUEST else 20000}").profile


def test_kernel_frames_stand_on_user_frames():
    reading = copy_zeroes().under("ksys_read").under("vfs_read")
    # The loader and the locale read files too, by other functions.
    assert reading.under("read").total > max(10, 0.8 * reading.total)
    for entry in reading.under("read"):
        names = entry.names
        assert names.index("vfs_read") < names.index("ksys_read") < names.index("read")
    assert reading.under("read").share(lambda entry: "__libc_start_main" in entry.names) > 0.95


def test_user_only_and_kernel_only_leave_out_the_other_half():
    user, kernel = copy_zeroes("-U"), copy_zeroes("-K")
    reading = user.where(lambda entry: re.search(f";read{CANCELLABLE}$",
                                                 ";".join(reversed(entry.names))))
    assert reading.total > 10 and not user.under("vfs_read")
    assert kernel.under("vfs_read").total > 10 and not kernel.under("__libc_start_main")


def test_a_sample_with_no_frames_is_kept():
    result = cprof("-F", RATE, "-K", "--", workload("split"), 0.3)
    assert result.profile.of("split").at(None)
    assert result.profile.total == result.samples


@pytest.mark.host_only
def test_hostile_names_and_comms_keep_their_counts(tmp_path):
    program = tmp_path / "a;b]: 7\n\udcff 1"
    program.write_bytes(Path(workload("split")).read_bytes().replace(
        b"three_tenths", b"x;y\n]: 7\xff\xfe 2"))
    program.chmod(0o755)
    result = cprof("-F", RATE, "--no-offsets", "--", program, 0.5)
    assert result.profile.total == result.samples
    assert result.profile.of("a:b]:_7??_1").under("x:y?]:_7??_2").total > 0
    if shutil.which("stackcollapse-bpftrace.pl"):
        folded = subprocess.check_output("stackcollapse-bpftrace.pl", input=result.out, text=True)
        assert sum(int(line.split()[-1]) for line in folded.splitlines()) == result.profile.total


@pytest.mark.host_only
@pytest.mark.parametrize("quiet", [False, True])
def test_a_terminal_gets_a_progress_line_unless_quiet(quiet):
    ours, theirs = pty.openpty()
    subprocess.run(cprof_command(["-o", "/dev/null", *["-q"] * quiet, "--", "sleep", 1.2]),
                   stderr=theirs, check=True)
    os.write(theirs, b"end")
    shown = b""
    while not shown.endswith(b"end"):
        shown += os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    if quiet:
        assert shown == b"end"
    else:
        assert re.search(rb"\d s, \d+ samples, 0 lost.*\r\033\[Kcprof: \d+ samples in ", shown)


@pytest.mark.parametrize("mode", ["cpu", "offcpu", "lock"])
def test_the_programs_load_with_half_of_the_verifiers_limit_to_spare(mode, spawn, record):
    recording = record("--mode", mode, "--children", "--pid", spawn("cat").pid)
    verified = recording.verified_instructions()
    print(f"verified instructions in {mode} mode: {verified}")
    assert len(verified) == (2 if mode == "cpu" else 3)
    assert max(verified) < VERIFIER_LIMIT / 2


def test_cpu_mode_attaches_to_no_tracepoint(spawn, record):
    recording = record("--pid", spawn("cat").pid)
    facts = recording.descriptor_facts()
    assert "prog_type" in facts and "link_type" not in facts
