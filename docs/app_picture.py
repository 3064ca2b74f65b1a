"""Draw docs/app.png, the README's picture of the app. It clicks on Indian Pines where the ground truth says."""

import re
import shutil
import subprocess
import sys
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from scipy import ndimage

import hsimap

CLASSES = "Corn", "Soybean", "Woods", "Grass"
FIELDS_A_CLASS = 5
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
TO_SCREEN = """async (place) => {
  const [x, y] = (await import("./static/view.js")).toScreen(place);
  const box = document.getElementById("canvas").getBoundingClientRect();
  return [x + box.left, y + box.top];
}"""


def middles_of_fields(truth: hsimap.Labels, name: str) -> list[list[float]]:
    """Of the largest fields whose class begins with a name, as x and y."""
    inside = np.zeros(truth.grid.shape, bool)
    inside[tuple(truth.positions.T)] = np.array([entry.name.startswith(name) for entry in truth.legend])[truth.classes]
    fields = ndimage.label(inside)[0]
    largest = 1 + np.argsort(-np.bincount(fields.ravel())[1:])[:FIELDS_A_CLASS]
    middles = ndimage.maximum_position(ndimage.distance_transform_edt(np.pad(inside, 1))[1:-1, 1:-1], fields, largest)
    return [[column + 0.5, row + 0.5] for row, column in np.array(middles).tolist()]


truth = hsimap.open_labels("indian-pines", "indian-pines")
with TemporaryDirectory() as folder, sync_playwright() as playwright:
    command = [sys.executable, "-m", "hsimap", "app", "indian-pines", "--out", folder, "--no-browser", "--quiet"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as app:
        try:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
            page = browser.new_page(viewport={"width": 1280, "height": 720})
            page.goto(app.stdout.readline().split()[1])
            expect.set_options(timeout=120_000)
            expect(page.locator("#canvas")).to_have_attribute("data-image", "sharp")
            for name in CLASSES:
                page.fill("#new-name", name)
                page.keyboard.press("Enter")
                expect(page.locator("#classes [aria-pressed=true]")).to_contain_text(name)
                for place in middles_of_fields(truth, name):
                    page.mouse.click(*page.evaluate(TO_SCREEN, place))
                    expect(page.locator("#canvas")).to_have_attribute("data-shown", re.compile(r"\d"))
            page.keyboard.press("Escape")
            page.keyboard.press("p")
            page.mouse.move(*page.evaluate(TO_SCREEN, [100.5, 100.5]))
            expect(page.locator("#canvas")).to_have_attribute("data-shown", re.compile(r"\d"))
            expect(page.locator("#pointer-class")).to_contain_text("sure")
            expect(page.locator("#facts")).to_be_visible()
            expect(page.locator("#toast")).to_be_hidden()
            picture = Image.open(BytesIO(page.screenshot(animations="disabled"))).convert("RGB")
        finally:
            app.terminate()
picture.quantize(256, Image.Quantize.FASTOCTREE).save(Path(__file__).with_name("app.png"), optimize=True)
