"""Runs cprof-push, and the stand-in server for it."""

import subprocess
from collections import Counter

import pytest

from harness import BUILD, PATIENCE, Result
from pprof_files import Sample, Segment
from pyroscope import Pyroscope


class Host:
    """A history, and cprof-push run on it with no proxy but those that a test names."""

    def __init__(self, folder, spawn, protocol="pyroscope"):
        self.folder, self.store, self.spawn = folder, folder / "history", spawn
        self.stored, self.protocol = Counter(), protocol

    def append(self, segment, services=2, intervals=1):
        for _ in range(intervals):
            samples = [Sample((f"f{len(self.stored) + n}", "main"), n + 2, f"app{n}")
                       for n in range(services)]
            self.stored.update({(s.comm, s.stack): s.count for s in samples})
            segment.append(*samples)
        return segment

    def segment(self, sequence=1, **options):
        return self.append(Segment(self.store, sequence), **options)

    def command(self, url, args):
        return [str(word) for word in (BUILD / "cprof-push", "--url", url, "--store", self.store,
                                       "--state", self.folder / "state", "--metrics",
                                       self.folder / "metrics", "--protocol", self.protocol,
                                       *args)]

    def once(self, url, *args, status=0, env={}):
        done = subprocess.run(self.command(url, ["--once", "-q", *args]), capture_output=True,
                              text=True, timeout=PATIENCE, env=env)
        assert done.returncode == status, done.stderr
        return Result(done.returncode, done.stdout, done.stderr)

    def follow(self, url, *args):
        with (self.folder / "log").open("a") as log:
            return self.spawn(*self.command(url, args), stderr=log, env={})

    def log(self):
        return (self.folder / "log").read_text()

    def metric(self, name):
        lines = (self.folder / "metrics").read_text().splitlines()
        return float(dict(line.rsplit(" ", 1) for line in lines)["cprof_push_" + name])

    def file(self, name, text):
        (self.folder / name).write_bytes(text.encode())
        return self.folder / name


@pytest.fixture
def host(tmp_path, spawn, request):
    return Host(tmp_path, spawn, getattr(request, "param", "pyroscope"))


both_protocols = pytest.mark.parametrize("host", ["pyroscope", "otlp"], indirect=True)
only_otlp = pytest.mark.parametrize("host", ["otlp"], indirect=True)


@pytest.fixture
def make_server():
    servers = []

    def make(*args):
        servers.append(Pyroscope(*args))
        return servers[-1]

    yield make
    for server in servers:
        server.close()


@pytest.fixture
def server(make_server):
    return make_server().start()
