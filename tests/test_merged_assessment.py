"""Assessing a map in coarser classes than its sample was drawn in."""

import json
from pathlib import Path

import numpy as np
import pytest
import shapely
from factories import NORTH_UP, UTM, fields, fill_in, on_map, squares, write_tiff, write_vector
from rasterio.crs import CRS

import hsimap
from hsimap.core.grid import Grid
from hsimap.core.labels import make_legend
from hsimap.io.maps.map_files import write_map

#: 100 pixels of 0.09 ha in each row: 6 rows of oak, 1 of beech and 3 of grass.
MAP = np.repeat([1, 2, 3], [600, 100, 300]).reshape(10, 100).astype("u1")
#: What the ten points of each stratum are answered with.
ANSWERS = {1: ["oak"] * 7 + ["2"] * 2 + ["grass"], 2: ["Trees"] * 5 + ["grass"] * 5, 3: ["grass"] * 8 + ["larch"] * 2}
TREES = "oak,beech,larch=trees"


@pytest.fixture
def by_hand(run):
    Path("theirs").mkdir()
    grid = Grid(*MAP.shape, NORTH_UP, CRS.from_string(UTM))
    write_map(Path("theirs/map.tif"), MAP, grid, make_legend([1, 2, 3], ["oak", "beech", "grass"]))
    answers = {stratum: list(names) for stratum, names in ANSWERS.items()}
    drawn = hsimap.sample("theirs/map.tif", 30).save("sample.gpkg")
    fill_in(drawn, "reference", lambda *at: answers[MAP[at]].pop())


def test_the_points_keep_the_weights_of_the_fine_strata(by_hand):
    """Trees cover 0.6 × 9/10 + 0.1 × 5/10 + 0.3 × 2/10. That is 0.65, where pooled strata would give 0.55."""
    write_vector("all.gpkg", [on_map(shapely.box(0, 0, 100, 10))], name=["all"])
    found = hsimap.assess("theirs/map.tif", "sample.gpkg", merge=TREES, zones="all.gpkg")
    trees, grass = found.classes
    assert [(entry.id, entry.name) for entry in found.classes] == [(1, "trees"), (3, "grass")]
    assert found.confusion == ((14, 2), (6, 8))
    assert found.overall == pytest.approx(0.59 + 0.24)
    assert (trees.mapped_ha, trees.area_ha, grass.area_ha) == pytest.approx((63, 0.65 * 90, 0.35 * 90))
    assert (trees.users_accuracy, trees.producers_accuracy) == pytest.approx((0.59 / 0.7, 0.59 / 0.65))
    variance = (0.6**2 * 0.9 * 0.1 + 0.1**2 * 0.5 * 0.5 + 0.3**2 * 0.2 * 0.8) / 9
    assert trees.area_ha_standard_error == pytest.approx(90 * variance**0.5)
    assert found.zones[0].area_ha == pytest.approx({"trees": 58.5, "grass": 31.5})
    assert not any("nowhere" in note for note in found.notes)


def test_another_tools_map_is_saved_merged_but_never_over_itself(by_hand, run):
    command = "assess", "theirs/map.tif", "sample.gpkg", "--merge", TREES, "--overwrite", "--out"
    assert run(*command, "theirs")[0] == 2
    assert not Path("theirs/report.json").exists()
    assert run(*command, "merged")[0] == 0
    merged = hsimap.open_result("merged")
    assert np.array_equal(merged.map, np.where(MAP == 2, 1, MAP))
    assert [entry.name for entry in merged.classes] == ["trees", "grass"]
    assert hsimap.assess("merged", "sample.gpkg", merge=TREES).overall == pytest.approx(0.83)


def test_a_merged_class_of_another_cover_gets_that_covers_colour(by_hand):
    fine = hsimap.open_result("theirs/map.tif")
    hsimap.assess("theirs/map.tif", "sample.gpkg", merge="oak,beech=water").save("merged")
    water, grass = hsimap.open_result("merged").legend
    assert water.rgb[2] > max(water.rgb[:2])
    assert grass.colour == fine.classes[2].colour


@pytest.mark.parametrize(("merge", "named"), [("oak,birch=trees", "birch"), ("trees", "trees")])
def test_a_fault_in_the_merge_is_named(by_hand, merge, named):
    with pytest.raises(hsimap.InputError, match=named):
        hsimap.assess("theirs/map.tif", "sample.gpkg", merge=merge)


def test_a_result_that_its_sample_trained_is_merged_whole(run):
    cube, truth = fields(noise=3)
    scene = write_tiff(Path("scene.tif"), cube)
    zones = write_vector("zones.gpkg", [on_map(shapely.box(0, 0, 24, 36))], name=["west"])
    first = hsimap.classify(scene, squares(truth), "position")
    fill_in(hsimap.sample(first, 60).save("sample.gpkg"), "reference", lambda *at: truth[at])
    fine = hsimap.classify(scene, squares(truth), "position", sample="sample.gpkg", zones=zones, probabilities=True)
    fine.save("fine")
    before = Path("fine/report.json").read_bytes()

    command = "assess", "fine", "sample.gpkg", "--merge", "1,2=both", "--json", "--overwrite", "--out"
    assert "unmerged" in run(*command, "fine")[2]
    with pytest.raises(hsimap.OutputError):
        hsimap.assess(fine, "sample.gpkg", merge="1,2=both").save("fine", overwrite=True)
    assert Path("fine/report.json").read_bytes() == before

    found = json.loads(run(*command, "coarse")[1])
    shares = np.array(fine.areas.confusion_shares)
    assert found["held_out"] == 60
    assert found["overall"] == pytest.approx(shares[:2, :2].sum() + shares[2, 2])
    assert found["before_sample"] > fine.areas.before_sample
    coarse = hsimap.open_result("coarse")
    assert np.array_equal(coarse.map, np.where(fine.map == 2, 1, fine.map))
    assert np.array_equal(coarse.probabilities[..., 1], fine.probabilities[..., 2])
    assert coarse.merged == {"both": ["1", "2"]}
    assert coarse.classes[0].mapped_ha == pytest.approx(coarse.areas.classes[0].mapped_ha)
    assert coarse.zones[0].mapped_pixels["both"] == np.sum(fine.map[:, :24] < 3)
    assert hsimap.assess("coarse", "sample.gpkg").overall == pytest.approx(found["overall"])
    assert any("too low" in note for note in coarse.notes)
    hsimap.assess("fine", "sample.gpkg", merge="1=renamed").save("renamed")
    assert not any("too low" in note for note in hsimap.open_result("renamed").notes)
    assert run("export", "coarse", "--out", "polygons.gpkg")[0] == 0
    with pytest.raises(hsimap.InputError, match="both"):
        hsimap.assess("coarse", "sample.gpkg", merge="2,3=other")
