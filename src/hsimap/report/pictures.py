"""Small pictures of the image, the map, its confidence and the labels.

A large scene is shown by every n-th row and column (see `hsimap.core.lattice`), so a picture's size is bounded.
"""

from collections.abc import Sequence
from itertools import product
from pathlib import Path

import numpy as np
import scipy
from PIL import Image

from hsimap.core.arrays import Array, ceil_divide
from hsimap.core.cube import Cube, has_data, pick_bands, read_pixels
from hsimap.core.grid import Grid
from hsimap.core.labels import Labels, Legend
from hsimap.core.lattice import colour_bands, lattice_step
from hsimap.core.scores import NO_CONFIDENCE

#: Red, green and blue, each from 0 to 255.
Rgb = tuple[int, ...]

_STRETCH_PERCENTILES = (0.5, 99)
_GAMMA = 0.8  # brightens the middle tones
_MAGENTA = (255, 0, 255)
_MIN_COLOUR_DISTANCE = 130  # in RGB space; colours that are closer could be confused
_PERCENT_STEP = 5  # of confidence, from one grey to the next
_DARKEST_GREY = 30
_GREY_PER_PERCENT = (255 - _DARKEST_GREY) / 100
_MIN_CELL_SIDE = 3  # a labelled pixel covers at least so many pixels of the overlay each way
_RIM_WIDTH = 3  # in pixels of the overlay
_INTERIOR_ALPHA = 150


def _lattice(grid: Grid) -> tuple[slice, slice]:
    """Return the rows and the columns that a picture shows."""
    step = lattice_step(grid)
    return slice(0, grid.rows, step), slice(0, grid.columns, step)


def at_picture_size(image: Array) -> Array:
    """Thin a (rows, columns) array to the pixels that a picture shows."""
    return image[_lattice(Grid(*image.shape))]


def preview(cube: Cube, bands: Sequence[int] | None = None) -> Array:
    """Read an RGBA picture of three of a cube's ``bands``. By default it is in true colour, if the cube allows that."""
    positions = np.moveaxis(np.mgrid[_lattice(cube.grid)], 0, -1)
    rows, columns = positions.shape[:2]
    three_bands = pick_bands(cube, bands or colour_bands(cube.bands))
    values = read_pixels(three_bands, positions.reshape(-1, 2))
    return stretched(values.reshape(rows, columns, 3))


def stretch_limits(pixels: Array) -> Array:
    """Return the values to show as black and as full brightness, (3, 2), for each band of (n, 3) pixels."""
    return np.array([np.percentile(band, _STRETCH_PERCENTILES) for band in pixels.T], np.float32)


def stretched(values: Array, limits: Array | None = None) -> Array:
    """Turn a (rows, columns, 3) image into RGBA bytes by a contrast stretch. Nodata is transparent.

    ``limits`` are those of `stretch_limits`, and are by default taken from the image itself.
    """
    picture = np.zeros((*values.shape[:2], 4), np.uint8)
    valid = has_data(values)
    if not valid.any():
        return picture
    if limits is None:
        limits = stretch_limits(values[valid])
    for band, (low, high) in enumerate(limits):
        span = (high - low) or 1
        brightness = ((values[..., band][valid] - low) / span).clip(0, 1)
        picture[..., band][valid] = 255 * brightness**_GAMMA
    picture[..., 3] = 255 * valid
    return picture


def distinct_colours(legend: Legend) -> list[Rgb]:
    """Return the classes' colours, with any that repeats changed too slightly to see.

    The report's viewer finds the class under the pointer from its colour, so no two may be equal.
    """
    colours: list[Rgb] = []
    for entry in legend:
        red, green, blue = entry.rgb
        # These differ only in the lowest four bits of green and of blue. The first is the colour itself.
        similar = ((red, green ^ green_bits, blue ^ blue_bits) for green_bits in range(16) for blue_bits in range(16))
        colours.append(next(colour for colour in similar if colour not in colours))
    return colours


def novel_colour(legend: Legend) -> Rgb:
    """Choose the colour of the pixels that are unlike any labelled one.

    It is magenta, unless a class looks like that. Then it is the saturated colour that is farthest from all classes.
    """
    saturated = [rgb for rgb in product(range(0, 256, 15), repeat=3) if min(rgb) == 0 and max(rgb) == 255]
    candidates = [_MAGENTA, *saturated]
    class_colours = [entry.rgb for entry in legend]
    distances = np.linalg.norm(np.array(candidates)[:, None] - class_colours, axis=2)
    to_nearest_class = distances.min(axis=1)
    if to_nearest_class[0] >= _MIN_COLOUR_DISTANCE:
        return _MAGENTA
    return candidates[int(to_nearest_class.argmax())]


def confidence_ramp(legend: Legend) -> list[tuple[Rgb, str]]:
    """List the confidence picture's colours and meanings: dark grey for 0% to white for 100%, then novel pixels."""
    ramp: list[tuple[Rgb, str]] = []
    for percent in range(0, 101, _PERCENT_STEP):
        grey = _DARKEST_GREY + round(_GREY_PER_PERCENT * percent)
        ramp.append(((grey, grey, grey), f"about {percent}% sure"))
    ramp.append((novel_colour(legend), "novel"))
    return ramp


def map_picture(ids: Array, legend: Legend, step: int | None = None) -> Image.Image:
    """Colour a map of class ids. It shows the same pixels as `preview`, or every ``step``-th row and column."""
    class_ids = [entry.id for entry in legend]
    palette_index_of_id = np.zeros(max(class_ids) + 1, np.uint8)
    palette_index_of_id[class_ids] = np.arange(1, len(legend) + 1)
    shown_ids = ids[::step, ::step] if step else at_picture_size(ids)
    return _paletted(palette_index_of_id[shown_ids], distinct_colours(legend))


def confidence_picture(confidence: Array, novel: Array, legend: Legend) -> Image.Image:
    """Colour a map of confidence in percent by `confidence_ramp`. ``novel`` is 1 at the novel pixels."""
    colours = [colour for colour, _ in confidence_ramp(legend)]
    percent = at_picture_size(confidence)
    indices = 1 + np.rint(percent / _PERCENT_STEP)
    indices[percent == NO_CONFIDENCE] = 0
    indices[at_picture_size(novel) == 1] = len(colours)
    return _paletted(indices.astype(np.uint8), colours)


def _paletted(indices: Array, colours: list[Rgb]) -> Image.Image:
    """Make a picture in which index 0 is transparent, and index 1 has the first of the colours."""
    palette = [(0, 0, 0), *colours]
    picture = Image.fromarray(indices)
    picture.putpalette([channel for colour in palette for channel in colour])
    picture.info["transparency"] = 0
    return picture


def label_overlay(labels: Labels, side: int) -> Array:
    """Draw the labels as RGBA to lay over the image, with at most ``side`` pixels each way.

    Each labelled area has its class's colour, translucent inside and opaque at its rim, and a white line round it.
    """
    classes = _class_raster(labels, side)
    transparent_white = (255, 255, 255, 0)
    class_colours = [(*entry.rgb, 255) for entry in labels.legend]
    picture = np.array([transparent_white, *class_colours], np.uint8)[classes]
    is_labelled = classes > 0
    is_interior = scipy.ndimage.binary_erosion(is_labelled, iterations=_RIM_WIDTH)
    is_just_outside = scipy.ndimage.binary_dilation(is_labelled) & ~is_labelled
    picture[is_interior, 3] = _INTERIOR_ALPHA
    picture[is_just_outside, 3] = 255
    return picture


def _class_raster(labels: Labels, side: int) -> Array:
    """Rasterise the labels at the overlay's size, as their classes' indices plus one, with 0 for no label.

    The image is cut into square cells, and a cell with any label is filled. So a label of one pixel stays visible.
    """
    grid = labels.grid
    longest_side = max(grid.shape)
    side_in_image = ceil_divide(longest_side, side // _MIN_CELL_SIDE)  # of a cell, in pixels
    side_in_overlay = max(_MIN_CELL_SIDE, side // longest_side)
    cells = np.zeros([ceil_divide(length, side_in_image) for length in grid.shape], np.int16)
    cell_rows, cell_columns = (labels.positions // side_in_image).T
    cells[cell_rows, cell_columns] = labels.classes + 1
    enlarged = cells.repeat(side_in_overlay, axis=0).repeat(side_in_overlay, axis=1)
    # The last cells may stick out of the image.
    rows = ceil_divide(grid.rows * side_in_overlay, side_in_image)
    columns = ceil_divide(grid.columns * side_in_overlay, side_in_image)
    return enlarged[:rows, :columns]


def is_signed(path: Path, signature: str) -> bool:
    """Say whether a PNG's Software tag is this signature. An image editor would have dropped or replaced it."""
    with Image.open(path) as picture:
        return picture.info.get("Software") == signature
