"""Polygons that are the very map, and a printed map that tells the truth about its scale, north and accuracy."""

import json
import tempfile
from dataclasses import replace
from datetime import date
from pathlib import Path

import matplotlib
import numpy as np
import pyogrio
import pytest
import shapely
from affine import Affine
from factories import NORTH_UP, UTM, fields, write_field_polygons, write_tiff
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from matplotlib.text import Text
from PIL import Image
from rasterio.crs import CRS
from rasterio.features import rasterize
from rasterio.warp import transform_geom
from scipy.ndimage import label

import hsimap
from hsimap.core.grid import Grid, transformed
from hsimap.report.client_text import client_accuracy
from hsimap.workflows.exporting import outlines
from hsimap.workflows.exporting.map_frame import Extent

NAMES = ["玉米", "Forêt <&\"'>", "=1+1 $x$"]
PLACES = {
    "north up": (NORTH_UP, UTM),
    "rotated": (Affine(24, -18, 400_000, -18, -24, 5_800_000), UTM),
    "south up": (Affine(0.5, 0, 400_000, 0, 0.5, 5_800_000), UTM),
    "degrees": (Affine(0.001, 0, 13, 0, -0.001, 60), "EPSG:4326"),
    "across 180°": (Affine(1000, 0, 815_000, 0, -1000, 8_150_000), "EPSG:32760"),
    "no CRS": (NORTH_UP, None),
    "no place": (None, None),
}


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    folder = tmp_path_factory.mktemp("export")
    cube, truth = fields()
    labels = write_field_polygons(folder / "fields.gpkg", truth)
    return hsimap.classify(write_tiff(folder / "scene.tif", cube), labels, "forest", field="crop", title="Home farm")


def changed(result, ids=None, place=PLACES["north up"], names=None):
    """Give a result another map, georeference or classes, and a confidence that differs from pixel to pixel."""
    if ids is None:
        ids = result.map
    transform, crs = place
    names = names or [entry.name for entry in result.classes]
    classes = tuple(replace(result.classes[index % 3], id=index + 1, name=name) for index, name in enumerate(names))
    confidence = np.where(ids, np.arange(ids.size).reshape(ids.shape) % 101, 255).astype("u1")
    grid = Grid(*ids.shape, transform, crs and CRS.from_user_input(crs))
    return replace(result, map=ids, confidence=confidence, grid=grid, classes=classes)


def read(path):
    about, _, shapes, cells = pyogrio.raw.read(path, layer=0)
    return about["crs"], shapely.from_wkb(shapes), dict(zip(about["fields"], cells, strict=True))


def burnt(path, grid):
    """Rasterise a file's features on the grid, each as its number from 1."""
    crs, shapes, _ = read(path)
    if grid.crs and path.suffix == ".geojson":
        shapes = [transform_geom(crs, grid.crs, shape) for shape in shapes]
    numbered = zip(shapes, range(1, len(shapes) + 1), strict=True)
    return rasterize(numbered, grid.shape, transform=grid.transform or Affine.scale(1, -1), dtype="int32")


@pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
@pytest.mark.parametrize("ending", ["gpkg", "geojson", "shp"])
@given(
    shape=st.tuples(st.integers(1, 14), st.integers(1, 40)),
    commonest=st.sampled_from([0.25, 0.6, 0.85]),  # from specks that touch at corners to one patch full of holes
    place=st.sampled_from(list(PLACES)),
    batch=st.sampled_from([300, 10**6]),
    seed=st.integers(0, 1000),
)
def test_polygons_are_valid_and_rasterise_back_to_the_map(result, ending, shape, commonest, place, batch, seed):
    chances = [commonest, *[(1 - commonest) / 3] * 3]
    ids = np.random.default_rng(seed).choice(np.array([1, 0, 2, 3], "u1"), shape, p=chances)
    ids[0, 0] = 2
    mapped = changed(result, ids, PLACES[place], NAMES)
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setattr(outlines, "_BATCH_VERTICES", batch)
        path = hsimap.export(mapped, f"{folder}/地图.{ending}")
        crs, shapes, columns = read(path)
        numbers = burnt(path, mapped.grid)
    assert list(columns) == ["class", "id", "area_ha", "confidence"]
    assert shapely.is_valid(shapes).all()
    assert shapely.coverage_is_valid(shapes)
    assert np.array_equal(np.append(0, columns["id"])[numbers], ids)
    assert len(shapes) == sum(label(ids == value)[1] for value in (1, 2, 3))
    assert columns["class"].tolist() == [NAMES[value - 1] for value in columns["id"]]
    pixels = np.bincount(numbers.ravel())[1:]
    assert columns["confidence"] == pytest.approx(
        np.bincount(numbers.ravel(), mapped.confidence.ravel())[1:] / pixels, abs=0.051
    )
    if mapped.grid.crs is None:
        assert all(cell is None or np.isnan(cell) for cell in columns["area_ha"])
    else:
        square_metres = {"south up": 0.25, "degrees": 55.8 * 111.4, "across 180°": 1e6}.get(place, 900)
        assert columns["area_ha"] == pytest.approx(pixels * square_metres / 1e4, rel=0.003)
        assert CRS.from_user_input(crs) == (CRS.from_epsg(4326) if ending == "geojson" else mapped.grid.crs)


def test_long_sides_bend_with_the_degrees_of_geojson(result, tmp_path):
    ids = np.ones((3, 600), "u1")
    ids[1] = 2
    mapped = changed(result, ids, (Affine(500, 0, 350_000, 0, -500, 7_000_000), UTM))
    path = hsimap.export(mapped, tmp_path / "strips.geojson")
    assert np.array_equal(burnt(path, mapped.grid)[:, [0, 300, 599]], [[1] * 3, [3] * 3, [2] * 3])
    assert shapely.is_ccw(shapely.get_exterior_ring(read(path)[1])).all()
    assert "crs" not in json.loads(path.read_bytes())
    with pytest.raises(hsimap.OutputError, match="round a pole"):
        hsimap.export(changed(result, place=(Affine(30, 0, -600, 0, -30, 500), "EPSG:3031")), tmp_path / "pole.geojson")


def test_polygons_carry_their_style_and_share_it_in_one_folder(result, tmp_path):
    mapped = changed(result, names=NAMES)
    for ending in "gpkg", "geojson", "SHP":
        path = hsimap.export(mapped, tmp_path / f"cover.{ending}")
        legend = hsimap.open_labels(path, result.files[0], field="class").legend
        assert {entry.name: entry.colour for entry in legend} == {entry.name: entry.colour for entry in mapped.legend}


def test_a_given_colour_is_that_of_the_polygons_and_not_of_the_stored_result(run, result):
    result.save("result")
    assert run("export", "result", "--out", "cover.gpkg", "--colour", "water=#1f78b5")[0] == 0
    legend = hsimap.open_labels("cover.gpkg", result.files[0], field="class").legend
    assert {entry.name: entry.colour for entry in legend}["water"] == "#1f78b5"
    assert hsimap.open_result("result").legend == result.legend
    assert "--author" in run("export", "result", "--out", "other.gpkg", "--author", "Ada")[2]


def test_the_command_exports_a_stored_result_and_names_what_is_wrong(run, result):
    result.save("result")
    assert run("export", "result", "--out", "new/cover.gpkg")[:2] == (0, f"{Path('new/cover.gpkg')}\n")
    _, _, columns = read("new/cover.gpkg")
    for entry in result.classes:
        assert columns["area_ha"][columns["id"] == entry.id].sum() == pytest.approx(entry.mapped_ha)
    assert pyogrio.read_info("new/cover.gpkg", layer="cover")["layer_metadata"]["TITLE"] == "Home farm"
    assert "Give .gpkg, .geojson or .shp" in run("export", "result", "--out", "cover.kml")[2]
    assert "has no map.tif" in run("export", "new", "--out", "cover.pdf")[2]


@pytest.fixture
def printed(monkeypatch, tmp_path):
    """Export a page, and give its figure and all its words."""
    figures = []
    save = Figure.savefig

    def keep_and_save(figure, *arguments, **options):
        figures.append(figure)
        save(figure, *arguments, **options)

    monkeypatch.setattr(Figure, "savefig", keep_and_save)

    def printed(result, name="map.pdf", **options):
        hsimap.export(result, tmp_path / name, overwrite=True, **options)
        return figures[-1], " ".join(text.get_text() for text in figures[-1].findobj(Text) if text.get_visible())

    return printed


def test_the_page_is_a4_to_scale_and_says_all_that_a_client_needs(result, printed, tmp_path):
    with matplotlib.rc_context({"savefig.bbox": "tight"}):
        figure, words = printed(
            result, "map.png", colours={"water": "#010203"}, author="$A_1$ <b>", image_date=date(2022, 7, 24)
        )
    low, high = result.accuracy.overall_interval
    for expected in (
        *("Home farm", "maize", f"{result.classes[0].mapped_ha:.1f}", "True north", "401,000", "EPSG:32633"),
        *("$A_1$ <b>", "2022-07-24", client_accuracy(result)),
        f"{low:.0%}",
        f"{high:.0%}",
    ):
        assert expected in words
    assert str(result.files[0].parent) not in words
    page = np.asarray(Image.open(tmp_path / "map.png").convert("RGB"))
    assert sorted(page.shape[:2]) == pytest.approx([2480, 3508], abs=1)
    x, y = transformed(NORTH_UP, np.tile([6, 18, 30, 42], 3), np.repeat([6, 18, 30], 4))
    dots = (figure.axes[1].transData.transform(np.c_[x, y]) * 300 / figure.dpi).astype(int)
    palette = [[1, 2, 3] if entry.name == "water" else list(entry.rgb) for entry in result.legend]
    colours = [palette[value - 1] for value in result.map[6::12, 6::12].ravel()]
    assert page[-dots[:, 1], dots[:, 0]].tolist() == colours
    scale = int(words.partition("1:")[2].split()[0].replace(",", ""))
    assert (dots[3, 0] - dots[0, 0]) * 0.0254 / 300 * scale == pytest.approx(36 * 30, rel=0.003)
    bar = figure.axes[0].patches[:5]
    assert "500  m" in words
    assert sum(part.get_width() for part in bar) * scale / 1000 == pytest.approx(500)


@pytest.mark.parametrize(
    ("place", "degrees", "lengths"),
    [
        ((Affine(30, 0, 499_280, 0, -30, 5_800_000), UTM), 0, (1.0004, 1.0004)),
        ((Affine(18, 24, 364_000, 24, -18, 5_807_000), UTM), 1.57, (1, 1)),
        ((Affine(30, 0, 2_000_000, 0, -30, 540), "EPSG:3031"), 90, (1.002, 1.002)),
        ((Affine(30, 0, 0, 0, -30, 8_400_000), "EPSG:3857"), 0, (0.5013, 0.5004)),
        ((Affine(10, 0, 984_000, 0, -10, 200_000), "EPSG:2263"), 0, (0.3048, 0.3048)),
        (PLACES["degrees"], 0, (55_830, 111_412)),
    ],
)
def test_north_is_true_and_lengths_are_those_on_the_ground(result, place, degrees, lengths):
    extent = Extent.of(result.map, changed(result, place=place).grid)
    assert np.degrees(extent.north) == pytest.approx(degrees, abs=0.03)
    assert extent.unit_lengths == pytest.approx(lengths, rel=0.002)


def test_a_map_off_the_earth_claims_no_north_and_a_measured_one_says_so(result, printed):
    measured = replace(result.accuracy, basis="test labels", tested_pixels=300)
    _, words = printed(replace(changed(result, place=PLACES["no place"]), accuracy=measured), title="Costs in $ and $")
    assert "north" not in words
    assert "not georeferenced" in words
    assert "Costs in $ and $" in words
    assert "measured at 300 points" in words
    assert "estimate" not in words


def test_many_long_names_stay_on_the_page_or_are_refused(result, printed):
    names = [f"Class {number} of mixed and deciduous woodland on wet ground" for number in range(255)]
    figure, _ = printed(changed(result, names=names[:30]), title="A long title " * 12)
    boxes = [text.get_window_extent() for text in figure.axes[0].texts]
    assert all(figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max) for box in boxes)
    assert all(box.padded(-1).count_overlaps(boxes) == 1 for box in boxes)
    with pytest.raises(hsimap.OutputError, match="no room for the map"):
        printed(changed(result, names=[name * 3 for name in names]), title="A long title " * 12)


def write_font(path, letters):
    pen = TTGlyphPen(None)
    pen.moveTo((100, 0))
    for corner in (500, 800), (900, 0):
        pen.lineTo(corner)
    pen.closePath()
    glyph = pen.glyph()
    font = FontBuilder(1000)
    font.setupGlyphOrder([".notdef", "triangle"])
    font.setupCharacterMap(dict.fromkeys(map(ord, letters), "triangle"))
    font.setupGlyf({".notdef": glyph, "triangle": glyph})
    font.setupHorizontalMetrics({".notdef": (1000, 100), "triangle": (1000, 100)})
    font.setupHorizontalHeader(ascent=800, descent=-200)
    font.setupNameTable({"familyName": "Triangles", "styleName": "Regular", "psName": "Triangles"})
    font.setupOS2()
    font.setupPost()
    font.save(path)


def test_chinese_names_print_in_a_font_that_has_them_or_the_font_is_named(result, printed, monkeypatch, tmp_path):
    fonts = []
    monkeypatch.setattr("matplotlib.font_manager.findSystemFonts", lambda: fonts)
    with pytest.raises(hsimap.OutputError, match=r"print '玉米'.*Noto Sans CJK"):
        printed(changed(result, names=NAMES))
    assert not list(tmp_path.iterdir())
    font = str(tmp_path / "triangles.ttf")
    write_font(font, "玉米")
    fonts.append(font)
    assert all(name in printed(changed(result, names=NAMES))[1] for name in NAMES)
    content = (tmp_path / "map.pdf").read_bytes()
    assert b"Triangles" in content
    assert b"LastResort" not in content
