"""Whole stacks in programs that other toolchains make, and in the distribution's own."""

import os
import platform
import re
import signal
import subprocess

import pytest

from harness import PATIENCE, RATE, ROOT, cprof, gather, wait_until
from test_unwind import ANY, PLACES, MAIN, assert_callers, profile_of

pytestmark = pytest.mark.host_only

SOURCES = ROOT / "tests" / "workloads"
OTHER = SOURCES / "other"
C_FLAGS = ["-O2", "-D_GNU_SOURCE", "-pthread", "-fno-optimize-sibling-calls", SOURCES / "places.c"]
GO_MAIN = r"main\.main;runtime\.main;runtime\.goexit"
BUILDS = {
    "musl": ["musl-gcc", *C_FLAGS],
    "musl-static": ["musl-gcc", "-static", *C_FLAGS],
    "no-cfi": ["cc", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables", *C_FLAGS],
    "go": ["go", "build", "-ldflags=-s", OTHER / "places.go"],
    "cgo": ["go", "build", "-buildmode=pie", "-ldflags=-s -linkmode=external", OTHER / "places.go",
            OTHER / "cgo.go"],
    "g++": ["g++", "-O2", OTHER / "throw.cc"],
    "rust": ["rustc", "-O", OTHER / "sort.rs"],
    "i386": ["cc", "-m32", "-nostdlib", "-static", OTHER / "i386.s"],
}


@pytest.fixture(scope="module")
def built(tmp_path_factory, go_cache):
    folder = tmp_path_factory.mktemp("programs")

    def build(name):
        if not (folder / name).exists():
            command = BUILDS[name]
            subprocess.run([*command[:2], "-o", folder / name, *command[2:]], check=True,
                           timeout=PATIENCE, env={**os.environ, "GO111MODULE": "off",
                                                  "GOCACHE": str(go_cache)})
        return folder / name
    return build


def assert_complete(profile, share=0.99):
    """One sample in a few hundred can fall on a page that the kernel has yet to map."""
    stacks = profile.where(lambda entry: entry.frames)
    broken = stacks.where(lambda entry: not entry.complete)
    assert stacks.total >= 50
    assert broken.total <= max(2, (1 - share) * stacks.total), broken.stacks()


@pytest.mark.parametrize("build", ["musl", "musl-static"])
@pytest.mark.parametrize("place", ["altstack", "thread", "assembly"])
def test_a_musl_program_has_its_exact_callers(built, build, place):
    callers = PLACES[place].replace(MAIN, f"main;{ANY};_start")
    assert_callers(profile_of(built(build), place), "leaf", callers)


@pytest.mark.parametrize("place", ["signal", "alloca", "megabyte"])
def test_a_program_with_no_cfi_has_its_exact_callers(built, place):
    assert_callers(profile_of(built("no-cfi"), place), "leaf", PLACES[place])


def test_a_file_with_no_section_headers_is_unwound(built, tmp_path):
    image = bytearray(open(built("musl-static"), "rb").read())
    image[0x28:0x30], image[0x3c:0x40] = bytes(8), bytes(4)  # e_shoff, e_shnum and e_shstrndx
    (tmp_path / "bare").write_bytes(image)
    (tmp_path / "bare").chmod(0o755)
    profile = profile_of(tmp_path / "bare", "recursion", depth=20)
    assert_complete(profile)
    assert profile.share(lambda entry: len(entry.frames) == 25) > 0.8


def test_a_go_leaf_with_no_frame_has_its_caller(built):
    assert_callers(profile_of(built("go"), "leaf"), "main.leaf", rf"main\.inLeaf;{GO_MAIN}")


def test_go_is_followed_back_from_the_stack_that_it_calls_the_vdso_on(built):
    profile = profile_of(built("go"), "clock")
    assert_callers(profile, "main.inClock", GO_MAIN)
    assert profile.under("main.inClock").share(lambda entry: "vdso" in entry.leaf) > 0.1
    assert_complete(profile)


def test_a_snapshot_of_gos_own_stack_leads_back_to_the_goroutines(built, spawn, record):
    def by_snapshots_alone():
        target = spawn("sh", "-c", 'read -r _; exec "$0" clock 0.3', built("go"))
        recording = record("-U", "-F", RATE, "--buffer-size", "64M", "--pid", target.pid)
        recording.process.send_signal(signal.SIGSTOP)  # so that it loads no rows
        target.communicate("\n", PATIENCE)
        recording.process.send_signal(signal.SIGCONT)
        return recording.wait().profile.where(
            lambda entry: entry.leaf in ("time.now", "runtime.walltime"))

    profile = gather(by_snapshots_alone, lambda profile: profile.total >= 12)
    assert profile.share(lambda entry: entry.complete and "main.inClock" in entry.names) > 0.75


def test_gos_scheduler_and_collector_reach_a_root(built):
    assert_complete(cprof("-U", "-F", RATE, "--", built("go"), "garbage", 1).profile, 0.98)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="arm64's asmcgocall drops the way back")
def test_go_is_followed_through_c_and_back(built):
    callers = (rf"main\.inLeaf;.*;runtime\.cgocallback;crosscall2;{ANY};{ANY};runtime\.asmcgocall;"
               rf"(runtime\.cgocall;)?main\._Cfunc_c_function;main\.inCgo;{GO_MAIN}")
    profile = profile_of(built("cgo"), "cgo")
    assert_complete(profile, 0.95)
    assert_callers(profile.where(lambda entry: entry.complete), "main.leaf", callers)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="it is an x86 program")
def test_a_32_bit_task_gets_its_kernel_stack_and_its_leaf(built):
    result = cprof("-F", RATE, "--", built("i386"))
    profile = result.profile.under("_start")
    assert profile.under("vfs_read").total and profile.at("_start").total
    assert all(entry.names[-2:] == ["_start", "[truncated]"] for entry in profile)
    assert "32-bit" in result.err


def test_an_exception_in_flight_has_the_callers_of_its_throw(built):
    profile = cprof("-U", "-F", RATE, "--", built("g++"), 0.3).profile
    assert_complete(profile, 0.9)  # at the end, libgcc overwrites its own return address
    assert_callers(profile.under("_Unwind_Find_FDE"), "__cxa_throw",
                   rf"thrower(\.cold)?;in_throw;{MAIN}")


def test_a_rust_release_build_reaches_its_root(built):
    assert_complete(cprof("-U", "-F", RATE, "--", built("rust")).profile)


COUNT = "with recursive n(i) as (select 1 union all select i + 1 from n where i < 700000)"
STOCK = {
    "sqlite3": ["sqlite3", ":memory:", f"{COUNT} select count(distinct hex(i * i)) from n"],
    "xz": ["sh", "-c", "seq 400000 | xz -T2 --block-size=300k > /dev/null"],
    "python3": ["/usr/bin/python3", "-c",
                "import json\nfor i in range(40): json.loads(json.dumps([{i: 1}] * 20000))"],
    "perl": ["perl", "-e", "my %h; $h{$_ % 5000} .= reverse $_ for 1 .. 3e6"],
}


@pytest.mark.parametrize("name", STOCK)
def test_a_stock_program_reaches_its_root(name):
    assert_complete(cprof("-U", "-F", RATE, "--", *STOCK[name]).profile)


def test_redis_reaches_its_root(spawn, record, tmp_path):
    socket = tmp_path / "socket"
    server = spawn("redis-server", "--port", 0, "--unixsocket", socket, "--save", "",
                   "--dir", tmp_path, stdout=subprocess.DEVNULL)
    wait_until(socket.exists, "redis to listen")
    recording = record("-U", "-F", RATE, "-p", server.pid)
    subprocess.run(["redis-benchmark", "-s", socket, "-n", "150000", "-P", "16", "-r", "100000",
                    "-t", "set,zadd,lpush", "-q"],
                   check=True, capture_output=True, timeout=PATIENCE)
    profile = recording.stop().profile
    assert_complete(profile)
    assert profile.share(lambda entry: re.search("aeMain", str(entry.frames))) > 0.8
