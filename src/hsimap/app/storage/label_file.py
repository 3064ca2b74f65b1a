"""``labels.gpkg``, in which the app saves the labels: creating it, checking it, and reading it as `classify` does.

It is a GeoPackage that a GIS can open and edit. Besides the layer of labels and its QGIS style, it has a few plain
tables in which the app keeps its records.
"""

import sqlite3
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from types import MappingProxyType
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
import pyogrio
import shapely

from hsimap.app.storage.transactions import Table, Transaction, refusing_when_busy, roll_back_unfinished, transaction
from hsimap.core.arrays import Array
from hsimap.core.colours import NO_CLASS_COLOUR
from hsimap.core.cube import Cube
from hsimap.core.errors import InputError, reading
from hsimap.core.grid import Grid, transformed
from hsimap.core.labels import Labels, LandClass, Legend, name_key
from hsimap.core.messages import Command, File, Message, Option, sentences
from hsimap.core.process_state import ignoring_warnings
from hsimap.io.geopackage import connect, has_table, record_change
from hsimap.io.labels.from_features import feature_labels, held_out_pixels
from hsimap.io.labels.opening import join_labels
from hsimap.io.outputs.digests import digest_of
from hsimap.io.outputs.layer_form import STYLES_TABLE, write_style
from hsimap.io.outputs.replacing import Output
from hsimap.io.outputs.staging import staged_beside
from hsimap.io.vectors import app_labels
from hsimap.io.vectors.app_labels import (
    CLASS,
    CLICKED,
    FORMAT_VERSION,
    LAYER,
    ORDER,
    PLOT,
    SUGGESTED,
    cells_of,
    grid_text,
    has_app_tables,
    read_app_labels,
)
from hsimap.io.vectors.covering import pixels_under
from hsimap.io.vectors.feature_table import FeatureTable
from hsimap.io.vectors.ogr import read_layer
from hsimap.io.vectors.placing import in_pixels

LABELS_FILE = "labels.gpkg"

LABELS = Table(LAYER)  # the points and polygons, each with the name of its class
CLASSES = Table(app_labels.CLASSES)  # the id, name and colour of each class
CLASS_IDS = Table(app_labels.CLASS_IDS)  # each id that a class has ever had, and what became of a merged class
ABOUT = Table(app_labels.ABOUT)  # the format's version, and the scene that the file was made for
SAMPLED = Table(app_labels.SAMPLED)  # the points of the random sample, which later labels leave out
SKIPPED = Table("hsimap_passed")  # the pixels that the user skipped in the step Improve
IMPORTED = Table("hsimap_imported")  # a digest of each label that was ever copied from a file of the user's

_CREATE_CLASS_IDS = f"CREATE TABLE IF NOT EXISTS {CLASS_IDS} (id INTEGER PRIMARY KEY, merged_into INTEGER)"
_CREATE_TABLES = f"""
    CREATE TABLE {CLASSES} (id INTEGER PRIMARY KEY, name TEXT, colour TEXT);
    {_CREATE_CLASS_IDS};
    CREATE TABLE {ABOUT} (fid INTEGER PRIMARY KEY, key TEXT, value TEXT);
    CREATE TABLE {SAMPLED} (fid INTEGER PRIMARY KEY, x REAL, y REAL, held_out INTEGER);
    CREATE TABLE {SKIPPED} (fid INTEGER PRIMARY KEY, pixel INTEGER);
    CREATE TABLE {IMPORTED} (fid INTEGER PRIMARY KEY, digest TEXT);
    INSERT INTO gpkg_contents (table_name, data_type, identifier) VALUES ('{CLASSES.name}', 'attributes', 'classes');
"""
_STYLE_DESCRIPTION = "The colours of the classes, kept by hsimap app"  # tells our style from one of the user's
_QGIS_POLYGON_TYPE = "2"
_SAME_FIELD_SHARE = 0.5  # a grown field replaces an earlier one if it covers this much of it


@dataclass(frozen=True, kw_only=True, eq=False)
class LabelFile:
    """A snapshot of the file. Every edit gives a new one, and none ever changes, so any thread may read it.

    Attributes
    ----------
    stack, flat
        The layer of labels as it is stored, and as it trains. `AppLabels` explains them.
    legend
        All classes, also those without a label.
    merged_into
        For the id of each class that was merged away, that of the class which has its labels now.
    ids, shapes, class_ids
        For each label its id, its shape with x as the column and y as the row, and its class's id, or 0 for none. They
        run from the first marked to the last. Where shapes overlap, the last one has the pixel.
    skipped
        The (n, 2) pixels that the step Improve is not to go to again.
    sampled
        The row id in the table `SAMPLED` of each point of the random sample, by the point's x and y.
    library
        Library spectra that train beside the labels. They have no position, so they stay in their own file.
    """

    cube: Cube
    stack: FeatureTable
    flat: FeatureTable
    legend: Legend
    merged_into: Mapping[int, int]
    ids: Array
    shapes: Array
    class_ids: Array
    skipped: Array
    sampled: Mapping[tuple[float, float], int]
    library: Labels | None

    def __post_init__(self) -> None:
        for array in self.ids, self.shapes, self.class_ids, self.skipped:
            _read_only(array)

    @cached_property
    def is_hidden(self) -> Array:
        """Whether later labels cover each label on every pixel. It is back once they are moved or deleted."""
        return _read_only(~np.isin(self.stack.ids, self.flat.ids))

    def whole_field(self, pixels: Array) -> Array:
        """Return the (n, 2) pixels that a click marks, given those that were grown from it, the clicked one first.

        Two clicks on one field never grow quite the same pixels. So the rest of an earlier grown field is added if it
        is the same field, and then no rim of its class is left. It is the same if these pixels cover at least half of
        it, or if each of the two holds the pixel that was clicked for the other.
        """
        grid = self.cube.grid
        grown = grid.flatten(pixels)
        shapes, _ = in_pixels(self.flat, self.cube.name, grid)
        clicks = cells_of(self.flat, CLICKED)
        top, left = pixels.min(axis=0)
        bottom, right = pixels.max(axis=0) + 1
        is_near = shapely.intersects(shapely.envelope(shapes), shapely.box(left, top, right, bottom))
        parts = [pixels]
        for index in np.flatnonzero(is_near & (clicks != "")):
            covered, _ = pixels_under(shapes[[index]], grid)
            earlier = grid.flatten(covered.positions)
            is_mostly_covered = np.isin(earlier, grown).sum() >= _SAME_FIELD_SHARE * len(earlier)
            share_their_clicks = grown[0] in earlier and float(clicks[index]) in grown
            if is_mostly_covered or share_their_clicks:
                parts.append(covered.positions)
        return np.unique(np.vstack(parts), axis=0)

    @cached_property
    def labels(self) -> Labels | None:
        """All that trains: the labels of the file, and the spectra of any library."""
        if self.library is None:
            return self.drawn
        joined = self.library if self.drawn is None else join_labels([self.drawn, self.library])
        names = {name_key(entry.name) for entry in joined.legend}
        legend = tuple(entry for entry in self.legend if name_key(entry.name) in names)
        return joined.matched_to(legend)

    @cached_property
    def drawn(self) -> Labels | None:
        """The labels of the file alone, as `open_labels` gives them. None if no label lies on the image."""
        shapes_with_class = self.shapes[(self.class_ids > 0) & ~self.is_hidden]
        if not shapely.intersects(shapes_with_class, image_outline(self.cube.grid)).any():
            return None
        labels = feature_labels(self.flat, self.cube, None, None, 0, None)
        return replace(labels, files=(Path(self.flat.name).absolute(),)).settled()

    def library_count(self, entry: LandClass) -> int:
        """Count the library's spectra of one class."""
        if self.library is None:
            return 0
        has_same_name = [name_key(other.name) == name_key(entry.name) for other in self.library.legend]
        return int(self.library.spectrum_counts[has_same_name].sum())

    @cached_property
    def held_out(self) -> Array:
        """The (n, 2) pixels of the random sample that no label may cover. Only their answers can train."""
        return _read_only(held_out_pixels(self.flat, self.cube))

    @cached_property
    def sample_pixels(self) -> Array:
        """The (n, 2) pixels of the whole random sample, also those that had a label when it was drawn."""
        x, y = np.reshape(list(self.sampled), (-1, 2)).T
        transform = self.cube.grid.ground.transform
        columns, rows = (x, -y) if transform is None else transformed(~transform, x, y)
        return _read_only(np.floor(self.cube.grid.from_ground(np.column_stack([rows, columns]))).astype(np.int64))

    @cached_property
    def places_digest(self) -> str:
        """A digest of the labels' ids and classes, and of the skipped pixels. Improve moves on when it changes."""
        return digest_of(self.ids.tobytes(), self.class_ids.tobytes(), self.skipped.tobytes())

    @cached_property
    def content(self) -> str:
        """A digest that two snapshots share only if they give the same labels. An unused class does not count."""
        used_classes = [entry for entry in self.legend if entry.id in self.class_ids or self.library_count(entry)]
        cells = [column.tolist() for column in (self.ids, self.held_out, *self.stack.columns.values())]
        shapes = shapely.to_wkb(self.shapes).tolist()
        return digest_of(repr((used_classes, cells, shapes)).encode())


def image_outline(grid: Grid) -> shapely.Polygon:
    """Return the image's rectangle, with x as the column and y as the row."""
    return shapely.box(0, 0, grid.columns, grid.rows)


def _read_only(array: Array) -> Array:
    array.flags.writeable = False
    return array


def read_label_file(path: Path, cube: Cube, library: Labels | None) -> LabelFile:
    with reading(File(path.name), "labels"), ignoring_warnings():
        with refusing_when_busy(path), closing(connect(path)) as connection:
            sampled = {(row["x"], row["y"]): row["fid"] for row in connection.execute(f"SELECT * FROM {SAMPLED}")}
            skipped_rows = connection.execute(f"SELECT pixel FROM {SKIPPED}")
            skipped_flat = np.array([row["pixel"] for row in skipped_rows], np.int64)
            merges = dict(connection.execute(f"SELECT id, merged_into FROM {CLASS_IDS} WHERE merged_into").fetchall())
        stored = read_app_labels(path, read_layer(path, LAYER), cube.grid)
    stack = stored.stack
    legend = tuple(LandClass(int(key), style.name, style.colour or "") for key, style in stack.styles.items())
    return LabelFile(
        cube=cube,
        stack=stack,
        flat=stored.flat,
        legend=legend,
        merged_into=MappingProxyType(_followed_to_the_end(merges, legend)),
        ids=stack.ids.astype(np.int64),
        shapes=in_pixels(stack, cube.name, cube.grid)[0],
        class_ids=np.array([int(cell or 0) for cell in stack.columns[CLASS]], np.int64),
        skipped=cube.grid.from_ground(np.transpose(np.divmod(skipped_flat, cube.grid.ground.columns))),
        sampled=MappingProxyType(sampled),
        library=library,
    )


def _followed_to_the_end(merges: Mapping[int, int], legend: Legend) -> dict[int, int]:
    """Follow each merged class through later merges to a class of the legend. Leaves out those that reach none."""
    heirs = {entry.id: entry.id for entry in legend}
    for _ in merges:  # no chain of merges is longer than this
        heirs = {merged: heirs[into] for merged, into in merges.items() if into in heirs} | heirs
    return {merged: heir for merged, heir in heirs.items() if merged != heir}


def create_label_file(path: Path, cube: Cube) -> None:
    """Write a file with no classes and no labels. It gets its name only once it is complete."""
    about = {"format_version": str(FORMAT_VERSION), "scene": Path(cube.name).name, "grid": grid_text(cube.grid)}
    output = Output("file of labels", path.parent, [path.name], untouched=lambda _: False)
    with staged_beside(output, overwrite=False) as folder, ignoring_warnings():  # pyogrio warns of a missing CRS
        draft = folder / path.name
        try:
            _write_empty_layer(draft, cube.grid)
            write_style(draft, LAYER, "", _STYLE_DESCRIPTION)
            with closing(connect(draft)) as connection:
                connection.executescript(f"BEGIN; {_CREATE_TABLES}")
                connection.executemany(f"INSERT INTO {ABOUT} (key, value) VALUES (?, ?)", about.items())
                connection.execute("COMMIT")
        except (RuntimeError, sqlite3.Error) as error:  # the first is the base of pyogrio's errors
            raise OSError(f"{path.name} was not written whole") from error


def _write_empty_layer(path: Path, grid: Grid) -> None:
    column_types = {CLASS: object, PLOT: object, SUGGESTED: np.int32, ORDER: np.int64, CLICKED: np.int64}
    columns = {name: np.empty(0, column_type) for name, column_type in column_types.items()}
    pyogrio.raw.write(
        path,
        np.empty(0, object),
        list(columns.values()),
        list(columns),
        layer=LAYER,
        driver="GPKG",
        geometry_type="Unknown",
        crs=grid.crs.to_wkt() if grid.crs else None,
        dataset_options={"VERSION": "1.2"},
        layer_options={"SPATIAL_INDEX": "NO"},
    )


def check_label_file(path: Path, cube: Cube) -> None:
    """Refuse a file that is the user's own, or that was made for another image. Upgrade one of format 1."""
    roll_back_unfinished(path)
    choose_another = Message("Choose another {out}.", out=Option("out"))
    remedy = sentences(choose_another, "To start from those labels, give the file after the cube.")
    with reading(path, "the app's labels", choose_another):
        if not has_app_tables(path):
            raise InputError(
                "{file} was not made by {app}, which never changes such a file. {remedy}",
                file=path,
                app=Command("app"),
                remedy=remedy,
            )
        with closing(connect(path)) as connection:
            about = dict(connection.execute(f"SELECT key, value FROM {ABOUT}").fetchall())
    if about["grid"] != grid_text(cube.grid):
        raise InputError(
            "{file} was made for {scene}, which has another size or place than {cube}. {remedy}",
            file=path,
            scene=File(about["scene"]),
            cube=cube.name,
            remedy=remedy,
        )
    if about["format_version"] == "1":
        _upgrade_from_format_1(path, cube)


def _upgrade_from_format_1(path: Path, cube: Cube) -> None:
    """Give the labels an order, in one transaction. The smaller ones go on top, so that none is hidden."""
    with reading(File(path.name), "labels"), ignoring_warnings():
        stack = read_app_labels(path, read_layer(path, LAYER), cube.grid).stack
    from_the_largest = stack.ids[np.argsort(-shapely.area(stack.shapes), kind="stable")]
    with transaction(path) as edit:
        add_missing_columns(edit)
        for order, label_id in enumerate(from_the_largest, start=1):
            edit.update(LABELS, int(label_id), {ORDER: order})
        edit.connection.execute(_CREATE_CLASS_IDS)
        edit.connection.execute(f"UPDATE {ABOUT} SET value = '2' WHERE key = 'format_version'")
        update_gis_metadata(edit)


def add_missing_columns(edit: Transaction) -> None:
    """Add the columns that the app needs, and that a file of format 1 lacks or the user has removed."""
    present = {row["name"] for row in edit.query("SELECT name FROM pragma_table_info(?)", LAYER)}
    for column in ORDER, CLICKED:
        if column not in present:
            edit.connection.execute(f"ALTER TABLE {LABELS} ADD COLUMN {column} INTEGER")


def update_gis_metadata(edit: Transaction) -> None:
    """After an edit, update what only a GIS reads: the layer's extent and count, and our style if it is still ours."""
    record_change(edit.connection, LAYER)
    if has_table(edit.connection, STYLES_TABLE):
        classes = edit.query(f"SELECT name, colour FROM {CLASSES} WHERE name NOT NULL AND colour NOT NULL ORDER BY id")
        edit.connection.execute(
            f"UPDATE {STYLES_TABLE} SET styleQML = :style WHERE description = :ours AND styleQML IS NOT :style",
            {"style": _qgis_style(classes), "ours": _STYLE_DESCRIPTION},
        )


def _qgis_style(classes: list[sqlite3.Row]) -> str:
    """Return the QML text that fills each polygon with its class's colour, given rows of name and colour.

    The polygons are drawn in the order in which they were marked, so that what QGIS shows on top is what trains.
    QGIS opens the polygons and the points as two layers but takes only one style from the file, so points have none.
    """
    root = Element("qgis", version="3.22.0", styleCategories="Symbology|Rendering")
    renderer = SubElement(root, "renderer-v2", type="categorizedSymbol", attr=CLASS, enableorderby="1")
    SubElement(SubElement(renderer, "orderby"), "orderByClause", asc="1", nullsFirst="0").text = ORDER
    categories = SubElement(renderer, "categories")
    symbols = SubElement(renderer, "symbols")
    any_other_name = ("", NO_CLASS_COLOUR)
    for number, (name, colour) in enumerate([*classes, any_other_name]):
        SubElement(categories, "category", value=name, label=name, symbol=str(number), render="true")
        symbol = SubElement(symbols, "symbol", type="fill", name=str(number))
        fill = SubElement(symbol, "layer", {"class": "SimpleFill"}, enabled="1")
        options = SubElement(fill, "Option", type="Map")
        SubElement(options, "Option", type="QString", name="color", value=colour)
    SubElement(root, "layerOpacity").text = "0.7"
    SubElement(root, "layerGeometryType").text = _QGIS_POLYGON_TYPE
    return tostring(root, encoding="unicode")
