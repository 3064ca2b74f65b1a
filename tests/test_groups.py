"""No polygon, and no measurement of the sensor, both trains and is tested."""

import json
from pathlib import Path

import numpy as np
import pytest
import shapely
from affine import Affine
from factories import NORTH_UP, fields, fill_in, on_map, saved_as_csv, squares, write_tiff, write_vector
from hypothesis import given, settings
from hypothesis import strategies as st
from products import write_emit
from rasterio.features import rasterize

import hsimap
from hsimap.accuracy.folds import CrossValidation
from hsimap.model.hold_outs import MatchedHoldOuts

ROWS, COLUMNS = 36, 48
FOREST = {"method": "forest", "settings": {"trees": 5}}


def noise(seed=0, rows=ROWS, columns=COLUMNS):
    return np.random.default_rng(seed).normal(3000, 300, (rows, columns, 4)).astype("f4")


def boxes(path, corners, **columns):
    return write_vector(path, [on_map(shapely.box(*box)) for box in corners], **columns)


def from_column(left, step):
    return Affine(30 * step, 0, NORTH_UP.c + 30 * left, 0, -30 * step, NORTH_UP.f)


def report(folder):
    return json.loads(Path(folder, "report.json").read_bytes())


@pytest.mark.parametrize("cut_by", ["nodata", "--mask", "cloud"])
def test_a_stripe_through_the_polygons_does_not_make_two_groups_of_one(run, tmp_path, cut_by):
    corners = [(10, top, 21, top + 4) for top in (2, 10, 18, 26)]
    labels = boxes(tmp_path / "labels.gpkg", corners, crop=["maize", "rye", "maize", "water"])
    cube, stripe, more = noise(), np.indices((ROWS, COLUMNS))[1] == 15, []
    if cut_by == "cloud":
        scene = write_emit(tmp_path, cube, cloud=stripe)
        labels = write_tiff(tmp_path / "labels.tif", ids_under(corners, [1, 2, 1, 3]), *grid_of(scene))
    elif cut_by == "--mask":
        scene, more = write_tiff(tmp_path / "scene.tif", cube), ["--mask", write_tiff(Path("m.tif"), np.uint8(stripe))]
    else:
        scene = write_tiff(tmp_path / "scene.tif", np.where(stripe[..., None], np.nan, cube))
    status, _, errors = run("classify", scene, labels, "--out", "result", *more)
    assert status == 0
    assert "left out 16 of 176" in errors
    assert "has only one polygon, point or patch" in errors
    assert report("result")["accuracy"]["tested_groups"] == 2


def ids_under(corners, ids):
    shapes = [(shapely.box(*box), value) for box, value in zip(corners, ids, strict=True)]
    return rasterize(shapes, (ROWS, COLUMNS), dtype="uint8")


def grid_of(scene):
    grid = hsimap.open_cube(scene).grid
    return grid.transform, grid.crs


def test_points_in_one_pixel_of_a_coarser_line_count_once(tmp_path):
    fine = write_tiff(tmp_path / "fine.tif", noise(0, ROWS, 12))
    coarse = write_tiff(tmp_path / "coarse.tif", noise(1, 12, 12), from_column(12, 3))
    labels = np.zeros((ROWS, COLUMNS), int)
    classes = np.random.default_rng(0).integers(1, 4, (6, 6))
    labels[::6, 12::6] = labels[2::6, 14::6] = classes  # opposite corners of a coarse pixel, which do not touch
    result = hsimap.classify([fine, coarse], labels, **FOREST)
    assert result.accuracy.tested_pixels == 36
    assert result.accuracy.overall < 0.65


def test_a_repeated_pixel_of_an_emit_scene_counts_once_also_in_a_mosaic(tmp_path):
    table = tuple(np.indices((ROWS, COLUMNS)) // 3 + 1)
    scenes = []
    for seed in 0, 1:
        (folder := tmp_path / str(seed)).mkdir()
        scenes.append(write_emit(folder, noise(seed, 12, 16), table=table))
    labels = np.zeros((ROWS, COLUMNS), int)
    labels[::6, ::6] = labels[2::6, 2::6] = np.random.default_rng(0).integers(1, 4, (6, 8))
    for cubes in scenes[:1], scenes:
        accuracy = hsimap.classify(cubes, labels, **FOREST).accuracy
        assert accuracy.tested_pixels == 48
        assert accuracy.overall < 0.65


def test_test_polygons_that_touch_training_polygons_are_left_out_and_counted(run, tmp_path):
    scene, crops = write_tiff(tmp_path / "scene.tif", noise()), ["maize", "rye", "maize", "rye"]
    tops = 2, 10, 18, 26
    train = boxes(tmp_path / "train.gpkg", [(4, top, 8, top + 4) for top in tops], crop=crops)
    touching, apart = ([(left, top, left + 4, top + 4) for top in tops] for left in (8, 30))
    boxes(tmp_path / "touching.gpkg", touching, crop=crops)
    boxes(tmp_path / "some.gpkg", touching[:3] + apart[:2], crop=crops[:3] + crops[:2])
    status, _, errors = run("classify", scene, train, "--test", "touching.gpkg", "--out", "none")
    assert status == 2
    assert "nothing to test on" in errors
    assert "64 of 64" in errors
    status, _, errors = run("classify", scene, train, "--test", "some.gpkg", "--out", "result")
    assert status == 0
    assert "left out 48 of 80" in errors
    assert report("result")["accuracy"]["tested_pixels"] == 32


def test_a_cloud_between_two_polygons_does_not_hide_that_they_touch(tmp_path):
    cube, train, test = noise(), np.zeros((ROWS, COLUMNS), int), np.zeros((ROWS, COLUMNS), int)
    train[2:6, 4:8], train[20:24, 4:8], test[2:6, 8:12], test[20:24, 30:34] = 1, 2, 1, 2
    cube[:, 7:9] = np.nan
    assert hsimap.classify(cube, train, test=test, **FOREST).accuracy.tested_pixels == 16


def test_test_labels_on_a_training_plot_are_left_out(run, tmp_path):
    scene = write_tiff(tmp_path / "scene.tif", noise())
    train = boxes(tmp_path / "train.gpkg", [(2, 2, 6, 6), (2, 20, 6, 24)], crop=["maize", "rye"], plot=["a", "b"])
    corners, crops = [(20, 2, 24, 6), (20, 10, 24, 14), (20, 20, 24, 24)], ["maize", "maize", "rye"]
    for name, columns, tested in ("plots", {"plot": ["a", "c", "d"]}, 32), ("none", {}, 48):
        test = boxes(tmp_path / f"{name}.gpkg", corners, crop=crops, **columns)
        run("classify", scene, train, "--field", "crop", "--group-field", "plot", "--test", test, "--out", name)
        assert report(name)["accuracy"]["tested_pixels"] == tested


def test_a_split_never_tests_a_plot_that_trains(tmp_path):
    corners = [(left, top, left + 4, top + 4) for top in (2, 20) for left in (2, 12, 22, 32)]
    path = boxes(tmp_path / "plots.gpkg", corners, crop=np.repeat(["maize", "rye"], 4).tolist(), plot=list("aabbccdd"))
    labels = hsimap.open_labels(path, write_tiff(tmp_path / "scene.tif", noise()), "crop", group_field="plot")
    train, test = hsimap.split_labels(labels, "count:1")
    assert len(test) == 64
    assert not set(train.plots) & set(test.plots)


@pytest.mark.parametrize("share", [0.02, 0.1, 0.5, 0.7])
def test_what_a_draw_from_a_ground_truth_leaves_over_is_tested_with_a_caution(share):
    cube, truth = fields()
    drawn = np.random.default_rng(0).random(truth.shape) < share
    result = hsimap.classify(cube, truth * drawn, test=truth * ~drawn, **FOREST)
    assert result.accuracy.tested_pixels == np.sum(~drawn)
    assert "one ground truth" in str(result.notes)


@pytest.mark.parametrize("side", [2, 3])
def test_a_ring_around_the_training_plots_is_no_ground_truth_but_whole_fields_are(side):
    cube, truth = fields()
    with pytest.raises(hsimap.InputError, match="nothing to test on"):
        hsimap.classify(cube, squares(truth, side), test=np.roll(squares(truth, side + 4), (-2, -2), (0, 1)), **FOREST)
    assert "one ground truth" in str(hsimap.classify(cube, squares(truth, side), test=truth, **FOREST).notes)


def test_a_sample_keeps_its_points_on_training_polygons_and_is_refused_once_it_trains(run, tmp_path):
    cube, truth = fields(noise=2)
    scene, labels = write_tiff(tmp_path / "scene.tif", cube), write_tiff(Path("l.tif"), squares(truth, 6).astype("u1"))
    arguments = "classify", scene, labels, "--method", "forest", "--set", "trees=5"
    run(*arguments, "--out", "first")
    fill_in(hsimap.sample("first", 150).save("points.gpkg"), "reference", lambda row, column: truth[row, column])
    renamed = saved_as_csv("points.gpkg")
    renamed.write_text(renamed.read_text().replace("reference", "class"))
    run(*arguments, "--test", renamed, "--field", "class", "--out", "second")
    assert report("second")["accuracy"]["overall"] == pytest.approx(hsimap.assess("first", "points.gpkg").overall)
    status, _, errors = run(*arguments, "--labels", "points.gpkg", "--test", "points.gpkg", "--out", "third")
    assert status == 2
    assert "are training labels too" in errors


@pytest.mark.parametrize("form", [Path, saved_as_csv])
def test_our_own_sample_as_test_labels_gives_what_assess_gives(run, tmp_path, form):
    mapped = np.ones((60, 80), int)
    mapped[:6, :20], mapped[:6, 60:] = 2, 3
    cube = np.random.default_rng(0).normal(5, 0.05, (60, 80, 4)) + np.eye(4)[mapped]
    scene, labels = write_tiff(tmp_path / "scene.tif", cube.astype("f4")), np.zeros((60, 80), "u1")
    labels[2:40:30, 5::60] = mapped[2:40:30, 5::60]
    labels[4, 10::60] = mapped[4, 10::60]
    arguments = "classify", scene, write_tiff(tmp_path / "labels.tif", labels), "--method", "forest@trees=40"
    run(*arguments, "--out", "first")
    run("sample", "first", "--count", 90, "--out", "points.gpkg")
    fill_in("points.gpkg", "reference", lambda row, column: mapped[row, column] if column % 4 == 0 else 1)
    sample = form("points.gpkg")
    crs = ["--crs", "EPSG:32633"] * (form is saved_as_csv)
    assessed = json.loads(run("assess", "first", sample, "--json", *crs)[1])
    assert run(*arguments, "--test", sample, "--out", "second", *crs)[0] == 0
    accuracy = report("second")["accuracy"]
    assert assessed["overall"] > 0.9
    assert accuracy["overall"] == pytest.approx(assessed["overall"])
    assert accuracy["overall_interval"] == pytest.approx(assessed["overall_interval"])


@st.composite
def damaged_scenes(draw):
    """Polygons, each in a cell of its own, and what cuts them up or repeats their pixels."""
    polygons = []
    for cell in draw(st.lists(st.integers(0, 11), min_size=6, max_size=12, unique=True)):
        corners = draw(st.lists(st.tuples(*[st.integers(0, 12)] * 2), min_size=2, max_size=5, unique=True))
        shape = shapely.LineString(corners).buffer(draw(st.floats(0.8, 3))) & shapely.box(0.2, 0.2, 11.8, 11.8)
        polygons.append(shapely.affinity.translate(shape, cell % 4 * 12, cell // 4 * 12))
    stripes = st.lists(st.tuples(st.integers(0, 1), st.integers(0, ROWS - 2), st.integers(1, 2)), max_size=4)
    gaps = np.zeros((2, ROWS, COLUMNS), bool)
    for layer in gaps:
        for axis, start, width in draw(stripes):
            np.moveaxis(layer, axis, 0)[start : start + width] = True
    layout = draw(st.sampled_from(["one file", "overlapping lines", "lines with a gap", "coarser line", "swath"]))
    return polygons, *gaps, layout, draw(st.integers(0, 99))


def open_layout(folder, layout, nodata, masked, seed):
    """The cube, in which no two measurements are equal."""
    cube = np.where(nodata[..., None], np.nan, noise(seed))
    if layout == "swath":
        table = np.indices((ROWS, COLUMNS)) * 2 // 5 + 1
        table[:, nodata] = 0
        return hsimap.open_cube(write_emit(folder, noise(seed, 15, 20), table=tuple(table)), mask=masked)
    mask = write_tiff(folder / "mask.tif", np.uint8(masked))
    if layout == "one file":
        return hsimap.open_cube(write_tiff(folder / "scene.tif", cube), mask=mask)
    left, step = {"overlapping lines": (14, 1), "lines with a gap": (21, 1), "coarser line": (15, 3)}[layout]
    other = np.where(nodata[..., None], np.nan, noise(seed + 1))[::step, left::step]
    paths = (
        write_tiff(folder / "west.tif", cube[:, :19]),
        write_tiff(folder / "east.tif", other, from_column(left, step)),
    )
    return hsimap.open_mosaic([hsimap.open_cube(path, mask=mask) for path in paths])


@settings(max_examples=40)
@given(damaged_scenes())
def test_no_polygon_and_no_measurement_is_ever_both_trained_on_and_tested(tmp_path_factory, scene):
    (polygons, nodata, masked, layout, seed), folder = scene, tmp_path_factory.mktemp("scene")
    cube = open_layout(folder, layout, nodata, masked, seed)
    shapes = [on_map(shape, cube.grid.transform) for shape in polygons]
    classes = [("maize", "rye")[number % 2] for number in range(len(shapes))]
    labels = write_vector(folder / "labels.gpkg", shapes, cube.grid.crs.to_wkt(), crop=classes)
    used, folds, real = [], [], CrossValidation.hold_out

    def hold_out(self, more, step=None):
        folds.extend(more)
        return real(self, more, step)

    def note_the_labels_only(self):
        """This replaces the optimistic hold-out, which divides polygons on purpose."""
        used.append(self._labels)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(CrossValidation, "hold_out", hold_out)
        patch.setattr(MatchedHoldOuts, "_optimistic_hold_out", note_the_labels_only)
        hsimap.classify(cube, labels, "position", seed=seed)
    positions = used[0].positions
    polygon_of = positions[:, 0] // 12 * 4 + positions[:, 1] // 12
    measured = []  # for each line, a value of each labelled pixel
    for part in cube.parts:
        values = np.full(cube.grid.shape, np.nan)
        values[part.extent.slices] = part.cube.read()[..., :2] @ [1, np.pi]
        measured.append(values[tuple(positions.T)] + 10**5 * used[0].classes)
    assert folds
    for train, test in folds:
        assert not set(polygon_of[train]) & set(polygon_of[test])
        assert not any(np.isin(values[train], values[test]).any() for values in measured)
