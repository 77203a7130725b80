"""cprof-push --protocol otlp, against the stand-in. test_push.py has what both protocols share."""

import pytest

from harness import cprof
from pprof_files import Sample, Segment, encode
from pyroscope import OTLP_PATH, Reply
from pythons import SCRIPTS, SYSTEM
from senders import only_otlp

pytestmark = [pytest.mark.host_only, only_otlp]

PROTOBUF = {"Content-Type": "application/x-protobuf"}


def partial_success(rejected, message):
    return Reply(200, encode((1, encode((1, rejected), (2, message)))), PROTOBUF)


def attributes(push):
    return dict(push.profile.labels)


def test_a_recorded_history_arrives_whole_with_the_kind_of_each_frame(host, server):
    cprof("--store", host.store, "--lines", "--", SYSTEM, "chains.py", "thirty", 0.5, cwd=SCRIPTS)
    host.once(server.url)
    (push,) = server.taken
    stored = cprof("report", "--store", host.store)
    assert push.profile.counts.total() == stored.profile.total
    assert len(max(push.profile.counts, key=len)) == max(len(one.frames) for one in stored.profile)
    kinds = push.profile.frame_types
    assert (kinds["descend (chains.py)"], kinds["Py_BytesMain"]) == ("cpython", "native")
    assert attributes(push)["process.executable.name"] == "python3"


def test_each_mode_has_the_type_that_pyroscope_knows(host, server):
    for mode in "cpu", "offcpu", "lock":
        Segment(host.store, mode=mode, rate=100).append(Sample(("f",), 3))
    host.once(server.url + OTLP_PATH)
    assert sorted((*p.profile.types, *p.profile.period_types, p.profile.period,
                   p.profile.counts.total(), p.path) for p in server.taken) == [
        (("delay", "nanoseconds"), ("lock", "nanoseconds"), 1, 3 * 10**6, OTLP_PATH),
        (("off_cpu", "nanoseconds"), 0, 3 * 10**6, OTLP_PATH),
        (("samples", "count"), ("cpu", "nanoseconds"), 10**7, 3, OTLP_PATH)]


def test_the_attributes_are_the_standard_ones_and_the_users_win(host, server):
    sample = Sample(("f",), container="a" * 64, pod="shop/db-0", container_name="pg",
                    process="java shop.jar", pid=812)
    segment = Segment(host.store, seconds=1).append(sample)
    host.once(server.url)
    segment.append(sample)
    host.once(server.url, "--pod-label", "--label=host=edge", "--label=k8s.namespace.name=other",
              "--label=cloud.region=north")
    plain = {"service.name": "db", "host.name": "db-1", "process.executable.name": "java",
             "k8s.namespace.name": "shop", "k8s.container.name": "pg", "container.name": "pg"}
    assert [attributes(push) for push in server.taken] == [plain, plain | {
        "k8s.pod.name": "db-0", "host.name": "edge", "k8s.namespace.name": "other",
        "cloud.region": "north"}]
    for args in (["--label=service.name=a"], ["--label=host=a", "--label=host.name=b"],
                 [f"--label=a{n}=b" for n in range(20)]):
        host.once(server.url, *args, status=2).assert_error(2, "label")


def test_bytes_that_are_no_utf_8_are_mended(host, server):
    Segment(host.store).append(Sample((b"f\xff",), comm=b"a\xfe"))
    host.once(server.url)
    assert server.counts() == {("a?", ("f?",)): 1}


@pytest.mark.parametrize("reply, words", [
    (partial_success(1, "no room\x1b" + "x" * 5000), "but rejected: no room?x"),
    (partial_success(1, ""), "but rejected"),
    (Reply(200, b"\x0a\x7f\x08\x01", PROTOBUF), "cannot be read"),
    (Reply(400, encode((1, 3), (2, "bad stack")), PROTOBUF), "HTTP 400: bad stack\n"),
    (Reply(400, "too many labels\n"), "HTTP 400: too many labels\n"),
], ids=["partial", "wordless", "damaged", "status", "text"])
def test_a_rejected_profile_is_logged_counted_and_never_sent_again(host, server, reply, words):
    host.segment(services=3)
    server.faults = [None, reply]
    host.once(server.url).assert_error(0, "app1", words)
    assert (host.metric("profiles_refused_total"), host.metric("profiles_sent_total")) == (1, 2)
    host.once(server.url)
    assert len(server.requests) == 3


def test_a_warning_is_logged_once_and_the_profile_counts_as_sent(host, server):
    host.segment(services=4)
    server.faults = [partial_success(0, ""), Reply(200, "OK"), *[partial_success(0, "old")] * 2]
    host.once(server.url).assert_error(0, "warns", "old")
    assert (host.metric("profiles_refused_total"), host.metric("profiles_sent_total")) == (0, 4)


def test_credentials_and_the_tenant_are_sent_and_never_logged(host, server):
    host.segment()
    server.faults = [partial_success(1, "who is word-0123?")]
    err = host.once(server.url, "--tenant", "team-a", "--credentials-file",
                    host.file("secret", "word-0123")).err
    headers = server.taken[0].headers
    assert (headers["Authorization"], headers["X-Scope-OrgID"]) == ("Bearer word-0123", "team-a")
    assert "who is" in err and "word-0123" not in err
