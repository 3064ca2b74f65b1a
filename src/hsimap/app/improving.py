"""The step Improve, which takes the user to one pixel after another and asks for its class.

While there are few labels, it goes to pixels that are typical of the scene. After that it goes where the map says that
a label would help most, which is active learning. Beside those it offers the most doubtful labels for review.
"""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import shapely

from hsimap.accuracy.label_check import SuspectGroup
from hsimap.app.fitted_map import Check, FittedMap, changed_share, member_ids
from hsimap.app.live_map import LiveMap
from hsimap.app.storage.class_editor import StaleError
from hsimap.app.storage.label_file import LabelFile
from hsimap.app.storage.workspace import Contents, Workspace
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
    """A pixel whose class is asked for.

    Attributes
    ----------
    kind
        ``first`` for a typical pixel, and ``hard`` for one that the map chose.
    mapped, novel
        The id of the class that the map has there, and whether its spectrum is unlike all labels.
    """

    kind: Literal["first", "hard"]
    row: int
    column: int
    mapped: int | None = None
    novel: bool = False


@dataclass(frozen=True, kw_only=True)
class Doubt:
    """Labels to review, shown at one of their pixels: their ids, their class's id, and the class they resemble."""

    row: int
    column: int
    label_ids: tuple[int, ...]
    labelled: int
    resembles: str


@dataclass(frozen=True)
class Visit:
    """What the history keeps of one turn: what was asked, whether it was answered, and the overview's ids before."""

    asked: Place | Doubt
    is_answered: bool
    map_before: Array | None


class Improver:
    """Chooses the next place. It never waits for a fit, but uses the last map together with the newest labels."""

    def __init__(self, workspace: Workspace, live: LiveMap, seed: int) -> None:
        self._workspace = workspace
        self._live = live
        self._seed = seed
        self._lock = threading.Lock()  # held while a place is chosen
        self._asked: Place | None = None
        self._typical_pixels: dict[int, Array] = {}  # by how many were asked for

    def next_place(self) -> Place | None:
        """Return the pixel to ask about, or None if there is none left. It stays the same until it is dealt with."""
        with self._lock:
            label_file = self._workspace.contents.label_file
            excluded = _excluded_pixels(label_file)
            asked = self._asked
            if asked is None or (excluded == (asked.row, asked.column)).all(axis=1).any():
                self._asked = self._new_place(label_file, excluded)
            return self._asked

    def asked_place(self, row: int, column: int) -> Place:
        """Return the place that is being asked about, and refuse a pixel that is another one."""
        asked = self._asked
        if asked is None or (asked.row, asked.column) != (row, column):
            raise StaleError("Improve has moved on from that place, so nothing was recorded for it.")
        return asked

    def ask_next(self, place: Place | None) -> None:
        """Go back to a place, or else go on to a new one."""
        with self._lock:
            self._asked = place

    def visit(self, asked: Place | Doubt, is_answered: bool = True) -> Visit:
        return Visit(asked, is_answered, self._overview_ids())

    def progress(self) -> tuple[int, float | None]:
        """Count this run's answers that were not undone, and find the share of the map that changed since the first."""
        visits = self._workspace.history.undoable_places("improve")
        answers = [visit for visit in visits if isinstance(visit, Visit) and visit.is_answered]
        first_map = next((visit.map_before for visit in answers if visit.map_before is not None), None)
        return len(answers), changed_share(first_map, self._overview_ids())

    def _overview_ids(self) -> Array | None:
        fitted = self._live.latest.map
        return fitted.findings.overview_ids if fitted else None

    def _new_place(self, label_file: LabelFile, excluded: Array) -> Place | None:
        fitted = self._live.latest.map
        if fitted is None:
            return self._typical_place(excluded)
        if np.count_nonzero(~label_file.is_hidden) >= _ORDINARY_LABELS:
            return self._hard_place(fitted, excluded) or self._typical_place(excluded)
        return self._typical_place(excluded) or self._hard_place(fitted, excluded)

    def _typical_place(self, excluded: Array) -> Place | None:
        """Choose a pixel that stands for a main kind of ground. Finer kinds are only sought once those are done."""
        cube = self._live.cube
        for count in _ORDINARY_LABELS, _FINER_TYPICAL_PIXELS:
            if count not in self._typical_pixels:
                self._typical_pixels[count] = first_points(cube, count, self._seed)[0]
            pixels = self._typical_pixels[count]
            is_excluded = np.isin(cube.grid.flatten(pixels), cube.grid.flatten(excluded))
            if not is_excluded.all():
                row, column = pixels[~is_excluded][0].tolist()
                return Place(kind="first", row=row, column=column)
        return None

    def _hard_place(self, fitted: FittedMap, excluded: Array) -> Place | None:
        """Choose the pixel whose label would help most, among those of the overview, which has every n-th pixel."""
        assert self._live.overview is not None
        step = self._live.overview.step
        mapped = fitted.lattice()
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


def doubts(groups: Sequence[SuspectGroup], check: Check, contents: Contents) -> Iterator[Doubt]:
    """Yield the labels of these groups of a check, unless the user has since changed, deleted or kept them.

    One that would be shown at a point of the sample is left out too, since that would tell the map's class there.
    """
    label_file = contents.label_file
    not_to_visit = np.vstack([label_file.skipped, label_file.sample_pixels])
    kept_pixels = shapely.multipoints(label_file.skipped[:, ::-1] + 0.5)
    for group in groups:
        feature_ids = [int(feature) for ids in group.features.values() for feature in ids]
        class_ids = member_ids(check.merge, check.mapped_class(group.name).id)
        unchanged = np.flatnonzero(np.isin(label_file.ids, feature_ids) & np.isin(label_file.class_ids, class_ids))
        if not len(unchanged) or (not_to_visit == (group.row, group.column)).all(axis=1).any():
            continue
        if shapely.intersects(label_file.shapes[unchanged], kept_pixels).any():  # it was kept at another of its pixels
            continue
        labelled = label_file.class_ids[unchanged[-1]]
        yield Doubt(
            row=group.row,
            column=group.column,
            label_ids=tuple(label_file.ids[unchanged[label_file.class_ids[unchanged] == labelled]].tolist()),
            labelled=int(labelled),
            resembles=check.present_name(group.predicted, contents),
        )
