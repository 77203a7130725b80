"""Drives a headless browser: Chromium, or with CPROF_BROWSER=firefox that."""

import base64
import json
import os
import select
import shutil
import subprocess
import tempfile
from pathlib import Path

from harness import PATIENCE, wait_until

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--remote-debugging-pipe"]


class Tab:
    """`problems` gathers its exceptions, logged errors and dialogs, and `requests` the addresses
    that it asked for. A key is as in JavaScript, and may start with "Shift+"."""

    def text(self, selector):
        return self.evaluate(f"document.querySelector({json.dumps(selector)}).textContent")

    def box(self, selector):
        return self.evaluate(
            f"document.querySelector({json.dumps(selector)}).getBoundingClientRect().toJSON()")

    def point(self, selector, across=0.5, down=10):
        """The place that lies a share of the way across an element, and some pixels down it."""
        box = self.box(selector)
        return {"x": box["x"] + across * box["width"], "y": box["y"] + down}

    def click(self, where):
        """On a point, or on the element of a selector."""
        point = self.point(where) if isinstance(where, str) else where
        self.drag(point, point)

    def go(self, steps):
        """Back, or forward."""
        self.evaluate("new Promise(done => (addEventListener('popstate', () => done()), "
                      f"history.go({steps})))")


class Chromium(Tab):
    """Through the DevTools protocol, over a pair of pipes."""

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

    def open(self, path, dark=False, width=1280, height=720, view=""):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height,
                  deviceScaleFactor=1, mobile=False)
        self.call("Emulation.setEmulatedMedia", features=[
            {"name": "prefers-color-scheme", "value": "dark" if dark else "light"}])
        for url in "about:blank", path.as_uri() + view:
            self.problems, self.requests, self.loaded = [], [], False
            self.call("Page.navigate", url=url)
            while not self.loaded:
                self._receive()

    def evaluate(self, expression):
        """Gives the value of a JavaScript expression, once the page has been drawn."""
        reply = self.call("Runtime.evaluate", awaitPromise=True, returnByValue=True, expression=(
            f"new Promise(requestAnimationFrame).then(() => ({expression}))"))
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def press(self, *keys):
        for key in keys:
            modifiers, key = 8 * key.startswith("Shift+"), key.removeprefix("Shift+")
            text = "\r" if key == "Enter" else key if len(key) == 1 else ""
            self.call("Input.dispatchKeyEvent", type="keyDown", key=key, text=text,
                      modifiers=modifiers)
            self.call("Input.dispatchKeyEvent", type="keyUp", key=key)

    def hover(self, point):
        self.call("Input.dispatchMouseEvent", type="mouseMoved", **point)

    def drag(self, start, end):
        for kind, point in ("mousePressed", start), ("mouseMoved", end), ("mouseReleased", end):
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **point)

    def screenshot(self):
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])


class Firefox(Tab):
    """Through Marionette, on a port of loopback. It does not tell of requests."""

    KEYS = {"Backspace": "\ue003", "Enter": "\ue007", "Shift": "\ue008", "Escape": "\ue00c",
            "End": "\ue010", "Home": "\ue011", "ArrowLeft": "\ue012", "ArrowUp": "\ue013",
            "ArrowRight": "\ue014", "ArrowDown": "\ue015"}
    requests = None

    def __init__(self):
        self.folder = tempfile.TemporaryDirectory(prefix="cprof-browser-",
                                                  ignore_cleanup_errors=True)
        Path(self.folder.name, "user.js").write_text('user_pref("marionette.port", 0);')
        # In a network of its own, its updater and its telemetry reach nothing.
        self.process = subprocess.Popen(
            ["unshare", "-n", "sh", "-ec", 'ip link set lo up; exec "$@"', "sh", "firefox-esr",
             "--headless", "--marionette", "--remote-allow-system-access", "--profile",
             self.folder.name], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
            env={**os.environ, "HOME": self.folder.name})
        port = Path(self.folder.name, "MarionetteActivePort")
        wait_until(lambda: port.exists() and port.read_text(), "Firefox's port")
        self.relay = subprocess.Popen(
            ["nsenter", "-n", "-t", str(self.process.pid), "bash", "-c",
             f"exec 3<>/dev/tcp/127.0.0.1/{int(port.read_text())}; cat <&3 & exec cat >&3"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._receive()
        self.call("NewSession")

    def close(self):
        self.process.terminate()
        self.process.wait()
        self.relay.communicate()
        self.folder.cleanup()

    def _receive(self):
        size = b"".join(iter(lambda: self.relay.stdout.read(1) or b":", b":"))
        return json.loads(self.relay.stdout.read(int(size)))

    def call(self, command, **params):
        text = json.dumps([0, 1, command if ":" in command else f"WebDriver:{command}", params])
        self.relay.stdin.write(f"{len(text)}:{text}".encode())
        self.relay.stdin.flush()
        _, _, error, result = self._receive()
        assert not error, error
        return (result or {}).get("value")

    def _as_firefox(self, script):
        self.call("Marionette:SetContext", value="chrome")
        result = self.call("ExecuteScript", script=script)
        self.call("Marionette:SetContext", value="content")
        return result

    def open(self, path, dark=False, width=1280, height=720, view=""):
        self.call("Navigate", url="about:blank")
        self.call("SetWindowRect", width=1366, height=900)
        self._as_firefox(f"""
            Services.prefs.setIntPref("layout.css.prefers-color-scheme.content-override",
                                      {int(not dark)});
            gBrowser.selectedBrowser.style.cssText =
                "min-width: 0; max-width: {width}px; max-height: {height}px";
            Services.console.reset();""")
        self.call("Navigate", url=path.as_uri() + view)

    @property
    def problems(self):
        return self._as_firefox("""return Services.console.getMessageArray()
            .filter(({ sourceName, flags }) => sourceName?.startsWith("file:") && !flags)
            .map(String)""")

    def evaluate(self, expression):
        # Only a script of the page itself sees its constants, and its policy forbids eval().
        script = (f"window.answer = new Promise(requestAnimationFrame).then(() => ({expression}));"
                  "document.currentScript.remove();")
        return self.call("ExecuteScript", args=[script], sandbox=None, script="""
            const script = document.createElement("script");
            script.textContent = arguments[0];
            document.head.append(script);
            return window.answer;""")

    def press(self, *keys):
        actions = []
        for key in keys:
            held = ["Shift", key[6:]] if key.startswith("Shift+") else [key]
            actions += [{"type": kind, "value": self.KEYS.get(one, one)}
                        for kind in ("keyDown", "keyUp") for one in held]
        self.call("PerformActions", actions=[{"type": "key", "id": "keys", "actions": actions}])

    def _mouse(self, *steps):
        actions = [{"type": step, "button": 0} if isinstance(step, str) else
                   {"type": "pointerMove", "x": int(step["x"]), "y": int(step["y"])}
                   for step in steps]
        self.call("PerformActions", actions=[{"type": "pointer", "id": "it", "actions": actions}])

    def hover(self, point):
        self._mouse({"x": 0, "y": 0}, point)  # Firefox drops a move that goes nowhere

    def drag(self, start, end):
        self._mouse(start, "pointerDown", end, "pointerUp")

    def screenshot(self):
        return base64.b64decode(self.call("TakeScreenshot", full=False))


Browser = Firefox if os.environ.get("CPROF_BROWSER") == "firefox" else Chromium
