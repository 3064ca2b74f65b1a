"""The experiments of the GLMS paper (Zhao and Cui 2015), and the claims that they test.

GLMS is a reducer. The paper compares it with eight others by the accuracy of an SVM on their features, at many numbers
of features. It also compares their maps, and their times to fit. We run the same experiments on every scene.

Zhao and Cui (2015). Hyperspectral image feature extraction algorithm based on global and local manifold structure.
ISSN 2095-5456, 2015(4), 283–288. In Chinese.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from math import inf

from hsimap.comparison.papers.declaring import Claim, Experiment, Part, Study
from hsimap.comparison.papers.judging import TOLERANCE, Condition, leads, runs_of, takes_times_as_long, title_of
from hsimap.comparison.report.tables import best_value, highest, over_sweep
from hsimap.comparison.result import Comparison
from hsimap.comparison.runs import QUICK, RunResult

_RIVALS = ("pca", "isomap", "lle", "le", "npe", "lpp", "lltsa", "spp")
_SCENES = ("indian-pines", "salinas", "salinas-a")
#: The name of the row in which the SVM sees all the bands.
_NO_REDUCTION = "no reduction"
_PAPERS_SPLIT = "share:0.7"
# The paper's "width 0.02" is read as LIBSVM's γ, on features whose mean variance is 1.
_PAPERS_SVM = "svm@c=10@gamma=0.02"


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


def study(scale_name: str) -> Study:
    scale = SCALES[scale_name]
    # The table and the curves are two views of the same two sweeps.
    sweeps = [
        _dims_sweep("dimensions", _PAPERS_SVM, scale.dims, scale),
        _dims_sweep("dimensions-tuned", "svm", scale.tuned_dims, scale),
    ]
    experiments = [_table(sweeps), _curves(sweeps, scale), _training_size(scale), _maps(scale), _timing(scale)]
    return Study("glms", scale_name, "The GLMS paper's experiments", scale.label, dict.fromkeys(_SCENES, experiments))


def _methods(svm: str, fitted_pixels: int | None, dims: int | None = None) -> dict[str, str]:
    """Return the methods by the names of their rows: each reducer before an SVM, and then that SVM alone."""
    dims_text = f":{dims}" if dims else ""
    pixels_setting = f"@reduce.max_samples={fitted_pixels}" if fitted_pixels else ""
    methods = {name: f"{name}{dims_text}+{svm}{pixels_setting}" for name in ("glms", *_RIVALS, "glms-spatial")}
    methods[_NO_REDUCTION] = svm
    return methods


def _dims_sweep(name: str, svm: str, dims: Sequence[int], scale: Scale) -> Part:
    return Part(name, _methods(svm, scale.fitted_pixels), scale.split, scale.runs, sweep={"dims": dims})


def _best_runs(compared: Comparison, method: str) -> list[RunResult]:
    """Return a method's runs at its best number of features."""
    return runs_of(compared, method, best_value(compared, method))


def _glms_leads(compared: Comparison, rival: str, dims: object = "", least: float = 0, most: float = inf) -> Condition:
    theirs = runs_of(compared, rival, dims)
    words = f"on {title_of(compared, theirs)}" + (f" at {dims}" if dims else "")
    return leads(runs_of(compared, "glms", dims), theirs, words, least, most)


def _table(sweeps: Sequence[Part]) -> Experiment:
    """Declare the table of each reducer at its best number of features, for both SVMs."""

    def glms_is_best(compared: Comparison) -> list[Condition]:
        glms = _best_runs(compared, "glms")
        rivals = [_best_runs(compared, name) for name in (*_RIVALS, _NO_REDUCTION)]
        return [leads(glms, theirs, f"on {title_of(compared, theirs)}") for theirs in rivals]

    def pca_loses_accuracy(compared: Comparison) -> list[Condition]:
        all_bands = _best_runs(compared, _NO_REDUCTION)
        return [leads(_best_runs(compared, "pca"), all_bands, f"on {title_of(compared, all_bands)}", -inf, 0)]

    claims = []
    for part, svm in zip(sweeps, ("the paper's SVM", "a tuned SVM"), strict=True):
        claims += [
            Claim(f"GLMS is best, with {svm}", "best", part.name, glms_is_best),
            Claim(f"PCA is below no reduction, with {svm}", "below", part.name, pca_loses_accuracy),
        ]
    return Experiment("table", sweeps, claims, make_table=highest)


def _curves(sweeps: Sequence[Part], scale: Scale) -> Experiment:
    """Declare the curves of accuracy against the number of features. The claims are judged with the paper's SVM."""

    def is_level_from_7(compared: Comparison) -> list[Condition]:
        start = min(dims for dims in scale.dims if dims >= 7)
        best = _best_runs(compared, "glms")
        return [leads(runs_of(compared, "glms", start), best, f"at {start} over {best[0].value}", least=-TOLERANCE)]

    def is_below(compared: Comparison, rival: str, min_dims: int, max_dims: int) -> list[Condition]:
        return [_glms_leads(compared, rival, dims, -inf, 0) for dims in scale.dims if min_dims <= dims <= max_dims]

    def is_best_above_14(compared: Comparison) -> list[Condition]:
        return [_glms_leads(compared, rival, dims) for rival in _RIVALS for dims in scale.dims if dims > 14]

    is_below_lltsa = partial(is_below, rival="lltsa", min_dims=7, max_dims=11)
    is_below_spp = partial(is_below, rival="spp", min_dims=7, max_dims=max(scale.dims))
    claims = [
        Claim("GLMS is level from about 7 features", "level", "dimensions", is_level_from_7),
        Claim("GLMS is below LLTSA at 7 to 11 features", "below", "dimensions", is_below_lltsa),
        Claim("GLMS is the best reducer above 14 features", "best", "dimensions", is_best_above_14),
        Claim("GLMS is slightly below SPP, from 7 features on", "below", "dimensions", is_below_spp),
    ]
    return Experiment("dimensions", sweeps, claims, make_table=over_sweep, picture="curve")


def _training_size(scale: Scale) -> Experiment:
    """Declare a sweep of the training size. The paper announces one but gives no result, so it tests no claim."""
    methods = _methods(_PAPERS_SVM, scale.fitted_pixels, scale.usual_dims)
    part = Part("training-size", methods, "share", scale.runs, sweep={"share": scale.shares})
    return Experiment(part.name, [part], make_table=over_sweep, picture="curve")


def _maps(scale: Scale) -> Experiment:
    def has_fewest_errors(compared: Comparison) -> list[Condition]:
        return [_glms_leads(compared, rival) for rival in _RIVALS]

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

    def is_slowest(compared: Comparison) -> list[Condition]:
        exact = runs_of(compared, "glms, exact")
        rivals = [runs_of(compared, rival) for rival in _RIVALS]
        return [
            takes_times_as_long(exact, theirs, "reduce_seconds", f"for {title_of(compared, theirs)}", least=1)
            for theirs in rivals
        ]

    claim = Claim("GLMS is the slowest to fit", "14.79 s more than SPP", "timing", is_slowest)
    # The SVM is not what is timed, so few pixels train it.
    return Experiment("timing", [Part("timing", methods, "share:0.05", scale.runs)], [claim])
