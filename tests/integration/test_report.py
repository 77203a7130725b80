"""cprof report and cprof diff, on files and on a history."""

import datetime
import os
import shutil
import subprocess
import time
from collections import Counter, namedtuple

import pytest

from harness import CPROF, PATIENCE, RATE, cprof, workload
from pprof_files import Sample, Segment

pytestmark = pytest.mark.host_only

FOLDED = "app;main;parse 30\napp;main;send;write_[k] 10\ndb;main;sort 60\n"
BPFTRACE = "Attaching 1 probe...\n\n@[\n    parse+4\n    main+9\n, app]: 5\n"


def stacks(*args, **options):
    counts = Counter()
    for line in cprof("report", "-f", "folded", *args, **options).out.splitlines():
        stack, count = line.rsplit(" ", 1)
        counts[stack] += int(count)
    return counts


def roots(*args, **options):
    return {stack.split(";")[0] for stack in stacks(*args, **options)}


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.folded").write_text(FOLDED)
    (tmp_path / "b.txt").write_text(BPFTRACE)
    cprof("report", "a.folded", "-o", "c.pb.gz")
    cprof("report", "a.folded", "--mode", "offcpu", "-o", "waits.pb.gz")
    return tmp_path


def test_files_of_all_formats_and_standard_input_are_summed(files):
    assert stacks("a.folded", "b.txt", "c.pb.gz", "-", input="db;main;sort 1") == {
        "app;main;parse": 65, "app;main;send;write_[k]": 20, "db;main;sort": 121}


def test_report_prints_bpftrace_text_with_or_without_offsets(files):
    assert cprof("report", "b.txt").profile[0].frames == ["parse+4", "main+9"]
    assert cprof("report", "b.txt", "--no-offsets").profile[0].frames == ["parse", "main"]


@pytest.mark.parametrize("name", ["a.folded", "c.pb.gz"])
def test_filters_narrow_each_other(name, files):
    assert stacks(name, "--comm", "db") == {"db;main;sort": 60}
    assert stacks(name, "--grep", "^s(end|ort)$").total() == 70
    assert stacks(name, "--grep", "^s(end|ort)$", "--comm", "app").total() == 10


def test_a_file_may_be_its_own_output(files):
    cprof("report", "a.folded", "a.folded", "-o", "a.folded")
    assert stacks("a.folded").total() == 200


def test_a_name_that_promises_a_picture_gets_a_warning(files):
    cprof("report", "a.folded", "-o", "out.svg").assert_error(0, "out.svg", ".html")


@pytest.mark.parametrize("args, words", [
    ("report missing", ["missing", "No such file"]),
    ("report .", ["folder", "--store"]),
    ("report /dev/null", ["no samples"]),
    ("report a.folded --comm none", ["no samples in a.folded match"]),
    ("report a.folded --unit nginx", ["only pprof files"]),
    ("report --store missing", ["missing"]),
    ("report --store .", ["empty"]),
    ("report c.pb.gz waits.pb.gz", ["waits.pb.gz is in offcpu mode", "c.pb.gz in cpu mode"]),
    ("report waits.pb.gz a.folded", ["a.folded is in cpu mode", "--mode"]),
    ("report --mode lock waits.pb.gz", ["offcpu", "lock"]),
    ("diff c.pb.gz waits.pb.gz", ["offcpu", "cpu"]),
    ("diff a.folded ../missing", ["../missing", "No such file"]),
    ("diff a.folded /dev/null", ["no samples"]),
])
def test_a_query_that_fails_says_why_and_leaves_the_output_alone(args, words, files):
    (files / "out").write_text("old")
    cprof(*args.split(), "-o", "out", status=1).assert_error(1, *words)
    assert (files / "out").read_text() == "old"


def test_text_takes_the_mode_that_is_given_and_pprof_tells_its_own(files):
    assert stacks("waits.pb.gz").total() == 100
    assert stacks("waits.pb.gz", "a.folded", "--mode", "offcpu").total() == 200


def test_a_closed_pipe_is_no_error_but_a_full_disk_is(files):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "w") as pipe:
        done = subprocess.run([CPROF, "report", "a.folded"], stdout=pipe, stderr=subprocess.PIPE,
                              timeout=PATIENCE)
    assert (done.returncode, done.stderr) == (0, b"")
    cprof("report", "a.folded", "-o", "/dev/full", status=1).assert_error(1, "No space left")


def test_diff_compares_files_even_one_named_like_a_range(files):
    (files / "2h..1h").write_text("app;main;parse 90\ndb;main;sort 10\n")
    assert cprof("diff", "a.folded", "2h..1h", "-f", "folded").out.splitlines() == [
        "app;main;parse 30 90", "app;main;send;write_[k] 10 0", "db;main;sort 60 10"]
    table = cprof("diff", "a.folded", "2h..1h").out
    assert table.index("parse") < table.index("sort") < table.index("write_[k]")
    assert cprof("diff", "a.folded", "2h..1h", "--comm", "db", "-ffolded").out == (
        "db;main;sort 60 10\n")
    cprof("diff", "c.pb.gz", "-", "-o", "change.html", input=FOLDED)
    assert "<html" in (files / "change.html").read_text()


def test_a_long_comm_matches_by_what_the_kernel_keeps_and_warns():
    text = "http-nio-8080-e;run 4\nhttp-nio-8080-a;run 1\n"
    query = ("report", "-", "-f", "folded", "--comm")
    result = cprof(*query, "http-nio-8080-exec-999", input=text)
    result.assert_error(0, "15 bytes", "'http-nio-8080-e'")
    assert cprof(*query, "http-nio-8080-e", input=text) == (0, result.out, "")


@pytest.mark.parametrize("key, rows", [
    ("object", ["queue mutex [2 sites] +6.000ms 3.000ms 9.000ms +15.00% 75.00% 90.00%",
                "pool mutex get +0.000ms 1.000ms 1.000ms -15.00% 25.00% 10.00%"]),
    ("site", ["[2 objects] mutex get +9.000ms 1.000ms 10.000ms +75.00% 25.00% 100.00%",
              "queue mutex put -3.000ms 3.000ms 0.000ms -75.00% 75.00% 0.00%"]),
])
def test_diff_compares_locks_by_object_or_by_site(key, rows, files):
    wait = "app;{};pthread_mutex_lock;[lock {}] {}\n".format
    (files / "old").write_text(wait("put", "queue", 3000) + wait("get", "pool", 1000))
    (files / "new").write_text(wait("get", "queue", 9000) + wait("get", "pool", 1000))
    lines = cprof("diff", "--mode", "lock", "--by", key, "old", "new").out.splitlines()
    assert [" ".join(line.split()) for line in lines[3:]] == [
        "OBJECT KIND SITE TOTAL+/- BEFORE AFTER SHARE+/- BEFORE AFTER", *rows]


NOON = 1798200000  # 2026-12-25 12:00 UTC
UTC = {"TZ": "UTC0"}


@pytest.fixture
def two_hours(tmp_path):
    """A history with one interval at NOON, and one two hours later."""
    for number in 0, 1:
        Segment(tmp_path / "store", number + 1, start=NOON + number * 7200).append(Sample(("f",)))
    return "--store", tmp_path / "store"


def test_a_query_writes_one_file_named_by_its_start_and_its_help_promises_no_more(two_hours,
                                                                                  tmp_path):
    cprof("report", *two_hours, "-o", tmp_path / "%H%M.folded", env=UTC)
    assert {path.name: path.read_text() for path in tmp_path.glob("*.folded")} == {
        "1200.folded": "app;f 2\n"}
    for verb in "report", "diff":
        assert "interval" not in cprof(verb, "--help").out


@pytest.mark.parametrize("start, words", [
    (NOON - 3600, ["starts at 2026-12-25 11:00:00", "reaches back only to 2026-12-25 12:00:00"]),
    (NOON + 3600, ["starts at 2026-12-25 13:00:00", "gap until 2026-12-25 14:00:00"]),
])
def test_a_query_says_when_its_range_starts_before_the_data(start, words, two_hours):
    cprof("report", *two_hours, "--since", f"@{start}", env=UTC).assert_error(0, *words)
    cprof("diff", *two_hours, f"@{start}..", f"@{NOON}..", env=UTC).assert_error(0, *words)
    for quiet in [], ["--since", f"@{NOON}"], ["--since", f"@{NOON + 7195}"]:
        assert cprof("report", *two_hours, *quiet).err == ""


@pytest.mark.parametrize("text, words", [
    ("0310", ["'0310' means that many seconds ago", "03:10"]),
    ("2025-10-26 02:30", ["occurs twice", "2025-10-26 02:30:00 +0100",
                          "2025-10-26 02:30:00 +0200"]),
    ("2025-03-30 02:30", ["does not occur"]),
])
def test_a_time_that_may_be_meant_otherwise_is_taken_with_a_warning(text, words, tmp_path):
    for number, start in enumerate([1700000000, time.time() - 60]):
        Segment(tmp_path, number + 1, start=start).append(Sample((f"f{number}",)))
    for args, out in ((["report", "--since", text], "app;f1 1\n"),
                      (["report", "--until", text], "app;f0 1\n"),
                      (["diff", f"..{text}", "@1.."], "app;f0 1 1\napp;f1 0 1\n")):
        result = cprof(*args, "--store", tmp_path, "-f", "folded",
                       env={"TZ": "CET-1CEST,M3.5.0,M10.5.0/3"})
        assert result.out == out and all(word in result.err for word in words)


History = namedtuple("History", "store first second between")


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """Two runs, of programs called "first" and "second", and a whole second between them."""
    folder = tmp_path_factory.mktemp("report")

    def run(name):
        program = shutil.copy(workload("split"), folder / name)
        return cprof("--store", folder / "store", "-o-", "-i", "100ms", "-F", RATE, "--by", "pid",
                     "--", program, 0.3).profile

    first = run("first")
    between = int(time.time()) + 1
    time.sleep(max(0, between - time.time()))
    return History(("--store", folder / "store"), first, run("second"), between)


def test_the_whole_history_is_the_default(history):
    assert stacks(*history.store).total() == history.first.total + history.second.total


@pytest.mark.parametrize("form", ["@{:%s}", "{:%H:%M:%S}", "{:%F %T}", "{:%FT%T%z}"])
def test_since_and_until_part_the_history_with_no_gap_or_overlap(form, history):
    zone = datetime.timezone(datetime.timedelta(hours=5, minutes=30))
    moment = datetime.datetime.fromtimestamp(history.between, None if "@" in form else zone)
    text, env = form.format(moment), {**os.environ, "TZ": "IST-5:30"}
    assert stacks(*history.store, "--until", text, env=env).total() == history.first.total
    assert stacks(*history.store, "--since", text, env=env).total() == history.second.total


def test_the_history_is_filtered_and_grouped_by_labels(history):
    root = history.second.under("main")[0].comm
    assert roots(*history.store, "--grep", "^main$", "--since", "1h") == {"first", "second"}
    assert roots(*history.store, "--comm", "second", "--by", "pid") == {root}
    assert stacks(*history.store, "--pid", root.split("-")[1]).total() == history.second.total


def test_a_query_that_matches_nothing_tells_what_the_history_holds(history):
    day = time.strftime("%F", time.localtime(history.between))
    for args in ("--until", "2020-01-01"), ("--comm", "third"):
        cprof("report", *history.store, *args, status=1).assert_error(1, "no samples match", day)
    cprof("report", *history.store, "--mode", "lock", status=1).assert_error(1, "--mode cpu")


def test_diff_compares_ranges_and_a_file_with_a_range(history, tmp_path):
    mark = f"@{history.between}"
    cprof("report", *history.store, "--until", mark, "-o", tmp_path / "first.pb.gz")
    for before in f"1h..{mark}", f"..{mark}", tmp_path / "first.pb.gz":
        lines = cprof("diff", *history.store, "-f", "folded", before, f"{mark}..now").out
        columns = zip(*(map(int, line.split()[-2:]) for line in lines.splitlines()))
        assert [sum(column) for column in columns] == [history.first.total, history.second.total]


def test_report_needs_no_capability(history):
    powerless = ("setpriv", "--bounding-set=-all", "--inh-caps=-all")
    assert stacks(*history.store, prefix=powerless) == stacks(*history.store)
