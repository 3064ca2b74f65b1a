"""How often the 95% intervals of `assess` hold the true areas, in 1,000 samples of a real map.

The map comes from `count:10`, and stops where the ground truth does, so that the true areas are known.
"""

import numpy as np
from scenes import parse_scenes, print_row, raster_of

import hsimap

SAMPLES = 1000


def main() -> None:
    scenes, seeds = parse_scenes(__doc__)
    print_row("Scene", "Points", "All classes", "Worst class", "Best class", "Overall accuracy", header=True)
    for title, (cube, labels) in scenes.items():
        truth = raster_of(labels)
        result = hsimap.classify(cube, hsimap.split_labels(labels, "count:10", seeds[0])[0], area=truth, seed=seeds[0])
        mapped = result.map > 0
        true = [
            *(np.mean(truth[mapped] == entry.id) for entry in labels.legend),
            np.mean((truth == result.map)[mapped]),
        ]
        for count in 50 * len(labels.legend), 150 * len(labels.legend):
            held = []
            for seed in range(SAMPLES):
                answers, at = np.zeros_like(truth), tuple(hsimap.sample(result, count, seed=seed).positions.T)
                answers[at] = truth[at]
                found = hsimap.assess(result, answers, stratified=True)
                intervals = [*(entry.area_share_interval for entry in found.classes), found.overall_interval]
                held.append(
                    [low - 1e-9 <= value <= high + 1e-9 for value, (low, high) in zip(true, intervals, strict=True)]
                )
            *classes, overall = 100 * np.mean(held, axis=0)
            print_row(
                title,
                f"{count:,}",
                *(f"{share:.1f}" for share in (np.mean(classes), min(classes), max(classes), overall)),
            )


if __name__ == "__main__":
    main()
