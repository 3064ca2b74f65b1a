"""The scene as a pyramid of square tiles, for the page to draw.

At level n, a tile's pixel is 2ⁿ of the cube's pixels wide. So level 0 is full resolution, and only a basemap that is
sharper than the cube has negative levels.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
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
from hsimap.io.given_bands import RgbSource, rgb_bands
from hsimap.model.novelty import principal_components
from hsimap.report.pictures import stretch_limits, stretched

TILE_SIDE = 256  # in the tile's own pixels
_INFRARED_RED_GREEN_NM = (850, 660, 560)
_ABOUT_COMPONENTS = (
    "All bands, summed up in three colours (their principal components). The colours mean nothing by themselves, but "
    "covers with different spectra stand apart."
)


@dataclass(frozen=True)
class Picture:
    """One way to show the scene.

    Attributes
    ----------
    title, about
        Its name, and a sentence that explains it.
    draw
        Takes a level, and a tile's row and column among the tiles of that level. Returns rows × columns × RGBA.
    finest
        The lowest level that shows more detail.
    """

    title: str
    about: str
    draw: Callable[[int, int, int], Array]
    finest: int = 0

    def png(self, grid: Grid, level: int, row: int, column: int) -> bytes:
        """Return one tile as a PNG file. It is not compressed, since it never leaves the machine."""
        if not self._has_tile(grid, level, row, column):
            raise InputError("That tile lies outside the image.")
        file = BytesIO()
        Image.fromarray(self.draw(level, row, column)).save(file, "PNG", compress_level=0)
        return file.getvalue()

    def _has_tile(self, grid: Grid, level: int, row: int, column: int) -> bool:
        if not self.finest <= level <= coarsest_level(grid):
            return False
        side = TILE_SIDE * 2.0**level
        return 0 <= row * side < grid.rows and 0 <= column * side < grid.columns


def coarsest_level(grid: Grid) -> int:
    """Return the lowest level at which one tile holds the whole scene."""
    return ((max(grid.shape) - 1) // TILE_SIDE).bit_length()


def composites(cube: Cube, sample: SceneSample, rgb: RgbSource | None = None) -> dict[str, Picture]:
    """Return the colour composites that the cube's wavelengths allow, and one of its principal components, by name.

    Any bands that the user has chosen as ``rgb`` come first.
    """
    chosen_bands = rgb_bands(cube, rgb)
    true_bands = bands_near(cube.bands, RED_GREEN_BLUE_NM)
    false_bands = bands_near(cube.bands, _INFRARED_RED_GREEN_NM)
    false_about = "Near infrared is shown as red, so living plants are red and water is dark"
    if not true_bands and not false_bands:
        false_bands = colour_bands(cube.bands)
        false_about = "These are not the colours that the eye would see"

    pictures = {}
    if chosen_bands:
        pictures["chosen"] = _band_composite("Your bands", "The bands that you chose", cube, sample, chosen_bands)
    if true_bands:
        pictures["true"] = _band_composite("True colour", "About as the eye would see it", cube, sample, true_bands)
    if false_bands:
        pictures["false"] = _band_composite("False colour", false_about, cube, sample, false_bands)
    components = principal_components(sample, cube.reduced)
    first_three = np.arange(3).clip(max=components.size - 1)  # the last is repeated if there are fewer
    projection = Projection(components.mean, components.axes[:, first_three])
    pictures["components"] = _composite("Components", _ABOUT_COMPONENTS, cube, sample, projection)
    return pictures


def _band_composite(title: str, about: str, cube: Cube, sample: SceneSample, bands: list[int]) -> Picture:
    centres = cube.bands.centres
    red, green, blue = (f"{centres[band]:.0f} nm" if centres[band] > 0 else cube.bands.titles[band] for band in bands)
    about = f"{about}: red, green and blue show {red}, {green} and {blue}."
    return _composite(title, about, cube, sample, partial(np.take, indices=bands, axis=1))


def _composite(title: str, about: str, cube: Cube, sample: SceneSample, to_rgb: Callable[[Array], Array]) -> Picture:
    """Make a picture from a function that turns (n, bands) spectra into (n, 3) values. All tiles share one stretch."""
    limits = stretch_limits(to_rgb(sample.spectra))
    image = DerivedCube(cube, to_rgb, 3)

    def draw(level: int, row: int, column: int) -> Array:
        step = 2**level
        side = TILE_SIDE * step
        top, left = row * side, column * side
        window = Window(top, left, min(top + side, cube.grid.rows), min(left + side, cube.grid.columns))
        return stretched(read_lattice(image, window, step), limits)

    return Picture(title, about, draw)
