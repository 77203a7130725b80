"""The CPU that cprof top adds to a live run, and its memory over time.

All profilers of one comparison run at once, on the same process. Its samples nearly all have
different stacks, of 22 frames, which is the worst case for the screen. tmux's CPU is not counted.
"""

import contextlib
import subprocess
import tempfile
import time

import cost
from harness import CPROF, workload
from levels import has_levelled_off
from tmux import Terminal

SECONDS = 20
KEPT_INTERVALS = 600
SHORT_INTERVAL = 0.04


@contextlib.contextmanager
def top(*args, keys=()):
    with tempfile.TemporaryDirectory() as folder:
        terminal = Terminal(folder, [CPROF, "top", *args], columns=120, rows=40)
        try:
            terminal.see("Latest")
            terminal.press(*keys)
            yield terminal.pid
        finally:
            terminal.close()


def compare_cpu(target):
    with contextlib.ExitStack() as stack:
        def plain(*args):
            return stack.enter_context(cost.running(CPROF, "--pid", target, *args,
                                                    stderr=subprocess.DEVNULL)).pid

        pids = {"cprof, writing at the end": plain(), "cprof -i 1s": plain("-i", "1s"),
                "cprof top, functions": stack.enter_context(top("--pid", target, keys="1")),
                "cprof top, flame graph": stack.enter_context(top("--pid", target, keys="5"))}
        time.sleep(10)  # until the latest ten intervals are there
        before = {name: cost.cpu_seconds(pid) for name, pid in pids.items()}
        time.sleep(SECONDS)
        shares = {name: 100 * (cost.cpu_seconds(pid) - before[name]) / SECONDS
                  for name, pid in pids.items()}
    for name, share in shares.items():
        print(f"{name:26} {share:.2f}% of a core, {share - min(shares.values()):+.2f} points")


def follow_memory(target):
    """Short intervals fill the screen's memory early, and a high rate keeps them as large."""
    with top("--pid", target, "-i", f"{SHORT_INTERVAL}s", "-F", round(99 / SHORT_INTERVAL),
             keys="5") as pid:
        thirds = []
        for _ in range(3):
            time.sleep(KEPT_INTERVALS * SHORT_INTERVAL)
            thirds.append(cost.resident_bytes(pid) / cost.MB)
    print(f"resident MB after each {KEPT_INTERVALS} intervals:",
          ", ".join(f"{size:.1f}" for size in thirds))
    assert has_levelled_off("resident MB", thirds)


with cost.running(workload("paths"), 600) as process:
    compare_cpu(process.pid)
    follow_memory(process.pid)
