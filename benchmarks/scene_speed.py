"""From file to finished map on cubes of a satellite scene's size: time and peak memory. Needs Linux.

`speed` sets `hsimap predict` against a plain scikit-learn script. `memory` runs `classify` and `predict` on each
layout. Every command is a new process, so start-up counts, and so does hsimap's report.
"""

import argparse
import compileall
import os
import re
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path

import joblib
import numpy as np
import rasterio
from large_cubes import BANDS, LAYOUTS, write_cube, write_labels
from scenes import print_row
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.svm import SVC

import hsimap
from hsimap.core.cube import read_pixels

SIDES = (1200, 3800)
SVM = {"c": 100, "gamma": 1 / BANDS}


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
    return measure("-m", "hsimap", *arguments, "--out", out, "--overwrite", "--quiet", "--threads", threads)


def fit_all(folder: Path, methods: list[str]) -> None:
    """On the corner of the cube that has the labels. The script's SVC gets our SVM's settings and scaling."""
    cube = hsimap.open_cube(hsimap.open_cube(write_cube(folder, SIDES[0], "bil")).read(hsimap.Window(0, 0, 145, 145)))
    labels = hsimap.open_labels(write_labels(folder), cube)
    spectra, ids = read_pixels(cube, labels.positions), labels.classes + 1
    joblib.dump(RandomForestClassifier(100, random_state=0).fit(spectra, ids), folder / "forest.joblib")
    for method in methods:
        if method == "svm" or not (folder / method).exists():
            result = hsimap.classify(cube, labels, method, settings=SVM if method == "svm" else None)
            result.save(folder / method, overwrite=True)
        if method == "svm":
            # Our arithmetic to the last bit: dividing by 1/gain moves a pixel that lies on a boundary.
            scaling = result.classifier.model.scaling
            centre, stretch = StandardScaler(with_std=False).fit(spectra), MinMaxScaler().fit(spectra)
            centre.mean_, stretch.scale_, stretch.min_ = scaling.mean, scaling.gain, 0
            svc = make_pipeline(centre, stretch, SVC(C=SVM["c"], gamma=SVM["gamma"]).fit(scaling(spectra), ids))
            joblib.dump(svc, folder / "SVC.joblib")


def speed(folder: Path, sides: list[int], methods: list[str], threads: int, runs: int) -> None:
    fit_all(folder, methods)
    scripts = ["forest", "SVC"] if "svm" in methods else ["forest"]
    print_row(
        "Side", "Program", "Seconds", "Pixels a second", *(f"× {name}" for name in scripts), "Peak MB", header=True
    )
    for side in sides:
        cube, trials = write_cube(folder, side, "bil"), defaultdict(list)
        for _ in range(runs):  # in turn, so that a slow spell of the machine meets all alike
            for name in scripts:
                arguments = folder / f"{name}.joblib", cube, side, BANDS, threads, folder / f"{name}.tif"
                trials[f"{name} script"].append(measure(Path(__file__).with_name("plain_script.py"), *arguments))
            for method in methods:
                out = folder / f"{method}-map"
                trials[f"`{method}`"].append(command("predict", folder / method, cube, out=out, threads=threads))
        found = {name: (np.median(own, axis=0)[0], np.max(own, axis=0)[1]) for name, own in trials.items()}
        for name, (seconds, megabytes) in found.items():
            ratios = (f"{found[f'{script} script'][0] / seconds:.1f}" for script in scripts)
            print_row(f"{side:,}", name, f"{seconds:.1f}", f"{side**2 / seconds:,.0f}", *ratios, f"{megabytes:,.0f}")
        if "svm" in methods:
            with rasterio.open(folder / "svm-map" / "map.tif") as ours, rasterio.open(folder / "SVC.tif") as theirs:
                print(f"\n`svm` and the SVC script differ in {np.sum(ours.read(1) != theirs.read(1)):,} pixels.\n")


def memory(folder: Path, sides: list[int], layouts: list[str], threads: int) -> None:
    print_row("Side", "Layout", "`classify`, s", "Peak MB", "`predict`, s", "Peak MB", header=True)
    labels, fitted = write_labels(folder), folder / "fitted"
    for layout in layouts:
        for side in sides:
            cube = write_cube(folder, side, layout)
            both = command("classify", cube, labels, out=fitted, threads=threads)
            both += command("predict", fitted, cube, out=folder / "mapped", threads=threads)
            print_row(f"{side:,}", layout, *(f"{figure:,.0f}" for figure in both))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["speed", "memory"])
    parser.add_argument(
        "folder", type=Path, help="for the cubes, which take 31 GB in all layouts and are kept for the next run"
    )
    parser.add_argument("--sides", type=int, nargs="+", default=SIDES)
    parser.add_argument("--methods", nargs="+", default=["context", "svm", "sdln-lite"])
    parser.add_argument("--layouts", nargs="+", choices=LAYOUTS, default=LAYOUTS)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--runs", type=int, default=3, help="of each program in `speed`, whose median time counts")
    options = parser.parse_args()
    compileall.compile_dir(Path(hsimap.__file__).parent, quiet=1)  # as pip does, but for an editable install
    options.folder.mkdir(parents=True, exist_ok=True)
    if options.part == "speed":
        speed(options.folder, options.sides, options.methods, options.threads, options.runs)
    else:
        memory(options.folder, options.sides, options.layouts, options.threads)


if __name__ == "__main__":
    main()
