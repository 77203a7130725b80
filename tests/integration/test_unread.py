"""A run whose terminal, or whose reader of messages, stalls or goes away."""

import os
import pty
import signal
import socket
import subprocess
import termios

import pytest

from harness import (PATIENCE, RATE, cprof, cprof_command, printed, say, signal_until_gone,
                     wait_until, workload)

pytestmark = pytest.mark.host_only


@pytest.fixture
def terminal():
    """The side that a user has, and the side that a program has."""
    ours, theirs = pty.openpty()
    with open(ours, "rb", buffering=0) as user, open(theirs, "wb", buffering=0) as program:
        yield user, program


@pytest.fixture
def stalled():
    """The two ends of a socket, such as a journal's, that takes no more until it is read."""
    reader, writer = socket.socketpair()
    with reader, writer:
        with pytest.raises(BlockingIOError):
            while True:
                writer.send(b"\n" * 4096, socket.MSG_DONTWAIT)
        yield reader, writer


def test_a_stopped_terminal_holds_up_only_the_summary(spawn, terminal, tmp_path):
    user, program = terminal
    target, path = spawn(workload("split"), PATIENCE), tmp_path / "out.folded"
    termios.tcflow(program, termios.TCOOFF)
    run = spawn(*cprof_command(["-p", target.pid, "-d", "50ms", "-o", path]), stderr=program)
    wait_until(path.exists, "the profile")
    termios.tcflow(program, termios.TCOON)
    assert run.wait(PATIENCE) == 0
    assert b"samples in" in user.readline()


def test_the_history_goes_on_and_the_warning_comes_later(spawn, stalled, tmp_path):
    reader, writer = stalled
    target, store = spawn(workload("split"), PATIENCE), tmp_path / "history"
    args = ["-p", target.pid, "-F", RATE, "-i", "10ms", "--store", store, "-o", "-"]
    run = spawn(*cprof_command(args), stdout=writer, stderr=writer)
    writer.close()
    totals = set()

    def has_outgrown_the_outputs_queue():
        totals.add(cprof("report", "--store", store, status=None).profile.total)
        return len(totals) > 12

    wait_until(has_outgrown_the_outputs_queue, "the history to grow")
    run.terminate()
    text = reader.makefile().read()
    assert run.wait(PATIENCE) == 0
    assert text.count("the output has fallen behind") == text.count("samples in") == 1


def test_a_signal_after_the_end_gives_up_on_the_summary(spawn, stalled, tmp_path):
    path = tmp_path / "out.folded"
    args = ["-p", spawn("cat").pid, "-d", "10ms", "-o", path]
    run = spawn(*cprof_command(args), stderr=stalled[1])
    wait_until(path.exists, "the profile")
    signal_until_gone(run, signal.SIGTERM)
    assert run.returncode == 0


def test_the_history_gets_the_last_samples_when_the_outputs_reader_goes(spawn, record, tmp_path):
    target = spawn("sh", "-c", 'read line; "$0" 0.3; read line', workload("split"))
    recording = record("-F", RATE, "-i", "1h", "--children", "--pid", target.pid,
                       "--store", tmp_path, "-o", "-", stdout=subprocess.PIPE)
    say(target)
    cpu = printed(target.stdout.readline(), "cpu")
    recording.process.stdout.close()
    assert recording.wait().err == ""
    assert cprof("report", "--store", tmp_path).profile.total > RATE * cpu / 2


def test_a_hangup_reaches_the_command_when_cprof_leads_the_session(spawn, terminal):
    user, program = terminal
    args = ["-o", os.devnull, "--", "sh", "-c", f"echo started; exec sleep {PATIENCE}"]
    run = spawn("env", "--default-signal", "setsid", "--ctty", *cprof_command(args), stdin=program)
    assert run.stdout.readline() == "started\n"
    user.close()
    assert run.wait(PATIENCE) == 128 + signal.SIGHUP
