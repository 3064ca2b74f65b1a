"""The networks as methods of `classify`."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from factories import fields, squares
from numpy.testing import assert_allclose, assert_array_equal

import hsimap
from hsimap.core.messages import words_for
from hsimap.core.model import Run
from hsimap.core.scene_sample import sample_scene
from hsimap.methods import make_method
from hsimap.methods.networks.patch_model import PatchLearner

QUICK = {
    "sdln": {"filters": 8, "patch": 5, "epochs": 15, "rate": 0.005},
    "sdln-lite": {"filters": 8, "patch": 5, "steps": 60, "features": 4},
    "ssrn": {"patch": 3, "epochs": 8, "rate": 0.002},
    "dbda": {"patch": 3, "epochs": 8, "rate": 0.003},
    "presnet": {"patch": 5, "epochs": 6, "batch": 12, "rate": 0.01},
    "mdgcn": {"superpixels": 48, "steps": 200, "rate": 0.02},
}
PATCH_NETWORKS = list(QUICK)[:-1]
CUBE, TRUTH = fields(24, 36, bands=8)


def classify(method, cube=CUBE, labels=None, settings=(), **options):
    labels = squares(TRUTH) if labels is None else labels
    return hsimap.classify(cube, labels, method, settings=QUICK[method] | dict(settings), threads=1, **options)


@pytest.fixture
def no_importance(monkeypatch):
    """Skip the search for the important bands, which takes longer than a brief training."""
    monkeypatch.setattr("hsimap.workflows.classify.band_importance", lambda *_: ())


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("method", QUICK)
def test_each_network_learns_and_its_saved_model_maps_the_same(tmp_path, method, seed):
    cube = CUBE.copy()
    cube[:3, :5] = cube[6, 8] = np.nan
    result = classify(method, cube, seed=seed)
    assert_array_equal(result.map > 0, ~np.isnan(cube[..., 0]))
    assert np.mean(result.map == TRUTH) > 0.8
    assert result.accuracy.tested_groups == 3  # one fold, with one group of each class
    assert_array_equal(hsimap.predict(result.save(tmp_path / "result"), cube, tile=13, threads=2).map, result.map)


@pytest.mark.parametrize("method", QUICK)
@pytest.mark.usefixtures("no_importance")
def test_test_labels_change_no_prediction(method):
    brief = {"steps": 5} if "steps" in QUICK[method] else {"epochs": 1}
    results = [classify(method, settings=brief, test=test) for test in (None, TRUTH % 3 + 1)]
    for name, array in results[0].classifier.model.state().items():
        assert_array_equal(array, results[1].classifier.model.state()[name])
    assert_array_equal(results[0].map, results[1].map)
    assert_array_equal(results[0].confidence, results[1].confidence)


@pytest.mark.parametrize("shape", [(13, 17), (2, 3)])
@pytest.mark.parametrize(
    ("method", "settings"),
    [*((name, {}) for name in PATCH_NETWORKS), ("sdln", {"dense": "no", "separable": "no"})],
)
def test_whole_scene_logits_equal_patch_by_patch_logits(monkeypatch, method, settings, shape):
    monkeypatch.setattr("hsimap.nets.sdln._VALUES_IN_STRIP", 1)
    monkeypatch.setattr("hsimap.nets.sdln_lite._PIXELS_IN_STRIP", 24)
    monkeypatch.setattr("hsimap.methods.networks.patches._BLOCK_SIDE", 6)
    values = fields(*shape, bands=8)[0]
    values[1, 1] = np.nan
    cube, positions = hsimap.open_cube(values), np.argwhere(~np.isnan(values[..., 0]))
    chosen = make_method(method, QUICK[method] | {"patch": 7, "epochs": 1, "rate": 0.01} | settings)
    learner = chosen.prepare(cube, sample_scene(cube, 0), Run())
    patches = learner.gather(cube, positions)
    model = learner.fit(patches[np.arange(5)], np.arange(5) % 2, np.arange(5))

    scene = np.nan_to_num(model.inputs.of(cube).read())
    padded = np.pad(scene, ((3, 3), (3, 3), (0, 0)), "reflect" if method.startswith("sdln") else "constant")
    cut = np.stack([padded[row : row + 7, column : column + 7] for row, column in positions])
    expected = model.network(torch.tensor(cut).permute(0, 3, 1, 2)).numpy()
    tiled = np.empty((*shape, 2), np.float32)
    for tile in cube.grid.window.tiles(5, 8):
        tiled[tile.slices] = model.score_window(cube, tile)
    assert_allclose(patches.cut(), cut, atol=1e-5)
    for logits in tiled[tuple(positions.T)], model.score(patches):
        assert_allclose(logits, expected, atol=2e-6 * max(1, np.abs(expected).max()))


@pytest.mark.parametrize("stop_at", [10, 30], ids=["in the fold", "in the final training"])
@pytest.mark.usefixtures("no_importance")
def test_a_stopped_run_resumes_and_ends_with_the_same_weights(tmp_path, monkeypatch, stop_at):
    monkeypatch.setattr("hsimap.nets.training.CHECKPOINT_SECONDS", -1)
    monkeypatch.setitem(QUICK["sdln-lite"], "steps", 20)
    steps = []

    def progress(step, done, total):
        if step.startswith("Training") and done < total:
            steps.append(done)
            if len(steps) == stop_at:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        classify("sdln-lite", checkpoints=tmp_path, progress=progress)
    resumed = classify("sdln-lite", checkpoints=tmp_path, progress=progress).classifier.model.state()
    assert len(steps) == 2 * 20 + 1
    for name, array in classify("sdln-lite").classifier.model.state().items():
        assert_array_equal(resumed[name], array)


@pytest.mark.usefixtures("no_importance")
def test_no_checkpoint_of_other_data_labels_settings_or_seed_is_resumed(tmp_path):
    changes = [{}, {}, {"cube": CUBE**2}, {"labels": squares(TRUTH % 3 + 1)}, {"seed": 1}]
    for change in changes:
        classify("sdln-lite", settings={"steps": 2}, checkpoints=tmp_path, **change)
    classify("sdln-lite", settings={"steps": 3}, checkpoints=tmp_path)
    assert len(list(tmp_path.iterdir())) == 2 * 5


@pytest.mark.usefixtures("no_importance")
def test_training_in_bfloat16_learns_and_keeps_float32_weights(monkeypatch):
    monkeypatch.setattr("hsimap.nets.training.has_bfloat16", lambda _: True)
    result = classify("sdln-lite", settings={"steps": 40, "rate": 0.01})
    assert np.mean(result.map == TRUTH) > 0.8
    assert {parameter.dtype for parameter in result.classifier.model.network.parameters()} == {torch.float32}


@pytest.mark.parametrize(("balance", "share"), [("none", 0.1), ("sampling", 0.5), ("logits", 0.5)])
def test_balancing_evens_the_odds_between_classes_that_look_the_same(balance, share):
    cube = hsimap.open_cube(CUBE)
    method = make_method("sdln-lite", QUICK["sdln-lite"] | {"balance": balance, "steps": 100, "rate": 0.01})
    learner = method.prepare(cube, sample_scene(cube, 0), Run())
    patches = learner.gather(cube, np.tile([6, 6], (100, 1)))
    logits = learner.fit(patches, (np.arange(100) < 10).astype(int), np.arange(100)).score(patches)
    assert torch.tensor(logits).softmax(dim=1)[0, 1] == pytest.approx(share, abs=0.12)


def test_the_command_warns_of_a_long_run_and_clears_its_checkpoints(run, monkeypatch, caplog):
    monkeypatch.setattr("hsimap.methods.networks.fitting.LONG_SECONDS", 0)
    np.save("cube.npy", CUBE)
    np.save("labels.npy", squares(TRUTH))
    options = "--method sdln --set epochs=2 --set filters=4 --set patch=3 --set dense=false --device cpu"
    assert run("classify", "cube.npy", "labels.npy", "--out", "result", *options.split())[0] == 0
    assert len(caplog.messages) == 1
    assert "--method sdln-lite" in words_for(caplog.records[0].msg, "terminal")
    assert [path.name for path in Path().glob("result*")] == ["result"]


@pytest.mark.usefixtures("no_importance")
def test_a_final_training_that_fails_is_not_passed_off_as_sure(monkeypatch):
    def fail_on_all_labels(learner, features, classes, groups):
        model = fit(learner, features, classes, groups)
        if len(classes) == np.count_nonzero(squares(TRUTH)):
            model.network.head[-1].bias[0] = 1000
        return model

    fit = PatchLearner.fit
    monkeypatch.setattr(PatchLearner, "fit", fail_on_all_labels)
    result = classify("sdln-lite")
    assert result.confidence.max() == 33
    assert "only 33% of its own training pixels" in result.notes[0]
    assert any("nowhere on the map: 2, 3" in note for note in result.notes)


def test_refusals(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(hsimap.InputError, match="no cuda device"):
        classify("sdln", device="cuda")
    with pytest.raises(hsimap.InputError, match="odd number"):
        classify("sdln", settings={"patch": 4})
    with pytest.raises(hsimap.InputError, match="not the scene"):
        hsimap.predict(classify("mdgcn", settings={"steps": 1}), CUBE[::-1])
    monkeypatch.setattr("hsimap.methods.networks.mdgcn.MAX_VALUES", 1000)
    with pytest.raises(hsimap.InputError, match="whole scene in memory"):
        classify("mdgcn")


def test_without_pytorch_the_networks_name_the_install_command(tmp_path):
    np.save(tmp_path / "cube.npy", CUBE)
    np.save(tmp_path / "labels.npy", squares(TRUTH))
    script = (
        "import importlib.util as util, sys, hsimap\n"
        "hsimap.classify('cube.npy', 'labels.npy')\n"
        "assert 'torch' not in sys.modules\n"
        "util.find_spec = lambda name: None\n"
        "from hsimap.cli import main; main()"
    )
    arguments = ["classify", "cube.npy", "labels.npy", "--method", "sdln-lite", "--out", "result"]
    ran = subprocess.run([sys.executable, "-c", script, *arguments], cwd=tmp_path, capture_output=True, text=True)
    assert ran.returncode == 2
    assert 'pip install "hsimap[nets]"' in ran.stderr
    assert not list(tmp_path.glob("result*"))


@pytest.mark.parametrize("method", ["sdln-lite", "ssrn", "mdgcn"])
def test_a_hot_pixel_under_a_label_does_not_ruin_a_network(method):
    cube = CUBE.copy()
    cube[tuple(np.argwhere(squares(TRUTH))[0])] = 1e20
    assert np.mean(classify(method, cube).map == TRUTH) > 0.85
