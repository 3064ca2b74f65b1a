"""The values that a comparison is made of: splits, the results of runs on them, and means over those runs.

A run is one method, trained and tested on one split. Accuracies run from 0 to 1, and what is unknown is None.
"""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
from scipy.special import stdtrit

from hsimap.core.arrays import Array

#: The fields of a `RunResult` that measure accuracy: overall accuracy, average accuracy and Cohen's kappa.
FIGURES = ("overall", "average", "kappa")
#: The baseline in every comparison. It copies the class of the nearest training pixel, and sees no spectrum.
CONTROL = "position"
#: The cautions that go with the tables of a paper's experiments: at the quick scale, and with our shortened timing.
QUICK = "Quick version: the runs are cut short to try the experiment out, and their figures test no claim."
ONE_EPOCH = "The networks of the timing experiment were trained only briefly, so their accuracy means nothing."


@dataclass(frozen=True)
class Split:
    """The pixels that one run trains and tests on.

    Attributes
    ----------
    rule, seed
        The rule that drew them, such as ``blocks:20``, and the seed of their run.
    train, test
        The pixels, numbered in reading order: ``np.unravel_index(train, comparison.shape)`` gives rows and columns.
    """

    rule: str
    seed: int
    train: Array = field(repr=False)
    test: Array = field(repr=False)

    @property
    def digest(self) -> str:
        """A SHA-256 digest, which is equal for splits that train and test on the same pixels."""
        sides = [pixels.astype("<i8").tobytes() for pixels in (self.train, self.test)]
        return hashlib.sha256(b"|".join(sides)).hexdigest()


#: The split of each run, for each value of a sweep. Without a sweep, the only key is the empty string.
Splits = Mapping[str, tuple[Split, ...]]


@dataclass(frozen=True, kw_only=True)
class RunResult:
    """One method on one split. Accuracies run from 0 to 1, and what is unknown is None.

    Attributes
    ----------
    method, run, value
        The method's row, the split's number from 0, and the sweep's value, which is empty without a sweep.
    overall, average, kappa
        The share of the test pixels that are right; the mean producer's accuracy; Cohen's kappa.
    fit_seconds, reduce_seconds, predict_seconds
        From the cube to the fitted model; the reducer's part of that; mapping the whole scene.
    recalls
        The producer's accuracy of each class of the legend.
    parameters
        How many a network has.
    reach, within_reach
        The model's halo, or how many pixels away it looks, and the share of test pixels so near a training pixel.
    settings, processor, threads, device
        The method's settings as text, and what it ran on.
    key
        Identifies the code, settings, data, split and seed.
    notes
        What this run assumed or left out.
    source
        The comparison that the run was taken from, if it was not made for this one.
    tested_by_class, tested_by_field, right_by_field
        The numbers of test pixels from which `Comparison.test` works. They are empty where they are unknown.
    """

    method: str
    run: int
    value: str
    overall: float
    average: float
    kappa: float | None
    fit_seconds: float | None
    predict_seconds: float | None
    reduce_seconds: float | None
    recalls: tuple[float | None, ...]
    parameters: int | None
    reach: int | None
    within_reach: float | None
    settings: Mapping[str, str]
    processor: str
    threads: int
    device: str
    key: str
    notes: tuple[str, ...] = ()
    source: str | None = None
    tested_by_class: tuple[int, ...] = field(default=(), repr=False)
    tested_by_field: tuple[int, ...] = field(default=(), repr=False)
    right_by_field: tuple[int, ...] = field(default=(), repr=False)


@dataclass(frozen=True)
class Failure:
    """A run that raised an error: which one, as in `RunResult`, and the error's ``message``."""

    method: str
    run: int
    value: str
    message: str


@dataclass(frozen=True)
class Estimate:
    """A figure over repeated runs, as `Comparison.mean` and `Comparison.difference` give it.

    Attributes
    ----------
    runs, mean
        How many runs have the figure, and its mean over them.
    spread
        Their sample standard deviation, or None for a single run.
    """

    runs: int
    mean: float
    spread: float | None

    @property
    def interval(self) -> tuple[float, float] | None:
        """Student's 95% interval for the mean, (low, high), or None for a single run."""
        if self.spread is None:
            return None
        t_quantile = float(stdtrit(self.runs - 1, 0.975))
        half_width = t_quantile * self.spread / self.runs**0.5
        return self.mean - half_width, self.mean + half_width


def estimate(figures: Iterable[float | None]) -> Estimate | None:
    """Return the mean and spread of the figures that are known, or None if none is.

    >>> estimate([1, None, 2, 3])
    Estimate(runs=3, mean=2.0, spread=1.0)
    """
    known = np.array([figure for figure in figures if figure is not None])
    if not len(known):
        return None
    spread = float(known.std(ddof=1)) if len(known) > 1 else None
    return Estimate(len(known), float(known.mean()), spread)


def paired_difference(first: Mapping[int, float], second: Mapping[int, float]) -> Estimate | None:
    """Estimate the first figure minus the second, over the runs that both have. The keys are the runs' numbers."""
    return estimate(first[run] - second[run] for run in first if run in second)
