"""cprof's kernel memory by the formula in docs/performance.md, beside what the kernel reports.

Kernels before 6.4 report only a rough size for a map. For more CPUs than this machine has:
tests/guest/run --cpus 16 6.12 python3 tests/bench/memory_bench.py
"""

import os
import re
import subprocess

import cost
from harness import CPROF, wait_until

KIB, MIB = 1 << 10, 1 << 20


def formula(cpus, hertz):
    rate = cpus * hertz
    ring = min(max(1 << (4 * KIB * rate - 1).bit_length(), 2 * MIB), 16 * MIB)
    counts = 2 * 60 * min(max(2 * rate, 4096), 65536)
    return 0.9 * MIB + cpus * 184 * KIB + ring + counts


def perf_buffers(pid):
    return [int(end, 16) - int(start, 16) for start, end in
            re.findall(r"^(\w+)-(\w+) .*\[perf_event\]", cost.read(f"/proc/{pid}/maps"), re.M)]


def measure(hertz):
    with cost.running("sleep", 600) as target:
        with cost.running(CPROF, "-F", hertz, "--pid", target.pid,
                          stderr=subprocess.DEVNULL) as cprof:
            wait_until(lambda: len(perf_buffers(cprof.pid)) == os.cpu_count(), "cprof to start")
            return cost.BpfMeter(cprof.pid).look().bytes + sum(perf_buffers(cprof.pid))


for hertz in 19, 99, 999:
    print(f"{hertz:4} Hz, {os.cpu_count()} CPUs: {measure(hertz) / cost.MB:.1f} MB measured, "
          f"{formula(os.cpu_count(), hertz) / cost.MB:.1f} MB calculated; "
          f"256 CPUs: {formula(256, hertz) / cost.MB:.1f} MB calculated")
