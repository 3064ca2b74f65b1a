"""The scene as square pictures, at full resolution and at every halving of it."""

from collections.abc import Callable
from dataclasses import dataclass
from io import BytesIO

import numpy as np
from PIL import Image

from hsimap.app.scene.reading import read_lattice
from hsimap.core.arrays import Array
from hsimap.core.cube import Cube, DerivedCube
from hsimap.core.errors import InputError
from hsimap.core.grid import Grid, Window
from hsimap.core.lattice import RED_GREEN_BLUE_NM, bands_near, colour_bands
from hsimap.core.scene_sample import SceneSample
from hsimap.features.projection import Projection
from hsimap.model.novelty import principal_components
from hsimap.report.pictures import stretch_limits, stretched

TILE_SIDE = 256
_INFRARED_RED_GREEN_NM = (850, 660, 560)


@dataclass(frozen=True)
class Picture:
    """One way to show the scene. ``draw`` gives the RGBA tile at a level, a row and a column.

    At level n a tile's pixel is 2ⁿ of the cube's pixels wide. ``finest`` is the lowest level that shows more.
    """

    title: str
    draw: Callable[[int, int, int], Array]
    finest: int = 0

    def png(self, grid: Grid, level: int, row: int, column: int) -> bytes:
        if not self.finest <= level <= coarsest_level(grid) or not all(
            0 <= index * TILE_SIDE * 2.0**level < length
            for index, length in zip((row, column), grid.shape, strict=True)
        ):
            raise InputError("That tile lies outside the image.")
        Image.fromarray(self.draw(level, row, column)).save(file := BytesIO(), "PNG", compress_level=0)
        return file.getvalue()


def coarsest_level(grid: Grid) -> int:
    """At which one tile holds the whole scene."""
    return ((max(grid.shape) - 1) // TILE_SIDE).bit_length()


def composites(cube: Cube, sample: SceneSample) -> dict[str, Picture]:
    """Those that the cube's wavelengths allow, by name. All tiles of one share its stretch."""
    true_colour = bands_near(cube.bands, RED_GREEN_BLUE_NM)
    false_colour = bands_near(cube.bands, _INFRARED_RED_GREEN_NM) or (None if true_colour else colour_bands(cube.bands))
    components = principal_components(sample, cube.reduced)
    first_three = Projection(components.mean, components.axes[:, np.arange(3).clip(max=components.size - 1)])

    def composite(title: str, colours: Callable[[Array], Array]) -> Picture:
        limits, image = stretch_limits(colours(sample.spectra)), DerivedCube(cube, colours, 3)

        def draw(level: int, row: int, column: int) -> Array:
            side = TILE_SIDE << level
            window = Window(row * side, column * side, (row + 1) * side, (column + 1) * side).grown(0, cube.grid.window)
            return stretched(read_lattice(image, window, 1 << level), limits)

        return Picture(title, draw)

    chosen = {"true": ("True colour", true_colour), "false": ("False colour", false_colour)}
    return {
        name: composite(title, lambda spectra, bands=bands: spectra.take(bands, axis=1))  # type: ignore[misc]
        for name, (title, bands) in chosen.items()
        if bands
    } | {"components": composite("Components", first_three)}
