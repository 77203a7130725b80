"""Usage: billing.py SCENE. A service with one thing wrong, among threads that wait for work.

It prints "ready", and ends with its input.
"""

import http.server
import multiprocessing.pool
import os
import queue
import select
import socket
import sys
import threading
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor


class Slow(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        time.sleep(0.1)
        self.send_response(204)
        self.end_headers()

    def log_message(self, *words):
        pass


def fetch_rate(port):
    urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
        f"http://127.0.0.1:{port}", timeout=60).close()


def ask_bank(port, timeout):
    with socket.create_connection(("127.0.0.1", port)) as bank:
        bank.settimeout(timeout)
        bank.sendall(b"GET / HTTP/1.0\r\n\r\n")
        while bank.recv(1000):
            pass


def rebuild_cache(lock):
    with lock:
        time.sleep(0.03)
    time.sleep(0.005)


def look_up(lock):
    with lock:
        pass
    time.sleep(0.005)


def keep_alive(ends):
    ends[0].recv(1)


def add_up():
    for _ in range(100000):
        pass


def repeat(function, *args):
    def loop():
        while True:
            function(*args)

    threading.Thread(target=loop, daemon=True).start()


def main(scene):
    server, lock = http.server.HTTPServer(("127.0.0.1", 0), Slow), threading.Lock()
    pool = ThreadPoolExecutor(3)
    list(pool.map(time.sleep, [0.01] * 3))
    if scene == "pools":
        repeat(multiprocessing.pool.Pool(1).apply, time.sleep, [1000])
        for _ in range(10):
            repeat(keep_alive, socket.socketpair())
        scene = "holder"
    repeat(server.serve_forever)
    repeat(queue.Queue().get)
    repeat(threading.Event().wait, 0.05)
    for call in {"http": [(fetch_rate, server.server_port)],
                 "socket": [(ask_bank, server.server_port, None)],
                 "timeout": [(ask_bank, server.server_port, 60)],
                 "holder": [(rebuild_cache, lock), (look_up, lock)],
                 "gil": [(add_up,), (add_up,)], "busy": [(add_up,)]}[scene]:
        repeat(*call)
    print("ready", flush=True)
    select.select([sys.stdin], [], [])
    os._exit(0)


main(sys.argv[1])
