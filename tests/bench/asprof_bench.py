"""Whether cprof and async-profiler agree on where javac and an H2 server spend their time.

It needs asprof on PATH. Both profile one JVM at the same time: first one with no flags, and then
one that records its inlined methods between safepoints too.
With SHOW=1 in the environment, each method's shares are listed.
"""

import contextlib
import os
import re
import shutil
import socket
import subprocess
import tempfile
import time
import zipfile
from collections import Counter
from pathlib import Path
from typing import Callable, ContextManager, Iterator

import cost
from harness import CPROF, wait_until
from programs import H2, H2_SQL

RATE, SECONDS, HOTTEST = 499, 30, 20

Stacks = Counter[tuple[str, ...]]
Program = Callable[[Path, list[str]], ContextManager[int]]


@contextlib.contextmanager
def javac(folder: Path, flags: list[str]) -> Iterator[int]:
    """Compiles three of the JDK's own modules, again and again."""
    modules = "java.desktop", "java.xml", "jdk.compiler"
    home = Path(shutil.which("javac") or "").resolve().parents[1]
    with zipfile.ZipFile(home / "lib/src.zip") as sources:
        sources.extractall(folder / "src", [name for name in sources.namelist()
                                            if name.partition("/")[0] in modules])
    (folder / "Again.java").write_text("""class Again { public static void main(String[] words) {
        for (int i = 0; com.sun.tools.javac.Main.compile(words) == 0; i++)
            for (java.io.File module : new java.io.File("out").listFiles())
                module.renameTo(new java.io.File(module.getName() + i)); } }""")
    subprocess.run(["javac", "Again.java"], cwd=folder, check=True)
    with cost.running("java", *flags, "Again", "-nowarn", "-d", "out", "--module-source-path",
                      "src", "--module", ",".join(modules), cwd=folder,
                      stderr=subprocess.DEVNULL) as process:
        time.sleep(SECONDS)
        yield process.pid


@contextlib.contextmanager
def h2(folder: Path, flags: list[str]) -> Iterator[int]:
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    (folder / "load.sql").write_text(H2_SQL * 10000)
    with open(folder / "log", "w") as log, cost.running(
            "java", *flags, "-Dh2.bindAddress=127.0.0.1", "-cp", H2, "org.h2.tools.Server",
            "-tcp", "-tcpPort", port, "-ifNotExists", cwd=folder, stdout=log) as server:
        wait_until(lambda: "running" in (folder / "log").read_text(), "H2 to start")
        with cost.running("java", "-cp", H2, "org.h2.tools.RunScript", "-script", "load.sql",
                          "-url", f"jdbc:h2:tcp://127.0.0.1:{port}/mem:shop", cwd=folder):
            time.sleep(SECONDS)
            yield server.pid


def read_methods(path: Path, method: str) -> Stacks:
    """The folded stacks that have Java methods, with only those, in a spelling of both tools.
    Those that lack their callers are left out."""
    stacks: Stacks = Counter()
    broken = 0
    for line in path.read_text().splitlines():
        frames, _, count = line.rpartition(" ")
        if methods := tuple(re.sub(r"\$\$Lambda.*\.", "$$Lambda.", found[1].replace("/", "."))
                            for frame in frames.split(";")
                            if (found := re.fullmatch(method, frame))):
            if re.match(r"\[unknown\];|[^;]*;\[truncated\];", frames):
                broken += int(count)
            else:
                stacks[methods] += int(count)
    print(f"    {path.stem}: {stacks.total()} whole stacks, and {broken} others")
    return stacks


def profile(pid: int, folder: Path) -> tuple[Stacks, Stacks]:
    own, other = folder / "cprof.folded", folder / "asprof.folded"
    command = [CPROF, "-q", "-F", RATE, "-d", SECONDS, "--cache-dir", "none", "-f", "folded"]
    with cost.running(*command, "-p", pid, "-o", own) as cprof:
        cost.run(["asprof", "-e", "cpu", "-i", "2ms", "-d", SECONDS, "-a", "-o", "collapsed",
                  "-f", other, pid], folder / "asprof.out")
        cprof.wait()
    return (read_methods(own, r"([\w.$]+\.[\w$<>]+)\(.*\)"),
            read_methods(other, r"(.*)_\[[ij01]\]"))


def shares(stacks: Stacks, innermost: int = 0) -> Counter[str]:
    counts: Counter[str] = Counter()
    for methods, count in stacks.items():
        counts.update(dict.fromkeys(methods[-innermost:], 100 * count / stacks.total()))
    return counts


def show(own: Stacks, other: Stacks) -> None:
    ours, theirs = shares(own), shares(other)
    for order, hottest in ("total", theirs), ("self", shares(other, 1)):
        names = [name for name, _ in hottest.most_common(HOTTEST)]
        worst = max(names, key=lambda name: abs(ours[name] - theirs[name]))
        print(f"    hottest by {order} time: the total shares differ by up to "
              f"{abs(ours[worst] - theirs[worst]):.1f} points, in {worst}", flush=True)
        for name in names * bool(os.environ.get("SHOW")):
            print(f"        {ours[name]:5.1f} {theirs[name]:5.1f} {name}")


def measure(program: Program) -> None:
    for flags in [], ["-XX:+UnlockDiagnosticVMOptions", "-XX:+DebugNonSafepoints"]:
        with tempfile.TemporaryDirectory() as name, program(Path(name), flags) as pid:
            print(program.__name__, *flags[1:])
            show(*profile(pid, Path(name)))


if shutil.which("asprof"):
    measure(javac)
    measure(h2)
else:
    print("asprof is not on PATH")
