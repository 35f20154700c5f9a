"""Headless Chromium and Firefox, driven with real key and mouse events: one over DevTools' pipe, one by Marionette."""

import json
import os
import socket
import subprocess
import tempfile
import time
from base64 import b64decode
from contextlib import contextmanager
from pathlib import Path

from tests.support import judges

_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --remote-debugging-pipe"
)
_PREFERENCES = {"marionette.port": 0, "network.dns.disabled": True, "browser.download.folderList": 2}
_WEBDRIVER_KEYS = {"End": "\ue010", "Home": "\ue011", "ArrowUp": "\ue013", "ArrowDown": "\ue015"}
_LIFETIME = "600"  # Seconds. A page that hangs then fails its test.
_SETTLED = """(async () => {
  do await new Promise(done => requestAnimationFrame(() => setTimeout(done)));
  while (document.querySelector("[aria-busy=true]"));
})()"""


def wait_for(find):
    deadline = time.monotonic() + 60
    while not (found := find()):
        assert time.monotonic() < deadline, "it did not happen within a minute"
        time.sleep(0.03)
    return found


@contextmanager
def chromium():
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        words = [judges.program("chromium"), *_FLAGS.split(), f"--user-data-dir={profile}"]
        words += ["--no-sandbox"] if os.geteuid() == 0 else []
        # Chromium reads commands from descriptor 3, and answers on 4.
        redirected = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", "timeout", _LIFETIME, *words]
        with subprocess.Popen(redirected, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            yield Chromium(process, Path(profile, "downloads"))


@contextmanager
def firefox():
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        profile = Path(folder)
        preferences = _PREFERENCES | {"browser.download.dir": str(profile / "downloads")}
        lines = (f"user_pref({json.dumps(key)}, {json.dumps(value)});\n" for key, value in preferences.items())
        (profile / "user.js").write_text("".join(lines))
        words = ["timeout", _LIFETIME, judges.program("firefox-esr"), "--headless", "--marionette", "--profile", folder]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(words, env=os.environ | {"HOME": folder}, **quiet) as process:
            try:
                port_file = profile / "MarionetteActivePort"
                port = wait_for(lambda: port_file.exists() and port_file.read_text())
                with socket.create_connection(("127.0.0.1", int(port))) as link, link.makefile("rwb") as stream:
                    yield Firefox(stream, profile / "downloads")
            finally:
                process.terminate()


class Browser:
    """One tab."""

    def open(self, path, width=1280, height=900, view=""):
        self.resize(width, height)
        self.load("about:blank")
        self.load(Path(path).resolve().as_uri() + view)

    def settle(self):
        """Waits until the page has drawn all that it is going to."""
        self.evaluate(_SETTLED)

    def each(self, selector, expression="it.textContent"):
        return self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})].map(it => {expression})")

    def place_of(self, selector):
        (place,) = self.each(selector, "(it.scrollIntoView({block: 'nearest'}), it.getBoundingClientRect().toJSON())")
        return place

    def click(self, selector):
        place = self.place_of(selector)
        self.drag(*[(place["x"] + place["width"] / 2, place["y"] + place["height"] / 2)] * 2)

    def downloaded(self):
        """The text of the one file that the page has saved."""
        (path,) = wait_for(lambda: [path for path in self._downloads.glob("*.csv") if path.stat().st_size])
        text = path.read_text()
        path.unlink()
        return text


class Chromium(Browser):
    """It exits when its pipe is closed."""

    def __init__(self, process, downloads):
        self._process, self._unread, self._session, self._events = process, b"", {}, []
        self._downloads = downloads
        self.call("Browser.setDownloadBehavior", behavior="allow", downloadPath=str(downloads))
        tab = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **tab)
        for domain in ("Page", "Network", "Runtime", "Log"):
            self.call(f"{domain}.enable")

    def _receive(self):
        while b"\0" not in self._unread:
            chunk = self._process.stdout.read1()
            assert chunk, "Chromium has gone"
            self._unread += chunk
        text, _, self._unread = self._unread.partition(b"\0")
        self._events.append(json.loads(text))
        return self._events[-1]

    def call(self, method, **parameters):
        command = {"id": 1, "method": method, "params": parameters, **self._session}
        self._process.stdin.write(json.dumps(command).encode() + b"\0")
        self._process.stdin.flush()
        while "id" not in (answer := self._receive()):
            pass
        assert "error" not in answer, answer
        return answer["result"]

    def _heard(self, method):
        return [event["params"] for event in self._events if event.get("method") == method]

    def complaints(self):
        """Since the last call: errors, and requests for anything but a page."""
        requests = [one["request"]["url"] for one in self._heard("Network.requestWillBeSent")]
        found = [url for url in requests if not url.endswith(".html")]
        found += self._heard("Runtime.exceptionThrown") + self._heard("Log.entryAdded")
        self._events.clear()
        return found

    def _navigate(self, method, **parameters):
        before = len(self._heard("Page.frameStoppedLoading"))
        self.call(method, **parameters)
        while len(self._heard("Page.frameStoppedLoading")) == before:
            self._receive()
        self.settle()

    def resize(self, width, height):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)

    def load(self, address):
        self._navigate("Page.navigate", url=address)

    def reload(self):
        self._navigate("Page.reload")

    def back(self):
        history = self.call("Page.getNavigationHistory")
        self._navigate("Page.navigateToHistoryEntry", entryId=history["entries"][history["currentIndex"] - 1]["id"])

    def evaluate(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def drag(self, start, end):
        for kind, (x, y) in (("mousePressed", start), ("mouseMoved", end), ("mouseReleased", end)):
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, x=x, y=y)
        self.settle()

    def press(self, key):
        self.call("Input.dispatchKeyEvent", type="keyDown", key=key)
        self.settle()

    def type(self, text):
        self.call("Input.insertText", text=text)
        self.settle()

    def screenshot(self):
        return b64decode(self.call("Page.captureScreenshot")["data"])


class Firefox(Browser):
    def __init__(self, stream, downloads):
        self._stream, self._downloads = stream, downloads
        self._receive()
        self.call("NewSession")

    def _receive(self):
        length = b""
        while (digit := self._stream.read(1)) != b":":
            assert digit, "Firefox has gone"
            length += digit
        return json.loads(self._stream.read(int(length)))

    def call(self, command, **parameters):
        message = json.dumps([0, 1, f"WebDriver:{command}", parameters]).encode()
        self._stream.write(b"%d:%s" % (len(message), message))
        self._stream.flush()
        _, _, error, result = self._receive()
        assert not error, error
        return result

    def complaints(self):
        """Errors since the page was loaded."""
        return self.evaluate("window.complaints ?? []")

    def _navigate(self, command, **parameters):
        self.call(command, **parameters)
        self.evaluate("(window.complaints = [], onerror = onunhandledrejection = one => complaints.push(`${one}`), 0)")
        self.settle()

    def resize(self, width, height):
        self.call("SetWindowRect", width=width, height=height)

    def load(self, address):
        self._navigate("Navigate", url=address)

    def reload(self):
        self._navigate("Refresh")

    def back(self):
        self._navigate("Back")

    def evaluate(self, expression):
        return self.call("ExecuteScript", script=f"return {expression}", args=[])["value"]

    def _perform(self, device, actions):
        self.call("PerformActions", actions=[{"type": device, "id": device, "actions": actions}])
        self.settle()

    def drag(self, start, end):
        first, last = ({"type": "pointerMove", "x": round(x), "y": round(y)} for x, y in (start, end))
        self._perform(
            "pointer", [first, {"type": "pointerDown", "button": 0}, last, {"type": "pointerUp", "button": 0}]
        )

    def press(self, key):
        self.type(_WEBDRIVER_KEYS.get(key, key))

    def type(self, text):
        self._perform("key", [{"type": kind, "value": key} for key in text for kind in ("keyDown", "keyUp")])

    def screenshot(self):
        return b64decode(self.call("TakeScreenshot", full=False)["value"])
