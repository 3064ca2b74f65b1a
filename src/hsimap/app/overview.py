"""The features of pixels on a lattice over the whole scene, from which each new fit maps it at once.

In a small scene those are all its pixels. A large one is read block by block, in a random order, so that the blocks
that have been read are a sample of it.
"""

import math
from dataclasses import dataclass

import numpy as np

from hsimap.app.scene.reading import read_lattice
from hsimap.core.arrays import Array
from hsimap.core.cube import DerivedCube, has_data
from hsimap.core.grid import TILE
from hsimap.core.lattice import colour_bands, on_lattice
from hsimap.core.parallel import each
from hsimap.core.scores import NO_CONFIDENCE, decide
from hsimap.mapping.mapped_window import MappedWindow
from hsimap.model.classifier import Classifier
from hsimap.model.novelty import principal_components
from hsimap.model.over_parts import ModelOverParts, Observations
from hsimap.model.prepared_scene import PreparedScene

_MOST_PIXELS = 90_000  # 70 MB of features
_BLOCKS_FOR_AN_ESTIMATE = 9


@dataclass(frozen=True)
class _Block:
    """The valid pixels of a block: their ``cells`` on the lattice, and all that a fit needs of them."""

    cells: tuple[Array, ...]
    features: Observations
    components: Array


class Overview:
    """Only one thread may call `read_block`. Any may map what has been read."""

    def __init__(self, scene: PreparedScene) -> None:
        self._scene, whole = scene, scene.cube.grid.window
        self.step = math.ceil(math.sqrt(math.prod(whole.shape) / _MOST_PIXELS))
        self.window = on_lattice(whole, self.step)[1]
        windows = [window for window in whole.tiles(TILE, TILE) if min(on_lattice(window, self.step)[1].shape)]
        self._windows = [windows[index] for index in np.random.default_rng(scene.seed).permutation(len(windows))]
        self._blocks, self._windows_read = list[_Block](), 0
        self.colours = np.full((*self.window.shape, 3), np.nan, np.float32)
        project, shown = principal_components(scene.sample, scene.cube.reduced), colour_bands(scene.cube.bands)
        self._summarised = DerivedCube(
            scene.spectra, lambda spectra: np.hstack([spectra[:, shown], project(spectra)]), 3 + project.size
        )

    @property
    def share_read(self) -> float:
        return self._windows_read / len(self._windows)

    @property
    def stands_for_the_scene(self) -> bool:
        return self.share_read == 1 or len(self._blocks) >= _BLOCKS_FOR_AN_ESTIMATE

    def read_block(self) -> None:
        window = self._windows[self._windows_read]
        values, place = read_lattice(self._summarised, window, self.step), on_lattice(window, self.step)[1]
        self.colours[place.slices] = values[..., :3]
        if len(cells := place.positions()[has_data(values)]):
            features = self._scene.learner.gather(self._scene.seen, cells * self.step)
            self._blocks.append(_Block(tuple(cells.T), features, values[has_data(values)][:, 3:].copy()))
        self._windows_read += 1

    def empty_map(self) -> MappedWindow:
        return MappedWindow(
            self.window,
            ids=np.zeros(self.window.shape, np.uint16),
            confidence=np.full(self.window.shape, NO_CONFIDENCE, np.uint8),
            novel=np.full(self.window.shape, NO_CONFIDENCE, np.uint8),
            colours=self.colours,
            margins=np.zeros(self.window.shape, np.float16),
        )

    def fill_in(self, mapped: MappedWindow, classifier: Classifier, done: int) -> int:
        """Map the blocks after the first ``done``. Returns how many are done then."""
        ids, blocks = np.array([entry.id for entry in classifier.legend]), self._blocks[done:]

        def fill(block: _Block) -> None:
            assert mapped.margins is not None
            winners, margins = decide(ModelOverParts(classifier.model).score(block.features))
            mapped.margins[block.cells], mapped.ids[block.cells] = margins, ids[winners]
            if classifier.novelty:
                mapped.novel[block.cells] = classifier.novelty.of_components(block.components)

        each(fill, blocks)
        return done + len(blocks)
