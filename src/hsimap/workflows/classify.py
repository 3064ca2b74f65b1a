"""The main job: fit a classifier to the labels, map the scene with it, and find out how accurate that map is."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from hsimap.accuracy.figures import Accuracy
from hsimap.accuracy.independent_labels import testing_labels
from hsimap.accuracy.usable_labels import subsample_labels, training_labels
from hsimap.accuracy.validation import by_test_labels, estimate_notes, nearest_label_accuracy, weak_map_cautions
from hsimap.areas.assess import Assessment, assess
from hsimap.core.labels import Labels
from hsimap.core.merging import Merge, MergeSource
from hsimap.core.messages import Option, listing
from hsimap.core.minimum_area import MinimumArea
from hsimap.core.model import Run
from hsimap.core.notes import Note, by_level, caution
from hsimap.core.parallel import Progress, running
from hsimap.io.cubes import CubeSource
from hsimap.io.labels.opening import LabelSource, open_labels
from hsimap.io.mosaics import open_mosaic
from hsimap.io.user_masks import MaskSource, open_area
from hsimap.io.zone_files import ZoneSource, open_zones
from hsimap.mapping.cleaning import min_patch_pixels
from hsimap.mapping.tiles import check_tile, finished, map_scene, summarise_map
from hsimap.model.importance import band_importance
from hsimap.model.library import on_shared_bands
from hsimap.model.line_left_out import with_line_left_out
from hsimap.model.pipeline import make_pipeline
from hsimap.model.prepared_scene import PreparedScene
from hsimap.results.class_table import with_accuracies
from hsimap.results.provenance import InputNames, Provenance
from hsimap.results.result import Result, with_assessment, with_figure_notes, with_zones
from hsimap.workflows.new_result import new_result


def classify(
    cube: CubeSource | Sequence[CubeSource],
    labels: LabelSource,
    method: Any = "context",
    *,
    settings: Mapping[str, object] | None = None,
    reduce: Any = None,
    field: str | None = None,
    test: LabelSource | None = None,
    area: MaskSource | None = None,
    merge: MergeSource | None = None,
    min_area: str | None = None,
    probabilities: bool = False,
    zones: ZoneSource | None = None,
    zone_field: str | None = None,
    title: str | None = None,
    seed: int = 0,
    device: str = "auto",
    checkpoints: str | Path | None = None,
    threads: int | None = None,
    tile: int | None = None,
    progress: Progress | None = None,
) -> Result:
    """Fit a classifier, map the scene, and estimate the accuracy of the whole map.

    Parameters
    ----------
    cube, labels
        What `open_cube` and `open_labels` return, or anything that they take. A list of cubes gives one mosaic.
    method
        Whatever `compare` takes: a name such as ``context``, ``sdln-lite`` or ``svm``; text such as
        ``pca:5+svm@c=10``; a scikit-learn classifier; a `PatchNet`; or an object with our protocol.
    settings
        The method's, by name. Any method takes ``brightness``: ``normalise`` removes differences in illumination.
    reduce
        ``NAME``, ``NAME:DIMS`` or one of our transformers, such as ``glms:20`` or ``GLMS(20)``. The method then sees
        those features in place of the bands. The reducer's settings go in ``settings`` as ``reduce.KEY``.
    field
        The class column, where ``labels`` or ``test`` is the path of a vector file.
    test
        Independent labels on which to assess the map, in place of the estimate. They change neither the map nor its
        confidence. A filled-in `sample` also gives the corrected areas, as in `assess`.
    area
        Polygons, or a raster that is not 0, inside which to map. Labels outside still train.
    merge
        The classes that make up each merged one, as in ``{"broadleaf": ["oak", "beech"]}``. The model learns them
        apart. The map and its figures show the merged class.
    min_area
        The minimum mapping unit, such as ``"0.5ha"``, ``"500m2"`` or ``"9px"``. A smaller patch goes to a neighbour.
    probabilities
        Whether the result is to have each class's probability.
    zones, zone_field
        Polygons, such as districts, in each of which to count the classes; and the column that names them.
    title
        That of the report and of the printed map. By default it names the cube.
    seed
        Seeds every random choice. The same seed gives the same result.
    device, checkpoints
        For the networks: ``auto``, ``cpu``, ``cuda`` or ``mps``, and a folder from which a stopped run resumes.
    threads, tile
        The cores to use (all by default) and the side of a tile (up to 600 pixels).
    progress
        Called with the name of a step, the items done and their total.

    Returns
    -------
    Result
        The map, its confidence and its accuracy. Nothing is written until you call its ``save``.

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> cube = rng.normal(5, 0.1, (20, 30, 8))
    >>> cube[:, 15:, :4] += 1
    >>> labels = np.zeros((20, 30), int)
    >>> labels[::5, 3], labels[::5, 26] = 1, 2
    >>> result = classify(cube, labels)
    >>> result.map[0, [0, -1]].tolist(), result.accuracy.cross_validated, result.accuracy.overall > 0.9
    ([1, 2], 1.0, True)
    """
    pipeline = replace(make_pipeline(method, reduce, settings), merge=merge, min_area=MinimumArea.parse(min_area))
    check_tile(tile)
    run = Run(seed, device, Path(checkpoints).expanduser() if checkpoints else None)
    with running(threads, progress):
        # Open and check every input first, so that a faulty one is refused before any long work.
        cube = open_mosaic(cube)
        all_labels = open_labels(labels, cube, field)
        study_area = open_area(area, cube)
        zoning = open_zones(zones, zone_field, cube.name, cube.grid)
        usable = training_labels(all_labels, cube)
        merging = Merge.of(usable.legend, merge)
        min_patch_pixels(pipeline.min_area, cube.grid)  # hectares are refused for a cube without a CRS
        all_tests = fair_tests = None
        if test is not None:
            all_tests = open_labels(test, cube, field)
            fair_tests = testing_labels(
                merging.labels(all_tests), merging.labels(all_labels), merging.legend, cube, study_area.inside
            )

        # Fit and map. A spectral library may cover only some of the bands, and very many labels are thinned.
        cube, usable = on_shared_bands(cube, usable, seed)
        training = subsample_labels(usable, seed)
        scene = PreparedScene(pipeline, cube, run, usable.positions)
        classifier = scene.fit(training)
        mapped = map_scene(classifier, scene.cube, tile, study_area.inside, probabilities=probabilities)

        # Hold labels out to estimate the accuracy. That also calibrates the confidence, which finishes the map.
        evaluation = scene.evaluate(classifier, training, summarise_map(mapped, classifier.legend, seed))
        mapped = finished(mapped, evaluation.classifier, probabilities)
        labels_as_mapped = merging.labels(usable)
        result = new_result(
            mapped,
            scene.cube,
            evaluation.classifier,
            study_area,
            provenance=_provenance(training, fair_tests),
            notes=[*training.notes, *scene.notes],
            labels=labels_as_mapped,
            probabilities=probabilities,
        )

        # Test labels replace the estimate. A random sample does so at the end, through `assess`.
        accuracy = evaluation.accuracy
        accuracy_notes = []
        if fair_tests is None:
            accuracy_notes = estimate_notes(accuracy, training, merging)
        elif not fair_tests.is_sample:
            accuracy, accuracy_notes = by_test_labels(result.map, labels_as_mapped, fair_tests, accuracy, seed)
        accuracy, line_notes = with_line_left_out(accuracy, scene, training, merging)
        result = _with_accuracy(result, accuracy, [*evaluation.notes, *accuracy_notes, *line_notes])
        importance = band_importance(scene, training, evaluation.folds, merging)

    result = with_zones(result, zoning)
    result = with_figure_notes(result, _missing_class_notes(result))
    if all_tests and fair_tests and fair_tests.is_sample:
        assessment = assess(result, all_tests, zones=zones, zone_field=zone_field)
        result = _with_sample(result, assessment, baseline=nearest_label_accuracy(labels_as_mapped, fair_tests))

    unused_features, unused_pixels = _count_unused(usable)
    return replace(
        result,
        title=title,
        importance=importance,
        label_check=evaluation.label_check,
        unused_features=unused_features,
        unused_pixels=unused_pixels + len(usable) - len(training),
        feature_problems=(*usable.feature_problems(), *(fair_tests.feature_problems() if fair_tests else ())),
    )


def _provenance(training: Labels, test: Labels | None) -> Provenance:
    return Provenance(
        made_by="classify",
        inputs=InputNames(labels=training.name, field=training.field, test=test.name if test else None),
        training_pixels=training.positions,
        lists_all_training=True,
        files=(*training.files, *(test.files if test else ())),
    )


def _with_accuracy(result: Result, accuracy: Accuracy, notes: list[Note]) -> Result:
    """Give a result its accuracy. The notes on that come before its other notes."""
    return replace(
        result,
        accuracy=accuracy,
        classes=with_accuracies(result.classes, accuracy),
        notes=by_level([*notes, *result.notes]),
        notes_on_figures=tuple(notes),
    )


def _with_sample(result: Result, assessment: Assessment, baseline: float | None) -> Result:
    """Give a result what a sample measured, and what the nearest-label ``baseline`` scores on that sample."""
    if not assessment.has_intervals:  # the estimate stays, and the assessment's notes say why
        return with_figure_notes(result, list(assessment.notes))
    result = with_assessment(result, assessment)
    result = replace(result, accuracy=replace(result.accuracy, position_only=baseline))
    return with_figure_notes(result, weak_map_cautions(result.accuracy))


def _count_unused(labels: Labels) -> tuple[int, int]:
    """Count the polygons and points that gave no training pixel, and the pixels that the other ones lost."""
    unused_features = [
        feature
        for feature in labels.feature_problems()
        if not feature.pixels_used and "no class" not in feature.problems
    ]
    # ``losses`` lists the labelled pixels that were dropped, by the reason. Those of unused features count only once.
    lost_pixels = sum(len(pixels) for _, pixels in labels.losses)
    reasons = {reason for reason, _ in labels.losses}
    lost_with_their_feature = sum(
        feature.problems.get(reason) or 0 for feature in unused_features for reason in reasons
    )
    return len(unused_features), max(lost_pixels - lost_with_their_feature, 0)


def _missing_class_notes(result: Result) -> list[Note]:
    """Caution about the classes that have labels, but that no pixel of the map shows."""
    missing = [entry.name for entry in result.classes if not entry.mapped_pixels]
    if not missing:
        return []
    if result.classifier.min_area:
        remedy = "If they only occur in small patches, lower {min_area}."
    elif result.provenance.inputs.area:
        remedy = ""  # they may well lie outside the area
    else:
        remedy = "Give each more labels."
    finding = "Labelled, but nowhere on the map: {classes}."
    return [caution(finding, remedy, classes=listing(missing), min_area=Option("min_area"))]
