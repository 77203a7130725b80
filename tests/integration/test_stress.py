"""Ten times the usual size, and starved of room: right stacks or counted losses, never else."""

import signal
import time

import pytest

from harness import RATE, cprof, printed, read_metrics, say, wait_until, workload

pytestmark = [pytest.mark.host_only, pytest.mark.alone]


@pytest.fixture
def metrics_file(tmp_path):
    return tmp_path / "metrics"


def assert_accounted(result, metrics_file):
    metrics = read_metrics(metrics_file)
    assert result.profile.total == metrics["cprof_samples_taken_total"]
    return metrics


@pytest.mark.parametrize("what, count", [("threads", 10000), ("processes", 2000),
                                         ("mappings", 20000)])
def test_a_crowd_is_profiled_whole(what, count, spawn, record, metrics_file):
    crowd = spawn(workload("crowd"), what, count, 1)
    assert crowd.stdout.readline() == "ready\n"
    recording = record("-F", RATE, "-U", "--metrics", metrics_file, "--children",
                       "--pid", crowd.pid)
    say(crowd)
    result = recording.wait()
    assert crowd.wait() == 0
    assert_accounted(result, metrics_file)
    assert result.profile.at("crowd_member").total > 0.8 * RATE
    assert result.profile.at("crowd_member").share(lambda entry: entry.complete) > 0.95
    assert not result.profile.under("[lost]")


def test_thousands_of_blocked_threads_all_show(spawn):
    crowd = spawn(workload("crowd"), "threads", 3000, 0)
    assert crowd.stdout.readline() == "ready\n"
    profile = cprof("--mode", "offcpu", "-U", "-d", 1, "--pid", crowd.pid).profile
    assert profile.under("crowd_member").total > 0.9 * 3000 * 1e6
    assert profile.share(lambda entry: entry.complete) > 0.99


def test_the_highest_usual_rate_is_kept_up_with(metrics_file):
    result = cprof("-F", 9999, "-i", "200ms", "--metrics", metrics_file, "--", workload("paths"), 1)
    assert_accounted(result, metrics_file)
    assert result.profile.total > 0.8 * 9999 * printed(result.err, "cpu")
    assert not result.profile.under("[lost]")


def test_rows_that_are_evicted_while_in_use_come_back(metrics_file):
    result = cprof("-F", RATE, "-U", "--unwind-memory", "4K", "--metrics", metrics_file, "--",
                   "/usr/bin/python3", "-c", "for i in range(300000): str([i, {i: 1.5}]).split()")
    assert assert_accounted(result, metrics_file)["cprof_unwind_evictions_total"] > 50
    running = result.profile.under("_PyEval_EvalFrameDefault")
    assert running.total > 0.8 * result.profile.total
    assert running.share(lambda entry: entry.names[-4] == "Py_BytesMain") > 0.99


def test_a_stop_of_cprof_loses_nothing_of_code_that_it_knows(spawn, record, metrics_file):
    target = spawn(workload("split"), 600)
    recording = record("-F", RATE, "-i", "200ms", "--metrics", metrics_file, "--pid", target.pid)
    wait_until(lambda: sum(part.total for part in recording.so_far()) > 50)
    recording.process.send_signal(signal.SIGSTOP)
    time.sleep(2)
    recording.process.send_signal(signal.SIGCONT)
    result = recording.stop()
    assert_accounted(result, metrics_file)
    assert result.profile.share(lambda entry: entry.complete) == 1


def test_lost_side_band_records_give_no_wrong_name(spawn, record, metrics_file):
    # The crowd's mappings fill every CPU's buffer while cprof is stopped, and hide the execs.
    flood = f"for cpu in $(seq 0 $(($(nproc --all) - 1))); do taskset -c $cpu {workload('crowd')}"
    shell = spawn("sh", "-c", f"""read line; {flood} mappings 5000 0 </dev/null >/dev/null; done
        setarch -R {workload('paths')} 0.2 >/dev/null; echo gone
        exec setarch -R {workload('split')} 600""")
    recording = record("-F", RATE, "-U", "-i", "200ms", "--metrics", metrics_file, "--children",
                       "--pid", shell.pid)
    recording.process.send_signal(signal.SIGSTOP)
    say(shell, None)
    assert shell.stdout.readline() == "gone\n"
    recording.process.send_signal(signal.SIGCONT)
    wait_until(lambda: any(part.at("burn").under("main") for part in recording.so_far()))
    result = recording.stop()
    assert assert_accounted(result, metrics_file)["cprof_sideband_gaps_total"] > 0
    assert result.profile.of("paths").total > 0
    names = {name for entry in result.profile.of("paths") for name in entry.names}
    assert not {name for name in names if not name.startswith(("0x", "["))}
    assert "mapping is not known" in result.err
