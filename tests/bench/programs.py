"""Stock programs, kept busy. Each gives its pid, and a function that tells how far it has got."""

import contextlib
import os
import re
import subprocess
import time
from pathlib import Path

from cost import running
from harness import ROOT, workload

SQL = """create temp table t as with recursive n(i) as (select 1 union all select i + 1 from n
    where i < 5000) select i, hex(randomblob(8)) as name, i % 97 as kind from n;
    create index by_name on t(name);
    select count(*) from (select kind, max(name) from t where name like '%A%' group by kind);
    drop table t;""".replace("\n", " ")

JAVASCRIPT = """
const fib = n => n < 2 ? n : fib(n - 1) + fib(n - 2);
const shuffle = n => Array.from({length: n}, (_, i) => ({key: "k" + i * 7919 % n, i}));
for (;;) {
    JSON.parse(JSON.stringify(shuffle(3000).sort((a, b) => a.key < b.key ? -1 : 1)));
    require("fs").writeSync(1, fib(24) ? "\\n" : "");
}
"""

PYTHON = "while True: sorted(str(i) for i in range(9999))"

CXX = "#include <regex>\n" + "".join(f"""
    bool match{i}(const std::basic_string<{char}> &text, const {char} *pattern) {{
        return std::regex_match(text, std::basic_regex<{char}>(pattern)) &&
            std::regex_search(text.c_str(), std::basic_regex<{char}, T{i}>(pattern));
    }}""".replace(f"bool match{i}", f"struct T{i} : std::regex_traits<{char}> {{}}; bool match{i}")
    for i, char in enumerate(["char", "wchar_t"] * 6))

H2 = "/usr/share/java/h2.jar"
H2_SQL = """drop table if exists t;
    create table t(i int primary key, name varchar, kind int) as
        select x, rawtohex(cast(rand() as varchar)), mod(x, 97) from system_range(1, 5000);
    create index by_name on t(name);
    select kind, max(name), count(*) from t where name like '%35%' group by kind order by 2;
    select count(*) from t a join t b on a.kind = b.i where a.name > b.name;
    update t set kind = kind + 1 where mod(i, 3) = 0;"""

JAVAC = """class Again { public static void main(String[] words) {
    for (int i = 0; i < Runtime.getRuntime().availableProcessors(); i++)
        new Thread(() -> { for (;;) com.sun.tools.javac.Main.compile(words); }).start(); } }"""

C = "#include <stdio.h>\nint main(int n, char **v) { while (n--) puts(v[n]); return 0; }\n"


@contextlib.contextmanager
def counting_output(folder, *command, **options):
    path = folder / "progress"
    with open(path, "w") as out, running(*command, stdout=out, cwd=folder, **options) as process:
        time.sleep(0.5)
        yield process.pid, lambda: path.stat().st_size


@contextlib.contextmanager
def sqlite3(folder):
    with running("yes", SQL, stdout=subprocess.PIPE) as feed:
        with counting_output(folder, "sqlite3", stdin=feed.stdout) as busy:
            yield busy


@contextlib.contextmanager
def redis(folder, pipeline=16):
    socket = folder / "redis.socket"

    def commands():
        info = subprocess.check_output(["redis-cli", "-s", socket, "info", "stats"], text=True)
        return int(re.search(r"total_commands_processed:(\d+)", info)[1])

    with running("redis-server", "--port", 0, "--unixsocket", socket, "--save", "",
                 cwd=folder) as server:
        time.sleep(0.5)
        with running("redis-benchmark", "-s", socket, "-t", "set,get", "-P", pipeline,
                     "-r", 100000, "-l", "-q"):
            time.sleep(0.5)
            yield server.pid, commands


@contextlib.contextmanager
def node(folder):
    with counting_output(folder, "node", "--perf-basic-prof", "-e", JAVASCRIPT) as (pid, progress):
        yield pid, progress
    Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)


@contextlib.contextmanager
def clang(folder):
    (folder / "regex.cc").write_text(CXX)
    with running("clang++", "-O2", "-c", folder / "regex.cc", "-o", os.devnull) as compiler:
        time.sleep(0.2)
        yield compiler.pid, None


def deep(folder):
    return counting_output(folder, workload("deep"))


def deep_with_frame_pointers(folder):
    return counting_output(folder, workload("deep-fp"))


def busy_script(folder):
    """Shell text that keeps every core busy with long-lived programs."""
    (folder / "busy.js").write_text(JAVASCRIPT)
    (folder / "busy.sql").write_text(SQL)
    return f"""for i in $(seq {(os.cpu_count() + 3) // 4}); do
            yes "$(cat busy.sql)" | sqlite3 & node busy.js & xz -c < /dev/urandom &
            /usr/bin/python3 -c '{PYTHON}' &
        done > /dev/null; wait"""


def mix(folder):
    """By language: a command that keeps one program busy, and becomes that program."""
    # These two write the files that the commands read.
    busy_script(folder)
    h2_script(folder)
    return {"C": 'exec sqlite3 < <(yes "$(cat busy.sql)")',
            "Python": f"exec /usr/bin/python3 -c '{PYTHON}'",
            "Java": f"exec java -cp {H2} org.h2.tools.RunScript -url jdbc:h2:mem:shop "
                    "-script load.sql",
            "JavaScript": "exec node busy.js"}


def mix_script(folder):
    return "".join(f"({command}) > /dev/null & " for command in mix(folder).values()) + "wait"


def h2_script(folder):
    """Shell text that keeps every core busy with a database in Java."""
    (folder / "load.sql").write_text(H2_SQL * 50000)
    return f"""for i in $(seq $(nproc)); do java -XX:-UsePerfData -cp {H2} org.h2.tools.RunScript \
        -url jdbc:h2:mem:shop -script load.sql & done; wait"""


def javac_script(folder):
    """Shell text that keeps every core busy with a JVM that compiles the same sources for ever."""
    sources = " ".join(map(str, (ROOT / "tests/workloads/java").glob("*.java")))
    (folder / "Again.java").write_text(JAVAC)
    return f"java -XX:-UsePerfData Again.java -nowarn -d classes {sources} 2> /dev/null"


def storm_script(folder):
    """Shell text that keeps every core busy with compilers that each live for a moment."""
    (folder / "small.c").write_text(C)
    return f"""for i in $(seq {os.cpu_count()}); do
            while :; do gcc -O2 -c small.c -o small$i.o; done &
        done; wait"""
