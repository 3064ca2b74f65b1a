"""Indian Pines as a small job for the demo and the tutorial, in which its ground truth stands in for the fieldwork."""

from contextlib import closing
from pathlib import Path

import numpy as np
import rasterio
import scipy
from affine import Affine
from rasterio.crs import CRS

from hsimap.core.arrays import Array
from hsimap.core.grid import Grid
from hsimap.core.labels import LandClass
from hsimap.io.geopackage import connect, quoted
from hsimap.io.labels.sample_layer import REFERENCE
from hsimap.io.scenes.catalogue import scene_truth

#: The scene has pixels of 20 m, but no georeference. This place is made up.
GRID = Grid(145, 145, Affine(20, 0, 500_000, 0, -20, 4_480_000), CRS.from_epsg(32616))
#: The classes of the job, each with the ids in the ground truth that it joins.
CLASSES = {
    LandClass(1, "Corn", "#f2c12e"): (2, 3, 4),
    LandClass(2, "Farmyard", "#8c8c8c"): (15, 16),
    LandClass(3, "Grass", "#b8e6a0"): (1, 5, 6, 7, 8),
    LandClass(4, "Small grain", "#882255"): (9, 13),
    LandClass(5, "Soybean", "#c8702a"): (10, 11, 12),
    LandClass(6, "Woods", "#116611"): (14,),
}
LEGEND = tuple(CLASSES)
_SQUARES_PER_CLASS = 5


def ground_truth() -> Array:
    """Return each pixel's id in `LEGEND`. It is 0 on the half of the image that nobody surveyed."""
    published = scene_truth("indian-pines", None, None).read(GRID.window)[..., 0]
    truth = np.zeros(GRID.shape, np.uint8)
    for entry, published_ids in CLASSES.items():
        truth[np.isin(published, published_ids)] = entry.id
    return truth


def training_squares(truth: Array) -> list[tuple[LandClass, Array]]:
    """List squares of 3 × 3 pixels in the middle of each class's largest fields, each as its class and a mask."""
    squares = []
    for entry in LEGEND:
        fields, _ = scipy.ndimage.label(truth == entry.id)
        largest_first = 1 + np.argsort(-np.bincount(fields.ravel())[1:], kind="stable")
        for number in largest_first[:_SQUARES_PER_CLASS]:
            field = fields == number
            depth = scipy.ndimage.distance_transform_edt(np.pad(field, 1))[1:-1, 1:-1]
            middle = np.arange(depth.size).reshape(depth.shape) == depth.argmax()
            squares.append((entry, scipy.ndimage.binary_dilation(middle, np.ones((3, 3))) & field))
    return squares


def write_scene(path: str | Path, values: Array, wavelengths_nm: Array) -> None:
    """Write (rows, columns, bands) values on `GRID` as a GeoTIFF."""
    rows, columns, bands = values.shape
    with rasterio.open(path, "w", "GTiff", columns, rows, bands, GRID.crs, GRID.transform, "uint16") as file:
        file.write(values.transpose(2, 0, 1).astype(np.uint16))
        file.descriptions = [f"{centre:.2f} Nanometers" for centre in wavelengths_nm]


def answer_sample(path: Path, positions: Array, truth: Array) -> None:
    """Fill in the true class of a new sample's points, whose rows are in the order of the (n, 2) ``positions``."""
    name_of_id = {entry.id: entry.name for entry in LEGEND}
    answers = [(name_of_id[truth[row, column]], rowid) for rowid, (row, column) in enumerate(positions, start=1)]
    with closing(connect(path)) as database:
        database.execute("BEGIN")
        database.executemany(f"UPDATE {quoted(path.stem)} SET {REFERENCE} = ? WHERE rowid = ?", answers)
        database.execute("COMMIT")
