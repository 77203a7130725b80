"""The exact callers in each place that is hard to unwind from."""

import ctypes
import os
import platform
import re
import shlex
from pathlib import Path

import pytest

from harness import PATIENCE, RATE, cprof, gather, read_metrics, wait_until, workload

ARM64 = platform.machine() == "aarch64"
SECONDS = 0.25
ANY = r"[^;]+"
# The C library's own names for these depend on whether its debug symbols are installed.
MAIN = rf"main;{ANY};__libc_start_main[^;]*;_start"
THREAD = rf"thread_main;{ANY};{ANY}"
JIT = "0x[0-9a-f]+"


def profile_of(program, place, *options, depth=1):
    return cprof("-U", "-F", RATE, *options, "--", program, place, SECONDS, depth).profile


def assert_callers(profile, function, callers):
    """Every whole stack that holds the function goes on with exactly these callers, to the root.

    One sample may be marked as cut short: it can fall in a page fault on the stack itself.
    """
    stacks = profile.under(function)
    whole = stacks.where(lambda entry: entry.complete)
    assert whole.total >= max(5, stacks.total - 1), profile.stacks()
    for entry in whole:
        outer = ";".join(entry.names[entry.names.index(function) + 1:])
        assert re.fullmatch(callers, outer), entry.frames


PLACES = {
    "signal": f"handler;{ANY};interrupted;in_signal;{MAIN}",
    "altstack": f"handler;{ANY};interrupted;in_altstack;{MAIN}",
    "nested": f"handler;{ANY};interrupted;outer_handler;{ANY};{ANY};in_nested;{MAIN}",
    "alloca": f"in_alloca;{MAIN}",
    "realigned": f"in_alloca;in_realigned;{MAIN}",
    "megabyte": f"in_megabyte;{MAIN}",
    "assembly": f"assembly;in_assembly;{MAIN}",
    "thread": THREAD,
    "orphan": THREAD,
    "context": f"coroutine;{ANY}",
    "fiber": "fiber",
    "vfork": f"in_vfork;{MAIN}",
    "jit": f"{JIT};between;{JIT};in_jit;{MAIN}",
    "python": rf"\[python\];_PyEval_EvalFrameDefault;{JIT};in_python;{MAIN}",
    "loader": f"before_start;{ANY};{ANY}",
}
OTHER_BUILDS = {"static-signal": "-static", "static-thread": "-static",
                "debug-realigned": "-debugframe"}

# By the name that the process gets: the variant of the program, and the place with any depth.
RUNS = {
    **{place: ("", place) for place in [*PLACES, "kernel", "clone", "scratch", "zeroed"]},
    # A frame record on arm64 does not tell where its frame ends, so the caller needs one too.
    **{place: ("-fp", place) for place in ["jit", "python"] if ARM64},
    **{name: (variant, name.split("-")[1]) for name, variant in OTHER_BUILDS.items()},
    "lazy": ("-lazy", "plt"),
    "900": ("", "recursion", 900),
    "20000": ("", "recursion", 20000),
}


@pytest.fixture(scope="module")
def everything(tmp_path_factory):
    """One profile of all runs, since an emulated guest takes seconds to start each."""
    folder, script = tmp_path_factory.mktemp("places"), "set -e"
    for name, (variant, place, *depth) in RUNS.items():
        (folder / name).symlink_to(workload("places" + variant))
        script += "\n" + "LD_BIND_NOT=1 " * (name == "lazy")
        script += shlex.join(map(str, [folder / name, place, SECONDS, *depth]))
    return cprof("-F", RATE, "--", "sh", "-c", script).profile


@pytest.mark.parametrize("name", [*PLACES, *OTHER_BUILDS])
def test_a_stack_has_its_exact_callers(everything, name):
    assert_callers(everything.of(name), "leaf", PLACES[RUNS[name][1]])


def test_the_first_samples_of_a_process_are_whole_too(everything):
    stacks = everything.where(lambda entry: entry.comm in [*PLACES, *OTHER_BUILDS]).under("leaf")
    assert stacks.where(lambda entry: not entry.complete).total < len(PLACES) / 4


def test_a_return_address_of_zero_is_no_root_in_a_function_that_returns(everything):
    stacks = everything.of("zeroed").under("in_zeroed").at("leaf").stacks()
    assert set(stacks) == {("leaf", "in_zeroed", "[truncated]")}


@pytest.mark.parametrize("program", ["places", "places-lld"])
def test_a_plt_stub_has_its_caller(program):
    stub = "__errno_location@plt"
    profile = gather(lambda: cprof("-U", "-F", RATE, "--", workload(program), "plt", 1).profile,
                     lambda so_far: so_far.at(stub).total > 5)
    assert_callers(profile, stub, f"in_plt;{MAIN}")
    assert_callers(profile, "in_plt", MAIN)


def test_assembly_that_keeps_its_frame_in_a_scratch_register_has_its_callers(everything):
    assert_callers(everything.of("scratch"), "helper", f"scratch;in_scratch;{MAIN}")


def test_the_vdso_has_its_callers():
    """It is not always the leaf: for a clock that it can't read, it calls the kernel."""
    def is_inside(entry):
        return any(re.search("__vdso_|__kernel_clock|vdso.*@", name) for name in entry.names)

    inside = gather(lambda: cprof("-F", RATE, "--", workload("places"), "vdso", 1).profile.where(
        is_inside), lambda so_far: so_far.total > 20)
    assert_callers(inside, "in_vdso", MAIN)
    assert all("in_vdso" in entry.names for entry in inside if entry.complete)
    assert inside.where(lambda entry: not entry.complete).total <= 1


def test_lazy_binding_has_its_caller(everything):
    profile = everything.of("lazy")
    assert_callers(profile, "in_plt", MAIN)
    # Below the trampoline, which keeps its frame in another register, is the look-up itself.
    assert profile.under("in_plt").share(lambda entry: entry.names.index("in_plt") >= 2) > 0.05
    assert profile.share(lambda entry: entry.complete) > 0.95


def test_a_sample_in_the_kernel_has_both_halves(everything):
    profile = everything.of("kernel")
    assert_callers(profile, "in_kernel", MAIN)
    assert profile.under("vfs_read").under("in_kernel").total >= 5


def test_a_new_thread_does_not_get_its_creators_stack(everything):
    profile = everything.of("clone")
    assert_callers(profile, "in_clone", MAIN)
    assert profile.share(lambda entry: entry.complete) > 0.95
    assert not profile.under("ret_from_fork").under("main")


def test_a_recursion_900_deep_comes_out_frame_for_frame(everything):
    assert_callers(everything.of("900"), "leaf", f"(pong;ping;){{450}}in_recursion;{MAIN}")


def test_a_recursion_20000_deep_is_marked(everything):
    """Snapshots are rationed, so one that is this large can be cut short sooner."""
    frames = ("leaf", *["pong", "ping"] * 511, "pong")
    stacks = everything.of("20000").at("leaf").stacks()
    assert (*frames, "[truncated]") in stacks
    assert all(stack == (*frames[:len(stack) - 1], "[truncated]") for stack in stacks)


def test_the_loaders_first_instruction_is_a_root(spawn):
    # A process that asks to be traced stops there.
    process = spawn(workload("split"), preexec_fn=lambda: ctypes.CDLL(None).ptrace(0, 0, 0, 0))
    os.waitpid(process.pid, 0)
    (entry,) = cprof("--mode", "offcpu", "-U", "-d", 0.1, "--pid", process.pid).profile
    assert len(entry.frames) == 1 and entry.complete


@pytest.mark.host_only
def test_a_process_is_unwound_whose_main_thread_exited_before_cprof_started(spawn):
    pid = spawn(workload("places"), "orphan", PATIENCE).pid
    wait_until(lambda: ") Z " in Path(f"/proc/{pid}/stat").read_text(), "the main thread to exit")
    assert_callers(cprof("-U", "-F", RATE, "-d", 0.5, "-p", pid).profile, "leaf", THREAD)


@pytest.mark.host_only
def test_stacks_that_are_cut_short_are_counted_by_cause(tmp_path):
    profile = profile_of(workload("places"), "recursion", "--metrics", tmp_path / "m", depth=2000)
    counts = read_metrics(tmp_path / "m")
    too_deep = profile.where(lambda entry: len(entry.frames) == 1025).total
    assert counts['cprof_samples_truncated_total{cause="too_deep"}'] == too_deep > 0
    assert profile.under("[truncated]").total == sum(
        count for name, count in counts.items() if name.startswith("cprof_samples_truncated"))


def test_unwind_fp_follows_frame_pointers_and_no_tables():
    with_pointers = profile_of(workload("places-fp"), "realigned", "--unwind", "fp").at("leaf")
    without = profile_of(workload("places"), "megabyte", "--unwind", "fp").at("leaf")
    assert with_pointers.share(lambda entry: entry.names[1] == "in_alloca") > 0.9
    assert without.total and not without.under("in_megabyte")
    # On arm64 the chain passes over the program, and goes on in the C library.
    assert ARM64 or without.share(lambda entry: entry.complete) == 0
