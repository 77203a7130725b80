"""Usage: chains.py SCENE SECONDS. Spends its time in call chains that test_python.py knows.

Every scene runs on Python 3.9 and later. It prints "ready" when it has started.
"""

import os
import sys
import threading
import time
import zlib


def spin():
    total = 0
    for number in range(20000):
        total += number * number
    return total


def tiny(number):
    return number


class Cart:
    def __init__(self):
        spin()

    def total(self):
        return sorted([1, 2], key=lambda _: spin())

    def __add__(self, other):
        return spin()


def prices():
    while True:
        yield spin()


async def fetch():
    spin()


async def handle():
    await fetch()


def many_calls():
    for number in range(5000):
        tiny(number)
    list(map(tiny, range(5000)))


def größe():
    spin()


def 函数():
    größe()


def calls():
    cart = Cart()
    cart.total()
    cart + cart
    next(prices())
    many_calls()
    函数()
    try:
        handle().send(None)
    except StopIteration:
        pass


def through_c():
    import ctypes
    numbers = (ctypes.c_int * 8)()
    callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(read_zeros)
    ctypes.CDLL(None).qsort(numbers, 8, 4, callback)


def read_zeros(*_):
    with open("/dev/zero", "rb", buffering=0) as zeros:
        zeros.read(1 << 22)
    return 0


def squeeze(data=os.urandom(1 << 18)):
    zlib.compress(data)


def descend(depth):
    return descend(depth - 1) if depth else spin()


def deep():
    descend(1000)


def too_deep():
    descend(1500)


def thirty():
    descend(25)


def repeat(scene):
    while time.monotonic() < END:
        scene()


def threads():
    others = [threading.Thread(target=repeat, args=[scene]) for scene in (squeeze, spin)]
    for thread in others:
        thread.start()
    for thread in others:
        thread.join()


def catch():
    while True:
        try:
            yield
        except KeyError:
            spin()


def relay():
    yield from catch()


def throws():
    generator = relay()
    next(generator)
    generator.throw(KeyError())


def in_child():
    spin()


def forks():
    if not os.fork():
        for _ in range(30):
            in_child()
        os._exit(0)
    os.wait()


def main():
    print("ready", flush=True)
    repeat(globals()[sys.argv[1]])


if __name__ == "__main__":
    sys.setrecursionlimit(10000)
    END = time.monotonic() + float(sys.argv[2])
    main()
