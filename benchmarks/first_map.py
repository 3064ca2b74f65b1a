"""The wait for a first map: `hsimap classify` on Indian Pines, from its start to the finished files.

It is set against another checkout, such as an earlier release, and a first run with nothing compiled against a later
one. The programs take turns, so that a slow spell of the machine meets all alike.
"""

import compileall
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from large_cubes import write_cube, write_labels
from pages import Table, make_parser

import hsimap

SOURCE = Path(hsimap.__file__).parents[1]
#: The rule of `split_labels` for each set of labels.
LABEL_SETS = {"5% of the pixels": "share:0.05", "10 pixels a class": "count:10", "3 polygons a class": "polygons:3"}


def classify(source: Path, cube: Path, labels: Path | str, numba_cache: Path) -> float:
    """The seconds that the command takes with the package in the folder ``source``, writing into a new folder."""
    environment = os.environ | {"PYTHONPATH": str(source), "NUMBA_CACHE_DIR": str(numba_cache)}
    with TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "hsimap", "classify", cube, labels, "--out", "result", "--quiet"]
        start = time.perf_counter()
        subprocess.run(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL, check=True)
        return time.perf_counter() - start


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("other", type=Path, help="the src folder of the other checkout")
    parser.add_argument("--name", default="0.2.0", help="what the table calls the other checkout")
    parser.add_argument("--repeats", type=int, default=5, help="of each run, whose median time counts")
    options = parser.parse_args()
    other = options.other.resolve()
    if not (other / "hsimap").is_dir():
        parser.error(f"{other} holds no package hsimap")
    for source in SOURCE, other:
        compileall.compile_dir(source, quiet=1)  # as pip does

    with TemporaryDirectory() as name:
        folder = Path(name)
        cube = write_cube(folder, 145, "bil")
        cache = folder / "compiled"
        label_files = {}
        for number, (title, rule) in enumerate(LABEL_SETS.items()):
            (folder / str(number)).mkdir()
            label_files[title] = write_labels(folder / str(number), rule)
        label_files["All"] = "indian-pines"

        columns = "Labels", "Seconds", f"{options.name}, seconds", "Times as fast"
        table = Table("first-map", *columns, publish=options.publish)
        for title, labels in label_files.items():
            runs = [
                [classify(source, cube, labels, cache) for source in (SOURCE, other)]
                for _ in range(1 + options.repeats)
            ]
            ours, theirs = np.median(runs[1:], axis=0)  # the first run of each compiles
            table.add(title, f"{ours:.1f}", f"{theirs:.1f}", f"{theirs / ours:.2f}")

        table = Table("first-run", "Run", "Seconds", "Times a later run", publish=options.publish)
        labels = label_files["5% of the pixels"]
        runs = [
            [classify(SOURCE, cube, labels, folder / f"empty-{repeat}") for _ in ("first", "later")]
            for repeat in range(options.repeats)
        ]
        first, later = np.median(runs, axis=0)
        table.add("The first, with nothing compiled", f"{first:.1f}", f"{first / later:.2f}")
        table.add("A later one", f"{later:.1f}", "1.00")


if __name__ == "__main__":
    main()
