"""Making a scene's map one tile at a time, so that the cube is never in memory whole.

A pixel gets the class with the highest score. Its margin is how far that score lies above the runner-up's, and a
calibration turns margins into confidence. A stored model has its calibration, so `map_scene` gives the finished map.
A new model has none until its map has been summarised and its labels held out. So `map_scene` then keeps the margins,
and `finished` turns them into confidence afterwards.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hsimap.accuracy.calibration import Calibration
from hsimap.accuracy.estimate import MapSummary
from hsimap.core.arrays import Array, chunks
from hsimap.core.cube import Cube, has_data, pick_bands
from hsimap.core.errors import InputError
from hsimap.core.grid import TILE, Window
from hsimap.core.labels import Legend
from hsimap.core.lattice import colour_bands, lattice_step, on_lattice
from hsimap.core.model import Model, VaryingReach
from hsimap.core.parallel import each, report_progress, thread_budget
from hsimap.core.scores import NO_CONFIDENCE, decide
from hsimap.mapping.cleaning import min_patch_pixels
from hsimap.mapping.finishing import cleaned, cleaning_effect, with_probabilities
from hsimap.mapping.hectares import pixels_by_id
from hsimap.mapping.mapped_window import MappedWindow, encode_gaps, gap_code_store
from hsimap.model.classifier import Classifier

# The longest side of a tile, in pixels. A model also reads a halo around each tile, so larger tiles waste less on a
# wide halo. Smaller ones touch less fresh memory.
_TILE_SIDE = 400
_TILE_SIDE_WITH_WIDE_HALO = 500
_WIDE_HALO = 40
# More tiles at once would take too much memory, so further cores share the work within these.
_TILES_AT_ONCE = 2
_TILES_AT_ONCE_WITH_WIDE_HALO = 1

#: How many random pixels stand for the map when its distance from the labels is measured.
_SUMMARY_PIXELS = 1500
#: They are drawn from a lattice that has at least this many times as many.
_CANDIDATES_PER_SUMMARY_PIXEL = 50

_LARGEST_MARGIN = np.finfo(np.float16).max
#: Every float16 from 0 up. The bits of a margin, read as an integer, are its index here.
_ALL_MARGINS = np.arange(_LARGEST_MARGIN.view(np.uint16) + 1, dtype=np.uint16).view(np.float16)


class TileTask(NamedTuple):
    """The arguments of `map_window` that follow the classifier and the cube."""

    window: Window
    in_area: bool
    with_gap_codes: bool


#: Maps tiles elsewhere than in our own threads. It hands each one's map to the given function, in any order.
TileRunner = Callable[[Sequence[TileTask], Callable[[MappedWindow], None]], None]


class Decision(NamedTuple):
    """What the scores say of some pixels: the index of the winning class, and the values for the map's rasters."""

    winners: Array
    ids: Array
    margins: Array
    novel: Array


def decide_pixels(scores: Array, novel: Array, legend: Legend) -> Decision:
    """Turn scores, whose classes run along the last axis, into a map's values. A pixel with NaN scores is nodata."""
    winners, margins = decide(scores)
    valid = has_data(scores)
    class_ids = np.array([entry.id for entry in legend], _id_type(legend))
    return Decision(
        winners,
        ids=class_ids[winners] * valid,
        margins=np.where(valid, margins.clip(max=_LARGEST_MARGIN), 0).astype(np.float16),
        novel=np.where(valid, novel, np.uint8(NO_CONFIDENCE)),
    )


def map_scene(
    classifier: Classifier,
    cube: Cube,
    tile: int | None,
    area: Array | None = None,
    runner: TileRunner | None = None,
    probabilities: bool = False,
) -> MappedWindow:
    """Map a whole cube, and clean the map if the classifier has a minimum area.

    If the classifier has no calibration yet, the map keeps its margins and must later go through `finished`.

    Parameters
    ----------
    tile
        The side of a tile in pixels, or None to let the model's halo decide.
    area
        Booleans, (rows, columns). Outside them the map is nodata, though the model still sees the pixels there.
    """
    patch_pixels = min_patch_pixels(classifier.min_area, cube.grid)
    with_gap_codes = probabilities or patch_pixels > 1
    scene = _blank_map(classifier.legend, cube, cube.grid.window)
    if not classifier.calibration:
        scene = replace(scene, margins=np.zeros(cube.grid.shape, np.float16))
    if with_gap_codes:
        scene = replace(scene, gap_codes=gap_code_store(cube.grid.shape, len(classifier.legend)))

    tasks = []
    for window in _tile_windows(classifier.model, cube, tile):
        in_area = area is None or bool(area[window.slices].any())
        tasks.append(TileTask(window, in_area, with_gap_codes))

    def keep(mapped_tile: MappedWindow) -> None:
        _paste(mapped_tile, scene, area, lattice_step(cube.grid))

    if runner:
        runner(tasks, keep)
    else:
        at_once = _TILES_AT_ONCE_WITH_WIDE_HALO if _has_wide_halo(classifier.model, cube) else _TILES_AT_ONCE
        each(lambda task: keep(map_window(classifier, cube, *task)), tasks, "Mapping", at_most=at_once)
    if not scene.ids.any():
        raise InputError("{cube} is nodata throughout the area. Check that both belong together.", cube=cube.name)
    scene = cleaned(scene, classifier.legend, patch_pixels)
    if not classifier.calibration:
        return scene
    return with_probabilities(scene, classifier.legend, classifier.calibration_on(cube), probabilities)


def map_window(
    classifier: Classifier, cube: Cube, window: Window, in_area: bool = True, with_gap_codes: bool = False
) -> MappedWindow:
    """Map one window. It has its confidence if the classifier is calibrated, and otherwise its margins.

    A window that is not ``in_area`` is left as nodata, and only its colours are read.
    """
    mapped = _blank_map(classifier.legend, cube, window)
    pictured_pixels, _ = on_lattice(window, lattice_step(cube.grid))
    if not in_area:
        mapped.colours[:] = pick_bands(cube, colour_bands(cube.bands)).read(window)[pictured_pixels]
        return mapped
    scored = classifier.score_window(cube, window)
    mapped.colours[:] = scored.colours[pictured_pixels]
    decision = decide_pixels(scored.scores, scored.novel, classifier.legend)
    mapped = replace(mapped, ids=decision.ids, novel=decision.novel, margins=decision.margins)
    if with_gap_codes:
        mapped = replace(mapped, gap_codes=encode_gaps(scored.scores, decision.winners))
    calibration = classifier.calibration_on(cube)
    return with_confidence(mapped, calibration) if calibration else mapped


def summarise_map(mapped: MappedWindow, legend: Legend, seed: int) -> MapSummary:
    """Collect what the accuracy estimate needs of a map that still has its margins.

    That is a random sample of its pixels, the size of each class, the histogram of the margins, and what cleaning did.
    """
    assert mapped.margins is not None
    pixels_by_margin = np.zeros(len(_ALL_MARGINS), np.int64)
    for rows in chunks(len(mapped.ids), TILE):
        margin_indices = mapped.margins[rows].view(np.uint16)[mapped.ids[rows] > 0]
        pixels_by_margin += np.bincount(margin_indices, minlength=len(_ALL_MARGINS))
    occurs = pixels_by_margin > 0
    class_ids = [entry.id for entry in legend]
    return MapSummary(
        _random_mapped_positions(mapped.ids, int(pixels_by_margin.sum()), seed),
        pixels_by_id(mapped.ids, max(class_ids) + 1)[class_ids],
        _ALL_MARGINS[occurs],
        pixels_by_margin[occurs],
        cleaning_effect(mapped, legend),
    )


def finished(mapped: MappedWindow, classifier: Classifier, probabilities: bool) -> MappedWindow:
    """Give a scene's map its confidence and any probabilities, once the classifier that made it is calibrated."""
    calibration = classifier.calibration
    return with_probabilities(with_confidence(mapped, calibration), classifier.legend, calibration, probabilities)


def with_confidence(mapped: MappedWindow, calibration: Calibration | None) -> MappedWindow:
    """Fill in a map's confidence from its margins, in place, and return the map without the margins."""
    assert mapped.margins is not None
    if calibration:
        percent_by_margin = calibration.percent(_ALL_MARGINS)
        for rows in chunks(len(mapped.ids), TILE):
            percent = percent_by_margin[mapped.margins[rows].view(np.uint16)]
            np.copyto(mapped.confidence[rows], percent, where=mapped.ids[rows] > 0)
    return replace(mapped, margins=None)


def check_tile(asked: int | None) -> None:
    if asked is not None and asked < 1:
        raise InputError(f"The tile size must be at least 1 pixel, not {asked}.")


def read_tiles(cube: Cube, tile: int | None, step: str) -> Iterator[tuple[Window, Array]]:
    """Yield each tile's window and values in order, and report the progress under the name ``step``.

    Only as many tiles as there are threads are read, and held in memory, at once.
    """
    side = tile or TILE
    windows = cube.grid.window.tiles(side, side)
    for batch in chunks(len(windows), thread_budget()):
        report_progress(step, batch.start, len(windows))
        yield from zip(windows[batch], each(cube.read, windows[batch]), strict=True)
    report_progress(step, len(windows), len(windows))


def _has_wide_halo(model: Model, cube: Cube) -> bool:
    halo = model.usual_reach(cube) if isinstance(model, VaryingReach) else model.reach
    return halo >= _WIDE_HALO


def _tile_windows(model: Model, cube: Cube, tile: int | None) -> list[Window]:
    """Cut a cube into tiles. By default they are of one size, so that no sliver is left over that is mostly halo."""
    if tile:
        return cube.grid.window.tiles(tile, tile)
    longest_side = _TILE_SIDE_WITH_WIDE_HALO if _has_wide_halo(model, cube) else _TILE_SIDE

    def even_side(length: int) -> int:
        tile_count = math.ceil(length / longest_side)
        return math.ceil(length / tile_count)

    return cube.grid.window.tiles(even_side(cube.grid.rows), even_side(cube.grid.columns))


def _blank_map(legend: Legend, cube: Cube, window: Window) -> MappedWindow:
    """Return a map that is nodata throughout. Its colours are yet to be filled in."""
    _, picture = on_lattice(window, lattice_step(cube.grid))
    return MappedWindow(
        window,
        ids=np.zeros(window.shape, _id_type(legend)),
        confidence=np.full(window.shape, NO_CONFIDENCE, np.uint8),
        novel=np.full(window.shape, NO_CONFIDENCE, np.uint8),
        colours=np.empty((*picture.shape, 3), np.float32),
    )


def _id_type(legend: Legend) -> np.dtype[np.unsignedinteger]:
    """Return the smallest integer type that holds every class id."""
    return np.min_scalar_type(max(entry.id for entry in legend))


def _paste(tile: MappedWindow, scene: MappedWindow, area: Array | None, picture_step: int) -> None:
    """Copy a tile's map into the scene's. Pixels outside the ``area`` stay nodata."""
    here = tile.window.slices
    inside = True if area is None else area[here]
    np.copyto(scene.ids[here], tile.ids, where=inside)
    np.copyto(scene.confidence[here], tile.confidence, where=inside)
    np.copyto(scene.novel[here], tile.novel, where=inside)
    if scene.margins is not None and tile.margins is not None:
        scene.margins[here] = tile.margins
    if scene.gap_codes is not None and tile.gap_codes is not None:
        scene.gap_codes[here] = tile.gap_codes
    _, in_picture = on_lattice(tile.window, picture_step)
    scene.colours[in_picture.slices] = tile.colours


def _random_mapped_positions(ids: Array, mapped_pixels: int, seed: int) -> Array:
    """Draw the rows and columns, (n, 2), of some pixels that are not nodata. A large map is thinned out first."""
    step = max(1, int(np.sqrt(mapped_pixels / (_CANDIDATES_PER_SUMMARY_PIXEL * _SUMMARY_PIXELS))))
    candidates = np.argwhere(ids[::step, ::step]) * step
    if not len(candidates):
        candidates = np.argwhere(ids)
    return np.random.default_rng(seed).permutation(candidates)[:_SUMMARY_PIXELS]
