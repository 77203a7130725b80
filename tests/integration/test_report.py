"""cprof report and cprof diff, on files and on a history."""

import datetime
import os
import shutil
import subprocess
import time
from collections import Counter, namedtuple

import pytest

from harness import CPROF, PATIENCE, RATE, cprof, workload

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
