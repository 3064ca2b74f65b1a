"""The app's page in a real browser. Every test also fails on a console message or a request to anywhere else."""

import json
import re
import sqlite3
import zipfile
from contextlib import closing
from importlib.resources import files
from io import BytesIO

import numpy as np
import pyogrio
import pytest
import shapely
from affine import Affine
from apps import (
    MIDDLES,
    NAMES,
    TRUTH,
    VALUES,
    answer,
    do,
    draw_sample,
    judged,
    label_fields,
    saved_pixels,
    scene,
    serving,
    square,
)
from apps import cheap_live_map as cheap_live_map
from apps import cheap_whole_map as cheap_whole_map
from browsers import browser as browser
from factories import NORTH_UP, fields, on_map, write_tiff, write_vector
from firefox import FIREFOX, eventually, firefox
from numpy.testing import assert_array_equal
from PIL import Image
from playwright.sync_api import expect
from tabs import COLOUR_AT, STOP_ASKING, TARGET
from tabs import context as context
from tabs import open_app as open_app

import hsimap
from hsimap.app import overview
from hsimap.app.session import Session
from hsimap.app.state import state
from hsimap.app.storage.editor import editing
from hsimap.core.area_units import area_unit
from hsimap.io import geopackage

MARKUP = "<script>alert(1)</script>"
PICKED = "#classes [aria-pressed=true] .name"


def rgb(session, class_id):
    return list(next(entry for entry in session.workspace.contents.label_file.legend if entry.id == class_id).rgb)


def classes_only(session):
    label_fields(session, [])


def with_wrong_labels(session):
    label_fields(session, [*MIDDLES, *((row + 3, column + 3) for row, column in MIDDLES)])
    do(session, "add point", 3, row=2, column=2)
    do(session, "add point", 1, row=2, column=14)
    judged(session)


def with_sample(points, answers):
    def prepare(session):
        label_fields(session)
        draw_sample(session, points)
        answer(session, answers)

    return prepare


def saved_answers(tab):
    tab.saved()
    return list(tab.session.workspace.contents.sample.answers)


def downloaded(tab, button):
    with tab.page.expect_download() as download:
        button.click()
    return download.value.path()


@pytest.mark.usefixtures("cheap_live_map")
def test_every_element_that_the_scripts_look_up_is_on_the_page_and_has_its_declared_type(open_app):
    """The type check takes both on trust."""
    static = files("hsimap.app") / "static"
    scripts = "".join(file.read_text("utf-8") for file in static.iterdir() if file.name.endswith(".js"))
    types = dict.fromkeys(re.findall(r'\$\("([\w-]+)"\)', scripts), "HTMLElement")
    declarations = (static / "types.d.ts").read_text("utf-8").partition("interface ElementsById")[2]
    types |= dict(re.findall(r'([\w-]+)"?: (\w+Element);', declarations))
    assert types["canvas"] == "HTMLCanvasElement"
    find_wrong = "(types) => types.filter(([id, type]) => !(document.getElementById(id) instanceof window[type]))"
    assert open_app(prepare=classes_only).page.evaluate(find_wrong, [list(pair) for pair in types.items()]) == []


def test_a_first_map_from_no_labels_with_every_tool_and_every_change_of_a_class(open_app):
    tab = open_app(prepare=lambda _: None)
    page, at = tab.page, tab.at
    tab.press("1")
    expect(at("#toast")).to_have_text("Name a class first, on the left.")
    for name in "maize", MARKUP, "wheat":
        tab.name_class(name)
    expect(at("#classes .name")).to_have_text(["maize", MARKUP, "wheat"])
    expect(at("#start")).to_be_visible()

    at("#tolerance").fill("0.1")
    tab.press("Escape", "1")
    tab.click(6, 6)
    assert tab.saved() == dict.fromkeys(np.ndindex(12, 12), "maize")
    tab.press("p", "2")
    tab.click(6, 18)
    tab.press("g", "3")
    for corner in (13.5, 1.5), (13.5, 5.5), (20, 20), (16.5, 5.5), (16.5, 1.5), (13.5, 1.5):
        tab.click(*corner)
        if corner == (20, 20):
            tab.press("Backspace")
    polygon = {(row, column) for row in range(14, 17) for column in range(2, 6)}
    assert {pixel for pixel, name in tab.saved().items() if name == "wheat"} == polygon
    at("#opacity").fill("1")
    tab.settle()
    assert [tab.colour(30, column) for column in (6, 18, 30)] == [rgb(tab.session, TRUTH[30, c]) for c in (6, 18, 30)]
    expect(at("#classes .count")).to_have_text(["1", "1", "1"])
    expect(at("#advice")).to_contain_text(f"two places, well apart: maize, {MARKUP}, wheat.")

    tab.press("v")
    tab.click(15, 3)
    tab.drag((15, 3), (17, 4))
    assert (18, 6) in tab.saved()
    assert (14, 2) not in tab.saved()
    tab.drag((18.5, 6.5), (22.5, 10.5))
    assert (21, 9) in tab.saved()
    tab.press("1")
    assert tab.saved()[21, 9] == "maize"
    tab.press("Delete")
    assert (21, 9) not in tab.saved()
    tab.press("Control+z", "Control+z")
    assert tab.saved()[21, 9] == "wheat"
    at("#redo").click()
    assert tab.saved()[21, 9] == "maize"
    at("#undo").click()

    page.get_by_label(f"Edit {MARKUP}").click()
    at("#class-name").fill("Maize")
    tab.press("Enter")
    expect(at("#class-problem")).to_have_text("There is a class 'maize' already.")
    at("#class-name").fill("water")
    at("#class-colour").fill("#0000ff")
    at("#class-form .primary").click()
    assert tab.saved()[6, 18] == "water"
    tab.settle()
    assert tab.colour(30, 6) == [0, 0, 255]
    page.get_by_label("Edit water").click()
    at("#merge-into").select_option(label="wheat")
    at("#merge").click()
    assert tab.saved()[6, 18] == "wheat"
    page.get_by_label("Edit wheat").click()
    at("#delete-class").click()
    assert set(tab.saved().values()) == {"maize"}
    expect(at("#start")).to_be_visible()


@pytest.mark.usefixtures("cheap_live_map")
def test_a_polygon_gains_and_loses_corners_and_shift_selects_several_labels(open_app):
    tab = open_app(prepare=classes_only)

    def corners():
        tab.saved()
        polygon = max(tab.session.workspace.contents.label_file.shapes, key=shapely.area)
        return {(round(y), round(x)) for x, y in polygon.exterior.coords}

    tab.press("g")
    for corner in (3.5, 3.5), (3.5, 15.5), (15.5, 15.5), (25, 25):
        tab.click(*corner)
    tab.at("#undo").click()
    tab.page.mouse.dblclick(*tab.point(15.5, 3.5))
    assert corners() == {(4, 4), (4, 16), (16, 16), (16, 4)}
    expect(tab.at("#tool-hint")).to_contain_text("Click each corner")

    tab.press("p")
    tab.click(30, 30)
    tab.saved()
    tab.press("v")
    tab.page.mouse.dblclick(*tab.point(15.3, 3.7))  # the first click selects it, and so brings up the corner
    expect(tab.at("#tool-hint")).to_contain_text("1 label")
    assert len(corners()) == 4
    tab.drag((9.5, 15.5), (9.5, 20.5))  # from the middle of an edge
    assert corners() == {(4, 4), (4, 16), (10, 21), (16, 16), (16, 4)}
    tab.page.mouse.dblclick(*tab.point(15.5, 3.5))
    assert corners() == {(4, 4), (4, 16), (10, 21), (16, 16)}

    tab.press("p")
    tab.at("#show-labels").uncheck()
    tab.press("v")
    expect(tab.at("#show-labels")).to_be_checked()
    expect(tab.at("#show-labels")).to_be_disabled()
    tab.click(10, 10)
    tab.page.keyboard.down("Shift")
    tab.click(30, 30)
    tab.page.keyboard.up("Shift")
    expect(tab.at("#tool-hint")).to_have_text("2 labels. Pick another class.")
    tab.press("3")
    assert set(tab.saved().values()) == {"wheat"}


def test_the_layers_the_readout_and_the_estimate_of_a_scene_that_is_mapped_in_parts(open_app, tmp_path, monkeypatch):
    monkeypatch.setattr(overview, "_MOST_PIXELS", 200)
    values = VALUES.copy()
    values[32:, 44:] = 20 + np.arange(12)
    photo = np.full((72, 96, 3), (10, 200, 30), np.uint8)
    basemap = write_tiff(tmp_path / "photo.tif", photo, Affine(15, 0, NORTH_UP.c, 0, -15, NORTH_UP.f))
    tab = open_app(scene(values), basemap=basemap)
    at, estimate = tab.at, judged(tab.session)["map"]["estimate"]
    words = "{:.0%}Likely range {:.0%} to {:.0%}".format(estimate["overall"], *estimate["range"])
    expect(at("#estimate-figure")).to_have_text(words)

    at("#opacity").fill("0")
    pictures = {}
    for title in "True colour", "False colour", "Components", "photo.tif":
        at("#picture").select_option(label=title)
        tab.colour(2, 2)
        tab.settle()
        pictures[title] = tuple(tab.colour(2, 2))
        if title == "Components":
            expect(at("#toast")).to_have_text(tab.session.pictures["components"].about)
    assert len(set(pictures.values())) == 4
    assert pictures["photo.tif"] == (10, 200, 30)
    at("#opacity").fill("0.5")
    assert tab.colour(2, 2) == pytest.approx(np.add((10, 200, 30), rgb(tab.session, 1)) / 2, abs=2)
    at("[data-overlay=novel]").click()
    assert (tab.colour(34, 46), tab.colour(6, 7)) == ([255, 0, 200], [10, 200, 30])
    at("[data-overlay=confidence]").click()
    assert tab.colour(2, 2)[0] > 200  # it is opaque, and so has the colours of its key
    expect(at("#key-confidence span")).to_have_text(["0%", "50%", "100%"])
    tab.page.keyboard.down("Space")
    assert tab.colour(2, 2) == [10, 200, 30]
    tab.page.keyboard.up("Space")

    tab.page.mouse.move(*tab.point(2, 13))
    expect(at("#pointer-class")).to_have_text(re.compile(r"water · \d+% sure"))
    expect(at("#pointer-place")).to_contain_text("Row 2, column 13 x 400,405.0 y 5,799,925.0 52.3")
    expect(at("#spectra path")).to_have_count(4)  # three classes and the pixel
    expect(at("#spectra text")).to_contain_text(["stored value", "nm", "0", "5", "500", "600"])
    expect(at("#spectra-legend span")).to_have_count(2)
    tab.press("v")
    tab.click(2, 13)
    at("#spectra").hover(position={"x": 36, "y": 50})
    expect(at("#spectra-legend > *")).to_contain_text(["450 nm", f"This pixel {values[2, 13, 0]:.4g}"])
    expect(at("#facts li b")).to_have_text(NAMES)
    expect(at("#facts")).not_to_contain_text("%")
    do(tab.session, "add polygon", 3, rings=square(32, 44, 4))
    expect(at("#changed")).to_contain_text("The last update ")


@pytest.mark.parametrize(
    "transform", [Affine(26, 15, 400_000, 15, -26, 5_800_000), Affine(10, 0, 400_000, 0, 30, 5_800_000), None]
)
@pytest.mark.usefixtures("cheap_live_map")
def test_a_click_labels_the_pixel_that_is_shown_under_it_at_every_zoom(open_app, transform):
    values = np.random.default_rng(0).random((21, 34, 3)).astype(np.float32)
    tab = open_app(scene(values, transform), lambda session: do(session, "add class", name="x"))
    image = np.asarray(Image.open(BytesIO(tab.session.pictures["false"].png(tab.session.cube.grid, 0, 0, 0))))
    if transform:  # north is at the top, and the ground is not stretched
        steps = np.subtract([tab.point(0, 1), tab.point(1, 0)], tab.point(0, 0))
        ground = np.array([[transform.a, -transform.d], [transform.b, -transform.e]])
        assert steps / np.abs(steps).max() == pytest.approx(ground / np.abs(ground).max(), abs=1e-4)
    tab.at("[data-tool=point]").click()
    tab.at("#show-labels").uncheck()
    for keys in "-", "+++", "+++":
        tab.page.mouse.move(600, 320)
        tab.page.mouse.wheel(0, 60)
        tab.press(*keys, "ArrowUp" if keys == "-" else "Shift")
        for x, y in (617, 349), (583, 372), (611, 361), (590, 366):  # the first that lies on no pixel's edge
            places = [[x + step, y + step] for step in (0, -1, 1)]
            colour, *beside = tab.page.evaluate(f"(places) => Promise.all(places.map({COLOUR_AT}))", places)
            if beside == [colour, colour]:
                break
        tab.page.mouse.click(x + 0.5, y + 0.5)
        assert [image[pixel][:3].tolist() for pixel in tab.saved()] == [colour]
        tab.press("Control+z")
        tab.settle()


def test_measure_gives_the_figures_of_assess_and_finish_the_map_of_classify(open_app, tmp_path):
    cube, out = scene(fields(noise=0.8)[0]), tmp_path / "out"

    def prepare(session):
        label_fields(session)
        do(session, "change class", 2, name=MARKUP, colour="#0000ff")

    tab = open_app(cube, prepare)
    page, at, labelled = tab.page, tab.at, tab.saved()
    tab.page.keyboard.down("Space")
    bare = tab.colour(2, 2)
    tab.page.keyboard.up("Space")
    assert tab.colour(2, 2) != bare
    tab.go("measure")
    assert tab.colour(2, 2) == bare
    at("#sample-count").fill("15")
    at("#draw-sample button").click()
    expect(at("#measured-text")).to_have_text("The first figures come after 10 more answers.")
    at("#sample-options summary").click()
    at("#keep-independent").check()
    tab.target("#measure-ask")
    tab.press("s")
    expect(at("#measure-title")).to_have_text("Point 2 of 15")
    tab.target("#measure-ask")
    tab.press("Backspace")
    widths = []
    for number in range(1, 16):
        expect(at("#measure-title")).to_have_text(f"Point {number} of 15")
        tab.press(str(TRUTH[tab.target("#measure-ask")]))
        if number in (10, 15):
            expect(at("#measured-text")).to_contain_text(f"From {number} points")
            widths.append(
                np.ptp([int(end) for end in re.findall(r"\d+", at("#measured-figure span").inner_text())[1:]])
            )
    expect(at("#pointer-class")).not_to_contain_text("sure")
    assert widths[1] < widths[0]
    assert tab.saved() == labelled

    tab.go("label")
    tab.press("p", "1")
    tab.click(30, 31)
    assert len(tab.saved()) == len(labelled) + 1
    tab.go("finish")
    at("#finish-button").click()
    expect(at("#products")).to_be_visible()
    expect(at("#measured")).to_have_attribute("aria-busy", "false")
    with tab.session.workspace.in_use:
        result = hsimap.classify(cube, out / "labels.gpkg")
        found = hsimap.assess(out, out / "sample.gpkg")
    assert_array_equal(hsimap.open_result(out).map, result.map)
    assert json.loads((out / "assessment.json").read_bytes())["overall"] == found.overall
    expect(at("#measured-figure")).to_have_text(
        "{:.0%}95% interval {:.0%} to {:.0%}".format(found.overall, *found.overall_interval)
    )
    unit = area_unit([found.total_ha])
    rows = ["".join([entry.name, *unit.estimate(entry.area_ha, entry.area_ha_interval)]) for entry in found.classes]
    expect(at("#areas tr")).to_have_text(["ClassArea, ha95% interval", *rows])

    polygons = downloaded(tab, page.get_by_role("button", name="Polygons")).rename(tmp_path / "polygons.gpkg")
    assert set(pyogrio.raw.read(polygons, layer="polygons", columns=["class"])[3][0]) == {"maize", MARKUP, "wheat"}
    with page.context.expect_page() as opened:
        page.get_by_role("link", name="Open the report").click()
    expect(opened.value.locator("#viewer")).to_be_visible()
    expect(opened.value.locator(".lead", has_text="measured at 15 points")).to_be_visible()


def test_the_map_learns_from_each_batch_of_answers_until_the_sample_is_kept_independent(open_app, tmp_path):
    cube, out = scene(fields(noise=3)[0]), tmp_path / "out"
    tab = open_app(cube, with_sample(30, 19))
    at = tab.at
    expect(at("#measure-title")).to_have_text("Point 20 of 30")
    tab.go("label")
    expect(at("#estimate-text")).to_contain_text("learned from 10 answers")
    expect(at("#estimate-figure")).to_be_hidden()
    tab.go("measure")
    expect(at("#keep-independent")).not_to_be_checked()
    expect(at("#measured-next")).to_contain_text("after 1 more answer")
    expect(at("#measured-text")).to_contain_text("From 10 points")
    tab.press(str(TRUTH[tab.target("#measure-ask")]))
    expect(at("#measured-text")).to_contain_text("From 20 points")
    with tab.session.workspace.in_use:
        result = hsimap.classify(cube, out / "labels.gpkg", sample=out / "sample.gpkg")
    figure = "{:.0%}95% interval {:.0%} to {:.0%}".format(result.areas.overall, *result.areas.overall_interval)
    expect(at("#measured-figure")).to_have_text(figure)
    expect(at("#measured-before")).to_contain_text(f"{result.accuracy.before_sample:.0%}")
    tab.press("Control+z")
    expect(at("#measure-title")).to_have_text("Point 20 of 30")
    expect(at("#measured")).to_have_attribute("aria-busy", "false")
    expect(at("#measured-figure")).to_have_text(figure)

    row, column = tab.target("#measure-ask")
    tab.go("label")
    tab.settle()
    tab.page.mouse.move(*tab.point(row ^ 1, column))
    expect(at("#pointer-class")).to_contain_text("sure")
    tab.page.mouse.move(*tab.point(row, column))
    expect(at("#pointer-class")).to_have_text("")

    tab.go("measure")
    at("#sample-options summary").click()
    at("#keep-independent").check()
    expect(at("#measured-before")).to_be_hidden()
    expect(at("#measured")).to_have_attribute("aria-busy", "false")
    expect(at("#measured-figure b")).to_have_text(f"{result.accuracy.before_sample:.0%}")
    tab.settle()
    tab.page.reload()
    expect(at("#keep-independent")).to_be_checked()
    tab.go("label")
    expect(at("#estimate-figure")).to_be_visible()


@pytest.mark.usefixtures("cheap_live_map")
def test_a_reload_a_second_tab_a_missing_file_and_a_server_that_has_gone(open_app):
    tab = open_app()
    second = tab.another()
    tab.press("p", "2")
    tab.click(2, 14)
    expect(second.at("#classes .count")).to_have_text(["4", "5", "4"])
    second.press("Control+z")
    expect(tab.at("#classes .count")).to_have_text(["4", "4", "4"])
    second.page.close()
    tab.press("+", "ArrowLeft", "i")
    place = tab.point(2, 2)
    tab.page.reload()
    tab.settle()
    assert tab.point(2, 2) == place
    expect(tab.at(PICKED)).to_have_text("water")
    expect(tab.at("#picture")).to_have_value("false")
    tab.press("Home")
    tab.at("#redo").click()
    assert tab.saved()[2, 14] == "water"

    path = tab.session.workspace.labels_path
    moved = path.rename(path.with_name("moved.gpkg"))
    tab.press("g")
    for corner in (1.5, 1.5), (1.5, 6.5), (6.5, 6.5):
        tab.click(*corner)
    tab.press("Enter")
    expect(tab.at("#toast")).to_contain_text("labels.gpkg")
    expect(tab.at("#problem")).to_be_visible()
    moved.rename(path)
    expect(tab.at("#problem")).to_be_hidden()
    tab.press("Enter")
    assert tab.saved()[3, 5] == "water"
    assert not tab.trouble

    tab.server.stop()
    expect(tab.at("#gone")).to_contain_text(f"Every edit that was shown as saved is in {path}")
    expect(tab.at("#gone")).to_be_visible()
    tab.page.close()
    assert all("net::ERR_" in message.text for message in tab.trouble)
    tab.trouble.clear()


# An input lands only where the user meant it


@pytest.mark.usefixtures("cheap_live_map")
def test_keys_that_land_in_the_box_for_a_name_label_no_other_class(open_app):
    tab = open_app(prepare=classes_only)
    tab.press("n")
    tab.name_class("sand")
    tab.press("2")
    tab.at("[data-tool=point]").click()
    tab.click(3, 20)
    assert tab.saved() == {(3, 20): "water"}

    tab.press("f", "n")
    tab.name_class("2nd growth")
    tab.press("p", "1")
    tab.click(5, 5)
    labelled = {(3, 20): "water", (5, 5): "maize"}
    assert tab.saved() == labelled

    for keys in ["Shift+Digit1"], "clay":
        tab.press("n", *keys)
        tab.at("[data-tool=point]").click()
        tab.click(9, 9)
        expect(tab.at("#toast")).to_contain_text("Nothing was labelled")
        assert tab.saved() == labelled
        tab.press("Escape")
    expect(tab.at("#classes .name")).to_have_text([*NAMES, "sand", "2nd growth"])


@pytest.mark.usefixtures("cheap_live_map")
def test_keys_are_the_pages_after_a_control_was_used_and_a_controls_after_tab(open_app):
    tab = open_app(prepare=classes_only)
    tab.at("#picture").click()
    tab.press("Enter")  # which closes its list unchanged
    expect(tab.at("#picture:not(:open)")).to_be_focused()
    before = tab.point(0, 0)
    tab.press("ArrowDown", "2")
    assert tab.point(0, 0) != before
    expect(tab.at("#picture")).to_have_value("true")
    expect(tab.at(PICKED)).to_have_text("water")

    tab.press("Home")
    tab.at("[data-tool=point]").focus()
    tab.press("Tab", "Enter")
    for corner in (3.5, 3.5), (3.5, 9.5), (9.5, 9.5):
        tab.click(*corner)
    tab.press("3", "Enter")
    assert set(tab.saved().values()) == {"wheat"}

    tab.at("[data-overlay=novel]").focus()
    tab.press("Tab", "ArrowRight")
    expect(tab.at("#opacity")).to_have_value("0.51")


@pytest.mark.usefixtures("cheap_live_map")
def test_a_key_does_what_it_says_on_any_keyboard(open_app):
    def prepare(session):
        for number in range(1, 13):
            do(session, "add class", name=f"class {number}")

    tab = open_app(prepare=prepare)
    for key, code, modifiers, number in [
        ("2", "Digit2", {"shiftKey": True}, 2),  # French
        ("&", "Digit1", {}, 1),
        ("!", "Digit1", {"shiftKey": True}, 11),
        ("3", "Numpad3", {}, 3),
        ("ArrowDown", "Numpad2", {"shiftKey": True}, 12),  # Shift and the number pad on Linux,
        ("End", "Numpad1", {"modifierNumLock": True}, 11),  # on Windows,
        ("2", "Numpad2", {"shiftKey": True}, 12),  # and on a Mac
    ]:
        tab.type_on_other_keyboard(key, code, **modifiers)
        expect(tab.at(PICKED)).to_have_text(f"class {number}")

    whole = tab.point(0, 0)
    tab.type_on_other_keyboard("+", "Digit1", shiftKey=True)  # Swiss
    assert tab.point(0, 0)[0] < whole[0]
    tab.type_on_other_keyboard("-", "Digit6")  # French
    assert tab.point(0, 0) == pytest.approx(whole)
    tab.type_on_other_keyboard("\N{CYRILLIC SMALL LETTER ZE}", "KeyP")
    tab.click(3, 3)
    assert tab.saved() == {(3, 3): "class 12"}
    tab.type_on_other_keyboard("\N{CYRILLIC SMALL LETTER YA}", "KeyZ", ctrlKey=True)
    assert tab.saved() == {}


@pytest.mark.usefixtures("cheap_live_map")
def test_a_click_has_the_class_that_is_on_the_screen_or_asks_for_one(open_app):
    tab = open_app(prepare=classes_only)
    page = tab.page
    with tab.slow_server():
        tab.press("p", "n")
        tab.name_class("sand")
        tab.click(3, 3)
        tab.press("Control+z", "Control+y")
    assert tab.saved() == {(3, 3): "sand"}

    page.get_by_label("Edit sand").click()
    tab.at("#merge-into").select_option(label="water")
    expect(tab.at("#save-class")).to_be_disabled()
    tab.at("#merge").click()
    expect(tab.at("#class-dialog")).to_be_hidden()
    tab.click(5, 5)
    assert tab.saved() == {(3, 3): "water", (5, 5): "water"}

    page.get_by_label("Edit water").click()
    tab.at("#delete-class").click()
    expect(tab.at("#class-dialog")).to_be_hidden()
    tab.click(7, 7)
    expect(tab.at("#toast")).to_contain_text("Which class")
    assert tab.saved() == {}

    page.get_by_label("Edit wheat").click()
    do(tab.session, "change class", 3, name="rye")
    expect(tab.at("#classes .name")).to_have_text(["maize", "rye"])
    for button in "#save-class", "#delete-class":
        tab.at(button).click()
        tab.saved()
        expect(tab.at("#class-problem")).to_be_visible()
        expect(tab.at("#classes .name")).to_have_text(["maize", "rye"])


@pytest.mark.usefixtures("cheap_live_map")
def test_a_double_click_is_one_action(open_app):
    tab = open_app(prepare=classes_only)
    for opener, closer in (
        ("[aria-label='Edit maize']", "#class-form [data-close]"),
        ("#open-help", "#help button"),
    ):
        tab.at(opener).click()
        tab.at(closer).dblclick()
        assert tab.saved() == {}
    tab.page.mouse.dblclick(*tab.point(6, 6))
    assert tab.saved() != {}
    tab.press("Control+z")
    assert tab.saved() == {}


def test_improve_asks_the_same_place_again_and_takes_no_answer_for_one_that_is_not_shown(open_app):
    tab = open_app(prepare=with_wrong_labels)
    labelled = tab.saved()
    tab.go("improve")
    first = tab.target("#improve")
    assert tab.point(*first) == pytest.approx([606, 324], abs=1)
    tab.press("Backspace")
    assert tab.saved() == labelled  # those are the edits of Label

    with tab.slow_server():
        tab.press(str(TRUTH[first] % 3 + 1), "1")
        expect(tab.at("#toast")).to_contain_text("not used")
    assert tab.saved().keys() - labelled.keys() == {first}
    assert tab.target("#improve") != first
    tab.press("Backspace")
    assert tab.target("#improve") == first
    tab.press(str(TRUTH[first]))
    assert tab.saved() == labelled | {first: NAMES[TRUTH[first] - 1]}
    expect(tab.at("#improve-tally")).to_have_text(re.compile(r"1 answer so far, and .*% of the map changed"))

    skipped = tab.target("#improve")
    tab.press("s")
    assert tab.target("#improve") not in (first, skipped)
    assert skipped not in tab.saved()


def test_improve_offers_doubtful_labels_and_a_skipped_one_stays_in_the_list(open_app):
    tab = open_app(prepare=with_wrong_labels)
    tab.go("improve")
    items = tab.at("#doubtful button")
    items.first.click()
    skipped = tab.target("#improve")
    expect(tab.at("#improve-question")).to_contain_text(f"resembles {NAMES[TRUTH[skipped] - 1]}")
    expect(tab.at("body")).not_to_contain_text("looks wrong")
    revision = tab.session.workspace.contents.revision
    tab.press("s")
    corrected = tab.target("#improve")
    assert {skipped, corrected} == {(2, 2), (2, 14)}
    assert tab.session.workspace.contents.revision == revision

    tab.press(str(TRUTH[corrected]))
    assert tab.saved()[corrected] == NAMES[TRUTH[corrected] - 1]
    tab.press("Backspace")
    assert tab.target("#improve") == corrected
    tab.press("Delete")
    assert corrected not in tab.saved()
    expect(tab.at("#check")).to_have_attribute("aria-busy", "false")
    items.first.click()
    assert tab.target("#improve") == skipped


# A correction corrects


@pytest.mark.usefixtures("cheap_live_map")
def test_what_was_marked_last_is_on_top_and_moving_it_away_leaves_no_trace(open_app):
    tab = open_app(prepare=classes_only)
    tab.at("#opacity").fill("0")
    tab.press("2")
    tab.click(6, 6)
    tab.saved()
    tab.press("1")
    tab.click(7, 8)
    field = tab.saved()
    assert set(field.values()) == {"maize"}
    in_field = tab.colour(4, 4)

    tab.press("g", "3")
    for corner in (1.5, 1.5), (1.5, 6.5), (6.5, 6.5), (6.5, 1.5):
        tab.click(*corner)
    tab.press("Enter")
    assert tab.saved()[4, 4] == "wheat"
    tab.page.keyboard.down("Space")
    bare = tab.colour(4, 4)
    tab.page.keyboard.up("Space")
    assert tab.colour(4, 4) == pytest.approx(0.6 * np.array(bare) + 0.4 * np.array(rgb(tab.session, 3)), abs=2)
    tab.press("v")
    tab.click(4, 4)
    tab.drag((4, 4), (24, 24))
    assert field.items() <= tab.saved().items()
    assert tab.colour(4, 4) == in_field


@pytest.mark.usefixtures("cheap_live_map")
def test_a_polygon_is_kept_and_saved_later_while_another_program_holds_the_file(open_app, monkeypatch):
    monkeypatch.setattr(geopackage, "_BUSY_SECONDS", 0.05)
    tab = open_app(prepare=classes_only)
    tab.press("g")
    for corner in (1.5, 1.5), (1.5, 6.5), (6.5, 6.5):
        tab.click(*corner)
    with closing(sqlite3.connect(tab.session.workspace.labels_path)) as other:
        other.execute("BEGIN IMMEDIATE")
        tab.press("Enter")
        expect(tab.at("#saved")).to_have_text("1 not saved")
        expect(tab.at("#unsaved")).to_contain_text("labels.gpkg")
    assert tab.saved()[3, 5] == "maize"
    expect(tab.at("#unsaved")).to_be_hidden()

    with closing(sqlite3.connect(tab.session.workspace.labels_path)) as other:
        other.execute("BEGIN IMMEDIATE")
        tab.press("p")
        tab.click(20, 20)
        tab.at("#give-up").click()
        tab.click(22, 22)
        expect(tab.at("#saved")).to_have_text("1 not saved")
    assert tab.saved().keys() & {(20, 20), (22, 22)} == {(22, 22)}


# The sample is a list


@pytest.mark.usefixtures("cheap_live_map", "cheap_whole_map")
def test_any_answer_can_be_seen_and_changed_and_each_step_undoes_its_own_work(open_app):
    tab = open_app(prepare=with_sample(12, 0))
    tab.go("measure")
    with tab.slow_server():  # no answer waits for the one before
        for key in "123s123":
            tab.target("#measure-ask")
            tab.press(key)
    tab.target("#measure-ask")
    tab.at("#classes .pick").nth(1).dblclick()
    given = [*NAMES, "?", *NAMES, "water"]
    assert list(filter(None, saved_answers(tab))) == given
    shown = [*NAMES, "Cannot tell", *NAMES, "water", "Not answered"]
    expect(tab.at("#points .name")).to_have_text(shown)

    tab.press(*["Backspace"] * 6)
    expect(tab.at("#measure-question")).to_contain_text("wheat")
    third = tab.target("#measure-ask")
    tab.page.reload()
    assert tab.target("#measure-ask") == third
    expect(tab.at("#map-hidden")).to_be_visible()
    tab.press("1")
    given[2] = "maize"
    assert list(filter(None, saved_answers(tab))) == given
    expect(tab.at("#measure-title")).to_have_text("Point 9 of 12")

    tab.go("label")
    tab.press("Control+z")
    assert tab.saved() == {}
    tab.press("Control+y")
    assert list(filter(None, saved_answers(tab))) == given
    tab.go("measure")
    tab.press("Control+z")
    assert tab.target("#measure-ask") == third
    assert saved_answers(tab)[2] == "wheat"

    tab = open_app(prepare=lambda _: None)
    expect(tab.at("#points .name")).to_have_text(shown)
    tab.at("#points button").first.click()
    tab.target("#measure-ask")
    tab.press("3")
    assert saved_answers(tab)[0] == "wheat"


#: Answer once, and then again at every frame until that is taken. Gives the milliseconds between the two answers.
HURRY = """async () => {
  const title = document.getElementById("measure-title");
  const press = () => document.body.dispatchEvent(new KeyboardEvent("keydown", { key: "s", bubbles: true }));
  const start = performance.now();
  press();
  await new Promise(requestAnimationFrame);
  const second = title.textContent;
  while (title.textContent === second) {
    press();
    await new Promise(requestAnimationFrame);
  }
  return performance.now() - start;
}"""


@pytest.mark.usefixtures("cheap_live_map", "cheap_whole_map")
def test_no_answer_is_taken_before_a_glance_and_a_reload_asks_again_for_one_that_was_not_saved(open_app):
    tab = open_app(prepare=with_sample(24, 0))
    with editing(tab.session.workspace, "cannot tell", "measure") as editor:
        for point in tab.session.workspace.contents.sample.ids[:18].tolist():
            editor.answer(point, None)
    tab.settle()
    tab.go("measure")
    tab.target("#measure-ask")
    assert tab.page.evaluate(HURRY) >= 149
    expect(tab.at("#toast")).to_contain_text("not used")
    assert saved_answers(tab).count("?") == 20

    tab.page.get_by_label("Edit maize").click()
    tab.name_class("zea")
    expect(tab.at("#toast")).to_contain_text("go to Label")

    unsaved = tab.target("#measure-ask")
    tab.page.evaluate(STOP_ASKING)
    tab.press("1")
    tab.page.reload()
    assert tab.trouble.pop().type == "beforeunload"
    assert tab.target("#measure-ask") == unsaved
    expect(tab.at("#points [aria-pressed=true]")).to_be_in_viewport()


@pytest.mark.usefixtures("cheap_live_map", "cheap_whole_map")
def test_a_sample_is_extended_discarded_after_a_question_and_restored(open_app):
    tab = open_app(prepare=with_sample(12, 2))
    at = tab.at
    at("#sample-options summary").click()
    at("#extended-count").fill("18")
    tab.press("Enter")
    expect(at("#measure-title")).to_have_text("Point 3 of 18")
    third = tab.target("#measure-ask")

    at("#discard-sample").click()
    at("#question [data-close]").click()
    assert len(saved_answers(tab)) == 18
    at("#discard-sample").click()
    at("#question-answers button").click()
    expect(at("#answers")).to_be_hidden()
    assert tab.page.evaluate(TARGET) is None
    at("#discarded button").click()
    assert tab.target("#measure-ask") == third
    tab.go("finish")
    expect(at("#missing")).to_contain_text("2 answers")


# Finish


@pytest.mark.usefixtures("cheap_whole_map")
def test_the_settings_of_finish_reach_the_live_map_and_the_archive_and_last(open_app, tmp_path):
    halves = [on_map(shapely.box(0, 0, 24, 36)), on_map(shapely.box(24, 0, 48, 36))]
    write_vector(tmp_path / "districts.gpkg", halves, district=["West", "East"], mayor=["Ada", "Bo"])
    write_vector(tmp_path / "area.gpkg", [on_map(shapely.box(0, 0, 36, 36))])
    tab = open_app(prepare=with_sample(30, 24))
    at = tab.at
    tab.go("finish")
    at("#title").fill(MARKUP)
    at("#min-area").fill("a bit")
    at("#finish-button").click()
    expect(at(".setting .alert:visible")).to_contain_text("a bit")
    expect(at("#min-area")).to_be_focused()
    expect(at("#products")).to_be_hidden()
    at("#min-area").fill("0.5 ha")

    at("#add-merge").click()
    for name in "maize", "wheat":
        at("#merge-members").get_by_label(name).check()
    at("#merged-name").fill("crops")
    tab.press("Enter")
    expect(at("#legend li")).to_have_text(["crops", "water"])
    at("#area-file").set_input_files(tmp_path / "area.gpkg")
    expect(at("#area")).to_contain_text("area.gpkg")
    at("#zones-file").set_input_files(tmp_path / "districts.gpkg")
    at("#question-answers").get_by_text("district").click()
    expect(at("#zones")).to_contain_text("2 districts by district")
    at("#opacity").fill("1")
    tab.settle()
    assert tab.colour(2, 26) == rgb(tab.session, 1)
    assert tab.colour(2, 38) != rgb(tab.session, 1)
    at("#finish-button").dblclick()
    expect(at("#finish-title")).to_have_text("Finished")
    expect(at("#failed")).to_be_hidden()

    tab = open_app(prepare=lambda _: None)
    at = tab.at
    tab.go("finish")
    expect(at("#title")).to_have_value(MARKUP)
    expect(at("#min-area")).to_have_value("0.5 ha")
    expect(at("#merges")).to_contain_text("crops = maize + wheat")
    expect(at("#outdated")).to_be_hidden()
    with zipfile.ZipFile(downloaded(tab, at("#archive button"))) as archive:
        contents = {name.rpartition("/")[2]: archive.read(name) for name in archive.namelist()}
    assert {"report.html", "map.tif", "map.pdf", "areas.csv"} <= contents.keys()
    assert b"West" in contents["zones.csv"]
    cautions = state(tab.session, 0)["finish"]["cautions"]
    expect(at("#cautions li")).to_have_text(cautions)
    tab.page.get_by_label("Remove crops").click()
    expect(at("#outdated")).to_be_visible()


# The page says what it knows


def test_small_windows_show_every_control_and_the_advice_and_the_image_never_jumps(open_app):
    tab = open_app()
    judged(tab.session)
    expect(tab.page.get_by_label("Edit maize")).to_have_css("opacity", "1")
    for width in 1280, 1024, 800:
        tab.page.set_viewport_size({"width": width, "height": 600})
        tab.press("f")
        stage = tab.at("#stage").bounding_box()
        for control in "#open-help", "#opacity", "#show-labels", "#tolerance", "#advice", "#estimate-figure span":
            expect(tab.at(control)).to_be_in_viewport(ratio=1)
        tab.press("g")
        tab.click(3, 3)
        assert tab.at("#stage").bounding_box() == stage
        tab.go("improve")
        tab.target("#improve")
        for control in "#improve-skip", "#check-text", "#advice, #estimate-figure":
            expect(tab.at(control).first).to_be_in_viewport(ratio=1)
        assert tab.at("#stage").bounding_box() == stage
        tab.go("label")


@pytest.mark.skipif(FIREFOX is None, reason="needs Firefox")
@pytest.mark.usefixtures("cheap_whole_map")
def test_firefox_goes_from_no_labels_to_the_clients_archive(tmp_path):
    downloads = tmp_path / "downloads"
    with Session(scene(), tmp_path / "out") as session, serving(session) as server, firefox(downloads) as page:

        def answer_marked_pixel(panel, title):
            eventually(lambda: page.read(f"{panel}-title", "textContent").startswith(title))
            page.find(f"{panel}[aria-busy=false], {panel}-ask[aria-busy=false]")
            row, column = re.findall(r"\d+", page.read("#pointer-place span", "textContent"))
            page.type(str(TRUTH[int(row), int(column)]))

        page.send("Navigate", url=server.guard.address)
        page.find("#canvas[data-image=sharp]")
        page.type("n" + "".join(f"{name}\n" for name in NAMES))
        width = page.read("#canvas", "clientWidth")
        height = page.read("#canvas", "clientHeight")
        scale = min((width - 24) / 48, (height - 24) / 36)
        for row, column in MIDDLES[:6]:
            page.type(str(TRUTH[row, column]))
            page.click("#canvas", scale * (column - 23.5), scale * (row - 17.5))
        eventually(lambda: page.read("#saved", "textContent") == "All saved")
        labelled = saved_pixels(session)
        assert [labelled[middle] for middle in MIDDLES[:6]] == [NAMES[TRUTH[middle] - 1] for middle in MIDDLES[:6]]

        page.click("nav [data-step=improve]")
        answer_marked_pixel("#improve", "A typical place")
        page.click("nav [data-step=measure]")
        page.click("#draw-sample:not([hidden]) input", right=-10)
        page.type("\ue010" + 3 * "\ue003" + "12\n")  # End, and Backspace
        for number in range(1, 13):
            answer_marked_pixel("#measure", f"Point {number} of 12")
        page.click("#measure-done:not([hidden])")
        page.click("#finish-button:enabled")
        page.click("#products:not([hidden]) #archive button")
        archive = eventually(lambda: next(filter(zipfile.is_zipfile, downloads.glob("*.zip")), None))
        assert page.read("#measured-figure b", "textContent") == "100%"
    with zipfile.ZipFile(archive) as opened:
        assert {"report.html", "map.tif"} <= {name.rpartition("/")[2] for name in opened.namelist()}
