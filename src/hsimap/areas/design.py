"""The sampling design: the strata that a sample was drawn in, and how they overlap the classes of the assessed map.

A point's weight depends on the stratum that it was drawn in, whichever map it later assesses. There are three cases:

- `same_map_design`: the sample was drawn on the assessed map, so the strata are that map's classes.
- `earlier_map_design`: it was drawn on an earlier map, of which it stores a copy. The overlaps can be counted.
- `design_by_totals`: it was drawn on an earlier map, and stores only the sizes of its strata. They bound the overlaps.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hsimap.areas.strata import Strata
from hsimap.core.arrays import Array
from hsimap.mapping.hectares import hectares_by_id, pixels_by_id

#: Keeps the size of an empty stratum from being a denominator of zero.
_TINY = 1e-300


@dataclass(frozen=True, kw_only=True)
class Design:
    """The strata of a sample, on the ground that is assessed.

    Attributes
    ----------
    names, pixels, weights
        Each stratum's class name, its number of pixels, and its share of that ground.
    image
        A raster with h + 1 in stratum h, and 0 elsewhere. It is None if the sample does not say where its strata lie.
    least_mapped, most_mapped
        The lower and upper bound on the share of each stratum that the assessed map gives each class, as
        (strata, classes). They are equal where that share is known.
    earlier
        If the strata are the classes of an earlier map, their names by id.
    """

    names: Sequence[str]
    pixels: Array
    weights: Array
    image: Array | None
    least_mapped: Array
    most_mapped: Array
    earlier: dict[int, str] | None = None


def same_map_design(strata: Strata) -> Design:
    """Return the design of a sample whose strata are the classes of the assessed map."""
    names = [entry.name for entry in strata.map.legend]
    return Design(
        names=names,
        pixels=strata.pixels,
        weights=strata.weights,
        image=strata.image,
        least_mapped=np.eye(len(names)),
        most_mapped=np.eye(len(names)),
    )


def earlier_map_design(strata: Strata, earlier: dict[int, str], image: Array) -> Design:
    """Return the design of a sample from an earlier map, by cross-tabulating that map with the assessed one.

    ``strata`` holds the assessed map. ``image`` holds the earlier map's strata, and is 0 wherever ``strata.image`` is.
    """
    # Row 0 and column 0 of the tables count the pixels outside the assessed ground.
    rows = len(earlier) + 1
    columns = len(strata.pixels) + 1
    cell_of_pixel = image.astype(np.uint16) * columns + strata.image
    pixels = pixels_by_id(cell_of_pixel, rows * columns).reshape(rows, columns)
    hectares = hectares_by_id(cell_of_pixel, strata.map.grid, rows * columns)
    areas = pixels if hectares is None else hectares.reshape(rows, columns)
    overlaps = areas[1:, 1:]
    mapped_shares = overlaps / overlaps.sum(axis=1, keepdims=True).clip(_TINY)
    return Design(
        names=list(earlier.values()),
        pixels=pixels[1:].sum(axis=1),
        weights=overlaps.sum(axis=1) / overlaps.sum(),
        image=image,
        least_mapped=mapped_shares,
        most_mapped=mapped_shares,
        earlier=earlier,
    )


def design_by_totals(strata: Strata, earlier: dict[int, str], pixels: Array, weights: Array) -> Design:
    """Return the design of a sample from an earlier map, of whose strata only ``pixels`` and ``weights`` are known.

    The overlaps get their Fréchet bounds. A class of the assessed map covers most of a stratum if it lies wholly inside
    it, and least if all other classes do.
    """
    stratum_shares = weights[:, None].clip(_TINY)
    class_shares = strata.weights
    return Design(
        names=list(earlier.values()),
        pixels=pixels,
        weights=weights,
        image=None,
        least_mapped=(1 - (1 - class_shares) / stratum_shares).clip(0, 1),
        most_mapped=(class_shares / stratum_shares).clip(0, 1),
        earlier=earlier,
    )
