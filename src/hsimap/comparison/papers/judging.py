"""The one rule by which the claims of both papers are judged, and the measurements that it is applied to.

A claim is a list of conditions, each of which says that a figure lies in a range. A condition is met if our whole 95%
interval lies in that range. The claim is *held* if all are met, and *not held* if the interval of any lies wholly
outside its range. Otherwise it is *undecided*. The interval is that of `significance`.

The functions that measure raise LookupError if a method has no row or no runs. A ``value`` is one of a sweep's.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import inf, log
from statistics import fmean, median
from typing import Literal

import numpy as np

from hsimap.comparison.report.tables import lead_text, signed_points
from hsimap.comparison.result import Comparison
from hsimap.comparison.runs import FIGURES, RunResult
from hsimap.comparison.significance import Lead, lead

#: A figure of a paper holds if ours falls short of it by no more than this many points.
TOLERANCE = 1.0

Verdict = Literal["held", "not held", "undecided", "not run"]


@dataclass(frozen=True)
class Condition:
    """That a figure lies between ``low`` and ``high``.

    ``text`` gives our figure. ``measured`` is None if its noise is unknown, and ``applies`` is False if the runs were
    not made as the claim supposes.
    """

    text: str
    measured: Lead | None
    low: float = -inf
    high: float = inf
    applies: bool = True

    @property
    def verdict(self) -> Verdict:
        if not self.applies:
            return "not run"
        if self.measured is None:
            return "undecided"
        lowest, highest = self.measured.interval
        if self.low < lowest and highest < self.high:
            return "held"
        return "not held" if highest < self.low or self.high < lowest else "undecided"

    @property
    def margin(self) -> float:
        """How far inside the range our figure lies. It is negative outside."""
        return min(self.measured.mean - self.low, self.high - self.measured.mean) if self.measured else 0


def decide(conditions: Sequence[Condition]) -> tuple[str, Verdict]:
    """Return a claim's verdict, after our figure for the condition that is least in the claim's favour."""
    worst_first = ("not run", "not held", "undecided", "held")
    worst = min(conditions, key=lambda condition: (worst_first.index(condition.verdict), condition.margin))
    return worst.text, worst.verdict


def runs_of(compared: Comparison, method: str, value: object = "") -> list[RunResult]:
    """Return a method's runs. If no row has just its name, one with settings serves, as ``dbda@epochs=47`` does."""
    with_settings = [row for row in compared.methods if row.partition("@")[0] == method]
    for row in method, *with_settings:
        if compared.of(row, value):
            return compared.of(row, value)
    raise LookupError(method)


def title_of(compared: Comparison, runs: Sequence[RunResult]) -> str:
    return compared.title_of(runs[0].method)


def mean_percent(runs: Sequence[RunResult], figure: str = "overall") -> float:
    return 100 * fmean(getattr(run, figure) for run in runs)


def leads(
    first: Sequence[RunResult],
    second: Sequence[RunResult],
    words: str,
    least: float = 0,
    most: float = inf,
    figure: str = "overall",
) -> Condition:
    """That some runs lead others by ``least`` to ``most`` points. ``words`` follow the lead in the text."""
    measured = lead(first, second, figure)
    difference = (mean_percent(first, figure) - mean_percent(second, figure)) / 100
    text = lead_text(measured) if measured else signed_points(difference)
    return Condition(f"{text} {words}", measured, least / 100, most / 100)


def reaches(runs: Sequence[RunResult], claimed: float, subject: str, figure: str = "overall") -> Condition:
    """That an accuracy figure is at most `TOLERANCE` short of the ``claimed`` percentage.

    ``subject`` goes before our figure in the text.
    """
    shortfall = lead(runs, list(map(_faultless, runs)), figure)
    measured = replace(shortfall, mean=1 + shortfall.mean) if shortfall else None
    text = f"{mean_percent(runs, figure):.1f}"
    if measured:
        low, high = np.clip(measured.interval, 0, 1)
        text += f" ({100 * low:.1f} to {100 * high:.1f})"
    return Condition(f"{subject} {text}", measured, low=(claimed - TOLERANCE) / 100)


def _faultless(run: RunResult) -> RunResult:
    """Return the run that would have had every test pixel right."""
    perfect = replace(run, recalls=(1.0,) * len(run.recalls), right_by_field=run.tested_by_field)
    return replace(perfect, **dict.fromkeys(FIGURES, 1.0))  # type: ignore[arg-type]


def takes_times_as_long(
    first: Sequence[RunResult],
    second: Sequence[RunResult],
    figure: str,
    words: str,
    least: float = 0,
    most: float = inf,
) -> Condition:
    """That some runs take ``least`` to ``most`` times as long as others, by a two-sample t-test of the logarithms."""
    seconds = [[getattr(run, figure) for run in runs] for runs in (first, second)]
    if None in (*seconds[0], *seconds[1]):
        raise LookupError(figure)
    ours, theirs = (np.log(np.maximum(times, 1e-4)) for times in seconds)  # times are stored to four decimals
    freedom = len(ours) + len(theirs) - 2
    measured = None
    if freedom:
        pooled_variance = (len(ours) * ours.var() + len(theirs) * theirs.var()) / freedom
        error = np.sqrt(pooled_variance * (1 / len(ours) + 1 / len(theirs)))
        measured = Lead(float(ours.mean() - theirs.mean()), float(error), freedom)
    text = f"{median(seconds[0]):.2f} s, against {median(seconds[1]):.2f} s {words}"
    return Condition(text, measured, log(least) if least else -inf, log(most))
