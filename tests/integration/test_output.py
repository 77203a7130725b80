"""Where a live profile goes, and what happens when it can't go there."""

import gzip
import os
import pty
import signal
import subprocess
import time

import pytest

from harness import CPROF, PATIENCE, RATE, Result, cprof, signal_until_gone, wait_until, workload

pytestmark = pytest.mark.host_only

BUSY = ("-F", RATE, "--", workload("split"), 0.5)


def total_of(*args):
    return cprof("report", *args).profile.total


def assert_all_samples(total, result):
    assert total == result.samples > RATE / 4


@pytest.fixture
def small_disk(tmp_path):
    """A file system of 256 KB, with a function that fills it."""
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=256k", "tmpfs", tmp_path], check=True)

    def fill():
        with pytest.raises(OSError):
            (tmp_path / "ballast").write_bytes(bytes(1 << 20))

    yield fill
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


@pytest.mark.parametrize("name, start", [
    ("cpu.txt", b"@["), ("cpu.folded", b"split;"), ("cpu.html", b"<!"), ("cpu.pb.gz", b"\x1f\x8b"),
    ("cpu.pprof", b"\x1f\x8b"),
])
def test_the_ending_chooses_the_format(name, start, tmp_path):
    cprof("-o", tmp_path / name, "-i", "100ms", "-U", *BUSY)
    assert start in [line[:len(start)] for line in (tmp_path / name).read_bytes().split(b"\n")]
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize("name", ["cpu.folded", "cpu.pb.gz", "%H%M%S.folded", "%Y/cpu.pb.gz"])
def test_intervals_add_up_in_a_stream_a_sum_and_a_series(name, tmp_path):
    result = cprof("-o", tmp_path / name, "-i", "100ms", *BUSY)
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert_all_samples(total_of(*files), result)
    assert (len(files) > 3) == ("%" in name)
    assert result.err.count("is there already") == ("%" in name)


def test_each_file_of_a_series_is_whole_as_soon_as_it_is_seen(spawn, record, tmp_path):
    target = spawn(workload("split"), PATIENCE)
    recording = record("-p", target.pid, "-i", "20ms", "-o", tmp_path / "%s.pb.gz")
    seen = set()
    deadline = time.monotonic() + PATIENCE
    while len(seen) < 20 and time.monotonic() < deadline:
        for path in set(tmp_path.glob("[0-9]*")) - seen:
            assert gzip.decompress(path.read_bytes())
            seen.add(path)
    recording.stop()
    assert len(seen) >= 20


def test_the_history_and_the_output_get_the_same_samples(tmp_path):
    result = cprof("--store", tmp_path, "-i", "100ms", "-o", "-", *BUSY)
    assert result.profile.total == total_of("--store", tmp_path) > 0


def test_with_a_history_nothing_goes_to_standard_output(spawn, tmp_path):
    target = spawn("cat")
    assert cprof("--store", tmp_path, "-p", target.pid, "-d", "50ms").out == ""


@pytest.mark.parametrize("name", ["bpftrace", "folded", "pprof", "html", "top"])
def test_an_empty_profile_is_no_error(name, spawn, tmp_path):
    target = spawn("cat")
    cprof("-p", target.pid, "-d", "50ms", "-f", name, "-o", tmp_path / "empty")
    assert (tmp_path / "empty").exists()


@pytest.mark.parametrize("name, cause", [
    ("missing/cpu", "No such file"), ("missing/%H/cpu", "No such file"), (".", "Is a directory"),
    ("/proc/self/cmdline/cpu", "Not a directory"), ("x" * 300, "too long"),
], ids=lambda value: value[:20])
def test_an_output_that_cannot_be_written_is_found_before_the_command_runs(name, cause, tmp_path):
    result = cprof("-o", name, "--", "touch", "ran", status=125, cwd=tmp_path)
    result.assert_error(125, cause, "-o")
    assert not list(tmp_path.iterdir())


def test_a_run_that_fails_leaves_the_old_file(tmp_path):
    (tmp_path / "cpu").write_text("old")
    cprof("-o", tmp_path / "cpu", "--", tmp_path / "missing", status=127)
    assert (tmp_path / "cpu").read_text() == "old"


def test_a_file_that_is_a_mount_point_is_written_in_place(tmp_path):
    for name in ("real", "bound"):
        (tmp_path / name).write_text("old" * 100000)
    bind = ("unshare", "--mount", "sh", "-c", 'mount --bind real bound && exec "$@"', "sh")
    result = cprof("-o", "bound", *BUSY, prefix=bind, cwd=tmp_path)
    assert_all_samples(total_of(tmp_path / "real"), result)


def test_binary_is_not_written_to_a_terminal():
    ours, theirs = pty.openpty()
    with open(ours), open(theirs, "w") as terminal:
        done = subprocess.run([CPROF, "-f", "pprof", "--", "true"], stdout=terminal,
                              stderr=subprocess.PIPE, text=True, timeout=PATIENCE)
    Result(done.returncode, "", done.stderr).assert_error(125, "terminal", "-o")


@pytest.mark.parametrize("args", [("-d", "300ms"), ("-i", "50ms")], ids=["at the end", "midway"])
def test_a_full_disk_ends_the_run_and_spares_the_old_file(args, spawn, small_disk, tmp_path):
    (tmp_path / "cpu").write_text("old")
    small_disk()
    target = spawn(workload("split"), PATIENCE)
    result = cprof("-q", "-p", target.pid, "-o", tmp_path / "cpu", *args, status=1)
    result.assert_error(1, str(tmp_path / "cpu"), "No space left", "free some space")
    assert (tmp_path / "cpu").read_text() == "old"


def test_a_full_disk_is_told_once_and_the_history_resumes(spawn, record, small_disk, tmp_path):
    target = spawn(workload("split"), PATIENCE)
    store = tmp_path / "history"
    recording = record("-q", "-p", target.pid, "-F", RATE, "--store", store, "-i", "10ms", "-o-")
    wait_until(lambda: cprof("report", "--store", store, status=None).out, "the first samples")
    small_disk()
    wait_until(lambda: b"No space" in os.pread(recording.err.fileno(), 4096, 0), "the warning")
    failed = len(recording.so_far())
    wait_until(lambda: len(recording.so_far()) > failed + 50, "more intervals")
    (tmp_path / "ballast").unlink()
    stored = total_of("--store", store)
    wait_until(lambda: total_of("--store", store) > stored + 20, "the history to grow")
    result = recording.stop()
    assert result.err.count("No space") == 1
    assert stored < total_of("--store", store) < result.profile.total


def test_a_closed_pipe_ends_cprof_quietly_though_nothing_is_being_written(spawn, record):
    recording = record("-p", spawn("cat").pid, stdout=subprocess.PIPE)
    recording.process.stdout.close()
    assert recording.wait().err == ""


@pytest.fixture
def full_pipe():
    """The two ends of a pipe that takes no more until it is read."""
    reader, writer = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    os.write(writer, b"\n" * (1 << 20))
    os.set_blocking(reader, True)
    os.set_blocking(writer, True)
    with open(reader) as reading, open(writer, "w") as writing:
        yield reading, writing


def test_a_reader_that_stalls_loses_no_sample(record, full_pipe):
    reader, writer = full_pipe
    recording = record("-i", "20ms", *BUSY, stdout=writer)
    writer.close()
    wait_until(lambda: b"cpu " in os.pread(recording.err.fileno(), 4096, 0), "the command's end")
    text = reader.read()
    result = recording.wait()
    profile = Result(0, text.lstrip("\n"), "").profile
    assert result.err.count("intervals are merged") == 1
    assert_all_samples(profile.total, result)
    assert not profile.under("[lost]")


def test_a_second_signal_gives_up_on_a_stalled_reader_and_says_so(spawn, record, full_pipe):
    recording = record("-p", spawn(workload("split"), PATIENCE).pid, stdout=full_pipe[1])
    signal_until_gone(recording.process, signal.SIGINT)
    assert "nobody reads standard output" in recording.wait(1).err
