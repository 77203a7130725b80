"""debuginfod servers for the tests: a real one, and some that fail."""

import http.server
import os
import subprocess
import sys
import tempfile
import threading

from harness import PATIENCE, wait_until

# debuginfod listens on every address, so it gets a network that has only loopback.
WITH_LOOPBACK = """
import fcntl, os, socket, struct, sys
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 1))  # SIOCSIFFLAGS, IFF_UP
print(flush=True)
os.execvp(sys.argv[1], sys.argv[1:])
"""


def environment(cache, url=None, **more):
    return {"PATH": os.environ["PATH"], "DEBUGINFOD_CACHE_PATH": str(cache),
            **({"DEBUGINFOD_URLS": url} if url else {}), **more}


class Debuginfod:
    """Serves a folder. Only a command that runs under `enter` can reach it."""
    url = "http://127.0.0.1:8002"

    def __init__(self, folder):
        self.process = subprocess.Popen(
            ["unshare", "-n", sys.executable, "-c", WITH_LOOPBACK, "debuginfod", "-d", ":memory:",
             "-c1", "--disable-source-scan", "-F", folder],
            env={"PATH": os.environ["PATH"]}, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        self.process.stdout.readline()
        self.enter = ["nsenter", f"--net=/proc/{self.process.pid}/ns/net"]

    def wait_for(self, build_id, kind="debuginfo"):
        def is_served():
            assert self.process.poll() is None
            with tempfile.TemporaryDirectory() as cache:
                return not subprocess.run([*self.enter, "debuginfod-find", kind, build_id],
                                          env=environment(cache, self.url), timeout=PATIENCE,
                                          capture_output=True).returncode

        wait_until(is_served, "debuginfod to scan its folder")

    def close(self):
        self.process.kill()
        self.process.wait(PATIENCE)


class FakeServer(http.server.ThreadingHTTPServer):
    """Answers every request with `body`, of `size` by its header; with None it never answers."""

    def __init__(self, body, size=None):
        self.requests, self.closing = [], threading.Event()

        class Handler(http.server.BaseHTTPRequestHandler):
            def do_GET(handler):
                self.requests.append(handler.path)
                if body is not None:
                    handler.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\n\r\n%s"
                                        % (size or len(body), body))
                if body is None or (size or 0) > 1 << 40:
                    self.closing.wait()

        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *error):
        self.closing.set()
        self.shutdown()
        self.server_close()
