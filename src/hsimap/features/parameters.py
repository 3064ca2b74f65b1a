"""Checks of the reducers' parameters, and of whether the spectra are enough for the features that are asked for.

The ranges are the same in Python and on the command line.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from numbers import Real

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.errors import InputError
from hsimap.core.settings import number, or_none, parse_setting

#: The most fitted spectra that a stored embedding may have. Isomap holds the square of this.
MAX_POINTS = 12_000
#: The default number of features.
DIMS = 20


@dataclass(frozen=True)
class _Ranges:
    """Declares the range of each parameter.

    A default here only tells whole numbers from floats. Each reducer has its own real defaults.
    """

    n_components: int | None = or_none(number(default=1, low=1, high=10_000))
    n_neighbors: int | None = or_none(number(default=1, low=1, high=10**6))
    n_landmarks: int | None = or_none(number(default=1, low=1, high=10**9))
    max_samples: int | None = or_none(number(default=2, low=2, high=10**9))
    global_weight: float = number(default=1.0, low=0, high=10**9)
    local_weight: float = number(default=1.0, low=0, high=10**9)
    pca_variance: float | None = or_none(number(default=1.0, low=0.01, high=1))


_RANGES = {field.name: field for field in fields(_Ranges)}


def parse_parameter(name: str, given: object) -> object:
    """Return the value that a user gave for a parameter, perhaps as text. Refuse one that is out of range."""
    return parse_setting(_RANGES[name], given)


def check_parameters(parameters: Mapping[str, object]) -> None:
    """Refuse a transformer's parameters if any is out of range, or is neither a number nor None."""
    for name, value in parameters.items():
        if name in _RANGES:
            is_number_or_none = value is None or isinstance(value, Real)
            parse_parameter(name, value if is_number_or_none else repr(value))  # with its quotes, "5" is refused


def choose_dims(asked: int | None, rank: int, spectra: Array) -> int:
    """Return the number of features to make: as many as were ``asked`` for, or by default up to `DIMS`.

    There can be no more than ``rank``, the number of dimensions that the (n, bands) spectra span. If more are asked
    for, the error says why the rank is so low.
    """
    if rank == 0:
        raise InputError("The spectra do not differ measurably, so there is nothing to reduce.")
    if asked is None:
        return min(DIMS, rank)
    if asked <= rank:
        return asked
    bands = spectra.shape[1]
    varying = int(np.count_nonzero(np.ptp(spectra, axis=0)))
    distinct = len(np.unique(spectra, axis=0))
    if rank == bands:
        cause = f"there are only {bands} bands"
    elif rank == varying:
        cause = f"only {varying} of the {bands} bands vary, and the others are constant"
    elif rank == distinct - 1:
        cause = f"{distinct} distinct spectra span only {rank} dimensions"
    else:
        cause = f"the spectra span only {rank} dimensions, since some bands are mixtures of others"
    raise InputError(f"{asked} features were asked for, but {cause}. Ask for at most {rank}.")


def few_spectra_finding(spectra: int, bands: int) -> str:
    """Return a note's finding if there are too few spectra for a linear method, and otherwise empty text.

    With no more spectra than bands such a method can fit any embedding, and it improves only slowly with more.
    """
    if spectra > 2 * bands + 1:
        return ""
    return f"There are only {spectra} distinct spectra for {bands} bands, so the features will overfit them."
