"""Mapping a scene with a saved model."""

from collections.abc import Callable, Sequence
from pathlib import Path

from hsimap.core.cube import Cube
from hsimap.core.errors import InputError
from hsimap.core.model import Run
from hsimap.core.parallel import Progress, running
from hsimap.core.results import Accuracy, Classifier
from hsimap.io.cubes import CubeSource, open_cube
from hsimap.io.formats import existing
from hsimap.io.model_file import read_model
from hsimap.io.own_mask import MaskSource, read_area
from hsimap.mapping.bands import as_trained
from hsimap.mapping.tiles import map_scene, tile_size
from hsimap.report.pictures import preview
from hsimap.workflows.result import MODEL_FILE, Result, area_input, check_output, summarise_classes


def predict(
    model: Result | str | Path,
    cube: CubeSource,
    *,
    area: MaskSource | None = None,
    device: str = "auto",
    threads: int | None = None,
    tile: int | None = None,
    progress: Progress | None = None,
) -> Result:
    """Map a cube with a ``model.hsimap`` file, or with the model of a result or of its folder.

    The cube must have the model's bands. The other parameters are those of `classify`.
    """
    tile = tile_size(tile)
    classifier = model.classifier if isinstance(model, Result) else _open_model(model, device)
    with running(threads, progress):
        cube = open_cube(cube)
        matched, matching_notes = as_trained(cube, classifier)
        inside, area_notes = (None, []) if area is None else read_area(area, cube.name, cube.grid)
        ids, confidence, unlike = map_scene(classifier, matched, tile, inside)
        caution = (
            f"The confidence was calibrated on the model's own scene, and may be too high on {cube.name}."
            if classifier.calibration
            else "The model had no labels to calibrate on, so the confidence is left as nodata."
        )
        notes = (*matching_notes, caution, *area_notes, *cube.notes)
        classes = summarise_classes(ids, unlike, cube, classifier, Accuracy())
        inputs = {
            "cube": cube.name,
            "model": f"fitted on {model.inputs['cube']}" if isinstance(model, Result) else str(model),
        } | area_input(area)
        return Result(ids, confidence, unlike, preview(cube), cube.grid, classifier, Accuracy(), classes, notes, inputs)


def plan_folders(
    model: str | Path, cubes: Sequence[str], out: Path, overwrite: bool, opener: Callable[[str], Cube]
) -> list[Path]:
    """Give each cube its folder. With several, refuse a bad one before any is mapped."""
    folders = [out] if len(cubes) == 1 else [out / Path(cube).stem for cube in cubes]
    if len(set(folders)) < len(folders):
        raise InputError(f"Two of the cubes have the same name, and would share a folder in {out}. Map them apart.")
    for folder in folders:
        check_output(folder, overwrite)
    if len(cubes) > 1:
        classifier = _open_model(model, "cpu")
        for cube in cubes:
            as_trained(opener(cube), classifier)
    return folders


def _open_model(model: str | Path, device: str) -> Classifier:
    path = existing(model)
    return read_model(existing(path / MODEL_FILE) if path.is_dir() else path, Run(device=device).device)
