"""Names from separate debug files, and who may supply them."""

import os

import pytest

from harness import RATE, wait_until
from native import build_id, copy, hottest, ready, run, shell, split_debug, work

pytestmark = pytest.mark.host_only
ALICE, MALLORY = 61001, 61002

# Runs a command with the folder ./debug as its /usr/lib/debug.
WITH_DEBUG_ROOT = ["unshare", "-m", "sh", "-c",
                   'mount --bind debug /usr/lib/debug && exec "$@"', "-"]


@pytest.fixture
def program(tmp_path):
    """A stripped program, whose debug file is kept/program.debug, where nobody looks."""
    split_debug(copy("named", tmp_path / "program"), tmp_path / "kept" / "program.debug")
    return tmp_path / "program"


def install(program, place, owner=0, mode=0o644):
    path = program.parent / place
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes((program.parent / "kept" / "program.debug").read_bytes())
    path.chmod(mode)
    os.chown(path, owner, owner)


def is_named(program, *before, **more):
    leaf = hottest(run(*before, program, cwd=program.parent, **more).profile)
    assert leaf == "hot_one" or leaf.startswith("program@0x")
    return leaf == "hot_one"


def test_a_debug_file_that_is_installed_between_runs_is_noticed(program):
    assert not is_named(program)
    install(program, "program.debug")
    assert is_named(program)


def test_a_debug_file_that_is_installed_during_a_run_is_noticed(program, spawn, record):
    process = ready(spawn(program))
    recording = record("-U", "-F", RATE, "-i", "200ms", "--pid", process.pid)

    def shows(test):
        work(process)
        return any(test(hottest(interval)) for interval in recording.so_far() if interval)

    wait_until(lambda: shows(lambda leaf: leaf.startswith("program@0x")))
    install(program, ".debug/program.debug")
    wait_until(lambda: shows(lambda leaf: leaf == "hot_one"), "the names")


@pytest.mark.parametrize("by", ["build_id", "link"])
@pytest.mark.parametrize("root", ["process", "host"])
def test_usr_lib_debug_in_either_root(program, by, root):
    digits = build_id(program)
    install(program, f"debug/.build-id/{digits[:2]}/{digits[2:]}.debug" if by == "build_id"
            else f"debug{program}.debug")
    if root == "process":
        assert is_named(program, *WITH_DEBUG_ROOT)
    else:
        hide = 'mount -t tmpfs none /usr/lib/debug && exec "$0"'
        assert is_named(program, "unshare", "-m", "sh", "-c", hide, prefix=WITH_DEBUG_ROOT)


def test_another_build_s_debug_file_costs_a_warning_and_gives_no_name(program, tmp_path):
    split_debug(copy("named-other", tmp_path / "other"), tmp_path / "program.debug")
    result = run(program)
    assert hottest(result.profile).startswith("program@0x")
    assert result.err.count("another build") == 1


def test_the_debuginfod_cache_of_the_user_who_ran_sudo(program, tmp_path):
    install(program, f"home/.cache/debuginfod_client/{build_id(program)}/debuginfo", ALICE, 0o400)
    sudo = {**os.environ, "SUDO_UID": str(ALICE), "SUDO_HOME": str(tmp_path / "home")}
    assert is_named(program, env=sudo)
    assert not is_named(program, env={**sudo, "SUDO_UID": str(MALLORY)})


def test_a_debug_file_counts_only_from_root_or_the_program_s_owner(program):
    os.chown(program, ALICE, ALICE)
    for owner in MALLORY, ALICE, 0:
        install(program, "program.debug", owner)
        assert is_named(program) == (owner != MALLORY)


def test_a_debug_file_that_the_program_s_owner_cannot_read_is_not_used(program, tmp_path):
    os.chown(program, MALLORY, MALLORY)
    install(program, ".debug/program.debug", mode=0o600)
    install(program, "closed/secret")
    (tmp_path / "closed").chmod(0o700)
    (tmp_path / "program.debug").symlink_to("closed/secret")
    assert not is_named(program)


def test_a_stripped_file_that_still_names_its_dwz_file_gets_no_warning(tmp_path):
    """Debian's packages are like that."""
    (tmp_path / "link").write_bytes(b"/usr/lib/debug/.dwz/common.debug\0" + bytes(range(20)))
    program = copy("named-stripped", tmp_path / "program")
    shell("objcopy --add-section .gnu_debugaltlink=link program", tmp_path)
    assert "warning" not in run(program, options=["--lines"]).err


def test_mini_debug_info(program):
    shell("objcopy -S --keep-symbol=hot_one kept/program.debug mini && xz mini &&"
          "objcopy --add-section .gnu_debugdata=mini.xz program", program.parent)
    assert is_named(program)


@pytest.mark.parametrize("packer", ["none", "zstd"])
def test_lines_come_from_the_debug_file(program, packer):
    shell(f"objcopy --compress-debug-sections={packer} kept/program.debug && objcopy -R "
          ".gnu_debuglink --add-gnu-debuglink=kept/program.debug program", program.parent)
    install(program, "program.debug")
    assert hottest(run(program, options=["--lines"]).profile).startswith("[inlined] spin@")
