"""The whole job on Indian Pines: a few labels, a first map, a random sample, the final map, and a page to print."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from hsimap.areas.sample import Sample, sample
from hsimap.core.arrays import Array
from hsimap.core.cube import Cube
from hsimap.core.messages import File
from hsimap.core.notes import Note, by_level, limit
from hsimap.core.parallel import Progress
from hsimap.io.cubes import open_cube
from hsimap.io.fieldwork import GRID, LEGEND, answer_sample, ground_truth, training_squares, write_scene
from hsimap.io.maps.map_files import write_map
from hsimap.io.outputs.digests import is_sealed, recorded_output, write_record
from hsimap.io.outputs.replacing import Output
from hsimap.io.outputs.staging import staged
from hsimap.results.result import Result
from hsimap.results.store import check_assessment_folder, check_result_folder
from hsimap.workflows.classify import classify
from hsimap.workflows.exporting.export import export

POINTS = 300
# What the demo's folder holds besides the final result.
PAGE = "map.pdf"
FIRST_MAP = "first-map"
INPUTS = "inputs"
# The files in ``INPUTS``.
SCENE = "scene.tif"
LABELS = "labels.tif"
TRUTH = "ground-truth.tif"
SAMPLE = "sample.gpkg"
# These list the digests of those files, so that one that was edited is never replaced.
_INPUTS_RECORD = "inputs.json"
_SAMPLE_RECORD = "sample.json"

_GROUND_TRUTH_ANSWERED = limit(
    "This is a demonstration. The scene's published ground truth gave every label and every answer. It covers half of "
    "the image, mostly the insides of fields, and only that is mapped. A whole landscape would score lower. The "
    "coordinates are made up."
)


@dataclass(frozen=True, kw_only=True)
class Demo:
    """What each step of the demo gave. ``truth`` and ``labels`` are rasters of class ids, with 0 for none."""

    truth: Array
    labels: Array
    squares: int
    first: Result
    sample: Sample
    final: Result

    @property
    def notes(self) -> tuple[Note, ...]:
        """Those of all the steps."""
        return by_level([*self.first.notes, *self.sample.notes, *self.final.notes])

    def true_accuracy(self, result: Result) -> float:
        """The share of all surveyed pixels that a map has right, which in real work nobody knows."""
        is_surveyed = self.truth > 0
        return float(np.mean(result.map[is_surveyed] == self.truth[is_surveyed]))


def demo(
    folder: Path,
    seed: int = 0,
    *,
    overwrite: bool = False,
    command: str | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Demo:
    """Run the demo, and save the final result in a folder, with the page, the first map and the inputs.

    The labels and the first map are always the same. The ``seed`` draws the sample. The reports cite the ``command``.
    """
    folder = folder.expanduser()
    inputs = folder / INPUTS
    sample_output = recorded_output("demo", inputs, [SAMPLE, _SAMPLE_RECORD])
    check_result_folder(folder, overwrite)
    check_assessment_folder(folder, overwrite)
    check_result_folder(folder / FIRST_MAP, overwrite)
    Output("demo", folder, [PAGE], is_sealed).check(overwrite)
    sample_output.check(overwrite)

    installed = open_cube("indian-pines")
    truth = ground_truth()
    squares = [inside for _, inside in training_squares(truth)]
    labels = truth * np.any(squares, axis=0)
    _write_inputs(inputs, installed, labels, truth, overwrite)
    # The values of that file are in memory already, which is far quicker to read.
    cube = open_cube(installed.read(), transform=GRID.transform, crs=GRID.crs, wavelengths=installed.bands.centres)
    cube.name = File(inputs / SCENE)

    def saved_map(place: Path, title: str, answers: Path | None = None) -> Result:
        result = classify(
            cube, inputs / LABELS, sample=answers, area=inputs / TRUTH, title=title, threads=threads, progress=progress
        )
        notes = by_level([_GROUND_TRUTH_ANSWERED, *result.notes, *installed.notes])
        result = replace(result, notes=notes, command=command)
        result.save(place, overwrite=overwrite, threads=threads)
        return result

    first = saved_map(folder / FIRST_MAP, "Demo: a first map of Indian Pines")
    points = sample(first, POINTS, seed=seed)
    with staged(sample_output, overwrite) as draft:
        answer_sample(points.save(draft / SAMPLE), points.positions, truth)
        write_record(draft / _SAMPLE_RECORD, json.dumps({"answered_by": TRUTH}))
    final = saved_map(folder, "Demo: crops at Indian Pines, 1992", inputs / SAMPLE)
    export(final, folder / PAGE, overwrite=overwrite)
    return Demo(truth=truth, labels=labels, squares=len(squares), first=first, sample=points, final=final)


def _write_inputs(folder: Path, cube: Cube, labels: Array, truth: Array, overwrite: bool) -> None:
    """Write the files that a user would bring, so that the demo's steps can be repeated as commands."""
    rasters = [name.replace(".tif", ending) for name in (LABELS, TRUTH) for ending in (".tif", ".tif.aux.xml", ".qml")]
    with staged(recorded_output("demo", folder, [SCENE, *rasters, _INPUTS_RECORD]), overwrite) as draft:
        write_scene(draft / SCENE, cube.read(), cube.bands.centres)
        write_map(draft / LABELS, labels, GRID, LEGEND)
        write_map(draft / TRUTH, truth, GRID, LEGEND)
        write_record(draft / _INPUTS_RECORD, json.dumps({"credit": cube.notes}))
