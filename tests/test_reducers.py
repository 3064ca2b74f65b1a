"""The reducers of spectra, as scikit-learn transformers."""

import tracemalloc

import numpy as np
import pytest
from factories import fields
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import eigh, subspace_angles
from scipy.spatial.distance import cdist
from sklearn import manifold
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

from hsimap import (
    GLMS,
    LLE,
    LLTSA,
    LPP,
    MNF,
    NPE,
    PCA,
    SPP,
    InputError,
    Isomap,
    IsometricProjection,
    LaplacianEigenmaps,
    ReducerWarning,
    SpatialGLMS,
    open_cube,
    reduce,
)
from hsimap.features.catalogue import make_reducer
from hsimap.features.graph import Graph
from hsimap.features.structures import heat_weights

pytestmark = pytest.mark.filterwarnings("ignore::hsimap.ReducerWarning")

ON_GRAPH = [GLMS, IsometricProjection, NPE, LPP, LLTSA, Isomap, LLE, LaplacianEigenmaps]
ALL = [*ON_GRAPH, SPP, PCA]
FEW = np.random.default_rng(0).normal(size=(40, 60))
MANY = np.random.default_rng(1).normal(size=(80, 6)) * np.arange(1, 7)


def embed(reducer, spectra):
    """The fitted spectra's own coordinates, in the order of the spectra."""
    reducer.fit(spectra)
    if hasattr(reducer, "components_"):
        return reducer.transform(spectra)
    return reducer.embedding_


@pytest.mark.parametrize("kind", ALL)
def test_scikit_learns_checks_pass(kind):
    outcomes = check_estimator(kind(max_samples=25) if kind is SPP else kind(), on_skip=None)
    assert sum(outcome["status"] == "passed" for outcome in outcomes) > 40


@pytest.mark.parametrize("spectra", [FEW, MANY], ids=["few", "many"])
@pytest.mark.parametrize(
    ("one", "other"),
    [
        (GLMS(3, n_neighbors=8, global_weight=0), NPE(3, n_neighbors=8)),
        (GLMS(3, n_neighbors=8, local_weight=0), IsometricProjection(3, n_neighbors=8)),
        (GLMS(3, n_neighbors=79, local_weight=0), PCA(3)),
        (GLMS(3, n_neighbors=79, local_weight=0, n_landmarks=1), PCA(3)),
        (IsometricProjection(3, n_neighbors=79), PCA(3)),
    ],
    ids=repr,
)
def test_the_identities_of_glms(one, other, spectra):
    assert subspace_angles(one.fit(spectra).components_.T, other.fit(spectra).components_.T).max() < 1e-6


@pytest.mark.parametrize(("linear", "parent"), [(NPE, LLE), (LPP, LaplacianEigenmaps), (IsometricProjection, Isomap)])
def test_with_few_spectra_a_linear_method_spans_what_its_parent_does(linear, parent):
    assert subspace_angles(*(embed(kind(3, n_neighbors=8), FEW) for kind in (linear, parent))).max() < 1e-6


def test_glms_equals_its_formula_with_dense_matrices():
    x = MANY - MANY.mean(axis=0)
    size = len(MANY)
    centring = np.eye(size) - 1 / size
    rest = np.eye(size)
    for row, near in enumerate(np.argsort(cdist(x, x))[:, 1:9]):
        gram = (x[near] - x[row]) @ (x[near] - x[row]).T
        weights = np.linalg.solve(gram + 1e-3 * np.trace(gram) * np.eye(8), np.ones(8))
        rest[row, near] = -weights / weights.sum()
    far = x.T @ (-0.5 * centring @ manifold.Isomap(n_neighbors=8).fit(x).dist_matrix_ ** 2 @ centring) @ x
    near = x.T @ rest.T @ rest @ x
    values, axes = eigh(2 * far / np.trace(far) - 0.5 * near / np.trace(near), x.T @ x)
    glms = GLMS(4, n_neighbors=8, global_weight=2, local_weight=0.5, n_landmarks=None).fit(MANY)
    expected = (axes / np.linalg.norm(axes, axis=0))[:, :-5:-1].T
    expected *= np.sign([row[np.abs(row).argmax()] for row in expected])[:, None]
    assert_allclose(glms.components_, expected, atol=1e-8)
    assert_allclose(glms.eigenvalues_, values[:-5:-1])


def test_landmarks_come_close_to_exact_also_in_a_band_where_few_spectra_vary():
    spectra = np.random.default_rng(0).normal(size=(1500, 8)) * [9, 6, 4, 1, 1, 1, 1, 0.01]
    spectra[:2, 7] = 400, 420
    exact, quick = (GLMS(4, n_landmarks=count).fit_transform(spectra) for count in (None, 100))
    assert subspace_angles(exact, quick).max() < 0.1


def test_exact_glms_holds_no_matrix_of_all_pairs(monkeypatch):
    monkeypatch.setattr("hsimap.features.structures._PATHS_AT_ONCE", 1)
    monkeypatch.setattr("hsimap.features.neighbours._LEAF_SIZE", 100)
    spectra = np.random.default_rng(0).normal(size=(2000, 3))
    tracemalloc.start()
    GLMS(2, n_neighbors=6, n_landmarks=None).fit(spectra)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2000**2


def test_pca_is_orthonormal_and_loses_the_discarded_eigenvalues():
    pca = PCA(3).fit(FEW)
    centred = FEW - FEW.mean(axis=0)
    assert_allclose(pca.components_ @ pca.components_.T, np.eye(3), atol=1e-12)
    lost = np.sum((centred - pca.transform(FEW) @ pca.components_) ** 2)
    assert lost == pytest.approx(np.linalg.eigvalsh(centred.T @ centred)[:-3].sum())


def test_isomap_on_a_complete_graph_is_pca():
    assert_allclose(np.abs(embed(Isomap(3, n_neighbors=39), FEW)), np.abs(embed(PCA(3), FEW)), atol=1e-8)


@pytest.mark.parametrize(("ours", "theirs"), [(Isomap, manifold.Isomap), (LLE, manifold.LocallyLinearEmbedding)])
def test_new_spectra_land_where_scikit_learn_puts_them(ours, theirs):
    features = (kind(n_components=3, n_neighbors=8).fit(MANY[:60]).transform(MANY[60:]) for kind in (ours, theirs))
    assert_allclose(*map(np.abs, features), atol=1e-7)


@pytest.mark.parametrize(("kind", "tolerance"), [(Isomap, 1e-8), (LLE, 0.02)])
def test_a_fitted_spectrum_is_placed_on_its_own_coordinates(kind, tolerance):
    reducer = kind(3, n_neighbors=8)
    own = embed(reducer, FEW)
    assert np.abs(reducer.transform(FEW) - own).max() < tolerance * np.abs(own).max()


def test_the_nystrom_rule_returns_the_embedding_when_fed_the_graphs_weights():
    reducer = LaplacianEigenmaps(3, n_neighbors=8).fit(FEW)
    weights = heat_weights(Graph.of(reducer.mapping_.points, 8))[0].toarray()
    assert_allclose(
        reducer.mapping_.mix(np.tile(np.arange(40), (40, 1)), weights), reducer.mapping_.coordinates, atol=1e-9
    )


def test_glms_is_tuned_in_a_pipeline():
    cube, truth = fields(12, 36, noise=1)
    grid = {"glms__n_components": [1, 4], "glms__global_weight": [1, 10]}
    search = GridSearchCV(make_pipeline(GLMS(), SVC()), grid, cv=2).fit(cube.reshape(-1, 12), truth.ravel())
    assert search.best_params_["glms__n_components"] == 4
    assert search.best_score_ > 0.9


@pytest.mark.parametrize("kind", [*ON_GRAPH, SPP])
def test_copies_order_constant_bands_and_the_unit_change_nothing(kind):
    plain = kind(3).fit_transform(MANY)
    rows = np.random.default_rng(0).permutation(np.r_[np.arange(80), np.zeros(30, int), np.arange(20)])
    messy = kind(3).fit_transform(np.insert(1000 * MANY + 5000, [0, 4], 0.1, axis=1)[rows])
    assert_allclose(messy / np.abs(messy).max(), plain[rows] / np.abs(plain).max(), atol=1e-4)


@pytest.mark.parametrize("kind", ALL)
def test_a_subsample_is_seeded_and_named(kind):
    first, again, other = (kind(2, max_samples=30, random_state=seed).fit(MANY) for seed in (1, 1, 2))
    assert len(first.fitted_rows_) == 30
    assert set(first.fitted_rows_) != set(other.fitted_rows_)
    assert_array_equal(first.transform(MANY), again.transform(MANY))
    assert_allclose(first.transform(MANY), kind(2).fit(MANY[first.fitted_rows_]).transform(MANY), atol=1e-6)


@pytest.mark.parametrize("kind", ON_GRAPH)
def test_a_disconnected_graph_is_named_and_the_clusters_stay_apart(kind):
    spectra = MANY + np.repeat([0, 100], 40)[:, None]
    with pytest.warns(ReducerWarning, match="disconnected.*2 parts"):
        first = kind(2).fit_transform(spectra)[:, 0]
    assert abs(np.corrcoef(first, np.repeat([0, 1], 40))[0, 1]) > 0.95


def test_few_spectra_are_named_and_a_pca_step_is_offered():
    with pytest.warns(ReducerWarning, match="40 distinct spectra for 60") as caught:
        GLMS(3).fit(FEW)
    (note,) = caught.pop(ReducerWarning).message.args
    assert "pca_variance" in note.remedy
    assert "pca_variance" not in note.words_for("client")
    assert GLMS(3).learn(FEW[:, :30]).notes_
    assert not GLMS(3).learn(FEW[:, :10]).notes_
    npe = NPE(5, pca_variance=0.01).fit(FEW)
    assert not npe.notes_
    assert subspace_angles(npe.components_.T, PCA(5).fit(FEW).components_.T).max() < 1e-6


@pytest.mark.parametrize("kind", ALL)
@pytest.mark.parametrize(
    ("spectra", "cause"),
    [
        (MANY[:, :4], "only 4 bands"),
        (MANY * [1, 1, 0, 0, 1, 1], "only 4 of the 6 bands vary"),
        (np.tile(FEW[:5], (9, 1)), "5 distinct spectra span only 4"),
        (MANY[:, [0, 1, 2, 3, 3, 0]], "mixtures of others"),
        (np.full((9, 6), 0.1), "are the same"),
    ],
)
def test_more_features_than_exist_are_refused_with_the_cause(kind, spectra, cause):
    with pytest.raises(InputError, match=cause):
        kind(5).fit(spectra)


@pytest.mark.parametrize("kind", ALL)
def test_by_default_there_are_20_features_or_all_that_exist(kind):
    assert [kind().fit(spectra).n_components_ for spectra in (FEW, MANY)] == [20, 6]
    assert np.isfinite(kind().fit_transform(FEW[:4])).all()


CHAIN = np.c_[np.cos(np.arange(30) ** 1.1 / 12), np.sin(np.arange(30) ** 1.1 / 12)]


@pytest.mark.parametrize(
    ("reducer", "spectra", "cause"),
    [
        (Isomap(2, n_neighbors=1), CHAIN, "geodesic distances give only 1"),
        (IsometricProjection(2, n_neighbors=1), CHAIN, "geodesic distances give only 1"),
        (Isomap(39, n_neighbors=3), FEW, "geodesic distances give"),
        (PCA(3), np.vstack([MANY, [[1e12] * 6]]), "Row 80 lies so far"),
        (LLTSA(3, n_neighbors=4), FEW, "more than 4 neighbours for 3 features, and n_neighbors is 4"),
        (LLTSA(3), FEW[:4], "only 4 distinct spectra"),
        (GLMS(global_weight=0, local_weight=0), FEW, "both 0"),
        (GLMS(local_weight=np.nan), FEW, "local_weight takes a number"),
        (GLMS(2.5), FEW, "n_components takes a whole number"),
        (GLMS("2"), FEW, "n_components takes a whole number"),
        (LPP(n_neighbors=0), FEW, "n_neighbors takes"),
    ],
)
def test_impossible_parameters_are_refused(reducer, spectra, cause):
    with pytest.raises(InputError, match=cause):
        reducer.fit(spectra)


IMAGE, IMAGE_TRUTH = fields(12, 24, bands=5)


@pytest.mark.parametrize(("kind", "name"), [(SpatialGLMS, "glms-spatial"), (MNF, "mnf")])
def test_a_reducer_of_images_gives_the_features_of_its_command(kind, name):
    image = IMAGE.copy()
    image[0, 0, 1] = np.nan
    expected = reduce(image, name, dims=3, seed=4).read()
    reducer = kind(3, random_state=4)
    assert_allclose(reducer.fit_transform(image), expected, atol=1e-3)
    assert_allclose(reducer.fit(open_cube(image)).transform(image[1]), expected[1], atol=1e-3)
    assert_allclose((image[1] - reducer.mean_) @ reducer.components_.T, expected[1], atol=1e-3)
    assert make_reducer(reducer) == make_reducer(name, 3)


def test_a_reducer_of_images_takes_a_numpy_integer_as_the_same_seed():
    first, second = (MNF(2, max_samples=50, random_state=seed).fit(IMAGE) for seed in (4, np.int64(4)))
    assert_allclose(first.components_, second.components_)


def test_a_reducer_of_images_does_not_take_the_columns_of_an_xarray_for_bands():
    xarray = pytest.importorskip("xarray")
    for unopened in xarray.DataArray(np.moveaxis(IMAGE, 2, 0), dims=("band", "y", "x")), "scene.tif":
        with pytest.raises(InputError, match="open_cube"):
            MNF(2).fit(unopened)


def test_a_reducer_of_images_enters_a_pipeline_fitted():
    spectra = IMAGE.reshape(-1, 5)
    with pytest.raises(InputError, match="FrozenEstimator"):
        MNF(2).fit(spectra)
    model = make_pipeline(FrozenEstimator(MNF(2).fit(IMAGE)), SVC())
    assert cross_val_score(model, spectra, IMAGE_TRUTH.ravel(), cv=2).min() > 0.95
