"""make install, uninstall and static, and what make does about packages."""

import os
import re
import shutil
import subprocess

import pytest

from harness import BUILD, CPROF, PATIENCE, ROOT, Result, workload

pytestmark = pytest.mark.host_only


def run(*command, status=0):
    environment = {name: value for name, value in os.environ.items() if name != "MAKEFLAGS"}
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, cwd="/",
                          env=environment)
    assert done.returncode == status, done.stderr
    return Result(done.returncode, done.stdout, done.stderr)


def make(*words, status=0):
    return run("make", "-C", ROOT, f"BUILD={os.path.relpath(BUILD, ROOT)}", *words, status=status)


def files_below(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


def assert_profiles(program, tmp_path):
    profile = run(program, "--cache-dir", tmp_path / "cache", "--",
                  workload("split"), "0.5").profile
    assert profile.share(lambda entry: entry.complete and "main" in entry.names) > 0.8


def test_install_follows_prefix_and_destdir_and_uninstall_undoes_it(tmp_path):
    stage = tmp_path / "a stage"
    places = f"DESTDIR={stage}", "PREFIX=/opt/x"
    make("install", *places)
    assert files_below(stage) == {"opt/x/lib/sysusers.d/cprof.conf"} | {
        path.format(name) for name in ("cprof", "cprof-push") for path in (
            "etc/{}.conf", "opt/x/bin/{}", "opt/x/lib/systemd/system/{}.service",
            "opt/x/share/man/man1/{}.1", "opt/x/share/bash-completion/completions/{}")}
    unit = (stage / "opt/x/lib/systemd/system/cprof.service").read_text()
    assert "\nExecStart=/opt/x/bin/cprof --config /etc/cprof.conf\n" in unit
    assert_profiles(stage / "opt/x/bin/cprof", tmp_path)
    make("uninstall", *places)
    assert not files_below(stage)


def test_changed_settings_survive_install_and_uninstall(tmp_path):
    settings = tmp_path / "etc/cprof.conf"
    settings.parent.mkdir()
    settings.write_text("frequency = 7\n")
    make("install", f"DESTDIR={tmp_path}")
    make("uninstall", f"DESTDIR={tmp_path}")
    assert files_below(tmp_path) == {"etc/cprof.conf"}
    assert settings.read_text() == "frequency = 7\n"


@pytest.mark.parametrize("program", ["cprof", "cprof-push"])
def test_each_setting_in_the_shipped_file_is_an_option(program):
    names = re.findall(r"^#?([a-z-]+) = ", (ROOT / f"systemd/{program}.conf").read_text(), re.M)
    options = re.findall(r"--([a-z-]+)", run(BUILD / program, "--help").out)
    assert names and set(names) <= set(options)


def test_static_program_needs_no_library_and_profiles(tmp_path):
    make("static")
    program = shutil.copy(BUILD / "static/cprof", tmp_path)
    assert not re.search("NEEDED|INTERP", run("readelf", "-ld", program).out)
    assert_profiles(program, tmp_path)


def test_the_privileged_program_is_hardened_and_has_no_network_library():
    headers = run("readelf", "-Wld", CPROF).out
    assert re.search(r"FLAGS_1.* NOW PIE", headers) and "GNU_RELRO" in headers
    assert re.search(r"GNU_STACK.* RW ", headers)
    assert "libbpf" in headers and "curl" not in run("ldd", CPROF).out


def test_plain_make_names_a_missing_package_and_builds_nothing(tmp_path):
    result = make(f"BUILD={tmp_path}", "CLANG=no-such-clang", status=2)
    assert re.search(r"Packages are missing.* clang$", result.err, re.M)
    assert not files_below(tmp_path)
