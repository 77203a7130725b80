"""The html format, in a real browser."""

import json
import random
import re

import pytest

from browser import Browser
from harness import cprof, workload
from pythons import LOOP, SCRIPTS, SYSTEM, start

pytestmark = pytest.mark.host_only

PROFILE = """\
app;main;parse;copy 500
app;main;render;copy 100
app;main;render;render;draw_[j] 200
app;main;write;entry_SYSCALL_64;ksys_write 200
"""


@pytest.fixture(scope="module")
def browser():
    started = Browser()
    yield started
    started.close()


@pytest.fixture
def show(browser, tmp_path):
    """Opens the page of one folded profile, or of a diff of two. It must load nothing else."""
    page = tmp_path / "page.html"

    def open_page(*texts, **options):
        paths = [tmp_path / f"{number}.folded" for number in range(len(texts))]
        for path, text in zip(paths, texts):
            path.write_text(text)
        cprof("diff" if len(paths) == 2 else "report", "-o", page, *paths)
        browser.open(page, **options)
        return browser

    yield open_page
    assert browser.problems == []
    assert browser.requests == [page.as_uri()]


def table(page):
    return page.evaluate("[...document.querySelectorAll('tbody tr')].map("
                         "row => [...row.cells].map(cell => cell.textContent))")


def graph_point(page, across, row):
    return page.point("#graph canvas", across, page.evaluate("ROW_HEIGHT") * (row + 0.5))


def name_at(page, across, row):
    page.hover(graph_point(page, across, row))
    return None if page.evaluate("byId('tooltip').hidden") else page.text("#tooltip bdi")


def colour_at(page, across, row):
    """Red, green and blue of a pixel at the top of a box, above its label."""
    return page.evaluate(f"""(canvas => [...canvas.getContext("2d").getImageData(
        {across} * canvas.width, {row} * ROW_HEIGHT + 2, 1, 1).data].slice(0, 3))(page.graph.canvas)
        """)


def strongest(colour):
    return ("red", "green", "blue")[colour.index(max(colour))]


def test_boxes_are_as_wide_as_their_share_and_the_table_agrees(show):
    page = show(PROFILE)
    assert "1,000 samples" in page.text("#facts")
    assert [name_at(page, across, 3) for across in (0.49, 0.51, 0.79, 0.81)] == [
        "parse", "render", "render", "write"]
    assert table(page)[0] == ["60.0%", "60.0%", "copy"]
    assert ["0.0%", "30.0%", "render"] in table(page)


def test_native_jit_and_kernel_frames_differ_in_colour(show):
    page = show(PROFILE)
    assert [strongest(colour_at(page, *place)) for place in ((0.3, 3), (0.6, 5), (0.9, 5))] == [
        "red", "green", "blue"]


def test_a_click_zooms_and_escape_undoes_it(show):
    page = show(PROFILE)
    page.click(graph_point(page, 0.6, 3))
    assert [name_at(page, across, 4) for across in (0.01, 0.65, 0.68)] == [
        "render", "render", "copy"]
    page.press("Escape")
    assert name_at(page, 0.01, 3) == "parse"


def test_the_keyboard_alone_moves_and_zooms(show):
    page = show(PROFILE)
    page.press("ArrowDown", "ArrowDown", "ArrowDown", "ArrowRight", "ArrowRight", "Enter")
    assert page.text("#status-name") == "write"
    assert page.text("#status-values").startswith("200 samples, 20.0%")
    assert name_at(page, 0.01, 5) == "ksys_write"
    page.press("Backspace", "Home", "End")
    assert page.text("#status-name") == "copy"


def test_search_counts_a_sample_once_and_takes_broken_expressions_as_text(show):
    page = show(PROFILE)
    page.press("/", *"render|copy")
    assert page.text("#matches") == "2 functions, 80.0% of all"
    assert [row[2] for row in table(page)] == ["copy", "render"]
    page.press("Escape", "/", *"w_[")
    assert page.text("#matches") == "1 function, 20.0% of all"


def test_callees_first_merges_a_leaf_and_splits_its_callers(show):
    page = show(PROFILE)
    page.press("i")
    assert [name_at(page, 0.59, 1), name_at(page, 0.49, 2), name_at(page, 0.51, 2)] == [
        "copy", "parse", "render"]


def test_a_row_of_the_table_focuses_on_its_function(show):
    page = show(PROFILE)
    page.click(page.point("tbody tr"))
    assert [name_at(page, 0.99, 0), name_at(page, 0.8, 1), name_at(page, 0.9, 1)] == [
        "copy", "parse", "render"]


def test_the_theme_follows_the_system_and_can_be_changed(show):
    page = show(PROFILE, dark=True)
    dark = colour_at(page, 0.3, 3)
    page.press("d")
    assert sum(dark) < 384 < sum(colour_at(page, 0.3, 3))


def test_a_diff_is_red_for_gains_and_blue_for_losses_even_of_whole_stacks(show):
    page = show("app;same 6\napp;gone 4\n", "app;same 60\napp;new 40\n")
    colours = {name_at(page, across, 2): strongest(colour_at(page, across, 2))
               for across in (0.7, 0.9)}
    assert colours == {"gone": "blue", "new": "red"}
    assert sorted(table(page)[:2]) == [["+40.0%", "+40.0%", "new"], ["−40.0%", "−40.0%", "gone"]]


def test_long_names_lose_their_namespaces_in_the_table_but_not_in_the_tooltip(show):
    name = "store::detail::Table<std::pair<int, int> >::find(std::string const&)"
    page = show(f"app;{name} 1\n")
    assert (table(page)[0][2], name_at(page, 0.5, 2)) == ("Table::find", name)


def test_hostile_names_stay_text(show):
    names = ["</script><script>alert(1)</script>", "<!--<script>", "<img src=x onerror=alert(1)>",
             "></style>", '"\\', "&amp", "${alert(1)}", "__proto__", "a\u2028b", "日本語"]
    page = show("".join(f"{name};{name} 1\n" for name in names) + "app;\x1b\u202e 1\n")
    assert {row[2] for row in table(page)} == {*names, "app", "\\u{1b}\\u{202e}"}
    assert name_at(page, 0.01, 2) in names
    assert page.evaluate("document.querySelectorAll('img, script').length") == 2


def test_only_what_shows_of_a_large_and_deep_profile_is_laid_out(show):
    chance = random.Random(1)
    wide = "".join(f"app;{';'.join(f'f{chance.randrange(30)}' for _ in range(8))};leaf{i} 1\n"
                   for i in range(100_000))
    page = show(wide + "app;" + ";".join(f"deep{i}" for i in range(1000)) + " 100000\n")
    assert "200,000 samples" in page.text("#facts")
    for keys, last in (["End"], "deep999"), (["i", "End"], "app"):
        page.press(*keys)
        assert page.text("#status-name") == last
        assert page.evaluate("page.graph.boxes.length") < 5000
    assert len(table(page)) == 100


def test_a_history_has_a_host_a_time_range_and_a_timeline(browser, tmp_path):
    cprof("--store", tmp_path / "history", "-i", "200ms", "--", workload("split"), 1)
    cprof("report", "--store", tmp_path / "history", "-o", tmp_path / "page.html")
    total = cprof("report", "--store", tmp_path / "history").profile.total
    browser.open(tmp_path / "page.html")
    data = json.loads(browser.text("#profile"))
    assert sum(data["timeline"][2::3]) == total
    assert re.fullmatch(rf".+\d\d:\d\d:\d\d to .*{total:,} samples", browser.text("#facts"))
    assert "CPUs busy" in browser.text("#load")
    browser.drag(*(browser.point("#timeline canvas", across) for across in (0.1, 0.9)))
    assert cprof("report", "--store", tmp_path / "history", *browser.text("#range").split()).out
    assert browser.problems == []


def test_python_has_its_colour_its_paths_and_a_switch_for_the_interpreters_frames(
        browser, spawn, tmp_path):
    def functions():
        return {row[2] for row in table(browser)}

    process = start(spawn, SYSTEM, "chains.py", "thirty", 1000)
    cprof("-p", process.pid, "-d", 0.5, "-o", tmp_path / "profile.pb.gz")
    cprof("report", tmp_path / "profile.pb.gz", "-o", tmp_path / "page.html")
    browser.open(tmp_path / "page.html")
    assert "Python" in browser.text("#legend")
    assert "descend (chains.py)" in functions() and LOOP not in functions()
    assert name_at(browser, 0.5, 2) == "<module> (chains.py)"
    assert str(SCRIPTS / "chains.py") in browser.text("#tooltip")
    python_colour = colour_at(browser, 0.5, 3)
    browser.press("ArrowDown", "ArrowDown", "ArrowDown", "f", "a")
    assert browser.text("#status-name") == "main (chains.py)"
    browser.press("Escape")
    assert {"descend (chains.py)", LOOP} <= functions() and name_at(browser, 0.5, 2) == "_start"
    assert python_colour[1] > colour_at(browser, 0.5, 3)[1]
    cprof("report", tmp_path / "profile.pb.gz", "--frames", "all", "-o", tmp_path / "page.html")
    browser.open(tmp_path / "page.html")
    assert LOOP in functions()
    browser.click(browser.point("#all-frames"))
    assert LOOP not in functions() and browser.problems == []
