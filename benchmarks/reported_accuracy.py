"""What `classify` reports from its training labels, beside the truth on the test pixels.

The calibration error is the mean gap between confidence and accuracy, over ten bins of confidence.
"""

import numpy as np
from scenes import parse_scenes, print_row
from scipy.ndimage import gaussian_filter

import hsimap

SPLITS = {
    "Indian Pines": ("count:10", "polygons:3", "fields:20"),
    "Salinas-A": ("count:10", "polygons:3"),
    "Potsdam": ("count:20", "polygons:3", "fields:20"),
}


def noise_with_random_polygons(seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Smooth noise, and 36 squares with 4 classes dealt at random: nothing can beat 25% here."""
    rng = np.random.default_rng(seed)
    cube = gaussian_filter(rng.normal(size=(120, 120, 30)), (4, 4, 0))
    square = np.pad(np.ones((6, 6), int), 7)
    return cube, np.kron(rng.permutation(np.arange(36) % 4 + 1).reshape(6, 6), square)


def judged(result: hsimap.Result, positions: np.ndarray, truth: np.ndarray) -> tuple:
    """The reported figures, the true accuracy and the calibration error."""
    right, confidence = result.map[tuple(positions.T)] == truth, result.confidence[tuple(positions.T)] / 100
    gaps = np.bincount(np.minimum(10 * confidence, 9).astype(int), right - confidence)
    return result.accuracy, right.mean(), np.abs(gaps).sum() / len(right)


def main() -> None:
    scenes, seeds = parse_scenes(__doc__)
    print_row(
        "Scene", "Labels", "Reported", "Away", "True", "Interval holds the truth", "Calibration error", header=True
    )
    noise = [(hsimap.classify(*noise_with_random_polygons(seed), seed=seed).accuracy, 0.25, np.nan) for seed in seeds]
    summarise("Smooth noise", "random classes", noise)
    for title, (cube, truth) in scenes.items():
        for rule in SPLITS[title]:
            runs = []
            for seed in seeds:
                train, test = hsimap.split_labels(truth, rule, seed)
                ids = np.array([entry.id for entry in test.legend])[test.classes]
                runs.append(judged(hsimap.classify(cube, train, seed=seed), test.positions, ids))
            summarise(title, f"`{rule}`", runs)


def summarise(title: str, labels: str, runs: list[tuple]) -> None:
    runs = [run for run in runs if run[0].overall is not None]
    reported, true, error = np.mean([(accuracy.overall, *rest) for accuracy, *rest in runs], axis=0)
    held = sum(accuracy.overall_interval[0] <= true <= accuracy.overall_interval[1] for accuracy, true, _ in runs)
    known = [accuracy.away for accuracy, _, _ in runs if accuracy.away is not None]
    away = f"{100 * np.mean(known):.1f}" + f" ({len(known)} runs)" * (len(known) < len(runs)) if known else "null"
    calibration = "" if np.isnan(error) else f"{error:.3f}"
    print_row(title, labels, f"{100 * reported:.1f}", away, f"{100 * true:.1f}", f"{held} of {len(runs)}", calibration)


if __name__ == "__main__":
    main()
