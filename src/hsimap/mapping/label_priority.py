"""Where a new label would improve a map most: active learning by uncertainty sampling.

`label_priority` rates every pixel. `next_pixels` then picks highly rated ones that are spread over the ground and over
the mapped classes.
"""

from functools import reduce

import numpy as np
import scipy

from hsimap.core.arrays import Array, indices_by_key
from hsimap.core.groups import find_groups
from hsimap.core.scores import NO_CONFIDENCE

_MAX_CANDIDATES = 250_000
#: The side of the square over which uncertainty is averaged, in pixels of the preview.
_UNCERTAINTY_SIDE = 5
#: The side of the square in which the variance of colours is measured, likewise.
_TEXTURE_SIDE = 3
#: What is added to the uncertainty, which runs from 0 to 1, of a pixel that is unlike every label.
_NOVELTY_BONUS = 0.25
#: The higher this is, the more a pixel in homogeneous ground is preferred.
_PURITY_POWER = 3


def label_priority(ids: Array, confidence: Array, novel: Array, preview: Array, step: int, seen: Array) -> Array:
    """Rate how much a label would help at each pixel, from 1 to 100. Labelled pixels get 0, and nodata 255.

    The rating grows with the uncertainty in and around a pixel. It falls where the image is more heterogeneous than
    is usual for the mapped class: such a pixel is a mixture, which is hard to name and teaches little.

    Parameters
    ----------
    ids, confidence, novel
        The map, with 0 for nodata; its confidence in percent; and 1 where a pixel is unlike every label.
    preview, step
        A colour picture that shows every ``step``-th row and column. Only those pixels are rated, and each stands for
        its whole block.
    seen
        The rows and columns of the labelled pixels, (n, 2).
    """
    classes = ids[::step, ::step]
    percent = confidence[::step, ::step]
    valid = classes > 0

    uncertainty = np.where(percent == NO_CONFIDENCE, 0.5, 1.01 - percent / 100)
    uncertainty += _NOVELTY_BONUS * (novel[::step, ::step] == 1)
    (uncertainty_around,) = _local_means([uncertainty], valid, _UNCERTAINTY_SIDE)
    heterogeneity = _relative_heterogeneity(preview, classes, valid)
    worth = np.sqrt(uncertainty_around + uncertainty[valid]) / (1 + heterogeneity) ** _PURITY_POWER

    priority = np.ones(classes.shape, np.uint8)
    priority[valid] = np.ceil(100 * np.sqrt(worth / worth.max(initial=1e-9)))
    priority = priority.repeat(step, axis=0).repeat(step, axis=1)[: ids.shape[0], : ids.shape[1]]
    priority[ids == 0] = NO_CONFIDENCE
    priority[tuple(seen.T)] = 0
    return priority


def _relative_heterogeneity(preview: Array, classes: Array, valid: Array) -> Array:
    """For each valid pixel: 1 + the local variance of the preview's colours, divided by its class's median of that."""
    channels = np.moveaxis(preview[..., :3], 2, 0).astype(np.float32, order="C")
    mean_square, *channel_means = _local_means([np.square(channels).sum(axis=0), *channels], valid, _TEXTURE_SIDE)
    heterogeneity = 1 + mean_square - sum(mean**2 for mean in channel_means)
    for pixels in indices_by_key(classes[valid]):
        heterogeneity[pixels] /= np.median(heterogeneity[pixels])
    return heterogeneity


def _local_means(images: list[Array], valid: Array, side: int) -> list[Array]:
    """Average each image over the valid pixels in a square around each valid pixel. The results are flat."""
    counts = _box_sums(valid.astype(np.float32), side)[valid]
    return [_box_sums(image * valid, side)[valid] / counts for image in images]


def _box_sums(values: Array, side: int) -> Array:
    """Sum an image over the square around each pixel. The image is mirrored at its edge."""
    rows, columns = values.shape
    padded = np.pad(values, side // 2, "symmetric")
    column_sums = reduce(np.add, (padded[shift : shift + rows] for shift in range(side)))
    return reduce(np.add, (column_sums[:, shift : shift + columns] for shift in range(side)))


def next_pixels(ids: Array, priority: Array, count: int, seed: int) -> Array:
    """Choose up to ``count`` pixels to label, and return their rows and columns, (n, 2), the most useful first.

    They are chosen one at a time. A pixel's `label_priority` counts for less near a label or an earlier choice, and
    with each earlier choice in its class on the map ``ids``.
    """
    # On a large map, only every step-th row and column is considered.
    step = int(np.ceil(np.sqrt(np.count_nonzero(ids) / _MAX_CANDIDATES))) or 1
    is_mapped = ids[::step, ::step] > 0
    candidates = np.argwhere(is_mapped & (priority[::step, ::step] > 0)) * step
    if not len(candidates):
        return candidates
    tie_breaks = np.random.default_rng(seed).random(len(candidates))
    worth = (priority[tuple(candidates.T)] - tie_breaks) ** 2

    labelled = np.argwhere(priority == 0)
    labelled_patches = find_groups(labelled, np.zeros(len(labelled))).max() + 1 if len(labelled) else 0
    area_per_label = step**2 * len(candidates) / (labelled_patches + count)  # if all were spread evenly
    squared_gaps = _squared_gaps(candidates, labelled, is_mapped, step)

    _, classes = np.unique(ids[tuple(candidates.T)], return_inverse=True)
    proportional_counts = np.maximum(count * np.bincount(classes) / len(classes), 1)
    chosen_counts = np.zeros(len(proportional_counts))
    chosen = []
    for _ in range(min(count, len(candidates))):
        spread_worth = worth * squared_gaps / (squared_gaps + area_per_label)
        class_penalty = 1 + chosen_counts / proportional_counts
        best = (spread_worth / class_penalty[classes]).argmax()
        chosen.append(best)
        chosen_counts[classes[best]] += 1
        squared_gaps = np.minimum(squared_gaps, np.square(candidates - candidates[best]).sum(axis=1))
    return candidates[chosen]


def _squared_gaps(candidates: Array, labelled: Array, is_mapped: Array, step: int) -> Array:
    """The squared distance from each candidate to the nearest label, or to its own mirror image in the map's edge.

    The mirror image counts because a label at the edge has only half as much ground around it. ``is_mapped`` covers
    every ``step``-th row and column.
    """
    without_pinholes = scipy.ndimage.binary_closing(is_mapped) | is_mapped
    steps_to_edge = scipy.ndimage.distance_transform_edt(np.pad(without_pinholes, 1))
    squared_gaps = (2 * step * steps_to_edge[tuple((candidates // step + 1).T)]) ** 2
    if len(labelled):
        to_label, _ = scipy.spatial.KDTree(labelled).query(candidates)
        squared_gaps = np.minimum(squared_gaps, to_label**2)
    return squared_gaps
