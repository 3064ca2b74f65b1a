"""Overall accuracy from `count:3`, after five rounds of 20 suggested or 20 random pixels. The ground truth answers.

First both are drawn where the ground truth has an answer, and then from the whole image, where some get none.
"""

from dataclasses import replace

import numpy as np
from pages import Table
from scenes import parse_scenes, raster_of, scene_parser

import hsimap

ROUNDS, PER_ROUND = 5, 20


def with_answers(labels: hsimap.Labels, truth: hsimap.Labels, places: np.ndarray, suggested: bool) -> hsimap.Labels:
    more = truth.select(np.isin(truth.grid.flatten(truth.positions), truth.grid.flatten(places)))
    unanswered = places[raster_of(truth)[tuple(places.T)] == 0]  # rows of the layer that stay empty
    more = replace(more, suggested=np.full(len(more), suggested), passed_over=tuple(map(tuple, unanswered.tolist())))
    return hsimap.join_labels([labels, more])


def accuracy(result: hsimap.Result, truth: np.ndarray) -> float:
    """On the pixels that did not train."""
    tested = (truth > 0) & (raster_of(result.materials.labels) == 0)
    return 100 * float(np.mean(result.map[tested] == truth[tested]))


def run(cube: hsimap.Cube, truth: hsimap.Labels, area: np.ndarray | None, seed: int) -> list[float]:
    labels, answers = hsimap.split_labels(truth, "count:3", seed)[0], raster_of(truth)
    result = hsimap.classify(cube, labels, area=area, seed=seed)
    start, free = accuracy(result, answers), np.argwhere((result.map > 0) & (raster_of(labels) == 0))
    at_random = with_answers(labels, truth, np.random.default_rng(seed).permutation(free)[: ROUNDS * PER_ROUND], False)
    for step in range(ROUNDS):
        labels = with_answers(labels, truth, hsimap.suggest(result, PER_ROUND, seed=seed + step).positions, True)
        result = hsimap.classify(cube, labels, area=area, seed=seed)
    return [start, accuracy(hsimap.classify(cube, at_random, seed=seed), answers), accuracy(result, answers)]


def main() -> None:
    scenes, seeds, options = parse_scenes(scene_parser(__doc__))
    table = Table(
        "suggestions",
        "Scene",
        "Drawn from",
        "At the start",
        "Random",
        "Suggested",
        "Gain",
        keys=2,
        publish=options.publish,
    )
    for title, (cube, truth) in scenes.items():
        for where, area in ("The ground truth's pixels", raster_of(truth)), ("The whole image", None):
            figures = np.array([run(cube, truth, area, seed) for seed in seeds])
            gains = figures[:, 2] - figures[:, 1]
            means = (f"{value:.1f}" for value in figures.mean(axis=0))
            table.add(title, where, *means, f"{gains.mean():.1f} ± {gains.std():.1f}")


if __name__ == "__main__":
    main()
