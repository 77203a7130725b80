"""Text that a program has copied out of its file, as servers do to have it on huge pages."""

import pytest

from harness import ROOT, cprof, sysctl, workload
from native import attach, ready, run, shell

LIBRARY = workload("libturn.so")


def assert_whole(profile):
    work = profile.under("first_work")
    assert work.total > 0.8 * profile.where(lambda entry: "_dl_start" not in entry.names).total
    assert work.share(lambda entry: entry.complete and entry.names[
        entry.names.index("first_work") + 1:][:2] == ["take_turn", "main"]) > 0.9


@pytest.mark.parametrize("memory", ["anonymous", "shared", "memfd"])
def test_a_copy_that_is_older_than_the_run(spawn, record, memory):
    result = attach(record, ready(spawn(workload("remap"), LIBRARY, memory)))
    assert_whole(result.profile)
    assert "perf map" not in result.err


@pytest.mark.host_only
@pytest.mark.parametrize("memory", ["anonymous", "shared", "memfd"])
def test_a_copy_that_is_made_during_the_run(memory):
    assert_whole(run(workload("remap"), LIBRARY, memory, input="\n" * 3).profile)


@pytest.mark.host_only
@pytest.mark.parametrize("flags", ["-fuse-ld=lld", "-Wl,-z,noseparate-code",
                                   "-Wl,-z,noseparate-code,-z,max-page-size=0x200000"])
def test_other_layouts_of_the_file(spawn, record, tmp_path, flags):
    shell(f"cc -D_GNU_SOURCE -O2 -fno-optimize-sibling-calls -shared -fPIC {flags} "
          f"tests/workloads/libturn.c -o {tmp_path}/lib.so", ROOT)
    process = ready(spawn(workload("remap"), tmp_path / "lib.so", "anonymous"))
    assert_whole(attach(record, process).profile)


@pytest.mark.guest_only
def test_a_copy_on_a_real_huge_page(spawn, record):
    with sysctl("../vm/nr_hugepages", 1):
        process = ready(spawn(workload("remap"), workload("libturn-aligned.so"), "huge"))
        assert "/anon_hugepage" in shell(f"cat /proc/{process.pid}/maps", "/")
        assert_whole(attach(record, process).profile)


def test_a_copy_that_differs_by_one_byte_gets_no_names(spawn, record):
    profile = attach(record, ready(spawn(workload("remap"), LIBRARY, "altered"))).profile
    assert profile.share(lambda entry: entry.leaf.startswith("0x")) > 0.5
    assert not profile.under("first_work")


@pytest.mark.host_only
def test_doctor_lists_the_file_and_asks_for_no_perf_map(spawn):
    text = cprof("doctor", "--pid", ready(spawn(workload("remap"), LIBRARY, "anonymous")).pid).out
    assert LIBRARY in text and "perf map" not in text
