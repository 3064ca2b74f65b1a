"""A result's pages in a browser. Skipped without a Chromium on the PATH, unless HSIMAP_REQUIRE_BROWSER is set."""

from dataclasses import replace
from io import BytesIO
from xml.etree import ElementTree

import numpy as np
import pytest
from browsers import browser as browser
from factories import fields, write_field_polygons, write_tiff
from PIL import Image

import hsimap
from hsimap.core.grid import Grid
from hsimap.report.page import backdrop_of, result_pages

NAMES = ["</script><script>alert(1)", "=1+1", "玉米"]


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    """A result and its folder, with nodata in one corner, novel pixels in another, and one wrongly labelled field."""
    folder = tmp_path_factory.mktemp("page")
    cube, truth = fields(48, 60)
    cube[:3, :3] = np.nan
    cube[44:, 56:] = 20 + np.arange(12)
    truth[12:24, 24:36] = 1
    labels = write_field_polygons(folder / "x.gpkg", truth, NAMES)
    result = hsimap.classify(write_tiff(folder / "x.tif", cube), labels, field="crop")
    return result, result.save(folder / "result")


@pytest.fixture
def page(browser, result, request):
    """The open review, or the page that is asked for. The test fails if it logs, opens a dialog or fetches anything."""
    _, folder = result
    address = (folder / getattr(request, "param", "review.html")).as_uri()
    page = browser.new_page()
    trouble = []
    for event in "console", "pageerror", "dialog":
        page.on(event, lambda what: trouble.append(what))
    page.on("request", lambda request: request.url.startswith(("data:", address)) or trouble.append(request.url))
    page.goto(address)
    yield page
    page.close()
    assert not trouble


def point_at(page, row, column):
    box = page.locator("#left-layer").bounding_box()
    page.mouse.move(box["x"] + box["width"] * (column + 0.5) / 60, box["y"] + box["height"] * (row + 0.5) / 48)
    return page.inner_text("#readout")


def test_the_viewer_names_the_class_under_the_pointer_zooms_pans_and_swipes(page, result):
    page.locator("#view").scroll_into_view_if_needed()
    for row, column in (5, 5), (5, 17), (5, 29), (40, 50):
        name, _, place, _ = point_at(page, row, column).split(" · ")
        assert (name, place) == (NAMES[result[0].map[row, column] - 1], f"row {row}, column {column}")
    assert "No data" in point_at(page, 1, 1)
    assert "novel" in point_at(page, 46, 58)

    before = page.locator("#left-layer").bounding_box()
    page.click("#zoom-in")
    zoomed = page.locator("#left-layer").bounding_box()
    assert zoomed["width"] == pytest.approx(2 * before["width"], abs=1)
    assert "row 24, column 25" in point_at(page, 24, 25)
    page.mouse.down()
    page.mouse.move(*(page.locator("#view").bounding_box()[axis] + 100 for axis in "xy"))
    page.mouse.up()
    assert page.locator("#left-layer").bounding_box()["y"] < zoomed["y"]

    page.select_option("#right", "confidence")
    page.fill("#swipe", "20")
    assert page.get_attribute("#right-layer", "src") == page.get_attribute("#picture-confidence", "src")
    assert "20%" in page.evaluate("getComputedStyle(document.querySelector('#view .right')).clipPath")
    assert not page.is_visible("#label-layer")
    page.click("button[data-row]")
    assert page.is_visible("#label-layer")
    assert "row 18, column 30" in page.inner_text("#readout")


@pytest.mark.parametrize("page", ["report.html"], indirect=True)
def test_the_report_fits_a_phone_prints_its_pictures_and_shows_names_as_text(page):
    assert sorted(page.locator("#areas tbody th").all_inner_texts()) == sorted(NAMES)
    page.locator("#view").scroll_into_view_if_needed()
    assert "unlike all the examples" in point_at(page, 46, 58)
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.eval_on_selector_all(".cards td", "all => all.every(td => td.getBoundingClientRect().right <= 360)")
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 688, "height": 1000})  # an A4 page within its margins
    assert page.locator("#picture-map").bounding_box()["width"] == 688
    assert not page.is_visible("#viewer")
    bar = page.locator(".plain-map .scale")
    assert bar.inner_text() == "200 m"
    assert bar.bounding_box()["width"] == pytest.approx(688 * 200 / 1800, abs=1)


def test_cautions_come_first_notes_are_folded_and_the_legend_is_beside_the_map(page):
    caution = page.locator(".cautions").bounding_box()
    view = page.locator("#view").bounding_box()
    legend = page.locator(".map aside").bounding_box()
    assert caution["y"] < view["y"]
    assert view["x"] + view["width"] < legend["x"]
    assert legend["y"] <= view["y"]
    assert "Estimated accuracy" in page.inner_text(".lead")
    assert page.locator(".plot title").all_text_contents() == NAMES
    assert page.locator(".cards:not(.features) tbody th").all_inner_texts() == NAMES
    assert "contradict" in page.inner_text(".cautions")
    assert not page.is_visible("#notes li >> nth=0")


@pytest.mark.parametrize("width", [1200, 360])
def test_show_marks_the_whole_polygon_clear_of_the_swipe_line_and_outlines_stay_thin(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.click("button[data-row]")
    mark = page.locator("#mark").bounding_box()
    line = page.locator("#divider").bounding_box()
    layer = page.locator("#label-layer").bounding_box()
    pixel = layer["width"] / 60
    assert mark["x"] + 12 == pytest.approx(layer["x"] + 29 * pixel, abs=1)
    assert mark["x"] + mark["width"] < line["x"]
    assert mark["width"] - 24 == pytest.approx(3 * pixel, abs=1)
    page.click("#zoom-in")
    box = page.locator("#mark").bounding_box()
    clip = {"x": box["x"] + box["width"] - 55, "y": box["y"] + box["height"] / 2, "width": 48, "height": 1}
    drawn = np.asarray(Image.open(BytesIO(page.screenshot(clip=clip))).convert("RGB"))
    page.uncheck("#show-labels")
    bare = np.asarray(Image.open(BytesIO(page.screenshot(clip=clip))).convert("RGB"))
    assert 4 <= (drawn != bare).any(axis=2).sum() <= 7


def test_names_stay_text_in_the_style(result):
    assert [entry.get("label") for entry in ElementTree.parse(result[1] / "map.qml").iter("paletteEntry")] == NAMES


def test_the_page_of_a_huge_noisy_scene_takes_a_few_megabytes(result):
    rng = np.random.default_rng(0)
    ids = rng.integers(1, 4, (3000, 3000), np.uint8)
    confidence = rng.integers(0, 101, (3000, 3000), np.uint8)
    unlike = rng.integers(0, 2, (3000, 3000), np.uint8)
    preview = np.dstack([rng.integers(0, 256, (1000, 1000, 3), np.uint8), np.full((1000, 1000), 255, np.uint8)])
    huge = replace(result[0], map=ids, confidence=confidence, unlike=unlike, grid=Grid(3000, 3000))
    assert max(map(len, result_pages(huge, backdrop_of(preview, None)).values())) < 3e6
