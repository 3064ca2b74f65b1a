"""A result's table of classes: their labels, their mapped areas and their accuracies."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from hsimap.accuracy.figures import Accuracy
from hsimap.core.arrays import Array, indices_by_key
from hsimap.core.cube import Cube, read_pixels
from hsimap.core.grid import Grid
from hsimap.core.labels import Labels, Legend
from hsimap.mapping.hectares import hectares_by_id, pixels_by_id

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
        The producer's and the user's accuracy, from 0 to 1. Without test labels or a sample they are rough estimates,
        which miss by some 20 points on average, and no page shows them.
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
    recall: float | None = None
    precision: float | None = None
    unlike_pixels: int | None = None
    unlike_ha: float | None = None
    spectrum: tuple[float, ...] | None = field(default=None, repr=False)


def count_classes(ids: Array, novel: Array | None, grid: Grid, legend: Legend) -> tuple[ClassSummary, ...]:
    """Count how much of a map each class covers, and how much of that is marked in ``novel``."""
    class_ids = [entry.id for entry in legend]
    pixels, hectares = _areas(ids, grid, class_ids)
    classes = tuple(
        ClassSummary(**vars(entry), mapped_pixels=pixels[index], mapped_ha=hectares[index])
        for index, entry in enumerate(legend)
    )
    if novel is None:
        return classes
    pixels, hectares = _areas(ids * (novel == 1), grid, class_ids)
    return tuple(
        replace(entry, unlike_pixels=pixels[index], unlike_ha=hectares[index]) for index, entry in enumerate(classes)
    )


def _areas(ids: Array, grid: Grid, class_ids: list[int]) -> tuple[list[int], list[float | None]]:
    """The pixels and the hectares of each class. The hectares are None without a CRS."""
    id_count = max(class_ids) + 1
    pixels = pixels_by_id(ids, id_count)[class_ids].tolist()
    hectares = hectares_by_id(ids, grid, id_count)
    return pixels, [None] * len(class_ids) if hectares is None else hectares[class_ids].tolist()


def with_accuracies(classes: Sequence[ClassSummary], accuracy: Accuracy) -> tuple[ClassSummary, ...]:
    """Fill in each class's producer's and user's accuracy. The confusion matrix must begin with these classes."""
    return tuple(
        replace(entry, recall=accuracy.producers_accuracy(index), precision=accuracy.users_accuracy(index))
        for index, entry in enumerate(classes)
    )


def with_training(classes: Sequence[ClassSummary], cube: Cube, labels: Labels) -> tuple[ClassSummary, ...]:
    """Fill in how many labels trained each class, and their median spectrum to five digits."""
    medians = [np.median(spectra, axis=0) for spectra in class_spectra(cube, labels)]
    pixel_counts = labels.counts
    group_counts = labels.group_counts
    return tuple(
        replace(
            entry,
            labelled_pixels=int(pixel_counts[index]),
            labelled_groups=int(group_counts[index]),
            library_spectra=int(labels.spectrum_counts[index]),
            spectrum=tuple(float(f"{value:.5g}") for value in medians[index]),
        )
        for index, entry in enumerate(classes)
    )


def class_spectra(cube: Cube, labels: Labels) -> list[Array]:
    """For each class that has any: the spectra of up to 500 of its labelled pixels, and those of its library."""
    rng = np.random.default_rng(0)
    chosen = [rng.permutation(pixels)[:_SPECTRA_PER_CLASS] for pixels in indices_by_key(labels.classes)]
    pixels = np.concatenate([np.empty(0, np.int64), *chosen])
    spectra = read_pixels(cube, labels.positions[pixels])
    classes = labels.classes[pixels]
    if labels.library:
        spectra = np.vstack([spectra, labels.library.spectra])
        classes = np.append(classes, labels.library.classes)
    return [spectra[of_class] for of_class in indices_by_key(classes)]
