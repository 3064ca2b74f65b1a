"""Run both tutorials, and the examples of the README and the Python guide. Only an error fails, not other output.

With --write, what the tutorials print and draw replaces what their pages show.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat
from nbclient import NotebookClient
from PIL import Image
from traitlets.config import Config

DOCS = Path(__file__).resolve().parent
#: A block of commands, and any block of their output, which a comment may cut short.
EXAMPLE = re.compile(
    r"(?P<before>```(?P<language>sh|python)\n(?P<code>.*?)```\n)"
    r"(?:(?P<opening>\n(?:<!-- the first (?P<paragraphs>\d+) paragraphs -->\n)?```text\n).*?```\n)?",
    re.DOTALL,
)
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def wrapped(output: str) -> str:
    """As in a narrow terminal, but with the rows of tables whole."""
    return "\n".join(line if "  " in line else textwrap.fill(line, 90) for line in output.splitlines())


def run_page(page: Path, folder: Path, fills_in_samples: bool = False) -> str:
    """Return the page with today's output. Blocks that call make are left to CI, which runs those targets itself."""

    def run(example: re.Match) -> str:
        if example["code"].startswith("make "):
            return example[0]
        program = {"sh": ["sh", "-e"], "python": [sys.executable]}[example["language"]]
        done = subprocess.run([*program, "-c", example["code"]], cwd=folder, capture_output=True, encoding="utf-8")
        if done.returncode:
            raise SystemExit(f"{page.name}:\n{example['code']}\n{done.stderr}")
        drawn = re.search(r"hsimap sample .* --out (\S+)", example["code"])
        if drawn and fills_in_samples:  # the page asks its reader to do that
            subprocess.run([sys.executable, "../docs/tutorial_files.py", drawn[1]], cwd=folder, check=True)
        if not example["opening"]:
            return example[0]
        paragraphs = done.stdout.strip().split("\n\n")[: int(example["paragraphs"] or sys.maxsize)]
        return example["before"] + example["opening"] + wrapped("\n\n".join(paragraphs)) + "\n```\n"

    return EXAMPLE.sub(run, page.read_text("utf-8"))


def photograph(page: Path, picture: Path) -> None:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        tab = browser.new_page(viewport={"width": 1000, "height": 1100})
        tab.goto(page.as_uri())
        tab.screenshot(path=picture)


def run_pages(root: Path, write: bool) -> None:
    shutil.copytree(DOCS, root / "docs")
    (folder := root / "tutorial").mkdir()
    tutorial = run_page(DOCS / "walkthrough.md", folder)
    (root / "examples").mkdir()  # with a fresh copy of the tutorial's files
    subprocess.run([sys.executable, "../docs/tutorial_files.py"], cwd=root / "examples", check=True)
    for page in DOCS.parent / "README.md", *(DOCS / f"{name}.md" for name in ("python", "parcels", "plots", "change")):
        run_page(page, root / "examples", fills_in_samples=page.stem != "plots")  # those lie off the ground truth
    if write:
        (DOCS / "walkthrough.md").write_text(tutorial, "utf-8")
        photograph(folder / "first" / "report.html", folder / "report.png")
        for name in re.findall(r"\(walkthrough/(\S+)\)", tutorial):
            picture = Image.open(folder / name).convert("RGB")
            picture.thumbnail((1100, 1100), Image.Resampling.LANCZOS)
            picture.quantize(256, Image.Quantize.FASTOCTREE).save(DOCS / "walkthrough" / name, optimize=True)


def run_notebook(folder: Path, write: bool) -> None:
    notebook = nbformat.read(DOCS / "notebook.ipynb", as_version=4)
    no_port = Config({"KernelManager": {"transport": "ipc", "ip": str(folder / "kernel")}})
    NotebookClient(notebook, config=no_port, record_timing=False, coalesce_streams=True).execute(cwd=folder)
    if write:
        nbformat.write(notebook, DOCS / "notebook.ipynb")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--write", action="store_true")
    write = parser.parse_args().write
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    os.environ["OMP_WAIT_POLICY"] = "passive"  # idle PyTorch threads would starve the other tutorial
    with TemporaryDirectory() as folder, ThreadPoolExecutor(1) as pool:
        pages = pool.submit(run_pages, Path(folder), write)
        run_notebook(Path(folder), write)
        pages.result()


if __name__ == "__main__":
    main()
