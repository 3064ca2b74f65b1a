"""Stand in for the fieldwork of the first tutorial, with Indian Pines and its public ground truth.

Without an argument it writes the tutorial's files into the working folder. Given a layer from `hsimap suggest` or
`hsimap sample`, it fills in each point's class, as you would in QGIS. If the layer's name begins with
"change", it fills in the transitions to a made-up later date.
"""

import sqlite3
import struct
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pyogrio.raw
import rasterio
import rasterio.features
import shapely
from scipy import ndimage

import hsimap
from hsimap.io import fieldwork
from hsimap.io.fieldwork import GRID, LEGEND

CLASSES = [entry.name for entry in LEGEND]
#: What differs on the later date: the earlier class, the later, and the rows and columns within which.
CHANGES = (
    ("Woods", "Corn", np.s_[118:132, 85:115]),
    ("Woods", "Soybean", np.s_[10:25, 120:140]),
    ("Grass", "Soybean", np.s_[70:85, 0:25]),
)
CRS = GRID.crs.to_string()
TRANSFORM = GRID.transform


def ground_truth() -> np.ndarray:
    """The name of each pixel's class, or empty text."""
    return np.array(["", *CLASSES], object)[fieldwork.ground_truth()]


def outline(inside: np.ndarray) -> shapely.Geometry:
    shapes = rasterio.features.shapes(inside.astype(np.uint8), inside, transform=TRANSFORM)
    return shapely.union_all([shapely.geometry.shape(shape) for shape, _ in shapes])


def write_polygons(path: str, column: str, named_areas: list[tuple[str, np.ndarray]]) -> None:
    names, areas = zip(*named_areas, strict=True)
    shapes = shapely.to_wkb([outline(area) for area in areas])
    pyogrio.raw.write(path, shapes, [np.array(names, object)], [column], crs=CRS, geometry_type="Unknown")


def write_style(path: str, column: str) -> None:
    """The least that hsimap reads of a categorised QGIS style."""
    categories = "".join(f'<category value="{name}" symbol="{name}"/>' for name in CLASSES)
    symbols = "".join(
        f'<symbol name="{entry.name}"><layer><prop k="color" v="{entry.colour}"/></layer></symbol>' for entry in LEGEND
    )
    Path(path).write_text(
        f'<qgis><renderer-v2 type="categorizedSymbol" attr="{column}">'
        f"<categories>{categories}</categories><symbols>{symbols}</symbols></renderer-v2></qgis>"
    )


def parcels(truth: np.ndarray) -> list[tuple[str, np.ndarray]]:
    """Every field of the ground truth, whole."""
    found = []
    for name in CLASSES:
        fields, count = ndimage.label(truth == name)
        found += [(name, fields == field) for field in range(1, count + 1)]
    return found


def changed_ground(truth: np.ndarray) -> list[tuple[np.ndarray, str]]:
    """Where each of the made-up `CHANGES` lies, with its later class."""
    changes = []
    for earlier, later, box in CHANGES:
        is_changed = np.zeros(truth.shape, bool)
        is_changed[box] = truth[box] == earlier
        changes.append((is_changed, later))
    return changes


def later_date(values: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """The scene with the spectra of other classes on its changed ground, and with a gain, an offset and noise."""
    rng = np.random.default_rng(0)
    later = values.copy()
    for is_changed, name in changed_ground(truth):
        later[is_changed] = rng.choice(values[truth == name], is_changed.sum())
    return 0.9 * later + rng.normal(200, 20, later.shape)


def transitions(truth: np.ndarray) -> np.ndarray:
    names = truth.copy()
    for is_changed, later in changed_ground(truth):
        names[is_changed] += f" to {later}"
    return names


def write_files(truth: np.ndarray) -> None:
    cube = hsimap.open_cube("indian-pines")
    fieldwork.write_scene("scene.tif", cube.read(), cube.bands.centres)
    fieldwork.write_scene("later.tif", later_date(cube.read(), truth), cube.bands.centres)
    north = np.indices(truth.shape)[0] < len(truth) // 2
    squares = fieldwork.training_squares(fieldwork.ground_truth())
    write_polygons("fields.gpkg", "crop", [(entry.name, inside) for entry, inside in squares])
    write_style("fields.qml", "crop")
    write_polygons("parcels.gpkg", "crop", parcels(truth))
    write_polygons("surveyed.gpkg", "name", [("Surveyed", truth != "")])
    write_polygons("districts.gpkg", "name", [("North", north), ("South", ~north)])


def fill_in(path: str, truth: np.ndarray) -> None:
    def true_class(point: bytes) -> str:
        column, row = ~TRANSFORM * struct.unpack("<2d", point[-16:])
        return truth[int(row), int(column)]

    layer = pyogrio.read_info(path, layer=0)
    column = "reference" if "reference" in layer["fields"] else "crop"
    with closing(sqlite3.connect(path)) as database, database:
        for function in "IsEmpty", "MinX", "MaxX", "MinY", "MaxY":  # the index's triggers name these, but do not fire
            database.create_function(f"ST_{function}", 1, lambda _: None)
        database.create_function("true_class", 1, true_class)
        database.execute(f'UPDATE "{layer["layer_name"]}" SET {column} = true_class(geom)')


if __name__ == "__main__":
    if sys.argv[1:]:
        is_of_change = Path(sys.argv[1]).name.startswith("change")
        fill_in(sys.argv[1], transitions(ground_truth()) if is_of_change else ground_truth())
    else:
        write_files(ground_truth())
