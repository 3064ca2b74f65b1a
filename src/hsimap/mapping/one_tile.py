"""All that is made of one tile, from one reading of it. This is what a thread, or a worker of a cluster, runs."""

from dataclasses import dataclass

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.cube import Cube, has_data
from hsimap.core.grid import Window
from hsimap.core.lattice import colour_bands, lattice_step, on_lattice
from hsimap.core.mosaic import Line, lines_within
from hsimap.core.results import NO_CONFIDENCE, Classifier, decide


@dataclass(frozen=True)
class Tile:
    """``places`` count the legend's classes from 1, with 0 for nodata. ``colours`` are on the pictures' lattice."""

    window: Window
    places: Array
    confidence: Array
    unlike: Array
    colours: Array


def map_tile(classifier: Classifier, cube: Cube, window: Window, wanted: bool = True) -> Tile:
    """A tile that is not ``wanted`` gives only its picture. Where lines overlap, the more confident one is mapped."""
    whole_scene = np.isinf(classifier.model.reach)
    parts = [(Line(cube, cube.grid.window), window)] if whole_scene else lines_within(cube, window)
    places, leads = np.zeros(window.shape, np.uint8), np.full(window.shape, -1, np.float32)
    unlike = np.full(window.shape, NO_CONFIDENCE, np.uint8)
    colours = np.full((*window.shape, 3), np.nan, np.float32)
    for line, part in parts:
        watched, here = _Watched(line.cube, part.within(line.place), classifier), part.within(window).slices
        scores = classifier.model.score_window(classifier.view(watched), watched.window) if wanted else None
        watched.finish()
        np.copyto(colours[here], watched.colours, where=np.isnan(colours[here]))
        if scores is not None:
            winners, lead = (own.reshape(part.shape) for own in decide(scores.reshape(-1, scores.shape[2])))
            better = has_data(scores) & (lead > leads[here])
            for target, values in (places, winners + 1), (leads, lead), (unlike, watched.unlike):
                np.copyto(target[here], values, "unsafe", better)
    confidence = np.full(window.shape, NO_CONFIDENCE, np.uint8)
    if classifier.calibration:
        confidence[places > 0] = np.rint(100 * classifier.calibration(leads[places > 0]))
    return Tile(window, places, confidence, unlike, colours[on_lattice(window, lattice_step(cube.grid))[0]].copy())


class _Watched(Cube):
    """Takes a window's colours, and what in it is unlike the labels, from whatever a model happens to read."""

    def __init__(self, source: Cube, window: Window, classifier: Classifier) -> None:
        self.name, self.grid, self.bands, self.notes = source.name, source.grid, source.bands, source.notes
        self.source, self.window, self.classifier = source, window, classifier
        self.colours = np.empty((*window.shape, 3), np.float32)
        self.unlike = np.full(window.shape, NO_CONFIDENCE, np.uint8)
        self._seen, self._colour_bands = np.zeros(window.shape, bool), colour_bands(source.bands)

    def read(self, window: Window | None = None) -> Array:
        window = window or self.grid.window
        values = self.source.read(window)
        if (part := window.overlap(self.window)) and not self._seen[here := part.within(self.window).slices].all():
            rows, columns = part.within(window).slices
            self.colours[here], self._seen[here] = values[rows, columns, self._colour_bands], True
            if self.classifier.novelty:  # on whole rows, which need no copy
                self.unlike[here] = self.classifier.unlike(values[rows])[:, columns]
        return values

    def finish(self) -> None:
        """Read what the model did not."""
        for strip in self.strips(self.window):
            if not self._seen[strip.within(self.window).slices].all():
                self.read(strip)
