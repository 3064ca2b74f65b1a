"""A map's accuracy by polygon. Each reference polygon counts once, and is right if its main class on the map is."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hsimap.accuracy.figures import Accuracy
from hsimap.accuracy.metrics import legend_indices
from hsimap.core.arrays import Array
from hsimap.core.label_features import FeatureCoverage
from hsimap.core.labels import Labels
from hsimap.parcels.majority import majorities, valid_polygons


def with_accuracy_by_polygon(accuracy: Accuracy, ids: Array, test: Labels) -> Accuracy:
    """Add the figures by polygon to those that the ``test`` labels gave a map. Their legend begins with the map's.

    A polygon counts only if some of its pixels were tested, so one that touches the training labels does not.
    """
    tested_pixels = test.grid.flatten(test.positions)
    confusion = np.zeros((len(test.legend), len(test.legend)), np.int64)
    for coverage in test.coverage:
        is_tested = np.isin(coverage.pixels, tested_pixels) & ~coverage.outranked
        features, first_entries = np.unique(coverage.owners[is_tested], return_index=True)
        true = test.classes[np.searchsorted(tested_pixels, coverage.pixels[is_tested][first_entries])]
        main_ids = _main_ids(coverage.shapes[features], ids)
        has_class = main_ids > 0
        np.add.at(confusion, (true[has_class], legend_indices(main_ids[has_class], test.legend)), 1)
    return replace(accuracy, **polygon_figures(confusion))


def polygon_confusion(
    coverages: Sequence[FeatureCoverage], index_by_name: Mapping[str, int], indices: Array, class_count: int
) -> Array:
    """Count reference polygons, with a row for each true class and a column for each main class on the map.

    The map ``indices`` counts its classes from 1. ``index_by_name`` gives the polygons' classes, and counts from 0.
    """
    confusion = np.zeros((class_count, class_count), np.int64)
    for coverage in coverages:
        true = np.array([index_by_name.get(name, -1) for name in coverage.classes], np.int64)
        mapped = _main_ids(coverage.shapes, indices) - 1
        is_counted = (true >= 0) & (mapped >= 0)
        np.add.at(confusion, (true[is_counted], mapped[is_counted]), 1)
    return confusion


def polygon_figures(confusion: Array) -> dict[str, Any]:
    """Return the attributes that an `Accuracy` or an `Assessment` has for a confusion matrix of polygons."""
    count = int(confusion.sum())
    return {
        "overall_by_polygon": int(confusion.trace()) / count if count else None,
        "tested_polygons": count,
        "polygon_confusion": tuple(map(tuple, confusion.tolist())) if count else (),
    }


def _main_ids(shapes: Array, ids: Array) -> Array:
    polygons = valid_polygons(shapes)
    if not any(polygons):  # points need not wait for the compiled loops
        return np.zeros(len(shapes), np.int64)
    return majorities(polygons, ids).ids
