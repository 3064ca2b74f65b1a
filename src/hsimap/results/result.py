"""A mapped scene, and the folder that it is saved in."""

from __future__ import annotations

import json
import logging
import operator
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hsimap.accuracy.figures import Accuracy
from hsimap.accuracy.label_check import LabelCheck
from hsimap.core.arrays import Array
from hsimap.core.cube import Bands, Cube
from hsimap.core.errors import InputError
from hsimap.core.grid import Grid
from hsimap.core.label_features import FeatureProblem
from hsimap.core.labels import Labels, LandClass, Legend
from hsimap.core.lattice import lattice_step
from hsimap.core.notes import Note, by_level
from hsimap.core.parallel import each, running
from hsimap.io.maps.class_map import MAP_FILE
from hsimap.io.maps.map_files import write_confidence, write_map, write_priority, write_probabilities
from hsimap.io.outputs.digests import recorded_output, write_record
from hsimap.io.outputs.replacing import Inputs, Output
from hsimap.io.outputs.staging import checkpoint_folder, delete_checkpoints, staged
from hsimap.io.user_masks import Area
from hsimap.io.zone_files import Zoning
from hsimap.mapping.finishing import finishing_notes
from hsimap.mapping.label_priority import label_priority
from hsimap.mapping.mapped_window import MappedWindow
from hsimap.mapping.zonal_areas import Zone, count_zones
from hsimap.methods import is_built_in
from hsimap.model.classifier import Classifier, Description
from hsimap.model.file import MODEL_FILE, NOT_STORABLE, model_bytes, model_from_bytes
from hsimap.model.importance import BandImportance
from hsimap.report.area_tables import ZONES_FILE, zones_csv
from hsimap.report.data import report_json
from hsimap.report.notebook import result_html, result_text
from hsimap.report.page import Backdrop, backdrop_of, report_html
from hsimap.report.pictures import stretched
from hsimap.results.class_table import ClassSummary, summarise_classes
from hsimap.results.measured_areas import MeasuredAreas, map_digest

if TYPE_CHECKING:
    from matplotlib.axes import Axes

REPORT_FILE, PAGE_FILE = "report.json", "report.html"
ASSESSMENT_FILE, AREAS_FILE = "assessment.json", "areas.csv"
CONFIDENCE_FILE, PRIORITY_FILE, PROBABILITIES_FILE = "confidence.tif", "label-need.tif", "probabilities.tif"
_FILES = (
    *(MAP_FILE, f"{MAP_FILE}.aux.xml", "map.qml", CONFIDENCE_FILE, "confidence.qml", PRIORITY_FILE),
    *(MODEL_FILE, PAGE_FILE, REPORT_FILE),
)


@dataclass(frozen=True)
class Fresh:
    """What a result has while the cube and the labels are at hand. ``preview`` is a small RGBA picture of the image."""

    classifier: Classifier
    preview: Array
    labels: Labels | None


@dataclass(frozen=True)
class Stored:
    """What a result's folder keeps of those."""

    model: bytes | None
    priority: Array
    backdrop: Backdrop


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Result:
    """A land-cover map with its accuracy. `classify`, `predict` and `open_result` return one.

    It prints as a summary, and shows in a notebook with its map.

    Attributes
    ----------
    map
        Class ids, (rows, columns); 0 is nodata.
    confidence
        The chance in percent that the mapped class is right; 255 is nodata.
    unlike
        1 where a pixel is novel, which is to say unlike anything labelled, and 0 elsewhere; 255 is nodata.
    probabilities
        If they were asked for: each class's chance in percent, (rows, columns, classes); 255 is nodata.
    grid
        The map's ``transform`` and ``crs``.
    accuracy, classes, label_check
        The `Accuracy`, a `ClassSummary` for each class, and the labels that the others contradict.
    importance
        A `BandImportance` for each range of bands and each layer: how much the map depends on it.
    zones
        A `Zone` with the area of each class, for each of any zones that were given.
    areas
        The corrected `MeasuredAreas`, if it was opened from the folder that `assess` saved. Otherwise None.
    notes
        Cautions first, then what was assumed or left out.
    unmapped_share
        The share of the image, or of the area, that got no class because it is nodata or masked.
    unused_features, unused_pixels
        How many polygons or points did not train at all, and how many further labelled pixels did not.
    feature_problems
        Each point or polygon that does not label all that it covers.
    title
        That of the report and of the printed map, if one was given.
    inputs, description, bands, command
        How it was made: the names of the files, the method with its settings, the bands used, and any command line.

    Examples
    --------
    >>> import hsimap
    >>> labels = np.zeros((145, 145), int)
    >>> labels[10, 10], labels[120, 100] = 1, 2
    >>> result = hsimap.classify("indian-pines", labels, "position")
    >>> [(entry.name, entry.mapped_pixels) for entry in result.classes]
    [('1', 7524), ('2', 13501)]
    """

    map: Array
    confidence: Array
    unlike: Array
    probabilities: Array | None = None
    grid: Grid
    accuracy: Accuracy
    classes: tuple[ClassSummary, ...]
    notes: tuple[Note, ...]
    unmapped_share: float
    unused_features: int = 0
    unused_pixels: int = 0
    inputs: dict[str, str]
    description: Description
    bands: Bands
    label_check: LabelCheck = field(default_factory=LabelCheck)
    feature_problems: tuple[FeatureProblem, ...] = ()
    importance: tuple[BandImportance, ...] = ()
    zones: tuple[Zone, ...] = ()
    areas: MeasuredAreas | None = None
    command: str | None = None
    title: str | None = None
    #: Among many cubes, identifies the model, files and options, so that a finished one is known again.
    job: str | None = None
    #: Those that were read to make it, which saving it must not replace.
    files: tuple[Path, ...] = ()
    origin: Fresh | Stored

    def __repr__(self) -> str:
        return result_text(self)

    def _repr_html_(self) -> str:
        return result_html(self)

    @property
    def legend(self) -> Legend:
        return tuple(LandClass(entry.id, entry.name, entry.colour, entry.alias) for entry in self.classes)

    @property
    def merged(self) -> dict[str, list[str]]:
        """The trained classes that make up each merged one."""
        return self.description.merged

    @cached_property
    def classifier(self) -> Classifier:
        """The model that made the map."""
        if isinstance(self.origin, Fresh):
            return self.origin.classifier
        if self.origin.model is None:
            raise InputError(f"This result was saved without its {MODEL_FILE}. Fit the model again.")
        return model_from_bytes(self.origin.model, "auto")

    def label_priority(self) -> Array:
        """How much a label would help at each pixel. A suggestion that was left empty is not made again."""
        if isinstance(self.origin, Stored):
            return self.origin.priority
        seen = np.empty((0, 2), np.int64)
        if labels := self.origin.labels:
            seen = np.vstack([labels.positions, np.array(labels.passed_over, np.int64).reshape(-1, 2)])
        return label_priority(
            self.map, self.confidence, self.unlike, self.origin.preview, lattice_step(self.grid), seen
        )

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw the map with its legend, in map coordinates if it has any.

        Parameters
        ----------
        ax
            Matplotlib axes to draw on. By default those of a new figure.

        Returns
        -------
        matplotlib.axes.Axes
            On which you can draw more, such as a GeoDataFrame in the map's CRS.
        """
        from hsimap.report.plot import plot_map

        return plot_map(self, ax)

    def to_xarray(self) -> Any:
        """Give the map as an ``xarray.Dataset``, with the coordinates and the CRS that rioxarray reads.

        Returns
        -------
        xarray.Dataset
            With the variables ``map``, ``confidence`` and ``unlike`` on ``y`` and ``x``, and any ``probabilities``.
            ``dataset["map"]`` has the
            classes' ids, names and colours as its attributes ``flag_values``, ``flag_names`` and ``flag_colors``.
        """
        from hsimap.report.dataset import as_dataset

        return as_dataset(self)

    def save(self, folder: str | Path, *, overwrite: bool = False, threads: int | None = None) -> Path:
        """Write the map, its confidence, the model that made it, and the report. They appear together or not at all.

        The model of a method of your own is left out, with a warning.

        Parameters
        ----------
        folder
            Where to. Files there with other names are never touched.
        overwrite
            Replace an earlier result, unless one of its files was an input or has been edited. If the map changes,
            the tables that `assess` saved here for the earlier one go too.
        threads
            The cores to use; all by default.

        Returns
        -------
        pathlib.Path
            The folder, which `open_result` opens again.
        """
        zones = (self.areas.zones if self.areas else ()) or self.zones
        output = result_output(
            folder,
            self.files,
            zones=bool(zones),
            probabilities=self.probabilities is not None,
            ends_assessment=_outdates_assessment(self, Path(folder).expanduser()),
        )
        origin, result = self.origin, self
        if isinstance(origin, Stored):
            model = origin.model
        else:
            model = model_bytes(origin.classifier) if is_built_in(origin.classifier.method) else None
        if model is None:
            note = Note(f"{MODEL_FILE} was not saved. {NOT_STORABLE}", "Give `hsimap.predict` the result itself.")
            result = replace(self, notes=by_level([*self.notes, note]))
            logging.getLogger("hsimap").warning(note)

        def write_rasters() -> None:
            write_map(place / MAP_FILE, self.map, self.grid, self.legend)
            write_confidence(place / CONFIDENCE_FILE, self.confidence, self.unlike, self.grid)
            write_priority(place / PRIORITY_FILE, self.label_priority(), self.grid)
            if self.probabilities is not None:
                write_probabilities(place / PROBABILITIES_FILE, self.probabilities, self.grid, self.legend)

        with running(threads), staged(output, overwrite) as place:
            checkpoints = checkpoint_folder(output.folder)
            each(operator.call, [write_rasters, lambda: write_page(place / PAGE_FILE, result)])
            if model is not None:
                (place / MODEL_FILE).write_bytes(model)
            if zones:
                (place / ZONES_FILE).write_bytes(zones_csv(zones))
            write_record(place / REPORT_FILE, report_json(result))
        delete_checkpoints(checkpoints)
        return output.folder


def write_page(path: Path, result: Result) -> None:
    origin = result.origin
    if isinstance(origin, Stored):
        backdrop = origin.backdrop
    else:
        backdrop = backdrop_of(origin.preview, origin.labels, result.label_check.suspects)
    path.write_text(report_html(result, backdrop), encoding="utf-8", errors="replace")


def _outdates_assessment(result: Result, folder: Path) -> bool:
    """Whether the folder holds an assessment of its own map, and the result's map is another."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        assessed = json.loads((folder / ASSESSMENT_FILE).read_bytes())["result"]
        return bool(assessed["folder"] == "." and assessed["map"] != map_digest(result))
    return False


def result_output(
    folder: str | Path,
    inputs: Inputs = (),
    *,
    zones: bool = False,
    probabilities: bool = False,
    ends_assessment: bool = False,
) -> Output:
    outdated = dict.fromkeys((AREAS_FILE, ASSESSMENT_FILE) if ends_assessment else (), False)
    return recorded_output(
        "result",
        folder,
        _FILES,
        inputs,
        optional={ZONES_FILE: zones, PROBABILITIES_FILE: probabilities, **outdated},
        other_records=[ASSESSMENT_FILE],
    )


def with_zones(result: Result, zoning: Zoning | None) -> Result:
    if zoning is None:
        return result
    zones, notes = count_zones(zoning, result.map, result.legend)
    return replace(
        result,
        zones=zones,
        notes=by_level([*result.notes, *notes]),
        inputs=result.inputs | {"zones": zoning.name},
        files=(*result.files, *zoning.files),
    )


def make_result(
    mapped: MappedWindow,
    cube: Cube,
    classifier: Classifier,
    area: Area,
    *,
    notes: Iterable[str],
    inputs: dict[str, str],
    files: Iterable[Path],
    accuracy: Accuracy | None = None,
    labels: Labels | None = None,
    probabilities: bool = False,
) -> Result:
    """``notes``, ``inputs`` and ``files`` are those besides the cube's and the area's."""
    accuracy, lines = accuracy or Accuracy(), [part.cube.name for part in cube.parts]
    inputs = {"cube": cube.name} | ({"lines": ", ".join(lines)} if len(lines) > 1 else {}) | inputs
    if stacked := [cube.bands.sources[number].name for number in np.unique(cube.bands.source_numbers) if number]:
        inputs["stack"] = ", ".join(stacked)
    wanted = mapped.ids.size if area.inside is None else np.count_nonzero(area.inside)
    return Result(
        map=mapped.ids,
        confidence=mapped.confidence,
        unlike=mapped.novel,
        probabilities=mapped.probabilities,
        grid=cube.grid,
        accuracy=accuracy,
        classes=summarise_classes(mapped, cube, classifier, accuracy, labels),
        notes=by_level(
            [*notes, *finishing_notes(mapped, classifier.min_area, probabilities), *area.notes, *cube.notes]
        ),
        unmapped_share=float(1 - np.count_nonzero(mapped.ids) / wanted),
        inputs=inputs | ({"area": area.name} if area.name else {}),
        description=classifier.description,
        bands=classifier.bands,
        files=(*cube.files, *files, *area.files),
        origin=Fresh(classifier, stretched(mapped.colours), labels),
    )
