"""The graph and the matrices under the reducers, against dense versions written from their definitions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.sparse.csgraph import connected_components, shortest_path
from scipy.spatial.distance import cdist

from hsimap import open_cube
from hsimap.core.scene_sample import sample_scene
from hsimap.features.geodesics import geodesics
from hsimap.features.graph import Graph
from hsimap.features.image import glms_spatial_axes
from hsimap.features.linear import sparse_weights
from hsimap.features.neighbours import nearest_others
from hsimap.features.projection import principal_axes
from hsimap.features.structures import alignment_scatter, geodesic_scatter, reconstruction_weights


def centred_points(count, bands=4):
    points = np.random.default_rng(0).normal(size=(count, bands))
    return points - points.mean(axis=0)


@given(st.integers(2, 300), st.integers(1, 12), st.integers(1, 30), st.booleans(), st.integers(0, 1000))
def test_the_search_by_boxes_finds_the_true_nearest(size, bands, count, on_lattice, seed):
    rng = np.random.default_rng(seed)
    count = min(count, size - 1)
    points = rng.normal(size=(size, bands)) * 10 * 0.5 ** np.arange(bands)
    points = points.round() if on_lattice else points  # ties, and copies
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("hsimap.features.neighbours._LEAF_SIZE", 16)
        indices, lengths = nearest_others(points, count)
    distances = cdist(points, points) + np.diag(np.full(size, np.inf))
    assert_allclose(np.sort(lengths), np.sort(distances)[:, :count], atol=1e-9)
    assert_allclose(np.take_along_axis(distances, indices, axis=1), lengths, atol=1e-9)
    assert np.diff(indices).all()


@given(st.integers(2, 200), st.integers(1, 4), st.integers(1, 6), st.integers(1, 40), st.integers(0, 1000))
def test_the_sweeps_find_the_shortest_paths(size, bands, neighbours, count, seed):
    rng = np.random.default_rng(seed)
    edges = Graph.of(rng.normal(size=(size, bands)), neighbours).joined()
    sources = rng.integers(size, size=count)
    assert_allclose(geodesics(edges, sources), shortest_path(edges, "D", indices=sources), rtol=1e-12)


@given(st.integers(2, 100), st.integers(1, 80), st.integers(1, 10), st.integers(0, 1000))
def test_iteration_finds_the_leading_principal_axes(pixels, rank, count, seed):
    rng = np.random.default_rng(seed)
    centred = rng.normal(size=(pixels, rank)) * 0.8 ** np.arange(rank) @ rng.normal(size=(rank, 90))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("hsimap.features.projection.MANY_BANDS", 50)
        assert_allclose(principal_axes(centred, count), principal_axes(centred)[:, :count], atol=1e-6)


def test_of_very_many_bands_the_leading_components_give_the_same_spatial_axes(monkeypatch):
    rng = np.random.default_rng(0)
    sample = sample_scene(open_cube(rng.normal(size=(12, 12, 6)).cumsum(axis=0) @ rng.normal(size=(6, 90))), 0)
    exact = glms_spatial_axes(sample, 4, 0)
    for name, value in ("projection.MANY_BANDS", 50), ("image.MANY_BANDS", 50), ("image._SEARCHED_AXES", 10):
        monkeypatch.setattr(f"hsimap.features.{name}", value)
    assert_allclose(glms_spatial_axes(sample, 4, 0), exact, atol=1e-5)


def test_with_every_point_a_landmark_the_scatter_is_exact():
    points = centred_points(60)
    edges = Graph.of(points, 5).joined()
    centring = np.eye(60) - 1 / 60
    exact = points.T @ (-0.5 * centring @ shortest_path(edges, directed=False) ** 2 @ centring) @ points
    assert_allclose(geodesic_scatter(points, edges, np.arange(60)), exact)


def test_landmarks_lose_nothing_where_geodesics_are_straight():
    points = centred_points(60)
    covariance = points.T @ points
    assert_allclose(geodesic_scatter(points, Graph.of(points, 59).edges, np.arange(10)), covariance @ covariance)


def test_each_pair_of_parts_is_joined_by_its_shortest_edge():
    graph = Graph.of(np.array([[0.0], [1], [10], [11], [30], [31], [32.5]]), 1)
    bridges = (graph.joined() - graph.edges).todok()
    assert graph.parts == 3
    assert {ends: length for ends, length in bridges.items() if ends[0] < ends[1]} == {
        (1, 2): 9,
        (1, 4): 29,
        (3, 4): 19,
    }


def test_very_many_parts_are_joined_with_few_edges():
    twins = centred_points(1000).repeat(2, axis=0) + np.random.default_rng(1).normal(0, 1e-6, (2000, 4))
    graph = Graph.of(twins, 1)
    joined = graph.joined().tocoo()
    assert (graph.parts, connected_components(joined)[0]) == (1000, 1)
    assert joined.nnz < 15_000
    assert_allclose(joined.data, np.linalg.norm(twins[joined.row] - twins[joined.col], axis=1))


def test_reconstruction_weights_worked_by_hand():
    # A point at 0 between neighbours at −1 and 3; the third neighbour is missing.
    weights = reconstruction_weights(np.array([[[-1.0], [3], [0]]]), np.array([[True, True, False]]), 1e-9)
    assert_allclose(weights, [[0.75, 0.25, 0]], atol=1e-6)


def test_the_alignment_equals_its_definition():
    points = centred_points(40, 10)
    phi = np.zeros((40, 40))
    for group in np.argsort(cdist(points, points))[:, :8]:
        tangents = np.linalg.svd(points[group] - points[group].mean(axis=0))[0][:, :3]
        phi[np.ix_(group, group)] += np.eye(8) - 1 / 8 - tangents @ tangents.T
    assert_allclose(alignment_scatter(Graph.of(points, 7), 3), points.T @ phi @ points, atol=1e-9)


def test_points_on_a_plane_are_aligned_already():
    points = centred_points(40, 3) @ np.random.default_rng(1).normal(size=(3, 60))
    assert np.abs(alignment_scatter(Graph.of(points, 7), 3)).max() < 1e-18 * np.sum(points**2)


@pytest.mark.parametrize(("seed", "noise"), [(0, 0.01), (1, 0.01), (2, 0.01), (0, 0), (1, 0)])
def test_sparse_weights_sum_to_one_and_keep_to_their_own_subspace(seed, noise):
    rng = np.random.default_rng(seed)
    points = np.vstack([rng.normal(size=(30, 3)) @ rng.normal(size=(3, 20)) + rng.normal(size=20) for _ in range(2)])
    points += rng.normal(0, noise, points.shape)
    weights = sparse_weights(points - points.mean(axis=0), 0).toarray()
    assert_allclose(weights.sum(axis=1), 1, atol=1e-3)
    assert not weights.diagonal().any()
    assert np.abs(weights[:30, 30:]).sum() + np.abs(weights[30:, :30]).sum() < 0.01 * np.abs(weights).sum()
