"""cprof top in tmux. `cprof report` is the judge of its numbers."""

import json
import os
import re
import signal
import termios
from pathlib import Path

import pytest

from harness import CPROF, cprof, say, table_rows, wait_until, workload
from pages import name_at
from pprof_files import History, Sample, Segment
from tmux import Terminal, live_top

pytestmark = pytest.mark.host_only

NOON = 1798200000
SPIKE = ("--since", f"@{NOON + 1800}", "--until", f"@{NOON + 1820}")


@pytest.fixture
def terminal(tmp_path):
    """Starts a command in a terminal, in the test's folder."""
    opened = []

    def start(*command, **size):
        opened.append(Terminal(tmp_path, command, **size))
        return opened[-1]

    yield start
    for one in opened:
        one.close()


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """Two hours at half a CPU, with 20 s at 2 CPUs at 12:30, and a gap from 13:00 to 13:25."""
    history = History(tmp_path_factory.mktemp("top") / "store", NOON)
    steady = [Sample(("parse", "serve", "main"), 60, "web", "web.service", "", "python3", 7, 7),
              Sample(("serve", "main"), 35, "worker", "web.service", "", "python3 app.py", 8, 9)]
    spike = [Sample(("crc", "pack", "main"), 200, "tar", "cron.service", "", "tar", 20, 20),
             Sample(("pack", "main"), 85, "tar", "cron.service", "", "tar", 20, 21)]
    while history.time < NOON + 7200:
        history.append(*steady, *spike * (0 <= history.time - NOON - 1800 < 20))
        history.time += 1500 * (history.time == NOON + 3600)
    return history.folder


@pytest.fixture
def folded(tmp_path, terminal):
    """Opens some folded stacks."""
    def start(text, *prefix, **size):
        (tmp_path / "in.folded").write_bytes(text if isinstance(text, bytes) else text.encode())
        screen = terminal(*prefix, CPROF, "top", "in.folded", **size)
        screen.see("FUNCTION")
        return screen

    return start


def functions(text):
    """Self and total by name, in the order of the screen."""
    return [(name, int(own), int(total)) for own, total, name in
            re.findall(r"^[ >] *[\d.]+% +(\d+) +[\d.]+% +(\d+)  (.*)$", text, re.M)]


def reported(*args):
    rows = json.loads(cprof("report", "-f", "json", *args).out)["rows"]
    return [(row["function"], row["self"], row["total"]) for row in rows
            if row["kind"] != "root"]


def shares(text):
    """The value and the name of each row of a table with one share."""
    return [(name, int(value)) for value, name in
            re.findall(r"^[ >] *[\d.]+% +(\d+) +(?:[\d.]+  )?(\S.*)$", text, re.M)]


def has_ended(pid):
    try:
        return ") Z" in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return True


def test_a_spike_in_a_history_shows_and_leads_to_its_function(terminal, store):
    screen = terminal(CPROF, "top", "--store", store)
    text = screen.see("12:00:00 to 14:00:00", "parse")
    assert functions(text) == reported("--store", store)
    strip = text.splitlines()[2:5]
    assert re.fullmatch(r" 2\.00 {19}░", strip[0]) and re.search(r"\S {13,15}\S", strip[2][6:])

    text = screen.press("p").see("Chosen: .* 12:30:00 to 12:30:20", "2.00 CPUs", "^>.* crc$")
    assert functions(text) == reported("--store", store, *SPIKE)
    assert text.splitlines()[5].index("^") == strip[0].index("░")
    text = screen.press("Enter").see("Callers:")
    assert shares(text) == [("pack", 400), ("crc (self 52.6%, 400)", 400)]
    assert shares(screen.press("3").see("THREAD"))[:2] == [("tar-20 (tar)", 400),
                                                           ("tar-21 (tar)", 170)]
    text = screen.press("Down", "Enter").see("only thread tar-21", "FUNCTION", " 0.45 ")
    assert functions(text) == reported("--store", store, "--tid", 21, *SPIKE)
    screen.press("Escape").see("Chosen", "crc", without="only")
    screen.press("Escape").see("12:00:00 to 14:00:00", without="Chosen")
    screen.press("q").wait()


def test_p_goes_from_peak_to_peak(terminal, tmp_path):
    history = History(tmp_path / "store", NOON)
    for number in range(60):
        history.append(Sample(("work",), {10: 340, 40: 380}.get(number, 95)))
    screen = terminal(CPROF, "top", "--store", tmp_path / "store")
    for start in "12:06:40", "12:01:40", "12:06:40":
        screen.press("p").see(f"Chosen: .* {start} to")


def test_a_change_of_the_rate_is_told_and_gives_no_false_load(terminal, tmp_path):
    for number, rate in enumerate([20, 100]):
        Segment(tmp_path, number + 1, start=NOON + 10 * number, seconds=10, rate=rate).append(
            Sample(("work",), 10 * rate, process=f"at{rate}"))
    assert "sampling rate changes" in cprof("report", "--store", tmp_path).err
    screen = terminal(CPROF, "top", "--store", tmp_path, "--by", "process")
    screen.see("1.00 CPUs", "sampling rate changes", "1000 +-  at100")
    screen.press("]").see(r" 1\.00  at", without="sampling rate")


def test_a_range_is_moved_extended_and_zoomed_by_keys(terminal, store):
    screen = terminal(CPROF, "top", "--store", store)
    screen.press("p", "+", "+", "+", "+").see("12:30:00 to 12:30:20", "^ +12:29:30 ")
    screen.press("Right").see("12:30:20 to 12:30:30", "95 samples")
    text = screen.press("{", "{", "S-Left", "}").see("12:30:00 to 12:30:30")
    assert functions(text) == reported("--store", store, *SPIKE[:3], f"@{NOON + 1830}")
    screen.press("-", "-", "-", "-", "-", "*").see("Chosen: .* 12:00:00 to 14:00:00")
    screen.press("BSpace").see("12:30:00 to 12:30:30")


def test_a_process_is_chosen_by_its_whole_name_and_a_long_range_says_what_it_lacks(terminal, store):
    screen = terminal(CPROF, "top", "--store", store, "--by", "process")
    assert shares(screen.see("PROGRAM")) == [("python3", 34200), ("python3 app.py", 19950),
                                             ("tar", 570)]
    text = screen.press("Enter").see("only process python3$")
    assert functions(text) == reported("--store", store, "--pid", 7)
    assert shares(screen.press("3").see("choose an hour or less")) == [("web", 34200)]


def test_filters_apply_and_are_shown(terminal, store):
    filters = ("--store", store, "--unit", "cron", "--exclude", "crc", "--tid", "21,7")
    text = terminal(CPROF, "top", *filters).see("only unit cron.service, only thread 21,7, --ex")
    assert functions(text) == reported(*filters)


def test_the_saved_page_is_that_of_report_and_replaces_no_file(terminal, store, tmp_path):
    screen = terminal(CPROF, "top", "--store", store)
    screen.press("p", "2", "Enter", "s", "s", "s", "q")
    names = re.search("saved (.*)", screen.wait())[1].split(", ")
    assert sorted(names) == sorted(path.name for path in tmp_path.glob("*.html"))
    assert len(names) == 3
    page = (tmp_path / names[0]).read_text()
    assert page == cprof("report", "--store", store, "-f", "html", "--by", "process", "--frames",
                         "program", "--process", "tar", *SPIKE,
                         env={**os.environ, "TZ": "UTC0"}).out


def test_a_saved_page_opens_with_the_focus_and_the_search(folded, open_page, tmp_path):
    screen = folded("app;main;copy 5\napp;main;sum;copy 1\napp;main;sum 3\n")
    screen.press("f", "i", "/", "sum", "Enter", "s").see("Saved")
    next(tmp_path.glob("cprof-*.html")).rename(tmp_path / "page.html")
    page = open_page()
    assert [name_at(page, 0.9, row) for row in range(3)] == ["copy", "sum", "main"]
    assert page.text("#matches") == "1 function, 44.4% of all"


def test_callers_of_a_recursive_function_include_the_inner_calls(folded):
    screen = folded("app;main;eval;call;eval;call;eval 6\napp;main;eval;add 3\napp;main 1\n")
    assert shares(screen.press("Enter").see("Callers")) == [
        ("main", 9), ("call", 6), ("eval (self 60.0%, 6)", 9), ("call", 6), ("add", 3)]
    screen.press("i").see(r"focus on eval\n>all\n\|eval\n\|call {48}\|main$")


def test_functions_are_ranked_by_self_total_or_own_time(folded):
    screen = folded("app;main;copy;__memmove 5\napp;main;copy 1\napp;main;sum 3\n")
    assert functions(screen.text())[0] == ("__memmove", 5, 5)
    assert functions(screen.press("t").see(r"\*TOTAL"))[0] == ("main", 0, 9)
    assert functions(screen.press("o").see(r"\*OWN")) == [
        ("copy", 6, 6), ("sum", 3, 3), ("main", 0, 9), ("__memmove", 0, 5)]


def test_the_flame_graph_zooms_focuses_and_goes_back(folded):
    screen = folded("app;main;ns::Reader::read;copy 30\napp;main;write;copy 9\napp;main;rest 1\n")
    whole = r"^\|ns::Reader::read {43}\|write {12}\|…$"
    screen.press("5").see(whole)
    screen.press("Down", "Down", "Down", "Right").see(r"^22\.5% \(9\) write")
    screen.press("Enter").see("zoomed", r"^>write\n\|copy$", without="Reader")
    screen.press("BSpace").see(r"read +>write", without="zoomed")
    screen.press("Down", "f", "i").see(r"^\|copy\n\|ns::Reader::read {45}\|write$")
    screen.press("Escape").see(whole)
    screen.tmux("resize-window", "-x", 40, "-y", 12)
    screen.see(r"^\|ns::Reader::read {13}\|write +\|$")


@pytest.mark.parametrize("typed, result, names", [
    ("[runnable]", "matches 10.0%", ["[runnable]"]),
    ("operator()", "matches 20.0%", ["Less::operator()"]),
    ("[lock x]", "matches 0.0%", []),
    ("RUN", "matches 50.0%", ["run", "[runnable]"]),
    ("^run$|new", "as an expression, matches 70.0%", ["run", "operator new"]),
    ("run(", "bad expression", []),
])
def test_search_is_text_first(folded, typed, result, names):
    screen = folded("a;[runnable] 1\na;Less::operator() 2\na;operator new 3\na;run 4\n")
    text = screen.press("-l", f"/{typed}\r").see(re.escape(f"/{typed}  ") + ".*" + result)
    assert [row[0] for row in functions(text)] == names


HOSTILE = "app;\033]2;title\007\033[2J%s%n 5\napp;größe_日本\u202e 4\napp;[lost] 2\n".encode() + \
    b"app;[truncated];\xff\x9b" + b"x" * 150 + b"end 1\n"


def test_names_stay_text_and_losses_are_told(folded):
    screen = folded(HOSTILE)
    screen.see("größe_日本\\?$", r"\?\[2J%s%n$", "16.7% lost, 8.3% truncated", r"\?\?x+…$")
    assert screen.state("pane_title") != "title"
    screen.press("Down", "Down", "Down").see("^x+end$")


def test_outside_utf8_and_without_colour_all_is_plain(folded):
    screen = folded(HOSTILE, "env", "LC_ALL=C", "NO_COLOR=1")
    screen.see(r"gr\?\?e_\?\?\?$", "x~$")
    screen.press("5").see("^>all-+$")
    assert screen.text().isascii() and not re.search(r"\033\[[\d;]*[34][0-7]m", screen.text("-e"))


def test_the_strip_outside_utf8_and_any_size(terminal, store):
    screen = terminal("env", "LC_ALL=C", CPROF, "top", "--store", store)
    assert screen.see(r"^ 2\.00 +:$", "#####").isascii()
    assert re.search(r"\033\[[\d;]*[34][0-7]m", screen.text("-e"))
    for columns, rows, pattern in (20, 5, "needs"), (200, 60, "#{90}"), (80, 24, "q quit"):
        screen.tmux("resize-window", "-x", columns, "-y", rows)
        screen.see(pattern)
    screen.press("?").see("^Tab", "^q +Quit")
    screen.press("q", "q").wait()


@pytest.mark.parametrize("name", "INT TERM HUP QUIT SEGV ABRT USR1 PIPE ALRM XCPU RTMIN".split())
def test_any_signal_restores_the_terminal(folded, name):
    screen, number = folded("app;main 1\n"), getattr(signal, "SIG" + name)
    assert screen.state("alternate_on") == "1"
    os.kill(screen.pid, number)
    screen.wait(128 + number)


def test_a_suspended_screen_can_be_killed(folded):
    screen = folded("app;main 1\n")
    screen.press("C-z").see("suspended")
    os.kill(screen.pid, signal.SIGTERM)
    os.kill(screen.pid, signal.SIGCONT)
    wait_until(lambda: has_ended(screen.pid))


def test_warnings_of_a_history_are_shown_and_printed_at_the_end(terminal, store):
    screen = terminal(CPROF, "top", "--store", store, "--since", f"@{NOON - 3600}")
    screen.see(r"^1 new \(m\): warning: the range starts at")
    screen.press("m").see("reaches\\sback\\sonly\\sto")
    screen.press("q").see("FUNCTION", without="warning")
    assert "reaches back only to" in screen.press("q").wait()


@pytest.mark.parametrize("args, words", [
    ("--since 1h", ["terminal", "cprof report -f top"]),
    ("-- true", ["terminal", "cprof -f top"]),
    ("--", ["give the command"]),
    ("--since 1h file", ["no file"]),
    ("--since 1h -F 9", ["--frequency is for a live run"]),
    ("--pid 1 -- true", ["--pid", "command"]),
])
def test_a_pipe_and_wrong_usage_get_one_line(args, words):
    cprof("top", *args.split(), status=2).assert_error(2, *words)


@pytest.mark.parametrize("term, args, status, words", [
    ("dumb", "--store STORE", 1, "TERM=dumb"),
    ("xterm", "--store STORE --process ta", 1, "there is --process"),
    ("xterm", "--store STORE --mode lock", 1, "give --mode cpu"),
    ("xterm", "--cache-dir none -- /no/such", 127, "command not found"),
])
def test_a_failure_is_told_on_the_restored_terminal(terminal, store, term, args, status, words):
    args = [store if arg == "STORE" else arg for arg in args.split()]
    assert words in terminal("env", f"TERM={term}", CPROF, "top", *args).wait(status)


def test_a_live_spike_leads_to_its_function(terminal, spawn, tmp_path):
    spike = spawn(workload("spike"))
    assert spike.stdout.readline() == "ready\n"
    screen = terminal(*live_top(CPROF, "--pid", spike.pid, "-i", "500ms"))
    screen.see(f"^LIVE pid {spike.pid}", "^>.* serve$", r"\^{4}")
    say(spike)
    assert spike.stdout.readline() == "done\n"
    screen.press("p").see("Chosen", "^>.* rebuild_index$")
    screen.press("Enter").see("Callers:\n.* handle$")
    name = re.search(r"Saved (\S+)", screen.press("s").see("Saved"))[1]
    assert "<html" in (tmp_path / name).read_text()

    say(spike)
    screen.see("^ENDED")
    text = screen.press("1", "*", "/", "main|.", "Enter").see("Chosen", "matches 100.0%")
    shown = int(re.search(r"(\d+) samples", text)[1])
    assert f"cprof: {shown} samples in" in screen.press("q").wait()


def test_a_suspended_screen_loses_no_sample(terminal, tmp_path):
    os.mkfifo(tmp_path / "go")
    script = f"cat go; {workload('split')} 1; echo >done; exit 3"
    screen = terminal(*live_top(CPROF, "-i", "100ms", "--", "sh", "-c", script))
    screen.see("Latest")
    screen.press("C-z").see("suspended")
    assert screen.state("alternate_on") == "0"
    (tmp_path / "go").write_text("")
    wait_until((tmp_path / "done").exists)
    shown = int(re.search(r"(\d+) samples", screen.press("Enter").see("^ENDED"))[1])
    assert shown > 50
    assert re.search(rf"cprof: {shown} samples in \S+ s, 0 lost", screen.press("q").wait(3))


def test_a_terminal_that_takes_no_output_holds_up_neither_the_run_nor_a_signal(terminal, tmp_path):
    os.mkfifo(tmp_path / "go")
    screen = terminal(*live_top(CPROF, "-i", "100ms", "--", "sh", "-c",
                                f"cat go; {workload('split')} 0.5; echo >done"))
    screen.see("Latest")
    with open(os.open(screen.state("pane_tty"), os.O_WRONLY | os.O_NOCTTY), "wb") as tty:
        termios.tcflow(tty, termios.TCOOFF)
        (tmp_path / "go").write_text("")
        wait_until((tmp_path / "done").exists)
        os.kill(screen.pid, signal.SIGTERM)
        wait_until(lambda: has_ended(screen.pid))
        termios.tcflow(tty, termios.TCOON)
    screen.see("status")
    assert (tmp_path / "modes-after").read_text() == (tmp_path / "modes-before").read_text()


def test_a_pause_holds_the_screen_and_forgotten_time_is_told(terminal):
    screen = terminal(*live_top(CPROF, "-i", "10ms", "--", workload("split"), 100))
    screen.see("^>")
    held = screen.press("Space").see("^PAUSED").splitlines()[1:15]  # a warning may come below
    wait_until(lambda: "forgotten before" in screen.press("C-l").text())
    assert screen.see("^PAUSED").splitlines()[1:15] == held
    screen.press("Space").see("^LIVE.*forgotten before", without=re.escape(held[0]))
    screen.press("q").wait()


def test_a_commands_output_stays_off_the_screen_and_it_ends_with_top(terminal, tmp_path):
    script = r"printf 'out\033[2J\n'; echo err >&2; sleep 1000 & echo $! >child; wait"
    screen = terminal(*live_top(CPROF, "-i", "100ms", "--", "sh", "-c", script))
    child = wait_until(lambda: (tmp_path / "child").exists() and (tmp_path / "child").read_text())
    screen.see("Latest", without="^(out|err)")
    screen.press("m").see(r"^out\?\[2J\nerr$")
    assert "out?[2J\nerr\n" in screen.press("C-c").wait(130)
    wait_until(lambda: has_ended(int(child)))


@pytest.mark.parametrize("key, status", [("q", 0), ("C-\\", 131)])
def test_a_command_that_outlasts_the_run_ends_with_top(terminal, tmp_path, key, status):
    screen = terminal(*live_top(CPROF, "-d", 0.3, "--comm", "nosuch", "--", "sh", "-c",
                                "sleep 1000 & echo $! >child; while :; do :; done"))
    screen.see("^ENDED", "match the filters")
    child = wait_until(lambda: (tmp_path / "child").exists() and (tmp_path / "child").read_text())
    assert not has_ended(int(child))
    assert ("there is --comm" in screen.press(key).wait(status)) == (key == "q")
    wait_until(lambda: has_ended(int(child)))


def test_waits_open_on_the_contended_mutex_as_the_table_of_stalls_has_it(terminal, spawn, tmp_path):
    incident = spawn(workload("incident"), "queue")
    assert incident.stdout.readline() == "ready\n"
    cprof("--mode", "offcpu", "--pid", incident.pid, "-d", 1, "-o", tmp_path / "waits.pb.gz")
    row = table_rows(cprof("report", "--stalls", "-f", "top", tmp_path / "waits.pb.gz").out)[0]
    first = rf"^> +\S+% +{row['TIME']} +{row['WAITS']} +{row['MEAN']}  look_up \(mutex"
    screen = terminal(CPROF, "top", "waits.pb.gz")
    screen.see("idle waits hidden", first, without="await_|__schedule")
    screen.press("w").see(first, "Waits for work", r"await_job \(idle\)", without="hidden")


def test_an_interpreters_frames_are_hidden_until_asked_for(terminal, tmp_path):
    (tmp_path / "app.py").write_text("def work():\n    while True:\n        pass\nwork()\n")
    screen = terminal(*live_top(CPROF, "-i", "200ms", "--", "/usr/bin/python3", "app.py"))
    screen.press("5").see(r"python3 app.py.*\n\|<module> \(app.py\).*\n\|work", "frames hidden")
    screen.press("a").see(r"^\|_start", without="frames hidden")
