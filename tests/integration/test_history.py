"""--store, and what report makes of a history after each fault."""

import os
import re
import signal
from pathlib import Path

import pytest

from harness import cprof, wait_until, workload
from pprof_files import Sample, Segment, go_pprof, go_top

pytestmark = pytest.mark.host_only

FORMAT_1 = Path(__file__).with_name("history-format-1")


def segments(store):
    return set(store.glob("*.pb.gz"))


def stored_total(store):
    return cprof("report", "--store", store, status=None).profile.total


@pytest.fixture
def busy(spawn):
    return spawn(workload("split"), 600).pid


@pytest.mark.parametrize("mode", ["cpu", "offcpu", "lock"])
def test_a_history_of_format_1_opens_whole(mode):
    """Its files were written by the first release. They must never be written again."""
    result = cprof("report", "--store", FORMAT_1, "--mode", mode, "--by", "pid")
    assert (result.out, result.err) == ((FORMAT_1 / f"{mode}.txt").read_text(), "")


def test_format_1_keeps_labels_times_and_waits():
    def total(*args):
        return cprof("report", "--store", FORMAT_1, *args).profile.total

    (cpu,), (lock,) = FORMAT_1.glob("cpu-*"), FORMAT_1.glob("lock-*")
    assert total() == go_top("-sample_index=samples", cpu)[0] == 127
    assert (total("--unit", "web"), total("--container", "0123456789ab")) == (35, 4)
    assert total("--since", "@1798200010") == 96
    _, nodes = go_top("-sample_index=samples", "-tagfocus=time=1798200010:1798200030", cpu)
    assert sum(flat for _, flat, _ in nodes) == 96
    assert go_top("-sample_index=waits", lock)[0] == 37
    assert " 37 " in cprof("report", "--store", FORMAT_1, "--mode", "lock", "-f", "top").out


def test_format_1_keeps_addresses(tmp_path):
    cprof("report", "--store", FORMAT_1, "-o", tmp_path / "all.pb.gz")
    found = re.findall(r": (0x\w+) M=\d+ (\S+)", go_pprof("-raw", tmp_path / "all.pb.gz"))
    assert {("0xf8350", "write"), ("0x121d", "main"), ("0x271fa", "libc.so.6@0x27180"),
            ("0x4a27", "peek"), ("0x0", "ksys_write")} <= set(found)


def test_a_newer_format_is_refused_by_name(tmp_path):
    Segment(tmp_path).append(Sample(("f",)))
    newer = Segment(tmp_path, 2, version=2).append(Sample(("f",))).path
    for source in (["--store", tmp_path], [newer]):
        cprof("report", *source, status=1).assert_error(1, newer.name, "format 2")


def test_after_kill_9_all_that_was_stored_stays_and_a_restart_adds_to_it(tmp_path, record, busy):
    first = record("--store", tmp_path, "-i", "100ms", "-p", busy)
    seen = wait_until(lambda: stored_total(tmp_path))
    cprof("--store", tmp_path, "-p", busy, status=1).assert_error(1, "already writing")
    first.process.kill()
    first.wait(-signal.SIGKILL)
    before = {path: path.read_bytes() for path in segments(tmp_path)}
    kept = stored_total(tmp_path)
    added = cprof("--store", tmp_path, "-o", "-", "-d", "300ms", "-p", busy).profile.total
    assert kept >= seen and stored_total(tmp_path) == kept + added
    assert before == {path: path.read_bytes() for path in before}


@pytest.mark.parametrize("bound", [["--retain", "1s"], ["--retain-size", "4K"]])
def test_retention_deletes_old_segments_and_nothing_else(tmp_path, record, busy, bound):
    foreign = tmp_path / "mine.pb.gz"
    foreign.write_bytes(bytes(10000))
    os.utime(foreign, (0, 0))
    recording = record("--store", tmp_path, "-i", "100ms", *bound, "-p", busy)
    first = wait_until(lambda: segments(tmp_path) - {foreign})
    wait_until(lambda: not first & segments(tmp_path))
    recording.stop()
    assert foreign.exists() and cprof("report", "--store", tmp_path).err == ""


def test_on_a_full_disk_it_says_so_once_counts_and_resumes(tmp_path, record, busy):
    disk, metrics = tmp_path / "disk", tmp_path / "metrics"
    disk.mkdir()
    full = ["unshare", "-m", "sh", "-ec", 'mount -t tmpfs -o size=1M tmpfs "$0"; '
            'fallocate -l 1M "$0/filler"; exec "$@"', disk]
    recording = record("--store", disk, "-i", "100ms", "--metrics", metrics, "-p", busy,
                       prefix=full)
    inside = Path(f"/proc/{recording.process.pid}/root{disk}")
    wait_until(lambda: metrics.exists() and any(
        line.startswith("cprof_intervals_unstored_total") and float(line.split()[1]) >= 3
        for line in metrics.read_text().splitlines()))
    (inside / "filler").unlink()
    wait_until(lambda: stored_total(inside))
    assert cprof("report", "--store", inside).err == ""
    err = recording.stop(status=None).err
    assert err.count("No space left") == 1 and err.count("again") == 1
