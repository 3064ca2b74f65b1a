"""Places to label first or next, as a layer to fill in."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.errors import InputError
from hsimap.core.grid import Grid
from hsimap.core.messages import Option, counted
from hsimap.core.model import Run
from hsimap.core.notes import Note
from hsimap.core.parallel import running
from hsimap.core.scores import NO_CONFIDENCE
from hsimap.io.cubes import CubeSource
from hsimap.io.labels.class_column import FIRST_POINT_COLUMNS, SUGGESTION_COLUMNS
from hsimap.io.mosaics import open_mosaic
from hsimap.io.outputs.layer_form import NEW_CLASS, Form
from hsimap.io.outputs.point_layer import write_layer
from hsimap.io.scenes.catalogue import SCENES
from hsimap.mapping.first_points import first_points
from hsimap.mapping.label_priority import next_pixels
from hsimap.results.result import Result
from hsimap.results.store import is_in_result, open_result

MAX_COUNT = 2000
_DEFAULT_FIELD = "class"
_NO_MODEL = Note("Another tool's map has no confidence, so the points are only spread over its classes and its ground.")


@dataclass(frozen=True, kw_only=True)
class Suggestions:
    """What `suggest` returns.

    Attributes
    ----------
    positions
        The row and column of each point, (n, 2), the most useful first.
    field, classes
        The column to fill in, and the classes that it offers. There are none before the first map.
    notes
        What was assumed in reading the cube, and whether there are fewer points than were asked for.
    """

    positions: Array
    grid: Grid = field(repr=False)
    columns: dict[str, Array] = field(repr=False)
    classes: tuple[str, ...] = field(repr=False, default=())
    notes: tuple[Note, ...] = field(repr=False, default=())
    field: str

    def save(self, path: str | Path, *, overwrite: bool = False) -> Path:
        """Write a GeoPackage with an empty class column, which QGIS shows as a drop-down of the classes."""
        form = Form(self.field, self.classes)
        return write_layer(path, self.grid, self.positions, form, self.columns, {"kind": "suggestions"}, overwrite)


def suggest(
    result: Result | CubeSource | Sequence[CubeSource], count: int = 20, *, seed: int = 0, threads: int | None = None
) -> Suggestions:
    """Choose the pixels whose labels would help most.

    For a map, those are varied, spread out, and where it is unsure or novel. For a cube that has no labels yet, they
    cover its kinds of spectra, lie in even ground, and are spread out.

    Parameters
    ----------
    result
        What `classify` or `predict` returned, or its folder; then the cube is not needed. Or a `Cube`, anything that
        `open_cube` takes, or a list of those as one mosaic.
    count, seed
        How many pixels, up to 2,000; and the seed of every random choice.
    threads
        How many cores read the cube. By default all.

    Returns
    -------
    Suggestions
        Save them and fill in their classes. First points then serve as labels, and later ones go to `join_labels`.

    Examples
    --------
    >>> import hsimap
    >>> suggest("indian-pines", 30).positions.shape
    (30, 2)
    >>> labels = np.zeros((145, 145), int)
    >>> labels[10, 10], labels[120, 100] = 1, 2
    >>> suggest(hsimap.classify("indian-pines", labels, "position"), 5).positions.shape
    (5, 2)
    """
    if not 1 <= count <= MAX_COUNT:
        raise InputError(
            "{option} must be from 1 to {most:,}, not {count}.", option=Option("count"), most=MAX_COUNT, count=count
        )
    seed = Run(seed).seed
    if isinstance(result, str | Path) and is_saved_result(result):
        result = open_result(result)
    if isinstance(result, Result):
        found = _next_points(result, count, seed)
    else:
        found = _first_points(result, count, seed, threads)
    if len(found.positions) < count:
        too_few = Note(f"There is room for only {counted(len(found.positions), 'point')}.")
        return replace(found, notes=(*found.notes, too_few))
    return found


def is_saved_result(source: str | Path) -> bool:
    """Whether a path is the folder of a result or one of its files, rather than a cube or a benchmark scene."""
    return source not in SCENES and is_in_result(Path(source).expanduser())


def _first_points(source: CubeSource | Sequence[CubeSource], count: int, seed: int, threads: int | None) -> Suggestions:
    with running(threads):
        cube = open_mosaic(source)
        positions, clusters = first_points(cube, count, seed)
    columns = dict(zip(FIRST_POINT_COLUMNS, (np.arange(1, len(positions) + 1), clusters), strict=True))
    return Suggestions(positions=positions, grid=cube.grid, columns=columns, notes=cube.notes, field=_DEFAULT_FIELD)


def _next_points(result: Result, count: int, seed: int) -> Suggestions:
    positions = next_pixels(result.map, result.label_priority(), count, seed)
    if not len(positions):
        raise InputError("Every pixel of the map has a label already, so there is nothing to suggest.")
    names = {entry.id: entry.name for entry in result.classes}
    pixels = tuple(positions.T)
    ranks = np.arange(1, len(positions) + 1)
    mapped = np.array([names[class_id] for class_id in result.map[pixels].tolist()], object)
    reasons = np.array(list(map(_reason, result.confidence[pixels], result.unlike[pixels])), object)

    # The column to fill in has the name of the labels' class column, unless the layer needs that name itself.
    class_column = result.provenance.inputs.field or _DEFAULT_FIELD
    if class_column.lower() in (*SUGGESTION_COLUMNS, NEW_CLASS, "fid", "geom"):
        class_column = _DEFAULT_FIELD
    return Suggestions(
        positions=positions,
        grid=result.grid,
        columns=dict(zip(SUGGESTION_COLUMNS, (ranks, mapped, reasons), strict=True)),
        classes=tuple(names.values()),
        notes=(_NO_MODEL,) if result.provenance.made_by == "another tool" else (),
        field=class_column,
    )


def _reason(confidence: int, novel: int) -> str:
    """Why a pixel was suggested."""
    if novel == 1:
        return "novel"
    return "far from the labels" if confidence == NO_CONFIDENCE else f"{confidence}% sure"
