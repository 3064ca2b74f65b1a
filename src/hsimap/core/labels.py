"""The legend of a map, the pixels whose class is known, and the labelled spectra of spectral libraries."""

from __future__ import annotations

import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.colours import DefaultColour, choose_colours, new_colour
from hsimap.core.errors import InputError
from hsimap.core.grid import Grid
from hsimap.core.groups import find_groups
from hsimap.core.label_features import UNDER_ANOTHER_CLASS, FeatureCoverage, FeatureProblem, Loss
from hsimap.core.messages import Message, joined, listing
from hsimap.core.notes import Note, caution

MAX_ID = 65535  # the largest value of a 16-bit map
MAX_CLASSES = 255
ALIAS_SEPARATOR = " | "

# The arrays of `Labels` that have an entry for each pixel. Where two sets are joined and only one has an array, the
# other's pixels get the value given here.
_PER_PIXEL_DEFAULTS: dict[str, object] = {
    "positions": 0,
    "classes": 0,
    "plots": "",
    "suggested": False,
    "ties": -1,
    "strata": 0,
    "weights": 0.0,
}


@dataclass(frozen=True)
class LandClass:
    """One class of a legend, as in `Labels.legend`.

    Attributes
    ----------
    id
        Its value in the map, from 1 to 65535. Labels that are whole numbers keep those as their ids.
    name
        Its name in the labels, or the one that a style gave it.
    colour
        As ``#rrggbb``: the one that you or a style gave it, or else one that suits its name. `rgb` gives it as three
        numbers.
    alias
        The number or code by which label files know a class that a style has named. A merged class has those of all
        its members, with `` | `` between them.

    Examples
    --------
    >>> LandClass(3, "Water", "#0072b2").rgb
    (0, 114, 178)
    """

    id: int
    name: str
    colour: str
    alias: str | None = None

    @property
    def rgb(self) -> tuple[int, ...]:
        return tuple(bytes.fromhex(self.colour[1:]))


Legend = tuple[LandClass, ...]


@dataclass(frozen=True)
class ClassStyle:
    """The name and colour that a style gives a class. The name may be empty, and the colour None."""

    name: str
    colour: str | None


#: The style of each class. The key is the class's value in the label file, as `value_key` spells it.
Styles = Mapping[str, ClassStyle]


def make_legend(ids: Sequence[int], names: Sequence[str]) -> Legend:
    """Give classes their default colours."""
    return tuple(map(LandClass, ids, names, choose_colours(names)))


def with_new_colours(legend: Legend, indices: Collection[int]) -> Legend:
    """Choose colours for the classes at these indices, by their names and unlike the colours of the others."""
    kept_colours = [entry.colour for index, entry in enumerate(legend) if index not in indices]
    chosen = choose_colours([legend[index].name for index in indices], kept_colours)
    colour_of = dict(zip(indices, chosen, strict=True))
    return tuple(replace(entry, colour=colour_of.get(index, entry.colour)) for index, entry in enumerate(legend))


def default_coloured(legend: Legend) -> list[int]:
    """List the indices of the classes whose colour no user or file has stated."""
    return [index for index, entry in enumerate(legend) if isinstance(entry.colour, DefaultColour)]


def name_key(name: str) -> str:
    """Return the form in which names are compared. It ignores case, spacing, Unicode form and a final full stop."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split()).removesuffix(".")


@dataclass(frozen=True)
class Labels:
    """The pixels of an image whose class is known, each once, in reading order. `open_labels` makes them.

    The pixels of one polygon, point or patch of labels are too alike to test each other. `groups` numbers those sets,
    and no split or fold divides one.

    Attributes
    ----------
    name, grid
        Where the labels come from, and the grid of the image that they were placed on.
    legend
        A `LandClass` for each class.
    notes
        What was assumed or left out in reading them.
    positions
        Row and column of each pixel, (n, 2).
    classes
        Each pixel's index in ``legend``.
    plots
        The user's name for a plot, whose pixels form one group although they do not touch; empty where there is none.
    ties
        A number that the pixels of one polygon share, or those of one group before some were left out; or −1.
    strata, weights
        For the points of a stratified sample, the stratum and the share of the map that each stands for; else 0.
    population
        How many pixels such a sample was drawn from, if it says so.
    split_rule
        The rule by which these pixels were drawn from a ground truth, if they were.
    library
        The spectra of any spectral library. They have classes but no place, so they are not among the pixels.
    files
        Those that the labels were read from, which no output may replace.
    suggested
        Which pixels `suggest` placed, if any. They were chosen for being hard, so they train and never test.
    field, passed_over
        The class column, if there was one; the suggested pixels that were left empty.
    coverage, losses
        For `feature_problems`: the features of each file, and the pixels left out since.

    Examples
    --------
    >>> from hsimap import open_labels
    >>> cube = np.random.default_rng(0).random((2, 4, 3))
    >>> labels = open_labels(np.array([[7, 7, 0, 2], [0, 0, 0, 7]]), cube)
    >>> labels.positions.tolist()
    [[0, 0], [0, 1], [0, 3], [1, 3]]
    >>> [labels.legend[index].id for index in labels.classes]
    [7, 7, 2, 7]
    >>> labels.counts.tolist(), labels.group_counts.tolist()
    ([1, 3], [1, 2])
    """

    name: str
    grid: Grid
    legend: Legend
    positions: Array
    classes: Array
    plots: Array | None = None
    notes: tuple[Note, ...] = ()
    coverage: tuple[FeatureCoverage, ...] = ()
    losses: tuple[Loss, ...] = ()
    suggested: Array | None = None
    field: str | None = None
    passed_over: tuple[tuple[int, int], ...] = ()
    ties: Array | None = None
    strata: Array | None = None
    weights: Array | None = None
    split_rule: str | None = None
    files: tuple[Path, ...] = ()
    library: LibrarySpectra | None = None
    population: int | None = None

    def __len__(self) -> int:
        return len(self.classes)

    def __repr__(self) -> str:
        spectra = f" and {len(self.library)} spectra" if self.library else ""
        return f"<Labels {self.name}: {len(self)} pixels{spectra} in {len(self.legend)} classes>"

    @property
    def counts(self) -> Array:
        """The number of pixels in each class of the legend."""
        return np.bincount(self.classes, minlength=len(self.legend))

    @property
    def spectrum_counts(self) -> Array:
        """The number of library spectra in each class of the legend."""
        classes = self.library.classes if self.library else self.classes[:0]
        return np.bincount(classes, minlength=len(self.legend))

    def refuse_library(self, task: str) -> None:
        """Raise an error if the labels include a spectral library. ``task`` needs positions, as "test a map" does."""
        if self.library:
            raise InputError(
                "{file} is a spectral library, whose spectra have no position on the image, so it cannot {task}. "
                "Give points or polygons.",
                file=self.library.name,
                task=task,
            )

    @cached_property
    def groups(self) -> Array:
        """Each pixel's group. Leaving out pixels, as under a cloud, never divides one."""
        ties = [] if self.ties is None else [self.ties]
        if self.plots is not None:
            _, plot_numbers = np.unique(self.plots, return_inverse=True)
            ties.append(np.where(self.plots == "", -1, plot_numbers))
        return find_groups(self.positions, self.classes, ties)

    @property
    def group_counts(self) -> Array:
        """The number of groups in each class of the legend."""
        if not len(self):
            return self.counts
        class_of_each_group, _ = np.unique(np.stack([self.classes, self.groups]), axis=1)
        return np.bincount(class_of_each_group, minlength=len(self.legend))

    @property
    def is_suggested(self) -> Array:
        return np.zeros(len(self), bool) if self.suggested is None else self.suggested

    @property
    def is_sample(self) -> bool:
        """Whether these are the points of a stratified sample, and nothing else."""
        return self.weights is not None and bool(self.weights.all())

    def feature_problems(self) -> tuple[FeatureProblem, ...]:
        """Each feature that lay off the image, on nodata or cloud, or under another class."""
        return tuple(problem for coverage in self.coverage for problem in coverage.feature_problems(self.losses))

    def select(self, pixels: Array) -> Labels:
        """Keep the pixels that a mask or indices name. Those that were one group stay one."""
        return replace(self, ties=self.groups)._take(pixels)

    def split_off(self, pixels: Array, rule: str) -> Labels:
        """Draw some pixels of a ground truth as labels of their own, which form groups only where they touch."""
        return replace(self, ties=None, split_rule=rule)._take(pixels)

    def _take(self, pixels: Array) -> Labels:
        arrays: dict[str, Any] = {name: getattr(self, name) for name in _PER_PIXEL_DEFAULTS}
        taken = {name: values[pixels] for name, values in arrays.items() if values is not None}
        return replace(self, **taken)

    def followed_by(self, more: Labels) -> Labels:
        """Append other labels, whose legend extends this one. Call `settled` afterwards, since pixels may repeat."""
        if self.ties is not None and more.ties is not None:
            first_free_tie = self.ties.max(initial=-1) + 1
            more = replace(more, ties=np.where(more.ties < 0, -1, more.ties + first_free_tie))
        arrays: dict[str, Any] = {
            name: np.concatenate([self._per_pixel(name), more._per_pixel(name)])
            for name in _PER_PIXEL_DEFAULTS
            if getattr(self, name) is not None or getattr(more, name) is not None
        }
        library = self.library or more.library
        if self.library and more.library:
            library = self.library.followed_by(more.library)
        return replace(
            self,
            name=joined([self.name, more.name], " and "),
            legend=more.legend,
            library=library,
            notes=self.notes + more.notes,
            coverage=self.coverage + more.coverage,
            losses=self.losses + more.losses,
            passed_over=self.passed_over + more.passed_over,
            files=self.files + more.files,
            **arrays,
        )

    def _per_pixel(self, name: str) -> Array:
        """Return the array of that name, or one full of its default if these labels have none."""
        values = getattr(self, name)
        return np.full(len(self), _PER_PIXEL_DEFAULTS[name]) if values is None else values

    def noting(self, *notes: Note) -> Labels:
        return replace(self, notes=(*self.notes, *notes))

    def without(self, unwanted: Array, reason: str) -> Labels:
        """Leave out the pixels of a mask, with a note. ``reason`` completes "which are", as "on nodata" does."""
        if not unwanted.any():
            return self
        pixels = self.grid.flatten(self.positions[unwanted])
        note = Note(
            "{file}: left out {count:,} of {total:,} labelled pixels, which are {reason}{features}.",
            file=self.name,
            count=unwanted.sum(),
            total=len(self),
            reason=reason,
            features=self._features_in_brackets(pixels),
        )
        kept = self.select(~unwanted)
        return replace(kept, losses=(*self.losses, (reason, pixels))).noting(note)

    def _features_in_brackets(self, pixels: Array) -> str:
        """Name the features that label these pixels, as in " (ids 3, 8)". The text is empty if there are none."""
        lists = []
        for coverage in self.coverage:
            ids = coverage.at(pixels)
            if len(ids):
                features = f"{coverage.id_word} {listing(ids, 10)}"
                lists.append(joined([coverage.file, features], ", ") if len(self.coverage) > 1 else features)
        return Message(" ({lists})", lists=joined(lists, "; ")) if lists else ""

    def settled(self) -> Labels:
        """Sort the pixels and keep each once. A pixel that was given two classes is left out."""
        first, disputed = self.first_of_each(self.grid.flatten(self.positions))
        once = self._take(first) if len(first) == len(self) else self.select(first)
        return once.without(disputed[first], UNDER_ANOTHER_CLASS)

    def first_of_each(self, keys: Array) -> tuple[Array, Array]:
        """Return the index of the first pixel with each key, and a mask of the pixels whose key has several classes."""
        _, first, key_index = np.unique(keys, return_index=True, return_inverse=True)
        differs_from_first = self.classes != self.classes[first][key_index]
        return first, np.isin(key_index, key_index[differs_from_first])

    def matched_to(self, legend: Legend) -> Labels:
        """Express these labels in another legend, by class name. New classes are added at its end.

        Where a style has named a class on one side only, its ``alias`` is compared with the other side's name.
        Two classes that styles have named differently stay apart, even if their aliases agree.
        """
        by_name = {name_key(entry.name): index for index, entry in enumerate(legend)}
        by_alias = {name_key(entry.alias): index for index, entry in reversed(list(enumerate(legend))) if entry.alias}
        unstyled_by_name = {key: index for key, index in by_name.items() if not legend[index].alias}
        merged = list(legend)
        indices = []
        for entry in self.legend:
            index = by_name.get(name_key(entry.name))
            if index is None and entry.alias:
                index = unstyled_by_name.get(name_key(entry.alias))
            elif index is None:
                index = by_alias.get(name_key(entry.name))
            if index is None:
                index = len(merged)
                merged.append(_as_next_class(entry, merged))
            indices.append(index)
        return self._renumbered(tuple(merged), np.array(indices, np.int64))

    def _renumbered(self, legend: Legend, indices: Array) -> Labels:
        """Change to another legend, in which the present classes have these indices."""
        library = self.library and self.library.renumbered(indices)
        return replace(self, legend=legend, classes=indices[self.classes], library=library)

    def without_empty_classes(self) -> Labels:
        """Drop the classes that have no pixel and no spectrum. The others keep their ids."""
        kept = self.counts + self.spectrum_counts > 0
        notes = [
            caution(f"The class '{entry.name}' has no usable pixel in this image, so it is not mapped.")
            for entry in compress(self.legend, ~kept)
        ]
        legend = tuple(compress(self.legend, kept))
        return self._renumbered(legend, kept.cumsum() - 1).noting(*notes)


def _as_next_class(entry: LandClass, legend: Sequence[LandClass]) -> LandClass:
    """Fit a class to the end of a legend. It keeps an id that its file gave it, if free, and a style's colour."""
    taken_ids = {known.id for known in legend}
    keeps_id = str(entry.id) in (entry.name, entry.alias) and entry.id not in taken_ids
    class_id = entry.id if keeps_id else max(taken_ids) + 1
    if isinstance(entry.colour, DefaultColour):
        entry = replace(entry, colour=new_colour(entry.name, [known.colour for known in legend]))
    return replace(entry, id=class_id)


@dataclass(frozen=True, kw_only=True)
class LibrarySpectra:
    """The spectra of one or more libraries, as a cube would have measured them. They can train, but never test.

    Attributes
    ----------
    name
        The files that they come from.
    spectra
        (n, bands) as float32, in the cube's bands and on its scale. A band that a library does not cover is NaN.
    classes, names
        Each spectrum's index in the legend of its `Labels`, and its own name.
    """

    name: str
    spectra: Array
    classes: Array
    names: Array

    def __len__(self) -> int:
        return len(self.classes)

    @property
    def bands(self) -> Array:
        """The bands that every spectrum has, counted among those that the cube uses."""
        return np.flatnonzero(np.isfinite(self.spectra).all(axis=0))

    def renumbered(self, indices: Array) -> LibrarySpectra:
        """Change to another legend, in which the present classes have these indices."""
        return replace(self, classes=indices[self.classes])

    def followed_by(self, more: LibrarySpectra) -> LibrarySpectra:
        return LibrarySpectra(
            name=joined([self.name, more.name], " and "),
            spectra=np.vstack([self.spectra, more.spectra]),
            classes=np.append(self.classes, more.classes),
            names=np.append(self.names, more.names),
        )
