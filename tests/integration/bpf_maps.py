"""What a process's BPF maps hold, as bpftool tells it."""

import contextlib
import functools
import json
import re
import subprocess
from collections import Counter
from pathlib import Path

from harness import ROOT


@functools.cache
def bpftool():
    return subprocess.check_output([ROOT / ".ci/find-bpftool"], text=True).strip()


def ask(kind, verb, number):
    return json.loads(subprocess.check_output([bpftool(), "-j", kind, verb, "id", str(number)]))


def number_of(hex_bytes):
    return int.from_bytes(bytes(int(byte, 16) for byte in hex_bytes), "little")


def maps_of(pid):
    """Those that it has open, and those that only its programs or other maps hold."""
    numbers = set()
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            facts = path.read_text()
            if found := re.match(r".*^map_type:.*^map_id:\t(\d+)", facts, re.S | re.M):
                numbers.add(int(found[1]))
            elif found := re.match(r".*^prog_type:.*^prog_id:\t(\d+)", facts, re.S | re.M):
                # A program that has just been replaced is gone.
                with contextlib.suppress(subprocess.CalledProcessError):
                    numbers.update(ask("prog", "show", found[1]).get("map_ids", []))
    left = sorted(numbers)
    for number in left:
        with contextlib.suppress(subprocess.CalledProcessError):
            yield (one := ask("map", "show", number))
            for entry in ask("map", "dump", number) if one["type"].endswith("_of_maps") else []:
                inner = entry.get("inner_map_id") or number_of(entry.get("value", []))
                left += [inner] if inner and inner not in left else []


def map_sizes(pid):
    """By the map's name: the bytes that it takes."""
    sizes = Counter()
    for one in maps_of(pid):
        sizes[one.get("name", "")] += one["bytes_memlock"]
    return sizes


def hash_map_keys(pid):
    """By the map's name: its keys, as numbers."""
    keys = {}
    for one in maps_of(pid):
        if one["type"] == "hash":
            keys.setdefault(one.get("name", ""), []).extend(
                number_of(entry["key"])
                for entry in ask("map", "dump", one["id"]) if "key" in entry)
    return keys
