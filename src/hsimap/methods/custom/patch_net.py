"""A user's own PyTorch module as a method."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, field, fields
from typing import TYPE_CHECKING, ClassVar

from hsimap.core.errors import InputError
from hsimap.core.settings import Recipe, number, odd_number, parse_setting
from hsimap.methods.networks.presets import PatchMethod, cosine_recipe

if TYPE_CHECKING:
    from torch import nn

    from hsimap.nets.base import PatchNetwork


@dataclass(frozen=True)
class PatchNet(PatchMethod):
    """Makes a method of your own PyTorch module, for `classify` and `compare`.

    It is trained as our networks are: with Adam, and a rate that decays as a cosine.

    Parameters
    ----------
    build
        ``build(bands, classes)`` gives a new module from (n, bands, patch, patch) to (n, classes) logits.
        The bands are standardised, and beyond the scene's edge lie zeros.
    patch, epochs, batch, rate, balance, augment
        The side of a patch, which is odd; the passes over the labels; the patches in a step; the first learning rate;
        ``none``, ``sampling`` or ``logits``, to help small classes; and whether to flip and turn the patches.

    Examples
    --------
    >>> def build(bands, classes):
    ...     from torch import nn
    ...
    ...     return nn.Sequential(nn.Conv2d(bands, classes, 5), nn.Flatten())
    >>> PatchNet(build, patch=5, epochs=20).patch
    5
    """

    name: ClassVar[str] = "PatchNet"
    about: ClassVar[str] = "a neural network on the patch around each pixel"

    build: Callable[[int, int], nn.Module] = field(repr=False)
    _: KW_ONLY
    patch: int = odd_number(9, 1, 63)
    epochs: int = number(100, 1, 100_000)
    rate: float = number(0.001, 1e-6, 1.0)

    def __post_init__(self) -> None:
        is_built_network = hasattr(self.build, "forward") and not isinstance(self.build, type)
        if is_built_network or not callable(self.build):
            raise InputError(
                "PatchNet needs a new network for every run. Give the class, or a function of (bands, classes)."
            )
        for setting in fields(self):
            if setting.metadata:  # all but `build` know which values they take
                checked = parse_setting(setting, getattr(self, setting.name))
                object.__setattr__(self, setting.name, checked)  # the dataclass is frozen

    def network(self, bands: int, classes: int) -> PatchNetwork:
        from hsimap.nets.base import AnyPatchNetwork

        return AnyPatchNetwork(self.build(bands, classes), bands, classes, self.patch)

    def recipe(self, steps_per_epoch: int) -> Recipe:
        return cosine_recipe(self.total_steps(steps_per_epoch), self.rate)
