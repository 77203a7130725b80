"""What a process's BPF hash maps hold, as bpftool tells it."""

import contextlib
import json
import re
import subprocess
from pathlib import Path

from harness import ROOT


def hash_map_keys(pid):
    """By the map's name: its keys, as numbers."""
    bpftool = subprocess.check_output([ROOT / ".ci/find-bpftool"], text=True).strip()

    def ask(verb, number):
        return json.loads(subprocess.check_output([bpftool, "-j", "map", verb, "id", number]))

    keys = {}
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            if found := re.search(r"map_type:\t1\n.*map_id:\t(\d+)", path.read_text(), re.S):
                keys.setdefault(ask("show", found[1]).get("name", ""), []).extend(
                    int.from_bytes(bytes(int(byte, 16) for byte in entry["key"]), "little")
                    for entry in ask("dump", found[1]) if "key" in entry)
    return keys
