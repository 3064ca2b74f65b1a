"""``forest``: a random forest on single spectra, the usual choice in GIS tools.

scikit-learn grows the trees. They are then copied into plain arrays, which can be stored without pickling and are
walked by a compiled loop of our own. A pixel's score for a class is the mean of that class's share in its leaves.
"""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, ClassVar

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
from hsimap.methods.blocks import score_in_blocks


@dataclass(frozen=True)
class Forest:
    """A forest of so many ``trees``. If there are more than ``max_pixels`` training pixels, they are thinned."""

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
        # The compiled walk checks no index. That children come after their parents also rules out loops.
        nodes = np.arange(len(model.children))
        children_follow = ((model.children > nodes[:, None]) & (model.children < len(nodes))).all(axis=1)
        band_exists = (model.bands >= 0) & (model.bands < state.sizes["bands"])
        is_valid_split = children_follow & band_exists
        is_valid_leaf = (model.children[:, 0] < 0) & (~model.children[:, 0] < len(model.leaves))
        if not ((is_valid_split | is_valid_leaf).all() and np.isin(model.roots, nodes).all()):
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
        forest.fit(features[chosen], classes[chosen])
        return ForestModel.of_trees([estimator.tree_ for estimator in forest.estimators_])


@dataclass(frozen=True)
class ForestModel:
    """All the trees of a forest, in one table of nodes.

    Attributes
    ----------
    roots
        The first node of each tree.
    children
        Each node's left and right child, (nodes, 2). A leaf has ``~row`` in both places, that is −1 − row, where
        ``row`` is its row in ``leaves``.
    bands, thresholds
        Each node's test. A spectrum goes to the right child if its value in that band is above the threshold.
    leaves
        The classes' shares in each distinct leaf, (leaves, classes).
    """

    roots: Array
    children: Array
    bands: Array
    thresholds: Array
    leaves: Array
    reach: ClassVar[float] = 0

    @classmethod
    def of_trees(cls, trees: list[Any]) -> "ForestModel":
        """Join scikit-learn's trees, each of which numbers its nodes from 0 and gives a leaf the children −1."""
        node_counts = [tree.node_count for tree in trees]
        roots = np.cumsum([0, *node_counts[:-1]], dtype=np.int64)
        children = np.concatenate([np.c_[tree.children_left, tree.children_right] for tree in trees])
        is_leaf = children[:, 0] < 0
        children = children + np.repeat(roots, node_counts)[:, None]
        leaf_shares = np.concatenate([tree.value[tree.children_left < 0, 0] for tree in trees])
        leaves, leaf_rows = np.unique(leaf_shares.astype(np.float32), axis=0, return_inverse=True)
        children[is_leaf] = ~leaf_rows.reshape(-1, 1)
        bands = np.concatenate([tree.feature for tree in trees]).astype(np.int64)
        thresholds = np.concatenate([tree.threshold for tree in trees])
        return cls(roots, children, bands, thresholds, leaves)

    @cached_property
    def _compact_tables(self) -> tuple[Array, Array, Array, Array]:
        """The roots, splits, thresholds and leaves in the form that `_add_votes` takes, which is all in 32 bits."""
        is_split = self.children[:, 0] >= 0
        new_numbers = np.where(is_split, is_split.cumsum() - 1, self.children[:, 0]).astype(np.int32)
        splits = np.c_[new_numbers[self.children[is_split]], self.bands[is_split]].astype(np.int32, order="C")
        thresholds = _float32_rounded_down(self.thresholds[is_split])
        return new_numbers[self.roots], splits, thresholds, padded(self.leaves)

    def score(self, features: Array) -> Array:
        class_count = self.leaves.shape[1]

        def mean_votes(spectra: Array) -> Array:
            votes = np.zeros((len(spectra), whole_lanes(class_count)), np.float32)
            _add_votes(np.ascontiguousarray(spectra, np.float32), *self._compact_tables, votes)
            return votes[:, :class_count] / len(self.roots)

        return score_in_blocks(mean_votes, features, class_count)

    def score_window(self, cube: Cube, window: Window) -> Array:
        return DerivedCube(cube, self.score, self.leaves.shape[1]).read(window)

    def state(self) -> dict[str, Array]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


def _float32_rounded_down(thresholds: Array) -> Array:
    """A threshold that is rounded down has the very same float32 values above it as the exact one."""
    rounded = thresholds.astype(np.float32)
    return np.where(rounded > thresholds, np.nextafter(rounded, np.float32(-np.inf)), rounded)


@compiled()
def _add_votes(spectra: Array, roots: Array, splits: Array, thresholds: Array, leaves: Array, votes: Array) -> None:
    """Walk (n, bands) spectra down each tree, and add the shares in the leaves that they reach to ``votes``.

    A row of ``splits`` holds a node's left child, right child and band. A node from 0 up is a row of ``splits``, and a
    negative one is ``~row`` of ``leaves``.

    All pixels go down a tree together, a level at a time. No branch of the code depends on a spectrum, so the processor
    has nothing to predict, and works on many pixels at once.
    """
    nodes = np.empty(len(spectra), np.int32)  # where each pixel is
    walking = np.empty(len(spectra), np.uint32)  # begins with the pixels that have not reached a leaf
    for root in roots:
        for pixel in range(len(spectra)):
            nodes[pixel] = root
            walking[pixel] = pixel
        walking_count = len(spectra) if root >= 0 else 0
        while walking_count:
            remaining = 0
            for index in range(walking_count):
                walker = walking[index]
                node = item(nodes, (walker,))
                band = item(splits, (node, 2))
                is_above = item(spectra, (walker, band)) > item(thresholds, (node,))
                child = item(splits, (node, is_above))
                nodes[walker] = child
                walking[np.uint64(remaining)] = walker  # overwritten by the next pixel, if this one is at a leaf
                remaining += child >= 0
            walking_count = remaining
        for first in range(0, votes.shape[1], LANES):
            for pixel in range(len(spectra)):
                store(votes, (pixel, first), load(votes, (pixel, first)) + load(leaves, (~nodes[pixel], first)))
