"""``forest``: a random forest on single spectra, the usual choice in GIS tools."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import ClassVar

import numpy as np

from hsimap._simd.lanes import LANES, item, load, padded, store, whole_lanes
from hsimap.core.arrays import Array
from hsimap.core.compiling import compiled
from hsimap.core.cube import Cube, DerivedCube, read_pixels
from hsimap.core.grid import Window
from hsimap.core.groups import thin
from hsimap.core.model import Run, State
from hsimap.core.scene_sample import SceneSample
from hsimap.core.settings import number
from hsimap.methods.common import in_blocks


@dataclass(frozen=True)
class Forest:
    """The number of ``trees``, and of training pixels beyond which those are thinned."""

    name: ClassVar[str] = "forest"
    about: ClassVar[str] = "a random forest on single spectra"
    single_fold: ClassVar[bool] = False
    whole_scene: ClassVar[bool] = False

    trees: int = number(100, 1, 5000)
    max_pixels: int = number(20_000, 300, 1_000_000)

    def prepare(self, cube: Cube, sample: SceneSample, run: Run) -> "ForestLearner":
        return ForestLearner(self, run.seed)

    def from_state(self, state: State, device: str) -> "ForestModel":
        model = ForestModel(
            state.take("roots", np.int64, "trees"),
            state.take("children", np.int64, "nodes", 2),
            state.take("bands", np.int64, "nodes"),
            state.take("thresholds", np.float64, "nodes"),
            state.take("leaves", np.float32, "leaves", "classes"),
        )
        # The compiled walk checks nothing. Children after their parents also rule out loops.
        nodes = np.arange(len(model.children))
        forward = (model.children > nodes[:, None]) & (model.children < len(nodes))
        is_leaf = (model.children[:, 0] < 0) & (~model.children[:, 0] < len(model.leaves))
        in_range = (model.bands >= 0) & (model.bands < state.sizes["bands"])
        if not ((is_leaf | forward.all(axis=1) & in_range).all() and np.isin(model.roots, nodes).all()):
            raise ValueError("its trees point outside themselves")
        return model


@dataclass(frozen=True)
class ForestLearner:
    settings: Forest
    seed: int

    def gather(self, cube: Cube, positions: Array) -> Array:
        return read_pixels(cube, positions)

    def fit(self, features: Array, classes: Array, groups: Array) -> "ForestModel":
        from sklearn.ensemble import RandomForestClassifier  # takes a second to load, and only fitting needs it

        chosen = thin(classes, groups, self.settings.max_pixels, np.random.default_rng(self.seed))
        forest = RandomForestClassifier(self.settings.trees, random_state=self.seed)
        trees = [tree.tree_ for tree in forest.fit(features[chosen], classes[chosen]).estimators_]
        sizes = [tree.node_count for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]], dtype=np.int64)
        children = np.concatenate([np.c_[tree.children_left, tree.children_right] for tree in trees])
        is_leaf = children[:, 0] < 0
        children = children + np.repeat(roots, sizes)[:, None]
        values = np.concatenate([tree.value[tree.children_left < 0, 0] for tree in trees])
        leaves, leaf_numbers = np.unique(values.astype(np.float32), axis=0, return_inverse=True)
        children[is_leaf] = ~leaf_numbers.reshape(-1, 1)
        bands = np.concatenate([tree.feature for tree in trees]).astype(np.int64)
        return ForestModel(roots, children, bands, np.concatenate([tree.threshold for tree in trees]), leaves)


@dataclass(frozen=True)
class ForestModel:
    """All trees in one table of nodes. A leaf's children are −1 − its row in ``leaves``."""

    roots: Array
    children: Array
    bands: Array
    thresholds: Array
    leaves: Array
    reach: ClassVar[float] = 0

    @cached_property
    def _tables(self) -> tuple[Array, Array, Array, Array]:
        """For `_add_votes`. Only forks are nodes, each with its two children and its band, and all is in 32 bits."""
        is_fork = self.children[:, 0] >= 0
        numbers = np.where(is_fork, is_fork.cumsum() - 1, self.children[:, 0]).astype(np.int32)
        forks = np.c_[numbers[self.children[is_fork]], self.bands[is_fork]].astype(np.int32, order="C")
        # Rounded down, a threshold has the same float32 values above it.
        exact = self.thresholds[is_fork]
        rounded = exact.astype(np.float32)
        thresholds = np.where(rounded > exact, np.nextafter(rounded, np.float32(-np.inf)), rounded)
        return numbers[self.roots], forks, thresholds, padded(self.leaves)

    def score(self, features: Array) -> Array:
        classes = self.leaves.shape[1]

        def shares(spectra: Array) -> Array:
            votes = np.zeros((len(spectra), whole_lanes(classes)), np.float32)
            _add_votes(np.ascontiguousarray(spectra, np.float32), *self._tables, votes)
            return votes[:, :classes] / len(self.roots)

        return in_blocks(shares, features, classes)

    def score_window(self, cube: Cube, window: Window) -> Array:
        return DerivedCube(cube, self.score, self.leaves.shape[1]).read(window)

    def state(self) -> dict[str, Array]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


@compiled()
def _add_votes(spectra: Array, roots: Array, forks: Array, thresholds: Array, leaves: Array, votes: Array) -> None:
    """All pixels go down a tree together, a level at a time.

    No branch depends on a spectrum, so the processor has nothing to guess, and works on many pixels at once.
    """
    nodes, walking = np.empty(len(spectra), np.int32), np.empty(len(spectra), np.uint32)
    for root in roots:
        for pixel in range(len(spectra)):
            nodes[pixel], walking[pixel] = root, pixel
        count = len(spectra) if root >= 0 else 0
        while count:
            remaining = 0
            for turn in range(count):
                walker = walking[turn]
                node = item(nodes, (walker,))
                is_above = item(spectra, (walker, item(forks, (node, 2)))) > item(thresholds, (node,))
                nodes[walker] = child = item(forks, (node, is_above))
                walking[np.uint64(remaining)] = walker
                remaining += child >= 0
            count = remaining
        for first in range(0, votes.shape[1], LANES):
            for pixel in range(len(spectra)):
                store(votes, (pixel, first), load(votes, (pixel, first)) + load(leaves, (~nodes[pixel], first)))
