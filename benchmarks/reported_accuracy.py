"""The overall accuracy that `classify` reports from its training labels, beside the map's on the test pixels."""

import numpy as np
from scenes import parse_scenes, print_row
from scipy.ndimage import gaussian_filter

import hsimap

SPLITS = ("count:10", "polygons:3", "fields:20")


def noise_with_random_polygons(seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Smooth noise, and 36 squares with 4 classes dealt at random: nothing can beat 25% here."""
    rng = np.random.default_rng(seed)
    cube = gaussian_filter(rng.normal(size=(120, 120, 30)), (4, 4, 0))
    square = np.pad(np.ones((6, 6), int), 7)
    return cube, np.kron(rng.permutation(np.arange(36) % 4 + 1).reshape(6, 6), square)


def main() -> None:
    scenes, seeds = parse_scenes(__doc__)
    print_row("Scene", "Labels", "Reported", "True", "Interval holds the truth", header=True)
    runs = [(hsimap.classify(*noise_with_random_polygons(seed), seed=seed).accuracy, 0.25) for seed in seeds]
    summarise("Smooth noise", "random classes", runs)
    for title, (cube, truth) in scenes.items():
        for rule in SPLITS:
            runs = []
            for seed in seeds:
                train, test = hsimap.split_labels(truth, rule, seed)
                if len(test):
                    result = hsimap.classify(cube, train, seed=seed)
                    ids = np.array([entry.id for entry in test.legend])[test.classes]
                    runs.append((result.accuracy, np.mean(result.map[tuple(test.positions.T)] == ids)))
            summarise(title, f"`{rule}`", runs)


def summarise(title: str, labels: str, runs: list[tuple]) -> None:
    runs = [(accuracy, true) for accuracy, true in runs if accuracy.overall is not None]
    if runs:
        reported, true = 100 * np.mean([(accuracy.overall, true) for accuracy, true in runs], axis=0)
        held = sum(accuracy.overall_interval[0] <= true <= accuracy.overall_interval[1] for accuracy, true in runs)
        print_row(title, labels, f"{reported:.1f}", f"{true:.1f}", f"{held} of {len(runs)}")


if __name__ == "__main__":
    main()
