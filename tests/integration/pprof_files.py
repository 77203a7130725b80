"""pprof files and histories, written and read from their descriptions alone."""

import functools
import gzip
import re
import subprocess
import time
import zlib
from collections import Counter, defaultdict, namedtuple
from pathlib import Path

from harness import PATIENCE

SECOND = 10**9
TYPES = {
    "cpu": [("samples", "count"), ("cpu", "nanoseconds")],
    "offcpu": [("waits", "count"), ("offcpu", "microseconds")],
    "lock": [("waits", "count"), ("lock", "microseconds")],
}


def varint(value):
    out = bytearray()
    while value >= 0x80:
        out.append(value & 0x7f | 0x80)
        value >>= 7
    return bytes(out + bytes([value]))


def encode(*fields):
    """Each field is (number, an int, a str or bytes)."""
    out = []
    for number, value in fields:
        if isinstance(value, int):
            out.append(varint(number << 3) + varint(value))
        else:
            value = value.encode() if isinstance(value, str) else value
            out.append(varint(number << 3 | 2) + varint(len(value)) + value)
    return b"".join(out)


def read_varint(data, at):
    value = shift = 0
    while True:
        value |= (data[at] & 0x7f) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 0x80:
            return value, at


def decode(data):
    """Lists of values by field number."""
    fields, at = defaultdict(list), 0
    while at < len(data):
        key, at = read_varint(data, at)
        assert key & 7 in (0, 1, 2)
        if key & 7 == 1:
            value, at = int.from_bytes(data[at:at + 8], "little"), at + 8
        else:
            value, at = read_varint(data, at)
        if key & 7 == 2:
            value, at = data[at:at + value], at + value
        fields[key >> 3].append(value)
    assert at == len(data)
    return fields


def unpack(lists):
    """The numbers of a repeated field, packed or not."""
    values = []
    for data in lists:
        data, at = varint(data) if isinstance(data, int) else data, 0
        while at < len(data):
            value, at = read_varint(data, at)
            values.append(value)
    return values


def members_of(segment):
    """The bytes of each interval, packed."""
    data = segment.read_bytes()
    while data:
        member = zlib.decompressobj(31)
        member.decompress(data)
        yield data[:len(data) - len(member.unused_data)]
        data = member.unused_data


class Pprof:
    """What cprof wrote. By tuple of names, `counts` has the first value and `times` the last."""

    def __init__(self, packed):
        data = gzip.decompress(packed)
        fields = decode(data)
        strings = [text.decode() for text in fields[6]]
        functions = {f[1][0]: strings[sum(f[2])] for f in map(decode, fields[5])}
        locations = {location[1][0]: [functions[decode(line)[1][0]] for line in location[4]]
                     for location in map(decode, fields[4])}
        self.size, self.start, self.samples = len(data), sum(fields[9]), len(fields[2])
        self.types = [(strings[t[1][0]], strings[t[2][0]]) for t in map(decode, fields[1])]
        self.counts, self.times, self.label_values = Counter(), Counter(), defaultdict(set)
        for sample in map(decode, fields[2]):
            stack = tuple(name for one in unpack(sample[1]) for name in locations[one])
            self.counts[stack] += unpack(sample[2])[0]
            self.times[stack] += unpack(sample[2])[-1]
            for label in map(decode, sample[3]):
                self.label_values[strings[label[1][0]]].add(strings[sum(label[2])])


Sample = namedtuple("Sample",
                    "stack count comm unit container process pid thread pod container_name",
                    defaults=(1, "app", "", "", "", 0, 0, "", ""))


class Code(namedtuple("Code", "path build_id start offset")):
    """In a stack, in place of a name: a frame in a stripped file."""

    @property
    def address(self):
        return self.start + self.offset


class Segment:
    """A segment of a history, as docs/history-format.md describes it.

    Intervals of `seconds` follow each other. Without it, all are the same millisecond.
    """

    def __init__(self, folder, sequence=1, mode="cpu", start=None, version=1, seconds=None,
                 rate=10**6):
        self.mode, self.version, self.seconds = mode, version, seconds
        self.period, self.encoded = SECOND // rate, {}
        self.time = int(start or time.time() - 600)
        date = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(self.time + (seconds or 0) // 2))
        self.path = Path(folder) / f"{mode}-{date}-{sequence}-0000abcd-100.pb.gz"
        self.path.parent.mkdir(exist_ok=True)
        self.strings, self.locations, self.fields = {}, {}, []

    def _string(self, text):
        if text not in self.strings:
            self.strings[text] = len(self.strings)
            self.fields.append((6, text))
        return self.strings[text]

    def _location(self, name):
        if name not in self.locations:
            number = self.locations[name] = len(self.locations) + 1
            location, line, text = [(1, number)], [(1, number)], name
            if isinstance(name, Code):
                text = f"{Path(name.path).name}@{name.start:#x}"
                self.fields.append((3, encode((1, number), (5, self._string(name.path)),
                                              (6, self._string(name.build_id)))))
                location += [(2, number), (3, name.address)]
                line.append((30, name.offset + 1))
            self.fields.append((5, encode((1, number), (2, self._string(text)))))
            self.fields.append((4, encode(*location, (4, encode(*line)))))
        return self.locations[name]

    def _header(self):
        self._string("")
        types = [encode((1, self._string(name)), (2, self._string(unit)))
                 for name, unit in TYPES[self.mode]]
        self.fields += [(1, types[0]), (1, types[1]), (11, types[1]), (12, self.period),
                        (9, self.time * SECOND),
                        (13, self._string(f"cprof format {self.version}")),
                        (13, self._string("host db-1"))]

    def _stack_and_labels(self, sample):
        labels = [encode((1, self._string(key)), (2, self._string(getattr(sample, key))))
                  for key in ("comm", "unit", "container", "process", "pod", "container_name")]
        labels += [encode((1, self._string(key)), (3, getattr(sample, key)))
                   for key in ("pid", "thread")]
        return encode((1, b"".join(varint(self._location(name)) for name in sample.stack)),
                      *[(3, label) for label in labels])

    def member(self, samples):
        """The next interval. In the wait modes, a count is that many waits of a millisecond."""
        length = self.seconds * SECOND if self.seconds else 10**6
        self.fields = [(100, encode((1, self.time * SECOND), (2, length)))]
        if not self.strings:
            self._header()
        for sample in samples:
            key = tuple(sample.stack), sample[2:]
            if key not in self.encoded:
                self.encoded[key] = self._stack_and_labels(sample)
            time = sample.count * (self.period if self.mode == "cpu" else 1000)
            self.fields.append((2, self.encoded[key] + encode((2, sample.count), (2, time))))
        self.time += self.seconds or 0
        return gzip.compress(encode(*self.fields), 1)

    def write(self, data):
        with self.path.open("ab") as file:
            file.write(data)

    def append(self, *samples):
        self.write(self.member(samples))
        return self


class History:
    """Intervals in a segment for each hour. Add to `time` for a gap."""

    def __init__(self, folder, start, seconds=10, rate=19, mode="cpu"):
        self.folder, self.time, self.segments, self.hour = folder, start, [], None
        self.options = {"seconds": seconds, "rate": rate, "mode": mode}

    def append(self, *samples):
        middle = self.time + self.options["seconds"] // 2
        if not self.segments or self.segments[-1].time != self.time or self.hour != middle // 3600:
            self.hour = middle // 3600
            self.segments.append(Segment(self.folder, len(self.segments) + 1, start=self.time,
                                         **self.options))
        self.time = self.segments[-1].append(*samples).time
        return self


@functools.cache
def go_pprof_path():
    return subprocess.check_output(["go", "tool", "-n", "pprof"], text=True).strip()


def go_pprof(*args):
    done = subprocess.run([go_pprof_path(), *map(str, args)], capture_output=True, text=True,
                          timeout=PATIENCE)
    assert done.returncode == 0, done.stderr
    return done.stdout


def go_top(*args):
    """`go tool pprof -top` of a count: the total, and (name, flat, cumulative) for each node."""
    text = go_pprof("-top", "-nodefraction=0", *args)
    rows = re.findall(r"^ *(\d+) +\S+% +\S+% +(\d+) +\S+% +(.*?)(?: \((?:partial-)?inline\))?$",
                      text, re.M)
    total = int(re.search(r"of (\d+) total", text)[1])
    return total, [(name, int(flat), int(cumulative)) for flat, cumulative, name in rows]
