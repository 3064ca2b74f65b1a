"""The app's map from one fit. It is computed only for the overview, and for the windows that the page asks for."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from hsimap.accuracy.calibration import Calibration
from hsimap.accuracy.figures import Accuracy
from hsimap.accuracy.label_check import LabelCheck
from hsimap.app.overview import Overview
from hsimap.core.arrays import Array
from hsimap.core.cube import Cube
from hsimap.core.grid import Window
from hsimap.core.labels import Labels
from hsimap.mapping.mapped_window import MappedWindow
from hsimap.mapping.tiles import map_window, summarise_map, with_confidence
from hsimap.model.classifier import Classifier
from hsimap.model.prepared_scene import Evaluation, PreparedScene

#: How many windows at full resolution are kept besides the newest.
_KEPT_WINDOWS = 32


class FittedMap:
    """A classifier, the labels that trained it, and what is known of its map so far.

    Attributes
    ----------
    changed
        The share of the overview that differs from the ``earlier`` map. None until `compare` has found it.
    accuracy, label_check
        None until `evaluate` has found them.
    calibration
        That of the earlier map until this one has its own, so that the confidence does not blink with every edit. A map
        that has learned from the sample has its own from the start.
    problem
        Why the evaluation failed, if it did.
    """

    def __init__(
        self, classifier: Classifier, labels: Labels, cube: Cube, overview: Overview, earlier: FittedMap | None
    ) -> None:
        self.classifier = classifier
        self.labels = labels
        self.changed: float | None = None
        self.accuracy: Accuracy | None = None
        self.label_check: LabelCheck | None = None
        self.calibration: Calibration | None = classifier.calibration or (earlier.calibration if earlier else None)
        self.problem = ""
        self._cube = cube
        self._overview = overview
        self._earlier_ids: Array | None = earlier._last_shown_ids() if earlier else None
        self._lock = threading.Lock()  # for the three below
        self._lattice = overview.empty_map()
        self._blocks_done = 0
        self._windows: dict[Window, MappedWindow] = {}

    def lattice(self) -> MappedWindow:
        """Map the overview's lattice, as far as that has been read. The map has margins, and no confidence yet."""
        with self._lock:
            self._blocks_done = self._overview.fill_in(self._lattice, self.classifier, self._blocks_done)
            return replace(self._lattice, ids=self._lattice.ids.copy())

    def window(self, window: Window) -> MappedWindow:
        """Map a window at full resolution. The map has margins, and no confidence yet."""
        with self._lock:
            if window not in self._windows:
                if len(self._windows) > _KEPT_WINDOWS:
                    oldest = next(iter(self._windows))
                    del self._windows[oldest]
                self._windows[window] = map_window(self.classifier, self._cube, window)
            return self._windows[window]

    def with_confidence(self, mapped: MappedWindow) -> MappedWindow:
        """Return a copy of what `lattice` or `window` gave, with its confidence by the newest calibration."""
        return with_confidence(replace(mapped, confidence=mapped.confidence.copy()), self.calibration)

    def compare(self) -> None:
        """Find ``changed``."""
        mapped = self.lattice()
        if self._earlier_ids is not None:
            in_both = (mapped.ids > 0) & (self._earlier_ids > 0)
            if in_both.any():
                self.changed = float(np.mean(mapped.ids[in_both] != self._earlier_ids[in_both]))

    def evaluate(self, scene: PreparedScene) -> Iterator[None]:
        """Estimate the accuracy, and then check the labels, which is slower. That is for a map of the labels alone.

        It yields between those steps, so that the caller can show what is new, or stop if the labels have changed.
        """
        summary = summarise_map(self.lattice(), self.classifier.legend, scene.seed)
        summary = replace(summary, positions=summary.positions * self._overview.step)  # from the lattice to the scene
        self._take_figures(scene.evaluate(self.classifier, self.labels, summary, quick=True))
        yield
        if self.label_check is None:
            evaluation = scene.evaluate(self.classifier, self.labels, summary)
            self._take_figures(evaluation)
            self.label_check = evaluation.label_check

    def _take_figures(self, evaluation: Evaluation) -> None:
        self.calibration = evaluation.classifier.calibration
        self.accuracy = evaluation.accuracy

    def _last_shown_ids(self) -> Array | None:
        """Return this map's overview. If it was replaced before anyone saw it, return that of the map before it."""
        return self._lattice.ids if self._blocks_done else self._earlier_ids
