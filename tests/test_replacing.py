"""No command replaces one of its inputs, a file that hsimap did not write, or one that a user has added to."""

import json
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
import rasterio
import rasterio.shutil
import shapely
from factories import fields, fill_in, on_map, squares, write_field_polygons, write_tiff, write_vector
from PIL import Image

import hsimap

CUBE, TRUTH = fields(24, 36, bands=6)
FIT = "--field crop --method position"
COMPARE = "--methods position --runs 1 --split count:1"
RESULT = "map.tif map.tif.aux.xml map.qml confidence.tif confidence.qml label-need.tif model.hsimap report.html"
RESULT += " review.html"
EXPORTS = "gpkg", "geojson", "shp", "pdf", "png"
STORED = Path(__file__).parent / "stored" / "1"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """An analyst's folder: inputs, and something that each command has written."""
    folder = tmp_path_factory.mktemp("project")
    scene, labels = write_tiff(folder / "scene.tif", CUBE), write_field_polygons(folder / "fields.gpkg", TRUTH)
    write_tiff(folder / "labels.tif", squares(TRUTH).astype("u1"))
    write_vector(folder / "area.gpkg", [on_map(shapely.box(0, 0, 30, 24))])
    hsimap.classify(scene, labels, field="crop").save(folder / "result")
    hsimap.reduce(scene, "pca", 3).save(folder / "features.tif")
    hsimap.inspect(scene).save_picture(folder / "look.png")
    for name in "empty", "sample":
        hsimap.sample(folder / "result", 30).save(folder / f"{name}.gpkg")
    fill_in(folder / "sample.gpkg", "reference", lambda row, column: TRUTH[row, column])
    hsimap.suggest(folder / "result", 5).save(folder / "suggested.gpkg")
    fill_in(folder / "suggested.gpkg", "crop", lambda row, column: "maize" if row % 2 else None)
    hsimap.assess(folder / "result", folder / "sample.gpkg").save(folder / "table")
    for ending in EXPORTS:
        hsimap.export(folder / "result", folder / f"cover.{ending}")
    return folder


@pytest.fixture(autouse=True)
def in_project(project, tmp_path, run):
    shutil.copytree(project, tmp_path, dirs_exist_ok=True)


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def assert_refused_without_loss(run, arguments, cause):
    """With --overwrite and without, since the refusal must not advise it."""
    before = contents()
    for more in [], ["--overwrite"]:
        status, _, errors = run(*arguments.split(), *more)
        assert status != 0, errors
        assert cause in errors, errors
        assert not any(advice in errors.lower() for advice in ("--overwrite", "delete", "remove"))
        assert contents() == before


@pytest.mark.parametrize(
    "arguments",
    [
        f"classify scene.tif result/map.tif {FIT} --out result",
        f"classify scene.tif fields.gpkg --labels result/map.tif {FIT} --out result",
        f"classify scene.tif fields.gpkg --test result/map.tif {FIT} --out result",
        f"classify scene.tif fields.gpkg --area result/map.tif {FIT} --out result",
        f"classify scene.tif fields.gpkg --mask result/label-need.tif {FIT} --out result",
        f"classify scene.tif labels.tif --style result/map.qml {FIT} --out result",
        f"classify result/confidence.tif fields.gpkg {FIT} --out result",
        f"classify scene.tif fields.gpkg --cube result/confidence.tif {FIT} --out result",
        "predict result scene.tif --out result",
        "predict result/model.hsimap scene.tif --out ./result/../result",
        "predict model.hsimap scene.tif --area result/map.tif --out result",
        "predict model.hsimap scene.tif --mask result/label-need.tif --out result",
        "reduce features.tif --dims 2 --out features.tif",
        "reduce features.vrt --dims 2 --out features.tif",
        "reduce scene.tif --mask features.tif --out features.tif",
        "reduce look.png --dims 2 --out look.tif",
        "inspect look.png --out look.png",
        "inspect scene.tif look.png --out look.png",
        "inspect scene.tif --mask look.png --out look.png",
    ],
)
def test_an_input_is_never_replaced_even_if_hsimap_wrote_it(run, arguments):
    shutil.copy("result/model.hsimap", ".")
    rasterio.shutil.copy("features.tif", "features.vrt", driver="VRT")
    assert_refused_without_loss(run, arguments, "would replace the input")


@pytest.mark.parametrize(
    "arguments",
    [
        "sample result --count 30 --area area.gpkg --out area.gpkg",
        "export result --out fields.gpkg",
        "export result --out look.png",
        "export result --out new!fields.gpkg",
        "suggest result --out new!fields.gpkg",
        "export result --out empty.gpkg",
        "export result --out result/map.shp",
        "sample map.gpkg --count 30 --out map.gpkg",
        "suggest result --out fields.gpkg",
        "reduce scene.tif --dims 2 --out scene.tif",
        "reduce scene.tif --dims 2 --mask labels.tif --out labels.tif",
        "assess result own/areas.csv --crs pixels --out own",
        f"classify scene.tif own/map.tif {FIT} --out own",
        f"compare scene.tif own/results.csv --crs pixels {COMPARE} --out own",
    ],
)
def test_a_users_own_input_is_never_replaced(run, arguments):
    Path("own").mkdir()
    for name in "areas.csv", "results.csv":
        Path("own", name).write_text("row,column,crop\n6,6,maize\n6,18,water\n18,6,water\n18,18,maize\n")
    shutil.copy("labels.tif", "own/map.tif")
    rasterio.shutil.copy("result/map.tif", "map.gpkg", driver="GPKG")
    assert_refused_without_loss(run, arguments, "Choose another --out")


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        *((f"classify scene.tif fields.gpkg {FIT} --out own", f"own/{name}") for name in RESULT.split()),
        (f"classify scene.tif fields.gpkg {FIT} --out own", "own/report.json"),
        ("predict result scene.tif --out own", "own/map.tif"),
        ("predict result scene.tif features.tif --out own", "own/scene/report.html"),
        ("demo --out own", "own/report.html"),
        ("assess result sample.gpkg --out own", "own/areas.csv"),
        ("assess result sample.gpkg --out own", "own/assessment.json"),
        ("reduce scene.tif --dims 2 --out own/f.tif", "own/f.tif"),
        ("reduce scene.tif --dims 2 --out own/f.tif", "own/f.png"),
        ("inspect scene.tif --out own/photo.png", "own/photo.png"),
        ("sample result --count 30 --out own/project.gpkg", "own/project.gpkg"),
        *((f"export result --out own/mine.{ending}", f"own/mine.{ending}") for ending in EXPORTS),
        *(("export result --out own/mine.shp", f"own/mine.{ending}") for ending in ("dbf", "prj", "qml", "shp.xml")),
        ("export result --out own/mine.geojson", "own/mine.qml"),
        ("suggest result --out own/project.gpkg", "own/project.gpkg"),
        (f"compare scene.tif labels.tif {COMPARE} --out own", "own/results.csv"),
        (f"compare scene.tif labels.tif {COMPARE} --out own", "own/comparison.json"),
        (f"compare scene.tif labels.tif {COMPARE} --out own", "own/splits/run-0.npz"),
        ("reproduce sdln table --out own", "own/claims.json"),
    ],
)
def test_a_file_of_someone_elses_is_never_replaced(run, arguments, name):
    (path := Path(name)).parent.mkdir(parents=True)
    if path.suffix == ".tif":
        shutil.copy("scene.tif", path)
    elif path.suffix == ".png":
        Image.new("RGB", (4, 4)).save(path)
    elif path.suffix == ".gpkg":
        for layer in "plots", "visits":
            write_vector(path, [shapely.Point(0, 0)], layer=layer, reference=[""], stratum=[1], weight=[1.0])
    else:
        path.write_text('{"format_version": 1, "mine": true}')
    assert_refused_without_loss(run, arguments, "Choose another --out")


@pytest.mark.parametrize("command", ["sample result --count 30", "suggest result"])
@pytest.mark.parametrize(
    "layer", ["sample.gpkg", "suggested.gpkg", "old.gpkg", "empty.gpkg+layer", "empty.gpkg+column"]
)
def test_a_layer_that_was_filled_in_or_added_to_is_never_replaced(run, command, layer):
    shutil.copy(STORED / "sample.gpkg", "old.gpkg")
    name, _, addition = layer.partition("+")
    if addition == "layer":
        write_vector(name, [shapely.Point(0, 0)], layer="visits", day=[1])
    elif addition == "column":
        with closing(sqlite3.connect(name)) as database:
            database.execute("ALTER TABLE empty ADD COLUMN remark TEXT")
    assert_refused_without_loss(run, f"{command} --out {name}", "filled in or edited")


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        (f"classify scene.tif fields.gpkg {FIT} --out result", "result/map.tif"),
        (f"classify scene.tif fields.gpkg {FIT} --out result", "result/map.qml"),
        (f"classify scene.tif fields.gpkg {FIT} --out result", "result/map.tif.aux.xml"),
        ("assess result sample.gpkg --out table", "table/areas.csv"),
        ("reduce scene.tif --dims 2 --out features.tif", "features.tif"),
        *((f"export result --out {name}", name) for name in ("cover.gpkg", "cover.geojson", "cover.pdf")),
        *(("export result --out cover.shp", name) for name in ("cover.dbf", "cover.qml")),
    ],
)
def test_a_result_that_was_edited_is_never_replaced(run, arguments, name):
    if name.endswith(".tif"):
        with rasterio.open(name, "r+", IGNORE_COG_LAYOUT_BREAK="YES") as file:
            file.write(np.full((file.count, 2, 2), 3, "u1"), window=((0, 2), (0, 2)))
    elif name.endswith(".pdf"):  # a reader appends its comments
        Path(name).write_bytes(Path(name).read_bytes() + b"% a comment")
    else:
        Path(name).write_bytes(Path(name).read_bytes().replace(b"maize", b"wheat"))
    assert_refused_without_loss(run, arguments, "edited")


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        (f"classify scene.tif fields.gpkg {FIT} --out result", "result/model.hsimap"),
        ("reduce scene.tif --method pca --dims 2 --out features.tif", "features.tif"),
        ("inspect scene.tif labels.tif --out look.png", "look.png"),
        ("sample result --count 40 --out empty.gpkg", "empty.gpkg"),
        ("suggest result --out empty.gpkg", "empty.gpkg"),
        *((f"export result --title New --out {name}", name) for name in ("cover.gpkg", "cover.geojson", "cover.pdf")),
        ("export result --title New --out cover.png", "cover.png"),
        ("export result --title New --out cover.shp", "cover.shp.xml"),
        ("assess result sample.gpkg --area area.gpkg --out table", "table/areas.csv"),
    ],
)
def test_what_is_still_as_hsimap_wrote_it_is_replaced_when_asked(run, arguments, name):
    before = contents()
    status, _, errors = run(*arguments.split())
    assert status == 2
    assert "Add --overwrite" in errors
    assert contents() == before
    assert run(*arguments.split(), "--overwrite")[0] == 0
    assert contents().keys() == before.keys()
    assert Path(name).read_bytes() != before[Path(name)]


def test_overviews_and_statistics_of_the_old_map_go_with_it(run):
    for name in "result/map.tif", "result/confidence.tif":
        with rasterio.Env(TIFF_USE_OVR=True), rasterio.open(name, "r+", IGNORE_COG_LAYOUT_BREAK="YES") as file:
            file.build_overviews([2])
        with rasterio.open(name) as file:
            file.stats()
    assert Path("result/map.tif.ovr").exists()
    assert "STATISTICS" in Path("result/map.tif.aux.xml").read_text()
    assert run(*f"classify scene.tif fields.gpkg {FIT} --out result --overwrite".split())[0] == 0
    assert {path.name for path in Path("result").iterdir()} == {*RESULT.split(), "report.json", "sources.npz"}


def test_the_index_of_an_old_shapefile_goes_with_it_and_edits_in_an_open_geopackage_count(run):
    Path("cover.qix").write_bytes(b"of the old shapes")
    assert run("export", "result", "--out", "cover.shp", "--overwrite")[0] == 0
    assert not Path("cover.qix").exists()
    with closing(sqlite3.connect("cover.gpkg")) as database:
        database.execute("PRAGMA journal_mode = WAL")
    assert run("export", "result", "--out", "cover.gpkg", "--overwrite")[0] == 0
    with closing(sqlite3.connect("cover.gpkg")) as database:
        database.executescript("PRAGMA journal_mode = WAL; ALTER TABLE cover ADD COLUMN remark TEXT")
        assert_refused_without_loss(run, "export result --out cover.gpkg", "edited")


def test_a_result_whose_record_has_no_digests_is_judged_by_its_dates(run):
    record = json.loads(Path("result/report.json").read_bytes())
    del record["files"]
    for name in "sources.npz", "review.html":  # no result of that time had these
        Path("result", name).unlink()
    Path("result/report.json").write_text(json.dumps(record))
    shutil.copytree("result", "edited")
    os.utime("edited/map.qml", (0, Path("edited/report.json").stat().st_mtime + 3600))
    arguments = f"classify scene.tif fields.gpkg {FIT} --out"
    assert_refused_without_loss(run, f"{arguments} edited", "edited since")
    assert run(*arguments.split(), "result", "--overwrite")[0] == 0


def test_python_callers_keep_their_inputs_too():
    before, cube = contents(), hsimap.open_cube("scene.tif", mask="result/label-need.tif")
    from_export = hsimap.classify("scene.tif", "fields.gpkg", "position", field="crop", area="cover.gpkg")
    for save in (
        lambda: hsimap.classify("scene.tif", "result/map.tif", "position").save("result", overwrite=True),
        lambda: hsimap.predict("result", "scene.tif").save("result", overwrite=True),
        lambda: hsimap.export(from_export, "cover.gpkg", overwrite=True),
        lambda: hsimap.reduce("features.tif", "pca", 2).save("features.tif", overwrite=True),
        lambda: hsimap.inspect("look.png").save_picture("look.png", overwrite=True),
    ):
        with pytest.raises(hsimap.OutputError, match="would replace the input"):
            save()
    assert contents() == before
    assert Path("result/label-need.tif").absolute() in cube.files
