"""A model of one quarter of a scene, on that whole scene times a gain, and on untouched tiles from elsewhere in it.

A gain should be undone, or the cube refused. A tile should be neither refused nor rescaled, however dark or even it is.
FOLDER holds the scenes of `suite.py`. Each cell of a gain has the accuracy in percent for each quarter.
"""

from collections import Counter
from pathlib import Path

import numpy as np
from pages import Table, make_parser

import hsimap
from hsimap.core.messages import Option
from hsimap.core.parallel import running
from hsimap.model.another_scene import as_trained

GAINS = (1, 0.6, 0.85, 1.5)
OUTCOMES = ("Rescaled", "Refused", "In doubt")
#: Each quarter's half of the rows and of the columns. The limits in hsimap were mainly chosen on the first two.
QUARTERS = {"nw": (0, 0), "se": (1, 1), "ne": (0, 1), "sw": (1, 0)}
LABELS_PER_CLASS = 10
TILES_OF_EACH_SIZE = 12


def quarter_of(shape: tuple[int, ...], name: str) -> tuple[slice, ...]:
    halves = zip(shape, QUARTERS[name], strict=True)
    return tuple(slice(half * size // 2, (half + 1) * size // 2) for size, half in halves)


def fitted_on(values: np.ndarray, truth: np.ndarray, rng: np.random.Generator) -> hsimap.Classifier:
    labels = np.zeros_like(truth)
    for class_id in np.unique(truth[truth > 0]):
        labels.flat[rng.permutation(np.flatnonzero(truth == class_id))[:LABELS_PER_CLASS]] = class_id
    return hsimap.classify(values, labels, threads=1).classifier


def accuracy(model: hsimap.Classifier, values: np.ndarray, truth: np.ndarray) -> str:
    try:
        ids = hsimap.predict(model, values, area=truth > 0, threads=1).map
    except hsimap.InputError:
        return "refused"
    return f"{100 * np.mean((ids == truth)[truth > 0]):.1f}"


def tiles_outside(
    values: np.ndarray, quarter: tuple[slice, ...], side: int, rng: np.random.Generator
) -> list[np.ndarray]:
    """Return random tiles that lie outside the quarter, and have data in at least half of their pixels."""
    is_trained = np.zeros(values.shape[:2], bool)
    is_trained[quarter] = True
    rows, columns = is_trained.shape
    windows = [
        np.s_[top : top + side, left : left + side]
        for top in range(0, rows - side + 1, side // 2)
        for left in range(0, columns - side + 1, side // 2)
    ]
    tiles = [values[window] for window in windows if not is_trained[window].any()]
    tiles = [tile for tile in tiles if np.isfinite(tile[..., 0]).mean() >= 0.5]
    return [tiles[index] for index in rng.permutation(len(tiles))[:TILES_OF_EACH_SIZE]]


def outcome(model: hsimap.Classifier, tile: np.ndarray) -> str:
    """Tell what `predict` does to a tile before it maps it."""
    cube = hsimap.open_cube(tile)
    try:
        with running(1):
            matched, notes = as_trained(cube, model)
    except hsimap.InputError:
        return "Refused"
    uncorrected, _ = as_trained(cube, model, gain=1)
    if not np.array_equal(matched.read(), uncorrected.read(), equal_nan=True):
        return "Rescaled"
    return "In doubt" if any(Option("gain", 1) in note.values() for note in notes) else "Left alone"


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--quarters", nargs="+", choices=QUARTERS, default=["ne", "sw"])
    parser.add_argument("--tiles", nargs="+", type=int, default=[28, 40], help="their sides (default: 28 40)")
    options = parser.parse_args()
    table = Table(
        "other-scales", "Scene", *(f"× {gain}" for gain in GAINS), "Tiles", *OUTCOMES, publish=options.publish
    )
    all_outcomes: Counter[str] = Counter()
    for path in sorted(options.folder.glob("*.npz")):
        with np.load(path) as stored:
            values = hsimap.open_cube(stored["cube"]).read()
            truth = stored["truth"] * np.isfinite(values[..., 0])
        rng = np.random.default_rng(0)
        accuracies = []
        outcomes: Counter[str] = Counter()
        for name in options.quarters:
            quarter = quarter_of(truth.shape, name)
            if len(np.unique(truth[quarter][truth[quarter] > 0])) < 2:
                continue
            model = fitted_on(values[quarter], truth[quarter], rng)
            accuracies.append([accuracy(model, values * gain, truth) for gain in GAINS])
            for side in options.tiles:
                outcomes.update(outcome(model, tile) for tile in tiles_outside(values, quarter, side, rng))
        cells = [", ".join(row[column] for row in accuracies) for column in range(len(GAINS))]
        table.add(path.stem, *cells, outcomes.total(), *(outcomes[kind] for kind in OUTCOMES))
        all_outcomes += outcomes
    table.add("All", *[""] * len(GAINS), all_outcomes.total(), *(all_outcomes[kind] for kind in OUTCOMES))


if __name__ == "__main__":
    main()
