"""A method's or reducer's settings: dataclass fields that know which values they take, also when typed as text.

How a network is trained, as a value that needs no PyTorch.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import Field, dataclass, field
from typing import Any

from hsimap.core.errors import InputError
from hsimap.core.messages import listing

YES_AND_NO = {"yes": "true", "on": "true", "1": "true", "no": "false", "off": "false", "0": "false"}


def _setting(default: object, parse: Callable[[str], object], allowed: Callable[[Any], bool], takes: str) -> Any:
    return field(default=default, metadata={"parse": parse, "allowed": allowed, "takes": takes})


def number(default: float, low: float, high: float) -> Any:
    """A number of the default's type, within a range."""
    kind = "a whole number" if isinstance(default, int) else "a number"
    return _setting(default, type(default), lambda value: low <= value <= high, f"{kind} from {low} to {high}")


def odd_number(default: int, low: int, high: int) -> Any:
    return _setting(default, int, lambda value: value in range(low, high + 1, 2), f"an odd number from {low} to {high}")


def or_none(setting: Any) -> Any:
    """The same setting, which may also be None, typed as ``none``."""
    parse, allowed = setting.metadata["parse"], setting.metadata["allowed"]
    return _setting(
        None,
        lambda text: None if text.lower() == "none" else parse(text),
        lambda value: value is None or allowed(value),
        f"{setting.metadata['takes']}, or none",
    )


def choice(default: object, options: Sequence[object]) -> Any:
    by_word = {str(option).lower(): option for option in options}

    def parse(text: str) -> object:
        return by_word.get(YES_AND_NO.get(text.lower(), text.lower()))

    return _setting(default, parse, lambda value: value is not None, f"one of {listing(by_word)}")


def parse_setting(setting: Field[Any], given: object) -> object:
    try:
        value = setting.metadata["parse"](str(given).strip())
        if setting.metadata["allowed"](value):
            return value
    except ValueError:
        pass
    raise InputError(f"The setting {setting.name} takes {setting.metadata['takes']}, not '{given}'.")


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
