"""Results for maps that are not as hsimap made them: another tool's class raster, and one of ours that was edited."""

from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from hsimap.accuracy.figures import Accuracy
from hsimap.core.arrays import Array
from hsimap.core.colours import new_colour
from hsimap.core.labels import MAX_ID, Legend
from hsimap.core.messages import Command, File, Option
from hsimap.core.notes import Note, by_level, caution
from hsimap.core.scores import NO_CONFIDENCE
from hsimap.io.maps.class_map import ClassMap
from hsimap.io.outputs.replacing import files_among
from hsimap.mapping.zonal_areas import Zone
from hsimap.results.class_table import ClassSummary, count_classes
from hsimap.results.provenance import InputNames, Provenance
from hsimap.results.result import Result, without_assessment


def result_of_class_map(class_map: ClassMap) -> Result:
    """Make a result of another tool's map. It has classes and their areas, but no confidence and no accuracy."""
    ids, legend = ids_and_legend(class_map)
    unknown = np.full(ids.shape, NO_CONFIDENCE, np.uint8)
    return Result(
        map=ids,
        confidence=unknown,
        unlike=unknown,
        grid=class_map.grid,
        accuracy=Accuracy(),
        classes=count_classes(ids, None, class_map.grid, legend),
        notes=by_level(class_map.notes),
        unmapped_share=float(1 - np.count_nonzero(ids) / class_map.grid.pixels),
        provenance=Provenance(
            made_by="another tool",
            inputs=InputNames(map=class_map.name),
            files=files_among(class_map.name) if isinstance(class_map.name, File) else (),
        ),
    )


def ids_and_legend(class_map: ClassMap) -> tuple[Array, Legend]:
    """The class ids of a map's pixels as a result holds them, with 0 for nodata, and their legend.

    A class whose value a result cannot hold, such as 0 or −1, gets an id above the others, and keeps its name.
    """
    taken = {entry.id for entry in class_map.legend if 1 <= entry.id <= MAX_ID}
    candidates = chain(range(max(taken, default=0) + 1, MAX_ID + 1), range(1, MAX_ID))
    free_ids = (candidate for candidate in candidates if candidate not in taken)
    legend = tuple(entry if entry.id in taken else replace(entry, id=next(free_ids)) for entry in class_map.legend)
    id_of_index = np.array([0, *(entry.id for entry in legend)])
    return id_of_index.astype(np.min_scalar_type(id_of_index.max()))[class_map.indices], legend


def as_edited(saved: Result, ids: Array, legend_of_file: Legend) -> Result:
    """Give a saved result the map that is in its folder now, and take away all that was said of the former map.

    The classes are counted again. The confidence and the novel pixels go, since nothing tells which pixels changed.
    """
    saved = without_assessment(saved)
    legend = _with_new_classes(saved.legend, legend_of_file)
    counted = count_classes(ids, None, saved.grid, legend)
    classes = (*map(_with_training_of, counted, saved.classes), *counted[len(saved.classes) :])
    unknown = np.full(ids.shape, NO_CONFIDENCE, np.uint8)

    # The ground that was to be mapped is the whole image, or the area if the map had one.
    pixels_to_map = sum(entry.mapped_pixels for entry in saved.classes) / (1 - saved.unmapped_share)
    unmapped_share = max(1 - np.count_nonzero(ids) / pixels_to_map, 0.0)

    notes = [note for note in saved.notes if note not in saved.notes_on_figures]
    zone_notes = [_ZONES_LEFT_OUT] if saved.zones else []
    inputs = replace(saved.provenance.inputs, test=None, zones=None)
    return replace(
        saved,
        map=ids,
        confidence=unknown,
        unlike=unknown,
        probabilities=None,
        accuracy=Accuracy(),
        classes=classes,
        zones=(),
        change=saved.change and replace(saved.change, table=()),
        unmapped_share=float(unmapped_share),
        notes=by_level([_EDITED, *zone_notes, *notes]),
        notes_on_figures=tuple(zone_notes),
        provenance=replace(saved.provenance, is_edited=True, inputs=inputs, trained_sample=None),
    )


def restyled(result: Result, legend_of_file: Legend) -> Result:
    """Give a result's classes the names and colours that the user has given them in the map's style."""
    styles = {entry.id: entry for entry in legend_of_file}
    classes = tuple(
        replace(entry, name=styles[entry.id].name, colour=styles[entry.id].colour) if entry.id in styles else entry
        for entry in result.classes
    )
    if len({entry.name for entry in classes}) < len(classes):  # the figures of two classes cannot share a name
        return result
    new_names = {old.name: new.name for old, new in zip(result.classes, classes, strict=True)}

    def renamed(name: str) -> str:
        return new_names.get(name, name)

    def in_accuracy(accuracy: Accuracy) -> Accuracy:
        return replace(
            accuracy,
            confusion_classes=tuple(map(renamed, accuracy.confusion_classes)),
            untested_classes=tuple(map(renamed, accuracy.untested_classes)),
        )

    def in_zone(zone: Zone) -> Zone:
        tables = {key: table for key, table in vars(zone).items() if isinstance(table, dict)}
        changes: dict[str, Any] = {
            key: dict(zip(map(renamed, table), table.values(), strict=True)) for key, table in tables.items()
        }
        return replace(zone, **changes)

    areas = result.areas
    if areas:
        assessed = tuple(replace(entry, name=renamed(entry.name)) for entry in areas.classes)
        areas = replace(areas, classes=assessed, zones=tuple(map(in_zone, areas.zones)))
    description = result.description
    if description:
        description = replace(description, merged={renamed(name): parts for name, parts in description.merged.items()})
    return replace(
        result,
        classes=classes,
        accuracy=in_accuracy(result.accuracy),
        unmeasured_accuracy=result.unmeasured_accuracy and in_accuracy(result.unmeasured_accuracy),
        zones=tuple(map(in_zone, result.zones)),
        areas=areas,
        description=description,
    )


def _with_new_classes(legend: Legend, legend_of_file: Legend) -> Legend:
    """Add the classes that were painted into a map, each with a name and a colour that no other class has."""
    known_ids = {entry.id for entry in legend}
    new_classes = [entry for entry in legend_of_file if entry.id not in known_ids]
    for entry in new_classes:
        # A GeoTIFF's colour table has black for each value that was given no colour.
        used_colours = {"#000000", *(known.colour for known in legend)}
        colour = entry.colour if entry.colour not in used_colours else new_colour(entry.name, sorted(used_colours))
        is_name_taken = any(known.name == entry.name for known in legend)
        name = f"{entry.name} (id {entry.id})" if is_name_taken else entry.name
        legend = (*legend, replace(entry, name=name, colour=colour))
    return legend


def _with_training_of(counted: ClassSummary, saved: ClassSummary) -> ClassSummary:
    return replace(
        counted,
        labelled_pixels=saved.labelled_pixels,
        labelled_groups=saved.labelled_groups,
        library_spectra=saved.library_spectra,
        spectrum=saved.spectrum,
    )


_EDITED = caution(
    "The map was edited after it was saved. Its areas were counted again, and the accuracy and the confidence of "
    "the unedited map were left out.",
    "Only a random sample can measure an edited map: give one to {assess}.",
    assess=Command("assess"),
)
_ZONES_LEFT_OUT = Note(
    "The areas by zone were counted before the map was edited, and are left out.",
    "Give {zones} to {assess} to count them again.",
    audience="analyst",
    zones=Option("zones"),
    assess=Command("assess"),
)
