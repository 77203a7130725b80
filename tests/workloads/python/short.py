"""Works for 40 ms of CPU time."""

import time


def work():
    end = time.process_time() + 0.04
    while time.process_time() < end:
        for _ in range(1000):
            pass


work()
