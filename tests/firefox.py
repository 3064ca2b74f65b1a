"""The Firefox that is installed, driven over its own protocol, Marionette. Playwright needs a build of its own."""

import json
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager

FIREFOX = shutil.which("firefox") or shutil.which("firefox-esr")
PATIENCE_SECONDS = 90
#: These spare Firefox processes and frames that no test needs.
FRUGAL = {
    "browser.newtabpage.enabled": False,
    "dom.ipc.processPrelaunch.enabled": False,
    "extensions.webextensions.remote": False,
    "fission.autostart": False,
    "layout.frame_rate": 10,
    "network.process.enabled": False,
    "ui.prefersReducedMotion": 1,
}


def eventually(function):
    """Call a function until it returns something true, and return that."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        value = function()
        if value:
            return value
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)


class Firefox:
    def __init__(self, stream):
        self._stream = stream
        self._read()  # its greeting
        self.send("NewSession", timeouts={"implicit": 1000 * PATIENCE_SECONDS})

    def _read(self):
        """A message is its length, a colon, and JSON."""
        length = b"".join(iter(lambda: self._stream.read(1) or b":", b":"))
        return json.loads(self._stream.read(int(length)))

    def send(self, command, **values):
        message = json.dumps([0, 1, f"WebDriver:{command}", values]).encode()
        self._stream.write(b"%d:%s" % (len(message), message))
        self._stream.flush()
        *_, error, reply = self._read()
        assert not error, error
        return reply.get("value") if reply else None

    def find(self, selector):
        """Wait for an element, and return WebDriver's reference to it."""
        return self.send("FindElement", using="css selector", value=selector)

    def read(self, selector, name):
        """Return a property of an element, which the page may replace at any moment."""
        self.find(selector)
        script = "return document.querySelector(arguments[0])[arguments[1]]"
        return self.send("ExecuteScript", script=script, args=[selector, name])

    def click(self, selector, right=0, down=0):
        """Click on an element, so many CSS pixels from its middle."""
        move = {"type": "pointerMove", "origin": self.find(selector), "x": round(right), "y": round(down)}
        actions = [move, {"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0}]
        self.send("PerformActions", actions=[{"type": "pointer", "id": "mouse", "actions": actions}])

    def type(self, text):
        keys = text.replace("\n", "\ue006")  # WebDriver's sign for Enter
        actions = [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")]
        self.send("PerformActions", actions=[{"type": "key", "id": "keyboard", "actions": actions}])


@contextmanager
def firefox(folder):
    """Start Firefox with a new profile in a folder, in which it also saves downloads."""
    preferences = {"marionette.port": 0, "browser.download.folderList": 2, "browser.download.dir": str(folder)}
    preferences |= FRUGAL
    lines = [f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in preferences.items()]
    profile = folder / "profile"
    profile.mkdir(parents=True)
    (profile / "user.js").write_text("".join(lines))
    port_file = profile / "MarionetteActivePort"
    command = [FIREFOX, "--headless", "--marionette", "--no-remote", "--profile", profile]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            port = int(eventually(lambda: port_file.exists() and port_file.read_text()))
            address = ("127.0.0.1", port)
            with socket.create_connection(address, 2 * PATIENCE_SECONDS) as link, link.makefile("rwb") as stream:
                yield Firefox(stream)
        finally:
            process.kill()
