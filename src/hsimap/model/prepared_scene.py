"""A pipeline applied to one scene, ready to fit a classifier on any labels and to estimate its accuracy.

All that needs no labels, such as fitting the reducer and the scene's statistics, is done once. So the app can fit
again after every new label, and cross-validation can fit once for each fold, at little cost.
"""

from __future__ import annotations

from copy import copy
from dataclasses import dataclass, replace

import numpy as np
import scipy.linalg  # noqa: F401 (`running` limits the threads of only those libraries that are loaded)
from scipy.spatial import KDTree

from hsimap.accuracy.estimate import MapSummary, estimate_accuracy
from hsimap.accuracy.figures import Accuracy
from hsimap.accuracy.folds import CrossValidation, FittedFold, make_folds
from hsimap.accuracy.label_check import LabelCheck, check_labels, check_notes
from hsimap.accuracy.label_ranking import RankedGroup, groups_to_rank, most_doubtful_first
from hsimap.accuracy.validation import check_fit
from hsimap.core.arrays import Array
from hsimap.core.cube import Cube, read_pixels
from hsimap.core.groups import NEAR_SPACINGS, group_spacing, thin
from hsimap.core.labels import Labels, LibrarySpectra
from hsimap.core.merging import Merge, MergeSource
from hsimap.core.minimum_area import MinimumArea
from hsimap.core.model import ClosedFormLearner, Features, Model, Run, SampleLearner, SimilarityLearner
from hsimap.core.notes import Note
from hsimap.core.scene_sample import sample_scene
from hsimap.io.coordinate_systems import pixel_metres
from hsimap.methods.context.kernel import view_gram
from hsimap.model.classifier import Classifier
from hsimap.model.hold_outs import MatchedHoldOuts
from hsimap.model.landmarks import Landmarks
from hsimap.model.library import library_features
from hsimap.model.novelty import Novelty, principal_components
from hsimap.model.over_parts import LearnerOverParts, ModelOverParts, Observations, parts_seen_by
from hsimap.model.pipeline import Pipeline
from hsimap.model.preprocessing import fit_preprocessing, spectra_with_brightness
from hsimap.model.scale import KnownScene, LineScales

#: How many labelled spectra a classifier keeps, by which it later recognises its scene and that scene's scale.
_REMEMBERED_LABELS = 300
_LIBRARY_ALONE = Note(
    "A library's spectra have no position on the image, so they give no estimate of the accuracy and no confidence."
)
_NOTHING_HELD_OUT = Note("No polygon or point could be held out, so the confidence is unknown and left as nodata.")


@dataclass(frozen=True)
class Evaluation:
    """What holding out labels has shown. The ``classifier`` is calibrated, and ``folds`` has the folds' models."""

    classifier: Classifier
    accuracy: Accuracy
    label_check: LabelCheck
    notes: tuple[Note, ...]
    folds: tuple[FittedFold, ...] = ()


@dataclass(frozen=True)
class _GatheredPixels:
    """The features of some pixels, and the flat index in the scene of each of those pixels."""

    pixels: Array
    observations: Observations

    def at(self, pixels: Array) -> Observations:
        order = np.argsort(self.pixels)
        return self.observations[order[np.searchsorted(self.pixels, pixels, sorter=order)]]


@dataclass(frozen=True)
class _GatheredLibrary:
    spectra: Array
    features: Features


class PreparedScene:
    """A scene on which a pipeline's preprocessing and the label-free part of its method have been fitted.

    The labels of `fit` and `evaluate` must lie on valid pixels, and have no empty class.

    Several threads may share one. Only its two caches of features ever change. Each is an immutable value that a call
    reads once and replaces whole, so the worst outcome of a race is that some features are gathered twice.

    Attributes
    ----------
    cube
        The cube to map. Its flight lines are on the scale of the one that holds most of the ``labelled`` positions.
    spectra, sample
        That cube after the brightness step, and a random sample of it without the adjacent pixels.
    preprocessed
        That cube after all the ``preprocessing``, as the method sees it.
    learner
        The method, prepared on ``preprocessed``.
    notes
        The notes of the preprocessing, and then those of the cube.
    """

    def __init__(self, pipeline: Pipeline, cube: Cube, run: Run, labelled: Array | None = None) -> None:
        fit = fit_preprocessing(cube, pipeline.brightness, pipeline.reducer, run.seed, labelled)
        self.pipeline = pipeline
        self.seed = run.seed
        self.cube = fit.cube
        self.spectra = fit.spectra
        # Only the method needs the sample's adjacent pixels, which take eight times the memory of the rest.
        self.sample = replace(fit.sample, adjacent=fit.sample.adjacent[:, :0].copy())
        self.preprocessing = fit.preprocessing
        self.notes = (*fit.notes, *cube.notes)
        self.preprocessed = parts_seen_by(pipeline.method, self.cube).through(self.preprocessing)
        method_sample = sample_scene(self.preprocessed, run.seed) if pipeline.reducer else fit.sample
        self.learner = LearnerOverParts(pipeline.method.prepare(self.preprocessed, method_sample, run))
        self._known_scene = replace(
            KnownScene.of("the model's scene", self.sample, cube.bands), line_scales=LineScales.of(self.cube, run.seed)
        )
        self._pixel_cache: _GatheredPixels | None = None
        self._library_cache: _GatheredLibrary | None = None

    def finishing_with(self, merge: MergeSource | None, min_area: MinimumArea | None) -> PreparedScene:
        """A copy whose classifiers merge and clean in another way. From here on, each has its own caches."""
        scene = copy(self)
        scene.pipeline = replace(self.pipeline, merge=merge, min_area=min_area)
        return scene

    def for_sample(self, positions: Array) -> PreparedScene:
        """The scene with the learner that suits a random sample at (n, 2) positions. It may be this very one."""
        learner = self.learner.learner
        suited = learner.for_sample(positions) if isinstance(learner, SampleLearner) else learner
        if suited is learner:
            return self
        scene = copy(self)
        scene.learner = LearnerOverParts(suited)
        scene._pixel_cache = None
        scene._library_cache = None
        return scene

    def fit(self, labels: Labels) -> Classifier:
        """Fit a classifier on all the labels. It has no calibration until `evaluate` gives it one."""
        if self.pipeline.method.whole_scene:
            labels.refuse_library(f"train {self.pipeline.method.name}")
        training = self.cross_validation(labels)
        model = self.learner.fit(training.features, training.classes, training.groups).model
        return self.classifier_with(model, labels, training.merge)

    def classifier_with(self, model: Model, labels: Labels, merge: Merge) -> Classifier:
        """Give a model that was fitted on these labels all that it needs to map this scene or another."""
        remembered = thin(labels.classes, labels.groups, _REMEMBERED_LABELS, np.random.default_rng(self.seed))
        spectra = read_pixels(self.spectra, labels.positions[remembered])
        sound_spectra = spectra[
            self.sample.clip.within_limits(spectra)
        ]  # a hot pixel would upset the comparison of scales
        return Classifier(
            method=self.pipeline.method,
            model=model,
            preprocessing=self.preprocessing,
            bands=self.cube.bands,
            merge=merge,
            min_area=self.pipeline.min_area,
            seed=int(self.seed),
            scene=self._known_scene.with_spectra(sound_spectra),
            landmarks=Landmarks.of(self.cube.grid, labels.positions, remembered, spectra) if len(labels) else None,
            pixel_metres=pixel_metres(self.cube.grid),
            novelty=Novelty.learn(self.spectra, self.sample, labels, self._library_spectra(labels), self.seed),
        )

    def evaluate(self, classifier: Classifier, labels: Labels, summary: MapSummary, quick: bool = False) -> Evaluation:
        """Estimate the accuracy of a classifier's map, calibrate its confidence, and check its labels.

        ``classifier`` is what `fit` made of these labels, and ``summary`` describes its map. The estimate comes from
        hold-outs that lie as far from the training labels as the map's pixels do. The label check also uses plain
        cross-validation over the groups. ``quick`` leaves out both, and gives the first hold-out's accuracy for it.
        """
        if not len(labels):
            return Evaluation(classifier, Accuracy(), LabelCheck(), (_LIBRARY_ALONE,))
        validation = self.cross_validation(labels)
        matched_hold_outs = MatchedHoldOuts(self, classifier, labels, summary).run()
        if matched_hold_outs and (quick or self.pipeline.method.single_fold):
            fold_count = 1
            held_out = matched_hold_outs[0].held
        else:
            folds = make_folds(labels, self.seed) if matched_hold_outs else []
            fold_count = len(folds)
            # A fold that holds all of a class, as plots of several classes can, must be fitted without that class.
            keeps_all_classes = all(np.isin(labels.classes[test], labels.classes[train]).all() for train, test in folds)
            if isinstance(self.learner.learner, ClosedFormLearner) and keeps_all_classes:
                held_out = validation.take_out(classifier.model, folds)
            else:
                held_out = validation.hold_out(folds, "Cross-validating")

        labels = classifier.merge.labels(labels)
        is_right = held_out.predicted == labels.classes[held_out.pixels]
        model = ModelOverParts(classifier.model)
        ceiling, notes = check_fit(model, validation.features, validation.classes, classifier.merge, is_right)
        label_check = LabelCheck()
        if matched_hold_outs:
            accuracy, calibration = estimate_accuracy(matched_hold_outs, labels, summary, ceiling)
            if not quick:
                matched = [hold_out.held for hold_out in matched_hold_outs]
                label_check = check_labels(labels, held_out, matched, calibration, self.rank_labels(classifier, labels))
        else:
            accuracy = Accuracy()
            calibration = None
            notes.append(_NOTHING_HELD_OUT)
        accuracy = replace(
            _with_map_distances(accuracy, labels, summary),
            cross_validated=float(is_right.mean()) if fold_count else None,
            folds=fold_count,
            tested_pixels=len(is_right),
            tested_groups=len(np.unique(labels.groups[held_out.pixels])),
        )
        notes += check_notes(label_check)
        return Evaluation(classifier.calibrated(calibration), accuracy, label_check, tuple(notes), held_out.folds)

    def rank_labels(self, classifier: Classifier, labels: Labels) -> list[RankedGroup]:
        """Rank the groups of labels by doubt. They are compared in the method's own terms if it has any."""
        groups = groups_to_rank(labels, self.seed)
        learner = self.learner.learner
        if isinstance(learner, SimilarityLearner):
            gram = learner.group_similarities(classifier.model, self.features_of(labels).once_each(), groups)
        else:
            spectra = self.sample.clip.of(self.spectra)
            components = principal_components(self.sample, self.cube.reduced).of(spectra)
            pixel_components = read_pixels(components, labels.positions)
            gram, _ = view_gram(np.stack([pixel_components[members].mean(axis=0) for members in groups]))
        return most_doubtful_first(labels, groups, gram)

    def cross_validation(self, labels: Labels) -> CrossValidation:
        """Collect the features, classes and groups of the labelled pixels, followed by those of any library."""
        merge = Merge.of(labels.legend, self.pipeline.merge)
        features = self.features_of(labels) if len(labels) else np.empty(0)
        validation = CrossValidation(self.learner, features, labels.classes, labels.groups, merge)
        library = labels.library
        if not library:
            return validation
        rows = np.arange(len(library))
        observations = Observations(len(rows), self.library_features(library), pixels=rows, parts=np.zeros_like(rows))
        return validation.with_library(observations, library.classes)

    def features_of(self, labels: Labels) -> Observations:
        """Return the features of the labelled pixels. Only those of pixels that were never labelled are gathered."""
        pixels = self.cube.grid.flatten(labels.positions)
        cache = self._pixel_cache
        if cache is None:
            cache = _GatheredPixels(pixels, self.learner.gather(self.preprocessed, labels.positions))
        is_new = ~np.isin(pixels, cache.pixels)
        if is_new.any():
            gathered = self.learner.gather(self.preprocessed, labels.positions[is_new])
            cache = _GatheredPixels(np.append(cache.pixels, pixels[is_new]), cache.observations + gathered)
        self._pixel_cache = cache
        return cache.at(pixels)

    def library_features(self, library: LibrarySpectra) -> Features:
        """Return the features of a library's spectra. Those of the latest library are kept."""
        cache = self._library_cache
        if cache is None or cache.spectra is not library.spectra:
            features = library_features(self.learner.learner, self.preprocessing, library.spectra, self.cube.bands)
            cache = _GatheredLibrary(library.spectra, features)
            self._library_cache = cache
        return cache.features

    def _library_spectra(self, labels: Labels) -> Array:
        """Return the (n, bands) spectra of the labels' library after the brightness step. Without one, n is 0."""
        spectra = labels.library.spectra if labels.library else np.empty((0, len(self.cube.bands)), np.float32)
        return spectra_with_brightness(spectra, self.cube.bands, self.pipeline.brightness)


def _with_map_distances(accuracy: Accuracy, labels: Labels, summary: MapSummary) -> Accuracy:
    """Add how far, in pixels, the map lies from its nearest labels, and the share of it that lies far from all."""
    distances, _ = KDTree(labels.positions).query(summary.positions)
    on_ground = labels.grid.to_ground(labels.positions)  # plots that lie side by side may be kilometres apart
    ground_distances, _ = KDTree(on_ground).query(labels.grid.to_ground(summary.positions))
    far_distance = NEAR_SPACINGS * group_spacing(on_ground, labels.groups)
    return replace(
        accuracy,
        map_distance=float(np.median(distances)),
        far_share=float(np.mean(ground_distances > far_distance)),
        far_distance=far_distance,
    )
