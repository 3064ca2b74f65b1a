"""How often the 95% intervals of `assess` hold the true areas, in 1,000 samples of a real map.

The map comes from `count:10`, and stops where the ground truth does, so that the true areas are known.
"""

import numpy as np
from scenes import parse_scenes, print_row, raster_of

import hsimap

SAMPLES = 1000


def intervals(result: hsimap.Result, truth: np.ndarray, count: int, seed: int) -> list:
    """From one sample: that of the overall accuracy, each class's share, and each cautious one."""
    answers, at = np.zeros_like(truth), tuple(hsimap.sample(result, count, seed=seed).positions.T)
    answers[at] = truth[at]
    found = hsimap.assess(result, answers, stratified=True)
    plain = [entry.area_share_interval for entry in found.classes]
    return [found.overall_interval, *plain, *(entry.area_share_cautious_interval for entry in found.classes)]


def main() -> None:
    scenes, seeds = parse_scenes(__doc__)
    areas = ("Areas: mean", "worst class", "Cautious: mean", "worst class")
    print_row("Scene", "Points", "Overall accuracy", *areas, header=True)
    for title, (cube, labels) in scenes.items():
        truth = raster_of(labels)
        result = hsimap.classify(cube, hsimap.split_labels(labels, "count:10", seeds[0])[0], area=truth, seed=seeds[0])
        mapped = result.map > 0
        shares = [np.mean(truth[mapped] == entry.id) for entry in labels.legend]
        true = np.array([np.mean((truth == result.map)[mapped]), *shares, *shares])
        for count in 50 * len(labels.legend), 150 * len(labels.legend):
            low, high = np.moveaxis([intervals(result, truth, count, seed) for seed in range(SAMPLES)], 2, 0)
            held = 100 * np.mean((low - 1e-9 <= true) & (true <= high + 1e-9), axis=0)
            figures = [figure for part in np.split(held[1:], 2) for figure in (part.mean(), part.min())]
            print_row(title, f"{count:,}", *(f"{share:.1f}" for share in (held[0], *figures)))


if __name__ == "__main__":
    main()
