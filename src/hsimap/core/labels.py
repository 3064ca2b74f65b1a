"""Classes, and the pixels that are known to belong to them.

Labelled spectra that have no place on the image.
"""

from __future__ import annotations

import colorsys
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.errors import InputError
from hsimap.core.grid import Grid
from hsimap.core.groups import find_groups
from hsimap.core.label_features import UNDER_ANOTHER_CLASS, FeatureCoverage, FeatureProblem, Loss
from hsimap.core.messages import joined, listing
from hsimap.core.notes import caution

MAX_ID = 65535
MAX_CLASSES = 255
ALIAS_SEPARATOR = " | "

# What `Labels` may hold for each pixel, and the value that says nothing.
_PER_PIXEL: dict[str, object] = {"plots": "", "suggested": False, "ties": -1, "strata": 0, "weights": 0.0}

# Okabe and Ito's colours, then some of Paul Tol's: both sets were chosen for colour-blind readers.
_COLOURS = (
    *("#e69f00", "#56b4e9", "#009e73", "#f0e442", "#0072b2", "#d55e00", "#cc79a7", "#332288"),
    *("#882255", "#999933", "#ffeebb", "#225522", "#ffaabb", "#663333", "#bbcc33", "#777777"),
    *("#aa4499", "#44bb99", "#99ddff", "#222222"),
)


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
        As ``#rrggbb``. `rgb` gives it as three numbers.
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
    """What a style says of a class. The name is empty, or the colour None, where it says nothing."""

    name: str
    colour: str | None


#: By the class's value in the label file, as `value_key` spells it.
Styles = Mapping[str, ClassStyle]


def make_legend(ids: Sequence[int], names: Sequence[str]) -> Legend:
    """Give classes their default colours."""
    return tuple(LandClass(*entry, _colour(index)) for index, entry in enumerate(zip(ids, names, strict=True)))


def _colour(index: int) -> str:
    if index < len(_COLOURS):
        return _COLOURS[index]
    rgb = colorsys.hsv_to_rgb(index * 0.381966 % 1, 0.45 + 0.2 * (index % 3), 0.95 - 0.3 * (index % 2))
    return "#" + bytes(round(255 * part) for part in rgb).hex()


def name_key(name: str) -> str:
    """What spellings of one class name share: case, spacing, Unicode form and a closing full stop do not count."""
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
    notes: tuple[str, ...] = ()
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
        return np.bincount(self.library.classes if self.library else self.classes[:0], minlength=len(self.legend))

    def refuse_library(self, task: str) -> None:
        """For a ``task`` that needs to know where the labels lie."""
        if self.library:
            raise InputError(
                f"{self.library.name} is a spectral library, whose spectra have no position on the image, so it cannot "
                f"{task}. Give points or polygons."
            )

    @cached_property
    def groups(self) -> Array:
        """Each pixel's group. Leaving out pixels, as under a cloud, never divides one."""
        ties = [] if self.ties is None else [self.ties]
        if self.plots is not None:
            ties.append(np.where(self.plots == "", -1, np.unique(self.plots, return_inverse=True)[1]))
        return find_groups(self.positions, self.classes, ties)

    @property
    def group_counts(self) -> Array:
        """The number of groups in each class of the legend."""
        classes = np.unique(np.stack([self.classes, self.groups]), axis=1)[0] if len(self) else self.classes
        return np.bincount(classes, minlength=len(self.legend))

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
        arrays: dict[str, Any] = {name: getattr(self, name) for name in ("positions", "classes", *_PER_PIXEL)}
        return replace(self, **{name: values[pixels] for name, values in arrays.items() if values is not None})

    def followed_by(self, more: Labels) -> Labels:
        """These pixels and then those of other labels, whose legend extends this one. The result is not `settled`."""
        if self.ties is not None and more.ties is not None:
            more = replace(more, ties=np.where(more.ties < 0, -1, more.ties + self.ties.max(initial=-1) + 1))
        arrays: dict[str, Any] = {}
        for name, blank in {"positions": 0, "classes": 0, **_PER_PIXEL}.items():
            parts = [(getattr(labels, name), len(labels)) for labels in (self, more)]
            if any(values is not None for values, _ in parts):
                arrays[name] = np.concatenate([np.full(size, blank) if part is None else part for part, size in parts])
        records = ("notes", "coverage", "losses", "passed_over", "files")
        arrays |= {name: getattr(self, name) + getattr(more, name) for name in records}
        library = (
            self.library.followed_by(more.library) if self.library and more.library else self.library or more.library
        )
        return replace(
            self, name=joined([self.name, more.name], " and "), legend=more.legend, library=library, **arrays
        )

    def noting(self, *notes: str) -> Labels:
        return replace(self, notes=(*self.notes, *notes))

    def without(self, unwanted: Array, reason: str) -> Labels:
        """Leave out the pixels of a mask, which are ``reason``. A note names the features that lose any."""
        if not unwanted.any():
            return self
        pixels = self.grid.flatten(self.positions[unwanted])
        features = "; ".join(
            f"{f'{coverage.file}, ' if len(self.coverage) > 1 else ''}{coverage.id_word} {listing(ids, 10)}"
            for coverage in self.coverage
            if len(ids := coverage.at(pixels))
        )
        note = f"{self.name}: left out {unwanted.sum():,} of {len(self):,} labelled pixels, which are {reason}"
        kept = replace(self.select(~unwanted), losses=(*self.losses, (reason, pixels)))
        return kept.noting(f"{note} ({features})." if features else f"{note}.")

    def settled(self) -> Labels:
        """Sort the pixels and keep each once. A pixel that was given two classes is left out."""
        first, disputed = self.first_of_each(self.grid.flatten(self.positions))
        once = self._take(first) if len(first) == len(self) else self.select(first)
        return once.without(disputed[first], UNDER_ANOTHER_CLASS)

    def first_of_each(self, keys: Array) -> tuple[Array, Array]:
        """The first pixel with each key, and for every pixel whether another with its key has another class."""
        _, first, which = np.unique(keys, return_index=True, return_inverse=True)
        return first, np.isin(which, which[self.classes != self.classes[first][which]])

    def matched_to(self, legend: Legend) -> Labels:
        """Express these labels in another legend, by class name. New classes are added at its end.

        A class that only one side has given a name is matched by its value. Two named ones never are.
        """
        by_name = {name_key(entry.name): index for index, entry in enumerate(legend)}
        by_alias = {name_key(entry.alias): index for index, entry in reversed(list(enumerate(legend))) if entry.alias}
        unnamed = {key: index for key, index in by_name.items() if not legend[index].alias}
        merged, indices = list(legend), []
        for entry in self.legend:
            by_value = unnamed.get(name_key(entry.alias)) if entry.alias else by_alias.get(name_key(entry.name))
            index = by_name.get(name_key(entry.name), by_value)
            if index is None:
                index, taken = len(merged), {known.id for known in merged}
                keeps_id = str(entry.id) in (entry.name, entry.alias) and entry.id not in taken
                colour = _colour(index) if entry.colour in _COLOURS else entry.colour
                merged.append(LandClass(entry.id if keeps_id else max(taken) + 1, entry.name, colour, entry.alias))
            indices.append(index)
        return self._renumbered(tuple(merged), np.array(indices, np.int64))

    def _renumbered(self, legend: Legend, indices: Array) -> Labels:
        library = self.library and self.library.renumbered(indices)
        return replace(self, legend=legend, classes=indices[self.classes], library=library)

    def without_empty_classes(self) -> Labels:
        """Drop the classes that have no pixel and no spectrum. The others keep their ids."""
        kept = self.counts + self.spectrum_counts > 0
        notes = [
            caution(f"The class '{entry.name}' has no usable pixel in this image, so it is not mapped.")
            for entry in compress(self.legend, ~kept)
        ]
        return self._renumbered(tuple(compress(self.legend, kept)), kept.cumsum() - 1).noting(*notes)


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
        """For another legend, in which the classes have these indices."""
        return replace(self, classes=indices[self.classes])

    def followed_by(self, more: LibrarySpectra) -> LibrarySpectra:
        return LibrarySpectra(
            name=joined([self.name, more.name], " and "),
            spectra=np.vstack([self.spectra, more.spectra]),
            classes=np.append(self.classes, more.classes),
            names=np.append(self.names, more.names),
        )
