"""``mdgcn``: a graph network on the superpixels of one whole scene (Wan et al. 2020).

The scene is cut into superpixels, which are the nodes of the graphs. The network is trained on the nodes that hold
labels, and then classifies all the nodes at once. The model keeps only those scores, so it can map no other scene.
"""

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
from hsimap.methods.fingerprint import require_scene, scene_fingerprint
from hsimap.methods.networks import require_nets

if TYPE_CHECKING:
    from hsimap.methods.networks.fitting import Trainer
    from hsimap.methods.networks.superpixels import Superpixels

MAX_VALUES = 200_000_000  # pixels × bands: the whole scene is held in memory


@dataclass(frozen=True)
class Mdgcn:
    """It aims at so many ``superpixels``, and trains for so many ``steps`` of Adam at a constant learning ``rate``."""

    name: ClassVar[str] = "mdgcn"
    about: ClassVar[str] = "the graph network MDGCN (Wan et al. 2020)"
    single_fold: ClassVar[bool] = True
    whole_scene: ClassVar[bool] = True
    #: The method to suggest if training would take long.
    faster: ClassVar[str] = "sdln-lite"

    superpixels: int = number(1500, 4, 5000)
    steps: int = number(5000, 1, 1_000_000)
    rate: float = number(0.0005, 1e-6, 1.0)

    def prepare(self, cube: Cube, sample: SceneSample, run: Run) -> MdgcnLearner:
        require_nets()
        from hsimap.methods.networks.fitting import Trainer
        from hsimap.methods.networks.superpixels import Superpixels

        value_count = np.prod(cube.shape, dtype=np.int64)
        if value_count > MAX_VALUES:
            raise InputError(
                "mdgcn holds the whole scene in memory, and {cube} has {count:,} values (pixels × bands) "
                "where the limit is {limit:,}. Crop the scene, or use context or sdln-lite.",
                cube=cube.name,
                count=value_count,
                limit=MAX_VALUES,
            )
        trainer = Trainer(self, run)
        superpixels = Superpixels.of(cube, sample, self.superpixels)
        return MdgcnLearner(self, trainer, superpixels, scene_fingerprint(cube))

    def from_state(self, state: State, device: str) -> MdgcnModel:
        nodes = state.take("nodes", np.int32, "rows", "columns")
        scores = state.take("scores", np.float32, "n", "classes")
        fingerprint = state.take("scene", np.float64, "marks")
        scene_shape = tuple(fingerprint[:2])
        if nodes.min() < -1 or nodes.max() >= len(scores) or scene_shape != nodes.shape:
            raise ValueError("its superpixels are malformed")
        return MdgcnModel(fingerprint, nodes, scores)


@dataclass(frozen=True)
class MdgcnLearner:
    """A pixel's only feature is the number of its node, that is of the superpixel that it lies in."""

    method: Mdgcn
    trainer: Trainer
    superpixels: Superpixels
    fingerprint: Array

    def gather(self, cube: Cube, positions: Array) -> Array:
        return self.superpixels.nodes[tuple(positions.T)]

    def fit(self, features: Array, classes: Array, groups: Array) -> MdgcnModel:
        """Train on the nodes that hold labelled pixels, each of which takes the class that most of those have."""
        import torch

        from hsimap.nets import MDGCN
        from hsimap.nets.sharing import budgeted_threads, exclusive_use

        superpixels = self.superpixels
        class_count = classes.max() + 1
        votes = np.zeros((len(superpixels.features), class_count), np.int64)
        np.add.at(votes, (features, classes), 1)
        labelled_nodes = np.flatnonzero(votes.any(axis=1))
        node_classes = votes[labelled_nodes].argmax(axis=1)

        device = self.trainer.device
        with exclusive_use(device):
            spectra = torch.tensor(superpixels.features, device=device)
            graphs = torch.tensor(superpixels.graphs, device=device)
            labelled = torch.tensor(labelled_nodes, device=device)
            targets = torch.tensor(node_classes, device=device)

        def loss(network: torch.nn.Module, step: int) -> torch.Tensor:
            return torch.nn.functional.cross_entropy(network(spectra, graphs)[labelled], targets)

        network = self.trainer.train(
            build=lambda: MDGCN(spectra.shape[1], int(class_count)),
            loss=loss,
            recipe=Recipe(self.method.steps, lambda _: self.method.rate),
            pixel_count=len(classes),
            data_identity=superpixels.nodes.tobytes() + superpixels.features.tobytes() + votes.tobytes(),
        )
        with budgeted_threads(), exclusive_use(device):
            scores = network(spectra, graphs).softmax(dim=1).cpu().numpy()
        scores[labelled_nodes] = np.eye(class_count)[node_classes]  # training nodes keep their label
        return MdgcnModel(self.fingerprint, superpixels.nodes, scores)


@dataclass(frozen=True)
class MdgcnModel:
    """The scores that the network gave the superpixels of one scene. The network itself is not kept.

    ``nodes`` gives each pixel's superpixel, or −1 at nodata, and ``scores`` is (nodes, classes).
    """

    fingerprint: Array
    nodes: Array
    scores: Array
    reach: ClassVar[float] = np.inf

    def score(self, features: Array) -> Array:
        return np.where(features[..., None] < 0, np.float32("nan"), self.scores[features])

    def score_window(self, cube: Cube, window: Window) -> Array:
        require_scene(cube, self.fingerprint, Mdgcn.name)
        return self.score(self.nodes[window.slices])

    def state(self) -> dict[str, Array]:
        return {"scene": self.fingerprint, "nodes": self.nodes, "scores": self.scores}
