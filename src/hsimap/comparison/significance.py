"""Whether one method's lead over another is more than noise.

A lead depends on two kinds of luck: that of the splits and seeds, and that of the fields which the scene happens to
have. All runs on a scene test on the same fields, so repeating them shows only the first kind. A test of the runs alone
therefore finds every small lead significant in the end, and so does one that takes a field's pixels as independent.

The variance here is the sum of both kinds. That of the runs is s²/n. That of the fields comes from a jackknife, which
leaves one field out of all runs at a time. The test is Student's t, with Satterthwaite's degrees of freedom.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import TypeVar

import numpy as np
from scipy.special import stdtr, stdtrit

from hsimap.comparison.runs import RunResult, estimate
from hsimap.core.arrays import Array

#: The share of false alarms that a test allows.
ALPHA = 0.05
#: Of more fields than this, neighbours are counted together. It is a power of two.
_MAX_FIELDS = 64

Key = TypeVar("Key")


@dataclass(frozen=True)
class Lead:
    """One method's lead over another with its noise, as `Comparison.test` gives it. Accuracies run from 0 to 1.

    Attributes
    ----------
    mean, runs
        The mean difference, and the number of runs that both methods have.
    standard_error, degrees_of_freedom
        They cover the luck of the scene's fields and, if there are several runs, that of the splits and seeds.
    unit
        ``fields``, or ``classes`` if a run was saved without its counts by field. All fields of a class then count as
        one, which makes the test weaker.
    adjusted_p
        The two-sided p-value, after Holm's correction for all the tests that were made together with this one.
    """

    mean: float
    standard_error: float
    degrees_of_freedom: float
    runs: int = 1
    unit: str = "fields"
    adjusted_p: float = 1.0

    @property
    def p(self) -> float:
        """The two-sided p-value of this test by itself."""
        if not self.standard_error:
            return float(self.mean == 0)
        return float(2 * stdtr(self.degrees_of_freedom, -abs(self.mean) / self.standard_error))

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% interval, (low, high), of this lead by itself."""
        t_quantile = float(stdtrit(self.degrees_of_freedom, 1 - ALPHA / 2))
        half_width = t_quantile * self.standard_error
        return self.mean - half_width, self.mean + half_width


def field_numbers(positions: Array, groups: Array) -> Array:
    """Number the field of each labelled pixel from 0. A field is one of the labels' groups, such as a polygon.

    Many groups, such as points, are joined into blocks of neighbours, by halving the scene again and again.
    """
    _, group_of_pixel, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    if len(sizes) <= _MAX_FIELDS:
        return group_of_pixel
    centres = np.stack([np.bincount(group_of_pixel, along_axis) / sizes for along_axis in positions.T], axis=1)
    blocks = [np.arange(len(sizes))]
    while len(blocks) < _MAX_FIELDS:
        blocks = [half for block in blocks for half in _halves(block, centres)]
    block_of_group = np.empty(len(sizes), np.int64)
    for number, block in enumerate(blocks):
        block_of_group[block] = number
    return block_of_group[group_of_pixel]


def _halves(block: Array, centres: Array) -> list[Array]:
    """Divide some groups into two equal sets, across the longer side of the ground that they cover."""
    longer_axis = np.ptp(centres[block], axis=0).argmax()
    order = np.argsort(centres[block, longer_axis], kind="stable")
    return np.array_split(block[order], 2)


def with_field_counts(run: RunResult, fields: Array, is_right: Array) -> RunResult:
    """Add to a run how it did in each field. Both arrays have an entry for each of its test pixels."""
    tested = np.bincount(fields, minlength=1)
    right = np.bincount(fields[is_right], minlength=len(tested))
    return replace(run, tested_by_field=tuple(tested.tolist()), right_by_field=tuple(right.tolist()))


def lead(first: Sequence[RunResult], second: Sequence[RunResult], figure: str = "overall") -> Lead | None:
    """Estimate one method's figure minus another's, over the splits that both have.

    Return None if they share no split, or if the noise is unknown because all test pixels lie in one field.
    The fields' luck is measured in overall accuracy. For another figure it is scaled up by how much more error that
    figure shows, which is exact for kappa and rough for the average accuracy.
    """
    second_by_number = {run.run: run for run in second}
    pairs = [(run, second_by_number[run.run]) for run in first if run.run in second_by_number]
    pairs = [pair for pair in pairs if all(getattr(run, figure) is not None for run in pair)]
    over_runs = estimate(getattr(ours, figure) - getattr(theirs, figure) for ours, theirs in pairs)
    if over_runs is None:
        return None
    has_fields = all(ours.tested_by_field and ours.tested_by_field == theirs.tested_by_field for ours, theirs in pairs)
    gains, sizes = _pooled([_by_field(*pair) if has_fields else _by_class(*pair) for pair in pairs])
    if len(sizes) < 2:
        return None
    field_variance, field_freedom = _jackknife(gains, sizes)
    field_variance *= _error_ratio([run for pair in pairs for run in pair], figure) ** 2
    run_variance = (over_runs.spread or 0) ** 2 / over_runs.runs
    run_freedom = max(over_runs.runs - 1, 1)
    variance = field_variance + run_variance
    freedom = field_freedom
    if run_variance:
        freedom = 1 / ((field_variance / variance) ** 2 / field_freedom + (run_variance / variance) ** 2 / run_freedom)
    return Lead(over_runs.mean, variance**0.5, freedom, over_runs.runs, "fields" if has_fields else "classes")


def _by_field(ours: RunResult, theirs: RunResult) -> tuple[Array, Array]:
    """Return how many more pixels of each field the first run has right, and how many were tested there."""
    return np.subtract(ours.right_by_field, theirs.right_by_field), np.array(ours.tested_by_field)


def _by_class(ours: RunResult, theirs: RunResult) -> tuple[Array, Array]:
    """Do for each class what `_by_field` does for each field."""
    tested = np.array(ours.tested_by_class or theirs.tested_by_class or [0] * len(ours.recalls))
    gain_in_recall = np.array(ours.recalls, float) - np.array(theirs.recalls, float)  # NaN for an untested class
    return np.nan_to_num(gain_in_recall) * tested, tested


def _pooled(counts_by_run: Sequence[tuple[Array, Array]]) -> tuple[Array, Array]:
    """Add up each field's gain and size over the runs, which weigh equally. Leave out the fields that none tested."""
    totals = np.zeros((2, max(len(tested) for _, tested in counts_by_run)))
    for gains, tested in counts_by_run:
        totals[:, : len(tested)] += np.stack([gains, tested]) / max(tested.sum(), 1)
    gains, sizes = totals[:, totals[1] > 0]
    return gains, sizes


def _jackknife(gains: Array, sizes: Array) -> tuple[float, float]:
    """Return the variance of Σgains / Σsizes, and its degrees of freedom, which are few if some fields dominate."""
    without_each = (gains.sum() - gains) / (sizes.sum() - sizes)
    variance = (len(sizes) - 1) * without_each.var()
    effective_fields = sizes.sum() ** 2 / np.sum(sizes**2)  # Kish's effective sample size
    return float(variance), max(float(effective_fields) - 1, 1)


def _error_ratio(runs: Sequence[RunResult], figure: str) -> float:
    """Return how many times as far from perfect a figure is as the overall accuracy, and at least 1."""
    overall_error = fmean(1 - run.overall for run in runs)
    error: float = fmean(1 - getattr(run, figure) for run in runs)
    return max(error / overall_error, 1) if overall_error else 1


def holm(leads: dict[Key, Lead]) -> dict[Key, Lead]:
    """Correct the p-values of tests that are made together, by the step-down method of Holm (1979)."""
    adjusted = {}
    highest = 0.0
    for rank, key in enumerate(sorted(leads, key=lambda key: leads[key].p)):
        highest = max(highest, (len(leads) - rank) * leads[key].p)
        adjusted[key] = min(highest, 1)
    return {key: replace(found, adjusted_p=adjusted[key]) for key, found in leads.items()}
