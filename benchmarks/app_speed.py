"""`hsimap app` through a real browser: from an edit to the updated view, the first view, and memory. Needs Linux.

Each scene starts with 490 labelled pixels of the ground truth, spread over up to 1,200 pixels a side. The first map is
set against a whole `hsimap classify` of that scene, and an edit against one of Indian Pines. An edit adds one pixel.
The clock runs in the page, from its click until the map of the new labels has been drawn over all of the view.
"""

import compileall
import re
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import numpy as np
from large_cubes import write_cube
from pages import Table, make_parser
from playwright.sync_api import Browser, Page, sync_playwright
from scene_speed import SIDES, measure

import hsimap

LABELS, EDITS = 490, 5
PAUSE_MS = 500  # between edits, so that each meets the estimate of the last at work
CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
LOOK_AT = """async ([place, scale]) => {
  const view = await import("./static/view.js");
  if (scale) view.lookAt(place, scale);
  const [[x, y], box] = [view.toScreen(place), document.getElementById("canvas").getBoundingClientRect()];
  return [x + box.left, y + box.top];
}"""
START_CLOCK = """() => {
  const canvas = document.getElementById("canvas");
  const before = canvas.dataset.shown;
  window.seconds = new Promise((resolve) => {
    let began;
    canvas.addEventListener("pointerup", (event) => (began = event.timeStamp), { once: true });
    new MutationObserver((_, observer) => {
      if (!canvas.dataset.shown || canvas.dataset.shown === before) return;
      observer.disconnect();
      resolve((performance.now() - began) / 1000);
    }).observe(canvas, { attributes: true });
  });
}"""
# Playwright's own waiting looks only once a second in the end.
WAIT_FOR = """([key, pattern]) => new Promise((resolve) => {
  const canvas = document.getElementById("canvas");
  const check = () => new RegExp(pattern).test(canvas.dataset[key] ?? "") && resolve();
  new MutationObserver(check).observe(canvas, { attributes: true });
  check();
})"""
TRUTH = hsimap.open_labels("indian-pines", "indian-pines")


def write_points(folder: Path, side: int) -> tuple[Path, np.ndarray]:
    """The labels as a CSV, and further places to click, each with its class's number."""
    rng, mirrored = np.random.default_rng(0), np.pad(np.arange(145), (0, min(side, SIDES[0]) - 145), "symmetric")
    chosen = rng.permutation(len(TRUTH))[: LABELS + 2 * EDITS]
    places = [[rng.choice(np.flatnonzero(mirrored == index)) for index in TRUTH.positions[pixel]] for pixel in chosen]
    points = np.c_[places, TRUTH.classes[chosen] + 1]
    np.savetxt(path := folder / f"{side}-points.csv", points[:LABELS], "%d", ",", header="row,col,class", comments="")
    return path, points[LABELS:]


class App:
    """The command, its page, and its peak MB without the file pages that it maps."""

    def __init__(self, process: subprocess.Popen[str], page: Page) -> None:
        self.process, self.page, self.peak = process, page, 0.0
        threading.Thread(target=self._watch, daemon=True).start()

    def _watch(self) -> None:
        while self.process.returncode is None:
            try:
                status = Path(f"/proc/{self.process.pid}/status").read_text()
            except OSError:
                return
            self.peak = max(self.peak, sum(map(int, re.findall(r"Rss(?:Anon|Shmem):\s*(\d+)", status))) * 1024 / 1e6)
            time.sleep(0.02)

    def wait(self, attribute: str, value: str) -> None:
        self.page.evaluate(WAIT_FOR, [attribute, value])

    def edit_seconds(self, points: np.ndarray, scale: float | None) -> float:
        """The median, in the whole scene's view or else with pixels of that ``scale``."""
        times = []
        self.page.keyboard.press("p")
        for row, column, class_id in points.tolist():
            self.page.locator("#classes .name").get_by_text(str(class_id), exact=True).click()
            point = self.page.evaluate(LOOK_AT, [[column + 0.5, row + 0.5], scale])
            self.page.wait_for_timeout(PAUSE_MS)
            self.wait("shown", r"\d")
            self.page.evaluate(START_CLOCK)
            self.page.mouse.click(*point)
            times.append(self.page.evaluate("window.seconds"))
        return median(times)


@contextmanager
def started(browser: Browser, out: Path, *inputs: object) -> Iterator[App]:
    shutil.rmtree(out, ignore_errors=True)
    command = [sys.executable, "-m", "hsimap", "app", *map(str, inputs), "--out", str(out), "--no-browser", "--quiet"]
    page = browser.new_page(viewport={"width": 1280, "height": 720})
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            app = App(process, page)
            page.goto(process.stdout.readline().split()[1])
            yield app
        finally:
            page.close()
            process.kill()


def classify_seconds(cube: Path | str, labels: Path, out: Path, runs: int) -> float:
    arguments = "-m", "hsimap", "classify", cube, labels, "--out", out, "--overwrite", "--quiet"
    return median(measure(*arguments)[0] for _ in range(runs))


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("folder", type=Path, help="for the cubes, which take 6.4 GB and are kept for the next run")
    parser.add_argument("--sides", type=int, nargs="*", default=SIDES)
    options = parser.parse_args()
    (folder := options.folder).mkdir(parents=True, exist_ok=True)
    compileall.compile_dir(Path(hsimap.__file__).parent, quiet=1)  # as pip does, but for an editable install
    result = folder / "classified"
    whole = classify_seconds("indian-pines", write_points(folder, 145)[0], result, runs=3)
    print(f"`hsimap classify` on Indian Pines: {whole:.1f} s")
    start_columns = "First view, s", "First map, s", "First map ÷ `classify`", "Refined map, s"
    edit_columns = "Edit, s", "Share", "Edit zoomed in, s", "Share zoomed in"
    table = Table("app", "Side", *start_columns, *edit_columns, "Peak MB", publish=options.publish)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)
        for side in 145, *options.sides:
            cube = write_cube(folder, side, "bil") if side > 145 else "indian-pines"
            labels, clicks = write_points(folder, side)
            classify_seconds(cube, labels, result, runs=1)  # so that both find the file in the system's cache
            classified = classify_seconds(cube, labels, result, runs=1)
            began = time.perf_counter()
            with started(browser, folder / "app", cube, labels) as app:
                app.wait("image", "rough|sharp")
                first_view = time.perf_counter() - began
                app.wait("covered", "true")
                first_map = time.perf_counter() - began
                app.wait("shown", r"\d")  # on a large cube that takes a reading of all of it
                refined = time.perf_counter() - began
                cells = [f"{first_view:.1f}", f"{first_map:.1f}", f"{first_map / classified:.2f}", f"{refined:.1f}"]
                for points, scale in (clicks[:EDITS], None), (clicks[EDITS:], 8 if side == 145 else 3):
                    seconds = app.edit_seconds(points, scale)
                    cells += [f"{seconds:.2f}", f"{seconds / whole:.2f}"]
                table.add(f"{side:,}", *cells, f"{app.peak:,.0f}")


if __name__ == "__main__":
    main()
