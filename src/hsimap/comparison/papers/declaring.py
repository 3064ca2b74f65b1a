"""The terms in which a paper's experiments and claims are declared, and the figures by which claims are judged.

A `Study` is a paper at one scale. On each scene it has `Experiment` objects, such as the paper's main table. An
experiment consists of `Part` objects, each of which is one comparison, and tests some of the paper's `Claim` objects.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, median
from typing import Literal

from hsimap.comparison.plan import Sweep
from hsimap.comparison.report.tables import summary
from hsimap.comparison.result import Comparison
from hsimap.report.table import Table

#: A figure of a paper holds if ours falls short of it by no more than this many points.
TOLERANCE = 1.0
#: The label of every study at the quick scale.
QUICK = "Quick version: the runs are cut short to try the experiment out, and their figures test no claim."

#: Our figures as text, and whether they bear the claim out. The latter is None if they cannot tell.
Judgement = tuple[str, bool | None]


@dataclass(frozen=True)
class Part:
    """One comparison within an experiment.

    ``methods``, ``split``, ``runs`` and ``sweep`` are as for `compare`. ``borrows_from`` names a shipped comparison
    whose runs are shown too, because they take too long to repeat.
    """

    name: str
    methods: Mapping[str, str]
    split: str
    runs: int
    sweep: Sweep | None = None
    borrows_from: str | None = None

    def folder_on(self, scene: str) -> str:
        """Return the subfolder in which its comparison on a scene is saved."""
        return f"{scene}/{self.name}"


@dataclass(frozen=True)
class Claim:
    """Something that a paper claims, and how we test it.

    Attributes
    ----------
    text, paper
        The claim in words, and the paper's own figure for it.
    part
        The name of the part whose comparison tests it.
    judge
        Judges the claim by that comparison. It raises LookupError if runs that it needs are missing.
    """

    text: str
    paper: str
    part: str
    judge: Callable[[Comparison], Judgement]


@dataclass(frozen=True)
class Experiment:
    """One of a paper's experiments on one scene. The report shows ``make_table`` and ``picture`` of each part."""

    name: str
    parts: Sequence[Part]
    claims: Sequence[Claim] = ()
    make_table: Callable[[Comparison], Table] = summary
    picture: Literal["curve", "maps"] | None = None


@dataclass(frozen=True)
class Study:
    """A paper's experiments by scene, at one scale. ``label`` says how that scale falls short of the paper's."""

    paper: str
    title: str
    label: str | None
    experiments: Mapping[str, Sequence[Experiment]]

    @property
    def experiment_names(self) -> list[str]:
        names = [experiment.name for on_scene in self.experiments.values() for experiment in on_scene]
        return list(dict.fromkeys(names))

    def parts_on(self, scene: str, experiment_names: Sequence[str]) -> list[Part]:
        """Return the parts of some experiments on a scene. A part that several experiments share is listed once."""
        chosen = [experiment for experiment in self.experiments[scene] if experiment.name in experiment_names]
        parts_by_name = {part.name: part for experiment in chosen for part in experiment.parts}
        return list(parts_by_name.values())


# The functions below serve the judges. Each raises LookupError if a method that it needs has no row or no runs.
# Their ``value`` is one of the sweep's values, if there is a sweep.


def row_of(compared: Comparison, method: str) -> str:
    """Return the name of a method's row, which may carry settings, as ``dbda@epochs=47`` does."""
    for row in compared.methods:
        if row.partition("@")[0] == method:
            return row
    raise LookupError(method)


def _figures_of(compared: Comparison, method: str, figure: str, value: object = "") -> list[float]:
    by_run = compared.figures(row_of(compared, method), figure, value)
    if not by_run:
        raise LookupError(method)
    return list(by_run.values())


def mean_percent(compared: Comparison, method: str, figure: str = "overall", value: object = "") -> float:
    """Return the mean of a method's accuracy figure over its runs, times 100."""
    return 100 * fmean(_figures_of(compared, method, figure, value))


def median_seconds(compared: Comparison, method: str, figure: str) -> float:
    return median(_figures_of(compared, method, figure))


def lead_over(compared: Comparison, method: str, rival: str, value: object = "") -> float:
    """Return a method's mean lead over a rival, in points of overall accuracy. Their runs are paired in order."""
    of_method = _figures_of(compared, method, "overall", value)
    of_rival = _figures_of(compared, rival, "overall", value)
    return 100 * fmean(ours - theirs for ours, theirs in zip(of_method, of_rival, strict=False))


def beats_all(compared: Comparison, method: str, rivals: Iterable[str], value: object = "") -> Judgement:
    """Judge whether a method leads even the strongest of its rivals."""
    lead, strongest = min((lead_over(compared, method, rival, value), rival) for rival in rivals)
    side = "above" if lead > 0 else "below"
    return f"{abs(lead):.1f} {side} {row_of(compared, strongest)}", lead > 0
