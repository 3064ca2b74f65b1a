import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from comparisons import comparison
from factories import fields

import hsimap
from hsimap.comparison.entries import make_entries
from hsimap.comparison.papers import glms, sdln, study_of
from hsimap.comparison.papers.judging import takes_times_as_long
from hsimap.comparison.papers.reproduction import Reproduction

SMALL = "@epochs=1@patch=5"
TOY = {name: f"{name}{SMALL}" for name in ("ssrn", "dbda", "presnet")} | {
    "sdln": f"sdln@filters=4{SMALL}",
    "sdln-lite": "sdln-lite@steps=2",
    "mdgcn": "mdgcn@superpixels=20@steps=2",
    "svm": "svm@c=10@gamma=0.1",
}


@pytest.fixture
def toy(monkeypatch, cache):
    """A toy scene stands in for Indian Pines, and the quick scale is made smaller still."""
    cube, truth = fields(36, 36, bands=16, noise=1)
    monkeypatch.setattr("hsimap.io.scenes.catalogue._indian_pines", lambda: (cube, truth, np.arange(400.0, 416)))
    swept = {name: TOY[name] for name in ("sdln-lite", "svm")}
    monkeypatch.setitem(sdln.SCALES, "quick", replace(sdln.BRIEF, table=TOY, swept=swept, timed=TOY))
    smaller = {"dims": (7, 15), "tuned_dims": (3,), "timed_pixels": 60, "fitted_pixels": 60, "split": "polygons:1"}
    monkeypatch.setitem(glms.SCALES, "quick", replace(glms.SCALES["quick"], **smaller))
    for module in "result", "papers.reproduction":  # test_compare.py draws
        monkeypatch.setattr(f"hsimap.comparison.{module}.maps_png", lambda _: b"")
        monkeypatch.setattr(f"hsimap.comparison.{module}.curve_svg", lambda _: "<svg/>")


@pytest.mark.parametrize(
    ("paper", "parts", "figure"),
    [
        ("sdln", "ablation patch-size table table-blocks timing training-size", "97.4 / 95.0 / 97.0"),
        ("glms", "dimensions dimensions-tuned maps timing training-size", "14.79 s"),
    ],
)
def test_every_experiment_runs_end_to_end(run, toy, paper, parts, figure):
    status, printed, _ = run("reproduce", paper, "--quick", "--out", "out")
    assert status == 0
    assert printed.startswith("Expected time")
    assert figure in printed
    assert sorted(path.parent.name for path in Path("out/indian-pines").glob("*/results.csv")) == parts.split()
    findings = json.loads(Path("out/claims.json").read_text("utf-8"))["findings"]
    assert all((one["ours"] != "–") == (one["scene"] == "indian-pines") for one in findings)
    assert {one["verdict"] for one in findings} == {"not run"}
    assert all(
        "Quick version" in path.read_text("utf-8")
        for path in Path("out").rglob("*.*")
        if path.suffix in (".html", ".md", ".tex")
    )

    assert "for 0 runs" in run("reproduce", paper, "timing", "--quick", "--out", "out")[1]
    assert json.loads(Path("out/claims.json").read_text("utf-8"))["findings"] == findings


def test_a_scene_that_cannot_be_had_is_not_run(run, toy):
    status, printed, notes = run("reproduce", "sdln", "ablation", "--full", "--dry-run", "--out", "out")
    assert status == 0
    assert "for 50 runs on indian-pines." in printed
    assert "KSC.mat" in notes
    assert not Path("out").exists()
    assert run("reproduce", "sdln", "--scene", "ksc", "--out", "out")[0] == 2
    assert "Choose from: table, dimensions" in run("reproduce", "glms", "ablation", "--out", "out")[2]


@pytest.mark.parametrize("paper", ["sdln", "glms"])
@pytest.mark.parametrize("scale", ["full", "laptop", "quick"])
def test_every_scale_declares_valid_methods_and_claims(paper, scale):
    for experiment in study_of(paper, scale).experiments["indian-pines"]:
        assert all(len(make_entries(part.methods)) == len(part.methods) + 1 for part in experiment.parts)
        assert {claim.part for claim in experiment.claims} <= {part.name for part in experiment.parts}


SDLN = study_of("sdln", "full")


def verdicts(rights, study=SDLN, part="table"):
    """The verdicts on one part, by how many of 100 pixels each method has right in each field of a single run."""
    compared = comparison({method: [right] for method, right in rights.items()})
    claims = {claim.text for one in study.experiments["indian-pines"] for claim in one.claims if claim.part == part}
    findings = Reproduction(study, {f"indian-pines/{part}": compared}).findings
    return [one.verdict for one in findings if one.scene == "indian-pines" and one.claim in claims]


WEAK = {name: [90] * 20 for name in ("ssrn", "presnet", "mdgcn")}


@pytest.mark.parametrize(
    ("rights", "expected"),
    [
        ({"sdln": [97] * 20, "dbda": [96] * 20, "svm": [75] * 20}, ["held"] * 4),
        ({"sdln": [96] * 20, "dbda": [97] * 20, "svm": [80] * 20}, ["not held"] * 4),
        ({"sdln": [100, 94] * 10, "dbda": [96] * 20, "svm": [76] * 20}, ["undecided"] * 4),
        ({"sdln": [100, 92] * 10, "dbda": [98] * 20, "svm": [50] * 20}, ["undecided", "not held", "not held", "held"]),
        ({"sdln": [99] * 20, "svm": [50] * 20}, ["held", "not run", "not run", "held"]),
    ],
)
def test_a_claim_is_decided_only_beyond_the_noise(rights, expected):
    assert verdicts(WEAK | rights) == expected


@pytest.mark.parametrize(
    ("glms_right", "verdict"), [([92] * 20, "held"), ([95, 86] * 10, "undecided"), ([90] * 20, "undecided")]
)
def test_the_same_rule_judges_glms(glms_right, verdict):
    rivals = {name: [90] * 20 for name in glms._RIVALS}
    assert verdicts({"glms": glms_right} | rivals, study_of("glms", "full"), "maps") == [verdict]


def test_the_full_dbda_is_preferred_to_the_shortened_one():
    rights = {"sdln": [97] * 20, "dbda@epochs=47": [96] * 20, "svm": [70] * 20} | WEAK
    assert verdicts(rights)[1] == "held"
    assert verdicts(rights | {"dbda": [98] * 20})[1] == "not held"


def test_on_a_laptop_the_ablation_is_judged_on_sdln_itself():
    laptop = study_of("sdln", "laptop")
    assert verdicts({"sdln-lite": [99] * 20, "neither": [90] * 20}, laptop, "ablation") == []
    assert verdicts({sdln.LAPTOP.short_sdln: [99] * 20, "neither": [90] * 20}, laptop, "ablation-sdln") == ["held"]


@pytest.mark.parametrize(("seconds", "verdict"), [(9, "held"), (1.1, "undecided"), (0.1, "not held")])
def test_a_time_is_judged_by_its_spread_over_the_runs(seconds, verdict):
    runs = comparison({"a": [[1, 1]] * 3}).runs
    steady = [replace(run, fit_seconds=time) for run, time in zip(runs, (0.9, 1, 1.1), strict=True)]
    single = [replace(runs[0], fit_seconds=seconds)]
    assert takes_times_as_long(single, steady, "fit_seconds", "", least=1).verdict == verdict
    assert takes_times_as_long(single, steady[:1], "fit_seconds", "", least=1).verdict == "undecided"


def test_a_summary_of_format_1_is_known_by_its_scale(tmp_path):
    record = {"format_version": 1, "paper": "sdln", "label": "Cut down for a CPU: one run.", "notes": []}
    (tmp_path / "claims.json").write_text(json.dumps(record))
    with pytest.raises(hsimap.OutputError):
        Reproduction(SDLN, {}).save_summary(tmp_path, overwrite=False)
    Reproduction(study_of("sdln", "laptop"), {}).save_summary(tmp_path, overwrite=False)
    assert json.loads((tmp_path / "claims.json").read_bytes())["scale"] == "laptop"
