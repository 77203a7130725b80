"""What the service's settings cost, once it is running, on a host whose cores are all busy.

Arguments choose runs by a part of their line, such as "storm" or "cpu,offcpu".
"""

import os
import sys
import tempfile
import time
from pathlib import Path

import cost
import programs
from harness import CPROF, read_metrics, workload

WARM_UP, SECONDS = 15, 60


def history_of_waits(folder):
    return sum(path.stat().st_size for path in folder.glob("history/offcpu-*"))


def idle_script(folder):
    return f"sleep 1000 | {workload('incident')} idle 10000"


def measure(title, make_script, modes="cpu"):
    if not all(part in f"{title} {modes} " for part in sys.argv[1:]):
        return
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        cprof = [CPROF, "-q", "-F", 19, "--store", "history", "--cache-dir", folder / "cache",
                 "--metrics", "metrics", "--mode", modes]
        with cost.host_of_its_own(make_script(folder), cprof, cwd=folder) as pid:
            time.sleep(WARM_UP)
            meter = cost.BpfMeter(pid)
            cpu, bpf, peak = cost.cpu_seconds(pid), meter.look().seconds, 0
            size = history_of_waits(folder)
            for _ in range(SECONDS):
                time.sleep(1)
                peak = max(peak, cost.resident_bytes(pid) + meter.look().bytes)
            cpu, bpf = cost.cpu_seconds(pid) - cpu, meter.seconds - bpf
            mark = 1024 * cost.field(cost.read(f"/proc/{pid}/status"), "VmHWM") + meter.bytes
            size = history_of_waits(folder) - size
            metrics = read_metrics(folder / "metrics")
    short = sum(value for name, value in metrics.items()
                if name.startswith(("cprof_samples_truncated", "cprof_samples_lost")))
    machine = SECONDS * os.cpu_count() / 100
    print(f"{title:22} {modes:10} {(cpu + bpf) / machine:.3f}% of the machine "
          f"(BPF {bpf / machine:.3f}%), peak RSS+maps {max(peak, mark) / cost.MB:.1f} MB, "
          f"{100 - 100 * short / max(metrics['cprof_samples_total'], 1):.1f}% complete"
          + (f", {size / SECONDS * 86400 / cost.MB:.1f} MB of waits a day" if size else ""),
          flush=True)


cost.time_bpf_programs()
for modes in "cpu", "cpu,offcpu":
    measure("mix of four languages", programs.mix_script, modes)
    measure("long-lived programs", programs.busy_script, modes)
    measure("H2, in Java", programs.h2_script, modes)
    measure("javac, in one JVM", programs.javac_script, modes)
    measure("storm of compiler runs", programs.storm_script, modes)
measure("10,000 idle threads", idle_script, "cpu,offcpu")
