"""Mapping many cubes with one model, each into a folder of its own."""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal
from uuid import uuid4

from hsimap.core.errors import ClusterError, InputError, OutputError, message_for
from hsimap.core.merging import MergeSource
from hsimap.core.messages import File, Option, listing
from hsimap.core.parallel import Progress, each, running, thread_budget
from hsimap.io.cubes import open_cube, stacked_sources
from hsimap.io.fingerprints import are_unchanged, fingerprint_of, fingerprint_of_layer, fingerprints_from
from hsimap.io.given_bands import RgbSource
from hsimap.io.given_colours import ColourSource
from hsimap.io.maps.class_map import REPORT_FILE
from hsimap.io.outputs.replacing import files_among, files_behind
from hsimap.io.zone_files import open_zones
from hsimap.mapping.cluster import CUBES_AT_ONCE
from hsimap.methods import is_built_in
from hsimap.model.classifier import Classifier
from hsimap.model.file import model_bytes, model_file
from hsimap.results.provenance import Job
from hsimap.results.result import Result, with_zones
from hsimap.results.store import check_result_folder, has_all_files, job_in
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
    gain: float | None = None,
    area: str | Path | None = None,
    merge: MergeSource | None = None,
    min_area: str | None = None,
    probabilities: bool = False,
    zones: str | Path | None = None,
    zone_field: str | None = None,
    colours: ColourSource | None = None,
    rgb: RgbSource | None = None,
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
    It is mapped again if a file behind it has changed, such as the source of a VRT, or if another version mapped it.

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
    gain, area, merge, min_area, probabilities, zones, zone_field, colours, rgb, title
        As for `predict`.
    scheduler, device, threads, tile, progress
        Likewise.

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
        mapping_with(model, area, scheduler, device, tile, merge, min_area, probabilities, gain, colours) as mapper,
    ):
        mask = cube_options.get("mask")
        stack = stacked_sources(cube_options.get("stack"))
        options = sorted((key, str(value)) for key, value in cube_options.items() if key not in ("mask", "stack"))
        own_options = {
            "title": title or None,
            "merge": merge,
            "colours": colours or None,
            "rgb": rgb,
            "min_area": min_area,
            "probabilities": probabilities or None,
            "gain": gain and float(gain),
        }
        options += [(key, str(value)) for key, value in own_options.items() if value is not None]
        model_and_options = _model_digest(model, mapper.classifier), options

        def request_digest(cube: str) -> str:
            """Changes with the model, the options, and the files that were named for this cube."""
            fingerprints = [*map(fingerprint_of, (cube, area, mask)), *map(fingerprint_of_layer, stack)]
            if zones is not None:
                fingerprints += [fingerprint_of(zones), str(zone_field)]
            return hashlib.sha256(repr((model_and_options, fingerprints)).encode()).hexdigest()

        def attempt(cube: str) -> tuple[Outcome, Result | None]:
            folder = folders[cube]
            cube_folder = Path(cube).expanduser().absolute().parent
            request = request_digest(cube)
            earlier = job_in(folder)
            is_same_request = earlier is not None and earlier.request == request
            if is_same_request and not overwrite and earlier and are_unchanged(earlier.files_read, cube_folder):
                return Outcome(cube, folder, "finished before"), None

            may_replace = overwrite or is_same_request
            inputs = [*mapper.files, *files_among(cube, zones, mask, *stack)]
            _check_folder(folder, may_replace, inputs, zones=zones is not None, probabilities=probabilities)
            image = open_cube(cube, **cube_options)
            files_read = fingerprints_from(cube_folder, files_behind([*image.files, *files_among(area, mask, *stack)]))
            zoning = open_zones(zones, zone_field, image.name, image.grid, may_miss=True)
            result = with_zones(mapper(image, rgb), zoning)
            provenance = replace(result.provenance, job=Job(request=request, files_read=files_read))
            result = replace(result, title=title, command=command, provenance=provenance)
            result.save(folder, overwrite=may_replace, threads=thread_budget())
            return Outcome(cube, folder, "mapped"), result

        def map_one(cube: str) -> Outcome:
            try:
                outcome, result = attempt(cube)
            except Exception as error:
                message = message_for(error)
                is_cluster_lost = isinstance(error, ClusterError) and mapper.cluster and mapper.cluster.lost
                if message is None or is_cluster_lost:  # then the other cubes would fail too
                    raise
                outcome = Outcome(cube, folders[cube], "failed", message)
                result = None
            on_outcome(outcome, result)
            return outcome

        # A cluster gets several cubes at once, since one has too few tiles for it and its report is written here.
        return each(map_one, list(folders), "Cubes", at_most=CUBES_AT_ONCE if scheduler else 1)


def _check_folder(folder: Path, may_replace: bool, inputs: Sequence[Path], **files_to_write: bool) -> None:
    # What no option would allow is refused first, so that no message gives advice that cannot help.
    check_result_folder(folder, True, inputs, **files_to_write)
    if not may_replace and (folder / REPORT_FILE).exists():
        raise OutputError(
            "The result in {folder} {fault}. Move it away, or add {overwrite} to map every cube again.",
            folder=folder,
            fault="is of another model, cube or options" if has_all_files(folder) else "lacks some files",
            overwrite=Option("overwrite", True),
        )
    check_result_folder(folder, may_replace, inputs, **files_to_write)


def _model_digest(model: ModelSource, classifier: Classifier) -> str:
    if isinstance(model, str | Path):
        return hashlib.sha256(model_file(model).read_bytes()).hexdigest()
    if is_built_in(classifier.method):
        return hashlib.sha256(model_bytes(classifier)).hexdigest()
    return uuid4().hex  # a user's own method has no file, so nothing shows that it is the same


def _folders(cubes: list[str], out: Path) -> dict[str, Path]:
    """Name each cube's folder after its file. Files of the same name get that of their own folder in front."""
    names = {cube: Path(cube).stem for cube in cubes}
    for cube in _sharing_a_name(names):
        names[cube] = f"{Path(cube).absolute().parent.name}-{names[cube]}"
    if still_sharing := _sharing_a_name(names):
        raise InputError(
            "{cubes} have the same name, and would share a folder in {out}. Map them apart.",
            cubes=listing(map(File, still_sharing), 4),
            out=out,
        )
    return {cube: out / name for cube, name in names.items()}


def _sharing_a_name(names: dict[str, str]) -> list[str]:
    counts = Counter(name.casefold() for name in names.values())
    return [cube for cube, name in names.items() if counts[name.casefold()] > 1]
