"""Classes, and the pixels that are known to belong to them."""

from __future__ import annotations

import colorsys
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.grid import Grid
from hsimap.core.groups import find_groups

MAX_ID = 65535
MAX_CLASSES = 255

# Okabe and Ito's colours, then some of Paul Tol's: both sets were chosen for colour-blind readers.
_COLOURS = (
    *("#e69f00", "#56b4e9", "#009e73", "#f0e442", "#0072b2", "#d55e00", "#cc79a7", "#332288"),
    *("#882255", "#999933", "#ffeebb", "#225522", "#ffaabb", "#663333", "#bbcc33", "#777777"),
    *("#aa4499", "#44bb99", "#99ddff", "#222222"),
)


@dataclass(frozen=True)
class LandClass:
    """A class: its value in the map, its name, and its colour as #rrggbb.

    ``alias`` is the number by which label files know a class that was given its name elsewhere.
    """

    id: int
    name: str
    colour: str
    alias: str | None = None

    @property
    def spellings(self) -> tuple[str, ...]:
        return (self.name, self.alias) if self.alias else (self.name,)

    @property
    def rgb(self) -> tuple[int, ...]:
        return tuple(bytes.fromhex(self.colour[1:]))


Legend = tuple[LandClass, ...]


def make_legend(ids: Sequence[int], names: Sequence[str]) -> Legend:
    """Give classes their default colours."""
    return tuple(LandClass(*entry, _colour(place)) for place, entry in enumerate(zip(ids, names, strict=True)))


def _colour(place: int) -> str:
    if place < len(_COLOURS):
        return _COLOURS[place]
    rgb = colorsys.hsv_to_rgb(place * 0.381966 % 1, 0.45 + 0.2 * (place % 3), 0.95 - 0.3 * (place % 2))
    return "#" + bytes(round(255 * part) for part in rgb).hex()


def name_key(name: str) -> str:
    """What spellings of one class name share: case, spacing and Unicode form make no difference."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())


@dataclass(frozen=True)
class Labels:
    """Labelled pixels, each once, in reading order.

    Attributes
    ----------
    positions
        Row and column of each pixel, (n, 2).
    classes
        Each pixel's place in ``legend``.
    plots
        Text that ties pixels into one group although they do not touch; empty where there is none.
    """

    name: str
    grid: Grid
    legend: Legend
    positions: Array
    classes: Array
    plots: Array | None = None
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.classes)

    def __repr__(self) -> str:
        return f"<Labels {self.name}: {len(self)} pixels in {len(self.legend)} classes>"

    @property
    def counts(self) -> Array:
        """The number of pixels in each class of the legend."""
        return np.bincount(self.classes, minlength=len(self.legend))

    @cached_property
    def groups(self) -> Array:
        """Each pixel's group."""
        if self.plots is None:
            return find_groups(self.positions, self.classes)
        plots = np.unique(self.plots, return_inverse=True)[1]
        return find_groups(self.positions, self.classes, np.where(self.plots == "", -1, plots))

    def select(self, pixels: Array) -> Labels:
        """Keep the pixels that a mask or indices name."""
        plots = None if self.plots is None else self.plots[pixels]
        return replace(self, positions=self.positions[pixels], classes=self.classes[pixels], plots=plots)

    def noting(self, *notes: str) -> Labels:
        return replace(self, notes=(*self.notes, *notes))

    def without(self, unwanted: Array, reason: str) -> Labels:
        """Leave out the pixels of a mask, with a note if there are any."""
        if not unwanted.any():
            return self
        note = f"{self.name}: left out {unwanted.sum():,} of {len(self):,} labelled pixels, which {reason}."
        return self.select(~unwanted).noting(note)

    def settled(self) -> Labels:
        """Sort the pixels and keep each once. A pixel that was given two classes is left out."""
        if not len(self):
            return self
        keys = self.grid.flatten(self.positions)
        order = np.lexsort((self.classes, keys))
        first = np.unique(keys[order], return_index=True)[1]
        last = np.append(first[1:], len(order)) - 1
        disputed = self.classes[order[first]] != self.classes[order[last]]
        return self.select(order[first]).without(disputed, "were given more than one class")

    def matched_to(self, legend: Legend) -> Labels:
        """Express these labels in another legend, by class name. New classes are added at its end."""
        by_name = {name_key(name): place for place, entry in enumerate(legend) for name in entry.spellings}
        merged, places = list(legend), []
        for entry in self.legend:
            place = next((by_name[key] for key in map(name_key, entry.spellings) if key in by_name), None)
            if place is None:
                place, taken = len(merged), {known.id for known in merged}
                keeps_id = entry.name == str(entry.id) and entry.id not in taken
                merged.append(LandClass(entry.id if keeps_id else max(taken) + 1, entry.name, _colour(place)))
            places.append(place)
        return replace(self, legend=tuple(merged), classes=np.array(places, np.int64)[self.classes])

    def without_empty_classes(self) -> Labels:
        """Drop the classes that have no pixel. The others keep their ids."""
        kept, classes = np.unique(self.classes, return_inverse=True)
        notes = [
            f"The class '{entry.name}' has no usable pixel in this image, so it is not mapped."
            for entry, count in zip(self.legend, self.counts, strict=True)
            if not count
        ]
        return replace(self, legend=tuple(self.legend[place] for place in kept), classes=classes).noting(*notes)
