"""A fitted pipeline, and the class scores that it gives a window of a cube."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from hsimap.accuracy.calibration import Calibration
from hsimap.core.arrays import Array
from hsimap.core.cube import Bands, Cube, CubeView
from hsimap.core.grid import Window
from hsimap.core.labels import Legend
from hsimap.core.lattice import colour_bands
from hsimap.core.merging import Merge
from hsimap.core.minimum_area import MinimumArea
from hsimap.core.model import Method, Model
from hsimap.core.scores import NO_CONFIDENCE, more_confident
from hsimap.methods.choosing import settings_of
from hsimap.model.landmarks import Landmarks
from hsimap.model.novelty import Novelty
from hsimap.model.over_parts import parts_seen_by
from hsimap.model.preprocessing import Preprocessing, normalised
from hsimap.model.scale import KnownScene


@dataclass(frozen=True)
class Description:
    """A classifier in plain values, as ``report.json`` holds them. ``reducer`` has ``name``, ``dims``, ``settings``."""

    method: str
    about: str
    settings: dict[str, object]
    reducer: dict[str, object] | None
    brightness: str
    seed: int
    merged: dict[str, list[str]] = field(default_factory=dict)
    min_area: str | None = None


@dataclass(frozen=True)
class ScoredWindow:
    """All that one reading of a window gives.

    Attributes
    ----------
    scores
        (rows, columns, classes), NaN at nodata.
    novel
        1 where the spectrum lies outside the area of applicability, 0 inside, and 255 where that is not known.
    colours
        The values of the three bands that pictures show.
    """

    scores: Array
    novel: Array
    colours: Array


@dataclass(frozen=True, kw_only=True, repr=False)
class Classifier:
    """A fitted model with all that is needed to use it on another day: what ``model.hsimap`` holds.

    `open_model` returns one, a `Result` has one as ``classifier``, and `predict` takes it.

    Attributes
    ----------
    legend
        The classes that it maps, each with its ``id``, ``name`` and ``colour``.
    bands
        Those that it needs, with their ``wavelengths_nm`` if the cube had any.
    pixel_metres
        The pixel size of the scene that it was fitted on, or None without a CRS.
    description
        The ``method`` by name, its ``settings``, the ``reducer``, ``brightness`` and ``seed``, the members of the
        ``merged`` classes, and the ``min_area``.

    Examples
    --------
    >>> import hsimap
    >>> labels = np.zeros((145, 145), int)
    >>> labels[10, 10], labels[120, 100] = 1, 2
    >>> hsimap.classify("indian-pines", labels, "pca:5+svm").classifier
    <Classifier pca:5+svm: 2 classes from 200 bands>
    """

    method: Method
    model: Model
    preprocessing: Preprocessing
    bands: Bands
    merge: Merge
    min_area: MinimumArea | None = None
    seed: int
    scene: KnownScene
    landmarks: Landmarks | None
    pixel_metres: float | None
    novelty: Novelty | None
    calibration: Calibration | None = None

    def __repr__(self) -> str:
        reduction = self.preprocessing.reduction
        steps = f"{reduction.name}:{reduction.size}+{self.method.name}" if reduction else self.method.name
        return f"<Classifier {steps}: {len(self.legend)} classes from {len(self.bands)} bands>"

    @property
    def legend(self) -> Legend:
        return self.merge.legend

    @property
    def description(self) -> Description:
        reduction = self.preprocessing.reduction
        return Description(
            method=self.method.name,
            about=self.method.about,
            settings={
                key: value if isinstance(value, int | str | None) or _is_finite_float(value) else repr(value)
                for key, value in settings_of(self.method).items()
            },
            reducer=reduction.describe() if reduction else None,
            brightness=self.preprocessing.brightness,
            seed=self.seed,
            merged=self.merge.members,
            min_area=str(self.min_area) if self.min_area else None,
        )

    def score_window(self, cube: Cube, window: Window) -> ScoredWindow:
        """Score a window of a cube that has the classifier's bands and scale."""
        cube = parts_seen_by(self.method, cube)
        overlaps = cube.parts_within(window)
        if [overlap for _, overlap in overlaps] == [window]:
            return self._score_part(cube.placed(overlaps[0][0]), window.within(overlaps[0][0].extent))
        scores, colours = (np.full((*window.shape, size), np.nan, np.float32) for size in (len(self.legend), 3))
        novel = np.full(window.shape, NO_CONFIDENCE, np.uint8)
        for part, overlap in overlaps:
            scored, here = (
                self._score_part(cube.placed(part), overlap.within(part.extent)),
                overlap.within(window).slices,
            )
            better = more_confident(scored.scores, scores[here])
            scores[here][better], novel[here][better] = scored.scores[better], scored.novel[better]
            np.copyto(colours[here], scored.colours, where=np.isnan(colours[here]))
        return ScoredWindow(scores, novel, colours)

    def _score_part(self, cube: Cube, window: Window) -> ScoredWindow:
        reading = _SharedReading(cube, window, self)
        scores = self.model.score_window(self.preprocessing(reading), window)
        reading.finish()
        return ScoredWindow(self.merge.scores(scores), reading.novel, reading.colours)

    def calibration_on(self, cube: Cube) -> Calibration | None:
        """No part of another scene lies in the labelled fields, so there only the cautious curve holds."""
        if self.calibration is None or cube.corner is not None:
            return self.calibration
        return replace(self.calibration, curves=self.calibration.curves[:1])

    def calibrated(self, calibration: Calibration | None) -> Classifier:
        return replace(self, calibration=calibration)


def _is_finite_float(value: object) -> bool:
    return isinstance(value, float) and bool(np.isfinite(value))


class _SharedReading(CubeView):
    """Takes a window's colours and novel pixels from the strips that the model reads.

    A tile with all its bands is too large to hold, and reading it twice would add a third to the time.
    """

    def __init__(self, source: Cube, window: Window, classifier: Classifier) -> None:
        super().__init__(source)
        self._window, self._classifier = window, classifier
        self.colours = np.empty((*window.shape, 3), np.float32)
        self.novel = np.full(window.shape, NO_CONFIDENCE, np.uint8)
        self._seen, self._colour_bands = np.zeros(window.shape, bool), colour_bands(source.bands)

    def read(self, window: Window | None = None) -> Array:
        window = window or self.grid.window
        values, overlap = self.source.read(window), window.overlap(self._window)
        if overlap and not self._seen[here := overlap.within(self._window).slices].all():
            rows, columns = overlap.within(window).slices
            self.colours[here], self._seen[here] = values[rows, columns, self._colour_bands], True
            if novelty := self._classifier.novelty:  # on whole rows, which need no copy
                spectra = values[rows].reshape(-1, values.shape[2])
                if self._classifier.preprocessing.brightness != "keep":
                    spectra = normalised(spectra, self.bands)
                self.novel[here] = novelty(spectra).reshape(-1, values.shape[1])[:, columns]
        return values

    def finish(self) -> None:
        """Read what the model did not."""
        for strip in self.strips(self._window):
            if not self._seen[strip.within(self._window).slices].all():
                self.read(strip)
