"""The builds of node that are tested: the one on PATH, or those that CPROF_NODES lists."""

import functools
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import GUEST, RATE, ROOT, cprof, gather

SCRIPTS = ROOT / "tests/workloads/js"
SECONDS = 3 if GUEST else 0.6  # a guest takes seconds to start cprof
FRAME = re.compile(r"(.*?) \(((?:node:[\w/.]+|\[eval\]|[^()]*\.m?js))(?::(\d+))?\)")

# A guest of another architecture has node only if it is asked for.
SYSTEM = [*filter(None, [shutil.which("node")])]


class Node:
    def __init__(self, program):
        self.program = program

    @functools.cached_property
    def major(self):
        return int(re.match(rb"v(\d+)", subprocess.check_output([self.program, "-v"]))[1])

    def tier_flags(self, tier):
        no_maglev = ["--no-maglev"] * (self.major > 18)
        return {"all": [],
                "interpreter": ["--no-opt", *no_maglev, "--no-sparkplug"],
                "baseline": ["--no-opt", *no_maglev, "--always-sparkplug"],
                "maglev": ["--no-turbofan", "--maglev"]}[tier]

    def start(self, spawn, *words, cwd=SCRIPTS):
        """The process, with its first line as `said`."""
        process = spawn(self.program, *words, cwd=cwd)
        process.said = process.stdout.readline()
        assert process.said
        return process

    def play(self, spawn, *args, tier="all", flags=()):
        """chains.js, with `traces` as V8 gives them: name, file and line, from `rounds` inwards."""
        process = self.start(spawn, *self.tier_flags(tier), *flags, "chains.js", *args)
        process.traces = [from_rounds([(name, file.removeprefix(f"{SCRIPTS}/"), line)
                                       for name, file, line in reversed(trace)])
                          for trace in json.loads(process.said)]
        return process


NODES = os.environ.get("CPROF_NODES", "").split() or SYSTEM
each_node = pytest.mark.parametrize("node", [Node(program) for program in NODES],
                                    ids=[Path(program).parents[1].name for program in NODES])


def functions(entry):
    """Name, file and line of its JavaScript frames, from the root."""
    found = [FRAME.fullmatch(name) for name in reversed(entry.names)]
    return [(one[1], one[2], one[3] and int(one[3])) for one in found if one]


def chain(entry):
    return ";".join(name for name, _, _ in functions(entry))


def from_rounds(frames):
    names = [name for name, _, _ in frames]
    return tuple(frames[names.index("rounds"):]) if "rounds" in names else ()


def sample(process, *args, least=500):
    """At least so many samples in JavaScript of a process that goes on running."""
    return gather(lambda: cprof("-F", 2 * RATE, "-p", process.pid, "-d", SECONDS, *args).profile,
                  lambda profile: profile.where(functions).total >= least)
