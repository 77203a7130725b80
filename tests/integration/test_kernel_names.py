"""Kernel frames are named from kallsyms, also in code that comes and goes during the run."""

import bisect
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import pytest

from harness import PATIENCE, RATE, cprof, workload

DD = ["dd", "if=/dev/zero", "of=/dev/null", "bs=64k", "status=none"]
WITHOUT_SYSLOG = ["setpriv", "--bounding-set", "-syslog"]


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
    for frame in {frame for entry in profile for frame in entry.frames if "+" in frame}:
        name, offset = frame.rsplit("+", 1)
        assert not name.startswith("__pfx_")
        assert any(start + int(offset) <= ordered[bisect.bisect(ordered, start)]
                   for start in starts[name]), frame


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
        assert 0.1 < programs_in(profile)[name] / profile.total < 0.5, programs_in(profile)


def test_a_bpf_program_that_is_older_than_the_run_is_named(spawn, record):
    loader = spawn(workload("bpf_spin"))
    obey(loader, "load early")
    recording = record("-p", loader.pid, "-F", RATE)
    obey(loader, "run 0.3")
    profile = recording.stop().profile
    assert programs_in(profile)["early"] > 0.5 * profile.total


HASHER = """
import socket, sys, time
for algorithm in sys.stdin:
    with socket.socket(socket.AF_ALG, socket.SOCK_SEQPACKET) as listener:
        listener.bind(("hash", algorithm.strip()))
        with listener.accept()[0] as hasher:
            until = time.process_time() + 1
            while time.process_time() < until:
                hasher.send(bytes(65536))
    print("done", flush=True)
"""


def modprobe(*args):
    subprocess.run(["modprobe", *args], check=True, timeout=PATIENCE)


@pytest.mark.guest_only
def test_modules_that_are_loaded_and_unloaded_during_the_run_are_named(spawn, record):
    modprobe("algif_hash")
    hasher = spawn(sys.executable, "-c", HASHER)
    recording = record("-p", hasher.pid, "-F", RATE, "-K")
    for module in "rmd160", "md4":
        modprobe(module)
        obey(hasher, module)
        modprobe("-r", module)
    profile = recording.stop().profile
    for module in "rmd160", "md4":
        assert 0.15 < profile.share(lambda entry: module in (entry.leaf or "")) < 0.6


@pytest.fixture
def kptr_restrict():
    setting = Path("/proc/sys/kernel/kptr_restrict")
    before = setting.read_text()
    yield setting.write_text
    setting.write_text(before)


@pytest.mark.guest_only
@pytest.mark.parametrize("level, prefix, cure", [("2", [], "kernel.kptr_restrict=1"),
                                                 ("1", WITHOUT_SYSLOG, "CAP_SYSLOG")])
def test_hidden_kallsyms_costs_the_kernels_names_and_no_sample(
        profile_dd, kptr_restrict, level, prefix, cure):
    assert profile_dd().profile.share(is_named) > 0.1  # and the cache now has them
    kptr_restrict(level)
    result = cprof("-F", RATE, "-i", "500ms", "--", "sh", "-c",
                   'ulimit -t 2; "$@"; true', "sh", *DD, prefix=prefix)
    dd = result.profile.of("dd")
    assert 0.8 < dd.total / (2 * RATE) < 1.2
    assert not dd.where(is_named)
    assert dd.share(lambda entry: (entry.leaf or "").startswith("0xffff")) > 0.3
    [warning] = warnings_of(result)
    assert cure in warning
