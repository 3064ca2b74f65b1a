"""The step Improve, which takes the user to one pixel after another and asks for its class.

It goes first to labels that look wrong. While there are few labels, it then goes to pixels that are typical of the
scene. After that it goes where the map says that a label would help most, which is active learning.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from hsimap.app.fitted_map import FittedMap
from hsimap.app.live_map import LiveMap
from hsimap.app.storage.label_file import LabelFile
from hsimap.core.arrays import Array
from hsimap.io.vectors.covering import pixels_under
from hsimap.mapping.first_points import first_points
from hsimap.mapping.label_priority import label_priority, next_pixels
from hsimap.report.pictures import stretched

# Pixels that the map chose are never held out to test it, so the estimate needs this many other labels first.
_ORDINARY_LABELS = 20
_FINER_TYPICAL_PIXELS = 60  # offered after the first typical pixels, to a user who skips many


@dataclass(frozen=True, kw_only=True)
class Place:
    """A pixel for the user to look at.

    Attributes
    ----------
    kind
        ``first`` for a typical pixel, ``hard`` for one that the map chose, and ``suspect`` for a doubtful label.
    mapped, novel
        The id of the class that it looks like, and whether its spectrum is unlike all labels.
    labelled, label_ids
        For a suspect, the id of the class that it was given, and the ids of the labels in doubt.
    """

    kind: Literal["first", "hard", "suspect"]
    row: int
    column: int
    mapped: int | None = None
    novel: bool = False
    labelled: int | None = None
    label_ids: tuple[int, ...] = ()


class Improver:
    """Chooses the next place. It never waits for a fit, but uses the last map together with the newest labels."""

    def __init__(self, live: LiveMap, seed: int) -> None:
        self._live = live
        self._seed = seed

    def next_place(self, label_file: LabelFile) -> Place | None:
        """Return the pixel to ask about next, or None if there is none left."""
        latest = self._live.latest
        fitted = latest.map
        if not fitted or not latest.labels_map:
            return self._typical_place(_excluded_pixels(label_file))
        if suspect := next(suspects(latest.labels_map, label_file), None):
            return suspect
        excluded = _excluded_pixels(label_file)
        if len(label_file.ids) >= _ORDINARY_LABELS:
            return self._hard_place(fitted, excluded) or self._typical_place(excluded)
        return self._typical_place(excluded) or self._hard_place(fitted, excluded)

    @cached_property
    def _typical_pixels(self) -> Array:
        """(n, 2) pixels. The first stand for the main kinds of ground, and the later ones for finer kinds."""
        main = first_points(self._live.cube, _ORDINARY_LABELS, self._seed)[0]
        finer = first_points(self._live.cube, _FINER_TYPICAL_PIXELS, self._seed)[0]
        return np.vstack([main, finer])

    def _typical_place(self, excluded: Array) -> Place | None:
        grid = self._live.cube.grid
        is_excluded = np.isin(grid.flatten(self._typical_pixels), grid.flatten(excluded))
        if is_excluded.all():
            return None
        row, column = self._typical_pixels[~is_excluded][0].tolist()
        return Place(kind="first", row=row, column=column)

    def _hard_place(self, fitted: FittedMap, excluded: Array) -> Place | None:
        """Choose the pixel whose label would help most, among those of the overview, which has every n-th pixel."""
        assert self._live.overview is not None
        step = self._live.overview.step
        mapped = fitted.with_confidence(fitted.lattice())
        if not mapped.ids.any():
            return None
        priority = label_priority(
            mapped.ids, mapped.confidence, mapped.novel, stretched(mapped.colours), 1, excluded // step
        )
        chosen = next_pixels(mapped.ids, priority, 1, self._seed)
        if not len(chosen):
            return None
        row, column = chosen[0].tolist()
        return Place(
            kind="hard",
            row=row * step,
            column=column * step,
            mapped=int(mapped.ids[row, column]),
            novel=bool(mapped.novel[row, column] == 1),
        )


def _excluded_pixels(label_file: LabelFile) -> Array:
    """Return the (n, 2) pixels not to ask about: those that are labelled, were skipped, or are in the random sample."""
    shapes = label_file.shapes[label_file.class_ids > 0]
    labelled, _ = pixels_under(shapes, label_file.cube.grid)[0]
    return np.vstack([labelled, label_file.skipped, label_file.sample_pixels])


def suspects(fitted: FittedMap, label_file: LabelFile) -> Iterator[Place]:
    """Yield the labels that the map's label check doubts, unless the user has since changed, deleted or kept them.

    One that would be shown at a point of the sample is left out too, since that would tell the map's class there.
    """
    not_to_visit = np.vstack([label_file.skipped, label_file.sample_pixels])
    if not fitted.label_check:
        return
    class_id = {entry.name: entry.id for entry in fitted.labels.legend}
    for group in fitted.label_check.suspects:
        doubted_ids = [int(feature) for ids in group.features.values() for feature in ids]
        is_unchanged = np.isin(label_file.ids, doubted_ids) & (label_file.class_ids == class_id[group.name])
        may_visit = not (not_to_visit == (group.row, group.column)).all(axis=1).any()
        if is_unchanged.any() and may_visit:
            yield Place(
                kind="suspect",
                row=group.row,
                column=group.column,
                mapped=class_id[group.predicted],
                labelled=class_id[group.name],
                label_ids=tuple(label_file.ids[is_unchanged].tolist()),
            )
