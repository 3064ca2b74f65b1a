"""How often three paired tests find a difference between two methods that are equally good.

The fields and splits are those of Indian Pines. The two methods are simulated, since no two real ones are known to be
equal. Each has its own luck in each field, which lasts through all runs, and errors that come in patches.
"""

from dataclasses import replace

import numpy as np
from pages import Table, make_parser
from scipy.ndimage import gaussian_filter
from scipy.stats import binomtest, ttest_rel

import hsimap
from hsimap.comparison.significance import ALPHA, field_numbers, lead, with_field_counts

SPLITS = {"share:0.05": "sdln/indian-pines/table", "blocks:20": "sdln/indian-pines/table-blocks"}
# A pixel is right where a score is above zero. These are the score's mean, and the spread of each of its parts.
SKILL = 1.5
FIELD_LUCK = 0.4
FIELD_LUCK_IN_A_RUN = 0.4
PATCH_SIDE = 3  # pixels


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    options = parser.parse_args()
    truth = hsimap.open_labels("indian-pines", "indian-pines")
    pixels = truth.grid.flatten(truth.positions)
    fields = field_numbers(truth.positions, truth.groups)
    rng = np.random.default_rng(0)
    patches = gaussian_filter(rng.normal(size=(500, *truth.grid.shape)), (0, PATCH_SIDE, PATCH_SIDE), mode="wrap")
    patches = patches.reshape(500, -1)[:, pixels] / patches.std()

    def simulate(run: hsimap.RunResult, tested: np.ndarray, lasting_luck: np.ndarray) -> tuple:
        luck = lasting_luck + rng.normal(0, FIELD_LUCK_IN_A_RUN, len(lasting_luck))
        is_right = SKILL + luck[fields[tested]] + patches[rng.integers(len(patches))][tested] > 0
        sizes = np.bincount(truth.classes[tested], minlength=len(truth.legend))
        recalls = np.bincount(truth.classes[tested], is_right, len(sizes)) / sizes.clip(min=1)
        run = replace(run, overall=is_right.mean(), recalls=tuple(recalls), tested_by_class=tuple(sizes))
        return with_field_counts(run, fields[tested], is_right), is_right

    header = "Split", "Runs", "Ours, over fields", "Ours, over classes", "t-test of the runs", "McNemar, first run"
    table = Table("false-alarms", *header, keys=2, publish=options.publish)
    for rule, name in SPLITS.items():
        shipped = hsimap.open_comparison(name)
        tested = [np.flatnonzero(np.isin(pixels, split.test)) for split in shipped.splits[""]]
        for count in 1, 3, 10:
            p_values = []
            for _ in range(options.trials):
                methods = []
                for lasting_luck in rng.normal(0, FIELD_LUCK, (2, fields.max() + 1)):
                    methods.append([simulate(run, tested[run.run], lasting_luck) for run in shipped.of("svm")[:count]])
                p_values.append(p_values_of(*methods))
            rates = np.mean(np.array(p_values) < ALPHA, axis=0)
            cells = [f"{rate:.1%}" for rate in rates]
            if count == 1:
                cells[2] = "–"
            table.add(f"`{rule}`", count, *cells)


def p_values_of(first: list[tuple], second: list[tuple]) -> tuple[float, ...]:
    ours, our_hits = zip(*first, strict=True)
    theirs, their_hits = zip(*second, strict=True)
    without_fields = [replace(run, tested_by_field=()) for run in ours]
    of_runs = 1.0
    if len(ours) > 1:
        of_runs = ttest_rel([run.overall for run in ours], [run.overall for run in theirs]).pvalue
    differs = our_hits[0] != their_hits[0]
    of_pixels = binomtest(int(our_hits[0][differs].sum()), int(differs.sum())).pvalue if differs.any() else 1.0
    return lead(ours, theirs).p, lead(without_fields, theirs).p, of_runs, of_pixels


if __name__ == "__main__":
    main()
