"""Giving the held-out classes of a sample the map's minimum area, so that what is measured is what is mapped.

Whether a pixel keeps its class depends on the patch around it. So each point's surroundings are mapped by the model
that never saw that point, and are cleaned as the map is. The point then has the class at their centre.
"""

import math

import numpy as np

from hsimap.core.arrays import Array, chunks
from hsimap.core.grid import TILE, Window
from hsimap.core.parallel import each
from hsimap.core.scores import decide
from hsimap.mapping.cleaning import clean, min_patch_pixels
from hsimap.mapping.mapped_window import encode_gaps
from hsimap.model.sample_training import SampleTraining

#: The features of about so many pixels are held at once.
_PIXELS_AT_ONCE = 150_000
_LARGEST_RADIUS = 40


def cleaned_held_out_classes(training: SampleTraining, mapped_ids: Array) -> Array:
    """Return each point's held-out class after cleaning. ``mapped_ids`` is the map, with 0 for nodata."""
    patch_pixels = min_patch_pixels(training.classifier.min_area, training.scene.cube.grid)
    classes = training.held_out_classes.copy()
    if patch_pixels == 1:
        return classes

    # Few patches that are too small are longer than three times the side of a square of the minimum area.
    radius = min(patch_pixels, math.ceil(3 * math.sqrt(patch_pixels)), _LARGEST_RADIUS)
    positions = training.positions
    on_map = np.flatnonzero(mapped_ids[tuple(positions.T)])
    tile_by_tile = on_map[np.lexsort((positions[on_map, 1] // TILE, positions[on_map, 0] // TILE))]
    small_scene = mapped_ids.size <= _PIXELS_AT_ONCE
    points_at_once = len(positions) if small_scene else max(1, _PIXELS_AT_ONCE // (2 * radius + 1) ** 2)
    for batch in chunks(len(tile_by_tile), points_at_once):
        points = tile_by_tile[batch]
        classes[points] = _cleaned_classes(training, points, mapped_ids, radius, patch_pixels)
    return classes


def _cleaned_classes(
    training: SampleTraining, points: Array, mapped_ids: Array, radius: int, patch_pixels: int
) -> list[int]:
    """Do so for some points, whose surroundings are read together."""
    scene = training.scene
    grid = scene.cube.grid
    merge = training.classifier.merge
    class_count = len(merge.legend)

    def window_around(point: int) -> Window:
        row, column = training.positions[point].tolist()
        return Window(row, column, row + 1, column + 1).grown(radius, grid.window)

    def mapped_pixels_in(window: Window) -> Array:
        return grid.flatten(window.positions()[mapped_ids[window.slices] > 0])

    pixels = np.unique(np.concatenate([mapped_pixels_in(window_around(point)) for point in points]))
    features = scene.learner.gather(scene.preprocessed, np.transpose(np.divmod(pixels, grid.columns)))

    def cleaned_class(point: int) -> int:
        window = window_around(point)
        is_mapped = mapped_ids[window.slices] > 0
        surroundings = features[np.searchsorted(pixels, mapped_pixels_in(window))]
        scores = np.zeros((*window.shape, class_count), np.float32)
        scores[is_mapped] = training.model_without(point).scores(surroundings, merge)
        winners, _ = decide(scores)
        # Here a class's id is its index plus 1.
        ids = ((winners + 1) * is_mapped).astype(np.uint8)
        clean(ids, encode_gaps(scores, winners), np.arange(-1, class_count), patch_pixels)
        row, column = training.positions[point] - (window.top, window.left)
        return int(ids[row, column]) - 1

    return each(cleaned_class, points.tolist(), "Cleaning around the sample's points")
