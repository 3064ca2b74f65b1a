"""What our figures share: Matplotlib's settings, and the coordinates on a map's axes."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from affine import Affine

from hsimap.core.grid import Grid
from hsimap.core.process_state import ignoring_warnings

_settings_lock = threading.RLock()  # all threads share Matplotlib's settings
_OUR_SETTINGS = {
    # A class's name may hold dollar signs or backslashes, and must not be read as a formula.
    "text.parse_math": False,
    "text.usetex": False,
    # An SVG keeps its text as text, so the viewer's fonts can show scripts that Matplotlib's lack.
    "svg.fonttype": "none",
    # The ids within an SVG are the same in every run.
    "svg.hashsalt": "hsimap",
}


@contextmanager
def drawing(settings: Mapping[str, object] | None = None, *, defaults: bool = False) -> Iterator[None]:
    """Apply our Matplotlib settings and the given ones within a block, which one thread may be in at a time.

    With ``defaults``, all other settings are Matplotlib's defaults and not the user's, which might crop a page.
    Warnings about glyphs that a font lacks are silenced.
    """
    from matplotlib import rc_context, rcdefaults, rcParams

    chosen: dict[Any, object] = {**_OUR_SETTINGS, **(settings or {})}
    with _settings_lock, rc_context(), ignoring_warnings(message="Glyph"):
        if defaults:
            rcdefaults()
        rcParams.update(chosen)
        yield


def axes_transform(grid: Grid) -> Affine:
    """Return the transform from a column and a row to the x and y of a map's axes.

    If the grid is not georeferenced, the x and y of a pixel's centre are the numbers of its column and its row.
    """
    return grid.transform or Affine.translation(-0.5, -0.5)
