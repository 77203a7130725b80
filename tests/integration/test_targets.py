"""Each kind of target gets its own samples, and nobody else's."""

import os
import signal
import subprocess

import pytest

from harness import RATE, cprof, printed, say, wait_until, workload

FAMILY = {"in_old_child", "in_new_thread", "in_new_child", "in_orphan"}
CONTAINER = "0123456789abcdef" * 4


def workers(profile):
    return {name for entry in profile for name in entry.names} & FAMILY


@pytest.fixture
def bystander(spawn):
    """A busy process that no test asks for."""
    return spawn("nice", workload("paths"), 600)


def run_in(cgroup, *command):
    subprocess.run(["sh", "-c", 'echo $$ > "$0"/cgroup.procs && exec "$@"', cgroup, *command],
                   check=True, stdout=subprocess.DEVNULL)


@pytest.mark.parametrize("children, expected", [([], {"in_new_thread"}), (["--children"], FAMILY)])
def test_a_pid_takes_later_threads_and_on_request_all_descendants(
        children, expected, spawn, record, bystander):
    family = spawn(workload("family"), 0.15)
    assert family.stdout.readline() == "ready\n"
    recording = record("-F", RATE, "--pid", family.pid, *children)
    say(family)
    profile = recording.wait().profile
    assert workers(profile) == expected
    assert {entry.comm for entry in profile} == {"family"}


def test_several_pids_are_profiled_until_the_last_has_exited(spawn, record):
    first, second = (spawn("sh", "-c", 'read line; exec "$0" 0.2', workload(name))
                     for name in ["split", "paths"])
    recording = record("-F", RATE, "--pid", f"{first.pid},{second.pid}")
    for process in (first, second):
        say(process)
        process.wait()
    profile = recording.wait().profile
    assert profile.of("split").at("burn") and profile.of("paths").under("left")


def test_a_command_is_profiled_with_its_descendants_and_no_sooner_than_its_exec(bystander):
    profile = cprof("-F", RATE, "--", workload("family"), 0.15).profile
    assert workers(profile) == FAMILY
    assert {entry.comm for entry in profile.where(lambda entry: "_start" in entry.names)} == {
        "family"}
    assert not profile.of("paths") and not profile.under("agent_run")


@pytest.mark.host_only
@pytest.mark.parametrize("script, status", [("exit 0", 0), ("exit 7", 7), ("kill -USR1 $$", 138)])
def test_the_commands_status_is_cprofs(script, status):
    cprof("--", "sh", "-c", script, status=status)


@pytest.mark.host_only
def test_a_command_that_cannot_run_has_the_shells_status(tmp_path):
    (tmp_path / "text").write_text("no program")
    cprof("--", "no-such-command", status=None).assert_error(127, "no-such-command", "not found")
    cprof("--", tmp_path / "text", status=None).assert_error(126, "text", "Permission denied")


@pytest.mark.host_only
def test_the_commands_output_keeps_out_of_the_profile(tmp_path):
    shared = cprof("-q", "--", "echo", "hello")
    assert (shared.err, "hello" in shared.out) == ("hello\n", False)
    assert cprof("-q", "-o", tmp_path / "profile", "--", "echo", "hello").out == "hello\n"


@pytest.mark.host_only
def test_a_command_inherits_nothing_of_cprofs():
    script = "grep -E '^Sig(Blk|Ign)' /proc/self/status; ulimit -n; ls /proc/self/fd"
    alone = subprocess.check_output(["sh", "-c", script], text=True)
    assert cprof("-q", "-o", "/dev/null", "--", "sh", "-c", script).out == alone


@pytest.mark.host_only
def test_the_duration_ends_the_profile_and_not_the_command(record):
    recording = record("-d", "200ms", "--", "sh", "-c", "read line; exit 3")
    wait_until(recording.so_far, "the profile")
    assert recording.process.poll() is None
    say(recording.process)
    recording.wait(3)


@pytest.mark.host_only
def test_a_signal_to_cprof_is_passed_on_to_the_command(record):
    assert record("--", "sleep", 600).stop(128 + signal.SIGTERM).intervals


def test_a_cgroup_takes_its_subtree(cgroups, record, bystander):
    inner, sibling = cgroups("target/inner"), cgroups("sibling")
    recording = record("-F", RATE, "--cgroup", inner.parent)
    run_in(inner, workload("split"), "0.2")
    run_in(sibling, workload("paths"), "0.1")
    profile = recording.stop().profile
    assert profile.of("split").at("burn") and not profile.of("paths")


@pytest.mark.host_only
def test_what_is_no_cgroup_is_refused(tmp_path):
    cprof("--cgroup", tmp_path, status=None).assert_error(1, "not a cgroup", "findmnt")
    cprof("--cgroup", tmp_path / "none", status=None).assert_error(1, "can't find", "findmnt")


def test_a_unit_is_followed_across_restarts(cgroups, record, bystander):
    unit = f"cprof-test-{os.getpid()}.service"
    recording = record("-F", RATE, "--unit", unit, "--by", "unit")
    for command in [workload("split"), "0.2"], [workload("places"), "alloca", "0.2"]:
        cgroup = cgroups(unit)
        run_in(cgroup, *command)
        cgroup.rmdir()
    result = recording.stop()
    assert {entry.comm for entry in result.profile} == {unit}
    assert result.profile.at("burn") and result.profile.under("in_alloca")
    assert not result.profile.under("left")
    assert "is not running" in result.err


def test_samples_carry_the_container_even_when_it_is_gone(cgroups, record):
    cgroup = cgroups(f"machine.slice/libpod-{CONTAINER}.scope/container")
    recording = record("-F", RATE, "--cgroup", cgroup.parents[1], "--by", "container")
    run_in(cgroup, workload("split"), "0.1")
    cgroup.rmdir()
    assert {entry.comm for entry in recording.stop().profile} == {CONTAINER[:12]}


def test_in_a_pid_namespace_the_host_is_that_namespace_and_those_below(bystander):
    # The shell becomes cprof, and its child ends it when the work is done.
    script = f"""(while ! grep -qs perf_event /proc/1/maps; do sleep 0.1; done
        {workload('split')} 0.2 & echo direct $! >&2; wait
        unshare -pf {workload('split-static')} 0.2; kill 1) >/dev/null & exec "$@" """
    result = cprof("-F", RATE, "--by", "pid",
                   prefix=["unshare", "-pf", "--mount-proc", "sh", "-c", script, "sh"])
    direct = int(printed(result.err, "direct"))
    roots = {entry.comm for entry in result.profile.at("burn")}
    assert f"split-{direct}" in roots and len(roots) == 2
    assert all(int(root.split("-")[-1]) > 1 for root in roots)
    assert not result.profile.under("left")
