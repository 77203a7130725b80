"""A terminal for cprof top: a tmux server of its own, with a shell that runs one command."""

import os
import re
import shlex
import signal
import subprocess
from pathlib import Path

from harness import PATIENCE, SHARED_CACHE, wait_until

# The modes are noted before and after. The last line keeps the screen for the test to read.
SCRIPT = """set -m; trap : INT; ulimit -c 0; stty -g >modes-before
sh -c 'echo $$ >pid; exec "$@"' sh {command}
status=$?
while [ $status = 148 ]; do echo suspended; read -r _; fg >/dev/null; status=$?; done
stty -g >modes-after; echo "status $status."; read -r _"""


def live_top(cprof, *args):
    return [cprof, "top", "--cache-dir", SHARED_CACHE.name, *args]


class Terminal:
    def __init__(self, folder, command, columns=80, rows=24):
        self.folder = Path(folder)
        (self.folder / "script").write_text(SCRIPT.format(command=shlex.join(map(str, command))))
        self.tmux("new-session", "-d", "-x", columns, "-y", rows, "-c", folder, "sh", "script")
        self.server = int(self.state("pid"))

    def tmux(self, *args):
        environment = {**os.environ, "LC_ALL": "C.UTF-8", "TZ": "UTC0"}
        environment.pop("NO_COLOR", None)
        return subprocess.run(["tmux", "-S", "socket", "-f", "/dev/null", *map(str, args)],
                              cwd=self.folder, env=environment, check=True, timeout=PATIENCE,
                              encoding="utf-8", stdout=subprocess.PIPE).stdout

    def state(self, name):
        return self.tmux("display-message", "-p", f"#{{{name}}}").strip()

    @property
    def pid(self):
        path = self.folder / "pid"
        return int(wait_until(lambda: path.exists() and path.read_text()))

    def text(self, *options):
        return self.tmux("capture-pane", "-p", *options)

    def press(self, *keys):
        self.tmux("send-keys", *keys)
        return self

    def see(self, *patterns, without=None):
        """Waits until the screen matches them all and has been drawn whole, and returns it."""
        texts = [""]

        def matches():
            texts[:] = texts[-1], self.text()
            return (texts[0] == texts[1] and not (without and re.search(without, texts[1], re.M))
                    and all(re.search(pattern, texts[1], re.M) for pattern in patterns))

        try:
            wait_until(matches)
        except AssertionError:
            raise AssertionError(f"no {patterns} without {without} in:\n{texts[1]}") from None
        return texts[1]

    def wait(self, status=0):
        """Checks that cprof has left the terminal as it was, and returns all that it printed."""
        assert f"status {status}." in self.see(r"status \d+\.")
        assert len({(self.folder / f"modes-{when}").read_text()
                    for when in ("before", "after")}) == 1
        assert [self.state(name) for name in ("alternate_on", "cursor_flag", "keypad_flag")] == [
            "0", "1", "0"]
        return self.text("-J", "-S", "-")

    def close(self):
        os.kill(self.server, signal.SIGCONT)
        self.tmux("kill-server")
