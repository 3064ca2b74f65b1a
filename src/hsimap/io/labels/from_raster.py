"""Labels from a raster of class ids, or from a picture of flat colours. Nodata, and as a rule 0, mean unlabelled."""

from dataclasses import dataclass, replace

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.cube import Cube
from hsimap.core.errors import InputError
from hsimap.core.grid import TILE, Grid
from hsimap.core.labels import Labels, Legend, name_key
from hsimap.core.messages import Message, Option
from hsimap.core.notes import Note
from hsimap.io.class_values import as_text, read_classes, refuse_garbled_names, styled
from hsimap.io.colour_masks import from_colours
from hsimap.io.labels.background import NO_CLASS_NAMES, check_background, unlabelled_zero_notes, zero_is_label
from hsimap.io.rasters.alignment import lines_up, reader_on
from hsimap.io.rasters.raster import Raster

_BEYOND_THE_RASTER = -np.inf  # what is read where the image reaches farther than the labels


@dataclass(frozen=True)
class _LabelledPixels:
    """The labelled pixels of a raster, on the image's grid.

    Attributes
    ----------
    positions, values
        The row and column of each, (n, 2), and its value in the raster.
    unlabelled_zeros
        How many pixels were left out for being 0, although they are not nodata.
    total
        How many pixels of the image the raster covers, labelled or not.
    """

    positions: Array
    values: Array
    unlabelled_zeros: int
    total: int


def raster_labels(raster: Raster, cube: Cube) -> Labels:
    """Read labels on the cube's grid. If both are georeferenced, each pixel takes the label under its centre."""
    is_picture = raster.bands > 1
    raster = from_colours(raster)
    _check_one_band(raster)
    notes = list(raster.notes)
    is_on_same_grid = lines_up(raster.grid, cube.grid)
    if is_on_same_grid:
        _check_same_size(raster, cube)
    else:
        notes += _alignment_notes(raster, cube)

    pixels = _read_labelled_pixels(raster, cube.grid, zero_is_class=False)
    if zero_is_label(raster, pixels.unlabelled_zeros, len(pixels.values), pixels.total):
        pixels = _read_labelled_pixels(raster, cube.grid, zero_is_class=True)
        notes.append(Note("{file}: 0 is taken as a class, by its legend or its nodata value.", file=raster.name))
    if not len(pixels.values):
        raise _no_labelled_pixel(raster, cube, is_on_same_grid)

    values, value_index, counts = np.unique(pixels.values, return_inverse=True, return_counts=True)
    _check_whole_numbers(raster, values)
    legend, class_of_value, class_notes = read_classes(raster.name, [as_text(value) for value in values])
    count_of_id = {int(value): int(count) for value, count in zip(values, counts, strict=True)}
    check_background(raster, count_of_id, pixels.total)
    notes += unlabelled_zero_notes(raster, pixels.unlabelled_zeros, pixels.total)
    notes += class_notes

    legend = _styled_legend(legend, raster)
    if is_picture:  # its ids only count its colours, so they must not match the ids in another file
        legend = tuple(replace(entry, alias=None) for entry in legend)
    classes = class_of_value[value_index]
    return Labels(raster.name, cube.grid, legend, positions=pixels.positions, classes=classes, notes=tuple(notes))


def _read_labelled_pixels(raster: Raster, grid: Grid, zero_is_class: bool) -> _LabelledPixels:
    unclassified_values = [
        float(value)
        for value, style in raster.styles.items()
        if style.name and value.isdigit() and name_key(style.name) in NO_CLASS_NAMES
    ]
    positions = [np.empty((0, 2), np.intp)]
    values = [np.empty(0)]
    unlabelled_zeros = 0
    total = 0
    read = reader_on(raster, grid, _BEYOND_THE_RASTER)
    for window in grid.window.tiles(TILE, TILE):
        tile = read(window)[..., 0]
        covered = int(np.count_nonzero(tile != _BEYOND_THE_RASTER))
        if not covered:
            continue
        total += covered
        is_labelled = np.isfinite(tile) & (tile != raster.fill) & ~np.isin(tile, unclassified_values)
        if not zero_is_class:
            is_zero = tile == 0
            unlabelled_zeros += int(np.count_nonzero(is_labelled & is_zero))
            is_labelled &= ~is_zero
        positions.append(np.argwhere(is_labelled) + np.array([window.top, window.left]))
        values.append(tile[is_labelled].astype(np.float64))
    return _LabelledPixels(np.concatenate(positions), np.concatenate(values), unlabelled_zeros, total)


def _styled_legend(legend: Legend, raster: Raster) -> Legend:
    names = [raster.styles[entry.name].name for entry in legend if entry.name in raster.styles]
    way_out = Message("Give the names with {style}, save its header as UTF-8", style=Option("style"))
    refuse_garbled_names(raster.name, names, way_out)
    return styled(legend, raster.styles)


def _alignment_notes(raster: Raster, cube: Cube) -> list[Note]:
    notes = [
        Note(
            "{file} is on another grid than the image, and was aligned by its georeference. "
            "Any labels beyond the image are left out.",
            file=raster.name,
        )
    ]
    if not (raster.grid.crs and cube.grid.crs):
        without_crs = cube.name if raster.grid.crs else raster.name
        notes.append(Note("{file} has no CRS, so image and labels are taken to share one.", file=without_crs))
    return notes


def _check_one_band(raster: Raster) -> None:
    if raster.bands != 1:
        raise InputError(
            "{file} has {bands} bands, and a label raster has one, or a few flat colours. "
            "Give the cube first, then the labels. A further flight line takes {cube}.",
            file=raster.name,
            bands=raster.bands,
            cube=Option("cube"),
        )


def _check_same_size(raster: Raster, cube: Cube) -> None:
    if raster.grid.shape == cube.grid.shape:
        return
    way_out = "Give labels of the same size, or georeference both."
    if raster.grid.shape == (cube.grid.columns, cube.bands.stored):  # the cube's bands were taken for its rows
        way_out = Message("Give {axes}.", axes=Option("axes", "bands,rows,columns"))
    raise InputError(
        "The labels have another size than the image: {file} is {grid}, and {image} is {image_grid} × {bands} bands. "
        "{way_out}",
        file=raster.name,
        grid=raster.grid,
        image=cube.name,
        image_grid=cube.grid,
        bands=cube.bands.stored,
        way_out=way_out,
    )


def _check_whole_numbers(raster: Raster, values: Array) -> None:
    fractions = values[values % 1 != 0]
    if len(fractions):
        raise InputError(
            "{file} holds values such as {value:g}. Class ids must be whole numbers.",
            file=raster.name,
            value=fractions[0],
        )


def _no_labelled_pixel(raster: Raster, cube: Cube, is_on_same_grid: bool) -> InputError:
    cause = "every pixel is 0 or nodata"
    if not is_on_same_grid:
        cause = Message("its labels miss the image {image}", image=cube.name)
    return InputError(
        "{file} labels no pixel: {cause}. Check that it is the right file.", file=raster.name, cause=cause
    )
