"""--store, and what report makes of a history after each fault."""

import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from harness import cprof, read_metrics, wait_until, workload
from pprof_files import Sample, Segment, go_pprof, go_top

pytestmark = pytest.mark.host_only


@pytest.fixture
def format_1(tmp_path):
    """A copy, since a query adds summaries."""
    return shutil.copytree(Path(__file__).with_name("history-format-1"), tmp_path / "store")


def segments(store):
    return set(store.glob("*.pb.gz"))


def stored_total(store):
    return cprof("report", "--store", store, status=None).profile.total


@pytest.fixture
def busy(spawn):
    return spawn(workload("split"), 600).pid


@pytest.mark.parametrize("mode", ["cpu", "offcpu", "lock"])
def test_a_history_of_format_1_opens_whole(mode, format_1):
    """Its files were written by the first release. They must never be written again."""
    result = cprof("report", "--store", format_1, "--mode", mode, "--by", "pid")
    assert (result.out, result.err) == ((format_1 / f"{mode}.txt").read_text(), "")


def test_format_1_keeps_labels_times_and_waits(format_1):
    def total(*args):
        return cprof("report", "--store", format_1, *args).profile.total

    (cpu,), (lock,) = format_1.glob("cpu-*.gz"), format_1.glob("lock-*.gz")
    assert total() == go_top("-sample_index=samples", cpu)[0] == 127
    assert (total("--unit", "web"), total("--container", "0123456789ab")) == (35, 4)
    assert total("--since", "@1798200010") == 96
    _, nodes = go_top("-sample_index=samples", "-tagfocus=time=1798200010:1798200030", cpu)
    assert sum(flat for _, flat, _ in nodes) == 96
    assert go_top("-sample_index=waits", lock)[0] == 37
    assert " 37 " in cprof("report", "--store", format_1, "--mode", "lock", "-f", "top").out


def test_format_1_keeps_addresses(tmp_path, format_1):
    cprof("report", "--store", format_1, "-o", tmp_path / "all.pb.gz")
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
    assert foreign.exists()
    assert re.fullmatch("(.*was made coarser.*\n)?", cprof("report", "--store", tmp_path).err)


def test_when_the_size_cuts_the_history_short_it_says_how_far_it_reaches(tmp_path, busy):
    """These files are as coarse as any get."""
    store, metrics, now = tmp_path / "store", tmp_path / "metrics", time.time()
    old = [Segment(store, number + 1, start=now - hours * 3600).append(Sample(("f",)))
           for number, hours in enumerate([400, 50, 20.5])]
    for segment in old:
        segment.path = segment.path.rename(str(segment.path).replace(".pb.gz", ".coarse5"))
        segment.write(bytes(600 << 10))
        os.utime(segment.path, (segment.time, segment.time))
    # Within one boot, these uptimes would tell of a clock that was stepped.
    old[0].path = old[0].path.rename(str(old[0].path).replace("0000abcd", "00001234"))
    result = cprof("--store", store, "--retain-size", "1M", "--metrics", metrics, "-i", "100ms",
                   "-d", "300ms", "-p", busy)
    assert [segment.path.exists() for segment in old] == [False, False, True]
    assert result.err.count("--retain-size 1M, so it reaches back only 20h") == 1
    values = read_metrics(metrics)
    assert 20.5 * 3600 <= values["cprof_history_reach_seconds"] <= time.time() - old[2].time
    assert values["cprof_history_bytes"] == sum(path.stat().st_size for path in store.glob("cpu*"))
    for cause in "age", "size":
        assert values[f'cprof_segments_deleted_total{{cause="{cause}"}}'] == 1
    with metrics.open() as text:
        subprocess.run(["promtool", "check", "metrics"], stdin=text, check=True)


def test_the_reach_ends_where_a_segment_is_missing(tmp_path, busy):
    store, metrics = tmp_path / "store", tmp_path / "metrics"
    for number, hours in (1, 50), (3, 2):
        Segment(store, number, start=time.time() - hours * 3600).append(Sample(("f",)))
    cprof("--store", store, "--metrics", metrics, "-d", "100ms", "-p", busy)
    assert 2 * 3600 <= read_metrics(metrics)["cprof_history_reach_seconds"] < 3 * 3600


def test_what_is_deleted_for_its_age_needs_no_word(tmp_path):
    old = Segment(tmp_path, start=time.time() - 400 * 3600).append(Sample(("f",)))
    os.utime(old.path, (old.time, old.time))
    assert "history" not in cprof("--store", tmp_path, "--", "true").err.replace(str(tmp_path), "")
    assert not old.path.exists()


@pytest.mark.parametrize("name, value, in_file", [("retain", 1, True), ("retain-size", 500, False)])
def test_a_small_bound_with_no_unit_spares_earlier_runs(name, value, in_file, tmp_path, record,
                                                        busy):
    store, config = tmp_path / "store", tmp_path / "conf"
    earlier = Segment(store).append(Sample(("f",))).path
    os.utime(earlier, (0, 0))
    config.write_text(f"{name} = {value}\n")
    bound = ("--config", config) if in_file else (f"--{name}", value)
    recording = record("--store", store, "-i", "100ms", *bound, "-p", busy)
    first = wait_until(lambda: segments(store) - {earlier})
    wait_until(lambda: not first & segments(store))
    assert f"{name} has no unit" in recording.stop().err and earlier.exists()


@pytest.mark.parametrize("bound", ["--retain=30s", "--retain=3600", "--retain-size=500B",
                                   "--retain-size=1048576"])
def test_a_bound_with_a_unit_or_a_large_one_applies_to_earlier_runs(bound, tmp_path):
    earlier = Segment(tmp_path, start=time.time() - 7200).append(Sample(("f",)))
    earlier.write(bytes(1 << 20))
    os.utime(earlier.path, (earlier.time, earlier.time))
    assert "no unit" not in cprof("--store", tmp_path, bound, "--", "true").err
    assert not earlier.path.exists()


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
