"""Spins below more functions than cprof keeps, each with a name and a file as long as it reads."""

import sys

DEPTH = 1100
sys.setrecursionlimit(2 * DEPTH)
names = [f"f{number}".ljust(500, "x") for number in range(DEPTH)]
for name, body in zip(names, [f"{callee}()" for callee in names[1:]] + ["while True: pass"]):
    exec(compile(f"def {name}():\n    {body}", f"/{name}/{name}", "exec"))
globals()[names[0]]()
