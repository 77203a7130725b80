"""Native code gets its own names, wherever its file is and whatever built it."""

import ctypes
import os
import re
import shutil
import signal
from pathlib import Path

import pytest

from harness import RATE, ROOT, gather, wait_until, workload
from native import ROUND_SAMPLES, attach, copy, hottest, ready, run, shell, work

IN_OPEN = 0x20


def assert_named(profile, leaf="hot_one"):
    assert not profile.under("hot_two" if leaf == "hot_one" else "hot_one")
    assert profile.at(leaf).total > ROUND_SAMPLES / 4
    assert profile.at(leaf).share(lambda entry: entry.names[1:2] == ["main"]) > 0.9


@pytest.mark.host_only
@pytest.mark.parametrize("name", ["named", "named-lld"])
def test_programs_of_either_linker(name):
    assert_named(run(workload(name)).profile)


@pytest.mark.host_only
def test_a_path_with_spaces_and_a_misleading_end(spawn, record, tmp_path):
    program = copy("named", tmp_path / "a b" / "my  program (deleted)")
    assert_named(attach(record, ready(spawn(program))).profile)


def test_a_deleted_program(spawn, record, tmp_path):
    process = ready(spawn(copy("named", tmp_path / "program")))
    (tmp_path / "program").unlink()
    assert_named(attach(record, process).profile)


@pytest.mark.host_only
def test_a_replaced_program_keeps_its_own_names(spawn, record, tmp_path):
    process = ready(spawn(copy("named", tmp_path / "program")))
    recording = record("-U", "-F", RATE, "--pid", process.pid)
    copy("named-other", tmp_path / "new").rename(tmp_path / "program")
    work(process)
    assert_named(recording.stop().profile)


def test_a_file_that_is_overwritten_between_runs_gets_each_run_s_names(tmp_path):
    script = 'for i in 1 2 3; do ./one; done; cat "$0" >one; ./two'
    os.link(copy("named", tmp_path / "one"), tmp_path / "two")
    profile = run("sh", "-c", script, workload("named-other"), cwd=tmp_path).profile
    assert_named(profile.of("one"))
    assert_named(profile.of("two"), "hot_two")


def test_a_program_in_a_memfd(spawn, record):
    with open(os.memfd_create("program"), "wb") as memory, open(workload("named"), "rb") as file:
        shutil.copyfileobj(file, memory)
        memory.flush()
        process = ready(spawn(f"/proc/self/fd/{memory.fileno()}", pass_fds=[memory.fileno()]))
    assert_named(attach(record, process).profile)


def test_a_mount_namespace_s_file_and_not_the_host_s_at_that_path(tmp_path):
    copy("named-other", tmp_path / "program")
    script = 'mount -t tmpfs none "$0" && cp "$1" "$0/program" && exec "$0/program"'
    assert_named(run("unshare", "-m", "sh", "-c", script, tmp_path, workload("named")).profile)


@pytest.mark.parametrize("before, attached", [("true", False), ("chmod +x merged/program", False),
                                              ("chmod +x merged/program", True)],
                         ids=["lower", "copied_up", "attached"])
def test_a_program_on_overlayfs(spawn, record, tmp_path, before, attached):
    copy("named", tmp_path / "lower" / "program")
    script = f"""mkdir top merged && mount -t tmpfs none top && mkdir top/upper top/work &&
        mount -t overlay none -o lowerdir=lower,upperdir=top/upper,workdir=top/work merged &&
        {before} && exec merged/program"""
    command = ["unshare", "-m", "sh", "-c", script]
    result = (attach(record, ready(spawn(*command, cwd=tmp_path))) if attached
              else run(*command, cwd=tmp_path))
    assert_named(result.profile)


@pytest.mark.host_only  # an emulator seldom takes an interrupt in a stub
def test_a_plt_stub():
    profile = gather(lambda: run(workload("named"), "calls").profile.at("strlen@plt"), bool)
    assert profile.share(lambda entry: entry.names[1] == "call_library") == 1


def test_the_vdso():
    def in_the_vdso(entry):
        return entry.leaf in ("__vdso_clock_gettime", "__kernel_clock_gettime")

    profile = gather(lambda: run(workload("named"), "clock").profile.where(in_the_vdso), bool)
    assert profile.under("read_clock")


@pytest.mark.host_only
def test_a_stripped_function_is_one_frame_that_addr2line_takes():
    leaf = hottest(run(workload("named-stripped")).profile)
    start = re.fullmatch(r"named-stripped@(0x[0-9a-f]+)", leaf)[1]
    assert f"{int(start, 16):016x} t hot_one" in shell(f"nm {workload('named')}", "/")


@pytest.mark.host_only
@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_several_code_segments_with_different_offsets(tmp_path, linker):
    (tmp_path / "a.c").write_text("""
        #define SPIN { for (long i = 0; i < 300000000; i++) __asm__ volatile(""); }
        __attribute__((noipa)) void near(void) SPIN
        __attribute__((noipa, section(".far"))) void far(void) SPIN
        int main(void) { near(); far(); return 0; }""")
    shell(f"cc -O1 -fuse-ld={linker} -Wl,--section-start=.far=0x800040 a.c -o a", tmp_path)
    assert shell("readelf -lW a", tmp_path).count("R E") == 2
    profile = run(tmp_path / "a").profile.under("main")
    assert profile.at("near") and profile.at("far")
    assert profile.share(lambda entry: entry.leaf in ("near", "far")) > 0.95


@pytest.mark.host_only
@pytest.mark.parametrize("flags", ["", "-static-pie"], ids=["shared", "static-pie"])
def test_an_alias_goes_by_the_name_that_the_programmer_wrote(tmp_path, flags):
    (tmp_path / "a.c").write_text("""#include <stdlib.h>
        int main(void) { for (int i = 0; i < 10000000; i++) free(malloc(8)); }""")
    shell(f"cc -fno-builtin {flags} a.c -o a", tmp_path)
    profile = gather(lambda: run(tmp_path / "a").profile, lambda so_far: so_far.total > 300)
    assert profile.at("malloc") and profile.at("free")


@pytest.mark.host_only
def test_cpp_names(tmp_path):
    (tmp_path / "a.cc").write_text("""
        namespace shop { template <class T> struct Cart { __attribute__((noipa)) void total(T n) {
            for (T i = 0; i < n; i++) __asm__ volatile(""); } }; }
        int main() { shop::Cart<long>().total(300000000); }""")
    shell("g++ -O1 a.cc -o a", tmp_path)
    assert hottest(run(tmp_path / "a").profile).startswith("shop::Cart<long>::total")


@pytest.mark.host_only
@pytest.mark.parametrize("flags", ["", "-C symbol-mangling-version=v0"], ids=["default", "v0"])
def test_rust_names_have_no_hash_also_when_inlined(tmp_path, flags):
    (tmp_path / "shop.rs").write_text("""mod cart {
        #[inline(always)] fn step(n: u64) { for _ in 0..n { std::hint::spin_loop(); } }
        #[inline(never)] pub fn total() { step(20_000_000) } }
        fn main() { cart::total() }""")
    shell(f"rustc -O -g {flags} shop.rs", tmp_path)
    assert hottest(run(tmp_path / "shop").profile) == "shop::cart::total"
    frames = {frame for entry in run(tmp_path / "shop", options=["--lines"]).profile
              for frame in entry.frames}
    assert any(re.fullmatch(r"\[inlined\] shop::cart::step@.*shop\.rs:2", one) for one in frames)


GO_PROGRAM = """package main
// static __attribute__((noipa)) void in_c(void)
// { for (long i = 0; i < 300000000; i++) __asm__ volatile(""); }
import "C"
var sum int
//go:noinline
func inGo() { for i := 0; i < 200000000; i++ { sum += i } }
func main() { inGo(); C.in_c() }
"""


@pytest.mark.host_only
def test_go_has_names_when_stripped_and_its_c_parts_when_not(tmp_path, go_cache):
    (tmp_path / "a.go").write_text(GO_PROGRAM)
    shell(f"GOCACHE={go_cache} go build -o whole a.go; strip whole -o bare", tmp_path)
    whole, bare = run(tmp_path / "whole").profile, run(tmp_path / "bare").profile
    assert whole.at("main.inGo") and whole.at("in_c")
    assert bare.at("main.inGo").under("main.main").under("runtime.main")
    assert not bare.at("in_c")


@pytest.mark.host_only
def test_lines_add_inlined_frames_and_places():
    profile = run(workload("named"), options=["--lines"]).profile
    frames = max(profile, key=lambda entry: entry.count).frames
    shapes = [r"\[inlined\] spin@.*workload\.h:\d+", r"\[inlined\] spin_for@.*workload\.h:\d+",
              r"hot_one\+\d+@.*named\.c:(\d+)", r"main\+\d+@.*named\.c:(\d+)"]
    found = [re.fullmatch(shape, frame) for shape, frame in zip(shapes, frames)]
    assert all(found), frames
    source = (ROOT / "tests/workloads/named.c").read_text().splitlines()
    assert "spin_for(" in source[int(found[2][1]) - 1] and "HOT()" in source[int(found[3][1]) - 1]


@pytest.mark.host_only
def test_a_library_that_is_replaced_before_its_process_is_first_read(
        spawn, record, cgroups, tmp_path):
    first, renamed = Path(workload("libturn.so")), tmp_path / "librenamed.so"
    renamed.write_bytes(first.read_bytes().replace(b"first_work", b"other_work"))
    target, cgroup = spawn(workload("turns"), first, renamed, 1000, 300000), cgroups("turns")
    (cgroup / "cgroup.procs").write_text(str(target.pid))

    def stops_in(library):
        target.send_signal(signal.SIGSTOP)
        os.waitpid(target.pid, os.WUNTRACED)
        if library.name in Path(f"/proc/{target.pid}/maps").read_text():
            return True
        target.send_signal(signal.SIGCONT)

    wait_until(lambda: stops_in(first))
    recording = record("-U", "-F", RATE, "--cgroup", cgroup)
    recording.process.send_signal(signal.SIGSTOP)
    target.send_signal(signal.SIGCONT)
    wait_until(lambda: stops_in(renamed))
    recording.process.send_signal(signal.SIGCONT)
    profile = recording.stop().profile
    assert profile.total and not profile.under("with_first").under("other_work")


@pytest.mark.host_only
def test_more_samples_in_a_file_with_no_symbols_do_not_open_it_again(spawn, record, tmp_path):
    program, libc = copy("named-stripped", tmp_path / "program"), ctypes.CDLL(None)
    process = ready(spawn(program))
    recording = record("-U", "-F", 1000, "-i", "100ms", "--pid", process.pid)

    def work_until(samples):
        wait_until(lambda: work(process) or sum(one.total for one in recording.so_far()) >= samples)

    with open(libc.inotify_init1(os.O_NONBLOCK), "rb", buffering=0) as opens:
        assert libc.inotify_add_watch(opens.fileno(), bytes(program), IN_OPEN) > 0
        work_until(100)
        assert opens.read()
        work_until(1500)
        assert hottest(recording.stop().profile).startswith("program@0x")
        assert not opens.read()
