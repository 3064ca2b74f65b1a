"""A user's own PyTorch module as a method."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field, fields
from typing import TYPE_CHECKING, ClassVar

from hsimap.core.errors import InputError
from hsimap.core.recipe import Recipe
from hsimap.core.settings import number, odd_number, parse_setting
from hsimap.methods.networks.presets import PatchMethod, cosine_recipe

if TYPE_CHECKING:
    from torch import nn

    from hsimap.nets.base import PatchNetwork


@dataclass(frozen=True)
class PatchNet(PatchMethod):
    """Lets `compare` train a network of yours as it trains ours: with Adam, and a rate that decays as a cosine.

    Parameters
    ----------
    build
        ``build(bands, classes)`` gives a new module from (n, bands, patch, patch) to (n, classes) logits.
        The bands are standardised, and beyond the scene's edge lie zeros.
    patch, epochs, batch, rate, balance, augment
        As for our own networks.
    """

    name: ClassVar[str] = "your network"
    about: ClassVar[str] = "a patch network of the user's"

    build: Callable[[int, int], nn.Module] = field(repr=False)
    _: KW_ONLY
    patch: int = odd_number(9, 1, 63)
    epochs: int = number(100, 1, 100_000)
    rate: float = number(0.001, 1e-6, 1.0)

    def __post_init__(self) -> None:
        if not callable(self.build) or (hasattr(self.build, "forward") and not isinstance(self.build, type)):
            raise InputError(
                "PatchNet needs a new network for every run. Give the class, or a function of (bands, classes)."
            )
        for setting in fields(self):
            if setting.metadata:
                object.__setattr__(self, setting.name, parse_setting(setting, getattr(self, setting.name)))

    def network(self, bands: int, classes: int) -> PatchNetwork:
        from hsimap.nets.base import AnyPatchNetwork

        return AnyPatchNetwork(self.build(bands, classes), bands, classes, self.patch)

    def recipe(self, steps_per_epoch: int) -> Recipe:
        return cosine_recipe(self.total_steps(steps_per_epoch), self.rate)
