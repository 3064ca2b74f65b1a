"""Reducers on scenes: `reduce`, and `classify` behind one."""

import json
import resource
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import rasterio
from factories import NORTH_UP, UTM, fields, squares, write_tiff
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import hsimap
from hsimap.cli.options import REDUCERS as HELP
from hsimap.core.scene_sample import sample_scene
from hsimap.features.catalogue import REDUCERS
from hsimap.workflows.reduce import Thumbnail

CUBE, TRUTH = fields(24, 36, bands=8)
CUBE[3:5, 20:30] = np.nan
VALID = ~np.isnan(CUBE[..., 0])
QUICK = {"max_samples": 100}


@pytest.fixture(autouse=True)
def inputs(tmp_path):
    write_tiff(tmp_path / "scene.tif", np.nan_to_num(CUBE, nan=-9999), nodata=-9999)
    write_tiff(tmp_path / "labels.tif", squares(TRUTH).astype(np.uint8))


@pytest.mark.filterwarnings("ignore::hsimap.ReducerWarning")
def test_reduce_writes_placed_features_and_a_picture_whatever_the_tiles(run):
    status, output, _ = run("reduce", "scene.tif", "--method", "glms", "--dims", 4, "--out", "new/f.tif")
    assert status == 0
    assert "8 bands reduced to 4 by glms" in output
    assert sorted(path.name for path in Path("new").iterdir()) == ["f.png", "f.tif"]
    with rasterio.open("new/f.tif") as file:
        assert (file.transform, file.crs, file.descriptions[3]) == (NORTH_UP, UTM, "glms 4")
        assert_array_equal(file.read_masks(1) > 0, VALID)
        features = file.read().transpose(1, 2, 0)
    spectra = CUBE[VALID].astype(float)
    expected = hsimap.GLMS(4, n_landmarks=None).fit_transform((spectra - spectra.mean(0)) / spectra.std(0))
    assert abs(np.corrcoef(features[VALID][:, 0], expected[:, 0])[0, 1]) > 0.999
    assert len(np.unique(Image.open("new/f.png"))) > 100

    run("reduce", "scene.tif", "--method", "glms:4", "--out", "g.tif", "--tile", 7, "--threads", 2)
    assert_allclose(hsimap.open_cube("g.tif").read(), features, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "kind"),
    {"pca": "PCA", "lpp": "LPP", "isomap": "Isomap", "lle": "LLE", "le": "LaplacianEigenmaps"}.items(),
)
def test_the_features_are_the_transformers_on_the_standardised_pixels_that_are_named(name, kind):
    features = hsimap.reduce(CUBE, name, 3, settings=QUICK, seed=5)
    fitted = CUBE[tuple(features.fitted_positions.T)].astype(float)
    mean, spread = fitted.mean(axis=0), fitted.std(axis=0)
    expected = getattr(hsimap, kind)(3).learn((fitted - mean) / spread).transform((CUBE[VALID] - mean) / spread)
    assert len(fitted) == 100
    assert_allclose(features.read()[VALID], expected, atol=1e-4 * np.abs(expected).max())


@pytest.mark.parametrize("name", ["glms-spatial", "mnf"])
def test_a_faint_pattern_of_fields_comes_before_loud_noise_also_after_resampling(name):
    rng = np.random.default_rng(0)
    values, pattern = rng.normal(size=(30, 30, 4)) * [5, 5, 0.1, 5], np.kron(rng.normal(size=(3, 3)), np.ones((10, 10)))
    values[..., 2] += pattern
    for repeat in 1, 2:
        first = hsimap.reduce(values.repeat(repeat, 0).repeat(repeat, 1), name, 2).read()[::repeat, ::repeat, 0]
        assert np.corrcoef(first.ravel(), pattern.ravel())[0, 1] > 0.98


def test_mnf_gives_noise_a_variance_of_one():
    noise = np.random.default_rng(0).normal(size=(60, 60, 4)) @ np.random.default_rng(1).normal(size=(4, 4))
    assert_allclose(np.cov(hsimap.reduce(noise, "mnf").read().reshape(-1, 4).T), np.eye(4), atol=0.07)


@pytest.mark.parametrize("name", REDUCERS)
def test_a_reducer_is_stored_in_the_model_and_makes_the_same_map_again(run, name):
    arguments = ("--reduce", f"{name}:3", "--set", "reduce.max_samples=100", "--method", "forest", "--set", "trees=5")
    assert run("classify", "scene.tif", "labels.tif", *arguments, "--out", "result")[0] == 0
    assert name in HELP
    first = hsimap.open_labels("result/map.tif", hsimap.open_cube("scene.tif"))
    again = hsimap.predict("result", "scene.tif", tile=10)
    assert_array_equal(again.map[VALID], first.classes + 1)
    assert not again.map[~VALID].any()
    assert np.mean(again.map[VALID] == TRUTH[VALID]) > 0.9
    reducer = json.loads(Path("result/report.json").read_text())["reducer"]
    assert reducer == again.classifier.preprocessing.reduction.describe()
    assert (reducer["name"], reducer["dims"], reducer["settings"]["max_samples"]) == (name, 3, 100)
    assert f"{name}, 3 features" in Path("result/review.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("method", "settings"),
    [
        ("context", {}),
        ("position", {}),
        ("sdln", {"patch": 3, "filters": 4, "epochs": 30, "rate": 0.01}),
        ("mdgcn", {"superpixels": 50, "steps": 200, "rate": 0.02}),
    ],
)
def test_a_reducer_goes_in_front_of_any_method(tmp_path, method, settings):
    result = hsimap.classify(CUBE, squares(TRUTH), method, reduce="glms-spatial:3", settings=settings)
    assert np.mean(result.map[VALID] == TRUTH[VALID]) > 0.8
    assert_array_equal(hsimap.predict(result.save(tmp_path / "result"), CUBE).map, result.map)


def test_the_svm_scales_features_together_however_they_reach_it(tmp_path):
    features = hsimap.reduce(CUBE, "pca", 4)
    path, _ = features.save(tmp_path / "features.tif")
    variance = sample_scene(features, 0).spectra.var(axis=0).mean()
    for cube, reduce in (CUBE, "pca:4"), (features, None), (path, None):
        model = hsimap.classify(cube, squares(TRUTH, 1), "svm", reduce=reduce).classifier.model
        assert_allclose(model.scaling.gain, np.full(4, variance**-0.5), rtol=1e-4)


def test_a_stored_reducer_maps_without_scikit_learn(tmp_path):
    hsimap.classify(CUBE, squares(TRUTH), "position", reduce="isomap:2", settings={"reduce.max_samples": 50}).save(
        tmp_path / "result"
    )
    code = "import sys, hsimap; hsimap.predict('result', 'scene.tif'); print('sklearn' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).strip() == "False"


def test_a_transformer_works_without_numba():
    code = "import sys, hsimap; hsimap.PCA(1).fit_transform([[1, 2], [3, 5], [4, 4]]); print('numba' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_a_repair_becomes_a_note(run):
    status, _, errors = run("reduce", "scene.tif", "--method", "glms", "--out", "f.tif")
    assert status == 0
    assert "Note: glms: The graph of nearest spectra is disconnected" in errors
    assert any("disconnected" in note for note in hsimap.classify(CUBE, squares(TRUTH), "position", reduce="npe").notes)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("reduce scene.tif --out f.tif --dims 9", "scene.tif. 9 features were asked for, but there are only 8 bands"),
        ("reduce scene.tif --out f.tif --method mnf --dims 9", "only 8 bands"),
        ("reduce scene.tif --out f.tif --method glms --dims 9", "only 8 bands"),
        ("reduce scene.tif --out f.tif --method ica", "Choose from: glms, glms-spatial"),
        ("reduce scene.tif --out f.tif --method pca:3 --dims 4", "one whole number of features"),
        ("reduce scene.tif --out f.tif --method npe --set k=3", "It has: max_samples, n_neighbors"),
        ("reduce scene.tif --out f.tif --method isomap --set max_samples=50000", "at most 12,000"),
        ("reduce scene.tif --out folder", "features.tif"),
        ("reduce scene.tif --out labels.tif", "not part of an earlier run"),
        ("reduce scene.tif --out ./scene.tif --overwrite", "the input scene.tif itself"),
        ("classify scene.tif labels.tif --out r --reduce pca:0", "at least 1"),
        ("classify scene.tif labels.tif --out r --reduce pca:many", "as in pca:20"),
        ("classify scene.tif labels.tif --out r --reduce glms --set n_neighbors=5", "write reduce.n_neighbors"),
        ("classify scene.tif labels.tif --out r --set reduce.n_neighbors=5", "Add --reduce"),
    ],
)
def test_a_fault_is_named_and_nothing_is_written(run, tmp_path, arguments, cause):
    status, _, errors = run(*arguments.split())
    assert status == 2
    assert cause in errors
    assert sorted(path.name for path in tmp_path.iterdir()) == ["labels.tif", "scene.tif"]


def test_reducers_of_an_image_refuse_pixels_that_never_touch():
    scattered = np.full_like(CUBE, np.nan)
    scattered[::2, ::2] = CUBE[::2, ::2]
    with pytest.raises(hsimap.InputError, match="side by side"):
        hsimap.reduce(scattered, "mnf")


def test_a_full_disk_keeps_the_old_features_and_new_ones_drop_stale_statistics(tmp_path):
    features, stale = hsimap.reduce(CUBE, "pca"), tmp_path / "f.tif.aux.xml"
    old = features.save(tmp_path / "f.tif")[0].read_bytes()
    stale.write_text("<PAMDataset/>")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(old) - 2000, limits[1]))
    try:
        with pytest.raises(hsimap.OutputError, match="space"):
            features.save(tmp_path / "f.tif", overwrite=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (tmp_path / "f.tif").read_bytes() == old
    assert not list(tmp_path.glob("*.partial"))
    features.save(tmp_path / "f.tif", overwrite=True)
    assert not stale.exists()


@given(st.integers(1, 1500), st.integers(1, 9), st.integers(2, 700))
def test_the_thumbnail_does_not_depend_on_the_tiles(rows, columns, tile):
    cube = hsimap.open_cube(1 + np.arange(rows * columns * 2).reshape(rows, columns, 2))
    thumbnail, step = Thumbnail(cube), -(-rows // 450)
    for window in cube.grid.window.tiles(tile, 4):
        thumbnail.add(window, cube.read(window))
    assert_array_equal(thumbnail.values, cube.read()[::step, ::step])


def test_features_of_another_fit_are_refused_and_a_strangers_picture_is_kept(tmp_path):
    own, other = (
        hsimap.reduce(CUBE[rows], "pca", 3).save(tmp_path / f"{rows.stop}.tif")[0] for rows in (slice(24), slice(20))
    )
    folder = hsimap.classify(own, squares(TRUTH), "forest", settings={"trees": 2}).save(tmp_path / "result")
    assert hsimap.predict(folder, own).map.any()
    with pytest.raises(hsimap.InputError, match="other features"):
        hsimap.predict(folder, other)
    Image.new("L", (1, 1)).save(own.with_suffix(".png"))
    with pytest.raises(hsimap.OutputError, match="never replaces"):
        hsimap.reduce(CUBE, "pca").save(own, overwrite=True)


@pytest.mark.parametrize("name", ["pca", "mnf", "glms-spatial"])
def test_a_hot_pixel_changes_no_other_pixels_features(name):
    hot, dead = CUBE.copy(), CUBE.copy()
    hot[10, 10, 2], dead[10, 10] = 1e12, np.nan
    first, second = (hsimap.reduce(cube, name, 2).read()[11:].reshape(-1, 2).T for cube in (hot, dead))
    assert min(abs(np.corrcoef(pair)[0, 1]) for pair in zip(first, second, strict=True)) > 0.99
