"""The main job: fit a classifier to the labels, map the scene with it, and find out how accurate that map is."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hsimap.accuracy.usable_labels import subsample_labels
from hsimap.accuracy.validation import by_test_labels, estimate_notes, nearest_label_accuracy, weak_map_cautions
from hsimap.core.errors import InputError
from hsimap.core.labels import Labels
from hsimap.core.merging import MergeSource
from hsimap.core.messages import Command, Option, listing
from hsimap.core.minimum_area import MinimumArea
from hsimap.core.model import Run
from hsimap.core.notes import Note, by_level, caution
from hsimap.core.parallel import Progress, running
from hsimap.io.cubes import CubeSource
from hsimap.io.given_bands import RgbSource
from hsimap.io.given_colours import ColourSource
from hsimap.io.labels.opening import LabelSource
from hsimap.io.mosaics import open_mosaic
from hsimap.io.user_masks import MaskSource
from hsimap.io.zone_files import ZoneSource, open_zones
from hsimap.mapping.cleaning import min_patch_pixels
from hsimap.mapping.held_out_cleaning import cleaned_held_out_classes
from hsimap.mapping.mapped_window import MappedWindow
from hsimap.mapping.tiles import check_tile, finished, map_scene, summarise_map
from hsimap.model.classifier import Classifier
from hsimap.model.importance import band_importance
from hsimap.model.library import on_shared_bands
from hsimap.model.line_left_out import with_line_left_out
from hsimap.model.pipeline import make_pipeline
from hsimap.model.prepared_scene import PreparedScene
from hsimap.model.sample_training import train_on_sample, with_few_pixels_per_polygon
from hsimap.parcels.accuracy import with_accuracy_by_polygon
from hsimap.results.class_table import with_accuracies
from hsimap.results.provenance import Provenance, TrainedSample
from hsimap.results.result import Result, with_assessment, with_figure_notes, with_zones
from hsimap.workflows.classify_inputs import ClassifyInputs, open_inputs
from hsimap.workflows.new_result import new_result

if TYPE_CHECKING:
    from hsimap.areas.assess import Assessment


def classify(
    cube: CubeSource | Sequence[CubeSource],
    labels: LabelSource,
    method: Any = "context",
    *,
    settings: Mapping[str, object] | None = None,
    reduce: Any = None,
    field: str | None = None,
    sample: LabelSource | None = None,
    test: LabelSource | None = None,
    area: MaskSource | None = None,
    merge: MergeSource | None = None,
    min_area: str | None = None,
    probabilities: bool = False,
    zones: ZoneSource | None = None,
    zone_field: str | None = None,
    colours: ColourSource | None = None,
    rgb: RgbSource | None = None,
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
    sample
        A filled-in random sample, which `sample` drew on an earlier map of this cube. Its answers train the map, and
        still measure it: each point is judged by a model that has not seen it. The result then has a measured
        ``accuracy`` and corrected ``areas``.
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
    colours
        Those of any classes, as in ``{"water": "#1f78b4"}``. They overrule the labels' style. Other classes get
        colours that suit their names, and that colour-blind readers can tell apart.
    rgb
        The three bands that pictures show as red, green and blue: numbers from 1, as in ``drop_bands``, or
        wavelengths such as ``"660,560,480nm"``. They do not affect the map.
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
    if sample is not None and test is not None:
        raise InputError(
            "Give either {sample} or {test}. To test a map that a sample trained, give it to {assess} afterwards.",
            sample=Option("sample"),
            test=Option("test"),
            assess=Command("assess"),
        )
    with running(threads, progress):
        # Open and check every input first, so that a faulty one is refused before any long work.
        cube = open_mosaic(cube)
        inputs = open_inputs(cube, labels, field, sample, test, area, merge, colours, rgb)
        zoning = open_zones(zones, zone_field, cube.name, cube.grid)
        min_patch_pixels(pipeline.min_area, cube.grid)  # hectares are refused for a cube without a CRS

        # A spectral library may cover only some of the bands, and then the others are left out.
        cube, usable_labels = on_shared_bands(cube, inputs.labels, seed)
        inputs = replace(inputs, labels=usable_labels)
        scene = PreparedScene(pipeline, cube, run, usable_labels.positions)
        if inputs.sample is None:
            result = _map_from_labels(scene, inputs, tile, probabilities)
        else:
            result = _map_with_sample(scene, inputs, tile, probabilities)

        result = with_zones(result, zoning)
        result = with_figure_notes(result, _missing_class_notes(result))

        # A random sample measures the map through `assess`, whether it was given as ``sample`` or as ``test``.
        if inputs.measuring_sample is not None:
            from hsimap.areas.assess import assess  # only here, since most runs have no sample

            assessment = assess(result, inputs.measuring_sample, zones=zones, zone_field=zone_field)
            result = _with_measured_figures(result, assessment, inputs)
    return replace(result, title=title)


def _map_from_labels(scene: PreparedScene, inputs: ClassifyInputs, tile: int | None, probabilities: bool) -> Result:
    """Fit and map. The accuracy is that on any test labels, or else it is estimated by holding training labels out."""
    seed = scene.seed
    training = subsample_labels(inputs.labels, seed)
    classifier = scene.fit(training)
    mapped = map_scene(classifier, scene.cube, tile, inputs.area.inside, probabilities=probabilities)

    # The hold-outs need to know the map. They also calibrate its confidence, which is why it is finished only now.
    evaluation = scene.evaluate(classifier, training, summarise_map(mapped, classifier.legend, seed))
    mapped = finished(mapped, evaluation.classifier, probabilities)
    result = _new_result(mapped, scene, evaluation.classifier, inputs, training, probabilities)

    accuracy = evaluation.accuracy
    if inputs.test is None:
        notes = estimate_notes(accuracy, training, inputs.merge)
    elif inputs.test.is_sample:
        notes = []  # `assess` will replace the estimate
    else:
        merged_labels = inputs.merge.labels(inputs.labels)
        accuracy, notes = by_test_labels(result.map, merged_labels, inputs.test, evaluation.accuracy, seed)
        accuracy = with_accuracy_by_polygon(accuracy, result.map, inputs.test)
    # A mosaic also gets the accuracy on a flight line that did not train.
    accuracy, line_notes = with_line_left_out(accuracy, scene, training, inputs.merge)
    accuracy_notes = [*evaluation.notes, *notes, *line_notes]
    return replace(
        result,
        accuracy=accuracy,
        classes=with_accuracies(result.classes, accuracy),
        notes=by_level([*accuracy_notes, *result.notes]),
        notes_on_figures=tuple(accuracy_notes),
        label_check=evaluation.label_check,
        importance=band_importance(scene, training, evaluation.folds, inputs.merge),
        unused_pixels=result.unused_pixels + len(inputs.labels) - len(training),
    )


def _map_with_sample(scene: PreparedScene, inputs: ClassifyInputs, tile: int | None, probabilities: bool) -> Result:
    """Fit on the labels and the sample, map, and record each point's held-out class for `assess`."""
    training = with_few_pixels_per_polygon(inputs.labels, scene.seed)
    fit = train_on_sample(scene, training)
    mapped = map_scene(fit.classifier, scene.cube, tile, inputs.area.inside, probabilities=probabilities)
    held_out_classes = cleaned_held_out_classes(fit, mapped.ids)
    class_ids = np.array([entry.id for entry in fit.classifier.legend])

    result = _new_result(mapped, scene, fit.classifier, replace(inputs, labels=training), training, probabilities)
    return replace(
        result,
        provenance=replace(result.provenance, trained_sample=TrainedSample(fit.positions, class_ids[held_out_classes])),
        importance=band_importance(fit.scene, training, fit.folds, inputs.merge),
        unused_pixels=result.unused_pixels + len(inputs.labels) - len(training),
    )


def _new_result(
    mapped: MappedWindow,
    scene: PreparedScene,
    classifier: Classifier,
    inputs: ClassifyInputs,
    training: Labels,
    probabilities: bool,
) -> Result:
    """The result of a map, with all that is known of its inputs, but with no accuracy yet."""
    provenance = Provenance(
        made_by="classify",
        inputs=inputs.names,
        training_pixels=training.positions,
        lists_all_training=True,
        files=inputs.files,
    )
    result = new_result(
        mapped,
        scene.cube,
        classifier,
        inputs.area,
        provenance=provenance,
        notes=[*training.notes, *scene.notes],
        labels=inputs.merge.labels(inputs.labels),
        chosen_preview=inputs.chosen_preview,
        probabilities=probabilities,
    )
    unused_features, unused_pixels = inputs.count_unused()
    return replace(
        result, unused_features=unused_features, unused_pixels=unused_pixels, feature_problems=inputs.feature_problems
    )


def _with_measured_figures(result: Result, assessment: Assessment, inputs: ClassifyInputs) -> Result:
    """Give a result what a random sample measured. If it has too few answers for that, its notes say so."""
    if not assessment.has_intervals:
        notes = list(assessment.notes)
        if inputs.test:  # the estimate stays after all, and so needs its cautions
            notes += estimate_notes(result.accuracy, inputs.labels, inputs.merge)
        return with_figure_notes(result, notes)
    result = with_assessment(result, assessment)
    if inputs.test:
        baseline = nearest_label_accuracy(inputs.merge.labels(inputs.labels), inputs.test)
        result = replace(result, accuracy=replace(result.accuracy, position_only=baseline))
    return with_figure_notes(result, weak_map_cautions(result.accuracy))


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
