"""Where a new label would help most."""

import numpy as np
from scipy.ndimage import uniform_filter
from scipy.spatial import KDTree

from hsimap.core.arrays import Array
from hsimap.core.groups import find_groups
from hsimap.core.results import NO_CONFIDENCE

_MOST_CANDIDATES = 500_000
_PATCH = 5
_UNLIKE = 0.25
_SPACING = 0.5
_VARIETY = 1.0


def next_places(ids: Array, confidence: Array, unlike: Array, labelled: Array, count: int, seed: int) -> Array:
    """Choose up to ``count`` pixels, (n, 2), the most useful first. ``labelled`` are those that have a label.

    A pixel's worth is the doubt in the patch around it, so that the middle of a doubtful area beats the mixed
    pixels of an edge. It falls near a label or an earlier choice, and with each choice in its mapped class.
    """
    rng = np.random.default_rng(seed)
    step = int(np.ceil(np.sqrt(np.count_nonzero(ids) / _MOST_CANDIDATES))) or 1
    classes, sure, strange = (image[::step, ::step] for image in (ids, confidence, unlike))
    valid = classes > 0
    doubt = np.where(sure == NO_CONFIDENCE, 0.5, 1.01 - sure / np.float32(100)) + _UNLIKE * (strange == 1)
    around = uniform_filter(doubt * valid, _PATCH)[valid] / uniform_filter(valid.astype(np.float32), _PATCH)[valid]
    places = np.argwhere(valid) * step
    worth = (around + doubt[valid]) * rng.uniform(0.98, 1, len(places))

    spots = find_groups(labelled, np.zeros(len(labelled))).max() + 1 if len(labelled) else 0
    spacing = _SPACING * step * np.sqrt(len(places) / (spots + count))
    gaps = KDTree(labelled).query(places)[0] ** 2 if len(labelled) else np.full(len(places), np.inf)
    kinds = np.unique(classes[valid], return_inverse=True)[1]
    taken, fair = np.zeros(kinds.max(initial=0) + 1), np.maximum(count * np.bincount(kinds) / len(kinds), 1)
    chosen: list[int] = []
    while len(chosen) < count and gaps.any():
        merit = worth * gaps.clip(max=1e30) / (gaps.clip(max=1e30) + spacing**2) / (1 + _VARIETY * taken / fair)[kinds]
        chosen.append(best := int(merit.argmax()))
        taken[kinds[best]] += 1
        gaps = np.minimum(gaps, np.square(places - places[best]).sum(axis=1))
    return places[chosen]
