"""`sample` and `assess`."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pyogrio
import pytest
import shapely
from affine import Affine
from factories import fields, fill_in, on_map, saved_as_csv, squares, write_field_polygons, write_tiff, write_vector
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import hsimap
from hsimap.accuracy.intervals import overall_accuracy, proportion, weighted_sum
from hsimap.areas.estimators import Tally, allocate, draw, estimate
from hsimap.core.grid import Grid
from hsimap.core.labels import make_legend
from hsimap.io.maps.map_files import write_map
from hsimap.io.rasters.gdal import open_gdal
from hsimap.results.migrations import migrated_assessment
from hsimap.results.records import areas_from_record

# 600 pixels of class 1, 300 of class 2, 100 of class 300 and 200 of nodata, at 0.09 ha each.
MAP = np.repeat([1, 2, 300, 0], [600, 300, 100, 200]).reshape(30, 40).astype("u2")
NAMES = ["maize", "=1+1", "玉米"]
STORED = Path(__file__).parent / "stored" / "1"


@pytest.fixture(autouse=True)
def class_map(tmp_path):
    grid: Grid = open_gdal(write_tiff(tmp_path / "bare.tif", MAP)).grid
    write_map(tmp_path / "map.tif", MAP, grid, make_legend([1, 2, 300], NAMES))
    return tmp_path / "map.tif"


def points(path, rows, labels, column="truth"):
    shapes = [on_map(shapely.Point(index % 40 + 0.5, row + 0.5)) for index, row in enumerate(rows)]
    return write_vector(path, shapes, **{column: labels})


def estimate_own(counts, weights, sizes):
    """For strata that are the map's classes. The rows of ``counts`` are those, and its columns the reference."""
    same = np.eye(len(counts))
    return estimate(Tally(np.diag(counts.sum(axis=1)), counts, np.diag(counts.diagonal())), weights, sizes, same, same)


def strict(output):
    return json.loads(output, parse_constant=pytest.fail)


def test_a_small_case_worked_by_hand(run, tmp_path):
    # W = 0.6, 0.3, 0.1. The strata hold (4, 1, 0), (1, 3, 0) and (0, 0, 2). One row is empty, and one on nodata.
    labels = ["maize", "1", "MAIZE ", "1.0", "2", "maize", "=1+1", "2", "2", "玉米", "300", "?", "2"]
    points(tmp_path / "other.gpkg", [0] * 5 + [16] * 4 + [23] * 2 + [0, 29], labels)
    found = strict(run("assess", "map.tif", "other.gpkg", "--stratified", "--json", "--out", "table")[1])
    error = (0.6**2 * 0.8 * 0.2 / 4 + 0.3**2 * 0.75 * 0.25 / 3) ** 0.5
    assert found["overall"] == pytest.approx(0.805)
    maize = found["classes"][0]
    assert (maize["area_ha"], maize["area_ha_standard_error"]) == pytest.approx((90 * 0.555, 90 * error))
    assert (maize["users_accuracy"], maize["producers_accuracy"]) == pytest.approx((0.8, 0.48 / 0.555))
    # Wilson's lower limit for 4 of 5. Beside one miss, the upper one is the exact limit: p^5 = 0.95.
    assert maize["users_accuracy_interval"] == pytest.approx([0.37553, 0.95 ** (1 / 5)], abs=1e-4)
    assert not any("cautious" in key for key in [*found, *maize])
    assert [found[key] for key in ("answered", "empty", "outside", "total_ha", "not_seen_ha")] == [11, 1, 1, 90, 18]
    assert found["confusion"] == [[4, 1, 0], [1, 3, 0], [0, 0, 2]]
    with Path("table/areas.csv").open(encoding="utf-8-sig") as file:
        assert [(row["name"], row["area_ha"]) for row in csv.DictReader(file)] == [
            ("maize", "49.95"),
            ("'=1+1", "31.05"),
            ("玉米", "9.0"),
        ]


@pytest.mark.parametrize(
    ("names", "matrix"),
    [
        (["1", "2", "300"], ["1 2 300", "1 2 · ·", "2 · 2 ·", "300 · · 2"]),
        (["3", "1", "woodland"], ["(1) (2) (3)", "(1) 3 2 · ·", "(2) 1 · 2 ·", "(3) woodland · · 2"]),
    ],
)
def test_no_heading_of_the_matrix_reads_as_another_class(run, class_map, names, matrix):
    write_map(class_map, MAP, open_gdal(class_map).grid, make_legend([1, 2, 300], names))
    points(class_map.with_name("other.gpkg"), [0, 0, 16, 16, 23, 23], np.repeat(names, 2).tolist())
    printed = run("assess", "map.tif", "other.gpkg", "--stratified")[1]
    assert [" ".join(line.split()) for line in printed.splitlines()[-4:]] == matrix


def test_a_sample_and_its_assessment_show_in_a_notebook_with_names_as_text(class_map):
    names = ["<b>maize</b>", "{0} & rye", "water"]
    write_map(class_map, MAP, open_gdal(class_map).grid, make_legend([1, 2, 300], names))
    drawn = hsimap.sample(class_map, 30)
    reference = points(class_map.with_name("other.gpkg"), [0, 0, 16, 16, 23, 23], np.repeat(names, 2).tolist())
    assessment = hsimap.assess(class_map, reference, stratified=True)
    assert isinstance(drawn, hsimap.Sample)
    assert isinstance(assessment.classes[0], hsimap.AssessedClass)
    for result in drawn, assessment:
        html = result._repr_html_()
        assert "<b>maize</b>" in repr(result)
        assert "<b>" not in html
        assert ">&lt;b&gt;maize&lt;/b&gt;</td>" in html
        assert ">{0} &amp; rye</td>" in html
        assert "their intervals" in html  # the note that 30 points are too few


def test_the_intervals_cover_the_true_areas_in_95_of_100_samples():
    rng = np.random.default_rng(0)
    truth = rng.choice(4, (60, 100), p=[0.5, 0.3, 0.15, 0.05])
    mapped = np.where(rng.random(truth.shape) < 0.25, rng.integers(0, 4, truth.shape), truth)
    sizes, true_shares = np.bincount(mapped.ravel()), np.bincount(truth.ravel()) / truth.size
    plan, covered = allocate(sizes, sizes / sizes.sum(), 300), []
    for _ in range(1000):
        at = tuple(draw(mapped + 1, sizes, plan, rng).T)
        share = estimate_own(
            np.bincount(4 * mapped[at] + truth[at], minlength=16).reshape(4, 4), sizes / sizes.sum(), sizes
        ).share
        covered.append(
            [low <= true <= high for true, (_, (low, high)) in zip(true_shares, map(share.at, range(4)), strict=True)]
        )
    assert all(0.92 <= share <= 0.98 for share in np.mean(covered, axis=0))


@given(st.lists(st.integers(1, 5000), min_size=1, max_size=9), st.integers(20, 3000))
def test_each_stratum_gets_30_points_where_it_can(sizes, count):
    sizes = np.array(sizes)
    plan = allocate(sizes, sizes / sizes.sum(), count)
    assert plan.sum() == min(count, sizes.sum())
    assert (plan <= sizes).all()
    assert (plan >= np.minimum(sizes, min(30, count // len(sizes)))).all()
    strata = np.random.default_rng(0).permutation(np.repeat(np.arange(len(sizes) + 1), [9, *sizes]))[:, None]
    positions = draw(strata, sizes, plan, np.random.default_rng(0))
    assert len(np.unique(positions, axis=0)) == plan.sum()
    assert_array_equal(np.bincount(strata[tuple(positions.T)]), [0, *plan])


def test_a_sample_is_drawn_filled_in_and_assessed(run):
    status, output, _ = run("sample", "map.tif", "--count", 150, "--out", "points.gpkg")
    _, _, _, (reference, strata, weights, population, _) = pyogrio.raw.read("points.gpkg", layer=0)
    assert status == 0
    assert set(population) == {np.count_nonzero(MAP)}
    assert "玉米" in output
    assert set(reference) == {None}
    assert np.unique(strata, return_counts=True)[1].tolist() == [80, 40, 30]
    assert set(weights.round(9)) == {
        0.6,
        0.3,
        0.1,
    }
    assert "filled in yet" in run("assess", "map.tif", "points.gpkg")[2]
    fill_in("points.gpkg", "reference", lambda row, _: "lake" if row < 5 else MAP[row, 0])
    found = strict(run("assess", "map.tif", "points.gpkg", "--json")[1])
    lake = found["classes"][3]
    assert (lake["id"], lake["name"], lake["users_accuracy"], lake["producers_accuracy"]) == (None, "lake", None, 0)
    assert lake["area_ha_interval"][0] < 18 < lake["area_ha_interval"][1]
    assert sum(entry["area_ha"] for entry in found["classes"]) == pytest.approx(90)
    assert "Not seen (nodata on the map), and in no figure above: 18.0 ha" in run("assess", "map.tif", "points.gpkg")[1]


def test_a_sample_of_format_1_still_gives_its_figures(class_map):
    found = hsimap.assess(class_map, STORED / "sample.gpkg")
    assert found.overall == 1
    assert [entry.area_ha for entry in found.classes] == pytest.approx([54, 27, 9])


def test_a_sample_of_format_2_keeps_its_new_classes(class_map):
    found = hsimap.assess(class_map, STORED.with_name("2") / "sample.gpkg")
    assert [(entry.name, entry.area_ha) for entry in found.classes[2:]] == [(NAMES[2], 0), ("lake", pytest.approx(9))]
    later = write_tiff(class_map.with_name("later.tif"), np.where(np.arange(40) < 38, MAP, 0), nodata=0)
    assert hsimap.assess(later, STORED.with_name("2") / "sample.gpkg").total_ha == pytest.approx(85.5)


def test_an_assessment_of_format_2_gives_its_areas_to_a_result():
    stored = strict((STORED.with_name("2") / "assessment" / "assessment.json").read_bytes())
    areas = areas_from_record(migrated_assessment(stored))
    assert sum(entry.area_ha for entry in areas.classes) == pytest.approx(90)
    assert sum(areas.zones[0].area_ha.values()) == pytest.approx(85.5)
    assert areas.zones[1].area_ha is None


@pytest.mark.parametrize("stored", [STORED, STORED.with_name("2") / "assessment"])
def test_a_stored_assessment_keeps_its_keys_and_is_known_as_ours(tmp_path, class_map, stored):
    old = strict(Path(shutil.copy(stored / "assessment.json", tmp_path)).read_bytes())
    hsimap.assess(class_map, STORED / "sample.gpkg").save(tmp_path, overwrite=True)
    new = strict((tmp_path / "assessment.json").read_bytes())
    assert {key for key in (*old, *old["classes"][0]) if "cautious" not in key} <= {*new, *new["classes"][0]}


def test_a_sample_that_was_converted_assesses_its_own_map_and_no_other(tmp_path, class_map):
    path = hsimap.sample(class_map, 12).save(tmp_path / "points.gpkg")
    fill_in(path, "reference", lambda row, _: MAP[row, 0])
    about, _, shapes, cells = pyogrio.raw.read(path, layer=0)
    columns = dict(zip(about["fields"], cells, strict=True))
    path = write_vector(path.with_suffix(".geojson"), shapely.from_wkb(shapes), **columns)
    assert hsimap.assess(tmp_path / "bare.tif", path).overall == 1
    changed = MAP.copy()
    changed[29] = 1
    for values in changed, MAP[::-1]:
        with pytest.raises(hsimap.InputError, match=r"has changed\. Only the GeoPackage"):
            hsimap.assess(write_tiff(tmp_path / "other.tif", values), path)


def test_an_area_bounds_the_sample_and_the_figures(tmp_path, class_map):
    west, east = (write_vector(tmp_path / f"{x}.gpkg", [on_map(shapely.box(x, -5, x + 20, 40))]) for x in (0, 20))
    inside = hsimap.sample(class_map, 90, area=west)
    assert inside.positions[:, 1].max() < 20
    for path in inside.save(tmp_path / "west.gpkg"), hsimap.sample(class_map, 90).save(tmp_path / "all.gpkg"):
        fill_in(path, "reference", lambda row, column: MAP[row, column])
    for name, area in ("west", west), ("west", None), ("all", west):
        found = hsimap.assess(class_map, tmp_path / f"{name}.gpkg", area=area)
        assert [entry.area_ha for entry in found.classes] == pytest.approx([27, 14.4, 3.6])
        assert found.not_seen_ha == pytest.approx(9)
        assert any("33.3% of the area" in note for note in found.notes)
    with pytest.raises(hsimap.InputError, match="another area"):
        hsimap.assess(class_map, tmp_path / "west.gpkg", area=east)


@pytest.mark.parametrize(
    ("rows", "areas", "intervals", "cause"),
    [
        ([0, 0, 0], False, False, "have no reference label"),
        ([0, 0, 16, 16, 23], True, False, "only one reference label"),
        ([0, 0, 16, 16, 23, 23], True, True, "fewer than 30"),
    ],
)
def test_thin_samples_of_one_class_give_figures_or_null(run, tmp_path, rows, areas, intervals, cause):
    points(tmp_path / "x.gpkg", rows, [1] * len(rows), "reference")
    _, output, errors = run("assess", "map.tif", "x.gpkg", "--stratified", "--json")
    found = strict(output)
    assert cause in errors
    assert found["classes"][0]["users_accuracy"] == 1
    assert found["classes"][0]["area_ha"] == (pytest.approx(90) if areas else None)
    assert (found["overall_interval"] is not None) == intervals
    assert found["classes"][1]["producers_accuracy"] is None
    assert "nan" not in run("assess", "map.tif", "x.gpkg", "--stratified")[1]


def test_other_reference_data_get_a_matrix_but_no_areas(tmp_path, class_map):
    path = write_vector(
        tmp_path / "x.gpkg", on_map([shapely.box(0, 13, 4, 16), shapely.box(0, 20, 5, 21)]), crop=["maize", "=1+1"]
    )
    found = hsimap.assess(class_map, path)
    assert found.confusion[0][:2] == (8, 4)
    assert found.overall == pytest.approx(13 / 17)
    assert found.overall_interval is None
    assert found.classes[0].area_ha is None
    assert "random sample" in found.notes[0]
    with pytest.raises(hsimap.InputError, match="a sample is points"):
        hsimap.assess(class_map, path, stratified=True)
    with pytest.raises(hsimap.InputError, match="none is among the map's"):
        hsimap.assess(tmp_path / "bare.tif", path)


@pytest.mark.parametrize(
    ("transform", "crs", "hectares"),
    [(Affine(60, 0, 0, 0, -60, 8_399_738), "EPSG:3857", 108.4), (Affine.identity(), None, None)],
)
def test_any_class_map_with_zero_as_a_class_in_any_crs(tmp_path, transform, crs, hectares):
    path = write_tiff(tmp_path / "x.tif", MAP.astype("f4"), transform, crs, nodata=-1)
    drawn = hsimap.sample(path, 120)
    labels = iter(MAP[tuple(drawn.positions.T)])
    fill_in(drawn.save(tmp_path / "x.gpkg"), "reference", lambda *_: next(labels))
    found = hsimap.assess(path, tmp_path / "x.gpkg")
    assert (found.overall, found.classes[0].id) == (pytest.approx(1), 0)
    assert found.classes[0].area_share == pytest.approx(1 / 6, rel=1e-3)
    assert found.total_ha == (hectares and pytest.approx(hectares, rel=0.002))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("sample map.tif --count 5 --out x.gpkg", "from 6"),
        ("sample map.tif --count 50 --out x.shp", "GeoPackage"),
    ],
)
def test_a_fault_is_named(run, arguments, cause):
    status, _, errors = run(*arguments.split())
    assert status == 2
    assert cause in errors


def rewritten(path, rows):
    about, _, shapes, cells = pyogrio.raw.read(path, layer=0)
    metadata = pyogrio.read_info(path, layer=0)["layer_metadata"]
    cells, other = [column[rows] for column in cells], path.with_name("edited.gpkg")
    pyogrio.raw.write(
        other, shapes[rows], cells, about["fields"], geometry_type="Point", crs=about["crs"], layer_metadata=metadata
    )
    return other


def test_copied_rows_count_once_missing_ones_are_named_and_the_sample_knows_the_names(tmp_path, class_map):
    path = hsimap.sample(class_map, 90).save(tmp_path / "points.gpkg")
    fill_in(path, "reference", lambda row, column: "maize" if column % 3 else "玉米")
    plain, copied = (
        hsimap.assess(tmp_path / "bare.tif", file) for file in (path, rewritten(path, np.arange(180) % 90))
    )
    assert copied.classes == plain.classes
    assert plain.classes[0].name == "maize"
    assert "90 copied rows" in str(copied.notes)
    assert "30 of the 90 points" in hsimap.assess(class_map, rewritten(path, np.arange(60))).notes[0]


@pytest.mark.parametrize("labels", [["0", "1", "2"], ["1", "2", "3"]])
def test_numbers_are_names_or_ids_throughout_a_column(tmp_path, labels):
    grid = open_gdal(tmp_path / "bare.tif").grid
    write_map(tmp_path / "x.tif", MAP.clip(max=3), grid, make_legend([1, 2, 3], ["0", "1", "2"]))
    assert (
        hsimap.assess(tmp_path / "x.tif", points(tmp_path / "x.gpkg", [0, 16, 23], labels), stratified=True).overall
        == 1
    )


def test_a_class_that_the_legend_names_but_no_pixel_has_is_one_class_by_name_or_id(tmp_path):
    grid = open_gdal(tmp_path / "bare.tif").grid
    write_map(tmp_path / "x.tif", MAP, grid, make_legend([1, 2, 300, 7], [*NAMES, "rye"]))
    found = hsimap.assess(
        tmp_path / "x.tif", points(tmp_path / "x.gpkg", [0, 16, 23], ["7", "Rye", "300"]), stratified=True
    )
    assert [(entry.id, entry.name, entry.area_ha) for entry in found.classes[3:]] == [(7, "rye", pytest.approx(81))]


def test_the_intervals_hold_for_a_small_class_that_hides_in_a_large_one():
    rng, weights, truth = np.random.default_rng(0), np.array([0.97, 0.03]), np.array([[0.995, 0.005], [0.02, 0.98]])
    sizes, shares, held = (10**6 * weights).astype(int), weights @ truth, []
    true = [shares[1], truth[1, 1], weights[1] * truth[1, 1] / shares[1], weights @ truth.diagonal()]
    for _ in range(500):
        found = estimate_own(rng.multinomial([170, 30], truth), weights, sizes)
        figures = found.share.at(1), found.users.at(1), found.producers.at(1), found.overall.at()
        held.append([low <= value <= high for value, (_, (low, high)) in zip(true, figures, strict=True)])
    assert np.mean(held, axis=0).min() > 0.93


def test_a_few_right_points_are_no_certainty(tmp_path, class_map):
    path = points(tmp_path / "x.gpkg", [0] * 5 + [16] * 5 + [23] * 5, np.repeat(NAMES, 5).tolist())
    found = hsimap.assess(class_map, path, stratified=True)
    assert found.overall == 1
    assert found.overall_interval[0] < 0.8
    for entry in found.classes:
        assert entry.users_accuracy_interval[0] < 0.6
        assert entry.producers_accuracy_interval[0] < 0.9
        assert entry.area_ha_interval[0] < entry.area_ha < entry.area_ha_interval[1]


@pytest.mark.parametrize("box", [(0, 0, 8, 30), (0, 10, 40, 24)], ids=["the same weights", "other weights"])
@pytest.mark.parametrize("more", [[], ["--stratified"]])
def test_a_sample_of_an_area_that_was_saved_as_csv_never_speaks_for_the_whole_map(run, tmp_path, box, more):
    area = write_vector(tmp_path / "area.gpkg", [on_map(shapely.box(*box))])
    path = hsimap.sample("map.tif", 90, area=area).save(tmp_path / "points.gpkg")
    fill_in(path, "reference", lambda row, column: MAP[row, column])
    arguments = "assess", "map.tif", saved_as_csv(path), "--crs", "EPSG:32633", *more
    status, _, errors = run(*arguments)
    assert status == 2
    assert "--area" in errors
    assert "--stratified" not in errors
    found, inside = strict(run(*arguments, "--area", area, "--json")[1]), MAP[box[1] : box[3], box[0] : box[2]]
    assert [entry["area_ha"] for entry in found["classes"]] == pytest.approx(
        [0.09 * np.sum(inside == value) for value in (1, 2, 300)]
    )


def test_numbers_are_not_matched_to_the_ids_that_merely_count_a_maps_names(run, tmp_path):
    cube, truth = fields()
    scene = write_tiff(tmp_path / "scene.tif", cube)
    named = write_field_polygons(tmp_path / "fields.gpkg", truth, names=("wheat", "maize", "water"))
    reference = write_tiff(tmp_path / "truth.tif", squares(truth, 5).astype("u1"))
    hsimap.classify(scene, named, field="crop").save(tmp_path / "named")
    status, _, errors = run("assess", "named", reference)
    assert status == 2
    assert "none is among the map's" in errors
    hsimap.classify(scene, squares(truth)).save(tmp_path / "numbered")
    assert hsimap.assess(tmp_path / "numbered", reference).overall == 1


def test_another_tools_sample_of_a_part_never_speaks_for_the_whole_map(tmp_path, class_map):
    cells = [(row, column) for row in range(25) for column in range(5)]
    shapes = [on_map(shapely.Point(column + 0.5, row + 0.5)) for row, column in cells]
    path = write_vector(tmp_path / "x.gpkg", shapes, truth=[int(MAP[cell]) for cell in cells])
    with pytest.raises(hsimap.InputError, match="as area="):
        hsimap.assess(class_map, path, stratified=True)


def test_strata_of_two_points_that_are_all_right_widen_the_interval_together():
    hits = np.random.default_rng(0).binomial(2, 0.8, (16, 2000))
    parts = proportion(hits, np.full(hits.shape, 2), np.full(hits.shape, 1e6))
    overall = weighted_sum(parts, np.full((16, 1), 1 / 16))
    assert np.mean((overall.low <= 0.8) & (overall.high >= 0.8)) > 0.89


def test_the_interval_of_a_later_map_holds_where_its_rare_errors_lie_in_every_stratum():
    hits, weights = np.random.default_rng(0).binomial(15, 0.95, (16, 2000)), np.full((16, 1), 1 / 16)
    points = np.full(hits.shape, 15)
    overall = overall_accuracy(proportion(hits, points, np.full(hits.shape, 1e6)), weights, points, is_later_map=True)
    assert np.mean((overall.low <= 0.95) & (overall.high >= 0.95)) > 0.94
