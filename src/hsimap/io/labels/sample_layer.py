"""Reading the stratified random sample that `sample` wrote, after the user has filled in each point's true class.

Each point has that ``reference``, its ``stratum``, and as its ``weight`` the share of the map in that stratum.
The layer may come back in another format. The original GeoPackage also holds a raster of the strata, with which the
sample can assess a later map of the same ground.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from rasterio.crs import CRS

from hsimap.core.arrays import Array
from hsimap.core.errors import InputError, reading
from hsimap.core.grid import Grid
from hsimap.core.messages import Command, Option, listing
from hsimap.core.on_first_use import pyogrio
from hsimap.core.plots import PlotGrid
from hsimap.core.process_state import ignoring_warnings
from hsimap.io.class_values import value_key
from hsimap.io.coordinate_systems import layer_coordinates, reprojected
from hsimap.io.labels.class_column import SAMPLE_COLUMNS, find_column, has_columns
from hsimap.io.outputs.point_layer import Addition, layer_about, layer_attachment
from hsimap.io.rasters.formats import existing
from hsimap.io.vectors.feature_table import FeatureTable
from hsimap.io.vectors.ogr import read_ogr

FORMAT_VERSION = 2
REFERENCE, STRATUM, WEIGHT = SAMPLE_COLUMNS
#: A sample of only a part of the image has this column too, with the number of pixels that it was drawn from. That
#: number then survives in a format without metadata.
POPULATION = "population"
#: What people type where they cannot tell.
NO_ANSWER = {"", "?", "??", "-", "na", "n/a", "#n/a", "nan", "null", "unknown"}
_THOUSANDS_SEPARATOR = re.compile(r"\D(?=\d{3})")
_MAX_TOTAL_WEIGHT = 1.1  # shares of a map add up to 1, but may have been rounded
_MIN_WEIGHT = 1e-9  # for a stratum whose tiny share was rounded to 0
_WAY_OUT = "Change nothing in it but the reference."


@dataclass(frozen=True)
class SampledGround:
    """The strata from which a sample was drawn.

    Attributes
    ----------
    image
        (rows, columns), with 0 where nothing was sampled, and h + 1 in the stratum with the index h.
    ids, names, weights
        Each stratum's class id, class name and share of the sampled ground.
    """

    image: Array
    ids: Array
    names: Array
    weights: Array

    def to_bytes(self) -> bytes:
        file = BytesIO()
        np.savez_compressed(file, **vars(self))
        return file.getvalue()

    def laid_out_as(self, grid: Grid) -> "SampledGround":
        """Bring the strata of plots side by side, if they were stored with all the ground between, as by hsimap 0.2."""
        if not (isinstance(grid, PlotGrid) and self.image.shape == grid.ground.shape):
            return self
        image = np.zeros(grid.shape, self.image.dtype)
        for plot in grid.plots:
            image[plot.window.slices] = self.image[plot.ground_window.slices]
        return replace(self, image=image)

    def ids_at(self, positions: Array) -> Array:
        """Return the id of the stratum at each (row, column), or NaN where nothing was sampled."""
        rows, columns = positions.T
        id_of_value = np.append(np.nan, self.ids)
        return id_of_value[self.image[rows, columns]]


def read_sampled_ground(path: Path) -> SampledGround | None:
    """Read the strata in a sample's GeoPackage. A sample of format 1 has none, nor has one saved as another file."""
    with reading(path, "a sample", _WAY_OUT):
        attachment = layer_attachment(path)
        if attachment is None:
            return None
        with np.load(BytesIO(attachment)) as arrays:
            return SampledGround(**arrays)


@dataclass(frozen=True)
class SampleLayer:
    """The GeoPackage of a sample: its rows, its ``record`` of the design, and the strata, if it stores them."""

    path: Path
    table: FeatureTable
    record: dict[str, Any]
    ground: SampledGround | None

    @property
    def is_undecided(self) -> Array:
        """Whether each row has an answer such as "?". An empty row may still get a class."""
        answers = self.table.columns[find_column(self.table.name, self.table.columns, REFERENCE)]
        return np.array([answer != "" and value_key(answer) in NO_ANSWER for answer in answers], bool)

    def addition(
        self, grid: Grid, positions: Array, columns: dict[str, Array], ground: SampledGround, seed: int
    ) -> Addition:
        """Describe new rows at (n, 2) ``positions``. A file without a copy of its strata gains ``ground`` as that."""
        assert self.table.layer is not None
        coordinates = layer_coordinates(positions[:, ::-1] + 0.5, grid)
        if isinstance(self.table.frame, CRS) and grid.crs:
            coordinates = reprojected(coordinates, grid.crs, self.table.frame)
        record = self.record | {
            "format_version": FORMAT_VERSION,
            "points": self.record["points"] + len(positions),
            "extensions": [*self.record.get("extensions", []), {"seed": seed, "points": len(positions)}],
        }
        return Addition(
            source=self.path,
            layer=self.table.layer,
            coordinates=coordinates,
            columns=columns,
            about_before=self.record,
            about=record,
            attachment=ground.to_bytes() if self.ground is None else None,
        )


def read_sample_layer(source: str | Path) -> SampleLayer:
    """Read a GeoPackage that `sample` wrote, to which the user may have added layers. Refuse any other file."""
    path = existing(source)
    with reading(path, "a sample"), ignoring_warnings():
        records = sample_records(path)
        if not records:
            raise InputError(
                "{file} is no sample of hsimap's, or has lost the record of its strata. Give the GeoPackage that "
                "{sample} wrote.",
                file=path,
                sample=Command("sample"),
            )
        if len(records) > 1:
            raise InputError(
                "{file} has several samples, in the layers {layers}. Keep one of them in it.",
                file=path,
                layers=listing(records),
            )
        [(layer, record)] = records.items()
        if record["format_version"] > FORMAT_VERSION:
            raise InputError(
                "{file} is a sample in format {version}, which is too new. Upgrade hsimap.",
                file=path,
                version=record["format_version"],
            )
        return SampleLayer(path.absolute(), read_ogr(path, layer), record, read_sampled_ground(path))


def sample_records(path: Path) -> dict[str, dict[str, Any]]:
    """Return the record of each layer of a file that is a sample, by the layer's name."""
    if path.suffix.lower() != ".gpkg":
        return {}
    records = {name: layer_about(path, name) for name, geometry in pyogrio.list_layers(path) if geometry}
    return {name: record for name, record in records.items() if record.get("kind") == "sample"}


def refuse_lost_classes(sample: str, unknown: Iterable[str], earlier: Iterable[str]) -> None:
    """Refuse answers that the assessed map does not know, although the map that was sampled had them as classes.

    ``unknown`` are the answers that are no class of the assessed map, and ``earlier`` the classes of the sampled one.
    Such answers would count as errors of the map, which is wrong if it only has another name for the class.
    """
    earlier_keys = set(map(value_key, earlier))
    lost = [name for name in unknown if value_key(name) in earlier_keys]
    if lost:
        raise InputError(
            "{file} has reference labels with classes of the earlier map that this one does not know: {names}. "
            "If they were renamed, divided or merged without {merge}, give those points the new classes. "
            "If they were dropped, type a new name, such as 'other'.",
            file=sample,
            names=listing(lost),
            merge=Option("merge"),
        )


def has_sample_columns(table: FeatureTable) -> bool:
    return has_columns(table.columns, SAMPLE_COLUMNS)


def stated_population(table: FeatureTable) -> int | None:
    """How many pixels a sample was drawn from, if its columns say so."""
    if not has_columns(table.columns, (POPULATION,)):
        return None
    cells = table.columns[find_column(table.name, table.columns, POPULATION)]
    counts = {_THOUSANDS_SEPARATOR.sub("", cell).removesuffix(".0") for cell in cells if cell}
    if len(counts) != 1:  # a column of the user's own may have that name
        return None
    (count,) = counts
    return int(count) if count.isdecimal() else None


def strata_and_weights(table: FeatureTable) -> tuple[Array, Array]:
    """Return each row's stratum, and that stratum's share of the map. Both are NaN in a row that the user added."""
    with reading(table.name, "a sample", _WAY_OUT):
        return _numbers_in(table, STRATUM), _numbers_in(table, WEIGHT)


def _numbers_in(table: FeatureTable, field: str) -> Array:
    cells = table.columns[find_column(table.name, table.columns, field)]
    return np.array([float(cell.replace(",", ".") or "nan") for cell in cells])


def is_sample(table: FeatureTable) -> bool:
    """Whether a table has strata, and one weight for each that could be its share of the map.

    Other tools write columns of the same names, but may mean something else by a weight.
    """
    if not has_columns(table.columns, (STRATUM, WEIGHT)):
        return False
    try:
        pairs = np.column_stack(strata_and_weights(table))
    except ValueError:
        return False
    complete_pairs = pairs[np.isfinite(pairs).all(axis=1)]
    strata, weights = np.unique(complete_pairs, axis=0).T
    has_one_weight_each = len(strata) > 0 and len(set(strata)) == len(strata)
    return has_one_weight_each and weights.min() >= 0 and weights.sum() < _MAX_TOTAL_WEIGHT


def as_class_names(table: FeatureTable, references: Array) -> Array:
    """Spell a sample's answers as the sampled map names its classes. Answers such as "?" become empty.

    Numbers are read as that map's class ids, if all of them are its ids, and not all are also its class names.
    """
    strata = layer_about(Path(table.name), table.layer).get("strata", [])
    name_by_key = {value_key(entry["name"]): entry["name"] for entry in strata}
    name_by_id = {str(entry["id"]): entry["name"] for entry in strata}
    meanings = dict.fromkeys(NO_ANSWER, "") | name_by_key
    numbers = {key for key in map(value_key, references) if key.isdigit()}
    if numbers <= name_by_id.keys() and not numbers <= name_by_key.keys():
        meanings |= name_by_id
    return np.array([meanings.get(value_key(reference), reference) for reference in references], object)


def point_weights(table: FeatureTable, rows: Array, pixels: Array) -> tuple[Array, Array]:
    """Return the stratum of each of these answered rows, and the share of the map that its point stands for.

    That share is the stratum's, divided by the number of its answered points. ``pixels`` are the points' flat indices
    on the grid. A row that the user added gets 0 for both.
    """
    all_strata, all_weights = strata_and_weights(table)
    was_drawn = np.isfinite(all_strata[rows])
    strata = np.nan_to_num(all_strata[rows]).astype(np.int64)
    _, stratum_index = np.unique(strata, return_inverse=True)
    _, distinct_points = np.unique(pixels, return_index=True)  # a copied row does not count again
    points_per_stratum = np.bincount(stratum_index[distinct_points], minlength=len(rows))
    stratum_weights = was_drawn * np.fmax(all_weights[rows], _MIN_WEIGHT)
    return strata, stratum_weights / points_per_stratum[stratum_index].clip(1)
