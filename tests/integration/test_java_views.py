"""How Java's frames are spelled, stored and shown, and what a JVM that is amiss costs."""

import os
import random
import re
import signal
import subprocess
from pathlib import Path

import pytest

from harness import PATIENCE, RATE, cprof, gather, read_metrics, wait_until
from javas import CLASSES, SYSTEM, Java, chain, is_java, sample
from pprof_files import go_pprof

pytestmark = pytest.mark.host_only

LOOPS, PLAY = "shop.Chains.loops()", "shop.Chains.play(java.lang.String)"
NO_INLINING = "-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,shop.Chains::*"


@pytest.fixture
def java():
    return Java(SYSTEM[0])


def brief(process, *args):
    return cprof("-F", RATE, "-p", process.pid, "-d", 0.4, *args)


def test_program_leaves_only_the_methods_above_the_innermost(java, spawn):
    process = java.play(spawn, "jni")
    profile = sample(process, "-U", "--frames", "program", least=200)
    commonest = max(profile.under("shop.Chains.inward(long)"), key=lambda entry: entry.count)
    names = [re.sub(r"\(.*", "", name) for name in commonest.names]
    assert [name for name in names if name != "java.lang.Thread.runWith"][-10:] == [
        "shop.Chains.inward", "call_back", "Java_shop_Chains_outward", "shop.Chains.outward",
        "shop.Chains.jni", "shop.Chains.play", "shop.Chains.repeat", "shop.Chains.lambda$main$2",
        "shop.Chains$$Lambda.run", "java.lang.Thread.run"]


def test_a_method_is_one_box_of_the_kind_java(java, spawn):
    out = brief(java.play(spawn, "loops"), "-f", "top").out
    assert [line.split()[4:] for line in out.splitlines() if "loops" in line] == [["java", LOOPS]]


@pytest.mark.parametrize("lines", [[], ["--lines"]], ids=["methods", "lines"])
def test_the_history_and_pprof_give_back_what_was_seen_live(lines, java, spawn, tmp_path):
    live = brief(java.play(spawn, "loops"), *lines, "--store", tmp_path / "history", "-o", "-")
    assert cprof("report", "--store", tmp_path / "history").out == live.out
    cprof("report", "--store", tmp_path / "history", "-o", tmp_path / "all.pb.gz")
    assert cprof("report", tmp_path / "all.pb.gz").out == live.out
    program = cprof("report", tmp_path / "all.pb.gz", "--frames", "program")
    assert not program.err and "call_stub" in live.out and "call_stub" not in program.out
    assert PLAY + " Chains.java:" * bool(lines) in go_pprof("-raw", tmp_path / "all.pb.gz")
    table = cprof("report", "-", "-f", "top", input=live.out).out
    assert re.search(r"java +shop.Chains.loops", table)


def test_diff_over_a_restart_puts_the_method_that_became_slower_first(java, spawn, tmp_path):
    for name, rounds in ("before", 1000), ("after", 6000):
        process = java.play(spawn, "orders", f"-Dpacking={rounds}", "-XX:+UseG1GC")
        cprof("-F", RATE, "-p", process.pid, "-d", 1, "-o", tmp_path / f"{name}.pb.gz")
        process.kill()
    table = cprof("diff", tmp_path / "before.pb.gz", tmp_path / "after.pb.gz").out
    grown = [line for line in table.splitlines() if re.match(r" *\+\d", line)]
    assert grown[0].endswith("shop.Chains.pack(long, int)")


def test_a_command_has_its_methods_and_the_jvms_own_threads_are_whole(java, tmp_path):
    (tmp_path / "Empty.java").write_text("class Empty {}")
    profile = cprof("-F", RATE, "--", java.home / "bin/javac", tmp_path / "Empty.java").profile
    assert profile.share(lambda entry: entry.complete) >= 0.95
    assert profile.under("com.sun.tools.javac.Main.main(java.lang.String[])")
    assert profile.of("C1 CompilerThre").share(lambda entry: entry.complete) >= 0.9


def test_another_users_jvm_in_a_namespace_is_read_with_no_attach(java, spawn, tmp_path):
    # That user may not enter the home in which the classes are.
    process = spawn("unshare", "-mpf", "--mount-proc", "--kill-child", "sh", "-c",
                    'mount --bind "$0" /mnt && exec "$@"', CLASSES, "setpriv", "--reuid", 65534,
                    "--pdeathsig", "keep", *java.command("Chains", "loops", class_path="/mnt"))
    assert process.stdout.readline() == "ready\n"
    pid = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().strip()
    result = cprof("-F", RATE, "-p", pid, "-d", 0.4, prefix=[
        "strace", "-fo", tmp_path / "calls", "-e", "ptrace,process_vm_writev,connect,tgkill"])
    assert result.profile.of("shop").share(lambda entry: PLAY in entry.names) >= 0.95
    assert not re.search(r"(ptrace|writev|connect|tgkill)\(", (tmp_path / "calls").read_text())


def test_more_than_1024_frames_keep_the_innermost(java, spawn):
    result = brief(java.play(spawn, "2000"), "-U")
    assert {(entry.leaf, len(entry.names), entry.names[-1])
            for entry in result.profile.under(LOOPS)} == {(LOOPS, 1025, "[truncated]")}
    assert "at the limit of 1,024" in result.err


@pytest.fixture
def perf_map():
    paths = []
    yield lambda process: paths.append(Path(f"/tmp/perf-{process.pid}.map")) or paths[-1]
    for path in paths:
        path.unlink(missing_ok=True)


def test_a_stale_perf_map_gives_its_spelling_and_no_wrong_name(java, spawn, perf_map):
    process = java.play(spawn, "orders", "-Xbatch", "-XX:-TieredCompilation", *NO_INLINING)
    path = perf_map(process)
    write_map = [java.home / "bin/jcmd", str(process.pid), "Compiler.perfmap"]
    wait_until(lambda: subprocess.run(write_map, check=True, timeout=PATIENCE, capture_output=True)
               and "Chains.orders(" in path.read_text(), "the scene to be compiled")
    path.write_text(path.read_text().replace("Chains.ship(", "Chains.earlier(")
                    .replace("long shop.Chains.pack(long, int)", "Lshop/Chains;::pack"))
    os.utime(path, (0, path.stat().st_mtime + 600))
    result = brief(process, "-U")
    assert {"Lshop/Chains:::pack", "long shop.Chains.ship(long, long)", "void shop.Chains.orders()",
            "void java.lang.Thread.run()"} <= {name for one in result.profile for name in one.names}
    assert "earlier" not in result.out and "misnamed" not in result.err


def readable_parts_of_libjvm(process):
    maps = Path(f"/proc/{process.pid}/maps").read_text()
    return [(int(start, 16), int(end, 16))
            for start, end in re.findall(r"(?m)^(\w+)-(\w+) r.*libjvm", maps)]


def test_a_version_that_is_not_known_is_refused_and_counted(java, spawn, tmp_path):
    process = java.play(spawn, "loops")
    with open(f"/proc/{process.pid}/mem", "r+b", 0) as memory:
        for start, end in readable_parts_of_libjvm(process):
            text = os.pread(memory.fileno(), end - start, start)
            for found in re.finditer(rb"%d(?=\.\d+\.\d+[.+-]|\+\d)" % java.major, text):
                os.pwrite(memory.fileno(), b"99", start + found.start())
    result = brief(process, "--metrics", tmp_path / "metrics")
    assert set(map(chain, result.profile.of("shop"))) == {"[java]"}
    assert result.profile.of("shop").total <= read_metrics(tmp_path / "metrics")[
        'cprof_samples_runtime_missing_total{cause="unknown_version"}']
    assert "lack the JVM's frames because cprof does not know its version" in result.err
    doctor = cprof("doctor", "--pid", process.pid).out
    assert "Java 99" in doctor and "-XX:+PreserveFramePointer" in doctor


def test_a_stack_of_garbage_costs_its_callers_and_no_sample(java, spawn, tmp_path):
    """The loop never returns, and nothing stops it at a safepoint, so the JVM does not notice."""
    process = java.play(spawn, "100", "-XX:+UseSerialGC", "-Xint")
    gather(lambda: brief(process).profile, lambda so_far: so_far.under(LOOPS))
    process.send_signal(signal.SIGSTOP)
    (task,) = (one for one in Path(f"/proc/{process.pid}/task").iterdir()
               if (one / "comm").read_text() == "shop\n")
    wait_until(lambda: "stopped" in (task / "status").read_text(), "it to stop")
    stopped = cprof("--mode", "offcpu", "-p", process.pid, "-d", 0.2).profile.of("shop")
    assert chain(stopped[0]).count("tower") == 101
    start = int((task / "syscall").read_text().split()[-2], 16) + 1024
    with open(f"/proc/{process.pid}/mem", "r+b", 0) as memory:
        words = re.findall(b"(?s).{8}", os.pread(memory.fileno(), 8192, start))
        random.Random(1).shuffle(words)
        os.pwrite(memory.fileno(), b"".join(words), start)
    process.send_signal(signal.SIGCONT)
    profile = brief(process, "-U", "--metrics", tmp_path / "metrics").profile
    assert profile.total == read_metrics(tmp_path / "metrics")["cprof_samples_taken_total"] > 0
    assert all(entry.leaf == LOOPS and not entry.complete and all(map(is_java, entry.names[:-1]))
               for entry in profile.of("shop"))
