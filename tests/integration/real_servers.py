"""The real Pyroscope and OpenTelemetry Collector, if they are on PATH, on loopback alone."""

import contextlib
import json
import shutil
import socket
import subprocess
import time
import urllib.request
from collections import Counter

import pytest

from harness import PATIENCE, cprof_command, own_cgroups, wait_until, workload
from javas import SYSTEM as JAVAS
from javas import Java
from nodes import SCRIPTS as NODE_SCRIPTS
from nodes import SYSTEM as NODES
from pythons import SCRIPTS as PYTHON_SCRIPTS
from pythons import SYSTEM as PYTHON

PYROSCOPE = shutil.which("pyroscope")
COLLECTOR = shutil.which("otelcol-contrib") or shutil.which("otelcol")
needs_pyroscope = pytest.mark.skipif(not PYROSCOPE, reason="pyroscope is not on PATH")
needs_collector = pytest.mark.skipif(not COLLECTOR, reason="otelcol is not on PATH")

LOOPBACK = "127.0.0.1"
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def free_ports(count):
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server((LOOPBACK, 0))).getsockname()[1]
                for _ in range(count)]


class Server:
    def __init__(self, folder, port, command):
        self.folder, self.command, self.url = folder, command, f"http://{LOOPBACK}:{port}"
        self.process = None
        folder.mkdir(exist_ok=True)

    def start(self):
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(self.command, cwd=self.folder, stdout=log, stderr=log,
                                            stdin=subprocess.DEVNULL, env={"TMPDIR": self.folder})
        wait_until(self.is_up)
        return self

    def is_up(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()[-2000:]
        with contextlib.suppress(OSError):
            self.probe()
            return True

    def stop(self):
        self.process.terminate()
        self.process.wait(PATIENCE)

    def close(self):
        if self.process:
            self.process.kill()
            self.process.wait(PATIENCE)


class RealPyroscope(Server):
    """It has its default limits, reports to nobody, and does not wait before it is ready."""

    def __init__(self, folder, *flags):
        http, grpc, raft, gossip, admin = free_ports(5)
        settings = {
            # By default it would show nothing until it has compacted its first blocks.
            "architecture.storage": "v2",
            "usage-stats.enabled": "false", "tracing.enabled": "false", "log.level": "warn",
            "self-profiling.disable-push": "true", "compaction-worker.temp-dir": folder,
            "server.http-listen-port": http, "server.grpc-listen-port": grpc,
            "admin-server.http-listen-port": admin, "memberlist.bind-port": gossip,
            "memberlist.advertise-port": gossip}
        settings |= dict.fromkeys(["metastore.address", "query-backend.address"],
                                  f"{LOOPBACK}:{grpc}")
        settings |= dict.fromkeys(["metastore.raft.bind-address", "metastore.raft.server-id",
                                   "metastore.raft.advertise-address"], f"{LOOPBACK}:{raft}")
        settings |= dict.fromkeys(
            ["server.http-listen-address", "server.grpc-listen-address", "memberlist.bind-addr",
             "admin-server.http-listen-address", "memberlist.advertise-addr",
             "query-frontend.instance-addr", "ingester.lifecycler.addr",
             "segment-writer.lifecycler.addr", "store-gateway.sharding-ring.instance-addr",
             *(f"{part}.ring.instance-addr" for part in
               ("distributor", "compactor", "query-scheduler", "overrides-exporter"))], LOOPBACK)
        settings |= {f"{part}.min-ready-duration": "0s"
                     for part in ("ingester", "segment-writer", "metastore")}
        super().__init__(folder, http, [PYROSCOPE, *(f"-{k}={v}" for k, v in settings.items()),
                                        *flags])

    def probe(self):
        DIRECT.open(self.url + "/ready", timeout=PATIENCE).close()

    def ask(self, method, **fields):
        now = int(time.time() * 1000)
        body = json.dumps({"start": now - 7200000, "end": now + 60000, **fields}).encode()
        request = urllib.request.Request(f"{self.url}/querier.v1.QuerierService/{method}", body,
                                         {"Content-Type": "application/json",
                                          "Accept": "*/*; allow-utf8-labelnames=true"})
        with DIRECT.open(request, timeout=PATIENCE) as reply:
            return json.load(reply)

    def series(self):
        return [{pair["name"]: pair["value"] for pair in one["labels"]}
                for one in self.ask("Series").get("labelsSet", [])]

    def graph(self, profile_type, selector="{}"):
        """The total of the flame graph that Grafana would draw, and each function's own value."""
        graph = self.ask("SelectMergeStacktraces", profileTypeID=profile_type,
                         labelSelector=selector, maxNodes=10**6)["flamegraph"]
        own = Counter()
        for level in graph["levels"][1:]:
            values = [int(value) for value in level["values"]]
            for value, name in zip(values[2::4], values[3::4]):
                own[graph["names"][name]] += value
        return int(graph.get("total", 0)), +own


class Collector(Server):
    """Writes what it has decoded to a file, as JSON."""

    def __init__(self, folder, signal="profiles"):
        (self.port,) = free_ports(1)
        super().__init__(folder, self.port, [COLLECTOR, "--config", "config.yaml",
                                             "--feature-gates", "service.profilesSupport"])
        (folder / "config.yaml").write_text(json.dumps({
            "receivers": {"otlp": {"protocols": {"http": {"endpoint": f"{LOOPBACK}:{self.port}"}}}},
            "exporters": {"file": {"path": "decoded.json"}},
            "service": {"telemetry": {"metrics": {"level": "none"}},
                        "pipelines": {signal: {"receivers": ["otlp"], "exporters": ["file"]}}}}))

    def probe(self):
        socket.create_connection((LOOPBACK, self.port)).close()

    def requests(self):
        """It stops first, to flush the file."""
        self.stop()
        return [json.loads(line)
                for line in (self.folder / "decoded.json").read_text().splitlines()]


def record_mix(store, seconds, *options):
    """A history of four units, in C, Python, Java and JavaScript, in all modes."""
    commands = {"locks": [workload("locker"), "mutex", 10**6],
                "billing": [PYTHON, PYTHON_SCRIPTS / "waits.py", "fight"],
                "shop": Java(*JAVAS).command("Waits", "fight"),
                "web": [*NODES, NODE_SCRIPTS / "chains.js"]}
    with own_cgroups() as make, contextlib.ExitStack() as processes:
        for name, command in commands.items():
            unit = make(f"{name}.service")
            process = processes.enter_context(subprocess.Popen(
                ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', unit, *map(str, command)],
                stdin=subprocess.PIPE, stdout=subprocess.DEVNULL))
            processes.callback(process.kill)
        subprocess.run(cprof_command(["-q", "--mode", "cpu,offcpu,lock", "--cgroup", unit.parent,
                                      "-d", seconds, "--store", store, *options]), check=True)
