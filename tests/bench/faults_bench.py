"""How often umount succeeds right after a short program, and how soon names are back after a fault.

cprof runs at the service's rate, on processes of this benchmark's own. SCENE in the environment
picks one kind: unmounts, kills, stall or wedge.
"""

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "integration"))

import faults  # noqa: E402
from harness import PATIENCE, Recording, say, wait_until, workload  # noqa: E402

UNMOUNTS = 100
CLONE_NEWNS = 0x20000
SERVICE = ["-F", 19, "-U"]
libc = ctypes.CDLL(None)


@contextlib.contextmanager
def scene():
    """Gives a folder, and a function that starts processes which end with the scene."""
    with contextlib.ExitStack() as stack:
        def spawn(*command, **options):
            options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True,
                       "bufsize": 1, **options}
            process = subprocess.Popen([str(word) for word in command], **options)
            stack.callback(process.wait)
            stack.callback(process.kill)
            return process

        yield Path(stack.enter_context(tempfile.TemporaryDirectory())), spawn


def unmounts(folder, spawn):
    """Every other program is node. Each is a new file, so each is indexed."""
    shell = spawn("sh")
    recording = Recording(spawn, [*SERVICE, "-i", "10s", "--children", "--pid", shell.pid,
                                  "--cache-dir", folder / "cache"])
    (mount := folder / "mounted").mkdir()
    programs = [(faults.NODE, "-e 'for (;;);'"), (workload("split"), "9")]
    busy = 0
    for number in range(UNMOUNTS):
        path, arguments = programs[number % 2]
        subprocess.run(f"mount -t tmpfs none {mount} && cp {path} {mount}/p{number}", shell=True,
                       check=True)
        print(f"timeout --foreground -s KILL 0.1 {mount}/p{number} {arguments}; echo",
              file=shell.stdin)
        shell.stdout.readline()
        busy += libc.umount(bytes(mount)) != 0
        wait_until(lambda: not mount.is_mount() or not libc.umount(bytes(mount)))
        time.sleep(0 if number % 2 else 1.5)
    profile = recording.stop().profile
    runs = [profile.of(f"p{number}") for number in range(UNMOUNTS)]
    unnamed = sum(any(frame.startswith(f"p{number}@") and "+" not in frame
                      for entry in run for frame in entry.frames)
                  for number, run in enumerate(runs))
    print(f"umount right after a program of 100 ms: {UNMOUNTS - busy} of {UNMOUNTS} succeed; "
          f"of {sum(map(bool, runs))} programs with samples, {unnamed} lack their names")


def time_recovery(title, recording, comm=None):
    """From the fault's end to the end of the first interval whose stacks are all whole."""
    start, before = time.monotonic(), len(recording.so_far())

    def is_whole(interval):
        return interval.total and interval.share(
            lambda entry: entry.complete and "0x" not in entry.names[-1]) == 1

    wait_until(lambda: any(is_whole(one.of(comm) if comm else one)
                           for one in recording.so_far()[before:]))
    print(f"{title}: whole again after {time.monotonic() - start:.1f} s")


def kills(folder, spawn, helper, seconds):
    node = spawn(faults.NODE, *faults.BUSY_NODE)
    recording = Recording(spawn, [*SERVICE, "-i", "1s", "--pid", node.pid, "--cache-dir", folder])
    wait_until(lambda: faults.signal_indexer(recording.process.pid, signal.SIGKILL, helper))
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        faults.signal_indexer(recording.process.pid, signal.SIGKILL, helper)
        time.sleep(0.01)
    time_recovery(f"{helper} killed " + (f"for {seconds} s" if seconds else "once"), recording)


def stall(folder, spawn, mode, seconds):
    program = workload("split" if mode == "cpu" else "named")
    server, enter = faults.serve_by_fuse(spawn, folder, program)
    process = spawn(*enter, folder / "program", PATIENCE)
    time.sleep(1)
    server.send_signal(signal.SIGSTOP)
    recording = Recording(spawn, [*SERVICE, "--mode", mode, "-i", "1s", "--pid", process.pid])
    time.sleep(seconds)
    server.send_signal(signal.SIGCONT)
    time_recovery(f"a file system stalls for {seconds} s, in mode {mode}", recording)


def wedge(folder, spawn, mode, seconds):
    server, enter = faults.serve_by_fuse(spawn, folder, workload("named"))
    process = spawn(*enter, workload("wedge"), folder / "program")
    process.stdout.readline()
    server.send_signal(signal.SIGSTOP)
    say(process)
    time.sleep(0.2)
    recording = Recording(spawn, [*SERVICE, "--mode", mode, "-i", "1s", "--pid", process.pid])
    time.sleep(seconds)
    server.send_signal(signal.SIGCONT)
    time_recovery(f"/proc/PID/maps hangs for {seconds} s, in mode {mode}", recording)


def main():
    assert libc.unshare(CLONE_NEWNS) == 0, "this takes root"
    subprocess.run(["mount", "--make-rprivate", "/"], check=True)
    scenes = [(unmounts,), (kills, "cprof-sandbox", 0), (kills, "cprof-worker", 0),
              (kills, "cprof-sandbox", 30), (stall, "cpu", 7), (stall, "cpu", 60),
              (stall, "offcpu", 7), (wedge, "cpu", 7), (wedge, "offcpu", 7)]
    for stage, *arguments in scenes:
        if os.environ.get("SCENE", stage.__name__) == stage.__name__:
            with scene() as (folder, spawn):
                stage(folder, spawn, *arguments)


if __name__ == "__main__":
    main()
