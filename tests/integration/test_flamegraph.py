"""Every sample survives FlameGraph's scripts, whatever the names."""

import random
import re
import shutil
import subprocess

import pytest

from harness import PATIENCE, cprof

pytestmark = pytest.mark.host_only

PARTS = [b"f", b"main", b";", b"\n", b"\r", b"\t", b"]: 7", b"]; 7", b"]: ", b"]:", b"]", b" ",
         b",", b", ", b"@[", b"1", b" 2", b".", b".5", b"+", b"\xff", b"\xc3", "é".encode(),
         "\u00a0".encode(), "\u3000".encode(), "\u2028".encode(), b"\x1b[2J", b"<&>"]
SPELLINGS = [[], ["--no-offsets"], ["--by", "pid"]]


def varint(number):
    return bytes([number & 0x7f | 0x80]) + varint(number >> 7) if number > 0x7f else bytes([number])


def message(*fields):
    return b"".join(varint(number << 3) + varint(value) if isinstance(value, int) else
                    varint(number << 3 | 2) + varint(len(value)) + value
                    for number, value in fields)


def hostile_profile(seed):
    """A pprof file, since text could not hold these names, and the sum of its counts."""
    chance = random.Random(seed)
    names = {b"".join(chance.choices(PARTS, k=chance.randint(1, 4))) for _ in range(600)}
    strings = [b"", b"samples", b"count", b"comm", b"pid", *sorted(names)]
    ids = range(1, len(strings) + 1)
    fields = [(1, message((1, 1), (2, 2))), *((6, string) for string in strings)]
    for number in ids:
        source = [(4, chance.choice(ids) - 1)] if number % 4 == 0 else []
        inlined = [(4, message((1, chance.choice(ids))))] if number % 5 == 0 else []
        fields.append((5, message((1, number), (2, number - 1), *source)))
        fields.append((4, message((1, number), *inlined, (4, message((1, number), (2, 7))))))
    counts = [chance.randint(1, 1000) for _ in range(3000)]
    for count in counts:
        stack = [(1, number) for number in chance.choices(ids, k=chance.randint(0, 4))]
        comm, pid = message((1, 3), (2, chance.choice(ids) - 1)), message((1, 4), (3, 812))
        fields.append((2, message(*stack, (2, count), (3, comm), (3, pid))))
    return message(*fields), sum(counts)


def collapse(text):
    """The grammar of stackcollapse-bpftrace.pl, as docs/formats.md states it."""
    stacks, frames = [], None
    for line in text.split("\n"):
        if frames is None and line == "@[":
            frames = []
        elif frames is None:
            if alone := re.match(r"@\[, (.*)\]: ([0-9]+)", line):
                stacks.append(f"{alone[1]} {alone[2]}")
        elif end := re.match(r",? ?(.*)\]: ([0-9]+)", line):
            stacks.append(";".join([end[1], *reversed(frames)]) + " " + end[2])
            frames = None
        else:
            frames.append(line.lstrip(" "))
    return stacks


def drawn_total(lines):
    """What flamegraph.pl makes of folded lines. A second number would turn one into a diff."""
    ends_in_count = re.compile(r"(.*)\s([0-9]+(?:\.[0-9]*)?)")
    parsed = [ends_in_count.fullmatch(line) for line in lines]
    assert not [line for line in parsed if ends_in_count.fullmatch(line[1])]
    return sum(int(line[2]) for line in parsed)


def run_script(name, text):
    done = subprocess.run(["perl", shutil.which(name)], input=text, capture_output=True,
                          encoding="utf-8", timeout=PATIENCE, check=True)
    assert not done.stderr
    return done.stdout


@pytest.fixture(params=[1, 2, 3])
def hostile(request, tmp_path):
    data, total = hostile_profile(request.param)
    (tmp_path / "hostile.pprof").write_bytes(data)
    return tmp_path / "hostile.pprof", total


@pytest.mark.parametrize("options", SPELLINGS, ids=" ".join)
def test_counts_survive_collapsing_and_drawing(hostile, options):
    path, total = hostile
    result = cprof("report", *options, path)
    stacks = collapse(result.out)
    assert drawn_total(stacks) == result.profile.total == total
    assert [stack.count(";") for stack in stacks] == [len(e.frames) for e in result.profile]
    if shutil.which("stackcollapse-bpftrace.pl"):
        assert run_script("stackcollapse-bpftrace.pl", result.out).split("\n")[:-1] == stacks


def test_folded_counts_survive_drawing(hostile):
    path, total = hostile
    text = cprof("report", "-f", "folded", path).out
    assert drawn_total(text.split("\n")[:-1]) == total
    if shutil.which("flamegraph.pl"):
        assert f"<title>all ({total:,} samples, 100%)" in run_script("flamegraph.pl", text)


@pytest.mark.parametrize("name", ["bpftrace", "folded"])
def test_cprof_reads_back_every_count_that_it_wrote(hostile, name):
    path, total = hostile
    text = cprof("report", "-f", name, path).out
    assert cprof("report", "-f", "top", "-", input=text).out.startswith(f"{total} samples\n")


def test_no_name_acts_on_a_terminal(hostile):
    table = cprof("report", "-f", "top", hostile[0]).out
    assert "<&>" in table and not re.search("[\0-\t\v-\x1f\x7f-\x9f]", table)
