"""What keeps cprof from working: a run and cprof doctor name the same cause and cure."""

import os
import re
import shutil
import sys
import threading
from pathlib import Path

import pytest

from harness import SYSCTLS, cprof, sysctl, wait_until, workload


def only(*capabilities):
    return ("setpriv", "--inh-caps=-all",
            "--bounding-set=-all" + "".join(f",+{name}" for name in capabilities))


def after_mounting(command):
    return ("unshare", "--mount", "sh", "-c", f'{command} && exec "$@"', "sh")


def findings(text, verdict):
    """Each finding of that verdict, with its cure."""
    return re.findall(rf"^{verdict} +(.*(?:\n +cure: .*)?)", text, re.MULTILINE)


def assert_obstacle(prefix, *words):
    result = cprof("--cache-dir", "none", "--", "true", prefix=prefix, status=125)
    failure = findings(cprof("doctor", prefix=prefix, status=1).out, "FAILED")[0]
    for word in words:
        assert word in result.err.splitlines()[-1] and word in failure
    assert all("warning" in line for line in result.err.splitlines()[:-1])


def test_root_has_nothing_to_cure():
    result = cprof("doctor")
    assert result.err == "" and "\nProfiling works." in result.out
    # The tests may run in a container, or on a host with isolated CPUs.
    assert all(one.startswith(("processes", "CPUs")) for one in findings(result.out, "warning"))
    assert not findings(result.out, "unknown")


@pytest.mark.host_only
@pytest.mark.parametrize("prefix, words", [
    (only(), ["CAP_BPF, CAP_PERFMON"]),
    (only("bpf"), ["(CAP_PERFMON)"]),
    (only("perfmon"), ["(CAP_BPF)"]),
    # By a descriptor, since that namespace's root may not enter another user's home.
    (("sh", "-c", 'exec unshare --map-root-user /proc/self/fd/3 "$@" 3<"$0"'), ["user namespace"]),
    (("unshare", "--pid", "--fork"), ["another PID namespace", "--mount-proc"]),
    (after_mounting("mount -t tmpfs none /sys/kernel/btf"), ["BTF", "CONFIG_DEBUG_INFO_BTF"]),
    (after_mounting("mount -t tmpfs none /sys"), ["BTF", "mount -t sysfs"]),
    (after_mounting("mount --bind /etc/passwd /sys/kernel/btf/vmlinux"), ["sense of the BTF"]),
], ids=["no capability", "no perfmon", "no bpf", "user namespace", "foreign proc", "no btf",
        "no sysfs", "bad btf"])
def test_an_obstacle_is_named_with_its_cure(prefix, words):
    assert_obstacle(prefix, *words)


@pytest.mark.host_only
def test_a_pid_namespace_is_said_to_hide_the_rest_of_the_host():
    prefix = ("unshare", "--pid", "--fork", "--mount-proc")
    assert "PID namespace" in "".join(findings(cprof("doctor", prefix=prefix).out, "warning"))
    assert "warning: cprof is in a PID namespace" in cprof("-qd", "1ms", prefix=prefix).err
    assert "namespace" not in cprof("--", "true", prefix=prefix).err


def failures_below(limit, values, *args):
    """What cprof says under each value of a limit, up to the first that is enough."""
    for value in values:
        result = cprof(*args, prefix=["prlimit", f"--{limit}={value}"], status=None)
        if not result.status:
            return
        assert result.status > 0
        # 127 is from the dynamic linker.
        if result.status != 127:
            yield from findings(result.out, "FAILED") or result.err.splitlines()[-1:]
    pytest.fail("no value was enough")


@pytest.mark.host_only
@pytest.mark.parametrize("args", [["doctor"], ["--", "true"], ["--mode", "lock", "--", "true"]],
                         ids=["doctor", "cpu", "lock"])
@pytest.mark.parametrize("limit, values, words", [
    ("nofile", range(4, 100000), "Too many open files"),
    # With much less, the kernel can't map the program, and kills it.
    ("as", range(6 << 20, 1 << 32, 1 << 20), "memory.*ulimit -v")], ids=["files", "memory"])
def test_a_limit_that_is_too_low_is_what_gets_the_blame(limit, values, words, args):
    failures = list(failures_below(limit, values, *args))
    assert failures
    for text in failures:
        assert re.search(words, text, re.DOTALL) and not re.search("kernel of|mount", text)


@pytest.mark.host_only
def test_a_run_works_with_as_few_descriptors_as_doctor_accepts():
    def under(limit):
        return ["prlimit", f"--nofile={limit}"]

    limit = next(limit for limit in range(20, 100000)
                 if cprof("doctor", prefix=under(limit), status=None).status == 0)
    assert cprof("--", workload("split"), 0.2, prefix=under(limit)).profile.under("main")


@pytest.mark.host_only
def test_a_rate_above_the_kernels_limit_is_refused():
    limit = int((SYSCTLS / "perf_event_max_sample_rate").read_text())
    result = cprof("-F", limit + 1, "--", "true", status=125)
    result.assert_error(125, f"{limit} Hz", f"perf_event_max_sample_rate={limit + 1}")


@pytest.mark.host_only
def test_capabilities_that_only_names_need_are_warnings():
    prefix = only("sys_admin", "dac_override")
    warnings = "\n".join(findings(cprof("doctor", prefix=prefix).out, "warning"))
    assert "CAP_SYSLOG" in warnings and "CAP_SYS_PTRACE" in warnings
    assert "warning: without CAP_SYS_PTRACE," in cprof("--", "true", prefix=prefix).err


@pytest.mark.guest_only
def test_debians_paranoia_is_named_and_its_cure_works():
    prefix = only("bpf", "perfmon", "sys_ptrace", "dac_read_search", "checkpoint_restore", "syslog")
    with sysctl("perf_event_paranoid", 3):
        assert_obstacle(prefix, "perf_event_paranoid is 3", "kernel.perf_event_paranoid=2")
    with sysctl("perf_event_paranoid", 2):
        cprof("doctor", prefix=prefix)
        cprof("--", "true", prefix=prefix)


@pytest.mark.guest_only
def test_hidden_kernel_addresses_are_a_warning():
    with sysctl("kptr_restrict", 2):
        assert "kernel.kptr_restrict=1" in findings(cprof("doctor").out, "warning")[0]


@pytest.fixture
def running(spawn):
    """Starts a program, and gives its pid once it is at work."""
    def start(program):
        pid = spawn(program, 1000).pid
        wait_until(lambda: int(Path(f"/proc/{pid}/stat").read_text().split()[-39]) > 5, "CPU time")
        return pid

    return start


def row_of(text, name):
    return next(line for line in text.splitlines() if line.startswith("  ") and name in line)


@pytest.mark.host_only
def test_a_process_has_its_files_listed_with_their_sources(running, tmp_path):
    copy = shutil.copy(workload("split"), tmp_path / "a \033[2J")
    pid = running(copy)
    os.unlink(copy)
    text = cprof("doctor", "--pid", f"{pid},{running(workload('split-stripped'))}").out
    assert re.search(r"\.symtab.* \.eh_frame", row_of(text, "a ?[2J (deleted)"))
    assert ".symtab" not in row_of(text, "split-stripped")
    assert ".eh_frame" in row_of(text, "libc.so") and row_of(text, "[vdso]")
    assert "\033" not in text and "dbgsym" in findings(text, "warning")[-1]


@pytest.mark.host_only
def test_without_privileges_doctor_goes_as_far_as_it_can(running, spawn):
    own = spawn(*only(), "cat")
    assert own.stdin.write("\n") and own.stdout.readline()
    text = cprof("doctor", "-p", own.pid, "-p", running(workload("split")), prefix=only(),
                 status=1).out
    assert ".eh_frame" in row_of(text, "libc.so")
    assert "may not read" in findings(text, "unknown")[-1]


@pytest.mark.host_only
def test_a_pid_must_be_that_of_a_process():
    cprof("doctor", "-p", 2**31 - 1, status=1).assert_error(1, "no process 2147483647")
    results = []
    thread = threading.Thread(target=lambda: results.append(
        cprof("doctor", "-p", threading.get_native_id(), status=None)))
    thread.start()
    thread.join()
    results[0].assert_error(1, "thread", f"--pid {os.getpid()}")


JAVA = "class Wait { public static void main(String[] a) throws Exception {" \
    "System.out.println(); System.in.read(); } }"
NODE = "console.log(); process.stdin.resume()"


@pytest.mark.host_only
@pytest.mark.parametrize("command, fine, cures", [
    ([sys.executable, "-uc", "print(); input()"], "Python", []),
    (["node", "-e", NODE], "node with V8", []),
    (["node", "--perf-basic-prof", "-e", NODE], "/tmp/perf-", []),
    (["java", "Wait.java"], "JVM of Java", []),
], ids=["python", "node", "node with its flag", "java"])
def test_a_runtime_is_told_the_flags_that_it_lacks(command, fine, cures, spawn, tmp_path):
    (tmp_path / "Wait.java").write_text(JAVA)
    process = spawn(*command, cwd=tmp_path)
    assert process.stdout.readline()
    text = cprof("doctor", "--pid", process.pid).out
    Path(f"/tmp/perf-{process.pid}.map").unlink(missing_ok=True)
    warnings = [one for one in findings(text, "warning") if one.startswith(("runtime", "perf map"))]
    assert len(warnings) == len(cures) and all(map(str.__contains__, warnings, cures))
    assert any(fine in one for one in findings(text, "ok"))
