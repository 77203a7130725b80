"""The Pythons that are tested: the distribution's, or those that CPROF_PYTHONS lists."""

import functools
import os
import re
import subprocess
from pathlib import Path

import pytest

from harness import RATE, ROOT, cprof, gather

SCRIPTS = ROOT / "tests/workloads/python"
LOOP = "_PyEval_EvalFrameDefault"
SYSTEM = "/usr/bin/python3"


class Python:
    def __init__(self, path):
        self.path = path

    @functools.cache
    def ask(self, expression):
        return subprocess.check_output(
            [self.path, "-c", f"import sys, sysconfig; print({expression})"], text=True).strip()

    @property
    def minor(self):
        return int(self.ask("sys.version_info.minor"))

    @property
    def has_gil(self):
        return self.ask("sysconfig.get_config_var('Py_GIL_DISABLED')") != "1"

    @property
    def library(self):
        """Its shared library, or None."""
        folder = Path(self.ask("sysconfig.get_config_var('LIBDIR')"))
        name = f"libpython3.{self.minor}{'' if self.has_gil else 't'}.so.1.0"
        return next((path for path in [folder / name, *folder.glob(f"*/{name}")] if path.exists()),
                    None)

    def spell(self, name):
        """A qualified name as this version knows it."""
        return name if self.minor >= 11 else name.split(".")[-1]


PYTHONS = os.environ.get("CPROF_PYTHONS", SYSTEM).split()
each_python = pytest.mark.parametrize(
    "python", [Python(path) for path in PYTHONS], ids=[Path(path).parts[-3] for path in PYTHONS])


def is_python(name):
    return name == "[python]" or bool(re.search(r" \((.*\.py|<.*>)(:\d+)?\)$", name))


def chain(entry, file="chains.py"):
    """Its Python frames from the root, as one text. The names of one file are left bare."""
    return ";".join(name.removesuffix(f" ({file})") for name in reversed(entry.frames)
                    if is_python(name))


def start(spawn, *command, **options):
    process = spawn(*command, **{"cwd": SCRIPTS, **options})
    assert process.stdout.readline() == "ready\n"
    return process


def sample(process, *args, least=500):
    """At least so many samples of a process that goes on running."""
    return gather(lambda: cprof("-F", 2 * RATE, "-p", process.pid, "-d", 0.6, *args).profile,
                  lambda profile: profile.total >= least)
