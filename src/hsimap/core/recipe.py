"""How a network is trained, as a value that needs no PyTorch."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Recipe:
    """An optimiser of ``torch.optim`` by name, and the learning rate at each of ``steps`` steps.

    ``kernel_penalty`` adds that many times the sum of the squared convolution weights to the loss.
    """

    steps: int
    rate: Callable[[int], float]
    optimiser: str = "Adam"
    options: Mapping[str, Any] = field(default_factory=dict)
    kernel_penalty: float = 0.0
