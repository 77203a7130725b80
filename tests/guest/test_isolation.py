"""In a guest with 3 CPUs, booted with isolcpus=1,2 nohz_full=2: cprof leaves those two alone."""

import re
import subprocess
from pathlib import Path

import pytest

from harness import RATE, Recording, cprof, wait_until, workload

CHECKS = 6  # cprof looks for hotplug once a second


def interrupts(kind):
    """How many CPUs 1 and 2 have had."""
    line = re.search(rf"(\d+) +(\d+) +{kind}", Path("/proc/interrupts").read_text())
    return [int(count) for count in line.groups()]


def timers():
    """The CPUs on which perf has a timer running."""
    parts = re.split(r"^cpu: ", Path("/proc/timer_list").read_text(), flags=re.MULTILINE)[1:]
    return [int(part.split()[0]) for part in parts if "perf_swevent_hrtimer" in part]


def test_doctor_and_a_run_point_them_out_and_the_cure_works():
    for text in cprof("doctor").out, cprof("-q", "--", "true").err:
        assert re.search(r"warning.* CPU 1-2, which is set apart by isolcpus and nohz_full", text)
        assert "--cpus 0 " in text
    assert "CPU 1, which is set apart by isolcpus:" in cprof("--cpus", "0,1", "--", "true").err
    assert "set apart" not in cprof("--cpus", 0, "--", "true").err


@pytest.mark.parametrize("options, timed", [
    ([], [0, 1, 2]), (["--cpus", 0], [0]), (["--mode", "offcpu"], [])], ids=str)
def test_they_get_no_calls_during_a_run(options, timed):
    recording = Recording(lambda *command, **how: subprocess.Popen(command, **how),
                          ["-F", RATE, "-i", 1, *options, "--", workload("waiter"), "nap", 600])
    calls = []
    # What the kernel does once, also late for an earlier cprof, spoils only one of these periods.
    while len(calls) < 3 and not (calls and calls[-1] < CHECKS / 2):
        seen = recording.catch_up()
        before = interrupts("Function call interrupts")
        wait_until(lambda: len(recording.so_far()) >= seen + CHECKS)
        after = interrupts("Function call interrupts")
        calls.append(max(new - old for old, new in zip(before, after)))
    # A timer is not listed while it fires.
    with_timer = {cpu for _ in range(20) for cpu in timers()}
    recording.stop(None)
    # The kernel stops the timer of a CPU that stays idle, as those two do.
    assert {0} & set(timed) <= with_timer <= set(timed)
    print(f"calls to CPU 1 or 2 in each period: {calls}")
    assert calls[-1] < CHECKS / 2
