"""Fitting a patch network, and mapping with it."""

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
from hsimap.methods.networks import MOST_DEVIATIONS
from hsimap.methods.networks.fitting import Trainer
from hsimap.methods.networks.patches import Patches, read_padded
from hsimap.nets.base import PatchNetwork
from hsimap.nets.devices import adapt_to, pick_device
from hsimap.nets.sharing import budgeted_threads, turn_on

if TYPE_CHECKING:
    from hsimap.methods.networks.presets import PatchMethod


@dataclass(frozen=True)
class Inputs:
    """What a network sees of a spectrum: its standardised bands, projected on ``axes`` if there are any."""

    scaling: Scaling
    axes: Array | None

    @property
    def size(self) -> int:
        return len(self.scaling.mean) if self.axes is None else self.axes.shape[1]

    def of(self, cube: Cube) -> Cube:
        standardised = self.scaling if self.axes is None else self.scaling.then(self.axes)

        def limited(spectra: Array) -> Array:
            values = standardised(spectra)
            return values.clip(-MOST_DEVIATIONS, MOST_DEVIATIONS, out=values)

        return DerivedCube(cube, limited, self.size)


@dataclass(frozen=True)
class PatchLearner:
    method: PatchMethod
    inputs: Inputs
    trainer: Trainer

    @classmethod
    def prepare(cls, method: PatchMethod, sample: SceneSample, run: Run) -> PatchLearner:
        scaling = Scaling.learn(sample.spectra)
        axes = method.input_axes(scaling.of_sample(sample), run.seed)
        return cls(method, Inputs(scaling, axes), Trainer(method, run))

    def gather(self, cube: Cube, positions: Array) -> Patches:
        return Patches.around(self.inputs.of(cube), positions, self.method.patch, self.method.reflect)

    def fit(self, features: Patches, classes: Array, groups: Array) -> PatchModel:
        method, device, counts = self.method, self.trainer.device, np.bincount(classes)
        # A small last batch would upset batch normalisation, so up to half a batch joins the one before.
        steps_per_epoch = max(1, math.ceil(len(classes) / method.batch - 0.5))
        with turn_on(device):
            shift = torch.tensor(np.log(counts) * (method.balance == "logits"), dtype=torch.float32, device=device)

        @lru_cache(1)
        def batches(epoch: int) -> list[Array]:
            rng = np.random.default_rng([self.trainer.run.seed, epoch])
            if method.balance == "sampling":
                order = rng.choice(len(classes), len(classes), p=1 / (len(counts) * counts[classes]))
            else:
                order = rng.permutation(len(classes))
            return np.split(order, method.batch * np.arange(1, steps_per_epoch))

        def loss(network: torch.nn.Module, step: int) -> torch.Tensor:
            batch = batches(step // steps_per_epoch)[step % steps_per_epoch]
            patches = features[batch].cut()
            if method.augment:
                patches = _turned(patches, np.random.default_rng([self.trainer.run.seed, step, 1]))
            logits = network(torch.from_numpy(patches).to(device).permute(0, 3, 1, 2))
            return functional.cross_entropy(logits + shift, torch.tensor(classes[batch], device=device))

        network = self.trainer.train(
            lambda: method.network(self.inputs.size, len(counts)),
            loss,
            method.recipe(steps_per_epoch),
            len(classes),
            features.digest.encode() + features.places.tobytes() + classes.tobytes(),
        )
        return PatchModel(method, self.inputs, cast(PatchNetwork, network), len(counts))


def _turned(patches: Array, rng: np.random.Generator) -> Array:
    """Give each patch one of its eight flips and quarter turns."""
    ways = rng.integers(8, size=len(patches))
    return np.stack([np.rot90(patch[:: -1 if way > 3 else 1], way) for patch, way in zip(patches, ways, strict=True)])


@dataclass(frozen=True)
class PatchModel:
    method: PatchMethod
    inputs: Inputs
    network: PatchNetwork
    classes: int

    @property
    def reach(self) -> float:
        return self.method.patch // 2

    @property
    def device(self) -> torch.device:
        return next(self.network.parameters()).device

    def _logits(self, block: Array, corners: Array) -> Array:
        """Work only on the part of a padded block that the patches at these corners cover."""
        device, patch = self.device, self.method.patch
        low, high = corners.min(axis=0), corners.max(axis=0) + patch
        with budgeted_threads(), turn_on(device), torch.inference_mode():
            scene = torch.tensor(block[low[0] : high[0], low[1] : high[1]], device=device)
            logits = self.network.scene_logits(scene, patch, torch.tensor(corners - low, device=device)).cpu().numpy()
        if not np.isfinite(logits).all():
            raise InputError(
                f"The {self.method.name} network overflows on this cube. Train longer, or at a lower rate."
            )
        return logits

    def score(self, features: Patches) -> Array:
        scores = np.empty((len(features), self.classes), np.float32)
        for block, corners, indices in features.by_block():
            scores[indices] = self._logits(block, corners)
        return scores

    def score_window(self, cube: Cube, window: Window) -> Array:
        block, valid = read_padded(self.inputs.of(cube), window, self.method.patch // 2, self.method.reflect)
        scores = np.full((*window.shape, self.classes), np.nan, np.float32)
        if valid.any():
            scores[valid] = self._logits(block, np.argwhere(valid))
        return scores

    def state(self) -> dict[str, Array]:
        with turn_on(self.device):
            arrays = {f"network.{name}": value.cpu().numpy() for name, value in _weights(self.network).items()}
        axes = {} if self.inputs.axes is None else {"axes": self.inputs.axes}
        return arrays | axes | self.inputs.scaling.state()

    @classmethod
    def from_state(cls, method: PatchMethod, state: State, device: str) -> PatchModel:
        axes = state.take("axes", np.float64, "bands", "features") if "axes" in state else None
        inputs, classes = Inputs(Scaling.from_state(state), axes), state.sizes["classes"]
        with torch.device("meta"):  # nothing is allocated until the stored shapes have been checked
            network = method.network(inputs.size, classes)
        stored = {
            name: state.take(f"network.{name}", np.float32, *like.shape) for name, like in _weights(network).items()
        }
        chosen = pick_device(device)
        adapt_to(chosen, network)
        with turn_on(chosen):
            network.to_empty(device=chosen).eval().requires_grad_(False)
            network.load_state_dict({name: torch.tensor(array) for name, array in stored.items()}, strict=False)
        return cls(method, inputs, network, classes)


def _weights(network: torch.nn.Module) -> dict[str, torch.Tensor]:
    """All but the batch counters, which only training uses."""
    return {name: value for name, value in network.state_dict().items() if value.is_floating_point()}
