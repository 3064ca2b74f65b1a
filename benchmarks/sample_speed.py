"""What `--sample` adds to the time of `hsimap classify`, on Indian Pines and on the large cubes. Needs Linux.

The labels are 5% of Indian Pines. On a large cube they lie in one corner, or are spread over all its copies.
The sample is answered from the ground truth, in which the unlabelled ground counts as a class of its own.
"""

from pathlib import Path
from statistics import median

import numpy as np
import rasterio
from large_cubes import write_cube, write_labels
from pages import Table, make_parser
from sample_training import answered_sample
from scene_speed import command

import hsimap

COUNTS = (300, 3000)
BACKGROUND = 17


def tiled_truth(side: int) -> np.ndarray:
    labels = hsimap.open_labels("indian-pines", "indian-pines")
    truth = np.full((145, 145), BACKGROUND, np.uint8)
    truth[tuple(labels.positions.T)] = labels.classes + 1
    mirrored = np.pad(np.arange(145), (0, side - 145), "symmetric")
    return truth[np.ix_(mirrored, mirrored)]


def write_spread_labels(corner: Path, side: int) -> Path:
    """The same labels, each moved to the same pixel of a random copy of the scene."""
    with rasterio.open(corner) as file:
        small = file.read(1)
        profile = file.profile | {"height": side, "width": side, "compress": "deflate"}
    positions = np.argwhere(small)
    moved = positions + 290 * np.random.default_rng(0).integers(0, side // 290, positions.shape)
    ids = np.zeros((side, side), np.uint8)
    ids[tuple(moved.T)] = small[tuple(positions.T)]
    with rasterio.open(corner.with_name("spread.tif"), "w", **profile) as file:
        file.write(ids, 1)
    return corner.with_name("spread.tif")


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("folder", type=Path, help="Where to keep the cubes, which take 6 GB.")
    parser.add_argument("--sides", type=int, nargs="+", default=[145, 3800])
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    folder = options.folder
    folder.mkdir(parents=True, exist_ok=True)
    columns = [f"With {count:,} points" for count in COUNTS]
    table = Table("sample-speed", "Side", "Labels", "Seconds without", *columns, keys=2, publish=options.publish)

    def seconds(*arguments: object, out: str) -> float:
        return median(command("classify", *arguments, out=folder / out, threads=2)[0] for _ in range(options.repeats))

    corner = write_labels(folder)
    for side in options.sides:
        cube = write_cube(folder, side, "bil")
        label_files = {"all over": corner}
        if side > 145:
            label_files = {"all over": write_spread_labels(corner, side), "in one corner": corner}
        for where, labels in label_files.items():
            without = seconds(cube, labels, out="first")
            ratios = []
            for count in COUNTS:
                sample = answered_sample(hsimap.sample(folder / "first", count), tiled_truth(side), folder)
                ratios.append(seconds(cube, labels, "--sample", sample, out="final") / without)
            table.add(f"{side:,}", where, f"{without:.1f}", *(f"× {ratio:.2f}" for ratio in ratios))


if __name__ == "__main__":
    main()
