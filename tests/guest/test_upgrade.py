"""An upgrade from the first release's package. `make test-upgrade` runs this in a guest."""

import contextlib
import filecmp
import json
import os
import time
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pytest

from harness import BUILD, ROOT, read_metrics
from pyroscope import Pyroscope, Reply
from service_host import (CPROF, HISTORY, SETTINGS, assert_workload_is_stored, eventually, journal,
                          prepare_host, run, show, stored)

OLD = BUILD / "first-release/cprof.deb"
(NEW,) = BUILD.glob("cprof_*.deb")
PUSH_SETTINGS = Path("/etc/cprof-push.conf")
CREDENTIALS = Path("/etc/cprof-push.credentials")
METRICS = Path("/run/cprof/cprof.prom")
UNITS = "cprof", "cprof-push"
WORK = "sent", "unsent", "new"


def apt(*words):
    """With nobody to answer a question. Its other options only save a guest time."""
    return run("sh", "-c", 'exec "$@" </dev/null', "sh", "apt-get", "-y",
               "-o", "Dir::Etc::SourceList=/dev/null", "-o", "Dir::Etc::SourceParts=/dev/null",
               "-o", "DPkg::NoTriggers=true", *words).out


def upgrade():
    assert "\n1 upgraded, " in apt("install", NEW)
    assert run(CPROF, "--version").out.split()[1] == NEW.name.split("_")[1]


def assert_runs_the_installed_program(unit):
    assert show("SubState", unit) == "running", journal(unit)
    assert os.path.samefile(f"/proc/{show('MainPID', unit)}/exe", f"/usr/bin/{unit}")


def stacks(*args):
    counts = Counter()
    for entry in run(CPROF, "report", *args).profile:
        counts[entry.comm, tuple(entry.frames)] += entry.count
    return counts


def owners():
    paths = HISTORY, SETTINGS, PUSH_SETTINGS, CREDENTIALS, Path("/var/lib/cprof-push")
    return {path: (path.stat().st_uid, path.stat().st_gid, path.stat().st_mode) for path in paths}


def await_an_interval():
    """Returns a time before which all is stored."""
    moment = int(time.time()) + 1
    eventually(lambda: run(CPROF, "report", "--since", f"@{moment}", status=None).out.strip(),
               "the next interval")
    return moment


def delivered(server):
    return sum(count for (_, stack), count in server.counts().items() if "burn" in stack)


@pytest.fixture(scope="module", autouse=True)
def host():
    prepare_host()
    # The machine may be set up to answer dpkg's questions.
    run("mount", "-t", "tmpfs", "tmpfs", "/etc/dpkg/dpkg.cfg.d")
    yield
    print(*map(journal, UNITS))


def test_settings_that_nobody_changed_become_the_new_ones_and_the_sender_stays_off():
    run("dpkg", "--no-triggers", "--install", OLD)
    upgrade()
    assert_runs_the_installed_program("cprof")
    assert (show("SubState", "cprof-push"), show("UnitFileState", "cprof-push")) == (
        "dead", "disabled")
    for path in SETTINGS, PUSH_SETTINGS:
        assert filecmp.cmp(path, ROOT / "systemd" / path.name, shallow=False)
    run("dpkg", "--no-triggers", "--purge", "cprof")
    assert not [*Path("/etc").glob("cprof*"), *Path("/var/lib").glob("cprof*")]


@pytest.fixture(scope="module")
def server():
    with contextlib.closing(Pyroscope().start()) as started:
        yield started


@pytest.fixture(scope="module")
def before(server):
    """How things stood before the upgrade of a host on which both services were set up."""
    run("dpkg", "--no-triggers", "--install", OLD)
    SETTINGS.write_text(SETTINGS.read_text().replace("frequency = 19", "frequency = 29") +
                        f"interval = 3s\nretain = 30d\nretain-size = 2G\nmetrics = {METRICS}\n")
    CREDENTIALS.write_text("token\n")
    run("chown", "root:cprof-push", CREDENTIALS)
    CREDENTIALS.chmod(0o640)
    PUSH_SETTINGS.write_text(PUSH_SETTINGS.read_text() + f"url = {server.url}\n"
                             f"label = region=north\ncredentials-file = {CREDENTIALS}\n")
    run("systemctl", "restart", "cprof")
    run("systemctl", "enable", "--now", "cprof-push")
    assert_workload_is_stored("sent")
    await_an_interval()
    sent = stored("sent").under("burn").total
    eventually(lambda: delivered(server) >= sent, "the old sender")
    server.outage = Reply(503)
    assert_workload_is_stored("unsent")
    until = "--until", f"@{await_an_interval()}"
    old = SimpleNamespace(until=until, stacks=stacks(*until), owners=owners(),
                          settings={path: path.read_text() for path in (SETTINGS, PUSH_SETTINGS)},
                          pushes=len(server.taken))
    upgrade()
    server.outage = None
    old.upgraded = time.time()
    assert_workload_is_stored("new")
    await_an_interval()
    return old


def test_both_services_run_the_new_programs_with_the_old_settings(before):
    for unit in UNITS:
        assert_runs_the_installed_program(unit)
        assert (show("UnitFileState", unit), show("NRestarts", unit)) == ("enabled", "0")
    assert {path: path.read_text() for path in before.settings} == before.settings
    assert owners() == before.owners
    assert read_metrics(METRICS)["cprof_history_reach_seconds"] > time.time() - before.upgraded
    table = json.loads(run(CPROF, "report", "--since", f"@{before.upgraded:.0f}", "-f", "json").out)
    assert table["total"] / table["total_load"] / table["recorded_seconds"] == pytest.approx(
        29, rel=0.01)
    assert "warning" not in journal()


def test_the_old_history_has_the_same_stacks_also_from_its_new_summaries(before):
    assert before.stacks and stacks(*before.until) == before.stacks
    eventually(lambda: len(list(HISTORY.glob("*.summary"))) >= 2, "summaries of both old runs")
    folded = run(CPROF, "report", *before.until, "-f", "folded")
    folded.assert_error(0, "the sampling rate changes")  # the only warning, and a true one
    assert sum(int(line.split()[-1]) for line in folded.out.splitlines()) == before.stacks.total()
    assert {(path.owner(), path.group(), path.stat().st_mode & 0o777)
            for path in HISTORY.glob("cpu-*")} == {("cprof", "cprof", 0o640)}


def test_queries_span_the_upgrade(before):
    split = sum(stored(unit).total for unit in WORK)
    assert run(CPROF, "report", "--comm", "split").profile.total == split
    rows = json.loads(run(CPROF, "timeline", "--comm", "split", "-f", "json").out)["rows"]
    assert {row["start"] < before.upgraded for row in rows if row["peak"]} == {True, False}
    explained = json.loads(run(CPROF, "explain", "-f", "json").out)
    assert explained["start"] < before.upgraded < explained["end"]


def test_the_sender_goes_on_where_it_was_and_sends_each_sample_once(before, server):
    expected = run(CPROF, "report").profile.under("burn").total
    eventually(lambda: delivered(server) >= expected, "the new sender")
    assert delivered(server) == expected and not server.refusals
    assert len({push.id for push in server.taken}) == len(server.taken) > before.pushes
    assert {(push.labels["region"], push.headers["Authorization"])
            for push in server.taken} == {("north", "Bearer token")}
