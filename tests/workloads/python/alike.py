"""Runs functions whose names and files differ only in a letter, at the end of a word of memory."""

from string import ascii_lowercase

for name in ascii_lowercase:
    for file in ascii_lowercase:
        source = (f"def handle{name}():\n    for _ in range(40000): pass\n"
                  f"def call_{name}_{file}(): handle{name}()\ncall_{name}_{file}()")
        exec(compile(source, f"<rule_{file}>", "exec"), {})
