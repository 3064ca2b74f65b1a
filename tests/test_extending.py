"""Adding points to a sample, and sizing a sample for zones."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyogrio
import pytest
import shapely
from factories import fields, fill_in, on_map, saved_as_csv, squares, write_tiff, write_vector
from rasterio.warp import transform

import hsimap
from hsimap.areas.estimators import estimate_in_zone
from hsimap.areas.extending import allocate_further, open_earlier_sample
from hsimap.areas.strata import open_strata
from hsimap.io.outputs.point_layer import layer_about

RELEASE = Path(__file__).parent / "stored/releases/0.1.0"
MAP = np.tile(np.repeat(np.uint8([1, 2, 7]), [70, 24, 6]), (80, 1))
LATER = np.tile(np.repeat(np.uint8([1, 2, 7]), [40, 30, 30]), (80, 1))
# Like QGIS, this is another process, since SQLite's locks do not hold between two copies of it in one.
GIS = """
import sqlite3
database = sqlite3.connect("sample.gpkg", isolation_level=None)
for name in "ST_IsEmpty", "ST_MinX", "ST_MaxX", "ST_MinY", "ST_MaxY":
    database.create_function(name, 1, lambda _: 0)
database.execute("PRAGMA journal_mode = WAL")
database.execute("UPDATE sample SET reference = '2'")
print("saved", flush=True)
input()
database.execute("UPDATE sample SET reference = '1' WHERE fid = 101")
database.close()
"""


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("made")
    write_tiff(folder / "later.tif", LATER)
    hsimap.sample(write_tiff(folder / "map.tif", MAP), 100).save(folder / "sample.gpkg")
    return folder


@pytest.fixture(autouse=True)
def project(made, tmp_path, monkeypatch):
    shutil.copytree(made, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def answer(path="sample.gpkg"):
    return fill_in(path, "reference", lambda row, column: LATER[row, column])


def connect(path="sample.gpkg"):
    database = sqlite3.connect(path, isolation_level=None)
    for name in "ST_IsEmpty", "ST_MinX", "ST_MaxX", "ST_MinY", "ST_MaxY":  # named by its index's triggers
        database.create_function(name, 1, lambda _: 0)
    return closing(database)


def sql(statement, path="sample.gpkg"):
    with connect(path) as database:
        return database.execute(statement).fetchall()


def rows(path="sample.gpkg"):
    return sql("SELECT * FROM sample ORDER BY fid", path)


def write_zones(**boxes):
    return write_vector("zones.gpkg", [on_map(shapely.box(*box)) for box in boxes.values()], name=list(boxes))


@pytest.mark.parametrize("class_map", ["map.tif", "later.tif"])
@pytest.mark.parametrize("out", ["sample.gpkg", "larger.gpkg"])
def test_all_that_the_file_held_stays_and_new_points_follow_in_the_original_strata(run, class_map, out):
    answer()
    sql("ALTER TABLE sample ADD COLUMN remark TEXT")
    sql("UPDATE sample SET reference = NULL, new_class = 'reed', remark = 'wet' WHERE fid = 3")
    write_vector("sample.gpkg", [shapely.Point(1, 2)], layer="camps", name=["north"])
    before = rows()
    status, printed, _ = run("sample", class_map, "--extend", "sample.gpkg", "--count", 300, "--out", out)
    assert status == 0
    assert "200 of them new" in printed

    after = rows(out)
    assert after[:100] == before
    assert out == "sample.gpkg" or rows() == before
    assert sql("SELECT name FROM camps", out) == [("north",)]
    assert len({row[1] for row in after}) == 300
    counts = sql("SELECT count(*), count(DISTINCT weight) FROM sample GROUP BY stratum", out)
    assert counts == [(count, 1) for count in hsimap.sample("map.tif", 300).points.values()]
    new_strata = [row[3] for row in after[100:]]
    assert new_strata != sorted(new_strata)
    assert pyogrio.read_info(out, layer="sample")["features"] == 300
    assert len(pyogrio.raw.read(out, layer="sample", bbox=on_map(shapely.box(0, 0, 100, 80)).bounds)[2]) == 300

    assessment = hsimap.assess("map.tif", out, layer="sample")
    assert (assessment.answered, assessment.empty) == (100, 200)
    assert layer_about(Path(out), "sample")["points"] == 300
    assert not any("missing" in note for note in assessment.notes)


def test_every_pixel_of_a_stratum_is_equally_likely_and_new_points_do_not_follow_old_ones():
    small = np.tile(np.repeat(np.uint8([1, 2]), [15, 5]), (10, 1))
    hsimap.sample(small, 20).save("small.gpkg")
    earlier = open_earlier_sample("small.gpkg", open_strata(small, None))
    runs = 600
    hits = np.zeros(small.shape)
    neighbours = 0
    for seed in range(runs):
        first = replace(earlier, positions=hsimap.sample(small, 20, seed=seed).positions)
        new = first.draw_more(np.array([10, 10]), seed)
        np.add.at(hits, tuple(np.vstack([first.positions, new]).T), 1)
        old_ranks = np.flatnonzero(np.isin(np.flatnonzero(small == 1), first.positions @ (20, 1)))
        new_ranks = np.flatnonzero(np.isin(np.flatnonzero(small == 1), new @ (20, 1)))
        neighbours += np.isin(new_ranks, old_ranks + 1).sum()
    for stratum, chance in (1, 20 / 150), (2, 20 / 50):
        scores = (hits[small == stratum] - runs * chance) / np.sqrt(runs * chance * (1 - chance))
        assert np.abs(scores).max() < 4
        assert 0.7 < scores.std() < 1.3
    assert neighbours / runs == pytest.approx(10 * 10 / 150, rel=0.2)


def test_no_stratum_loses_a_point():
    strata = open_strata("map.tif", None)
    assert allocate_further(strata, np.array([10, 10, 80]), 110).tolist() == [5, 5, 0]


def test_a_sample_can_be_extended_until_it_has_every_pixel():
    for count in 101, 4000, 9000:
        hsimap.sample("later.tif", count, extend="sample.gpkg").save("sample.gpkg")
    assert len(set(answer())) == len(rows()) == MAP.size
    with pytest.raises(hsimap.InputError, match="every pixel"):
        hsimap.sample("map.tif", 9000, extend="sample.gpkg")


@pytest.mark.parametrize("out", ["sample.gpkg", "larger.gpkg"])
@pytest.mark.parametrize("has_crashed", [False, True])
def test_edits_that_a_gis_keeps_in_a_wal_file_are_kept(out, has_crashed):
    with subprocess.Popen([sys.executable, "-c", GIS], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as gis:
        gis.stdout.readline()
        if has_crashed:
            gis.kill()
            gis.wait()
        assert Path("sample.gpkg-wal").stat().st_size
        hsimap.sample("map.tif", 150, extend="sample.gpkg").save(out)
        assert hsimap.assess("map.tif", out).answered == 100
        if not has_crashed:
            gis.communicate(b"\n")
    is_edited_further = out == "sample.gpkg" and not has_crashed
    assert sql("SELECT count(*), count(reference) FROM sample", out) == [(150, 100 + is_edited_further)]
    assert sql("PRAGMA integrity_check", out) == [("ok",)]


def test_a_failure_changes_nothing():
    answer()
    sql("CREATE TRIGGER full AFTER INSERT ON sample WHEN new.fid = 140 BEGIN SELECT RAISE(FAIL, 'disk full'); END")
    before = Path("sample.gpkg").read_bytes()
    for out in "sample.gpkg", "larger.gpkg":
        with pytest.raises(hsimap.OutputError, match="disk full"):
            hsimap.sample("map.tif", 150, extend="sample.gpkg").save(out)
    assert Path("sample.gpkg").read_bytes() == before
    assert sorted(path.name for path in Path().glob("*.gpkg*")) == ["sample.gpkg"]


def test_the_same_points_are_not_added_twice():
    larger = hsimap.sample("map.tif", 150, extend="sample.gpkg")
    larger.save("sample.gpkg")
    with pytest.raises(hsimap.InputError, match="Draw them again"):
        larger.save("sample.gpkg")
    assert len(rows()) == 150


def test_another_file_is_replaced_only_with_overwrite_and_never_if_it_has_answers():
    larger = hsimap.sample("map.tif", 150, extend="sample.gpkg")
    larger.save("larger.gpkg")
    with pytest.raises(hsimap.OutputError, match="overwrite"):
        larger.save("larger.gpkg")
    answer()
    larger.save("larger.gpkg", overwrite=True)
    with pytest.raises(hsimap.OutputError, match="filled in"):
        larger.save("larger.gpkg", overwrite=True)


def test_a_layer_that_a_script_saved_again_in_another_crs_is_extended():
    answer()
    layer, _, shapes, columns = pyogrio.raw.read("sample.gpkg", layer="sample")
    in_degrees = shapely.points(
        *transform(layer["crs"], "EPSG:4326", *shapely.get_coordinates(shapely.from_wkb(shapes)).T)
    )
    pyogrio.raw.write(
        "sample.gpkg", shapely.to_wkb(in_degrees), columns, layer["fields"], crs="EPSG:4326", geometry_type="Point"
    )
    hsimap.sample("later.tif", 150, extend="sample.gpkg").save("sample.gpkg")
    assert hsimap.assess("later.tif", "sample.gpkg").empty == 50
    assert layer_about(Path("sample.gpkg"), "sample")["points"] == 150


def test_deleted_rows_stay_known_as_missing():
    answer()
    sql("DELETE FROM sample WHERE fid > 90")
    larger = hsimap.sample("map.tif", 150, extend="sample.gpkg")
    larger.save("sample.gpkg")
    assert len(rows()) == 150
    assert any("10 of the 100" in note for note in larger.notes)
    assert any("10 of the 160" in note for note in hsimap.assess("map.tif", "sample.gpkg").notes)


def test_a_margin_uses_the_accuracy_of_the_later_map():
    cube, truth = fields()
    hsimap.sample(np.roll(truth, 3, axis=1), 100).save("first.gpkg")
    result = hsimap.classify(cube, squares(truth), "position")
    good = replace(result, accuracy=replace(result.accuracy, overall_interval=(0.85, 0.95)))
    for_good = hsimap.sample(good, margin=4, extend="first.gpkg").added
    for_unknown = hsimap.sample(truth, margin=4, extend="first.gpkg").added
    assert 0 < for_good < 0.7 * for_unknown


def test_a_sample_remembers_its_area_and_refuses_another():
    north = write_vector("north area.gpkg", [on_map(shapely.box(0, 0, 100, 40))])
    south = write_vector("south area.gpkg", [on_map(shapely.box(0, 40, 100, 80))])
    hsimap.sample("map.tif", 100, area=north).save("north.gpkg")
    for area in None, north:
        assert hsimap.sample("later.tif", 300, extend="north.gpkg", area=area).positions[:, 0].max() < 40
    for file in "north.gpkg", "sample.gpkg":
        with pytest.raises(hsimap.InputError, match="this area"):
            hsimap.sample("map.tif", 300, extend=file, area=south)


def test_a_sample_of_format_1_is_extended_only_on_its_own_map_and_then_stores_its_strata():
    shutil.copy(RELEASE / "sample.gpkg", "old.gpkg")
    shutil.copytree(RELEASE / "result", "result")
    later = hsimap.open_result("result").map.copy()
    later[:5] = 1
    write_tiff("changed.tif", later)
    with pytest.raises(hsimap.InputError, match="stores no copy"):
        hsimap.sample("changed.tif", 150, extend="old.gpkg")
    before = rows("old.gpkg")
    hsimap.sample("result", 150, extend="old.gpkg").save("old.gpkg")
    hsimap.sample("changed.tif", 200, extend="old.gpkg").save("old.gpkg")
    assert rows("old.gpkg")[:90] == before
    assert sql("SELECT count(DISTINCT weight) FROM sample", "old.gpkg") == [(3,)]
    assessment = hsimap.assess("result", "old.gpkg")
    assert assessment.answered + assessment.empty == 200


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("map.tif --extend sample.gpkg --count 100", "new total"),
        ("map.tif --extend sample.gpkg --margin 20", "takes only"),
        ("map.tif --extend sample.gpkg", "either"),
        ("map.tif --extend sample.csv --count 200", "no sample"),
        ("map.tif --extend zones.gpkg --count 200", "no sample"),
        ("map.tif --extend none.gpkg --count 200", "does not exist"),
        ("half.tif --extend sample.gpkg --count 200", "same grid"),
        ("map.tif --extend moved.gpkg --count 200", "moved"),
        ("map.tif --zones zones.gpkg", "larger zones"),
        ("map.tif --count 100 --zone-field name", "--zones"),
    ],
)
def test_what_cannot_be_done_is_refused(run, arguments, cause):
    saved_as_csv("sample.gpkg")
    write_zones(sliver=(0, 0, 2, 2))
    write_tiff("half.tif", MAP[:40])
    shutil.copy("sample.gpkg", "moved.gpkg")
    sql("UPDATE sample SET geom = (SELECT geom FROM sample WHERE stratum = 7) WHERE stratum = 2", "moved.gpkg")
    status, _, errors = run("sample", *arguments.split(), "--out", "out.gpkg")
    assert status != 0
    assert cause in errors
    assert not Path("out.gpkg").exists()


def test_a_sample_for_zones_serves_them_all_19_times_in_20_and_is_no_larger_than_that_takes():
    boxes = {"west": (0, 0, 50, 80), "corner": (62, 0, 100, 12), "south": (50, 60, 100, 80)}
    count = len(hsimap.sample("map.tif", zones=write_zones(**boxes)).positions)
    strata = open_strata("map.tif", None)
    rng = np.random.default_rng(0)

    def share_served(count):
        points = allocate_further(strata, np.zeros(3, int), count)
        served = np.ones(4000, bool)
        for left, top, right, bottom in boxes.values():
            in_zone = np.bincount(strata.image[top:bottom, left:right].ravel(), minlength=4)[1:]
            inside = rng.hypergeometric(in_zone, strata.pixels - in_zone, points, (4000, 3)).T[..., None]
            served &= np.isfinite(estimate_in_zone(inside, inside + 1, in_zone / in_zone.sum(), in_zone).value[:, 0])
        return served.mean()

    assert share_served(count) > 0.94
    assert share_served(int(0.9 * count)) < 0.94


def test_a_zone_needs_points_in_a_class_that_is_rare_in_the_sample_but_not_in_the_zone():
    classes = np.ones((100, 100), np.uint8)
    classes[:, 99] = 2
    classes[:4, 90:] = 3
    write_tiff("rare.tif", classes)
    drawn = hsimap.sample("rare.tif", zones=write_zones(corner=(90, 0, 100, 5)), count=100)
    misses_its_nine_pixels = (1 - drawn.points["1"] / np.sum(classes == 1)) ** 9
    assert misses_its_nine_pixels == pytest.approx(0.05, abs=0.002)


def test_notes_name_the_zone_that_sets_the_count_and_the_slivers_and_a_larger_count_wins(run):
    zones = write_zones(large=(0, 0, 60, 80), small=(60, 0, 70, 80), sliver=(70, 0, 72, 5), away=(200, 0, 300, 80))
    drawn = hsimap.sample("map.tif", 100, zones=zones)
    assert any(f"{len(drawn.positions)} points" in note and "small" in note for note in drawn.notes)
    assert any("not sized" in note and "sliver" in note and "away" not in note for note in drawn.notes)
    assert len(hsimap.sample("map.tif", 900, zones=zones).positions) == 900

    options = "--zones", zones, "--zone-field", "name", "--extend", "sample.gpkg", "--out", "sample.gpkg"
    assert run("sample", "later.tif", *options)[0] == 0
    assert len(answer()) >= len(drawn.positions)
    assessed = hsimap.assess("later.tif", "sample.gpkg", zones=zones).zones
    assert [zone.name for zone in assessed if zone.area_ha] == ["large", "small"]


def test_a_zone_whose_points_could_not_be_told_gets_more():
    zones = write_zones(north=(0, 0, 100, 40), south=(0, 40, 100, 80))
    with pytest.raises(hsimap.InputError, match="takes only"):
        hsimap.sample("map.tif", zones=zones, extend="sample.gpkg")
    fill_in("sample.gpkg", "reference", lambda row, _: "?" if row < 40 else 1)
    assert hsimap.sample("map.tif", zones=zones, extend="sample.gpkg").added > 40
