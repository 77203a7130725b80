"""cprof timeline, and what a query shows on a terminal."""

import json
import random
import re

import pytest

from harness import cprof, on_terminal, workload
from pprof_files import History, Sample

pytestmark = pytest.mark.host_only

NOON = 1798200000


@pytest.fixture(autouse=True)
def utc(monkeypatch):
    monkeypatch.setenv("TZ", "UTC0")


def web(cpus):
    return Sample(("serve", "main"), round(cpus * 190), "worker", "web.service", "",
                  "python3 web.py", 7, 8)


def backup(cpus):
    return Sample(("pack", "main"), round(cpus * 190), "tar", "cron.service", "", "tar", 9, 9)


@pytest.fixture
def store(tmp_path):
    """Two hours at half a CPU, with 10 s at 2 CPUs at 12:30, and a gap from 13:00 to 13:25."""
    history = History(tmp_path, NOON)
    while history.time < NOON + 7200:
        history.append(web(0.5), *[backup(1.5)] * (history.time == NOON + 1800))
        history.time += 1500 * (history.time == NOON + 3600)
    return tmp_path


def rows(store, *args):
    return json.loads(cprof("timeline", "--store", store, "-f", "json", *args).out)["rows"]


def test_a_short_spike_shows_as_a_peak_and_a_gap_as_a_gap(store):
    assert cprof("timeline", "--store", store, "--step", "20m").out == """\
CPUs busy on db-1, 2026-12-25 12:00:00 to 14:00:00 UTC, in steps of 20m

TIME   MEAN  PEAK                        BUSIEST
12:00  0.50  0.50  #####                 python3 web.py 0.50
12:20  0.51  2.00  #####---------------  python3 web.py 0.50
12:40  0.50  0.50  #####                 python3 web.py 0.50
13:00  (gap: no data)
13:20  0.50  0.50  #####                 (gap of 300 s)  python3 web.py 0.50
13:40  0.50  0.50  #####                 python3 web.py 0.50
"""


def test_json_has_numbers_units_and_filters(store):
    answer = json.loads(cprof("timeline", "--store", store, "-f", "json", "--step", "10s",
                              "--since", f"@{NOON + 1800}", "--until", f"@{NOON + 1810}",
                              "--grep", "main").out)
    assert (answer["units"]["load"], answer["filters"]) == ("CPUs", {"grep": "main"})
    assert answer["rows"] == [{
        "start": NOON + 1800, "end": NOON + 1810, "gap": False, "recorded": 10, "missing": 0,
        "mean": 2, "peak": 2,
        "busiest": [{"name": "tar", "load": 1.5}, {"name": "python3 web.py", "load": 0.5}]}]
    assert [row["mean"] for row in rows(store, "--step", "20m")][3] is None


@pytest.mark.parametrize("args, name", [
    ("--by comm --unit cron", "tar"), ("--by unit --grep pack", "cron.service"),
    ("--by thread --exclude serve", "tar-9"), ("--by pid --tid 9", "tar-9")])
def test_filters_and_roots_are_those_of_report(args, name, store):
    found = [row for row in rows(store, "--step", "1m", *args.split()) if row["peak"]]
    assert [(row["start"], row["busiest"]) for row in found] == [
        (NOON + 1800, [{"name": name, "load": 0.25}])]


@pytest.mark.parametrize("mode", ["cpu", "offcpu", "lock"])
def test_each_row_has_the_samples_that_report_gives_for_its_time(mode, tmp_path):
    rng, history = random.Random(1), History(tmp_path, NOON + 3, 7, mode=mode)
    for _ in range(100):
        history.append(web(rng.uniform(0.1, 3)), backup(rng.uniform(0.1, 1)))
    for row in rows(tmp_path, "--mode", mode, "--step", "2m"):
        total = cprof("report", "--store", tmp_path, "--mode", mode, "--since", f"@{row['start']}",
                      "--until", f"@{row['end']}").profile.total
        assert row["mean"] * row["recorded"] == pytest.approx(
            total / (19 if mode == "cpu" else 1e6), rel=1e-5)


def test_stalls_leave_out_threads_that_wait_for_work(tmp_path):
    History(tmp_path, NOON, mode="offcpu").append(Sample(("epoll_wait", "main"), 30000),
                                                  Sample(("fsync", "main"), 5000))
    assert [rows(tmp_path, *args)[0]["mean"] for args in (["--mode", "offcpu"], ["--stalls"])] == [
        3.5, 0.5]


def test_a_history_that_has_stopped_ends_in_a_gap(store):
    last = rows(store, "--since", f"@{NOON}", "--until", f"@{NOON + 86400}")[-1]
    assert (last["gap"], last["start"], last["end"]) == (True, NOON + 7200, NOON + 86400)


def test_a_long_gap_is_one_row_and_a_step_below_the_interval_makes_none(store):
    assert [row["end"] - row["start"] for row in rows(store, "--step", "1s") if row["gap"]] in (
        [1504], [1505], [1509])


@pytest.mark.parametrize("height", [24, 50])
def test_it_fits_the_terminal(height, store):
    lines = on_terminal("timeline", "--store", store, rows=height).splitlines()
    assert height / 2.5 < len(lines) < height and max(map(len, lines)) <= 80


def test_a_limit_makes_the_step_longer(store):
    assert 2 <= len(rows(store, "--limit", 5)) <= 5


@pytest.mark.parametrize("args, status, words", [
    ("--unit wbe", 1, ["no samples match", "'web.service'"]), ("--mode lock", 1, ["--mode cpu"]),
    ("--until 2020-01-01", 1, ["holds 2026-12-25 12:00:00"]), ("-o a.html", 2, ["cprof report"]),
    ("--step 0", 2, ["--step"]), ("--by site", 2, ["--by"]), ("--mode cpu,lock", 2, ["one"]),
    ("--mode cpu --stalls", 2, ["offcpu"])])
def test_a_wrong_question_gets_its_cure(args, status, words, store):
    cprof("timeline", "--store", store, *args.split(), status=None, cwd=store).assert_error(
        status, *words)


def test_names_stay_text(tmp_path):
    History(tmp_path, NOON).append(Sample(("f",), comm="a\x1b[2J\nb"))
    assert "a?[2J?b" in cprof("timeline", "--store", tmp_path).out


def test_raw_stacks_on_a_terminal_end_with_a_pointer(store):
    last = on_terminal("report", "--store", store).splitlines()[-1]
    assert all(words in last for words in ("-f top", "timeline", "explain"))
    assert "explain" not in on_terminal("report", "--store", store, "-f", "bpftrace")
    assert cprof("report", "--store", store).err == ""


def test_a_table_stops_at_the_terminal_s_height(tmp_path):
    History(tmp_path, NOON).append(*(Sample((f"f{number}",)) for number in range(200)))
    lines = on_terminal("report", "--store", tmp_path, "-f", "top", rows=30).splitlines()
    assert len(lines) < 30 and "more" in lines[-1]


def test_a_long_query_shows_progress_on_a_terminal_and_takes_it_away(store):
    slow = {"LD_PRELOAD": workload("libfailing.so"), "SLOW_READS": "300"}
    text = on_terminal("report", "--store", store, "-o", "/dev/null", env=slow)
    assert re.search(r"1 of 2 segments, 50%\r\x1b\[K$", text)
