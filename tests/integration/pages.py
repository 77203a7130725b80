"""What the tests of the page share: a browser, and ways to read the page and its judge."""

import json

import pytest

from browser import Browser
from harness import cprof


@pytest.fixture(scope="session")
def browser():
    started = Browser()
    yield started
    started.close()


@pytest.fixture
def open_page(browser, tmp_path):
    """Opens the page that cprof writes with these words. It must load nothing else."""
    path = tmp_path / "page.html"

    def open_it(*words, **options):
        if words:
            cprof(*words, "-o", path)
        browser.open(path, **options)
        return browser

    yield open_it
    assert browser.problems == []
    assert browser.requests is None or [url.split("#")[0] for url in browser.requests] == [
        path.as_uri()]


def table(page):
    return page.evaluate("[...document.querySelectorAll('tbody tr')].map("
                         "row => [...row.cells].map(cell => cell.textContent))")


def counts(page):
    """The self and total samples of each function, which the cells of its row have as titles."""
    rows = page.evaluate("""[...document.querySelectorAll('tbody tr')].map(
        ({ cells }) => [cells[2].textContent, cells[0].title, cells[1].title])""")
    return {name: tuple(int(title.split()[0].replace(",", "")) for title in titles)
            for name, *titles in rows}


def judged_rows(*words):
    return json.loads(cprof(*words, "-f", "json").out)["rows"]


def judged_counts(*words):
    return {row["function"]: (row["self"], row["total"]) for row in judged_rows("report", *words)}


def graph_point(page, across, row):
    return page.point("#graph canvas", across, page.evaluate("ROW_HEIGHT") * (row + 0.5))


def name_at(page, across, row):
    page.hover(graph_point(page, across, row))
    return None if page.evaluate("byId('tooltip').hidden") else page.text("#tooltip bdi")


def search(page, query):
    page.press("/", "Escape", "/", *query)
    page.press("Enter")
    return page.text("#matches")


def is_pressed(page, selector):
    return page.evaluate(f"document.querySelector('{selector}').getAttribute('aria-pressed')") == (
        "true")
