"""Whole folders that earlier releases wrote still open, export, and can be assessed and suggested from.

Under tests/stored/releases, each release classified `fields(24, 24, bands=8)` with a small forest, drew a sample, and
assessed it into ``areas``. The answers are the scene's truth. Each also mapped two cubes into ``maps``, of which one is
kept. 0.2.0 saved its measured result again as ``measured``, and finished a map in the app. 0.3.0 has ``trained``,
whose default method learned from the sample. tests/stored/3 is such a result in format 3, assessed in its own folder,
beside one that its sample trained. tests/stored/5 has a map of change of that scene, and a result of three plots, each
without its page.
"""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from affine import Affine
from factories import fields
from numpy.testing import assert_array_equal

import hsimap
from hsimap.core.grid import Grid
from hsimap.core.labels import make_legend
from hsimap.io.maps.map_files import write_map
from hsimap.io.outputs.digests import write_record

STORED = Path(__file__).parent / "stored"
RELEASES = ["0.1.0", "0.2.0", "0.3.0"]
FOLDERS = {release: STORED / "releases" / release for release in RELEASES} | {"3": STORED / "3"}
RESULTS = [
    ("0.1.0", "result"),
    ("0.1.0", "maps/scene"),
    ("0.2.0", "result"),
    ("0.2.0", "maps/scene"),
    ("0.2.0", "measured"),
    ("0.2.0", "app"),
    ("3", "result"),
    ("0.3.0", "result"),
    ("0.3.0", "maps/scene"),
]


@pytest.fixture
def project(release, tmp_path, run):
    shutil.copytree(FOLDERS[release], tmp_path, dirs_exist_ok=True, copy_function=shutil.copyfile)


def record_of(path):
    return json.loads(Path(path).read_bytes())


def words_of(page):
    return re.sub(r'"data:[^"]*"', "", Path(page).read_text("utf-8"))


@pytest.mark.parametrize(("release", "folder"), RESULTS)
def test_a_stored_result_opens_whole_and_serves_every_command(project, run, folder):
    stored = record_of(f"{folder}/report.json")
    result = hsimap.open_result(folder)
    assert not result.provenance.is_edited
    assert result.inputs.items() >= stored["inputs"].items()
    assert set(stored["notes"]) <= {note.words_for("terminal") for note in result.notes}
    assert [entry.mapped_ha for entry in result.classes] == [entry["mapped_ha"] for entry in stored["classes"]]
    assert result.accuracy.overall == stored["accuracy"]["overall"] or folder == "app"
    assert result.confidence[result.map > 0].max() <= 100
    assert len(result.classifier.legend) == 3

    sample = "app/sample.gpkg" if folder == "app" else "sample.gpkg"
    assert run("export", folder, "--out", "cover.gpkg")[0] == 0
    assert run("suggest", folder, "--count", "3", "--out", "more.gpkg")[0] == 0
    assert run("assess", folder, sample, "--out", "again")[0] == 0
    assert run("assess", folder, sample, "--out", folder, "--overwrite")[0] == 0
    for assessed in "again", folder:
        again = hsimap.open_result(assessed)
        assert again.accuracy.is_measured
        assert_array_equal(again.map, result.map)
        assert_array_equal(again.confidence, result.confidence)
        assert 'id="picture-image"' in words_of(f"{assessed}/report.html")
        assert "field data" not in words_of(f"{assessed}/report.html")
    assert run("demo", "--out", folder)[2].endswith("Add --overwrite, or choose another --out.\n")  # all is still ours


@pytest.mark.parametrize(
    ("release", "folder", "tables"),
    [
        ("0.2.0", "areas", "areas"),
        ("0.2.0", "measured", "areas"),
        ("0.2.0", "app", "app"),
        ("3", "result", "result"),
        ("0.3.0", "areas", "areas"),
        ("0.3.0", "trained", "trained"),
    ],
)
def test_a_stored_assessment_still_measures_its_result(project, folder, tables):
    stored = record_of(f"{tables}/assessment.json")
    for result in hsimap.open_result(folder), hsimap.open_result(hsimap.open_result(folder).save("copy")):
        assert result.accuracy.overall_interval == tuple(stored["overall_interval"])
        assert [entry.area_ha for entry in result.areas.classes] == [entry["area_ha"] for entry in stored["classes"]]
        assert np.array_equal(result.areas.confusion, stored["confusion"])
        assert [zone.name for zone in result.areas.zones] == [zone["name"] for zone in stored["zones"]]
    assert hsimap.export(folder, "map.pdf").exists()


@pytest.mark.parametrize("release", RELEASES)
def test_a_stored_result_knows_its_training_pixels_and_an_edit(project):
    labels = hsimap.open_labels("field data/labels.csv", "field data/scene.tif", "crop", crs="EPSG:32633")
    result = hsimap.open_result("result")
    assert_array_equal(result.provenance.training_pixels, labels.positions[1:])  # the first lies on nodata
    write_map(Path("result/map.tif"), result.map.clip(max=2), result.grid, result.legend)
    edited = hsimap.open_result("result")
    assert edited.accuracy.overall is None
    assert edited.classes[2].mapped_pixels == 0
    assert not any("guessing" in note for note in edited.notes)


@pytest.mark.parametrize("release", ["0.2.0"])
def test_the_folder_of_an_assessment_of_0_2_is_refused_once_its_map_has_changed(project):
    result = hsimap.open_result("result")
    write_map(Path("result/map.tif"), result.map.clip(max=2), result.grid, result.legend)
    with pytest.raises(hsimap.InputError, match="has changed"):
        hsimap.open_result("areas")


@pytest.mark.parametrize("release", ["0.2.0"])
def test_the_app_opens_a_folder_of_0_2_and_finishes_it_again(project):
    pytest.importorskip("starlette")
    from apps import do, job_done

    from hsimap.app.session import Session

    before = hsimap.open_result("app")
    with Session(hsimap.open_cube("field data/scene.tif"), Path("app")) as session:
        do(session, "finish")
        job_done(session)
    assert record_of("app/report.json")["format_version"] == 3
    assert hsimap.open_result("app").areas.answered == before.areas.answered


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_a_batch_that_an_earlier_release_began_is_mapped_again(project, run):
    """A fingerprint has the file's date, which a checkout does not keep. So the stored job is given today's."""
    command = "predict", "result/model.hsimap", "field data/scene.tif", "field data/next.tif", "--out"
    assert run(*command, "today")[0] == 0
    record = record_of("maps/scene/report.json") | {"job": record_of("today/scene/report.json")["job"]}
    digests = record.pop("files", None)
    if digests:
        write_record(Path("maps/scene/report.json"), json.dumps(record))
    else:
        Path("maps/scene/report.json").write_text(json.dumps(record))
    assert "2 mapped" in run(*command, "maps")[1]
    assert "2 finished before" in run(*command, "maps")[1]


def test_a_stored_map_of_change_opens_whole(tmp_path):
    result = hsimap.open_result(STORED / "5" / "change")
    earlier = fields(24, 24)[1]
    later = earlier.copy()
    later[1:4, 1:5] = 2
    later[1:4, 19:22] = 3
    assert not result.provenance.is_edited
    assert_array_equal(result.change.earlier, earlier)
    assert_array_equal(result.change.later, later)
    assert_array_equal(result.changed, earlier != later)
    assert (result.change.magnitude[result.changed] > result.change.threshold).all()
    hectares = {row.name: row.hectares for row in result.change.table}
    assert hectares == {"maize": 24.84, "maize to water": 1.08, "water": 12.15, "water to wheat": 0.81, "wheat": 12.96}
    assert hectares == {entry.name: entry.mapped_ha for entry in result.classes}
    assert 'id="picture-later-image"' in words_of(result.save(tmp_path) / "report.html")


def test_a_stored_result_of_plots_opens_whole(tmp_path):
    result = hsimap.open_result(STORED / "5" / "plots")
    plots = sorted(result.grid.plots, key=lambda plot: plot.name)
    corners = [(plot.transform.c, plot.transform.f) for plot in plots]
    assert not result.provenance.is_edited
    assert corners == [(415_000, 5_800_000), (400_000, 5_782_000), (407_500, 5_791_000)]
    assert [np.unique(result.map[plot.window.slices]).tolist() for plot in plots] == [[1], [2], [3]]
    assert [entry.mapped_ha for entry in result.classes] == [12.96] * 3
    assert result.confidence[result.map > 0].max() <= 100
    assert len(result.provenance.training_pixels) == 81
    assert len(result.classifier.legend) == 3
    assert hsimap.open_result(result.save(tmp_path)).grid == result.grid


@pytest.mark.parametrize("version", ["1", "2"])
def test_a_stored_record_opens_beside_its_map_alone(tmp_path, version):
    stored = record_of(STORED / version / "report.json")
    stored.pop("files", None)  # they are the digests of files that were not kept
    (tmp_path / "report.json").write_text(json.dumps(stored))
    ids = np.load(STORED / version / "maps.npz")["context"][0].astype(np.uint8)
    transform = stored["image"]["transform"] and Affine(*stored["image"]["transform"])
    write_map(tmp_path / "map.tif", ids, Grid(*ids.shape, transform), make_legend([1, 2, 3], ["1", "2", "3"]))
    result = hsimap.open_result(tmp_path)
    assert result.accuracy.overall == stored["accuracy"]["overall"]
    assert [note.words_for("terminal") for note in result.notes] == stored["notes"]
    assert result.save(tmp_path / "again").exists()


@pytest.mark.parametrize(
    ("stored", "for_client", "for_python"),
    [
        (r"C:\My work\a b.hdr: odd. Check C:\My work\a b.qml.", "a b.hdr: odd.", None),
        (r"From (\\server\share\x.tif) and ~/y/z.tif.", "From (x.tif) and z.tif.", None),
        ("Pairs: oak / ash, 3/4; https://doi.org/10.4231/R7RX991C.",) * 2 + (None,),
        ("It is small. Lower --min-area.", "It is small.", "It is small. Lower min_area=."),
        ("--crs was not used.", "", "crs= was not used."),
    ],
)
@pytest.mark.parametrize("release", ["0.1.0"])
def test_the_plain_notes_of_an_earlier_release_get_each_readers_words(project, stored, for_client, for_python):
    record = record_of("result/report.json") | {"notes": [stored], "inputs": {"cube": r"C:\My work\a b.hdr"}}
    Path("result/report.json").write_text(json.dumps(record))
    (note,) = hsimap.open_result("result").notes
    assert note.words_for("terminal") == stored
    assert note.words_for("client") == for_client
    assert note == (for_python or stored)
