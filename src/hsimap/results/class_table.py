"""A result's table of classes: their labels, their mapped areas and their accuracies."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hsimap.accuracy.figures import Accuracy
from hsimap.core.arrays import Array, indices_by_key
from hsimap.core.cube import Cube, read_pixels
from hsimap.core.labels import Labels
from hsimap.mapping.hectares import hectares_by_id, pixels_by_id
from hsimap.mapping.mapped_window import MappedWindow
from hsimap.model.classifier import Classifier

_SPECTRA_PER_CLASS = 500


@dataclass(frozen=True, kw_only=True)
class ClassSummary:
    """One entry of `Result.classes`. What is not known, such as hectares without a CRS, is None.

    Attributes
    ----------
    id, name, colour, alias
        As in the legend.
    labelled_pixels, labelled_groups
        The pixels that trained it, and the separate polygons, points or patches that they form.
    library_spectra
        How many spectra of a library trained it.
    mapped_pixels, mapped_ha
        A plain count of the map, which is not corrected for its errors.
    recall, precision
        The producer's and the user's accuracy, from 0 to 1.
    unlike_pixels, unlike_ha
        How much of the mapped class is novel: outside the area of applicability.
    spectrum
        The median of its labelled pixels.
    """

    id: int
    name: str
    colour: str
    alias: str | None = field(default=None, repr=False)
    labelled_pixels: int | None = None
    labelled_groups: int | None = None
    library_spectra: int = field(default=0, repr=False)
    mapped_pixels: int
    mapped_ha: float | None
    recall: float | None
    precision: float | None
    unlike_pixels: int | None = None
    unlike_ha: float | None = None
    spectrum: tuple[float, ...] | None = field(default=None, repr=False)


def summarise_classes(
    mapped: MappedWindow, cube: Cube, classifier: Classifier, accuracy: Accuracy, labels: Labels | None = None
) -> tuple[ClassSummary, ...]:
    """In the order of the legend."""
    ids = [entry.id for entry in classifier.legend]

    def areas(image: Array) -> tuple[list[int], list[float | None]]:
        hectares = hectares_by_id(image, cube.grid, max(ids) + 1)
        pixels = pixels_by_id(image, max(ids) + 1)[ids].tolist()
        return pixels, [None] * len(ids) if hectares is None else hectares[ids].tolist()

    columns: dict[str, Any] = dict(zip(("mapped_pixels", "mapped_ha"), areas(mapped.ids), strict=True))
    columns["recall"] = [accuracy.producers_accuracy(index) for index in range(len(ids))]
    columns["precision"] = [accuracy.users_accuracy(index) for index in range(len(ids))]
    if classifier.novelty:
        columns["unlike_pixels"], columns["unlike_ha"] = areas(mapped.ids * (mapped.novel == 1))
    if labels is not None:
        columns["labelled_pixels"], columns["labelled_groups"] = labels.counts.tolist(), labels.group_counts.tolist()
        columns["library_spectra"] = labels.spectrum_counts.tolist()
        medians = (np.median(spectra, axis=0) for spectra in class_spectra(cube, labels))
        columns["spectrum"] = [tuple(float(f"{value:.5g}") for value in median) for median in medians]
    return tuple(
        ClassSummary(**vars(entry), **{name: column[index] for name, column in columns.items()})
        for index, entry in enumerate(classifier.legend)
    )


def class_spectra(cube: Cube, labels: Labels) -> list[Array]:
    """Some spectra of each class that has any, and then those of its library."""
    rng = np.random.default_rng(0)
    chosen = [rng.permutation(pixels)[:_SPECTRA_PER_CLASS] for pixels in indices_by_key(labels.classes)]
    pixels = np.concatenate([np.empty(0, np.int64), *chosen])
    spectra, classes = read_pixels(cube, labels.positions[pixels]), labels.classes[pixels]
    if labels.library:
        spectra, classes = np.vstack([spectra, labels.library.spectra]), np.append(classes, labels.library.classes)
    return [spectra[of_class] for of_class in indices_by_key(classes)]
