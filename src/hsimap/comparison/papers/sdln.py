"""The experiments of the SDLN paper (Song et al.), and the claims that they test.

On each of its three scenes the paper has a table of SDLN and five rivals, an ablation, and a sweep of the training
size. On Indian Pines it also sweeps the patch size, and times the methods. Its figures here are in percent.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from hsimap.comparison.papers.declaring import Claim, Experiment, Part, Study
from hsimap.comparison.papers.judging import (
    TOLERANCE,
    Condition,
    leads,
    mean_percent,
    reaches,
    runs_of,
    takes_times_as_long,
    title_of,
)
from hsimap.comparison.report.remarks import machine
from hsimap.comparison.report.tables import COLUMNS, over_sweep
from hsimap.comparison.result import Comparison
from hsimap.comparison.runs import FIGURES, ONE_EPOCH, QUICK

_RIVALS = ("ssrn", "dbda", "presnet", "mdgcn", "svm")
_PATCH_NETWORKS = ("sdln", "sdln-lite", "ssrn", "dbda", "presnet")

#: The share of the labels that trains the methods in the paper's table.
_TABLE_SHARE = {"indian-pines": 0.05, "pavia-university": 0.005, "ksc": 0.05}
#: SDLN's overall accuracy, average accuracy and kappa in that table.
_TABLE_FIGURES = {"indian-pines": (97.4, 95.0, 97.0), "pavia-university": (97.6, 97.1, 96.8), "ksc": (99.2, 98.8, 99.1)}
#: The shares of the labels in the sweep of the training size.
_SWEPT_SHARES = {
    "indian-pines": (0.01, 0.03, 0.05, 0.1),
    "pavia-university": (0.002, 0.004, 0.006, 0.008, 0.01),
    "ksc": (0.01, 0.03, 0.05, 0.1),
}
#: One share of that sweep, and the overall accuracy that the paper claims for it.
_CLAIMED_AT_SHARE = {"indian-pines": (0.03, 96), "pavia-university": (0.006, 98)}
_ABLATION_GAIN = 2.7  # points of overall accuracy: the least that the paper reports


@dataclass(frozen=True, kw_only=True)
class Scale:
    """How much of the paper's work is done. Methods are given as for `compare`, by the names of their rows.

    Attributes
    ----------
    label
        How this scale falls short of the paper's, if it does.
    table, table_runs
        The methods of the main table, and its number of runs.
    swept, timed
        The methods of the sweep of the training size, and those of the timing experiment.
    subject
        The method among ``swept`` that the sweeps make claims about, and that is ablated: SDLN, or a stand-in.
    short_sdln
        SDLN with a shorter recipe. One run of each of its variants then tests the ablation's claim.
    other_runs
        The number of runs in every experiment but the main table.
    patches
        The patch sizes to sweep.
    max_shares
        The sweep of the training size stops after this many of the paper's shares.
    borrows_from
        A shipped comparison with runs of SDLN, for a main table that does not run it.
    """

    label: str | None
    table: Mapping[str, str]
    table_runs: int
    swept: Mapping[str, str]
    timed: Mapping[str, str]
    subject: str
    short_sdln: str | None = None
    other_runs: int
    patches: tuple[int, ...] = (3, 5, 7, 9, 11, 13)
    max_shares: int | None = None
    borrows_from: str | None = None


def _set_for_timing(methods: Mapping[str, str], more_settings: str = "") -> dict[str, str]:
    """Give all patch networks the same patch size and batch size, so that their times can be compared."""
    settings = f"@patch=5@batch=16{more_settings}"
    return {name: text + settings if name in _PATCH_NETWORKS else text for name, text in methods.items()}


_ALL_METHODS = {name: name for name in ("sdln", *_RIVALS, "sdln-lite", "context")}
FULL = Scale(
    label=None,
    table=_ALL_METHODS,
    table_runs=10,
    swept=_ALL_METHODS,
    timed=_set_for_timing(_ALL_METHODS),
    subject="sdln",
    other_runs=10,
)
LAPTOP = Scale(
    label="Cut down for a CPU: one run of SDLN and of each rival network, and three of SDLN-lite. The ablation trains "
    "SDLN for 40 epochs, SDLN-lite stands in for it in the sweeps, and the timing experiment trains for one epoch.",
    table={
        "ssrn": "ssrn@runs=1",
        "dbda": "dbda@runs=1",
        "dbda@epochs=47": "dbda@epochs=47@runs=1",  # its learning rate then comes down to zero for the second time
        "presnet": "presnet@runs=1",
        "mdgcn": "mdgcn@runs=1",
        "svm": "svm",
        "sdln-lite": "sdln-lite@runs=3",
        "context": "context",
    },
    table_runs=10,
    swept={name: name for name in ("sdln-lite", "svm", "context")},
    timed=_set_for_timing(_ALL_METHODS | {"mdgcn": "mdgcn@steps=25"}, "@epochs=1"),
    subject="sdln-lite",
    short_sdln="sdln@epochs=40@rate=0.002",
    other_runs=3,
    borrows_from="sdln/indian-pines/sdln-200-epochs",
)
_BRIEF_METHODS = (
    _ALL_METHODS
    | {name: f"pca:12+{name}@epochs=3@patch=5@batch=16" for name in _PATCH_NETWORKS}
    | {"sdln-lite": "sdln-lite@steps=150", "mdgcn": "mdgcn@superpixels=300@steps=300@rate=0.01"}
)
BRIEF = Scale(
    label=QUICK,
    table=_BRIEF_METHODS,
    table_runs=1,
    swept={name: _BRIEF_METHODS[name] for name in LAPTOP.swept},
    timed=_set_for_timing(_BRIEF_METHODS),
    subject="sdln-lite",
    other_runs=1,
    patches=(5, 9, 11, 13),
    max_shares=2,
)
SCALES = {"full": FULL, "laptop": LAPTOP, "quick": BRIEF}


def study(scale_name: str) -> Study:
    scale = SCALES[scale_name]
    by_scene = {
        scene: [_table(scale, scene), _ablation(scale, scene), _training_size(scale, scene)] for scene in _TABLE_SHARE
    }
    by_scene["indian-pines"] += [_patch_size(scale), _timing(scale)]
    return Study("sdln", scale_name, "The SDLN paper's experiments", scale.label, by_scene)


def _table(scale: Scale, scene: str) -> Experiment:
    """Declare the paper's main table on random pixels. A second part repeats it on spatial blocks."""
    share = _TABLE_SHARE[scene]
    claimed = _TABLE_FIGURES[scene]

    def reaches_figures(compared: Comparison) -> list[Condition]:
        runs = runs_of(compared, "sdln")
        by_figure = zip(FIGURES, claimed, strict=True)
        conditions = [reaches(runs, theirs, COLUMNS[figure], figure) for figure, theirs in by_figure]
        ours = _with_slashes([mean_percent(runs, figure) for figure in FIGURES])
        return [replace(condition, text=f"{ours}; {condition.text}") for condition in conditions]

    def leads_rivals(compared: Comparison, rivals: Sequence[str], least: float, most: float) -> list[Condition]:
        ours = runs_of(compared, "sdln")
        of_rivals = [runs_of(compared, rival) for rival in rivals]
        return [leads(ours, theirs, f"on {title_of(compared, theirs)}", least, most) for theirs in of_rivals]

    accuracy_claim = f"Overall / average / kappa with {100 * share:g}% of the labels"
    beats_rivals = partial(leads_rivals, rivals=_RIVALS, least=0, most=100)
    claims = [
        Claim(accuracy_claim, _with_slashes(claimed), "table", reaches_figures),
        Claim("SDLN is more accurate than its five rivals", "best", "table", beats_rivals),
    ]
    if scene == "indian-pines":
        leads_dbda = partial(leads_rivals, rivals=["dbda"], least=0.5, most=1.5)
        leads_svm = partial(leads_rivals, rivals=["svm"], least=20, most=100)
        claims += [
            Claim("SDLN leads DBDA by about a point", "+1", "table", leads_dbda),
            Claim("SDLN leads the SVM by over 20 points", "over +20", "table", leads_svm),
        ]
    parts = [
        Part("table", scale.table, f"share:{share}", scale.table_runs, borrows_from=scale.borrows_from),
        Part("table-blocks", scale.table, "blocks:20", scale.table_runs),
    ]
    return Experiment("table", parts, claims, picture="maps")


def _with_slashes(figures: Sequence[float]) -> str:
    return " / ".join(f"{figure:.1f}" for figure in figures)


def _ablation(scale: Scale, scene: str) -> Experiment:
    """Declare the network with and without each of its two ideas: dense connections and separable convolution."""
    split = f"share:{_TABLE_SHARE[scene]}"
    parts = [Part("ablation", _variants(scale.subject, scale.swept[scale.subject]), split, scale.other_runs)]
    if scale.short_sdln:
        parts.insert(0, Part("ablation-sdln", _variants(scale.short_sdln, scale.short_sdln), split, runs=1))

    def gains(compared: Comparison) -> list[Condition]:
        whole = runs_of(compared, scale.short_sdln or scale.subject)
        words = f"for {title_of(compared, whole)}"
        return [leads(whole, runs_of(compared, "neither"), words, least=_ABLATION_GAIN - TOLERANCE)]

    text = "Dense connections and separable convolution together add accuracy"
    return Experiment("ablation", parts, [Claim(text, f"+{_ABLATION_GAIN} or more", parts[0].name, gains)])


def _variants(name: str, whole_network: str) -> dict[str, str]:
    return {
        name: whole_network,
        "no dense connections": f"{whole_network}@dense=no",
        "no separable convolution": f"{whole_network}@separable=no",
        "neither": f"{whole_network}@dense=no@separable=no",
    }


def _training_size(scale: Scale, scene: str) -> Experiment:
    shares = _SWEPT_SHARES[scene][: scale.max_shares]
    part = Part("training-size", scale.swept, "share", scale.other_runs, sweep={"share": shares})
    claims = []
    if scene in _CLAIMED_AT_SHARE:
        share, claimed = _CLAIMED_AT_SHARE[scene]

        def is_reached(compared: Comparison) -> list[Condition]:
            runs = runs_of(compared, scale.subject, share)
            return [reaches(runs, claimed, title_of(compared, runs))]

        text = f"Overall accuracy with {100 * share:g}% of the labels"
        claims.append(Claim(text, str(claimed), part.name, is_reached))
    return Experiment(part.name, [part], claims, make_table=over_sweep, picture="curve")


def _patch_size(scale: Scale) -> Experiment:
    methods = {scale.subject: scale.swept[scale.subject]}
    part = Part("patch-size", methods, "share:0.05", scale.other_runs, sweep={"patch": scale.patches})

    def peaks(compared: Comparison) -> list[Condition]:
        by_patch = {patch: runs_of(compared, scale.subject, patch) for patch in scale.patches}
        peak = max((9, 11), key=lambda patch: mean_percent(by_patch[patch], "kappa"))
        title = title_of(compared, by_patch[peak])
        return [
            leads(by_patch[peak], runs, f"at {peak} over {patch}, for {title}", figure="kappa")
            for patch, runs in by_patch.items()
            if patch not in (9, 11)
        ]

    claim = Claim("Kappa is highest with patches of 9 or 11, and lower at 13", "9 or 11", part.name, peaks)
    return Experiment(part.name, [part], [claim], picture="curve")


def _timing(scale: Scale) -> Experiment:
    claims = [_speed_claim("trains", "fit_seconds", 66.8), _speed_claim("tests", "predict_seconds", 76.5)]
    part = Part("timing", scale.timed, "share:0.05", scale.other_runs, label=ONE_EPOCH if scale.label else None)
    return Experiment(part.name, [part], claims)


def _speed_claim(verb: str, figure: str, percent_saved: float) -> Claim:
    """Declare that SDLN saves a share of pResNet's time. The paper timed a GPU, so a run on a CPU cannot tell."""

    def saves(compared: Comparison) -> list[Condition]:
        ours = runs_of(compared, "sdln")
        most = 1 - (percent_saved - TOLERANCE) / 100
        condition = takes_times_as_long(ours, runs_of(compared, "presnet"), figure, f"on {machine(ours[0])}", most=most)
        return [replace(condition, applies=ours[0].device != "cpu")]

    claimed = f"{1 - percent_saved / 100:.2f} times as long"
    return Claim(f"On a GPU, SDLN {verb} faster than pResNet", claimed, "timing", saves)
