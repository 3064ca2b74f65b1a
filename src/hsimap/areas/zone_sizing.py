"""How large a stratified sample must be, so that each zone gets an estimate from it.

The zones do not change the design. They only set the number of points, before those are drawn. A zone gets no estimate
if it holds too few points, or if too much of it lies in strata that have no point in it (`estimate_in_zone`). The
number of a stratum's points that fall in a zone is hypergeometric, and the strata are independent, which gives the
probability of each failure. Their sum over the zones bounds the risk that any zone fails (Boole's inequality).
"""

from __future__ import annotations

from bisect import bisect_left
from dataclasses import dataclass, replace

import numpy as np
import scipy

from hsimap.areas.estimators import MAX_UNSAMPLED_SHARE, MIN_POINTS_IN_ZONE
from hsimap.areas.extending import EarlierSample, allocate_further
from hsimap.areas.strata import Strata
from hsimap.core.arrays import Array
from hsimap.core.messages import listing
from hsimap.core.notes import Note
from hsimap.io.zone_files import Zoning
from hsimap.mapping.zonal_areas import ZoneWalk

#: The accepted probability that any zone gets no estimate.
_RISK = 0.05
#: A sample is not sized for a zone that alone would need more points than this, or more than half of all pixels.
_MOST_POINTS_FOR_A_ZONE = 5_000
#: The unsampled share that a zone may have is counted in so many steps.
_SHARE_STEPS = 200


@dataclass(frozen=True, kw_only=True)
class ZoneSizing:
    """The zones that hold mapped pixels, cross-tabulated with the strata of a sample.

    Attributes
    ----------
    names
        The zones' names.
    shares
        The share of each zone's mapped ground that lies in each stratum, as (zones, strata). A row adds up to less
        than 1 if a later map covers ground that was not sampled.
    pixels, taken, usable
        As (zones, strata): the pixels, the points that are drawn already, and those of them that can be answered.
    existing
        The points that each stratum has already, inside the zones or not.
    """

    strata: Strata
    names: Array
    shares: Array
    pixels: Array
    taken: Array
    usable: Array
    existing: Array

    def count_needed(self, most: int) -> tuple[int, list[Note]]:
        """Return how many points, up to ``most``, give each zone an estimate, and a note that says so.

        Zones that would need absurdly many are left aside. If that is all of them, the count is 0.
        """
        # The count follows from the design alone, so that it does not depend on where earlier points happened to fall.
        # It is raised only if those fell so badly that it would not be enough.
        as_new = self._without_points()
        affordable = min(_MOST_POINTS_FOR_A_ZONE, int(self.strata.pixels.sum()) // 2)
        is_sized_for = as_new._risks(affordable) <= _RISK
        is_sized_for &= self._risks(most) <= _RISK
        if not is_sized_for.any():
            return 0, []
        zones = self._only(is_sized_for)
        count = as_new._only(is_sized_for)._smallest_count(most)
        if zones._risks(count).sum() > _RISK:
            count = zones._smallest_count(most)
        note = Note(
            "The zones need {count:,} points, and {zone} needs the most. If all are answered, every zone gets an "
            "estimate, with a probability of {chance:.0%}.",
            count=count,
            chance=1 - _RISK,
            zone=zones.names[zones._risks(count - 1).argmax()],
        )
        return count, [note]

    def notes_on_small_zones(self, count: int) -> list[Note]:
        """Name the zones that may get no estimate from ``count`` points."""
        is_at_risk = self._risks(count) > _RISK
        if not is_at_risk.any():
            return []
        note = Note(
            "These zones hold too little of the sampled ground, so the sample was not sized for them: {zones}.",
            "To get their areas, join them to their neighbours.",
            zones=listing(self.names[is_at_risk], 10),
        )
        return [note]

    def _only(self, is_kept: Array) -> ZoneSizing:
        return replace(
            self,
            names=self.names[is_kept],
            shares=self.shares[is_kept],
            pixels=self.pixels[is_kept],
            taken=self.taken[is_kept],
            usable=self.usable[is_kept],
        )

    def _without_points(self) -> ZoneSizing:
        no_points = np.zeros_like(self.taken)
        return replace(self, taken=no_points, usable=no_points, existing=np.zeros_like(self.existing))

    def _smallest_count(self, most: int) -> int:
        fewest = 2 * int(np.count_nonzero(self.strata.pixels))
        return bisect_left(range(most), True, lo=fewest, key=lambda count: self._risks(count).sum() <= _RISK)

    def _risks(self, count: int) -> Array:
        """Return an upper bound on the probability that each zone gets no estimate from ``count`` points in all."""
        added = allocate_further(self.strata, self.existing, count)
        # Entry (z, k) is the probability that zone z has k points in the strata so far. Only too small k are kept.
        point_totals = _certain(self.usable.sum(axis=1), MIN_POINTS_IN_ZONE)
        # Entry (z, k) is the probability that k steps of zone z are unsampled so far. Only acceptable k are kept.
        unsampled_steps = _certain(_as_steps(1 - self.shares.sum(axis=1)), _SHARE_STEPS + 1)
        for stratum in np.flatnonzero(self.pixels.any(axis=0)).tolist():
            new_points = self._chances_of_new_points(stratum, added[stratum])
            point_totals = _convolved(point_totals, new_points)
            stays_empty = new_points[:, :1] * (self.usable[:, [stratum]] == 0)
            if_empty = _shifted(unsampled_steps, _as_steps(self.shares[:, stratum]))
            unsampled_steps = stays_empty * if_empty + (1 - stays_empty) * unsampled_steps
        return point_totals.sum(axis=1) + 1 - unsampled_steps.sum(axis=1)

    def _chances_of_new_points(self, stratum: int, added: int) -> Array:
        """Return the probabilities that 0, 1, 2 ... of the points ``added`` to a stratum fall in each zone."""
        if not added:
            return _certain(np.zeros(len(self.names)), MIN_POINTS_IN_ZONE)
        free_in_stratum = self.strata.pixels[stratum] - self.existing[stratum]
        free_in_zones = self.pixels[:, [stratum]] - self.taken[:, [stratum]]
        hits = np.arange(MIN_POINTS_IN_ZONE)
        return np.exp(scipy.stats.hypergeom.logpmf(hits, free_in_stratum, free_in_zones, added))


def tabulate_zones(zoning: Zoning, current: Strata, earlier: EarlierSample | None) -> tuple[ZoneSizing, list[Note]]:
    """Count the strata in each zone of the ``current`` map. Also return notes on how the zones lie on that map."""
    strata = earlier.strata if earlier else current
    positions = earlier.positions if earlier else np.zeros((0, 2), np.int64)
    is_usable = ~earlier.is_undecided if earlier else np.zeros(0, bool)
    # As in `assess`, a zone is its part of the current map, inside any area that the sample was drawn in.
    image = np.where(current.image > 0, strata.image, 0) if earlier else strata.image
    mapped = image if strata.area != current.area else current.image
    image_values = image[tuple(positions.T)]
    value_count = len(strata.pixels) + 1

    names = []
    shares = []
    pixels = []
    taken = []
    usable = []
    walk = ZoneWalk(zoning, mapped)
    for name, zone in walk:
        mapped_pixels, mapped_hectares = zone.count(mapped, max(value_count, len(current.pixels) + 1))
        if not mapped_pixels[1:].any():
            continue
        mapped_areas = mapped_pixels if mapped_hectares is None else mapped_hectares
        sampled_pixels, sampled_hectares = zone.count(image, value_count)
        sampled_areas = sampled_pixels if sampled_hectares is None else sampled_hectares
        is_inside = zone.holds(positions)
        names.append(name)
        shares.append(sampled_areas[1:] / mapped_areas[1:].sum())
        pixels.append(sampled_pixels[1:])
        taken.append(np.bincount(image_values[is_inside], minlength=value_count)[1:])
        usable.append(np.bincount(image_values[is_inside & is_usable], minlength=value_count)[1:])

    shape = len(names), len(strata.pixels)
    sizing = ZoneSizing(
        strata=strata,
        names=np.array(names, object),
        shares=np.reshape(shares, shape),
        pixels=np.reshape(pixels, shape),
        taken=np.reshape(taken, shape),
        usable=np.reshape(usable, shape),
        existing=earlier.points if earlier else np.zeros_like(strata.pixels),
    )
    return sizing, walk.notes


def _as_steps(shares: Array) -> Array:
    """Express shares of a zone in whole steps. They are rounded up, which can only overstate a risk."""
    steps = shares / MAX_UNSAMPLED_SHARE * _SHARE_STEPS
    return np.ceil(steps.round(3)).astype(np.int64).clip(0)


def _certain(values: Array, length: int) -> Array:
    """Return, as (values, length), the distributions over 0, 1, 2 ... of numbers that are known for certain."""
    return (values[:, None] == np.arange(length)).astype(float)


def _convolved(first: Array, second: Array) -> Array:
    """Return, row by row, the distribution of the sum of two independent counts. It is cut to the same length."""
    length = first.shape[1]
    total = np.zeros_like(first)
    for value in range(length):
        total[:, value:] += second[:, [value]] * first[:, : length - value]
    return total


def _shifted(distributions: Array, steps: Array) -> Array:
    """Move each row to the right by its number of ``steps``, and fill it up with zeros."""
    origins = np.arange(distributions.shape[1]) - steps[:, None]
    return np.take_along_axis(distributions, origins.clip(0), axis=1) * (origins >= 0)
