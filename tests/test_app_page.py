"""The app's page in a real browser. Every test also fails on a console message or a request to anywhere else."""

import json
import re
from contextlib import ExitStack
from importlib.resources import files
from io import BytesIO

import numpy as np
import pyogrio
import pytest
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
from browsers import browser as browser
from factories import NORTH_UP, fields, write_tiff
from numpy.testing import assert_array_equal
from PIL import Image
from playwright.sync_api import expect

import hsimap
from hsimap.app import overview
from hsimap.app.session import Session

expect.set_options(timeout=60_000)

MARKUP = "<script>alert(1)</script>"
TO_SCREEN = """async (place) => {
  const [x, y] = (await import("./static/view.js")).toScreen(place);
  const box = document.getElementById("canvas").getBoundingClientRect();
  return [x + box.left, y + box.top];
}"""
COLOUR_AT = """async ([x, y]) => {
  await new Promise((drawn) => requestAnimationFrame(() => requestAnimationFrame(drawn)));
  const [canvas, copy] = [document.getElementById("canvas"), new OffscreenCanvas(1, 1).getContext("2d")];
  const box = canvas.getBoundingClientRect();
  copy.drawImage(canvas, -Math.floor(x - box.left), -Math.floor(y - box.top));
  return [...copy.getImageData(0, 0, 1, 1).data.slice(0, 3)];
}"""
TARGET = """async () => (await import("./static/store.js")).app.target"""


class Tab:
    def __init__(self, page, session):
        self.page = page
        self.session = session
        self.at = page.locator

    def point(self, row, column):
        return self.page.evaluate(TO_SCREEN, [column + 0.5, row + 0.5])

    def click(self, row, column):
        self.page.mouse.click(*self.point(row, column))

    def drag(self, start, end):
        self.page.mouse.move(*self.point(*start))
        self.page.mouse.down()
        self.page.mouse.move(*self.point(*end), steps=2)
        self.page.mouse.up()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def colour(self, row, column):
        return self.page.evaluate(COLOUR_AT, self.point(row, column))

    def saved(self):
        expect(self.at("#saved")).to_have_text("All saved")
        return saved_pixels(self.session)

    def settle(self):
        expect(self.at("#saved")).not_to_have_text("Saving…")
        expect(self.at("#canvas")).to_have_attribute("data-shown", str(self.session.workspace.contents.revision))
        expect(self.at("#canvas")).to_have_attribute("data-image", "sharp")

    def target(self, panel):
        expect(self.at(panel)).to_have_attribute("aria-busy", "false")
        target = self.page.evaluate(TARGET)
        return target["row"], target["column"]


@pytest.fixture
def open_app(browser, tmp_path):
    """Starts the app, lets ``prepare`` edit its session, and gives a tab. ``tab.trouble`` must end empty."""
    trouble = []
    with ExitStack() as stack:

        def open_app(cube=None, prepare=label_fields, **options):
            session = stack.enter_context(Session(cube or scene(), tmp_path / "out", **options))
            prepare(session)
            server = stack.enter_context(serving(session))
            context = stack.enter_context(browser.new_context(viewport={"width": 1280, "height": 720}))
            ours = (server.guard.address, server.guard.ticket_address, "data:", "blob:")
            for event in "console", "weberror", "dialog":
                context.on(event, lambda what: trouble.append(what))
            context.on("request", lambda request: request.url.startswith(ours) or trouble.append(request.url))
            tab = Tab(context.new_page(), session)
            tab.server, tab.trouble = server, trouble
            tab.page.goto(server.guard.ticket_address)
            tab.settle()
            return tab

        yield open_app
    assert not trouble


def rgb(session, class_id):
    return list(next(entry for entry in session.workspace.contents.label_file.legend if entry.id == class_id).rgb)


def test_every_element_that_the_scripts_look_up_is_on_the_page_and_has_its_declared_type(open_app):
    """The type check takes both on trust."""
    static = files("hsimap.app") / "static"
    scripts = "".join(file.read_text("utf-8") for file in static.iterdir() if file.name.endswith(".js"))
    types = dict.fromkeys(re.findall(r'\$\("([\w-]+)"\)', scripts), "HTMLElement")
    declarations = (static / "types.d.ts").read_text("utf-8").partition("interface ElementsById")[2]
    types |= dict(re.findall(r'([\w-]+)"?: (\w+Element);', declarations))
    assert types["canvas"] == "HTMLCanvasElement"
    find_wrong = "(types) => types.filter(([id, type]) => !(document.getElementById(id) instanceof window[type]))"
    assert open_app().page.evaluate(find_wrong, [list(pair) for pair in types.items()]) == []


def test_a_first_map_from_no_labels_with_every_tool_and_every_change_of_a_class(open_app):
    tab = open_app(prepare=lambda _: None)
    page, at = tab.page, tab.at
    tab.click(6, 6)
    expect(at("#toast")).to_have_text("Name a class first, on the left.")
    for name in "maize", MARKUP, "wheat":
        at("#new-name").fill(name)
        tab.press("Enter")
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


def test_a_polygon_gains_and_loses_corners_and_shift_selects_several_labels(open_app):
    tab = open_app(prepare=lambda session: label_fields(session, []))

    def corners():
        tab.saved()
        polygon = tab.session.workspace.contents.label_file.shapes[0]
        return {(round(y), round(x)) for x, y in polygon.exterior.coords}

    tab.press("g")
    for corner in (3.5, 3.5), (3.5, 15.5), (15.5, 15.5), (25, 25):
        tab.click(*corner)
    tab.press("Control+z")
    tab.page.mouse.dblclick(*tab.point(15.5, 3.5))
    assert corners() == {(4, 4), (4, 16), (16, 16), (16, 4)}
    expect(tab.at("#tool-hint")).to_contain_text("Click each corner")

    tab.press("p")
    tab.click(30, 30)
    tab.saved()
    tab.press("v")
    tab.click(10, 10)
    tab.drag((9.5, 15.5), (9.5, 20.5))  # from the middle of an edge
    assert corners() == {(4, 4), (4, 16), (10, 21), (16, 16), (16, 4)}
    tab.page.mouse.dblclick(*tab.point(15.5, 3.5))
    assert corners() == {(4, 4), (4, 16), (10, 21), (16, 16)}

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
    assert len(set(pictures.values())) == 4
    assert pictures["photo.tif"] == (10, 200, 30)
    at("#opacity").fill("0.5")
    assert tab.colour(2, 2) == pytest.approx(np.add((10, 200, 30), rgb(tab.session, 1)) / 2, abs=2)
    at("#opacity").fill("1")
    at("[data-overlay=novel]").click()
    assert (tab.colour(34, 46), tab.colour(6, 7)) == ([255, 0, 200], [10, 200, 30])
    at("[data-overlay=confidence]").click()
    assert tab.colour(2, 2)[0] > 200
    tab.page.keyboard.down("Space")
    assert tab.colour(2, 2) == [10, 200, 30]
    tab.page.keyboard.up("Space")

    tab.page.mouse.move(*tab.point(2, 13))
    expect(at("#pointer-class")).to_have_text(re.compile(r"water · \d+% sure"))
    expect(at("#pointer-place")).to_contain_text("Row 2, column 13 x 400,405.0 y 5,799,925.0 52.3")
    expect(at("#spectra path")).to_have_count(5)  # the axis, three classes and the pixel
    do(tab.session, "add polygon", 3, rings=square(32, 44, 4))
    expect(at("#changed")).to_contain_text("The last update ")


@pytest.mark.parametrize(
    "transform", [Affine(26, 15, 400_000, 15, -26, 5_800_000), Affine(10, 0, 400_000, 0, 30, 5_800_000), None]
)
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
        tab.page.mouse.move(600, 380)
        tab.page.mouse.wheel(0, 60)
        tab.press(*keys, "ArrowUp" if keys == "-" else "Shift")
        for x, y in (617, 359), (583, 402), (611, 371), (590, 390):  # the first that lies on no pixel's edge
            colour, *beside = (tab.page.evaluate(COLOUR_AT, [x + step, y + step]) for step in (0, -1, 1))
            if beside == [colour, colour]:
                break
        tab.page.mouse.click(x + 0.5, y + 0.5)
        assert [image[pixel][:3].tolist() for pixel in tab.saved()] == [colour]
        tab.press("Control+z")
        tab.settle()


def test_improve_goes_to_a_wrong_label_and_then_to_places_and_one_key_answers_each(open_app):
    def prepare(session):
        label_fields(session, [*MIDDLES, *((row + 3, column + 3) for row, column in MIDDLES)])
        do(session, "add point", 3, row=2, column=2)
        do(session, "add point", 1, row=2, column=14)
        judged(session)

    tab = open_app(prepare=prepare)
    expect(tab.at("#advice")).to_contain_text("2 labels look wrong")
    tab.at("#advice button").click()
    wrong = tab.target("#improve")
    expect(tab.at("#improve-question")).to_contain_text(f"it looks like {NAMES[TRUTH[wrong] - 1]}")
    tab.press("Enter")
    other = tab.target("#improve")
    assert {wrong, other} == {(2, 2), (2, 14)}
    tab.press(str(TRUTH[other]))
    assert tab.saved()[other] == NAMES[TRUTH[other] - 1]
    assert tab.saved()[wrong] != NAMES[TRUTH[wrong] - 1]
    skipped = tab.target("#improve")
    expect(tab.at("#improve-title")).to_have_text("Where a label helps most")
    assert tab.point(*skipped) == pytest.approx([606, 384], abs=1)
    tab.press("s")
    answered = tab.target("#improve")
    tab.press(str(TRUTH[answered]))
    assert answered in tab.saved()
    assert skipped not in tab.saved()
    assert tab.target("#improve") not in (skipped, answered)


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
    at("nav [data-step=measure]").click()
    assert tab.colour(2, 2) == bare
    at("#sample-count").fill("15")
    at("#draw-sample button").click()
    expect(at("#measured-text")).to_have_text("The first figures come after 10 more answers.")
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

    at("nav [data-step=label]").click()
    tab.press("p", "1")
    tab.click(30, 31)
    assert len(tab.saved()) == len(labelled) + 1
    at("nav [data-step=finish]").click()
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
    rows = [
        "{}{:.0f}{:.0f} to {:.0f}".format(entry.name, entry.area_ha, *entry.area_ha_interval) for entry in found.classes
    ]
    expect(at("#areas tr")).to_have_text(["ClassHectares95% interval", *rows])

    with page.expect_download() as download:
        page.get_by_role("button", name="Polygons").click()
    download.value.save_as(polygons := tmp_path / download.value.suggested_filename)
    assert set(pyogrio.raw.read(polygons, layer="polygons", columns=["class"])[3][0]) == {"maize", MARKUP, "wheat"}
    with page.context.expect_page() as opened:
        page.get_by_role("link", name="Open the report").click()
    expect(opened.value.locator("#viewer")).to_be_visible()
    expect(opened.value.locator(".lead")).to_contain_text("Measured accuracy")


def test_the_map_learns_from_each_batch_of_answers_until_the_sample_is_kept_independent(open_app, tmp_path):
    cube, out = scene(fields(noise=3)[0]), tmp_path / "out"

    def prepare(session):
        label_fields(session)
        draw_sample(session, 30)
        answer(session, 19)

    tab = open_app(cube, prepare)
    at = tab.at
    expect(at("#estimate-text")).to_contain_text("learned from 10 answers")
    expect(at("#estimate-figure")).to_be_hidden()
    at("nav [data-step=measure]").click()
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
    tab.press("Backspace")
    expect(at("#measure-title")).to_have_text("Point 20 of 30")
    expect(at("#measured")).to_have_attribute("aria-busy", "false")
    expect(at("#measured-figure")).to_have_text(figure)

    row, column = tab.target("#measure-ask")
    at("nav [data-step=label]").click()
    tab.settle()
    tab.page.mouse.move(*tab.point(row ^ 1, column))
    expect(at("#pointer-class")).to_contain_text("sure")
    tab.page.mouse.move(*tab.point(row, column))
    expect(at("#pointer-class")).to_have_text("Its spectrum is the black line.")

    at("nav [data-step=measure]").click()
    at("#keep-independent").check()
    expect(at("#measured-before")).to_be_hidden()
    expect(at("#measured")).to_have_attribute("aria-busy", "false")
    expect(at("#measured-figure b")).to_have_text(f"{result.accuracy.before_sample:.0%}")
    tab.settle()
    tab.page.reload()
    expect(at("#estimate-figure")).to_be_visible()
    at("nav [data-step=measure]").click()
    expect(at("#keep-independent")).to_be_checked()


def test_a_reload_a_second_tab_a_failed_save_and_a_server_that_has_gone(open_app):
    tab = open_app()
    second = Tab(tab.page.context.new_page(), tab.session)
    second.page.goto(tab.server.guard.address)
    second.settle()
    tab.press("p", "2")
    tab.click(2, 14)
    expect(second.at("#classes .count")).to_have_text(["4", "5", "4"])
    second.press("Control+z")
    expect(tab.at("#classes .count")).to_have_text(["4", "4", "4"])
    second.page.close()
    tab.page.reload()
    tab.settle()
    tab.at("#redo").click()
    assert tab.saved()[2, 14] == "water"

    path = tab.session.workspace.labels_path
    moved = path.rename(path.with_name("moved.gpkg"))
    tab.click(2, 2)
    expect(tab.at("#toast")).to_contain_text("labels.gpkg")
    expect(tab.at("#problem")).to_be_visible()
    moved.rename(path)
    expect(tab.at("#problem")).to_be_hidden()
    assert (2, 2) not in tab.saved()
    assert not tab.trouble

    tab.server.stop()
    expect(tab.at("#gone")).to_contain_text(f"Every edit that was shown as saved is in {path}")
    expect(tab.at("#gone")).to_be_visible()
    tab.page.close()
    assert all("net::ERR_" in message.text for message in tab.trouble)
    tab.trouble.clear()


def test_keys_that_land_in_the_box_for_a_name_label_no_other_class(open_app):
    tab = open_app()
    before = tab.saved()
    tab.press("p", "n", *"sand", "Enter")
    expect(tab.at("#classes .name")).to_have_text([*NAMES, "sand"])
    tab.press("2")
    tab.click(3, 20)
    assert tab.saved() == before | {(3, 20): "water"}
    tab.press("n", *"clay")
    tab.click(3, 3)
    expect(tab.at("#toast")).to_contain_text("Nothing was labelled")
    assert (3, 3) not in tab.saved()


def test_a_narrow_window_shows_every_control_and_save_does_not_pass_for_a_merge(open_app):
    tab = open_app()
    tab.page.set_viewport_size({"width": 800, "height": 600})
    for control in "#open-help", "#opacity", "#show-labels", "#tolerance", "#estimate-figure span":
        expect(tab.at(control)).to_be_in_viewport(ratio=1)
    tab.page.get_by_role("button", name="Edit maize").click()
    tab.at("#merge-into").select_option(label="wheat")
    expect(tab.at("#save-class")).to_be_disabled()
