"""Comparisons with known figures, for which nothing has to run."""

import numpy as np

import hsimap
from hsimap.core.labels import make_legend


def comparison(rights, classes=("a", "b"), values=("",), sizes=100):
    """``rights`` says, by method, run and field, how many pixels are right. A field has ``sizes`` of them."""
    runs = []
    for method, by_run in rights.items():
        for number, right in enumerate(by_run):
            tested = np.broadcast_to(sizes, len(right))
            accuracy = float(np.sum(right) / tested.sum())
            runs += [
                hsimap.RunResult(
                    method=method,
                    run=number,
                    value=value,
                    **dict.fromkeys(("overall", "average", "kappa"), accuracy),
                    **dict.fromkeys(("fit_seconds", "predict_seconds", "reduce_seconds")),
                    **dict.fromkeys(("parameters", "reach", "within_reach")),
                    recalls=(accuracy,) * len(classes),
                    settings={},
                    processor="",
                    threads=1,
                    device="cpu",
                    key=f"{method} {number} {value}",
                    tested_by_field=tuple(tested.tolist()),
                    right_by_field=tuple(right),
                )
                for value in values
            ]
    split = hsimap.Split("count:5", 0, np.arange(10), np.arange(10, 100))
    return hsimap.Comparison(
        scene="indian-pines",
        shape=(10, 10),
        data="",
        legend=make_legend(range(1, len(classes) + 1), classes),
        methods=tuple(rights),
        sweep="patch" if len(values) > 1 else None,
        splits=dict.fromkeys(values, (split,) * max(map(len, rights.values()))),
        runs=tuple(runs),
        failures=(),
        maps={},
        truth=None,
        notes=(),
        versions={},
    )
