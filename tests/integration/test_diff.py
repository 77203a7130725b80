"""diff --absolute, --fail-above, and the warning of names that only one side has."""

import json
import math
import random
import shutil
import subprocess
from collections import Counter

import pytest

from harness import RATE, cprof, table_rows, workload
from timed_files import START, timed

pytestmark = pytest.mark.host_only


@pytest.fixture
def pair(tmp_path):
    """Writes BEFORE and AFTER. The options are BEFORE's: AFTER has 10 s at 100 Hz."""
    return lambda before, after, mode="cpu", **options: (
        timed(tmp_path / "before", before, mode=mode, **options),
        timed(tmp_path / "after", after, mode=mode))


@pytest.fixture
def texts(tmp_path):
    def write(before, after):
        (tmp_path / "before.folded").write_text(before)
        (tmp_path / "after.folded").write_text(after)
        return tmp_path / "before.folded", tmp_path / "after.folded"

    return write


def cells(table):
    return [line.split() for line in table.split("\n\n")[1].splitlines()[1:]]


def test_absolute_shows_a_doubling_that_shares_hide(pair):
    files = pair({"a;parse": 600, "a;sort": 600, "a;idle": 3000},
                 {"a;parse": 400, "a;sort": 2000, "a;idle": 1000}, seconds=60, rate=50)
    result = cprof("diff", "--absolute", *files)
    assert "Load in CPUs: 1.400 before, 3.400 after. ~ marks" in result.out and not result.err
    assert [(row[-1], *row[:3]) for row in cells(result.out)] == [
        ("sort", "+1.800", "0.200", "2.000"), ("a", "~+0.000", "0.000", "0.000"),
        ("parse", "+0.200", "0.200", "0.400"), ("idle", "~+0.000", "1.000", "1.000")]


def test_a_small_sure_change_comes_before_a_larger_one_within_noise(pair):
    files = pair({"a;big": 10000, "a;small": 10}, {"a;big": 10300, "a;small": 60})
    rows = cells(cprof("diff", "--absolute", *files).out)
    assert [(row[-1], row[0]) for row in rows[:2]] == [("small", "+0.050"), ("big", "~+0.300")]


def test_noise_is_three_deviations_under_the_pooled_rate(pair):
    draw = random.Random(1)
    before = {f"a;f{i}": draw.randint(200, 400) for i in range(300)}
    after = {stack: draw.randint(60, 140) for stack in before}
    out = cprof("diff", "--absolute", "-f", "json", *pair(before, after, seconds=60, rate=50)).out
    marks = Counter()
    for row in json.loads(out)["rows"]:
        if not row["kind"]:
            old, new = before["a;" + row["function"]], after["a;" + row["function"]]
            pooled = (old + new) / (3000 + 1000)
            noise = 3 * math.sqrt(pooled / 3000 + pooled / 1000)
            assert row["self_within_noise"] == (abs(new / 1000 - old / 3000) <= noise + 1e-12)
            marks[row["self_within_noise"]] += 1
    assert min(marks[True], marks[False]) > 50


def test_a_stray_sample_beside_a_long_profile_is_noise(pair):
    files = pair({"a;f": 360000}, {"a;f": 1000, "a;stray": 1}, seconds=3600)
    cprof("diff", "--absolute", "--fail-above", 0, *files)


def test_gaps_in_a_history_do_not_count(tmp_path):
    for sequence, (start, count) in enumerate([(0, 1000), (90, 1000), (200, 1000)], 1):
        timed(tmp_path, {"a;f": count}, start=START + start, sequence=sequence)
    out = cprof("diff", "--absolute", "--fail-above", 0, "--store", tmp_path,
                f"@{START}..@{START + 100}", f"@{START + 200}..@{START + 210}").out
    assert "1.000 before, 1.000 after" in out


def test_text_is_compared_by_plain_values_and_says_so(texts):
    result = cprof("diff", "--absolute", *texts("a;f 100\na;g 100\n", "a;f 300\na;g 110\n"))
    assert "Plain values" in result.out and "before.folded does not tell" in result.err
    assert [row[:3] for row in cells(result.out) if row[-1] != "a"] == [
        ["+200", "100", "300"], ["~+10", "100", "110"]]


def test_stalls_are_compared_as_threads_waiting(pair):
    files = pair({"db;save;fsync": 2000, "db;log;fsync": 40000},
                 {"db;save;fsync": 1500, "db;log;fsync": 21000}, "offcpu", seconds=20)
    out = cprof("diff", "--absolute", "--stalls", *files).out
    assert "Load in threads waiting: 2.100 before, 2.250 after" in out
    assert [(row["CALL"], row["LOAD+/-"]) for row in table_rows(out)] == [
        ("save", "+0.050"), ("log", "~+0.100")]
    failed = cprof("diff", "--absolute", "--stalls", "--fail-above", 2, *files, status=3)
    failed.assert_error(3, "save (disk) in db grew by 2.38%", "0.1 to 0.15 threads waiting")


def test_locks_are_compared_as_threads_waiting(pair):
    get, put = "a;get;pthread_mutex_lock;[lock pool]", "a;put;pthread_mutex_lock;[lock queue]"
    files = pair({get: 30000, put: 3000}, {get: 10000, put: 5000}, "lock", seconds=30)
    args = ["diff", "--absolute", "--fail-above", 10, *files]
    result = cprof(*args, "--by", "object", status=3)
    assert [(row["OBJECT"], row["LOAD+/-"]) for row in table_rows(result.out)] == [
        ("queue", "+0.400"), ("pool", "~+0.000")]
    result.assert_error(3, "queue (mutex) grew")
    cprof(*args, "--by", "site", status=3).assert_error(3, "put (mutex) grew")
    cprof(*args, status=3).assert_error(3, "[lock queue] grew")


def test_folded_scales_before_and_keeps_its_small_stacks_in_sum(pair):
    files = pair({"a;f": 3000, **{f"a;tail;t{i}": 1 for i in range(300)}}, {"a;f": 7},
                 seconds=60, rate=50)
    lines = cprof("diff", "--absolute", "-f", "folded", *files).out.splitlines()
    assert lines[0] == "a;f 1000 7" and sum(int(line.split()[1]) for line in lines[1:]) == 100


@pytest.mark.parametrize("percent, status", [("0", 3), ("2.4", 3), (".5%", 3), ("2.5%", 0),
                                             ("300", 0)])
def test_fail_above_goes_by_the_share_of_the_total_before(percent, status, pair):
    files = pair({"a;f": 1000, "a;g": 9000}, {"a;f": 1250, "a;g": 100})
    result = cprof("diff", "--fail-above", percent, *files, status=status)
    assert result.out == cprof("diff", *files).out
    assert ("f grew by 2.50% of BEFORE's total" in result.err) == bool(status)


def test_two_files_go_by_cpu_time_and_a_range_by_load(pair, tmp_path):
    files = pair({"a;f": 2500}, {"a;f": 1000}, seconds=5, rate=500)
    cprof("diff", "--fail-above", 50, *files, status=3).assert_error(
        3, "100.00%", "from 5 to 10 s, by total CPU time")
    cprof("diff", "--fail-above", 0, "--absolute", *files)
    cprof("diff", "--fail-above", 0, "--store", tmp_path / "after", files[0], f"@{START}..now")


def test_fail_above_goes_by_function_and_honours_filters(texts, tmp_path):
    files = texts("a;f@x.c:1 1000\nb;g 1000\nb;h 5000\n", "c;f@x.c:2 1000\nb;g 1500\nb;h 1\n")
    args = ["diff", "--fail-above", 5, *files]
    cprof(*args, "--by", "comm", "--limit", 1, status=3).assert_error(
        3, "g grew", "from 1000 to 1500 samples, by plain values")
    cprof(*args, "--exclude", "g")
    cprof(*args, "-o", tmp_path / "page.html", status=3)
    assert (tmp_path / "page.html").stat().st_size
    cprof(*args, "-o", "/dev/full", status=1)


def test_two_draws_from_one_distribution_rarely_fail(pair):
    draw, stacks = random.Random(2), [f"a;f{i}" for i in range(30)]
    weights, statuses = [1 / (i + 1) for i in range(30)], Counter()
    for _ in range(60):
        before, after = (Counter(draw.choices(stacks, weights, k=k)) for k in (3000, 1000))
        for extra in 0, 80:
            files = pair(before, after + Counter({"a;f5": extra}), seconds=30)
            status = cprof("diff", "--absolute", "--fail-above", 1, *files, status=None).status
            statuses[extra, status] += 1
            for file in files:
                file.unlink()
    assert statuses[0, 0] >= 55 and statuses[80, 3] == 60


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """A short and a long run of one program, and a short one after stripping it."""
    folder = tmp_path_factory.mktemp("runs")
    (folder / "bare").mkdir()
    shutil.copy(workload("split"), folder)
    subprocess.run(["strip", "-o", folder / "bare/split", folder / "split"], check=True)
    for name, program, seconds in [("short", "split", 0.3), ("long", "split", 1),
                                   ("stripped", "bare/split", 0.3)]:
        cprof("--cache-dir", folder / f"cache-{name}", "-F", RATE, "-o", folder / f"{name}.pb.gz",
              "--", folder / program, seconds)
    return folder


def test_a_real_run_that_takes_longer_fails(runs):
    result = cprof("diff", "--fail-above", 50, runs / "short.pb.gz", runs / "long.pb.gz", status=3)
    result.assert_error(3, "burn grew", "by total CPU time")
    assert not cprof("diff", "--fail-above", 50, runs / "long.pb.gz", runs / "short.pb.gz").err


@pytest.mark.parametrize("ending", ["pb.gz", "folded"])
def test_stripping_gets_a_warning(ending, runs, tmp_path):
    named, bare = (tmp_path / f"{name}.{ending}" for name in ("short", "stripped"))
    for path in named, bare:
        cprof("report", runs / f"{path.name.split('.')[0]}.pb.gz", "-o", path)
    assert "AFTER has no names for split in" in cprof("diff", named, bare).err
    assert "BEFORE has no names for split in" in cprof("diff", bare, named).err
    assert "has no names" not in cprof("diff", bare, bare).err


@pytest.mark.parametrize("after, warns", [
    ("a;main;sort;step;compare 50\n", True),
    ("a;main;lib.so@0x10;lib.so@0x90;compare 50\n", False),
    ("a;main;other 50\n", False),
    ("a;main;other;compare 50\n", False),
])
def test_text_warns_only_where_names_fill_the_same_place(after, warns, texts):
    files = texts("a;main;lib.so@0x10;lib.so@0x20;compare 50\na;main 50\n", after)
    assert ("no names for lib.so in 50%" in cprof("diff", *files).err) == warns
