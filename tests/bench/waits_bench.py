"""How much the timing of waits slows a program down, as a ratio to a run with no profiler."""

import os
import subprocess
import tempfile
import time
from pathlib import Path
from statistics import median

import cost
import programs
from harness import CPROF, printed, workload

RUNS, SECONDS = int(os.environ.get("RUNS", 9)), 0.5
FOLDER = tempfile.TemporaryDirectory()

# Off-CPU time by both stacks. It gets a tracefs of its own, as a host need not have one mounted.
BPFTRACE = """
tracepoint:sched:sched_switch /pid == PID/ {
    @since[tid] = nsecs; @kernel[tid] = kstack; @user[tid] = ustack;
}
tracepoint:sched:sched_switch /@since[args->next_pid]/ {
    $tid = args->next_pid;
    @us[@kernel[$tid], @user[$tid]] = sum((nsecs - @since[$tid]) / 1000);
    delete(@since[$tid]);
}"""
WITH_TRACEFS = ["unshare", "-m", "sh", "-c", "mount -t tracefs none /sys/kernel/tracing; "
                'mount -t debugfs none /sys/kernel/debug; exec "$@"', "sh"]


def nothing(pid):
    return ["sleep", 60]


def cprof(*options):
    return lambda pid: [CPROF, *options, "--pid", pid]


def service(pid):
    store = tempfile.mkdtemp(dir=FOLDER.name)
    return cprof("-F", 19, "--mode", "cpu,offcpu", "--store", store)(pid)


def service_elsewhere(pid):
    """Its target is this script, which sleeps. What is left is what any other program pays."""
    return service(os.getpid())


def bpftrace(pid):
    return [*WITH_TRACEFS, "bpftrace", "-e", BPFTRACE.replace("PID", str(pid))]


def rounds(command, profiler):
    """How much work the command does in its time; None if the profiler does not run."""
    with cost.running("sh", "-c", 'read line; exec "$@"', "sh", *command, SECONDS, text=True,
                      stdin=subprocess.PIPE, stdout=subprocess.PIPE) as target:
        with cost.running(*profiler(target.pid), stderr=subprocess.DEVNULL) as process:
            time.sleep(1)
            return None if process.poll() else printed(target.communicate("\n")[0], "rounds")


def commands(server, profiler):
    """The same for redis, which goes on running."""
    pid, progress = server
    with cost.running(*profiler(pid), stderr=subprocess.DEVNULL):
        time.sleep(1)
        before, start = progress(), time.monotonic()
        time.sleep(2 * SECONDS)
        return (progress() - before) / (time.monotonic() - start) * SECONDS


def compare(title, command, profilers, count=RUNS, measure=rounds):
    profilers = {"none": nothing, **profilers, "no profiler again, for the noise": nothing}
    runs = [{name: measure(command, profiler) for name, profiler in profilers.items()}
            for _ in range(count)]
    print(f"{title}: {median(run['none'] for run in runs) / SECONDS:,.0f} rounds a second alone")
    for name in list(profilers)[1:]:
        ratios = [run["none"] / run[name] for run in runs if run[name]]
        if not ratios:
            print(f"  {name:36} does not run")
            continue
        best = max(run["none"] for run in runs) / max(run[name] or 0 for run in runs)
        print(f"  {name:36} {median(ratios):.3f} times slower; best against best {best:.3f}")


SERVICE = {"the service with waits": service, "the same, with another target": service_elsewhere}
OFF_CPU = {**SERVICE, "cprof --mode offcpu": cprof("--mode", "offcpu"),
           "cprof --mode offcpu --exact-waits": cprof("--mode", "offcpu", "--exact-waits"),
           "cprof --wakers": cprof("--wakers"), "bpftrace": bpftrace}

compare("uncontended mutex", [workload("locker"), "alone"],
        {"cprof --mode lock": cprof("--mode", "lock")}, 2 * RUNS)
compare("pipe ping-pong", [workload("waiter"), "ping"], OFF_CPU)
compare("pipe ping-pong on one CPU", ["taskset", "-c", "0", workload("waiter"), "ping"], OFF_CPU)
for depth in 16, 1:
    with programs.redis(Path(FOLDER.name), depth) as redis:
        compare(f"redis, with a pipeline of {depth}", redis, SERVICE, RUNS, commands)
