"""The overview: a coarse map of the whole scene, which the app can redraw at once after every fit.

It covers a lattice of every so many rows and columns, which in a small scene is every pixel. The features of those
pixels are gathered once and kept, so a new classifier only has to score them. From the scores on, the overview is made
by the same code as the full map, and equals it at the lattice's pixels.

A large scene is read block by block in a random order, so that the blocks read so far are a sample of it. Until all
have been, the page shows the *sketch* in their place. That is a coarser overview with rough features, which come from
the lattice's own rows alone.
"""

import math
from copy import copy, deepcopy
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hsimap.app.scene.reading import read_lattice
from hsimap.core.arrays import Array
from hsimap.core.cube import Cube, DerivedCube, has_data
from hsimap.core.grid import TILE, Window
from hsimap.core.lattice import colour_bands, on_lattice
from hsimap.core.mosaic import Mosaic
from hsimap.core.parallel import each
from hsimap.core.scores import NO_CONFIDENCE
from hsimap.mapping.mapped_window import MappedWindow, encode_gaps
from hsimap.mapping.tiles import decide_pixels
from hsimap.methods.context.learner import ContextLearner
from hsimap.methods.context.sketch import SketchLearner
from hsimap.model.classifier import Classifier
from hsimap.model.novelty import principal_components
from hsimap.model.over_parts import LearnerOverParts, Observations, parts_seen_by
from hsimap.model.prepared_scene import PreparedScene
from hsimap.model.preprocessing import spectra_with_brightness

#: The most pixels on the lattice. Their features take 70 MB.
_MOST_PIXELS = 90_000
_BLOCKS_FOR_AN_ESTIMATE = 9
#: A scene whose lattice has a smaller step is read so quickly that it needs no sketch.
_LEAST_STEP_FOR_A_SKETCH = 3
#: The sketch has every so many rows and columns of the lattice.
SKETCH_COARSENING = 2


@dataclass(frozen=True)
class _Block:
    """What a classifier needs to map the valid lattice pixels of one block.

    Attributes
    ----------
    cells
        The pixels' rows and their columns on the lattice.
    observations
        Their features, with a row for each flight line that has data at a pixel.
    components
        For each of those rows, the spectrum on the scene's principal components, from which novelty is decided.
    """

    cells: tuple[Array, ...]
    observations: Observations
    components: Array


@dataclass(frozen=True)
class LatticeMap:
    """A map of the overview's first so many ``blocks``. Its ``pixels`` have margins, and are not yet cleaned."""

    pixels: MappedWindow
    blocks: int


class Overview:
    """The features of a scene's lattice pixels, as far as they have been read.

    Only one thread may call `read_block`. That changes no array in place, so any thread may map what has been read.

    Attributes
    ----------
    step
        The lattice has every so many rows and columns of the scene.
    window
        The whole lattice, counted in its own rows and columns.
    colours
        The three bands that pictures show, at each pixel of the lattice. They are NaN until it has been read.
    scene
        The scene whose learner gathers the features.
    sketch
        What stands in for the blocks that have not been read. None in a small scene, and once all have been.
    """

    def __init__(self, scene: PreparedScene, step: int, block_side: int) -> None:
        whole = scene.cube.grid.window
        self.step = step
        self.sketch: Overview | None = None
        self.window = self._on_lattice(whole)
        self.colours = np.full((*self.window.shape, 3), np.nan, np.float32)
        self.scene = scene
        self._colours_and_components = _colours_and_components(scene)
        windows = [window for window in whole.tiles(block_side, block_side) if min(self._on_lattice(window).shape) > 0]
        order = np.random.default_rng(scene.seed).permutation(len(windows))
        self._windows = [windows[index] for index in order]
        self._windows_read = 0
        self._blocks: tuple[_Block, ...] = ()  # a window that is all nodata gives no block

    @classmethod
    def of(cls, scene: PreparedScene) -> Self:
        """Begin a scene's overview. Only its sketch is read here, if it is large enough to have one."""
        shape = scene.cube.grid.shape
        step = math.ceil(math.sqrt(math.prod(shape) / _MOST_PIXELS))
        overview = cls(copy(scene), step, TILE)
        if step >= _LEAST_STEP_FOR_A_SKETCH:
            overview.sketch = cls(_with_rough_features(scene), step * SKETCH_COARSENING, block_side=max(shape))
            overview.sketch.read_block()
        return overview

    @property
    def share_read(self) -> float:
        return self._windows_read / len(self._windows)

    @property
    def is_representative(self) -> bool:
        """Whether enough of the scene has been read to estimate a map's accuracy from it."""
        return self.share_read == 1 or len(self._blocks) >= _BLOCKS_FOR_AN_ESTIMATE

    def read_block(self) -> None:
        """Read the next block of the scene, and gather the features of its lattice pixels."""
        window = self._windows[self._windows_read]
        on_the_lattice = self._on_lattice(window)
        values_by_part = self._read_parts(window)
        all_colours = self.colours.copy()
        colours = all_colours[on_the_lattice.slices]
        for values in values_by_part.values():  # the first part that has data gives the colours
            np.copyto(colours, values[..., :3], where=np.isnan(colours))
        self.colours = all_colours
        valid = has_data(colours)
        if valid.any():
            cells = on_the_lattice.positions()[valid]
            observations = self.scene.learner.gather(self.scene.preprocessed, cells * self.step)
            # The observations come part by part, so the components are put in that order too.
            components = [
                values[valid][observations.pixels[observations.parts == part], 3:]
                for part, values in values_by_part.items()
            ]
            self._blocks += (_Block(tuple(cells.T), observations, np.concatenate(components)),)
        self._windows_read += 1
        if self.share_read == 1:
            self.sketch = None

    def mapped(self, classifier: Classifier, earlier: LatticeMap | None) -> LatticeMap:
        """Map the blocks that have been read. Those of an ``earlier`` map by this classifier are not scored again."""
        blocks = self._blocks
        if earlier and earlier.blocks == len(blocks):
            return earlier
        mapped = replace(deepcopy(earlier.pixels) if earlier else self._empty_map(classifier), colours=self.colours)

        def fill(block: _Block) -> None:
            assert mapped.margins is not None
            scores, novel = classifier.score_observations(block.observations, block.components)
            decision = decide_pixels(scores, novel, classifier.legend)
            mapped.margins[block.cells] = decision.margins
            mapped.ids[block.cells] = decision.ids
            mapped.novel[block.cells] = decision.novel
            if mapped.gap_codes is not None:
                mapped.gap_codes[block.cells] = encode_gaps(scores, decision.winners)

        each(fill, blocks[earlier.blocks if earlier else 0 :])
        return LatticeMap(mapped, len(blocks))

    def _empty_map(self, classifier: Classifier) -> MappedWindow:
        shape = self.window.shape
        return MappedWindow(
            self.window,
            ids=np.zeros(shape, np.uint16),
            confidence=np.full(shape, NO_CONFIDENCE, np.uint8),
            novel=np.full(shape, NO_CONFIDENCE, np.uint8),
            colours=self.colours,
            margins=np.zeros(shape, np.float16),
            gap_codes=np.zeros((*shape, len(classifier.legend)), np.uint8) if classifier.min_area else None,
        )

    def _on_lattice(self, window: Window) -> Window:
        _, lattice_window = on_lattice(window, self.step)
        return lattice_window

    def _read_parts(self, window: Window) -> dict[int, Array]:
        """Read the colours and components at a window's lattice pixels, by the number of each part that overlaps it."""
        cube = self._colours_and_components
        values_by_part = {}
        for number, part in enumerate(cube.parts):
            if window.overlap(part.extent):
                part_on_whole_grid = Mosaic(cube.name, cube.grid, [part])
                values_by_part[number] = read_lattice(part_on_whole_grid, window, self.step)
        return values_by_part


def _with_rough_features(scene: PreparedScene) -> PreparedScene:
    """Return a copy, whose learner gathers rough features, of a scene that has not gathered any yet."""
    learner = scene.learner.learner
    assert isinstance(learner, ContextLearner)
    rough = copy(scene)
    rough.learner = LearnerOverParts(SketchLearner(**vars(learner)))
    return rough


def _colours_and_components(scene: PreparedScene) -> Cube:
    """Return a cube whose first three bands are the scene's colours, and whose others are its principal components."""
    bands = scene.cube.bands
    shown_bands = colour_bands(bands)
    project = principal_components(scene.sample, scene.cube.reduced)

    def summarise(spectra: Array) -> Array:
        components = project(spectra_with_brightness(spectra, bands, scene.pipeline.brightness))
        return np.hstack([spectra[:, shown_bands], components])

    cube = parts_seen_by(scene.pipeline.method, scene.cube)
    return cube.through(lambda part: DerivedCube(part, summarise, 3 + project.size))
