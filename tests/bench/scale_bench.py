"""The usual size of a job, and ten times that: time and memory must grow no faster."""

import subprocess
import tempfile
from pathlib import Path

import cost
from harness import CPROF, Result, workload

JIT_BASE = 0x20000000


def profile(folder, *arguments, **options):
    spent = cost.run([CPROF, "--cache-dir", "none", *arguments], folder / "out", **options)
    return spent, Result(0, (folder / "out").read_text(), "").profile


def crowd(what):
    def measure(folder, count):
        # In the background, so that its own time and memory are not cprof's child's.
        with cost.running(workload("crowd"), what, count, 2, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as target:
            target.stdout.readline()
            with cost.running("sh", "-c", "sleep 1; echo", stdout=target.stdin):
                return profile(folder, "-F", 499, "--children", "--pid", target.pid)
    return measure


def symbols(folder, count):
    (folder / "many.s").write_text('.section .note.GNU-stack, "", %progbits\n.text\n' + "".join(
        f".type function_{i}, %function\nfunction_{i}: ret\n.size function_{i}, .-function_{i}\n"
        for i in range(count)))
    source = Path(__file__).parents[1] / "workloads/split.c"
    subprocess.run(["cc", "-O2", source, folder / "many.s", "-o", folder / "many"], check=True)
    with cost.running(folder / "many", 600) as target:
        return profile(folder, "-d", 2, "--pid", target.pid)


def perf_map(folder, lines):
    with cost.running(workload("jit"), stdin=subprocess.PIPE, text=True) as target:
        path = Path(f"/tmp/perf-{target.pid}.map")
        try:
            path.write_text("".join(
                f"{JIT_BASE + 0x100 * (i * 7919 % lines):x} 100 JS:*function_{i} /app/a.js:{i}:1\n"
                for i in range(lines)))
            print(f"run {JIT_BASE} 600", file=target.stdin, flush=True)
            return profile(folder, "-d", 2, "--pid", target.pid)
        finally:
            path.unlink()


def rate(folder, hertz):
    with cost.running(workload("paths"), 600) as target:
        return profile(folder, "-F", hertz, "-d", 2, "--pid", target.pid)


JOBS = [("threads", crowd("threads"), 10_000), ("processes", crowd("processes"), 2_000),
        ("mappings", crowd("mappings"), 20_000), ("symbols", symbols, 1_000_000),
        ("perf map lines", perf_map, 2_000_000), ("Hz", rate, 9_999)]


def main():
    cost.time_bpf_programs()
    print(f"{'':26} CPU ms, a tenth and all   RSS+maps MB, a tenth and all   complete")
    for title, measure, size in JOBS:
        with tempfile.TemporaryDirectory() as folder:
            small, _ = measure(Path(folder), size // 10)
            large, stacks = measure(Path(folder), size)
        print(f"{size:10,} {title:15} {small.cpu * 1e3:6.0f} {large.cpu * 1e3:6.0f} "
              f"{large.cpu / small.cpu:5.1f} times {small.memory / cost.MB:10.1f} "
              f"{large.memory / cost.MB:6.1f} {large.memory / small.memory:5.1f} times "
              f"{100 * stacks.share(lambda entry: entry.complete):9.1f}%")


main()
