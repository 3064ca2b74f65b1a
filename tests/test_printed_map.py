"""The printed map's legend, zones and tables. `test_export.py` tests its frame, scale and fonts."""

import re
from dataclasses import replace

import numpy as np
import pytest
import shapely
from affine import Affine
from factories import NORTH_UP, fill_in, on_map, write_tiff, write_vector
from matplotlib.figure import Figure

import hsimap
from hsimap.core.grid import Grid
from hsimap.mapping.zonal_areas import Zone
from hsimap.results.class_table import count_classes
from hsimap.workflows.exporting.blocks import Columns, TableBlock, height_of
from hsimap.workflows.exporting.boundaries import Outlines
from hsimap.workflows.exporting.content import Content
from hsimap.workflows.exporting.map_frame import Extent
from hsimap.workflows.exporting.printed_map import _Planner
from hsimap.workflows.exporting.table_pages import _HEIGHT, zone_groups

#: Four strips of 10 columns. The part that is sampled is the top 10 rows of the first three.
IDS = np.tile(np.repeat(np.array([1, 2, 3, 4], "u1"), 10), (40, 1))
IDS[4:6, 4:6] = 0
PART = shapely.box(0, 0, 30, 10)
ZONES = {"West": shapely.box(0, 0, 20, 40), "East $x$": shapely.box(20, 0, 60, 40), "Far": shapely.box(90, 0, 99, 9)}
FAMILIES = ("DejaVu Sans",)


def on_the_ground(row, column):
    """Class 3 is really a class that the map lacks."""
    return 9 if IDS[row, column] == 3 else IDS[row, column]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Another tool's map, assessed in a part and by zone. All its inputs are then deleted."""
    inputs = tmp_path_factory.mktemp("inputs")
    class_map = write_tiff(inputs / "cover.tif", IDS[..., None], nodata=0)
    area = write_vector(inputs / "part.gpkg", [on_map(PART)], name=["part"])
    zones = write_vector(inputs / "zones.gpkg", list(map(on_map, ZONES.values())), name=list(ZONES))
    sample = hsimap.sample(class_map, 90, area=area).save(inputs / "sample.gpkg")
    fill_in(sample, "reference", on_the_ground)
    folder = hsimap.assess(class_map, sample, zones=zones).save(tmp_path_factory.mktemp("printed") / "result")
    for path in inputs.iterdir():
        path.unlink()
    return folder


@pytest.fixture(scope="module")
def result(folder):
    return hsimap.open_result(folder)


def plan_of(result):
    outlines = Outlines.of(result)
    extent = Extent.of(result.map, result.grid)
    return _Planner(Content.of(result, outlines.keys), outlines, extent, FAMILIES, is_pdf=True).plan()


def with_zones(result, shapes):
    counts = {entry.name: 1 for entry in result.classes}
    zones = [Zone(name=name, mapped_pixels=counts, mapped_ha=counts, outline=shape) for name, shape in shapes.items()]
    return replace(result, areas=None, zones=tuple(zones))


def chessboard(side, name="District {}"):
    step = 40 / side
    corners = [(column * step, row * step) for row in range(side) for column in range(side)]
    return {name.format(number): shapely.box(x, y, x + step, y + step) for number, (x, y) in enumerate(corners, 101)}


def boxes_of(labels):
    return np.array([shapely.box(label.box.left, label.box.top, label.box.right, label.box.bottom) for label in labels])


def test_the_legend_of_a_map_that_was_sampled_in_part_adds_up(result):
    rows = {row.name: row.figures for row in Content.of(result).legend.rows}
    assert rows["1"][:2] == ("35.6", "8.6")
    assert rows["3"][:2] == ("36.0", "9.0")
    assert float(rows["3"][2]) == 0
    assert rows["3"][4] == "0%"
    assert rows["4"] == ("36.0", "0", "", "", "", "")
    assert rows["9"][:2] == ("0", "0")
    assert float(rows["9"][2]) == 9
    assert rows["Total"][:3] == ("143.6", "26.6", "26.6")
    assert sum(float(rows[name][2]) for name in "1239") == pytest.approx(26.6, abs=0.5)


def test_a_result_keeps_its_outlines_through_another_save(result, tmp_path):
    outlines = Outlines.of(hsimap.open_result(result.save(tmp_path / "copy")))
    assert outlines.names == list(ZONES)
    assert outlines.zones[0].hausdorff_distance(ZONES["West"]) < 1e-6
    assert outlines.zones[2] is None
    assert outlines.checked.equals(PART)  # without a hole for the nodata in it


def test_a_pdf_has_the_zones_on_its_map_and_their_tables_and_a_png_is_its_first_page(folder, run, monkeypatch, caplog):
    pages = []
    save = Figure.savefig

    def keep_and_save(figure, path, **options):
        pages.append([text.get_text() for text in figure.axes[0].texts])
        save(figure, path, **(options | {"dpi": 20}))

    monkeypatch.setattr(Figure, "savefig", keep_and_save)
    assert run("export", str(folder), "--out", "map.pdf")[::2] == (0, "")
    first, tables = pages
    assert {"West", "East $x$", "Checked part"} <= set(first)
    assert "Far" not in first
    assert {*ZONES, "Page 2 of 2"} <= set(tables)
    assert not re.search(r"novel|caution|--\w|\w=", " ".join([*first, *tables]))
    assert not caplog.messages

    assert run("export", str(folder), "--out", "map.png")[0] == 0
    assert ".pdf" in caplog.text
    assert len(pages) == 3
    assert "following pages" not in " ".join(pages[2])


@pytest.mark.parametrize("transform", [NORTH_UP, Affine(24, -18, 400_000, -18, -24, 5_800_000), None])
def test_outlines_lie_where_the_map_draws_their_pixels(result, transform):
    moved = replace(result, grid=Grid(*IDS.shape, transform, transform and result.grid.crs))
    extent = Extent.of(moved.map, moved.grid)
    layout = plan_of(moved).layout
    paper, axes = layout.draw(extent, moved, FAMILIES).figure.axes
    corners = shapely.get_coordinates(PART)
    drawn = (axes.images[0].get_transform() + paper.transData.inverted()).transform(corners)
    assert extent.on_paper(corners, layout.map_room) == pytest.approx(drawn)


def assert_apart(labels):
    boxes = boxes_of(labels)
    column = boxes[:, None].copy()  # Shapely 2.1.1 fails on an array together with a view of it
    assert shapely.intersects(column, boxes).sum() == len(boxes)


def test_a_tiny_zone_is_named_beside_its_place_and_the_others_inside(result):
    shapes = chessboard(2) | {f"Islet {x}": shapely.box(x, 10, x + 0.1, 10.1) for x in (9, 10, 11)}
    plan = plan_of(with_zones(result, shapes))
    labels = {" ".join(label.lines): label for label in plan.overlay.labels}
    assert labels.keys() == shapes.keys()
    extent = Extent.of(result.map, result.grid)
    for name, label in labels.items():
        zone = shapely.transform(shapes[name], lambda points: extent.on_paper(points, plan.layout.map_room))
        assert zone.contains(shapely.Point(label.leader[0]) if "Islet" in name else boxes_of([label])[0])
    assert_apart(labels.values())


@pytest.mark.parametrize(
    ("shapes", "first_label", "has_key"),
    [(chessboard(6, "WWWWWWWWWWWW{}"), "1", True), (chessboard(13), "1", False), (chessboard(13, "{}"), "101", False)],
)
def test_zones_whose_names_do_not_fit_are_numbered(result, shapes, first_label, has_key):
    plan = plan_of(with_zones(result, shapes))
    texts = [label.lines[0] for label in plan.overlay.labels]
    assert sorted(map(int, texts)) == list(range(int(first_label), int(first_label) + len(shapes)))
    assert_apart(plan.overlay.labels)
    words = " ".join(" ".join(getattr(block, "lines", "")) for block in [*plan.layout.beside, *plan.layout.below])
    assert (next(iter(shapes)) in words) == has_key


def test_hundreds_of_zones_are_drawn_without_labels(result):
    overlay = plan_of(with_zones(result, chessboard(15))).overlay
    assert len(overlay.borders) == 225
    assert not overlay.labels


def test_zones_without_outlines_have_their_tables_and_no_lines(result):
    older = with_zones(result, dict.fromkeys(ZONES))
    assert not plan_of(older).overlay.borders
    assert not Outlines.of(older).keys
    assert zone_groups(older.zones, {"1": "#ff0000"}, False, FAMILIES)


def test_the_tables_of_many_zones_are_cut_to_pages_and_lose_no_zone(result):
    zones = with_zones(result, chessboard(9)).zones
    groups = zone_groups(zones, {entry.name: entry.colour for entry in result.classes}, True, FAMILIES)
    blocks = [block for group in groups for block in group]
    assert max(map(height_of, groups)) <= _HEIGHT
    names = [row.name for block in blocks if isinstance(block, TableBlock) for row, _ in block.rows]
    assert names == [f"({number}) {zone.name}" for number, zone in enumerate(zones, start=1)]
    assert sum(len(block.stacks) for block in blocks if isinstance(block, Columns)) == len(zones)


@pytest.mark.parametrize(("count", "has_figures"), [(30, True), (150, False)])
def test_the_figures_of_very_many_classes_move_to_the_tables(result, count, has_figures):
    ids = (np.arange(IDS.size).reshape(IDS.shape) % count + 1).astype("u1")
    legend = tuple(replace(result.legend[0], id=number, name=f"cover {number}") for number in range(1, count + 1))
    assessed = tuple(replace(result.areas.classes[0], id=entry.id, name=entry.name) for entry in legend)
    many = replace(
        result,
        map=ids,
        classes=count_classes(ids, None, Grid(*ids.shape, NORTH_UP, result.grid.crs), legend),
        accuracy=result.unmeasured_accuracy,
        areas=replace(result.areas, classes=assessed),
    )
    assert plan_of(many).has_figures == has_figures
