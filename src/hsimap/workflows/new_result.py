"""Putting together the result of a map that `classify` or `predict` has just made."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from hsimap.accuracy.figures import Accuracy
from hsimap.core.arrays import Array
from hsimap.core.cube import Cube
from hsimap.core.labels import Labels
from hsimap.core.messages import joined
from hsimap.core.notes import Note, by_level
from hsimap.io.user_masks import Area
from hsimap.mapping.finishing import finishing_notes
from hsimap.mapping.mapped_window import MappedWindow
from hsimap.model.classifier import Classifier
from hsimap.report.pictures import stretched
from hsimap.results.class_table import count_classes, with_training
from hsimap.results.provenance import Provenance
from hsimap.results.result import Result, RunMaterials


def new_result(
    mapped: MappedWindow,
    cube: Cube,
    classifier: Classifier,
    area: Area,
    *,
    provenance: Provenance,
    notes: Iterable[Note],
    labels: Labels | None = None,
    probabilities: bool = False,
    as_read: Cube | None = None,
    chosen_preview: Array | None = None,
) -> Result:
    """Count a map's classes, and record how it was made. The result has no accuracy yet.

    The names, files and notes of the cube and the area are added to the ``provenance`` and the ``notes`` given.
    If a stored model read the cube in another way, the notes are those of the cube ``as_read``.
    Pages show any ``chosen_preview`` in place of the picture that was made while mapping.
    """
    classes = count_classes(mapped.ids, mapped.novel if classifier.novelty else None, cube.grid, classifier.legend)
    if labels is not None:
        classes = with_training(classes, cube, labels)
    pixels_to_map = cube.grid.pixels if area.inside is None else np.count_nonzero(area.inside)
    cleaning_notes = finishing_notes(mapped, classifier.min_area, probabilities)
    return Result(
        map=mapped.ids,
        confidence=mapped.confidence,
        unlike=mapped.novel,
        probabilities=mapped.probabilities,
        grid=cube.grid,
        accuracy=Accuracy(),
        classes=classes,
        notes=by_level([*notes, *cleaning_notes, *area.notes, *(as_read or cube).notes]),
        unmapped_share=float(1 - np.count_nonzero(mapped.ids) / pixels_to_map),
        provenance=with_cube_and_area(provenance, cube, area),
        description=classifier.description,
        bands=classifier.bands,
        materials=RunMaterials(classifier, stretched(mapped.colours), labels, chosen_preview),
    )


def with_cube_and_area(provenance: Provenance, cube: Cube, area: Area) -> Provenance:
    lines = [part.cube.name for part in cube.parts]
    # Source 0 is the cube itself, and the others were stacked on it.
    stacked = [cube.bands.sources[number].name for number in np.unique(cube.bands.source_numbers) if number]
    inputs = replace(
        provenance.inputs,
        cube=cube.name,
        lines=joined(lines, ", ") if len(lines) > 1 else None,
        stack=joined(stacked, ", ") or None,
        area=area.name or None,
    )
    return replace(provenance, inputs=inputs, files=(*cube.files, *provenance.files, *area.files))
