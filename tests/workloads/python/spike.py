"""A light, steady load. A line of input adds a thread that is busy for 3 s."""

import sys
import threading
import time


def serve():
    return sum(number * number for number in range(20000))


def rebuild_index():
    while time.thread_time() < 3:
        sorted(str(number) for number in range(20000))


def handle(is_steady):
    while is_steady:
        serve()
        time.sleep(0.005)
    rebuild_index()


threading.Thread(target=handle, args=[True], daemon=True).start()
print("ready", flush=True)
sys.stdin.readline()
spike = threading.Thread(target=handle, args=[False])
spike.start()
spike.join()
print("done", flush=True)
sys.stdin.readline()
