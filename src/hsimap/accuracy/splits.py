"""Rules that divide a ground truth into training and test pixels. Distances count diagonals as 1."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import ndimage

from hsimap.core.arrays import Array
from hsimap.core.errors import InputError
from hsimap.core.labels import Labels
from hsimap.core.messages import listing

Masks = tuple[Array, Array]
_BLOCK = 24


def split_labels(truth: Labels, rule: str, seed: int = 0) -> tuple[Labels, Labels]:
    """Divide a ground truth into training and test labels, by a rule such as ``share:0.05`` or ``blocks:20``.

    Parameters
    ----------
    truth
        What `open_labels` returns. If it has plots, one that trains is not tested.
    rule
        ``share:P``, ``count:N``, ``polygons:N``, ``blocks:N`` or ``fields:N``. The first two are the custom in papers,
        and flatter any method that looks at a pixel's surroundings.
    seed
        Seeds the draw.

    Returns
    -------
    train, test : Labels
        To give to `classify` as ``labels`` and ``test``.

    Examples
    --------
    >>> import hsimap
    >>> train, test = split_labels(hsimap.open_labels("indian-pines", "indian-pines"), "count:10")
    >>> len(train), len(test)
    (160, 10089)
    """
    if not isinstance(truth, Labels):
        raise InputError("split_labels takes what open_labels returns. Open the labels on their cube first.")
    pixels = tuple(truth.positions.T)
    raster = np.zeros(truth.grid.shape, np.int16)
    raster[pixels] = truth.classes + 1
    trains, tests = (mask[pixels] for mask in split_truth(raster, rule, seed))
    if truth.plots is not None:
        tests &= (truth.plots == "") | ~np.isin(truth.plots, truth.plots[trains])
    train, test = truth.split_off(trains, rule), truth.split_off(tests, rule)
    return replace(train, name=f"{truth.name} ({rule})"), replace(
        test, name=f"{truth.name} (test pixels)", notes=(), coverage=()
    )


def split_truth(truth: Array, rule: str, seed: int) -> Masks:
    """Return masks of the training and test pixels of a raster of classes, 0 being unlabelled.

    >>> train, test = split_truth(np.repeat([[0], [1], [2]], 10, axis=1), "count:2", seed=0)
    >>> int(train.sum()), int(test.sum())
    (4, 16)
    """
    name, _, text = rule.partition(":")
    if name not in RULES:
        raise InputError(f"'{rule}' is no split rule. Use one of {listing(RULES)}, as in count:10.")
    try:
        amount = float(text)
    except ValueError:
        amount = 0
    if name == "share" and not 0 < amount < 1:
        raise InputError(f"The split '{rule}' needs a share between 0 and 1, as in share:0.05.")
    if name != "share" and not (amount >= 1 and amount.is_integer()):
        raise InputError(f"The split '{rule}' needs a whole number of at least 1, as in {name}:10.")
    train, test = RULES[name](truth, amount, np.random.default_rng(seed))
    return train, test & (truth > 0) & ~train


def _classes(truth: Array) -> list[Array]:
    return [truth == value for value in np.unique(truth[truth > 0])]


def _draw(truth: Array, how_many: Callable[[int], float], rng: np.random.Generator) -> Array:
    drawn = np.zeros(truth.shape, bool)
    for mask in _classes(truth):
        pixels = np.flatnonzero(mask)
        drawn.flat[rng.permutation(pixels)[: int(how_many(len(pixels)))]] = True
    return drawn


def _beyond(train: Array, distance: int) -> Array:
    return ~ndimage.maximum_filter(train, 2 * distance + 1, mode="constant")


def _share(truth: Array, share: float, rng: np.random.Generator) -> Masks:
    # Rounding first keeps 0.29 × 100 from falling to 28.
    train = _draw(truth, lambda size: max(round(share * size, 6), 3), rng)
    return train, ~train


def _count(truth: Array, count: float, rng: np.random.Generator) -> Masks:
    train = _draw(truth, lambda size: min(count, size // 2), rng)
    return train, ~train


def _polygons(truth: Array, count: float, rng: np.random.Generator) -> Masks:
    train = np.zeros(truth.shape, bool)
    for row, column in np.argwhere(_draw(truth, lambda _: count, rng)):
        square = np.s_[max(row - 2, 0) : row + 2, max(column - 2, 0) : column + 2]
        train[square] |= truth[square] == truth[row, column]
    return train, _beyond(train, 2)


def _blocks(truth: Array, count: float, rng: np.random.Generator) -> Masks:
    rows, columns = ((np.arange(size) + rng.integers(_BLOCK)) // _BLOCK for size in truth.shape)
    blocks = rows[:, None] * (columns[-1] + 1) + columns
    total = blocks.max() + 1
    chosen = (rng.permutation(total) < total / 2)[blocks]
    train = _draw(truth * chosen, lambda _: count, rng)
    return train, ~chosen & _beyond(train, 5) & np.isin(truth, truth[train])


def _fields(truth: Array, count: float, rng: np.random.Generator) -> Masks:
    chosen = np.zeros(truth.shape, bool)
    for mask in _classes(truth):
        regions, total = ndimage.label(mask)
        chosen |= np.isin(regions, 1 + rng.permutation(total)[: -(-total // 2)])
    return _draw(truth * chosen, lambda _: count, rng), ~chosen


RULES: dict[str, Callable[[Array, float, np.random.Generator], Masks]] = {
    "share": _share,
    "count": _count,
    "polygons": _polygons,
    "blocks": _blocks,
    "fields": _fields,
}
