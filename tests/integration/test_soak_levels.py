"""The soak's judge tells growth from noise."""

import runpy

import pytest

from harness import ROOT

pytestmark = pytest.mark.host_only


@pytest.mark.parametrize("name, level, growing", [
    ("resident MB", (21, 22, 23), (27, 29, 37)),
    ("resident MB", (40, 29, 29), (100, 100, 105)),
    ("resident MB", (21.4, 21.7, 24.6), (27, 30, 33)),
    ("chunks of unwind rows", (762, 849, 881), (1000, 1400, 1800)),
    ("descriptors", (37, 39, 41), (37, 60, 83)),
    ("chunks of unwind rows", (997, 1066, 1085), (4736, 8356, 9289)),
    ("other BPF map entries", (240, 230, 320), (500, 1000, 1500)),
    ("files with unwind rows", (107, 113, 114), (106, 218, 337)),
    ("cached indexes", (1243, 2049, 2049), (2048, 3000, 3000)),
])
def test_a_level_measure_passes_and_a_growing_one_fails(name, level, growing):
    has_levelled_off = runpy.run_path(ROOT / "tests/bench/levels.py")["has_levelled_off"]
    assert has_levelled_off(name, level)
    assert not has_levelled_off(name, growing)
