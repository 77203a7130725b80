"""Works for 40 ms."""

import time


def work():
    end = time.monotonic() + 0.04
    while time.monotonic() < end:
        for _ in range(1000):
            pass


work()
