"""Judges stacks by the machine code in their files: a return address has to follow a call."""

import functools
import gzip
import platform
import re
import struct
from collections import namedtuple
from pathlib import Path

from pprof_files import decode, unpack

Frame = namedtuple("Frame", "name path address")
Stack = namedtuple("Stack", "comm frames count")

if platform.machine() == "x86_64":
    # Direct, or indirect with each length of operand.
    CALL = re.compile(rb"(\xe8....|\xff([\x10-\x13\x16\x17\xd0-\xd7]|[\x14\x50-\x53\x55-\x57].|"
                      rb"\x54..|[\x15\x90-\x93\x95-\x97]....|[\x14\x94].....))\Z", re.S)
    SIGRETURN = b"\x48\xc7\xc0\x0f\0\0\0\x0f\x05"
else:
    CALL = re.compile(rb"(...[\x94-\x97]|..\x3f[\xd6\xd7])\Z", re.S)
    SIGRETURN = b"\x68\x11\x80\xd2\x01\0\0\xd4"
# Go's signal handler fakes calls to these.
INJECTED = re.compile(r"runtime\.(asyncPreempt|sigpanic0?)(\.abi0)?$")


def read_stacks(path):
    """The samples of a pprof file, each with its user frames, leaf first."""
    fields = decode(gzip.decompress(Path(path).read_bytes()))
    strings = [text.decode() for text in fields[6]]
    files = {m[1][0]: strings[sum(m[5])] for m in map(decode, fields[3])}
    names = {f[1][0]: strings[sum(f[2])] for f in map(decode, fields[5])}
    frames = {place[1][0]: Frame(names[decode(place[4][-1])[1][0]], files.get(sum(place[2]), ""),
                                 sum(place[3])) for place in map(decode, fields[4])}
    for sample in map(decode, fields[2]):
        labels = {strings[one[1][0]]: strings[sum(one[2])] for one in map(decode, sample[3])}
        stack = [frames[one] for one in unpack(sample[1]) if frames[one].path != "[kernel]"]
        yield Stack(labels.get("comm"), stack, unpack(sample[2])[0])


@functools.cache
def code_around(path, address):
    """The 16 bytes before an ELF address and the 16 from it on, or None if they are in no file."""
    if not address or not path.startswith("/") or not Path(path).is_file():
        return None
    with open(path, "rb") as file:
        table, count = struct.unpack("<32xQ16xH", file.read(58))
        file.seek(table)
        for kind, offset, start, size in struct.iter_unpack("<I4xQQ8xQ16x", file.read(56 * count)):
            if kind == 1 and start < address <= start + size:
                file.seek(offset + address - start - 16)
                return file.read(16), file.read(16)
    return None


def false_frame(frames):
    """The first caller that follows no call. A root's return address may be made up."""
    is_interrupted = True
    for frame in frames[:-1]:
        code = code_around(frame.path, frame.address)
        ends_signal = frame.name == "__kernel_rt_sigreturn" or (
            code and SIGRETURN in b"".join(code)[7:25])
        if code and not is_interrupted and not ends_signal and not CALL.search(code[0]):
            return frame
        is_interrupted = ends_signal or INJECTED.match(frame.name)
    return None
