"""How well `hsimap.change` finds change, and what it costs. It exits with 1 if a figure misses its floor.

FOLDER holds real pairs as NAME.npz, with `earlier`, `later`, `labels` and `truth` (0 unlabelled, 1 unchanged,
2 changed). --planted compares a labelled scene with a copy that has other bands, a gain, an offset, noise and planted
patches. --speed runs `classify` and `change` as commands on a large cube, and needs an idle machine for its clock.
"""

import argparse
import resource
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from large_cubes import BANDS, write_cube, write_labels
from scipy import ndimage

import hsimap

#: For each pair that has floors: the least F1 and the most false change, in percent.
FLOORS = {"taizhou": (92, 1), "rennes": (42, 4), "paris": (6, 6)}
LEAST_RIGHT_PATCHES = 85  # percent
MOST_CHANGE_IN_THE_REST = 1  # percent
MOST_TIMES_CLASSIFY = 3
PATCH = np.ones((3, 3), bool)
PATCHES = 60


def verdict(is_met: bool) -> str:
    return "" if is_met else "  MISSED"


def real_pair(path: Path, seed: int) -> bool:
    with np.load(path) as pair:
        changed = hsimap.change(pair["earlier"], pair["later"], pair["labels"], seed=seed).changed
        truth = pair["truth"]
    found = np.count_nonzero(changed[truth == 2])
    f1 = 200 * found / (np.count_nonzero(changed[truth > 0]) + np.count_nonzero(truth == 2))
    false_change = 100 * changed[truth == 1].mean()
    least_f1, most_false = FLOORS.get(path.stem, (0, 100))
    is_met = f1 >= least_f1 and false_change <= most_false
    print(f"{path.stem}: F1 {f1:.1f}, false change {false_change:.1f}%{verdict(is_met)}", flush=True)
    return is_met


def plant(values: np.ndarray, truth: np.ndarray, rng: np.random.Generator) -> list[tuple[tuple[slice, ...], int, int]]:
    """Paste pure patches of one class onto pure patches of another, in place. Returns each place and both classes."""
    source = values.copy()
    centres = {}
    for class_id in np.unique(truth[truth > 0]).tolist():
        pure = np.argwhere(ndimage.binary_erosion(truth == class_id, PATCH))
        if len(pure):
            centres[class_id] = pure

    def draw(class_id: int) -> tuple[slice, ...]:
        row, column = rng.choice(centres[class_id])
        return np.s_[row - 1 : row + 2, column - 1 : column + 2]

    is_taken = np.zeros(truth.shape, bool)
    patches = []
    for _ in range(100 * PATCHES):
        earlier, later = rng.choice(list(centres), 2, replace=False).tolist()
        place = draw(earlier)
        if len(patches) < PATCHES and not ndimage.binary_dilation(is_taken, PATCH)[place].any():
            values[place] = source[draw(later)]
            is_taken[place] = True
            patches.append((place, earlier, later))
    return patches


def planted(cube_path: str, labels_path: str, per_class: int | None, seed: int) -> bool:
    rng = np.random.default_rng(seed)
    cube = hsimap.open_cube(cube_path)
    all_labels = hsimap.open_labels(labels_path, cube)
    earlier = cube.read()
    truth = np.zeros(cube.grid.shape, int)
    truth[tuple(all_labels.positions.T)] = all_labels.classes + 1
    truth[np.isnan(earlier[..., 0])] = 0
    labels = np.zeros_like(truth)
    for class_id in np.unique(truth[truth > 0]):
        labels.flat[rng.permutation(np.flatnonzero(truth == class_id))[:per_class]] = class_id

    later = earlier.copy()
    patches = plant(later, truth, rng)
    later = (later[..., :-1:3] + later[..., 1::3]) / 2  # fewer and wider bands
    level = np.nanmean(later)
    later = later * np.linspace(1.3, 0.8, later.shape[2]) + rng.normal(0.1 * level, 0.03 * level, later.shape)

    result = hsimap.change(earlier, later, labels, seed=seed)
    id_of_name = {entry.name: entry.id for entry in result.classes}
    is_rest = result.map > 0
    right = 0
    for place, first, second in patches:
        right += np.mean(result.map[place] == id_of_name.get(f"{first} to {second}")) > 0.5
        is_rest[place] = False
    right_share = 100 * right / len(patches)
    rest_share = 100 * result.changed[is_rest].mean()
    against_itself = np.count_nonzero(hsimap.change(earlier, earlier, labels, seed=seed).changed)
    is_met = right_share >= LEAST_RIGHT_PATCHES and rest_share < MOST_CHANGE_IN_THE_REST and not against_itself
    print(
        f"planted: {right_share:.0f}% of {len(patches)} patches get the right transition, {rest_share:.2f}% of the "
        f"rest changes, and {against_itself} pixels change against the scene itself{verdict(is_met)}"
    )
    return is_met


def write_later_cube(earlier_path: Path, side: int) -> Path:
    """A copy with a gain and an offset, in which squares all over the scene have moved, so that every tile changes."""
    path = earlier_path.with_name(f"later-{earlier_path.name}")
    if path.exists():
        return path
    rng = np.random.default_rng(1)
    earlier = np.memmap(earlier_path, "<i2", "r", shape=(side, BANDS, side))
    is_in_square = np.arange(side) % 100 >= 80
    with path.with_suffix(".draft").open("wb") as file:
        for row, values in enumerate(earlier):
            moved = np.where(is_in_square & is_in_square[row], earlier[row - 50], values)
            (0.9 * moved + rng.integers(80, 121, values.shape)).astype("<i2").tofile(file)
    path.with_suffix(".hdr").write_bytes(earlier_path.with_suffix(".hdr").read_bytes())
    return path.with_suffix(".draft").rename(path)


def timed(*arguments: object) -> tuple[float, float]:
    """The seconds that a command takes by the clock, and on all cores together."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    start = time.perf_counter()
    with TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "hsimap", *map(str, arguments), "--out", folder, "--quiet"]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    seconds = time.perf_counter() - start
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu_seconds = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    print(f"{arguments[0]}: {seconds:.1f} s, {cpu_seconds:.1f} s of CPU, peak so far {after.ru_maxrss / 1024:.0f} MB")
    return seconds, cpu_seconds


def speed(folder: Path, side: int, runs: int) -> bool:
    folder.mkdir(parents=True, exist_ok=True)
    earlier = write_cube(folder, side, "bil")
    later = write_later_cube(earlier, side)
    labels = write_labels(folder)
    times = [(timed("classify", earlier, labels), timed("change", earlier, later, labels)) for _ in range(runs)]
    classify_times, change_times = np.min(times, axis=0)
    by_clock, by_cpu = change_times / classify_times
    is_met = by_clock <= MOST_TIMES_CLASSIFY
    print(f"change takes {by_clock:.2f} times a classify by the clock, and {by_cpu:.2f} by CPU time{verdict(is_met)}")
    return is_met


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path)
    parser.add_argument("--planted", nargs=2, metavar=("CUBE", "LABELS"))
    parser.add_argument("--per-class", type=int, metavar="N", help="Train --planted on so many labels, not on all.")
    parser.add_argument("--speed", type=Path, metavar="FOLDER", help="Where the large cubes are kept.")
    parser.add_argument("--side", type=int, default=1200)
    parser.add_argument("--runs", type=int, default=3, help="The quickest of these counts.")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    pairs = sorted(options.folder.glob("*.npz")) if options.folder else []
    are_met = [real_pair(path, options.seed) for path in pairs]
    if options.planted:
        are_met.append(planted(*options.planted, options.per_class, options.seed))
    if options.speed:
        are_met.append(speed(options.speed, options.side, options.runs))
    if not are_met:
        parser.error("Give a folder with pairs, --planted or --speed.")
    sys.exit(not all(are_met))


if __name__ == "__main__":
    main()
