"""The learner and the model of every patch network, which classifies a pixel from the square patch around it.

The `PatchMethod` says which network to build and how to train it. This module standardises its inputs, feeds it
batches of patches, scores windows with it, and turns its weights into plain arrays for the model file.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, cast

import numpy as np
import torch
from torch.nn import functional

from hsimap.core.arrays import Array
from hsimap.core.cube import Cube, DerivedCube
from hsimap.core.errors import InputError
from hsimap.core.grid import Window
from hsimap.core.model import Run, State
from hsimap.core.scene_sample import SceneSample
from hsimap.features.projection import Scaling
from hsimap.methods.networks import MAX_DEVIATIONS
from hsimap.methods.networks.fitting import Trainer
from hsimap.methods.networks.patches import Patches, read_padded
from hsimap.nets.base import PatchNetwork
from hsimap.nets.devices import adapt_to, pick_device
from hsimap.nets.sharing import budgeted_threads, exclusive_use

if TYPE_CHECKING:
    from hsimap.methods.networks.presets import PatchMethod


@dataclass(frozen=True)
class NetworkInputs:
    """What a network sees of a spectrum: its standardised bands, projected on ``axes`` if there are any."""

    scaling: Scaling
    axes: Array | None

    @property
    def channel_count(self) -> int:
        return len(self.scaling.mean) if self.axes is None else self.axes.shape[1]

    def of(self, cube: Cube) -> Cube:
        """A lazy cube of the inputs, with wild values clipped."""
        transform = self.scaling if self.axes is None else self.scaling.then(self.axes)

        def clipped_inputs(spectra: Array) -> Array:
            values = transform(spectra)
            return values.clip(-MAX_DEVIATIONS, MAX_DEVIATIONS, out=values)

        return DerivedCube(cube, clipped_inputs, self.channel_count)


@dataclass(frozen=True)
class PatchLearner:
    method: PatchMethod
    inputs: NetworkInputs
    trainer: Trainer

    @classmethod
    def prepare(cls, method: PatchMethod, sample: SceneSample, run: Run) -> PatchLearner:
        scaling = Scaling.learn(sample.spectra)
        axes = method.input_axes(scaling.of_sample(sample), run.seed)
        return cls(method, NetworkInputs(scaling, axes), Trainer(method, run))

    def gather(self, cube: Cube, positions: Array) -> Patches:
        return Patches.around(self.inputs.of(cube), positions, self.method.patch, self.method.reflect)

    def fit(self, features: Patches, classes: Array, groups: Array) -> PatchModel:
        """Train a new network. Each step's batch depends only on the seed and the step, so a run can be resumed."""
        method = self.method
        device = self.trainer.device
        seed = self.trainer.run.seed
        class_sizes = np.bincount(classes)
        # A small last batch would upset batch normalisation, so up to half a batch joins the one before.
        steps_per_epoch = max(1, math.ceil(len(classes) / method.batch - 0.5))
        logit_offsets = np.log(class_sizes) if method.balance == "logits" else np.zeros(len(class_sizes))
        with exclusive_use(device):
            offsets = torch.tensor(logit_offsets, dtype=torch.float32, device=device)

        @lru_cache(1)
        def batches_of(epoch: int) -> list[Array]:
            rng = np.random.default_rng([seed, epoch])
            if method.balance == "sampling":
                order = rng.choice(len(classes), len(classes), p=1 / (len(class_sizes) * class_sizes[classes]))
            else:
                order = rng.permutation(len(classes))
            return np.split(order, method.batch * np.arange(1, steps_per_epoch))

        def loss(network: torch.nn.Module, step: int) -> torch.Tensor:
            epoch, step_in_epoch = divmod(step, steps_per_epoch)
            batch = batches_of(epoch)[step_in_epoch]
            patches = features[batch].cut()
            if method.augment:
                patches = _flipped_and_turned(patches, np.random.default_rng([seed, step, 1]))
            logits = network(torch.from_numpy(patches).to(device).permute(0, 3, 1, 2))
            return functional.cross_entropy(logits + offsets, torch.tensor(classes[batch], device=device))

        network = self.trainer.train(
            build=lambda: method.network(self.inputs.channel_count, len(class_sizes)),
            loss=loss,
            recipe=method.recipe(steps_per_epoch),
            pixel_count=len(classes),
            data_identity=features.digest.encode() + features.places.tobytes() + classes.tobytes(),
        )
        return PatchModel(method, self.inputs, cast(PatchNetwork, network), len(class_sizes))


def _flipped_and_turned(patches: Array, rng: np.random.Generator) -> Array:
    """Give each patch one of the eight symmetries of a square, at random."""
    augmented = []
    for patch, symmetry in zip(patches, rng.integers(8, size=len(patches)), strict=True):
        is_flipped, quarter_turns = divmod(symmetry, 4)
        augmented.append(np.rot90(patch[::-1] if is_flipped else patch, quarter_turns))
    return np.stack(augmented)


@dataclass(frozen=True)
class PatchModel:
    """A trained patch network. Its scores are the network's logits."""

    method: PatchMethod
    inputs: NetworkInputs
    network: PatchNetwork
    class_count: int

    @property
    def reach(self) -> float:
        return self.method.patch // 2

    @property
    def device(self) -> torch.device:
        return next(self.network.parameters()).device

    def _logits(self, block: Array, corners: Array) -> Array:
        """Score the patches of a padded block whose top left corners are at (n, 2) rows and columns."""
        device = self.device
        first = corners.min(axis=0)
        stop = corners.max(axis=0) + self.method.patch
        covered = block[first[0] : stop[0], first[1] : stop[1]]  # the network works on every pixel that it is given
        with budgeted_threads(), exclusive_use(device), torch.inference_mode():
            scene = torch.tensor(covered, device=device)
            corners_in_scene = torch.tensor(corners - first, device=device)
            logits = self.network.scene_logits(scene, self.method.patch, corners_in_scene).cpu().numpy()
        if not np.isfinite(logits).all():
            raise InputError(
                f"The {self.method.name} network overflows on this cube. Train longer, or at a lower rate."
            )
        return logits

    def score(self, features: Patches) -> Array:
        scores = np.empty((len(features), self.class_count), np.float32)
        for block, corners, indices in features.by_block():
            scores[indices] = self._logits(block, corners)
        return scores

    def score_window(self, cube: Cube, window: Window) -> Array:
        block, valid = read_padded(self.inputs.of(cube), window, self.method.patch // 2, self.method.reflect)
        scores = np.full((*window.shape, self.class_count), np.nan, np.float32)
        if valid.any():
            # With the padding, a pixel's row and column in the window are those of its patch's corner in the block.
            scores[valid] = self._logits(block, np.argwhere(valid))
        return scores

    def state(self) -> dict[str, Array]:
        with exclusive_use(self.device):
            tensors = _stored_tensors(self.network)
            arrays = {f"network.{name}": tensor.cpu().numpy() for name, tensor in tensors.items()}
        if self.inputs.axes is not None:
            arrays["axes"] = self.inputs.axes
        return arrays | self.inputs.scaling.state()

    @classmethod
    def from_state(cls, method: PatchMethod, state: State, device: str) -> PatchModel:
        axes = state.take("axes", np.float64, "bands", "features") if "axes" in state else None
        inputs = NetworkInputs(Scaling.from_state(state), axes)
        class_count = state.sizes["classes"]
        with torch.device("meta"):  # nothing is allocated until the stored shapes have been checked
            network = method.network(inputs.channel_count, class_count)
        shapes = {name: tensor.shape for name, tensor in _stored_tensors(network).items()}
        stored = {name: state.take(f"network.{name}", np.float32, *shape) for name, shape in shapes.items()}
        torch_device = pick_device(device)
        adapt_to(torch_device, network)
        with exclusive_use(torch_device):
            network.to_empty(device=torch_device).eval().requires_grad_(False)
            network.load_state_dict({name: torch.tensor(array) for name, array in stored.items()}, strict=False)
        return cls(method, inputs, network, class_count)


def _stored_tensors(network: torch.nn.Module) -> dict[str, torch.Tensor]:
    """A network's parameters and buffers, except batch normalisation's counters, which only training uses."""
    return {name: value for name, value in network.state_dict().items() if value.is_floating_point()}
