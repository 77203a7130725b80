"""A stand-in for Pyroscope on loopback, with the real one's default limits and chosen faults.

test_real_servers.py puts the same requests to both, to see that they agree.
"""

import gzip
import json
import ssl
import threading
import time
import uuid
from collections import Counter, namedtuple
from datetime import datetime, timezone
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness import PATIENCE
from pprof_files import SECOND, Pprof, decode, unpack

PATH = "/push.v1.PusherService/Push"
OTLP_PATH = "/v1development/profiles"
RATE, BURST = 4 << 20, 2 << 20

Reply = namedtuple("Reply", "status body headers", defaults=("", {}))
Push = namedtuple("Push", "id labels raw profile path headers time")

# Faults that are no reply.
DROP = "close the connection"
STALL = "never answer"
TAKE_AND_STALL = "keep the profile, and never answer"


def invalid(message):
    return Reply(400, json.dumps({"code": "invalid_argument", "message": message}))


class Otlp:
    """A request with one profile. It has what Pprof has, with its one value in `counts`."""

    def __init__(self, packed):
        data = gzip.decompress(packed)
        request = decode(data)
        (resource,), (tables,) = map(decode, request[1]), map(decode, request[2])
        (profile,) = map(decode, decode(resource[2][0])[2])
        assert not any(tables[number][0] for number in (1, 2, 3, 5, 6, 7)) and tables[4]
        strings = [text.decode() for text in tables[5]]
        functions = [strings[sum(decode(function)[1])] for function in tables[3]]
        attributes = [{strings[sum(one[1])]: decode(value)[1][0].decode() for value in one[2]}
                      for one in map(decode, tables[6])]
        locations, self.frame_types = [], {}
        for location in map(decode, tables[2]):
            assert sum(location[1]) < len(tables[1])
            locations.append([functions[sum(decode(line)[1])] for line in location[3]])
            for index in unpack(location[4]):
                self.frame_types[locations[-1][0]] = attributes[index]["profile.frame.type"]
        self.labels = [(pair[1][0].decode(), decode(pair[2][0])[1][0].decode())
                       for pair in map(decode, decode(resource[1][0])[1])]
        self.types, self.period_types = ([(strings[t[1][0]], strings[t[2][0]])
                                          for t in map(decode, profile[n])] for n in (1, 5))
        self.size, self.start, self.samples = len(data), profile[3][0], len(profile[2])
        self.id, self.period, self.counts = profile[7][0], sum(profile[6]), Counter()
        for sample in map(decode, profile[2]):
            indexes = unpack(decode(tables[7][sum(sample[1])])[1])
            (value,) = unpack(sample[4])
            self.counts[tuple(name for index in indexes for name in locations[index])] += value


def read_otlp(body):
    """The server makes a label of each attribute, and adds four."""
    profile = Otlp(body)
    name = profile.period_types[0][0] if profile.period else profile.types[0][0]
    return uuid.UUID(bytes=profile.id), [
        *profile.labels, ("service_name", dict(profile.labels)["service.name"]),
        ("__name__", "process_cpu" if name == "cpu" else name), ("__delta__", "false"),
        ("__otel__", "true")], body, profile


def read_push(body):
    (series,) = map(decode, decode(body)[1])
    (sample,) = map(decode, series[2])
    labels = [(pair[1][0].decode(), pair[2][0].decode()) for pair in map(decode, series[1])]
    return uuid.UUID(sample[2][0].decode()), labels, sample[1][0], Pprof(sample[1][0])


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_POST(self):
        read = read_otlp if self.headers["Content-Encoding"] == "gzip" else read_push
        identity, labels, raw, profile = read(self.rfile.read(int(self.headers["Content-Length"])))
        assert len(dict(labels)) == len(labels)
        with self.server.lock:
            reply = self.server.receive(Push(identity, dict(labels), raw, profile, self.path,
                                             self.headers, time.monotonic()))
        self.server.hold()
        if not isinstance(reply, Reply):
            self.close_connection = True
            if reply != DROP:
                self.server.closing.wait(PATIENCE)
            return
        body = reply.body.encode() if isinstance(reply.body, str) else reply.body
        self.send_response(reply.status)
        for name, value in {**reply.headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


class Pyroscope(ThreadingHTTPServer):
    """Each request takes the next of `faults`, where None is none; after those, `outage`.

    The real one answers when it has stored a profile, which it does twice a second. This one
    answers at once, unless it is given a `flush_period`.
    """

    request_queue_size = 64

    def __init__(self, certificate=None):
        super().__init__(("127.0.0.1", 0), Handler, bind_and_activate=False)
        self.server_bind()
        self.faults, self.outage, self.requests, self.taken, self.refusals = [], None, [], [], []
        self.closing, self.thread = threading.Event(), None
        self.lock, self.flush_period, self.held, self.most_held = threading.Lock(), 0, 0, 0
        self.tokens, self.filled = BURST, time.monotonic()
        self.url = f"http{'s' if certificate else ''}://127.0.0.1:{self.server_port}"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)

    def start(self):
        """Until then, its port refuses connections."""
        self.server_activate()
        self.thread = threading.Thread(target=self.serve_forever, args=(0.02,))
        self.thread.start()
        return self

    def close(self):
        self.closing.set()
        if self.thread:
            self.shutdown()
        self.server_close()

    def hold(self):
        with self.lock:
            self.held += 1
            self.most_held = max(self.most_held, self.held)
        if self.flush_period:
            time.sleep(self.flush_period - time.monotonic() % self.flush_period)
        with self.lock:
            self.held -= 1

    def receive(self, push):
        fault = self.faults.pop(0) if self.faults else self.outage
        refusal = None if fault else self.check(push)
        if refusal:
            self.refusals.append(refusal)
        elif fault in (None, TAKE_AND_STALL):
            self.taken.append(push)
        self.requests.append(push)
        return fault or refusal or Reply(200)

    def check(self, push):
        profile, oldest = push.profile, time.time() - 3600
        self.tokens = min(BURST, self.tokens + (push.time - self.filled) * RATE)
        self.filled = push.time
        path, content_type = ((OTLP_PATH, "application/x-protobuf") if isinstance(profile, Otlp)
                              else (PATH, "application/proto"))
        if not push.path.endswith(path):
            return Reply(404, "404 page not found")
        if push.headers["Content-Type"] != content_type:
            return Reply(415)
        if profile.size > 4 << 20 or profile.samples > 16000:
            return invalid("the profile is over a limit")
        if profile.size > self.tokens:
            return Reply(429, "push rate limit exceeded")
        self.tokens -= profile.size
        if len(push.labels) > 30 or not {"__name__", "service_name"} <= push.labels.keys():
            return invalid("bad labels")
        if profile.start < oldest * SECOND:
            start = datetime.fromtimestamp(oldest, timezone.utc)
            return invalid(f"the ingestion window starts at {start:%Y-%m-%d %H:%M:%S.%f} +0000 UTC")
        return None

    def compact(self):
        """Of the profiles of one series and one millisecond, it keeps one."""
        self.taken[:] = {(frozenset(push.labels.items()), push.profile.start // 10**6): push
                         for push in self.taken}.values()
        return self

    def counts(self):
        """By service and stack. A profile that came twice counts twice. Empty stacks are lost."""
        counts = Counter()
        for push in list(self.taken):
            for stack, count in push.profile.counts.items():
                counts[push.labels["service_name"], stack] += count if stack else 0
        return +counts
