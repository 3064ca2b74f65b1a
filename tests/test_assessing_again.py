"""A sample on a later map and in zones, its size for a margin, and the report that `assess` writes."""

import csv
import re
import shutil
from dataclasses import replace
from html import unescape
from pathlib import Path

import numpy as np
import pytest
import shapely
from factories import NORTH_UP, UTM, fields, fill_in, on_map, squares, write_tiff, write_vector
from rasterio.crs import CRS

import hsimap
from hsimap.accuracy.trained_points import check_untrained
from hsimap.areas.estimators import Tally, allocate, estimate, estimate_in_zone, tally
from hsimap.core.area_units import area_unit
from hsimap.core.grid import Grid
from hsimap.core.labels import make_legend
from hsimap.io.labels.opening import join_labels
from hsimap.io.maps.map_files import write_map
from hsimap.report.client_text import client_accuracy
from hsimap.workflows.exporting.content import Content

CUBE, TRUTH = fields(noise=2)
NAMES = ["", "oak", "beech", "water"]
FOREST = {"method": "forest", "settings": {"trees": 5}}
STORED = Path(__file__).parent / "stored" / "1" / "sample.gpkg"


def spoilt(share, seed):
    rng = np.random.default_rng(seed)
    return np.where(rng.random(TRUTH.shape) < share, rng.integers(1, 4, TRUTH.shape), TRUTH)


FIRST, LATER = spoilt(0.4, 0), spoilt(0.2, 1)


def save_map(path, ids, names=NAMES[1:], numbers=(1, 2, 3)):
    write_map(path, ids.astype("u1"), Grid(*ids.shape, NORTH_UP, CRS.from_string(UTM)), make_legend(numbers, names))
    return path


def filled(source, path, count=200, answer=lambda *at: NAMES[TRUTH[at]], **options):
    drawn = hsimap.sample(source, count, **options)
    fill_in(drawn.save(path), "reference", answer)
    return path, tuple(drawn.positions.T)


def expected(first, later, at, ground=True):
    """The overall accuracy and the classes' shares, from the weight of each point."""
    on_ground = (first > 0) & (later > 0) & ground
    at = tuple(np.array(at)[:, on_ground[at]])
    weights = np.bincount(first[on_ground])[first[at]] / np.bincount(first[at])[first[at]]
    return np.average(later[at] == TRUTH[at], weights=weights), np.bincount(TRUTH[at], weights)[1:] / weights.sum()


def figures(found):
    return pytest.approx(found.overall), pytest.approx([entry.area_share for entry in found.classes])


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("made")
    scene = write_tiff(folder / "scene.tif", CUBE)
    write_vector(
        folder / "zones.gpkg",
        on_map([shapely.box(0, 0, 24, 36), shapely.box(24, 0, 47, 36), shapely.box(47, 0, 48, 36)]),
        name=["west", "east", "edge"],
    )
    hsimap.classify(scene, squares(TRUTH), zones=folder / "zones.gpkg", **FOREST).save(folder / "result")
    filled(folder / "result", folder / "sample.gpkg", answer=lambda *at: TRUTH[at])
    return folder


@pytest.fixture
def project(made, tmp_path, run):
    shutil.copytree(made, tmp_path, dirs_exist_ok=True)


def test_the_worked_example_of_stehman_2014():
    mapped = "AAAAAAABBB ABBBBBBBBB BBCCCCCCBB DDDDDDDDDD"
    reference = "AAAAACBABC ABBBBBAABB CCCCCDDBBA DDDDDDDCCB"
    classes = (np.array(["ABCD".index(letter) for letter in text.replace(" ", "")]) for text in (mapped, reference))
    sizes = np.array([40_000, 30_000, 20_000, 10_000])
    found = estimate(
        tally(np.arange(4).repeat(10), *classes, (4, 4)), sizes / 1e5, sizes, np.zeros((4, 4)), np.ones((4, 4))
    )
    values = (
        found.overall.value[0],
        found.share.value[0],
        found.share_error[0],
        found.users.value[1],
        found.producers.value[1],
    )
    assert values == pytest.approx((0.63, 0.35, 0.082, 0.574, 0.794), abs=5e-4)


def test_intervals_hold_for_a_later_map_and_in_a_zone():
    """1,000 samples at once, of a scene whose pixels fall into cells by stratum, later class, truth and zone."""
    rng, zone = np.random.default_rng(0), np.indices(TRUTH.shape)[1] < 15
    cells = np.zeros((3, 3, 3, 2))
    np.add.at(cells, (FIRST - 1, LATER - 1, TRUTH - 1, zone.astype(int)), 1000)
    sizes, joint = cells.sum(axis=(1, 2, 3)), cells.sum(axis=(0, 3))
    drawn = rng.multinomial([[30], [40], [120]], (cells.reshape(3, 1, -1) / sizes[:, None, None]).repeat(1000, axis=1))
    drawn = drawn.reshape(3, 1000, 3, 3, 2)
    counts, overlap = drawn.sum(axis=4), cells.sum(axis=(2, 3))[:, None] / sizes[:, None, None]
    found = Tally(counts.sum(axis=3), counts.sum(axis=2), counts.diagonal(axis1=2, axis2=3))
    whole, in_zone = estimate(found, sizes / sizes.sum(), sizes, overlap, overlap), cells[..., 1].sum(axis=1)
    zoned = estimate_in_zone(
        drawn[..., 1].sum(axis=2), found.reference, in_zone.sum(axis=1) / in_zone.sum(), in_zone.sum(axis=1)
    )
    for bounded, true in (
        (whole.overall, joint.trace() / joint.sum()),
        (whole.users, joint.diagonal() / joint.sum(axis=1)),
        (whole.producers, joint.diagonal() / joint.sum(axis=0)),
        (zoned, in_zone.sum(axis=0) / in_zone.sum()),
    ):
        held = np.mean((bounded.low <= true) & (true <= bounded.high), axis=0)
        assert held.min() >= 0.92
        assert held.max() < 0.995


def test_a_later_map_with_other_nodata_is_assessed_on_the_ground_that_both_share(tmp_path):
    first, later = FIRST.copy(), LATER.copy()
    first[:3], later[:, :6] = 0, 0
    sample, at = filled(save_map(tmp_path / "first.tif", first), tmp_path / "sample.gpkg")
    found = hsimap.assess(save_map(tmp_path / "later.tif", later), sample)
    assert figures(found) == expected(first, later, at)
    assert found.outside == np.sum(at[1] < 6)
    assert (found.total_ha, found.total_ha + found.not_seen_ha) == pytest.approx((33 * 42 * 0.09, TRUTH.size * 0.09))
    assert "126 pixels (8.3%)" in found.notes[0]
    assert "92% of the map that was assessed" in str(found)
    north = np.indices(TRUTH.shape)[0] < 20
    assert figures(hsimap.assess(tmp_path / "later.tif", sample, area=north)) == expected(first, later, at, north)


def test_a_sample_of_an_area_keeps_to_it_on_any_map(tmp_path):
    columns = np.indices(TRUTH.shape)[1]
    sample, at = filled(save_map(tmp_path / "first.tif", FIRST), tmp_path / "sample.gpkg", area=columns < 30)
    for ids in FIRST, LATER:
        path = save_map(tmp_path / "map.tif", ids)
        found = hsimap.assess(path, sample)
        assert figures(found) == expected(FIRST, ids, at, columns < 30)
        assert found.not_seen_pixels == 0
        assert figures(hsimap.assess(path, sample, area=columns < 20)) == expected(FIRST, ids, at, columns < 20)
        everything = on_map(shapely.box(0, 0, 48, 36))
        assert hsimap.assess(path, sample, zones=everything).zones[0].area_ha["oak"] == pytest.approx(
            found.classes[0].area_ha
        )
        with pytest.raises(hsimap.InputError, match="another area"):
            hsimap.assess(path, sample, area=columns < 40)


def test_answers_keep_their_meaning_in_another_legend(tmp_path):
    sample, at = filled(save_map(tmp_path / "first.tif", FIRST), tmp_path / "sample.gpkg", answer=lambda *at: TRUTH[at])
    overall, path = expected(FIRST, LATER, at)[0], tmp_path / "map.tif"
    assert hsimap.assess(save_map(path, 4 - LATER, NAMES[:0:-1]), sample).overall == pytest.approx(overall)
    unnamed = hsimap.assess(write_tiff(tmp_path / "cleaned.tif", LATER.astype("u1")), sample)
    assert unnamed.overall == pytest.approx(overall)
    assert unnamed.classes[0].name == "oak"
    added = save_map(path, np.where(FIRST == LATER, LATER, 4), [*NAMES[1:], "pine"], (1, 2, 3, 4))
    assert "none of its reference labels names them: pine" in hsimap.assess(added, sample).notes[0]

    save_map(path, 1 + (TRUTH == 3), ["broadleaf", "water"], (1, 2))
    with pytest.raises(hsimap.InputError, match="does not know: beech, oak"):
        hsimap.assess(path, sample)
    description = hsimap.Description("svm", "", {}, None, "keep", 0, merged={"broadleaf": ["oak", "beech"]})
    assert hsimap.assess(replace(hsimap.open_result(path), description=description), sample).overall == 1
    with pytest.raises(hsimap.InputError, match="same grid"):
        hsimap.assess(save_map(path, LATER[1:]), sample)


def test_a_sample_of_format_1_assesses_a_later_map_of_the_very_same_ground(tmp_path):
    later = np.repeat([1, 3, 0], [900, 100, 200]).reshape(30, 40)
    path = save_map(tmp_path / "map.tif", later, ["maize", "=1+1", "玉米"], (1, 2, 3))
    found = hsimap.assess(path, STORED)
    assert found.overall == pytest.approx(0.7)
    assert found.classes[0].users_accuracy == pytest.approx(2 / 3)
    assert {entry.name: entry.area_ha for entry in found.classes} == pytest.approx({"maize": 54, "=1+1": 27, "玉米": 9})
    later[25] = 1
    with pytest.raises(hsimap.InputError, match="1,040 pixels in place of 1,000"):
        hsimap.assess(save_map(path, later, ["maize", "=1+1", "玉米"], (1, 2, 3)), STORED)


def test_as_test_labels_it_gives_the_same_until_some_of_its_points_train(project):
    options = {"area": np.indices(TRUTH.shape)[1] < 40, "seed": 1, **FOREST}
    later = hsimap.classify("scene.tif", squares(TRUTH, 4), test="sample.gpkg", **options)
    found = hsimap.assess(later, "sample.gpkg")
    assert (later.accuracy.overall, *later.accuracy.overall_interval) == pytest.approx(
        (found.overall, *found.overall_interval)
    )
    with pytest.raises(hsimap.InputError, match="does not know: 3"):
        hsimap.classify("scene.tif", squares(TRUTH).clip(max=2), test="sample.gpkg", **options)
    labels, at = squares(TRUTH, 4), tuple(hsimap.sample("result", 200).positions[:16].T)
    labels[at] = TRUTH[at]
    with pytest.raises(hsimap.InputError, match="are training labels too"):
        hsimap.classify("scene.tif", labels, test="sample.gpkg", **options)
    with pytest.raises(hsimap.InputError, match="are training labels too"):
        hsimap.assess(hsimap.classify("scene.tif", labels, **options).save("later"), "sample.gpkg")


def test_points_on_training_pixels_by_chance_are_never_refused():
    rng, pixels = np.random.default_rng(0), np.argwhere(TRUTH)
    for _ in range(200):
        points, training = (rng.choice(pixels, count, replace=False) for count in (100, rng.integers(5, 500)))
        check_untrained("sample", points, np.full(100, 0.01), training, len(pixels))


def test_a_zone_gets_what_it_would_as_an_area_if_it_holds_enough_points(project, run):
    assert (
        "No corrected areas for these zones: edge"
        in run("assess", "result", "sample.gpkg", "--zones", "zones.gpkg", "--out", "areas")[2]
    )
    with Path("areas/zones.csv").open(encoding="utf-8-sig") as file:
        header, *rows = csv.reader(file)
    assert header[:6] == ["zone", "class", "mapped_ha", "area_ha", "area_ha_low", "area_ha_high"]
    assert rows[-1][3:6] == [""] * 3
    west = hsimap.assess("result", "sample.gpkg", area=np.indices(TRUTH.shape)[1] < 24)
    for row, entry in zip(rows, west.classes, strict=False):
        assert list(map(float, row[2:6])) == pytest.approx([entry.mapped_ha, entry.area_ha, *entry.area_ha_interval])
    assert sum(float(row[2]) for row in rows) == pytest.approx(TRUTH.size * 0.09)


@pytest.mark.parametrize("accuracy", [0.5, 0.85])
def test_a_margin_is_met(accuracy):
    ids = np.repeat([1, 2, 3], [70_000, 19_000, 1000]).reshape(300, 300)
    points = np.array(list(hsimap.sample(ids, margin=5).points.values()))
    sizes, same = np.bincount(ids.ravel())[1:], np.eye(3)[:, None]
    assert (points == allocate(sizes, sizes / sizes.sum(), points.sum())).all()
    right = np.random.default_rng(0).binomial(points[:, None, None], accuracy, (3, 500, 1))
    reference = right * same + (points[:, None, None] - right) * np.roll(same, 1, axis=2)
    found = estimate(
        Tally(points[:, None, None] * same, reference, right * same), sizes / sizes.sum(), sizes, same, same
    )
    margins = 50 * (found.overall.high - found.overall.low)
    assert margins.max() <= 5.01
    assert accuracy > 0.5 or margins.mean() > 4.95


def test_a_good_map_needs_fewer_points_for_a_margin(project, run):
    result = hsimap.open_result("result")
    good = replace(result, accuracy=replace(result.accuracy, overall_interval=(0.8, 0.9)))
    assert [len(hsimap.sample(source, margin=5).positions) for source in (good, TRUTH)] == pytest.approx(
        [245, 380], rel=0.03
    )
    for options, cause in ("--margin 0.05", "5 means"), ("--margin 5 --count 90", "either"), ("", "either"):
        assert cause in run("sample", "result", *options.split(), "--out", "x.gpkg")[2]


@pytest.mark.parametrize("out", ["areas", "result"])
def test_the_report_is_written_again_and_the_result_opens_with_the_measured_figures(project, run, out):
    before, found = Path("result/report.json").read_bytes(), hsimap.assess("result", "sample.gpkg")
    assess = "assess", "result/map.tif", "sample.gpkg", "--zones", "zones.gpkg", "--out", out
    assert f"Report: {out}/report.html" in run(*assess)[1]
    assert "Add --overwrite" in run(*assess)[2]
    page = Path(out, "report.html").read_text("utf-8")
    assert client_accuracy(hsimap.open_result(out)) in unescape(page)
    assert area_unit([found.total_ha]).estimate(found.classes[0].area_ha, found.classes[0].area_ha_interval)[1] in page
    assert "uncorrected" not in page
    assert "Areas by zone" in page
    assert (Path("result/report.json").read_bytes() == before) == (out != "result")
    for result in hsimap.open_result(out), hsimap.open_result(hsimap.open_result(out).save("copy")):
        assert result.accuracy.is_measured
        assert result.accuracy.overall_interval == found.overall_interval
        printed = Content.of(result)
        assert "measured" in printed.accuracy
        first = found.classes[0]
        figures = next(row.figures for row in printed.legend.rows if row.name == first.name)
        assert figures[1:3] == area_unit([found.total_ha]).estimate(first.area_ha, first.area_ha_interval)
        assert result.areas.classes == found.classes
        assert result.areas.zones[0].area_ha
        assert [entry.precision for entry in result.classes] == pytest.approx([c.users_accuracy for c in found.classes])

    assert run("assess", "result", "sample.gpkg", "--out", out, "--overwrite")[0] == 0
    # Only a result that was itself assessed with the zones has their corrected areas to keep.
    assert ("area_ha" in Path(out, "zones.csv").read_text()) == (out == "result")
    hsimap.classify("scene.tif", squares(TRUTH), "position").save("result", overwrite=True)
    assert hsimap.open_result("result").areas is None
    if out == "areas":
        assert hsimap.open_result(out).accuracy.overall == found.overall  # it has its own copy of the earlier map
    assert run(*assess, "--overwrite")[0] == 0
    assert hsimap.open_result(out).areas


def test_no_other_report_is_replaced(project, run):
    hsimap.classify("scene.tif", squares(TRUTH), "position").save("other")
    Path("own").mkdir()
    for page in Path("own/report.html"), Path("result/report.html"):
        page.write_text("mine")
    for out, cause in ("other", "holds another map"), ("own", "never replaces"), ("result", "never replaces"):
        assert cause in run("assess", "result", "sample.gpkg", "--out", out, "--overwrite")[2]


def test_a_sample_whose_layer_was_written_anew_keeps_its_area_and_assesses_a_later_map(tmp_path):
    geopandas = pytest.importorskip("geopandas")
    first, later = save_map(tmp_path / "first.tif", FIRST), save_map(tmp_path / "later.tif", LATER)
    path, _ = filled(first, tmp_path / "sample.gpkg", area=np.indices(TRUTH.shape)[1] < 24)
    before = [hsimap.assess(source, path).to_json() for source in (first, later)]
    geopandas.read_file(path, layer="sample").to_file(path, layer="sample")
    assert [hsimap.assess(source, path).to_json() for source in (first, later)] == before


def test_a_zone_without_corrected_areas_is_told_the_cause(project):
    assert any(
        "edge (" in note and " checked points)" in note
        for note in hsimap.assess("result", "sample.gpkg", zones="zones.gpkg").notes
    )
    first = save_map(Path("first.tif"), FIRST)
    path, _ = filled(first, "few.gpkg", answer=lambda *at: None if FIRST[at] == 2 and at[1] < 24 else TRUTH[at])
    assert any(
        "west (no checked point in mapped beech)" in note
        for note in hsimap.assess(first, path, zones="zones.gpkg").notes
    )


def test_zones_that_were_not_given_again_are_said_to_be_uncorrected(project):
    assert any("zones=" in note for note in hsimap.assess("result", "sample.gpkg").notes)
    assert not any("zones=" in note for note in hsimap.assess("result", "sample.gpkg", zones="zones.gpkg").notes)


@pytest.mark.parametrize("passed_over", [range(0), range(1, 60, 4)])
def test_the_printed_map_says_how_many_points_went_unanswered_but_not_of_those_never_reached(project, passed_over):
    is_answered = (row < 120 and row not in passed_over for row in range(200))
    path, _ = filled("result", "part.gpkg", answer=lambda *at: TRUTH[at] if next(is_answered) else None)
    measured = hsimap.open_result(hsimap.assess("result", path).save("areas"))
    assert (measured.areas.skipped, measured.areas.unreached) == (len(passed_over), 80)
    statement = " ".join(limit for limit in Content.of(measured).limits if "points" in limit)
    assert re.findall(r"\b(15|80|95)\b", statement) == (["15"] if passed_over else [])


def test_a_measured_map_loses_the_estimates_note_on_suggested_pixels(project):
    fill_in(hsimap.suggest("result", 4).save("more.gpkg"), "class", lambda *at: TRUTH[at])
    labels = join_labels([hsimap.open_labels(source, "scene.tif") for source in (squares(TRUTH), "more.gpkg")])
    hsimap.classify("scene.tif", labels, **FOREST).save("improved")
    assert any("4 suggested" in note for note in hsimap.open_result("improved").notes)
    path, _ = filled("improved", "second.gpkg", answer=lambda *at: TRUTH[at])
    measured = hsimap.open_result(hsimap.assess("improved", path).save("areas"))
    assert not any("4 suggested" in note for note in measured.notes)


def test_the_tables_of_a_map_go_when_another_replaces_it_unless_they_were_edited(project):
    hsimap.assess("result", "sample.gpkg").save("result")
    shutil.copytree("result", "edited")
    Path("edited/areas.csv").write_text("mine")
    for folder in "result", "edited":
        hsimap.classify("scene.tif", squares(TRUTH), "position").save(folder, overwrite=True)
        assert not Path(folder, "assessment.json").exists()
    assert not Path("result/areas.csv").exists()
    assert Path("edited/areas.csv").read_text() == "mine"
