"""From file to finished map on cubes of a satellite scene's size: time and peak memory. Needs Linux.

`speed` sets hsimap against a plain script with other classifiers, and needs `pip install catboost`. `memory` runs
`classify` and `predict` on each layout, and `finishing` adds a minimum area or probabilities. Every command is a new
process, so start-up counts, and so does hsimap's report.
"""

import argparse
import compileall
import os
import re
import shutil
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path

import joblib
import numpy as np
from large_cubes import BANDS, FEW_BANDS, LAYOUTS, write_cube, write_labels
from pages import Table, make_parser
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import hsimap
from hsimap.core.cube import read_pixels

SIDES = (1200, 3800)
#: The bands of the cube of each side in `speed`.
BANDS_BY_SIDE = {1200: BANDS, 3800: BANDS, 4000: FEW_BANDS}
SVM = {"c": 100, "gamma": 1 / BANDS}
LABEL_SETS = ("share:0.05", "count:10", "count:20", "polygons:3", "blocks:20")
SCRIPTS = ("CatBoost", "forest", "linear", "SVC")


def measure(*arguments: object) -> tuple[float, float]:
    """The seconds that Python takes on these arguments, and its peak MB without the file pages that it maps."""
    start, peak = time.perf_counter(), 0
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        status = Path(f"/proc/{process.pid}/status").read_text()
        peak = max(peak, sum(map(int, re.findall(r"Rss(?:Anon|Shmem):\s*(\d+)", status))))
        time.sleep(0.01)
    if process.returncode:
        raise SystemExit(f"{arguments} failed")
    return time.perf_counter() - start, peak * 1024 / 1e6


def command(*arguments: object, out: Path, threads: int) -> tuple[float, float]:
    """Measure a command that writes into a new folder, so that no run pays for checking the files of another."""
    shutil.rmtree(out, ignore_errors=True)
    return measure("-m", "hsimap", *arguments, "--out", out, "--quiet", "--threads", threads)


def rival(name: str) -> object:
    from catboost import CatBoostClassifier

    return {
        "CatBoost": CatBoostClassifier(100, thread_count=1, verbose=False, allow_writing_files=False),
        "forest": RandomForestClassifier(100, random_state=0),
        "linear": LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto"),
        "SVC": make_pipeline(StandardScaler(), SVC(C=SVM["c"], gamma=SVM["gamma"])),
    }[name]


def fit_all(folder: Path, side: int, rule: str, scripts: list[str], methods: list[str]) -> Path:
    """Fit on the corner of the cube that has the labels. Models that are in the folder already are kept."""
    bands = BANDS_BY_SIDE.get(side, BANDS)
    models = folder / f"{bands}-bands-{rule.replace(':', '-')}"
    models.mkdir(exist_ok=True)
    whole_cube = hsimap.open_cube(write_cube(folder, side, "bil", bands))
    cube = hsimap.open_cube(whole_cube.read(hsimap.Window(0, 0, 145, 145)))
    labels = hsimap.open_labels(write_labels(models, rule), cube)
    for name in scripts:
        if not (path := models / f"{name}.joblib").exists():
            joblib.dump(rival(name).fit(read_pixels(cube, labels.positions), labels.classes + 1), path)
    for method in methods:
        if not (models / method).exists():
            hsimap.classify(cube, labels, method, settings=SVM if method == "svm" else None).save(models / method)
    return models


def speed(options: argparse.Namespace) -> None:
    folder, scripts, methods, threads = options.folder, options.scripts, options.methods, options.threads
    out = folder / "mapped"
    table = Table(
        "speed",
        "Cube",
        "Program",
        "Seconds",
        *(f"× {name}" for name in scripts),
        "Peak MB",
        keys=2,
        publish=options.publish,
    )
    for side in options.sides or BANDS_BY_SIDE:
        bands = BANDS_BY_SIDE.get(side, BANDS)
        cube = write_cube(folder, side, "bil", bands)
        fitted = [fit_all(folder, side, rule, scripts, methods) for rule in LABEL_SETS[: options.label_sets]]
        trials = defaultdict(list)
        for models in fitted:  # in turn, so that a slow spell of the machine meets all alike
            for name in scripts:
                arguments = models / f"{name}.joblib", cube, side, bands, threads, folder / "script.tif"
                trials[f"{name} script"].append(measure(Path(__file__).with_name("plain_script.py"), *arguments))
            for method in methods:
                trials[f"`predict`, `{method}`"].append(
                    command("predict", models / method, cube, out=out, threads=threads)
                )
            if side == SIDES[0]:
                trials["`classify`, `context`"].append(
                    command("classify", cube, models / "labels.tif", out=out, threads=threads)
                )
        found = {name: (np.median(runs, axis=0)[0], np.max(runs, axis=0)[1]) for name, runs in trials.items()}
        for name, (seconds, megabytes) in found.items():
            ratios = (f"{found[f'{script} script'][0] / seconds:.2f}" for script in scripts)
            table.add(f"{side:,}² × {bands}", name, f"{seconds:.1f}", *ratios, f"{megabytes:,.0f}")


def finishing(options: argparse.Namespace) -> None:
    folder, threads = options.folder, options.threads
    table = Table(
        "finishing",
        "Side",
        "`classify` with",
        "Seconds",
        "Times the plain run",
        "Peak MB",
        keys=2,
        publish=options.publish,
    )
    for side in options.sides or SIDES:
        inputs = write_cube(folder, side, "bil"), write_labels(folder)
        command("classify", *inputs, out=folder / "mapped", threads=threads)  # brings the cube into the file cache
        trials = defaultdict(list)
        for _ in range(options.repeats):
            for added in (), ("--min-area", "1ha"), ("--probabilities",):
                trials[added].append(command("classify", *inputs, *added, out=folder / "mapped", threads=threads))
        plain, _ = np.median(trials[()], axis=0)
        for added, runs in trials.items():
            seconds, megabytes = np.median(runs, axis=0)
            title = f"`{' '.join(added)}`" if added else "Nothing"
            table.add(f"{side:,}", title, f"{seconds:.1f}", f"{seconds / plain:.2f}", f"{megabytes:,.0f}")


def memory(options: argparse.Namespace) -> None:
    folder, threads = options.folder, options.threads
    columns = "`classify`, s", "`classify`, peak MB", "`predict`, s", "`predict`, peak MB"
    table = Table("memory", "Side", "Layout", *columns, keys=2, publish=options.publish)
    labels, fitted = write_labels(folder), folder / "fitted"
    for layout in options.layouts:
        for side in options.sides or SIDES:
            cube = write_cube(folder, side, layout)
            both = command("classify", cube, labels, out=fitted, threads=threads)
            both += command("predict", fitted, cube, out=folder / "mapped", threads=threads)
            table.add(f"{side:,}", layout, *(f"{figure:,.0f}" for figure in both))


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("part", choices=["speed", "memory", "finishing"])
    parser.add_argument(
        "folder", type=Path, help="for the cubes, which take 31 GB in all layouts and are kept for the next run"
    )
    parser.add_argument("--sides", type=int, nargs="+")
    parser.add_argument("--methods", nargs="+", default=["context"])
    parser.add_argument("--scripts", nargs="+", choices=SCRIPTS, default=SCRIPTS[:3])
    parser.add_argument("--layouts", nargs="+", choices=LAYOUTS, default=LAYOUTS)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--label-sets", type=int, default=len(LABEL_SETS), help="of `speed`, whose median time counts")
    parser.add_argument("--repeats", type=int, default=3, help="of `finishing`, whose median time counts")
    options = parser.parse_args()
    compileall.compile_dir(Path(hsimap.__file__).parent, quiet=1)  # as pip does, but for an editable install
    options.folder.mkdir(parents=True, exist_ok=True)
    {"speed": speed, "finishing": finishing, "memory": memory}[options.part](options)


if __name__ == "__main__":
    main()
