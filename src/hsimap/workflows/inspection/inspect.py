"""What was read from a cube and its labels, what was assumed, and what looks wrong."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from hsimap.accuracy.usable_labels import usable_labels
from hsimap.accuracy.validation import lone_class_notes
from hsimap.core.arrays import Array
from hsimap.core.cube import Cube, has_data, pick_bands
from hsimap.core.errors import OutputError
from hsimap.core.grid import TILE, Window
from hsimap.core.label_features import FeatureProblem
from hsimap.core.labels import Labels
from hsimap.core.messages import counted
from hsimap.core.parallel import Progress, each, running
from hsimap.core.scene_sample import sample_scene
from hsimap.io.cubes import CubeSource
from hsimap.io.labels.opening import LabelSource, open_labels
from hsimap.io.mosaics import open_mosaic
from hsimap.io.outputs.replacing import Inputs, Output
from hsimap.io.outputs.staging import staged_beside
from hsimap.io.rasters.stored_cube import StoredCube
from hsimap.io.stacks.stack import Stack
from hsimap.report.pictures import is_signed
from hsimap.workflows.class_table import class_spectra
from hsimap.workflows.inspection.text import inspection_html, inspection_json, inspection_text

_SIGNATURE = "hsimap inspect"


@dataclass(frozen=True)
class LabelledClass:
    """A class of an `Inspection`: its usable ``pixels``, polygons or points (``groups``), and library ``spectra``."""

    id: int
    name: str
    colour: str
    pixels: int
    groups: int
    spectra: int = 0


@dataclass(frozen=True, repr=False, kw_only=True)
class Inspection:
    """A cube and its labels as `inspect` read them. It prints, and shows in a notebook, as tables with notes.

    Attributes
    ----------
    cube, labels
        The opened `Cube`, and the `Labels` that `classify` would use, or None.
    format, stored_type
        The file's format, such as ``ENVI``, and the type of its values, such as ``int16``.
    dropped_bands
        Band numbers, from 1, by the reason that they were left out.
    nodata
        The stored values that mark nodata.
    valid_pixels
        How many pixels are neither nodata nor masked.
    value_range, layer_ranges
        The 1st and 99th percentiles of the values, once scaled: of the first of ``cube.bands.layers``, and of each.
    classes
        A `LabelledClass` for each class, also for one that has no usable pixel.
    features
        A `FeatureProblem` for each point or polygon that does not label all that it covers.
    notes
        What was assumed in reading, and what looks wrong.
    """

    cube: Cube
    labels: Labels | None
    format: str
    stored_type: str
    dropped_bands: dict[str, list[int]]
    nodata: list[float]
    valid_pixels: int
    value_range: tuple[float, float] | None
    layer_ranges: tuple[tuple[float, float], ...]
    classes: tuple[LabelledClass, ...]
    features: tuple[FeatureProblem, ...]
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        return inspection_text(self)

    def _repr_html_(self) -> str:
        return inspection_html(self)

    def to_json(self) -> str:
        """What ``hsimap inspect --json`` prints: the grid, the bands, the classes and every feature's problems."""
        return inspection_json(self)

    def save_picture(self, path: str | Path, *, overwrite: bool = False) -> Path:
        """Draw the image with the labels on it, and the class spectra, to see that the labels lie where they should.

        Parameters
        ----------
        path
            A PNG file, or a folder, which gets the file ``inspect.png``.
        overwrite
            Replace an earlier such picture there.

        Returns
        -------
        The file.
        """
        from hsimap.workflows.inspection.picture import input_picture  # Matplotlib takes a second to load

        output = picture_output(path, [*self.cube.files, *(self.labels.files if self.labels is not None else ())])
        with running(), staged_beside(output, overwrite) as draft:
            figure = input_picture(self, self._spectra(), _SIGNATURE)
            (draft / output.names[0]).write_bytes(figure)
        return output.folder / output.names[0]

    def _spectra(self) -> list[Array]:
        """Some spectra of each class that has any, or else of the scene."""
        if self.labels is None or not self.labels.legend:
            return [sample_scene(self.cube, 0).spectra]
        return class_spectra(self.cube, self.labels)


def picture_output(path: str | Path, inputs: Inputs) -> Output:
    path = Path(path).expanduser()
    if os.path.isdir(path) or not path.suffix:  # noqa: PTH112 (an unreadable folder is for the check to report)
        path /= "inspect.png"
    if path.suffix.lower() != ".png":
        raise OutputError(f"The picture is a PNG, and {path} is none. Give a name such as labels.png, or a folder.")
    return Output(
        "picture of `hsimap inspect`", path.parent, [path.name], lambda file: is_signed(file, _SIGNATURE), inputs
    )


def inspect(
    cube: CubeSource | Sequence[CubeSource],
    labels: LabelSource | None = None,
    *,
    field: str | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Inspection:
    """Say what was read from a cube and its labels, what was assumed, and what looks wrong.

    It opens them as `classify` would, reads the cube through once, and fits nothing. Use it first on any new file.

    Parameters
    ----------
    cube
        A `Cube`, or anything that `open_cube` takes. A list of them is one mosaic.
    labels, field
        `Labels`, or anything that `open_labels` takes, and the column that holds the class.
    threads
        How many cores to use. By default all.
    progress
        Called with the name of a step, how much of it is done, and its total.

    Returns
    -------
    Inspection
        The bands, the valid pixels, the classes, and the features that could not be used whole.

    Examples
    --------
    >>> inspection = inspect("indian-pines", "indian-pines")
    >>> inspection.cube.shape, inspection.valid_pixels
    ((145, 145, 200), 21025)
    >>> [(entry.name, entry.pixels) for entry in inspection.classes if entry.pixels < 50]
    [('Alfalfa', 46), ('Grass-pasture-mowed', 28), ('Oats', 20)]
    """
    with running(threads, progress):
        cube = open_mosaic(cube)
        opened = None if labels is None else usable_labels(open_labels(labels, cube, field), cube)
        valid = sum(each(lambda window: _count_valid(cube, window), cube.grid.window.tiles(TILE, TILE), "Reading"))
        spectra = sample_scene(cube, 0).spectra if valid else None
    ranges = () if spectra is None else tuple(_usual_range(spectra[:, layer.bands]) for layer in cube.bands.layers)
    used = opened.without_empty_classes() if opened is not None else None
    files = _files_of(cube)
    stored = files[0] if isinstance(files[0], StoredCube) else None
    return Inspection(
        cube=cube,
        labels=used,
        format=stored.raster.format if stored else "mosaic" if len(cube.parts) > 1 else "features",
        stored_type=stored.raster.dtype.name if stored else "float32",
        dropped_bands=_dropped_bands(files),
        nodata=stored.fills if stored else [],
        valid_pixels=valid,
        value_range=ranges[0] if ranges else None,
        layer_ranges=ranges,
        classes=() if opened is None else _classes(opened),
        features=() if opened is None else opened.feature_problems(),
        notes=(*(() if used is None else (*_cautions(used), *used.notes)), *cube.notes),
    )


def _files_of(cube: Cube) -> list[Cube]:
    """The cube's own, and then those that are stacked on it."""
    return (
        [file for part in (cube.source, *cube.stacked) for file in _files_of(part)]
        if isinstance(cube, Stack)
        else [cube]
    )


def _dropped_bands(files: list[Cube]) -> dict[str, list[int]]:
    dropped: dict[str, list[int]] = {}
    before = 0
    for file in files:
        for reason, numbers in file.dropped.items() if isinstance(file, StoredCube) else ():
            dropped.setdefault(reason, []).extend(before + number for number in numbers)
        before += file.bands.stored
    return dropped


def _count_valid(cube: Cube, window: Window) -> int:
    return int(has_data(pick_bands(cube, [0]).read(window)).sum())


def _usual_range(values: Array) -> tuple[float, float]:
    low, high = np.percentile(values, [1, 99]).tolist()
    return low, high


def _classes(labels: Labels) -> tuple[LabelledClass, ...]:
    return tuple(
        LabelledClass(entry.id, entry.name, entry.colour, *map(int, counts))
        for entry, *counts in zip(
            labels.legend, labels.counts, labels.group_counts, labels.spectrum_counts, strict=True
        )
    )


def _cautions(labels: Labels) -> list[str]:
    if len(labels.legend) < 2:
        return [
            f"{labels.name} has usable pixels of {counted(len(labels.legend), 'class', 'classes')}, and a map needs at "
            "least two."
        ]
    return lone_class_notes(labels, labels.groups) if len(labels) else []
