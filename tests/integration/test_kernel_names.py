"""Kernel frames are named from kallsyms, also in code that comes and goes during the run."""

import bisect
import contextlib
import os
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import pytest

from harness import PATIENCE, RATE, cprof, gather, read_metrics, sysctl, wait_until, workload

DD = ["dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "status=none"]


def obey(process, *orders):
    for order in orders:
        process.stdin.write(order + "\n")
        assert process.stdout.readline() == "done\n"


@pytest.fixture
def profile_dd(spawn):
    dd = spawn(*DD)
    return lambda *args, **options: cprof("-p", dd.pid, "-F", RATE, "-K", "-d", "0.5", *args,
                                          **options)


def is_named(entry):
    return "vfs_read" in entry.names


def warnings_of(result):
    return [line for line in result.err.splitlines() if "warning" in line]


@pytest.mark.host_only
def test_every_kernel_frame_lies_inside_the_symbol_that_names_it(profile_dd):
    starts = defaultdict(list)
    for line in Path("/proc/kallsyms").read_text().splitlines():
        address, _, name, *_ = line.split()
        starts[name].append(int(address, 16))
    ordered = sorted(start for same_name in starts.values() for start in same_name)
    profile = profile_dd().profile
    assert profile.share(is_named) > 0.3
    named = {frame for entry in profile for frame in entry.frames if not frame.startswith("0x")}
    assert all(re.search(r"\+\d+$", frame) for frame in named), "a frame lacks its offset"
    for frame in named:
        name, offset = frame.rsplit("+", 1)
        assert not name.startswith("__pfx_")
        assert any(start + int(offset) <= ordered[bisect.bisect(ordered, start)]
                   for start in starts[name]), frame
    # A return address follows a call, so it is never a function's start.
    callers = {frame for entry in profile for frame in entry.frames[1:]}
    assert not [frame for frame in callers if frame.endswith("+0")]


@pytest.mark.host_only
def test_the_table_is_kept_between_runs_and_made_again_when_damaged(profile_dd, tmp_path):
    table = tmp_path / "kallsyms"
    profile_dd("--cache-dir", tmp_path)
    made = table.stat().st_mtime_ns
    assert profile_dd("--cache-dir", tmp_path).profile.share(is_named) > 0.3
    assert table.stat().st_mtime_ns == made
    table.write_bytes(table.read_bytes().replace(b"vfs_read\0", b"vfs_lies\0"))
    assert profile_dd("--cache-dir", tmp_path).profile.share(is_named) > 0.3


def programs_in(profile):
    """Samples by the name of the BPF program that is their leaf."""
    names = (re.fullmatch(r"bpf_prog_[0-9a-f]{16}_(\w+)", entry.leaf or "") for entry in profile)
    counts = defaultdict(int)
    for name, entry in zip(names, profile):
        counts[name and name[1]] += entry.count
    return counts


def test_bpf_programs_keep_their_names_as_they_come_and_go(spawn, record):
    loader = spawn(workload("bpf_spin"))
    obey(loader, "load early")
    recording = record("-p", loader.pid, "-F", RATE)
    obey(loader, "run 0.3", "load late", "run 0.3", "load last", "run 0.3")
    profile = recording.stop().profile
    for name in "early", "late", "last":
        assert 0 < programs_in(profile)[name] / profile.total < 0.6, programs_in(profile)


def test_a_bpf_program_that_is_older_than_the_run_is_named(spawn, record):
    loader = spawn(workload("bpf_spin"))
    obey(loader, "load early")
    recording = record("-p", loader.pid, "-F", RATE)
    obey(loader, "run 0.3")
    profile = recording.stop().profile
    assert programs_in(profile)["early"] > profile.total / 4


HASHER = """
import socket, sys
with open("/proc/self/comm", "w") as comm:
    comm.write(sys.argv[1])
listener = socket.socket(socket.AF_ALG, socket.SOCK_SEQPACKET)
listener.bind(("hash", sys.argv[1]))
hasher = listener.accept()[0]
while True:
    hasher.send(bytes(65536))
"""


def modprobe(*args):
    subprocess.run(["modprobe", *args], check=True, timeout=PATIENCE)


@pytest.mark.guest_only
def test_modules_that_are_loaded_during_the_run_are_named_also_in_anothers_place(spawn, record):
    def leaves_with(word, intervals):
        return [entry for interval in intervals for entry in interval if word in (entry.leaf or "")]

    modprobe("algif_hash")
    recording = record("-p", os.getpid(), "--children", "-F", 49, "-K", "-i", "500ms")
    dd = spawn(*DD)
    wait_until(lambda: any(part.where(is_named) for part in recording.so_far()), "the first names")
    dd.kill()
    for module in "rmd160", "md4":
        modprobe(module)
        hasher = spawn(sys.executable, "-IS", "-c", HASHER, module)
        wait_until(lambda: leaves_with(f"{module}_transform", recording.so_far()), module)
        hasher.kill()
        hasher.wait()
        modprobe("-r", module)
    profile = recording.stop().profile
    assert profile.of("md4").at("md4_transform")
    assert not profile.of("md4").under("rmd160_transform")


@pytest.fixture
def kptr_restrict():
    with contextlib.ExitStack() as settings:
        yield lambda level: settings.enter_context(sysctl("kptr_restrict", level))


@pytest.mark.guest_only
def test_hidden_kallsyms_costs_the_names_and_no_sample_whatever_the_cache_holds(
        profile_dd, kptr_restrict, tmp_path):
    kptr_restrict("1")
    gather(lambda: profile_dd().profile.where(is_named), bool)
    result = profile_dd("--metrics", tmp_path / "metrics",
                        prefix=["setpriv", "--bounding-set", "-syslog"])
    assert result.profile.total == read_metrics(tmp_path / "metrics")["cprof_samples_taken_total"]
    assert result.profile.where(lambda entry: entry.frames)
    assert all(frame.startswith("0xffff") for entry in result.profile for frame in entry.frames)
    [warning] = warnings_of(result)
    assert "CAP_SYSLOG" in warning


@pytest.mark.guest_only
def test_the_warning_names_the_sysctl_that_hides_kallsyms(profile_dd, kptr_restrict):
    kptr_restrict("2")
    [warning] = warnings_of(profile_dd())
    assert "kernel.kptr_restrict=1" in warning
