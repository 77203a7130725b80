"""The size of the page for a generated week, and how soon it opens and answers in a browser."""

import contextlib
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "integration"))
from browser import Browser  # noqa: E402
from summary_bench import hours, make_week, measure  # noqa: E402

RUNS = 5


def until_painted(browser, action, *args):
    started = time.monotonic()
    action(*args)
    browser.evaluate("new Promise(setTimeout)")
    return time.monotonic() - started


def measure_page(browser, path):
    times = {"opening (goal: 3000)": [], "a selection (goal: 200)": [], "comparing it": [],
             "a process": [], "zooming the timeline": []}
    opening, selecting, comparing, filtering, zooming = times.values()
    for _ in range(RUNS):
        opening.append(until_painted(browser, browser.open, path))
        for ends in (0.1, 0.9), (0.5, 0.5), (0.3, 0.4):
            points = [browser.point("#timeline canvas", across) for across in ends]
            selecting.append(until_painted(browser, browser.drag, *points))
        comparing.append(until_painted(browser, browser.press, "r"))
        filtering.append(until_painted(browser, browser.click, browser.point("#processes button")))
        zooming.append(until_painted(browser, browser.press, "+"))
    assert not browser.problems and browser.text("#part")
    for name, seconds in times.items():
        print(f"    {name}: {1000 * statistics.median(seconds):.0f} ms, "
              f"at most {1000 * max(seconds):.0f}")
    browser.open(path)
    print(f"    {path.stat().st_size / 1e6:.1f} MB (goal: 10). {browser.text('#losses')}")


def main():
    store = make_week()
    measure("the week's summaries", store, "report", "-f", "top", runs=1)
    with tempfile.TemporaryDirectory() as folder, contextlib.closing(Browser()) as browser:
        path = Path(folder, "page.html")
        for name, count in ("a week", 168), ("a day", 24), ("six hours", 6):
            measure(f"the page of {name}", store, "report", *hours(0, count), "-o", path, runs=1)
            measure_page(browser, path)


if __name__ == "__main__":
    main()
