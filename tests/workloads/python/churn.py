"""Makes, runs and frees 10,000 functions. Each calls the one of 100 helpers that its number tells.

It prints how many took the address of an earlier one.
"""

import gc

for helper in range(100):
    exec(f"def helper_{helper:02}():\n    for _ in range(15000):\n        pass")

addresses = set()
for number in range(10000):
    source = "\n" * (number % 7) + f"def made_{number:04}():\n    helper_{number % 100:02}()"
    names = {}
    exec(compile(source, f"file_{number:04}.py", "exec"), globals(), names)
    function = names.pop(f"made_{number:04}")
    addresses.add(id(function.__code__))
    function()
    del function
    if number % 50 == 0:  # without the GIL, only the collector frees code
        gc.collect()
print("reused", 10000 - len(addresses))
