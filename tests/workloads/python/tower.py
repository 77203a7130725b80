"""Spins below 30 different functions, in five files, until it is ended."""

for number in range(29):
    body = f"handle_request_step_{number + 1}()" if number < 28 else "while True: sum(range(100))"
    exec(compile(f"def handle_request_step_{number}():\n    {body}",
                 f"/srv/shop/venv/lib/python3.11/site-packages/shop/part_{number // 6}.py", "exec"))
globals()["handle_request_step_0"]()
