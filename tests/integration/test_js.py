"""JavaScript's functions in profiles, for each node that is tested."""

import re
from pathlib import Path

import pytest

from harness import PATIENCE, RATE, VERIFIER_LIMIT, cprof, gather, say, wait_until, workload
from nodes import SCRIPTS, SECONDS, chain, each_node, from_rounds, functions, sample

pytestmark = each_node

LOOP = next(number for number, line in enumerate((SCRIPTS / "chains.js").open(), 1)
            if "// the loop" in line)
TIERS = ["all", *(pytest.param(tier, marks=pytest.mark.host_only)
                  for tier in ("interpreter", "baseline", "maglev"))]


def play(node, spawn, tier, *args):
    if tier == "maglev" and node.major < 22:
        pytest.skip("it has no Maglev")
    return node.play(spawn, *args, tier=tier)


def without_lines(frames):
    return tuple(frame[:2] for frame in frames)


def beginnings(traces):
    return {trace[:size] for trace in traces for size in range(len(trace) + 1)}


def assert_known_chains(process, *args, title=""):
    """V8's own stack traces are the judge."""
    def calls(entry):
        return without_lines(from_rounds(functions(entry)))

    traces = {without_lines(trace) for trace in process.traces}
    callers, known = {trace[:-1] for trace in traces}, beginnings(traces)
    everything = gather(lambda: sample(process, *args),
                        lambda so_far: callers <= beginnings(map(calls, so_far)))
    profile = everything.where(calls)
    right = profile.share(lambda entry: calls(entry) in known or "setImmediate" in chain(entry))
    complete = everything.share(lambda entry: entry.complete)
    named = sum(len(functions(entry)) * entry.count for entry in everything)
    named /= named + sum(entry.count for entry in everything for name in entry.names
                         if name == "[js]" or name.startswith("0x"))
    print(f"{process.args[0]} {title}: {right:.2%} right, {complete:.2%} complete and "
          f"{named:.2%} named, of {everything.total}")
    assert min(right, complete, named) >= 0.99
    return profile


@pytest.mark.parametrize("tier", TIERS)
def test_stacks_are_whole_and_have_the_calls_and_lines_that_v8_tells(tier, node, spawn):
    def has_right_lines(entry):
        *calls, _ = from_rounds(functions(entry))
        return tuple(calls) in known or "setImmediate" in chain(entry)

    process = play(node, spawn, tier)
    known = beginnings(process.traces)
    profile = assert_known_chains(process, "--lines", title=tier)
    assert profile.share(has_right_lines) >= 0.99
    spinning = profile.where(lambda entry: functions(entry)[-1][0] == "spin")
    if node.major < 25 and (tier == "maglev" or tier == "all" and node.major > 22):
        spinning = spinning.where(lambda entry: functions(entry)[-1][2])  # Maglev tells none
    assert not spinning or spinning.share(lambda entry: functions(entry)[-1][2] == LOOP) > 0.8


@pytest.mark.host_only
def test_an_inlined_function_is_the_leaf(node, spawn):
    def depth(entry):
        return sum(name.startswith("0x") for name in entry.names)

    process = node.play(spawn, flags=["--no-maglev"] * (node.major > 18) + [
        "--no-concurrent-recompilation"])
    wait_until(lambda: max(map(depth, cprof(
        "-F", RATE, "-p", process.pid, "-d", 0.2, "--runtimes", "none").profile)) in range(1, 7),
        "the longest chain, of 8 functions, to have at most 6 frames")
    profile = assert_known_chains(process, "-U", title="inlined")
    assert profile.where(lambda entry: "total" in chain(entry)).share(
        lambda entry: chain(entry).endswith("round;total;price;tax;spin")) > 0.8


@pytest.mark.host_only
def test_a_worker_has_its_functions_from_the_first_sample_with_an_empty_cache(node, spawn):
    """Those samples need snapshots, which hold none of V8's objects."""
    assert_known_chains(node.play(spawn, "worker"), "--cache-dir", "none", title="worker")


@pytest.mark.host_only
def test_regular_expressions_and_webassembly_are_told_apart(node, spawn):
    process = node.play(spawn)
    profile = gather(lambda: sample(process, "-U"), lambda so_far: min(
        so_far.at(leaf).total for leaf in ("[wasm]", "[regexp]")) >= 30)
    assert profile.under("[wasm]").share(lambda one: chain(one).endswith("round;compute")) > 0.9
    assert profile.share(lambda entry: entry.leaf.startswith("0x")) < 0.005
    assert profile.under("[regexp]").share(lambda one: chain(one).endswith("round;match")) > 0.9
    # Each run meets WebAssembly's code anew, and its first sample there has the callers too.
    runs = (sample(process, "-U", least=100).at("[wasm]") for _ in range(5))
    assert any(run and not run.under("[js]") for run in runs)


@pytest.mark.host_only
@pytest.mark.parametrize("tier", ["all", "interpreter", "baseline"])
def test_a_builtin_that_makes_no_frame_stands_below_its_caller(tier, node, spawn):
    process = node.start(spawn, *node.tier_flags(tier), "-e", """
        function spell(s) { for (let i = 0; i < 9000; i++) s = 'a' + i; return s; }
        function outer() { for (;;) spell(); }
        console.log('ready'); outer();""")
    profile = sample(process, "-U").where(lambda entry: "outer" in chain(entry))
    builtins = profile.where(lambda entry: not entry.leaf.endswith("([eval])"))
    assert builtins.total > profile.total / 4
    assert builtins.share(lambda entry: chain(entry).endswith("outer;spell")) > 0.97
    assert builtins.share(lambda entry: re.match(r"0x|\[", entry.leaf)) < 0.01


@pytest.mark.host_only
def test_an_es_module_is_named_by_its_path(node, spawn, tmp_path):
    package = tmp_path / "node_modules/größe %/index.mjs"
    package.parent.mkdir(parents=True)
    package.write_text("\n\nexport const all = [0].map(() => () => { for (;;); });")
    (tmp_path / "main.mjs").write_text(f"""import {{ all }} from "{package.as_uri()}";
        async function serve() {{ await 1; console.log("ready"); all[0](); }} serve();""")
    profile = sample(node.start(spawn, "main.mjs", cwd=tmp_path), "-U", least=50)
    assert functions(max(profile, key=lambda entry: entry.count))[-2:] == [
        ("serve", "main.mjs", None), ("<anonymous>:3", "größe %/index.mjs", None)]


@pytest.mark.host_only
@pytest.mark.parametrize("flag, count", [("--compact-on-every-full-gc", 5000),
                                         ("--no-compact", 2000)], ids=["moved", "reused"])
def test_functions_that_move_and_die_lend_their_names_to_nothing(flag, count, node, spawn, record):
    """Compaction moves all objects to new pages. Without it, new ones take the places of dead."""
    def is_right(entry):
        made = [(name, file) for name, file, _ in functions(entry) if "made_" in file]
        who, number = re.search(r"_(.)_(\d+)", made[0][1]).groups()
        shape = rf"(^|;){who};churn;(down;){{{int(number) % 7 + 1}}}(<anonymous>:1;|anonymous;)?" \
            rf"outer_{who}_{number}(;inner_{who}_{number})?$"
        if "[truncated]" in entry.names:  # it lacks callers, and says so
            shape += rf"|^(churn;)?(down;)*(<anonymous>:1;|anonymous;)?" \
                rf"(outer_{who}_{number}(;|$))?(inner_{who}_{number})?$"
        # A frame that is counted as having no name breaks the shape, but lends nothing.
        return (re.search(shape, chain(entry)) or "[js]" in entry.names) and all(
            file == made[0][1] for _, file in made)

    process = node.start(spawn, "--expose-gc", "--allow-natives-syntax", "--no-compilation-cache",
                         flag, "churn.js", count)
    recording = record("-U", "-F", 4 * RATE, "--pid", process.pid)
    say(process)
    assert process.wait(PATIENCE) == 0
    everything = recording.wait().profile
    profile = everything.where(lambda entry: re.search("outer_|inner_", chain(entry)))
    seen = {name for entry in profile for name, _, _ in functions(entry) if "outer_" in name}
    print(f"{profile.total} samples in {len(seen)} of {2 * count} pairs of functions")
    assert len(seen) > count / 20
    assert not [entry.names[:20] for entry in profile if not is_right(entry)]
    assert profile.share(lambda entry: "[js]" in entry.names) < 0.01
    assert everything.share(lambda entry: "[js]" in entry.names) < 0.02


@pytest.mark.host_only
def test_workers_that_number_their_scripts_alike_keep_their_own_lines(node, tmp_path):
    (tmp_path / "turns.js").write_text("""
        const { Worker, workerData: filler } = require("worker_threads");
        const start = workerData => new Worker(__filename, { workerData });
        if (!filler) start("\\n").on("exit", () => start(" "));
        else require("vm").runInThisContext(filler.repeat(10000) + `(() => {
            for (const end = Date.now() + 200; Date.now() < end;); })()`, filler < " " ?
            "tall.js" : "wide.js");""")
    expected = {"<anonymous>:10001 (tall.js)", "<anonymous>:1 (wide.js)"}

    def leaves(profile):
        return {f"{name} ({file})" for entry in profile for name, file, _ in functions(entry)
                if file == "wide.js" or file == "tall.js" and name != "<anonymous>:1"}

    assert expected == leaves(gather(
        lambda: cprof("-F", RATE, "--", node.program, "turns.js", cwd=tmp_path).profile,
        lambda so_far: leaves(so_far) >= expected))


@pytest.mark.host_only
def test_a_function_keeps_its_line_while_the_collector_moves_its_source(node, spawn):
    """The arrays leave bytes that look like line feeds wherever the source may go."""
    process = spawn(node.program, "--max-semi-space-size=8", "-e", """console.log('ready');
        for (let i = 0; ; i++) require("vm").runInThisContext(" ".repeat(10000) + `(() => {
            for (let n = 0; n < 3000; n++) globalThis.kept = Array(300).fill(10); })() // ${i}`,
            "young.js");""", env={"LD_PRELOAD": workload("libhalting.so")})
    assert process.stdout.readline()
    names = {name for entry in sample(process, "-U", least=4000)
             for name, file, _ in functions(entry) if file == "young.js"}
    if node.major > 24:  # its script can point at half a copy
        names.discard("<anonymous>")
    assert names == {"<anonymous>:1"}


def test_zeros_in_a_small_source_cost_only_the_lines_after_them(node, spawn):
    process = node.start(spawn, "-e", r"""console.log('ready');
        require("vm").runInThisContext(`(run => run())(\n/* ${"\0".repeat(16)} */ () => {
            for (;;); })`, "zeros.js");""")
    profile = sample(process, "-U").where(lambda entry: "(zeros.js)" in " ".join(entry.names))
    assert profile.share(lambda entry: chain(entry).endswith(":1;<anonymous>")) > 0.99


@pytest.mark.host_only
def test_a_frame_of_c_is_not_taken_for_the_function_that_had_its_place(node, spawn):
    process = node.start(spawn, "--allow-natives-syntax", "-e", """
        function decoy() { return 1; }
        function sum(s) { for (let i = 0; i < 1e4; i++) decoy(), s += Math.sin(i / 1e5); return s; }
        %NeverOptimizeFunction(decoy); console.log('ready'); for (;;) sum(0);""")
    profile = sample(process, "-U", least=1500).where(lambda one: "ieee754" in " ".join(one.names))
    assert profile and not profile.under("decoy ([eval])")


def test_threads_that_were_blocked_before_the_start_show_their_calls(node, spawn):
    def have_settled():
        seen.append([(task / "status").read_text() for task in tasks.iterdir()])
        return seen[-10:] == [seen[-1]] * 10 and all("State:\tS" in one for one in seen[-1])

    process, seen = node.start(spawn, "waits.js"), []
    tasks = Path(f"/proc/{process.pid}/task")
    wait_until(have_settled, "all to wait")
    profile = cprof("--mode", "offcpu", "-p", process.pid, "-d", SECONDS).profile
    for calls in ";listen;readSync", "<anonymous>:1;nap":
        waits = profile.where(lambda entry: chain(entry).endswith(calls))
        assert waits and all(one.complete and "[js]" not in one.names for one in waits)


def test_a_lock_is_waited_for_at_the_function_that_waits(node, spawn):
    process = node.start(spawn, "waits.js", "again")
    gather(lambda: cprof("--mode", "lock", "-p", process.pid, "-d", SECONDS).profile,
           lambda profile: profile.where(lambda one: chain(one).endswith(";nap") and one.complete))
    table = cprof("--mode", "lock", "-p", process.pid, "-d", SECONDS, "-f", "top").out
    assert "nap (waits.js)" in table


@pytest.mark.parametrize("mode, programs", [("cpu", 2), ("offcpu", 3)])
def test_the_walk_loads_with_half_of_the_verifiers_limit_to_spare(mode, programs, node, spawn,
                                                                  record):
    process = node.start(spawn, "waits.js")
    verified = record("--mode", mode, "--lines", "--pid", process.pid).verified_instructions()
    print(f"verified instructions in {mode} mode: {verified}")
    assert len(verified) == programs and max(verified) < VERIFIER_LIMIT / 2
