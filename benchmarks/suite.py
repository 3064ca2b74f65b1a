"""The estimate and the map against the truth, on a suite of real scenes with fixed label sets.

Each .npz in FOLDER holds `cube`, `truth`, and for each label set its `design` and the masks `train` and `test`.
The true accuracy is the map's on all the truth that did not train. All figures are means over the runs, in points.

Each run is repeated with small features planted in the scene. Each run on polygons is also ranked once for every
polygon, with that one given a wrong class.
"""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from pages import Table, make_parser
from planting import SHAPES, plant
from scipy.ndimage import gaussian_filter
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier

import hsimap
from hsimap.core.model import Run
from hsimap.model.pipeline import make_pipeline
from hsimap.model.prepared_scene import PreparedScene

COLUMNS = {
    "Error": lambda runs: np.abs(runs["estimate"] - runs["true"]),
    "Too high": lambda runs: runs["estimate"] - runs["true"] > 0.1,
    "Too low": lambda runs: runs["estimate"] - runs["true"] < -0.1,
    "Range holds": lambda runs: (runs["low"] <= runs["true"]) & (runs["true"] <= runs["high"]),
    "Width": lambda runs: runs["high"] - runs["low"],
    "Calibration error": lambda runs: runs["calibration"],
    "Test accuracy": lambda runs: runs["test"],
    "Error of `cross_validated`": lambda runs: np.abs(runs["cross_validated"] - runs["true"]),
}
RIVAL_PIXELS = 5000
POLYGON_DESIGNS = ("regions:5", "polygons:3")
#: A planted pixel is clear if a forest gives its true class this share of the votes.
CLEAR_VOTES = 0.9
#: A scene counts in a mean over the scenes if it has at least so many of the planted pixels in question.
FEWEST_PLANTED = 5


def calibration_error(confidence: np.ndarray, right: np.ndarray) -> float:
    """The expected calibration error, over ten bins."""
    return np.abs(np.bincount(np.minimum(confidence // 10, 9), confidence / 100 - right)).sum() / len(right)


def rivals(spectra: np.ndarray, truth: np.ndarray, train: np.ndarray, test: np.ndarray) -> list[float]:
    """The test accuracy of a forest and of a linear discriminant, on standardised spectra."""
    tested = tuple(np.random.default_rng(0).permutation(np.argwhere(test))[:RIVAL_PIXELS].T)
    models = RandomForestClassifier(random_state=0), LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto")
    with warnings.catch_warnings(action="ignore"):
        return [model.fit(spectra[train], truth[train]).score(spectra[tested], truth[tested]) for model in models]


def planted_pixels(values: np.ndarray, truth: np.ndarray, train: np.ndarray, method: str, seed: int) -> np.ndarray:
    """Map a scene with planted features. Returns a record for each planted pixel."""
    planted_values, classes, kinds = plant(values, truth, train, np.random.default_rng(seed))
    is_planted = kinds > 0
    pixels = np.zeros(is_planted.sum(), [("kind", int), ("is_clear", bool), ("is_kept", bool), ("confidence", int)])
    if not len(pixels):
        return pixels
    result = hsimap.classify(planted_values, truth * train, method, area=truth > 0, threads=1)
    forest = RandomForestClassifier(random_state=0).fit(values[train], truth[train])
    votes = forest.predict_proba(planted_values[is_planted])
    pixels["kind"] = kinds[is_planted]
    pixels["is_clear"] = ((votes >= CLEAR_VOTES) & (forest.classes_ == classes[is_planted, None])).any(axis=1)
    pixels["is_kept"] = (result.map == classes)[is_planted]
    pixels["confidence"] = result.confidence[is_planted]
    return pixels


def wrong_polygon_ranks(scene: PreparedScene, labelled: np.ndarray, seed: int) -> np.ndarray:
    """Give each polygon in turn a random other class, and find its rank from 1. One that is not ranked comes last."""
    labels = hsimap.open_labels(labelled, scene.cube)
    classifier = scene.fit(labels)
    rng = np.random.default_rng(seed)
    class_count = len(labels.legend)
    polygons = np.unique(labels.groups)
    ranks = []
    for polygon in polygons:
        classes = (labels.classes + (labels.groups == polygon) * rng.integers(1, class_count)) % class_count
        ranked = scene.rank_labels(classifier, replace(labels, classes=classes))
        order = [labels.groups[group.pixels[0]] for group in ranked]
        ranks.append(order.index(polygon) + 1 if polygon in order else len(polygons))
    return np.array(ranks)


def scene_runs(path: Path, method: str, every: int, with_rivals: bool) -> list[dict]:
    with np.load(path) as stored:
        values = stored["cube"]
        truth = stored["truth"]
        label_sets = list(zip(stored["design"], stored["train"], stored["test"], strict=True))[::every]
    cube = hsimap.open_cube(values)
    scene = PreparedScene(make_pipeline(method), cube, Run())
    spectra = cube.read()
    spectra, valid = (spectra - np.nanmean(spectra, (0, 1))) / np.nanstd(spectra, (0, 1)), np.isfinite(spectra[..., 0])
    runs = []
    for number, (design, train, test) in enumerate(label_sets):
        result = hsimap.classify(cube, truth * train, method, area=truth > 0, threads=1)
        accuracy, right, rest = result.accuracy, result.map == truth, (truth > 0) & ~train & valid
        forest, linear = rivals(spectra, truth, train & valid, test & valid) if with_rivals else (np.nan, np.nan)
        runs.append(
            {
                "scene": path.stem,
                "design": str(design),
                "estimate": accuracy.overall,
                "low": accuracy.overall_interval[0],
                "high": accuracy.overall_interval[1],
                "cross_validated": accuracy.cross_validated,
                "true": right[rest].mean(),
                "test": right[test & valid].mean(),
                "calibration": calibration_error(result.confidence[rest], right[rest]),
                "accused": len(result.label_check.suspects),
                "groups": sum(entry.labelled_groups for entry in result.classes),
                "forest": forest,
                "linear": linear,
                "planted": planted_pixels(values, truth * valid, train & valid, method, number),
                "ranks": wrong_polygon_ranks(scene, truth * train * valid, number) if design in POLYGON_DESIGNS else [],
            }
        )
    return runs


def checks_on_noise() -> Iterator[tuple[str, str]]:
    """Smooth noise, and 36 squares with 4 classes dealt at random: no map of it can beat 25%."""
    found = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        cube = gaussian_filter(rng.normal(size=(120, 120, 30)), (4, 4, 0))
        labels = np.kron(rng.permutation(np.arange(36) % 4 + 1).reshape(6, 6), np.pad(np.ones((6, 6), int), 7))
        found.append(hsimap.classify(cube, labels, seed=seed).accuracy)
    held = sum(accuracy.overall_interval[0] <= 0.25 <= accuracy.overall_interval[1] for accuracy in found)
    mean = np.mean([accuracy.overall for accuracy in found])
    yield "The estimate on noise, where chance is 25", f"{100 * mean:.1f}"
    yield "Runs on noise whose range holds 25", f"{held} of {len(found)}"


def subsets(runs: dict[str, np.ndarray], key: str) -> Iterator[tuple[str, dict[str, np.ndarray]]]:
    for name in np.unique(runs[key]):
        yield name, {figure: values[runs[key] == name] for figure, values in runs.items()}


def figures(runs: dict[str, np.ndarray]) -> list[str]:
    return [str(len(runs["true"])), *(f"{100 * np.mean(of(runs)):.1f}" for of in COLUMNS.values())]


def checks(runs: dict[str, np.ndarray]) -> Iterator[tuple[str, str]]:
    if (points := (runs["scene"] == "raleigh") & np.isin(runs["design"], ["count:10", "count:20"])).any():
        yield "Test accuracy on raleigh, `count:10` and `count:20`", f"{100 * runs['test'][points].mean():.1f}"
    if (polygons := np.isin(runs["design"], POLYGON_DESIGNS)).any():
        flagged = runs["accused"][polygons].sum() / runs["groups"][polygons].sum()
        yield "Right polygons that the label check flags", f"{flagged:.1%}"
    if np.isfinite(runs["forest"]).all():
        pairs = [pair for _, scene in subsets(runs, "scene") for _, pair in subsets(scene, "design")]
        behind = [
            pair for pair in pairs if pair["test"].mean() < max(pair["forest"].mean(), pair["linear"].mean()) - 0.05
        ]
        yield "Test accuracy of scikit-learn's forest", f"{100 * runs['forest'].mean():.1f}"
        yield "Test accuracy of a linear discriminant", f"{100 * runs['linear'].mean():.1f}"
        names = ", ".join(f"{pair['scene'][0]} `{pair['design'][0]}`" for pair in behind)
        yield "Scenes and designs over 5 points below either", f"{len(behind)} of {len(pairs)}: {names}"


def small_feature_figures(runs: list[dict]) -> list[float]:
    """The share of the clear pixels of each kind that were kept, and the mean confidence of those that were lost."""
    pixels = np.concatenate([run["planted"] for run in runs])
    clear = pixels[pixels["is_clear"]]
    samples = [100 * clear["is_kept"][clear["kind"] == kind + 1] for kind in reversed(range(len(SHAPES)))]
    samples += [clear["confidence"][~clear["is_kept"]], pixels["confidence"][~pixels["is_kept"]]]
    return [sample.mean() if len(sample) >= FEWEST_PLANTED else np.nan for sample in samples]


def rank_figures(runs: list[dict]) -> list[float]:
    """The mean number of polygons, a wrong one's median rank, and how often it is first or among the first three."""
    ranks = [run["ranks"] for run in runs if len(run["ranks"])]
    if not ranks:
        return [np.nan] * 4
    shares = [100 * np.mean([np.mean(of_run <= rank) for of_run in ranks]) for rank in (1, 3)]
    return [np.mean([len(of_run) for of_run in ranks]), np.median(np.concatenate(ranks)), *shares]


def add_scene_rows(table: Table, found: list[dict], figures_of: Callable[[list[dict]], list[float]]) -> None:
    names = sorted({run["scene"] for run in found})
    rows = {f"`{name}`": figures_of([run for run in found if run["scene"] == name]) for name in names}
    with warnings.catch_warnings(action="ignore"):  # of a column that no scene has
        rows["Mean of the scenes"] = np.nanmean(list(rows.values()), axis=0)
    for name, row in rows.items():
        table.add(name, *("–" if np.isnan(figure) else f"{figure:.0f}" for figure in row))


def report(found: list[dict], method: str, publish: bool) -> None:
    """The manual has a row for each method, and the details of `context` alone."""
    runs = {key: np.array([run[key] for run in found]) for key in found[0] if key not in ("planted", "ranks")}
    Table("suite-methods", "Method", "Runs", *COLUMNS, publish=publish).add(f"`{method}`", *figures(runs))
    publish_details = publish and method == "context"
    table = Table("suite-parts", "Design or scene", "Runs", *COLUMNS, publish=publish_details)
    for name, some in *subsets(runs, "design"), *subsets(runs, "scene"):
        table.add(f"`{name}`", *figures(some))
    table = Table("suite-checks", "Check", "Result", publish=publish_details)
    for check in *checks(runs), *(checks_on_noise() if method == "context" else ()):
        table.add(*check)
    columns = *reversed(SHAPES), "Confidence of lost clear pixels", "Of all lost pixels"
    add_scene_rows(Table("suite-small", "Scene", *columns, publish=publish_details), found, small_feature_figures)
    columns = "Polygons", "Median rank", "First", "Among the first three"
    add_scene_rows(Table("suite-ranks", "Scene", *columns, publish=publish_details), found, rank_figures)


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--method", default="context")
    parser.add_argument("--every", type=int, default=1, help="Take only every so many label sets.")
    parser.add_argument("--no-rivals", action="store_true")
    options = parser.parse_args()
    paths = sorted(options.folder.glob("*.npz"), key=lambda path: -path.stat().st_size)
    scenes = Parallel(-1)(
        delayed(scene_runs)(path, options.method, options.every, not options.no_rivals) for path in paths
    )
    report([run for runs in scenes for run in runs], options.method, options.publish)


if __name__ == "__main__":
    main()
