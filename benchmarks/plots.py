"""Plots that lie far apart, against the same plots side by side in one image: accuracy, time and memory. Needs Linux.

SCENE is an .npz of `suite.py` whose cube is a patchwork of square tiles, such as `neon-mlbs.npz`. Each tile becomes a
GeoTIFF at a random place. The figures are those of the command `classify`, up to and including its saved result.
"""

import resource
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import rasterio
from affine import Affine
from pages import Table, make_parser
from scene_speed import command

import hsimap

CRS = "EPSG:32617"
WEST = 530_000
NORTH = 4_150_000
NODATA = -32768


def write_cube(path: Path, values: np.ndarray, top: int, left: int) -> None:
    rows, columns, bands = values.shape
    transform = Affine(1, 0, WEST + left, 0, -1, NORTH - top)
    with rasterio.open(path, "w", "GTiff", columns, rows, bands, CRS, transform, values.dtype, NODATA) as file:
        file.write(values.transpose(2, 0, 1))


def write_plots(folder: Path, cube: np.ndarray, side: int, spread: int) -> np.ndarray:
    """Write each tile that has data. Return the row and column at which each pixel of the cube then lies."""
    folder.mkdir()
    whole = hsimap.Window(0, 0, *cube.shape[:2])
    places = whole.positions().copy()
    tiles = [tile for tile in whole.tiles(side, side) if (cube[tile.slices] != NODATA).any()]
    cells_across = spread // (2 * side)
    cells = np.random.default_rng(0).choice(cells_across**2, len(tiles), replace=False)
    for number, (tile, cell) in enumerate(zip(tiles, cells, strict=True), start=1):
        top, left = np.multiply(divmod(cell, cells_across), 2 * side).tolist()
        write_cube(folder / f"plot_{number}.tif", cube[tile.slices], top, left)
        places[tile.slices] += (top - tile.top, left - tile.left)
    return places


def coordinates(places: np.ndarray) -> np.ndarray:
    return np.column_stack([WEST + places[:, 1] + 0.5, NORTH - places[:, 0] - 0.5])


def cpu_seconds_so_far() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run(cube: Path, places: np.ndarray, scene: dict, label_set: int, folder: Path, threads: int) -> list[float]:
    """Return the accuracy in percent of the saved map on the test pixels, the seconds, those of the CPU, and the MB."""
    train = scene["train"][label_set]
    test = scene["test"][label_set]
    points = np.column_stack([coordinates(places[train]), scene["truth"][train]])
    np.savetxt(folder / "labels.csv", points, "%.1f,%.1f,%d", header="x,y,class", comments="")
    cpu_before = cpu_seconds_so_far()
    seconds, peak = command(
        "classify", cube, folder / "labels.csv", "--crs", CRS, out=folder / "result", threads=threads
    )
    cpu_seconds = cpu_seconds_so_far() - cpu_before
    with rasterio.open(folder / "result" / "map.tif") as file:
        mapped = np.concatenate(list(file.sample(coordinates(places[test]))))
    return [100 * np.mean(mapped == scene["truth"][test]), seconds, cpu_seconds, peak]


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("scene", type=Path)
    parser.add_argument("--side", type=int, default=20, help="of a tile, in pixels")
    parser.add_argument("--spread", type=int, default=20_000, help="in pixels, each of 1 m")
    parser.add_argument("--sets", type=int, nargs="+", help="the numbers of the label sets; all by default")
    parser.add_argument("--threads", type=int, default=2)
    given = parser.parse_args()
    scene = dict(np.load(given.scene))
    cube = scene["cube"]
    label_sets = given.sets or range(len(scene["design"]))
    table = Table("plots", "The plots lie", "Accuracy, %", "Seconds", "CPU seconds", "Peak MB", publish=given.publish)
    with TemporaryDirectory() as name:
        folder = Path(name)
        write_cube(folder / "together.tif", cube, 0, 0)
        layouts = {
            "side by side, in one file": (folder / "together.tif", hsimap.Window(0, 0, *cube.shape[:2]).positions()),
            f"over {given.spread / 1000:g} km": (
                folder / "plots" / "*.tif",
                write_plots(folder / "plots", cube, given.side, given.spread),
            ),
        }
        for title, (source, places) in layouts.items():
            runs = np.array([run(source, places, scene, number, folder, given.threads) for number in label_sets])
            seconds, cpu_seconds, peak = np.median(runs[:, 1:], axis=0)
            table.add(title, f"{runs[:, 0].mean():.1f}", f"{seconds:.1f}", f"{cpu_seconds:.1f}", f"{peak:.0f}")


if __name__ == "__main__":
    main()
