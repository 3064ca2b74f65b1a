"""``mdgcn``: a graph network on the superpixels of one whole scene."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.cube import Cube
from hsimap.core.errors import InputError
from hsimap.core.grid import Window
from hsimap.core.model import Run, State
from hsimap.core.scene_sample import SceneSample
from hsimap.core.settings import Recipe, number
from hsimap.methods.networks import require_nets
from hsimap.methods.scene_mark import require_scene, scene_fingerprint

if TYPE_CHECKING:
    from hsimap.methods.networks.fitting import Trainer
    from hsimap.methods.networks.superpixels import Superpixels

MAX_VALUES = 200_000_000


@dataclass(frozen=True)
class Mdgcn:
    name: ClassVar[str] = "mdgcn"
    about: ClassVar[str] = "the graph network MDGCN (Wan et al. 2020)"
    single_fold: ClassVar[bool] = True
    whole_scene: ClassVar[bool] = True
    faster: ClassVar[str] = "sdln-lite"

    superpixels: int = number(1500, 4, 5000)
    steps: int = number(5000, 1, 1_000_000)
    rate: float = number(0.0005, 1e-6, 1.0)

    def prepare(self, cube: Cube, sample: SceneSample, run: Run) -> MdgcnLearner:
        require_nets()
        from hsimap.methods.networks.fitting import Trainer
        from hsimap.methods.networks.superpixels import Superpixels

        if (values := np.prod(cube.shape, dtype=np.int64)) > MAX_VALUES:
            raise InputError(
                f"mdgcn holds the whole scene in memory, and {cube.name} has {values:,} values (pixels × bands) "
                f"where the limit is {MAX_VALUES:,}. Crop the scene, or use context or sdln-lite."
            )
        return MdgcnLearner(
            self, Trainer(self, run), Superpixels.of(cube, sample, self.superpixels), scene_fingerprint(cube)
        )

    def from_state(self, state: State, device: str) -> MdgcnModel:
        nodes, scores = (
            state.take("nodes", np.int32, "rows", "columns"),
            state.take("scores", np.float32, "n", "classes"),
        )
        mark = state.take("scene", np.float64, "marks")
        if nodes.min() < -1 or nodes.max() >= len(scores) or tuple(mark[:2]) != nodes.shape:
            raise ValueError("its superpixels are malformed")
        return MdgcnModel(mark, nodes, scores)


@dataclass(frozen=True)
class MdgcnLearner:
    method: Mdgcn
    trainer: Trainer
    scene: Superpixels
    mark: Array

    def gather(self, cube: Cube, positions: Array) -> Array:
        return self.scene.nodes[tuple(positions.T)]

    def fit(self, features: Array, classes: Array, groups: Array) -> MdgcnModel:
        import torch

        from hsimap.nets import MDGCN
        from hsimap.nets.sharing import budgeted_threads, turn_on

        votes = np.zeros((len(self.scene.features), classes.max() + 1), np.int64)
        np.add.at(votes, (features, classes), 1)
        known = np.flatnonzero(votes.any(axis=1))
        majority = votes[known].argmax(axis=1)
        arrays = self.scene.features, self.scene.graphs, known, majority
        with turn_on(self.trainer.device):
            spectra, graphs, rows, targets = (torch.tensor(array, device=self.trainer.device) for array in arrays)
        network = self.trainer.train(
            lambda: MDGCN(spectra.shape[1], votes.shape[1]),
            lambda network, _: torch.nn.functional.cross_entropy(network(spectra, graphs)[rows], targets),
            Recipe(self.method.steps, lambda _: self.method.rate),
            len(classes),
            self.scene.nodes.tobytes() + self.scene.features.tobytes() + votes.tobytes(),
        )
        with budgeted_threads(), turn_on(self.trainer.device):
            scores = network(spectra, graphs).softmax(dim=1).cpu().numpy()
        scores[known] = np.eye(votes.shape[1])[majority]  # training nodes keep their label
        return MdgcnModel(self.mark, self.scene.nodes, scores)


@dataclass(frozen=True)
class MdgcnModel:
    """The network has done its work: what is left is each node's scores."""

    scene: Array
    nodes: Array
    scores: Array
    reach: ClassVar[float] = np.inf

    def score(self, features: Array) -> Array:
        return np.where(features[..., None] < 0, np.float32("nan"), self.scores[features])

    def score_window(self, cube: Cube, window: Window) -> Array:
        require_scene(cube, self.scene, Mdgcn.name)
        return self.score(self.nodes[window.slices])

    def state(self) -> dict[str, Array]:
        return dict(vars(self))
