"""The kernel keeps the unwind rows of programs that run, and not of all that ever ran."""

import pytest

from bpf_maps import hash_map_keys
from harness import RATE, wait_until, workload
from native import ready, work

# Each line of input runs twenty programs that cprof has never seen.
NEW_PROGRAMS = """
echo ready
while read -r _; do
    for _ in {1..20}; do cp "$0" copy$((++count)) && ./copy$count 0.005 >/dev/null; done
    echo done
done
"""


@pytest.mark.host_only
def test_the_rows_of_programs_that_are_gone_leave_the_kernel(record, spawn, tmp_path):
    lasting = ready(spawn(workload("named")))
    runner = ready(spawn("bash", "-c", NEW_PROGRAMS, workload("split"), cwd=tmp_path))
    recording = record("-U", "-F", 4 * RATE, "-p", f"{lasting.pid},{runner.pid}", "--children",
                       "-i", "100ms", "--cache-dir", tmp_path / "cache")

    def keys(name):
        return hash_map_keys(recording.process.pid)[name]

    def files_with_rows(worker):
        work(worker)
        recording.catch_up()
        # A program's rows stay until cprof has found it gone. It looks once a second, in which a
        # fast machine runs any number of them.
        wait_until(lambda: set(keys("processes")) <= {lasting.pid, runner.pid}, "the exits")
        return {key >> 32 for key in keys("chunks")}

    first, seen = files_with_rows(lasting), set()
    while len(seen) < 200:
        now = files_with_rows(runner)
        seen |= now
        assert first < now, "a live program has lost its rows, or the new ones got none"
    assert len(now) < 150
