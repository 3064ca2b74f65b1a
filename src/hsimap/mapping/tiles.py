"""A scene's class map and confidence, or its features, made one tile at a time."""

from collections.abc import Iterator

import numpy as np

from hsimap.core.arrays import Array, chunks
from hsimap.core.cube import Cube, DerivedCube, has_data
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


def map_scene(classifier: Classifier, cube: Cube, tile: int, area: Array | None = None) -> tuple[Array, Array, Array]:
    """Return class ids, confidence in percent, and what is unlike the labels. Only these are ever held whole.

    Outside ``area`` all three are nodata. The model still sees the pixels there.
    """
    seen, ids = classifier.view(cube), np.array([entry.id for entry in classifier.legend])
    classes = np.zeros(cube.grid.shape, np.uint8 if ids.max() < 256 else np.uint16)
    confidence, unlike = (np.full(cube.grid.shape, NO_CONFIDENCE, np.uint8) for _ in range(2))

    def map_tile(window: Window) -> None:
        scores = classifier.model.score_window(seen, window)
        valid = has_data(scores) if area is None else has_data(scores) & area[window.slices]
        winners, leads = decide(scores[valid])
        classes[window.slices][valid] = ids[winners]
        if classifier.calibration:
            confidence[window.slices][valid] = np.rint(100 * classifier.calibration(leads))
        if classifier.novelty:
            unlike[window.slices][valid] = DerivedCube(cube, classifier.novelty, 1).read(window)[valid, 0]

    tiles = cube.grid.window.tiles(tile, tile)
    each(map_tile, [window for window in tiles if area is None or area[window.slices].any()], "Mapping")
    if not classes.any():
        raise InputError(f"{cube.name} is nodata throughout the area. Check that both belong together.")
    return classes, confidence, unlike
