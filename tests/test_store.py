"""A result's folder always agrees with itself, whatever happens to its map, its sample or its inputs."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pyogrio
import pytest
import rasterio
import rasterio.shutil
import shapely
from affine import Affine
from factories import (
    NORTH_UP,
    fields,
    fill_in,
    on_map,
    saved_as_csv,
    squares,
    write_field_polygons,
    write_tiff,
    write_vector,
)
from numpy.testing import assert_array_equal

import hsimap
from hsimap.core.area_units import SHARES
from hsimap.workflows.exporting.content import Content

CUBE, TRUTH = fields(noise=1.5)
FOREST = {"method": "forest", "settings": {"trees": 5}}
HECTARES = 0.09  # of a pixel


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    scene = write_tiff(folder / "scene.tif", CUBE)
    halves = [on_map(shapely.box(left, 0, left + 24, 36)) for left in (0, 24)]
    zones = write_vector(folder / "zones.gpkg", halves, name=["west", "east"])
    result = hsimap.classify(scene, squares(TRUTH), zones=zones, probabilities=True, **FOREST)
    answered_sample(result.save(folder / "result"), folder / "sample.gpkg")
    return folder


@pytest.fixture(autouse=True)
def project(template, tmp_path, run):
    shutil.copytree(template, tmp_path, dirs_exist_ok=True)


def answered_sample(class_map, path, truth=TRUTH):
    fill_in(hsimap.sample(class_map, 120).save(path), "reference", lambda *at: truth[at])
    return path


def record_of(path):
    return json.loads(Path(path).read_bytes())


def edit_map(path, edit, **changes):
    """Save a map anew, as a GIS does."""
    with rasterio.open(path) as file:
        ids = edit(file.read(1))
        profile = file.profile | {"driver": "GTiff", "dtype": ids.dtype, "height": len(ids)} | changes
    with rasterio.open(path, "w", **profile) as file:
        file.write(ids, 1)
    return ids


def assert_folder_agrees(folder):
    """The record, the page, the tables and the printed map all give one accuracy."""
    report = record_of(Path(folder, "report.json"))
    overall = record_of(Path(folder, "assessment.json"))["overall"]
    statement = f"Measured accuracy: {overall:.1%}"
    assert report["accuracy"]["overall"] == report["areas"]["overall"] == overall
    assert report["summary"][0].startswith(statement)
    assert "No probability sample" not in report["methods_paragraph"]
    assert statement in Path(folder, "review.html").read_text("utf-8")
    printed = Content.of(hsimap.open_result(folder))
    figure, span = SHARES.estimate(overall, report["accuracy"]["overall_interval"])
    assert printed.accuracy in Path(folder, "report.html").read_text("utf-8")
    assert f"{figure} of the ground (95% range {span})" in printed.accuracy
    return overall


EDITS = {
    "a class recoded": lambda ids: np.where(ids == 3, 1, ids).astype("u1"),
    "a new class": lambda ids: np.where(np.arange(48) < 5, 9, ids).astype("u1"),
    "pixels swapped, so that no count changes": lambda ids: ids[::-1].copy(),
    "a part erased, and saved as float": lambda ids: np.where(np.arange(48) < 5, 0, ids).astype("f4"),
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_map_is_counted_again_and_has_no_accuracy(run, edit):
    hsimap.assess("result", "sample.gpkg", zones="zones.gpkg").save("result")
    ids = edit_map("result/map.tif", EDITS[edit])
    edited = hsimap.open_result("result")
    assert edited.provenance.is_edited
    assert_array_equal(edited.map, ids)
    assert set(np.unique(ids[ids > 0])) <= {entry.id for entry in edited.classes}
    assert len({entry.colour for entry in edited.classes}) == len(edited.classes)
    for entry in edited.classes:
        assert entry.mapped_ha == pytest.approx(HECTARES * np.sum(ids == entry.id), rel=1e-3)
        assert entry.precision is None
    assert edited.unmapped_share == pytest.approx(np.mean(ids == 0))
    assert edited.accuracy.overall is None
    assert edited.areas is None
    assert edited.probabilities is None
    assert not edited.zones
    assert "not known" in Content.of(edited).accuracy
    assert any("edited" in limit for limit in Content.of(edited).limits)

    assert run("export", "result", "--out", "map.png")[0] == 0
    assert run("export", "result", "--out", "cover.gpkg")[0] == 0
    assert "edited" in pyogrio.read_info("cover.gpkg", layer="cover")["layer_metadata"]["DESCRIPTION"]
    assert run("suggest", "result", "--out", "more.gpkg")[0] == 0
    assert hsimap.open_result(edited.save("copy")).provenance.is_edited


@pytest.mark.parametrize("out", ["result", "areas"])
def test_a_sample_measures_an_edited_map_which_is_never_replaced(run, out):
    ids = edit_map("result/map.tif", EDITS["a class recoded"])
    assert run("assess", "result", "sample.gpkg", "--out", out)[0] == 0
    overall = assert_folder_agrees(out)
    low, high = hsimap.open_result(out).accuracy.overall_interval
    assert low < np.mean(ids == TRUTH) < high
    assert overall != hsimap.assess(hsimap.predict("result", "scene.tif"), "sample.gpkg").overall
    assert "edited" in record_of(f"{out}/report.json")["methods_paragraph"]
    assert (hsimap.open_result(out).confidence == 255).all()
    assert not Path(out, "confidence.tif").exists()
    assert not Path(out, "probabilities.tif").exists()
    assert "never replaces" in run("demo", "--out", "result", "--overwrite")[2]
    assert_array_equal(hsimap.open_result("result").map, ids)


def test_a_class_that_was_painted_in_gets_its_place_in_the_style():
    edit_map("result/map.tif", EDITS["a new class"])
    hsimap.assess("result", "sample.gpkg").save("result")
    assert 'value="9"' in Path("result/map.qml").read_text("utf-8")


@pytest.mark.parametrize("out", ["result", "areas"])
def test_a_class_that_was_renamed_in_the_style_has_that_name_everywhere_and_keeps_its_answers(out):
    write_field_polygons(Path("fields.gpkg"), TRUTH, ["oak", "water", "wheat"])
    hsimap.classify("scene.tif", "fields.gpkg", field="crop", zones="zones.gpkg", **FOREST).save(
        "result", overwrite=True
    )
    answered_sample("result", "named.gpkg", np.array(["", "oak", "water", "wheat"])[TRUTH])
    before = hsimap.assess("result", "named.gpkg")
    style = Path("result/map.qml")
    style.write_text(style.read_text("utf-8").replace('"oak"', '"Forest"'), "utf-8")
    assert not hsimap.open_result("result").provenance.is_edited
    hsimap.assess("result", "named.gpkg").save(out)
    result = hsimap.open_result(out)
    assert result.accuracy.overall == before.overall == hsimap.assess(out, "named.gpkg").overall
    assert result.classes[0].name == result.areas.classes[0].name == result.accuracy.confusion_classes[0] == "Forest"
    assert "Forest" in result.zones[0].mapped_ha


def test_a_map_that_was_only_saved_again_keeps_its_figures():
    before = hsimap.open_result("result")
    edit_map("result/map.tif", lambda ids: ids.astype("f4"), nodata=-9999)
    assert hsimap.open_result("result").accuracy == before.accuracy


@pytest.mark.parametrize("changes", [{}, {"transform": Affine(30, 0, NORTH_UP.c + 5, 0, -30, NORTH_UP.f)}])
def test_a_map_on_another_grid_keeps_nothing_of_its_result(changes):
    ids = edit_map("result/map.tif", lambda ids: ids if changes else ids[:20], **changes)
    result = hsimap.open_result("result")
    assert result.accuracy.overall is None
    assert sum(entry.mapped_pixels for entry in result.classes) == ids.size
    hsimap.assess("result", answered_sample("result", "new.gpkg")).save("result")
    assert_folder_agrees("result")
    assert [path.name for path in Path("result").glob("*.tif")] == ["map.tif"]
    assert "played no part" not in Path("result/review.html").read_text("utf-8")


@pytest.mark.parametrize("out", ["result", "areas"])
def test_after_assess_all_of_a_folder_gives_the_measured_figures(run, out):
    estimate = hsimap.open_result("result").accuracy
    assert run("assess", "result", "sample.gpkg", "--out", out)[0] == 0
    assert assert_folder_agrees(out) != estimate.overall

    # Labels that are no sample measure nothing, so the sample's figures go with its tables.
    hsimap.assess("result", TRUTH).save(out, overwrite=True)
    assert record_of(f"{out}/assessment.json")["overall_interval"] is None
    assert hsimap.open_result("result").accuracy == estimate
    assert "Measured" not in Path(out, "review.html").read_text("utf-8")


def test_a_result_that_was_never_saved_can_be_assessed_saved_and_exported():
    result = hsimap.classify("scene.tif", squares(TRUTH), **FOREST)
    folder = hsimap.assess(result, "sample.gpkg").save("areas")
    assert_folder_agrees(folder)
    assert hsimap.export(folder, "map.pdf").exists()


def test_replacing_a_result_with_the_same_map_leaves_nothing_of_its_assessment():
    before = hsimap.open_result("result")
    hsimap.assess("result", "sample.gpkg", zones="zones.gpkg").save("result")
    again = hsimap.classify("scene.tif", squares(TRUTH), **FOREST)
    assert_array_equal(again.map, before.map)
    again.save("result", overwrite=True)
    assert {path.name for path in Path("result").iterdir()} == record_of("result/report.json")["files"].keys()
    assert not Path("result/areas.csv").exists()
    assert "estimate" in Content.of(hsimap.open_result("result")).accuracy


def test_the_app_leaves_nothing_of_a_sample_that_was_deleted():
    pytest.importorskip("starlette")
    from apps import do, job_done, label_fields

    from hsimap.app.session import Session

    with Session(hsimap.open_cube("scene.tif"), Path("app")) as session:
        label_fields(session)
        do(session, "draw sample", count=9)
        job_done(session)
        sample = session.workspace.contents.sample
        for point, at in zip(sample.ids.tolist(), sample.positions.tolist(), strict=True):
            do(session, "answer point", int(TRUTH[*at]), point=point)
        do(session, "finish")
        job_done(session)
    assert_folder_agrees("app")
    Path("app/sample.gpkg").unlink()
    with Session(hsimap.open_cube("scene.tif"), Path("app")) as session:
        do(session, "finish")
        job_done(session)
    assert not Path("app/areas.csv").exists()
    assert hsimap.open_result("app").areas is None


@pytest.mark.parametrize("cube", ["scene.tif", "another date.tif"])
@pytest.mark.parametrize("method", ["context", "forest"])
def test_a_sample_that_trained_the_model_cannot_assess_its_predicted_map(run, method, cube):
    write_tiff(Path("another date.tif"), fields(noise=1.5, seed=5)[0])
    assert run("classify", "scene.tif", "sample.gpkg", "--method", method, "--out", "trained")[0] == 0
    assert run("predict", "trained/model.hsimap", cube, "--out", "predicted")[0] == 0
    for folder in "trained", "predicted":
        status, _, errors = run("assess", folder, "sample.gpkg")
        assert status == 2
        assert "are training labels too" in errors


def test_a_predicted_map_of_the_models_own_scene_is_known_to_be_independent_of_a_sample():
    other = hsimap.classify("scene.tif", squares(TRUTH, 2), "svm")
    found = hsimap.assess(hsimap.predict(other, "scene.tif").save("predicted"), "sample.gpkg")
    assert found.overall == hsimap.assess(other, "sample.gpkg").overall
    assert not any("hold only if" in note for note in found.notes)


@pytest.mark.parametrize("opened", [False, True])
def test_a_sample_as_test_labels_gives_all_that_assess_gives(opened):
    test = hsimap.open_labels("sample.gpkg", "scene.tif") if opened else "sample.gpkg"
    options = {"zones": "zones.gpkg", "merge": {"both": ["1", "2"]}, "seed": 1, **FOREST}
    result = hsimap.classify("scene.tif", squares(TRUTH, 4), test=test, **options)
    found = hsimap.assess(hsimap.classify("scene.tif", squares(TRUTH, 4), **options), "sample.gpkg", zones="zones.gpkg")
    assert result.accuracy.overall_interval == found.overall_interval
    assert result.areas.classes == found.classes
    assert result.areas.zones == found.zones
    assert result.accuracy.position_only is not None
    assert_folder_agrees(result.save("tested"))


def test_a_sample_in_another_format_keeps_its_weights_as_test_labels():
    labels = hsimap.open_labels(saved_as_csv(Path("sample.gpkg")), "scene.tif", crs="EPSG:32633")
    for seed in 0, 1:  # the map that it was drawn on, and a later one
        result = hsimap.classify("scene.tif", squares(TRUTH), test=labels, seed=seed, **FOREST)
        assert result.accuracy.overall == pytest.approx(hsimap.assess(result, "sample.gpkg").overall, abs=1e-3)


@pytest.mark.parametrize(("name", "out"), [("cover.tif", "areas"), ("map.tif", "."), ("result/cleaned.tif", "areas")])
@pytest.mark.parametrize("first_id", [1, 0, -5])
def test_another_tools_raster_gets_a_report_and_a_printed_map(run, name, out, first_id):
    ids = hsimap.open_result("result").map.astype("i2") - 1 + first_id
    content = write_tiff(Path(name), ids, nodata=-9999).read_bytes()
    answered_sample(name, "theirs.gpkg", TRUTH.astype(int) - 1 + first_id)
    status, printed, _ = run("assess", name, "theirs.gpkg", "--zones", "zones.gpkg", "--out", out)
    assert status == 0
    assert "report.html" in printed
    assert_folder_agrees(out)
    result = hsimap.open_result(out)
    assert result.provenance.made_by == "another tool"
    assert [entry.mapped_pixels for entry in result.classes] == np.unique(ids, return_counts=True)[1].tolist()
    assert [entry.precision for entry in result.classes] == pytest.approx(
        [entry.users_accuracy for entry in result.areas.classes]
    )
    assert all(entry.figures for entry in Content.of(result).legend.rows if entry.symbol != "#ffffff")
    for source, file in (out, "map.pdf"), (out, "cover.gpkg"), (name, "plain.png"):
        assert run("export", source, "--out", file)[0] == 0
    assert run("assess", name, "theirs.gpkg", "--out", out, "--overwrite")[0] == 0
    if name == "map.tif":
        assert "never replaces" in run("demo", "--out", out, "--overwrite")[2]
    assert Path(name).read_bytes() == content


def test_a_batch_maps_a_cube_again_when_the_source_of_its_vrt_is_replaced(run):
    Path("tiles").mkdir()
    write_tiff(Path("tiles/source.tif"), CUBE)
    rasterio.shutil.copy("tiles/source.tif", "tiles/inner.vrt", driver="VRT")
    Path("a.vrt").write_text(Path("tiles/inner.vrt").read_text().replace("source.tif", "tiles/inner.vrt"))
    command = "predict", "result", "a.vrt", "scene.tif", "--out", "maps"
    assert "2 mapped" in run(*command)[1]
    assert "2 finished before" in run(*command)[1]
    before = hsimap.open_result("maps/a").map
    write_tiff(Path("tiles/source.tif"), CUBE[::-1])
    assert "1 mapped, 1 finished before" in run(*command)[1]
    assert_array_equal(hsimap.open_result("maps/a").map, before[::-1])


def test_a_batch_of_plots_with_zones_says_each_kind_of_note_once(run):
    plots = []
    for index in range(6):
        left = 7 * index
        transform = Affine(30, 0, NORTH_UP.c + 30 * left, 0, -30, NORTH_UP.f + 30 * (index + 1))
        plots.append(write_tiff(Path(f"plot{index}.tif"), CUBE[:20, left : left + 12], transform))
    status, _, errors = run("predict", "result", *plots, "--zones", "zones.gpkg", "--out", "maps")
    assert status == 0
    kinds = [re.sub(r"plot\d\.tif|[\d.,%]+|west|east", "", line)[:50] for line in errors.splitlines()]
    assert len(kinds) == len(set(kinds))
    assert errors.count("lie in no zone") == 1
    assert all("lie in no zone" in " ".join(hsimap.open_result(f"maps/{plot.stem}").notes) for plot in plots)


def test_a_python_caller_is_given_pythons_keyword(run):
    with pytest.raises(hsimap.InputError, match="min_area=") as refusal:
        hsimap.classify(CUBE, squares(TRUTH), min_area="0.5ha")
    assert "--" not in str(refusal.value)
    assert "--min-area" in refusal.value.message.words_for("terminal")


def test_the_changelog_has_the_upgrade_steps_for_0_1_tables_and_comparisons():
    release = (Path(__file__).parents[1] / "CHANGELOG.md").read_text("utf-8").partition("## 0.2.0")[2]
    steps = release.partition("## 0.1.0")[0].splitlines()
    assert any("areas.csv" in step and "area_ha_cautious_" in step for step in steps)
    assert any("`compare`" in step and "0.1" in step and "--overwrite" in step for step in steps)


def test_a_map_that_was_assigned_another_crs_has_its_hectares_counted_again(tmp_path):
    cube, truth = fields()
    saved = hsimap.classify(write_tiff(tmp_path / "utm.tif", cube), squares(truth), "position").save(tmp_path / "moved")
    before = sum(entry.mapped_ha for entry in hsimap.open_result(saved).classes)
    with rasterio.open(saved / "map.tif", "r+", IGNORE_COG_LAYOUT_BREAK="YES") as raster:
        raster.crs = "EPSG:3857"  # whose metres are far shorter on the ground at this latitude
    assert sum(entry.mapped_ha for entry in hsimap.open_result(saved).classes) < 0.6 * before
