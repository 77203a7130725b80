"""pprof files: cprof's as Go reads them, and other tools' as cprof reads them."""

import gzip
import subprocess
import zlib
from collections import Counter

import pytest

from harness import PATIENCE, cprof, workload
from pprof_files import TYPES, Pprof, encode, go_pprof, go_top, varint

pytestmark = pytest.mark.host_only

GO_PROGRAM = """
package main

import ("os"; "runtime"; "runtime/pprof"; "time")

var kept [][]byte

func inner(n int) int { return n*n%7919 + n/13%31 }

//go:noinline
func outer() (sum int) {
    for i := 0; i < 300000000; i++ { sum += inner(i) }
    return
}

func create(name string) *os.File { file, _ := os.Create(name); return file }

func main() {
    runtime.SetBlockProfileRate(1)
    pprof.StartCPUProfile(create("cpu"))
    outer()
    pprof.StopCPUProfile()
    <-time.After(20 * time.Millisecond)
    kept = append(kept, make([]byte, 8<<20))
    runtime.GC()
    for _, name := range []string{"heap", "block", "goroutine"} {
        pprof.Lookup(name).WriteTo(create(name), 0)
    }
}
"""


def folded(*args):
    """Counts by tuple of frames, root first."""
    lines = cprof("report", "-f", "folded", *args).out.splitlines()
    return Counter({tuple(line.rsplit(" ", 1)[0].split(";")): int(line.rsplit(" ", 1)[1])
                    for line in lines})


def assert_same_shares(stacks, top):
    total, nodes = top
    assert total == stacks.total() > 0
    assert len(nodes) == len({name for name, _, _ in nodes}), "a function has two nodes"
    for name, flat, cumulative in nodes:
        assert flat == sum(count for stack, count in stacks.items() if stack[-1] == name), name
        assert cumulative == sum(count for stack, count in stacks.items() if name in stack), name


def test_go_finds_the_same_shares_in_segments_and_exports_as_report_does(tmp_path):
    store, live, export = tmp_path / "history", tmp_path / "live.pb.gz", tmp_path / "export.pprof"
    cprof("--store", store, "-i", "200ms", "-F", "250", "-o", live, "--", workload("split"), 1)
    cprof("report", "--store", store, "-o", export)
    # No function is called as the root frame is, which pprof has as a label.
    stacks = Counter()
    for stack, count in folded("--store", store).items():
        stacks[stack[1:]] += count
    for files in (list(store.glob("*.pb.gz")), [live], [export]):
        assert_same_shares(stacks, go_top("-sample_index=samples", *files))
        assert cprof("report", *files).out == cprof("report", "--store", store).out
    written = Pprof(export.read_bytes())
    assert written.types == TYPES["cpu"] and written.times.total() == stacks.total() * 4000000
    assert {"pid", "comm"} <= written.label_values.keys()
    notes = subprocess.check_output(["readelf", "-n", workload("split")], text=True)
    build_id = notes.split("Build ID:")[1].split()[0]
    assert f"{workload('split')} {build_id}" in go_pprof("-raw", export)


@pytest.fixture(scope="module")
def go_profiles(tmp_path_factory):
    folder = tmp_path_factory.mktemp("go")
    (folder / "main.go").write_text(GO_PROGRAM)
    subprocess.run(["go", "run", "main.go"], cwd=folder, check=True, timeout=PATIENCE)
    return folder


def test_a_cpu_profile_of_go_has_its_inlined_functions_packed_or_not(go_profiles, tmp_path):
    stacks = folded(go_profiles / "cpu")
    assert_same_shares(stacks, go_top("-sample_index=samples", go_profiles / "cpu"))
    assert any(stack[-3:] == ("main.main", "main.outer", "main.inner") for stack in stacks)
    data = gzip.decompress((go_profiles / "cpu").read_bytes())
    (tmp_path / "plain").write_bytes(data)
    (tmp_path / "parts").write_bytes(gzip.compress(data[:99]) + gzip.compress(data[99:]))
    assert folded(tmp_path / "plain") == folded(tmp_path / "parts") == stacks


def test_other_profiles_of_go_are_read_and_not_mistaken_for_cpu_time(go_profiles):
    assert "inuse_space in bytes" in cprof("report", go_profiles / "heap").err
    assert folded(go_profiles / "heap").total() >= 8 << 20
    assert_same_shares(folded(go_profiles / "goroutine"), go_top(go_profiles / "goroutine"))
    nanoseconds = Pprof((go_profiles / "block").read_bytes()).times.total()
    assert folded(go_profiles / "block").total() == nanoseconds // 1000 > 0
    cprof("report", go_profiles / "block", go_profiles / "cpu", status=1).assert_error(1)


def foreign_fields():
    """CPU time alone, sparse ids, lists that are not packed, and two locations with no name."""
    library = 0x7f0000001000
    return [
        (1, encode((1, 1), (2, 2))), (11, encode((1, 1), (2, 2))), (12, 1000),
        (3, encode((1, 77), (2, library), (3, library + 0x5000), (4, 0x1000), (5, 3))),
        (5, encode((1, 1 << 40), (3, 4))),
        (4, encode((1, 9), (4, encode((1, 1 << 40), (2, 12))))),
        (4, encode((1, 1), (2, 77), (3, library + 0x234))),
        (4, encode((1, 2), (3, 0xabc))),
        (2, encode((1, 1), (1, 9), (2, 3000))),
        (2, encode((2, varint(5000)), (1, varint(2) + varint(9)))),
        (999, "a field of the future"),
    ], [(6, text) for text in ("", "cpu", "nanoseconds", "/lib/libz.so.1", "main")]


@pytest.mark.parametrize("step", [1, -1])
def test_fields_may_come_in_any_order_and_locations_without_names(tmp_path, step):
    fields, strings = foreign_fields()
    (tmp_path / "file").write_bytes(encode(*(fields + strings if step > 0 else
                                             strings + fields[::step])))
    assert folded(tmp_path / "file") == {("main", "libz.so.1@0x1234"): 3, ("main", "0xabc"): 5}


def test_samples_with_the_same_bytes_keep_their_callers_and_their_fractions(tmp_path):
    fields, strings = foreign_fields()
    tables = [field for field in fields if field[0] != 2]
    halves = [(2, encode((1, 9), (2, 1500)))] * 2
    (tmp_path / "time").write_bytes(encode(*tables, *strings, *halves))
    assert folded(tmp_path / "time") == {("main",): 3000}
    strings[1:3] = [(6, "samples"), (6, "count")]
    unpacked = [(2, encode((1, 2), (1, 9), (2, 1)))] * 2
    (tmp_path / "count").write_bytes(encode(*tables, *strings, *unpacked))
    assert folded(tmp_path / "count") == {("main", "0xabc"): 2}


def test_a_gzip_bomb_and_a_cut_file_are_refused(tmp_path):
    fields, strings = foreign_fields()
    packer = zlib.compressobj(wbits=31)
    head = packer.compress(encode(*fields, *strings)) + packer.flush(zlib.Z_FULL_FLUSH)
    zeros = packer.compress(bytes(1 << 20)) + packer.flush(zlib.Z_FULL_FLUSH)
    (tmp_path / "bomb").write_bytes(head + zeros * 8000)
    cprof("report", tmp_path / "bomb", status=1, prefix=["prlimit", f"--data={400 << 20}"]
          ).assert_error(1, "bomb", "unpacks")
    (tmp_path / "cut").write_bytes(head)
    cprof("report", tmp_path / "cut", status=1).assert_error(1, "cut short")
