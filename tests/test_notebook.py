"""The library as a notebook uses it: any method in `classify`, results that show and reopen, and prepared scenes."""

import shutil

import matplotlib
import numpy as np
import pytest
from affine import Affine
from factories import NORTH_UP, fields, squares, write_field_polygons, write_tiff
from numpy.testing import assert_array_equal
from own_methods import ByProtocol, Nearest
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression

import hsimap
from hsimap.core.model import Run
from hsimap.mapping.tiles import map_scene, map_window, summarise_map
from hsimap.model.pipeline import make_pipeline
from hsimap.model.prepared_scene import PreparedScene

matplotlib.use("agg")
CUBE, TRUTH = fields(noise=1)
LABELS = squares(TRUTH)
NAMES = ("$x_1$", "<script>", "_玉米")


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("notebook")
    labels = write_field_polygons(folder / "fields.gpkg", TRUTH, NAMES)
    result = hsimap.classify(write_tiff(folder / "scene.tif", CUBE), labels, field="crop")
    return result, result.save(folder / "result")


def lines(folder):
    return [
        write_tiff(
            folder / f"{left}.tif", CUBE[:, left : left + 30], Affine(30, 0, NORTH_UP.c + 30 * left, *NORTH_UP[3:6])
        )
        for left in (0, 18)
    ]


def test_every_way_to_name_a_reducer_gives_one_map():
    forms = [
        {"method": "glms:5+svm@c=10@gamma=0.1"},
        {"method": ("glms:5", "svm@c=10"), "settings": {"gamma": 0.1}},
        {"method": "svm@c=10@gamma=0.1", "reduce": hsimap.GLMS(5)},
    ]
    first, *others = (hsimap.classify(CUBE[:, :24], LABELS[:, :24], **form) for form in forms)
    for other in others:
        assert_array_equal([other.map, other.confidence], [first.map, first.confidence])
        assert other.description == first.description
    with pytest.raises(hsimap.InputError, match="one reducer"):
        hsimap.classify(CUBE, LABELS, "pca:3+svm", reduce="mnf")
    with pytest.raises(hsimap.InputError, match="scikit-learn pipeline"):
        hsimap.classify(CUBE, LABELS, reduce=PCA(3))


@pytest.mark.parametrize("method", [LogisticRegression(), Nearest, ("pca:4", Nearest()), ByProtocol()], ids=repr)
def test_a_method_of_the_users_maps_as_it_compares_also_on_a_mosaic(tmp_path, method):
    cubes = lines(tmp_path)
    train, test = hsimap.split_labels(hsimap.open_labels(TRUTH, hsimap.open_mosaic(cubes)), "count:6")
    result = hsimap.classify(cubes, train, method, test=test)
    table = hsimap.compare(cubes, TRUTH, {"mine": method}, split="count:6", runs=1)
    assert result.accuracy.overall == table.mean("mine").mean > 0.85
    assert_array_equal(table.maps["mine"], result.map)
    assert np.mean(hsimap.predict(result, cubes).map == result.map) > 0.99


def test_a_users_method_may_read_a_mosaic_whole_and_gather_anything(tmp_path):
    class Eager(ByProtocol):
        def prepare(self, cube, sample, run):
            self.values = cube.read()
            return self

        def gather(self, cube, positions):
            return self.values[tuple(positions.T)], "more"

        def fit(self, features, classes, groups):
            return super().fit(features[0], classes, groups)

    cubes = lines(tmp_path)
    result = hsimap.classify(cubes, LABELS, Eager())
    assert np.mean(result.map == TRUTH) > 0.9
    assert [outcome.state for outcome in hsimap.predict_all(result, cubes, tmp_path / "maps")] == ["mapped"] * 2


def test_a_network_of_the_users_maps():
    import torch

    net = hsimap.PatchNet(lambda *sizes: torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(*sizes)), patch=1)
    result = hsimap.classify(CUBE, LABELS, net, settings={"epochs": 15, "rate": 0.05})
    assert np.mean(result.map == TRUTH) > 0.9
    assert result.description.settings["epochs"] == 15


def test_no_fold_of_a_users_method_remembers_another():
    class Hoarder(ByProtocol):
        def prepare(self, cube, sample, run):
            return self

        def fit(self, features, classes, groups):
            assert not hasattr(self, "means")
            return super().fit(features, classes, groups)

    assert hsimap.classify(CUBE, LABELS, Hoarder()).accuracy.folds == 10


def test_a_model_that_needs_pickle_is_left_out_and_that_is_said(tmp_path, saved, caplog):
    folder = shutil.copytree(saved[1], tmp_path / "result")
    result = hsimap.classify(CUBE, LABELS, LogisticRegression(class_weight={0: 2.0}, C=np.inf))
    result.save(folder, overwrite=True)
    assert not (folder / "model.hsimap").exists()
    assert "model.hsimap was not saved" in caplog.text
    assert len(np.unique(result.confidence)) > 3
    again = hsimap.open_result(folder)
    assert_array_equal(again.map, result.map)
    assert "was not saved" in str(again.notes)
    assert again.description.method == "LogisticRegression"
    with pytest.raises(hsimap.InputError, match="saved without"):
        hsimap.predict(again, CUBE)


def test_an_opened_result_is_the_saved_one_and_saves_the_same_files(tmp_path, saved):
    result, folder = saved
    again = hsimap.open_result(folder / "map.tif")
    assert_array_equal([again.map, again.confidence, again.unlike], [result.map, result.confidence, result.unlike])
    for name in "grid", "accuracy", "classes", "notes", "label_check", "description":
        assert getattr(again, name) == getattr(result, name)
    assert [vars(note) for note in again.notes] == [vars(note) for note in result.notes]
    again.save(tmp_path / "copy")
    assert all(path.read_bytes() == (tmp_path / "copy" / path.name).read_bytes() for path in folder.iterdir())
    for model in again, hsimap.open_model(folder):
        assert_array_equal(hsimap.predict(model, CUBE).map, result.map)
    assert_array_equal(*(hsimap.sample(source, 30).positions for source in (again, folder)))


def test_a_result_shows_with_its_names_as_text_and_no_command_line_option(saved):
    text, page = repr(saved[0]), saved[0]._repr_html_()
    assert all(name in text for name in NAMES)
    assert "`hsimap " not in text
    assert "--" not in text
    assert "&lt;script&gt;" in page
    assert "<script>" not in page
    assert "data:image/png" in page


@pytest.mark.filterwarnings("ignore:Glyph")
@pytest.mark.parametrize("transform", [NORTH_UP, Affine(24, 18, 400_000, 18, -24, 5_800_000), None])
def test_a_plot_has_each_class_where_it_belongs(tmp_path, transform):
    from matplotlib import pyplot

    cube = write_tiff(tmp_path / "scene.tif", CUBE, transform) if transform else CUBE
    result = hsimap.classify(cube, TRUTH * (LABELS > 0), "position")
    ax = result.plot()
    ax.figure.canvas.draw()
    drawn = np.asarray(ax.figure.canvas.buffer_rgba())[::-1]
    for row, column in (6, 6), (6, 42), (30, 18):
        place = np.reshape(transform, (3, 3))[:2] @ (column + 0.5, row + 0.5, 1) if transform else (column, row)
        x, y = ax.transData.transform(place).astype(int)
        assert tuple(drawn[y, x, :3]) == result.legend[TRUTH[row, column] - 1].rgb
    pyplot.close(ax.figure)


@pytest.mark.filterwarnings("ignore:Glyph")
def test_from_rioxarray_and_a_geodataframe_to_a_plot_and_a_dataset(tmp_path, saved):
    import geopandas
    import rioxarray
    from matplotlib.figure import Figure

    from_files, folder = saved[0], saved[1].parent
    cube, frame = rioxarray.open_rasterio(folder / "scene.tif"), geopandas.read_file(folder / "fields.gpkg")
    result = hsimap.classify(cube, frame.to_crs(4326), field="crop")
    dataset, ax = result.to_xarray(), result.plot(Figure().subplots())
    assert_array_equal([dataset["map"], dataset["confidence"]], [from_files.map, from_files.confidence])
    assert (dataset.rio.crs, dataset.rio.transform()) == (cube.rio.crs, NORTH_UP)
    assert dataset["map"].rio.nodata == 0
    assert_array_equal(dataset.x, cube.x)
    assert ax.get_xlim() == cube.rio.bounds()[::2]
    assert dataset["map"].flag_names == sorted(NAMES)
    assert hsimap.assess(result, dataset["map"]).overall == hsimap.assess(dataset["map"], from_files.map).overall == 1
    assert [entry.name for entry in hsimap.open_labels(dataset["map"], cube).legend] == sorted(NAMES)
    dataset["map"].rio.to_raster(tmp_path / "map.tif")
    assert hsimap.assess(tmp_path / "map.tif", from_files.map).overall == 1
    halves = [cube.isel(x=slice(0, 30)), cube.isel(x=slice(24, None))]
    assert np.mean(hsimap.predict(result, halves).map == result.map) > 0.98


def test_a_rotated_map_keeps_its_transform_in_a_dataset():
    import rioxarray  # noqa: F401

    turned = Affine(24, 18, 400_000, 18, -24, 5_800_000)
    result = hsimap.classify(hsimap.open_cube(CUBE, transform=turned, crs=32633), LABELS, "position")
    assert result.to_xarray().rio.transform() == turned


def test_a_legend_keeps_odd_names(saved):
    from matplotlib.figure import Figure

    texts = saved[0].plot(Figure().subplots()).get_legend().get_texts()
    assert [text.get_text() for text in texts] == sorted(NAMES)
    assert not texts[0].get_parse_math()


@pytest.mark.parametrize("method", ["context", "pca:4+forest@trees=5"])
def test_a_prepared_scene_refits_to_the_model_of_classify_whatever_it_fitted_before(tmp_path, method):
    cube = hsimap.open_mosaic(lines(tmp_path))
    labels, window = hsimap.open_labels(LABELS, cube), hsimap.Window(5, 10, 30, 40)
    scene = PreparedScene(make_pipeline(method), cube, Run(), labels.positions)
    scene.fit(hsimap.open_labels(np.roll(LABELS, 1, axis=1), cube))
    classifier = scene.fit(labels)
    summary = summarise_map(map_scene(classifier, scene.cube, None), labels.legend, 0)
    classifier = scene.evaluate(classifier, labels, summary).classifier
    mapped, whole = map_window(classifier, scene.cube, window), hsimap.classify(cube, labels, method)
    assert_array_equal(mapped.ids, whole.map[window.slices])
    assert np.abs(mapped.confidence.astype(int) - whole.confidence[window.slices]).max() <= 1


def test_every_public_name_has_a_docstring_and_every_call_an_example():
    for name in hsimap.__all__:
        documented = getattr(hsimap, name)
        assert documented.__doc__, name
        assert not documented.__doc__.startswith(f"{name}("), name
        assert isinstance(documented, type) or all(part in documented.__doc__ for part in ("Returns", ">>>")), name
