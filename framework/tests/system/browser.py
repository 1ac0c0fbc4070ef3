"""One headless Chromium, driven through its DevTools pipe. It can resolve no host."""

import base64
import contextlib
import json
import os
import select
import shutil
import signal
import subprocess

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    "--no-sandbox",  # It needs namespaces that containers deny, and only our own files are opened.
    "--no-zygote",
    "--no-first-run",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-extensions",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--hide-scrollbars",
]


class Browser:
    def __init__(self, profile):
        self.process = subprocess.Popen(
            [
                "sh",
                "-c",
                'exec "$@" 3<&0 4>&1 </dev/null >&2',
                "sh",
                CHROMIUM,
                *FLAGS,
                f"--user-data-dir={profile}",
            ],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )
        self.unread = b""
        self.events = []
        self.sent = 0
        self.session = {}

    def __enter__(self):
        try:
            target = self.call("Target.createTarget", url="about:blank")
            self.session = self.call("Target.attachToTarget", flatten=True, **target)
            for domain in ("Page", "Runtime", "Log", "Network"):
                self.call(f"{domain}.enable")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.communicate()

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.process.stdout], [], [], 240)[0], "Chromium does not answer"
            more = self.process.stdout.read(1 << 20)
            assert more, "Chromium has ended"
            self.unread += more
        text, self.unread = self.unread.split(b"\0", 1)
        self.events.append(json.loads(text))
        return self.events[-1]

    def call(self, method, **params):
        self.sent += 1
        message = {"id": self.sent, "method": method, "params": params} | self.session
        self.process.stdin.write(json.dumps(message).encode() + b"\0")
        while (answer := self.receive()).get("id") != self.sent:
            pass
        assert "error" not in answer, answer
        return answer["result"]

    def heard(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def open(self, path, scripts=True, dark=False, width=1200):
        self.call("Emulation.setScriptExecutionDisabled", value=not scripts)
        scheme = {"name": "prefers-color-scheme", "value": "dark" if dark else "light"}
        self.call("Emulation.setEmulatedMedia", features=[scheme])
        self.call(
            "Emulation.setDeviceMetricsOverride", width=width, height=800, deviceScaleFactor=1, mobile=False
        )
        self.events.clear()
        self.call("Page.navigate", url=path.as_uri())
        while not self.heard("Page.loadEventFired"):
            self.receive()
        return self

    @property
    def complaints(self):
        """Exceptions, breaches of the page's policy, and any request but for the page itself."""
        self.evaluate("0")
        errors = [each for each in self.heard("Log.entryAdded") if each["entry"]["level"] == "error"]
        return self.heard("Runtime.exceptionThrown") + errors + self.heard("Network.requestWillBeSent")[1:]

    def evaluate(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def each(self, selector, expression):
        return self.evaluate(
            f"[...document.querySelectorAll({json.dumps(selector)})].map((e) => {expression})"
        )

    def texts(self, selector):
        return self.each(selector, "e.textContent")

    def count(self, selector):
        return len(self.each(selector, "0"))

    def act(self, selector, statements):
        self.evaluate(f"(async (e) => {{ {statements} }})(document.querySelector({json.dumps(selector)}))")

    def click(self, selector):
        self.act(
            selector,
            """e.scrollIntoView({block: 'center'});
            const box = e.getBoundingClientRect();
            const at = {clientX: box.x + box.width / 2, clientY: box.y + box.height / 2};
            e.dispatchEvent(new MouseEvent('click', {bubbles: true, ...at}));""",
        )

    def unfold(self, selector):
        self.act(
            selector, "await new Promise((done) => { e.addEventListener('toggle', done); e.open = true; });"
        )

    def enter(self, selector, value):
        events = "for (const name of ['input', 'change']) e.dispatchEvent(new Event(name));"
        self.act(selector, f"e.value = {json.dumps(value)}; {events}")

    def screenshot(self, path, height=None):
        size = self.call("Page.getLayoutMetrics")["cssContentSize"]
        clip = size | {"height": height or size["height"], "scale": 1}
        picture = self.call("Page.captureScreenshot", clip=clip, captureBeyondViewport=True)
        path.write_bytes(base64.b64decode(picture["data"]))
