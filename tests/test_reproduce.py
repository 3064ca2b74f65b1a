import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from factories import fields

import hsimap
from hsimap.comparison.entries import make_entries
from hsimap.comparison.papers import glms, sdln, study_of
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


@pytest.mark.parametrize(
    ("overall", "verdicts"),
    [
        ({"sdln": 0.97, "dbda": 0.96, "svm": 0.75}, ["held"] * 4),
        ({"sdln": 0.96, "dbda": 0.97, "svm": 0.80}, ["not held"] * 4),
        ({"sdln": 0.99, "svm": 0.5}, ["held", "not run", "not run", "held"]),
    ],
)
def test_claims_are_judged_by_the_figures(overall, verdicts):
    table = hsimap.compare(*fields(), "position", split="count:3", runs=1)
    overall = dict.fromkeys(("ssrn", "presnet", "mdgcn"), 0.9) | overall
    runs = [replace(table.runs[0], method=name, overall=own, average=own, kappa=own) for name, own in overall.items()]
    table = replace(table, methods=tuple(overall), runs=tuple(runs))
    findings = Reproduction(study_of("sdln", "full"), {"indian-pines/table": table}).findings
    assert [one.verdict for one in findings] == verdicts + ["not run"] * (len(findings) - 4)
