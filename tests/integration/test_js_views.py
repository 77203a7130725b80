"""How JavaScript's frames are spelled, stored and shown, and what a node that is amiss costs."""

import os
import re
import shutil
import struct
import subprocess
from pathlib import Path

import pytest

from harness import PATIENCE, RATE, cprof, gather, read_metrics
from nodes import SCRIPTS, SYSTEM, Node, chain, functions, sample
from pprof_files import go_pprof

pytestmark = pytest.mark.host_only

SPIN = "spin (chains.js)"
SERVE = "function serve() { console.log('ready'); for (;;) work(); } serve();"


@pytest.fixture
def node():
    return Node(SYSTEM[0])


def brief(process, *args):
    return cprof("-F", RATE, "-p", process.pid, "-d", 0.4, *args)


def commonest(profile):
    return max(profile, key=lambda entry: entry.count)


def test_program_leaves_only_the_functions_above_the_innermost(node, spawn):
    profile = sample(node.play(spawn), "-U", "--frames", "program", least=200)
    assert commonest(profile.under("evaluated ([eval])")).names[-5:] == [
        SPIN, "evaluated ([eval])", "round (chains.js)", "rounds (chains.js)",
        "processImmediate (node:internal/timers)"]


@pytest.mark.parametrize("lines", [[], ["--lines"]], ids=["functions", "lines"])
def test_the_history_and_pprof_give_back_what_was_seen_live(lines, node, spawn, tmp_path):
    live = brief(node.play(spawn), *lines, "--store", tmp_path / "history", "-o", "-")
    assert cprof("report", "--store", tmp_path / "history").out == live.out
    cprof("report", "--store", tmp_path / "history", "-o", tmp_path / "all.pb.gz")
    assert cprof("report", tmp_path / "all.pb.gz").out == live.out
    assert f"{SPIN} {SCRIPTS}/chains.js" in go_pprof("-raw", tmp_path / "all.pb.gz")
    for source in tmp_path / "all.pb.gz", "-":
        table = cprof("report", source, "-f", "top", input=live.out).out
        assert re.search(r"js +spin \(chains.js", table)


def test_the_page_names_javascript_in_its_legend(node, spawn, open_page, tmp_path):
    brief(node.play(spawn), "-o", tmp_path / "page.html")
    assert "JavaScript" in open_page().text("#legend")


def test_a_command_has_its_functions_also_below_a_shell_that_names_no_node(node, tmp_path):
    (tmp_path / "busy").write_text(f"""#!{node.program}
        (function busy() {{ while (process.cpuUsage().user < 1e6); }})();""")
    (tmp_path / "busy").chmod(0o755)
    profile = cprof("-F", RATE, "--", "sh", "-c", "./busy", cwd=tmp_path).profile
    assert profile.share(lambda entry: "busy (busy)" in entry.names) > 0.5


def test_python_and_node_are_read_in_one_run(node, spawn):
    python = spawn("/usr/bin/python3", "-uc", "def spin():\n print()\n while 1: pass\nspin()")
    python.stdout.readline()
    pids = f"{node.play(spawn).pid},{python.pid}"
    profile = cprof("-F", RATE, "-p", pids, "-d", 0.5).profile
    assert profile.under(SPIN) and profile.under("spin (<string>)")


def test_python_and_node_that_are_not_read_yet_have_each_its_own_marker(node, tmp_path):
    """The script hides them, so both run for a while before cprof is ready for them."""
    (tmp_path / "both").write_text(f"""/usr/bin/python3 -c 'for _ in range(5000000): pass' &
        {node.program} -e 'while (process.cpuUsage().user < 2e5);'; wait""")
    markers = {"[python]", "[js]"}
    profile = gather(lambda: cprof("-F", RATE, "--", "sh", "both", cwd=tmp_path).profile.where(
        lambda entry: markers & set(entry.names)),
        lambda so_far: so_far.of("python3") and so_far.of("node"))
    assert not profile.of("python3").under("[js]") and not profile.of("node").under("[python]")


def test_another_users_node_in_a_namespace_has_the_same_names(node, spawn, tmp_path):
    shutil.copy(SCRIPTS / "chains.js", tmp_path)
    tmp_path.chmod(0o755)
    process = spawn("unshare", "-pf", "--mount-proc", "--kill-child", "sh", "-c",
                    f"mount --bind {tmp_path} /mnt; cd /mnt; exec setpriv --reuid=65534 "
                    f"--regid=65534 --clear-groups --pdeathsig=KILL {node.program} chains.js")
    assert process.stdout.readline()
    pid = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().strip()
    assert cprof("-F", RATE, "-p", pid, "-d", 0.4).profile.share(
        lambda entry: SPIN in entry.names) > 0.3


def test_a_node_with_a_perf_map_is_named_by_it_alone(node, spawn, tmp_path):
    process = node.start(spawn, "--perf-basic-prof", SCRIPTS / "chains.js", cwd=tmp_path)
    try:
        profile = gather(lambda: brief(process, "-U").profile, lambda so_far: so_far.where(
            lambda entry: re.search(r":\*\w+ .*chains.js", entry.leaf)))
    finally:
        Path(f"/tmp/perf-{process.pid}.map").unlink()
    assert not profile.where(lambda entry: functions(entry) or "[js]" in entry.names)


def test_a_function_deep_in_a_long_script_has_its_line(node, spawn, tmp_path):
    """One sample may not count them all, so the first few of each run lack the name."""
    (tmp_path / "long.js").write_text("// 合\r\n" * 1000000 + "const work = [0].map(() =>\n"
                                      "() => { for (;;); })[0];" + SERVE)
    process = node.start(spawn, "long.js", cwd=tmp_path)

    def measure():
        profile = brief(process, "-U", "--metrics", tmp_path / "metrics").profile
        # These 12 MB cost one pause of the ration: 21 samples at most, however busy the machine is.
        assert 0 < profile.under("[js]").total <= 25
        assert profile.under("[js]").total == read_metrics(tmp_path / "metrics")[
            'cprof_samples_runtime_missing_total{cause="long_code"}']
        return profile.where(lambda entry: "[js]" not in entry.names)

    named = gather(measure, lambda so_far: so_far.total >= 200)
    assert named.share(lambda entry: chain(entry).endswith("serve;<anonymous>:1000002")) > 0.99


def test_a_name_stays_text_and_one_that_is_too_long_is_counted(node, spawn, tmp_path):
    long, odd = "x" * 600, r"a;b\n\u001b[0m"
    process = node.start(spawn, "-e", f"""function {long}() {{ for (;;); }}
        const work = {{ "{odd}"() {{ {long}(); }} }}["{odd}"]; {SERVE}""")
    profile = brief(process, "-U", "--metrics", tmp_path / "metrics").profile
    assert commonest(profile).names[:3] == ["[js]", "a:b??[0m ([eval])", "serve ([eval])"]
    assert profile.under("[js]").total == read_metrics(tmp_path / "metrics")[
        'cprof_samples_runtime_missing_total{cause="long_name"}']


def test_more_than_1024_frames_keep_the_innermost(node, spawn):
    process = node.start(spawn, "-e", """function spin() { for (;;); }
        function down(n) { return n ? down(n - 1) + 1 : spin(); }
        console.log('ready'); down(3000);""")
    entry = commonest(sample(process, "-U", least=100))
    assert entry.names[0] == "spin ([eval])" and entry.names[-1] == "[truncated]"
    assert set(entry.names[1:-1]) == {"down ([eval])"} and len(entry.names) > 1000


def set_constant(process, name, change):
    """Changes one of the numbers that V8 exports about itself, and that it does not use."""
    maps = Path(f"/proc/{process.pid}/maps").read_text()
    start, path = (re.search(r"(?m)^(\w+)-\S+ \S+ 0+ .* (/.*libnode.*)", maps) or
                   re.match(r"(\w+)-.* (/.*)", maps)).groups()
    symbols = subprocess.check_output(["nm", "-D", path], text=True, timeout=PATIENCE)
    address = int(re.search(rf"(?m)^(\w+) . {name}$", symbols)[1], 16)
    address += int(start, 16) * (Path(path).open("rb").read(17)[16] == 3)  # ET_DYN
    with open(f"/proc/{process.pid}/mem", "r+b", 0) as memory:
        value, = struct.unpack("<i", os.pread(memory.fileno(), 4, address))
        os.pwrite(memory.fileno(), struct.pack("<i", value + change), address)


@pytest.mark.parametrize("name, change, cause, words", [
    ("v8dbg_TaggedSize", -4, "compressed_pointers", "built with compressed pointers"),
    ("v8dbg_class_Script__line_ends__Object", 8, "unknown_version", "cprof knows 18 to 26"),
    ("v8dbg_class_SharedFunctionInfo__flags__int", 8, "unknown_version", "cprof knows 18 to 26"),
])
def test_a_layout_that_fails_the_check_is_refused_and_counted(name, change, cause, words, node,
                                                              spawn, tmp_path):
    process = node.play(spawn)
    set_constant(process, name, change)
    result = brief(process, "--metrics", tmp_path / "metrics")
    assert not result.profile.where(functions) and result.profile.under("[js]")
    assert result.profile.under("[js]").total == read_metrics(tmp_path / "metrics")[
        f'cprof_samples_runtime_missing_total{{cause="{cause}"}}']
    assert "lack node's frames because" in result.err
    doctor = cprof("doctor", "--pid", process.pid).out
    assert words in doctor and "--perf-basic-prof" in doctor


@pytest.mark.parametrize("name, change", [
    ("v8dbg_scopeinfo_idx_first_vars", 1),
    ("v8dbg_scopeinfo_idx_first_vars", -1),
    ("v8dbg_class_JSFunction__shared__SharedFunctionInfo", 8),
    ("v8dbg_type_JSFunction__JS_FUNCTION_TYPE", 100),
])
def test_a_layout_that_is_wrong_costs_names_and_gives_no_wrong_one(name, change, node, spawn):
    process = node.play(spawn, tier="interpreter")
    set_constant(process, name, change)
    result = brief(process, "-U")
    assert result.profile.share(lambda entry: entry.complete and "[js]" in entry.names) > 0.5
    assert not result.profile.where(functions) and "lack node's frames because" in result.err


def test_a_browser_is_told_why_its_v8_is_not_read(spawn, tmp_path):
    """Chromium exports nothing of its V8, so cprof goes by the name of its file."""
    process = spawn(shutil.copy("/bin/cat", tmp_path / "chromium"))
    assert "compressed pointers" in cprof("doctor", "--pid", process.pid).out
