"""Plans that show the runs of an earlier comparison beside those of new methods.

The new methods run on the earlier comparison's splits, so all rows can be paired run by run. The earlier runs are
borrowed: their figures are copied, and they are not run again.
"""

from collections.abc import Sequence
from dataclasses import replace

from hsimap.comparison.entries import Entry
from hsimap.comparison.names import SHIPPED_NAME
from hsimap.comparison.plan import Plan, plan_on, varies_split
from hsimap.comparison.result import Comparison
from hsimap.comparison.runs import CONTROL
from hsimap.comparison.scene import LabelledScene
from hsimap.core.errors import InputError
from hsimap.core.messages import Option, counted, words_for


def plan_beside(scene: LabelledScene, entries: Sequence[Entry], other: Comparison, name: str, runs: int | None) -> Plan:
    """Plan the entries on the splits, seeds and sweep of another comparison, and borrow its runs.

    ``name`` is what tables and messages call the other comparison. ``runs`` limits the plan to its first splits.
    """
    _check_can_be_paired(scene, other, name, runs)
    splits = {value: scene.checked(list(by_run)[:runs], name, None, None) for value, by_run in other.splits.items()}
    sweep_values = {value: value for value in splits}
    plan = plan_on(scene, entries, _sweep_that_applies(other.sweep, entries), splits, sweep_values)
    source = name if SHIPPED_NAME.fullmatch(name) else words_for(name, "client")
    plan = with_borrowed_runs(replace(plan, sweep=other.sweep), other, source)
    return replace(plan, label=f"For the rows from {source}: {other.label}") if other.label and plan.borrowed else plan


def _check_can_be_paired(scene: LabelledScene, other: Comparison, name: str, runs: int | None) -> None:
    if other.data != scene.digest:
        raise InputError(
            "{other} was made on {its_cube}, and the values or labels of {cube} differ from those. "
            "Give the same cube and labels, with the same bands, mask and {test}.",
            other=name,
            its_cube=other.scene,
            cube=scene.cube.name,
            test=Option("test"),
        )
    available = max(len(by_run) for by_run in other.splits.values())
    if runs and runs > available:
        raise InputError(
            "{other} has {available}, and {runs} were asked for. Ask for fewer.",
            other=name,
            available=counted(available, "run"),
            runs=runs,
        )


def _sweep_that_applies(sweep: str | None, entries: Sequence[Entry]) -> str | None:
    """Return the sweep's key, or None if it varies a setting that none of the new methods has."""
    if sweep and (varies_split(sweep) or any(entry.takes(sweep) for entry in entries)):
        return sweep
    return None


def with_borrowed_runs(plan: Plan, other: Comparison, name: str) -> Plan:
    """Add to a plan those runs of another comparison that had the same data and splits.

    A method that the plan runs itself is not borrowed. The control stays the last row.
    """
    shared_splits = _shared_splits(plan, other)
    borrowed = tuple(
        replace(run, source=run.source or str(name))
        for run in other.runs
        if run.method not in plan.methods and (run.value, run.run) in shared_splits
    )
    borrowed_methods = {run.method for run in borrowed}
    new_rows = [method for method in other.methods if method in borrowed_methods]
    rows = sorted([*plan.methods, *new_rows], key=lambda method: method == CONTROL)
    titles = {**plan.titles, **{method: other.title_of(method) for method in new_rows}}
    return replace(plan, methods=tuple(rows), titles=titles, beside=other, borrowed=borrowed)


def _shared_splits(plan: Plan, other: Comparison) -> set[tuple[str, int]]:
    """Return the sweep's value and the run's number wherever both have the same pixels of the same data."""
    if other.data != plan.scene.digest:
        return set()
    shared = set()
    for value, their_splits in other.splits.items():
        our_splits = plan.splits.get(value, ())
        for run, (theirs, ours) in enumerate(zip(their_splits, our_splits, strict=False)):
            if theirs.digest == ours.digest:
                shared.add((value, run))
    return shared
