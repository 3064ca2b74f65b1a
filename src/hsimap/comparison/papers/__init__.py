"""The experiments of the two papers, each a declaration over `compare`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from hsimap.comparison.beside import borrowing
from hsimap.comparison.compare import STORE
from hsimap.comparison.entries import make_entries
from hsimap.comparison.files import COMPARISON_FILE, RunStore
from hsimap.comparison.papers import glms, sdln
from hsimap.comparison.papers.cost import expected_seconds, in_words
from hsimap.comparison.papers.declaring import Part, Study
from hsimap.comparison.papers.reproduction import Reproduction, check_summary
from hsimap.comparison.plan import Plan, check_numbers, make_plan
from hsimap.comparison.result import Comparison, assemble, check_output, open_comparison, planned_runs
from hsimap.comparison.runner import Runner
from hsimap.comparison.scene import LabelledScene
from hsimap.core.errors import InputError, UnavailableError
from hsimap.core.messages import counted, listing
from hsimap.core.parallel import Progress, running, thread_budget
from hsimap.io.cubes import open_cube
from hsimap.io.labels.opening import open_labels
from hsimap.methods.networks import require_nets

_LOCAL = "indian-pines"


def reproduce(
    paper: str,
    experiments: str | Sequence[str] = (),
    *,
    out: str | Path,
    scale: str = "laptop",
    scenes: str | Sequence[str] = (),
    data: str | Path | None = None,
    dry_run: bool = False,
    overwrite: bool = False,
    device: str = "auto",
    threads: int | None = None,
    progress: Progress | None = None,
    announce: Callable[[str], None] = print,
    command: str | None = None,
) -> Reproduction:
    """Run a paper's experiments, and judge its claims by them. A repeated call goes on where it stopped.

    Parameters
    ----------
    paper, experiments
        ``sdln`` or ``glms``, and some of its experiments: all by default. Both have ``table``, ``training-size`` and
        ``timing``. ``sdln`` adds ``ablation`` and ``patch-size``, and ``glms`` adds ``dimensions`` and ``maps``.
    out
        The folder for the stored runs, a comparison for each part of an experiment, and a page that sums them up.
    scale
        ``full`` is the paper's, ``laptop`` takes a CPU some hours for each scene, and ``quick`` takes minutes.
    scenes, data
        By default, those of the paper's scenes that can be had; at the ``quick`` scale, Indian Pines. A folder
        that holds their files.
    announce, dry_run
        Told the expected time before the first run; whether to stop there.
    overwrite, device, threads, progress, command
        As for `compare`.

    Returns
    -------
    Reproduction
        The comparisons, and each claim with the paper's figure, ours and a verdict.

    References
    ----------
    `hsimap.nets.SDLN` and `hsimap.GLMS` cite the two papers.

    Examples
    --------
    >>> planned = reproduce("glms", "maps", out="glms-quick", scale="quick", threads=1, dry_run=True)
    Expected time: a minute or less on 1 CPU core, for 12 runs on indian-pines. Quick version: ...
    >>> planned.findings[0].claim, planned.findings[0].verdict
    ("GLMS is best, with the paper's SVM", 'not run')
    """
    check_numbers(None, None, device)
    study, folder = study_of(paper, scale), Path(out).expanduser()
    known = list(dict.fromkeys(experiment.name for on_scene in study.experiments.values() for experiment in on_scene))
    wanted = _chosen(experiments, known, f"experiment in the {study.paper} paper") or known
    named = _chosen(scenes, list(study.experiments), f"scene in the {study.paper} paper")
    if study.paper == "sdln":
        require_nets()
    check_summary(folder, study, overwrite)
    with running(threads, progress):
        work, notes = [], []
        for name in named or ([_LOCAL] if scale == "quick" else study.experiments):
            chosen = [experiment for experiment in study.experiments[name] if experiment.name in wanted]
            parts = {part.name: part for experiment in chosen for part in experiment.parts}
            try:
                work += [_plan_scene(name, data, list(parts.values()), study, folder, device)] if parts else []
            except UnavailableError as error:
                if named:
                    raise
                notes.append(f"{name} is not run. {error}")
        if not work:
            raise InputError(f"The paper has {listing(wanted)} on {_LOCAL} only. Leave out --scene.")
        for subfolder, plan in (item for _, plans in work for item in plans.items()):
            check_output(folder / subfolder, plan.splits, planned_runs(plan), overwrite)
        announce(_expected(work, study))
        if dry_run:
            return Reproduction(study, {}, tuple(notes))
        made = {}
        for runner, plans in work:
            # Parts with the same reducers run together, to share their fits. Others are saved as each is done.
            for subfolder, plan in plans.items():
                runner.run([job for other in plans.values() if _share_fits(plan, other) for job in other.jobs])
                made[subfolder] = assemble(plan, runner, command)
                made[subfolder].save(folder / subfolder, overwrite=overwrite)
    reproduction = Reproduction(study, _earlier(study, folder, made) | made, tuple(notes))
    reproduction.save_summary(folder, overwrite)
    return reproduction


def study_of(paper: str, scale: str) -> Study:
    (paper,) = _chosen([paper], ("sdln", "glms"), "paper")
    (scale,) = _chosen([scale], list(sdln.SCALES), "scale")
    return sdln.study(sdln.SCALES[scale]) if paper == "sdln" else glms.study(glms.SCALES[scale])


def _chosen(given: str | Sequence[str], known: Sequence[str], kind: str) -> list[str]:
    names = [
        name.strip().lower() for text in ([given] if isinstance(given, str) else given) for name in text.split(",")
    ]
    if unknown := [name for name in names if name not in known]:
        raise InputError(f"'{unknown[0]}' is no {kind}. Choose from: {listing(known)}.")
    return list(dict.fromkeys(names))


def _plan_scene(
    name: str, data: str | Path | None, parts: list[Part], study: Study, folder: Path, device: str
) -> tuple[Runner, dict[str, Plan]]:
    """The runner for a scene, and the plans of its parts by their folders."""
    cube = open_cube(name, data=data)
    scene, plans = LabelledScene.of(cube, open_labels(name, cube, data=data)), {}
    for part in parts:
        plan = make_plan(scene, make_entries(part.methods), part.split, part.runs, None, part.sweep)
        if part.stored:
            stored = open_comparison(part.stored)
            plan = borrowing(plan, stored, part.stored, stored.methods)
            plan = replace(plan, methods=tuple(sorted(plan.methods, key=lambda row: row != stored.methods[0])))
        plans[f"{name}/{part.name}"] = replace(plan, label=study.label)
    return Runner(scene, RunStore(folder / STORE), device), plans


def _share_fits(plan: Plan, other: Plan) -> bool:
    return other is plan or (plan.sweep == other.sweep == "dims")


def _expected(work: list[tuple[Runner, dict[str, Plan]]], study: Study) -> str:
    runs, seconds = 0, 0.0
    for runner, plans in work:
        left = runner.pending([job for plan in plans.values() for job in plan.jobs])
        runs, seconds = runs + len(left), seconds + expected_seconds(left, runner.scene.cube, thread_budget())
    scenes = listing(runner.scene.cube.name for runner, _ in work)
    cores = counted(thread_budget(), "CPU core")
    sentences = [f"Expected time: {in_words(seconds)} on {cores}, for {counted(runs, 'run')} on {scenes}."]
    if study.paper == "sdln":
        sentences.append("A GPU needs far less.")
    return " ".join([*sentences, study.label or ""]).strip()


def _earlier(study: Study, folder: Path, made: dict[str, Comparison]) -> dict[str, Comparison]:
    """The parts that other calls left in the folder, at the same scale."""
    found = {}
    for scene, experiments in study.experiments.items():
        for part in (part for experiment in experiments for part in experiment.parts):
            subfolder = f"{scene}/{part.name}"
            if subfolder not in made and (folder / subfolder / COMPARISON_FILE).is_file():
                compared = open_comparison(folder / subfolder)
                if compared.label == study.label and set(part.methods) <= set(compared.methods):
                    found[subfolder] = compared
    return found
