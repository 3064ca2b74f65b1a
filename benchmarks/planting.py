"""Small features that are planted in a scene, to see whether a map keeps them.

Reference maps seldom draw a pond, a clearing or a road, so accuracy against them rewards a map that erases those.
"""

import numpy as np
from scipy.ndimage import maximum_filter, minimum_filter

#: The rows and columns of each kind of feature. Every second one is turned by a right angle.
SHAPES = {"Lines": (1, 7), "2 × 2": (2, 2), "Single pixels": (1, 1)}
GAP = 6  # pixels that are left between two features
#: Of each kind there are at most so many, and no more than one for so many pixels that have room for a feature.
MOST_FEATURES = 100
PIXELS_PER_FEATURE = 250


def plant(
    cube: np.ndarray, truth: np.ndarray, train: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return a copy of the cube with features in it, and rasters of their classes and of their kinds, from 1.

    A feature lies inside one region of the truth, and off the training pixels. Each of its pixels gets the spectrum of
    a random truth pixel of one other class, which did not train.
    """
    is_untrained = (truth > 0) & ~train
    spectra = {value: cube[is_untrained & (truth == value)] for value in np.unique(truth[is_untrained])}
    is_free = is_untrained & (minimum_filter(truth, 3) == maximum_filter(truth, 3))
    wanted = min(MOST_FEATURES, 1 + is_free.sum() // PIXELS_PER_FEATURE)
    cube = cube.copy()
    classes = np.zeros_like(truth)
    kinds = np.zeros_like(truth)
    for kind, shape in enumerate(SHAPES.values(), start=1):
        count = 0
        for row, column in rng.permutation(np.argwhere(is_free)):
            height, width = shape[::-1] if count % 2 else shape
            feature = np.s_[row : row + height, column : column + width]
            if is_free[feature].sum() < height * width:
                continue
            value = rng.choice([other for other in spectra if other != truth[row, column]])
            cube[feature] = rng.choice(spectra[value], (height, width))
            classes[feature] = value
            kinds[feature] = kind
            is_free[max(row - GAP, 0) : row + height + GAP, max(column - GAP, 0) : column + width + GAP] = False
            count += 1
            if count == wanted:
                break
    return cube, classes, kinds
