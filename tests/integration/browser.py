"""Drives headless Chromium through its DevTools protocol, over a pair of pipes."""

import base64
import json
import os
import select
import shutil
import subprocess
import tempfile

from harness import PATIENCE

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--remote-debugging-pipe"]


class Browser:
    """One tab. `problems` gathers its exceptions, logged errors and dialogs, and `requests` the
    addresses that it asked for."""

    def __init__(self):
        program = shutil.which("chromium") or shutil.which("chromium-browser")
        assert program, "install chromium"
        self.folder = tempfile.TemporaryDirectory(prefix="cprof-browser-",
                                                  ignore_cleanup_errors=True)
        flags = [*FLAGS, f"--user-data-dir={self.folder.name}"]
        if os.geteuid() == 0:
            flags.append("--no-sandbox")
        # Chromium wants the pipes as descriptors 3 and 4.
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", program, *flags],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        self.unread, self.calls, self.session = b"", 0, {}
        self.problems, self.requests, self.loaded = [], [], False
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def close(self):
        self.process.stdin.close()
        try:
            self.process.wait(10)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
        self.process.stdout.close()
        self.folder.cleanup()

    def _receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.process.stdout], [], [], PATIENCE)[0], "Chromium hangs"
            data = self.process.stdout.read(1 << 20)
            assert data, "Chromium ended"
            self.unread += data
        text, self.unread = self.unread.split(b"\0", 1)
        message = json.loads(text)
        event, details = message.get("method"), message.get("params")
        if event in ("Runtime.exceptionThrown", "Page.javascriptDialogOpening") or (
                event == "Log.entryAdded" and details["entry"]["level"] == "error"):
            self.problems.append(details)
        elif event == "Network.requestWillBeSent":
            self.requests.append(details["request"]["url"])
        elif event == "Page.loadEventFired":
            self.loaded = True
        return message

    def call(self, method, **params):
        self.calls += 1
        request = {"id": self.calls, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        while (reply := self._receive()).get("id") != self.calls:
            pass
        assert "error" not in reply, reply
        return reply["result"]

    def open(self, path, dark=False, width=1280, height=720):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height,
                  deviceScaleFactor=1, mobile=False)
        self.call("Emulation.setEmulatedMedia", features=[
            {"name": "prefers-color-scheme", "value": "dark" if dark else "light"}])
        self.problems, self.requests, self.loaded = [], [], False
        self.call("Page.navigate", url=path.as_uri())
        while not self.loaded:
            self._receive()

    def evaluate(self, expression):
        """Gives the value of a JavaScript expression, once the page has been drawn."""
        reply = self.call("Runtime.evaluate", awaitPromise=True, returnByValue=True, expression=(
            f"new Promise(requestAnimationFrame).then(() => ({expression}))"))
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def text(self, selector):
        return self.evaluate(f"document.querySelector({json.dumps(selector)}).textContent")

    def press(self, *keys):
        for key in keys:
            text = "\r" if key == "Enter" else key if len(key) == 1 else ""
            self.call("Input.dispatchKeyEvent", type="keyDown", key=key, text=text)
            self.call("Input.dispatchKeyEvent", type="keyUp", key=key)

    def point(self, selector, across=0.5, down=10):
        """The place that lies a share of the way across an element, and some pixels down it."""
        box = self.evaluate(
            f"document.querySelector({json.dumps(selector)}).getBoundingClientRect().toJSON()")
        return {"x": box["x"] + across * box["width"], "y": box["y"] + down}

    def hover(self, point):
        self.call("Input.dispatchMouseEvent", type="mouseMoved", **point)

    def drag(self, start, end):
        for kind, point in ("mousePressed", start), ("mouseMoved", end), ("mouseReleased", end):
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **point)

    def click(self, point):
        self.drag(point, point)

    def screenshot(self):
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])
