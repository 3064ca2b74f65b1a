"""A fitted pipeline, which gives class scores to a window of a cube, or to pixels whose features are at hand."""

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
from hsimap.core.model import Method, Model, RemarkingModel
from hsimap.core.scores import NO_CONFIDENCE, more_confident
from hsimap.methods.choosing import settings_of
from hsimap.model.landmarks import Landmarks
from hsimap.model.novelty import Novelty
from hsimap.model.over_parts import Observations, parts_seen_by
from hsimap.model.preprocessing import Preprocessing, spectra_with_brightness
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
    remark: str = ""


@dataclass(frozen=True)
class ScoredWindow:
    """A window's class scores, and the two other things that are found while its spectra are in memory.

    Attributes
    ----------
    scores
        The scores of the merged classes, (rows, columns, classes), with NaN at nodata.
    novel
        1 where the spectrum lies outside the area of applicability, 0 inside, and 255 where that is not known.
    colours
        The values of the three bands that pictures show, (rows, columns, 3).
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
            settings={key: _for_json(value) for key, value in settings_of(self.method).items()},
            reducer=reduction.describe() if reduction else None,
            brightness=self.preprocessing.brightness,
            seed=self.seed,
            merged=self.merge.members,
            min_area=str(self.min_area) if self.min_area else None,
            remark=self.model.remark if isinstance(self.model, RemarkingModel) else "",
        )

    def score_window(self, cube: Cube, window: Window) -> ScoredWindow:
        """Score a window of a cube that has the classifier's bands and scale.

        Where flight lines overlap, a pixel gets the scores and the novelty of the line with the widest margin between
        the best two classes, and the colours of the first line.
        """
        cube = parts_seen_by(self.method, cube)
        overlaps = cube.parts_within(window)
        if len(overlaps) == 1:
            part, overlap = overlaps[0]
            if overlap == window:
                return self._score_part(cube.placed(part), window.within(part.extent))
        scores = np.full((*window.shape, len(self.legend)), np.nan, np.float32)
        novel = np.full(window.shape, NO_CONFIDENCE, np.uint8)
        colours = np.full((*window.shape, 3), np.nan, np.float32)
        for part, overlap in overlaps:
            scored = self._score_part(cube.placed(part), overlap.within(part.extent))
            here = overlap.within(window).slices
            is_better = more_confident(scored.scores, scores[here])
            scores[here][is_better] = scored.scores[is_better]
            novel[here][is_better] = scored.novel[is_better]
            np.copyto(colours[here], scored.colours, where=np.isnan(colours[here]))
        return ScoredWindow(scores, novel, colours)

    def _score_part(self, cube: Cube, window: Window) -> ScoredWindow:
        recording = _RecordingCube(cube, window, self)
        scores = self.model.score_window(self.preprocessing(recording), window)
        recording.read_the_rest()
        return ScoredWindow(self.merge.scores(scores), recording.novel, recording.colours)

    def score_observations(self, observations: Observations, components: Array) -> tuple[Array, Array]:
        """Return what `score_window` would for some pixels: their (pixels, classes) scores, and which are novel.

        ``components`` holds, for each row of the observations, its spectrum on the scene's `principal_components`.
        """
        scores, rows = observations.most_confident(self.merge.scores(self.model.score(observations.features)))
        if self.novelty is None:
            return scores, np.full(len(scores), NO_CONFIDENCE, np.uint8)
        return scores, self.novelty.of_components(components)[rows]

    def calibration_on(self, cube: Cube) -> Calibration | None:
        """Return the calibration that holds for a cube.

        No pixel of another scene lies in the same fields as the labels. So there only the first curve applies, which
        comes from holding out whole groups of labels.
        """
        is_training_scene = cube.corner is not None
        if self.calibration is None or is_training_scene:
            return self.calibration
        return replace(self.calibration, curves=self.calibration.curves[:1])

    def calibrated(self, calibration: Calibration | None) -> Classifier:
        return replace(self, calibration=calibration)


def _for_json(setting: object) -> object:
    """Return a setting as it is if JSON can hold it, and otherwise its ``repr``."""
    is_finite_float = isinstance(setting, float) and np.isfinite(setting)
    return setting if is_finite_float or isinstance(setting, int | str | None) else repr(setting)


class _RecordingCube(CubeView):
    """Passes on a cube unchanged, and records a window's colours and novel pixels from the strips that are read.

    A tile with all its bands is too large to hold, and reading it a second time would add a third to the time.
    """

    def __init__(self, source: Cube, window: Window, classifier: Classifier) -> None:
        super().__init__(source)
        self.colours = np.empty((*window.shape, 3), np.float32)
        self.novel = np.full(window.shape, NO_CONFIDENCE, np.uint8)
        self._window = window
        self._classifier = classifier
        self._colour_bands = colour_bands(source.bands)
        self._is_recorded = np.zeros(window.shape, bool)

    def read(self, window: Window | None = None) -> Array:
        window = window or self.grid.window
        values = self.source.read(window)
        overlap = window.overlap(self._window)
        if overlap and not self._has_recorded(overlap):
            self._record(values, window, overlap)
        return values

    def read_the_rest(self) -> None:
        """Read and record the strips of the window that the model did not read."""
        for strip in self.strips(self._window):
            if not self._has_recorded(strip):
                self.read(strip)

    def _has_recorded(self, window: Window) -> bool:
        return bool(self._is_recorded[window.within(self._window).slices].all())

    def _record(self, values: Array, window: Window, overlap: Window) -> None:
        """Record the pixels of ``overlap`` from the ``values`` that were read for ``window``."""
        here = overlap.within(self._window).slices
        rows, columns = overlap.within(window).slices
        self.colours[here] = values[rows, columns, self._colour_bands]
        self._is_recorded[here] = True
        novelty = self._classifier.novelty
        if novelty:
            spectra = values[rows].reshape(-1, values.shape[2])  # whole rows, which need no copy
            spectra = spectra_with_brightness(spectra, self.bands, self._classifier.preprocessing.brightness)
            self.novel[here] = novelty(spectra).reshape(-1, values.shape[1])[:, columns]
