"""Which pixels each point, line or polygon of a label file covers, and why some of them were not used.

This lets notes and tables point the user to a feature by its id, long after the features have become pixels.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hsimap.core.arrays import Array

UNDER_ANOTHER_CLASS = "under another class"

#: The reason why some labelled pixels were left out, and their flat indices on the grid.
Loss = tuple[str, Array]


@dataclass(frozen=True)
class FeatureProblem:
    """A feature that does not label all that it covers. A problem's pixel count is None where it has none."""

    file: str
    id: str
    name: str
    pixels_used: int
    problems: dict[str, int | None]

    @property
    def summary(self) -> str:
        return "; ".join(text if count is None else f"{count:,} {text}" for text, count in self.problems.items())


@dataclass(frozen=True)
class FeatureCoverage:
    """The features of one file, and the pixels that they cover.

    Attributes
    ----------
    file, id_word
        The file's name, and what its features' ids are called, such as "lines".
    ids, classes, shapes
        Each feature's id, class name, and geometry in pixel coordinates.
    problems
        For each problem, such as "no class", a mask of the features that have it.
    owners, pixels, outranked
        These have an entry for each pixel of each feature: the feature's index, the pixel's flat index on the grid,
        and whether a feature of another class takes precedence there.
    """

    file: str
    id_word: str
    ids: Array
    classes: Array
    shapes: Array
    problems: dict[str, Array]
    owners: Array
    pixels: Array
    outranked: Array

    def at(self, pixels: Array) -> Array:
        """Return the ids of the features that label any of these pixels, which are flat indices on the grid."""
        is_labelling = np.isin(self.pixels, pixels) & ~self.outranked
        return self.ids[np.unique(self.owners[is_labelling])]

    def feature_problems(self, losses: Sequence[Loss]) -> list[FeatureProblem]:
        """List the features that have a problem or lost pixels. A lost pixel counts under its first reason only."""
        lost_by_reason = {UNDER_ANOTHER_CLASS: self._count_per_feature(self.outranked)}
        is_used = ~self.outranked
        for reason, pixels in losses:
            is_lost = is_used & np.isin(self.pixels, pixels)
            lost_by_reason[reason] = lost_by_reason.get(reason, 0) + self._count_per_feature(is_lost)
            is_used = is_used & ~is_lost
        pixels_used = self._count_per_feature(is_used)

        has_any_problem = np.any([*self.problems.values(), *lost_by_reason.values()], axis=0)
        found = []
        for row in np.flatnonzero(has_any_problem):
            problems: dict[str, int | None] = {problem: None for problem, mask in self.problems.items() if mask[row]}
            problems |= {reason: int(counts[row]) for reason, counts in lost_by_reason.items() if counts[row]}
            found.append(
                FeatureProblem(
                    file=self.file,
                    id=str(self.ids[row]),
                    name=self.classes[row],
                    pixels_used=int(pixels_used[row]),
                    problems=problems,
                )
            )
        return found

    def _count_per_feature(self, mask: Array) -> Array:
        return np.bincount(self.owners[mask], minlength=len(self.ids))
