"""What the service's settings cost, once it is running, on a host whose cores are all busy."""

import os
import tempfile
import time
from pathlib import Path

import cost
import programs
from harness import CPROF, read_metrics

WARM_UP, SECONDS = 15, 60


def measure(title, make_script):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        cprof = [CPROF, "-q", "-F", 19, "--store", "history", "--cache-dir", folder / "cache",
                 "--metrics", "metrics"]
        with cost.host_of_its_own(make_script(folder), cprof, cwd=folder) as pid:
            time.sleep(WARM_UP)
            meter = cost.BpfMeter(pid)
            cpu, bpf, peak = cost.cpu_seconds(pid), meter.look().seconds, 0
            for _ in range(SECONDS):
                time.sleep(1)
                peak = max(peak, cost.resident_bytes(pid) + meter.look().bytes)
            cpu, bpf = cost.cpu_seconds(pid) - cpu, meter.seconds - bpf
            mark = 1024 * cost.field(cost.read(f"/proc/{pid}/status"), "VmHWM") + meter.bytes
            metrics = read_metrics(folder / "metrics")
    short = sum(value for name, value in metrics.items()
                if name.startswith(("cprof_samples_truncated", "cprof_samples_lost")))
    machine = SECONDS * os.cpu_count() / 100
    print(f"{title:22} {(cpu + bpf) / machine:.3f}% of the machine (BPF {bpf / machine:.3f}%), "
          f"peak RSS+maps {max(peak, mark) / cost.MB:.1f} MB, "
          f"{100 - 100 * short / metrics['cprof_samples_total']:.1f}% complete")


cost.time_bpf_programs()
measure("long-lived programs", programs.busy_script)
measure("H2, in Java", programs.h2_script)
measure("javac, in one JVM", programs.javac_script)
measure("storm of compiler runs", programs.storm_script)
