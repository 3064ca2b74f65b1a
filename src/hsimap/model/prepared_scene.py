"""A pipeline that has learned all of a scene that needs no labels. It then fits and evaluates, again and again."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import scipy.linalg  # noqa: F401 (`running` limits the threads of only those libraries that are loaded)
from scipy.spatial import KDTree

from hsimap.accuracy.estimate import MapSummary, estimate_accuracy
from hsimap.accuracy.figures import Accuracy
from hsimap.accuracy.folds import CrossValidation, FittedFold, make_folds
from hsimap.accuracy.label_check import LabelCheck, check_labels, check_notes
from hsimap.accuracy.validation import check_fit
from hsimap.core.arrays import Array
from hsimap.core.cube import Cube, read_pixels
from hsimap.core.groups import NEAR_SPACINGS, group_spacing, thin
from hsimap.core.labels import Labels, LibrarySpectra
from hsimap.core.merging import Merge
from hsimap.core.model import Features, Run
from hsimap.core.scene_sample import sample_scene
from hsimap.io.coordinate_systems import pixel_metres
from hsimap.model.classifier import Classifier
from hsimap.model.hold_outs import Trials
from hsimap.model.landmarks import Landmarks
from hsimap.model.library import library_features
from hsimap.model.novelty import Novelty
from hsimap.model.over_parts import LearnerOverParts, ModelOverParts, Observations, parts_seen_by
from hsimap.model.pipeline import Pipeline
from hsimap.model.preprocessing import Preprocessing, normalised, with_brightness
from hsimap.model.scale import KnownScene, on_one_scale

_REMEMBERED_LABELS = 300
_LIBRARY_ALONE = (
    "A library's spectra have no position on the image, so they give no estimate of the accuracy and no confidence."
)


@dataclass(frozen=True)
class Evaluation:
    """What held-out labels say of a classifier, which now has its confidence."""

    classifier: Classifier
    accuracy: Accuracy
    label_check: LabelCheck
    notes: tuple[str, ...]
    folds: tuple[FittedFold, ...] = ()


class PreparedScene:
    """Keeps the scene's statistics, and the features of every pixel that has been a label.

    ``cube`` is the one to map: its parts are on the scale of the one that holds most of the ``labelled`` positions.
    The labels of `fit` and `evaluate` must lie on valid pixels, and have no empty class.
    """

    def __init__(self, pipeline: Pipeline, cube: Cube, run: Run, labelled: Array | None = None) -> None:
        self.pipeline, self.seed, self.notes = pipeline, run.seed, list[str]()
        if pipeline.brightness == "keep" and not cube.reduced:
            cube, self.notes = on_one_scale(cube, labelled, run.seed)
        self.cube, self.spectra = cube, cube.through(lambda part: with_brightness(part, pipeline.brightness))
        self.sample = sample_scene(self.spectra, run.seed)
        reduced = pipeline.reducer.fit(self.spectra, run.seed) if pipeline.reducer else None
        self.notes += reduced.notes if reduced else cube.notes
        self.preprocessing = Preprocessing(
            pipeline.brightness, self.sample.clip, reduced.reduction if reduced else None
        )
        self.seen = parts_seen_by(pipeline.method, cube).through(self.preprocessing)
        sample = sample_scene(self.seen, run.seed) if reduced else self.sample
        self.learner = LearnerOverParts(pipeline.method.prepare(self.seen, sample, run))
        self._known_scene = KnownScene.of("the model's scene", self.sample, cube.bands)
        self._pixels = np.empty(0, np.int64)
        self._features: Observations | None = None
        self._library: tuple[Array, Features] | None = None

    def fit(self, labels: Labels) -> Classifier:
        if self.pipeline.method.whole_scene:
            labels.refuse_library(f"train {self.pipeline.method.name}")
        training = self.cross_validation(labels)
        remembered = thin(labels.classes, labels.groups, _REMEMBERED_LABELS, np.random.default_rng(self.seed))
        spectra = read_pixels(self.spectra, labels.positions[remembered])
        return Classifier(
            method=self.pipeline.method,
            model=self.learner.fit(training.features, training.classes, training.groups).model,
            preprocessing=self.preprocessing,
            bands=self.cube.bands,
            merge=training.merge,
            min_area=self.pipeline.min_area,
            seed=int(self.seed),
            scene=self._known_scene.with_spectra(spectra),
            landmarks=Landmarks.of(self.cube.grid, labels.positions, remembered, spectra) if len(labels) else None,
            pixel_metres=pixel_metres(self.cube.grid),
            novelty=Novelty.learn(self.spectra, self.sample, labels, self._library_spectra(labels), self.seed),
        )

    def evaluate(self, classifier: Classifier, labels: Labels, summary: MapSummary, quick: bool = False) -> Evaluation:
        """Judge the map of the classifier that `fit` made of these labels, by holding some of them out.

        ``quick`` leaves out the plain folds. They take most of the time, and serve the label check, not the estimate.
        """
        if not len(labels):
            return Evaluation(classifier, Accuracy(), LabelCheck(), (_LIBRARY_ALONE,))
        validation, trials = self.cross_validation(labels), Trials(self, classifier, labels, summary).run()
        if (quick or self.pipeline.method.single_fold) and trials:
            folds, held = 1, trials[0].held
        else:
            plain_folds = make_folds(labels, self.seed) if trials else []
            folds, held = len(plain_folds), validation.hold_out(plain_folds, "Cross-validating")
        labels = classifier.merge.labels(labels)
        right = held.predicted == labels.classes[held.pixels]
        ceiling, notes = check_fit(
            ModelOverParts(classifier.model), validation.features, validation.classes, classifier.merge, right
        )
        accuracy, calibration = estimate_accuracy(trials, labels, summary, ceiling) if trials else (Accuracy(), None)
        if not trials:
            notes.append("No polygon or point could be held out, so the confidence is unknown and left as nodata.")
        distances = KDTree(labels.positions).query(summary.positions)[0]
        far_distance = NEAR_SPACINGS * group_spacing(labels.positions, labels.groups)
        accuracy = replace(
            accuracy,
            cross_validated=float(right.mean()) if folds else None,
            folds=folds,
            tested_pixels=len(right),
            tested_groups=len(np.unique(labels.groups[held.pixels])),
            map_distance=float(np.median(distances)),
            far_share=float(np.mean(distances > far_distance)),
            far_distance=far_distance,
        )
        check = check_labels(labels, held, [trial.held for trial in trials], calibration)
        return Evaluation(
            classifier.calibrated(calibration), accuracy, check, (*notes, *check_notes(check)), held.folds
        )

    def cross_validation(self, labels: Labels) -> CrossValidation:
        merge = Merge.of(labels.legend, self.pipeline.merge)
        pixels = self.features_of(labels) if len(labels) else np.empty(0)
        validation = CrossValidation(self.learner, pixels, labels.classes, labels.groups, merge)
        if not (library := labels.library):
            return validation
        rows = np.arange(len(library))
        observed = Observations(len(rows), self.library_features(library), rows, np.zeros_like(rows))
        return validation.with_library(observed, library.classes)

    def library_features(self, library: LibrarySpectra) -> Features:
        if self._library is None or self._library[0] is not library.spectra:
            gathered = library_features(self.learner.learner, self.preprocessing, library.spectra, self.cube.bands)
            self._library = library.spectra, gathered
        return self._library[1]

    def _library_spectra(self, labels: Labels) -> Array:
        """As `spectra` would give them."""
        spectra = labels.library.spectra if labels.library else np.empty((0, len(self.cube.bands)), np.float32)
        return spectra if self.pipeline.brightness == "keep" else normalised(spectra, self.cube.bands)

    def features_of(self, labels: Labels) -> Observations:
        pixels = self.cube.grid.flatten(labels.positions)
        if (new := ~np.isin(pixels, self._pixels)).any():
            gathered = self.learner.gather(self.seen, labels.positions[new])
            self._features = gathered if self._features is None else self._features + gathered
            self._pixels = np.append(self._pixels, pixels[new])
        assert self._features is not None
        order = np.argsort(self._pixels)
        return self._features[order[np.searchsorted(self._pixels, pixels, sorter=order)]]
