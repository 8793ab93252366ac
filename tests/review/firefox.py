"""The system's Firefox, driven through its own Marionette protocol. Playwright cannot drive Debian's build."""

import json
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager

FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
ENTER, ESCAPE = "\ue007", "\ue00c"

_PATIENCE = 120
_PREFERENCES = {"marionette.port": 0, "network.dns.disabled": True}  # any free port, and no host but 127.0.0.1


class Firefox:
    """One tab. Looking for an element waits until it is there."""

    def __init__(self, stream):
        self._stream = stream
        self._receive()
        self.command("NewSession", timeouts={"implicit": 1000 * _PATIENCE})

    def command(self, name, **parameters):
        message = json.dumps([0, 1, f"WebDriver:{name}", parameters]).encode()
        self._stream.write(b"%d:%b" % (len(message), message))
        self._stream.flush()
        _, _, error, result = self._receive()
        assert error is None, error
        return result.get("value") if isinstance(result, dict) else result

    def find(self, selector):
        return self.command("FindElement", using="css selector", value=selector)

    def evaluate(self, expression):
        return self.command("ExecuteScript", script=f"return {expression}", args=[])

    def type(self, keys):
        strokes = [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")]
        self.command("PerformActions", actions=[{"type": "key", "id": "keys", "actions": strokes}])

    def click(self, selector, times=1):
        clicks = [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")] * times
        self._mouse([{"type": "pointerMove", "origin": self.find(selector), "x": 0, "y": 0}, *clicks])

    def drag(self, selector, x, y):
        """From the middle of an element, by some pixels."""
        start = {"type": "pointerMove", "origin": self.find(selector), "x": 0, "y": 0}
        press, release = ({"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp"))
        self._mouse([start, press, start | {"x": x, "y": y}, release])

    def _mouse(self, actions):
        self.command("PerformActions", actions=[{"type": "pointer", "id": "mouse", "actions": actions}])

    def _receive(self):
        """A message is its length in digits, a colon, and JSON."""
        digits = b""
        while (byte := self._stream.read(1)) not in (b":", b""):
            digits += byte
        return json.loads(self._stream.read(int(digits)))


@contextmanager
def firefox(profile):
    """`profile` is a new folder."""
    profile.mkdir()
    lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in _PREFERENCES.items())
    (profile / "user.js").write_text("".join(lines))
    command = [FIREFOX, "--headless", "--marionette", "--no-remote", "--profile", profile]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            address = "127.0.0.1", _wait_for_port(profile / "MarionetteActivePort")
            with socket.create_connection(address, 2 * _PATIENCE) as connection, connection.makefile("rwb") as stream:
                yield Firefox(stream)
        finally:
            process.terminate()


def _wait_for_port(file):
    deadline = time.monotonic() + _PATIENCE
    while not (file.exists() and file.read_text()):
        assert time.monotonic() < deadline, "Firefox did not start"
        time.sleep(0.1)
    return int(file.read_text())
