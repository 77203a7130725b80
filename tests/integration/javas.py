"""The JVMs that are tested: the distribution's, or those whose folders CPROF_JAVAS lists."""

import functools
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import GUEST, RATE, cprof, gather, workload

CLASSES = Path(workload("java"))
SECONDS = 3 if GUEST else 0.6  # a guest takes seconds to start cprof

# A guest of another architecture has Java only if it is asked for, and then not on PATH.
PROGRAMS = [*filter(None, [shutil.which("java")]), *Path("/usr/lib/jvm").glob("java-*/bin/java")]
SYSTEM = [Path(program).resolve().parents[1] for program in PROGRAMS[:1]]


class Java:
    def __init__(self, home):
        self.home = Path(home)

    @functools.cached_property
    def major(self):
        text = subprocess.run([self.home / "bin/java", "-fullversion"], capture_output=True)
        return int(re.search(rb'version "(?:1\.)?(\d+)', text.stderr)[1])

    @property
    def library(self):
        return next(self.home.glob("**/server/libjvm.so"))

    def command(self, program, *args, flags=(), class_path=CLASSES):
        return [self.home / "bin/java", "-XX:-UsePerfData", *flags, "-cp", class_path,
                f"shop.{program}", *args]

    def start(self, spawn, program, *args, flags=()):
        process = spawn(*self.command(program, *args, flags=flags))
        assert process.stdout.readline() == "ready\n"
        return process

    def play(self, spawn, scene, *flags):
        return self.start(spawn, "Chains", scene, workload("libnative.so"), flags=flags)


JAVAS = os.environ.get("CPROF_JAVAS", "").split() or SYSTEM
each_java = pytest.mark.parametrize("java", [Java(home) for home in JAVAS],
                                    ids=[Path(home).name for home in JAVAS])


def is_java(name):
    return name == "[java]" or bool(re.fullmatch(r"[\w.$]+\.[\w$<>]+\([\w.$, \[\]]*\)", name))


def chain(entry):
    """Its Java methods from the root, with neither their package nor their parameters."""
    return ";".join(re.sub(r"^shop\.(Chains\.|Chains\$)?|\(.*", "", name)
                    for name in reversed(entry.names) if is_java(name))


def sample(process, *args, least=500, comm="shop"):
    """At least so many samples of one thread of a process that goes on running."""
    return gather(lambda: cprof("-F", 2 * RATE, "-p", process.pid, "-d", SECONDS, *args).profile,
                  lambda profile: profile.of(comm).total >= least)


def read_calls(text):
    """The judge: from what `javap -c -p` prints, the names that each method's bytecode invokes."""
    calls, owner, invoked = {}, None, set()
    for line in text.splitlines():
        if found := re.match(r"(?:\w.* )?(?:class|interface) ([\w.$]+)", line):
            owner = found[1]
        elif found := re.match(r"  (?:\S[^(]* )?([\w.$]+)\(|  static \{\}", line):
            name = {owner: "<init>", None: "<clinit>"}.get(found[1], found[1])
            invoked = calls.setdefault(f"{owner}.{name}", set())
        elif found := re.search(r'invoke\w+ .*// \w+ (?:\S*[.:])??"?([\w$<>]+)"?:\(', line):
            invoked.add(found[1])
    return calls


def impossible_calls(entry, calls):
    """The pairs of neighbours of which the first has no such call. Method handles call anything."""
    methods = [name.partition("(")[0] if is_java(name) else None for name in entry.names]
    return [(caller, callee) for callee, caller in zip(methods, methods[1:])
            if callee and caller in calls and "java.lang.invoke." not in caller + callee
            and callee.rpartition(".")[2] not in calls[caller]]
