"""Mapping many cubes with one model, each into a folder of its own."""

import hashlib
import json
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal
from uuid import uuid4

from hsimap.core.errors import ClusterError, InputError, OutputError, message_for
from hsimap.core.merging import MergeSource
from hsimap.core.messages import listing
from hsimap.core.parallel import Progress, each, running, thread_budget
from hsimap.io.cubes import open_cube, stacked_sources
from hsimap.io.fingerprints import mark_of, mark_of_layer
from hsimap.io.maps.class_map import MAP_FILE
from hsimap.io.outputs.replacing import files_among
from hsimap.io.zone_files import open_zones
from hsimap.mapping.cluster import CUBES_AT_ONCE
from hsimap.methods import is_built_in
from hsimap.model.classifier import Classifier
from hsimap.model.file import MODEL_FILE, model_bytes, model_file
from hsimap.results.result import CONFIDENCE_FILE, PAGE_FILE, REPORT_FILE, Result, result_output, with_zones
from hsimap.workflows.predict import ModelSource, mapping_with


@dataclass(frozen=True)
class Outcome:
    """What `predict_all` made of a ``cube``: its ``state``, its ``folder``, and the error ``message`` if it failed."""

    cube: str
    folder: Path
    state: Literal["mapped", "finished before", "failed"]
    message: str = ""


def predict_all(
    model: ModelSource,
    cubes: Sequence[str | Path],
    out: str | Path,
    *,
    area: str | Path | None = None,
    merge: MergeSource | None = None,
    min_area: str | None = None,
    probabilities: bool = False,
    zones: str | Path | None = None,
    zone_field: str | None = None,
    title: str | None = None,
    scheduler: str | None = None,
    overwrite: bool = False,
    device: str = "auto",
    threads: int | None = None,
    tile: int | None = None,
    progress: Progress | None = None,
    on_outcome: Callable[[Outcome, Result | None], None] = lambda *_: None,
    command: str | None = None,
    **cube_options: Any,
) -> list[Outcome]:
    """Map each cube into a folder of ``out`` that is named after its file. One that fails does not stop the others.

    A cube is skipped if its folder holds the result of the same model, files and options, unless ``overwrite`` is set.

    Parameters
    ----------
    model
        As for `predict`. With a method of your own, which has no file, no cube counts as finished before.
    cubes, cube_options
        The paths of the cubes, and keywords for `open_cube`.
    out, overwrite
        The folder for all the results, and whether to map again the cubes that are finished.
    on_outcome
        Called with each cube's `Outcome` and `Result` as it is done.
    command
        A command line to cite in the reports.
    area, merge, min_area, probabilities, zones, zone_field, title, scheduler, device, threads, tile, progress
        As for `predict`.

    Returns
    -------
    list of Outcome
        One for each cube.

    Examples
    --------
    >>> import hsimap, numpy, tempfile
    >>> labels = numpy.zeros((145, 145), int)
    >>> labels[10, 10], labels[120, 100] = 1, 2
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     model = hsimap.classify("indian-pines", labels, "forest").save(f"{folder}/fitted")
    ...     [outcome.state for outcome in predict_all(model, ["indian-pines", "missing.hdr"], folder)]
    ['mapped', 'failed']
    """
    if isinstance(cubes, str) or not all(isinstance(cube, str | Path) for cube in cubes):
        raise InputError("predict_all takes a list of paths. Give any other cube to predict.")
    folders = _folders([str(cube) for cube in cubes], Path(out).expanduser())
    with (
        running(threads, progress),
        mapping_with(model, area, scheduler, device, tile, merge, min_area, probabilities) as mapper,
    ):
        options = sorted((key, str(value)) for key, value in cube_options.items() if key not in ("mask", "stack"))
        options += [("title", title)] if title else []
        finishing = {"merge": merge, "min_area": min_area, "probabilities": probabilities or None}
        options += [(key, str(value)) for key, value in finishing.items() if value is not None]
        stack = stacked_sources(cube_options.get("stack"))
        common = _model_digest(model, mapper.classifier), options

        def attempt(cube: str) -> tuple[Outcome, Result | None]:
            folder, files = folders[cube], [mark_of(source) for source in (cube, area, cube_options.get("mask"))]
            files += map(mark_of_layer, stack)
            files += [] if zones is None else [mark_of(zones), str(zone_field)]
            job = hashlib.sha256(repr((common, files)).encode()).hexdigest()
            if not overwrite and _job_in(folder) == job:
                return Outcome(cube, folder, "finished before"), None
            inputs = [*mapper.files, *files_among(cube, zones, cube_options.get("mask"), *stack)]
            output = result_output(folder, inputs, zones=zones is not None, probabilities=probabilities)
            output.check(overwrite=True)  # first, so that no message advises what would be refused
            if not overwrite and (folder / REPORT_FILE).exists():
                why = "is of another model, cube or options" if _is_whole(folder) else "lacks some files"
                raise OutputError(
                    f"The result in {folder} {why}. Move it away, or add --overwrite to map every cube again."
                )
            output.check(overwrite)
            image = open_cube(cube, **cube_options)
            zoning = open_zones(zones, zone_field, image.name, image.grid, may_miss=True)
            result = replace(with_zones(mapper(image), zoning), title=title, command=command, job=job)
            return Outcome(cube, result.save(folder, overwrite=overwrite, threads=thread_budget()), "mapped"), result

        def map_one(cube: str) -> Outcome:
            try:
                outcome, result = attempt(cube)
            except Exception as error:
                message = message_for(error)
                if message is None or (isinstance(error, ClusterError) and mapper.cluster and mapper.cluster.lost):
                    raise
                outcome, result = Outcome(cube, folders[cube], "failed", message), None
            on_outcome(outcome, result)
            return outcome

        # One cube has too few tiles for a cluster, and its report is written here.
        return each(map_one, list(folders), "Cubes", at_most=CUBES_AT_ONCE if scheduler else 1)


def _model_digest(model: ModelSource, classifier: Classifier) -> str:
    if isinstance(model, str | Path):
        return hashlib.sha256(model_file(model).read_bytes()).hexdigest()
    return hashlib.sha256(model_bytes(classifier)).hexdigest() if is_built_in(classifier.method) else uuid4().hex


def _folders(cubes: list[str], out: Path) -> dict[str, Path]:
    """Files of one name get that of their own folder in front."""

    def twins(names: dict[str, str]) -> list[str]:
        counts = Counter(name.casefold() for name in names.values())
        return [cube for cube, name in names.items() if counts[name.casefold()] > 1]

    names = {cube: Path(cube).stem for cube in cubes}
    names |= {cube: f"{Path(cube).absolute().parent.name}-{names[cube]}" for cube in twins(names)}
    if same := twins(names):
        raise InputError(f"{listing(same, 4)} have the same name, and would share a folder in {out}. Map them apart.")
    return {cube: out / name for cube, name in names.items()}


def _job_in(folder: Path) -> str | None:
    with suppress(OSError, ValueError, LookupError, TypeError):
        return json.loads((folder / REPORT_FILE).read_bytes())["job"] if _is_whole(folder) else None
    return None


def _is_whole(folder: Path) -> bool:
    return all((folder / name).is_file() for name in (MAP_FILE, CONFIDENCE_FILE, MODEL_FILE, PAGE_FILE, REPORT_FILE))
