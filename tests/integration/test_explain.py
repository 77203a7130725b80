"""cprof explain, on made-up histories and on real spikes."""

import json
import os
import random
import re
import subprocess
import time

import pytest

from harness import BUILD, PATIENCE, cprof, say, wait_until, workload
from hosts import KINDS, Host, poisson
from javas import SYSTEM as JAVA_HOMES, Java
from pprof_files import History, Sample, Segment
from pythons import SCRIPTS, SYSTEM as PYTHON

pytestmark = pytest.mark.host_only

NOON = 1798200000
STEADY = Sample(("serve", "main"), 1.1, "db", process="db", pid=20, thread=20)
BILLING = Sample(("total (cart.py)", "handle (api.py)"), 2, "python3", process="python3 billing.py",
                 pid=4370, thread=4371)
SPIKE = BILLING._replace(stack=("rebuild_index (index.py)", "handle (api.py)"), thread=4375)


@pytest.fixture(autouse=True)
def utc(monkeypatch):
    monkeypatch.setenv("TZ", "UTC0")


def write(store, loads, seconds=7200, mode="cpu", start=NOON):
    """`loads` gives the samples at a number of seconds, each with its load as the count."""
    rng, history = random.Random(1), History(store, start, mode=mode)
    scale = 190 if mode == "cpu" else 10000
    while history.time < start + seconds:
        samples = [sample._replace(count=poisson(rng, sample.count * scale))
                   for sample in loads(history.time - start)]
        history.append(*(sample for sample in samples if sample.count))
    return store


def beside_steady(*periods):
    return lambda now: [STEADY, BILLING, *(sample for start, end, sample in periods
                                           if start <= now < end)]


def explain(store, *args, since=0, until=7200, **options):
    return cprof("explain", "--store", store, "--since", f"@{NOON + since}", "--until",
                 f"@{NOON + until}", *args, **options)


def findings(store, *args, **times):
    return json.loads(explain(store, "-f", "json", *args, **times).out)["rows"]


def periods(rows):
    return [(row["start"] - NOON, row["end"] - NOON) for row in rows]


def run_as_printed(command, folder):
    done = subprocess.run(["bash", "-c", command], cwd=folder, timeout=PATIENCE, text=True,
                          capture_output=True, env={**os.environ, "PATH": f"{BUILD}:/usr/bin:/bin"})
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def test_a_spike_has_its_time_size_thread_path_and_a_command_that_runs(tmp_path):
    store = write(tmp_path / "the store", beside_steady((4200, 4220, SPIKE)))
    head, path, command = explain(store).out.splitlines()
    assert re.fullmatch(r"2026-12-25 13:10:00 to 13:10:20   \+(1\.9|2\.[012]) CPUs \(usually 3\.1\)"
                        r"   python3 billing\.py, thread 4375", head)
    assert re.fullmatch(r"    (9\d|100)% of it in   handle \(api.py\) > rebuild_index \(index.py\)",
                        path)
    assert command == ("    cprof report --since 2026-12-25T13:10:00 --until 2026-12-25T13:10:20 "
                       f"--process billing.py --store '{store}' -o spike.html")
    run_as_printed(command, tmp_path)
    page = (tmp_path / "spike.html").read_text()
    assert "rebuild_index" in page and '"serve"' not in page


@pytest.mark.parametrize("name", ["a'b $(touch x) \"c", "-x", "é\x1b[2J\n"])
def test_any_name_stays_text_and_its_command_runs(name, tmp_path):
    write(tmp_path, beside_steady((600, 620, SPIKE._replace(process=name, stack=(name,)))), 1200)
    text = explain(tmp_path).out
    assert "\x1b" not in text and len(text.splitlines()) == 3
    run_as_printed(text.splitlines()[2], tmp_path)
    assert not (tmp_path / "x").exists()


def test_the_default_is_the_last_hour_and_calm_is_no_error(tmp_path):
    start = int(time.time()) // 10 * 10 - 7200
    write(tmp_path, beside_steady((1000, 1020, SPIKE)), start=start)
    assert re.fullmatch(r"nothing unusual, .*: 3\.1 CPUs busy\n",
                        cprof("explain", "--store", tmp_path).out)
    assert "rebuild_index" in cprof("explain", "--store", tmp_path, "--since", "3h").out


def test_the_largest_comes_first_and_a_limit_says_what_it_leaves_out(tmp_path):
    write(tmp_path, beside_steady((1000, 1020, SPIKE), (3000, 3060, SPIKE),
                                  (5500, 5510, SPIKE._replace(count=1))))
    assert periods(findings(tmp_path)) == [(3000, 3060), (1000, 1020), (5500, 5510)]
    assert "and 2 smaller" in explain(tmp_path, "--limit", 1).out


@pytest.mark.parametrize("since, until", [(4200, 4500), (4300, 4400)])
def test_given_just_the_incident_it_compares_with_the_time_before(since, until, tmp_path):
    write(tmp_path, beside_steady((4200, 4500, SPIKE)))
    (row,) = findings(tmp_path, since=since, until=until)
    assert periods([row]) == [(4200, 4500)] and row["usual"] == pytest.approx(3.1, abs=0.1)
    assert not findings(tmp_path, since=4500) and not findings(tmp_path, until=4200)


def test_a_load_that_creeps_up_is_found(tmp_path):
    write(tmp_path, lambda now: [STEADY, BILLING._replace(count=0.5 + max(0, now - 3600) / 1500)])
    for since in 0, 3600:
        (row,) = findings(tmp_path, since=since)
        assert row["root"] == "python3 billing.py" and 1 < row["change"] < 1.7 and row["goes_on"]


def test_a_change_of_code_at_the_same_load_names_both_and_a_diff_that_runs(tmp_path):
    write(tmp_path, lambda now: [STEADY, SPIKE if now >= 4000 else BILLING])
    (row,) = findings(tmp_path)
    assert (row["path"][-1], row["in_place_of"]["path"][-1], row["goes_on"]) == (
        SPIKE.stack[0], BILLING.stack[0], True)
    assert "in place of" in explain(tmp_path).out
    assert "rebuild_index" in run_as_printed(row["command"], tmp_path)


def test_a_function_that_many_callers_share_is_found_as_itself(tmp_path):
    write(tmp_path, lambda now: [
        BILLING._replace(stack=(*["log_debug"] * (now >= 4000 and part), f"handle_{number}"),
                         count=0.04)
        for number in range(12) for part in (0, 1)])
    assert [row["path"] for row in findings(tmp_path)] == [["log_debug"]]


def test_a_service_that_stops_is_a_fall(tmp_path):
    write(tmp_path, lambda now: [BILLING] + [STEADY] * (not 3000 <= now < 3600))
    (row,) = findings(tmp_path)
    assert (periods([row]), row["root"], round(row["change"], 1)) == ([(3000, 3600)], "db", -1.1)
    assert "0.00" in run_as_printed(row["command"], tmp_path)


@pytest.mark.parametrize("every, length", [(60, 10), (60, 40), (300, 20), (1800, 60)])
def test_a_job_on_a_schedule_is_usual_until_one_run_is_not(every, length, tmp_path):
    runs = [(start, start + length, SPIKE) for start in range(20, 7200, every)]
    assert not findings(write(tmp_path / "calm", beside_steady(*runs)))
    write(tmp_path / "stuck", beside_steady(*runs, (3620 + length, 4200, SPIKE)))
    (start, end), *_ = periods(findings(tmp_path / "stuck"))
    assert 3500 <= start <= 3700 and 4100 <= end <= 4300


def test_a_few_bursts_at_even_times_are_no_schedule(tmp_path):
    write(tmp_path, beside_steady(*[(start, start + 20, SPIKE) for start in (5000, 5120, 5240)]))
    assert sorted(periods(findings(tmp_path))) == [(5000, 5020), (5120, 5140), (5240, 5260)]


def test_a_job_that_starts_to_run_every_minute_is_one_lasting_change(tmp_path):
    write(tmp_path, beside_steady(*[(start, start + 20, SPIKE) for start in range(3000, 7200, 60)]))
    (row,) = findings(tmp_path)
    assert (row["start"] - NOON, row["goes_on"]) == (3000, True)
    assert row["change"] == pytest.approx(2 / 3, abs=0.05)


@pytest.mark.parametrize("seed", range(3))
def test_requests_that_each_take_a_clump_of_samples_are_usual(seed, tmp_path):
    rng = random.Random(seed)
    write(tmp_path, lambda now: [
        BILLING._replace(stack=(f"endpoint_{rng.randrange(30)}",), count=rng.expovariate(1 / 0.03))
        for _ in range(poisson(rng, 10))])
    assert not findings(tmp_path)


def test_a_clock_that_steps_back_leaves_the_period_in_order(tmp_path):
    history = History(tmp_path, NOON)
    for number in range(400):
        history.time -= 1800 * (number == 300)
        history.append(STEADY._replace(count=200),
                       *[SPIKE._replace(count=400)] * (290 <= number < 320))
    (row,) = findings(tmp_path)
    assert periods([row]) == [(1200, 3000)]


def test_a_gap_and_a_change_of_rate_are_no_findings(tmp_path):
    write(tmp_path, beside_steady(), 3000)
    later = Segment(tmp_path, 2, start=NOON + 5000, seconds=10, rate=99)
    for _ in range(200):
        later.append(STEADY._replace(count=1089), BILLING._replace(count=1980))
    assert not findings(tmp_path)


def test_stalls_are_found_unasked_and_come_before_the_work_that_they_stop(tmp_path):
    idle = BILLING._replace(stack=("epoll_wait", "main"))
    disk = SPIKE._replace(stack=("fsync", "flush", "main"))
    write(tmp_path, lambda now: [STEADY] + [BILLING] * (not 3000 <= now < 3100))
    write(tmp_path, lambda now: [idle._replace(count=2 + 30 * (now > 5000))] + [
        disk._replace(count=1.5)] * (3000 <= now < 3100), mode="offcpu")
    stall, fall = findings(tmp_path)
    assert (stall["mode"], stall["wait"], stall["path"][-1]) == ("offcpu", "disk", "flush")
    assert fall["mode"] == "cpu"
    assert "flush" in run_as_printed(stall["command"], tmp_path)
    assert [row["mode"] for row in findings(tmp_path, "--mode", "cpu")] == ["cpu"]


def test_filters_and_roots_apply_and_pass_into_the_command(tmp_path):
    write(tmp_path, beside_steady((4200, 4220, SPIKE)))
    assert not findings(tmp_path, "--process", "db")
    (row,) = findings(tmp_path, "--by", "thread", "--exclude", "^(x|serve)")
    assert row["root"] == "python3-4375" and "--tid 4375 --exclude '^(x|serve)'" in row["command"]
    explain(tmp_path, "--process", "bd", status=1).assert_error(1, "no samples match", "'db'")


def test_too_little_history_is_said(tmp_path):
    assert "too little history" in explain(write(tmp_path, beside_steady(), 30)).out


def test_a_spike_is_still_found_where_old_history_has_lost_the_times_of_its_stacks(tmp_path):
    start = (int(time.time()) // 3600 - 3) * 3600
    write(tmp_path, beside_steady((4200, 4220, SPIKE)), 3 * 3600, start=start)
    cprof("--store", tmp_path, "--retain-size=5K", "--", "true")
    assert len(list(tmp_path.glob("*.coarse[2-5]"))) == 3
    result = cprof("explain", "--store", tmp_path, "--since", f"@{start + 3600}", "--until",
                   f"@{start + 7200}", "-f", "json")
    (row,) = json.loads(result.out)["rows"]
    assert (row["root"], row["start"] - start, row["end"] - start) == (SPIKE.process, 4200, 4220)
    assert "coarser" in result.err


@pytest.mark.parametrize("seed", range(4))
def test_on_restless_hosts_it_finds_the_planted_event_and_else_nothing(seed, tmp_path):
    """`make bench ONLY=explain` tries a hundred of each."""
    host = Host(seed, KINDS[seed % len(KINDS)]).write(tmp_path / "event")
    assert host.is_solved(host.explain(tmp_path / "event")), host.event
    assert not Host(seed).write(tmp_path / "calm").explain(tmp_path / "calm")


@pytest.mark.alone
@pytest.mark.parametrize("command, process, function", [
    ([workload("spike")], "spike", "rebuild_index"),
    ([PYTHON, "spike.py"], "python3 spike.py", "rebuild_index (spike.py)"),
    # In a virtual machine, the page faults of a growing heap can be most of the spike.
    *[(Java(home).command("Spike", flags=["-Xms128m", "-Xmx128m", "-XX:+AlwaysPreTouch"]),
       "java shop.Spike", "shop.Spike.rebuildIndex()") for home in JAVA_HOMES],
], ids=["c", "python", *["java"] * len(JAVA_HOMES)])
def test_it_solves_a_real_spike(command, process, function, tmp_path, record, spawn):
    def intervals():
        result = cprof("timeline", "--store", tmp_path, "--step", "10ms", "-f", "json", status=None)
        return len(json.loads(result.out)["rows"]) if result.out else 0

    # With only its share of a busy machine, the spike can be too small to count as one.
    target = spawn("nice", "-n", -20, *command, cwd=SCRIPTS)
    assert target.stdout.readline() == "ready\n"
    recording = record("--store", tmp_path, "-i", "500ms", "-p", target.pid)
    wait_until(lambda: intervals() >= 8)
    say(target)
    assert target.stdout.readline() == "done\n"
    recording.stop()
    first = json.loads(cprof("explain", "--store", tmp_path, "-f", "json").out)["rows"][0]
    assert first["root"] == process and function in first["path"]
    assert first["thread"] not in (None, target.pid)
    assert function in cprof("explain", "--store", tmp_path).out.splitlines()[1]
