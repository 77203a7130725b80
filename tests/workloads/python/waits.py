"""Usage: waits.py SCENE. Its threads wait where test_python_waits.py knows.

It prints "ready" once they are started, and ends with its input.
"""

import os
import queue
import sys
import threading
import time


def nap():
    time.sleep(1000)


def take_lock(lock):
    with lock:
        pass


def take_job(jobs):
    jobs.get()


def blocked():
    lock = threading.Lock()
    lock.acquire()
    start(nap)
    start(take_lock, lock)
    start(take_job, queue.Queue())


def simple():
    start(take_job, queue.SimpleQueue())


def spin():
    while True:
        for _ in range(100000):
            pass


def fight():
    start(spin)
    start(spin)


def doze(seconds=0.01):
    while True:
        time.sleep(seconds)


def dozing():
    start(doze)


def crowd():
    threading.stack_size(1 << 18)
    for _ in range(1500):
        start(nap)
        start(doze, 0.25)


def start(function, *args):
    threading.Thread(target=function, args=args, daemon=True).start()


def read_input():
    print("ready", flush=True)
    sys.stdin.read()


globals()[sys.argv[1]]()
read_input()
os._exit(0)
