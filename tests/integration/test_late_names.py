"""Names after the fact: --debug-dir, --debuginfod and --lines. llvm-symbolizer is the judge."""

import json
import os
import re
import shutil
import socket
import time
from types import SimpleNamespace

import pytest

from debuginfods import Debuginfod, FakeServer, environment
from harness import CPROF, RATE, ROOT, cprof, on_terminal, wait_until
from native import build_id, copy, hottest, places_of, ready, run, shell
from pprof_files import Code, History, Sample, Segment, encode
from tmux import Terminal, live_top

pytestmark = pytest.mark.host_only
NOON, NOBODY = 1798200000, 65534
HOT = "shop::total(int)"


@pytest.fixture(scope="module")
def late(tmp_path_factory):
    """A stripped program was recorded, and then deleted. Its debug file is deep in `debug`."""
    folder = tmp_path_factory.mktemp("late")
    shell(f"g++ -O2 -g -falign-functions=1 -fno-reorder-functions -fno-toplevel-reorder -o whole "
          f"{ROOT}/tests/workloads/other/late.cc; strip whole -o srv; mkdir -p debug/a/b;"
          "objcopy --only-keep-debug whole debug/a/b/any-name", folder)
    recorded = cprof("-F", RATE, "--store", "store", "--", "./srv", 0.6, cwd=folder)
    (folder / "srv").unlink()
    starts = {name: int(start, 16) for start, name in
              re.findall(r"^(\w+) [tT] (.*)", shell("nm -C whole", folder), re.M)}
    digits = build_id(folder / "whole")
    return SimpleNamespace(
        folder=folder, store=folder / "store", debug=folder / "debug", build_id=digits,
        debug_file=folder / "debug/a/b/any-name", summary=recorded.err,
        code=lambda name, offset=4: Code("/opt/srv", digits, starts[name], offset))


@pytest.fixture(scope="module")
def server(late):
    served = copy("named", late.folder / "served/named").parent
    shell(f"cp {late.debug_file} .; echo 'int main() {{}}' | cc -xc - -o no-dwarf;"
          "cp named twin; dwz -m shared -M /gone/shared named twin; rm twin", served)
    debuginfod = Debuginfod(served)
    try:
        debuginfod.wait_for(late.build_id)
        debuginfod.wait_for(build_id(served / "named"))
        debuginfod.wait_for(build_id(served / "shared"))
        debuginfod.wait_for(build_id(served / "no-dwarf"), "executable")
        yield debuginfod
    finally:
        debuginfod.close()


def one_sample(folder, *stack):
    return Segment(folder).append(Sample(stack)).path


def test_a_deleted_program_gets_its_names_and_lines_from_debuginfod(late, server, tmp_path):
    options = {"prefix": server.enter, "env": environment(tmp_path / "cache", server.url)}
    before = cprof("report", "--store", late.store, **options).profile
    assert hottest(before).startswith("srv@0x") and not (tmp_path / "cache").exists()

    result = cprof("report", "--store", late.store, "--debuginfod", "--lines", **options)
    assert "downloading the debug file of srv" in result.err and "warning" not in result.err
    after = result.profile
    assert after.total == before.total and "srv@0x" not in result.out
    assert after.under("on_alarm(int)").under("start(double)") and "[inlined] add_up" in result.out
    assert own_frames(after) == judge(late, before)

    server_gone = environment(tmp_path / "cache")
    assert cprof("report", "--store", late.store, "--debuginfod", "--lines",
                 env=server_gone).out == result.out


def own_frames(profile):
    """The counts by the names and lines of a stack's frames in late.cc."""
    counts = {}
    for entry in profile:
        matches = (re.fullmatch(r"(?:\[inlined\] )?(.*?)(?:\+\d+)?@.*/late\.cc:(\d+)", frame)
                   for frame in entry.frames)
        key = tuple((match[1].split("(")[0], match[2]) for match in matches if match)
        counts[key] = counts.get(key, 0) + entry.count
    return counts


def judge(late, unnamed):
    """The same from the addresses. All follow a call, but where the program was interrupted."""
    counts = {}
    stacks = [[(int(match[1], 16) + int(match[2]), at) for at, frame in enumerate(entry.frames)
               if (match := re.fullmatch(r"srv@0x(\w+)\+(\d+)", frame))] for entry in unnamed]
    calls = {int(start, 16) + len(code.replace(" ", "")) // 2 for start, code in re.findall(
        r"^ *(\w+):\t(.*)\t(?:call|blr?)\s", shell("objdump -d whole", late.folder), re.M)}
    places = places_of(late.folder / "whole",
                       {address - back for stack in stacks for address, _ in stack
                        for back in (0, 1)})
    for entry, stack in zip(unnamed, stacks):
        is_running = [at == 0 or re.match(r"__restore_rt|__kernel_rt_sig|asm_|el0|.*@0x\w+\+1$",
                                          entry.frames[at - 1]) for _, at in stack]
        assert all(running or address in calls for (address, _), running in zip(stack, is_running))
        key = tuple((name.split("(")[0], line) for (address, _), running in zip(stack, is_running)
                    for _, name, path, line in places[address - (not running)]
                    if path.endswith("late.cc"))
        counts[key] = counts.get(key, 0) + entry.count
    return counts


def test_it_takes_no_privileges(late, server, tmp_path):
    shutil.copytree(late.store, tmp_path / "store")
    shutil.copy(CPROF, tmp_path / "cprof")
    shell(f"chown -R {NOBODY} .", tmp_path)
    script = (f"mount --bind {tmp_path} /mnt; shift; exec setpriv --reuid={NOBODY} "
              f'--regid={NOBODY} --clear-groups /mnt/cprof "$@"')
    result = cprof("report", "--store", "/mnt/store", "--debuginfod",
                   prefix=[*server.enter, "unshare", "-m", "sh", "-ec", script, "-"],
                   env={"PATH": os.environ["PATH"], "HOME": "/mnt", "DEBUGINFOD_URLS": server.url})
    assert hottest(result.profile) == HOT
    assert (tmp_path / ".cache/debuginfod_client" / late.build_id / "debuginfo").exists()


def test_a_download_shows_its_progress_on_a_terminal(late, tmp_path):
    with FakeServer(late.debug_file.read_bytes()) as fake:
        text = on_terminal("report", one_sample(tmp_path, late.code(HOT)), "--debuginfod",
                           env=environment(tmp_path / "cache", fake.url))
    assert re.search(r"downloading the debug file of srv\n.*0\.0 of 0\.0 MiB", text) and HOT in text


def test_a_program_with_symbols_and_no_dwarf_is_downloaded_itself(late, server, tmp_path):
    program = late.folder / "served/no-dwarf"
    start = int(re.search(r"(\w+) T main", shell(f"nm {program}", "/"))[1], 16)
    path = one_sample(tmp_path, Code("/opt/srv", build_id(program), start, 0))
    assert cprof("report", path, "--debuginfod", prefix=server.enter,
                 env=environment(tmp_path / "cache", server.url)).profile.at("main")


@pytest.mark.parametrize("fault, cause", [
    ("other build", "is of another build"), ("web page", "no debug file,"),
    ("half", "cut short"),
    ("cut short", "broke off"), ("too large", "half of the free disk"), ("silent", "too slow"),
    ("absent", "Connection refused"), ("unset", "DEBUGINFOD_URLS=https://debuginfod.")])
def test_a_bad_server_costs_a_warning_and_those_names(late, server, tmp_path, fault, cause):
    debug = late.debug_file.read_bytes()
    answer = {"other build": ((late.folder / "served/named").read_bytes(),),
              "web page": (b"<html>",), "cut short": (debug[:-100], len(debug)),
              "half": (debug[:len(debug) // 2],), "too large": (debug, 1 << 60)}.get(fault, (None,))
    path = one_sample(tmp_path, late.code(HOT), "main")
    with FakeServer(*answer) as fake, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = {"absent": f"http://127.0.0.1:{closed.getsockname()[1]}", "unset": None}
        result = cprof("report", path, "--debuginfod", env=environment(
            tmp_path / "cache", url.get(fault, fake.url),
            DEBUGINFOD_TIMEOUT="1" if fault == "silent" else "100"))
    assert result.out == cprof("report", path).out
    assert re.search(f"warning: .*{cause}", result.err) and late.build_id in result.err
    assert cprof("report", path, "--debuginfod", prefix=server.enter,
                 env=environment(tmp_path / "cache", server.url)).profile.at(HOT)


def test_only_the_files_of_the_samples_that_are_asked_for_are_downloaded(late, tmp_path):
    other = Code("/opt/other", "ab" * 20, 0x1000, 4)
    path = Segment(tmp_path).append(Sample((late.code(HOT),)), Sample((other,), comm="cron")).path
    with FakeServer(late.debug_file.read_bytes()) as fake:
        for source in [path], ["--store", tmp_path]:
            result = cprof("report", *source, "--debuginfod", "--comm", "app",
                           env=environment(tmp_path / "cache", fake.url))
            assert result.profile.at(HOT).total == result.profile.total == 1
    assert fake.requests == [f"/buildid/{late.build_id}/debuginfo"]


@pytest.fixture(scope="module")
def spike(late):
    """Twenty minutes of serve(), with a spike of total() below it from 12:10."""
    history = History(late.folder / "spike", NOON)
    serve = late.code("serve(double)")
    while history.time < NOON + 1200:
        history.append(Sample((serve, "main"), 50),
                       *[Sample((late.code(HOT, offset), serve, "main"), 200)
                         for offset in (4, 8) if 600 <= history.time - NOON < 630])
    return "--store", history.folder, "--debug-dir", late.debug


def test_filters_go_by_the_new_names(spike):
    assert cprof("report", *spike, "--grep", "shop::").profile.total == 1200
    assert cprof("report", *spike, "--exclude", "shop::").profile.total == 6000
    rows = json.loads(cprof("timeline", *spike, "--grep", "shop::", "-f", "json").out)["rows"]
    assert [row["start"] - NOON for row in rows if row["mean"]] == [600]


def test_diff_explain_and_the_page_have_the_names_and_pass_the_options_on(spike):
    ranges = f"@{NOON}..@{NOON + 30}", f"@{NOON + 600}..@{NOON + 630}"
    rows = json.loads(cprof("diff", *spike, *ranges, "--absolute", "-f", "json").out)["rows"]
    assert rows[0]["function"] == HOT
    finding = cprof("explain", *spike, "--since", f"@{NOON}", "--until", f"@{NOON + 1200}").out
    page = cprof("report", *spike, "-f", "html").out
    for text in finding, page:
        assert HOT in text and "srv@0x" not in text and f"--debug-dir {spike[3]}" in text


def test_explain_tells_the_cure_when_it_has_to_blame_an_address(spike):
    asked = "explain", "--since", f"@{NOON}", "--until", f"@{NOON + 1200}"
    assert "add --debug-dir DIR or --debuginfod" in on_terminal(*asked, *spike[:2])
    assert "add --debug-dir" not in on_terminal(*asked, *spike)


def test_top_has_the_names_and_lines(spike, tmp_path):
    terminal = Terminal(tmp_path, [CPROF, "top", *spike, "--lines"], columns=200)
    try:
        terminal.see(r"serve\(double\).*late\.cc:\d+", without="srv@0x")
    finally:
        terminal.close()


def test_history_that_has_become_coarse_gets_names_but_no_lines(late, tmp_path):
    history = History(tmp_path, (int(time.time()) // 3600 - 3) * 3600)
    for number in range(720):
        history.append(Sample((late.code(HOT, number % 16), late.code("start(double)"), "main")))
    size = sum(path.stat().st_size for path in tmp_path.iterdir())
    cprof("-q", "--store", tmp_path, f"--retain-size={size // 3}B", "--", "true")
    assert list(tmp_path.glob("*.coarse?"))
    result = cprof("report", "--store", tmp_path, "--until", f"@{history.time - 3600}",
                   "--debug-dir", late.debug, "--lines", "-f", "folded")
    assert result.out == f"app;main;start(double);{HOT} 360\n" and "no lines" in result.err


def test_lines_that_are_added_later_are_those_of_a_live_run(tmp_path):
    """In libc, whose debug file is installed: at calls, after system calls, and in wakers."""
    def places(*args):
        frames = (re.fullmatch(r"(\w+\+\d+)(@.*)", frame) for entry in cprof(*args).profile
                  for frame in entry.frames)
        return dict(frame.groups() for frame in frames if frame)

    command = "--wakers", "--", "sh", "-c", "sleep 0.1 | cat; sleep 0.1"
    cprof("-o", tmp_path / "plain.pb.gz", *command)
    live = places("--lines", *command)
    late = places("report", tmp_path / "plain.pb.gz", "--lines", "--debug-dir", "/usr/lib/debug")
    both = live.keys() & late.keys()
    assert len(both) >= 5 and {key: live[key] for key in both} == {key: late[key] for key in both}


def test_a_function_keeps_its_last_instruction_when_the_address_is_past_its_end(late, tmp_path):
    size = late.code("main", 0).start - late.code("start(double)", 0).start
    path = one_sample(tmp_path, late.code("start(double)", size))
    assert cprof("report", path, "--debug-dir", late.debug).profile.at("start(double)")


def test_a_folder_may_hold_anything_beside_the_debug_file(late, tmp_path):
    debug = late.debug_file.read_bytes()
    copy("named", tmp_path / "dir/srv.debug")
    (tmp_path / "dir/cut").write_bytes(debug[:100])
    shell(f"mkfifo fifo; ln -s loop loop; ln -s .. up; ln -s /dev/zero zero; ln -s gone link;"
          f"touch empty; strip {late.folder}/whole -o stripped", tmp_path / "dir")
    path = one_sample(tmp_path, late.code(HOT))
    result = cprof("report", path, "--debug-dir", tmp_path / "dir")
    assert result.out == cprof("report", path).out
    result.assert_error(0, "warning: no debug file was found for srv", late.build_id)
    (tmp_path / "more").mkdir()
    (tmp_path / "more/half").write_bytes(debug[:len(debug) // 2])
    assert "is cut short" in cprof("report", path, "--debug-dir", tmp_path / "more").err
    (tmp_path / "more/link").symlink_to(late.debug_file)
    result = cprof("report", path, "--debug-dir", "dir", "--debug-dir", "more", cwd=tmp_path)
    assert result.profile.at(HOT) and not result.err
    cprof("report", path, "--debug-dir", "/no/such", status=None).assert_error(1, "No such file")


def test_what_dwz_has_split_off_is_found_too(late, tmp_path):
    shell(f"cp {late.debug_file} a; cp a b; dwz -m shared -M /gone/shared a b; rm b", tmp_path)
    report = "report", "--store", late.store, "--lines", "--debug-dir"
    assert cprof(*report, tmp_path).out == cprof(*report, late.debug).out
    (tmp_path / "shared").unlink()
    result = cprof(*report, tmp_path)
    assert hottest(result.profile) == HOT and "lacks its dwz file" in result.err


def test_the_addresses_of_other_tools_are_not_looked_up(late, tmp_path):
    """They may be offsets in the file, which a debug file can't turn into addresses."""
    (tmp_path / "in").write_bytes(encode(
        *[(6, text) for text in ("", "samples", "count", "/opt/srv", late.build_id)],
        (1, encode((1, 1), (2, 2))), (3, encode((1, 1), (5, 3), (6, 4))),
        (4, encode((1, 1), (2, 1), (3, late.code(HOT).address))), (2, encode((1, 1), (2, 1)))))
    cprof("report", tmp_path / "in", "-o", tmp_path / "converted.pb.gz")
    for name in "in", "converted.pb.gz":
        assert "srv@0x" in cprof("report", tmp_path / name, "--debug-dir", late.debug).out


def test_lines_with_nowhere_to_look_say_so(late):
    cprof("report", "--store", late.store, "--lines").assert_error(0, "--debuginfod or --debug-dir")


def test_a_live_run_downloads_for_any_user_s_program_but_not_by_a_setting(server, tmp_path):
    program = copy("named", tmp_path / "program")
    shell(f"strip program; chown {NOBODY} program; echo 'debuginfod = yes' >settings", tmp_path)
    more = {"prefix": server.enter, "env": environment("cache/a/b", server.url), "cwd": tmp_path}
    result = run(program, options=["--config", tmp_path / "settings"], **more)
    assert hottest(result.profile).startswith("program@0x") and "is ignored" in result.err
    assert not (tmp_path / "cache").exists()
    result = run(program, options=["--debuginfod", "--lines"], **more)
    assert "downloading the debug file of program" in result.err
    assert re.search(r"hot_one\+\d+@.*named\.c:\d+", result.out)


def test_a_live_run_loses_nothing_to_a_silent_server(tmp_path):
    shell(f"strip {copy('named', tmp_path / 'program')}", tmp_path)
    with FakeServer(None) as fake:
        result = run(tmp_path / "program", options=["--debuginfod", "-i", "50ms"],
                     env=environment(tmp_path / "cache", fake.url, DEBUGINFOD_TIMEOUT="1"))
    assert hottest(result.profile).startswith("program@0x")
    assert "too slow" in result.err and " 0 lost" in result.err and "fetch them" not in result.err


def test_top_quits_without_waiting_for_a_download(tmp_path):
    shell(f"strip {copy('split', tmp_path / 'program')}", tmp_path)
    with FakeServer(None) as fake:
        settings = environment(tmp_path / "cache", fake.url, DEBUGINFOD_TIMEOUT="1000")
        terminal = Terminal(tmp_path, ["env", *map("=".join, settings.items()), "no_proxy=*",
                                       *live_top(CPROF, "--debuginfod", "--", "./program", 1000)])
        try:
            wait_until(lambda: fake.requests)
            assert "too slow" not in terminal.press("q").wait()
        finally:
            terminal.close()


def test_the_summary_and_doctor_name_the_distribution_s_server(late, spawn, tmp_path):
    shell(f"strip {copy('named', tmp_path / 'program')}", tmp_path)
    (tmp_path / "os-release").write_text('VERSION_ID=1\nID="ubuntu"\nID_LIKE=debian\n')
    script = f'mount --bind {tmp_path}/os-release /etc/os-release; exec "$@"'
    sheet = cprof("doctor", "--pid", ready(spawn(tmp_path / "program")).pid, status=None,
                  prefix=["unshare", "-m", "sh", "-ec", script, "-"]).out
    assert "DEBUGINFOD_URLS=https://debuginfod.ubuntu.com cprof --debuginfod" in " ".join(
        sheet.split())
    assert re.search(r"srv: .*DEBUGINFOD_URLS=https://debuginfod\.\S+ cprof --debuginfod",
                     late.summary)
