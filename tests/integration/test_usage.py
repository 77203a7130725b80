"""The command line, files of settings, the manual and completion."""

import os
import re
import subprocess

import pytest

from harness import BUILD, CPROF, ROOT, cprof, workload

pytestmark = pytest.mark.host_only

# Should a wrong command line be taken after all, it has no host to profile.
ALONE = ("unshare", "--pid", "--fork", "--kill-child", "--mount-proc")
VERBS = ("record", "report", "diff", "timeline", "explain", "top", "doctor")


@pytest.mark.parametrize("args, words", [
    ("--frequncy 9", ["--frequncy", "did you mean --frequency"]),
    ("--freq=9", ["did you mean --frequency"]),
    ("-output x", ["did you mean --output"]),
    ("-z", ["'-z'", "--help"]),
    ("reprot", ["did you mean 'cprof report'"]),
    ("sleep 1", ["'sleep'", "put --"]),
    ("812", ["--pid"]),
    ("-d 1 sleep 1", ["'sleep'", "put --"]),
    ("-d 1 --", ["command"]),
    ("-F", ["--frequency", "needs a value"]),
    ("-F 0", ["'0'", "at least 1"]),
    ("-F 9x", ["'9x'", "whole number"]),
    ("-F -5", ["'-5'"]),
    ("-F 99999999999999999999", ["at most"]),
    ("-F x -- true", ["'x'"]),
    ("-d soon", ["--duration", "'soon'", "1h30m"]),
    ("-d 0", ["at least"]),
    ("-i 1us", ["--interval", "at least 10ms"]),
    ("--store x --retain-size big", ["--retain-size", "512M"]),
    ("-p 1,x", ["--pid", "'1,x'"]),
    ("-p 0", ["--pid"]),
    ("-p 4294967297", ["--pid"]),
    ("-p ,", ["--pid"]),
    ("-f svg", ["'svg'", "bpftrace", "folded", "pprof", "html", "top"]),
    ("--mode wall", ["cpu, offcpu, lock"]),
    ("--unit a/b", ["--unit"]),
    ("--unit a --unit b", ["twice"]),
    ("-U -K", ["--user-only", "--kernel-only"]),
    ("-p 1 --cgroup /x", ["--pid", "--cgroup"]),
    ("-p 1 -- true", ["--pid", "command"]),
    ("--children", ["--children", "--pid"]),
    ("--exact-waits", ["--mode"]),
    ("--mode lock --idle", ["--idle"]),
    ("--retain 1d", ["--store"]),
    ("--by site", ["--mode lock"]),
    ("--mode lock --by object -f folded", ["-f top"]),
    ("report --since noonish", ["'noonish'", "14:05"]),
    ("report --since 1h --until 2h", ["earlier time first"]),
    ("report --since 1h file", ["--store"]),
    ("report --grep (", ["("]),
    ("report -F 9", ["cprof report --help"]),
    ("diff one", ["BEFORE and AFTER"]),
    ("diff - -", ["standard input"]),
    ("diff 1h..later 1h..now", ["'later'"]),
    ("diff -f pprof 2h..1h 1h..now", ["top, json, folded or html"]),
    ("diff --fail-above -1 a b", ["--fail-above", "2.5%"]),
    ("diff --fail-above 1e3 a b", ["--fail-above"]),
    ("diff --fail-above .% a b", ["--fail-above"]),
    ("doctor 812", ["'812'", "cprof doctor --help"]),
])
def test_wrong_usage_gets_one_line_and_status_2(args, words, tmp_path):
    result = cprof(*args.split(), status=2, prefix=ALONE, cwd=tmp_path)
    result.assert_error(2, *words)
    assert result.out == "" and not list(tmp_path.iterdir())


def test_an_argument_cannot_act_on_the_terminal():
    cprof("report", "--since", "\033[2J\nx", status=2).assert_error(2, "'?[2J?x'")


def help_of(*command):
    done = subprocess.run([*command, "--help"], capture_output=True, text=True, check=True)
    assert done.stderr == ""
    return done.stdout


def options_in(text):
    return set(re.findall(r"^  (?:-\w,|   ) (--[a-z-]+)", text, re.MULTILINE))


@pytest.mark.parametrize("verb", VERBS)
def test_each_command_has_help_with_examples_and_a_version(verb):
    text = help_of(CPROF, verb)
    assert text.startswith("Usage: cprof") and "\nExamples:\n  " in text
    assert max(map(len, text.splitlines())) <= 80
    assert cprof("help", verb).out == text
    assert re.fullmatch(r"cprof \d+\.\d+\.\d+\n", cprof(verb, "--version").out)
    assert f"\n  {verb} " in cprof("help").out


def test_help_that_cannot_be_written_is_a_failure():
    with open("/dev/full", "w") as full:
        done = subprocess.run([CPROF, "--help"], stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 1 and "No space" in done.stderr


@pytest.mark.parametrize("program, verbs", [("cprof", VERBS), ("cprof-push", [None])])
def test_the_manual_has_exactly_the_options_of_the_help(program, verbs):
    page = ROOT / "docs" / f"{program}.1"
    helps = [help_of(BUILD / program, *filter(None, [verb])) for verb in verbs]
    tags = re.findall(r"^\.TP\n(.*)", page.read_text().replace("\\-", "-"), re.MULTILINE)
    assert set(re.findall(r"--[a-z-]+", "\n".join(tags))) == options_in("".join(helps))
    groff = subprocess.run(["groff", "-man", "-ww", "-z", page], capture_output=True, text=True)
    assert (groff.returncode, groff.stderr) == (0, "")


def complete(line, cwd):
    """What bash offers at the end of the line."""
    script = """source <("$0" --bash-completion)
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        _cprof cprof "${@: -1}" "${@: -2:1}"
        echo "${COMPREPLY[@]}" """
    done = subprocess.run(["bash", "-c", script, CPROF, *line.split(" ")], capture_output=True,
                          text=True, check=True, cwd=cwd)
    assert done.stderr == ""
    return set(done.stdout.split())


def test_bash_completes_commands_options_and_values(tmp_path):
    (tmp_path / "saved.folded").touch()
    (tmp_path / "store").mkdir()
    assert complete("cprof re", tmp_path) == {"record", "report"}
    assert complete("cprof --mode ", tmp_path) == {"cpu", "offcpu", "lock"}
    assert complete("cprof --mode = l", tmp_path) == {"lock"}
    assert complete("cprof report -f f", tmp_path) == {"folded"}
    assert complete("cprof report s", tmp_path) == {"saved.folded", "store"}
    assert complete("cprof diff --store s", tmp_path) == {"store"}
    assert complete("cprof -F ", tmp_path) == set()
    assert "sleep" in complete("cprof -q -- slee", tmp_path)
    assert str(os.getpid()) in complete("cprof doctor -p ", tmp_path)
    for verb in VERBS:
        assert complete(f"cprof {verb} --", tmp_path) == options_in(help_of(CPROF, verb))


@pytest.mark.parametrize("line, words", [
    (b"frequncy = 9", ["unknown setting 'frequncy'", "did you mean frequency"]),
    (b"--frequency = 9", ["did you mean frequency"]),
    (b"colour = red", ["unknown setting 'colour'"]),
    (b"frequency = fast", ["'fast'"]),
    (b"frequency =", ["needs a value"]),
    (b"frequency 9", ["name = value"]),
    (b"[section]", ["name = value"]),
    (b"idle = perhaps", ["yes or no"]),
    (b"user-only = yes", ["user-only and kernel-only"]),
    (b"config = other.conf", ["command line only"]),
    (b"help = yes", ["command line only"]),
    (b"output = " + b"x" * 5000, ["longer than"]),
    ("idle = yes".encode("utf-16"), ["UTF-8"]),
], ids=lambda value: "" if isinstance(value, list) else repr(value[:20]))
def test_a_bad_setting_is_told_with_its_file_and_line(line, words, tmp_path):
    config = tmp_path / "cprof.conf"
    config.write_bytes(b"# comment\r\n\r\nkernel-only = yes\r\n" + line + b"\r\nalso wrong\r\n")
    cprof("--config", config, "--", "true", status=2).assert_error(2, f"{config}:4: ", *words)


def test_a_file_of_settings_that_cannot_be_read_is_refused(tmp_path):
    missing = tmp_path / "missing"
    cprof("--config", missing, status=1, prefix=ALONE).assert_error(1, str(missing), "No such")
    cprof("--config", tmp_path, "--", "true", status=125).assert_error(125, "directory")
    cprof("--config", "/dev/zero", "--", "true", status=2).assert_error(2, "larger than")


def test_settings_take_effect_and_the_command_line_wins(tmp_path):
    config = tmp_path / "cprof.conf"
    config.write_text("\ufeffformat = folded\r\n  quiet=yes\r\n\r\nunit = none\r\nby = pid")
    command = ("--", workload("split"), 0.2)
    result = cprof("--config", config, *command)
    assert re.match(r"split-\d+;", result.out) and "cprof:" not in result.err
    assert cprof("-f", "bpftrace", "--by=comm", "--config", config, *command).profile.of("split")
    cprof("--config", config, "-o", tmp_path / "page.html", *command)
    assert "<html" in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize("name, path", [("store", "~/x"), ("output", "~x"), ("metrics", "$HOME"),
                                        ("cache-dir", "a-${USER}")])
def test_a_path_that_only_a_shell_would_expand_is_taken_as_it_is_with_a_warning(name, path,
                                                                                tmp_path):
    (tmp_path / "conf").write_text(f"{name} = {path}\n")
    result = cprof("record", "--config", "conf", *["--cache-dir=none"] * (name != "cache-dir"),
                   "--", "true", cwd=tmp_path)
    assert f"warning: conf:1: {name} '{path}' is taken as it is" in result.err
    assert (tmp_path / path).exists()


def test_the_command_line_and_the_sender_warn_of_a_tilde_too(tmp_path):
    assert "not expand ~" in cprof("report", "--store=~/x", status=1, cwd=tmp_path).err
    (tmp_path / "conf").write_text("state = ~/x\nstore = ~/overruled\n")
    done = subprocess.run([BUILD / "cprof-push", "--config", "conf", "--store", "./~"],
                          capture_output=True, text=True, cwd=tmp_path)
    assert "conf:1: state '~/x'" in done.stderr and done.stderr.count("warning") == 1


def test_every_default_in_the_shipped_settings_is_a_valid_line(tmp_path):
    config = tmp_path / "cprof.conf"
    text, count = re.subn(r"(?m)^#(?=[a-z-]+ = )", "", (ROOT / "systemd/cprof.conf").read_text())
    config.write_text(text + "last = line\n")
    assert count
    cprof("--config", config, "--", "true", status=2).assert_error(2, "unknown setting 'last'")
