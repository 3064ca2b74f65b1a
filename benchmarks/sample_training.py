"""A map that its random sample trains and measures, against the truth.

FOLDER holds the scenes of suite.py. A run makes a first map from three polygons a class, draws a sample of it, answers
that from the truth, and classifies again with `sample=`. The true accuracy is the map's on the truth pixels that are
neither labels nor sample points. Large polygons are three squares of 15 pixels a class, cut to that class.
All figures are means over the runs, in points.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from joblib import Parallel, delayed
from pages import Table, make_parser
from scipy.ndimage import gaussian_filter
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import f1_score

import hsimap
from hsimap.accuracy.intervals import proportion, weighted_sum
from hsimap.areas.estimators import cross_tabulate

SCENES = ("raleigh", "uttar-pradesh", "bihar", "indian-pines", "neon-mlbs", "potsdam", "slovenia")
FOREST_PIXELS = 3000
LARGE_POLYGON_SEEDS = 4
FIGURES = {
    "True accuracy when the sample only measures": lambda runs: runs["before"],
    "True accuracy when it trains": lambda runs: runs["true"],
    "A forest on the same labels and points": lambda runs: runs["forest"],
    "Mean F1 of the classes": lambda runs: runs["f1"],
    "Bias of the measured accuracy": lambda runs: runs["measured"] - runs["true"],
    "Its absolute error": lambda runs: np.abs(runs["measured"] - runs["true"]),
    "Its 95% interval holds, %": lambda runs: (runs["low"] <= runs["true"]) & (runs["true"] <= runs["high"]),
    "Its width": lambda runs: runs["high"] - runs["low"],
}
FROM_LARGE_POLYGONS = "True accuracy from large polygons"


def answered_sample(drawn: hsimap.Sample, truth: np.ndarray, folder: str | Path) -> Path:
    """Save a sample, and fill it in from the truth."""
    path = Path(folder, "sample.gpkg")
    path.unlink(missing_ok=True)
    drawn.save(path)
    answers = [(str(answer), row) for row, answer in enumerate(truth[tuple(drawn.positions.T)], start=1)]
    with closing(sqlite3.connect(path)) as database, database:
        for name in "ST_IsEmpty", "ST_MinX", "ST_MaxX", "ST_MinY", "ST_MaxY":  # its index's triggers name these
            database.create_function(name, 1, lambda _: 0)
        database.executemany("UPDATE sample SET reference = ? WHERE fid = ?", answers)
    return path


def open_scene(path: Path) -> tuple[hsimap.Cube, np.ndarray, list[np.ndarray]]:
    """The cube, its truth where it has data, and the masks of its five sets of polygons."""
    with np.load(path) as stored:
        cube = hsimap.open_cube(stored["cube"])
        design = "regions:5" if path.stem == "raleigh" else "polygons:3"
        polygons = list(stored["train"][stored["design"] == design][:5])
        return cube, stored["truth"] * np.isfinite(cube.read()[..., 0]), polygons


def large_polygons(truth: np.ndarray, seed: int) -> np.ndarray:
    rng = np.random.default_rng(seed)
    mask = np.zeros(truth.shape, bool)
    for value in np.unique(truth[truth > 0]):
        for row, column in rng.permutation(np.argwhere(truth == value))[:3]:
            square = np.s_[max(row - 7, 0) : row + 8, max(column - 7, 0) : column + 8]
            mask[square] |= truth[square] == value
    return mask


def forest_accuracy(spectra: np.ndarray, truth: np.ndarray, trained: np.ndarray, rest: np.ndarray) -> float:
    tested = tuple(np.random.default_rng(0).permutation(np.argwhere(rest))[:FOREST_PIXELS].T)
    forest = RandomForestClassifier(random_state=0).fit(spectra[trained], truth[trained])
    return forest.score(spectra[tested], truth[tested])


def runs_of(path: Path, label_set: int, is_large: bool, method: str, counts: list[int], seeds: int) -> list[dict]:
    """The runs that start from one set of polygons."""
    cube, truth, polygons = open_scene(path)
    spectra = cube.read()
    labelled = large_polygons(truth, label_set) if is_large else polygons[label_set] & (truth > 0)
    options = {"method": method, "area": truth > 0, "threads": 1}
    first = hsimap.classify(cube, truth * labelled, **options)
    runs = []
    for count in counts:
        for seed in range(seeds):
            drawn = hsimap.sample(first, count, seed=100 * label_set + seed)
            with TemporaryDirectory() as folder:
                sample = answered_sample(drawn, truth, folder)
                result = hsimap.classify(cube, truth * labelled, sample=sample, **options)
            trained = labelled.copy()
            trained[tuple(drawn.positions.T)] = True
            rest = (truth > 0) & ~trained
            low, high = result.accuracy.overall_interval
            with_forest = method == "context" and seed < 2 and not is_large
            runs.append(
                {
                    "scene": path.stem,
                    "count": count,
                    "is_large": is_large,
                    "before": np.mean(first.map[rest] == truth[rest]),
                    "true": np.mean(result.map[rest] == truth[rest]),
                    "f1": f1_score(truth[rest], result.map[rest], labels=np.unique(truth[rest]), average="macro"),
                    "forest": forest_accuracy(spectra, truth, trained, rest) if with_forest else np.nan,
                    "measured": result.accuracy.overall,
                    "low": low,
                    "high": high,
                }
            )
    return runs


def figures_of(runs: list[dict]) -> dict[str, str]:
    small = {key: np.array([run[key] for run in runs if not run["is_large"]]) for key in runs[0]}
    figures = {name: figure(small) for name, figure in FIGURES.items()}
    figures[FROM_LARGE_POLYGONS] = np.array([run["true"] for run in runs if run["is_large"]])
    known = {name: values[np.isfinite(values)] for name, values in figures.items()}
    return {name: f"{100 * values.mean():.1f}" if len(values) else "" for name, values in known.items()}


def report_accuracy(runs: list[dict], method: str, counts: list[int], publish: bool) -> None:
    by_count = {count: [run for run in runs if run["count"] == count] for count in counts}
    overall = {count: figures_of(of_count) for count, of_count in by_count.items()}
    if method != "context":
        names = [name for name, figure in overall[counts[0]].items() if figure]
        table = Table("sample-methods", "Method", "Points", *names, keys=2, publish=publish)
        for count in counts:
            table.add(f"`{method}`", count, *(overall[count][name] for name in names))
        return
    table = Table("sample-training", "Figure", *(f"{count} points" for count in counts), publish=publish)
    for name in overall[counts[0]]:
        table.add(name, *(overall[count][name] for count in counts))
    columns = "Before", "Trained", "Forest", "F1", "Bias", "Error", "Holds", "Width", "From large polygons"
    table = Table("sample-scenes", "Scene", "Points", *columns, keys=2, publish=publish)
    for scene in sorted({run["scene"] for run in runs}):
        for count, of_count in by_count.items():
            table.add(f"`{scene}`", count, *figures_of([run for run in of_count if run["scene"] == scene]).values())


def difference_estimate(result: hsimap.Result, drawn: hsimap.Sample, truth: np.ndarray, value: int) -> np.ndarray:
    """A class's share by the difference estimator: its mapped share, plus its omissions, less its commissions.

    Returns the estimate with its limits, which are combined from the strata as the product's are.
    """
    trained = result.provenance.trained_sample
    points = tuple(trained.positions.T)
    strata = drawn.strata.image[points].astype(int) - 1
    # 0 and 3 where the held-out class and the truth agree about this class, 1 for a commission, and 2 for an omission.
    outcomes = 2 * (truth[points] == value) + (trained.held_out_ids == value)
    counts = cross_tabulate(strata, outcomes, (len(drawn.strata.pixels), 4))
    parts = proportion(counts, counts.sum(axis=1, keepdims=True), np.array(np.inf))
    errors = weighted_sum(parts, drawn.strata.weights[:, None])
    share = np.mean(result.map[truth > 0] == value) + errors.value[2] - errors.value[1]
    below = np.hypot(errors.value[2] - errors.low[2], errors.high[1] - errors.value[1])
    above = np.hypot(errors.high[2] - errors.value[2], errors.value[1] - errors.low[1])
    return np.array([share, share - below, share + above]).clip(0)


def interval_runs(path: Path, label_set: int, min_area: str | None, repeats: int) -> list[tuple]:
    """For each run, class and figure: whether its interval holds the truth, its width, and its squared error."""
    cube, truth, polygons = open_scene(path)
    options = {"area": truth > 0, "min_area": min_area, "threads": 1}
    first = hsimap.classify(cube, truth * polygons[label_set], **options)
    rows = []
    for seed in range(repeats):
        drawn = hsimap.sample(first, 300, seed=1000 * label_set + seed)
        with TemporaryDirectory() as folder:
            sample = answered_sample(drawn, truth, folder)
            result = hsimap.classify(cube, truth * polygons[label_set], sample=sample, **options)
        for entry in result.areas.classes:
            is_true = truth[truth > 0] == entry.id
            is_mapped = result.map[truth > 0] == entry.id
            right = np.sum(is_true & is_mapped)
            estimate, *limits = difference_estimate(result, drawn, truth, entry.id)
            figures = {
                "area": (is_true.mean(), entry.area_share, entry.area_share_interval),
                "difference": (is_true.mean(), estimate, limits),
                "user's": (right / max(is_mapped.sum(), 1), entry.users_accuracy, entry.users_accuracy_interval),
                "producer's": (right / is_true.sum(), entry.producers_accuracy, entry.producers_accuracy_interval),
            }
            for kind, (true, value, interval) in figures.items():
                if interval is not None and (kind != "user's" or is_mapped.any()):
                    holds = interval[0] - 1e-9 <= true <= interval[1] + 1e-9
                    rows.append((kind, entry.id, holds, interval[1] - interval[0], (value - true) ** 2))
    return rows


def report_intervals(folder: Path, repeats: int, publish: bool) -> None:
    kinds = {
        "area": "Area",
        "user's": "User's accuracy",
        "producer's": "Producer's accuracy",
        "difference": "Area by the difference estimator",
    }
    columns = "Scene", "Minimum area", "Interval of", "Holds, worst class", "Holds, all", "Width", "Error (RMS)"
    table = Table("sample-intervals", *columns, keys=3, publish=publish)
    for scene in "indian-pines", "potsdam":
        for min_area in None, "9px":
            jobs = (
                delayed(interval_runs)(folder / f"{scene}.npz", index, min_area, repeats // 4) for index in range(4)
            )
            rows = [row for of_job in Parallel(-1)(jobs) for row in of_job]
            for kind, title in kinds.items():
                classes, holds, widths, errors = np.array([row[1:] for row in rows if row[0] == kind]).T
                worst = min(holds[classes == value].mean() for value in np.unique(classes))
                figures = worst, holds.mean(), widths.mean(), np.sqrt(errors.mean())
                table.add(f"`{scene}`", min_area or "none", title, *(f"{100 * figure:.1f}" for figure in figures))


def accuracies_on_noise(runs: int = 30) -> Iterator[float]:
    """Smooth noise, whose pixels have one of four classes at random. No map of it can beat 25%."""
    for seed in range(runs):
        rng = np.random.default_rng(seed)
        cube = gaussian_filter(rng.normal(size=(100, 100, 20)), (4, 4, 0))
        truth = rng.integers(1, 5, cube.shape[:2])
        labels = truth * (rng.random(truth.shape) < 0.004)
        with TemporaryDirectory() as folder:
            sample = answered_sample(hsimap.sample(hsimap.classify(cube, labels), 300, seed=seed), truth, folder)
            yield hsimap.classify(cube, labels, sample=sample).accuracy.overall


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--method", default="context")
    parser.add_argument("--counts", type=int, nargs="+", default=[100, 300])
    parser.add_argument("--seeds", type=int, default=8, help="Draw so many samples for each set of polygons.")
    parser.add_argument("--intervals", type=int, metavar="RUNS", help="Check the classes' intervals instead.")
    options = parser.parse_args()
    if options.intervals:
        report_intervals(options.folder, options.intervals, options.publish)
        return

    paths = [path for scene in SCENES if (path := options.folder / f"{scene}.npz").exists()]
    paths = paths or sorted(options.folder.glob("*.npz"))
    plans = [(path, index, False, options.seeds) for path in paths for index in range(5)]
    if options.method == "context":
        plans += [(path, index, True, LARGE_POLYGON_SEEDS) for path in paths for index in range(4)]
    outcomes = Parallel(-1)(
        delayed(runs_of)(path, index, is_large, options.method, options.counts, seeds)
        for path, index, is_large, seeds in plans
    )
    report_accuracy([run for runs in outcomes for run in runs], options.method, options.counts, options.publish)
    if options.method == "context":
        table = Table("sample-noise", "Check", "Result", publish=options.publish)
        table.add(
            "The measured accuracy on noise, where chance is 25", f"{100 * np.mean([*accuracies_on_noise()]):.1f}"
        )


if __name__ == "__main__":
    main()
