"""Labels from a one-band raster, in which 0 and nodata mean unlabelled."""

import numpy as np

from hsimap.core.cube import Cube
from hsimap.core.errors import InputError
from hsimap.core.grid import TILE
from hsimap.core.labels import Labels, name_key
from hsimap.io.alignment import lines_up, reader_on
from hsimap.io.class_values import as_text, read_classes, styled
from hsimap.io.raster import Raster
from hsimap.io.text_files import NOT_UTF8

# What ENVI calls the pixels that have no class.
_NO_CLASS = ("unclassified", "masked pixels")


def raster_labels(raster: Raster, cube: Cube) -> Labels:
    """Read labels on the cube's grid. If both are on the map, each pixel takes the label under its centre."""
    own, grid, notes = raster.grid, cube.grid, list(raster.notes)
    if raster.bands != 1:
        raise InputError(
            f"{raster.name} has {raster.bands} bands, and a label raster has one. "
            "Give the cube first, then the labels. A further flight line takes --cube."
        )
    aligned = lines_up(own, grid)
    if aligned and own.shape != grid.shape:
        bands_first = own.shape == (grid.columns, cube.bands.stored)
        way_out = (
            "Give --axes bands,rows,columns." if bands_first else "Give labels of the same size, or georeference both."
        )
        raise InputError(
            f"The labels have another size than the image: {raster.name} is {own}, and {cube.name} is {grid} "
            f"× {cube.bands.stored} bands. {way_out}"
        )
    if not aligned:
        notes.append(
            f"{raster.name} is on another grid than the image, and was aligned by its georeference. "
            "Any labels beyond the image are left out."
        )

    if not aligned and not (own.crs and grid.crs):
        notes.append(f"{cube.name if own.crs else raster.name} has no CRS, so image and labels are taken to share one.")

    blanks = [float(key) for key, style in raster.styles.items() if key.isdigit() and name_key(style.name) in _NO_CLASS]
    has_zero = has_fill = False
    positions, values, read = [], [], reader_on(raster, grid)
    for window in grid.window.tiles(TILE, TILE):
        tile = read(window)[..., 0]
        labelled = (tile != 0) & np.isfinite(tile) & (tile != raster.fill) & ~np.isin(tile, blanks)
        has_zero, has_fill = has_zero or bool((tile == 0).any()), has_fill or bool((tile == raster.fill).any())
        positions.append(np.argwhere(labelled) + np.array([window.top, window.left]))
        values.append(tile[labelled].astype(np.float64))
    distinct, index = np.unique(np.concatenate(values), return_inverse=True)
    if not len(distinct):
        cause = "every pixel is 0 or nodata" if aligned else f"its labels miss the image {cube.name}"
        raise InputError(f"{raster.name} labels no pixel: {cause}. Check that it is the right file.")
    if (fractions := distinct[distinct % 1 != 0]).size:
        raise InputError(f"{raster.name} holds values such as {fractions[0]:g}. Class ids must be whole numbers.")
    counts = np.bincount(index)
    commonest = distinct[counts.argmax()]
    if len(index) == grid.rows * grid.columns < 2 * counts.max() and (commonest < 0 or commonest in (255, 65535)):
        raise InputError(
            f"{raster.name} is mostly {commonest:g} and nowhere 0. If that value means unlabelled, make it 0 or "
            "declare it as nodata. If it is a class, give it another id."
        )
    if aligned and has_zero and has_fill and raster.nodata:
        notes.append(
            f"{raster.name} has both 0 and nodata, and both mean unlabelled. If 0 is a class, give it another id."
        )
    legend, places, more = read_classes(raster.name, [as_text(value) for value in distinct])
    legend = styled(legend, raster.styles)
    if any("\ufffd" in entry.name for entry in legend):
        notes.append(f"Some class names are garbled, since the header of {raster.name} {NOT_UTF8}")
    return Labels(raster.name, grid, legend, np.concatenate(positions), places[index], notes=(*notes, *more))
