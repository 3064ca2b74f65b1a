"""The patch networks as methods: their settings, and the training recipes of their authors.

Each class names a PyTorch module of `hsimap.nets` and says how to train it. `patch_model` does the work for all of
them. PyTorch is imported only inside the functions, so the settings can be listed and checked without it.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from hsimap.core.arrays import Array
from hsimap.core.cube import Cube
from hsimap.core.model import Learner, Model, Run, State
from hsimap.core.scene_sample import SceneSample
from hsimap.core.settings import Recipe, choice, number, odd_number
from hsimap.methods.networks import require_nets

if TYPE_CHECKING:
    from hsimap.nets.base import PatchNetwork

_BALANCES = ("none", "sampling", "logits")


def cosine_recipe(steps: int, rate: float) -> Recipe:
    """Adam, with a learning rate that falls from ``rate`` to 0 along half a cosine."""
    return Recipe(steps, lambda step: rate * (1 + math.cos(math.pi * step / steps)) / 2)


@dataclass(frozen=True, kw_only=True)
class PatchMethod(ABC):
    """A network that classifies a pixel from the patch around it.

    Parameters
    ----------
    patch
        The side of a patch, in pixels.
    epochs, batch, rate
        The passes over the labels, the patches in one step, and the learning rate at the start.
    balance
        Helps small classes. ``sampling`` draws every class equally often. ``logits`` adds the log of each class's share
        to its logit during training (Menon et al. 2021).
    augment
        Whether training flips and turns the patches at random.
    """

    name: ClassVar[str]
    about: ClassVar[str]
    single_fold: ClassVar[bool] = True
    whole_scene: ClassVar[bool] = False
    #: Whether a patch that crosses the scene's edge is filled with the scene's mirror image, and not with zeros.
    reflect: ClassVar[bool] = False
    #: The method to suggest if training would take long.
    faster: ClassVar[str] = "sdln-lite"

    patch: int = odd_number(11, 3, 31)
    epochs: int = number(200, 1, 100_000)
    batch: int = number(32, 2, 4096)
    rate: float = number(0.0005, 1e-6, 1.0)
    balance: str = choice("none", _BALANCES)
    augment: bool = choice(False, (True, False))

    @abstractmethod
    def network(self, bands: int, classes: int) -> PatchNetwork:
        """Build an untrained network for so many bands and classes."""

    @abstractmethod
    def recipe(self, steps_per_epoch: int) -> Recipe:
        """Choose the optimiser, the number of steps and the learning rate of each."""

    def total_steps(self, steps_per_epoch: int) -> int:
        return self.epochs * steps_per_epoch

    def input_axes(self, sample: SceneSample, seed: int) -> Array | None:
        """Learn (bands, features) axes on which to project the standardised bands. None leaves them as they are."""
        return None

    def prepare(self, cube: Cube, sample: SceneSample, run: Run) -> Learner:
        require_nets()
        from hsimap.methods.networks.patch_model import PatchLearner

        return PatchLearner.prepare(self, sample, run)

    def from_state(self, state: State, device: str) -> Model:
        require_nets()
        from hsimap.methods.networks.patch_model import PatchModel

        return PatchModel.from_state(self, state, device)


@dataclass(frozen=True)
class Sdln(PatchMethod):
    """SDLN at its published size. `hsimap.nets.SDLN` explains ``filters``, ``dense`` and ``separable``."""

    name: ClassVar[str] = "sdln"
    about: ClassVar[str] = "the convolutional network SDLN (Song et al.)"
    reflect: ClassVar[bool] = True

    filters: int = number(60, 1, 512)
    dense: bool = choice(True, (True, False))
    separable: bool = choice(True, (True, False))

    def network(self, bands: int, classes: int) -> PatchNetwork:
        from hsimap.nets import SDLN

        return SDLN(bands, classes, self.filters, self.dense, self.separable)

    def recipe(self, steps_per_epoch: int) -> Recipe:
        return cosine_recipe(self.total_steps(steps_per_epoch), self.rate)


@dataclass(frozen=True)
class SdlnLite(Sdln):
    """A narrow SDLN, on a few ``glms-spatial`` ``features`` in place of the bands.

    It trains for ``steps`` steps however many labels there are, unless ``epochs`` is set. With ``vote="similar"``, a
    pixel of the patch counts by its similarity to the centre. With ``vote="mean"`` all count alike, as in SDLN.
    """

    name: ClassVar[str] = "sdln-lite"
    faster: ClassVar[str] = "context"
    about: ClassVar[str] = "a small form of the convolutional network SDLN (Song et al.)"

    patch: int = odd_number(11, 3, 31)
    epochs: int = number(0, 0, 100_000)
    batch: int = number(16, 2, 4096)
    rate: float = number(0.004, 1e-6, 1.0)
    augment: bool = choice(True, (True, False))
    filters: int = number(16, 1, 512)
    features: int = number(24, 2, 256)
    steps: int = number(1000, 1, 10_000_000)
    vote: str = choice("similar", ("similar", "mean"))

    def network(self, bands: int, classes: int) -> PatchNetwork:
        from hsimap.nets.sdln_lite import SDLNWithSimilarVote

        if self.vote == "mean":
            return super().network(bands, classes)
        return SDLNWithSimilarVote(bands, classes, self.filters, self.dense, self.separable)

    def input_axes(self, sample: SceneSample, seed: int) -> Array:
        from hsimap.features.image import glms_spatial_axes  # loads SciPy, which only fitting needs

        axes = glms_spatial_axes(sample, self.features, seed, variance=0)
        deviations = (sample.spectra @ axes).std(axis=0)
        return axes / deviations

    def total_steps(self, steps_per_epoch: int) -> int:
        return self.epochs * steps_per_epoch if self.epochs else self.steps


@dataclass(frozen=True)
class Ssrn(PatchMethod):
    name: ClassVar[str] = "ssrn"
    about: ClassVar[str] = "the convolutional network SSRN (Zhong et al. 2018)"

    patch: int = odd_number(7, 3, 31)
    batch: int = number(16, 2, 4096)
    rate: float = number(0.0003, 1e-6, 1.0)

    def network(self, bands: int, classes: int) -> PatchNetwork:
        from hsimap.nets import SSRN

        return SSRN(bands, classes)

    def recipe(self, steps_per_epoch: int) -> Recipe:
        steps = self.total_steps(steps_per_epoch)
        return Recipe(steps, lambda _: self.rate, "RMSprop", {"alpha": 0.9}, kernel_penalty=1e-4)


@dataclass(frozen=True)
class Dbda(PatchMethod):
    name: ClassVar[str] = "dbda"
    about: ClassVar[str] = "the convolutional network DBDA (Li et al. 2020)"

    patch: int = odd_number(9, 3, 31)
    batch: int = number(16, 2, 4096)

    def network(self, bands: int, classes: int) -> PatchNetwork:
        from hsimap.nets import DBDA

        return DBDA(bands, classes)

    def recipe(self, steps_per_epoch: int) -> Recipe:
        def rate(step: int) -> float:
            """From the second epoch on, the rate falls to zero and climbs back every 30 epochs."""
            epoch = step // steps_per_epoch
            return self.rate * (1 + math.cos(math.pi * max(epoch - 1, 0) / 15)) / 2

        return Recipe(self.total_steps(steps_per_epoch), rate)


@dataclass(frozen=True)
class Presnet(PatchMethod):
    name: ClassVar[str] = "presnet"
    about: ClassVar[str] = "the convolutional network pResNet (Paoletti et al. 2019)"

    patch: int = odd_number(11, 5, 31)
    batch: int = number(100, 2, 4096)
    rate: float = number(0.1, 1e-6, 1.0)

    def network(self, bands: int, classes: int) -> PatchNetwork:
        from hsimap.nets import PResNet

        return PResNet(bands, classes)

    def recipe(self, steps_per_epoch: int) -> Recipe:
        steps = self.total_steps(steps_per_epoch)

        def rate(step: int) -> float:
            return self.rate if step < 0.75 * steps else self.rate / 10

        options = {"momentum": 0.9, "nesterov": True, "weight_decay": 1e-4}
        return Recipe(steps, rate, "SGD", options)
