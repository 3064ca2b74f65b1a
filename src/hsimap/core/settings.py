"""The settings of methods and reducers: how they are declared, and how a user's value for one is read and checked.

A setting is a dataclass field that is made by `number`, `odd_number`, `choice` or `or_none`. Its metadata says how to
parse text, which values are allowed, and how to describe those in an error. `parse_setting` applies all three.
A network method turns its settings into a `Recipe` for training.

>>> from dataclasses import fields
>>> @dataclass
... class Forest:
...     trees: int = number(100, low=1, high=5000)
>>> parse_setting(fields(Forest)[0], "250")
250
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import Field, dataclass, field
from typing import Any

from hsimap.core.errors import InputError
from hsimap.core.messages import listing

#: The other words that a user may type for true and false.
YES_AND_NO = {"yes": "true", "on": "true", "1": "true", "no": "false", "off": "false", "0": "false"}


def number(default: float, low: float, high: float) -> Any:
    """Declare a setting that takes a number of the default's type, from ``low`` to ``high`` inclusive."""
    kind = "a whole number" if isinstance(default, int) else "a number"
    return _setting(
        default, parse=type(default), allowed=lambda value: low <= value <= high, takes=f"{kind} from {low} to {high}"
    )


def odd_number(default: int, low: int, high: int) -> Any:
    """Declare a setting that takes an odd number. ``low`` must be odd itself."""
    odd_numbers = range(low, high + 1, 2)
    return _setting(
        default, parse=int, allowed=lambda value: value in odd_numbers, takes=f"an odd number from {low} to {high}"
    )


def choice(default: object, options: Sequence[object]) -> Any:
    """Declare a setting that takes one of some options, typed in any case."""
    by_word = {str(option).lower(): option for option in options}

    def parse(text: str) -> object:
        word = text.lower()
        return by_word.get(YES_AND_NO.get(word, word))

    return _setting(default, parse=parse, allowed=lambda value: value is not None, takes=f"one of {listing(by_word)}")


def or_none(setting: Any) -> Any:
    """Declare a setting that takes what another does, or None, which is typed as ``none``. Its default is None."""
    rules = setting.metadata
    return _setting(
        None,
        parse=lambda text: None if text.lower() == "none" else rules["parse"](text),
        allowed=lambda value: value is None or rules["allowed"](value),
        takes=f"{rules['takes']}, or none",
    )


def _setting(default: object, parse: Callable[[str], object], allowed: Callable[[Any], bool], takes: str) -> Any:
    return field(default=default, metadata={"parse": parse, "allowed": allowed, "takes": takes})


def parse_setting(setting: Field[Any], given: object) -> object:
    """Return the value that a user gave for a setting, as text or as a Python value. Refuse one that is not allowed."""
    try:
        value = setting.metadata["parse"](str(given).strip())
        if setting.metadata["allowed"](value):
            return value
    except ValueError:
        pass
    raise InputError(f"The setting {setting.name} takes {setting.metadata['takes']}, not '{given}'.")


@dataclass(frozen=True)
class Recipe:
    """How a network is trained. It is a plain value, so a method can state it without loading PyTorch.

    Attributes
    ----------
    steps
        How many steps of gradient descent.
    rate
        Gives the learning rate at a step.
    optimiser, options
        The name of a class in ``torch.optim``, and its further keyword arguments.
    kernel_penalty
        The loss gains this many times the sum of the squared convolution weights.
    """

    steps: int
    rate: Callable[[int], float]
    optimiser: str = "Adam"
    options: Mapping[str, Any] = field(default_factory=dict)
    kernel_penalty: float = 0.0
