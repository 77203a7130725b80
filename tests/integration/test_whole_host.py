"""What only a whole machine has: kernel threads, idle CPUs, and CPUs that come and go."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from harness import RATE, cprof, read_metrics, sysctl, wait_until, workload

pytestmark = pytest.mark.guest_only

CPU_1 = Path("/sys/devices/system/cpu/cpu1")


def test_every_process_and_kernel_thread_is_sampled(spawn, record):
    spawn(workload("paths"), 600)
    # A kernel thread takes each network namespace down.
    spawn("sh", "-c", "while :; do unshare -n true; done")
    recording = record("-F", RATE, "-i", "500ms")

    def kernel_threads():
        return [entry for interval in recording.so_far() for entry in interval
                if entry.comm.startswith(("kworker", "ksoftirqd", "rcu_"))]

    wait_until(lambda: any("kthread" in entry.names for entry in kernel_threads()),
               "a sample of a kernel thread")
    subprocess.run([workload("split"), "0.2"], check=True, stdout=subprocess.DEVNULL)
    assert all(entry.complete for entry in kernel_threads())
    profile = recording.stop().profile
    assert profile.of("paths").under("left").share(lambda entry: "main" in entry.names) > 0.95
    assert profile.of("split").at("burn")


def test_idle_samples_are_kept_only_on_request():
    def idle(*options):
        profile = cprof("-F", RATE, "-d", 2, "-K", *options).profile
        return profile.where(lambda entry: entry.comm.startswith("swapper/"))

    assert not idle()
    assert idle("--idle").under("do_idle").total > 0


def switch_off_and_on():
    try:
        (CPU_1 / "online").write_text("0")
    finally:
        (CPU_1 / "online").write_text("1")


def fail_to_switch_off():
    """At a step that comes after perf's, which has stopped the CPU's events by then."""
    step = re.search(r"(\d+): smpboot/threads:online", (CPU_1 / "../hotplug/states").read_text())
    (CPU_1 / "hotplug/fail").write_text(step[1])
    # Python's own files would try again, as the error is EAGAIN.
    with open(CPU_1 / "online", "wb") as online, pytest.raises(OSError):
        os.write(online.fileno(), b"0")


@pytest.mark.parametrize("mode, hotplug", [
    ("cpu", switch_off_and_on), ("offcpu", switch_off_and_on), ("cpu", fail_to_switch_off)])
def test_a_cpu_that_comes_back_is_followed_again(mode, hotplug, record):
    recording = record("--mode", mode, "-F", RATE, "-U", "-i", "1")
    # So that it all falls between two of cprof's checks.
    recording.process.send_signal(signal.SIGSTOP)
    hotplug()
    recording.process.send_signal(signal.SIGCONT)
    seen = len(recording.so_far())
    wait_until(lambda: len(recording.so_far()) > seen + 2)
    program, argument, function = ("split", [], "burn") if mode == "cpu" else (
        "waiter", ["nap"], "long_nap")
    subprocess.run(["taskset", "-c", "1", workload(program), *argument, "0.3"], check=True,
                   stdout=subprocess.DEVNULL)
    result = recording.stop()
    assert result.profile.of(program).under(function).under("main")
    assert ("CPU 1 came online" in result.err) == (mode == "cpu")


def test_throttling_by_the_kernel_gets_a_warning_and_is_counted(spawn, record, tmp_path):
    metrics = tmp_path / "metrics"
    recording = record("-F", 2000, "-K", "-i", "200ms", "--metrics", metrics,
                       "--pid", spawn(workload("split"), 600).pid)
    with sysctl("perf_event_max_sample_rate", 1):
        wait_until(lambda: "throttling" in recording.warnings(), "the warning")
        wait_until(lambda: len(recording.so_far()) > 10)
    result = recording.stop()
    assert result.err.count("throttling") == 1
    missed = int(re.search(r"(\d+) of \d+ ticks were missed while the target ran", result.err)[1])
    assert result.samples / 10 < missed <= read_metrics(metrics)["cprof_timer_ticks_skipped"]


def test_throttling_of_an_idle_cpu_gets_none(spawn, record, tmp_path):
    metrics = tmp_path / "metrics"
    with sysctl("perf_event_max_sample_rate", 1000):
        recording = record("-F", RATE, "-i", "200ms", "--metrics", metrics, "-p", spawn("cat").pid)
        wait_until(lambda: metrics.exists() and
                   read_metrics(metrics)["cprof_timer_throttles_total"], "throttling")
        assert "throttling" not in recording.stop().err
