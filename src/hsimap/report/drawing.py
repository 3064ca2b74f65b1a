"""Matplotlib's settings for our figures."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from hsimap.core.process_state import ignoring_warnings

_settings_lock = threading.RLock()  # all threads share Matplotlib's settings
_NAMES_STAY_TEXT = {"text.parse_math": False, "text.usetex": False, "svg.fonttype": "none", "svg.hashsalt": "hsimap"}


@contextmanager
def drawing(settings: Mapping[str, object] | None = None, *, defaults: bool = False) -> Iterator[None]:
    """Names are never read as formulas, and an SVG keeps them as text for the viewer's own fonts.

    With ``defaults``, the user's own settings are put aside too, such as one that would crop a page.
    """
    from matplotlib import rc_context, rcdefaults, rcParams

    chosen: dict[Any, object] = {**_NAMES_STAY_TEXT, **(settings or {})}
    with _settings_lock, rc_context(), ignoring_warnings(message="Glyph"):
        if defaults:
            rcdefaults()
        rcParams.update(chosen)
        yield
