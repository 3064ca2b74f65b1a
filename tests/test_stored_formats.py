"""Files under tests/stored were written once, and must open in every later version. Never rewrite them.

Format 1 is each method fitted on `squares` of `fields(24, 24, bands=8)`, with the maps that it made.
The files named reduce-* are `svm` behind one reducer of each stored kind, on the same scene.
pResNet would take 4 MB, so only the names and shapes of its arrays are kept.

Format 2 is `context` on the same scene with pixels of 30 m.
Its sample and its assessment are of the map in test_areas.py. The sample gives the third class as a new one.
Its labels.gpkg is the app's format 1, which test_app_storage.py opens.

Whole folders, and format 3 of a result, are tested in test_stored_folders.py.
"""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

import hsimap
from hsimap.comparison.papers import study_of
from hsimap.comparison.papers.reproduction import Reproduction

STORED = Path(__file__).parent / "stored" / "1"
METHODS = ["context", "svm", "forest", "position", "sdln", "sdln-lite", "ssrn", "dbda", "mdgcn"]


@pytest.mark.parametrize("method", METHODS)
def test_a_model_of_format_1_makes_the_map_that_it_made(method):
    with np.load(STORED / "maps.npz") as saved:
        result = hsimap.predict(STORED / f"{method}.hsimap", saved["cube"])
        assert_array_equal(result.map, saved[method][0])
        assert np.abs(result.confidence.astype(int) - saved[method][1]).max() <= 1


@pytest.mark.parametrize("reducer", ["glms", "isomap", "lle", "le"])
def test_a_reducer_of_format_1_gives_the_features_and_the_map_that_it_gave(reducer):
    with np.load(STORED / "maps.npz") as scene, np.load(STORED / "reduced.npz") as saved:
        result = hsimap.predict(STORED / f"reduce-{reducer}.hsimap", scene["cube"])
        assert_allclose(
            result.classifier.preprocessing.reduction.mapping(scene["cube"][0]), saved[f"{reducer} features"], atol=1e-4
        )
        assert_array_equal(result.map, saved[reducer])


def test_the_unlike_mark_of_format_1_marks_what_it_marked():
    with np.load(STORED / "maps.npz") as scene, np.load(STORED / "marked.npz") as saved:
        assert_array_equal(hsimap.predict(STORED / "marked.hsimap", scene["cube"]).unlike, saved["unlike"])
        assert (hsimap.predict(STORED / "svm.hsimap", scene["cube"]).unlike == 255).all()


def test_a_model_of_format_2_makes_its_map_and_remembers_its_scene():
    stored = STORED.with_name("2")
    with np.load(STORED / "maps.npz") as scene, np.load(stored / "maps.npz") as saved:
        for gain in 0.5, 1:
            result = hsimap.predict(stored / "context.hsimap", gain * scene["cube"])
            assert_array_equal([result.map, result.unlike], saved["context"][::2])
        assert np.abs(result.confidence.astype(int) - saved["context"][1]).max() <= 1
    assert result.classifier.pixel_metres == pytest.approx(30, rel=1e-3)


def test_a_model_of_format_1_can_be_saved_again(tmp_path):
    with np.load(STORED / "maps.npz") as saved:
        folder = hsimap.predict(STORED / "marked.hsimap", saved["cube"]).save(tmp_path / "result")
        assert_array_equal(*(hsimap.predict(model, saved["cube"]).map for model in (folder, STORED / "marked.hsimap")))


def test_presnet_has_the_arrays_of_format_1():
    shapes = {name: list(value.shape) for name, value in hsimap.nets.PResNet(8, 3).state_dict().items()}
    assert shapes == json.loads((STORED / "presnet-shapes.json").read_text())


@pytest.mark.parametrize("version", [1, 2])
def test_todays_report_has_every_key_of_the_stored_ones(tmp_path, version):
    def keys(report):
        return {*report, *report["accuracy"], *report["classes"][0], *report["image"]}

    with np.load(STORED / "maps.npz") as saved:
        folder = hsimap.classify(saved["cube"], saved["context"][0]).save(tmp_path / "result")
    old, new = (json.loads((place / "report.json").read_bytes()) for place in (STORED.with_name(f"{version}"), folder))
    assert old["format_version"] == version
    assert keys(old) <= keys(new)


def test_a_comparison_of_format_1_opens_whole_and_its_splits_give_its_figures():
    old = hsimap.open_comparison(STORED / "comparison")
    assert (old.methods, old.sweep, old.values) == (("forest", "pca:99+svm", "position"), "count", ["2", "4"])
    assert (len(old.runs), len(old.failures), list(old.maps)) == (8, 4, ["forest", "position"])
    assert "Overall accuracy against training pixels per class" in repr(old)
    with np.load(STORED / "maps.npz") as saved:
        new = hsimap.compare(saved["cube"], old.truth, "position", beside=STORED / "comparison")
    assert [(run.method, run.overall, run.recalls) for run in new.runs] == [
        (run.method, run.overall, run.recalls) for run in old.runs
    ]


def test_claims_of_format_1_are_known_as_ours_and_keep_their_keys(tmp_path):
    old = json.loads(Path(shutil.copy(STORED / "claims.json", tmp_path)).read_bytes())
    Reproduction(replace(study_of("sdln", "full"), label=old["label"]), {}).save_summary(tmp_path, overwrite=False)
    new = json.loads((tmp_path / "claims.json").read_bytes())
    assert set(old) <= set(new)
    assert set(old["findings"][0]) <= set(new["findings"][0])


@pytest.mark.parametrize(
    ("method", "name", "damage"),
    [
        ("forest", "children", lambda array: array * 0),
        ("forest", "children", lambda array: array * 10**6),
        ("forest", "bands", lambda array: array + 100),
        ("forest", "roots", lambda array: array - 1),
        ("svm", "counts", lambda array: array + 1),
        ("position", "classes", lambda array: array + 1),
        ("mdgcn", "nodes", lambda array: array + 1000),
        ("sdln", "network.head.0.weight", lambda array: array[1:]),
        ("sdln", "settings", lambda settings: settings | {"filters": 500}),
        ("context", "views", lambda array: array + 6),
        ("context", "scales", lambda array: array * 10**6),
        ("context", "coefficients", lambda array: array[1:]),
        ("context", "axes", lambda array: array * np.nan),
        ("reduce-glms", "reducer.axes", lambda array: array[:, 1:].copy()),
        ("reduce-glms", "reducer", lambda reducer: reducer | {"name": "os.system"}),
        ("reduce-isomap", "reducer.ends", lambda array: array + 1000),
        ("reduce-isomap", "reducer.lengths", lambda array: -array),
        ("reduce-lle", "reducer.neighbours", lambda array: array + 1000),
        ("context", "format_version", lambda _: 4),
        ("context", "method", lambda _: "os.system"),
        ("context", "legend", lambda legend: [entry | {"colour": "red; x"} for entry in legend]),
    ],
)
def test_a_damaged_model_is_refused_on_opening(tmp_path, method, name, damage):
    arrays = load_file(STORED / f"{method}.hsimap")
    with safe_open(STORED / f"{method}.hsimap", "numpy") as file:
        header = json.loads(file.metadata()["hsimap"])
    part = arrays if name in arrays else header
    part[name] = damage(part[name])
    save_file(arrays, tmp_path / "damaged.hsimap", {"hsimap": json.dumps(header)})
    with pytest.raises(hsimap.InputError, match=r"damaged\.hsimap"):
        hsimap.predict(tmp_path / "damaged.hsimap", np.ones((2, 2, 8)))
