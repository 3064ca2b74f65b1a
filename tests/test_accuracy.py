import numpy as np
import pytest
from affine import Affine
from factories import NORTH_UP, UTM, as_raster
from hypothesis import given
from hypothesis import strategies as st
from rasterio.crs import CRS
from scipy import ndimage
from sklearn.metrics import cohen_kappa_score

from hsimap import InputError, open_labels
from hsimap.accuracy.metrics import measure
from hsimap.accuracy.splits import split_truth
from hsimap.core.grid import Grid
from hsimap.core.groups import find_groups, group_folds, thin
from hsimap.mapping.hectares import hectares_by_id

seeds = st.integers(0, 10**6)


@pytest.fixture(scope="module")
def truth():
    return as_raster(open_labels("indian-pines", "indian-pines"))


def random_labels(seed):
    rng = np.random.default_rng(seed)
    raster = rng.integers(0, 4, (9, 13)) * (rng.random((9, 13)) < rng.uniform(0.1, 1))
    raster[0, 0] = 1
    positions = np.argwhere(raster)
    return raster, positions, raster[raster > 0] - 1


@given(seeds)
def test_groups_are_the_connected_patches_of_each_class(seed):
    raster, positions, classes = random_labels(seed)
    patches = sum(
        (ndimage.label(raster == value, np.ones((3, 3)))[0] + 1000 * value) * (raster == value) for value in (1, 2, 3)
    )[raster > 0]
    groups = find_groups(positions, classes)
    assert np.array_equal(groups[:, None] == groups, patches[:, None] == patches)


@given(seeds)
def test_folds_divide_no_group_and_leave_every_class_in_training(seed):
    _, positions, classes = random_labels(seed)
    groups = find_groups(positions, classes)
    folds = group_folds(classes, groups, 10, np.random.default_rng(seed))
    for fold in folds:
        assert not set(groups[fold]) & set(np.delete(groups, fold))
        assert set(np.delete(classes, fold)) == set(classes)
    assessable = [pixel for pixel, own in enumerate(classes) if len(set(groups[classes == own])) > 1]
    assert len(folds) <= 10
    assert sorted(pixel for fold in folds for pixel in fold) == assessable


def test_thinning_keeps_small_classes_and_small_groups():
    classes, groups = np.repeat([0, 0, 1, 1], [10_000, 3, 2, 2]), np.repeat([0, 1, 2, 3], [10_000, 3, 2, 2])
    chosen = thin(classes, groups, 300, np.random.default_rng(0))
    assert len(set(chosen)) == 300
    assert np.bincount(groups[chosen])[1:].tolist() == [3, 2, 2]


def test_share_and_count_draw_the_stated_numbers(truth):
    train, test = split_truth(truth, "share:0.05", 0)
    assert (train.sum(), test.sum()) == (510, 10_249 - 510)
    assert np.bincount(truth[split_truth(truth, "count:15", 0)[0]])[7:10].tolist() == [14, 15, 10]


@pytest.mark.parametrize(("rule", "gap", "most"), [("polygons:3", 2, 48), ("blocks:20", 5, 20), ("fields:20", 0, 20)])
def test_spatial_splits_keep_test_pixels_away(truth, rule, gap, most):
    train, test = split_truth(truth, rule, 1)
    assert ndimage.distance_transform_cdt(~train)[test].min() > gap
    assert truth[train].all()
    assert set(truth[test]) <= set(truth[train])
    assert most / 2 < np.bincount(truth[train]).max() <= most
    assert np.array_equal(train, split_truth(truth, rule, 1)[0])
    assert not np.array_equal(train, split_truth(truth, rule, 2)[0])


def test_the_fields_split_never_divides_a_field(truth):
    train, test = split_truth(truth, "fields:20", 0)
    for value in range(1, 17):
        regions = ndimage.label(truth == value)[0]
        assert not (set(regions[train]) & set(regions[test])) - {0}


@pytest.mark.parametrize("rule", ["random:5", "share:5", "count:0", "count:1.5", "count", "blocks:nan", "count:inf"])
def test_a_malformed_rule_is_refused(truth, rule):
    with pytest.raises(InputError, match=rule):
        split_truth(truth, rule, 0)


def test_figures_worked_by_hand():
    reference, predicted = np.array([0, 0, 0, 0, 1, 1]), np.array([0, 0, 0, 1, 1, 2])
    accuracy = measure(reference, predicted, np.arange(6), "abc", 0)
    assert accuracy.confusion == ((3, 1, 0), (0, 1, 1), (0, 0, 0))
    assert (accuracy.overall, accuracy.average) == pytest.approx((4 / 6, (3 / 4 + 1 / 2) / 2))
    assert accuracy.kappa == pytest.approx(cohen_kappa_score(reference, predicted))
    assert [accuracy.producers_accuracy(place) for place in range(3)] == [0.75, 0.5, None]
    assert [accuracy.users_accuracy(place) for place in range(3)] == [1, 0.5, None]


def test_the_interval_counts_groups_and_not_pixels():
    classes = np.zeros(4000, int)
    few, many = (measure(classes, classes, np.arange(4000) // size, "ab", 0) for size in (1000, 1))
    assert few.overall_interval[0] < 0.7 < 0.99 < many.overall_interval[0]
    assert few.overall_interval[1] == 1
    assert few.kappa is None


@pytest.mark.parametrize(
    ("transform", "crs", "square_metres"),
    [
        (NORTH_UP, UTM, 900),
        (Affine(100, 0, 1_000_000, 0, -100, 200_000), "EPSG:2263", 30.48**2),  # feet
        (Affine(0.001, 0, 13, 0, -0.001, 52), "EPSG:4326", 68.678 * 111.267),
        (Affine(30, 0, 1_447_000, 0, -30, 6_800_125), "EPSG:3857", 900 * 0.37964),  # at 52°N
    ],
)
def test_hectares_are_ground_area(transform, crs, square_metres):
    ids = np.array([[1, 1, 0], [1, 2, 0]])
    hectares = hectares_by_id(ids, Grid(2, 3, transform, CRS.from_user_input(crs)), 4)
    assert hectares[1:] == pytest.approx(np.array([3, 1, 0]) * square_metres / 10_000, rel=1e-3)
    assert hectares_by_id(ids, Grid(2, 3, transform), 4) is None
