"""cprof keeps neither a mount nor its device busy, and a file's names outlast its mount."""

import contextlib
import os
import signal
import time
from pathlib import Path

import pytest

from faults import BUSY_NODE, NODE, Mounts, stop_indexer
from harness import RATE, wait_until, workload
from native import copy, hottest, ready, shell, split_debug, work

pytestmark = pytest.mark.host_only


def joining(cgroup):
    return ["sh", "-c", f'echo $$ >{cgroup}/cgroup.procs; exec "$@"', "sh"]


def make_large(program):
    """Large files wait for each other."""
    os.truncate(program, 9 << 20)
    return program


@pytest.fixture(params=["tmpfs", "ext4"])
def volume(request, spawn, tmp_path):
    """A namespace with a file system at `mounted`, and its device if it has one."""
    mounts, device = Mounts(spawn), None
    (tmp_path / "mounted").mkdir()
    if request.param == "ext4":
        device = shell("/sbin/mkfs.ext4 -q image 400M >&2; /sbin/losetup -f --show image",
                       tmp_path).strip()
        request.addfinalizer(lambda: shell(f"/sbin/losetup -d {device}", "/"))
    mounts.run("mount", "-t", request.param, device or "none", tmp_path / "mounted")
    return mounts, device


def test_umount_works_while_one_file_is_indexed_and_another_waits(spawn, record, cgroups, tmp_path,
                                                                  volume):
    mounts, device = volume
    folder, cgroup = tmp_path / "mounted", cgroups("programs")
    join = [*joining(cgroup), *mounts.enter]
    mounts.run("cp", NODE, folder / "node")
    mounts.run("cp", make_large(copy("named", tmp_path / "waiting")), folder)
    recording = record("-U", "-F", RATE, "--cgroup", cgroup, "--cache-dir", "none")
    node = spawn(*join, folder / "node", *BUSY_NODE)
    sandbox = stop_indexer(recording)
    try:
        node.kill()
        node.wait()
        waiting = ready(spawn(*join, folder / "waiting"))
        for _ in range(3):
            work(waiting)
        waiting.kill()
        waiting.wait()
        mounts.run("umount", folder)
        if device:
            os.close(os.open(device, os.O_EXCL))
    finally:
        os.kill(sandbox, signal.SIGCONT)
    profile = recording.stop().profile
    assert hottest(profile.of("waiting")) == "hot_one"
    assert profile.of("node").share(lambda entry: entry.complete) > 0.9


def test_copies_that_wait_keep_to_their_budget(spawn, record, tmp_path):
    """Each container's files are on a device of their own, and all are first seen at once."""
    def copies():
        with contextlib.suppress(OSError):
            return {(status := fd.stat()).st_ino: status.st_blocks * 512
                    for fd in Path(f"/proc/{recording.process.pid}/fd").iterdir()
                    if "cprof-copy" in os.readlink(fd)}
        return {}

    def copied_bytes():
        """One look can see both a copy that is then closed, and the one that takes its place."""
        first, second = copies(), copies()
        return sum(size for inode, size in first.items() if inode in second)

    mounts, processes = Mounts(spawn), []
    for number in range(6):
        (folder := tmp_path / str(number)).mkdir()
        mounts.run("mount", "-t", "tmpfs", "none", folder)
        mounts.run("cp", NODE, folder / "node")
        processes.append(spawn(*mounts.enter, folder / "node", "-e",
                               "console.log('ready'); process.stdin.resume()"))
    pids = ",".join(str(ready(process).pid) for process in processes)
    recording, most = record("--mode", "offcpu", "-d", "100ms", "--pid", pids), 0
    while recording.process.poll() is None:
        most = max(most, copied_bytes())
        time.sleep(0.01)
    assert 0 < most <= 192 << 20
    assert recording.wait().profile.share(lambda entry: entry.complete) > 0.95


def test_a_short_programs_libraries_are_opened_before_a_stack_needs_them(spawn, record, cgroups,
                                                                         tmp_path):
    mounts, folder, cgroup = Mounts(spawn), tmp_path / "mounted", cgroups("programs")
    folder.mkdir()
    mounts.run("mount", "-t", "tmpfs", "none", folder)
    mounts.run("cp", workload("named"), workload("libturn.so"), folder)
    recording = record("-U", "-F", RATE, "--cgroup", cgroup, "--cache-dir", tmp_path / "cache")
    work(ready(spawn(*joining(cgroup), *mounts.enter, "env", f"LD_PRELOAD={folder}/libturn.so",
                     folder / "named")))
    wait_until(lambda: any(b"first_work" in index.read_bytes()
                           for index in (tmp_path / "cache").glob("*.index")), "its index")
    assert not recording.stop().profile.under("first_work")


def test_a_debug_file_on_such_a_mount_gives_its_names(spawn, record, tmp_path, volume):
    mounts, _ = volume
    program = copy("named", tmp_path / "program")
    split_debug(program, tmp_path / "program.debug")
    mounts.run("cp", program, tmp_path / "program.debug", tmp_path / "mounted")
    process = ready(spawn(*mounts.enter, tmp_path / "mounted/program"))
    recording = record("-U", "-F", RATE, "--lines", "--pid", process.pid, "--cache-dir", "none")
    work(process)
    assert any("named.c" in frame for frame in recording.stop().profile.under("hot_one")[0].frames)


def test_a_program_that_cp_overwrites_while_it_waits_lends_no_names(spawn, record, cgroups,
                                                                    tmp_path):
    cgroup = cgroups("programs")
    join = joining(cgroup)
    program, other = make_large(copy("named", tmp_path / "program")), tmp_path / "other"
    other.write_bytes(program.read_bytes().replace(b"hot_one", b"hot_new"))
    shell("touch -d '1 hour ago' program; touch -r program other", tmp_path)
    recording = record("-U", "-F", RATE, "--cgroup", cgroup, "--cache-dir", "none")
    node = spawn(*join, NODE, *BUSY_NODE)
    sandbox = stop_indexer(recording)
    try:
        node.kill()
        process = ready(spawn(*join, program))
        work(process)
        process.kill()
        process.wait()
        shell("cp --preserve=timestamps other program", tmp_path)
    finally:
        os.kill(sandbox, signal.SIGCONT)
    result = recording.stop()
    assert result.profile.of("program").total and not result.profile.under("hot_new")
