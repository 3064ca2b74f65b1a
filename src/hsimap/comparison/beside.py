"""Setting new methods beside the stored runs of another comparison, on its splits."""

from collections.abc import Sequence
from dataclasses import replace

from hsimap.comparison.entries import Entry
from hsimap.comparison.plan import Plan, plan_on, varies_split
from hsimap.comparison.result import Comparison
from hsimap.comparison.runs import CONTROL
from hsimap.comparison.scene import LabelledScene
from hsimap.core.errors import InputError
from hsimap.core.messages import counted


def plan_beside(scene: LabelledScene, entries: Sequence[Entry], other: Comparison, name: str, runs: int | None) -> Plan:
    """Take over its splits, its seeds, its sweep and its caution."""
    if other.data != scene.digest:
        raise InputError(
            f"{name} was made on {other.scene}, and the values or labels of {scene.cube.name} differ from those. "
            "Give the same cube and labels, with the same bands, mask and --test."
        )
    if runs and runs > (held := max(map(len, other.splits.values()))):
        raise InputError(f"{name} has {counted(held, 'run')}, and {runs} were asked for. Ask for fewer.")
    splits = {value: scene.checked(list(by_run)[:runs], name, None, None) for value, by_run in other.splits.items()}
    applies = other.sweep and (varies_split(other.sweep) or any(entry.takes(other.sweep) for entry in entries))
    plan = plan_on(scene, entries, other.sweep if applies else None, splits, {value: value for value in splits})
    label = other.label and f"For the rows from {name}: {other.label}"
    return borrowing(replace(plan, sweep=other.sweep, label=label), other, name, other.methods)


def borrowing(plan: Plan, other: Comparison, name: str, methods: Sequence[str]) -> Plan:
    """Add those runs of some methods that had the plan's own data and splits. A method of the plan is not replaced."""
    same = {
        (value, run)
        for value, by_run in other.splits.items()
        for run, (theirs, ours) in enumerate(zip(by_run, plan.splits.get(value, ()), strict=False))
        if other.data == plan.scene.digest and theirs.digest == ours.digest
    }
    runs = tuple(
        replace(run, source=name)
        for run in other.runs
        if run.method in methods and run.method not in plan.methods and (run.value, run.run) in same
    )
    added = [method for method in other.methods if any(run.method == method for run in runs)]
    rows = sorted([*plan.methods, *added], key=lambda method: method == CONTROL)
    return replace(plan, methods=tuple(rows), beside=other, borrowed=runs)
