"""The soak's judges tell growth from noise, and wrong names from right ones."""

import runpy

import pytest

from harness import ROOT

pytestmark = pytest.mark.host_only


@pytest.mark.parametrize("name, level, growing", [
    ("resident MB", (21, 22, 23), (27, 29, 37)),
    ("resident MB", (40, 29, 29), (100, 100, 105)),
    ("resident MB", (21.4, 21.7, 24.6), (27, 30, 33)),
    ("entries of chunks", (762, 849, 881), (1000, 1600, 2200)),
    ("descriptors", (37, 39, 41), (37, 60, 83)),
    ("entries of chunks", (997, 1066, 1085), (4736, 8356, 9289)),
    ("entries of counts", (339, 1210, 607), (3000, 6000, 8192)),
    ("entries of runtimes", (12, 15, 11), (40, 80, 120)),
    ("resident MB of helpers", (3, 5, 5.5), (3, 5, 7)),
    ("files with unwind rows", (107, 113, 114), (106, 218, 337)),
    ("cached indexes", (1243, 2049, 2049), (2048, 3000, 3000)),
])
def test_a_level_measure_passes_and_a_growing_one_fails(name, level, growing):
    has_levelled_off = runpy.run_path(ROOT / "tests/bench/levels.py")["has_levelled_off"]
    assert has_levelled_off(name, level)
    assert not has_levelled_off(name, growing)


def test_a_short_run_may_still_fill_its_caches_but_not_leak_fast():
    has_levelled_off = runpy.run_path(ROOT / "tests/bench/levels.py")["has_levelled_off"]
    assert has_levelled_off("entries of chunks", (1000, 2300, 3142), is_short=True)
    assert not has_levelled_off("entries of chunks", (1000, 2300, 3142))
    assert not has_levelled_off("descriptors", (100, 250, 400), is_short=True)


@pytest.mark.parametrize("stack, right, wrong", [
    ("js-1000002;outer_1000002 (made_1000002.js);inner_{} (made_1000002.js)", 1000002, 1000001),
    ("python-1000002;outer_1000002 (made_{}.py)", 1000002, 1000001),
    ("java-1000002;shop.Generations$Made{}.run()", 1000002, 1000001),
    ("{};outer_1000002 (made_1000002.py)", "python-1000002", "python-1000003"),
    ("{};main;burn", "copy7", "true"),
    ("turns;with_first;take_turn;{}", "first_work", "second_work"),
    ("jit;main;{}", "round_3", "filler_3_1"),
])
def test_a_name_of_other_code_is_found(stack, right, wrong):
    is_misnamed = runpy.run_path(ROOT / "tests/bench/soak_totals.py")["is_misnamed"]
    assert not is_misnamed(stack.format(right))
    assert is_misnamed(stack.format(wrong))
