"""The file of --metrics, on a file system that fails or hangs."""

import os
import signal
from pathlib import Path

import pytest

from faults import serve_by_fuse
from harness import BUILD, PATIENCE, cprof, read_metrics, wait_until, workload
from pprof_files import Sample, Segment
from pyroscope import Pyroscope

pytestmark = pytest.mark.host_only

HUNG = "its file system does not answer"


class Folder:
    """A link to the folder of the metrics, which can be turned to a file system that hangs."""

    def __init__(self, top, spawn):
        self.link, self.sound, mount = top / "link", top / "sound", top / "mount"
        self.sound.mkdir()
        mount.mkdir()
        self.server = serve_by_fuse(spawn, mount, __file__)[0]
        self.hung = f"/proc/{self.server.pid}/root{mount}"
        self.metrics = self.link / "metrics"
        self.turn_to(self.sound)

    def turn_to(self, folder):
        self.link.with_name("next").symlink_to(folder)
        self.link.with_name("next").rename(self.link)

    def hang(self):
        self.server.send_signal(signal.SIGSTOP)
        self.turn_to(self.hung)

    def value(self, name):
        path = self.sound / "metrics"
        return read_metrics(path)[name] if path.exists() else None


@pytest.fixture
def folder(tmp_path, spawn):
    folder = Folder(tmp_path, spawn)
    yield folder
    folder.server.kill()


@pytest.fixture
def busy(spawn):
    return spawn(workload("split"), 600).pid


def test_a_hung_file_stops_neither_the_start_nor_the_output_nor_the_exit(folder, record, busy):
    folder.hang()
    recording = record("-i", "100ms", "--metrics", folder.metrics, "-p", busy)
    wait_until(lambda: any(recording.so_far()), "a sample")
    result = recording.stop()
    assert result.profile.at("burn") and result.err.count(HUNG) == 1


@pytest.mark.parametrize("old_mount", ["answers", "hangs on"])
def test_the_file_is_written_again_after_a_hang(old_mount, folder, record, busy):
    recording = record("-i", "100ms", "--metrics", folder.metrics, "-p", busy)
    wait_until(lambda: folder.value("cprof_samples_total"), "the first metrics")
    folder.hang()
    wait_until(lambda: HUNG in recording.warnings(), "the warning")
    recording.catch_up()
    written = sum(interval.total for interval in recording.so_far())
    assert folder.value("cprof_samples_total") < written
    folder.turn_to(folder.sound)
    if old_mount == "answers":
        folder.server.send_signal(signal.SIGCONT)
    wait_until(lambda: folder.value("cprof_samples_total") >= written, "fresh metrics")
    result = recording.stop()
    assert result.err.count(HUNG) == 1 and result.err.count(" again\n") == 1
    assert folder.value("cprof_samples_total") == result.profile.total


def test_a_failed_write_is_tried_again_without_waiting_for_an_interval(folder, record, busy):
    folder.hang()
    recording = record("-i", "1h", "--metrics", folder.metrics, "-p", busy)
    folder.server.kill()
    wait_until(lambda: "No such file" in recording.warnings(), "the failure")
    folder.turn_to(folder.sound)
    wait_until(lambda: folder.value("cprof_samples_total") == 0, "the file")


def test_the_file_is_written_again_after_its_writers_spawner_is_killed(folder, record, busy):
    recording = record("-i", "100ms", "--metrics", folder.metrics, "-p", busy)
    own = Path(f"/proc/{recording.process.pid}/task/{recording.process.pid}/children")
    os.kill(int(own.read_text().split()[-1]), signal.SIGKILL)
    wait_until(lambda: " again\n" in recording.warnings(), "the file to be written again")
    assert recording.stop().profile.total == folder.value("cprof_samples_total")


def test_a_path_that_cannot_be_written_is_refused_at_the_start(tmp_path):
    result = cprof("--metrics", tmp_path / "none" / "metrics", "--", "true", status=125)
    result.assert_error(125, "none/metrics", "No such file", "--metrics")


def test_the_sender_sends_and_exits_while_its_file_hangs(folder, spawn, tmp_path):
    Segment(tmp_path / "history").append(Sample(("f",), 3))
    folder.hang()
    server = Pyroscope().start()
    with (tmp_path / "log").open("w") as log:
        sender = spawn(BUILD / "cprof-push", "--url", server.url, "--store", tmp_path / "history",
                       "--state", tmp_path / "state", "--metrics", folder.metrics, "--once",
                       stderr=log, env={})
    try:
        assert sender.wait(PATIENCE) == 0
    finally:
        server.close()
    assert server.counts() == {("app", ("f",)): 3} and HUNG in (tmp_path / "log").read_text()
