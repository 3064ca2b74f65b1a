"""The app's page in a tab of Chromium. A test fails on any console message, or request to anywhere else."""

from contextlib import ExitStack, contextmanager

import pytest
from apps import label_fields, saved_pixels, scene, serving
from playwright.sync_api import expect

from hsimap.app.session import Session

expect.set_options(timeout=60_000)

TO_SCREEN = """async (place) => {
  const [x, y] = (await import("./static/view.js")).toScreen(place);
  const box = document.getElementById("canvas").getBoundingClientRect();
  return [x + box.left, y + box.top];
}"""
COLOUR_AT = """async ([x, y]) => {
  await new Promise((drawn) => requestAnimationFrame(() => requestAnimationFrame(drawn)));
  const [canvas, copy] = [document.getElementById("canvas"), new OffscreenCanvas(1, 1).getContext("2d")];
  const box = canvas.getBoundingClientRect();
  copy.drawImage(canvas, -Math.floor(x - box.left), -Math.floor(y - box.top));
  return [...copy.getImageData(0, 0, 1, 1).data.slice(0, 3)];
}"""
TARGET = """async () => (await import("./static/store.js")).app.target"""
STOP_ASKING = "() => { window.fetch = () => new Promise(() => {}); }"
# This waits within the page, which is far cheaper than asking it again and again.
WHEN_FOUND = """async ([selector, text]) => {
  const deadline = performance.now() + 60_000;
  const isFound = (element) => element?.checkVisibility() && new RegExp(text).test(element.textContent);
  while (!isFound(document.querySelector(selector))) {
    if (performance.now() > deadline) throw new Error(`Waited in vain for ${selector}`);
    await new Promise((wake) => setTimeout(wake, 5));
  }
}"""


class Tab:
    def __init__(self, page, session):
        self.page = page
        self.session = session
        self.at = page.locator

    def point(self, row, column):
        return self.page.evaluate(TO_SCREEN, [column + 0.5, row + 0.5])

    def click(self, row, column):
        self.page.mouse.click(*self.point(row, column))

    def drag(self, start, end):
        self.page.mouse.move(*self.point(*start))
        self.page.mouse.down()
        self.page.mouse.move(*self.point(*end), steps=2)
        self.page.mouse.up()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def colour(self, row, column):
        return self.page.evaluate(COLOUR_AT, self.point(row, column))

    def saved(self):
        self.wait_for("#saved", text="^All saved$")
        return saved_pixels(self.session) if len(self.session.workspace.contents.label_file.ids) else {}

    def settle(self):
        self.wait_for("#saved", text="^(?!Saving…)")
        self.wait_for(f"#canvas[data-image=sharp][data-shown='{self.session.workspace.contents.revision}']")

    def wait_for(self, selector, text=""):
        """Wait until an element can be seen, and its text matches a pattern."""
        self.page.evaluate(WHEN_FOUND, [selector, text])

    def target(self, panel):
        self.wait_for(f"{panel}[aria-busy=false]")
        target = self.page.evaluate(TARGET)
        return target["row"], target["column"]

    def go(self, step):
        self.at(f"nav [data-step={step}]").click()

    def name_class(self, name):
        self.page.keyboard.type(name)
        self.press("Enter")

    def type_on_other_keyboard(self, key, code, **modifiers):
        """Press the key in the place ``code``, on a keyboard on which it types ``key``."""
        self.page.dispatch_event("body", "keydown", {"key": key, "code": code, **modifiers})

    def another(self):
        """Open the same app in a second tab."""
        tab = Tab(self.page.context.new_page(), self.session)
        tab.page.goto(self.page.url)
        tab.settle()
        return tab

    @contextmanager
    def slow_server(self):
        """No edit is saved until the block ends."""
        with self.session.workspace.in_use:
            yield


@pytest.fixture(scope="module")
def context(browser):
    """The tests share a tab, since a new one is costly. The page keeps nothing from one address to the next."""
    return browser.new_context(reduced_motion="reduce")


@contextmanager
def showing(context, server, trouble):
    """Open a server's page in the shared tab, and note in ``trouble`` what no page should do."""
    page = context.pages[0] if context.pages else context.new_page()
    ours = (server.guard.address, server.guard.ticket_address, "data:", "blob:")

    def note(what):
        if page.url.startswith(ours):  # and is no longer that of the test before
            trouble.append(what)

    def note_dialog(dialog):
        note(dialog)
        dialog.accept()

    def note_request(request):
        if not request.url.startswith(ours):
            note(request.url)

    listeners = {"console": note, "weberror": note, "dialog": note_dialog, "request": note_request}
    for event, listener in listeners.items():
        context.on(event, listener)
    try:
        page.set_viewport_size({"width": 1280, "height": 600})
        page.mouse.move(0, 0)
        page.goto(server.guard.ticket_address)
        yield page
    finally:
        for other in context.pages[1:]:
            other.close()
        if not page.is_closed():
            page.evaluate(STOP_ASKING)
        for event, listener in listeners.items():
            context.remove_listener(event, listener)


@pytest.fixture
def open_app(context, tmp_path):
    """Starts the app, lets ``prepare`` edit its session, and gives a tab. ``tab.trouble`` must end empty."""
    trouble = []
    with ExitStack() as stack:

        def open_app(cube=None, prepare=label_fields, **options):
            stack.close()  # a second call restarts the app on the same folder
            session = stack.enter_context(Session(cube or scene(), tmp_path / "out", **options))
            prepare(session)
            server = stack.enter_context(serving(session))
            tab = Tab(stack.enter_context(showing(context, server, trouble)), session)
            tab.server, tab.trouble = server, trouble
            tab.settle()
            return tab

        yield open_app
    assert not trouble
