"""The html format, in a real browser."""

import random
import re

import pytest

from harness import cprof, table_rows, workload
from pages import (counts, graph_point, is_pressed, judged_counts, judged_rows, name_at, search,
                   table)
from pprof_files import Sample, Segment
from pythons import LOOP, SCRIPTS, SYSTEM, start

pytestmark = pytest.mark.host_only

PROFILE = """\
app;main;parse;copy 500
app;main;render;copy 100
app;main;render;render;draw_[j] 200
app;main;write;entry_SYSCALL_64;ksys_write 200
"""


@pytest.fixture
def show(open_page, tmp_path):
    """Opens the page of one folded profile, or of a diff of two."""
    def show_texts(*texts, **options):
        paths = [tmp_path / f"{number}.folded" for number in range(len(texts))]
        for path, text in zip(paths, texts):
            path.write_text(text)
        return open_page("diff" if len(paths) == 2 else "report", *paths, **options)

    return show_texts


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
    assert search(page, "render|copy") == "2 functions, 80.0% of all, as an expression"
    assert [row[2] for row in table(page)] == ["copy", "render"]
    assert search(page, "w_[") == "1 function, 20.0% of all"
    assert "bad expression: unterminated" in search(page, "copy(")
    assert search(page, "/^.a/") == "2 functions, 100.0% of all, as an expression"


def test_a_name_that_looks_like_an_expression_has_the_share_that_grep_gives(show, tmp_path):
    names = ["[lock queue_lock]", "[runnable]", "[truncated]", "operator()", "operator[]", "a.b"]
    page = show("".join(f"app;main;{name} {count}\n" for count, name in enumerate(names, 1))
                + "app;operator new;a_b 79\n")
    for name in names:
        _, total = judged_counts(tmp_path / "0.folded", "--grep", re.escape(name))["app"]
        assert search(page, name) == f"1 function, {total}.0% of all"
    assert search(page, " [runnable] ") == "1 function, 2.0% of all"
    assert search(page, "[truncated]|operator()") == "2 functions, 7.0% of all, as an expression"
    assert search(page, "[lost]") == search(page, "main()") == "No function matches"


def test_instances_of_a_template_differ_and_are_found_as_the_table_shows_them(show):
    kinds = "int", "long", "std::basic_string<char, std::char_traits<char> > "
    page = show("".join(f"app;store::Codec<{kind}>::encode_record_batch(List<{kind}> const&) 1\n"
                        for kind in kinds) + "app;store::Codec<int>::encode_record_batch(int) 1\n")
    assert search(page, "Codec::encode_record_batch") == "4 functions, 100.0% of all"
    labels = [row[2] for row in table(page)]
    assert labels == [f"Codec::encode_record_batch [{part}]" for part in (
        "int] [List<int> const&", "int] [int", "long", "std::basic_string<…")]
    assert search(page, labels[2]) == "1 function, 25.0% of all"


def test_the_callers_of_a_recursive_function_include_its_inner_calls(show):
    page = show("app;run;eval;call;eval;call;eval;add 90\napp;run;eval;add 10\n")
    page.press("ArrowDown", "ArrowDown", "ArrowDown", "f", "i")
    assert page.text("#status-values").startswith("100 samples")
    assert [name_at(page, 0.89, row) for row in range(6)] == [
        "eval", "call", "eval", "call", "eval", "run"]
    assert name_at(page, 0.91, 1) == "run"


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


@pytest.mark.parametrize("key", ["Escape", "Backspace"])
def test_leaving_the_focus_on_a_leaf_turns_the_graph_back(show, key):
    page = show(PROFILE)
    page.click("tbody tr")
    assert is_pressed(page, "#callees-first")
    page.press(key)
    assert [name_at(page, 0.5, row) for row in range(3)] == ["all", "app", "main"]


def test_backspace_goes_back_through_zooms_and_focuses(show):
    page = show(PROFILE)
    page.click(graph_point(page, 0.6, 3))
    page.click(graph_point(page, 0.1, 4))
    page.press("f", "Backspace")
    assert [name_at(page, 0.99, row) for row in (0, 4)] == ["all", "render"]
    page.press("Backspace")
    assert [name_at(page, 0.99, row) for row in (3, 4)] == ["render", "copy"]


def test_the_zoom_outlasts_a_change_of_direction_or_of_a_diffs_side(show):
    page = show(PROFILE)
    page.click(graph_point(page, 0.6, 3))
    page.press("i")
    assert page.text("#status-name") == "all, within the zoom to render"
    assert [name_at(page, across, 1) for across in (0.65, 0.68)] == ["draw_[j]", "copy"]
    page.click(graph_point(page, 0.9, 1))
    page.press("i")
    assert page.text("#status-values").startswith("100 samples")
    assert page.text("#status-name") == "render"
    page = show(PROFILE, PROFILE + "app;main;parse 1000\n")
    page.click(graph_point(page, 0.95, 3))
    page.click("#widths button")
    assert name_at(page, 0.01, 3) == "write"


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
    assert sorted(table(page)[:2]) == [["0.0%", "40.0%", "+40.0 points", "new"],
                                       ["40.0%", "0.0%", "−40.0 points", "gone"]]
    page.press("m")
    assert table(page)[0] == ["6 samples", "60 samples", "+54 samples", "same"]


def test_a_diff_has_the_absolute_changes_of_the_table_and_marks_noise(open_page, tmp_path):
    segment = Segment(tmp_path / "store", start=1798200000, seconds=10, rate=100)
    for tripled, steady in (500, 1000), (1500, 1010):
        segment.append(Sample(("tripled", "main"), tripled), Sample(("steady", "main"), steady))
    words = "diff", "--store", tmp_path / "store", "@1798200000..@1798200010", "@1798200010..now"
    page = open_page(*words, "--absolute")
    assert table(page)[:2] == [["0.50 CPUs", "1.50 CPUs", "+1.00 CPUs", "tripled"],
                               ["1.00 CPUs", "1.01 CPUs", "~+0.010 CPUs", "steady"]]
    judged = {row["function"]: row for row in judged_rows(*words, "--absolute")}
    assert (judged["tripled"]["self_change"], judged["steady"]["self_within_noise"]) == (1, True)
    page.click("#measure button")
    assert sorted(table(page)[:2]) == [["33.3%", "59.8%", "+26.4 points", "tripled"],
                                       ["66.7%", "40.2%", "−26.4 points", "steady"]]


def test_a_page_names_its_filters_and_an_empty_one_says_so(open_page, tmp_path):
    (tmp_path / "a.folded").write_text(PROFILE)
    words = tmp_path / "a.folded", "--comm", "app", "--exclude", "parse|write"
    page = open_page("report", *words)
    assert page.text("#filter") == "Filtered by --comm app --exclude 'parse|write'"
    assert counts(page) == judged_counts(*words)
    cprof("--grep", "nothing_has_this", "-o", tmp_path / "page.html", "--", workload("split"), 0.1)
    page = open_page()
    assert page.text("#empty") == "No samples match --grep nothing_has_this."
    assert page.box("#empty")["width"] and not page.box("#graph")["width"]


@pytest.mark.parametrize("mode", ["offcpu", "lock"])
def test_waits_show_as_times_and_the_contended_mutex_comes_first(open_page, spawn, tmp_path, mode):
    process = spawn(workload("incident"), "holder")
    assert process.stdout.readline() == "ready\n"
    cprof("-p", process.pid, "-d", 0.5, "--mode", mode, "-o", tmp_path / "waits.pb.gz")
    judged = table_rows(cprof("report", tmp_path / "waits.pb.gz", "--stalls", "-f", "top",
                              "--no-offsets").out)[0]
    page = open_page("report", tmp_path / "waits.pb.gz")
    time, _, function = table(page)[0]
    assert function.replace("mostly ", "") == f"{judged.get('CALL') or judged['SITE']} mutex"
    assert re.fullmatch(r"[\d.,]+ m?s", time) and "of idle waits" in page.text("#part")
    assert not any(row[2].startswith("await_") and row[2].endswith(" idle") for row in table(page))
    assert search(page, "await_").endswith("Idle waits have more")
    page.press("Escape", "w")
    assert any(row[2].startswith("await_") and row[2].endswith(" idle") for row in table(page))
    assert "schedule" not in table(page)[0][2] and page.text("#part") == ""


@pytest.mark.parametrize("width, height", [(390, 720), (720, 390)])
@pytest.mark.parametrize("sides", [1, 2])
def test_on_a_phone_a_tapped_name_shows_and_the_graph_has_room(show, sides, width, height):
    page = show(*["app;com.shop.orders.Basket.totalWithTaxes(int, java.lang.String) 7\n"] * sides,
                width=width, height=height)
    page.click(graph_point(page, 0.5, 2))
    assert page.text("#status-name").startswith("com.shop") and page.box("#graph")["height"] > 250
    for part in "#status-name", "#status-values":
        box = page.box(part)
        assert box["width"] > 100 and box["right"] <= width and box["bottom"] <= height
    assert page.evaluate("document.documentElement.scrollWidth") <= width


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


def test_python_has_its_colour_its_paths_and_a_switch_for_the_interpreters_frames(
        open_page, spawn, tmp_path):
    def functions():
        return {row[2] for row in table(browser)}

    process = start(spawn, SYSTEM, "chains.py", "thirty", 1000)
    cprof("-p", process.pid, "-d", 0.5, "-o", tmp_path / "profile.pb.gz")
    browser = open_page("report", tmp_path / "profile.pb.gz")
    assert counts(browser) == judged_counts(tmp_path / "profile.pb.gz", "--frames", "program")
    assert "Python" in browser.text("#legend")
    assert "descend (chains.py)" in functions() and LOOP not in functions()
    assert name_at(browser, 0.5, 2) == "<module> (chains.py)"
    assert str(SCRIPTS / "chains.py") in browser.text("#tooltip")
    share = judged_rows("report", tmp_path / "profile.pb.gz")
    share = next(row["total_percent"] for row in share if row["function"] == "Py_RunMain")
    assert search(browser, "Py_RunMain") == f"No function matches. With all frames: {share:.1f}%"
    browser.press("Escape")
    python_colour = colour_at(browser, 0.5, 3)
    browser.press("ArrowDown", "ArrowDown", "ArrowDown", "f", "a")
    assert browser.text("#status-name") == "main (chains.py)"
    browser.press("Escape")
    assert {"descend (chains.py)", LOOP} <= functions() and name_at(browser, 0.5, 2) == "_start"
    assert python_colour[1] > colour_at(browser, 0.5, 3)[1]
    open_page("report", tmp_path / "profile.pb.gz", "--frames", "all")
    assert LOOP in functions()
    browser.click("#all-frames")
    assert LOOP not in functions()
