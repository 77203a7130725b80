"""A stand-in for Pyroscope on loopback, with the real one's default limits and chosen faults."""

import json
import ssl
import threading
import time
import uuid
from collections import Counter, namedtuple
from datetime import datetime, timezone
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness import PATIENCE
from pprof_files import SECOND, Pprof, decode

PATH = "/push.v1.PusherService/Push"
RATE, BURST = 4 << 20, 2 << 20

Reply = namedtuple("Reply", "status body headers", defaults=("", {}))
Push = namedtuple("Push", "id labels raw profile path headers time")

# Faults that are no reply.
DROP = "close the connection"
STALL = "never answer"
TAKE_AND_STALL = "keep the profile, and never answer"


def invalid(message):
    return Reply(400, json.dumps({"code": "invalid_argument", "message": message}))


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_POST(self):
        (series,) = map(decode, decode(self.rfile.read(int(self.headers["Content-Length"])))[1])
        (sample,) = map(decode, series[2])
        labels = [(pair[1][0].decode(), pair[2][0].decode()) for pair in map(decode, series[1])]
        assert len(dict(labels)) == len(labels)
        reply = self.server.receive(Push(uuid.UUID(sample[2][0].decode()), dict(labels),
                                         sample[1][0], Pprof(sample[1][0]), self.path,
                                         self.headers, time.monotonic()))
        if not isinstance(reply, Reply):
            self.close_connection = True
            if reply != DROP:
                self.server.closing.wait(PATIENCE)
            return
        self.send_response(reply.status)
        for name, value in {**reply.headers, "Content-Length": len(reply.body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply.body.encode())


class Pyroscope(ThreadingHTTPServer):
    """Each request takes the next of `faults`, where None is none; after those, `outage`."""

    def __init__(self, certificate=None):
        super().__init__(("127.0.0.1", 0), Handler, bind_and_activate=False)
        self.server_bind()
        self.faults, self.outage, self.requests, self.taken, self.refusals = [], None, [], [], []
        self.closing, self.thread = threading.Event(), None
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
        if not push.path.endswith(PATH):
            return Reply(404, "404 page not found")
        if push.headers["Content-Type"] != "application/proto":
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

    def counts(self):
        """By service and stack. A profile that came twice counts twice, as in the real one."""
        counts = Counter()
        for push in list(self.taken):
            for stack, count in push.profile.counts.items():
                counts[push.labels["service_name"], stack] += count
        return counts
