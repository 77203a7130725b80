"""A runtime's helpers that make no frame do not hide the JIT code that called them."""

import platform
import shutil
import subprocess

import pytest

from harness import PATIENCE, RATE, cprof
from test_jit_names import in_container

HOT_JS = """
function spell() { let s; for (let i = 0; i < 50000; i++) s = 'a' + i; return s; }
function outer() { return spell(); }
while (process.cpuUsage().user < 0.8e6) outer();
"""


def symbols_of(program):
    """What nm lists in a program and in its libraries."""
    def output(*command):
        return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE).stdout

    files = [program, *(word for word in output("ldd", program).split() if "libnode" in word)]
    return output("nm", "--no-sort", *files) + output("nm", "--no-sort", "--dynamic", *files)


@pytest.mark.host_only
@pytest.mark.skipif(platform.machine() != "x86_64", reason="V8's built-ins differ by CPU")
def test_a_frameless_builtin_of_v8_has_its_caller():
    if "Builtins_NumberToString" not in symbols_of(shutil.which("node")):
        pytest.skip("nm finds no names for V8's built-ins: this node is stripped")
    profile = cprof("-U", "-F", RATE, "--", *in_container(
        shutil.which("node"), "--perf-basic-prof", "--no-turbo-inlining",
        "--interpreted-frames-native-stack", "--no-logfile-per-isolate", "--logfile=/tmp/v8.log",
        "-e", HOT_JS)).profile
    builtins = profile.where(lambda entry: str(entry.leaf).startswith(
        ("Builtins_NumberToString", "Builtins_StringAdd")))
    assert builtins
    assert builtins.share(lambda entry: "spell" in " ".join(entry.names)) > 0.8
