"""A lack of memory or a failed read is told as such, and costs no sound data."""

import bisect
import contextlib
import errno
import gzip
import itertools
import os
import subprocess

import pytest

from harness import BUILD, PATIENCE, cprof, workload
from pprof_files import Sample, Segment
from pyroscope import Pyroscope

pytestmark = pytest.mark.host_only

FOLDED = "app;main;parse 30\napp;main;send;write_[k] 10\ndb;main;sort 60\n"


@pytest.fixture
def inputs(tmp_path, monkeypatch):
    """Each has "sound" in its path. Returns the first segment."""
    monkeypatch.chdir(tmp_path)
    first = Segment("sound").append(Sample(("parse", "main"), 2)).append(Sample(("send",), 3))
    Segment("sound", 2).append(Sample(("sort", "main"), 5, "db"))
    (tmp_path / "sound.gz").write_bytes(gzip.compress(FOLDED.encode()))
    (tmp_path / "sound.txt").write_text("@[\n    parse+4\n    main+9\n, app]: 5\n")
    return first.path


def with_each_allocation_failing(*args):
    for number in itertools.count(1):
        result = cprof(*args, status=None, env={
            "LD_PRELOAD": workload("libfailing.so"), "FAIL_ALLOCATION": str(number),
            "TZ": "UTC0"})
        if not os.path.exists("failed"):
            return
        os.unlink("failed")
        yield result


@pytest.mark.parametrize("args", [
    "report --store sound", "report --store sound --grep sort -f folded", "report SEGMENT",
    "report sound.gz sound.txt -f top", "report sound.gz --grep sort -f html",
    "diff --store sound sound.gz ..now -f folded", "report --store sound --until 2020-01-01",
    "timeline --store sound -f json", "explain --store sound -f json",
])
def test_wherever_memory_runs_out_a_query_says_so_or_is_right(args, inputs):
    args = args.replace("SEGMENT", str(inputs)).split()
    right = cprof(*args, status=None, env={"TZ": "UTC0"})
    failures = [result for result in with_each_allocation_failing(*args) if result != right]
    assert len(failures) > 3
    for result in failures:
        result.assert_error(1, "out of memory")
        assert "sound" not in result.err


def test_a_query_past_the_limit_on_memory_blames_no_segment(tmp_path):
    names = [f"f{n}" for n in range(1000)]
    Segment(tmp_path).append(*(Sample((f"g{n}", *names)) for n in range(300)))
    query = ("report", "--store", tmp_path, "-o", "/dev/null")
    cprof(*query)
    result = cprof(*query, status=1, prefix=("prlimit", "--data=1500000"))
    result.assert_error(1, "out of memory")
    assert str(tmp_path) not in result.err


def failing_reads(path, error):
    return {"LD_PRELOAD": workload("libfailing.so"), "FAIL_READ_OF": str(path),
            "FAIL_READ_WITH": str(error)}


def test_a_failed_read_is_not_taken_for_damage(inputs):
    result = cprof("report", "--store", "sound", status=1, env=failing_reads(inputs, errno.EIO))
    result.assert_error(1, inputs.name, "Input/output error")


@pytest.mark.parametrize("error, words", [(errno.EIO, "Input/output"),
                                          (errno.ENOMEM, "out of memory")])
def test_the_sender_sends_a_segment_that_it_once_failed_to_read(error, words, inputs):
    server = Pyroscope().start()
    command = [BUILD / "cprof-push", "--url", server.url, "--store", "sound", "--state", "state",
               "--once"]
    try:
        failed = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE,
                                env=failing_reads(inputs, error))
        subprocess.run(command, check=True, timeout=PATIENCE, env={})
    finally:
        server.close()
    assert server.counts().total() == 10
    assert failed.returncode == 1 and words in failed.stderr


def test_the_sender_takes_no_lack_of_memory_for_a_wrong_setting(inputs):
    """Its first allocations are those that check the URL. It has nothing to send."""
    command = [BUILD / "cprof-push", "--url", "http://127.0.0.1", "--store", ".", "--state",
               "state", "--once"]
    statuses = {subprocess.run(command, timeout=PATIENCE, env={
        "LD_PRELOAD": workload("libfailing.so"), "FAIL_ALLOCATION": str(number)}).returncode
        for number in range(1, 12)}
    assert 1 in statuses and statuses <= {0, 1}


@pytest.mark.parametrize("protocol", ["pyroscope", "otlp"])
def test_wherever_memory_runs_out_in_making_a_request_no_profile_is_lost(tmp_path, protocol):
    Segment(tmp_path).append(Sample(("f",), 3))

    def send(server, number):
        """Returns whether the allocation with that number was never reached."""
        for name in "state", "failed":
            (tmp_path / name).unlink(missing_ok=True)
        server.taken.clear()
        command = [BUILD / "cprof-push", "--url", server.url, "--store", ".", "--state", "state",
                   "--once", "--retry-for", "0", "-q", "--protocol", protocol]
        env = {"LD_PRELOAD": workload("libfailing.so"), "FAIL_ALLOCATION": str(number)}
        if subprocess.run(command, timeout=PATIENCE, env=env, cwd=tmp_path).returncode:
            subprocess.run(command, timeout=PATIENCE, env={}, cwd=tmp_path, check=True)
        assert server.compact().counts() == {("app", ("f",)): 3}
        return not (tmp_path / "failed").exists()

    # Thousands of allocations start libcurl, and the last 200 make and send the request.
    with contextlib.closing(Pyroscope().start()) as server:
        end = bisect.bisect(range(1 << 16), False, key=lambda number: send(server, number))
        for number in range(end - 200, end):
            send(server, number)
