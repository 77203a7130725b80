"""cprof-push, against the stand-in server."""

import base64
import os
import shutil
import subprocess
import time
from collections import Counter

import pytest

from harness import PATIENCE, cprof, wait_until, workload
from pprof_files import TYPES, Sample, Segment, go_top
from pyroscope import DROP, PATH, STALL, TAKE_AND_STALL, Reply, invalid
from pythons import SCRIPTS, SYSTEM
from senders import both_protocols

pytestmark = pytest.mark.host_only


def test_a_recorded_history_arrives_whole_and_go_reads_every_payload(host, server):
    cprof("--store", host.store, "-i", "300ms", "--", workload("split"), 1)
    host.once(server.url)
    stored = cprof("report", "--store", host.store).profile
    received = Counter()
    for push in server.taken:
        (host.folder / "payload").write_bytes(push.raw)
        total, _ = go_top("-sample_index=samples", host.folder / "payload")
        assert total == push.profile.counts.total()
        assert push.labels["host"] == os.uname().nodename
        received += push.profile.counts
    assert len(server.taken) > 1 and received == stored.stacks()


def test_python_functions_arrive_with_their_files(host, server):
    cprof("--store", host.store, "--", SYSTEM, "chains.py", "thirty", 0.5, cwd=SCRIPTS)
    host.once(server.url)
    (push,) = server.taken
    assert push.profile.counts == cprof("report", "--store", host.store).profile.stacks()
    assert any("descend (chains.py)" in stack for stack in push.profile.counts)


def test_each_service_and_mode_is_a_series_of_its_own(host, server):
    Segment(host.store).append(
        Sample(("a",), 1, "nginx", "web.service", "c" * 64),
        Sample(("a",), 2, "php", "web.service"),
        Sample(("b",), 4, "java", "", "0123456789abcdef"), Sample(("c",), 8, "sh\n"),
        Sample((), 16, ""))
    Segment(host.store, mode="offcpu").append(Sample(("d",), 32))
    Segment(host.store, mode="lock").append(Sample(("e",), 64))
    host.once(server.url + "/base/", "--label", "region=a=b", "--tenant", "team-a")
    assert sorted((p.labels["__name__"], p.labels["service_name"], p.profile.types,
                   p.profile.counts.total()) for p in server.taken) == [
        ("lock", "app", [*TYPES["lock"], ("delay", "nanoseconds")], 64),
        ("off_cpu", "app", [*TYPES["offcpu"], ("off_cpu", "nanoseconds")], 32),
        ("process_cpu", "java", TYPES["cpu"], 4), ("process_cpu", "sh?", TYPES["cpu"], 8),
        ("process_cpu", "unknown_service", TYPES["cpu"], 16),
        ("process_cpu", "web.service", TYPES["cpu"], 3)]
    assert server.counts()["unknown_service", ("[no stack]",)] == 16
    assert {push.profile.times.total() for push in server.taken} >= {32 * 10**6, 64 * 10**6}
    assert len({push.id for push in server.taken}) == host.metric("profiles_sent_total") == 6
    for push in server.taken:
        assert (push.labels["host"], push.labels["region"]) == ("db-1", "a=b")
        assert (push.path, push.headers["X-Scope-OrgID"]) == ("/base" + PATH, "team-a")
        assert not push.profile.label_values


@both_protocols
def test_large_profiles_are_split_and_paced_within_the_limits(host, server):
    many = [Sample((f"a{n // 200}", f"b{n % 200}")) for n in range(17000)]
    wide = [Sample((f"{n}" + "x" * 30000,), comm="wide") for n in range(150)]
    deep = Sample(("leaf",) + ("recurse",) * 1500, comm="deep")
    Segment(host.store).append(*many, *wide, deep)
    host.once(server.url, "--rate", "3M")
    assert not server.refusals
    paced = sum(push.profile.size for push in server.taken[1:-1])
    assert server.taken[-1].time - server.taken[0].time >= paced / (3 << 20)
    assert server.counts() == {("deep", deep.stack[:999] + ("[truncated]",)): 1,
                               **{(sample.comm, sample.stack): 1 for sample in many + wide}}


@both_protocols
def test_the_parts_of_a_profile_differ_in_time_even_across_a_restart(host, server):
    """Pyroscope takes profiles of one series and one millisecond for copies."""
    segment = Segment(host.store).append(*(Sample((f"{n}" + "x" * 600000,)) for n in range(3)),
                                         Sample(("f",), comm="small"))
    server.faults = [None, None, Reply(401)]
    host.once(server.url, "--rate", "4M", status=1)
    host.once(server.url, "--rate", "4M")
    assert [(push.labels["service_name"], push.profile.start // 10**6 - segment.time * 1000)
            for push in server.taken] == [("app", 0), ("app", 1), ("app", 2), ("small", 0)]


@both_protocols
def test_a_stack_that_no_server_would_take_does_not_hold_up_the_rest(host, server):
    host.append(Segment(host.store).append(Sample(("x" * (3 << 20),))))
    assert "size limit" in host.once(server.url).err
    assert server.counts() == host.stored and host.metric("profiles_refused_total") == 1


def test_a_second_run_sends_only_what_is_new(host, server):
    segment = host.segment(intervals=2)
    host.once(server.url)
    host.once(server.url)
    host.append(segment)
    host.segment(2)
    assert host.once(server.url).err == ""
    assert server.counts() == host.stored


def test_it_follows_a_history_that_appears_and_grows_by_parts_of_intervals(host, server):
    pusher = host.follow(server.url)
    wait_until(lambda: "no history" in host.log())
    segment = host.segment()
    member = segment.member([Sample(("late",))])
    segment.write(member[:20])
    wait_until(lambda: server.counts() == host.stored)
    segment.write(member[20:])
    host.stored["app", ("late",)] = 1
    host.segment(2)
    wait_until(lambda: server.counts() == host.stored)
    host.once(server.url, status=1).assert_error(1, "another cprof-push")
    pusher.terminate()
    assert pusher.wait(PATIENCE) == 0


@both_protocols
def test_passing_faults_are_retried_with_the_same_id(host, server):
    faults = [Reply(408), Reply(429), Reply(500), Reply(502, "<html>"), DROP]
    host.segment(services=len(faults))
    # On a new connection, so that libcurl does not retry by itself.
    server.faults = [DROP, None] + [step for fault in faults[:-1] for step in (fault, None)]
    host.once(server.url)
    assert server.counts() == host.stored
    assert Counter(push.id for push in server.requests) == {push.id: 2 for push in server.taken}
    assert host.metric("requests_retried_total") == len(faults)


def test_a_server_that_does_not_answer_is_asked_again(host, server):
    host.segment()
    server.faults = [STALL]
    assert "timed out" in host.once(server.url, "--timeout", "1s").err
    assert {push.id: push.raw for push in server.requests} == {p.id: p.raw for p in server.taken}
    assert server.counts().keys() == host.stored.keys()


@both_protocols
def test_retry_after_is_honoured(host, server):
    host.segment()
    server.faults = [Reply(429, "slow down", {"Retry-After": "1"})]
    host.once(server.url)
    assert server.requests[1].time - server.requests[0].time >= 1


@both_protocols
def test_once_gives_up_and_keeps_its_position(host, server):
    host.segment()
    server.faults, server.outage = [None], Reply(503, "no ingesters")
    assert "no ingesters" in host.once(server.url, "--retry-for", "300ms", status=1).err
    server.outage = None
    host.once(server.url)
    assert server.counts() == host.stored


def test_an_outage_shows_in_the_metrics_and_ends_by_itself(host, make_server):
    host.segment(intervals=3)
    server = make_server()
    host.follow(server.url)
    wait_until(lambda: "retrying" in host.log() and host.metric("requests_retried_total") >= 2)
    assert host.metric("behind_seconds") >= 599
    with (host.folder / "metrics").open() as metrics:
        subprocess.run(["promtool", "check", "metrics"], stdin=metrics, check=True)
    server.start()
    wait_until(lambda: host.metric("behind_seconds") == 0)
    assert server.counts() == host.stored and host.log().count("retrying") == 1


@pytest.mark.parametrize("reply, cure", [
    (Reply(401), "--credentials-file"), (Reply(403), "--tenant"), (Reply(404), "--url"),
    (Reply(405), "--url"), (Reply(200, "<html>", {"Content-Type": "text/html"}), "--url"),
    (Reply(400, "Client sent an HTTP request to an HTTPS server."), "https://"),
])
@both_protocols
def test_a_wrong_set_up_holds_the_position_and_names_the_cure(host, server, reply, cure):
    host.segment()
    server.faults = [reply]
    host.once(server.url, status=1).assert_error(1, str(reply.status), cure)
    host.once(server.url)
    assert server.counts() == host.stored


def test_a_refused_profile_is_logged_counted_and_passed_over(host, server):
    host.segment(services=3)
    server.faults = [None, invalid("location id is 0")]
    host.once(server.url).assert_error(0, "app1", "location id is 0")
    host.once(server.url)
    assert [push.labels["service_name"] for push in server.requests] == ["app0", "app1", "app2"]


@both_protocols
def test_a_backlog_that_is_too_old_costs_one_request(host, server):
    host.append(Segment(host.store, start=time.time() - 7200), intervals=20)
    host.stored.clear()
    host.segment(2)
    host.once(server.url).assert_error(0, "ingestion window")
    assert len(server.refusals) == 1 and host.metric("profiles_refused_total") == 40
    assert server.counts() == host.stored


@both_protocols
def test_after_kill_9_only_the_request_in_flight_comes_again(host, server):
    host.segment(services=3, intervals=2)
    server.faults = [None] * 4 + [TAKE_AND_STALL]
    pusher = host.follow(server.url)
    wait_until(lambda: len(server.requests) == 5)
    pusher.kill()
    pusher.wait(PATIENCE)
    host.once(server.url)
    again = server.taken.pop(5)
    assert (again.id, again.raw) == (server.taken[4].id, server.taken[4].raw)
    assert server.counts() == host.stored


@both_protocols
def test_a_slow_server_gets_several_requests_at_once_and_only_the_failed_one_again(host, server):
    host.segment(services=60)
    server.flush_period, server.faults = 0.5, [None] * 25 + [Reply(401)]
    host.once(server.url, status=1)
    assert 1 < server.most_held <= 16
    server.flush_period = 0
    host.once(server.url)
    assert server.counts() == host.stored and len(server.requests) == 61


def test_after_kill_9_what_was_answered_beside_a_stalled_request_does_not_come_again(host, server):
    def is_all_but_one_saved():
        numbers = (host.folder / "state").read_text().split()[4:]
        return len(numbers) == 5 and int(numbers[3]).bit_count() == 15

    host.segment(services=60)
    server.flush_period, server.faults = 0.5, [None] * 9 + [TAKE_AND_STALL]
    pusher = host.follow(server.url)
    wait_until(lambda: len(server.requests) > 9 and is_all_but_one_saved())
    pusher.kill()
    pusher.wait(PATIENCE)
    server.flush_period = 0
    host.once(server.url)
    assert len(server.taken) == 61 and server.compact().counts() == host.stored


def test_a_series_in_parts_waits_for_its_turn_among_requests_that_go_together(host, server):
    samples = [Sample((f"{n}" + "x" * 600000,), comm="app30") for n in range(3)]
    samples += [Sample(("f",), comm=f"app{n}") for n in range(10, 50)]
    Segment(host.store).append(*samples)
    server.flush_period = 0.2
    host.once(server.url, "--rate", "4M")
    assert server.compact().counts() == {(one.comm, one.stack): 1 for one in samples}
    assert server.most_held > 1 and len(server.requests) == len(server.taken)


def test_an_interval_that_the_first_release_has_begun_is_finished_under_its_names(host, server):
    samples = [Sample(("f",), 1, "zsh", "session-1.scope"), Sample(("g",), 2, "awk", "web.service"),
               Sample(("h",), 4, "bash", "session-2.scope")]
    segment = Segment(host.store, seconds=10).append(*samples).append(*samples)
    host.file("state", f"cprof-push position 1\n{segment.path.name} 0 1 1\n")
    host.once(server.url)
    assert server.counts() == {("session-2.scope", ("h",)): 4, ("web.service", ("g",)): 2 * 2,
                               ("zsh", ("f",)): 1, ("bash", ("h",)): 4}


def test_settings_that_change_within_an_interval_neither_lose_nor_repeat(host, server):
    Segment(host.store).append(*(Sample((f"f{n}",), pod=f"shop/db-{n}") for n in range(4)))
    server.faults = [None, Reply(401)]
    host.once(server.url, "--pod-label", status=1)
    host.once(server.url)
    assert len(server.taken) == 4
    assert server.compact().counts() == {("db", (f"f{n}",)): 1 for n in range(4)}


def test_segments_that_were_deleted_unsent_are_reported(host, server):
    first = host.segment()
    host.once(server.url)
    first.path.unlink()
    host.segment(4)
    host.once(server.url).assert_error(0, "removed before they were sent (2 of them)")
    assert host.metric('segments_lost_total{cause="deleted"}') == 2
    assert server.counts() == host.stored


def test_a_history_that_was_emptied_or_whose_clock_went_back_is_still_followed(host, server):
    host.segment(7)
    host.append(Segment(host.store, 8, start=time.time() - 1200))
    host.once(server.url)
    shutil.rmtree(host.store)
    host.segment(1)
    assert host.once(server.url).err == ""
    assert server.counts() == host.stored


def test_damage_is_passed_with_a_warning_and_a_newer_format_is_waited_at(host, server):
    host.segment().write(b"\0" * 100)
    host.segment(2)
    newer = Segment(host.store, 3, version=2).append(Sample(("f",)))
    err = host.once(server.url, status=1).err
    assert "damaged" in err and f"{newer.path} is in format 2" in err
    assert server.counts() == host.stored


@pytest.mark.parametrize("text, header", [
    ("\ufeffuser:pass:word-0123\r\n", "Basic " + base64.b64encode(b"user:pass:word-0123").decode()),
    ("word-0123", "Bearer word-0123"),
])
def test_credentials_are_sent_and_never_logged(host, server, text, header):
    host.segment()
    server.faults = [invalid(f"bad header {header} or pass:word-0123")]
    err = host.once(server.url, "--credentials-file", host.file("secret", text)).err
    assert server.taken[0].headers["Authorization"] == header
    assert "bad header" in err and header.split()[1] not in err and "word-0123" not in err


@both_protocols
def test_mending_the_credentials_file_is_enough(host, server):
    host.segment(services=1)
    server.outage = Reply(401)
    host.follow(server.url, "--credentials-file", host.file("secret", "old"))
    wait_until(lambda: server.requests)
    host.file("mended", "new").rename(host.folder / "secret")
    wait_until(lambda: server.requests[-1].headers["Authorization"] == "Bearer new")


def test_a_redirect_is_followed_within_the_server_and_never_to_another(host, server, make_server):
    other = make_server().start()
    host.segment()
    server.faults = [Reply(308, "", {"Location": "/moved" + PATH}), None,
                     Reply(307, "", {"Location": other.url + PATH})]
    result = host.once(server.url, "--credentials-file", host.file("secret", "token"), status=1)
    result.assert_error(1, other.url, "--url")
    assert [push.path for push in server.taken] == ["/moved" + PATH] and not other.requests


def test_the_proxy_variables_are_honoured(host, server, make_server):
    proxy = make_server().start()
    segment = host.segment(services=1)
    host.once(server.url, env={"http_proxy": proxy.url})
    host.append(segment, services=1)
    host.once(server.url, env={"http_proxy": proxy.url, "no_proxy": "127.0.0.1"})
    assert [push.path for push in proxy.taken + server.taken] == [server.url + PATH, PATH]


def make_certificate(path, address):
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt",
                    "ec_paramgen_curve:P-256", "-nodes", "-subj", f"/CN={path.name}", "-addext",
                    f"subjectAltName=IP:{address}", "-keyout", path, "-out", path],
                   check=True, capture_output=True)
    return path


def test_tls_needs_a_trusted_certificate_with_the_right_name(host, make_server):
    right = make_certificate(host.folder / "right", "127.0.0.1")
    misnamed = make_certificate(host.folder / "misnamed", "127.0.0.2")
    server, impostor = make_server(right).start(), make_server(misnamed).start()
    host.segment(intervals=2)
    for url, trusted in ((server.url, []), (server.url, ["--ca-file", misnamed]),
                         (impostor.url, ["--ca-file", misnamed])):
        host.once(url, *trusted, status=1).assert_error(1, "certificate", "--ca-file")
    assert not server.requests and not impostor.requests
    server.faults = [None, Reply(503)]
    host.once(server.url, "--ca-file", right)
    assert server.counts() == host.stored


def test_settings_come_from_a_file_too(host, server):
    host.segment(services=1)
    host.once(server.url, "--config", host.file("conf", "label = host=edge\nlabel = a=b\n"))
    assert server.taken[0].labels == {"__name__": "process_cpu", "service_name": "app0",
                                      "host": "edge", "a": "b"}


def test_bad_input_is_refused_before_anything_is_sent(host, server):
    host.once(server.url, status=1).assert_error(1, "no history")
    host.segment()
    for args in (["--label", "1a=b"], ["--label", "service_name=b"], ["--tenant", "a\nb: c"],
                 ["--label", "a.b=c"], ["--protocol", "grpc"],
                 ["--label", "a=1", "--label", "a=2"], [f"--label=a{n}=b" for n in range(25)]):
        host.once(server.url, *args, status=2).assert_error(2)
    host.once(server.url.removeprefix("http://"), status=2).assert_error(2, "https://")
    result = host.once(server.url.replace("//", "//user:hunter2@"), status=2)
    assert "--credentials-file" in result.err and "hunter2" not in result.err
    host.once(server.url, "--credentials-file", host.file("secret", "a\nb"),
              status=1).assert_error(1, "one line")
    host.file("state", "cprof-push position 1\nnonsense\n")
    host.once(server.url, status=1).assert_error(1, "state:2")
    assert not server.requests
