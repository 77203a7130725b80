"""Files of other tools keep their shares and their units, or are refused with the cause."""

import gzip
import json
import re
import subprocess
from xml.etree import ElementTree
from xml.sax.saxutils import escape

import pytest

from harness import PATIENCE, cprof
from pprof_files import SECOND, encode, go_top

pytestmark = pytest.mark.host_only

MS = 10**6


@pytest.fixture(name="save")
def save_fixture(tmp_path):
    def save(data):
        path = tmp_path / f"file{len(list(tmp_path.iterdir()))}"
        path.write_bytes(data.encode() if isinstance(data, str) else data)
        return path
    return save


def pprof(types, rows, period=0, default=""):
    """`types` is "name/unit ...", and `rows` has the values of each function."""
    types = [kind.split("/") for kind in types.split()]
    strings = ["", "cpu", "nanoseconds", *sum(types, []), *rows]

    def value_type(name, unit):
        return encode((1, strings.index(name)), (2, strings.index(unit)))

    fields = [(1, value_type(*kind)) for kind in types]
    fields += [(11, value_type("cpu", "nanoseconds")), (12, period), (14, strings.index(default))]
    for number, (name, values) in enumerate(rows.items(), 1):
        fields += [(5, encode((1, number), (2, strings.index(name)))),
                   (4, encode((1, number), (4, encode((1, number))))),
                   (2, encode((1, number), *[(2, value) for value in values]))]
    return encode(*fields, *[(6, text) for text in strings])


def text(*args):
    return cprof("report", "-f", "folded", *args).out


def caption(*args):
    return cprof("report", "-f", "top", *args).out.splitlines()[0]


@pytest.mark.parametrize("types, a, b, period, total, expected", [
    ("cpu/nanoseconds", [500 * MS], [20 * MS], SECOND, "520000 microseconds of cpu", 500000),
    ("cpu/nanoseconds", [7], [2], 10 * MS, "9 nanoseconds of cpu", 7),
    ("cpu/nanoseconds", [30 * MS], [10 * MS], 10 * MS, "4 samples", 3),
    ("CPU/ms Sample/count", [30, 3], [10, 1], 0, "4 samples", 3),
    ("itimer/ns", [3000], [1000], 0, "4 microseconds of cpu", 3),
    ("samples/count cpu/us", [1, 70], [1, 30], 0, "100 microseconds of cpu", 70),
    ("cpu-time/us alloc/bytes lock_time/ns", [7, 1, 5], [3, 9, 5], 0, "10 microseconds of cpu", 7),
    ("cpu/ns alloc/bytes objects/count", [0, 8, 1], [0, 2, 1], 0, "10 bytes of alloc", 8),
    ("sample/count wall/ns", [3, 30], [1, 10], 0, "4 samples of wall", 3),
    ("wall/microseconds", [6], [4], 0, "10 microseconds of wall", 6),
    ("delay/nanoseconds contentions/count", [3 * MS, 1], [MS, 1], 0, "4.000ms off CPU", 3000),
    ("contentions/count delay/nanoseconds", [1, 300], [1, 200], 0, "500 nanoseconds of delay", 300),
])
def test_a_sample_type_is_chosen_by_meaning_and_keeps_its_unit_in_an_export(
        save, types, a, b, period, total, expected):
    path, export = save(pprof(types, {"a": a, "b": b}, period)), save("")
    cprof("report", "-f", "pprof", "-o", export, path)
    for file in path, export:
        assert caption(file) == total and text(file).startswith(f"a {expected}\nb ")


def test_sample_type_chooses_as_pprof_does_and_lists_the_types(save):
    path = save(pprof("made/count freed/count", {"a": [3, 1], "b": [4, 9]}, default="made"))
    assert text(path) == "a 3\nb 4\n"
    _, rows = go_top("-sample_index=freed", path)
    assert text("--sample-type", "freed", path) == "".join(
        f"{name} {flat}\n" for name, flat, _ in sorted(rows))
    cprof("report", "--sample-type", "cpu", path, status=1).assert_error(1, "'cpu'", "made, freed")
    cprof("report", "--sample-type", "cpu", save("a 1\n"), status=1).assert_error(1, "no sample t")


def test_cpu_profiles_of_any_scale_add_up_by_time_and_other_units_do_not(save):
    slow = save(pprof("cpu/nanoseconds", {"a": [40 * MS]}, 20 * MS))
    fast = save(pprof("samples/count cpu/nanoseconds", {"b": [4, 4 * MS]}, MS))
    fine = save(pprof("cpu/nanoseconds", {"c": [1]}))
    assert text(slow, slow) == "a 4\n"
    assert text(slow, fast) == text(fast, slow) == "a 40000\nb 4000\n"
    assert text(slow, fine, fast) == f"a {40 * MS}\nb {4 * MS}\nc 1\n"
    assert cprof("diff", "-f", "folded", slow, fine).out == f"a {40 * MS} 0\nc 0 1\n"
    for other in "a 1\n", pprof("space/bytes", {"a": [1]}):
        assert not cprof("report", fine, save(other), status=1).out


def test_later_files_are_read_like_the_first(save):
    short, long = (save(pprof("contentions/count delay/nanoseconds", {"a": [1, time]}))
                   for time in (2001, 30 * MS + 1))
    assert cprof("diff", "-f", "folded", short, long).out == f"a 2001 {30 * MS + 1}\n"
    assert cprof("diff", "-f", "folded", long, short).out == "a 30000 2\n"
    held, freed = (save(pprof("alloc/bytes inuse/bytes", {"a": [9, size]})) for size in (5, 0))
    assert text(held, freed) == "a 5\n"
    cprof("diff", "--absolute", held, save("a 5\n"), status=1)


@pytest.mark.parametrize("period", [1, SECOND])
def test_a_period_that_stands_for_none_gives_no_weight(save, period):
    timed = save(pprof("samples/count cpu/nanoseconds", {"b": [4, 4 * MS]}, MS))
    assert text(save(pprof("samples/count", {"a": [4]}, period)), timed) == "a 4\nb 4\n"


def test_fractions_are_kept_in_sums_diffs_and_exports(save):
    whole, parts, export = save("m;a 2\n"), save("m;a 1.5\nm;b 0.25\nm;c 3.\n"), save("")
    assert text(whole, parts) == text(parts, whole) == "m;a 3.50\nm;b 0.25\nm;c 3.00\n"
    assert caption(parts) == "4.75 samples"
    answer = json.loads(cprof("report", "-f", "json", parts).out)
    assert (answer["total"], answer["units"]["value"]) == (475, "units of 0.01 samples")
    assert "m;a 1.50 2\n" in cprof("diff", "-f", "folded", parts, whole).out
    assert re.search(r"-0\.50 +2\.00 +1\.50 .* a\n", cprof("diff", "--absolute", whole, parts).out)
    cprof("report", "-f", "pprof", "-o", export, parts)
    assert text(export) == text(parts)


@pytest.mark.parametrize("data, line", [
    ('py;f 20\npy -c "import a\nb";g 10\n', 2),
    ("Thread 12 stacks:\nmain;a 20\nmain;b 10\n", 1), ("a 30\nDone in 12.5: ok\n", 2),
    ("Seconds to go: 5\n\n@[, a]: 20\nDone.\n@[, b]: 10\n", 4),
])
def test_a_stray_line_costs_a_warning(save, data, line):
    done = cprof("report", "-f", "top", save(data))
    assert done.out.startswith("30 samples") and f":{line}: skipped" in done.err


def test_bpftrace_text_may_have_a_banner_and_inlined_frames():
    data = "Sampling.\n\n@[\n\t401136 leaf+6 (inlined)\n\t401136 main+22 (/bin/app)\n, app]: 7\n"
    done = cprof("report", "-f", "folded", "-", input=data)
    assert (done.out, done.err) == ("app;main;[inlined] leaf 7\n", "")


CHAIN = """\
\tffffffff81234567 read_zero+0x46 ([kernel.kallsyms])
\t            4a10 [unknown] (/lib/libc.so.6 (deleted))
\t            120d get+0x13 (inlined)
\t            120d (anonymous namespace)::Box::operator->(int (*)(char))+0x13 (/bin/app)

"""
STACK = "(anonymous namespace)::Box::operator->(int (*)(char));get;[libc.so.6 (deleted)];read_zero"


@pytest.mark.parametrize("fields", [
    "   812   419.141252:    2004008 cpu-clock:ppp: ",
    "   810/812   [001] K   419.141252: cycles: ",
    "   812 cpu-clock: ", "   812 ", "   812    2004008 task-clock:u: ",
    "   812 [001]   424.357999: raw_syscalls:sys_exit: NR 0 = 5",
])
def test_perf_script_is_read_whatever_its_fields(save, fields):
    data = "# ========\n# cmdline : perf record\n#\n" + f"#a Worker 1{fields}\n{CHAIN}" * 2
    for saved in data, data.replace("\n", "\r\n").rstrip(), data.replace("\t", " " * 8):
        done = cprof("report", "-f", "folded", "--by", "thread", save(saved))
        assert (done.out, done.err) == (f"#a Worker_1-812;{STACK} 2\n", "")


def test_perf_script_may_be_cut_short_and_hold_perf_s_warnings(save):
    sample = f"pool 1/2 812 1.000000: 1000 cpu-clock:\n{CHAIN}"
    done = cprof("report", "-f", "folded", save(
        f"Warning:\nProcessed 9 samples and lost 2.00%!\n\n{sample}{sample[:-30]}"))
    assert done.out == (f"pool 1/2;{STACK} 1\n"
                        f"pool 1/2;[truncated];{STACK.split(';', 1)[1]} 1\n")
    assert "cut short" in done.err and "lost samples" in done.err and "events" not in done.err


def test_events_are_told_apart_with_neither_threads_nor_times(save):
    path = save("".join(f"{'w':>16} {event:>11}:  {0x401000:16x} f\n"
                        for event in ("cpu-clock", "page-faults", "cpu-clock")))
    assert (text(path), text("--sample-type", "page-faults", path)) == ("w;f 2\n", "w;f 1\n")


def test_perf_script_tells_pids_kernel_frames_offsets_and_java_that_was_inlined(save):
    path = save(f"app 810/812 1.000000: cycles:\n{CHAIN}"
                "java 5/6 1.000001: cycles:\n"
                "\t    7f0000001000 La;::f->Lb;::g+0x10 (/tmp/perf-5.map)\n")
    rows = json.loads(cprof("report", "-f", "json", path).out)["rows"]
    kinds = {row["function"]: row["kind"] for row in rows}
    assert (kinds["read_zero"], kinds["Lb;::g"]) == ("kernel", "jit")
    assert cprof("report", "--pid", 5, path).out == "@[\n    Lb:::g\n    La:::f+16\n, java]: 1\n\n"


def test_perf_samples_weigh_their_periods_and_one_event_is_read(save):
    rows = [(30, "cycles:u", "f"), (7, "cpu-clock", "f"), (10, "cycles:u", "g"),
            (9, "cpu-clock", "g"), (1, "PERF_RECORD_LOST lost 3", "h")]
    path = save("".join(
        f"{'dd':>20} 812 1.000000: {period:10} {event}:  {0x401000:16x} {name}+0x1 (/bin/dd)\n"
        for period, event, name in rows))
    done = cprof("report", "-f", "folded", path)
    assert done.out == "dd;f 30\ndd;g 10\n" and caption(path) == "40 cycles"
    assert "cycles:u, cpu-clock" in done.err and "lost samples" in done.err
    assert text("--sample-type", "cycles", path) == done.out
    assert caption("--sample-type", "cpu-clock", path) == "16 nanoseconds of cpu"
    cprof("report", "--sample-type", "x", path, status=1).assert_error(1, "cycles:u, cpu-clock")


@pytest.mark.parametrize("data, words", [
    (b"PERFILE2\x68\0\0\0", "perf script -i"),
    (gzip.compress(b"FLR\0\0\2\0\1"), "jfrconv"),
    (bytes(8) + b"\3" + bytes(31), "pprof -proto"),
    (b"goroutine profile: total 4\n4 @ 0x1 0x2\n", "pprof -proto"),
    (b"heap profile: 1: 64 [2: 128] @ heap/1048576\n", "pprof -proto"),
    (b'{"traceEvents": []}', "JSON"),
], ids=range(6))
def test_a_known_kind_is_named_with_its_converter(save, data, words):
    cprof("report", save(data), status=1).assert_error(1, words)


def test_folded_text_may_start_as_another_kind_does():
    assert cprof("report", "-f", "folded", "-", input="<svg x>;f 1\n").out == "<svg x>;f 1\n"
    assert cprof("report", "-f", "folded", "-", input='{"log": 1}\na;f 1\n').out == "a;f 1\n"


def test_the_command_that_converts_a_cpuprofile_works(save):
    nodes = [{"id": 1, "callFrame": {"functionName": "(root)"}, "children": [2]},
             {"id": 2, "callFrame": {"functionName": "f"}, "children": [3]},
             {"id": 3, "callFrame": {"functionName": "g"}}]
    path = save(json.dumps({"nodes": nodes, "samples": [3, 2, 3, 3, 2, 3, 3]}))
    command = re.search("with: (jq .*) FILE", cprof("report", path, status=1).err)[1]
    stacks = subprocess.check_output(f"{command} {path}", shell=True, timeout=PATIENCE)
    assert text(save(stacks)) == "(root);f 2\n(root);f;g 5\n"


@pytest.mark.parametrize("form", ["folded", "bpftrace"])
def test_text_holds_only_characters_that_xml_has(save, form):
    points = [*range(1, 0x100), *range(0xd7ff, 0xe001), *range(0xfdd0, 0x10001), 0x10ffff]
    name = "".join(map(chr, points)).encode(errors="surrogatepass")
    path = save(pprof("samples/count", {name: [1]}))
    out = cprof("report", "-f", form, path).out
    assert "\ufffd??\U00010000" in ElementTree.fromstring(f"<a>{escape(out)}</a>").text
