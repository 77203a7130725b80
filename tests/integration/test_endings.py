"""However a run ends, the samples are written and nothing stays behind."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from harness import RATE, read_metrics, say, wait_until, workload


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, "exit"])
def test_the_last_samples_are_written(ending, spawn, record, tmp_path):
    metrics = tmp_path / "metrics"
    target = spawn("sh", "-c", 'read line; "$0" 0.3; read line', workload("split"))
    recording = record("-F", RATE, "-i", "1h", "--metrics", metrics, "--children",
                       "--pid", target.pid)
    say(target)
    assert target.stdout.readline()
    if ending == "exit":
        say(target)
    else:
        recording.process.send_signal(ending)
    result = recording.wait()
    assert result.profile.of("split").at("burn")
    assert result.profile.total == read_metrics(metrics)["cprof_samples_taken_total"]


def children_of(pid):
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return children + [below for child in children for below in children_of(child)]


def is_gone(pid):
    try:
        return ") Z " in Path(f"/proc/{pid}/stat").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return True


@pytest.mark.host_only
@pytest.mark.parametrize("mode", ["cpu", "offcpu"])
def test_nothing_stays_attached_or_running_after_kill_9(mode, spawn, record):
    target = spawn(workload("waiter"), "doze", 600)
    recording = record("--mode", mode, "-F", RATE, "-i", "100ms", "--children", "--pid", target.pid)
    wait_until(lambda: any(recording.so_far()), "a sample")
    pid = recording.process.pid
    facts = recording.descriptor_facts()
    programs, helpers = set(re.findall(r"prog_id:\s+(\d+)", facts)), children_of(pid)
    assert len(programs) >= 2 and len(helpers) >= 2
    recording.process.kill()
    for program in programs:
        show = ["bpftool", "prog", "show", "id", program]
        wait_until(lambda: subprocess.run(show, capture_output=True).returncode, "the unloading")
    wait_until(lambda: all(map(is_gone, helpers)), "the helpers to end")


@pytest.mark.host_only
def test_a_run_that_has_lost_its_helpers_fails(spawn, record):
    script = 'read line; "$0" 0.3; read line; while :; do cat "$0" >/dev/null; done'
    target = spawn("sh", "-c", script, workload("split"))
    recording = record("-F", RATE, "--children", "--pid", target.pid)
    # The run ends at once if a worker is busy as it dies, so the samples have to come first.
    say(target)
    assert target.stdout.readline()
    spawner, *workers = children_of(recording.process.pid)
    os.kill(int(spawner), signal.SIGKILL)
    wait_until(lambda: all(map(is_gone, [spawner, *workers])), "the helpers to end")
    say(target)
    result = recording.wait(status=1)
    assert "cprof-spawner was killed" in result.err and result.profile.total > 0
