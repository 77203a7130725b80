"""cprof-push against the real Pyroscope and the real Collector, where those are on PATH."""

import contextlib
import time
from collections import Counter

import pytest

from harness import PATIENCE, cprof, table_rows, wait_until
from pprof_files import Sample, Segment
from real_servers import Collector, RealPyroscope, needs_collector, needs_pyroscope, record_mix
from senders import Host, both_protocols, only_otlp

pytestmark = pytest.mark.host_only

RATE = 100
CPU_TIME = "process_cpu:cpu:nanoseconds:cpu:nanoseconds"

# The mode of each type, and what it has for a sample or a microsecond.
TYPES = {
    "pyroscope": {CPU_TIME: ("cpu", 10**9 // RATE),
                  "process_cpu:samples:count:cpu:nanoseconds": ("cpu", 1),
                  "off_cpu:offcpu:microseconds:offcpu:microseconds": ("offcpu", 1),
                  "off_cpu:off_cpu:nanoseconds:offcpu:microseconds": ("offcpu", 1000),
                  "lock:lock:microseconds:lock:microseconds": ("lock", 1),
                  "lock:delay:nanoseconds:lock:microseconds": ("lock", 1000)},
    "otlp": {CPU_TIME: ("cpu", 10**9 // RATE), "off_cpu:off_cpu:nanoseconds::": ("offcpu", 1000),
             "lock:delay:nanoseconds:lock:nanoseconds": ("lock", 1000)}}


@pytest.fixture(scope="module")
def mix(tmp_path_factory):
    store = tmp_path_factory.mktemp("mix")
    record_mix(store, 4, "-F", RATE, "-i", "1s")
    return store


@pytest.fixture
def real(tmp_path):
    with contextlib.closing(RealPyroscope(tmp_path / "pyroscope")) as server:
        yield server.start()


def own_values(store, mode, factor=1):
    own = Counter()
    for entry in cprof("report", "--store", store, "--mode", mode).profile:
        own[entry.leaf or "[no stack]"] += entry.count * factor
    return +own


def compact(real, host, is_done):
    """The server compacts, and so drops what it has twice, only while more comes."""
    other = Host(host.folder / "other", host.spawn, host.protocol)
    other.folder.mkdir()
    other.store = host.store

    def push_more():
        (other.folder / "state").unlink(missing_ok=True)
        other.once(real.url, "--label", "side=other")
        return is_done()

    wait_until(push_more, "the server to compact")


@needs_pyroscope
@both_protocols
def test_pyroscope_returns_what_report_does_after_kill_9_and_a_restart(host, real, mix):
    def sent_at_least(count):
        with contextlib.suppress(FileNotFoundError):
            return host.metric("profiles_sent_total") >= count

    host.store = mix
    pusher = host.follow(real.url, "--label", "side=tested")
    wait_until(lambda: sent_at_least(2))
    pusher.kill()
    pusher.wait(PATIENCE)
    (host.folder / "metrics").unlink()
    pusher = host.follow(real.url, "--label", "side=tested", "--once")
    wait_until(lambda: sent_at_least(2))
    real.stop()
    real.start()
    assert pusher.wait(PATIENCE) == 0 and "answers again" in host.log()
    assert host.metric("profiles_refused_total") == 0

    expected = {name: own_values(mix, *scale) for name, scale in TYPES[host.protocol].items()}
    compact(real, host, lambda: all(real.graph(name, '{side="tested"}')[0] <= own.total()
                                    for name, own in expected.items()))
    for name, own in expected.items():
        assert real.graph(name, '{side="tested"}') == (own.total(), own)
    hottest = table_rows(cprof("report", "--store", mix, "-f", "top", "--limit", 10).out)
    _, own = real.graph(CPU_TIME, '{side="tested"}')
    assert [int(row["SELF"]) * 10**9 // RATE for row in hottest] == [
        own[row["FUNCTION"]] for row in hottest] == [value for _, value in own.most_common(10)]


@needs_pyroscope
@both_protocols
def test_pyroscope_and_its_stand_in_agree_at_their_limits(host, real, server):
    in_pod = {"container": "a" * 64, "pod": "shop/db-0", "container_name": "pg", "process": "pg"}
    host.append(Segment(host.store, start=time.time() - 7200, rate=RATE), intervals=5)
    Segment(host.store, 2, rate=RATE).append(
        *(Sample((f"a{n // 200}", f"b{n % 200}"), **in_pod) for n in range(17000)),
        *(Sample((f"{n}" + "x" * 30000,), comm="wide") for n in range(70)),
        Sample(("leaf",) + ("recurse",) * 1500, comm="deep"), Sample((), 5, comm="bare"),
        Sample((b"f\xff",), comm=b"a\xfe"))
    labels = [f"--label=a{n}=b" for n in range({"pyroscope": 24, "otlp": 19}[host.protocol])]
    for url in server.url, real.url:
        (host.folder / "state").unlink(missing_ok=True)
        host.once(url, "--pod-label", *labels).assert_error(0, "ingestion window starts at")
        assert host.metric("profiles_refused_total") == 10
    own = Counter()
    for (_, stack), count in server.counts().items():
        own[stack[0]] += count * 10**9 // RATE
    assert real.graph(CPU_TIME) == (17077 * 10**9 // RATE, own)

    def public(labels):
        return frozenset(item for item in labels.items() if not item[0].startswith("__"))

    assert {*map(public, real.series())} == {public(push.labels) for push in server.taken}
    assert max(len(push.labels) for push in server.taken) == 30


@needs_collector
@only_otlp
def test_the_collector_decodes_the_same_totals(host, mix):
    host.store = mix
    with contextlib.closing(Collector(host.folder / "collector")) as collector:
        host.once(collector.start().url)
        requests = collector.requests()
    own, kinds, programs = {}, set(), set()

    def text(message, field):
        """Later versions move the strings of a resource to the table."""
        return message.get(field) or strings[message[field + "Strindex"]]

    for request in requests:
        tables, (resource,) = request["dictionary"], request["resourceProfiles"]
        strings, (profile,) = tables["stringTable"], resource["scopeProfiles"][0]["profiles"]
        programs |= {text(one["value"], "stringValue") for one in resource["resource"]["attributes"]
                     if text(one, "key") == "process.executable.name"}
        kinds |= {one["value"]["stringValue"] for one in tables["attributeTable"][1:]
                  if strings[one["keyStrindex"]] == "profile.frame.type"}
        values = own.setdefault(strings[profile["sampleType"]["typeStrindex"]], Counter())
        for sample in profile["samples"]:
            leaf = tables["stackTable"][sample["stackIndex"]]["locationIndices"][0]
            function = tables["functionTable"][
                tables["locationTable"][leaf]["lines"][0]["functionIndex"]]
            values.update({strings[function["nameStrindex"]]: int(*sample["values"])})
    assert {name: +values for name, values in own.items()} == {
        "samples": own_values(mix, "cpu"), "off_cpu": own_values(mix, "offcpu", 1000),
        "delay": own_values(mix, "lock", 1000)}
    assert kinds >= {"native", "kernel", "cpython", "jvm", "v8js"}
    assert programs >= {"locker", "python3", "java", "node"}


@needs_collector
def test_a_collector_that_takes_no_profiles_is_told_from_a_wrong_protocol(host):
    host.segment()
    with contextlib.closing(Collector(host.folder / "collector", "traces")) as collector:
        host.once(collector.start().url, status=1).assert_error(1, "404", "--protocol otlp")
        host.protocol = "otlp"
        host.once(collector.url, status=1).assert_error(1, "404", "pipeline for profiles")
