"""Mapping a scene with a saved model."""

from collections.abc import Sequence
from pathlib import Path

from hsimap.core.errors import InputError
from hsimap.core.parallel import Progress, running
from hsimap.core.results import Accuracy, Classifier
from hsimap.io.cubes import CubeSource, open_cube
from hsimap.io.formats import existing
from hsimap.io.model_file import read_model
from hsimap.mapping.bands import as_trained
from hsimap.mapping.tiles import map_scene, tile_size
from hsimap.report.pictures import preview
from hsimap.workflows.result import MODEL_FILE, Result, check_output, summarise_classes


def predict(
    model: str | Path,
    cube: CubeSource,
    *,
    threads: int | None = None,
    tile: int | None = None,
    progress: Progress | None = None,
) -> Result:
    """Map a cube with a ``model.hsimap`` file, or with the one in a folder that `classify` saved.

    The cube must have the model's bands. The other parameters are those of `classify`.
    """
    tile, classifier = tile_size(tile), _open_model(model)
    with running(threads, progress):
        cube = open_cube(cube)
        ids, confidence = map_scene(classifier, as_trained(cube, classifier), tile)
        notes = ("The confidence was calibrated on the model's own scene, and may be too high on another.", *cube.notes)
        if classifier.calibration is None:
            notes = ("The model had no labels to calibrate on, so the confidence is left as nodata.", *cube.notes)
        classes = summarise_classes(ids, cube.grid, classifier, Accuracy())
        inputs = {"cube": cube.name, "model": str(model)}
        return Result(ids, confidence, preview(cube), cube.grid, classifier, Accuracy(), classes, notes, inputs)


def plan_folders(model: str | Path, cubes: Sequence[str], out: Path, overwrite: bool) -> list[Path]:
    """Give each cube its folder. With several, refuse a bad one before any is mapped."""
    folders = [out] if len(cubes) == 1 else [out / Path(cube).stem for cube in cubes]
    if len(set(folders)) < len(folders):
        raise InputError(f"Two of the cubes have the same name, and would share a folder in {out}. Map them apart.")
    for folder in folders:
        check_output(folder, overwrite, with_model=False)
    if len(cubes) > 1:
        classifier = _open_model(model)
        for cube in cubes:
            as_trained(open_cube(cube), classifier)
    return folders


def _open_model(model: str | Path) -> Classifier:
    path = existing(model)
    return read_model(existing(path / MODEL_FILE) if path.is_dir() else path)
