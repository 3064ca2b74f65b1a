"""A quick SVM solver for the search of C and γ, which fits and predicts in one call.

The search fits a hundred small SVMs, each with a machine for every pair of classes. In scikit-learn most of that
time goes to setting them up. This solves the same problems to the same tolerance, by the sequential minimal
optimisation (SMO) of Fan, Chen and Lin (2005).

A pixel's *weight* is its signed dual coefficient: from 0 to C in the first class of a pair, and from −C to 0 in the
second. Its *residual* is its target, 1 or −1, less the weighted sum of its kernel values. Each step of SMO moves weight
from one pixel, the *giver*, to another, the *taker*, so the weights always sum to 0. The machine is solved once no
pixel that can take weight has a higher residual than one that can give it.
"""

import numpy as np

from hsimap._simd.lanes import LANES, at_least, greatest, last_equal, load, store, whole_lanes
from hsimap.core.arrays import Array
from hsimap.core.compiling import compiled

_TOLERANCE = 1e-3  # of the residuals, as in LIBSVM
_MAX_STEPS = 10**7
_MIN_CURVATURE = 1e-12  # two copies of one spectrum have none

# The rows of the solver's state, which has a column for each pixel.
_WEIGHT = 0
_LOWER_BOUND = 1  # of the weight: 0 or −C. The upper bound is C more.
_RESIDUAL = 2
_TAKING_PENALTY = 3  # infinite if the weight is at its upper bound, and else 0. Subtracting it needs no branch.
_GIVING_PENALTY = 4  # the same at the lower bound
_MERIT = 5  # how good a taker, or giver, the pixel would be in this step
_STATE_ROWS = 6


def predict_held_out(gram: Array, classes: Array, train: Array, test: Array, c: float) -> Array:
    """Fit an SVM with the penalty ``c`` to the ``train`` pixels, and predict the classes of the ``test`` pixels.

    ``gram`` is the kernel between all the pixels, and has ones on its diagonal. ``train`` and ``test`` index it.
    """
    train = train[np.argsort(classes[train], kind="stable")]
    trained_classes, starts, counts = np.unique(classes[train], return_index=True, return_counts=True)
    largest_pair = whole_lanes(np.sort(counts)[-2:].sum())
    pair_gram = np.zeros((largest_pair, largest_pair))
    votes = np.zeros((len(trained_classes), len(test)))
    _vote(gram, train, np.append(starts, len(train)), gram[test].T.copy(), float(c), pair_gram, votes)
    return trained_classes[votes.argmax(axis=0)]


@compiled(fastmath={"contract"})
def _vote(gram: Array, train: Array, starts: Array, test_gram: Array, c: float, pair_gram: Array, votes: Array) -> None:
    """Fit a machine for each pair of classes, and add its vote on each test pixel to ``votes``, (classes, tested).

    ``train`` is sorted by class, and ``starts`` says where each class begins in it and where the last ends.
    ``test_gram`` is (all pixels, tested). ``pair_gram`` is scratch space for the Gram matrix of any two classes.
    """
    pixels = np.empty(len(pair_gram), np.uint64)
    state = np.empty((_STATE_ROWS, len(pair_gram)))
    margins = np.empty(votes.shape[1])
    for first in range(len(votes)):
        for second in range(first + 1, len(votes)):
            size = 0
            for number in first, second:
                for index in range(starts[number], starts[number + 1]):
                    pixels[size] = train[index]
                    state[_LOWER_BOUND, size] = 0.0 if number == first else -c
                    size += 1
            for row in range(size):
                for column in range(size):
                    pair_gram[row, column] = gram[pixels[row], pixels[column]]
            intercept = _solve(pair_gram, size, state, c)

            for tested in range(len(margins)):
                margins[tested] = intercept
            for index in range(size):
                weight = state[_WEIGHT, index]
                kernel = test_gram[pixels[index]]
                if weight != 0:
                    for tested in range(len(margins)):
                        margins[tested] += weight * kernel[tested]
            for tested in range(len(margins)):
                votes[first, tested] += margins[tested] > 0
            for tested in range(len(margins)):
                votes[second, tested] += margins[tested] <= 0


@compiled(error_model="numpy")
def _solve(gram: Array, size: int, state: Array, c: float) -> float:
    """Find the weights of the state's first ``size`` pixels, whose lower bounds are set, and return the intercept.

    The loops that step by `LANES` work on that many pixels at once, as SIMD vectors.
    """
    # The columns that pad the last vector keep these infinite penalties, so they are never chosen.
    for start in range(0, size, LANES):
        store(state, (_RESIDUAL, start), 0.0)
        store(state, (_TAKING_PENALTY, start), np.inf)
        store(state, (_GIVING_PENALTY, start), np.inf)
    for index in range(size):
        state[_RESIDUAL, index] = -1 if state[_LOWER_BOUND, index] else 1
        _set_weight(state, index, 0.0, c)
    taker = giver = 0
    moved = 0.0
    for _ in range(_MAX_STEPS):
        # Update the residuals for the weight that the last step moved. The taker is the pixel with the highest.
        best_merits = load(state, (_RESIDUAL, 0)) - np.inf  # a vector of −∞
        for start in range(0, size, LANES):
            change = load(gram, (taker, start)) - load(gram, (giver, start))
            residuals = load(state, (_RESIDUAL, start)) - moved * change
            merits = residuals - load(state, (_TAKING_PENALTY, start))
            store(state, (_RESIDUAL, start), residuals)
            store(state, (_MERIT, start), merits)
            best_merits = at_least(best_merits, merits)
        taker_residual = greatest(best_merits)
        taker = _last_with_merit(state, size, taker_residual)

        # The giver is the pixel with which the objective improves most, which is by gap² / curvature.
        best_merits = best_merits - np.inf
        widest_gaps = best_merits
        for start in range(0, size, LANES):
            gaps = taker_residual - load(state, (_RESIDUAL, start)) - load(state, (_GIVING_PENALTY, start))
            widest_gaps = at_least(widest_gaps, gaps)
            gaps = at_least(gaps, 0)
            merits = gaps * gaps / at_least(1 - load(gram, (taker, start)), _MIN_CURVATURE)
            store(state, (_MERIT, start), merits)
            best_merits = at_least(best_merits, merits)
        if greatest(widest_gaps) < _TOLERANCE:
            break
        giver = _last_with_merit(state, size, greatest(best_merits))

        # Take a Newton step, as far as the bounds allow. A weight that reaches its bound is set to it exactly.
        upper_bound = state[_LOWER_BOUND, taker] + c
        lower_bound = state[_LOWER_BOUND, giver]
        room = upper_bound - state[_WEIGHT, taker]
        supply = state[_WEIGHT, giver] - lower_bound
        curvature = 2 * max(1 - gram[taker, giver], _MIN_CURVATURE)
        moved = min((taker_residual - state[_RESIDUAL, giver]) / curvature, room, supply)
        _set_weight(state, taker, upper_bound if moved == room else state[_WEIGHT, taker] + moved, c)
        _set_weight(state, giver, lower_bound if moved == supply else state[_WEIGHT, giver] - moved, c)

    # The intercept is the mean residual of the free pixels, at neither bound, or else the middle of the widest gap.
    free_total = 0.0
    free_count = 0
    for index in range(size):
        if state[_TAKING_PENALTY, index] == state[_GIVING_PENALTY, index]:
            free_total += state[_RESIDUAL, index]
            free_count += 1
    if free_count:
        return free_total / free_count
    return float(taker_residual - greatest(widest_gaps) / 2)


@compiled()
def _set_weight(state: Array, index: int, weight: float, c: float) -> None:
    """Set a pixel's weight, and the penalties that follow from it."""
    state[_WEIGHT, index] = weight
    state[_TAKING_PENALTY, index] = 0 if weight < state[_LOWER_BOUND, index] + c else np.inf
    state[_GIVING_PENALTY, index] = 0 if weight > state[_LOWER_BOUND, index] else np.inf


@compiled()
def _last_with_merit(state: Array, size: int, merit: float) -> int:
    """The index of the last pixel whose merit is exactly this."""
    found = 0
    for start in range(0, size, LANES):
        lane = last_equal(load(state, (_MERIT, start)), merit)
        found = start + lane if lane >= 0 else found
    return found
