"""Does any reading of the GLMS paper beat PCA? Overall accuracy of a tuned SVM on 20 features."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
from pages import Table
from reducer_accuracy import SPLITS, accuracies, spread
from scenes import parse_scenes, scene_parser
from scipy.linalg import eigh

import hsimap
from hsimap.core.scene_sample import sample_scene
from hsimap.features.base import RotatedSpectra
from hsimap.features.graph import Graph
from hsimap.features.projection import Scaling
from hsimap.features.structures import geodesic_scatter, reconstruction_scatter

DIMS = 20


def as_features(values: np.ndarray) -> hsimap.Cube:
    """A cube that `svm` scales as it does a reducer's features."""
    cube = hsimap.open_cube(values)
    cube.bands = replace(cube.bands, reducer="any")
    return cube


def readings(spectra: np.ndarray) -> dict[str, np.ndarray]:
    """Axes, (bands, features), by the name of the reading."""
    rotated = RotatedSpectra.of(np.unique(spectra, axis=0))
    points, graph = rotated.points, Graph.of(rotated.points, 12)
    far, near = geodesic_scatter(points, graph.joined(), np.arange(len(points))), reconstruction_scatter(graph)
    covariance, without_neighbours = points.T @ points, far + 0.5 * points.T @ (graph.edges.power(2) @ points)
    balanced = far / np.trace(far) - near / np.trace(near)

    def solve(matrix: np.ndarray, metric: np.ndarray | None = covariance, unit: bool = True) -> np.ndarray:
        axes = rotated.span @ eigh(matrix, metric)[1][:, : -DIMS - 1 : -1]
        return axes / np.linalg.norm(axes, axis=0) if unit else axes

    def glms(**settings: float) -> np.ndarray:
        return hsimap.GLMS(DIMS, **settings).learn(spectra).components_.T

    return {
        "PCA": rotated.span[:, :DIMS],
        "GLMS, as built": glms(),
        "Geodesics only between non-neighbours": solve(
            without_neighbours / np.trace(without_neighbours) - near / np.trace(near)
        ),
        "No division by the traces": solve(far - near),
        "λ₁ = 0.1": glms(global_weight=0.1),
        "λ₁ = 10": glms(global_weight=10),
        "5 neighbours": glms(n_neighbors=5),
        "40 neighbours": glms(n_neighbors=40),
        "Whitened features": solve(balanced, unit=False),
        "Orthonormal axes": solve(balanced, None),
        "PCA to 99% of the variance first": glms(pca_variance=0.99),
    }


def main() -> None:
    scenes, seeds, options = parse_scenes(scene_parser(__doc__))
    table = Table(
        "glms-readings", "Scene", "Reading", *(f"`{rule}`" for rule in SPLITS), keys=2, publish=options.publish
    )
    for title, (cube, truth) in scenes.items():
        figures = defaultdict(list)
        for seed in seeds:
            spectra = sample_scene(cube, seed).spectra
            scaling = Scaling.learn(spectra)
            for name, axes in readings(scaling(spectra).astype(np.float64)).items():
                features = as_features(scaling.then(axes).of(cube).read())
                figures[name].append(
                    [accuracies(features, truth, "svm", rule, range(seed, seed + 1))[0] for rule in SPLITS]
                )
        for name, rows in figures.items():
            table.add(title, name, *map(spread, np.transpose(rows)))


if __name__ == "__main__":
    main()
