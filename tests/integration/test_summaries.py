"""Summaries never change an answer, and let old history become coarser in place of being lost."""

import os
import random
import re
import shutil
import signal
import subprocess
import time
from collections import Counter

import pytest

from harness import BUILD, PATIENCE, ROOT, cprof, read_metrics, wait_until, workload
from pprof_files import History, Sample, Segment
from pyroscope import Pyroscope

pytestmark = pytest.mark.host_only

MIDNIGHT = 1797984000
NAMES = [f"f{number}" for number in range(12)]
LEAVES = ["epoll_wait", "fsync", "futex_wait", "recv", "memcpy", "app.so@0x1200"]
LABELS = {"comm": ["web", "db", "job"], "unit": ["web.service", "db.service", ""],
          "container": ["", "0123456789ab" * 5 + "cdef"], "process": ["python3 app.py", "db", ""],
          "pid": [7, 8, 9, 0], "thread": [7, 70, 71, 0]}


def caches(store):
    return sorted([*store.glob("*.summary"), *store.glob("*.day")])


def read_only(store):
    """A prefix under which a query can neither write to the history nor keep summaries."""
    return "unshare", "-m", "sh", "-ec", 'mount --bind -o ro "$0" "$0"; exec "$@"', store


def random_sample(rng):
    return Sample((rng.choice(LEAVES), *rng.sample(NAMES, rng.randint(0, 3)), "main"),
                  rng.randint(1, 9), **{key: rng.choice(values) for key, values in LABELS.items()})


def write_days(store, mode, seed=1, days=3):
    """With gaps, restarts and a change of rate. Gives each sample with its interval's middle."""
    rng, history, written = random.Random(seed), History(store, MIDNIGHT, 600, mode=mode), []
    while history.time < MIDNIGHT + days * 86400:
        if rng.random() < 0.05:
            history.time += 600 * rng.randint(1, 9)
            history.options["rate"] = 99 if history.time > MIDNIGHT + 2.5 * 86400 else 19
        samples = [random_sample(rng) for _ in range(rng.randint(0, 8))]
        written += [(history.time + 300, sample) for sample in samples]
        history.append(*samples)
    return written


def random_question(rng, mode):
    def moment():
        seconds = rng.choice([rng.randint(-3600, 3 * 86400), rng.randint(0, 3) * 86400])
        return f"@{MIDNIGHT + seconds}"

    def times():
        return sorted([moment(), moment()])

    command = rng.choice(["report"] * 3 + ["diff", "timeline", "explain"])
    words = [command, "--mode", mode]
    if command == "diff":
        words += ["..".join(times()), "..".join(times()), *rng.choice([[], ["--absolute"]])]
    elif rng.random() < 0.7 or command == "explain":
        words += [word for pair in zip(["--since", "--until"], times()) for word in pair]
    for key, values in rng.sample(list(LABELS.items()), rng.choice([0, 0, 1, 1, 2])):
        words += ["--tid" if key == "thread" else f"--{key}", rng.choice(values) or 99]
    words += rng.choice([[], [], ["--grep", rng.choice(NAMES)], ["--exclude", rng.choice(LEAVES)],
                         ["--stalls"] if mode != "cpu" else []])
    words += rng.choice([[], ["--by", rng.choice(list(LABELS))]])
    formats = {"report": ["top", "json", "folded", "html", "bpftrace"],
               "diff": ["top", "json", "folded", "html"]}.get(command, ["text", "json"])
    return [*words, "-f", rng.choice(formats), *(["--no-offsets"] if command == "report" else [])]


@pytest.mark.parametrize("mode", ["cpu", "offcpu", "lock"])
def test_for_random_questions_the_answer_with_summaries_is_the_answer_without(mode, tmp_path):
    store, rng = tmp_path / "store", random.Random(mode)
    write_days(store, mode)
    with (sorted(store.iterdir())[-3]).open("ab") as torn:
        torn.write(b"\x1f\x8b\x08")
    questions = [[*random_question(rng, mode), "--store", store] for _ in range(120)]
    plain = [cprof(*words, status=None, prefix=read_only(store)) for words in questions]
    assert not caches(store) and sum(answer.status == 0 for answer in plain) > 60
    cprof("report", "--store", store, "--mode", mode, "-f", "top")
    assert list(store.glob("*.day"))
    assert len(list(store.glob("*.summary"))) == len(list(store.glob("*.pb.gz")))
    for words, answer in zip(questions, plain):
        assert cprof(*words, status=None) == answer, words


def test_a_joined_segment_is_called_so_by_its_summary_too(days, tmp_path):
    first, second = sorted(tmp_path.iterdir())[:2]
    first.write_bytes(first.read_bytes() + second.read_bytes())
    question = "report", "--store", tmp_path, "-f", "top"
    plain = cprof(*question, prefix=read_only(tmp_path))
    assert f"{first.name} is joined to another profile" in plain.err
    assert cprof(*question) == plain and caches(tmp_path)


def folded(store, *args, **options):
    result = cprof("report", "--store", store, "-f", "folded", *args, **options)
    return Counter({line.rsplit(" ", 1)[0]: int(line.rsplit(" ", 1)[1])
                    for line in result.out.splitlines()})


def expected(written, since=0, until=2**40):
    counts = Counter()
    for middle, sample in written:
        if since <= middle < until:
            counts[";".join([sample.comm, *reversed(sample.stack)])] += sample.count
    return counts


@pytest.fixture
def days(tmp_path):
    return write_days(tmp_path, "cpu")


def test_a_day_is_answered_by_its_sum_and_an_hour_by_its_summary(days, tmp_path):
    assert folded(tmp_path) == expected(days)
    for pattern, args in ("*.pb.gz", ("--by", "pid")), ("*20261224T*.summary", ()):
        for path in tmp_path.glob(pattern):
            before = path.stat()
            path.write_bytes(bytes(before.st_size))
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
        assert folded(tmp_path, *args).total() == expected(days).total()


@pytest.mark.parametrize("harm", [
    lambda data: b"", lambda data: data[:len(data) // 2], lambda data: data[:-1] + b"?",
    lambda data: data[:8] + b"\x02" + data[9:], lambda data: data + data,
], ids=["empty", "torn", "changed", "another version", "longer"])
def test_a_harmed_summary_is_passed_over_or_made_again(harm, days, tmp_path):
    folded(tmp_path)
    sound = {path: path.read_bytes() for path in caches(tmp_path)}
    for path, data in sound.items():
        path.write_bytes(harm(data))
    assert folded(tmp_path, prefix=read_only(tmp_path)) == expected(days)
    for args in ("--by", "pid"), ():
        warning, = cprof("report", "--store", tmp_path, "-f", "top", *args).err.splitlines()
        assert "the sampling rate changes" in warning
    assert all(path.read_bytes() == data for path, data in sound.items() if path.suffix != ".day")
    assert folded(tmp_path) == expected(days)


def test_a_summary_follows_a_segment_that_grows_or_goes(days, tmp_path):
    late = Segment(tmp_path, 1000, start=MIDNIGHT + 9 * 86400).append(Sample(("a",)))
    before = folded(tmp_path)
    late.append(Sample(("b",), 5))
    assert folded(tmp_path) - before == {"app;b": 5}
    for path in tmp_path.glob("cpu-20261224T05*.pb.gz"):
        path.unlink()
    gone = expected(days, MIDNIGHT + 29 * 3600, MIDNIGHT + 30 * 3600)
    assert gone and before - folded(tmp_path) == gone


def test_summaries_are_as_private_as_their_segments(days, tmp_path):
    def kinds():
        return {(status.st_uid, status.st_gid, status.st_mode & 0o777)
                for status in map(os.stat, caches(tmp_path))}

    for mode in 0o640, 0o600:
        for path in tmp_path.glob("*.pb.gz"):
            os.chown(path, 1234, 4321)
            path.chmod(mode)
        folded(tmp_path, umask=0)
        assert kinds() == {(1234, 4321, mode)}


def test_on_a_full_disk_a_query_is_right_and_leaves_nothing(days, tmp_path):
    (tmp_path / "disk").mkdir()
    full = ("unshare", "-m", "sh", "-ec", 'cd "$0"; mount -t tmpfs -o size=1M tmpfs disk; '
            'cp *.pb.gz disk; cat /dev/zero >disk/filler 2>&- || "$@"; '
            'test "$(ls -A disk | grep -v pb.gz)" = filler', tmp_path)
    assert folded("disk", prefix=full) == expected(days)


def test_summaries_of_version_1_that_stand_alone_open_whole():
    """Later releases must read these files. They must never be written again."""
    store = ROOT / "tests/integration/history-summary-1"
    for mode in "cpu", "offcpu", "lock":
        result = cprof("report", "--store", store, "--mode", mode, "--by", "pid")
        assert result.out == (store / f"{mode}.txt").read_text()


def test_the_history_of_the_first_release_gets_summaries_and_answers_the_same(tmp_path):
    store = shutil.copytree(ROOT / "tests/integration/history-format-1", tmp_path / "store")
    for mode in "cpu", "offcpu", "lock":
        words = "report", "--store", store, "--mode", mode, "-f", "top", "--by", "pid"
        assert cprof(*words, prefix=read_only(store)) == cprof(*words) == cprof(*words)
    assert len(caches(store)) == 3


def write_recent_hours(store, hours=12):
    """Too many distinct stacks for any level but the last. Gives the start, and the samples."""
    rng, start = random.Random(1), (int(time.time()) // 3600 - hours) * 3600
    history, written = History(store, start, 60), []
    stacks = [(rng.choice(LEAVES), *rng.sample(NAMES, 6), "main") for _ in range(3000)]
    while history.time < start + hours * 3600:
        samples = [Sample(("hot", "main"), 500, pid=7),
                   *(Sample(stack, 1, "job", pid=rng.randint(100, 200))
                     for stack in rng.sample(stacks, 40))]
        written += [(history.time + 30, sample) for sample in samples]
        history.append(*samples)
    return start, written


def size_of(store):
    return sum(path.stat().st_size for path in store.glob("cpu-*"))


def test_at_the_size_bound_the_first_hour_still_answers_and_says_what_it_has_lost(tmp_path):
    store, metrics = tmp_path / "store", tmp_path / "metrics"
    start, written = write_recent_hours(store)
    bound = size_of(store) // 8
    run = cprof("-q", "--store", store, f"--retain-size={bound}B", "--metrics", metrics,
                "--", "true")
    values = read_metrics(metrics)
    assert run.err == "" and values["cprof_history_bytes"] == size_of(store) <= bound
    assert values["cprof_history_reach_seconds"] >= 12 * 3600
    assert values["cprof_segments_coarsened_total"] > 12
    first_hour = "--since", f"@{start}", "--until", f"@{start + 3600}"
    counts = folded(store, *first_hour)
    assert counts["app;main;hot"] == 60 * 500 and counts.total() == 60 * 540
    assert any("[coarse]" in stack for stack in counts)
    assert folded(store, "--pid", 7, "--until", f"@{start + 12 * 3600}").total() == 12 * 60 * 500
    for command, lost in ("report", "inner frames"), ("timeline", "minor processes"):
        assert re.fullmatch(f".*coarser to fit --retain-size.*{lost}.*\n",
                            cprof(command, "--store", store, *first_hour).err)


def test_a_range_within_a_coarse_step_gets_that_step_but_is_not_compared_with_itself(tmp_path):
    start, _ = write_recent_hours(tmp_path)
    cprof("--store", tmp_path, f"--retain-size={size_of(tmp_path) // 8}B", "--", "true")
    for command in "report", "timeline":
        result = cprof(command, "--store", tmp_path, "--grep", "hot", "--since", f"@{start}",
                       "--until", f"@{start + 60}")
        assert "all of that time stands for the range" in result.err
    result = cprof("diff", "--store", tmp_path, f"@{start}..@{start + 60}",
                   f"@{start + 60}..@{start + 120}", status=1)
    assert "too coarse there to tell these ranges apart" in result.err


def test_on_a_full_disk_the_size_bound_costs_one_segment_and_then_only_detail(tmp_path):
    start, _ = write_recent_hours(tmp_path / "store")
    (tmp_path / "disk").mkdir()
    full = ("unshare", "-m", "sh", "-ec", 'cd "$0"; mount -t tmpfs -o size=4M tmpfs disk; '
            'cp -p store/* disk; touch disk/.cpu.lock; cat /dev/zero >disk/filler 2>&- || "$@"; '
            'rm store/*; cp -p disk/cpu* store', tmp_path)
    bound = size_of(tmp_path / "store") // 2
    result = cprof("--store", "disk", f"--retain-size={bound}B", "-i", "50ms", "--", "sleep", "0.3",
                   prefix=full)
    assert "No space" in result.err and size_of(tmp_path / "store") <= bound
    assert folded(tmp_path / "store", "--until", f"@{start + 12 * 3600}").total() == 11 * 60 * 540


def test_a_damaged_or_newer_summary_that_stands_alone_is_told_of(tmp_path):
    write_recent_hours(tmp_path, 3)
    cprof("--store", tmp_path, f"--retain-size={size_of(tmp_path) // 2}B", "--", "true")
    first = sorted(tmp_path.glob("*.coarse?"))[0]
    data = first.read_bytes()
    first.write_bytes(data[:-1])
    result = cprof("report", "--store", tmp_path, "--comm", "app")
    assert f"{first.name} is damaged" in result.err and result.profile.total == 120 * 500
    first.write_bytes(data[:8] + b"\x02" + data[9:])
    cprof("report", "--store", tmp_path, status=1).assert_error(1, first.name, "newer cprof")


def test_queries_and_kill_9_while_history_becomes_coarser_lose_nothing_and_repeat_nothing(
        tmp_path, record, spawn):
    start, written = write_recent_hours(tmp_path, 24)
    bound, rng, states = size_of(tmp_path) // 9, random.Random(1), set()
    until, target = ("--until", f"@{start + 24 * 3600}"), spawn("sleep", PATIENCE)

    def is_whole_and_fits():
        writer = record("--store", tmp_path, "-i", "20ms", f"--retain-size={bound}B", "-p",
                        target.pid)
        for _ in range(rng.randint(1, 4)):
            assert folded(tmp_path, *until).total() == expected(written).total()
            states.add(frozenset(tmp_path.glob("*.coarse?")))
        writer.process.kill()
        writer.wait(-signal.SIGKILL)
        return size_of(tmp_path) < bound * 1.1

    wait_until(is_whole_and_fits)
    assert folded(tmp_path, *until).total() == expected(written).total() and len(states) > 1


def test_the_writer_makes_summaries_and_the_sender_repeats_nothing(tmp_path, record, spawn):
    store, server = tmp_path / "store", Pyroscope().start()
    for number in 1, 2:
        Segment(store, number).append(*(Sample((f"f{n}", "main")) for n in range(1000)))

    def push():
        subprocess.run([BUILD / "cprof-push", "--url", server.url, "--store", store, "--state",
                        tmp_path / "state", "--once"], check=True, timeout=PATIENCE, env={})
        return server.counts().total()

    try:
        assert push() == 2000
        writer = record("--store", store, "-i", "100ms", "-p", spawn(workload("split"), 600).pid)
        wait_until(lambda: len(caches(store)) == 2)
        total = 2000 + writer.stop().samples
        assert push() == total
        cprof("--store", store, f"--retain-size={size_of(store) // 2}B", "-d", "10ms", "-p",
              spawn("sleep", PATIENCE).pid)
        assert list(store.glob("*.coarse?")) and push() == total
    finally:
        server.close()
