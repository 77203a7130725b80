"""Which program, which thread and which pod: the labels in live runs, the history and pprof."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import RATE, cprof, printed, table_rows, workload
from javas import SYSTEM as JAVAS
from javas import Java
from pprof_files import Pprof, go_pprof
from pythons import SYSTEM

FORMAT_1 = Path(__file__).with_name("history-format-1")
BURN = "import time\nwhile time.process_time() < {}: pass\n"
UID = "1b2c3d4e-0000-4000-8000-123456789abc"
SPLIT = workload("split")


def roots(profile):
    return {entry.comm for entry in profile}


def start(spawn, *command, **options):
    process = spawn(*command, **options)
    process.said = process.stdout.readline()
    assert process.said
    return process


def with_logs(folder):
    """A prefix that puts the folder's `log` in place of /var/log."""
    return ["unshare", "-m", "sh", "-c", 'mount --bind "$0" /var/log && exec "$@"', folder / "log"]


def run_in(cgroup, *command):
    subprocess.run(["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', cgroup, *command],
                   check=True, stdout=subprocess.DEVNULL)


@pytest.mark.host_only
def test_a_deploy_is_compared_by_its_program_and_no_argument_is_stored(tmp_path):
    (tmp_path / "app.py").write_text(BURN.format(0.3))
    for name in "old", "new":
        cprof("-F", RATE, "--store", tmp_path / name, "--", SYSTEM, "-W", "ignore::secret",
              "app.py", "--password", "secret", cwd=tmp_path)
        cprof("report", "--store", tmp_path / name, "-o", tmp_path / f"{name}.pb.gz")
        assert b"secret" not in subprocess.check_output(["zcat", *(tmp_path / name).glob("*.gz")])
    for name in "app.py", "python3", "python3 app.py":
        rows = table_rows(cprof("diff", "old.pb.gz", "new.pb.gz", "--process", name, "--by",
                                "process", cwd=tmp_path).out)
        assert rows[0]["PROGRAM"] == "python3 app.py"
    tags = go_pprof("-tags", tmp_path / "new.pb.gz")
    assert re.search(r"process: .*\n.*python3 app.py", tags) and " thread: " in tags
    cprof("report", tmp_path / "new.pb.gz", "--process", "app", status=1).assert_error(
        1, "there is --process 'python3 app.py'")


@pytest.mark.host_only
def test_scripts_that_are_gone_before_cprof_looks_have_their_names(tmp_path):
    for number in range(20):
        (tmp_path / f"job{number}.py").write_text("sum(range(10 ** 5))")
    profile = cprof("-F", 4 * RATE, "--by", "process", "--", "sh", "-c",
                    f"for job in *.py; do {SYSTEM} -S $job secret; done", cwd=tmp_path).profile
    assert roots(profile.under("_start")) - {"dash", "bash", "sh"} == {
        f"python3 job{number}.py" for number in range(20)}


@pytest.mark.host_only
def test_all_threads_of_a_jvm_are_one_program_also_after_a_long_class_path(spawn, tmp_path):
    path = ":".join([f"/opt/library-{number}.jar" for number in range(2000)] + [workload("java")])
    process = start(spawn, *Java(JAVAS[0]).command("Waits", "fight", class_path=path,
                                                   flags=["-Dkey=secret"]))
    cprof("-F", RATE, "--mode", "cpu,offcpu", "-p", process.pid, "-d", 1, "--store", tmp_path)
    for mode in "cpu", "offcpu":
        report = "report", "--store", tmp_path, "--mode", mode
        assert roots(cprof(*report, "--by", "process").profile) == {"java shop.Waits"}
    assert len(roots(cprof(*report, "--process", "java").profile)) > 5
    cprof(*report, "--comm", "shop", status=1).assert_error(
        1, "there is --comm '", "there is --process 'java shop.Waits'")


@pytest.mark.host_only
def test_a_title_of_node_is_not_taken_for_its_name(spawn, tmp_path):
    (tmp_path / "server.js").write_text("""for (const end = Date.now() + 200; Date.now() < end;);
        process.title = "secret"; for (const end = Date.now() + 200; Date.now() < end;);""")
    profile = cprof("-F", RATE, "--by", "process", "--", "node", "--no-warnings", "server.js",
                    cwd=tmp_path).profile
    assert roots(profile.where(lambda entry: "(server.js)" in "".join(entry.names))) == {
        "node server.js"}


@pytest.mark.parametrize("half", [[], ["-K"]], ids=["whole", "kernel"])
def test_a_program_that_rewrites_its_arguments_keeps_the_name_it_was_started_by(half, spawn,
                                                                                tmp_path):
    link = tmp_path / "a-name-longer-than-a-comm"
    link.symlink_to(workload("incident"))
    process = start(spawn, link, "titles")
    waiting = cprof(*half, "--mode", "offcpu", "--by", "process", "-p", process.pid, "-d", 0.2)
    assert roots(waiting.profile) == {link.name}
    running = cprof(*half, "-F", RATE, "--by", "process", "--", link, "titles").profile
    assert running.share(lambda entry: entry.comm == link.name) > 0.9
    assert not [root for root in roots(running) if "secret" in root]


@pytest.mark.host_only
def test_a_forked_worker_with_a_title_has_its_parents_script(tmp_path):
    (tmp_path / "pool.py").write_text(BURN.format(0.2) + """import ctypes, os
start = int(open("/proc/self/stat").read().split()[47])
ctypes.memmove(start, b"worker: secret" + bytes(3), 17)
if os.fork():
    os.wait()
else:
    def work(): sum(range(10 ** 7))
    work()
""")
    profile = cprof("-F", RATE, "--by", "process", "--", SYSTEM, "pool.py", cwd=tmp_path).profile
    assert roots(profile.under("work (pool.py)")) == {"python3 pool.py"}


@pytest.mark.host_only
def test_a_hostile_name_stays_one_short_root(tmp_path):
    script = tmp_path / ("a;b\n\033[2J]: 5 " + "x" * 200)
    script.write_text(BURN.format(0.2))
    profile = cprof("-F", RATE, "--by", "process", "--", SYSTEM, script).profile
    assert roots(profile.under("_start")) == {"python3 a:b??[2J]:_5 " + "x" * 114}


def test_the_pegged_one_of_four_workers_comes_first(spawn, tmp_path):
    process = start(spawn, workload("incident"), "pegged")
    said = process.said + process.stdout.readline()
    pegged = int(printed(said, "pegged"))
    live = cprof("-F", RATE, "-p", process.pid, "-d", 1, "--by", "thread", "--limit", 1,
                 "--store", tmp_path, "-o", "-").out
    assert [row["THREAD"] for row in table_rows(live)] == [f"worker-{pegged}"]
    assert re.search(r"\n\(and \d+ more\)\n$", live)
    report = "report", "--store", tmp_path
    assert roots(cprof(*report, "--tid", pegged, "--by", "thread").profile) == {f"worker-{pegged}"}
    assert roots(cprof(*report, "--by", "process").profile) == {"incident"}
    cprof(*report, "--tid", 1, status=1).assert_error(1, "there is --tid ", f"{pegged} (worker)")


def test_exclude_keeps_exactly_what_grep_leaves_out(tmp_path):
    live = cprof("-F", RATE, "--store", tmp_path, "-o", "-", "--exclude", "^half$", "--",
                 SPLIT, 0.5).profile
    everything, kept, left = (cprof("report", "--store", tmp_path, *args).profile.stacks()
                              for args in ([], ["--exclude", "^half$"], ["--grep", "^half$"]))
    assert kept + left == everything and not kept & left
    assert live.stacks() == kept


def test_a_live_filter_that_matches_nothing_says_what_there_is():
    result = cprof("-q", "-F", RATE, "--process", "nginx", "--", SPLIT, 0.2)
    assert not result.profile and "there is --process 'split'" in result.err


@pytest.mark.host_only
def test_the_summary_names_the_program(spawn, tmp_path):
    """The stack is deep, so that JIT code has more frames with no name than a stripped node."""
    (tmp_path / "deep.js").write_text("""require("v8").setFlagsFromString("--always-sparkplug");
        function down(depth) { while (!depth); down(depth - 1); }
        console.log("ready"); down(100);""")
    process = start(spawn, shutil.which("node"), "deep.js", cwd=tmp_path)
    assert f"in node deep.js (pid {process.pid})" in cprof(
        "-F", RATE, "-p", process.pid, "-d", 0.5, "--runtimes", "none").err


@pytest.mark.host_only
@pytest.mark.parametrize("mode", ["cpu", "offcpu"])
def test_the_comm_stands_in_for_the_program_in_a_history_of_the_first_release(mode):
    report = "report", "--store", FORMAT_1, "--mode", mode
    by_comm = cprof(*report)
    assert cprof(*report, "--by", "process").out == by_comm.out
    assert cprof(*report, "--by", "thread").out == by_comm.out
    comm = by_comm.profile[-1].comm
    assert cprof(*report, "--process", comm).profile == by_comm.profile.of(comm)


def test_a_pod_has_the_name_of_its_log_folder_or_else_its_uid(cgroups, record, tmp_path):
    other = UID.replace("1", "7")
    named = cgroups(f"kubepods.slice/kubepods-pod{UID.replace('-', '_')}.slice/{'a' * 64}")
    unnamed = cgroups(f"kubepods/pod{other}/{'b' * 64}")
    for name in f"shop_web;\n-7d9f_{UID}", "_", f"lacks_{other}", "x" * 255:
        (tmp_path / "log/pods" / name).mkdir(parents=True)
    recording = record("-F", RATE, "--cgroup", named.parents[2], "--store", tmp_path / "history",
                       prefix=with_logs(tmp_path))
    for cgroup in named, unnamed:
        run_in(cgroup, SPLIT, "0.2")
    recording.stop()
    report = "report", "--store", tmp_path / "history", "--by", "pod"
    assert roots(cprof(*report).profile) == {"shop/web:?-7d9f", other}
    for name in "shop/web;\n-7d9f", "web;\n-7d9f":
        assert roots(cprof(*report, "--pod", name).profile) == {"shop/web:?-7d9f"}
    cprof(*report, "--pod", "web", status=1).assert_error(1, "there is --pod ", other)


def test_a_container_gets_its_name_from_a_link_that_comes_after_it(cgroups, record, tmp_path):
    ids = {"app-1": "a" * 64, "side-car": "b" * 64, "": "c" * 64}
    groups = [cgroups(f"kubepods/pod{UID}/{one}") for one in ids.values()]
    (tmp_path / f"log/pods/shop_web-0_{UID}").mkdir(parents=True)
    (tmp_path / "log/containers").mkdir()
    store = tmp_path / "history"
    recording = record("-F", RATE, "--cgroup", groups[0].parent, "--store", store,
                       prefix=with_logs(tmp_path))
    for cgroup in groups:
        run_in(cgroup, SPLIT, "0.2")
    # The kubelet cuts the id of a name that is too long.
    for name in f"web-0_shop_app-1-{'a' * 64}.log", f"web-0_shop_side-car-{'b' * 40}.log", "_-.log":
        (tmp_path / "log/containers" / name).symlink_to("nowhere")
    run_in(groups[0], SPLIT, "0.5")
    recording.stop()
    (segment,) = store.glob("*.pb.gz")
    assert Pprof(segment.read_bytes()).label_values["container_name"] == {"app-1", "side-car"}


def test_a_guests_unit_does_not_pass_for_the_hosts(cgroups, record, tmp_path):
    unit = f"cprof-test-{os.getpid()}.service"
    own, guest = cgroups(unit), cgroups(f"lxc.payload.web1/system.slice/{unit}")
    of_host, of_guest = (record("-F", RATE, "--unit", unit, *args, "--by", "unit")
                         for args in ([], ["--container", "web1"]))
    both = record("-F", RATE, "--cgroup", own.parent, "--store", tmp_path)
    run_in(own, SPLIT, "0.2")
    run_in(guest, workload("paths"), "0.2")
    both.stop()
    result = of_host.stop()
    assert roots(result.profile) == {unit} and "add --container web1" in result.err
    assert roots(of_guest.stop().profile) == {f"web1/{unit}"}

    def programs(*args):
        return roots(cprof("report", "--store", tmp_path, *args).profile) & {"split", "paths"}

    assert programs("--unit", unit) == {"split"}
    assert programs("--container", "web1") == programs("--unit", f"web1/{unit}") == {"paths"}
    assert programs("--container", "web1", "--unit", unit) == {"paths"}
    cprof("report", "--store", tmp_path, "--container", "web", status=1).assert_error(1, "'web1'")


@pytest.mark.host_only
def test_inside_a_guest_its_units_are_the_hosts(cgroups, spawn, record):
    unit = f"cprof-test-{os.getpid()}.service"
    inner = cgroups(f"lxc.payload.web1/{unit}")
    remount = ("umount -a -t cgroup2 && mount -t cgroup2 none /mnt && exec \"$@\"")
    recording = record("-F", RATE, "--unit", unit, "--by", "unit", prefix=[
        "sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', inner.parent,
        "unshare", "-mC", "sh", "-c", remount, "sh"])
    run_in(inner, SPLIT, "0.2")
    assert roots(recording.stop().profile) == {unit}
