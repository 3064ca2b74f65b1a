"""How much each layer of a stack counts in the method ``context``.

A height model may tell the classes apart better than the spectra do, or may only add noise. So each layer's variance is
scaled by the factor that gives the least error on held-out groups of labels. The factors are found by one round of
coordinate search, with a small kernel ridge regression as the test.
"""

import numpy as np

from hsimap.core.arrays import Array, squared_distances
from hsimap.core.groups import can_hold_out, thin
from hsimap.core.parallel import each
from hsimap.methods.context.kernel import cauchy_kernel
from hsimap.methods.context.ridge import class_balanced_weights, group_batches, held_out_predictions, one_hot
from hsimap.methods.context.views import NARROW_VIEWS

# A layer's variance, relative to the largest layer's. It is never 0, so that the layer's edges can still be found.
_MIN_VARIANCE = 1e-6
_TRIED_VARIANCES = (_MIN_VARIANCE, 0.03, 0.1, 0.3, 1.0)
_RIDGE = 0.1
_MAX_PIXELS = 400


def layer_gains(views: Array, feature_layers: Array, classes: Array, groups: Array, seed: int) -> Array:
    """Find a factor for each feature of some labelled pixels, (n, views, features). The largest factor is 1.

    ``feature_layers`` gives the number of each feature's layer. The layers begin with equal variance, and are tuned
    one by one, from the last to the first. All factors are 1 if there is one layer, or if no group can be held out.
    """
    equal_gains = np.ones(len(feature_layers), np.float32)
    layer_count = feature_layers.max() + 1
    if layer_count == 1:
        return equal_gains
    chosen = thin(classes, groups, _MAX_PIXELS, np.random.default_rng(seed))
    views = views[chosen].astype(np.float64)
    classes = classes[chosen]
    groups = groups[chosen]
    pixel_weights = class_balanced_weights(classes, can_hold_out(classes, groups))
    if not pixel_weights.any():
        return equal_gains
    targets = one_hot(classes)
    batches = group_batches(groups)
    distances_by_view = [_squared_distances_by_layer(views[:, view], feature_layers) for view in NARROW_VIEWS]

    def held_out_error(variances: Array) -> float:
        grams = [cauchy_kernel(np.tensordot(variances, by_layer, 1))[0] for by_layer in distances_by_view]
        predictions = held_out_predictions(np.mean(grams, axis=0), _RIDGE, targets, batches)
        return float(pixel_weights @ np.square(predictions - targets).sum(axis=1))

    variances = np.ones(layer_count)
    for layer in reversed(range(layer_count)):
        is_this_layer = np.arange(layer_count) == layer
        trials = [np.where(is_this_layer, tried * variances.max(), variances) for tried in _TRIED_VARIANCES]
        variances = trials[np.argmin(each(held_out_error, trials))]
    gains = np.sqrt((variances / variances.max()).clip(_MIN_VARIANCE))
    return gains[feature_layers].astype(np.float32)


def _squared_distances_by_layer(pixels: Array, feature_layers: Array) -> Array:
    """The squared distances between (n, features) pixels within the features of each layer: (layers, n, n)."""
    layers = [pixels[:, feature_layers == layer] for layer in range(feature_layers.max() + 1)]
    return np.stack([squared_distances(features, features) for features in layers])
