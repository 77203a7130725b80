"""A bad program file or cache file costs at most that file's names, and never a sample."""

import os
import signal
import struct
import sys

import pytest

from faults import serve_by_fuse
from harness import RATE, workload
from native import ROUND_SAMPLES, attach, copy, hottest, ready, run, work

pytestmark = pytest.mark.host_only
SECTION_HEADER_SIZE, SYMTAB = 64, 2


def section_headers(image):
    start, count = struct.unpack_from("<Q12xH", image, 40)
    return range(start, start + count * SECTION_HEADER_SIZE, SECTION_HEADER_SIZE)


def symbol_table_header(image):
    return next(at for at in section_headers(image) if image[at + 4] == SYMTAB)


def cut(image):
    del image[section_headers(image).start - 100:]


def corrupt(image):
    start, size = struct.unpack_from("<QQ", image, symbol_table_header(image) + 24)
    image[start:start + size] = b"\xee" * size


def enormous(image):
    """The symbols' names claim a terabyte, and the file is given that size."""
    link, = struct.unpack_from("<I", image, symbol_table_header(image) + 40)
    struct.pack_into("<Q", image, section_headers(image)[link] + 32, 1 << 40)
    return (1 << 40) + len(image)


@pytest.mark.parametrize("damage", [cut, corrupt, enormous])
def test_a_damaged_program_costs_its_names_and_one_warning(tmp_path, damage):
    program = copy("named", tmp_path / "damaged")
    image = bytearray(program.read_bytes())
    size = damage(image)
    program.write_bytes(image)
    os.truncate(program, size or len(image))
    result = run("sh", "-c", '"$0"; "$0"; "$1"', program, workload("named-other"))
    assert result.err.count(f"{program} is") == 1
    assert result.profile.of("damaged").total > ROUND_SAMPLES
    assert hottest(result.profile.of("damaged")).startswith("damaged@0x")
    assert hottest(result.profile.of("named-other")) == "hot_two"


def test_a_file_that_keeps_changing_costs_no_sample(spawn, tmp_path):
    """Run by the loader, a program is not guarded against writes. Only its names change here."""
    program = copy("named", tmp_path / "changing")
    image = program.read_bytes()
    loader = image[image.index(b"/lib"):].split(b"\0")[0].decode()
    spawn(sys.executable, "-c", f"""if True:
        import itertools, os
        file = os.open({str(program)!r}, os.O_WRONLY)
        for name in itertools.cycle([b"hot_1st", b"hot_2nd"]):
            os.pwrite(file, name, {image.rindex(b"hot_one")})""")
    profile = run(loader, program).profile
    assert profile.total > ROUND_SAMPLES / 2
    assert hottest(profile).startswith(("hot_", "changing@0x", "0x"))


def test_a_file_system_that_stops_answering_costs_only_its_own_names(spawn, record, tmp_path):
    server, enter = serve_by_fuse(spawn, tmp_path, workload("named"))
    hung = [ready(spawn(*enter, tmp_path / "program")) for _ in range(3)]
    for process in hung:
        work(process)
    sound = ready(spawn(workload("named-other")))
    server.send_signal(signal.SIGSTOP)
    try:
        recording = record("-U", "-F", RATE, "--pid", ",".join(str(p.pid) for p in [*hung, sound]))
        for process in [*hung, sound]:
            work(process)
        profile = recording.stop().profile
    finally:
        server.kill()
    assert profile.of("program").total > 1.5 * ROUND_SAMPLES
    assert hottest(profile.of("named-other")) == "hot_two"


def indexes(cache):
    return {path.name: path.stat().st_ino for path in cache.glob("*.index")}


def test_the_cache_is_kept_between_runs_and_rebuilt_when_damaged(spawn, record, tmp_path):
    process = ready(spawn(workload("named")))

    def profile_and_list():
        assert hottest(attach(record, process, "--cache-dir", tmp_path).profile) == "hot_one"
        return indexes(tmp_path)

    first = profile_and_list()
    assert first and first.items() <= profile_and_list().items()
    index, = (path for path in tmp_path.glob("*.index") if b"hot_one" in path.read_bytes())
    sound = index.read_bytes()
    for damaged in sound.replace(b"hot_one", b"hot_bad"), sound[:len(sound) // 2]:
        index.write_bytes(damaged)
        profile_and_list()
        assert index.read_bytes() == sound


def test_a_cache_that_others_can_write_is_left_alone(tmp_path):
    tmp_path.chmod(0o777)
    result = run(workload("named"), options=["--cache-dir", tmp_path])
    assert hottest(result.profile) == "hot_one"
    assert "without a cache" in result.err and not indexes(tmp_path)
