"""cprof keeps neither a mount nor its device busy, and a file's names outlast its mount."""

import os
import signal

import pytest

from faults import BUSY_NODE, NODE, Mounts, stop_indexer
from harness import RATE
from native import copy, hottest, ready, shell, split_debug, work

pytestmark = pytest.mark.host_only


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
    join = ["sh", "-c", f'echo $$ >{cgroup}/cgroup.procs; exec "$@"', "sh", *mounts.enter]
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
    join = ["sh", "-c", f'echo $$ >{cgroup}/cgroup.procs; exec "$@"', "sh"]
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
