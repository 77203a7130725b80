"""Python's own functions in CPU profiles, for each version that is tested."""

import ast
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import RATE, cprof, gather, printed, workload
from pythons import LOOP, SCRIPTS, chain, each_python, is_python, sample, start

pytestmark = each_python

ROOT = "<module>;main;repeat"
SOURCE = (SCRIPTS / "chains.py").read_text()


def line_of(text):
    return SOURCE[:SOURCE.index(text)].count("\n") + 1


def known_chains(python):
    """Those that the scene `calls` spends its time in."""
    lambda_name = f"Cart.total.<locals>.<lambda>:{line_of('lambda _')}"
    return {";".join([ROOT, "calls", *map(python.spell, names)]) for names in [
        ("Cart.__init__", "spin"), ("Cart.total", lambda_name, "spin"), ("Cart.__add__", "spin"),
        ("prices", "spin"), ("handle", "fetch", "spin"), ("函数", "größe", "spin"),
        ("many_calls", "tiny")]}


def is_on_the_way(found, chains):
    return found.startswith(ROOT) and any((one + ";").startswith(found + ";") for one in chains)


def assert_known_chains(process, python, *args):
    chains = known_chains(python)
    profile = gather(lambda: sample(process, *args),
                     lambda so_far: chains <= set(map(chain, so_far)))
    right = profile.share(lambda entry: is_on_the_way(chain(entry), chains))
    complete = profile.share(lambda entry: entry.complete)
    print(f"{python.path}: {right:.2%} right and {complete:.2%} complete, of {profile.total}")
    assert right >= 0.99 and complete >= 0.99
    return profile


def run(spawn, python, scene):
    return start(spawn, python.path, "chains.py", scene, 1000)


def test_known_call_chains_come_out_exactly(python, spawn):
    assert_known_chains(run(spawn, python, "calls"), python)


@pytest.mark.host_only
def test_so_they_do_in_a_stripped_and_renamed_copy_that_is_not_in_the_cache(python, spawn,
                                                                            tmp_path):
    subprocess.run(["strip", "-o", tmp_path / "shop", os.path.realpath(python.path)], check=True)
    prefix = python.ask("sys.base_prefix")
    process = start(spawn, tmp_path / "shop", "chains.py", "calls", 1000,
                    env={"PYTHONHOME": prefix, "LD_LIBRARY_PATH": f"{prefix}/lib"})
    assert_known_chains(process, python, "--cache-dir", "none")


@pytest.mark.host_only
def test_a_program_that_embeds_python_keeps_its_own_frames_above(python, spawn):
    if not python.library:
        pytest.skip("it has no shared library")
    process = start(spawn, workload("embedder"), python.library, "chains.py", "calls", 1000,
                    env={"PYTHONHOME": python.ask("sys.base_prefix")})
    profile = assert_known_chains(process, python, "--frames", "program")
    assert profile.share(lambda entry: entry.names[-6:-3] == [
        "<module> (chains.py)", "run_python", "main"]) >= 0.99


@pytest.mark.host_only
def test_forks_that_each_load_python_each_have_their_frames(python):
    if not python.library:
        pytest.skip("it has no shared library")
    profile = cprof("-F", RATE, "--by", "pid", "--", workload("embedder"), python.library,
                    "chains.py", "spin", 0.5, cwd=SCRIPTS,
                    env={"PYTHONHOME": python.ask("sys.base_prefix"), "FORK": "1"}).profile
    assert len({entry.comm for entry in profile.under("spin (chains.py)")}) == 2


@pytest.mark.host_only
def test_an_exception_that_is_thrown_into_nested_generators_shows_them(python, spawn):
    profile = sample(run(spawn, python, "throws"), least=200).under("spin (chains.py)")
    above = f"{ROOT};throws;" if python.minor > 9 else r"(\[python\];)+"  # 3.9 unlinks those
    assert profile and all(re.fullmatch(above + "relay;catch;spin", chain(one)) for one in profile)


@pytest.mark.host_only
def test_calls_that_take_no_time_are_right_too(python, spawn):
    """Many samples then find the interpreter half way into a frame, or out of it."""
    profile = sample(run(spawn, python, "many_calls"), least=1000)
    chains = {f"{ROOT};many_calls;tiny"}
    assert profile.share(lambda entry: is_on_the_way(chain(entry), chains)) >= 0.99
    assert profile.under("tiny (chains.py)").total >= profile.total / 50


def test_python_c_python_and_the_kernel_stand_in_the_order_of_the_calls(python, spawn):
    def kinds(entry):
        marks = ["P" if is_python(name) else "Q" if "qsort" in name else
                 "K" if name == "ksys_read" else "" for name in reversed(entry.names)]
        return re.sub("Q+", "Q", "".join(marks))

    process = run(spawn, python, "through_c")
    for view in "all", "program":
        reads = gather(lambda: sample(process, "--frames", view, least=1).under("ksys_read"),
                       lambda so_far: so_far.total >= 100).under("read_zeros (chains.py)")
        assert reads.total >= 90
        assert reads.share(lambda entry: kinds(entry) == "PPPPQPK") >= 0.99
        assert reads.share(lambda entry: LOOP in entry.names) == (view == "all")
    assert reads.share(lambda entry: entry.names[-4:] == [
        f"{name} (chains.py)" for name in ("through_c", "repeat", "main", "<module>")]) >= 0.99


@pytest.mark.host_only
def test_each_thread_has_its_own_frames_with_the_gil_or_without(python, spawn):
    profile = sample(run(spawn, python, "threads"))
    above = ";".join(f"{python.spell(name)} (threading.py)" for name in
                     ("Thread._bootstrap", "Thread._bootstrap_inner", "Thread.run"))
    compressing = profile.under("deflate")
    assert compressing.total >= 50
    assert compressing.share(lambda entry: chain(entry) == f"{above};repeat;squeeze") >= 0.99
    assert profile.share(lambda entry: chain(entry).startswith(f"{above};repeat")) >= 0.99
    assert profile.under("spin (chains.py)").total >= 50


@pytest.mark.host_only
def test_a_fork_has_names_from_its_first_sample(python, spawn):
    profile = sample(run(spawn, python, "forks"), "--children").where(
        lambda entry: any(name.startswith(LOOP) for name in entry.names))
    assert profile.share(lambda entry: chain(entry).startswith(ROOT)) >= 0.99
    assert profile.share(lambda entry: chain(entry) == f"{ROOT};forks;in_child;spin") >= 0.3


@pytest.mark.host_only
def test_a_thousand_frames_are_all_there_and_more_are_marked(python, spawn):
    deep = sample(run(spawn, python, "deep"), least=200).under("spin (chains.py)")
    assert {chain(entry) for entry in deep} == {f"{ROOT};deep{';descend' * 1001};spin"}
    # Before 3.11 each takes several native frames, of which there is room for 1,024 too.
    assert deep.share(lambda entry: entry.complete) >= 0.99 or python.minor < 11
    deeper = sample(run(spawn, python, "too_deep"), least=200).under("spin (chains.py)")
    assert {chain(entry) for entry in deeper} == {"descend;" * 1023 + "spin"}
    assert {entry.frames.count("[truncated]") for entry in deeper} == {1}


@pytest.mark.host_only
def test_lines_are_those_that_are_running(python, spawn):
    """Each caller's line must call the next function, by Python's own parser."""
    spin = next(node for node in ast.parse(SOURCE).body if getattr(node, "name", "") == "spin")
    profile = sample(run(spawn, python, "calls"), "--lines")
    lines = {}
    for entry in profile:
        places = re.findall(r"([^;.]+) \(chains.py:(\d+)\)", chain(entry))
        assert len(places) == len(chain(entry).split(";")) or "[python]" in entry.frames
        for (name, line), (callee, _) in zip(places, places[1:] + [("", 0)]):
            lines.setdefault((name, callee), set()).add(int(line))
    assert lines["<module>", "main"] == {line_of("    main()\n")}
    assert lines["repeat", "calls"] == {line_of("scene()")}
    assert lines["calls", "__add__"] == {line_of("cart + cart")}
    assert lines["calls", "handle"] == {line_of("handle().send")}
    assert lines["handle", "fetch"] == {line_of("await fetch()")}
    assert lines["prices", "spin"] == {line_of("yield spin()")}
    assert {line_of("for number in"), line_of("total += number")} <= lines["spin", ""]
    assert lines["spin", ""] <= set(range(spin.lineno, spin.end_lineno + 1))


@pytest.mark.host_only
@pytest.mark.parametrize("rate", [19, 199])
def test_scripts_that_live_50_ms_get_their_names(python, rate, tmp_path):
    """At 19 Hz most have one sample, or none. The first few teach cprof the interpreter."""
    def works(entry):
        return chain(entry, "short.py") == "<module>;work"

    shutil.copy(SCRIPTS / "short.py", tmp_path)
    script = 'for i in $(seq $1); do "$0" -S "$PWD/short.py"; done'
    profile = gather(
        lambda: cprof("-F", rate, "--", "sh", "-c", script, python.path, 60 if rate < 99 else 15,
                      cwd=tmp_path).profile.under(LOOP),
        lambda so_far: so_far.total >= (40 if so_far.total and so_far.share(works) >= 0.7 else 200))
    assert profile.share(lambda entry: "[python]" in entry.names) <= 0.1
    assert profile.share(works) >= 0.6


@pytest.mark.host_only
def test_10000_functions_at_the_same_addresses_never_get_anothers_name(python):
    result = cprof("-F", 8 * RATE, "--lines", "-o", "/dev/stderr", "-q", "--", python.path,
                   "churn.py", cwd=SCRIPTS)
    assert printed(result.out, "reused") >= 9000
    seen = set()
    for entry in result._replace(out=result.err).profile:
        found = re.search(r"made_(\d+) \(file_(\d+).py:(\d+)\)(;helper_(\d+))?", chain(entry))
        assert found or "helper_" not in chain(entry)
        if found:
            number = int(found[1])
            assert int(found[2]) == number
            assert not found[4] or (int(found[5]), int(found[3])) == (number % 100, number % 7 + 2)
            seen.add(number)
    print(f"{python.path}: {len(seen)} of the functions were sampled")
    assert len(seen) >= 1000


@pytest.mark.host_only
def test_names_and_files_that_differ_in_one_letter_stay_apart(python):
    profile = cprof("-F", 4 * RATE, "--", python.path, "alike.py", cwd=SCRIPTS).profile
    pairs = {re.search(r"call_(.)_(.) .*;handle(.) \(<rule_(.)>\)|$", chain(entry)).groups()
             for entry in profile} - {(None,) * 4}
    assert len(pairs) >= 100 and all(pair[:2] == pair[2:] for pair in pairs)


@pytest.mark.host_only
def test_subinterpreters_that_follow_each_other_do_not_share_names(python):
    if python.minor < 14:
        pytest.skip("it has no concurrent.interpreters")
    profile = cprof("-F", RATE, "--", python.path, "-c", """if True:
        from concurrent import interpreters
        for number in range(10, 30):
            other = interpreters.create()
            other.exec(f"def f{number}():\\n for _ in range(1500000): pass\\nf{number}()")
            other.close()""").profile
    assert all(profile.under(f"f{number} (<script>)") for number in range(10, 30))


@pytest.mark.host_only
def test_a_python_that_writes_a_perf_map_is_named_by_that_alone(python, spawn):
    if python.minor < 12:
        pytest.skip("it has no -X perf")
    process = start(spawn, python.path, "-X", "perf", "chains.py", "calls", 1000)
    try:
        profile = sample(process)
    finally:
        Path(f"/tmp/perf-{process.pid}.map").unlink()
    mapped = profile.where(lambda entry: any(name.startswith("py::") for name in entry.names))
    assert mapped.total >= 0.95 * profile.total
    assert {chain(entry) for entry in mapped} == {""}


@pytest.mark.host_only
def test_doctor_names_the_version_and_asks_for_no_flag(python, spawn):
    text = cprof("doctor", "--pid", run(spawn, python, "calls").pid).out
    assert re.search(rf"^ok +interpreter +Python 3\.{python.minor},", text, re.MULTILINE)
    assert "-X perf" not in text


@pytest.mark.host_only
def test_the_frames_of_an_outer_interpreter_are_marked_as_missing(python, spawn):
    if python.minor < 14:
        pytest.skip("it has no concurrent.interpreters")
    inner = "def inner():\n print('ready', flush=True)\n while True: pass\ninner()"
    process = start(spawn, python.path, "-c", "from concurrent import interpreters\n"
                    f"interpreters.create().exec({inner!r})")
    result = cprof("-F", RATE, "-p", process.pid, "-d", 0.3)
    assert result.profile.share(
        lambda entry: chain(entry, "<script>") == "[python];<module>;inner") >= 0.95
    assert "mostly a subinterpreter" in result.err
