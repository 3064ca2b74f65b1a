"""Areas by zone."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
import shapely
from affine import Affine
from factories import NORTH_UP, UTM, fields, fill_in, on_map, squares, write_tiff, write_vector
from hypothesis import given
from hypothesis import strategies as st
from rasterio.crs import CRS

import hsimap
from hsimap.core.grid import Grid
from hsimap.core.labels import make_legend
from hsimap.io.coordinate_systems import reprojected
from hsimap.io.zone_files import open_zones
from hsimap.mapping.hectares import hectares_by_id, hectares_of_shapes
from hsimap.mapping.zonal_areas import count_zones
from hsimap.report.zone_tables import class_tables, size_table, zones_csv

CUBE, TRUTH = fields()
LEGEND = make_legend([1, 2, 3], ["1", "2", "3"])
GRID = Grid(*TRUTH.shape, NORTH_UP, CRS.from_string(UTM))
WEST, EAST = shapely.box(0, 0, 18, 36), shapely.box(18, 0, 48, 36)
FIT = "classify", "scene.tif", "labels.tif", "--method", "position"


@pytest.fixture
def scene(tmp_path):
    write_tiff(tmp_path / "labels.tif", squares(TRUTH).astype("u1"))
    write_vector(tmp_path / "zones.gpkg", on_map([WEST, EAST]), district=["=1+1", "<b>東</b>"], code=[7, 8])
    return write_tiff(tmp_path / "scene.tif", CUBE)


def table(path):
    with Path(path).open(encoding="utf-8-sig") as file:
        return list(csv.reader(file))


def counted(path, ids=TRUTH, grid=GRID):
    return count_zones(open_zones(path, None, "map", grid), ids, LEGEND)


@given(
    seeds=st.lists(st.tuples(st.integers(0, 48), st.integers(0, 36)), min_size=2, max_size=9, unique=True),
    place=st.sampled_from(
        [
            (NORTH_UP, UTM),
            (Affine(26, -15, 400_000, -15, -26, 5_800_000), UTM),
            (Affine(0.1, 0, 10, 0, -0.1, 60), "EPSG:4326"),
        ]
    ),
    shift=st.sampled_from([0, 0.5]),
)
def test_zones_that_tile_the_scene_sum_to_its_hectares(tmp_path_factory, seeds, place, shift):
    """The borders between whole-numbered seeds often run right through the centres of pixels."""
    transform, crs = place
    cells = shapely.voronoi_polygons(shapely.multipoints(np.add(seeds, shift)), extend_to=shapely.box(-9, -9, 60, 50))
    path = tmp_path_factory.mktemp("zones") / "zones.gpkg"
    write_vector(path, on_map(shapely.get_parts(cells), transform), crs, name=[f"z{i % 4}" for i in range(len(seeds))])
    ids, grid = TRUTH * (CUBE[..., 0] > np.quantile(CUBE[..., 0], 0.1)), Grid(36, 48, transform, CRS.from_string(crs))
    zones, notes = counted(path, ids, grid)
    assert len(zones) == min(4, len(seeds))
    assert not any("overlap" in note or "no zone" in note for note in notes)
    totals = np.sum([list(zone.mapped_ha.values()) for zone in zones], axis=0)
    assert totals == pytest.approx(hectares_by_id(ids, grid, 4)[1:])


def test_long_edges_in_degrees_bend_and_the_far_side_of_the_earth_does_no_harm(tmp_path):
    """The northern zone has no corner where the two southern ones meet its edge."""
    boxes = [(0, 52.335, 30, 70), (0, 40, 13.54, 52.335), (13.54, 40, 30, 52.335), (90, -80, 179, 80)]
    path = write_vector(tmp_path / "x.geojson", [shapely.box(*box) for box in boxes], "EPSG:4326", name=list("abcd"))
    rows, columns = np.indices(TRUTH.shape).reshape(2, -1) + 0.5
    lon, lat = reprojected(np.c_[400_000 + 30 * columns, 5_800_000 - 30 * rows], GRID.crs, CRS.from_epsg(4326)).T
    zones, notes = counted(path)
    expected = [
        np.sum((west < lon) & (lon < east) & (south < lat) & (lat < north)) for west, south, east, north in boxes
    ]
    assert [sum(zone.mapped_pixels.values()) for zone in zones] == expected
    assert min(expected[:3]) > 100
    assert notes[-2].endswith("only that part counts: a, b, c.")
    assert notes[-1].endswith("no pixel of the map: d.")


def test_overlaps_gaps_one_name_twice_and_features_that_are_no_zone(tmp_path):
    bow_tie = shapely.Polygon([(24, 24), (36, 36), (36, 24), (24, 36)])
    shapes = [
        shapely.box(0, 0, 12, 12),
        shapely.box(6, 0, 24, 12),
        shapely.box(0, 0, 6, 6),
        bow_tie,
        shapely.Point(1, 1),
    ]
    zones, notes = counted(write_vector(tmp_path / "x.gpkg", on_map(shapes), name=["a", "a", "b", "", "c"]))
    assert [(zone.name, sum(zone.mapped_pixels.values())) for zone in zones] == [
        ("a", 288),
        ("b", 36),
        ("(no name)", 72),
    ]
    assert zones[0].mapped_ha == pytest.approx({"1": 12.96, "2": 12.96, "3": 0})
    for finding in "were skipped (ids 5)", "is 3.24 ha more", "123.1 ha (79.2% of the map) lie in no zone":
        assert finding in " ".join(notes)


def test_a_zone_larger_than_a_window_is_counted_whole(tmp_path):
    ids = np.random.default_rng(0).integers(0, 4, (3, 5000), np.uint8)
    path = write_vector(tmp_path / "x.gpkg", on_map([shapely.box(7, 0, 4999, 2)]), name=["strip"])
    [zone], _ = counted(path, ids, Grid(3, 5000, NORTH_UP, GRID.crs))
    assert list(zone.mapped_pixels.values()) == np.bincount(ids[:2, 7:4999].ravel())[1:].tolist()


def test_classify_and_predict_write_the_table_and_names_stay_text(run, scene):
    zoned = "--zones", "zones.gpkg", "--zone-field", "District"
    assert "result/zones.csv" in run(*FIT, *zoned, "--out", "result")[1]
    result = hsimap.open_result("result")
    assert table("result/zones.csv") == [["zone", "class", "mapped_ha", "size_ha", "mapped_share"]] + [
        [name, str(value), str(round(0.09 * np.sum(part == value), 6)), size, "1.0"]
        for name, part, size in (("'=1+1", result.map[:, :18], "58.32"), ("<b>東</b>", result.map[:, 18:], "97.2"))
        for value in (1, 2, 3)
    ]
    assert "&lt;b&gt;東" in Path("result/report.html").read_text("utf-8")
    assert table(result.save("copy") / "zones.csv") == table("result/zones.csv")
    write_tiff(Path("far.tif"), CUBE, Affine(30, 0, 415_000, 0, -30, 5_800_000))
    run(*FIT[:-1], "forest", "--set", "trees=5", *zoned, "--out", "model")
    assert run("predict", "model", "scene.tif", *zoned, "--out", "one")[0] == 0
    many = "predict", "model", "scene.tif", "far.tif", "--out", "many"
    assert "2 mapped" in run(*many, *zoned)[1]
    assert "2 finished before" in run(*many, *zoned)[1]
    assert "other model, cube or options" in run(*many, *zoned[:-1], "code")[2]
    assert table("one/zones.csv") == table("many/scene/zones.csv") == table("model/zones.csv")
    assert {tuple(row[2:]) for row in table("many/far/zones.csv")[1:]} == {("", "58.32", "0.0"), ("", "97.2", "0.0")}


def test_an_old_table_goes_with_its_map_and_a_users_own_stays(run, scene):
    zoned = *FIT, "--zones", "zones.gpkg", "--zone-field", "code", "--out", "result", "--overwrite"
    run(*zoned)
    assert run(*FIT, "--out", "result", "--overwrite")[0] == 0
    assert not Path("result/zones.csv").exists()
    Path("result/zones.csv").write_text("mine")
    assert run(*FIT, "--out", "result", "--overwrite")[0] == 0
    assert "never replaces" in run(*zoned)[2]
    report = json.loads(Path("result/report.json").read_bytes())
    Path("result/report.json").write_text(json.dumps({key: report[key] for key in report.keys() - {"files"}}))
    assert "never replaces" in run(*zoned)[2]
    assert Path("result/zones.csv").read_text() == "mine"


def test_a_map_without_a_crs_gets_pixels(tmp_path):
    path = write_vector(tmp_path / "x.geojson", [WEST, EAST], "EPSG:4326", name=["west", "east"])
    result = hsimap.classify(CUBE, squares(TRUTH), "position", zones=path)
    assert table(result.save(tmp_path / "result") / "zones.csv")[:2] == [
        ["zone", "class", "mapped_ha", "mapped_pixels", "size_ha", "size_pixels", "mapped_share"],
        ["west", "1", "", str(np.sum(result.map[:, :18] == 1)), "", "648.0", "1.0"],
    ]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--zones zones.gpkg", "--zone-field which column of zones.gpkg names a zone: district, code"),
        ("--zones zones.gpkg --zone-field name", "no column 'name'"),
        ("--zone-field code", "Give both"),
        ("--zones labels.tif", "holds no polygons"),
        ("--zones points.gpkg", "has no polygon"),
        ("--zones far.gpkg", "miss scene.tif"),
    ],
)
def test_a_fault_is_named(run, scene, arguments, cause):
    write_vector(Path("points.gpkg"), on_map([shapely.Point(1, 1)]), name=["a"])
    write_vector(Path("far.gpkg"), [shapely.box(0, 0, 1, 1)], "EPSG:4326", name=["a"])
    status, _, errors = run(*FIT, *arguments.split(), "--out", "result")
    assert status == 2
    assert cause in errors


@pytest.mark.parametrize("crs", [UTM, "EPSG:4326", "EPSG:3857"])
def test_a_zone_has_its_whole_size_in_any_crs(tmp_path, crs):
    """One zone has a hole and a distant island, and one is made of two features that overlap."""
    holed = shapely.box(0, 0, 12, 12) - shapely.box(3, 3, 6, 6)
    shapes = [holed | shapely.box(300, 0, 315, 9), shapely.box(24, 0, 72, 10), shapely.box(30, 0, 96, 10), WEST]
    shapes.append(shapely.box(200, 0, 210, 10))
    moved = shapely.transform(on_map(shapes), lambda points: reprojected(points, GRID.crs, CRS.from_string(crs)))
    path = write_vector(tmp_path / "x.gpkg", moved, crs, name=["island", "long", "long", "west", "away"])
    zones, _ = counted(path, TRUTH * (np.indices(TRUTH.shape)[0] < 27))
    assert [zone.size_ha / 0.09 for zone in zones] == pytest.approx([270, 720, 648, 100], rel=1e-3)
    assert [zone.mapped_share for zone in zones] == pytest.approx([0.5, 1 / 3, 0.75, 0], rel=1e-3)
    assert zones[-1].mapped_ha is None


def test_polygons_are_measured_on_the_ellipsoid_across_the_antimeridian_and_around_a_pole():
    """The surface of WGS 84 is 510,065,621.7 km²."""
    degrees = CRS.from_epsg(4326)
    boxes = shapely.box([-180, 0, 179], [-90, 60, 60], [180, 2, 181], [90, 61, 61])
    earth, here, across = hectares_of_shapes(boxes, degrees)
    assert earth == pytest.approx(51_006_562_170)
    assert across == pytest.approx(here)
    square = np.array([shapely.box(-1e5, -1e5, 1e5, 1e5)])
    assert hectares_of_shapes(square, CRS.from_epsg(6932)) == pytest.approx([4e6], rel=1e-4)


def test_a_sample_of_a_part_leaves_the_rest_uncorrected_but_counted(tmp_path):
    path = write_tiff(tmp_path / "map.tif", TRUTH.astype("u1"))
    shapes = on_map([shapely.box(0, 0, 24, 36), shapely.box(24, 0, 72, 36), shapely.box(90, 0, 100, 10)])
    zones = write_vector(tmp_path / "x.gpkg", shapes, name=["west", "east", "away"])
    is_sampled = np.indices(TRUTH.shape)[1] < 18
    sample = hsimap.sample(path, 90, area=is_sampled).save(tmp_path / "sample.gpkg")
    fill_in(sample, "reference", lambda *at: TRUTH[at])
    found = hsimap.assess(path, sample, zones=zones)
    assert np.array_equal(found.assessed_pixels, is_sampled)
    assert [(zone.mapped_share, zone.assessed_share) for zone in found.zones] == [(1, 0.75), (0.5, 0), (0, 0)]
    assert list(size_table(found.zones).rows) == [
        ("west", "77.8", "77.8", "100%", "58.3", "90"),
        ("east", "155.5", "77.8", "50%", "0", "0"),
        ("away", "9.0", "0", "0%", "0", "0"),
    ]
    west, east = class_tables(found.zones)
    assert west.rows[-1][1:4] == ("77.8", "58.3", "58.3")
    assert east.rows[-1][1:4] == ("77.8", "", "")
    rows = list(csv.DictReader(zones_csv(found.zones).decode("utf-8-sig").splitlines()))
    assert {row["mapped_ha"] + row["area_ha"] for row in rows[3:]} == {""}
    assert sum(float(row["whole_map_ha"]) for row in rows[3:6]) == pytest.approx(77.76)
    assert {row["whole_map_ha"] for row in rows[6:]} == {""}
