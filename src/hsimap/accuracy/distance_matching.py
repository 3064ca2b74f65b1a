"""Nearest-neighbour distance matching (Milà et al. 2022): which other labels to leave out when a label is tested.

A test is fair to a map if the tested labels lie as far from the nearest training label as the map's pixels do.
`matched_sets` leaves out neighbours of each label until those two distributions of distances match, in any measure of
distance. That gives each label a set of its own. `packed_folds` joins the sets into a few folds, for methods that must
be refitted for every set.
"""

import numpy as np

from hsimap.core.arrays import Array
from hsimap.core.compiling import compiled

#: The fold of a label that is not tested.
NO_FOLD = -1
#: To test a class that it does not test yet, a fold may shrink its training set to this share of the labels.
_MIN_TRAINING_SHARE_FOR_NEW_CLASS = 0.5


def matched_sets(
    distances: Array, map_distances: Array, classes: Array, groups: Array, is_testable: Array, min_training_share: float
) -> Array:
    """Return (n, n) booleans, whose row i says which of the n labels are left out when label i is tested.

    ``distances`` are the (n, n) distances between the labels, and ``map_distances`` those from a sample of the map's
    pixels to their nearest label.

    Each label starts with its own group left out. The pairs of labels are then visited from the closest to the
    farthest. If the share of labels that have a training label within that distance is already as large as the share
    of the map that has, the neighbour's group is left out too. Otherwise the neighbour stays, and the label's set is
    final. At least ``min_training_share`` of the labels always stay, and one of the label's own class.

    >>> places = np.array([0.0, 1, 10, 11])
    >>> distances, classes = np.abs(places[:, None] - places), np.array([0, 1, 0, 1])
    >>> matched_sets(distances, np.array([9.0]), classes, np.arange(4), np.ones(4, bool), 0.5).astype(int)[0]
    array([1, 1, 0, 0])
    """
    closest_pairs_first = _rising_order(distances.ravel())
    pair_distances = distances.ravel()[closest_pairs_first]
    map_pixels_within = np.searchsorted(np.sort(map_distances), pair_distances, "right")
    quotas = map_pixels_within * (is_testable.sum() / len(map_distances))
    left_out = np.equal.outer(groups, groups)
    _leave_out_neighbours(
        closest_pairs_first,
        quotas,
        classes.astype(np.int64),
        groups.astype(np.int64),
        ~is_testable,
        min_training_share * len(groups),
        left_out,
    )
    return left_out


def _rising_order(distances: Array) -> Array:
    """The indices of distances from the least up. Those that are equal in float32 stay in their order.

    The bits of a float that is not negative rise with its value. Sorting those bits, with the index after them, is ten
    times as fast as a stable `numpy.argsort`.
    """
    bits = distances.astype(np.float32).view(np.int32).astype(np.int64)
    return np.sort(bits << 32 | np.arange(len(bits))) & 0xFFFFFFFF


@compiled()
def _leave_out_neighbours(
    pairs: Array, quotas: Array, classes: Array, groups: Array, is_final: Array, min_training: float, left_out: Array
) -> None:
    """Grow the rows of ``left_out`` in place, until ``is_final`` holds for their labels.

    ``pairs`` are flat indices into an (n, n) matrix. ``quotas`` says for each pair how many labels may have a training
    label within that pair's distance.
    """
    label_count = len(classes)
    final_count = 0
    for step in range(len(pairs)):
        label = pairs[step] // label_count
        neighbour = pairs[step] % label_count
        if is_final[label] or left_out[label, neighbour]:
            continue
        # Count what would still train without the neighbour's group. Below the quota both stay 0, so that it is kept.
        remaining = 0
        remaining_of_class = 0
        if final_count >= quotas[step]:
            for other in range(label_count):
                remains = not left_out[label, other] and groups[other] != groups[neighbour]
                remaining += remains
                remaining_of_class += remains and classes[other] == classes[label]
        if remaining >= min_training and remaining_of_class:
            for other in range(label_count):
                left_out[label, other] |= groups[other] == groups[neighbour]
        else:
            is_final[label] = True
            final_count += 1


def packed_folds(
    left_out: Array, order: Array, classes: Array, fold_count: int, min_training_share: float
) -> tuple[Array, Array]:
    """Pack the labels' sets from `matched_sets` into folds. A fold leaves out the union of the sets of its labels.

    The labels named in ``order`` take their turns, and each joins the fold that it enlarges least. A fold must keep
    ``min_training_share`` of all labels for training, and a third of each class that it tests. Both limits give way to
    a label whose own set already breaks them. A label that fits no fold is not tested.

    Returns each label's fold or `NO_FOLD`, and (folds, n) booleans that say which labels each fold leaves out.
    """
    label_count = len(classes)
    one_hot = np.eye(classes.max() + 1, dtype=np.float32)[classes]
    class_sizes = one_hot.sum(axis=0)
    min_share_for_new_class = min(min_training_share, _MIN_TRAINING_SHARE_FOR_NEW_CLASS)

    fold_of = np.full(label_count, NO_FOLD)
    left_out_of_fold = np.zeros((fold_count, label_count), bool)
    # How many labels of each class a fold must keep. It is 0 for a class that the fold does not test.
    required = np.zeros((fold_count, len(class_sizes)))
    for label in order:
        label_class = classes[label]
        class_size = class_sizes[label_class]
        trains_if_alone = ~left_out[label]

        # What each fold would be like with this label in it.
        new_left_out = left_out_of_fold | left_out[label]
        new_training = ~new_left_out @ one_hot  # (folds, classes)
        new_required = required.copy()
        required_by_label = min((trains_if_alone & (classes == label_class)).sum(), class_size / 3)
        new_required[:, label_class] = np.maximum(required[:, label_class], required_by_label)

        tests_the_class = required[:, label_class] > 0
        min_training = np.where(tests_the_class, min_training_share, min_share_for_new_class) * label_count
        keeps_enough_in_all = new_training.sum(axis=1) >= np.minimum(min_training, trains_if_alone.sum())
        keeps_enough_of_each_class = (new_training >= new_required).all(axis=1)
        fits = keeps_enough_in_all & keeps_enough_of_each_class
        if not fits.any():
            continue

        # Growth costs up to double in a fold that would lack much of the label's class. Ties go to the smaller fold.
        growth = (new_left_out & ~left_out_of_fold).sum(axis=1)
        missing_share_of_class = (class_size - new_training[:, label_class]) / class_size
        cost = growth * (1 + missing_share_of_class) + left_out_of_fold.mean(axis=1)
        fold = np.where(fits, cost, np.inf).argmin()
        fold_of[label] = fold
        left_out_of_fold[fold] = new_left_out[fold]
        required[fold] = new_required[fold]
    return fold_of, left_out_of_fold
