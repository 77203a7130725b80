import os
import subprocess

import pytest

from harness import GUEST, PATIENCE, Recording, own_cgroups
from pages import browser, open_page  # noqa: F401
from senders import host, make_server, server  # noqa: F401


def pytest_configure(config):
    config.addinivalue_line("markers", "guest_only: profiles or changes the whole machine")
    config.addinivalue_line("markers", "host_only: needs stock programs, or a real CPU's speed")
    config.addinivalue_line("markers", "alone: needs a CPU to itself, or disturbs other tests")
    # A guest's CPUs take turns, and one that waits for its turn is charged time but takes no
    # samples. So the tests keep to one, unless they ask for more.
    if GUEST:
        os.sched_setaffinity(0, {0})


def pytest_collection_modifyitems(config, items):
    if os.environ.get("CPROF_GUEST") == "all":  # for a machine that can't load BPF itself
        return
    elsewhere = "host_only" if GUEST else "guest_only"
    config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker(elsewhere)])
    items[:] = [item for item in items if not item.get_closest_marker(elsewhere)]


@pytest.fixture
def spawn():
    """Starts a process, with pipes for its input and output, and ends it after the test."""
    processes = []

    def start(*command, **options):
        options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1,
                   **options}
        processes.append(subprocess.Popen([str(word) for word in command], **options))
        return processes[-1]

    yield start
    for process in reversed(processes):
        process.kill()
        process.wait(PATIENCE)


@pytest.fixture
def record(spawn):
    """Starts cprof in the background."""
    return lambda *args, **options: Recording(spawn, args, **options)


@pytest.fixture(scope="session")
def go_cache(tmp_path_factory):
    """One GOCACHE for all tests, since each new one compiles Go's runtime."""
    return tmp_path_factory.mktemp("go-cache")


@pytest.fixture
def cgroups():
    with own_cgroups() as make:
        yield make
