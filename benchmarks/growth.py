"""Every command at a usual size, and at ten times its pixels, bands, labels or classes: one table of seconds.

Each command is a new process, timed once by the clock, so start-up counts. The scenes are made up: square fields
of smooth spectra with noise, in an ENVI file, and labelled points in a CSV. The sample has as many points as that.
The later date has moved a tenth of its fields. Parcels and zones are the cells of a grid, and grow with the labels.
"""

import compileall
import sqlite3
import struct
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import pyogrio
import shapely
from pages import Table, make_parser

import hsimap

FIELD = 12
WEST, NORTH, METRES = 500_000, 4_480_000, 20
PARCELS_PER_LABEL = 10
LABELS_PER_ZONE = 4


@dataclass(frozen=True)
class Size:
    pixels: int = 40_000
    bands: int = 100
    labels: int = 400
    classes: int = 10


ALL = tuple(asdict(Size()))
OF_CUBE, OF_MAP = ("pixels", "bands"), ("pixels", "classes")
#: The name of each row, its arguments, and what it can grow with. Later rows use what earlier ones wrote.
COMMANDS = (
    ("`inspect`", "inspect cube.img labels.csv --out picture.png", ALL),
    ("`classify`", "classify cube.img labels.csv --out result", ALL),
    ("`classify --method svm`", "classify cube.img labels.csv --method svm --out svm", ALL),
    ("`predict`", "predict result cube.img --out predicted", ALL),
    ("`suggest`, first labels", "suggest cube.img --out first.gpkg", OF_CUBE),
    ("`suggest`, further labels", "suggest result --out further.gpkg", ("pixels", "labels", "classes")),
    ("`sample`", "sample result --count {labels} --out sample.gpkg", (*OF_MAP, "labels")),
    ("`assess`", "assess result sample.gpkg --out assessed", (*OF_MAP, "labels")),
    ("`assess --zones`", "assess result sample.gpkg --zones zones.gpkg --out zoned", (*OF_MAP, "labels")),
    ("`classify --sample`", "classify cube.img labels.csv --sample sample.gpkg --out learned", ALL),
    ("`change`", "change cube.img later.img labels.csv --out changed", ALL),
    ("`export --parcels`", "export result --parcels parcels.gpkg --out classes.gpkg", (*OF_MAP, "labels")),
    ("`export`, polygons", "export result --out polygons.gpkg", OF_MAP),
    ("`export`, printed map", "export result --out map.pdf", OF_MAP),
    ("`reduce`", "reduce cube.img --out features.tif", OF_CUBE),
    ("`compare`, one run", "compare cube.img labels.csv --split share:0.5 --runs 1 --out compared", ALL),
)


#: These write what the other rows read, so they always run.
NEEDED = ("`classify`", "`sample`")


def write_cells(path: Path, side: int, count: int) -> None:
    """Cover the scene with about so many squares, whose edges cut through pixels."""
    edges = np.linspace(0, side * METRES, round(count**0.5) + 1)
    cells = shapely.box(WEST + edges[:-1], NORTH - edges[1:, None], WEST + edges[1:], NORTH - edges[:-1, None]).ravel()
    names = np.array([f"cell {number}" for number in range(len(cells))], object)
    pyogrio.raw.write(path, shapely.to_wkb(cells), [names], ["name"], geometry_type="Polygon", crs="EPSG:32616")


def write_later_date(folder: Path, side: int) -> None:
    """In every tenth row of fields, each field takes the spectra of its neighbour. All pixels get further noise."""
    rng = np.random.default_rng(1)
    earlier = np.fromfile(folder / "cube.img", "<i2").reshape(side, -1, side)
    later = earlier + rng.integers(-50, 51, earlier.shape, np.int16)
    has_changed = np.arange(side) // FIELD % 10 == 5
    later[has_changed] = np.roll(later[has_changed], FIELD, axis=2)
    later.tofile(folder / "later.img")
    (folder / "later.hdr").write_bytes((folder / "cube.hdr").read_bytes())


def write_scene(folder: Path, size: Size) -> np.ndarray:
    """Return the true class of each pixel, from 0."""
    rng, side = np.random.default_rng(0), round(size.pixels**0.5)
    across = -(-side // FIELD)
    fields = np.arange(side)[:, None] // FIELD * across + np.arange(side) // FIELD
    class_of_field = rng.permutation(across**2) % size.classes
    mixtures = rng.normal(0, 1, (size.classes, 8))[class_of_field] + rng.normal(0, 0.3, (across**2, 8))
    waves = 150 * np.cos(np.outer(np.arange(8), np.linspace(0, np.pi, size.bands)))
    with (folder / "cube.img").open("wb") as file:
        for row in fields:
            spectra = 3000 + (mixtures[row] + rng.normal(0, 0.5, (side, 8))) @ waves
            (spectra + rng.integers(-100, 101, spectra.shape)).T.astype("<i2").tofile(file)
    (folder / "cube.hdr").write_text(
        f"ENVI\nsamples = {side}\nlines = {side}\nbands = {size.bands}\ndata type = 2\ninterleave = bil\n"
        f"byte order = 0\nmap info = {{UTM, 1, 1, {WEST}, {NORTH}, {METRES}, {METRES}, 16, North, WGS-84}}\n"
    )
    truth = class_of_field[fields]
    points = np.concatenate(
        [rng.permutation(np.argwhere(truth == number))[: size.labels // size.classes] for number in range(size.classes)]
    )
    lines = [f"{row},{column},class {truth[row, column]}" for row, column in points]
    (folder / "labels.csv").write_text("\n".join(["row,col,class", *lines]))
    write_later_date(folder, side)
    write_cells(folder / "parcels.gpkg", side, size.labels * PARCELS_PER_LABEL)
    write_cells(folder / "zones.gpkg", side, size.labels // LABELS_PER_ZONE)
    return truth


def fill_in(sample: Path, truth: np.ndarray) -> None:
    def true_class(point: bytes) -> str:
        x, y = struct.unpack("<2d", point[-16:])
        return f"class {truth[int((NORTH - y) / METRES), int((x - WEST) / METRES)]}"

    with closing(sqlite3.connect(sample)) as database, database:
        for function in "IsEmpty", "MinX", "MaxX", "MinY", "MaxY":  # the index's triggers name these, but do not fire
            database.create_function(f"ST_{function}", 1, lambda _: None)
        database.create_function("true_class", 1, true_class)
        database.execute("UPDATE sample SET reference = true_class(geom)")


def seconds(arguments: list[str], folder: Path) -> float:
    start = time.perf_counter()
    done = subprocess.run([sys.executable, "-m", "hsimap", *arguments], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"hsimap {' '.join(arguments)} failed:\n{done.stderr}")
    return time.perf_counter() - start


def time_commands(size: Size, rows: list[str], grown: str | None = None) -> dict[str, float]:
    times = {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        truth = write_scene(folder, size)
        for row, arguments, grows_with in COMMANDS:
            is_timed = row in rows and (grown is None or grown in grows_with)
            if is_timed or row in NEEDED:
                taken = seconds(arguments.format(labels=size.labels).split(), folder)
                if is_timed:
                    times[row] = taken
            if row == "`sample`":
                fill_in(folder / "sample.gpkg", truth)
    return times


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--rows", nargs="+", default=[""], metavar="TEXT", help="only the rows whose name has this")
    options = parser.parse_args()
    rows = [row for row, _, _ in COMMANDS if any(text in row for text in options.rows)]
    compileall.compile_dir(Path(hsimap.__file__).parent, quiet=1)  # as pip does, but for an editable install
    time_commands(Size(), rows)  # so that no timed run has to compile
    usual = time_commands(Size(), rows)
    sizes = asdict(Size())
    grown = {name: time_commands(replace(Size(), **{name: 10 * value}), rows, name) for name, value in sizes.items()}
    print("The usual size:", ", ".join(f"{value:,} {name}" for name, value in sizes.items()))
    table = Table("growth", "Command", "Usual, s", *(f"10 × {name}" for name in grown), publish=options.publish)
    for row, base in usual.items():
        table.add(row, f"{base:.1f}", *(f"{times[row]:.1f}" if row in times else "" for times in grown.values()))


if __name__ == "__main__":
    main()
