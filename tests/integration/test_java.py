"""Java's methods in CPU profiles, for each JVM that is tested."""

import re

import pytest

from harness import PATIENCE, RATE, ROOT, VERIFIER_LIMIT, cprof, gather, printed, say, workload
from javas import CLASSES, chain, each_java, impossible_calls, is_java, read_calls, sample

pytestmark = each_java

QUIET = "-XX:CompileCommand=quiet"
C1 = "-XX:TieredStopAtLevel=3"
SOURCE = (ROOT / "tests/workloads/java/Chains.java").read_text()
LEAVES = {
    "calls": ["calls;total;Desk.price", "calls;total;Desk.weight;down;down"],
    "loops": ["loops"],
    "jni": ["jni;outward", "jni;outward;inward"],
    "stubs": ["stubs;fail;java.lang.IllegalStateException.<init>"],
}


def scene_of(entry):
    """The chain from the scene's method on, or None if the thread's start is not above that."""
    found = re.fullmatch(r"java.lang.Thread.run;(?:java.lang.Thread.runWith;)?"
                         r"\$Lambda.run;lambda\$main\$\d;repeat(?:;play)?;?(.*)", chain(entry))
    return found and found[1]


def assert_known_chains(process, scene, *args):
    def is_enough(so_far):
        seen = {f"{scene_of(entry)};" for entry in so_far}
        # In one short run, a few milliseconds of cut stacks are already over 1%.
        is_telling = so_far.total >= 3000 or so_far.share(lambda entry: entry.complete) >= 0.995
        return is_telling and all(any(one.startswith(f"{leaf};") for one in seen)
                                  for leaf in LEAVES[scene])

    everything = gather(lambda: sample(process, *args), is_enough)
    profile, calls = everything.of("shop"), read_calls((CLASSES / "bytecode.txt").read_text())
    right = profile.share(lambda entry: scene_of(entry) is not None and
                          not impossible_calls(entry, calls))
    complete = everything.share(lambda entry: entry.complete)
    frames = [(name, one.count) for one in everything for name in one.names if is_java(name)]
    named = sum(count for name, count in frames if name != "[java]") / sum(n for _, n in frames)
    print(f"{process.args[0]} {scene} {process.args[2]}: {right:.2%} right, "
          f"{complete:.2%} complete and {named:.2%} named, of {everything.total}")
    assert min(right, complete, named) >= 0.99
    assert profile.share(lambda entry: impossible_calls(entry, calls)) <= 0.002
    return profile


@pytest.mark.parametrize("scene, flag", [
    ("calls", "-XX:+UseG1GC"),
    ("calls", "-Xint"),
    *(pytest.param(*row, marks=pytest.mark.host_only) for row in [
        ("loops", "-XX:+UseParallelGC"),
        ("stubs", "-XX:+UseSerialGC"),
        ("calls", C1),
        ("calls", "-XX:+PreserveFramePointer"),
        ("calls", "-XX:+UseZGC"),
    ]),
])
def test_stacks_are_whole_and_have_only_calls_that_the_bytecode_makes(scene, flag, java, spawn):
    if "ZGC" in flag and java.major < 11:
        pytest.skip("it has no ZGC")
    process = java.play(spawn, scene, "-XX:+UnlockExperimentalVMOptions", flag, "-Xmx200m")
    process.args[2] = flag
    assert_known_chains(process, scene)


@pytest.mark.parametrize("mode, programs", [("cpu", 2), ("offcpu", 3)])
def test_the_walk_loads_with_half_of_the_verifiers_limit_to_spare(mode, programs, java, spawn,
                                                                  record):
    process = java.start(spawn, "Waits", "blocked")
    verified = record("--mode", mode, "--lines", "--pid", process.pid).verified_instructions()
    print(f"verified instructions in {mode} mode: {verified}")
    assert len(verified) == programs and max(verified) < VERIFIER_LIMIT / 2


def test_java_c_and_java_again_stand_in_the_order_of_the_calls(java, spawn):
    """With no cache, the first samples need snapshots, which hold none of the JVM's memory."""
    profile = assert_known_chains(java.play(spawn, "jni"), "jni", "--cache-dir", "none")
    order = ["shop.Chains.jni()", "shop.Chains.outward(long)", "Java_shop_Chains_outward",
             "call_back", "jni_CallStaticLongMethod", "shop.Chains.inward(long)"]
    for entry in profile.under(order[-1]).where(lambda one: one.complete):
        assert [name for name in reversed(entry.names) if name in order] == order


@pytest.mark.host_only
def test_a_deoptimized_frame_keeps_its_inlined_methods(java, spawn):
    process = java.play(spawn, "deoptimize", "-Xbatch", "-XX:-TieredCompilation", QUIET,
                        "-XX:CompileCommand=dontinline,*::replace", "-XX:+UseSerialGC")
    profile = gather(lambda: sample(process, least=100).under("shop.Chains.loops()"),
                     lambda so_far: so_far.total >= 100)
    assert set(map(scene_of, profile)) == {"deoptimize;checkout;pay;replace;loops"}


@pytest.mark.host_only
@pytest.mark.parametrize("flag, least", [("-XX:+UseSerialGC", 0), ("-XX:+UseG1GC", 0.1),
                                         ("-XX:+DebugNonSafepoints", 0.1)])
def test_an_inlined_loop_counts_for_itself_or_its_caller_never_for_a_neighbour(flag, least, java,
                                                                               spawn):
    """`pack` takes a quarter of the time. With the serial collector, it has no safepoint."""
    if "G1" in flag and java.major == 8:
        pytest.skip("it has none with G1 either")
    process = java.play(spawn, "orders", "-Xbatch", "-XX:-TieredCompilation", QUIET,
                        "-XX:CompileThreshold=100", "-XX:CompileCommand=inline,shop.Chains::*",
                        "-XX:+UnlockDiagnosticVMOptions", flag, "-Dpacking=3000")
    profile = sample(process, least=1000).of("shop")
    assert least <= profile.share(lambda entry: scene_of(entry) == "orders;pack") <= 0.75
    assert least <= profile.share(lambda entry: scene_of(entry) == "orders;ship") <= 0.75


@pytest.mark.host_only
def test_freed_code_and_unloaded_classes_lend_their_names_to_nothing(java, spawn, record):
    process = java.start(spawn, "Churn", 200, flags=[
        "-XX:ReservedCodeCacheSize=3m", "-XX:+UseSerialGC", "-Xmx16m", "-Xbatch",
        "-XX:-UseAdaptiveSizePolicy", "-XX:-TieredCompilation", "-XX:CompileThreshold=200", QUIET,
        "-XX:CompileCommand=dontinline,*::inner*"])
    recording = record("-F", 4 * RATE, "-p", process.pid)
    say(process)
    assert printed(process.stdout.read(), "unloaded") >= 190
    process.wait(PATIENCE)
    profile = recording.wait().profile.where(lambda entry: "Made" in chain(entry))
    assert len({entry.comm for entry in profile}) >= 150
    for entry in profile:
        numbers = set(re.findall(r"(?:Made|outer|inner)(\d{5})", chain(entry)))
        assert numbers == {entry.comm.removeprefix("made-")} or not entry.comm.startswith("made-")
    assert profile.share(lambda entry: entry.complete and "[java]" not in entry.names) >= 0.99


@pytest.mark.host_only
def test_lines_are_those_of_the_calls(java, spawn):
    lines = ["", *SOURCE.splitlines()]
    process = java.play(spawn, "calls")
    profile = gather(lambda: sample(process, "--lines").of("shop"),
                     lambda so_far: any("Chains.down" in entry.frames[0] for entry in so_far))
    for entry in profile:
        frames = [re.fullmatch(r"shop\.Chains.*\.([\w$]+)\(.*\)@Chains\.java:(\d+)", frame)
                  for frame in entry.frames if frame.startswith("shop.")]
        for callee, caller in zip(frames, frames[1:]):
            if callee and caller and "lambda" not in callee[1]:
                assert f"{callee[1]}(" in lines[int(caller[2])], entry
    assert profile.share(lambda entry: any("Chains.repeat(java.lang.String)@Chains.java:" in frame
                                           for frame in entry.frames)) >= 0.99


@pytest.mark.host_only
def test_a_program_that_embeds_the_jvm_keeps_its_own_frames_above(java, spawn):
    process = spawn(workload("jvm_host"), java.library, f"-Djava.class.path={CLASSES}")
    assert process.stdout.readline() == "ready\n"
    profile = sample(process, "-U", "--frames", "program", least=200, comm="jvm_host")
    assert profile.under("main").share(lambda entry: entry.complete and entry.names[:4] == [
        "shop.Chains.loops()", "shop.Chains.play(java.lang.String)", "run_java", "main"]) >= 0.95


@pytest.mark.host_only
def test_a_virtual_thread_is_marked_where_its_frames_end(java, spawn):
    def is_whole(entry):
        return entry.complete and chain(entry).count("sleeper") == 21

    if java.major < 21:
        pytest.skip("it has none")
    process = java.play(spawn, "virtual")
    profile = gather(lambda: cprof("-F", RATE, "-p", process.pid, "-d", 0.6).profile,
                     lambda so_far: so_far.under("shop.Chains.after()").total >= 50)
    before, after = (profile.under(f"shop.Chains.{name}()") for name in ("before", "after"))
    assert before.share(is_whole) >= 0.95
    for entry in after:
        assert entry.names[-2:] == ["[virtual thread]", "[truncated]"] or is_whole(entry)
    assert after.under("[virtual thread]")
