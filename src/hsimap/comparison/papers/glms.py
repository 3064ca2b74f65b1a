"""The experiments of the GLMS paper (Zhao and Cui 2015), and the claims that they test.

GLMS is a reducer. The paper compares it with eight others by the accuracy of an SVM on their features, at many numbers
of features. It also compares their maps, and their times to fit. We run the same experiments on every scene.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from hsimap.comparison.papers.declaring import (
    QUICK,
    TOLERANCE,
    Claim,
    Experiment,
    Judgement,
    Part,
    Study,
    beats_all,
    lead_over,
    mean_percent,
    median_seconds,
)
from hsimap.comparison.report.tables import best_value, highest, over_sweep
from hsimap.comparison.result import Comparison

_RIVALS = ("pca", "isomap", "lle", "le", "npe", "lpp", "lltsa", "spp")
_SCENES = ("indian-pines", "salinas", "salinas-a")
#: The name of the row in which the SVM sees all the bands.
_NO_REDUCTION = "no reduction"
_PAPERS_SPLIT = "share:0.7"
# The paper's "width 0.02" is read as LIBSVM's γ, on features whose mean variance is 1.
_PAPERS_SVM = "svm@c=10@gamma=0.02"
_overall_table = partial(over_sweep, figure="overall")


@dataclass(frozen=True, kw_only=True)
class Scale:
    """How much of the paper's work is done.

    Attributes
    ----------
    label
        How this scale falls short of the paper's, if it does.
    dims, tuned_dims
        The numbers of features to sweep with the paper's SVM, and with one whose settings are tuned.
    usual_dims
        The number of features in the experiments that do not sweep it.
    shares
        The shares of the labels in the sweep of the training size.
    timed_pixels
        How many pixels every reducer is fitted on in the timing experiment.
    fitted_pixels
        How many it is fitted on in the other experiments. None leaves each reducer its own default.
    """

    label: str | None
    runs: int
    dims: Sequence[int]
    tuned_dims: Sequence[int]
    usual_dims: int = 20
    shares: Sequence[float] = (0.05, 0.1, 0.3, 0.7)
    timed_pixels: int = 2000
    fitted_pixels: int | None = None
    split: str = _PAPERS_SPLIT


_ALL_DIMS = (*range(1, 21), 25, 30)
SCALES = {
    "full": Scale(label=None, runs=10, dims=_ALL_DIMS, tuned_dims=_ALL_DIMS, timed_pixels=5000),
    "laptop": Scale(
        label="Cut down for a CPU: three runs, at eight feature counts with the paper's SVM and at three with the "
        "tuned one.",
        runs=3,
        dims=(3, 5, 7, 10, 15, 20, 25, 30),
        tuned_dims=(10, 20, 30),
    ),
    "quick": Scale(
        label=QUICK,
        runs=1,
        dims=(5, 10, 15),
        tuned_dims=(15,),
        usual_dims=15,
        shares=(0.02, 0.05),
        timed_pixels=500,
        fitted_pixels=500,
        split="share:0.05",
    ),
}


def study(scale: Scale) -> Study:
    # The table and the curves are two views of the same two sweeps.
    sweeps = [
        _dims_sweep("dimensions", _PAPERS_SVM, scale.dims, scale),
        _dims_sweep("dimensions-tuned", "svm", scale.tuned_dims, scale),
    ]
    experiments = [_table(sweeps), _curves(sweeps, scale), _training_size(scale), _maps(scale), _timing(scale)]
    return Study("glms", "The GLMS paper's experiments", scale.label, dict.fromkeys(_SCENES, experiments))


def _methods(svm: str, fitted_pixels: int | None, dims: int | None = None) -> dict[str, str]:
    """Return the methods by the names of their rows: each reducer before an SVM, and then that SVM alone."""
    dims_text = f":{dims}" if dims else ""
    pixels_setting = f"@reduce.max_samples={fitted_pixels}" if fitted_pixels else ""
    methods = {name: f"{name}{dims_text}+{svm}{pixels_setting}" for name in ("glms", *_RIVALS, "glms-spatial")}
    methods[_NO_REDUCTION] = svm
    return methods


def _dims_sweep(name: str, svm: str, dims: Sequence[int], scale: Scale) -> Part:
    return Part(name, _methods(svm, scale.fitted_pixels), scale.split, scale.runs, sweep={"dims": dims})


def _best_accuracy(compared: Comparison, method: str) -> float:
    """Return a method's mean overall accuracy, in percent, at its best number of features."""
    return mean_percent(compared, method, value=best_value(compared, method))


def _table(sweeps: Sequence[Part]) -> Experiment:
    """Declare the table of each reducer at its best number of features, for both SVMs."""

    def glms_is_best(compared: Comparison) -> Judgement:
        glms = _best_accuracy(compared, "glms")
        best_rival, name = max((_best_accuracy(compared, name), name) for name in (*_RIVALS, _NO_REDUCTION))
        return f"{glms:.2f}, against {best_rival:.2f} for {name}", glms > best_rival

    def pca_loses_accuracy(compared: Comparison) -> Judgement:
        pca = _best_accuracy(compared, "pca")
        all_bands = _best_accuracy(compared, _NO_REDUCTION)
        return f"{pca:.2f}, against {all_bands:.2f} for {_NO_REDUCTION}", pca < all_bands

    claims = []
    for part, svm in zip(sweeps, ("the paper's SVM", "a tuned SVM"), strict=True):
        claims += [
            Claim(f"GLMS is best, with {svm}", "best", part.name, glms_is_best),
            Claim(f"PCA is below no reduction, with {svm}", "below", part.name, pca_loses_accuracy),
        ]
    return Experiment("table", sweeps, claims, make_table=highest)


def _curves(sweeps: Sequence[Part], scale: Scale) -> Experiment:
    """Declare the curves of accuracy against the number of features. The claims are judged with the paper's SVM."""

    def is_level_from_7(compared: Comparison) -> Judgement:
        start = min(dims for dims in scale.dims if dims >= 7)
        at_start = mean_percent(compared, "glms", value=start)
        at_best = _best_accuracy(compared, "glms")
        return f"{at_start:.1f} at {start}, and {at_best:.1f} at best", at_start >= at_best - TOLERANCE

    def is_below(compared: Comparison, rival: str, min_dims: int, max_dims: int) -> Judgement:
        leads = [lead_over(compared, "glms", rival, dims) for dims in scale.dims if min_dims <= dims <= max_dims]
        return f"{min(leads):+.1f} to {max(leads):+.1f}", max(leads) < 0

    def is_best_above_14(compared: Comparison) -> Judgement:
        by_dims = {dims: beats_all(compared, "glms", _RIVALS, dims) for dims in scale.dims if dims > 14}
        wins = sum(bool(held) for _, held in by_dims.values())
        most_dims = max(by_dims)
        lead_text, _ = by_dims[most_dims]
        return f"best at {wins} of {len(by_dims)} counts; {lead_text} at {most_dims}", wins == len(by_dims)

    is_below_lltsa = partial(is_below, rival="lltsa", min_dims=7, max_dims=11)
    is_below_spp = partial(is_below, rival="spp", min_dims=7, max_dims=max(scale.dims))
    claims = [
        Claim("GLMS is level from about 7 features", "level", "dimensions", is_level_from_7),
        Claim("GLMS is below LLTSA at 7 to 11 features", "below", "dimensions", is_below_lltsa),
        Claim("GLMS is the best reducer above 14 features", "best", "dimensions", is_best_above_14),
        Claim("GLMS is slightly below SPP, from 7 features on", "below", "dimensions", is_below_spp),
    ]
    return Experiment("dimensions", sweeps, claims, make_table=_overall_table, picture="curve")


def _training_size(scale: Scale) -> Experiment:
    """Declare a sweep of the training size. The paper announces one but gives no result, so it tests no claim."""
    methods = _methods(_PAPERS_SVM, scale.fitted_pixels, scale.usual_dims)
    part = Part("training-size", methods, "share", scale.runs, sweep={"share": scale.shares})
    return Experiment(part.name, [part], make_table=_overall_table, picture="curve")


def _maps(scale: Scale) -> Experiment:
    def has_fewest_errors(compared: Comparison) -> Judgement:
        split = compared.splits[""][0]
        errors = {}
        for name in ("glms", *_RIVALS):
            error_rate = 1 - mean_percent(compared, name) / 100
            errors[name] = round(len(split.test) * error_rate)
        rival = min(_RIVALS, key=lambda name: errors[name])
        return f"{errors['glms']:,} test pixels, against {errors[rival]:,} for {rival}", errors["glms"] < errors[rival]

    part = Part("maps", _methods(_PAPERS_SVM, scale.fitted_pixels, scale.usual_dims), scale.split, runs=1)
    claim = Claim("GLMS's map has the fewest errors", "fewest", part.name, has_fewest_errors)
    return Experiment(part.name, [part], [claim], picture="maps")


def _timing(scale: Scale) -> Experiment:
    """Declare the reducers' times to fit. GLMS is timed twice: exactly, as in the paper, and with our landmarks."""
    methods = _methods(_PAPERS_SVM, scale.timed_pixels, scale.usual_dims)
    del methods[_NO_REDUCTION]
    is_cut_down = scale.label is not None
    if is_cut_down:
        methods["spp"] += "@runs=1"  # it takes longer than all the others together
    methods = {"glms, exact": methods["glms"] + "@reduce.n_landmarks=none"} | methods

    def is_slowest(compared: Comparison) -> Judgement:
        seconds = {name: median_seconds(compared, name, "reduce_seconds") for name in ("glms, exact", "glms", *_RIVALS)}
        exact = seconds["glms, exact"]
        held = all(exact > seconds[rival] for rival in _RIVALS)
        return f"{exact:.1f} s exact, {seconds['glms']:.1f} s with landmarks; {seconds['spp']:.1f} s for spp", held

    claim = Claim("GLMS is the slowest to fit", "14.79 s more than SPP", "timing", is_slowest)
    # The SVM is not what is timed, so few pixels train it.
    return Experiment("timing", [Part("timing", methods, "share:0.05", scale.runs)], [claim])
