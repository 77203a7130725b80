"""--cpus: what runs on other CPUs is not profiled, but what it maps there is known."""

import os

import pytest

from harness import RATE, cprof, workload

WORK = {"cpu": ("split", [0.3]), "offcpu": ("waiter", ["nap", 0.3])}


@pytest.fixture(name="two_cpus")
def find_two_cpus():
    if os.cpu_count() < 2:
        pytest.skip("this machine has one CPU")
    return 0, 1


@pytest.mark.parametrize("mode", WORK)
def test_only_the_chosen_cpus_are_profiled(mode, two_cpus, tmp_path):
    program, arguments = WORK[mode]
    script = ""
    for cpu in two_cpus:
        (tmp_path / f"on-{cpu}").symlink_to(workload(program))
        script += f"taskset -c {cpu} ./on-{cpu} {' '.join(map(str, arguments))};"
    profile = cprof("--mode", mode, "-F", RATE, "--cpus", 1, "--", "sh", "-c", script,
                    cwd=tmp_path).profile
    assert profile.of("on-1").under("main") and not profile.of("on-0")


@pytest.mark.host_only
def test_a_target_on_other_cpus_is_not_called_idle(two_cpus):
    result = cprof("--cpus", 1, "--", workload("split"), 0.1, prefix=["taskset", "-c", "0"])
    assert "did not run on the CPUs of --cpus" in result.err and "offcpu" not in result.err


def test_a_wait_that_had_begun_counts_by_the_cpu_that_it_left(two_cpus, spawn):
    targets = [spawn("taskset", "-c", cpu, workload("waiter"), "hang") for cpu in two_cpus]
    assert [target.stdout.readline() for target in targets] == ["hanging\n"] * 2
    for target, is_chosen in zip(targets, [False, True]):
        profile = cprof("--mode", "offcpu", "--cpus", 1, "-d", 0.3, "--pid", target.pid).profile
        assert bool(profile.under("hang")) == is_chosen


def test_a_program_that_started_on_another_cpu_has_its_names_after_it_is_gone(two_cpus):
    # cprof is stopped meanwhile, so it can't read the mappings from /proc.
    script = f"kill -STOP $PPID; taskset -c 0 {workload('hop')} 1; kill -CONT $PPID"
    profile = cprof("-F", RATE, "-U", "--cpus", 1, "--", "sh", "-c", script).profile.of("hop")
    assert profile.under("after_the_hop").under("main") and not profile.under("before_the_hop")


@pytest.mark.host_only
def test_cpus_that_are_not_there_are_pointed_out():
    cprof("--cpus", "1-0", "--", "true", status=2).assert_error(2, "--cpus", "0-3,8")
    cprof("--cpus", "8190-8191", "--", "true", status=125).assert_error(125, "8190-8191 is online")
    assert "CPU 8191 of --cpus is not online" in cprof("--cpus", "0,8191", "--", "true").err
