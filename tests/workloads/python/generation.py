"""A short script that works and waits. The soak makes copies, each with its number for 0000000."""

import _thread
import time


def inner_0000000():
    end = time.process_time() + 0.01
    while time.process_time() < end:
        sum(range(1000))
    lock = _thread.allocate_lock()
    lock.acquire()
    lock.acquire(timeout=0.02)


def outer_0000000():
    inner_0000000()


outer_0000000()
