"""Plots that lie far apart: one model, one result, and nothing done to the ground between them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pyogrio
import pytest
import rasterio
import shapely
from affine import Affine
from apps import do, finish, judged, square
from factories import NORTH_UP, UTM, fields, fill_in, on_map, write_envi, write_tiff, write_vector
from numpy.testing import assert_allclose, assert_array_equal

import hsimap
from hsimap.app.scene.basemap import open_basemap
from hsimap.app.session import Session
from hsimap.core.grid import Grid, Window
from hsimap.core.plots import side_by_side
from hsimap.io.mosaics import as_one_image
from hsimap.io.vectors.plot_shapes import shape_on_ground, shapes_on_sheet

CUBE, TRUTH = fields(12, 72)  # six plots, each of one class
#: The row and column of each plot on the ground. The last has no label.
CORNERS = [(0, 900), (2500, 0), (700, 2800), (1500, 1500), (2900, 2000), (1900, 300)]
CLASSES = TRUTH[0, ::12].tolist()
PLOT_HECTARES = 12 * 12 * 0.09


def at(top, left):
    return Affine(30, 0, NORTH_UP.c + 30 * left, 0, -30, NORTH_UP.f - 30 * top)


def write_plots(folder, corners=CORNERS):
    (folder / "plots").mkdir()
    for number, corner in enumerate(corners):
        write_tiff(folder / "plots" / f"p{number}.tif", CUBE[:, 12 * number : 12 * number + 12], at(*corner))
    squares = [on_map(shapely.box(left + 4, top + 4, left + 7, top + 7)) for top, left in corners[:5]]
    write_vector(folder / "labels.gpkg", squares, cover=CLASSES[: len(squares)])
    return str(folder / "plots" / "*.tif"), folder / "labels.gpkg"


def true_class(row, column):
    """The class at a pixel of the ground, which must lie in a plot."""
    (number,) = [n for n, (top, left) in enumerate(CORNERS) if 0 <= row - top < 12 and 0 <= column - left < 12]
    return CLASSES[number]


@pytest.fixture(scope="module")
def survey(tmp_path_factory):
    """The pattern of the plots, their labels, and the folder of their result."""
    folder = tmp_path_factory.mktemp("survey")
    pattern, labels = write_plots(folder)
    return pattern, labels, hsimap.classify(pattern, labels, probabilities=True).save(folder / "result")


def test_the_saved_map_has_each_plot_in_its_true_place(survey):
    with rasterio.open(survey[2] / "map.tif") as file:
        assert file.transform == NORTH_UP
        assert file.crs == UTM
        for (top, left), true_id in zip(CORNERS, CLASSES, strict=True):
            around = file.read(1, window=((top - 1, top + 13), (left - 1, left + 13)), boundless=True)
            assert_array_equal(around, np.pad(np.full((12, 12), true_id), 1))
        assert file.get_tag_item("BLOCK_OFFSET_5_1", "TIFF", 1) is None  # the ground between is not stored


def test_the_result_reopens_with_the_plots_side_by_side(survey):
    result = hsimap.open_result(survey[2])
    plots = sorted(result.grid.plots, key=lambda plot: plot.name)
    assert result.map.size < 2 * TRUTH.size
    assert result.grid.transform is None
    assert [plot.transform for plot in plots] == [at(*corner) for corner in CORNERS]
    assert [np.unique(result.map[plot.window.slices]).item() for plot in plots] == CLASSES
    assert not result.provenance.is_edited
    assert result.unmapped_share == 0
    assert [entry.mapped_ha for entry in result.classes] == pytest.approx([2 * PLOT_HECTARES] * 3)
    assert (result.probabilities[result.map == 0] == 255).all()
    assert (result.probabilities[result.map > 0].sum(axis=1) == 100).all()


def test_the_gaps_between_plots_are_not_unmapped_in_a_copy_of_the_map(survey, tmp_path):
    assert hsimap.open_result(shutil.copy(survey[2] / "map.tif", tmp_path / "copy.tif")).unmapped_share == 0


def test_a_map_that_was_painted_in_a_gis_counts_as_edited(survey, tmp_path):
    folder = hsimap.open_result(survey[2]).save(tmp_path / "copy")
    with rasterio.open(folder / "map.tif", "r+") as file:
        file.write(np.full((1, 1), 2, np.uint8), 1, window=((0, 1), (900, 901)))
    assert hsimap.open_result(folder).provenance.is_edited
    with pytest.raises(hsimap.OutputError):
        hsimap.open_result(survey[2]).save(folder, overwrite=True)


def test_polygons_are_exported_in_their_true_places(survey, tmp_path):
    _, _, shapes, _ = pyogrio.raw.read(hsimap.export(survey[2], tmp_path / "cover.gpkg"), layer="cover")
    expected = [on_map(shapely.box(left, top, left + 12, top + 12)) for top, left in CORNERS]
    assert shapely.union_all(shapely.from_wkb(shapes)).equals(shapely.union_all(expected))


def test_a_sample_measures_the_plots_by_zone_and_trains_them(survey, run, tmp_path):
    pattern, labels, folder = survey
    # The border cuts through the fourth plot.
    halves = [on_map(shapely.box(-50, top, 3000, bottom)) for top, bottom in ((-50, 1503), (1503, 3000))]
    write_vector(tmp_path / "zones.gpkg", halves, name=["north", "south"])
    hsimap.sample(folder, 40).save("points.gpkg")
    fill_in("points.gpkg", "reference", true_class)
    assessment = hsimap.assess(folder, "points.gpkg")
    assert assessment.overall == pytest.approx(1)
    assert assessment.not_seen_pixels == 0

    first = Path(pattern).with_name("p3.tif")
    options = "--sample", "points.gpkg", "--zones", "zones.gpkg", "--min-area", "3px", "--out", "better"
    assert run("classify", first, labels, "--cube", pattern, *options)[0] == 0
    better = hsimap.open_result("better")
    assert better.accuracy.overall == pytest.approx(1)
    assert [sum(zone.mapped_pixels.values()) for zone in better.zones] == [2 * 144 + 36, 3 * 144 + 108]
    assert len(json.loads(Path("better/report.json").read_bytes())["image"]["plots"]) == 6


def test_a_stored_model_gives_the_same_map(survey):
    pattern, _, folder = survey
    again = hsimap.predict(folder, pattern)
    assert_array_equal(again.map, hsimap.open_result(folder).map)
    assert again.provenance.lists_all_training


def test_a_model_and_a_sample_that_know_the_plots_as_one_image_still_serve(tmp_path):
    pattern, labels = write_plots(tmp_path, [(0, 0), (500, 100), (200, 500)])
    one_image = hsimap.classify(as_one_image(hsimap.open_mosaic(pattern)), labels, "position")
    assert one_image.map.shape == (512, 512)
    assert_array_equal(hsimap.predict(one_image, pattern).map, one_image.map)
    points = hsimap.sample(one_image, 12).save(tmp_path / "points.gpkg")
    fill_in(points, "reference", lambda *place: one_image.map[place])
    assert hsimap.assess(hsimap.classify(pattern, labels, "position"), points).overall == pytest.approx(1)


def test_a_plot_in_another_unit_is_refused(tmp_path):
    pattern, labels = write_plots(tmp_path)
    write_tiff(tmp_path / "plots" / "p5.tif", 10_000 * CUBE[:, 60:], at(*CORNERS[5]))
    with pytest.raises(hsimap.InputError, match=r"p5\.tif"):
        hsimap.classify(pattern, labels)


def test_a_label_raster_and_a_radius_label_only_the_plot_beneath(survey, tmp_path):
    cube = hsimap.open_mosaic(survey[0])
    raster = write_tiff(tmp_path / "ids.tif", np.ones((60, 60), np.uint8), at(1480, 1480))
    points = write_vector(tmp_path / "point.gpkg", [on_map(shapely.Point(1506, 1506))], cover=["a"])
    for labels in hsimap.open_labels(raster, cube), hsimap.open_labels(points, cube, point_radius=900):
        assert_array_equal(cube.grid.to_ground(labels.positions), np.argwhere(np.ones((12, 12))) + 1500)


def test_a_plot_in_the_wrong_zone_is_refused_by_name(tmp_path):
    pattern, labels = write_plots(tmp_path)
    write_tiff(tmp_path / "plots" / "p5.tif", CUBE[:, 60:], at(*CORNERS[5]), crs="EPSG:32632")
    with pytest.raises(hsimap.InputError) as refusal:
        hsimap.classify(pattern, labels)
    assert next(refusal.value.message.values()) == "p5.tif"


def test_a_pattern_gives_cubes_unless_its_files_are_bands(tmp_path):
    for number in range(2):
        place = f"{{UTM, 1, 1, {400_000 + 360 * number}, 5800000, 30, 30, 33, North, WGS-84}}"
        write_envi(tmp_path / f"line{number}.img", CUBE[:, :12], map_info=place)
        write_tiff(tmp_path / f"band{number}.tif", CUBE[..., number])
    assert hsimap.open_mosaic(tmp_path / "line*").shape == (12, 24, 12)
    assert hsimap.open_mosaic(tmp_path / "band*").shape == (12, 72, 2)


def test_images_that_touch_stay_together_in_any_order():
    ground = Grid(5000, 5000, NORTH_UP)
    windows = [Window(0, 0, 10, 10), Window(4000, 30, 4007, 39), Window(0, 20, 10, 30), Window(5, 10, 12, 20)]
    sheet = side_by_side(windows, "abcd", ground)
    assert [plot.ground_window for plot in sheet.plots] == [Window(0, 0, 12, 30), windows[1]]
    assert side_by_side(windows[::-1], "dcba", ground) == sheet


def test_a_shape_over_two_plots_keeps_its_area_and_comes_back_cut_to_them():
    sheet = side_by_side([Window(0, 0, 10, 10), Window(0, 990, 10, 1000)], "ab", Grid(10, 1000, NORTH_UP))
    (moved,) = shapes_on_sheet(np.array([shapely.box(5, 2, 993, 4)]), sheet)
    assert moved.area == 2 * 988
    assert shape_on_ground(moved, sheet).equals(shapely.box(5, 2, 10, 4) | shapely.box(990, 2, 993, 4))


def test_the_app_stores_labels_in_their_true_places(survey, tmp_path):
    cube = hsimap.open_mosaic(survey[0])
    plots = sorted(cube.grid.plots, key=lambda plot: plot.name)
    with Session(cube, tmp_path / "work") as session:
        for name in "abc":
            do(session, "add class", name=name)
        for plot, class_id in zip(plots, CLASSES, strict=True):
            do(session, "add polygon", class_id, rings=square(plot.window.top + 4, plot.window.left + 4, 3))
        judged(session)
        finish(session)
    _, _, shapes, _ = pyogrio.raw.read(tmp_path / "work" / "labels.gpkg", layer="labels")
    expected = [on_map(shapely.box(left + 4, top + 4, left + 7, top + 7)) for top, left in CORNERS]
    assert_allclose(shapely.bounds(shapely.from_wkb(shapes)), shapely.bounds(expected))


def test_a_basemap_shows_under_its_plot_alone(survey, tmp_path):
    cube = hsimap.open_mosaic(survey[0])
    photo = write_tiff(tmp_path / "photo.tif", np.full((60, 60, 3), 99, np.uint8), at(1480, 1480))
    opaque = np.argwhere(open_basemap(photo, cube).draw(0, 0, 0)[..., 3])
    assert_array_equal(cube.grid.to_ground(opaque), np.argwhere(np.ones((12, 12))) + 1500)
