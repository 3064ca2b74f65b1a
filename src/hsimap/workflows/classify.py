"""The main job: fit, assess and map."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from hsimap.accuracy.independent_labels import testing_labels
from hsimap.accuracy.usable_labels import at_most, training_labels
from hsimap.accuracy.validation import by_test_labels, estimate_notes
from hsimap.core.labels import Labels
from hsimap.core.merging import Merge, MergeSource
from hsimap.core.messages import listing
from hsimap.core.minimum_area import MinimumArea
from hsimap.core.model import Run
from hsimap.core.notes import by_level, caution
from hsimap.core.parallel import Progress, running
from hsimap.io.cubes import CubeSource
from hsimap.io.labels.opening import LabelSource, open_labels
from hsimap.io.mosaics import open_mosaic
from hsimap.io.user_masks import MaskSource, open_area
from hsimap.io.zone_files import ZoneSource, open_zones
from hsimap.mapping.cleaning import least_pixels
from hsimap.mapping.tiles import check_tile, finished, map_scene, summarise_map
from hsimap.model.importance import band_importance
from hsimap.model.library import on_shared_bands
from hsimap.model.line_left_out import with_line_left_out
from hsimap.model.pipeline import make_pipeline
from hsimap.model.prepared_scene import PreparedScene
from hsimap.results.result import Result, make_result, with_zones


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
        Independent labels on which to assess the map, in place of the estimate. They change
        neither the map nor its confidence.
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
        cube = open_mosaic(cube)
        drawn, boundary = open_labels(labels, cube, field), open_area(area, cube)
        zoning = open_zones(zones, zone_field, cube.name, cube.grid)
        labels = training_labels(drawn, cube)
        merging = Merge.of(labels.legend, merge)
        least_pixels(pipeline.min_area, cube.grid)  # refuses before the work is done
        if test is not None:
            test, drawn = merging.labels(open_labels(test, cube, field)), merging.labels(drawn)
            test = testing_labels(test, drawn, merging.legend, cube, boundary.inside)
        cube, labels = on_shared_bands(cube, labels, seed)
        used = at_most(labels, seed)

        scene = PreparedScene(pipeline, cube, run, labels.positions)
        classifier = scene.fit(used)
        mapped = map_scene(classifier, scene.cube, tile, boundary.inside, probabilities=probabilities)
        evaluation = scene.evaluate(classifier, used, summarise_map(mapped, classifier.legend, seed))
        mapped = finished(mapped, evaluation.classifier, probabilities)

        accuracy, notes = evaluation.accuracy, estimate_notes(evaluation.accuracy, used, merging)
        if test is not None:
            accuracy, notes = by_test_labels(mapped.ids, merging.labels(labels), test, accuracy, seed)
        accuracy, line_notes = with_line_left_out(accuracy, scene, used, merging)
        importance = band_importance(scene, used, evaluation.folds, merging)
        inputs = {"labels": labels.name, "field": labels.field, "test": test and test.name}
        given = [labels] if test is None else [labels, test]
        result = make_result(
            mapped,
            scene.cube,
            evaluation.classifier,
            boundary,
            notes=[*evaluation.notes, *notes, *line_notes, *used.notes, *scene.notes],
            inputs={role: name for role, name in inputs.items() if name},
            files=[file for source in given for file in source.files],
            accuracy=accuracy,
            labels=merging.labels(labels),
            probabilities=probabilities,
        )
    result, (unused_features, unused_pixels) = with_zones(result, zoning), _unused(labels)
    return replace(
        result,
        notes=by_level([*result.notes, *_missing_class_notes(result)]),
        title=title,
        importance=importance,
        label_check=evaluation.label_check,
        unused_features=unused_features,
        unused_pixels=unused_pixels + len(labels) - len(used),
        feature_problems=tuple(problem for source in given for problem in source.feature_problems()),
    )


def _unused(labels: Labels) -> tuple[int, int]:
    """The polygons and points that gave no pixel, and the pixels that the other labels lost."""
    lost = [entry for entry in labels.feature_problems() if not entry.pixels_used and "no class" not in entry.problems]
    reasons = {reason for reason, _ in labels.losses}
    with_them = sum(count or 0 for entry in lost for reason, count in entry.problems.items() if reason in reasons)
    return len(lost), max(sum(len(pixels) for _, pixels in labels.losses) - with_them, 0)


def _missing_class_notes(result: Result) -> list[str]:
    missing = [entry.name for entry in result.classes if not entry.mapped_pixels]
    remedy = "" if "area" in result.inputs else "Give each more labels."
    if result.description.min_area:
        remedy = "If they only occur in small patches, lower --min-area."
    return [caution(f"Labelled, but nowhere on the map: {listing(missing)}.", remedy)] if missing else []
