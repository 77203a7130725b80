"""The Debian package under a real systemd. `make test-service` runs this in a guest."""

import grp
import http.server
import os
import pwd
import re
import shutil
import signal
import stat
import threading
import time
from pathlib import Path

import pytest

from harness import BUILD, ROOT, table_rows, workload
from service_host import (CPROF, HISTORY, SETTINGS, SPLIT, assert_whole_and_named,
                          assert_workload_is_stored, await_calm, await_restart, eventually, journal,
                          prepare_host, run, run_workload, show, stored)

DROP_IN = Path("/run/systemd/system/cprof.service.d/test.conf")


@pytest.fixture(scope="module", autouse=True)
def package():
    prepare_host()
    run("dpkg", "--no-triggers", "--install", *BUILD.glob("cprof_*.deb"))
    yield
    print(journal())


@pytest.fixture
def reconfigure():
    """Restarts the service with lines added to its unit and its settings, for one test."""
    shipped = SETTINGS.read_text()

    def restart(unit="", settings="", status=0):
        DROP_IN.parent.mkdir(exist_ok=True)
        DROP_IN.write_text(f"[Service]\n{unit}\n")
        SETTINGS.write_text(shipped + settings)
        run("systemctl", "daemon-reload")
        run("systemctl", "reset-failed", "cprof")
        run("systemctl", "restart", "cprof", status=status)

    yield restart
    SETTINGS.write_text(shipped)
    DROP_IN.unlink()


def test_installing_starts_the_profiler_and_not_the_sender():
    assert (show("SubState"), show("UnitFileState")) == ("running", "enabled"), journal()
    assert show("SubState", "cprof-push") == "dead"
    assert show("UnitFileState", "cprof-push") == "disabled"


def test_it_runs_on_a_stock_kernel_without_root_or_a_network():
    process = Path("/proc", show("MainPID"))
    assert Path("/proc/sys/kernel/perf_event_paranoid").read_text() == "3\n"
    uids = re.search(r"^Uid:(.*)", (process / "status").read_text(), re.M)[1].split()
    assert set(uids) == {str(pwd.getpwnam("cprof").pw_uid)} != {"0"}
    assert os.readlink(process / "ns/net") != os.readlink("/proc/1/ns/net")


@pytest.mark.parametrize("unit", ["cprof", "cprof-push"])
def test_exposure_is_at_most_3_5(unit):
    run("systemd-analyze", "security", "--threshold=35", f"{unit}.service")


def test_history_has_whole_named_stacks_of_a_unit_also_after_kill_9():
    assert_workload_is_stored("before")
    total, pid = stored("before").total, show("MainPID")
    os.kill(int(pid), signal.SIGKILL)
    await_restart(pid)
    assert_workload_is_stored("after")
    assert stored("before").total >= total


def test_history_has_the_python_functions_of_another_users_unit():
    await_calm()
    shutil.copy(ROOT / "tests/workloads/python/chains.py", "/usr/local/lib/chains.py")
    run("systemd-run", "--wait", "--unit", "shop", "--uid=daemon", "-p", "PrivateTmp=yes",
        "--working-directory=/usr/local/lib", "/usr/bin/python3", "chains.py", "thirty", 8)

    def work():
        return run(CPROF, "report", "--unit", "shop", status=None).profile.under("spin (chains.py)")

    eventually(lambda: work().total >= 20, "the samples of the unit")
    assert all(entry.frames.count("descend (chains.py)") == 26 for entry in work())


def test_history_has_the_java_methods_of_another_users_unit():
    await_calm()
    shutil.copytree(workload("java"), "/usr/local/lib/classes")
    run("systemd-run", "--unit", "till", "--uid=daemon", "-p", "PrivateTmp=yes", "/usr/bin/java",
        "-cp", "/usr/local/lib/classes", "shop.Chains", 30)

    def work():
        profile = run(CPROF, "report", "--unit", "till", status=None).profile
        return profile.under("shop.Chains.loops()")

    eventually(lambda: work().total >= 20, "the samples of the unit")
    run("systemctl", "stop", "till")
    assert work().share(lambda entry: entry.complete and
                        entry.frames.count("shop.Chains.tower(int)") == 31) >= 0.9


def test_history_has_the_javascript_functions_of_another_users_unit():
    await_calm()
    shutil.copy(ROOT / "tests/workloads/js/chains.js", "/usr/local/lib/chains.js")
    run("systemd-run", "--unit", "cart", "--uid=daemon", "-p", "PrivateTmp=yes",
        "--working-directory=/usr/local/lib", shutil.which("node"), "chains.js")

    def work():
        profile = run(CPROF, "report", "--unit", "cart", status=None).profile
        return profile.under("spin (chains.js)").where(lambda entry: entry.complete)

    # A guest takes longer to index node than the service waits for a file.
    eventually(lambda: work().total >= 20, "whole samples of the unit")
    run("systemctl", "stop", "cart")
    assert work().share(lambda entry: "round (chains.js)" in entry.names) >= 0.9


def test_kernel_frames_have_names_and_the_cache_is_in_use():
    everything = run(CPROF, "report").profile
    assert everything.under("do_syscall_64") or everything.under("el0_svc")
    assert list(Path("/var/cache/cprof/service").iterdir())
    assert "warning" not in journal()


def test_only_the_group_can_read_the_history():
    group = grp.getgrnam("cprof").gr_gid
    assert list(HISTORY.glob("*.pb.gz"))
    for path in HISTORY, *HISTORY.iterdir():
        assert path.stat().st_gid == group
        assert not path.stat().st_mode & (stat.S_IWGRP | stat.S_IRWXO), path
    nobody = "setpriv", "--reuid=nobody", "--regid=nogroup"
    assert run(*nobody, f"--groups={group}", CPROF, "report").profile.total > 0
    run(*nobody, "--clear-groups", CPROF, "report", status=1).assert_error(1, str(HISTORY), "group")


def test_the_service_makes_summaries_as_private_as_its_segments():
    """Its restart after kill -9 has left a finished segment."""
    summaries = eventually(lambda: list(HISTORY.glob("*.summary")), "a summary")
    assert {(path.owner(), path.group(), path.stat().st_mode & 0o777)
            for path in summaries} == {("cprof", "cprof", 0o640)}


def test_status_line_follows_the_work():
    first = show("StatusText")
    assert re.search(r"\d.* samples", first)
    eventually(lambda: show("StatusText") != first, "a new status line")


def test_sender_delivers_the_history_without_capabilities():
    requests = []

    class Server(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            requests.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(200)
            self.send_header("Content-Type", "application/proto")
            self.send_header("Content-Length", "0")
            self.end_headers()

    with http.server.HTTPServer(("127.0.0.1", 0), Server) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with open("/etc/cprof-push.conf", "a") as settings:
            settings.write(f"url = http://localhost:{server.server_port}\n")
        run("systemctl", "start", "cprof-push")
        eventually(lambda: any(b"before.service" in body for body in requests), "a request")
        status = Path("/proc", show("MainPID", "cprof-push"), "status").read_text()
        run("systemctl", "stop", "cprof-push")
        server.shutdown()
    assert re.search(r"^CapBnd:\s+0+$", status, re.M)
    assert show("Result", "cprof-push") == "success", journal("cprof-push")
    assert Path("/var/lib/cprof-push/position").stat().st_size


def test_watchdog_spares_a_working_service_and_restarts_a_stuck_one(reconfigure):
    reconfigure(unit="WatchdogSec=10s\nTimeoutAbortSec=1s\nRestartSec=0",
                settings="interval = 1h\n")
    pid = show("MainPID")
    time.sleep(12)
    assert show("MainPID") == pid
    os.kill(int(pid), signal.SIGSTOP)
    await_restart(pid)
    assert "Watchdog timeout" in journal()


def test_settings_change_the_rate_and_a_stop_stores_the_last_interval(reconfigure):
    """Also with the drop-in that docs/service.md gives for doing without CAP_SYS_ADMIN."""
    run("sysctl", "kernel.perf_event_paranoid=2")
    reconfigure(unit="AmbientCapabilities=~CAP_SYS_ADMIN\nCapabilityBoundingSet=~CAP_SYS_ADMIN",
                settings="frequency = 99\ninterval = 1h\nmetrics = /run/cprof/cprof.prom\n")
    run_workload("last")
    run("systemctl", "stop", "cprof")
    assert show("Result") == "success"
    assert stored("last").total > 6 * 19
    assert_whole_and_named(stored("last"))


def test_it_has_recorded_why_three_units_were_slow_with_idle_cpus(reconfigure):
    """With the one line that cprof.conf has for it."""
    def first_stall(unit):
        rows = table_rows(run(CPROF, "report", "--since", "@%d" % (time.time() - 8), "--unit", unit,
                              "--stalls", "-f", "top", status=None).out)
        return rows and (rows[0]["CALL"], rows[0]["KIND"], rows[0]["PROGRAM"])

    home = Path("/usr/local/lib/slow")
    shutil.copytree(workload("java"), home)
    for path in (workload("incident"), ROOT / "tests/workloads/python/billing.py",
                 ROOT / "tests/integration/one_file_fuse.py"):
        shutil.copy(path, home)
    (home / "disk").mkdir()
    run("modprobe", "fuse")
    run("systemd-run", "--unit", "disk", "/usr/bin/python3", home / "one_file_fuse.py",
        home / "disk", home / "billing.py")
    line = re.search(r"^#(mode = cpu,offcpu)$", SETTINGS.read_text(), re.M)[1]
    reconfigure(settings=f"{line}\ninterval = 4s\n")
    eventually((home / "disk/program").exists, "the slow disk")
    stalls = {
        "orders": ("./incident fsync disk/program", "save_order", "disk", "incident"),
        "stock": ("java -cp . shop.Waits holder", "shop.Waits.lookUp()", "monitor",
                  "java shop.Waits"),
        "billing": ("/usr/bin/python3 billing.py http", "fetch_rate (billing.py)", "socket",
                    "python3 billing.py")}
    for unit, (command, *_) in stalls.items():
        run("systemd-run", "--unit", unit, "--uid=daemon", f"--working-directory={home}",
            "sh", "-c", f"sleep 1000 | {command}")
    for unit, (_, *expected) in stalls.items():
        eventually(lambda: first_stall(unit) == tuple(expected), f"the stall of {unit}")
    assert run(CPROF, "report", "--since", "1m", "--process", "billing.py").profile
    run("systemctl", "stop", *stalls, "disk")


def test_a_wrong_setting_stops_the_service_and_names_the_line(reconfigure):
    reconfigure(settings="frequenzy = 9\n", status=1)
    assert show("SubState") == "failed"
    eventually(lambda: re.search(r"/etc/cprof.conf:\d+: .*frequenzy", journal()), "the error")


def test_installed_program_profiles_with_the_source_tree_gone():
    hidden = f'mount -t tmpfs none "$0" && exec {CPROF} -- {SPLIT} 1'
    assert_whole_and_named(run("unshare", "-m", "sh", "-c", hidden, ROOT).profile.of(
        Path(SPLIT).name))


def test_purging_leaves_nothing_behind():
    run("systemctl", "daemon-reload")
    run("systemctl", "start", "cprof")
    run("dpkg", "--no-triggers", "--purge", "cprof")
    assert show("ActiveState") == "inactive"
    assert not [path for path in (CPROF, HISTORY, SETTINGS, "/var/cache/cprof")
                if os.path.exists(path)]
