import numpy as np
from numpy.testing import assert_allclose
from scipy.sparse.csgraph import connected_components, shortest_path

from hsimap import open_cube
from hsimap.core.sample import sample_scene
from hsimap.reducers.glms_spatial import glms_spatial_axes
from hsimap.reducers.graph import geodesic_scatter, neighbour_graph, reconstruction_weights


def centred_points(count):
    points = np.random.default_rng(0).normal(size=(count, 4))
    return points - points.mean(axis=0)


def test_with_every_point_a_landmark_the_scatter_is_exact():
    points = centred_points(60)
    graph, centring = neighbour_graph(points, 5), np.eye(60) - 1 / 60
    exact = points.T @ (-0.5 * centring @ shortest_path(graph, directed=False) ** 2 @ centring) @ points
    assert_allclose(geodesic_scatter(points, graph, np.arange(60)), exact)


def test_landmarks_lose_nothing_where_geodesics_are_straight():
    points = centred_points(60)
    covariance = points.T @ points
    assert_allclose(geodesic_scatter(points, neighbour_graph(points, 59), np.arange(10)), covariance @ covariance)


def test_separate_clusters_are_joined_by_their_shortest_edges():
    graph = neighbour_graph(np.array([[0.0], [1], [10], [11], [30], [31], [35], [36]]), 1)
    assert connected_components(graph)[0] == 1
    assert (graph[1, 2], graph[3, 4], graph[5, 6]) == (9, 19, 4)


def test_reconstruction_weights_worked_by_hand():
    # A point at 0 between neighbours at −1 and 3; the third neighbour is missing.
    weights = reconstruction_weights(np.array([[[-1.0], [3], [0]]]), np.array([[True, True, False]]), 1e-9)
    assert_allclose(weights, [[0.75, 0.25, 0]], atol=1e-6)


def test_a_faint_pattern_of_fields_comes_before_loud_noise_also_after_resampling():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(40, 40, 4)) * [5, 5, 0.1, 5]
    values[..., 2] += np.kron(rng.normal(size=(4, 4)), np.ones((10, 10)))
    values /= values.std(axis=(0, 1))
    for repeat in 1, 2:
        sample = sample_scene(open_cube(values.repeat(repeat, 0).repeat(repeat, 1)), 0)
        first = glms_spatial_axes(sample, 2, 0)[:, 0]
        assert first[2] / np.linalg.norm(first) > 0.99
