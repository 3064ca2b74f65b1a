"""The app's map from one fit. It is computed only for the overview, and for the windows that the page asks for.

It has the study area, the merged classes and the minimum area of the finished map. The last is exact where the overview
has every pixel. Elsewhere a patch is judged from the overview's pixels, or from a window and its surroundings.
"""

from __future__ import annotations

import math
import threading
from dataclasses import dataclass, replace

import numpy as np

from hsimap.accuracy.calibration import Calibration
from hsimap.accuracy.figures import Accuracy
from hsimap.accuracy.label_check import LabelCheck
from hsimap.app.overview import SKETCH_COARSENING, LatticeMap, Overview
from hsimap.app.storage.workspace import Contents
from hsimap.core.arrays import Array
from hsimap.core.grid import Window
from hsimap.core.labels import Labels, LandClass
from hsimap.core.merging import Merge
from hsimap.core.scores import NO_CONFIDENCE
from hsimap.mapping.cleaning import min_patch_pixels
from hsimap.mapping.finishing import cleaned
from hsimap.mapping.mapped_window import MappedWindow
from hsimap.mapping.tiles import finished, map_window, summarise_map
from hsimap.model.classifier import Classifier
from hsimap.model.prepared_scene import PreparedScene

#: How many windows at full resolution are kept besides the newest.
_KEPT_WINDOWS = 32
#: A window is cleaned together with up to so many rows and columns around it.
_WIDEST_SURROUNDINGS = 40


@dataclass(frozen=True)
class Check:
    """A label check, and the ``merge`` of its fit. It names the classes as they were called at that time."""

    found: LabelCheck
    merge: Merge

    def mapped_class(self, name: str) -> LandClass:
        return next(entry for entry in self.merge.legend if entry.name == name)

    def present_name(self, name: str, contents: Contents) -> str:
        return as_it_is_now(self.mapped_class(name), self.merge, contents).name


@dataclass(frozen=True, kw_only=True)
class Findings:
    """What is known of a map so far. Each new finding gives a new one of these.

    Attributes
    ----------
    overview_ids, changed
        The ids on the overview, and the share of them that differs from the map before. The ids are that earlier map's
        until this one has been compared with it, and the share is None.
    accuracy
        None until the map has been evaluated.
    calibration, check
        Those of the earlier map until this one has its own, so that the page does not blink with every edit. A map that
        has learned from the sample has its own calibration from the start.
    is_checked
        Whether the check is this map's own.
    problem
        Why the evaluation failed, if it did.
    """

    overview_ids: Array | None = None
    changed: float | None = None
    accuracy: Accuracy | None = None
    calibration: Calibration | None = None
    check: Check | None = None
    is_checked: bool = False
    problem: str = ""


class FittedMap:
    """A classifier, the labels that trained it, and the ``findings`` on its map.

    Any thread may ask for pixels. Only one may compare and evaluate, and the ``scene`` must be a copy for that alone.
    ``area`` says of each pixel of the scene whether it is in the study area, if there is one.
    """

    def __init__(
        self,
        classifier: Classifier,
        labels: Labels,
        scene: PreparedScene,
        overview: Overview,
        earlier: Findings,
        area: Array | None = None,
    ) -> None:
        self.classifier = classifier
        self.labels = labels
        self.area = area
        self.findings = Findings(
            overview_ids=earlier.overview_ids,
            calibration=classifier.calibration or earlier.calibration,
            check=earlier.check,
        )
        self._scene = scene
        self._overview = overview
        self._earlier_ids = earlier.overview_ids
        self._patch_pixels = min_patch_pixels(classifier.min_area, scene.cube.grid)
        self._lock = threading.Lock()  # for the two below, whose maps never change
        self._lattices: dict[int, LatticeMap] = {}  # those of the overview and of its sketch, by their step
        self._windows: dict[Window, MappedWindow] = {}

    def lattice(self) -> MappedWindow:
        """Map the overview's lattice, as far as that has been read."""
        return self._with_confidence(self._lattice_with_margins())

    def sketched_lattice(self) -> MappedWindow:
        """Map the overview's lattice. Where that has not been read, each pixel is a copy of one of the sketch."""
        sketch = self._overview.sketch  # taken first, since it goes when the last block has been read
        mapped = self.lattice()
        if sketch is None:
            return mapped
        sketched = self._with_confidence(self._lattice_with_margins(sketch))
        rows, columns = np.nonzero(mapped.ids == 0)
        in_sketch = rows // SKETCH_COARSENING, columns // SKETCH_COARSENING
        mapped.ids[rows, columns] = sketched.ids[in_sketch]
        mapped.confidence[rows, columns] = sketched.confidence[in_sketch]
        mapped.novel[rows, columns] = sketched.novel[in_sketch]
        return mapped

    def window(self, window: Window) -> MappedWindow:
        """Map a window at full resolution."""
        cube = self._scene.cube
        needs_cleaning = self._patch_pixels > 1
        around = window.grown(min(self._patch_pixels - 1, _WIDEST_SURROUNDINGS), cube.grid.window)
        with self._lock:
            if around not in self._windows:
                if len(self._windows) > _KEPT_WINDOWS:
                    oldest = next(iter(self._windows))
                    del self._windows[oldest]
                mapped = map_window(self.classifier.calibrated(None), cube, around, with_gap_codes=needs_cleaning)
                self._windows[around] = self._cut_and_cleaned(mapped, around.slices, self._patch_pixels)
            mapped = self._windows[around]
        mapped = self._with_confidence(mapped)
        here = window.within(around).slices
        return replace(
            mapped, window=window, ids=mapped.ids[here], confidence=mapped.confidence[here], novel=mapped.novel[here]
        )

    def compare(self) -> None:
        """Find how much of the map has changed."""
        ids = self._lattice_with_margins().ids
        self.findings = replace(self.findings, overview_ids=ids, changed=changed_share(self._earlier_ids, ids))

    def evaluate(self) -> None:
        """Estimate the accuracy and check the labels. That is for a map of the labels alone."""
        summary = summarise_map(self._lattice_with_margins(), self.classifier.legend, self._scene.seed)
        summary = replace(summary, positions=summary.positions * self._overview.step)  # from the lattice to the scene
        evaluation = self._scene.evaluate(self.classifier, self.labels, summary)
        self.findings = replace(
            self.findings,
            accuracy=evaluation.accuracy,
            calibration=evaluation.classifier.calibration,
            check=Check(evaluation.label_check, self.classifier.merge),
            is_checked=True,
        )

    def _lattice_with_margins(self, sketch: Overview | None = None) -> MappedWindow:
        """Map what has been read of the overview, or else its sketch."""
        overview = sketch or self._overview
        step = overview.step
        with self._lock:
            lattice = overview.mapped(self.classifier, self._lattices.get(step))
            self._lattices[step] = lattice
        on_lattice = slice(None, None, step), slice(None, None, step)
        return self._cut_and_cleaned(lattice.pixels, on_lattice, math.ceil(self._patch_pixels / step**2))

    def _cut_and_cleaned(self, mapped: MappedWindow, in_scene: tuple[slice, slice], patch_pixels: int) -> MappedWindow:
        """Return a copy that is nodata outside the study area, and has no small patches."""
        inside = np.True_ if self.area is None else self.area[in_scene]
        novel = np.where(inside, mapped.novel, np.uint8(NO_CONFIDENCE))
        return cleaned(replace(mapped, ids=mapped.ids * inside, novel=novel), self.classifier.legend, patch_pixels)

    def _with_confidence(self, mapped: MappedWindow) -> MappedWindow:
        """Return a copy that has its confidence by the newest calibration."""
        classifier = self.classifier.calibrated(self.findings.calibration)
        return finished(replace(mapped, confidence=mapped.confidence.copy()), classifier, probabilities=False)


def changed_share(before: Array | None, after: Array | None) -> float | None:
    """Return the share of the pixels that two maps of ids both have, in which they differ. None if there are none."""
    if before is None or after is None:
        return None
    in_both = (before > 0) & (after > 0)
    return float(np.mean(before[in_both] != after[in_both])) if in_both.any() else None


def as_it_is_now(mapped: LandClass, merge: Merge, contents: Contents) -> LandClass:
    """Give a class of a fit's map its present name and colour. One that only the sample's answers have keeps them.

    Classes that have been merged since the fit are still apart on its map, so neither gets the merged name yet.
    """
    present = next((entry for entry in contents.label_file.legend if entry.id == mapped.id), mapped)
    members = set(member_ids(merge, mapped.id))
    trained_ids = {entry.id for entry in merge.trained}
    for merged in contents.settings.merges:
        if trained_ids.intersection(merged.class_ids) == members:
            return replace(present, name=merged.name)
    return replace(present, name=mapped.name) if len(members) > 1 else present


def member_ids(merge: Merge, mapped_id: int) -> list[int]:
    """Return the ids of the trained classes that make up one class of the map."""
    members = zip(merge.trained, merge.indices, strict=True)
    return [entry.id for entry, index in members if merge.legend[index].id == mapped_id]
