"""Overall accuracy of the method `svm`, tuned on the training pixels, on 20 features of each reducer."""

import numpy as np
from pages import Table
from scenes import parse_scenes, scene_parser

import hsimap
from hsimap.features.catalogue import REDUCERS

SPLITS = ("share:0.7", "share:0.05")


def spread(figures: list[float]) -> str:
    return f"{np.mean(figures):.1f} ± {np.std(figures):.1f}"


def accuracies(cube: hsimap.Cube, truth: hsimap.Labels, method: str, rule: str, seeds: range) -> list[float]:
    compared = hsimap.compare(cube, truth, [method], split=rule, runs=len(seeds), seed=seeds[0])
    return [100 * run.overall for run in compared.runs if run.method == method]


def main() -> None:
    parser = scene_parser(__doc__)
    parser.add_argument("--reducers", nargs="+", default=[*REDUCERS, "none"])
    scenes, seeds, options = parse_scenes(parser)
    table = Table("reducers", "Scene", "Reducer", *(f"`{rule}`" for rule in SPLITS), keys=2, publish=options.publish)
    for title, (cube, truth) in scenes.items():
        for name in options.reducers:
            method = "svm" if name == "none" else f"{name}:20+svm"
            table.add(title, f"`{name}`", *(spread(accuracies(cube, truth, method, rule, seeds)) for rule in SPLITS))


if __name__ == "__main__":
    main()
