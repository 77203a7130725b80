"""How Python's frames are spelled, stored and shown. The distribution's Python serves for all."""

import subprocess

import pytest

from harness import RATE, cprof, wait_until
from pprof_files import go_pprof
from pythons import LOOP, SCRIPTS, SYSTEM, chain, sample, start

pytestmark = pytest.mark.host_only

THIRTY = f"<module>;main;repeat;thirty{';descend' * 26};spin"
APP = """
import sys, json, shop.cart, wares.price
sys.path.append(sys.argv[1])
import far
print("ready", flush=True)
while True:
    json.dumps(object(), default=lambda _: shop.cart.total(lambda: wares.price.find(far.spin)))
"""


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def busiest(profile):
    return max(profile, key=lambda entry: entry.count)


def test_a_file_is_named_from_its_package_its_library_or_the_working_folder(spawn, tmp_path):
    subprocess.run([SYSTEM, "-m", "venv", "--without-pip", tmp_path / "app/venv"], check=True)
    (packages,) = tmp_path.glob("app/venv/lib/*/site-packages")
    write(tmp_path / "app/app.py", APP)
    write(tmp_path / "app/shop/cart.py", "def total(then): then()")
    write(packages / "wares/price.py", "def find(then): then()")
    write(tmp_path / "apple/far.py", "def spin():\n    for _ in range(1000000): pass")
    process = start(spawn, "venv/bin/python", "app.py", tmp_path / "apple", cwd=tmp_path / "app")
    assert chain(busiest(sample(process, least=100))).split(";") == [
        "<module> (app.py)", "dumps (json/__init__.py)", "JSONEncoder.encode (json/encoder.py)",
        "JSONEncoder.iterencode (json/encoder.py)", "<lambda>:7 (app.py)", "total (shop/cart.py)",
        "<lambda>.<locals>.<lambda>:7 (app.py)", "find (wares/price.py)",
        f"spin ({tmp_path}/apple/far.py)"]


def test_another_users_process_in_a_container_has_the_same_names(spawn, tmp_path):
    """A change of user undoes --kill-child, unless setpriv keeps the signal."""
    script = """cd "$0" && mount -t tmpfs tmpfs . && cd "$0" && mkdir usr srv old &&
        mount --rbind /usr usr && mount -t tmpfs tmpfs srv && mkdir srv/shop && cp "$1" srv/shop &&
        ln -s usr/lib usr/lib64 . && pivot_root . old && cd /srv/shop &&
        exec /usr/bin/setpriv --reuid 65534 --pdeathsig keep "$2" chains.py thirty 1000"""
    process = start(spawn, "unshare", "-mpf", "--kill-child", "sh", "-c", script, tmp_path,
                    SCRIPTS / "chains.py", SYSTEM)
    assert chain(busiest(sample(process, "--children", least=100))) == THIRTY


def test_a_change_of_folder_does_not_rename_a_function(spawn, tmp_path):
    write(tmp_path / "roam.py", """import os
print("ready", flush=True)
while True:
    for folder in "/usr", __file__.removesuffix("roam.py"):
        os.chdir(folder)
        for _ in range(100000): pass""")
    process = start(spawn, SYSTEM, "roam.py", cwd=tmp_path)
    profile = cprof("-F", RATE, "-p", process.pid, "-d", 0.5, "-i", "100ms").profile
    assert len(set(map(chain, profile))) == 1


@pytest.fixture
def thirty(spawn):
    return start(spawn, SYSTEM, "chains.py", "thirty", 1000)


def test_without_lines_a_function_is_one_box(thirty):
    out = cprof("-F", RATE, "-p", thirty.pid, "-d", 0.5, "-f", "top").out
    rows = [line.split(None, 4)[4].split(None, 1) for line in out.splitlines() if "spin" in line]
    assert rows == [["python", "spin (chains.py)"]]


def test_program_hides_the_interpreter_above_the_innermost_function(thirty):
    folded = cprof("-F", RATE, "-p", thirty.pid, "-d", 0.5, "--frames", "program", "-f", "folded")
    stacks = [line.rsplit(" ", 1)[0] for line in folded.out.splitlines() if "spin" in line]
    path = "python3;" + ";".join(f"{name} (chains.py)" for name in THIRTY.split(";"))
    assert path in stacks and len(stacks) > 1
    assert all(stack.startswith(path) for stack in stacks)


@pytest.mark.parametrize("choice, has_python", [("none", False), ("java,js", False),
                                                ("js, python", True)])
def test_runtimes_chooses_whose_frames_are_read(choice, has_python, thirty):
    result = cprof("-F", RATE, "-p", thirty.pid, "-d", 0.3, "--runtimes", choice)
    assert result.profile.under(LOOP).total == result.profile.total > 0
    assert chain(busiest(result.profile)) == (THIRTY if has_python else "")
    assert has_python or not any(map(chain, result.profile))
    assert "interpreter" not in result.err


@pytest.mark.parametrize("choice", ["ruby", "python,", "", "none,python", "python java"])
def test_a_wrong_list_of_runtimes_is_refused(choice):
    cprof("--runtimes", choice, "--", "true", status=2).assert_error(2, "--runtimes")


def test_with_none_no_memory_of_the_process_is_read(thirty, tmp_path):
    for choice, reads in ("none", False), ("python", True):
        cprof("-p", thirty.pid, "-d", 0.3, "--runtimes", choice, prefix=[
            "strace", "-fo", tmp_path / "calls", "-e", "process_vm_readv,ptrace,process_vm_writev"])
        calls = (tmp_path / "calls").read_text()
        assert ("process_vm_readv" in calls) == reads
        assert "ptrace" not in calls and "process_vm_writev" not in calls


@pytest.mark.parametrize("lines", [[], ["--lines"]], ids=["functions", "lines"])
def test_the_history_and_pprof_give_back_what_was_seen_live(lines, thirty, tmp_path):
    live = cprof("-F", RATE, "-p", thirty.pid, "-d", 0.5, *lines, "--store", tmp_path / "history",
                 "-o", "-")
    assert cprof("report", "--store", tmp_path / "history").out == live.out
    cprof("report", "--store", tmp_path / "history", "-o", tmp_path / "all.pb.gz")
    assert cprof("report", tmp_path / "all.pb.gz").out == live.out
    program = cprof("report", tmp_path / "all.pb.gz", "--frames", "program").profile
    assert program.total == live.profile.total and not program.under(LOOP)
    assert f"spin (chains.py) {SCRIPTS}/chains.py" in go_pprof("-raw", tmp_path / "all.pb.gz")


def test_a_history_of_jit_code_with_no_names_says_so(spawn, record, tmp_path):
    node = start(spawn, "node", "-e", "console.log('ready'); (function spin() { for (;;); })()")
    recording = record("-F", RATE, "-p", node.pid, "-i", "200ms", "--store", tmp_path,
                       "--runtimes", "python")
    wait_until(lambda: "--perf-basic-prof" in recording.warnings(), "advice before the end")
    recording.stop()
    assert f"in JIT code with no perf map, as in node (pid {node.pid})" in cprof(
        "report", "--store", tmp_path).err


def test_program_says_that_it_cannot_work_on_text():
    result = cprof("report", "--frames", "program", "-", input=f"app;{LOOP};f (a.py) 1\n")
    assert "hides nothing in text" in result.err and result.profile.under(LOOP)
