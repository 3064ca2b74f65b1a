"""A scene's class map and confidence, or its features, made one tile at a time."""

from collections.abc import Iterator

import numpy as np

from hsimap.core.arrays import Array, chunks
from hsimap.core.cube import Cube, has_data
from hsimap.core.errors import InputError
from hsimap.core.grid import TILE, Window
from hsimap.core.parallel import each, report_progress, thread_budget
from hsimap.core.results import NO_CONFIDENCE, Classifier, decide


def tile_size(asked: int | None) -> int:
    if asked is not None and asked < 1:
        raise InputError(f"The tile size must be at least 1 pixel, not {asked}.")
    return asked or TILE


def read_tiles(cube: Cube, tile: int, step: str) -> Iterator[tuple[Window, Array]]:
    """Every tile in order. Only as many as there are threads are read, and held, at once."""
    windows = cube.grid.window.tiles(tile, tile)
    for batch in chunks(len(windows), thread_budget()):
        report_progress(step, batch.start, len(windows))
        yield from zip(windows[batch], each(cube.read, windows[batch]), strict=True)
    report_progress(step, len(windows), len(windows))


def map_scene(classifier: Classifier, cube: Cube, tile: int) -> tuple[Array, Array]:
    """Return class ids, 0 at nodata, and confidence in percent. Only these two are ever held whole."""
    seen, ids = classifier.view(cube), np.array([entry.id for entry in classifier.legend])
    classes = np.zeros(cube.grid.shape, np.uint8 if ids.max() < 256 else np.uint16)
    confidence = np.full(cube.grid.shape, NO_CONFIDENCE, np.uint8)

    def map_tile(window: Window) -> None:
        scores = classifier.model.score_window(seen, window)
        valid = has_data(scores)
        winners, leads = decide(scores[valid])
        classes[window.slices][valid] = ids[winners]
        if classifier.calibration:
            confidence[window.slices][valid] = np.rint(100 * classifier.calibration(leads))

    each(map_tile, cube.grid.window.tiles(tile, tile), "Mapping")
    return classes, confidence
