"""Fork, exec, dlopen and reused pids never give one program another's frames."""

import signal

import pytest

from harness import RATE, cprof, printed, read_metrics, say, workload

LIBRARIES = [workload("libturn.so"), workload("libturn-other.so")]


def misnamed(profile):
    return (profile.under("with_first").under("second_work").total +
            profile.under("with_second").under("first_work").total)


def test_an_exec_gives_a_process_new_names():
    # With no randomisation, both programs have their code at the same addresses.
    script = f"i=0; while [ $i -lt 5000 ]; do i=$((i+1)); done; exec {workload('split')} 0.3"
    profile = cprof("-F", RATE, "-U", "--", "setarch", "-R", "sh", "-c", script).profile
    assert profile.of("split").under("main")
    assert not profile.of("sh").under("burn")
    assert not any("dash@" in frame for entry in profile.of("split") for frame in entry.frames)


def test_a_reused_pid_is_a_new_process():
    script = "; ".join(f"{workload('with_pid')} 9000 setarch -R {workload(name)} 0.15"
                       for name in ["split", "paths"] * 2)
    profile = cprof("-F", RATE, "-U", "--by", "pid", "--", "sh", "-c", script + "; true",
                    prefix=["unshare", "-pf", "--mount-proc"]).profile
    split, paths = profile.of("split-9000"), profile.of("paths-9000")
    assert split.at("burn") and not split.under("left")
    assert paths.under("left") and not paths.under("burn")
    assert all(entry.complete for entry in split.at("burn") + paths.under("left"))


@pytest.mark.host_only
def test_a_pid_that_is_reused_after_its_target_has_ended_is_not_profiled():
    script = f"""sleep 600 & first=$!; sleep 600 & last=$!; "$@" --pid $first,$last & cprof=$!
        while ! grep -qs perf_event /proc/$cprof/maps; do sleep 0.05; done; sleep 0.3
        kill $first; wait $first
        {workload('with_pid')} $first {workload('split')} 0.3 >/dev/null || exit 9
        kill $last; wait $cprof"""
    result = cprof("-F", RATE, prefix=["unshare", "-pf", "--mount-proc", "sh", "-c", script, "sh"])
    assert not result.profile.of("split")


def test_libraries_that_take_turns_at_one_address_keep_their_own_frames():
    result = cprof("-F", RATE, "-U", "--", workload("turns"), *LIBRARIES, 4, 400000)
    assert printed(result.err, "shared") == 3
    stacks = result.profile.stacks()
    for order in ["first", "second"]:
        right = sum(count for stack, count in stacks.items()
                    if stack[:4] == (f"{order}_work", "take_turn", f"with_{order}", "main"))
        assert right > 0.2 * result.profile.total
    assert misnamed(result.profile) == 0


def test_code_that_is_replaced_while_cprof_is_stopped_is_lost_rather_than_misnamed(
        spawn, record, tmp_path):
    # One library twice: the stacks are the same to BPF, and only the names differ.
    renamed = tmp_path / "librenamed.so"
    with open(LIBRARIES[0], "rb") as library:
        renamed.write_bytes(library.read().replace(b"first_work", b"other_work"))
    target = spawn(workload("turns"), LIBRARIES[0], renamed, 3, 700000, "wait")
    recording = record("-F", RATE, "-U", "--metrics", tmp_path / "metrics", "--pid", target.pid)
    say(target, "turn")
    assert target.stdout.readline() == "turn\n"
    recording.process.send_signal(signal.SIGSTOP)
    say(target)
    assert target.stdout.readline() == "turn\n"
    recording.process.send_signal(signal.SIGCONT)
    profile, metrics = recording.stop().profile, read_metrics(tmp_path / "metrics")
    assert not profile.under("with_second").under("first_work")
    assert metrics['cprof_samples_lost_total{cause="stale_mappings"}'] > 0
    assert profile.total == metrics["cprof_samples_taken_total"]
