"""The terms in which a paper's experiments and claims are declared.

A `Study` is a paper at one scale. On each scene it has `Experiment` objects, such as the paper's main table. An
experiment consists of `Part` objects, each of which is one comparison, and tests some of the paper's `Claim` objects.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from hsimap.comparison.papers.judging import Condition
from hsimap.comparison.plan import Sweep
from hsimap.comparison.report.formats import PaperTable
from hsimap.comparison.report.tables import summary
from hsimap.comparison.result import Comparison


@dataclass(frozen=True)
class Part:
    """One comparison within an experiment.

    ``methods``, ``split``, ``runs`` and ``sweep`` are as for `compare`. ``borrows_from`` names a shipped comparison
    whose runs are shown too, because they take too long to repeat. ``label`` is a caution for its own tables.
    """

    name: str
    methods: Mapping[str, str]
    split: str
    runs: int
    sweep: Sweep | None = None
    borrows_from: str | None = None
    label: str | None = None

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
        Measures in that comparison each condition of the claim. It raises LookupError if runs are missing.
    """

    text: str
    paper: str
    part: str
    judge: Callable[[Comparison], Sequence[Condition]]


@dataclass(frozen=True)
class Experiment:
    """One of a paper's experiments on one scene. The report shows ``make_table`` and ``picture`` of each part."""

    name: str
    parts: Sequence[Part]
    claims: Sequence[Claim] = ()
    make_table: Callable[[Comparison], PaperTable] = summary
    picture: Literal["curve", "maps"] | None = None


@dataclass(frozen=True)
class Study:
    """A paper's experiments by scene, at one scale. ``label`` says how that scale falls short of the paper's."""

    paper: str
    scale: str
    title: str
    label: str | None
    experiments: Mapping[str, Sequence[Experiment]]

    @property
    def experiment_names(self) -> list[str]:
        names = [experiment.name for on_scene in self.experiments.values() for experiment in on_scene]
        return list(dict.fromkeys(names))

    def label_of(self, part: Part) -> str | None:
        """Return the caution for a part's tables. The study's own is true of every part only at the quick scale."""
        return self.label if self.scale == "quick" else part.label

    def parts_on(self, scene: str, experiment_names: Sequence[str]) -> list[Part]:
        """Return the parts of some experiments on a scene. A part that several experiments share is listed once."""
        chosen = [experiment for experiment in self.experiments[scene] if experiment.name in experiment_names]
        parts_by_name = {part.name: part for experiment in chosen for part in experiment.parts}
        return list(parts_by_name.values())
