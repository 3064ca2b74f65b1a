"""What surrounds each training of a run: its device, its checkpoint, and a warning if it will be long."""

from __future__ import annotations

import hashlib
import logging
from collections.abc import Callable
from importlib.metadata import version
from typing import TYPE_CHECKING

from torch import Tensor, nn

from hsimap.core.errors import InputError
from hsimap.core.model import Run, Training
from hsimap.core.settings import Recipe
from hsimap.nets.devices import device_name, pick_device
from hsimap.nets.sharing import turn_on
from hsimap.nets.training import train

if TYPE_CHECKING:
    from hsimap.methods.networks.mdgcn import Mdgcn
    from hsimap.methods.networks.presets import PatchMethod

LONG_SECONDS = 600
# The first of a run's two trainings has 70% of the labels, and the second has all of them.
_RUN_OVER_FIRST_TRAINING = 1.7 / 0.7


class Trainer:
    def __init__(self, method: PatchMethod | Mdgcn, run: Run) -> None:
        self.method, self.run, self.device = method, run, pick_device(run.device)
        self._trainings, self._warned = 0, False

    def train(
        self,
        build: Callable[[], nn.Module],
        loss: Callable[[nn.Module, int], Tensor],
        recipe: Recipe,
        pixels: int,
        data: bytes,
    ) -> nn.Module:
        """``data`` identifies the inputs and labels, so that no other training's checkpoint is resumed."""
        key = hashlib.sha256(f"{version('hsimap')} {self.method!r} {self.run.seed}".encode() + data).hexdigest()
        self._trainings += 1
        resumed: list[float] = []
        network = train(
            build,
            loss,
            recipe,
            seed=self.run.seed,
            device=self.device,
            title=f"Training on {pixels:,} pixels",
            checkpoint=self.run.checkpoints and self.run.checkpoints / f"{key[:24]}.checkpoint",
            on_estimate=self._warn_if_long,
            on_resume=resumed.append,
        )
        with turn_on(self.device):
            finite = all(value.isfinite().all() for value in network.state_dict().values())
        if not finite:
            raise InputError(f"The training of {self.method.name} diverged. Set a lower rate.")
        if self.run.on_trained:
            size = sum(parameter.numel() for parameter in network.parameters())
            self.run.on_trained(Training(size, device_name(self.device), sum(resumed)))
        return network

    def _warn_if_long(self, seconds: float) -> None:
        seconds *= _RUN_OVER_FIRST_TRAINING if self._trainings == 1 and self.run.folds else 1
        if self.device.type == "cpu" and seconds > LONG_SECONDS and not self._warned:
            self._warned = True
            resume = " If it is stopped, the same command resumes it." if self.run.checkpoints else ""
            advice = f" For a map much sooner, use --method {self.method.faster}." if self.run.folds else ""
            logging.getLogger("hsimap").warning(
                f"Training {self.method.name} on this CPU will take about {seconds / 60:,.0f} minutes.{resume}{advice}"
            )
