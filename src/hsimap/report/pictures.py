"""Small pictures of the image and the map. Their size does not grow with the scene's."""

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.cube import Cube, has_data, pick_bands, read_pixels
from hsimap.core.grid import Grid
from hsimap.core.labels import Legend

_MAX_SIDE = 1000
_RED_GREEN_BLUE_NM = (640, 550, 470)
_COLOUR_TOLERANCE_NM = 60


def _lattice(grid: Grid) -> tuple[slice, slice]:
    step = -(-max(grid.shape) // _MAX_SIDE)
    return slice(0, grid.rows, step), slice(0, grid.columns, step)


def preview(cube: Cube) -> Array:
    """RGBA in natural colour where the wavelengths allow, else from three bands spread over the range."""
    bands = (np.array([0.75, 0.25, 0.08]) * len(cube.bands)).astype(np.int64)
    if cube.bands.wavelengths_nm:
        gaps = np.abs(np.subtract.outer(_RED_GREEN_BLUE_NM, cube.bands.wavelengths_nm))
        if gaps.min(axis=1).max() <= _COLOUR_TOLERANCE_NM:
            bands = gaps.argmin(axis=1)
    positions = np.moveaxis(np.mgrid[_lattice(cube.grid)], 0, -1)
    values = read_pixels(pick_bands(cube, bands.tolist()), positions.reshape(-1, 2))
    valid = has_data(values)
    picture = np.zeros((len(values), 4), np.uint8)
    if valid.any():
        low, high = np.percentile(values[valid], [0.5, 99], axis=0)
        picture[valid, :3] = 255 * ((values[valid] - low) / np.where(high > low, high - low, 1)).clip(0, 1) ** 0.8
        picture[valid, 3] = 255
    return picture.reshape(*positions.shape[:2], 4)


def map_picture(ids: Array, legend: Legend) -> Array:
    """RGBA of a class map, on the same pixels as `preview`."""
    palette = np.zeros((max(entry.id for entry in legend) + 1, 4), np.uint8)
    for entry in legend:
        palette[entry.id] = (*entry.rgb, 255)
    return palette[ids[_lattice(Grid(*ids.shape))]]
