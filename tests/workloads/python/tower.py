"""Spins below 30 different functions, of which 29 are in five other files, until it is ended."""

STEP = "def handle_request_step_{}():\n    handle_request_step_{}()\n"
LAST = "def handle_request_step_28():\n    while True:\n        sum(range(100))\n"

steps = [STEP.format(number, number + 1) for number in range(28)] + [LAST]
for part in range(5):
    exec(compile("".join(steps[6 * part:6 * part + 6]),
                 f"/srv/shop/venv/lib/python3.11/site-packages/shop/part_{part}.py", "exec"))
globals()["handle_request_step_0"]()
