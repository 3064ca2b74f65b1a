"""A mapped scene with its figures, and the steps that add to those or take them away."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from hsimap.accuracy.figures import Accuracy
from hsimap.accuracy.label_check import LabelCheck
from hsimap.accuracy.validation import SUGGESTED_ARE_UNTESTED
from hsimap.core.arrays import Array
from hsimap.core.cube import Bands
from hsimap.core.errors import InputError
from hsimap.core.grid import Grid
from hsimap.core.label_features import FeatureProblem
from hsimap.core.labels import Labels, LandClass, Legend
from hsimap.core.lattice import lattice_step
from hsimap.core.messages import Command
from hsimap.core.notes import Note, by_level
from hsimap.io.zone_files import Zoning
from hsimap.mapping.label_priority import label_priority
from hsimap.mapping.zonal_areas import Zone, count_zones
from hsimap.methods import is_built_in
from hsimap.model.classifier import Classifier, Description
from hsimap.model.file import MODEL_FILE, model_bytes, model_from_bytes
from hsimap.model.importance import BandImportance
from hsimap.report.notebook import result_html, result_text
from hsimap.report.page import Backdrop, backdrop_of
from hsimap.results.change import Change
from hsimap.results.class_table import ClassSummary, with_accuracies
from hsimap.results.measured_areas import MeasuredAreas, measured_accuracy
from hsimap.results.provenance import Provenance

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class RunMaterials:
    """What a run hands to its result besides the map. ``preview`` is a small RGBA picture of the image."""

    classifier: Classifier
    preview: Array
    labels: Labels | None
    #: The picture that pages show in place of ``preview``, if the user chose its bands. It never affects a suggestion.
    chosen_preview: Array | None = None


@dataclass(frozen=True)
class SavedMaterials:
    """What a result's folder keeps of `RunMaterials`, so that it opens without the cube and the labels.

    Another tool's map has none of these, and a map of change has only the backdrop.
    """

    model_file: bytes | None = None
    label_priority: Array | None = None
    backdrop: Backdrop = field(default_factory=Backdrop)


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Result:
    """A land-cover map with its accuracy. `classify`, `predict`, `change` and `open_result` return one.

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
        The `Accuracy`, a `ClassSummary` for each class, and the `LabelCheck` with the labels to review.
    importance
        A `BandImportance` for each range of bands and each layer: how much the map depends on it.
    zones
        A `Zone` with the area of each class, for each of any zones that were given.
    areas
        The `MeasuredAreas`, corrected for the map's errors, if a random sample has measured it. Otherwise None.
    change
        For a map of change, the `Change` with the map of each date, the magnitude and the from-and-to table.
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
    author, image_date
        Who made the map and when the image was taken, as the printed map says them, if they were given.
    inputs, description, bands, command
        How it was made: the names of the files, the method with its settings, the bands used, and any command line.
        Another tool's map has no ``description`` and no ``bands``.
    provenance
        The `Provenance`: what made the map, which pixels trained it, and whether it was edited since.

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
    provenance: Provenance
    description: Description | None = None
    bands: Bands | None = None
    label_check: LabelCheck = field(default_factory=LabelCheck)
    feature_problems: tuple[FeatureProblem, ...] = ()
    importance: tuple[BandImportance, ...] = ()
    zones: tuple[Zone, ...] = ()
    areas: MeasuredAreas | None = None
    change: Change | None = None
    command: str | None = None
    title: str | None = None
    author: str | None = None
    image_date: str | None = None
    # The accuracy that the map had before a sample measured it. It holds again if the assessment is taken away.
    unmeasured_accuracy: Accuracy | None = None
    # Those of the notes that are about the map's accuracy or its counts, and so do not hold for an edited map.
    notes_on_figures: tuple[Note, ...] = ()
    materials: RunMaterials | SavedMaterials = field(default_factory=SavedMaterials)

    def __repr__(self) -> str:
        return result_text(self)

    def _repr_html_(self) -> str:
        return result_html(self)

    @property
    def legend(self) -> Legend:
        """The classes, each with its ``id``, ``name`` and ``colour``."""
        return tuple(LandClass(entry.id, entry.name, entry.colour, entry.alias) for entry in self.classes)

    @property
    def inputs(self) -> dict[str, str]:
        """The names of the inputs, by their roles."""
        return self.provenance.inputs.by_role()

    @property
    def files(self) -> tuple[Path, ...]:
        """The files that were read to make it, which saving it never replaces."""
        return self.provenance.files

    @property
    def job(self) -> str | None:
        """From `predict_all`: a digest of the model, the files and the options, by which a finished cube is known."""
        return self.provenance.job.request if self.provenance.job else None

    @property
    def merged(self) -> dict[str, list[str]]:
        """The trained classes that make up each merged one, or the transitions that make up each pooled one."""
        if self.change:
            # A class that was renamed in the map's style still answers to the name that the dates have for it.
            by_id = {entry.id: [entry.name] for entry in self.change.legend} | self.change.members
            members = {entry.name: by_id.get(entry.id) for entry in self.classes}
            return {name: names for name, names in members.items() if names and names != [name]}
        return self.description.merged if self.description else {}

    @cached_property
    def changed(self) -> Array | None:
        """For a map of change, booleans (rows, columns) that are true where a pixel has a transition. Else None."""
        return np.isin(self.map, list(self.change.members)) if self.change else None

    @cached_property
    def classifier(self) -> Classifier:
        """The model that made the map."""
        if isinstance(self.materials, RunMaterials):
            return self.materials.classifier
        if self.change:
            raise InputError(
                "A map of change has no model. To get one, {classify} a date.", classify=Command("classify")
            )
        if self.materials.model_file is None:
            raise InputError(f"This result was saved without its {MODEL_FILE}. Fit the model again.")
        return model_from_bytes(self.materials.model_file, "auto")

    def label_priority(self) -> Array:
        """How much a label would help at each pixel. A suggestion that was left empty is not made again."""
        materials = self.materials
        if isinstance(materials, SavedMaterials):
            is_known = materials.label_priority is not None
            return np.asarray(materials.label_priority) if is_known else np.ones(self.map.shape, np.uint8)
        visited = np.empty((0, 2), np.int64)
        if materials.labels:
            passed_over = np.array(materials.labels.passed_over, np.int64).reshape(-1, 2)
            visited = np.vstack([materials.labels.positions, passed_over])
        step = lattice_step(self.grid)
        return label_priority(self.map, self.confidence, self.unlike, materials.preview, step, visited)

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
            ``dataset["map"]`` has the classes' ids, names and colours as its attributes ``flag_values``,
            ``flag_names`` and ``flag_colors``.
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
            Replace an earlier result, unless one of its files was an input or has been edited. The tables that
            `assess` saved for the earlier result go with it.
        threads
            The cores to use; all by default.

        Returns
        -------
        pathlib.Path
            The folder, which `open_result` opens again.
        """
        from hsimap.results.store import save_result

        return save_result(self, folder, overwrite=overwrite, threads=threads)


def model_file_of(result: Result) -> bytes | None:
    """The content of the result's model file. None if it has no model, or that of a user's own method."""
    if isinstance(result.materials, SavedMaterials):
        return result.materials.model_file
    return model_bytes(result.classifier) if is_built_in(result.classifier.method) else None


def backdrop_for(result: Result) -> Backdrop:
    """The pictures of the image and the labels that the result's report shows."""
    materials = result.materials
    if isinstance(materials, SavedMaterials):
        return materials.backdrop
    preview = materials.preview if materials.chosen_preview is None else materials.chosen_preview
    return backdrop_of(preview, materials.labels, result.label_check.to_review)


def with_figure_notes(result: Result, notes: list[Note]) -> Result:
    """Add notes that are about the map's accuracy or its counts."""
    return replace(result, notes=by_level([*result.notes, *notes]), notes_on_figures=(*result.notes_on_figures, *notes))


def with_zones(result: Result, zoning: Zoning | None) -> Result:
    """Count the map's classes in each zone, if there are any."""
    if zoning is None:
        return result
    zones, notes = count_zones(zoning, result.map, result.legend)
    provenance = replace(
        result.provenance,
        inputs=replace(result.provenance.inputs, zones=zoning.name),
        files=(*result.provenance.files, *zoning.files),
    )
    return with_figure_notes(replace(result, zones=zones, provenance=provenance), notes)


def with_assessment(result: Result, areas: MeasuredAreas) -> Result:
    """Give a result the figures of a sample, in place of its estimate or of an earlier sample's.

    Reference data that do not measure the map only take the earlier sample's figures away.
    """
    result = without_assessment(result)
    if not areas.has_intervals:
        return result
    accuracy = measured_accuracy(areas, result.classes, result.accuracy)
    return replace(
        result,
        accuracy=accuracy,
        unmeasured_accuracy=result.accuracy,
        areas=areas,
        classes=with_accuracies(result.classes, accuracy),
        notes=by_level(note for note in (*areas.notes, *result.notes) if SUGGESTED_ARE_UNTESTED not in note),
        provenance=_measured_by(result.provenance, areas.reference),
    )


def without_assessment(result: Result) -> Result:
    """The result as it was before a sample measured it."""
    if result.areas is None:
        return result
    accuracy = result.unmeasured_accuracy or Accuracy()
    sample_notes = set(result.areas.notes) - set(result.notes_on_figures)
    return replace(
        result,
        accuracy=accuracy,
        unmeasured_accuracy=None,
        areas=None,
        classes=with_accuracies(result.classes, accuracy),
        notes=tuple(note for note in result.notes if note not in sample_notes),
        provenance=_measured_by(result.provenance, None),
    )


def _measured_by(provenance: Provenance, sample: str | None) -> Provenance:
    return replace(provenance, inputs=replace(provenance.inputs, sample=sample))
