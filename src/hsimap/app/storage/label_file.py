"""``labels.gpkg``: making an empty one, and reading it as `classify` does."""

import json
import sqlite3
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
import pyogrio
import shapely

from hsimap.app.storage.transactions import Table, Transaction, connect, roll_back_unfinished
from hsimap.core.arrays import Array
from hsimap.core.cube import Cube
from hsimap.core.errors import InputError, reading
from hsimap.core.grid import Grid
from hsimap.core.labels import Labels, LandClass, Legend, name_key
from hsimap.core.process_state import ignoring_warnings
from hsimap.io.labels.from_features import feature_labels, held_out_pixels
from hsimap.io.labels.opening import join_labels
from hsimap.io.outputs.digests import digest_of
from hsimap.io.outputs.layer_form import STYLES_TABLE, write_style
from hsimap.io.outputs.replacing import Output
from hsimap.io.outputs.staging import staged_beside
from hsimap.io.vectors import app_labels
from hsimap.io.vectors.app_labels import CLASS, FORMAT_VERSION, LAYER, PLOT, SUGGESTED, as_app_labels, has_app_tables
from hsimap.io.vectors.feature_table import FeatureTable
from hsimap.io.vectors.ogr import read_layer
from hsimap.io.vectors.placing import in_pixels

LABELS_FILE = "labels.gpkg"
LABELS, CLASSES, ABOUT, SAMPLED = map(Table, (LAYER, app_labels.CLASSES, app_labels.ABOUT, app_labels.SAMPLED))
PASSED, IMPORTED = Table("hsimap_passed"), Table("hsimap_imported")

_STYLE_MARK = "The colours of the classes, kept by hsimap app"
_TABLES = f"""
    CREATE TABLE {CLASSES} (id INTEGER PRIMARY KEY, name TEXT, colour TEXT);
    CREATE TABLE {ABOUT} (fid INTEGER PRIMARY KEY, key TEXT, value TEXT);
    CREATE TABLE {SAMPLED} (fid INTEGER PRIMARY KEY, x REAL, y REAL, held_out INTEGER);
    CREATE TABLE {PASSED} (fid INTEGER PRIMARY KEY, pixel INTEGER);
    CREATE TABLE {IMPORTED} (fid INTEGER PRIMARY KEY, digest TEXT);
    INSERT INTO gpkg_contents (table_name, data_type, identifier) VALUES ('{CLASSES.name}', 'attributes', 'classes');
"""


@dataclass(frozen=True, kw_only=True, eq=False)
class LabelFile:
    """The file at one moment.

    Attributes
    ----------
    legend
        All its classes, also those without a label.
    ids, shapes, class_ids
        For each feature its key, its shape with x as the column and y as the row, and its class or else 0.
    passed
        The pixels, (n, 2), that Improve is not to go to again.
    sampled
        The points of the sample that it lists, by their coordinates, with their keys.
    library
        Spectra that train beside the labels. They have no place, so they stay in their own file.
    """

    cube: Cube
    table: FeatureTable
    legend: Legend
    ids: Array
    shapes: Array
    class_ids: Array
    passed: Array
    sampled: dict[tuple[float, float], int]
    library: Labels | None

    @cached_property
    def labels(self) -> Labels | None:
        """All that trains: the labels of the file, and the spectra of any library."""
        if self.library is None:
            return self.drawn
        joined = self.library if self.drawn is None else join_labels([self.drawn, self.library])
        names = {name_key(entry.name) for entry in joined.legend}
        return joined.matched_to(tuple(entry for entry in self.legend if name_key(entry.name) in names))

    @cached_property
    def drawn(self) -> Labels | None:
        """What `open_labels` gives for the file. None where that finds nothing on the image."""
        if not shapely.intersects(self.shapes[self.class_ids > 0], outline(self.cube.grid)).any():
            return None
        labels = feature_labels(self.table, self.cube, None, None, 0, None)
        return replace(labels, files=(Path(self.table.name).absolute(),)).settled()

    def spectra_of(self, entry: LandClass) -> int:
        """How many of the library's spectra have a class."""
        if self.library is None:
            return 0
        same = [name_key(other.name) == name_key(entry.name) for other in self.library.legend]
        return int(self.library.spectrum_counts[same].sum())

    @cached_property
    def held_out(self) -> Array:
        return held_out_pixels(self.table, self.cube)

    @cached_property
    def places(self) -> str:
        """A digest of which labels there are and what was skipped. Improve moves on when it changes."""
        return digest_of(*(values.tobytes() for values in (self.ids, self.class_ids, self.passed)))

    @cached_property
    def content(self) -> str:
        """A digest that two moments share only if they give the same labels. A class without any does not count."""
        legend = [entry for entry in self.legend if entry.id in self.class_ids or self.spectra_of(entry)]
        cells = [column.tolist() for column in (self.ids, self.held_out, *self.table.columns.values())]
        return digest_of(repr((legend, cells, shapely.to_wkb(self.shapes).tolist())).encode())


def outline(grid: Grid) -> shapely.Polygon:
    return shapely.box(0, 0, grid.columns, grid.rows)


def read_label_file(path: Path, cube: Cube, library: Labels | None) -> LabelFile:
    with reading(path.name, "labels"), ignoring_warnings():
        table = as_app_labels(path, read_layer(path, LAYER), cube.grid)
        with closing(connect(path)) as connection:
            sampled = {(row["x"], row["y"]): row["fid"] for row in connection.execute(f"SELECT * FROM {SAMPLED}")}
            passed = np.array([row["pixel"] for row in connection.execute(f"SELECT pixel FROM {PASSED}")], np.int64)
    return LabelFile(
        cube=cube,
        table=table,
        legend=tuple(LandClass(int(key), style.name, style.colour or "") for key, style in table.styles.items()),
        ids=table.ids.astype(np.int64),
        shapes=in_pixels(table, cube.name, cube.grid)[0],
        class_ids=np.array([int(cell or 0) for cell in table.columns[CLASS]], np.int64),
        passed=np.transpose(np.divmod(passed, cube.grid.columns)),
        sampled=sampled,
        library=library,
    )


def create_label_file(path: Path, cube: Cube) -> None:
    columns = {CLASS: np.empty(0, object), PLOT: np.empty(0, object), SUGGESTED: np.empty(0, np.int32)}
    about = {"format_version": str(FORMAT_VERSION), "scene": Path(cube.name).name, "grid": _grid_text(cube.grid)}
    output = Output("file of labels", path.parent, [path.name], untouched=lambda _: False)
    with staged_beside(output, overwrite=False) as folder, ignoring_warnings():  # of a missing CRS
        try:
            pyogrio.raw.write(
                draft := folder / path.name,
                np.empty(0, object),
                list(columns.values()),
                list(columns),
                layer=LAYER,
                driver="GPKG",
                geometry_type="Unknown",
                crs=cube.grid.crs.to_wkt() if cube.grid.crs else None,
                dataset_options={"VERSION": "1.2"},
                layer_options={"SPATIAL_INDEX": "NO"},
            )
            write_style(draft, LAYER, "", _STYLE_MARK)
            with closing(connect(draft)) as connection:
                connection.executescript(f"BEGIN; {_TABLES}")
                connection.executemany(f"INSERT INTO {ABOUT} (key, value) VALUES (?, ?)", about.items())
                connection.execute("COMMIT")
        except (RuntimeError, sqlite3.Error) as error:  # the first is the base of pyogrio's errors
            raise OSError(f"{path.name} was not written whole") from error


def check_label_file(path: Path, cube: Cube) -> None:
    """Refuse a file that is the user's own, or that was made for another image."""
    roll_back_unfinished(path)
    with reading(path, "the app's labels", "Choose another --out."):
        if not has_app_tables(path):
            raise InputError(
                f"{path} was not made by `hsimap app`, which never changes such a file. Choose another --out. "
                "To start from those labels, give the file after the cube."
            )
        with closing(connect(path)) as connection:
            about = dict(connection.execute(f"SELECT key, value FROM {ABOUT}").fetchall())
    if about["grid"] != _grid_text(cube.grid):
        raise InputError(
            f"{path} was made for {about['scene']}, which has another size or place than {cube.name}. Choose another "
            "--out. To start from those labels, give the file after the cube."
        )


def _grid_text(grid: Grid) -> str:
    return json.dumps([*grid.shape, *(f"{term:.12g}" for term in tuple(grid.transform or ())[:6])])


def keep_in_step(edit: Transaction) -> None:
    """Bring up to date what only a GIS reads: our style, unless the user has replaced it, and the layer's extent."""
    edit.connection.execute(
        "UPDATE gpkg_contents SET min_x = NULL, min_y = NULL, max_x = NULL, max_y = NULL, "
        "last_change = strftime('%Y-%m-%dT%H:%M:%fZ', 'now') WHERE table_name = ?",
        [LAYER],
    )
    if edit.select("1 FROM sqlite_master WHERE name = ?", STYLES_TABLE):
        style = _style(edit.select(f"name, colour FROM {CLASSES} WHERE name NOT NULL AND colour NOT NULL ORDER BY id"))
        edit.connection.execute(
            f"UPDATE {STYLES_TABLE} SET styleQML = :style WHERE description = :mark AND styleQML IS NOT :style",
            {"style": style, "mark": _STYLE_MARK},
        )


def _style(classes: list[sqlite3.Row]) -> str:
    """QGIS opens the polygons and the points as two layers, and takes one style from the file: that of the polygons."""
    root = Element("qgis", version="3.22.0", styleCategories="Symbology")
    renderer = SubElement(root, "renderer-v2", type="categorizedSymbol", attr=CLASS)
    categories, symbols = SubElement(renderer, "categories"), SubElement(renderer, "symbols")
    for number, (name, colour) in enumerate([*classes, ("", "#cccccc")]):  # the last is for any other name
        SubElement(categories, "category", value=name, label=name, symbol=str(number), render="true")
        symbol = SubElement(symbols, "symbol", type="fill", name=str(number), alpha="0.7")
        options = SubElement(SubElement(symbol, "layer", {"class": "SimpleFill"}, enabled="1"), "Option", type="Map")
        SubElement(options, "Option", type="QString", name="color", value=colour)
    SubElement(root, "layerGeometryType").text = "2"
    return tostring(root, encoding="unicode")
