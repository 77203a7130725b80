"""Many hosts push to one Pyroscope on loopback, which must be on PATH.

fleet_bench.py [HOSTS [SECONDS]]. Each host is a cprof-push with a history of its own. A recording
is copied into those, an interval at a time and at the pace at which it was made.
"""

import contextlib
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "integration"))
from harness import BUILD, cprof, read_metrics, wait_until  # noqa: E402
from pprof_files import members_of  # noqa: E402
from real_servers import DIRECT, PYROSCOPE, RealPyroscope, record_mix  # noqa: E402

FREQUENCY, INTERVAL = 19, 10  # as in the service
ALL_MODES = ["cpu", "offcpu", "lock"]
MORE_STREAMS = "-server.grpc-max-concurrent-streams=2000"
RUNS = [("pyroscope", ["cpu"]), ("pyroscope", ALL_MODES), ("pyroscope", ALL_MODES, MORE_STREAMS),
        ("otlp", ALL_MODES, MORE_STREAMS)]


def cost(process):
    """Its seconds of CPU so far, and its peak of memory in MB."""
    fields = Path(f"/proc/{process.pid}/stat").read_text().rsplit(")", 1)[1].split()
    peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK"), int(peak) / 1000


def replay(recording, modes, hosts):
    """The hosts' intervals end at different times."""
    members = [[(path.name, member) for path in sorted(recording.glob(f"{mode}-*.pb.gz"))
                for member in members_of(path)] for mode in modes]
    start = time.monotonic()
    for turn in range(max(map(len, members)) * len(hosts)):
        number, host = divmod(turn, len(hosts))
        time.sleep(max(0, start + turn * INTERVAL / len(hosts) - time.monotonic()))
        for name, member in (one[number] for one in members if number < len(one)):
            with (hosts[host] / "history" / name).open("ab") as segment:
                segment.write(member)


def push(server, protocol, host, stack):
    (host / "history").mkdir(parents=True)
    sender = stack.enter_context(subprocess.Popen(
        [BUILD / "cprof-push", "-q", "--url", server.url, "--protocol", protocol, "--store",
         "history", "--state", "state", "--metrics", "metrics", f"--label=host={host.name}"],
        cwd=host, env={}))
    stack.callback(sender.terminate)
    return sender


def measure(recording, folder, count, seconds, protocol, modes, *flags):
    hosts = [folder / f"host-{number}" for number in range(count)]

    def total(name):
        return sum(read_metrics(host / "metrics")[f"cprof_push_{name}"] for host in hosts)

    def has_drained():
        before = total("profiles_sent_total")
        time.sleep(3)
        return total("profiles_sent_total") == before and not total("behind_seconds")

    with contextlib.ExitStack() as stack:
        server = stack.enter_context(contextlib.closing(RealPyroscope(folder, *flags))).start()
        senders = [push(server, protocol, host, stack) for host in hosts]
        wait_until(lambda: all((host / "metrics").exists() for host in hosts))
        idle, _ = cost(server.process)
        replay(recording, modes, hosts)
        ended = time.time()
        wait_until(has_drained)
        late = max(read_metrics(host / "metrics")["cprof_push_last_success_timestamp_seconds"]
                   for host in hosts) - ended
        (cpu, memory), costs = cost(server.process), [cost(sender) for sender in senders]
        unpacked = sum(map(float, re.findall(
            r"^pyroscope_distributor_received_decompressed_bytes_sum\S* (\S+)",
            DIRECT.open(server.url + "/metrics").read().decode(), re.M)))
        returned, _ = server.graph("process_cpu:cpu:nanoseconds:cpu:nanoseconds")
        stored = cprof("report", "--store", recording).profile.total
        print(f"{protocol}, {'+'.join(modes)}, {count} hosts for {seconds} s {' '.join(flags)}\n"
              f"  {total('profiles_sent_total') / seconds:.0f} requests a second, with "
              f"{total('sent_bytes_total') / seconds / 1e3:.0f} kB of bodies, which the server "
              f"counts as {unpacked / seconds / 1e3:.0f} kB; {len(server.series())} series\n"
              f"  {total('profiles_refused_total'):.0f} refused, "
              f"{total('requests_retried_total'):.0f} retried, the last taken after {late:.1f} s; "
              f"{returned / (10**9 // FREQUENCY):.0f} samples returned of {stored * count}\n"
              f"  the server: {(cpu - idle) / seconds:.2f} CPUs, {memory:.0f} MB; a sender: "
              f"{100 * sum(one for one, _ in costs) / count / seconds:.3f}% of a CPU, "
              f"{max(peak for _, peak in costs):.0f} MB", flush=True)


def main(hosts="200", seconds="120"):
    if not PYROSCOPE:
        return print("skipped: pyroscope is not on PATH")
    with tempfile.TemporaryDirectory() as name:
        recording = Path(name) / "recording"
        record_mix(recording, seconds, "-F", FREQUENCY, "-i", f"{INTERVAL}s")
        for number, run in enumerate(RUNS):
            measure(recording, Path(name) / str(number), int(hosts), int(seconds), *run)


if __name__ == "__main__":
    main(*sys.argv[1:])
