"""`inspect`, which reports what was read from a cube and its labels, what was assumed, and what looks wrong."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hsimap.accuracy.usable_labels import usable_labels
from hsimap.accuracy.validation import lone_class_notes
from hsimap.core.arrays import Array
from hsimap.core.cube import Cube, has_data, pick_bands
from hsimap.core.errors import OutputError
from hsimap.core.grid import TILE, Window
from hsimap.core.label_features import FeatureProblem
from hsimap.core.labels import Labels
from hsimap.core.messages import Command, Message, counted
from hsimap.core.notes import Note
from hsimap.core.parallel import Progress, each, running
from hsimap.core.scene_sample import sample_scene
from hsimap.io.cubes import CubeSource
from hsimap.io.given_bands import RgbSource, rgb_bands
from hsimap.io.labels.opening import LabelSource, open_labels
from hsimap.io.mosaics import open_mosaic
from hsimap.io.outputs.replacing import Inputs, Output
from hsimap.io.outputs.staging import staged_beside
from hsimap.io.rasters.stored_cube import StoredCube
from hsimap.io.stacks.stack import Stack
from hsimap.report.pictures import is_signed
from hsimap.results.class_table import class_spectra
from hsimap.workflows.inspection.text import inspection_html, inspection_json, inspection_text

_SIGNATURE = "hsimap inspect"  # stored in the picture, so that only such a picture is ever overwritten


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
    rgb_bands
        Any bands that were chosen for the picture, as indices among those that the cube uses.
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
    notes: tuple[Note, ...]
    rgb_bands: list[int] | None = None

    def __repr__(self) -> str:
        return inspection_text(self, "python")

    def _repr_html_(self) -> str:
        return inspection_html(self)

    def to_json(self) -> str:
        """Return the grid, the bands, the classes, every feature's problems and the notes as JSON text."""
        return inspection_json(self, "python")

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

        label_files = () if self.labels is None else self.labels.files
        output = picture_output(path, [*self.cube.files, *label_files])
        with running(), staged_beside(output, overwrite) as draft:
            png = input_picture(self, self._spectra(), _SIGNATURE)
            (draft / output.names[0]).write_bytes(png)
        return output.folder / output.names[0]

    def _spectra(self) -> list[Array]:
        """Return a sample of spectra for each class, or a single sample of the scene if there are no classes."""
        if self.labels is None or not self.labels.legend:
            return [sample_scene(self.cube, 0).spectra]
        return class_spectra(self.cube, self.labels)


def picture_output(path: str | Path, inputs: Inputs) -> Output:
    """Say where the picture goes: to a PNG file, or to inspect.png in a folder. It must replace none of the inputs."""
    path = Path(path).expanduser()
    if os.path.isdir(path) or not path.suffix:  # noqa: PTH112 (an unreadable folder is for the check to report)
        path /= "inspect.png"
    if path.suffix.lower() != ".png":
        raise OutputError(
            "The picture is a PNG, and {file} is none. Give a name such as labels.png, or a folder.", file=path
        )
    kind = Message("picture of {inspect}", inspect=Command("inspect"))
    return Output(kind, path.parent, [path.name], lambda file: is_signed(file, _SIGNATURE), inputs)


def inspect(
    cube: CubeSource | Sequence[CubeSource],
    labels: LabelSource | None = None,
    *,
    field: str | None = None,
    rgb: RgbSource | None = None,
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
    rgb
        The bands that `Inspection.save_picture` shows, as in `classify`.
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
        shown_bands = rgb_bands(cube, rgb)
        all_labels = None if labels is None else usable_labels(open_labels(labels, cube, field), cube)
        valid_pixels = _count_valid_pixels(cube)
        layer_ranges = _layer_ranges(cube) if valid_pixels else ()
    # The table lists every class, but a map would have only those with a usable pixel.
    used_labels = None if all_labels is None else all_labels.without_empty_classes()
    label_notes = () if used_labels is None else (*_notes_on_classes(used_labels), *used_labels.notes)
    files = _unstacked(cube)
    storage = _storage_of(files[0], is_mosaic=len(cube.parts) > 1)
    return Inspection(
        cube=cube,
        labels=used_labels,
        format=storage.format,
        stored_type=storage.stored_type,
        dropped_bands=_dropped_bands(files),
        nodata=storage.nodata,
        valid_pixels=valid_pixels,
        value_range=layer_ranges[0] if layer_ranges else None,
        layer_ranges=layer_ranges,
        classes=() if all_labels is None else _classes(all_labels),
        features=() if all_labels is None else all_labels.feature_problems(),
        notes=(*label_notes, *cube.notes),
        rgb_bands=shown_bands,
    )


def _count_valid_pixels(cube: Cube) -> int:
    first_band = pick_bands(cube, [0])  # a nodata pixel is NaN in every band

    def count_in(window: Window) -> int:
        return int(has_data(first_band.read(window)).sum())

    return sum(each(count_in, cube.grid.window.tiles(TILE, TILE), "Reading"))


def _layer_ranges(cube: Cube) -> tuple[tuple[float, float], ...]:
    """Return the 1st and 99th percentiles of each layer's values, in a sample of the scene."""
    spectra = sample_scene(cube, 0).spectra
    ranges = []
    for layer in cube.bands.layers:
        low, high = np.percentile(spectra[:, layer.bands], [1, 99]).tolist()
        ranges.append((low, high))
    return tuple(ranges)


def _unstacked(cube: Cube) -> list[Cube]:
    """Take a stack apart into the cubes of its files, in the order of their bands. Any other cube stays whole."""
    if not isinstance(cube, Stack):
        return [cube]
    return [file for part in (cube.source, *cube.stacked) for file in _unstacked(part)]


class _Storage(NamedTuple):
    format: str
    stored_type: str
    nodata: list[float]


def _storage_of(cube: Cube, is_mosaic: bool) -> _Storage:
    """Describe how a cube is stored. A mosaic and a reducer's features are computed, and have no file of their own."""
    if isinstance(cube, StoredCube):
        return _Storage(cube.raster.format, cube.raster.dtype.name, cube.fills)
    return _Storage("mosaic" if is_mosaic else "features", "float32", [])


def _dropped_bands(files: list[Cube]) -> dict[str, list[int]]:
    """Return the numbers of the dropped bands by their reason. The numbers run on from each file to the next."""
    dropped: dict[str, list[int]] = {}
    bands_before = 0
    for file in files:
        if isinstance(file, StoredCube):
            for reason, numbers in file.dropped.items():
                dropped.setdefault(reason, []).extend(bands_before + number for number in numbers)
        bands_before += file.bands.stored
    return dropped


def _classes(labels: Labels) -> tuple[LabelledClass, ...]:
    rows = zip(labels.legend, labels.counts, labels.group_counts, labels.spectrum_counts, strict=True)
    return tuple(
        LabelledClass(entry.id, entry.name, entry.colour, int(pixels), int(groups), int(spectra))
        for entry, pixels, groups, spectra in rows
    )


def _notes_on_classes(labels: Labels) -> list[Note]:
    """Warn if there are too few classes for a map, or if a class has too few polygons to be tested."""
    if len(labels.legend) < 2:
        note = Note(
            "{labels} has usable pixels of {classes}, and a map needs at least two.",
            labels=labels.name,
            classes=counted(len(labels.legend), "class", "classes"),
        )
        return [note]
    return lone_class_notes(labels, labels.groups) if len(labels) else []
