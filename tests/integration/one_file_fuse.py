"""one_file_fuse.py FOLDER FILE [UID]: serves FILE as FOLDER/program, and says when it is mounted.

With a UID, the mount is that user's alone, as those of fusermount are.
An fsync takes 50 ms. Stop this process, and the file system stops answering.
"""

import ctypes
import errno
import os
import stat
import struct
import sys
import time

LOOKUP, FORGET, GETATTR, OPEN, READ, STATFS, RELEASE, FLUSH = 1, 2, 3, 14, 15, 17, 18, 25
FSYNC, INIT, INTERRUPT, BATCH_FORGET = 20, 26, 36, 42
ROOT_NODE, FILE_NODE = 1, 2
KEEP_CACHE = 2
FOREVER = 1 << 30


def attributes(node, size):
    kind = stat.S_IFDIR if node == ROOT_NODE else stat.S_IFREG
    return struct.pack("<6Q10I", node, size, *[0] * 7, kind | 0o755, 1, 0, 0, 0, 4096, 0)


def answer(opcode, node, body, contents):
    if opcode == INIT:
        return struct.pack("<4I2HI", 7, 22, 1 << 20, 0, 0, 0, 4096)
    if opcode == LOOKUP:
        entry = struct.pack("<4Q2I", FILE_NODE, 0, FOREVER, FOREVER, 0, 0)
        return entry + attributes(FILE_NODE, len(contents))
    if opcode == GETATTR:
        return struct.pack("<Q2I", FOREVER, 0, 0) + attributes(node, len(contents))
    if opcode == OPEN:
        return struct.pack("<Q2I", 0, KEEP_CACHE, 0)
    if opcode == READ:
        offset, size = struct.unpack_from("<8xQI", body)
        return contents[offset:offset + size]
    if opcode == STATFS:
        return struct.pack("<5Q10I", *[0] * 5, 4096, 255, 4096, *[0] * 7)
    if opcode == FSYNC:
        time.sleep(0.05)
    return b"" if opcode in (RELEASE, FLUSH, FSYNC) else None


def serve(folder, path, owner=None):
    with open(path, "rb") as file:
        contents = file.read()
    device = os.open("/dev/fuse", os.O_RDWR)
    options = f"fd={device},rootmode=40000,user_id={owner or 0},group_id={owner or 0}"
    options += "" if owner else ",allow_other"
    assert ctypes.CDLL(None).mount(b"none", folder.encode(), b"fuse", 0, options.encode()) == 0
    print("mounted", flush=True)
    while True:
        request = os.read(device, 1 << 20)
        opcode, unique, node = struct.unpack_from("<4xIQQ", request)
        if opcode not in (FORGET, INTERRUPT, BATCH_FORGET):
            data = answer(opcode, node, request[40:], contents)
            status = -errno.ENOSYS if data is None else 0
            os.write(device, struct.pack("<IiQ", 16 + len(data or b""), status, unique)
                     + (data or b""))


if __name__ == "__main__":
    serve(*sys.argv[1:])
