"""How often the 95% intervals of `assess` hold the truth, in 1,000 samples of a real map.

That map comes from `count:10`, and stops where the ground truth does, so that the true figures are known. The same
samples then assess its zones, and a later map from `count:40`. Last comes the margin that `--margin` gives.
"""

from collections.abc import Iterator

import numpy as np
from pages import Table
from scenes import parse_scenes, raster_of, scene_parser

import hsimap
from hsimap.accuracy.intervals import IntervalEstimate
from hsimap.areas.design import design_by_totals, earlier_map_design
from hsimap.areas.estimators import Estimates, Tally, cross_tabulate, estimate, estimate_in_zone, tally
from hsimap.areas.strata import open_strata

SAMPLES, MARGIN = 1000, 5
#: A zone's or a class's figure counts if at least so many samples give it an interval.
GIVEN = 200


class Samples:
    """All the samples at once. Classes are indices into the legend, and pixels into those that are mapped."""

    def __init__(self, result: hsimap.Result, truth: np.ndarray, **size: int) -> None:
        self.ids, self.mapped = [entry.id for entry in result.classes], result.map > 0
        self.strata, self.truth = self.classes(result.map), self.classes(truth)
        self.shape, rng = (len(self.ids),) * 2, np.random.default_rng(0)
        self.sizes = np.bincount(self.strata, minlength=len(self.ids))
        points = hsimap.sample(result, **size).points
        members = [np.flatnonzero(self.strata == index) for index in range(len(self.ids))]
        plan = [(pixels, points[entry.name]) for pixels, entry in zip(members, result.classes, strict=True)]
        self.pixels = np.hstack([[rng.choice(*stratum, replace=False) for _ in range(SAMPLES)] for stratum in plan])

    def classes(self, image: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.ids, image[self.mapped])

    def tally(self, mapped: np.ndarray, inside: np.ndarray | None = None) -> Tally:
        kept = np.ones(self.pixels.shape, bool) if inside is None else inside[self.pixels]
        pixels, size = self.pixels[kept], len(self.ids)
        rows = self.strata[pixels] * SAMPLES + np.nonzero(kept)[0]
        found = tally(rows, mapped[pixels], self.truth[pixels], (size * SAMPLES, size))
        return Tally(*(counts.reshape(size, SAMPLES, size) for counts in vars(found).values()))

    def estimates(self, mapped: np.ndarray, least: np.ndarray, most: np.ndarray) -> Estimates:
        return estimate(self.tally(mapped), self.sizes / self.sizes.sum(), self.sizes, least[:, None], most[:, None])


def held(found: IntervalEstimate, true: np.ndarray) -> np.ndarray:
    """For each figure, the percentage of its intervals that hold the truth."""
    given = np.isfinite(found.low + found.high).sum(axis=0)
    holds = ((found.low - 1e-9 <= true) & (true <= found.high + 1e-9)).sum(axis=0)
    return 100 * holds[given >= GIVEN] / given[given >= GIVEN]


def mean_and_worst(percentages: np.ndarray) -> str:
    return f"{percentages.mean():.1f} ({percentages.min():.1f})"


def map_row(samples: Samples, mapped: np.ndarray, least: np.ndarray, most: np.ndarray) -> list[str]:
    found, joint = samples.estimates(mapped, least, most), cross_tabulate(mapped, samples.truth, samples.shape)
    by_class = (
        held(found.share, joint.sum(axis=0) / joint.sum()),
        held(found.users, joint.diagonal() / joint.sum(axis=1)),
        held(found.producers, joint.diagonal() / joint.sum(axis=0)),
    )
    return [f"{held(found.overall, joint.trace() / joint.sum())[0]:.1f}", *map(mean_and_worst, by_class)]


def zone_cells(samples: Samples, side: int) -> Iterator[str]:
    """For ``side`` × ``side`` equal rectangles: how often the areas hold, and how many zones get any."""
    rows, columns = (np.array(np.nonzero(samples.mapped)).T * side // samples.mapped.shape).T
    zones, everywhere, holds, given = rows * side + columns, samples.tally(samples.strata).reference, [], []
    for zone in np.unique(zones):
        joint = cross_tabulate(samples.strata[zones == zone], samples.truth[zones == zone], samples.shape)
        inside, sizes = samples.tally(samples.strata, zones == zone).reference, joint.sum(axis=1)
        found = estimate_in_zone(inside, everywhere, sizes / sizes.sum(), sizes)
        holds.append(held(found, joint.sum(axis=0) / joint.sum()))
        given.append(np.isfinite(found.value).mean())
    yield mean_and_worst(np.concatenate(holds))
    yield f"{100 * np.mean(given):.0f}"


def main() -> None:
    scenes, seeds, options = parse_scenes(scene_parser(__doc__))
    maps, zones, margins = [], [], []
    for title, (cube, labels) in scenes.items():
        truth, same = raster_of(labels), np.eye(len(labels.legend))
        first, later = (
            hsimap.classify(cube, hsimap.split_labels(labels, rule, seed)[0], area=truth, seed=seed)
            for rule, seed in (("count:10", seeds[0]), ("count:40", seeds[0] + 1))
        )
        old, new = open_strata(first, None), open_strata(later, None)
        names = {entry.id: entry.name for entry in old.map.legend}
        designs = {
            "A later one": earlier_map_design(new, names, old.image),
            "Later, by format 1": design_by_totals(new, names, old.pixels, old.weights),
        }
        for count in 50 * len(same), 150 * len(same):
            samples, start = Samples(first, truth, count=count), (title, f"{count:,}")
            maps.append([*start, "The same", *map_row(samples, samples.strata, same, same)])
            for name, design in designs.items():
                figures = map_row(samples, samples.classes(later.map), design.least_mapped, design.most_mapped)
                maps.append([*start, name, *figures])
            zones.append([*start, *zone_cells(samples, 2), *zone_cells(samples, 4)])
        for rule, result in ("count:10", first), ("count:40", later):
            samples = Samples(result, truth, margin=MARGIN)
            found, true = (
                samples.estimates(samples.strata, same, same).overall,
                np.mean(samples.strata == samples.truth),
            )
            half_widths, near = 50 * (found.high - found.low), np.mean(100 * abs(found.value - true) <= MARGIN)
            figures = (
                f"{100 * true:.1f}",
                samples.pixels.shape[1],
                f"{half_widths.mean():.1f}",
                f"{half_widths.max():.1f}",
            )
            margins.append([title, f"`{rule}`", *figures, f"{100 * near:.1f}"])
    for name, keys, heads, rows in (
        ("area-intervals", 3, ["Points", "Map", "Overall accuracy", "Areas", "User's", "Producer's"], maps),
        ("zone-intervals", 2, ["Points", "4 zones: areas", "4: estimated", "16 zones: areas", "16: estimated"], zones),
        (
            "margins",
            2,
            ["Map", "Accuracy", "Points", "Margin: mean", "largest", f"Within {MARGIN} of the truth"],
            margins,
        ),
    ):
        table = Table(name, "Scene", *heads, keys=keys, publish=options.publish)
        for row in rows:
            table.add(*row)


if __name__ == "__main__":
    main()
