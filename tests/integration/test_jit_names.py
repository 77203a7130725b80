"""JIT code gets its names from perf maps, and only from those that may be believed."""

import os
import shutil
import stat
import subprocess
import sys
import time
from pathlib import Path

import pytest

from harness import PATIENCE, RATE, cprof, wait_until, workload

A, B, C = 0x20000000, 0x20000100, 0x20000200
USER = 54321

# What these test is in user space, and the same on every kernel.
any_kernel = pytest.mark.host_only


def line(start, name, size=0x100):
    return f"{start:x} {size:x} {name}\n"


def tell(process, order):
    process.stdin.write(order + "\n")
    return process.stdout.readline().strip()


def in_container(*command):
    """The command as pid 1, with a /tmp that is gone when it is. The build may lie below /tmp."""
    return ["unshare", "--pid", "--mount", "--fork", "--kill-child", "sh", "-c",
            'cd "${0%/*}" && mount -t tmpfs tmpfs /tmp && exec "./${0##*/}" "$@"', *command]


class Jit:
    """The jit workload, and the place of its map."""

    def __init__(self, spawn, name="jit", args=(), contained=False):
        command = [workload(name), *args]
        self.process = spawn(*(in_container(*command) if contained else command))
        self.in_file = int(self.process.stdout.readline(), 16)
        self.pid = self.process.pid
        self.map = Path(f"/tmp/perf-{self.pid}.map")
        if contained:
            self.pid = int(subprocess.check_output(["pgrep", "-P", str(self.pid)]))
            self.map = Path(f"/proc/{self.pid}/root/tmp/perf-1.map")
        self.map.unlink(missing_ok=True)

    def write(self, *lines, mode="a"):
        with open(self.map, mode, newline="") as file:
            file.write("".join(lines))

    def run(self, *addresses):
        for address in addresses:
            assert tell(self.process, f"run {address} 0.15") == "done"

    def become(self, uid):
        assert tell(self.process, f"user {uid}") == "done"

    def end(self):
        self.process.stdin.close()
        assert self.process.wait(PATIENCE) == 0


@pytest.fixture
def start_jit(spawn):
    started = []

    def start(*args, **options):
        started.append(Jit(spawn, *args, **options))
        return started[-1]

    yield start
    for jit in started:
        Path(f"/tmp/perf-{jit.pid}.map").unlink(missing_ok=True)


@pytest.fixture
def jit(start_jit):
    return start_jit()


@pytest.fixture
def watch(record):
    return lambda jit, *args: record("-p", jit.pid, "-F", RATE, "-U", *args)


@pytest.fixture
def profile_of(watch):
    def run(jit, *addresses):
        recording = watch(jit)
        jit.run(*addresses)
        return recording.stop()
    return run


def jit_leaves(profile):
    """The names that the generated code got, with "?" for a bare address."""
    leaves = {entry.leaf for entry in profile if entry.frames}
    return {"?" if leaf.startswith("0x20000") else leaf
            for leaf in leaves if leaf.startswith(("0x20000", "jit:"))}


def warnings_about(jit, result):
    return [text for text in result.err.splitlines() if "warning" in text and jit.map.name in text]


def await_leaf(recording, leaf):
    wait_until(lambda: any(interval.at(leaf) for interval in recording.so_far()), leaf)


def test_jit_code_is_named_and_its_stack_goes_on_into_native_code(jit, profile_of):
    jit.write(line(A, "jit:*hot /app/a b.js:4"))
    result = profile_of(jit, A)
    hot = result.profile.at("jit:*hot /app/a b.js:4")
    assert jit_leaves(result.profile) == {"jit:*hot /app/a b.js:4"}
    assert hot.share(lambda entry: entry.complete and entry.names[1] == "call_code") > 0.9
    assert all(0 <= int(entry.frames[0].rsplit("+")[-1]) < 24 for entry in hot)
    assert not warnings_about(jit, result)


def test_a_containers_map_serves_after_the_container_is_gone(start_jit, watch):
    jit = start_jit(contained=True)
    recording = watch(jit)
    jit.run(A, A, A, A)
    jit.write(line(A, "jit:written_at_exit"))
    jit.end()
    assert jit_leaves(recording.wait().profile) == {"jit:written_at_exit"}


def test_a_containers_tmp_can_be_unmounted_and_the_names_stay(start_jit, watch):
    jit = start_jit(contained=True)
    jit.write(line(A, "jit:hot"))
    recording = watch(jit, "-i", "200ms")
    jit.run(A)
    recording.catch_up()
    subprocess.run(["nsenter", "--mount", "--target", str(jit.pid), "umount", "/tmp"], check=True)
    before = recording.catch_up()
    jit.run(A)
    assert jit_leaves(sum(recording.stop().intervals[before:], [])) == {"jit:hot"}


def test_a_container_that_has_ended_is_let_go_before_the_interval_ends(start_jit, record):
    def is_held():
        return f"ino:\t{namespace}\n" in recording.descriptor_facts()

    jit, other = start_jit(contained=True), start_jit()
    namespace = os.stat(f"/proc/{jit.pid}/ns/mnt").st_ino
    recording = record("-p", f"{jit.pid},{other.pid}", "-F", RATE, "-U")
    wait_until(lambda: jit.run(A) or is_held(), "cprof to hold the container's mounts")
    jit.write(line(A, "jit:written_at_exit"))
    jit.end()
    wait_until(lambda: not is_held(), "cprof to let go of them")
    assert jit_leaves(recording.stop().profile) == {"jit:written_at_exit"}


@any_kernel
def test_the_map_serves_a_process_that_was_gone_at_once(record, start_jit):
    recording = record("-p", os.getpid(), "--children", "-F", RATE, "-U")
    jit = start_jit()
    jit.write(line(A, "jit:brief"))
    tell(jit.process, f"run {A} 0.02")
    jit.end()
    assert jit_leaves(recording.stop().profile) == {"jit:brief"}


@any_kernel
def test_the_map_names_code_in_a_memfd(start_jit, profile_of):
    jit = start_jit(args=["memfd"])
    jit.write(line(A, "jit:in_memfd"))
    assert jit_leaves(profile_of(jit, A).profile) == {"jit:in_memfd"}


@any_kernel
@pytest.mark.parametrize("name, leaf", [("jit-stripped", "jit:builtin"), ("jit", "in_file")])
def test_the_map_names_code_in_a_file_where_no_elf_symbol_does(start_jit, profile_of, name, leaf):
    jit = start_jit(name)
    jit.write(line(jit.in_file, "jit:builtin", 0x40))
    assert profile_of(jit, jit.in_file).profile.share(lambda entry: entry.leaf == leaf) > 0.8


@any_kernel
def test_the_newest_entry_wins_and_an_enclosing_one_covers_the_rest(jit, profile_of):
    jit.write(line(A, "jit:replaced"), line(A, "jit:outer", 0x300), line(B - 8, "jit:inner", 0x80))
    profile = profile_of(jit, A, B, C).profile
    assert jit_leaves(profile) == {"jit:outer", "jit:inner"}
    offsets = {int(entry.frames[0].rsplit("+")[-1]) // 0x100 for entry in profile.at("jit:outer")}
    assert offsets == {0, 2}


@any_kernel
def test_a_map_that_appears_late_names_the_samples_not_yet_written(jit, watch):
    recording = watch(jit)
    jit.run(A, B)
    jit.write(line(A, "jit:late"), line(B, "jit:half_a_line")[:-5])
    assert jit_leaves(recording.stop().profile) == {"jit:late", "?"}


@any_kernel
@pytest.mark.parametrize("change", ["append", "rewrite", "replace"])
def test_a_reused_address_has_its_new_name_in_later_intervals(jit, watch, change):
    jit.write(line(A, "jit:old"), line(B, "jit:two"))
    recording = watch(jit, "-i", "200ms")
    jit.run(A)
    await_leaf(recording, "jit:old")
    before = recording.catch_up()
    if change == "replace":
        jit.map.unlink()
    jit.write(line(A, "jit:new"), line(C, "jit:six"), mode="a" if change == "append" else "w")
    jit.run(A, B)
    intervals = recording.stop().intervals
    assert jit_leaves(sum(intervals[:before], [])) == {"jit:old"}
    assert jit_leaves(sum(intervals[before:], [])) == {
        "jit:new", "jit:two" if change == "append" else "?"}


@any_kernel
def test_every_spelling_reads_as_a_clean_file_and_junk_is_counted(jit, profile_of):
    jit.write(f"\r\nSTART SIZE NAME\r\n0x{A:016X} 0x00FF jit:a b\r\n\n", "\0\0\n",
              f"{B:x}\tfF\tjit:c \n", f"{C:x} junk\n")
    result = profile_of(jit, A, B, C)
    assert jit_leaves(result.profile) == {"jit:a b", "jit:c", "?"}
    [warning] = warnings_about(jit, result)
    assert "3 junk lines" in warning


@any_kernel
def test_a_last_line_that_its_process_never_finished_gets_a_warning(jit, watch):
    jit.write(line(A, "jit:unfinished").strip())
    recording = watch(jit)
    jit.run(A)
    jit.end()
    result = recording.wait()
    [warning] = warnings_about(jit, result)
    assert jit_leaves(result.profile) == {"?"} and "newline" in warning


@any_kernel
def test_a_missing_map_is_explained_in_the_summary(jit, profile_of):
    result = profile_of(jit, A)
    assert jit_leaves(result.profile) == {"?"}
    assert str(jit.map) in result.err and not warnings_about(jit, result)


@any_kernel
def test_the_map_of_the_program_before_an_exec_names_nothing_after_it(jit, watch):
    jit.write(line(A, "jit:before_exec"))
    time.sleep(0.3)
    recording = watch(jit)
    tell(jit.process, "exec")
    jit.run(A)
    assert jit_leaves(recording.stop().profile) == {"?"}


@any_kernel
@pytest.mark.parametrize("seconds", [0, 600])
def test_the_summary_says_when_a_jvms_map_is_far_from_its_samples(
        start_jit, profile_of, tmp_path, seconds):
    jit = start_jit(shutil.copy(workload("jit"), tmp_path / "libjvm.so"))
    jit.write(line(A, "jit:hot"))
    os.utime(jit.map, (time.time() + seconds,) * 2)
    result = profile_of(jit, A)
    assert jit_leaves(result.profile) == {"jit:hot"}
    assert ("may be misnamed" in result.err) == bool(seconds)


def make_stale(jit):
    os.utime(jit.map, (time.time() - 60,) * 2)


def make_symlink(jit):
    jit.map.symlink_to(jit.map.rename(jit.map.with_name("secret")))


def make_special(kind):
    def make(jit):
        jit.map.unlink()
        os.mknod(jit.map, kind | 0o644, os.makedev(1, 5))
    return make


def make_private(jit):
    jit.map.chmod(0o600)
    jit.become(USER)


@any_kernel
@pytest.mark.parametrize("spoil, reason", [
    (make_stale, "earlier process"),
    (make_symlink, "symlink"),
    (make_special(stat.S_IFIFO), "not a regular file"),
    (make_special(stat.S_IFCHR), "not a regular file"),
    (lambda jit: os.link(jit.map, jit.map.with_name("secret")), "hard links"),
    (lambda jit: os.chown(jit.map, USER, USER), "neither to the process's user nor to root"),
    (make_private, "may not be able to read it"),
    (lambda jit: os.truncate(jit.map, 1 << 40), "256 MiB"),
], ids=["stale", "symlink", "fifo", "device", "hard-link", "other-user", "private", "huge"])
def test_a_map_that_may_not_be_believed_gets_one_warning_and_names_nothing(
        start_jit, profile_of, spoil, reason):
    jit = start_jit(contained=True)
    jit.write(line(A, "jit:secret"))
    spoil(jit)
    result = profile_of(jit, A)
    assert jit_leaves(result.profile) == {"?"}
    [warning] = warnings_about(jit, result)
    assert reason in warning


@any_kernel
@pytest.mark.parametrize("owner, mode", [(USER, 0o600), (0, 0o644)])
def test_a_users_process_is_named_by_its_own_map_or_by_roots(jit, profile_of, owner, mode):
    jit.write(line(A, "jit:trusted"))
    os.chown(jit.map, owner, owner)
    jit.map.chmod(mode)
    jit.become(USER)
    assert jit_leaves(profile_of(jit, A).profile) == {"jit:trusted"}


# Covers /tmp with a FUSE file system whose server never speaks.
HANG_TMP = """
import ctypes, os, sys
options = f"fd={os.open('/dev/fuse', os.O_RDWR)},rootmode=40000,user_id=0,group_id=0,allow_other"
print(ctypes.CDLL(None).mount(b"mute", b"/tmp", b"fuse", 0, options.encode()), flush=True)
sys.stdin.read()
"""


@pytest.mark.guest_only
def test_a_tmp_that_does_not_answer_costs_only_the_names_in_its_map(start_jit, spawn, record):
    subprocess.run(["modprobe", "fuse"], check=True)
    hung, sound = start_jit(contained=True), start_jit()
    server = spawn("nsenter", "--mount", "--target", hung.pid, sys.executable, "-c", HANG_TMP)
    assert server.stdout.readline() == "0\n"
    sound.write(line(B, "jit:sound"))
    recording = record("-p", f"{hung.pid},{sound.pid}", "-F", RATE, "-U")
    hung.run(A)
    sound.run(B)
    result = recording.stop()
    assert jit_leaves(result.profile) == {"?", "jit:sound"}
    assert result.profile.under("call_code").total > result.profile.total / 2
    [warning] = warnings_about(hung, result)
    assert "does not answer" in warning


HOT_JS = """
function hotLeaf(n) { let x = 1; for (let i = 0; i < n; i++) x = (x * 31 + i) | 0; return x; }
function caller() { return hotLeaf(1e6); }
while (process.cpuUsage().user < 1.5e6) caller();
"""


@pytest.mark.host_only
def test_node_in_a_container_that_is_gone_shows_its_hot_function():
    result = cprof("-F", RATE, "--", *in_container(
        shutil.which("node"), "--perf-basic-prof", "--no-turbo-inlining",
        "--no-logfile-per-isolate", "--logfile=/tmp/v8.log", "-e", HOT_JS))
    node = result.profile.of("node")
    assert node.share(lambda entry: "hotLeaf" in (entry.leaf or "")) > 0.5
    assert node.share(lambda entry: entry.complete) >= 0.95


HOT_JAVA = """
public class Hot {
    static long leaf(long x) {
        for (int i = 0; i < 100000; i++) x = x * 31 + (x >> 7);
        return x;
    }
    public static void main(String[] args) throws Exception {
        long x = 1;
        do {
            for (int i = 0; i < 6000; i++) x = leaf(x);
            System.out.println(x);
        } while (System.in.read() >= 0);
    }
}
"""


@pytest.mark.host_only
@pytest.mark.parametrize("runtimes", ["java", "none"])
def test_a_jvm_whose_map_jcmd_writes_during_the_run_shows_its_hot_method(runtimes, spawn, record,
                                                                         tmp_path):
    (tmp_path / "Hot.java").write_text(HOT_JAVA)
    java = spawn("java", "-XX:+PreserveFramePointer", "-XX:+UseSerialGC",
                 "-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,Hot::leaf",
                 tmp_path / "Hot.java")
    assert java.stdout.readline()
    recording = record("-p", java.pid, "-F", RATE, "--runtimes", runtimes)
    assert tell(java, "")
    try:
        subprocess.run(["jcmd", str(java.pid), "Compiler.perfmap"], check=True, timeout=PATIENCE)
        profile = recording.stop().profile
    finally:
        Path(f"/tmp/perf-{java.pid}.map").unlink(missing_ok=True)
    assert profile.share(lambda entry: entry.leaf == "long Hot.leaf(long)") > 0.5
    assert profile.share(lambda entry: entry.complete) >= 0.95


@pytest.mark.host_only
def test_an_unread_jvm_without_frame_pointers_gets_short_stacks_and_not_ones_with_gaps(
        spawn, record, tmp_path):
    (tmp_path / "Hot.java").write_text(HOT_JAVA)
    java = spawn("java", "-XX:+UseSerialGC", tmp_path / "Hot.java")
    assert java.stdout.readline()
    recording = record("-U", "-p", java.pid, "-F", RATE, "--runtimes", "none")
    assert tell(java, "")
    result = recording.stop()
    compiled = result.profile.where(lambda entry: str(entry.leaf).startswith("0x"))
    assert compiled.total > 0.5 * result.profile.total
    assert {tuple(entry.frames[1:]) for entry in compiled} == {("[truncated]",)}
    assert "-XX:+PreserveFramePointer" in result.err
