"""-f json, as Python reads it."""

import json
import random

import pytest

from harness import RATE, cprof, table_rows, workload
from pprof_files import Sample, Segment, go_top
from timed_files import START, timed

pytestmark = pytest.mark.host_only

COUNTS = {"app;main;parse": 600, "app;main;parse;parse": 100, "db;main;sort": 300}


def answer(*args, **options):
    out = cprof(*args, "-f", "json", **options).out
    assert out.count("\n") == 1
    return json.loads(out)


def test_the_rows_are_those_of_go_tool_pprof(tmp_path):
    path = timed(tmp_path, COUNTS)
    top = answer("report", path)
    total, rows = go_top("-sample_index=samples", path)
    assert sorted(rows) == sorted((row["function"], row["self"], row["total"])
                                  for row in top["rows"] if row["kind"] != "root")
    assert top.pop("rows")[0] == {
        "function": "parse", "kind": None, "group": None, "self": 700, "self_percent": 70,
        "self_load": 0.7, "total": 700, "total_percent": 70, "total_load": 0.7}
    assert top == {"kind": "top", "mode": "cpu", "by": None, "filters": {},
                   "units": {"value": "samples", "load": "CPUs"}, "host": "db-1", "start": START,
                   "end": START + 10, "recorded_seconds": 10, "total": total, "total_load": 1,
                   "omitted_rows": 0}


def test_filters_groups_and_the_limit_are_told(tmp_path):
    args = ["report", timed(tmp_path, COUNTS), "--by", "comm", "--grep", "sort", "--limit", 1]
    top = answer(*args)
    assert (top["by"], top["filters"], top["omitted_rows"]) == ("comm", {"grep": "sort"}, 2)
    assert [(row["function"], row["group"]) for row in top["rows"]] == [("sort", "db")]
    assert not cprof(*args, "-f", "json").err


def test_foreign_names_stay_text_and_what_is_unknown_is_null(tmp_path):
    (tmp_path / "odd").write_bytes(b'a;"}\\</script>\x1b\xff\xc3\xa9 5\n')
    top = answer("report", tmp_path / "odd")
    assert top["rows"][0]["function"] == '"}\\</script>??é'
    assert {top[key] for key in ("host", "start", "end", "total_load")} == {None}


@pytest.mark.parametrize("absolute, unit, change", [([], "percentage points", 35),
                                                    (["--absolute"], "CPUs", 1.15)])
def test_a_diff_has_both_sides(absolute, unit, change, tmp_path):
    diff = answer("diff", *absolute, timed(tmp_path / "a", COUNTS, seconds=20),
                  timed(tmp_path / "b", {**COUNTS, "db;main;sort": 1300}))
    row = next(row for row in diff["rows"] if row["function"] == "sort")
    assert (diff["kind"], diff["table"], diff["units"]["change"]) == ("diff", "top", unit)
    assert (diff["before"]["total_load"], diff["after"]["total"]) == (0.5, 2000)
    assert (row["self_before"], row["self_after"], row["self_change"]) == (300, 1300, change)
    assert row.get("self_within_noise") is (False if absolute else None)


def test_stalls_have_the_rows_of_their_table(tmp_path):
    path = timed(tmp_path, {"db;save;fsync": 500, "db;log;fsync": 2000}, mode="offcpu")
    stalls = answer("report", "--stalls", path)
    assert (stalls["kind"], stalls["units"]["value"]) == ("stalls", "microseconds")
    assert [(row["call"], row["kind"], row["in"], row["group"], str(row["waits"]))
            for row in stalls["rows"]] == [
        (row["CALL"], row["KIND"], row["IN"], row["PROGRAM"], row["WAITS"])
        for row in table_rows(cprof("report", "--stalls", "-f", "top", path).out)]
    assert [row["time"] for row in stalls["rows"]] == [2000000, 500000]
    assert answer("diff", "--stalls", path, path)["rows"][0]["time_change"] == 0


def test_locks_can_be_merged_by_object(tmp_path):
    path = timed(tmp_path, {f"a;{site};pthread_mutex_lock;[lock q]": 5 for site in ("get", "put")},
                 mode="lock")
    assert [row["site"] for row in answer("report", path)["rows"]] == ["get", "put"]
    locks = answer("report", path, "--by", "object")
    assert (locks["kind"], locks["by"]) == ("locks", "object")
    assert [(row["object"], row["site"], row["sites"], row["time"], row["waits"])
            for row in locks["rows"]] == [("q", None, 2, 10000, 10)]
    assert answer("diff", path, path, "--by", "site")["table"] == "locks"


def test_the_ending_alone_gives_text_and_a_warning(tmp_path):
    args = ["report", timed(tmp_path, COUNTS), "-o", tmp_path / "out.json"]
    cprof(*args).assert_error(0, "-f json")
    assert (tmp_path / "out.json").read_text().startswith("@[")
    assert not cprof(*args, "-f", "json").err


def test_a_run_gives_a_line_for_each_interval(tmp_path):
    result = cprof("-F", RATE, "-i", "300ms", "-f", "json", "-o", tmp_path / "lines", "--",
                   workload("split"), 1)
    lines = [json.loads(line) for line in (tmp_path / "lines").read_text().splitlines()]
    assert len(lines) > 1 and sum(line["total"] for line in lines) == result.samples
    assert max(lines, key=lambda line: line["total"])["rows"][0]["function"] == "burn"


def test_a_limit_gives_the_first_rows_of_the_whole_table_however_many_roots(tmp_path):
    rng = random.Random(1)
    Segment(tmp_path).append(*(Sample(rng.sample("abcdef", 3), rng.randint(1, 50),
                                      pid=rng.randint(1, 300)) for _ in range(2000)))
    words = "report", "--store", tmp_path, "--by", "pid", "-f", "json"
    whole, cut = (json.loads(cprof(*words, *more).out) for more in ([], ["--limit", 7]))
    assert (cut["rows"], cut["omitted_rows"]) == (whole["rows"][:7], len(whole["rows"]) - 7)
