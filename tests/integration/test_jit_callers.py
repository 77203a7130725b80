"""A runtime's helpers that make no frame do not hide the JIT code that called them."""

import platform
import shutil

import pytest

from harness import RATE, cprof
from test_jit_names import in_container

HOT_JS = """
function spell() { let s; for (let i = 0; i < 50000; i++) s = 'a' + i; return s; }
function outer() { return spell(); }
while (process.cpuUsage().user < 0.8e6) outer();
"""


@pytest.mark.host_only
@pytest.mark.skipif(platform.machine() != "x86_64", reason="V8's built-ins differ by CPU")
def test_a_frameless_builtin_of_v8_has_its_caller():
    profile = cprof("-U", "-F", RATE, "--", *in_container(
        shutil.which("node"), "--perf-basic-prof", "--no-turbo-inlining",
        "--interpreted-frames-native-stack", "--no-logfile-per-isolate", "--logfile=/tmp/v8.log",
        "-e", HOT_JS)).profile
    builtins = profile.where(lambda entry: str(entry.leaf).startswith(
        ("Builtins_NumberToString", "Builtins_StringAdd")))
    if not any(name.startswith("Builtins_") for entry in profile for name in entry.names):
        pytest.skip("this node is stripped")
    assert builtins.share(lambda entry: "spell" in " ".join(entry.names)) > 0.8
