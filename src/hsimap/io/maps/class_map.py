"""Reading any class map, whoever made it: its pixels, and the names and colours of its classes."""

import hashlib
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.cube import Bands, Cube
from hsimap.core.errors import InputError, reading
from hsimap.core.grid import TILE, Grid, Window
from hsimap.core.labels import MAX_CLASSES, Legend, make_legend
from hsimap.core.messages import Option
from hsimap.core.notes import Note
from hsimap.io.class_values import garbled_names, styled
from hsimap.io.labels.background import check_background, is_named_nodata
from hsimap.io.maps.map_files import read_label_values
from hsimap.io.rasters.formats import existing, in_result, open_raster, raster_in_memory
from hsimap.io.rasters.raster import Raster, Request
from hsimap.io.styles import raster_style

MAP_FILE = "map.tif"
REPORT_FILE = "report.json"
_ONE_BAND = Bands(1, (0,))


@dataclass(eq=False, repr=False)
class ClassMap(Cube):
    """A class map in memory. It is also a cube of one band, so that reference labels can be opened on it.

    Attributes
    ----------
    legend
        The classes that have pixels, in the order of their ids.
    indices
        Each pixel's index in the legend, plus 1. It is 0 at nodata.
    names
        The names that the map's style gives, by id. They may include classes that no pixel has.
    label_values
        If hsimap made the map: the id of each named class, by the value that the training labels had for it.
    """

    name: str
    grid: Grid
    legend: Legend
    indices: Array
    names: dict[int, str]
    notes: tuple[Note, ...] = ()
    label_values: dict[str, int] | None = None
    bands: Bands = _ONE_BAND

    def named(self, names: dict[int, str]) -> "ClassMap":
        """Give the classes these names, unless the map has names of its own."""
        if any(entry.name != str(entry.id) for entry in self.legend):
            return self
        return replace(
            self, legend=tuple(replace(entry, name=str(names.get(entry.id, entry.name))) for entry in self.legend)
        )

    def read(self, window: Window | None = None) -> Array:
        classes = self.indices[(window or self.grid.window).slices]
        return np.where(classes, classes, np.nan).astype(np.float32)[..., None]

    @property
    def digest(self) -> str:
        """Changes with any pixel's class, and not with names, colours or the file's format."""
        digest = hashlib.sha256(repr((self.grid.shape, [entry.id for entry in self.legend])).encode())
        digest.update(self.indices.data)
        return digest.hexdigest()


def open_class_map(source: Any) -> ClassMap:
    """Open a raster or an array of whole numbers, or the map in a result's folder.

    0 is a class like any other, unless the map says otherwise: by its nodata value, by a name such as "Unclassified",
    or by lying in a result's folder. A plain array can say none of that, so it may have 0 only beside one other class.
    """
    if isinstance(source, str | Path):
        raster = open_raster(in_result(existing(source), MAP_FILE), Request(axes=2))
    else:
        raster = raster_in_memory("map", source, Request(axes=2))
    if raster.bands != 1:
        raise InputError(
            "{file} has {bands} bands, and a class map has one. Give the map, not the cube.",
            file=raster.name,
            bands=raster.bands,
        )
    styles = raster_style(Path(raster.name))[0] or raster.styles
    raster = replace(raster, styles=styles)
    if raster.nodata is None and (is_named_nodata(raster, 0) or _is_in_result(Path(raster.name))):
        raster = replace(raster, nodata=0)
    indices, counts = _read_classes(raster)
    ids = sorted(counts)
    check_background(raster, counts, indices.size)
    is_plain_array = raster.format == "array" and not np.ma.isMaskedArray(source) and counts.total() == indices.size
    if is_plain_array and 0 in counts and len(counts) > 2:
        raise InputError(
            "In {file}, 0 may be nodata or a class ({share:.1%} of its pixels). If it is the map of a result, give the "
            "result itself. Otherwise give np.ma.masked_equal(array, 0) if 0 is nodata, or np.ma.array(array) if not.",
            file=raster.name,
            share=counts[0] / indices.size,
        )
    notes = []
    if 0 in counts and raster.nodata is None:
        notes.append(
            Note(
                "{file} has no nodata value, so 0 is a class ({share:.1%} of its pixels).",
                "If it is ground that was not mapped, declare it as nodata, or give the map itself as {area}.",
                file=raster.name,
                share=counts[0] / indices.size,
                area=Option("area"),
            )
        )
    if garbled_names([styles[key].name for key in map(str, ids) if key in styles]):
        styles = {key: replace(style, name="") for key, style in styles.items()}
        finding = "The class names of {file} are garbled, so only its ids are used."
        notes.append(Note(finding, "Save them as UTF-8.", file=raster.name))
    legend = styled(make_legend(ids, [str(value) for value in ids]), styles)
    with reading(raster.name, "a class map"):
        label_values = read_label_values(Path(raster.name)) if raster.format == "GeoTIFF" else None
    return ClassMap(
        raster.name,
        raster.grid,
        tuple(replace(entry, alias=None) if entry.name.isdigit() else entry for entry in legend),
        indices=indices,
        names={
            int(key): style.name
            for key, style in styles.items()
            if key.isdecimal() and (int(key) or 0 in counts) and style.name
        },
        notes=(*raster.notes, *notes),
        label_values=label_values,
    )


def _is_in_result(path: Path) -> bool:
    """Whether this is the map of a result, in which 0 is nodata even if a GIS has saved it without that value."""
    return path.name == MAP_FILE and path.with_name(REPORT_FILE).exists()


def _read_classes(raster: Raster) -> tuple[Array, Counter[int]]:
    """Read a map tile by tile. Returns the ``indices`` of a `ClassMap`, and the number of pixels of each class id."""
    numbers = np.zeros(raster.grid.shape, np.uint8)  # the classes are numbered from 1, in the order that they are met
    number_of_id: dict[int, int] = {}
    counts = Counter[int]()
    for window in raster.grid.window.tiles(TILE, 8 * TILE):
        tile = raster.read(window)[..., 0]
        is_valid = np.isfinite(tile) & (tile != raster.fill)
        values, value_of_pixel = np.unique(tile[is_valid], return_inverse=True)
        if (values % 1).any() or len(number_of_id.keys() | set(values.tolist())) > MAX_CLASSES:
            raise InputError(
                "{file} is no class map, which has at most {most} values, all whole numbers.",
                file=raster.name,
                most=MAX_CLASSES,
            )
        counts.update(dict(zip(map(int, values), np.bincount(value_of_pixel).tolist(), strict=True)))
        number_of_value = [number_of_id.setdefault(int(value), len(number_of_id) + 1) for value in values]
        numbers[window.slices][is_valid] = np.array(number_of_value, np.uint8)[value_of_pixel]
    if not counts:
        raise InputError("{file} is nodata throughout.", file=raster.name)

    index_of_number = np.zeros(len(counts) + 1, np.uint8)
    index_of_number[[number_of_id[class_id] for class_id in sorted(counts)]] = np.arange(1, len(counts) + 1)
    return index_of_number[numbers], counts
