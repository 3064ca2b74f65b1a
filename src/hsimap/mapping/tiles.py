"""A scene's class map and confidence, or its features, made one tile at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from hsimap.accuracy.calibration import Calibration
from hsimap.accuracy.estimate import MapSummary
from hsimap.core.arrays import Array, chunks
from hsimap.core.cube import Cube, has_data, pick_bands
from hsimap.core.errors import InputError
from hsimap.core.grid import TILE, Window
from hsimap.core.labels import Legend
from hsimap.core.lattice import colour_bands, lattice_step, on_lattice
from hsimap.core.model import VaryingReach
from hsimap.core.parallel import each, report_progress, thread_budget
from hsimap.core.scores import NO_CONFIDENCE, decide
from hsimap.mapping.cleaning import least_pixels
from hsimap.mapping.finishing import cleaned, cleaning_effect, with_probabilities
from hsimap.mapping.hectares import pixels_by_id
from hsimap.mapping.mapped_window import MappedWindow, shortfall_store, shortfalls_of
from hsimap.model.classifier import Classifier

# Larger tiles waste less on wide halos, and smaller ones touch less fresh memory.
_SIDE, _SIDE_WITH_WIDE_HALO, _WIDE_HALO, _TILES_AT_ONCE = 400, 600, 40, 2
_SUMMARY_PIXELS = 1500
# Every float16 from 0 up, in the order of its bits.
_LARGEST_MARGIN = np.finfo(np.float16).max
_ALL_MARGINS = np.arange(_LARGEST_MARGIN.view(np.uint16) + 1, dtype=np.uint16).view(np.float16)


#: Given the last arguments of `map_window` for each tile, it hands each one's map to a function, in any order.
TileRunner = Callable[[Sequence[tuple[Window, bool, bool]], Callable[[MappedWindow], None]], None]


def map_window(
    classifier: Classifier, cube: Cube, window: Window, wanted: bool = True, with_shortfalls: bool = False
) -> MappedWindow:
    """What a thread, or a worker of a cluster, runs. A window that is not ``wanted`` gives only its picture."""
    mapped, shown = _unmapped(classifier, cube, window), on_lattice(window, lattice_step(cube.grid))[0]
    if not wanted:
        mapped.colours[:] = pick_bands(cube, colour_bands(cube.bands)).read(window)[shown]
        return mapped
    scored = classifier.score_window(cube, window)
    (winners, margins), valid = decide(scored.scores), has_data(scored.scores)
    np.copyto(mapped.ids, np.array([entry.id for entry in classifier.legend], mapped.ids.dtype)[winners], where=valid)
    np.copyto(mapped.novel, scored.novel, where=valid)
    mapped.colours[:] = scored.colours[shown]
    rounded = np.where(valid, margins.clip(max=_LARGEST_MARGIN), 0).astype(np.float16)
    shortfalls = shortfalls_of(scored.scores, winners) if with_shortfalls else None
    mapped, calibration = replace(mapped, margins=rounded, shortfalls=shortfalls), classifier.calibration_on(cube)
    return with_confidence(mapped, calibration) if calibration else mapped


def with_confidence(mapped: MappedWindow, calibration: Calibration | None) -> MappedWindow:
    assert mapped.margins is not None
    if calibration:
        percent = calibration.percent(_ALL_MARGINS)
        for rows in chunks(len(mapped.ids), TILE):
            np.copyto(
                mapped.confidence[rows], percent[mapped.margins[rows].view(np.uint16)], where=mapped.ids[rows] > 0
            )
    return replace(mapped, margins=None)


def summarise_map(mapped: MappedWindow, legend: Legend, seed: int) -> MapSummary:
    """Of a map that still has its margins."""
    assert mapped.margins is not None
    ids, margin_pixels = [entry.id for entry in legend], np.zeros(len(_ALL_MARGINS), np.int64)
    for rows in chunks(len(mapped.ids), TILE):
        margin_pixels += np.bincount(
            mapped.margins[rows].view(np.uint16)[mapped.ids[rows] > 0], minlength=len(_ALL_MARGINS)
        )
    step = max(1, int(np.sqrt(margin_pixels.sum() / (50 * _SUMMARY_PIXELS))))
    candidates = np.argwhere(mapped.ids[::step, ::step]) * step
    positions = np.random.default_rng(seed).permutation(candidates if len(candidates) else np.argwhere(mapped.ids))
    found = margin_pixels > 0
    return MapSummary(
        positions[:_SUMMARY_PIXELS],
        pixels_by_id(mapped.ids, max(ids) + 1)[ids],
        _ALL_MARGINS[found],
        margin_pixels[found],
        cleaning_effect(mapped, legend),
    )


def map_scene(
    classifier: Classifier,
    cube: Cube,
    tile: int | None,
    area: Array | None = None,
    runner: TileRunner | None = None,
    probabilities: bool = False,
) -> MappedWindow:
    """Only what this returns is ever held whole. Outside ``area`` the map is nodata, but the model sees the pixels.

    The map of a classifier that is yet to be calibrated is left for `finished`.
    """
    least = least_pixels(classifier.min_area, cube.grid)
    scene, step = _unmapped(classifier, cube, cube.grid.window), lattice_step(cube.grid)
    if not classifier.calibration:
        scene = replace(scene, margins=np.zeros(cube.grid.shape, np.float16))
    if with_shortfalls := probabilities or least > 1:
        scene = replace(scene, shortfalls=shortfall_store(cube.grid.shape, len(classifier.legend)))

    def keep(done: MappedWindow) -> None:
        here, inside = done.window.slices, True if area is None else area[done.window.slices]
        np.copyto(scene.ids[here], done.ids, where=inside)
        np.copyto(scene.confidence[here], done.confidence, where=inside)
        np.copyto(scene.novel[here], done.novel, where=inside)
        if scene.margins is not None and done.margins is not None:
            scene.margins[here] = done.margins
        if scene.shortfalls is not None and done.shortfalls is not None:
            scene.shortfalls[here] = done.shortfalls
        scene.colours[on_lattice(done.window, step)[1].slices] = done.colours

    # Tiles of one size, so that none is left over that is mostly halo.
    model = classifier.model
    halo = model.usual_reach(cube) if isinstance(model, VaryingReach) else model.reach
    side = _SIDE if halo < _WIDE_HALO else _SIDE_WITH_WIDE_HALO
    sides = (tile or -(-length // -(-length // side)) for length in cube.grid.shape)
    work = [
        (window, area is None or bool(area[window.slices].any()), with_shortfalls)
        for window in cube.grid.window.tiles(*sides)
    ]
    if runner:
        runner(work, keep)
    else:
        each(lambda item: keep(map_window(classifier, cube, *item)), work, "Mapping", at_most=_TILES_AT_ONCE)
    if not scene.ids.any():
        raise InputError(f"{cube.name} is nodata throughout the area. Check that both belong together.")
    scene = cleaned(scene, classifier.legend, least)
    if not classifier.calibration:
        return scene
    return with_probabilities(scene, classifier.legend, classifier.calibration_on(cube), probabilities)


def finished(mapped: MappedWindow, classifier: Classifier, probabilities: bool) -> MappedWindow:
    """A scene's map, once the classifier that made it has been calibrated."""
    calibration = classifier.calibration
    return with_probabilities(with_confidence(mapped, calibration), classifier.legend, calibration, probabilities)


def _unmapped(classifier: Classifier, cube: Cube, window: Window) -> MappedWindow:
    return MappedWindow(
        window,
        ids=np.zeros(window.shape, np.min_scalar_type(max(entry.id for entry in classifier.legend))),
        confidence=np.full(window.shape, NO_CONFIDENCE, np.uint8),
        novel=np.full(window.shape, NO_CONFIDENCE, np.uint8),
        colours=np.empty((*on_lattice(window, lattice_step(cube.grid))[1].shape, 3), np.float32),
    )


def check_tile(asked: int | None) -> None:
    if asked is not None and asked < 1:
        raise InputError(f"The tile size must be at least 1 pixel, not {asked}.")


def read_tiles(cube: Cube, tile: int | None, step: str) -> Iterator[tuple[Window, Array]]:
    """Every tile in order. Only as many as there are threads are read, and held, at once."""
    windows = cube.grid.window.tiles(tile or TILE, tile or TILE)
    for batch in chunks(len(windows), thread_budget()):
        report_progress(step, batch.start, len(windows))
        yield from zip(windows[batch], each(cube.read, windows[batch]), strict=True)
    report_progress(step, len(windows), len(windows))
