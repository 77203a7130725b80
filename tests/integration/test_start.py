"""A run that starts with a warm cache does no more than it must."""

from pathlib import Path

import pytest

from bpf_maps import map_sizes
from harness import RATE, cprof, gather, wait_until, workload

KERNEL_TYPES = "/sys/kernel/btf/vmlinux"
BOOT_ID = "/proc/sys/kernel/random/boot_id"


@pytest.fixture
def profile(spawn, tmp_path):
    """Profiles a native program. `replaced` gives files of the host another text for that run."""
    program = spawn(workload("deep"))

    def run(replaced=None, status=0):
        mounts = ""
        for path, text in (replaced or {}).items():
            (tmp_path / Path(path).name).write_text(text)
            mounts += f"mount --bind {tmp_path / Path(path).name} {path} && "
        return cprof("-p", program.pid, "-F", RATE, "-d", "0.3", "--cache-dir", tmp_path / "cache",
                     prefix=["unshare", "-m", "sh", "-c", mounts + 'exec "$@"', "sh"],
                     status=status)
    return run


def test_the_kernels_types_are_read_once_in_a_boot(profile):
    profile({KERNEL_TYPES: "junk"}, status=1)
    profile()
    gather(lambda: profile({KERNEL_TYPES: "junk"}).profile.under("main"), bool)
    profile({KERNEL_TYPES: "junk", BOOT_ID: "another boot\n"}, status=1)


@pytest.mark.host_only
def test_damaged_types_in_the_cache_are_made_again(profile, tmp_path):
    profile()
    cached = tmp_path / "cache/kernel-types"
    sound = cached.read_bytes()
    swapped = sound.replace(b"\0tgid\0", b"\0xgid\0")
    assert swapped != sound
    for damaged in swapped, sound[:len(sound) // 2], b"":
        cached.write_bytes(damaged)
        assert profile().profile.under("main")
        assert cached.read_bytes() == sound


@pytest.mark.host_only
def test_python_is_read_in_a_process_that_began_as_another_program(spawn, record, tmp_path):
    go = tmp_path / "go"
    program = spawn("perl", "-e", f"1 until -e '{go}'; exec @ARGV", "/usr/bin/python3", "-c",
                    "while True: pass")
    recording = record("-p", program.pid, "-F", RATE, "-i", "100ms")
    wait_until(lambda: any(one.of("perl") for one in recording.so_far()), "the first program")
    assert len(recording.verified_instructions()) == 1
    go.touch()
    wait_until(lambda: any("<module>" in name for one in recording.so_far() for entry in one
                           for name in entry.names), "Python's frames")
    # That took a second build, but none of those for JIT code.
    assert len(recording.verified_instructions()) == 2
    assert "sites" not in map_sizes(recording.process.pid)
