"""Rules that divide a fully labelled benchmark scene into training and test pixels.

``share`` and ``count`` draw training pixels at random and test on all others, as most papers do. ``polygons``,
``blocks`` and ``fields`` keep the test pixels away from the training pixels, as on a real map. Distances here count a
diagonal step as one pixel.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import ndimage

from hsimap.core.arrays import Array
from hsimap.core.errors import InputError
from hsimap.core.labels import Labels
from hsimap.core.messages import Message, listing

#: Boolean images of the training pixels and of the test pixels.
Masks = tuple[Array, Array]

#: The rule ``share`` trains on at least this many pixels of each class.
_MIN_PIXELS_PER_CLASS = 3
# These are in pixels. No test pixel lies within a rule's buffer around the training pixels.
_POLYGON_SIDE = 4
_POLYGON_BUFFER = 2
_BLOCK_SIDE = 24
_BLOCK_BUFFER = 5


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
    train_mask, test_mask = split_truth(raster, rule, seed)
    is_training = train_mask[pixels]
    is_test = test_mask[pixels]
    if truth.plots is not None:
        is_in_training_plot = (truth.plots != "") & np.isin(truth.plots, truth.plots[is_training])
        is_test &= ~is_in_training_plot
    train_name = Message("{truth} ({rule})", truth=truth.name, rule=rule)
    test_name = Message("{truth} (test pixels)", truth=truth.name)
    train = replace(truth.split_off(is_training, rule), name=train_name)
    test = replace(truth.split_off(is_test, rule), name=test_name, notes=(), coverage=())
    return train, test


def split_truth(truth: Array, rule: str, seed: int) -> Masks:
    """Return masks of the training and test pixels of a raster of classes, 0 being unlabelled.

    >>> train, test = split_truth(np.repeat([[0], [1], [2]], 10, axis=1), "count:2", seed=0)
    >>> int(train.sum()), int(test.sum())
    (4, 16)
    """
    name, amount = _parse_rule(rule)
    train, test = RULES[name](truth, amount, np.random.default_rng(seed))
    return train, test & (truth > 0) & ~train


def _parse_rule(rule: str) -> tuple[str, float]:
    name, _, text = rule.partition(":")
    if name not in RULES:
        raise InputError(f"'{rule}' is no split rule. Use one of {listing(RULES)}, as in count:10.")
    try:
        amount = float(text)
    except ValueError:
        amount = 0  # which is refused below
    if name == "share" and not 0 < amount < 1:
        raise InputError(f"The split '{rule}' needs a share between 0 and 1, as in share:0.05.")
    if name != "share" and not (amount >= 1 and amount.is_integer()):
        raise InputError(f"The split '{rule}' needs a whole number of at least 1, as in {name}:10.")
    return name, amount


def _class_masks(truth: Array) -> list[Array]:
    return [truth == value for value in np.unique(truth[truth > 0])]


def _draw_from_each_class(truth: Array, count_for_size: Callable[[int], float], rng: np.random.Generator) -> Array:
    """Return a mask of random pixels. ``count_for_size`` says how many to draw from a class of a given size."""
    drawn = np.zeros(truth.shape, bool)
    for mask in _class_masks(truth):
        pixels = np.flatnonzero(mask)
        count = int(count_for_size(len(pixels)))
        drawn.flat[rng.permutation(pixels)[:count]] = True
    return drawn


def _outside_buffer(train: Array, distance: int) -> Array:
    return ~ndimage.maximum_filter(train, 2 * distance + 1, mode="constant")


def _share(truth: Array, share: float, rng: np.random.Generator) -> Masks:
    """Train on a random share of each class, and test on the rest."""
    # Rounding first keeps 0.29 × 100 from falling to 28.
    train = _draw_from_each_class(truth, lambda size: max(round(share * size, 6), _MIN_PIXELS_PER_CLASS), rng)
    return train, ~train


def _count(truth: Array, count: float, rng: np.random.Generator) -> Masks:
    """Train on ``count`` random pixels of each class, but on no more than half of it, and test on the rest."""
    train = _draw_from_each_class(truth, lambda size: min(count, size // 2), rng)
    return train, ~train


def _polygons(truth: Array, count: float, rng: np.random.Generator) -> Masks:
    """Train on ``count`` small squares of each class, such as a user would draw, and test outside their buffer."""
    centres = _draw_from_each_class(truth, lambda _: count, rng)
    half_side = _POLYGON_SIDE // 2
    train = np.zeros(truth.shape, bool)
    for row, column in np.argwhere(centres):
        square = np.s_[max(row - half_side, 0) : row + half_side, max(column - half_side, 0) : column + half_side]
        train[square] |= truth[square] == truth[row, column]
    return train, _outside_buffer(train, _POLYGON_BUFFER)


def _blocks(truth: Array, count: float, rng: np.random.Generator) -> Masks:
    """Cut the scene into square blocks. Draw ``count`` pixels of each class from half of them, and test in the others.

    The grid of blocks has a random origin. A class that got no training pixel is not tested.
    """
    rows, columns = truth.shape
    block_rows = (np.arange(rows) + rng.integers(_BLOCK_SIDE)) // _BLOCK_SIDE
    block_columns = (np.arange(columns) + rng.integers(_BLOCK_SIDE)) // _BLOCK_SIDE
    block_of_pixel = block_rows[:, None] * (block_columns[-1] + 1) + block_columns
    block_count = block_of_pixel.max() + 1
    is_training_block = rng.permutation(block_count) < block_count / 2
    in_training_block = is_training_block[block_of_pixel]
    train = _draw_from_each_class(truth * in_training_block, lambda _: count, rng)
    is_trained_class = np.isin(truth, truth[train])
    return train, ~in_training_block & _outside_buffer(train, _BLOCK_BUFFER) & is_trained_class


def _fields(truth: Array, count: float, rng: np.random.Generator) -> Masks:
    """Draw ``count`` pixels of each class from half of its fields, or connected regions, and test in its others."""
    in_training_field = np.zeros(truth.shape, bool)
    for mask in _class_masks(truth):
        field_of_pixel, field_count = ndimage.label(mask)  # fields are numbered from 1
        training_fields = 1 + rng.permutation(field_count)[: (field_count + 1) // 2]
        in_training_field |= np.isin(field_of_pixel, training_fields)
    train = _draw_from_each_class(truth * in_training_field, lambda _: count, rng)
    return train, ~in_training_field


RULES: dict[str, Callable[[Array, float, np.random.Generator], Masks]] = {
    "share": _share,
    "count": _count,
    "polygons": _polygons,
    "blocks": _blocks,
    "fields": _fields,
}
