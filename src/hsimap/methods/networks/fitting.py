"""Training a method's networks within a run: choosing the device, naming checkpoints, and warning of a long wait.

A run of `classify` trains twice: once with some labels held out, to estimate the accuracy, and once for the map. The
training loop itself is `hsimap.nets.training.train`.
"""

from __future__ import annotations

import hashlib
import logging
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from torch import Tensor, nn

from hsimap.core.errors import InputError
from hsimap.core.messages import Message, Option, sentences
from hsimap.core.model import Run, Training
from hsimap.core.settings import Recipe
from hsimap.nets.devices import device_name, pick_device
from hsimap.nets.sharing import exclusive_use
from hsimap.nets.training import train

if TYPE_CHECKING:
    from hsimap.methods.networks.mdgcn import Mdgcn
    from hsimap.methods.networks.presets import PatchMethod

LONG_SECONDS = 600  # a run that will train for longer on a CPU says so
# A whole run takes so many times as long as its first training, which has 70% of the labels. The second has them all.
_RUN_TO_FIRST_TRAINING = 1.7 / 0.7


class Trainer:
    """Trains all the networks of one method in one run, on the same device."""

    def __init__(self, method: PatchMethod | Mdgcn, run: Run) -> None:
        self.method = method
        self.run = run
        self.device = pick_device(run.device)
        self._trainings_begun = 0
        self._has_warned = False

    def train(
        self,
        build: Callable[[], nn.Module],
        loss: Callable[[nn.Module, int], Tensor],
        recipe: Recipe,
        pixel_count: int,
        data_identity: bytes,
    ) -> nn.Module:
        """Train the network that ``build`` makes, on the ``loss`` of each step, and refuse it if it diverged.

        ``pixel_count`` is shown with the progress. ``data_identity`` identifies the inputs and the labels, so that no
        other training's checkpoint is resumed.
        """
        self._trainings_begun += 1
        resumed_seconds: list[float] = []
        network = train(
            build,
            loss,
            recipe,
            seed=self.run.seed,
            device=self.device,
            title=f"Training on {pixel_count:,} pixels",
            checkpoint=self._checkpoint_path(data_identity),
            on_estimate=self._warn_if_long,
            on_resume=resumed_seconds.append,
        )
        with exclusive_use(self.device):
            is_finite = all(value.isfinite().all() for value in network.state_dict().values())
        if not is_finite:
            raise InputError(f"The training of {self.method.name} diverged. Set a lower rate.")
        if self.run.on_trained:
            parameter_count = sum(parameter.numel() for parameter in network.parameters())
            self.run.on_trained(Training(parameter_count, device_name(self.device), sum(resumed_seconds)))
        return network

    def _checkpoint_path(self, data_identity: bytes) -> Path | None:
        """Name the checkpoint by a hash of all that decides the training's result. None if the run keeps none."""
        if not self.run.checkpoints:
            return None
        circumstances = f"{version('hsimap')} {self.method!r} {self.run.seed}"
        key = hashlib.sha256(circumstances.encode() + data_identity).hexdigest()
        return self.run.checkpoints / f"{key[:24]}.checkpoint"

    def _warn_if_long(self, seconds_left: float) -> None:
        """Given how long this training will still take, warn once if the whole run will be slow on a CPU."""
        if self._trainings_begun == 1 and self.run.folds:
            seconds_left *= _RUN_TO_FIRST_TRAINING
        if self._has_warned or self.device.type != "cpu" or seconds_left <= LONG_SECONDS:
            return
        self._has_warned = True
        warning = [f"Training {self.method.name} on this CPU will take about {seconds_left / 60:,.0f} minutes."]
        if self.run.checkpoints:
            warning.append("If it is stopped, the same command resumes it.")
        if self.run.folds:
            warning.append(Message("For a map much sooner, use {method}.", method=Option("method", self.method.faster)))
        logging.getLogger("hsimap").warning(sentences(*warning))
