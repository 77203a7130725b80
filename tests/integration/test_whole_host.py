"""What only a whole machine has: kernel threads, idle CPUs, and CPUs that come and go."""

import subprocess
from pathlib import Path

import pytest

from harness import RATE, cprof, read_metrics, sysctl, wait_until, workload

pytestmark = pytest.mark.guest_only


def test_every_process_and_kernel_thread_is_sampled(spawn, record):
    spawn(workload("paths"), 600)
    # A kernel thread takes each network namespace down.
    spawn("sh", "-c", "while :; do unshare -n true; done")
    recording = record("-F", RATE, "-i", "500ms")

    def kernel_threads():
        return [entry for interval in recording.so_far() for entry in interval
                if entry.comm.startswith(("kworker", "ksoftirqd", "rcu_"))]

    wait_until(kernel_threads, "a sample of a kernel thread")
    subprocess.run([workload("split"), "0.2"], check=True, stdout=subprocess.DEVNULL)
    assert any("kthread" in entry.names for entry in kernel_threads())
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


@pytest.mark.parametrize("mode", ["cpu", "offcpu"])
def test_a_cpu_that_comes_back_is_followed_again(mode, record):
    online = Path("/sys/devices/system/cpu/cpu1/online")
    recording = record("--mode", mode, "-F", RATE, "-U", "-i", "1")
    try:
        online.write_text("0")
    finally:
        online.write_text("1")
    seen = len(recording.so_far())
    wait_until(lambda: len(recording.so_far()) > seen + 2)
    program, argument, function = ("split", [], "burn") if mode == "cpu" else (
        "waiter", ["nap"], "long_nap")
    subprocess.run(["taskset", "-c", "1", workload(program), *argument, "0.3"], check=True,
                   stdout=subprocess.DEVNULL)
    result = recording.stop()
    assert result.profile.of(program).under(function).under("main")
    assert ("CPU 1 came online" in result.err) == (mode == "cpu")


def test_throttling_by_the_kernel_gets_a_warning(spawn, record):
    recording = record("-F", 2000, "-K", "-i", "200ms", "--pid", spawn(workload("split"), 600).pid)
    with sysctl("perf_event_max_sample_rate", 1):
        wait_until(lambda: "throttling" in recording.warnings(), "the warning")
    assert recording.stop().err.count("throttling") == 1


def test_throttling_of_an_idle_cpu_gets_none(spawn, record, tmp_path):
    metrics = tmp_path / "metrics"
    with sysctl("perf_event_max_sample_rate", 1000):
        recording = record("-F", RATE, "-i", "200ms", "--metrics", metrics, "-p", spawn("cat").pid)
        wait_until(lambda: metrics.exists() and
                   read_metrics(metrics)["cprof_timer_throttles_total"], "throttling")
        assert "throttling" not in recording.stop().err
