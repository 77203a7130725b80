"""The share of stacks that reach their root in stock programs, at 499 Hz with an empty cache.

Each program is profiled from its first instruction. Samples with no user stack are left out.
"No call" counts the stacks with a return address that follows no call instruction.
Arguments choose programs by name; a program that is not installed is skipped. With SHOW=N in the
environment, the N most common ends of short stacks are listed, and each false frame.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter, namedtuple
from pathlib import Path

import cost  # noqa: F401 (it puts the harness on the path)
import programs
from call_sites import false_frame, read_stacks
from harness import CPROF, ROOT, read_metrics

RATE = 499
SHOW = int(os.environ.get("SHOW", 0))
OTHER = ROOT / "tests" / "workloads" / "other"

# Both scripts are shell text. `comms` picks the processes that count, if not all do.
Case = namedtuple("Case", "needs script comms setup", defaults=(None, ":"))
FILES = {"regex.cc": programs.CXX[:programs.CXX.index("struct T2")], "small.c": programs.C,
         "busy.sql": programs.SQL + "\n", "busy.js": programs.JAVASCRIPT,
         "Busy.java": """class Busy { public static void main(String[] arguments) {
             var map = new java.util.TreeMap<String, Integer>();
             for (int i = 0; i < 3000000; i++) map.merge("k" + i % 50000, 1, Integer::sum); } }""",
         "nginx.conf": """daemon off; master_process off; pid pid; error_log log; events {}
             http { access_log log; gzip on; gzip_types *; client_body_temp_path t;
             proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
             server { listen unix:socket; root .; } }"""}
TEXT = "seq 3000000 | rev > text"
GO = "GO111MODULE=off GOCACHE=$PWD/go-cache go"
VIDEO = "ffmpeg -nostdin -f lavfi -i testsrc2=s=640x360:d=6"


def python(module, text):
    return Case(f"/usr/bin/python3 -c 'import {module}'",
                f"/usr/bin/python3 -c 'import {module}\n{text}'")


def served(server, client):
    return f"{server} & until [ -S socket ]; do sleep 0.1; done; {client}; kill $!; wait"


def openssl(*algorithms):
    return Case("openssl", "; ".join(f"openssl speed -seconds 1 -bytes 8192 {one}"
                                     for one in algorithms))


CASES = {
    "redis-server": Case("redis-benchmark", served(
        "redis-server --port 0 --unixsocket socket --save ''",
        "redis-benchmark -s socket -n 400000 -P 16 -r 100000 -t set,get,zadd,lpush"),
        "redis-server"),
    "sqlite3": Case("sqlite3", "sqlite3 < all.sql",
                    setup="for i in $(seq 300); do cat busy.sql; done > all.sql"),
    "xz": Case("xz", "xz -T2 --block-size=1M < text", setup="seq 1500000 > text"),
    "python3": python("json", "for i in range(150): json.loads(json.dumps([{i: 1}] * 20000))"),
    "rust": Case("rustc", "./sort; ./sort; ./sort", setup=f"rustc -O {OTHER}/sort.rs"),
    "go": Case("go", "for place in garbage clock leaf; do ./places $place 1; done",
               setup=f"{GO} build {OTHER}/places.go"),
    "clang++": Case("clang++", "clang++ -O2 -c regex.cc"),
    "gcc-150": Case("gcc", "for i in $(seq 150); do gcc -O2 -c small.c; done", "cc1|as"),
    "bash": Case("bash", "bash -c 'f() { a[$1 % 99]=${1//1/x}; }; for i in {1..150000}; do f $i; "
                 "done; for i in {1..500}; do b=$(/bin/true); done'"),
    "busybox": Case("busybox", "busybox sort text | busybox gzip | busybox sha256sum",
                    setup="seq 700000 | rev > text"),
    "chromium": Case("chromium", "chromium --headless --no-sandbox --disable-background-networking "
                     "--host-resolver-rules='MAP * ~NOTFOUND' --user-data-dir=data --screenshot "
                     "'data:text/html,<body><script>for (i = 0; i < 30000; i++) "
                     "document.body.append(JSON.stringify({i}))</script>'"),
    "erlang": Case("erl", "erl +JPperf true -noshell -eval '[lists:sort([rand:uniform() || _ <- "
                   "lists:seq(1, 99999)]) || _ <- lists:seq(1, 30)], halt().' & wait; "
                   "rm -f /tmp/perf-$!.map /tmp/jit-$!.dump"),
    "exceptions": Case("g++", "./a.out 3", setup=f"g++ -O2 {OTHER}/throw.cc"),
    "ffmpeg": Case("ffmpeg", f"{VIDEO} -c:v mpeg4 a.avi; "
                   "ffmpeg -nostdin -i a.avi -s 320x200 a.mp4"),
    "gdb": Case("gdb", f"gdb -nx -batch -readnow -ex 'info functions' {CPROF}"),
    "git": Case("git", "git init -q r; cp -r /usr/include/linux /usr/include/c++ r; cd r; "
                "git add .; git grep --cached -c int; git repack -ad", "git"),
    "go-build": Case("go", f"{GO} build {OTHER}/places.go"),
    "greenlet": python("greenlet", "def f():\n while 1: main.switch(str(main))\n"
                       "main, g = greenlet.getcurrent(), greenlet.greenlet(f)\n"
                       "for i in range(1000000): g.switch()"),
    "gzip": Case("gzip", "gzip < text | gzip -d", setup=TEXT),
    "java": Case("java", "java Busy.java"),
    "lua": Case("lua5.4", "lua5.4 -e 'for i = 1, 2e6 do pcall(coroutine.wrap(function() "
                "error((\"%d\"):format(i)) end)) end'"),
    "luajit": Case("luajit", "luajit -e 'local t = {} for i = 1, 2e7 do t[i % 9999] = "
                   "(\"%d\"):format(i):upper() end'"),
    "nginx": Case("/usr/sbin/nginx", served(
        "/usr/sbin/nginx -p $PWD -e log -c nginx.conf",
        "curl --compressed --unix-socket socket 'http://localhost/regex.cc?[1-20000]'"), "nginx"),
    "node": Case("node", "timeout 4 node busy.js"),
    "numpy": python("numpy", "a = numpy.random.rand(700, 700)\n"
                    "for i in range(12): numpy.linalg.inv(a @ a); numpy.sort(numpy.exp(a))"),
    "openssl": openssl("-evp aes-128-gcm", "-evp chacha20-poly1305", "-evp aes-256-xts", "sha1",
                       "sha256", "sha512", "md5", "-evp sha3-256", "rsa2048", "ecdsap256",
                       "ecdhx25519"),
    "pandoc": Case("pandoc", f"cat {ROOT}/docs/*.md | pandoc -t latex"),
    "perl": Case("perl", "perl -e 'my %h; $h{$_ % 5000} .= reverse $_ for 1 .. 8e6'"),
    "php": Case("php", "php -r 'for ($i = 0; $i < 3e6; $i++) "
                "$a[$i % 999] = preg_replace(\"/[a-c]+/\", \"x\", md5($i));'"),
    "php-fibers": Case("php", "php -r '$f = new Fiber(function() { for ($i = 0; $i < 5e6; $i++) "
                       "Fiber::suspend(md5($i)); }); for ($f->start(); !$f->isTerminated(); ) "
                       "$f->resume();'"),
    "postgres": Case("postgres", "echo 'select count(distinct md5(i::text)) from "
                     "generate_series(1, 1000000) i' | setpriv --reuid nobody sh -c "
                     "'initdb -N data && postgres --single -D data postgres'", "postgres",
                     "chmod 777 ."),
    "promtool": Case("promtool", "promtool check metrics < text",
                     setup="seq 50000 | sed 's/.*/m&{a=\"b\"} 1/' > text"),
    "qemu": Case("qemu-system-x86_64", "timeout 2 qemu-system-x86_64 -accel tcg -nic none "
                 "-display none -no-reboot -boot reboot-timeout=0"),
    "ruby": Case("ruby", "ruby -e 'e = Enumerator.new { |y| loop { y << rand.to_s } }; "
                 "1000000.times { e.next.sub(/1+/, \"x\") }'"),
    "rustc": Case("rustc", f"rustc -O {OTHER}/sort.rs"),
    "sort": Case("sort", "LC_ALL=C.UTF-8 sort --parallel=2 text", setup=TEXT),
    "spawn": python("os, subprocess", "for i in range(1000): subprocess.run([\"true\"]); "
                    "os.waitpid(os.posix_spawn(\"/bin/true\", [\"true\"], {}), 0)"),
    "x264": Case("x264", "x264 --preset slow -o a.264 a.y4m", setup=f"{VIDEO} a.y4m"),
    "zstd": Case("zstd", "zstd -T2 -12 < text | zstd -d", setup=TEXT),
}


def shell(script, folder, *prefix):
    return subprocess.run([*map(str, prefix), "sh", "-c", script], cwd=folder, timeout=300,
                          stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL,
                          stderr=subprocess.DEVNULL).returncode


def show(title, counts):
    for frames, count in counts.most_common(SHOW):
        print(f"    {title} {count}:", " < ".join(
            f"{frame.name[:50]} ({Path(frame.path).name} {frame.address:x})" for frame in frames))


def measure(name, case, folder):
    for file, text in FILES.items():
        (folder / file).write_text(text)
    if (shell(case.needs, folder) if " " in case.needs else not shutil.which(case.needs)) or \
            shell(case.setup, folder):
        print(f"{name:14} is not installed")
        return
    with tempfile.TemporaryDirectory() as own:
        shell(case.script, folder, CPROF, "-F", RATE, "--cache-dir", own + "/cache", "--metrics",
              own + "/metrics", "-o", own + "/out.pb.gz", "--")
        stacks = [stack for stack in read_stacks(own + "/out.pb.gz")
                  if stack.frames and re.fullmatch(case.comms or ".*", stack.comm)]
        metrics = read_metrics(own + "/metrics")
    short, false = Counter(), Counter()
    for _, frames, count in stacks:
        if frames[-1].name in ("[truncated]", "[lost]"):
            short[tuple(frames[-3:-1])] += count
        if frame := false_frame(frames):
            false[frames[frames.index(frame, 1) - 1], frame] += count
    total = sum(stack.count for stack in stacks)
    causes = [f"{found[1]} {value:.0f}" for key, value in metrics.items()
              if value and (found := re.search(r'(?:truncated|lost).*cause="(.*)"', key))]
    print(f"{name:14} {total:7} {1 - short.total() / max(total, 1):9.2%} {false.total():8}  ",
          ", ".join(causes), flush=True)
    show("short", short)
    show("false", false)


def main():
    print(f"{'':14} samples  complete  no call   causes, in all processes")
    for name in sys.argv[1:] or CASES:
        with tempfile.TemporaryDirectory() as folder:
            measure(name, CASES[name], Path(folder))


if __name__ == "__main__":
    main()
