"""A fault that passes leaves nothing behind, and one that lasts is called by its name."""

import re
import signal
import sys

import pytest

from faults import (BUSY_NODE, NODE, await_interval, is_truncated, is_whole_under, serve_by_fuse,
                    signal_indexer)
from harness import PATIENCE, RATE, cprof, say, wait_until, workload
from native import hottest, ready, run, shell, work

pytestmark = pytest.mark.host_only


def node_is_whole(interval):
    complete = interval.where(lambda entry: entry.complete)
    return complete.total > 0.95 * interval.total and complete.under("__libc_start_main")


@pytest.mark.parametrize("helper", ["cprof-sandbox", "cprof-worker"])
def test_one_kill_of_a_helper_costs_no_name(spawn, record, tmp_path, helper):
    node = spawn(NODE, *BUSY_NODE)
    recording = record("-U", "-i", "200ms", "--pid", node.pid, "--cache-dir", tmp_path)
    wait_until(lambda: signal_indexer(recording.process.pid, signal.SIGKILL, helper), "a sandbox")
    await_interval(recording, node_is_whole)
    result = recording.stop()
    assert not re.search("damaged|gone|could not be read", result.err)


@pytest.mark.parametrize("helper", ["cprof-sandbox", "cprof-worker"])
def test_many_kills_are_told_and_then_forgotten(spawn, record, tmp_path, helper):
    node = spawn(NODE, *BUSY_NODE)
    recording = record("-U", "-i", "200ms", "--pid", node.pid, "--cache-dir", tmp_path)

    def kill_until_told():
        signal_indexer(recording.process.pid, signal.SIGKILL, helper)
        return f"{helper} was killed" in recording.warnings()

    wait_until(kill_until_told, "the warning")
    await_interval(recording, node_is_whole)
    assert not re.search("damaged|gone", recording.stop().err)


def test_an_index_that_went_without_lines_is_not_kept(spawn, record, tmp_path):
    shell(r"""
        awk 'BEGIN { while (i++ < 150000) print "f" i ": ret\n.type f" i ", STT_FUNC" }' \
            >many.s
        echo 'int main(void) { for (;;); }' >main.c
        cc -g -Wl,-z,noexecstack main.c many.s -o program""", tmp_path)
    process = spawn(tmp_path / "program")
    options = ["-U", "--lines", "-i", "200ms", "--pid", process.pid, "--cache-dir", tmp_path / "c"]
    recording, killed = record(*options), set()

    def has_lines(interval):
        return all("main.c:1" in entry.frames[0] for entry in interval)

    while len(killed - {None}) < 2:
        killed.add(signal_indexer(recording.process.pid, signal.SIGKILL))
    await_interval(recording, has_lines)
    assert "damaged" not in recording.stop().err
    assert has_lines(cprof(*options, "-d", "300ms").profile)


def test_a_program_on_fuse_has_names(spawn, tmp_path):
    _, enter = serve_by_fuse(spawn, tmp_path, workload("named"))
    assert hottest(run(*enter, tmp_path / "program").profile) == "hot_one"


@pytest.mark.parametrize("mode, program, function", [("cpu", ["split", PATIENCE], "main"),
                                                     ("offcpu", ["named"], "main")])
def test_names_come_back_with_the_file_system(spawn, record, tmp_path, mode, program, function):
    """In off-CPU mode, the one wait goes on through it all."""
    server, enter = serve_by_fuse(spawn, tmp_path, workload(program[0]))
    process = spawn(*enter, tmp_path / "program", *program[1:])
    wait_until(lambda: "libc" in shell(f"grep -q /program /proc/{process.pid}/maps &&"
                                       f"cat /proc/{process.pid}/maps || true", "/"))
    shell(f"{' '.join(enter)} cat {tmp_path}/program >/dev/null", "/")
    server.send_signal(signal.SIGSTOP)
    try:
        recording = record("-U", "--mode", mode, "-i", "200ms", "--pid", process.pid)
        await_interval(recording, is_truncated)
    finally:
        server.send_signal(signal.SIGCONT)
    await_interval(recording, is_whole_under(function))
    assert "not read in time" in recording.stop().err


@pytest.mark.parametrize("mode, function", [("cpu", "keep_spinning"), ("offcpu", "keep_sleeping")])
def test_a_process_that_holds_its_memory_locked_holds_up_nobody(spawn, record, tmp_path, mode,
                                                                function):
    server, enter = serve_by_fuse(spawn, tmp_path, workload("named"))
    wedged = ready(spawn(*enter, workload("wedge"), tmp_path / "program"))
    sound = spawn(*(["split", PATIENCE] if mode == "cpu" else ["named"]),
                  env={"PATH": workload("")})
    server.send_signal(signal.SIGSTOP)
    try:
        say(wedged)
        wait_until(lambda: "fuse_vma_close" in shell(f"cat /proc/{wedged.pid}/stack", "/"))
        recording = record("-U", "--mode", mode, "-i", "200ms", "--pid",
                           f"{wedged.pid},{sound.pid}")
        await_interval(recording, is_whole_under("main"), "split" if mode == "cpu" else "named")
        await_interval(recording, is_truncated, "wedge")
    finally:
        server.send_signal(signal.SIGCONT)
    await_interval(recording, lambda one: one.where(lambda entry: entry.complete).under(function),
                   "wedge")
    assert "whose mappings were not read in time" in recording.stop().err


def test_root_is_told_what_keeps_it_out_of_a_users_fuse_mount(spawn, record):
    folder = "/mnt"
    _, enter = serve_by_fuse(spawn, folder, workload("named"), 65534)
    process = ready(spawn(*enter, "setpriv", "--reuid=65534", "--regid=65534", "--clear-groups",
                          f"{folder}/program"))
    recording = record("-U", "-F", RATE, "--pid", process.pid)
    work(process)
    for text in recording.stop().err, cprof("doctor", "--pid", process.pid).out:
        assert "allow_other" in text and not re.search("as root|with sudo", text)


def test_a_limit_that_stops_the_reading_of_mappings_is_named(spawn):
    process = spawn(workload("split"), PATIENCE)
    result = cprof("-d", "300ms", "--pid", process.pid, prefix=["prlimit", "--fsize=0"])
    assert re.search(rf"/proc/{process.pid}/maps.*ulimit -f", result.err)


def test_a_limit_on_the_size_of_files_is_not_blamed_on_the_program():
    result = run(workload("named"), options=["--cache-dir", "none"],
                 prefix=["prlimit", "--fsize=51200"])
    assert "ulimit -f" in result.err and not re.search("too large|damaged", result.err)


@pytest.mark.parametrize("name", ["runsc-memory", "other"])
def test_code_behind_an_elf_header_is_blamed_on_its_process(tmp_path, name):
    """gVisor runs programs from one memfd, which happens to begin with an ELF file."""
    shell("echo 'void f(long n) { while (n--) __asm__ volatile(\"\"); }' | cc -O1 -xc -c - -o f.o;"
          "objcopy -O binary -j .text f.o code", tmp_path)
    result = run(sys.executable, "-c", f"""if True:
        import ctypes, mmap, os
        memory = os.memfd_create({name!r})
        os.write(memory, open({workload("named")!r}, "rb").read())
        os.pwrite(memory, open("code", "rb").read(), 1 << 20)
        code = mmap.mmap(memory, 0, mmap.MAP_PRIVATE, 7, offset=1 << 20)
        address = ctypes.addressof(ctypes.c_char.from_buffer(code))
        ctypes.CFUNCTYPE(None, ctypes.c_long)(address)(3_000_000_000)""", cwd=tmp_path)
    assert re.search(r"of stacks end .*\(pid [1-9]", result.err)
    assert "/tmp/perf-0.map" not in result.err
    assert ("gVisor" in result.err) == (name == "runsc-memory")


def test_waits_are_not_told_to_lower_the_frequency():
    result = cprof("--mode", "offcpu", "--buffer-size", "4K", "--", "sh", "-c", "sleep 0.1; true")
    assert "raise --buffer-size" in result.err and "--frequency" not in result.err
