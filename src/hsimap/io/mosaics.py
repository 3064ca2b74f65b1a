"""`open_mosaic`: several georeferenced cubes, such as flight lines, as one cube with the bands that they share.

The mosaic has the pixels of the first cube, extended until they cover all the others. Each cube is given its window of
that grid, and is resampled only if its pixels do not coincide with the grid's. No values are read here.
If that grid would be nearly empty, the cubes are plots, and are laid side by side: see `hsimap.core.plots`.
"""

from __future__ import annotations

import glob
import math
import os
from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from pathlib import Path
from typing import TypeVar, cast

import numpy as np
import scipy

from hsimap.core.arrays import Array
from hsimap.core.band_matching import match_bands, refuse_other_names, with_bands, with_codes_of
from hsimap.core.band_names import tell_nothing
from hsimap.core.cube import Bands, Cube, CubePart
from hsimap.core.errors import InputError
from hsimap.core.grid import Grid, Window, bounding_window, transformed
from hsimap.core.messages import Command, File, Message, Option, joined, listing, sentences
from hsimap.core.mosaic import Mosaic
from hsimap.core.notes import Note, caution, said_once
from hsimap.core.plots import PlotGrid, side_by_side
from hsimap.io.coordinate_systems import pixel_metres
from hsimap.io.cubes import CubeSource, open_cube
from hsimap.io.plot_files import MAX_GROUND_PIXELS
from hsimap.io.rasters.alignment import Regridded
from hsimap.io.rasters.raster import check_size
from hsimap.io.stacks.delivery import images_matching, natural_order
from hsimap.io.stacks.opening import is_list_of_bands
from hsimap.io.vectors.placing import to_pixels

Source = TypeVar("Source", bound=CubeSource)

_TOLERANCE_PIXELS = 0.01  # positions that differ by less count as the same
_LEAST_SHARED_BANDS = 0.5  # as a share of the first cube's
_SAME_GROUND_OVERLAP = 0.9  # as a share of the larger of two cubes
# Cubes are laid side by side as plots if they fill less than this share of a mosaic that has more pixels than this.
_PLOTS_FILLED_SHARE = 0.05
_PLOTS_MOSAIC_PIXELS = 250_000
# A large mosaic that is nearly empty may show that a cube has the wrong CRS.
_LARGE_MOSAIC_PIXELS = 4_000_000
_LEAST_FILLED_SHARE = 0.005
_SAME_REGION_METRES = 50_000  # the wrong UTM zone moves an image by more than twice this
_ADVICE_TO_STACK = Message(
    "To join the bands of images of the same ground, such as two dates, give the others as {stack}.",
    stack=Option("stack"),
)


def open_mosaic(sources: CubeSource | Sequence[CubeSource]) -> Cube:
    """Open several georeferenced cubes, such as flight lines, as one. `classify` then fits one model on them all.

    The grid is that of the first, extended. A cube on another grid is resampled to it, by the nearest pixel.
    Cubes that lie far apart, such as field plots, are laid side by side instead, and ``grid.plots`` has their places.

    Parameters
    ----------
    sources
        Anything that `open_cube` takes. They must share at least half of the first one's bands, and all those
        that have a name but no wavelength. A list of files with one band each is one cube. A pattern such as
        ``plots/*.tif`` stands for the files that it matches.

    Returns
    -------
    Cube
        Its ``parts`` are the cubes. Where they overlap, `Cube.read` gives the first, and a map the more confident.

    Examples
    --------
    >>> from affine import Affine
    >>> west, east = (
    ...     open_cube(np.arange(1.0, 25).reshape(2, 4, 3), transform=Affine(30, 0, x, 0, -30, 0), crs="EPSG:32633")
    ...     for x in (0, 90)
    ... )
    >>> open_mosaic([west, east]).shape
    (2, 7, 3)
    """
    cubes = [open_cube(source) for source in flight_lines(sources)]
    if not cubes:
        raise InputError("A mosaic needs at least one cube.")
    first = cubes[0]
    if len(cubes) == 1:
        return first
    _refuse_repeated_cubes(cubes)
    _require_georeference(cubes)

    name = listing((cube.name for cube in cubes), 1)
    placements = [_Placement.of(cube, first.grid) for cube in cubes]
    grid, extents = _laid_out(placements)
    check_size(Message("The mosaic of {cubes}", cubes=name), *grid.shape, len(first.bands))

    duplicates = [other.cube for other in placements[1:] if _is_same_ground(other.window, placements[0].window)]
    bands = _shared_bands(cubes, further_advice=_ADVICE_TO_STACK if duplicates else "")
    notes = _notes_on_the_whole(first, bands, duplicates)
    for cube in cubes[1:]:
        bands = with_codes_of(cube.bands, bands)

    parts = []
    notes_by_line: dict[str, list[Note]] = {}
    for placement, extent in zip(placements, extents, strict=True):
        line, line_notes = _as_line(placement, first, bands)
        parts.append(CubePart(line, extent))
        notes_by_line.setdefault(placement.cube.name, []).extend(line_notes)
    if isinstance(grid, PlotGrid):
        return Mosaic(name, grid, parts, [*notes, _note_on_plots(grid), *said_once(notes_by_line, "image")])
    return Mosaic(name, grid, parts, notes + said_once(notes_by_line, "line"))


def flight_lines(sources: CubeSource | Sequence[CubeSource]) -> Sequence[CubeSource]:
    """Return one source for each cube in what a user gives. A list of files with one band each is a single cube."""
    if isinstance(sources, str) or not isinstance(sources, Sequence) or is_list_of_bands(sources):
        return with_patterns_expanded([cast(CubeSource, sources)])
    return with_patterns_expanded(sources)


def with_patterns_expanded(sources: Sequence[Source]) -> list[Source | str]:
    """Put the cubes that each pattern matches in its place, less those that are given elsewhere."""
    given = {Path(source).expanduser().absolute() for source in sources if isinstance(source, str | Path)}
    expanded: list[Source | str] = []
    for source in sources:
        matches = _cubes_matching(source) if isinstance(source, str | Path) else []
        if not matches:
            expanded.append(source)
        expanded += [str(match) for match in matches if match.absolute() not in given]
        given.update(match.absolute() for match in matches)
    return expanded


def _cubes_matching(source: str | Path) -> list[Path]:
    """The cubes that a pattern matches. There are none if it is no pattern, or one for the bands of a single cube."""
    pattern = str(Path(source).expanduser())
    if os.path.lexists(pattern):
        return []
    images = images_matching(pattern)  # without their headers and side files
    # A preview in colour may be among the files of bands, so the first file alone does not tell.
    if sum(is_list_of_bands([image, image]) for image in images[:3]) > 1:
        return []
    return natural_order(images or [Path(name) for name in glob.glob(pattern)])  # noqa: PTH207 (it may be absolute)


def as_one_image(cube: Cube) -> Cube:
    """Return plots as an ordinary mosaic, with all the ground between them. Any other cube stays as it is."""
    grid = cube.grid
    if not isinstance(grid, PlotGrid):
        return cube
    if is_nearly_empty(grid):
        raise InputError(
            "The plots {cubes} lie too far apart for one image, which would have {ground}. Give one at a time.",
            cubes=cube.name,
            ground=grid.ground,
        )
    plots = grid.plots_at(np.array([(part.extent.top, part.extent.left) for part in cube.parts]))
    parts = [
        replace(part, extent=part.extent.moved(*grid.plots[plot].shift))
        for part, plot in zip(cube.parts, plots, strict=True)
    ]
    return Mosaic(cube.name, grid.ground, parts, [note for note in cube.notes if note != _note_on_plots(grid)])


def refuse_stray_plots(grid: Grid, labelled: Array | None) -> None:
    """Refuse a plot that lies so far from the others that its CRS may be wrong, unless labels vouch for its place.

    ``labelled`` are the labels' rows and columns, (n, 2). If they fall on several plots, the survey is evidently spread
    out. A plot without labels may then be as far from those as they are from each other, or anywhere in their region.
    Where a job has no labels, all the plots but the most isolated one stand in for the labelled ones.
    """
    if not (isinstance(grid, PlotGrid) and is_nearly_empty(grid)):
        return
    corners = np.array([(plot.ground_window.top, plot.ground_window.left) for plot in grid.plots])
    if labelled is None:
        to_next_plot = scipy.spatial.KDTree(corners).query(corners, k=2)[0][:, 1]
        trusted = np.argsort(to_next_plot, kind="stable")[:-1]
    else:
        trusted = np.setdiff1d(grid.plots_at(labelled), [-1])
    is_spread_out = labelled is None or len(trusted) > 1
    trusted = trusted if len(trusted) else np.array([0])
    span = float(np.linalg.norm(np.ptp(corners[trusted], axis=0)))
    reach = max(span, _SAME_REGION_METRES / (pixel_metres(grid) or 1)) if is_spread_out else 0
    distances, nearest = scipy.spatial.KDTree(corners[trusted]).query(corners)
    stray = int(distances.argmax())
    if distances[stray] <= reach:
        return
    raise InputError(
        "{stray} lies so far from {other} ({distance}) that its CRS may be wrong, and no label falls on it. Check its "
        "CRS. If that is right, label some of it, or map it by itself with {predict}.",
        stray=File(grid.plots[stray].name),
        other=File(grid.plots[trusted[nearest[stray]]].name),
        distance=_length_text(distances[stray], grid),
        predict=Command("predict"),
    )


@dataclass(frozen=True)
class _Placement:
    """Where a cube lies on the first cube's grid.

    ``window`` bounds it, and may reach beyond that grid on any side. It ``is_aligned`` if its pixels are the grid's.
    """

    cube: Cube
    window: Window
    is_aligned: bool

    @classmethod
    def of(cls, cube: Cube, grid: Grid) -> _Placement:
        assert cube.grid.transform is not None
        # The edges may bend in another CRS, so 9 × 9 points are followed, and not just the corners.
        on_cube = np.mgrid[0:1:9j, 0:1:9j].reshape(2, -1).T * cube.grid.shape
        rows, columns = on_cube.T
        on_map = np.transpose(transformed(cube.grid.transform, columns, rows))
        on_grid = to_pixels(on_map, cube.grid.crs, grid)[:, ::-1]  # as rows and columns again
        if not (np.abs(on_grid) < 2**31).all():
            raise InputError(
                "{cube} lies far from the first cube. Check that they belong together, and their CRS.", cube=cube.name
            )
        top, left = np.floor(on_grid.min(axis=0) + _TOLERANCE_PIXELS).astype(int).tolist()
        bottom, right = np.ceil(on_grid.max(axis=0) - _TOLERANCE_PIXELS).astype(int).tolist()
        misalignment = np.abs(on_grid - on_cube - (top, left)).max()
        return cls(cube, Window(top, left, bottom, right), is_aligned=misalignment <= _TOLERANCE_PIXELS)


def _laid_out(placements: Sequence[_Placement]) -> tuple[Grid, list[Window]]:
    """Return the mosaic's grid, and each cube's window of it."""
    first = placements[0].cube
    extent = bounding_window([placement.window for placement in placements])
    ground = first.grid.part(extent)
    windows = [placement.window.within(extent) for placement in placements]
    if ground.pixels <= max(_PLOTS_MOSAIC_PIXELS, sum(map(_pixels_in, windows)) / _PLOTS_FILLED_SHARE):
        return ground, windows
    if ground.pixels > MAX_GROUND_PIXELS:
        edges = np.array([astuple(window) for window in windows])
        distances = np.abs(edges - np.median(edges, axis=0)).max(axis=1)
        by_distance = np.argsort(distances, kind="stable")
        raise InputError(
            "{farthest} lies so far from {other} that no GeoTIFF can hold both: it would have {ground}. Check its CRS. "
            "If that is right, fit on the cubes that lie together, and map the others with {predict}.",
            farthest=placements[by_distance[-1]].cube.name,
            other=placements[by_distance[0]].cube.name,
            ground=ground,
            predict=Command("predict"),
        )
    names = [File(placement.cube.name).words_for("client") for placement in placements]
    sheet = side_by_side(windows, names, ground)
    if len(sheet.plots) == 1:
        return ground, windows
    corners = sheet.from_ground(np.array([(window.top, window.left) for window in windows])).tolist()
    return sheet, [
        window.moved(top - window.top, left - window.left) for window, (top, left) in zip(windows, corners, strict=True)
    ]


def is_nearly_empty(grid: PlotGrid) -> bool:
    return grid.ground.pixels > max(_LARGE_MOSAIC_PIXELS, grid.pixels / _LEAST_FILLED_SHARE)


def _length_text(pixels: float, grid: Grid) -> str:
    metres = pixel_metres(grid)
    return f"{float(f'{pixels * metres / 1000:.2g}'):,g} km" if metres else f"{pixels:,.0f} pixels"


def _note_on_plots(grid: PlotGrid) -> Note:
    return Note(
        "The images are {count:,} separate plots, spread over {span}. Areas and accuracies are those of the plots "
        "alone. The rasters and the polygons have each in its true place. Pictures, rows and columns, and the "
        "distances at which labels are held out are those of the plots laid side by side.",
        count=len(grid.plots),
        span=_length_text(max(grid.ground.shape), grid),
    )


def _pixels_in(window: Window) -> int:
    return math.prod(window.shape)


def _is_same_ground(one: Window, other: Window) -> bool:
    shared = one.overlap(other)
    return shared is not None and _pixels_in(shared) > _SAME_GROUND_OVERLAP * max(_pixels_in(one), _pixels_in(other))


def _refuse_repeated_cubes(cubes: Sequence[Cube]) -> None:
    placed_files = [(cube.name, cube.grid) for cube in cubes if cube.grid.transform is not None and cube.files]
    repeated = {name for name, grid in placed_files if placed_files.count((name, grid)) > 1}
    if repeated:
        raise InputError("{cubes} is given twice. Give each cube once.", cubes=listing(sorted(repeated)))


def _require_georeference(cubes: Sequence[Cube]) -> None:
    """Every cube needs a transform, and either all have a CRS or none has."""
    first_has_crs = bool(cubes[0].grid.crs)
    unplaced = [cube.name for cube in cubes if cube.grid.transform is None or bool(cube.grid.crs) != first_has_crs]
    if unplaced:
        raise InputError(
            "{cubes} cannot be laid beside the other cubes, for lack of a georeference or a common CRS. "
            "Georeference them all, or fit on one and map the others with {predict}. {advice_to_stack}",
            cubes=listing(unplaced),
            predict=Command("predict"),
            advice_to_stack=_ADVICE_TO_STACK,
        )


def _shared_bands(cubes: Sequence[Cube], further_advice: str) -> Bands:
    """Return those bands of the first cube that all the others have too. ``further_advice`` ends any error."""
    cube_by_quantity = {cube.bands.quantity: cube.name for cube in cubes if cube.bands.quantity}
    if len(cube_by_quantity) > 1:
        contents = [
            Message("{cube} holds {quantity}", cube=name, quantity=quantity)
            for quantity, name in cube_by_quantity.items()
        ]
        problem = Message(
            "{contents}, and no scale turns one into the other. Give products of one level.",
            contents=joined(contents, " and "),
        )
        raise InputError(sentences(problem, further_advice))

    first = cubes[0]
    bands = first.bands
    named_by = first.name
    is_shared = np.ones(len(first.bands), bool)
    for cube in cubes[1:]:
        try:
            refuse_other_names(cube, bands, named_by)
        except InputError as error:
            raise InputError(sentences(error.message, further_advice)) from None
        match = match_bands(cube.bands, bands)
        if not (bands.wavelengths_nm or _has_names(bands)) and _has_names(cube.bands):
            bands = replace(bands, names=cube.bands.take(match.nearest).names)  # for the further cubes to match
            named_by = cube.name
        is_shared &= match.covered
        is_shared &= cube.bands.reducer == first.bands.reducer
        if is_shared.mean() < _LEAST_SHARED_BANDS:
            problem = Message(
                "{cube} and the cubes before it share only {shared} of the {total} bands of {first}. Give cubes of one "
                "sensor, each with its wavelengths or with the same number of bands.",
                cube=cube.name,
                shared=is_shared.sum(),
                total=len(first.bands),
                first=first.name,
            )
            raise InputError(sentences(problem, further_advice))
    return bands.take(np.flatnonzero(is_shared))


def _has_names(bands: Bands) -> bool:
    return not tell_nothing(bands.names or (), bands.used)


def _notes_on_the_whole(first: Cube, shared_bands: Bands, duplicates: Sequence[Cube]) -> list[Note]:
    """Tell of the bands that were left out, and of the ``duplicates``, which show the same ground as the first cube."""
    notes = []
    left_out = len(first.bands) - len(shared_bands)
    if left_out:
        notes.append(
            Note("Left out {count} bands of {first}, which not all the cubes have.", count=left_out, first=first.name)
        )
    if duplicates:
        notes.append(
            caution(
                "{cubes} shows the same ground as {first}, and is taken as another flight line.",
                _ADVICE_TO_STACK,
                cubes=listing(cube.name for cube in duplicates),
                first=first.name,
            )
        )
    return notes


def _as_line(placement: _Placement, first: Cube, bands: Bands) -> tuple[Cube, list[Note]]:
    """Bring a cube to the mosaic's bands and pixels. Returns it with all its notes."""
    cube = placement.cube
    line, band_notes = with_bands(cube, bands, first.name)
    notes = [*cube.notes] if cube is first else [*band_notes, *cube.notes]
    if placement.is_aligned:
        return line, notes
    note = Note(
        "{cube} is on another grid than {first}, and was resampled by the nearest pixel.",
        cube=cube.name,
        first=first.name,
    )
    return Regridded(line, first.grid.part(placement.window)), [*notes, note]
