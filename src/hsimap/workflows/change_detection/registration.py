"""Laying the later date on the grid of the earlier, and checking that the two then show the same ground.

The check compares edges, such as field boundaries and roads, which stay in place whatever the season and the bands.
Their images are correlated at every shift, in a few windows of the scene.
"""

import math

import numpy as np
import scipy

from hsimap.core.arrays import Array
from hsimap.core.cube import Cube, CubeView, DerivedCube, has_data
from hsimap.core.errors import InputError
from hsimap.core.grid import Grid, Window, windows_around
from hsimap.core.messages import Message, Option, counted
from hsimap.core.notes import Note, caution
from hsimap.core.parallel import each
from hsimap.io.rasters.alignment import lines_up
from hsimap.io.stacks.resampling import footprint, pixel_ratio
from hsimap.io.stacks.stack import georeference_notes, on_grid_as_numbers
from hsimap.workflows.change_detection.alteration import Components

_WINDOWS = 4
_WINDOW_SIDE = 256  # pixels
_EDGE_COMPONENTS = 3  # of each date
_LEAST_NOISE = 0.01  # of a component, whose standard deviation is 1
_BACKGROUND_SIDE = 9  # an edge is measured against the mean of a square with this side, in pixels
#: The edges match if they correlate by this much, and by so many times 1/√pixels, which is the size of chance.
_LEAST_MATCH = 0.15
_TIMES_CHANCE = 8
#: A shift is plain if the edges correlate this many times as well with it as without.
_PLAIN_GAIN = 1.5
#: From this shift on, in the pixels of the coarser date, the cubes are refused.
_REFUSED_SHIFT = 2
#: Where the edges do not line up, the spectra must correlate by this much. Other ground often reaches 0.3.
_LEAST_CORRELATION = 0.5


class _LaterDate(CubeView):
    """The later cube on the earlier one's grid, on which each pixel counts as a measurement of its own."""

    def __init__(self, later: Cube, earlier: Cube) -> None:
        super().__init__(on_grid_as_numbers(later, earlier.grid))
        self.grid = earlier.grid
        self.own_grid = later.grid
        self.notes += georeference_notes(later, earlier)

    def origins(self, positions: Array) -> Array:
        return self.grid.flatten(positions)


def on_earlier_grid(later: Cube, earlier: Cube) -> Cube:
    """Return the later cube on the grid of the earlier. Refuse it if it covers none of that ground."""
    if later.grid == earlier.grid:
        return later
    if lines_up(later.grid, earlier.grid):
        if later.grid.shape != earlier.grid.shape:
            raise InputError(
                "{earlier} is {earlier_size} and {later} is {later_size}, and without a georeference on both they "
                "cannot be laid on each other. Give both one size, or a georeference.",
                earlier=earlier.name,
                earlier_size=earlier.grid,
                later=later.name,
                later_size=later.grid,
            )
    elif footprint(earlier.grid, later.grid) is None:
        raise InputError(
            "{earlier} and {later} do not overlap. Check that both show the same ground, and their CRS.",
            earlier=earlier.name,
            later=later.name,
        )
    return _LaterDate(later, earlier)


def check_registration(
    earlier: Cube, later: Cube, both_dates: Cube, components: Components, positions: Array, spectra: Array
) -> list[Note]:
    """Refuse dates that are plainly shifted or have nothing in common, and caution about a smaller shift.

    ``spectra`` are those of ``both_dates`` at the (n, 2) ``positions`` of a sample.
    """
    correlations, pixels = _edge_correlations(both_dates, components, positions)
    no_shift = np.array(correlations.shape) // 2
    best = np.unravel_index(correlations.argmax(), correlations.shape)
    down, right = (best - no_shift).tolist()
    values = {"earlier": earlier.name, "later": later.name, "aligned": Option("aligned", True)}

    is_significant = correlations[best] > max(_LEAST_MATCH, _TIMES_CHANCE / math.sqrt(pixels + 1))
    is_plain = correlations[best] > _PLAIN_GAIN * correlations[tuple(no_shift)]
    shift = Message("{later} is shifted against {earlier} by {steps}.", steps=_shift_in_words(down, right), **values)
    coarser_pixels = math.hypot(down, right) / _coarser_pixel(earlier.grid, later)
    if is_significant and is_plain and coarser_pixels >= _REFUSED_SHIFT:
        raise InputError(
            "The cubes are misregistered: {shift} Every boundary would count as change. Co-register them, or give "
            "{aligned} if you know that they line up.",
            shift=shift,
            **values,
        )
    edges_line_up = is_significant and coarser_pixels < _REFUSED_SHIFT
    if not edges_line_up and _strongest_correlation(components, spectra) < _LEAST_CORRELATION:
        raise InputError(
            "{earlier} and {later} have nothing in common, pixel for pixel: they are misregistered, or show different "
            "ground. Check their georeferences, and co-register them. If they do line up, give {aligned}.",
            **values,
        )
    if not (edges_line_up and coarser_pixels >= 1):
        return []
    return [caution("{shift} Thin strips of change along boundaries may be false.", "Co-register them.", shift=shift)]


def _edge_correlations(both_dates: Cube, components: Components, positions: Array) -> tuple[Array, int]:
    """Correlate the edges of the dates at each shift of the later one, and count the pixels that were compared.

    No shift is in the middle. The windows are those that hold most of the sample's ``positions``.
    """
    reduced = DerivedCube(both_dates, components, components.matrix.shape[1])
    fullest = sorted(windows_around(positions, _WINDOW_SIDE), key=lambda tile: -len(tile[1]))[:_WINDOWS]
    reach_down, reach_across = (min(length, _WINDOW_SIDE) // 3 for length in both_dates.grid.shape)

    def read_edges(window: Window) -> Array:
        return np.stack([_edges(date) for date in np.split(reduced.read(window), [components.earlier_count], axis=2)])

    products = np.zeros((2 * reach_down + 1, 2 * reach_across + 1))
    squares = np.zeros(2)
    pixels = 0
    for earlier, later in each(read_edges, [window for window, _ in fullest]):
        padded = np.pad(later, [(reach_down, reach_down), (reach_across, reach_across)])
        spectrum = scipy.fft.rfft2(padded) * scipy.fft.rfft2(earlier, padded.shape).conj()
        products += scipy.fft.irfft2(spectrum, padded.shape)[: products.shape[0], : products.shape[1]]
        squares += np.square(earlier).sum(), np.square(later).sum()
        pixels += int(np.count_nonzero(earlier))
    return products / (math.sqrt(squares.prod()) or 1), pixels


def _edges(components: Array) -> Array:
    """The strength of the edge at each pixel, less that of its surroundings. It is 0 at and beside nodata."""
    leading = np.pad(components[..., :_EDGE_COMPONENTS], [(0, 1), (0, 1), (0, 0)], constant_values=np.nan)
    here = leading[:-1, :-1]
    gradients = np.hypot(leading[1:, :-1] - here, leading[:-1, 1:] - here)
    is_valid = has_data(gradients)
    strength = np.zeros(is_valid.shape, np.float32)
    if not is_valid.any():
        return strength
    # Each component counts by how far its edges rise above its noise. The logarithm tames a few bright roofs.
    noise = np.median(gradients[is_valid], axis=0).clip(_LEAST_NOISE)
    strength[is_valid] = np.log1p(np.linalg.norm(gradients[is_valid] / noise, axis=1))
    valid_share = scipy.ndimage.uniform_filter(is_valid.astype(np.float32), _BACKGROUND_SIDE)
    background = scipy.ndimage.uniform_filter(strength, _BACKGROUND_SIDE) / valid_share.clip(1e-3)
    return np.asarray(is_valid * (strength - background))


def _strongest_correlation(components: Components, spectra: Array) -> float:
    """The first canonical correlation between the dates."""
    earlier, later = np.hsplit(components(spectra), [components.earlier_count])
    return float(np.linalg.norm(earlier.T @ later / len(spectra), 2))


def _coarser_pixel(grid: Grid, later: Cube) -> float:
    """The side of the coarser date's pixels, in those of the grid."""
    if not isinstance(later, _LaterDate) or lines_up(later.own_grid, grid):
        return 1
    return max(1, round(1 / math.sqrt(pixel_ratio(grid, later.own_grid)), 1))


def _shift_in_words(down: int, right: int) -> str:
    steps = [(down, "down", "up"), (right, "to the right", "to the left")]
    return " and ".join(
        f"{counted(abs(step), 'pixel')} {forward if step > 0 else back}" for step, forward, back in steps if step
    )
