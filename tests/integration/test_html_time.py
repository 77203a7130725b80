"""Time on the page: the timeline, selections and the address, judged by cprof report."""

import random
import re
import time
import urllib.parse

import pytest

from harness import cprof, workload
from pages import counts, graph_point, is_pressed, judged_counts, judged_rows, name_at, table
from pprof_files import History, Sample, Segment
from test_explain import NOON, run_as_printed, write

pytestmark = pytest.mark.host_only

DAY, SPIKE_AT = 86400, 54600
STEADY = Sample(("serve", "main"), 0.4, "db", process="db", pid=20)
BILLING = Sample(("total", "handle"), 0.1, "python3", process="python3 it's.py", pid=40)
SPIKE = BILLING._replace(stack=("rebuild_index", "handle"), count=1.46)


@pytest.fixture(autouse=True)
def utc(monkeypatch):
    monkeypatch.setenv("TZ", "UTC0")


def with_spike(at):
    return lambda now: [STEADY, BILLING, *([SPIKE] if now == at else [])]


@pytest.fixture(scope="module")
def day(tmp_path_factory):
    return "--store", write(tmp_path_factory.mktemp("a day"), with_spike(SPIKE_AT), DAY)


def between(start, end):
    return "--since", f"@{NOON + start}", "--until", f"@{NOON + end}"


def address(page):
    return dict(urllib.parse.parse_qsl(page.evaluate("location.hash")[1:]))


def span(page, start="since", end="until"):
    return tuple(round(float(address(page)[key]) - NOON) for key in (start, end))


def height_at(page, across):
    """Of what the timeline has painted above its axis, within two pixels of that place."""
    return page.evaluate(f"""(canvas => {{
        const height = canvas.height - AXIS_HEIGHT;
        const left = {across} * canvas.width - 2;
        const {{ data }} = canvas.getContext("2d").getImageData(left, 0, 5, height);
        return 1 - Math.floor(data.findIndex((byte, at) => at % 4 === 3 && byte) / 20) / height;
    }})(page.timeline.canvas)""")


def test_a_selection_changes_the_graph_and_the_table_to_those_of_its_range(open_page, day):
    page = open_page("report", *day)
    assert counts(page) == judged_counts(*day) and table(page)[0][2] == "serve"
    page.drag(page.point("#timeline canvas", 0.3), page.point("#timeline canvas", 0.7))
    start, end = span(page)
    assert abs(start - 0.3 * DAY) < 600 and abs(end - 0.7 * DAY) < 600
    judged = judged_counts(*day, *between(start, end))
    assert counts(page) == judged
    assert name_at(page, 0.5, 1) == "db" and f"{judged['db'][1]:,} samples" in page.text("#tooltip")
    page.click("#unselect")
    assert counts(page) == judged_counts(*day)


def test_ten_seconds_in_a_day_stand_out_and_one_key_leads_to_their_function(open_page, day):
    page = open_page("report", *day)
    peak = max(row["peak"] for row in judged_rows("timeline", *day))
    assert page.text("#load").startswith(f"Peak: {peak:.2f} CPUs busy at 2026-12-26 03:10:00")
    assert height_at(page, (SPIKE_AT + 150) / DAY) > 0.9 > 0.4 > height_at(page, 0.2) > 0.2
    page.press("p")
    assert span(page) == (SPIKE_AT, SPIKE_AT + 10) and table(page)[0][2] == "rebuild_index"
    assert counts(page) == judged_counts(*day, *between(*span(page)))
    assert f"{peak:.2f} CPUs busy" in page.text("#part")


def test_the_periods_that_explain_finds_are_marked(open_page, day):
    page = open_page("report", *day)
    finding, = judged_rows("explain", *day, *between(0, DAY))
    assert page.evaluate("byId('marks').children.length") == 1
    assert abs(page.point("#marks button")["x"] -
               page.point("#timeline canvas", SPIKE_AT / DAY)["x"]) < 2
    page.click("#marks button")
    assert span(page) == (finding["start"] - NOON, finding["end"] - NOON)
    assert f"+{finding['change']:.2f} CPUs in python3 it's.py, rebuild_index" in page.text("#part")
    page.press("Escape", "n")
    assert table(page)[0][2] == "rebuild_index"


def test_the_timeline_zooms_and_one_bar_is_selected_by_a_click_or_by_keys(open_page, day):
    page = open_page("report", *day)
    page.click(page.point("#timeline canvas", (SPIKE_AT + 150) / DAY))
    assert span(page) == (SPIKE_AT, SPIKE_AT + 300)
    page.press("+")
    assert span(page, "from", "to") == (SPIKE_AT - 30, SPIKE_AT + 330)
    page.press("b", "ArrowLeft", "ArrowRight")
    assert span(page) == (SPIKE_AT, SPIKE_AT + 10)
    page.press("Shift+ArrowRight", "Shift+ArrowRight", "Shift+ArrowRight", "Shift+ArrowLeft")
    assert span(page) == (SPIKE_AT, SPIKE_AT + 30)
    assert counts(page) == judged_counts(*day, *between(SPIKE_AT, SPIKE_AT + 30))
    page.press(*"----")
    assert "from" not in address(page)


def test_a_click_on_a_process_filters_and_the_command_runs_as_printed(open_page, day, tmp_path):
    page = open_page("report", *day, "--exclude", "total", "--by", "process")
    assert page.text("#processes button") == "db0.40"
    page.press("p")
    page.click("#processes button:nth-child(2)")
    judged = judged_counts(*day, "--exclude", "total", "--by", "process", "--process", "it's.py",
                           *between(SPIKE_AT, SPIKE_AT + 10))
    assert counts(page) == judged and "only python3 it's.py" in page.text("#part")
    run_as_printed(page.text("#range"), tmp_path)
    (tmp_path / "range.html").rename(tmp_path / "page.html")
    assert counts(open_page()) == judged


def test_a_selection_is_compared_with_the_rest(open_page, tmp_path):
    store = "--store", write(tmp_path / "store", with_spike(3590), 3600)
    page = open_page("report", *store)
    page.press("p", "r")
    judged = judged_rows("diff", "--absolute", *store, f"@{NOON}..@{NOON + 3590}",
                         f"@{NOON + 3590}..@{NOON + 3600}")
    shown = {name: [float(re.sub("[~+]| CPUs", "", cell.replace("−", "-"))) for cell in cells]
             for *cells, name in table(page)}
    assert shown == {row["function"]: pytest.approx(
        [row[f"self_{key}"] for key in ("load_before", "load_after", "change")], abs=0.006)
        for row in judged}
    assert table(page)[0][3] == "rebuild_index" and "with the rest" in page.text("#part")


def test_a_view_is_in_the_address_and_back_and_forward_go_through_its_steps(open_page, day):
    def view():
        return (table(page), page.text("#part"), page.text("#load"), page.text("#matches"),
                is_pressed(page, "#callees-first"), [name_at(page, 0.5, row) for row in range(3)])

    page = open_page("report", *day)
    views = [view()]
    for step in (["p"], ["+"], ["ArrowDown", "ArrowDown", "f"],
                 ["ArrowDown", "ArrowRight", "Enter"], ["i"], ["/", *"rebuild", "Enter"]):
        page.press(*step)
        views.append(view())
        assert views[-1] != views[-2]
    shared = page.evaluate("location.hash")
    for expected in reversed(views[:-1]):
        page.go(-1)
        assert view() == expected
    page.go(3)
    assert view() == views[3]
    open_page(view=shared)
    assert view() == views[-1]


@pytest.mark.parametrize("view", [
    "#since=x&until=1e99&zoom=zz.-1.%00&focus=%3Cimg%3E&process=__proto__&widths=constructor&%",
    "#from=1&to=2&upzoom=1&direction=up&sort=length"])
def test_an_address_that_makes_no_sense_shows_the_whole(open_page, tmp_path, view):
    store = "--store", write(tmp_path / "store", with_spike(0), 60)
    assert counts(open_page("report", *store, view=view)) == judged_counts(*store)


def test_a_gap_has_no_samples_and_a_change_of_the_clocks_moves_the_times(
        open_page, tmp_path, monkeypatch):
    monkeypatch.setenv("TZ", "CET-1CEST,M12.4.5/14,M1.1.0")
    history = History(tmp_path / "store", NOON).append(STEADY._replace(count=10))
    history.time += 7190
    history.append(STEADY._replace(count=20))
    page = open_page("report", "--store", tmp_path / "store",
                     view=f"#since={NOON + 600}&until={NOON + 660}")
    assert "no samples" in page.text("#empty") and "13:10:00 to 13:11:00" in page.text("#part")
    page.press("p")
    assert "16:00:00 to 16:00:10" in page.text("#part")


def test_a_change_of_the_rate_is_told_and_gives_no_false_load(open_page, tmp_path):
    Segment(tmp_path / "store", 1, start=NOON, seconds=10, rate=20).append(
        STEADY._replace(count=100))
    Segment(tmp_path / "store", 2, start=NOON + 10, seconds=10, rate=1000).append(
        STEADY._replace(count=5000), BILLING._replace(count=9000))
    page = open_page("report", "--store", tmp_path / "store", view="#process=db")
    assert page.text("#load").endswith("Mean: 0.50") and "CPUs" not in page.text("#part")
    assert "sampling rate changes" in page.text("#losses")
    page.press("b", "ArrowRight", "r")
    assert table(page)[0][:2] == ["0.50 CPUs"] * 2 and page.text("#losses") == ""


def test_a_live_run_has_its_samples_by_time(open_page, tmp_path):
    store = "--store", tmp_path / "history"
    cprof(*store, "-i", "200ms", "-o", tmp_path / "page.html", "--", workload("split"), 1)
    page = open_page()
    assert counts(page) == judged_counts(*store)
    page.press("b", "ArrowRight", "ArrowRight", "Shift+ArrowRight")
    since, until = (f"@{address(page)[key]}" for key in ("since", "until"))
    assert counts(page) == judged_counts(*store, "--since", since, "--until", until)


def test_a_page_too_large_gets_longer_steps_but_not_at_a_spike_and_says_so(open_page, tmp_path):
    """Long names use up the room, as the stacks of a week would."""
    rng, history = random.Random(1), History(tmp_path / "store", NOON, mode="offcpu")
    extras = {0: [Sample((f"{number}{'x' * 10000}",)) for number in range(880)],
              500: [Sample(("spike",), 600000)]}
    for number in range(720):
        history.append(*(Sample((f"f{its % 20}", f"g{its // 20}"), rng.randint(900, 1100))
                         for its in range(400)), *extras.get(number, []))
    store = "--store", tmp_path / "store", "--mode", "offcpu"
    page = open_page("report", *store)
    assert (tmp_path / "page.html").stat().st_size < 10e6
    assert "stacks in steps of 30 s outside the marked periods" in page.text("#losses")
    page.press("n")
    assert span(page) == (5000, 5010) and table(page)[0][:2] == ["10 min"] * 2
    assert page.text("#losses") == ""
    open_page(view=f"#since={NOON + 610}&until={NOON + 620}")
    assert "show 2026-12-25 12:10:00 to 12:10:30. For the selection" in page.text("#losses")
    run_as_printed(page.text("#range"), tmp_path)
    (tmp_path / "range.html").rename(tmp_path / "page.html")
    assert "12:10:10 to 12:10:20" in open_page().text("#facts")


def test_a_load_in_longer_steps_keeps_its_peak_and_a_range_within_a_step_grows(open_page, tmp_path):
    history = History(tmp_path / "store", NOON, mode="offcpu")
    for number in range(360):
        history.append(*(Sample(("wait",), 1000 + (number == 200), process=f"p{its}")
                         for its in range(400)),
                       *(Sample((f"{its}{'x' * 10000}",)) for its in range(880 * (not number))))
    page = open_page("report", "--store", tmp_path / "store", "--mode", "offcpu")
    assert "the load in steps of" in page.text("#losses")
    page = open_page(view=f"#since={NOON + 2100}&until={NOON + 2103}&from={NOON + 1800}"
                          f"&to={NOON + 3600}")
    assert page.text("#load").startswith("Peak: 40.04 threads waiting at 2026-12-25 12:33:20")
    assert "no finer times" in page.text("#losses") and "40.00 threads" in page.text("#part")


def test_a_page_with_too_many_stacks_folds_the_rare_ones_and_says_so(open_page, tmp_path):
    history, store = History(tmp_path / "store", NOON), ("--store", tmp_path / "store")
    for part in range(3):
        history.append(STEADY._replace(count=10**7), *(
            STEADY._replace(stack=("serve", f"{part} {number}{'x' * 10000}", "main"), count=1)
            for number in range(400)))
    history.append(SPIKE._replace(count=1))
    page = open_page("report", *store)
    assert (tmp_path / "page.html").stat().st_size < 10e6 and "[coarse]" in page.text("#losses")
    judged = {name: values for name, values in judged_counts(*store).items() if len(name) < 99}
    assert counts(page) == {**judged, "[coarse]": (0, 1200)}
    run_as_printed(page.text("#range"), tmp_path)


def test_old_history_shows_its_spike_though_its_stacks_have_lost_their_times(open_page, tmp_path):
    start = (int(time.time()) // 3600 - 13) * 3600
    store = "--store", write(tmp_path / "store", with_spike(1230), 12 * 3600, start=start)
    size = sum(path.stat().st_size for path in store[1].iterdir())
    cprof(*store, f"--retain-size={size // 24}B", "--", "true")
    assert {".coarse2", ".coarse3"} & {min(store[1].glob("cpu*")).suffix}
    page = open_page("report", *store, "--until", f"@{start + 3600}")
    page.press("p")
    assert float(address(page)["since"]) == start + 1230 and "rebuild_index" in counts(page)
    assert "--retain-size" in page.text("#losses") and "no finer times" in page.text("#losses")
    assert "run:" not in page.text("#losses")


def test_on_a_phone_a_bar_is_tapped_and_nothing_runs_off_the_side(open_page, day):
    page = open_page("report", *day, width=390, height=720)
    page.click(page.point("#timeline canvas", (SPIKE_AT + 150) / DAY))
    page.press("r")
    assert table(page)[0][3] == "rebuild_index"
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert graph_point(page, 0.5, 0)["y"] < 720
